"""Helpers for settings files, and for the hook entries in the documentation."""

import json
import subprocess

from support.files import REPOSITORY
from support.process import encode_payload


def read_hooks(path, event="Stop"):
    groups = json.loads(path.read_bytes()).get("hooks", {}).get(event, [])
    return [hook for group in groups for hook in group["hooks"]]


def format_settings(*stop_hooks):
    return json.dumps({"hooks": {"Stop": [{"hooks": list(stop_hooks)}]}})


def assert_hook_runs(entry, project, env):
    """Run the hook `entry` as the client does on Linux and macOS, and assert that it prints an absolute path."""
    command = [entry["command"], *entry["args"]] if "args" in entry else ["/bin/sh", "-c", entry["command"]]
    command = [argument.replace("${CLAUDE_PROJECT_DIR}", str(project)) for argument in command]
    response = subprocess.check_output(command, input=encode_payload("`episode/notes.md`", project), env=env)
    assert str(project / "episode/notes.md") in response.decode()


def parse_json_blocks(markdown):
    return [json.loads(block.split("```")[0]) for block in markdown.split("```json\n")[1:]]


def find_documented_settings(page, text):
    """Return the JSON code blocks of the documentation `page` that contain `text`."""
    blocks = parse_json_blocks((REPOSITORY / page).read_text(encoding="utf-8"))
    return [block for block in blocks if text in json.dumps(block)]


def get_readme_settings(text, is_live):
    """Return the README's only JSON block that contains `text`, without --live unless `is_live`."""
    [block] = find_documented_settings("README.md", text)
    return block if is_live else json.loads(json.dumps(block).replace(" --live", ""))
