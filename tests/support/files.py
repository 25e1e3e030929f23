"""Paths of this repository, and helpers that create files and git repositories."""

import os
import subprocess
import tempfile
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
SCRIPT = REPOSITORY / "stop_hook_full_path.py"
EPISODE_FILES = ["script.md", "clip-01.mp4", "captions.srt", "clip-02.mp4", "notes.md", "cover.png"]
SIX_FILES_REPLY = "The episode is ready:\n\n" + "".join(f"- `episode/{name}`\n" for name in EPISODE_FILES)

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX names, modes, symlinks or shells")


def create_files(root, *names):
    """Create an empty file under `root` for each of `names`, or a directory if it ends in a slash. Return `root`."""
    for name in names:
        path = root / name
        (path if name.endswith("/") else path.parent).mkdir(parents=True, exist_ok=True)
        path.touch()
    return root


def run_git(directory, *commands):
    """Run each of `commands`, a string of git arguments, in `directory` and without the real user's configuration."""
    options = ["-c", "user.name=test", "-c", "user.email=", "-c", "protocol.file.allow=always"]
    with tempfile.TemporaryDirectory() as temporary_directory:
        config = create_files(Path(temporary_directory), "config") / "config"  # Git for Windows may refuse os.devnull
        environment = {**os.environ, "GIT_CONFIG_GLOBAL": str(config), "GIT_CONFIG_NOSYSTEM": "1"}
        for command in commands:
            arguments = ["git", *options, *command.split()]
            subprocess.run(arguments, cwd=directory, env=environment, check=True, capture_output=True)
