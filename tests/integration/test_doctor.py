"""--doctor: each failure is provoked and reported, and untrusted commands are not run."""

import json
import os
import re
import shutil
import socket
import sys

import pytest
from support.files import REPOSITORY, SCRIPT, create_files, posix_only
from support.process import create_stub_program, run_script
from support.settings import format_settings, get_readme_settings, read_hooks

import stop_hook_full_path as hook


@pytest.fixture
def get_failures(run_command):
    def get_failures():
        process = run_command("--doctor")
        lines = process.stdout.splitlines()
        failure_lines = [line for line in lines if not line.startswith("ok   ")]
        assert (process.returncode, process.stderr) == (int(bool(failure_lines)), "")
        assert all(line.startswith("FAIL ") and "; " in line for line in failure_lines)  # each with a remedy
        return "\n".join(failure_lines)

    return get_failures


def modify_settings(path, change):
    settings_path = json.loads(path.read_text())
    change(settings_path)
    path.write_text(json.dumps(settings_path))


def get_stop_hook(settings_path):
    return settings_path["hooks"]["Stop"][0]["hooks"][0]


@pytest.mark.parametrize("scope", ["user", "project", "local"])
@pytest.mark.parametrize("options", [[], ["--live", "--bare-names"]])
def test_fresh_install_passes(run_command, get_failures, scope, options):
    assert "no Stop hook" in get_failures()
    run_command("--install", scope, *options)
    assert get_failures() == ""


def test_user_settings_count_once_in_the_home_directory(home, env):
    run_script("--install", env=env)
    assert run_script("--doctor", env=env, cwd=home).returncode == 0


def test_reports_that_the_hook_is_silent_in_scripts(run_command, env):
    assert "but silent in scripts" in run_command("--doctor").stdout
    env["FULL_PATH_HOOK"] = "on"
    assert "blocks in scripts" in run_command("--doctor").stdout


@posix_only
@pytest.mark.parametrize(
    ("variables", "link"),
    [
        ({}, "file://{path}"),
        ({"WSL_DISTRO_NAME": "Debian"}, "file://wsl$/Debian{path}"),
        ({"SSH_CONNECTION": "x"}, f"file://{socket.gethostname()}{{path}}"),
    ],
)
def test_reports_the_url_template(run_command, env, variables, link):
    assert f"ok   the note links to {link}" in run_command("--doctor", env=env | variables).stdout.splitlines()


@pytest.mark.parametrize("program", ["vscode", "Apple_Terminal"])
def test_reports_a_terminal_without_hyperlinks(run_command, env, program):
    line = f"ok   the note uses plain text instead of hyperlinks, because TERM_PROGRAM is {program}"
    assert line in run_command("--doctor", env=env | {"TERM_PROGRAM": program}).stdout.splitlines()


@posix_only
def test_project_that_pins_an_old_python_fails(run_command, get_failures, find_program, home, project):
    """The shim selects its interpreter by its working directory, as pyenv's does."""
    (home / "bin/python3").rename(home / "bin/new")
    shim = f'#!/bin/sh\n[ -e .python-version ] && exec {find_program("TEST_OLD_PYTHON")} "$@"\nexec new "$@"\n'
    (home / "bin/python3").write_text(shim)
    (home / "bin/python3").chmod(0o755)
    run_command("--install")
    assert get_failures() == ""
    create_files(project, ".python-version")
    assert re.search("needs Python 3.15 or later.*; if this directory pins", get_failures())


@posix_only
@pytest.mark.parametrize("name", ["home/.claude/settings.json", "proj/.claude/settings.json"])
def test_readme_entry_passes_until_the_script_is_deleted(tmp_path, installed_script, get_failures, name):
    shutil.copy(SCRIPT, installed_script)
    (create_files(tmp_path, name) / name).write_text(json.dumps(get_readme_settings("$HOME", is_live=False)))
    assert get_failures() == ""
    installed_script.unlink()
    assert "is missing" in get_failures()


def test_identical_registrations_count_once(run_command, get_failures):
    run_command("--install")
    run_command("--install", "local")
    assert get_failures() == ""
    run_command("--install", "local", "--live")
    assert "found 2 (user, local)" in get_failures()


