"""A project with a transcript, on which the hook's stages run in the test process.

Paths are relative to the project. In a reply or a tool call, {base} stands for the project's parent directory.
"""

import os
import time
from pathlib import Path
from typing import NamedTuple

import pytest

import stop_hook_full_path as hook
from support.files import create_files
from support.process import encode_payload
from support.transcript import format_timestamp, prompt, write_transcript

FILE_CLOCK_RESOLUTION_SECONDS = 0.04  # file timestamps lag the system clock by less than this


class Outcome(NamedTuple):
    """The status of a Resolution, and its paths relative to the project."""

    status: hook.ResolutionStatus
    paths: tuple[str, ...] = ()

    def __repr__(self):
        return f"{self.status.value}({', '.join(map(repr, self.paths))})"


NOT_FOUND = Outcome(hook.ResolutionStatus.NOT_FOUND)


def resolved(*paths):
    return Outcome(hook.ResolutionStatus.RESOLVED, paths)


def ambiguous(*paths):
    return Outcome(hook.ResolutionStatus.AMBIGUOUS, paths)


def case(name, reply, *calls, expected, **turn):
    """Return one case for `parametrize_cases`. `calls` and `turn` are the arguments of `Scenario.run_turn`."""
    return pytest.param(reply, calls, turn, expected, id=name)


def parametrize_cases(*cases):
    return pytest.mark.parametrize(("reply", "calls", "turn", "expected"), cases)


class Scenario:
    def __init__(self, project, home):
        self.project = project
        self.transcript_path = project.parent / "sessions/t.jsonl"
        self.environment = {"HOME": str(home), "USERPROFILE": str(home), "TMPDIR": str(project.parent / "tmp")}

    def set_home(self, directory):
        self.environment |= dict.fromkeys(("HOME", "USERPROFILE"), str(directory))

    def create_files(self, *names):
        create_files(self.project, *names)

    def write_files(self, files):
        """Create `files`, which is a list of names, or a dict from each name to its content."""
        self.create_files(*files)
        if isinstance(files, dict):
            for name, content in files.items():
                (self.project / name).write_text(content)

    def expand_base(self, text):
        return text.replace("{base}", self.project.parent.as_posix())

    def get_relative_path(self, path):
        return Path(os.path.relpath(path, self.project)).as_posix()

    def run_turn(
        self,
        *calls,
        existing_files=(),
        written_files=(),
        earlier_calls=(),
        subagent_calls=(),
        added_directories=(),
        first_record=None,
        timestamp=None,
        action=None,
    ):
        """Create the files and the transcript of one turn, with real timestamps.

        `existing_files` and `earlier_calls` precede the turn. It starts with `first_record`, which gets `timestamp` or
        the current time. Then `written_files` are written and `action` is called.
        """
        self.write_files(existing_files)
        time.sleep(0.002)  # transcript timestamps are truncated to milliseconds
        timestamp = format_timestamp() if timestamp is None else timestamp
        first_record = {**(first_record or prompt("Go.")), "timestamp": timestamp}
        if written_files or subagent_calls or action:
            time.sleep(FILE_CLOCK_RESOLUTION_SECONDS)
        self.write_files(written_files)
        if action:
            action()
        added_directories = [os.path.normpath(self.project / name) for name in added_directories]
        items = [*earlier_calls, first_record, *calls]
        write_transcript(self.transcript_path, *items, cwd=self.project, added_directories=added_directories)
        subagent_path = self.transcript_path.with_suffix("") / "subagents/agent-1.jsonl"
        write_transcript(subagent_path, *subagent_calls, cwd=self.project, timestamp=format_timestamp())
        for path in (self.transcript_path, subagent_path):
            path.write_bytes(self.expand_base(path.read_bytes().decode()).encode())

    def encode_payload(self, reply, cwd="", **fields):
        fields = {"transcript_path": str(self.transcript_path), **fields}
        return encode_payload(self.expand_base(reply), self.project / cwd, **fields)

    def index_transcript(self):
        return self.get_result("").context.transcript

    def get_result(self, reply, cwd="", mode=hook.ResponseMode.NOTE, flags=(), environment=None, **fields):
        """Return the ReplyResolution for `reply`, with the current files and transcript."""
        payload = hook.parse_payload(self.encode_payload(reply, cwd, **fields))
        return hook.resolve_reply(payload, mode, hook.parse_options(flags), self.environment | (environment or {}))

    def get_outcome(self, resolution):
        return Outcome(resolution.status, tuple(map(self.get_relative_path, resolution.paths)))

    def get_outcomes(self, reply, cwd="", **fields):
        """Return the distinct outcomes in `reply` that a note without hyperlinks lists, in order."""
        resolutions = self.get_result(reply, cwd, **fields).resolutions
        listed = [
            each for each in resolutions if hook.belongs_in_note(each, hook.Frontend.PLAIN_TEXT, hook.Agent.CLAUDE_CODE)
        ]
        return list(dict.fromkeys(map(self.get_outcome, listed)))

    def get_block_outcomes(self, reply, *flags, cwd="", **fields):
        """Return the outcome for each source text in `reply` that a block lists."""
        options = hook.parse_options(flags)
        result = self.get_result(reply, cwd, hook.ResponseMode.BLOCK, flags, **fields)
        return {
            resolution.reference.source_text: self.get_outcome(resolution)
            for resolution in result.resolutions
            if hook.belongs_in_block(resolution, hook.Frontend.PLAIN_TEXT, options, result.context)
        }

    def resolve_reply(self, reply, *calls, cwd="", **turn):
        """Run a turn, and return the outcomes in `reply`."""
        self.run_turn(*calls, **turn)
        return self.get_outcomes(reply, cwd)

    def resolve_path(self, path, *calls, reply=None, cwd="", **turn):
        """Run a turn, and return the outcome for `path` if it exists. The default `reply` is `path` in a code span."""
        self.run_turn(*calls, **turn)
        outcome = self.get_block_outcomes(reply or f"`{path}`", "--bare-names", cwd=cwd).get(path)
        return None if outcome == NOT_FOUND else outcome

    def find_saved_artifacts(self, reply, *calls, **turn):
        """Run a turn, and return the paths that the note lists under "Saved in this turn"."""
        self.run_turn(*calls, **turn)
        note = (self.get_response(reply, "--live") or {}).get("systemMessage", "")
        return list(map(self.get_relative_path, note.partition(hook.SAVED_HEADING)[2].splitlines()[1:]))

    def get_response(self, reply, *flags, cwd="", environment=None, **fields):
        data = self.encode_payload(reply, cwd, **fields)
        return hook.run_hook(data, hook.parse_options(flags), self.environment | (environment or {}))

    def get_block_lines(self, reply, *flags, **arguments):
        """Return the lines of the block between its header and its instructions."""
        response = self.get_response(reply, *flags, **arguments)
        return response["reason"].split("\n")[1:-1] if response else []

    def get_note_lines(self, reply, **arguments):
        """Return the lines of the note after its heading."""
        response = self.get_response(reply, "--live", **arguments)
        return response["systemMessage"].split("\n")[1:] if response else []
