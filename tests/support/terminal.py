"""Drive a real client's interactive screen under tmux, against the mock in mock_api.py."""

import json
import re
import shlex
import subprocess
import time
from pathlib import Path

from support.mock_api import create_client_environment

TURN_END_MARKER = "s \u00b7 done"  # in Claude Code's closing line, which follows the Stop hook


class Terminal:
    """One program in `project`, whose screen is ready once it shows `prompt`. Use it as a context manager."""

    def __init__(self, command, project, env, prompt, columns=160):
        home = Path(env["HOME"])
        self._tmux = ["tmux", "-u", "-f", "/dev/null", "-S", home / f"tmux-{time.monotonic_ns() % 10**9}"]
        self._raw = home / "raw-output"
        self._prompt = prompt
        variables = [f"{name}={value}" for name, value in {**env, "TERM": "xterm-256color"}.items()]
        self._run_tmux(
            "new-session", "-d", "-x", str(columns), "-y", "150", "-c", project, "env", "-i", *variables, *command
        )
        self._run_tmux("pipe-pane", f"cat > {shlex.quote(str(self._raw))}")

    def __enter__(self):
        self.wait_for(self._prompt)
        return self

    def __exit__(self, *_):
        time.sleep(0.5)  # the client is still writing its transcript
        self._run_tmux("kill-server")  # this object's own server, on its private socket
        time.sleep(1)  # the client writes to its home as it exits

    def capture_screen(self):
        return self._run_tmux("capture-pane", "-p")

    def capture_lines(self):
        return [line.strip() for line in self.capture_screen().splitlines()]

    def read_raw_output(self):
        """Return all output of the program, with its escape sequences."""
        return self._raw.read_text(encoding="utf-8", errors="replace")

    def wait_for(self, text, after="", timeout_seconds=60):
        deadline = time.monotonic() + timeout_seconds
        while not re.search(
            f"(?s){re.escape(after)}.*{re.escape(text)}" if after else re.escape(text), self.capture_screen()
        ):
            if time.monotonic() > deadline:
                raise TimeoutError(f"{text!r} never appeared on:\n{self.capture_screen().strip()}")
            time.sleep(0.02)

    def submit_prompt(self, prompt):
        self._run_tmux("send-keys", "-l", prompt)
        self.wait_for(prompt)
        time.sleep(0.6)  # an earlier Enter counts as part of a paste
        self.press_key("Enter")

    def press_key(self, key):
        self._run_tmux("send-keys", key)

    def _run_tmux(self, *args):
        return subprocess.run([*self._tmux, *args], capture_output=True, encoding="utf-8", check=True).stdout


def start_claude_terminal(claude, home, project, url, *arguments, columns=160, **env):
    """Return a Terminal that runs Claude Code with the settings in `home`."""
    onboarding_state = {
        "hasCompletedOnboarding": True,
        "theme": "dark",
        "customApiKeyResponses": {"approved": ["dummy"], "rejected": []},
        "projects": {str(project): {"hasTrustDialogAccepted": True}},
    }
    (home / ".claude").mkdir(exist_ok=True)
    (home / ".claude/.claude.json").write_text(json.dumps(onboarding_state), encoding="utf-8")
    return Terminal([claude, *arguments], project, create_client_environment(home, url) | env, "\u276f", columns)