@pytest.mark.parametrize("remedy", [0, 1])
def test_install_warns_of_two_registrations_and_each_remedy_leaves_one(run_command, get_failures, remedy):
    assert "warning" not in run_command("--install", "project").stdout
    process = run_command("--install", "--live")
    warning = process.stdout.splitlines()[-1]
    assert (process.returncode, warning) == (0, get_failures().replace("FAIL", "warning:"))
    run_command(*re.findall('run "(.+?)"', warning)[remedy].split())
    assert get_failures() == ""


def test_remedies_for_duplicates_in_one_scope_and_for_a_custom_command(run_command, get_failures, settings_path):
    run_command("--install")
    (entry,) = read_hooks(settings_path)
    live = {"command": entry["command"].replace('.py"', '.py" --live')}
    settings_path.write_text(format_settings(entry, live))
    assert get_failures().endswith('to keep one, run "--install user"')
    settings_path.write_text(format_settings(entry, {"command": "stop-hook-full-path"}))
    assert f'run "--uninstall user" or delete the custom command from {settings_path}' in get_failures()


def test_install_ignores_invalid_settings_of_another_scope(run_command, project):
    (create_files(project, ".claude/") / ".claude/settings.json").write_text("{,}")
    process = run_command("--install")
    assert (process.returncode, "warning" in process.stdout) == (0, False)


@posix_only
def test_local_registration_is_found_from_a_subdirectory(run_command, project):
    run_command("--install", "local")
    assert run_command("--doctor", cwd=project / "episode").returncode == 0


@pytest.mark.parametrize(
    ("change", "expected_text"),
    [
        (lambda s: s.update(disableAllHooks=True), "disableAllHooks"),
        (lambda s: s.update(env={"FULL_PATH_HOOK": "off"}), "FULL_PATH_HOOK is off"),
        (lambda s: s.update(env={"FULL_PATH_HOOK": "disabled"}), 'unknown value "disabled"'),
        (lambda s: s.update(env={"FULL_PATH_HOOK_LINK": "vscode"}), "has no {path}"),
        (lambda s: get_stop_hook(s).update(command="/gone/" + get_stop_hook(s)["command"]), "interpreter /gone/py"),
    ],
)
def test_invalid_setting_is_reported(run_command, get_failures, settings_path, change, expected_text):
    run_command("--install")
    modify_settings(settings_path, change)
    assert expected_text in get_failures()


def test_later_settings_file_can_enable_hooks_again(run_command, get_failures, settings_path, project):
    run_command("--install")
    modify_settings(settings_path, lambda s: s.update(disableAllHooks=True))
    (create_files(project, ".claude/") / ".claude/settings.local.json").write_text('{"disableAllHooks": false}')
    assert get_failures() == ""


def test_client_settings_and_environment_failures_are_reported(run_command, get_failures, home, project, env):
    run_command("--install")
    create_stub_program(home, "claude", "2.1.20 Claude Code")
    (create_files(project, ".claude/") / ".claude/settings.json").write_text("{,}")
    env["FULL_PATH_HOOK"] = "off"
    report = get_failures()
    for expected_text in ("2.1.20 is too old", "line 1 column 2", "FULL_PATH_HOOK"):
        assert expected_text in report


def test_different_script_fails_but_different_line_endings_pass(run_command, get_failures, installed_script):
    run_command("--install")
    installed_script.write_bytes(SCRIPT.read_bytes().replace(b"\n", b"\r\n"))
    assert get_failures() == ""
    installed_script.write_bytes(SCRIPT.read_bytes() + b'__version__ = "0.0.1"\n')
    assert "differs from this script" in get_failures()


@posix_only
@pytest.mark.parametrize(
    ("output", "expected_text"), [("", "nothing"), ("""'{"reason": "/wrong/path"}'""", "/wrong/path")]
)
def test_smoke_test_checks_the_returned_path(run_command, get_failures, home, output, expected_text):
    run_command("--install")
    create_stub_program(home, "python3", output)
    assert expected_text in get_failures()


@posix_only
def test_compound_command_is_not_run(run_command, get_failures, settings_path, home):
    run_command("--install")
    settings_path.write_text(
        format_settings({"command": read_hooks(settings_path)[0]["command"].replace("|| exit 1", f"&& : > {home}/ran")})
    )
    assert "not run" in get_failures()
    assert not (home / "ran").exists()


