"""demo-bom/payload.json, piped through real shells."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from support.files import REPOSITORY
from support.process import format_resolved_line

READ = "Get-Content -Raw payload.json"
PIPES = {  # the PowerShell before the pipe, and the first bytes that 7.x then sends
    "default": (READ, "7b"),
    "one mark": (f"$OutputEncoding = [Text.Encoding]::UTF8; {READ}", "ef bb bf 7b"),
    "two marks": (f"$OutputEncoding = [Text.Encoding]::UTF8; [char]0xFEFF + ({READ})", "ef bb bf ef bb bf 7b"),
    "UTF-16": (f"$OutputEncoding = [Text.Encoding]::Unicode; {READ}", "ff fe 7b 00"),
}


def assert_absolute_paths(response):
    lines = json.loads(response)["reason"].splitlines()[1:-1]
    assert lines == [
        format_resolved_line(name, REPOSITORY / name) for name in ("demo-bom/check_rules_v2.py", "demo-bom/peek.py")
    ]


def run_powershell(shell, source, script, env):
    command = [shell, "-NoProfile", "-Command", f"{source} | & $env:PYTHON {script}"]
    variables = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off", "PYTHON": sys.executable}
    env = env | variables | {"PATH": os.environ["PATH"]}  # pwsh may be a wrapper script
    return subprocess.check_output(command, cwd=REPOSITORY / "demo-bom", env=env, input="", text=True)


@pytest.mark.parametrize("pipe", PIPES)
def test_powershell_7(find_program, env, pipe):
    shell, (source, first_bytes) = find_program("TEST_PWSH", "pwsh"), PIPES[pipe]
    assert run_powershell(shell, source, "peek.py", env).startswith(first_bytes)
    assert ("block" in run_powershell(shell, source, "check_rules_v1.py", env)) == (pipe == "default")
    assert "block" in run_powershell(shell, source, "check_rules_v2.py", env)
    assert_absolute_paths(run_powershell(shell, source, "../stop_hook_full_path.py", env))


if os.name == "nt":

    @pytest.mark.wine_lacks("PowerShell 5.1")
    @pytest.mark.parametrize("pipe", PIPES)
    def test_windows_powershell_5(env, pipe):
        assert_absolute_paths(
            run_powershell(shutil.which("powershell"), PIPES[pipe][0], "../stop_hook_full_path.py", env)
        )


def test_bash(find_program, env):
    command = [find_program("TEST_BASH", "bash"), "-c", '"$PYTHON" stop_hook_full_path.py < demo-bom/payload.json']
    assert_absolute_paths(subprocess.check_output(command, cwd=REPOSITORY, env=env | {"PYTHON": sys.executable}))
