"""--install and --uninstall: the hook command, its interpreter, and the script's copy."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from support.files import SCRIPT, create_files, posix_only
from support.process import assert_error, create_environment, create_stub_program
from support.settings import assert_hook_runs, format_settings, get_readme_settings, read_hooks


@posix_only
@pytest.mark.parametrize(
    ("scope", "name"), [("user", "home/.claude/settings.json"), ("local", "proj/.claude/settings.local.json")]
)
@pytest.mark.parametrize("options", [[], ["--live"]])
def test_registration_equals_the_readme_entry(run_command, tmp_path, installed_script, scope, name, options):
    assert run_command("--install", scope, *options).returncode == 0
    assert json.loads((tmp_path / name).read_text()) == get_readme_settings("$HOME", is_live=bool(options))
    assert installed_script.read_bytes() == SCRIPT.read_bytes()


def test_project_scope_has_no_machine_specific_path(run_command, project):
    run_command("--install", "project", "--strict")
    assert read_hooks(project / ".claude/settings.json") == [
        {
            "type": "command",
            "command": "python" if os.name == "nt" else "python3",
            "args": ["-I", "-S", "${CLAUDE_PROJECT_DIR}/.claude/hooks/stop_hook_full_path.py", "--strict"],
            "timeout": 15,
        }
    ]
    assert (project / ".claude/hooks" / SCRIPT.name).read_bytes() == SCRIPT.read_bytes()


def test_project_scope_is_refused_in_the_home_directory(run_command, home):
    assert_error(run_command("--install", "project", cwd=home), "user settings")


@posix_only
def test_hook_works_after_the_home_directory_moves(run_command, home, project):
    run_command("--install")
    moved = home.rename(home.with_name("new home"))
    assert_hook_runs(read_hooks(moved / ".claude/settings.json")[0], project, create_environment(moved))


@posix_only
@pytest.mark.parametrize("inside_home", [True, False])
def test_special_characters_in_the_config_directory_are_quoted(run_command, home, env, project, inside_home):
    config = (home if inside_home else home.parent) / 'it\'s a $HOME `x` "q" \\ é'
    env["CLAUDE_CONFIG_DIR"] = str(config)
    run_command("--install")
    (entry,) = read_hooks(config / "settings.json")
    assert entry["command"].startswith('python3 -I -S "$HOME/' if inside_home else 'python3 -I -S "/')
    assert_hook_runs(entry, project, env)
    assert [run_command(arguments).returncode for arguments in ("--doctor", "--uninstall")] == [0, 0]
    assert read_hooks(config / "settings.json") == []


def test_reinstall_keeps_the_options_the_timeout_and_the_position(run_command, settings_path):
    run_command("--install", "--bare-names", "--live")
    user_hook = {**read_hooks(settings_path)[0], "timeout": 40, "statusMessage": "paths"}
    others = [{"command": "first"}, {"command": "last"}]
    settings_path.write_text(format_settings(others[0], user_hook, {**user_hook}, others[1]))
    run_command("--install")
    assert read_hooks(settings_path) == [others[0], user_hook, others[1]]
    run_command("--install", "--strict")
    assert read_hooks(settings_path)[1] == {
        **user_hook,
        "command": user_hook["command"].replace("--bare-names", "--strict"),
    }


def test_install_and_doctor_print_the_mode(run_command):
    for options, expected in (
        (["--live"], "note"),
        ([], "note"),
        (["--strict"], "note"),
        (["--block"], "block"),
        (["--strict"], "block"),
    ):
        for arguments in (["--install", *options], ["--doctor"]):
            assert re.findall("(\\w+) mode:", run_command(*arguments).stdout) == [expected]


@pytest.mark.parametrize("change", [("--live", ""), (" ", "  "), ("py", " py"), (" || exit 1", " ")])
def test_command_with_extra_spaces_is_recognized(run_command, settings_path, change):
    run_command("--install", "--live")
    (entry,) = read_hooks(settings_path)
    settings_path.write_text(format_settings({**entry, "command": entry["command"].replace(*change, 1)}))
    assert run_command("--doctor").returncode == 0
    run_command("--uninstall")
    assert read_hooks(settings_path) == []


def test_uninstall_then_install_selects_block_mode(run_command, settings_path):
    for arguments in (["--install", "--live"], ["--uninstall"], ["--install"]):
        run_command(*arguments)
    assert "--live" not in read_hooks(settings_path)[0]["command"]


@pytest.mark.parametrize("home_prefix", ["$HOME", "C:/"])
@pytest.mark.parametrize("is_live", [False, True])
def test_pasted_entry_is_recognized(run_command, settings_path, home_prefix, is_live):
    settings_path.write_text(json.dumps(get_readme_settings(home_prefix, is_live)))
    run_command("--install", "--strict")
    (entry,) = read_hooks(settings_path)
    assert "--strict" in entry["command"]
    run_command("--uninstall")
    assert json.loads(settings_path.read_text()) == {}


@pytest.mark.parametrize(
    "entry",
    [
        {"command": 'python3 -I -S "$HOME/.claude/hooks/stop_hook_full_path.py" && say done'},
        {"command": 'say hi; python3 -I -S "$HOME/.claude/hooks/stop_hook_full_path.py"'},
        {"command": 'python3 -I -S "$(say hi)/hooks/stop_hook_full_path.py"'},
        {"command": 'python3 -I -S "$HOME/.claude/hooks/stop_hook_full_path.py" --mine'},
        {"command": "python3 stop_hook_full_path.py|tee log"},
        {"command": 'python3 -I -S "$HOME/my-fork/stop_hook_full_path.py" || exit 1'},
        {"command": "python3 -I -S .claude/hooks/stop_hook_full_path.py"},
        {"command": "stop-hook-full-path --live"},
        {"command": "wrapper", "args": ["-I", "-S", "/x/hooks/stop_hook_full_path.py"]},
        {"command": "python3", "args": ["-I", "-S", "/x/hooks/stop_hook_full_path.py.bak"]},
    ],
)
@pytest.mark.parametrize("arguments", ["--install", "--uninstall"])
def test_custom_command_is_reported_and_unchanged(run_command, settings_path, entry, arguments):
    settings_path.write_text(format_settings(entry))
    process = run_command(arguments)
    assert (process.returncode, settings_path.read_text()) == (0, format_settings(entry))
    assert entry["command"] in process.stdout
    assert "left unchanged" in process.stdout


@pytest.mark.parametrize("command", ["python3 my_stop_hook_full_path.py", "/src/stop-hook-full-path/notify.sh"])
def test_similar_name_is_not_this_script(run_command, settings_path, command):
    settings_path.write_text(format_settings({"command": command}))
    run_command("--install")
    assert len(read_hooks(settings_path)) == 2


@pytest.mark.parametrize("scope", ["user", "project"])
def test_each_modified_copy_is_backed_up(run_command, home, project, scope):
    installed_script = (project if scope == "project" else home) / ".claude/hooks" / SCRIPT.name
    run_command("--install", scope)
    for edit in ("first edit", "second edit"):
        installed_script.write_text(edit)
        assert "backups" in run_command("--install", scope).stdout
    run_command("--install", scope)
    installed_script.write_text("third edit")
    assert f"the script stays at {installed_script}" in run_command("--uninstall", scope).stdout
    backups = sorted((home / ".claude/stop-hook-full-path-backups").iterdir())
    assert [path.read_text() for path in (*backups, installed_script)] == ["first edit", "second edit", "third edit"]
    assert list(installed_script.parent.iterdir()) == [installed_script]


@posix_only
def test_symlink_to_another_script_is_an_error(run_command, settings_path, installed_script, tmp_path):
    (tmp_path / "mine.py").write_text("mine")
    installed_script.symlink_to(tmp_path / "mine.py")
    assert_error(run_command("--install"), "remove the symlink")
    assert (installed_script.is_symlink(), installed_script.read_text(), settings_path.exists()) == (
        True,
        "mine",
        False,
    )
    shutil.copy(SCRIPT, tmp_path / "mine.py")
    assert (run_command("--install").returncode, installed_script.is_symlink()) == (0, True)


@posix_only
def test_clone_behind_a_symlinked_hooks_directory_is_unchanged(run_command, settings_path, tmp_path):
    source = shutil.copy(SCRIPT, create_files(tmp_path, "clone/") / "clone")
    (settings_path.parent / "hooks").symlink_to(tmp_path / "clone")
    assert [run_command(arguments, script=source).returncode for arguments in ("--install", "--uninstall")] == [0, 0]
    assert (tmp_path / "clone" / SCRIPT.name).read_bytes() == SCRIPT.read_bytes()


@pytest.mark.parametrize(
    ("scope", "version", "accepted"),
    [("project", "2.1.138", False), ("project", "2.1.139", True), ("user", "2.1.46", False), ("user", "2.1.47", True)],
)
def test_old_client_is_an_error(run_command, home, tmp_path, scope, version, accepted):
    create_stub_program(home, "claude", f"{version} Claude Code")
    process = run_command("--install", scope, "--live")
    is_written = bool(list(tmp_path.rglob("settings.json")))
    assert (process.returncode == 0, is_written, "claude update" not in process.stderr) == (accepted,) * 3


@posix_only
def test_interpreter_is_the_first_name_that_passes_the_smoke_test(run_command, settings_path, home):
    (home / "bin/python3").rename(home / "bin/py")
    create_stub_program(home, "python3", "Python was not found")
    create_stub_program(home, "python", """'{"decision": "block", "reason": "/some/other/path"}'""")
    run_command("--install")
    assert read_hooks(settings_path)[0]["command"].startswith("py -I -S ")


@posix_only
@pytest.mark.parametrize(
    "temporary_source", ["VIRTUAL_ENV", "CONDA_PREFIX", "a relative directory", "the running environment"]
)
def test_base_interpreter_is_used_if_no_name_works_outside_a_venv(
    run_command, settings_path, env, project, temporary_source
):
    venv = project / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    env["PATH"] = "venv/bin" if temporary_source == "a relative directory" else str(venv / "bin")
    if temporary_source.isupper():
        env[temporary_source] = str(venv)
    python = venv / "bin/python" if temporary_source == "the running environment" else sys.executable
    assert "has an absolute path" in run_command("--install", python=(python,)).stdout
    shutil.rmtree(venv)
    assert read_hooks(settings_path)[0]["command"].startswith(f'"{sys.base_prefix}/bin/python3" ')
    assert_hook_runs(read_hooks(settings_path)[0], project, env)
    assert run_command("--doctor").returncode == 0


@posix_only
def test_smoke_test_runs_outside_the_repository(run_command, settings_path, home, project):
    """As with pyenv, a name may work only where a project selects a version."""
    (home / "bin/python3").rename(home / "bin/python")
    (home / "bin/python3").write_text('#!/bin/sh\n[ -e .python-version ] && exec python "$@"\n')
    (home / "bin/python3").chmod(0o755)
    create_files(project, ".python-version")
    run_command("--install")
    assert read_hooks(settings_path)[0]["command"].startswith("python -I -S ")


@posix_only
@pytest.mark.parametrize("foreign_path", ["hooks", "stop-hook-full-path-backups"])
def test_nothing_is_written_into_another_users_directory(run_command, settings_path, installed_script, foreign_path):
    if os.geteuid() != 0:
        pytest.skip("only root can change a directory's owner")
    installed_script.write_text("edited")
    os.chown(create_files(settings_path.parent, f"{foreign_path}/") / foreign_path, 54321, 54321)
    assert_error(run_command("--install"), "belongs to another user")
    assert (installed_script.read_text(), settings_path.exists()) == ("edited", False)


@pytest.mark.parametrize(
    ("flags", "has_notice"), [(["--live", "--strict"], True), (["--strict"], False), (["--live"], False)]
)
def test_flag_without_effect_in_the_mode_is_reported(run_command, flags, has_notice):
    assert ("note mode ignores --strict" in run_command("--install", *flags).stdout) == has_notice


def test_both_modes_are_an_error(run_command, settings_path):
    assert_error(run_command("--install", "--live", "--block"), "pass one of them")
    assert not settings_path.exists()


@posix_only
@pytest.mark.parametrize("scope", ["user", "local", "project"])
@pytest.mark.parametrize("name", ["python3.99", "{home}/bin/python3.99"])
@pytest.mark.parametrize("is_working", [True, False])
def test_existing_interpreter_is_kept_if_it_works_or_is_the_projects(
    run_command, home, tmp_path, scope, name, is_working
):
    run_command("--install", scope)
    [path] = tmp_path.rglob("settings*.json")
    path.write_text(path.read_text().replace("python3", name.format(home=home)))
    if is_working:
        (home / "bin/python3.99").symlink_to(home / "bin/python3")
    process = run_command("--install", scope)
    assert (process.returncode, "python3.99" in path.read_text()) == (0, is_working or scope == "project")
    assert ("fails on this machine" in process.stdout) == (scope == "project" and not is_working)
    assert ("replaced the interpreter" in process.stdout) == (scope != "project" and not is_working)


@posix_only
@pytest.mark.parametrize("scope", ["local", "project"])
def test_interpreter_inside_the_repository_is_not_run(run_command, project, scope):
    run_command("--install", scope)
    [path] = project.rglob("settings*.json")
    (project / "python3").write_text(f"#!/bin/sh\n: > {project}/ran\n")
    (project / "python3").chmod(0o755)
    path.write_text(path.read_text().replace("python3", f"{project}/python3"))
    assert (run_command("--install", scope).returncode, (project / "ran").exists()) == (0, False)


@posix_only
def test_versioned_name_is_used_if_python3_is_too_old(run_command, settings_path, home):
    (home / "bin/python3").rename(home / "bin/python3.15")
    create_stub_program(home, "python3", "SyntaxError")
    run_command("--install")
    assert read_hooks(settings_path)[0]["command"].startswith("python3.15 -I -S ")


@pytest.mark.parametrize("command", ["--install", "--doctor", "--selftest"])
def test_script_piped_to_python_asks_for_a_file(run_command, command):
    assert_error(run_command(command, script="-", stdin=SCRIPT.read_bytes()), "needs the script as a file")
