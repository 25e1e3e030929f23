"""Entries that earlier releases wrote or documented still run, and upgrade and uninstall without loss."""

import json
import re
import shutil
import subprocess

import pytest
from support.files import REPOSITORY, SCRIPT, create_files, posix_only
from support.process import run_script
from support.settings import assert_hook_runs, parse_json_blocks, read_hooks

RELEASES = {
    "0.1.0": "2218e30",
    "0.2.0": "dc77066",
    "0.3.0": "73b9bc4",
    "0.4.0": "8fd6ee3",
    "0.5.0": "f5267e7",
    "0.6.0": "409573d",
}
README_BLOCKS = {"0.1.0": 3, "0.2.0": 2, "0.6.0": 2}  # the other releases have the blocks of 0.6.0
PASTED = [(version, number) for version, count in README_BLOCKS.items() for number in range(count)]
USER_SETTINGS = {"model": "é", "hooks": {"Stop": [{"hooks": [{"command": "say done"}]}], "Other": []}, "z": [1]}
FILES = {
    "user": "home/.claude/settings.json",
    "project": "proj/.claude/settings.json",
    "local": "proj/.claude/settings.local.json",
}


def read_released_file(version, name):
    process = subprocess.run(["git", "show", f"{RELEASES[version]}:{name}"], cwd=REPOSITORY, capture_output=True)
    return process.stdout if process.returncode == 0 else pytest.skip("needs a clone with its history")


@pytest.fixture
def old_script(tmp_path, version):
    (tmp_path / "old.py").write_bytes(read_released_file(version, SCRIPT.name))
    return tmp_path / "old.py"


@posix_only
@pytest.mark.parametrize("version", RELEASES)
@pytest.mark.parametrize("scope", FILES)
@pytest.mark.parametrize("options", [[], ["--live", "--bare-names"]])
@pytest.mark.parametrize("upgraded", [False, True])
def test_installed_entry(run_command, tmp_path, project, env, old_script, scope, options, upgraded):
    path = create_files(tmp_path, FILES[scope]) / FILES[scope]
    before = json.dumps(USER_SETTINGS, indent=2, ensure_ascii=False).encode()
    path.write_bytes(before)
    run_command("--install", scope, *options, script=old_script)
    old = read_hooks(path)[1]
    (installed_script,) = tmp_path.rglob(SCRIPT.name)
    assert f"run --install {scope}" in run_command("--doctor").stdout
    if upgraded:
        assert [run_command(*arguments).returncode for arguments in (["--install", scope], ["--doctor"])] == [0, 0]
        user_hook, new = read_hooks(path)
        assert (user_hook, read_hooks(path, "MessageDisplay")) == ({"command": "say done"}, [])
        assert [word for word in new.get("args", new["command"].split()) if word.startswith("--")] == options
        assert_hook_runs(new, project, env)
        assert old_script.read_bytes() in [each.read_bytes() for each in tmp_path.rglob("stop_hook*.py")]
    else:
        shutil.copy(SCRIPT, installed_script)
        assert_hook_runs(old, project, env)
    run_command("--uninstall", scope)
    assert path.read_bytes() == before


@posix_only
@pytest.mark.parametrize(("version", "number"), PASTED)
@pytest.mark.parametrize("scope", FILES)
def test_pasted_entry(run_command, tmp_path, installed_script, home, project, env, version, number, scope):
    block = parse_json_blocks(re.sub("(?i)C:/Users/you", str(home), read_released_file(version, "README.md").decode()))[
        number
    ]
    is_live = "--live" in json.dumps(block)
    (home / "bin/python").symlink_to(home / "bin/python3")
    shutil.copy(SCRIPT, installed_script)
    settings_path = create_files(tmp_path, FILES[scope]) / FILES[scope]
    settings_path.write_text(json.dumps({"a": 1, **block}))
    assert_hook_runs(read_hooks(settings_path)[0], project, env)
    assert run_command("--doctor").returncode == 0
    run_command("--install", scope)
    (entry,) = read_hooks(settings_path)
    assert ("--live" in json.dumps(entry), read_hooks(settings_path, "MessageDisplay")) == (is_live, [])
    assert_hook_runs(entry, project, env)
    run_command("--uninstall", scope)
    assert settings_path.read_text() == '{"a": 1}'


def test_leftover_message_display_hook_is_silent(project, env):
    fields = {"hook_event_name": "MessageDisplay", "cwd": str(project), "delta": "`episode/notes.md`", "final": True}
    process = run_script("--live", stdin=json.dumps(fields).encode(), env=env)
    assert (process.returncode, process.stdout, process.stderr) == (0, "", "")


@posix_only
@pytest.mark.parametrize("version", ["0.1.0"])
@pytest.mark.parametrize("arguments", ["--install", "--uninstall"])
def test_local_entry_in_a_subdirectory(run_command, project, old_script, arguments):
    subdirectory_settings, root = (
        directory / ".claude/settings.local.json" for directory in (project / "episode", project)
    )
    run_command("--install", "local", "--live", script=old_script, cwd=project / "episode")
    assert "no Stop hook" not in run_command("--doctor", cwd=project / "episode").stdout
    output = run_command(arguments, "local", cwd=project / "episode").stdout
    assert re.search(r"hooks/local-\w+/stop_hook_full_path.py.* delete it", output)
    assert json.loads(subdirectory_settings.read_text()) == {}
    if arguments == "--install":
        assert ["--live" in entry["command"] for entry in read_hooks(root)] == [True]
        assert run_command("--doctor", cwd=project / "episode").returncode == 0
    else:
        assert not root.exists()
