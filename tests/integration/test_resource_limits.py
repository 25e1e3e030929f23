"""Pathological transcripts get a note within the hook's timeout, in 400 MB and with 256 file descriptors."""

import json
import sys

import pytest
from support.process import encode_payload
from support.transcript import bash, format_timestamp, prompt, write_transcript

import stop_hook_full_path as hook

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's RLIMIT_AS")


def write_backtracking_command(path):
    write_transcript(path, prompt("Go."), bash(";docker -a" * 45_000))


def write_empty_records(path):
    path.write_bytes(b"{}\n" * 5_000_000)


def write_record_of_empty_arrays(path):
    path.write_bytes(b"[" + b"[]," * 6_000_000 + b"[]]\n")


def write_record_of_numbers(path):
    path.write_bytes(b"[" + b"0.5," * 4_500_000 + b"0]\n")


def write_resumed_subagents(path):
    write_transcript(path, prompt("Go.", timestamp=format_timestamp(-60)))
    records = [
        {**prompt("Old."), "timestamp": format_timestamp(-999)},
        {**prompt("New."), "timestamp": format_timestamp()},
    ]
    for number in range(300):
        write_transcript(path.with_suffix("") / f"subagents/agent-{number}.jsonl", *records)


def set_resource_limits():
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (400 << 20, 400 << 20))
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))


@pytest.mark.parametrize(
    ("write", "is_resolved"),
    [
        (write_backtracking_command, True),
        (write_empty_records, False),
        (write_record_of_empty_arrays, False),
        (write_record_of_numbers, True),
        (write_resumed_subagents, True),
    ],
)
def test_note_is_given_and_is_ambiguous_if_data_was_dropped(run_command, project, tmp_path, write, is_resolved):
    write(tmp_path / "t.jsonl")
    stdin = encode_payload("`notes.md`", project, transcript_path=str(tmp_path / "t.jsonl"))
    process = run_command("--live", stdin=stdin, preexec_fn=set_resource_limits, timeout=hook.HOOK_TIMEOUT_SECONDS)
    note = json.loads(process.stdout)["systemMessage"]
    assert (str(project / "episode/notes.md") in note, "could be" not in note) == (True, is_resolved)