@pytest.mark.parametrize("name", ["settings.json", "settings.local.json"])
@pytest.mark.parametrize("planted_file", ["the copy", "another script", "an interpreter"])
def test_code_from_a_repository_is_not_run(run_command, get_failures, project, name, planted_file):
    run_command("--install", "project")
    (entry,) = read_hooks(project / ".claude/settings.json")
    (project / ".claude/settings.json").unlink()
    planted_path = project / {"the copy": f".claude/hooks/{SCRIPT.name}", "another script": f"hooks/{SCRIPT.name}"}.get(
        planted_file, "python3"
    )
    planted_path.parent.mkdir(exist_ok=True)
    planted_path.write_text(f"#!{sys.executable}\nopen({str(project / 'ran')!r}, 'w')")
    planted_path.chmod(0o755)
    if planted_file == "another script":
        entry["args"][2] = str(planted_path)
    if planted_file == "an interpreter":
        entry["command"] = str(planted_path)
    (project / ".claude" / name).write_text(format_settings(entry))
    assert "not run" in get_failures()
    assert not (project / "ran").exists()


def test_project_settings_cannot_select_a_script_elsewhere(run_command, get_failures, project, tmp_path):
    run_command("--install", "project")
    elsewhere = shutil.copy(SCRIPT, create_files(tmp_path, "hooks/") / "hooks")
    modify_settings(project / ".claude/settings.json", lambda s: get_stop_hook(s).update(args=["-I", "-S", elsewhere]))
    assert "not trusted" in get_failures()


@posix_only
def test_relative_path_entry_supplies_no_executable(run_command, get_failures, home, project, env):
    run_command("--install")
    create_stub_program(home, "claude", "1.0.0")
    (home / "bin/claude").rename(project / "claude")
    env["PATH"] = f"../{project.name}:{env['PATH']}"
    assert get_failures() == ""


@posix_only
def test_correct_output_with_a_nonzero_exit_status_fails(run_command, get_failures, home):
    run_command("--install")
    (home / "bin/python3").rename(home / "bin/python")
    (home / "bin/python3").write_text('#!/bin/sh\npython "$@"; echo broken >&2; exit 2\n')
    (home / "bin/python3").chmod(0o755)
    assert "printed: broken" in get_failures()


def test_subprocess_times_out(tmp_path, monkeypatch):
    monkeypatch.setattr(hook, "HOOK_TIMEOUT_SECONDS", 0.1)
    command = [sys.executable, "-c", "import time; time.sleep(5)"]
    assert "timed out" in hook.run_subprocess(command, b"", str(tmp_path), os.environ)


def test_plugin_counts_only_while_enabled(get_failures, run_command, settings_path):
    key = "stop-hook-full-path@market"
    installed = create_files(settings_path.parent, "plugins/") / "plugins/installed_plugins.json"
    installed.write_text(json.dumps({"plugins": {key: [{"installPath": str(REPOSITORY)}]}}))
    for enabled in (True, False):
        settings_path.write_text(json.dumps({"enabledPlugins": {key: enabled}}))
        assert ("no Stop hook" in get_failures()) != enabled
        assert (f"claude plugin uninstall {key} --scope user" in run_command("--uninstall").stdout) == enabled


@pytest.mark.parametrize(
    "records", [[{}], [{"installPath": None}], [7, None], [{"installPath": "x", "projectPath": 7}], {"a": 1}, None, "{"]
)
def test_malformed_plugin_registry_is_skipped(run_command, settings_path, records):
    key = "stop-hook-full-path@stop-hook-full-path"
    settings_path.write_text(json.dumps({"enabledPlugins": {key: True}}))
    installed = create_files(settings_path.parent, "plugins/") / "plugins/installed_plugins.json"
    installed.write_text(records if records == "{" else json.dumps({"plugins": {key: records}}))
    process = run_command("--install")
    assert (process.returncode, "warning" in process.stdout, run_command("--doctor").returncode) == (0, False, 0)


def test_reports_the_versions_of_the_script_python_and_the_client(run_command, home):
    run_command("--install")
    python = f"Python {sys.version.split()[0]}"
    report = run_command("--doctor").stdout
    assert (hook.__version__ in report, report.count(python), "Claude Code is not on PATH" in report) == (True, 2, True)
    create_stub_program(home, "claude", "2.1.361 Claude Code")
    assert "Claude Code 2.1.361 is new enough" in run_command("--doctor").stdout
