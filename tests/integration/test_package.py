"""The package, installed outside the checkout, and the plugin's manifest."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from support.files import REPOSITORY, SCRIPT
from support.process import encode_payload, format_resolved_line
from support.settings import read_hooks

import stop_hook_full_path as hook


def test_plugin_manifest_matches_the_script():
    manifest = json.loads((REPOSITORY / ".claude-plugin/plugin.json").read_text())
    assert manifest["version"] == hook.__version__
    (entry,) = read_hooks(REPOSITORY / ".claude-plugin/plugin.json")
    assert hook.parse_hook_command(entry, home="") == (
        "python3",
        "${CLAUDE_PLUGIN_ROOT}/stop_hook_full_path.py",
        hook.Options(is_live=True),
    )


@pytest.mark.wine_lacks("git")
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_console_script(tmp_path, project, env, source):
    def call(*command, **options):
        return subprocess.check_output(command, **options).decode()

    clone, venv = tmp_path / "clone", tmp_path / "venv"
    clone.mkdir()
    for name in (SCRIPT.name, "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(REPOSITORY / name, clone)
    for step in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "test"]):
        call(shutil.which("git"), *step, cwd=clone, env=env)
    pip, offline = (sys.executable, "-m", "pip"), ("--no-index", "--no-build-isolation")
    call(*pip, "wheel", *offline, "-w", tmp_path, clone if source == "wheel" else f"git+{clone.as_uri()}")
    call(sys.executable, "-m", "venv", venv)
    scripts = venv / ("Scripts" if os.name == "nt" else "bin")
    call(scripts / "python", "-m", "pip", "install", "--no-index", *tmp_path.glob("*.whl"))
    command = scripts / "stop-hook-full-path"
    reason = json.loads(call(command, input=encode_payload("`episode/notes.md`", project), env=env))["reason"]
    assert format_resolved_line("episode/notes.md", project / "episode/notes.md") in reason
    assert call(command, "--selftest", env=env).strip() == "all self-tests passed"
    call(command, "--install", env=env)
    shutil.rmtree(venv)
    assert "FAIL" not in call(sys.executable, SCRIPT, "--doctor", env=env, cwd=project)
