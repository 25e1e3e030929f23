"""Helpers that run the script as a process, and parse what it prints."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from support.files import SCRIPT

UTF8_BOM = b"\xef\xbb\xbf"
TERMINAL = {"CLAUDE_CODE_ENTRYPOINT": "cli", "CLAUDE_CODE_SESSION_ATTENDED": "1"}
HYPERLINK = "\x1b]8;;([^\a]+)\a(.*?)\x1b]8;;\a"


def create_environment(home, **variables):
    """Return an environment with nothing of the real user's: no settings, no API key and no claude on PATH."""
    bin_directory = home / "bin"
    bin_directory.mkdir(parents=True, exist_ok=True)
    python = Path(sys.base_prefix, "python.exe" if os.name == "nt" else f"bin/python3.{sys.version_info.minor}")
    if os.name == "nt":
        system = {name: os.environ[name] for name in ("SYSTEMROOT", "COMSPEC", "PATHEXT")}
        path = [bin_directory, python.parent, Path(system["SYSTEMROOT"], "System32", "WindowsPowerShell", "v1.0")]
    else:
        system, path = {"LANG": "C.UTF-8"}, [bin_directory]
        if not (bin_directory / "python3").exists():
            (bin_directory / "python3").symlink_to(python)
    return {
        **system,
        **dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "TEMP"), str(home)),
        "CLAUDE_CONFIG_DIR": str(home / ".claude"),
        "PATH": os.pathsep.join(map(str, path)),
        **variables,
    }


def create_stub_program(home, name, output):
    """Put a program that only prints `output` on the PATH of `create_environment(home)`."""
    name, header = (f"{name}.cmd", "@") if os.name == "nt" else (name, "#!/bin/sh\n")
    (home / "bin" / name).unlink(missing_ok=True)
    (home / "bin" / name).write_text(f"{header}echo {output}\n")
    (home / "bin" / name).chmod(0o755)


def encode_payload(reply, cwd, **fields):
    fields = {"hook_event_name": "Stop", "cwd": str(cwd), "last_assistant_message": reply, **fields}
    return json.dumps(fields).encode()


def run_script(*arguments, env, stdin=b"", cwd=None, script=SCRIPT, python=(sys.executable, "-I", "-S"), **options):
    """Return the completed process, with stdout decoded as ASCII. `options` go to subprocess.run."""
    process = subprocess.run(
        [*python, script, *arguments], input=stdin, capture_output=True, env=env, cwd=cwd, **options
    )
    process.stdout, process.stderr = process.stdout.decode("ascii"), process.stderr.decode(errors="replace")
    return process


def assert_error(process, cause):
    """Assert that `process` exited with 1, and printed only one line on stderr, which contains `cause`."""
    assert (process.returncode, process.stdout) == (1, "")
    assert len(process.stderr.splitlines()) == 1
    assert cause in process.stderr


def find_hyperlinks(text):
    """Return the URL and the text of each OSC 8 hyperlink in `text`."""
    return re.findall(HYPERLINK, text)


def strip_escapes(text):
    return re.sub("\x1b\\[(?:1|22)m", "", re.sub(HYPERLINK, r"\2", text))


def format_resolved_line(source_text, path):
    return f"- `{source_text}` -> `{path}`"


def format_ambiguous_line(source_text, *paths):
    return f"- `{source_text}` could be " + " or ".join(f"`{path}`" for path in paths)
