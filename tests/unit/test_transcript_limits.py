"""A limit may make a path ambiguous, but never wrong."""

import json
import os
import time
import tracemalloc
from pathlib import Path

import pytest
from support.files import create_files, posix_only
from support.scenario import ambiguous, resolved
from support.transcript import bash, edit, format_timestamp, prompt, read, tool_call, write_transcript

import stop_hook_full_path as hook

LOCAL, OUTSIDE = "GUIDE.md", "../other/GUIDE.md"
AMBIGUOUS = [ambiguous(OUTSIDE, LOCAL)]


def create_image_content(size):
    return [{"type": "image", "source": {"data": "x" * size}}]


def test_forty_screenshots_change_no_result_and_are_not_held_in_memory(scenario):
    assert (
        scenario.resolve_reply(
            "`GUIDE.md`",
            edit(OUTSIDE),
            *[read("a.png", create_image_content(1_400_000))] * 40,
            existing_files=[LOCAL, OUTSIDE],
        )
        == AMBIGUOUS
    )
    tracemalloc.start()
    scenario.index_transcript()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 << 20


def test_last_record_of_18_mb_changes_no_result(scenario):
    calls = edit(OUTSIDE), read("a.pdf", create_image_content(18 << 20))
    assert scenario.resolve_reply("`GUIDE.md` `notes.md`", *calls, existing_files=[LOCAL, OUTSIDE]) == [
        *AMBIGUOUS,
        resolved("episode/notes.md"),
    ]


@pytest.mark.parametrize(
    ("dropped_call", "filler_calls"),
    [
        (edit(OUTSIDE), [bash("ls")] * 2000),
        (edit(OUTSIDE), [bash("ls", "x" * 90_000)] * 190),
        (bash(f"sed -i 1d {OUTSIDE}"), [bash("echo " + "x" * 9000)] * 60),
        (bash("./bake", OUTSIDE), [bash("ls", "x" * 9000)] * 70),
        (edit(OUTSIDE), [tool_call("Lint", paths=["x" * 100] * 6000)]),
        (tool_call("Lint", paths=[OUTSIDE, *map(str, range(300_000))]), []),
    ],
    ids=["calls", "bytes", "commands", "results", "paths", "values in a record"],
)
def test_truncated_current_turn_makes_unaccessed_paths_ambiguous(scenario, dropped_call, filler_calls):
    assert scenario.resolve_reply("`GUIDE.md`", dropped_call, *filler_calls, existing_files=[LOCAL, OUTSIDE]) == [
        ambiguous(LOCAL)
    ]
    assert scenario.resolve_reply("`GUIDE.md`", dropped_call, *filler_calls, earlier_calls=[read(LOCAL)]) == [
        ambiguous(LOCAL)
    ]
    assert scenario.resolve_reply("`GUIDE.md`", dropped_call, *filler_calls, read(LOCAL)) == [resolved(LOCAL)]
    assert scenario.resolve_reply("`GUIDE.md`", earlier_calls=[dropped_call, *filler_calls]) == [resolved(LOCAL)]


def test_record_with_too_many_strings_does_not_displace_an_edit(scenario):
    calls = edit(OUTSIDE), tool_call("Lint", paths=["x"] * 300_000)
    assert scenario.resolve_reply("`GUIDE.md`", *calls, existing_files=[LOCAL, OUTSIDE]) == AMBIGUOUS


def test_large_record_limit_and_subagent_limit_make_paths_ambiguous(scenario, monkeypatch):
    monkeypatch.setattr(hook, "MAX_LARGE_RECORDS_BYTES", 1 << 20)
    assert scenario.resolve_reply(
        "`GUIDE.md`",
        edit(OUTSIDE),
        *[read("a.png", create_image_content(600_000))] * 2,
        existing_files=[LOCAL, OUTSIDE],
    ) == [ambiguous(LOCAL)]
    assert scenario.resolve_reply("`GUIDE.md`", subagent_calls=[edit(OUTSIDE), *[bash("ls")] * 2000]) == [
        ambiguous(LOCAL)
    ]


@pytest.mark.parametrize(
    "history", [[bash("ls")] * 2001, [read("a.png", create_image_content(600_000))] * 35], ids=["calls", "screenshots"]
)
def test_resumed_subagents_history_does_not_displace_another_subagents_edit(scenario, transcript_path, history):
    def resume_subagent():
        old_records = Path(
            write_transcript(transcript_path.with_name("past"), *history, timestamp=format_timestamp(-999))
        ).read_bytes()
        agent = Path(
            write_transcript(
                transcript_path.with_suffix("") / "subagents/agent-2.jsonl", bash("ls"), timestamp=format_timestamp()
            )
        )
        agent.write_bytes(old_records + agent.read_bytes())
        os.utime(agent, (time.time() + 1,) * 2)

    actual = scenario.resolve_reply(
        "`GUIDE.md` `notes.md`", subagent_calls=[edit(OUTSIDE)], existing_files=[LOCAL, OUTSIDE], action=resume_subagent
    )
    assert actual == [*AMBIGUOUS, resolved("episode/notes.md")]


def test_only_current_turn_screenshots_are_exempt_from_the_byte_limit(scenario, transcript_path):
    calls = [edit(OUTSIDE), *[read("a.png", create_image_content(600_000))] * 35]
    assert scenario.resolve_reply("`GUIDE.md`", subagent_calls=calls, existing_files=[LOCAL, OUTSIDE]) == AMBIGUOUS
    assert scenario.resolve_reply("`GUIDE.md`", earlier_calls=calls) == [resolved(LOCAL)]
    write_transcript(
        transcript_path.with_suffix("") / "subagents/agent-2.jsonl", *calls, timestamp=format_timestamp(-999)
    )
    assert scenario.resolve_reply("`GUIDE.md`") == [resolved(LOCAL)]


def test_subagent_search_timeout_makes_paths_ambiguous(scenario, monkeypatch):
    monkeypatch.setattr(hook, "INDEX_TIMEOUT_SECONDS", -1)
    assert scenario.resolve_reply("`GUIDE.md`", existing_files=[LOCAL]) == [ambiguous(LOCAL)]


def test_bare_filename_is_tried_in_all_directories_of_a_long_command(scenario):
    directories = [f"p{number}/" for number in range(30)]
    call = bash(f"for d in {' '.join(directories)}; do make -C $d GUIDE.md; done")
    assert scenario.resolve_reply("`GUIDE.md`", call, existing_files=[*directories, "p29/GUIDE.md", "x/GUIDE.md"]) == [
        resolved("p29/GUIDE.md")
    ]


def test_truncation_without_a_timestamp_uses_the_newer_records_time(scenario, transcript_path, monkeypatch):
    def write_subagent(offset_seconds):
        agent = Path(
            write_transcript(
                transcript_path.with_suffix("") / "subagents/agent-2.jsonl",
                bash("ls"),
                timestamp=format_timestamp(offset_seconds),
            )
        )
        agent.write_bytes(json.dumps({"x": "x" * 9000}).encode() + b"\n" + agent.read_bytes())

    monkeypatch.setattr(hook, "MAX_TRANSCRIPT_BYTES", 5000)
    assert scenario.resolve_reply("`GUIDE.md`", existing_files=[LOCAL], action=lambda: write_subagent(0)) == [
        ambiguous(LOCAL)
    ]
    assert scenario.resolve_reply("`GUIDE.md`", action=lambda: write_subagent(-999)) == [resolved(LOCAL)]


def test_persisted_output_timeout_makes_paths_ambiguous(scenario, transcript_path, monkeypatch):
    monkeypatch.setattr(hook.TranscriptParser, "has_timed_out", True)
    monkeypatch.setattr(hook, "read_subagent_transcripts", lambda *_: hook.RecordsByTurn([], []))
    call = {**bash("./bake", "frame"), "persisted_output_path": str(transcript_path.with_name("a.txt"))}
    assert (
        scenario.resolve_reply("`GUIDE.md`", call, existing_files=[LOCAL]),
        scenario.resolve_reply("`GUIDE.md`", earlier_calls=[call]),
    ) == ([ambiguous(LOCAL)], [resolved(LOCAL)])


def test_long_reads_cause_no_truncation(scenario):
    assert scenario.resolve_reply(
        "`GUIDE.md`", bash("./bake", OUTSIDE), *[read("a.py", "x\n" * 5000)] * 70, existing_files=[OUTSIDE]
    ) == [resolved(OUTSIDE)]


class TestUndecodableRecord:
    @pytest.fixture(autouse=True)
    def small_limits(self, monkeypatch):
        monkeypatch.setattr(hook, "MAX_RECORD_BYTES", 400_000)

    def test_other_records_are_still_read(self, scenario):
        calls = edit("x/GUIDE.md"), read("a.pdf", create_image_content(900_000))
        actual = scenario.resolve_reply("`GUIDE.md` `notes.md`", *calls, existing_files=[LOCAL, "x/GUIDE.md"])
        assert actual == [resolved("x/GUIDE.md"), ambiguous("episode/notes.md")]

    def test_edit_before_an_undecoded_prompt_is_an_earlier_turns(self, scenario):
        calls = edit("x/GUIDE.md"), prompt(create_image_content(900_000)), read(LOCAL)
        assert scenario.resolve_reply("`GUIDE.md`", *calls, existing_files=[LOCAL, "x/GUIDE.md"]) == [resolved(LOCAL)]

    @pytest.mark.parametrize("after", [[], [prompt("Next.")]])
    def test_no_file_is_reported_missing(self, scenario, project, monkeypatch, after):
        monkeypatch.setattr(hook, "MAX_TRANSCRIPT_BYTES", 200_000)
        transcript_path = write_transcript(project / "t.jsonl", edit("a.md", "x" * 900_000), *after)
        assert scenario.get_block_outcomes("`x/new.md`", transcript_path=transcript_path) == {}


@pytest.mark.parametrize("block", [1, 2, 3, 7, 100])
@pytest.mark.parametrize("end", [b"", b"\n", b"\r\n"])
def test_lines_are_complete_for_any_chunk_size(tmp_path, monkeypatch, block, end):
    lines = [b"a", b"bcd" * 5, b"ef", b"g", b"hijk"]
    (tmp_path / "rows").write_bytes((end or b"\n").join(lines) + end)
    monkeypatch.setattr(hook, "READ_CHUNK_BYTES", block)
    assert list(hook.read_lines_reversed(str(tmp_path / "rows"))) == lines[::-1]


@pytest.mark.parametrize(
    ("path", "file"), [("1.png", "frames/1.png"), ("frames/1.png", "frames/1.png"), ("b/1.png", "frames/b/1.png")]
)
def test_name_is_found_in_a_directory_too_large_to_index(scenario, monkeypatch, path, file):
    monkeypatch.setattr(hook, "MAX_DIRECTORY_ENTRIES", 10)
    scenario.run_turn(existing_files=[f"old/{file}"])
    frames = [f"x/frames/{number}.png" for number in range(2, 14)]
    assert scenario.resolve_reply(f"`{path}`", existing_files=[f"x/{file}", *frames]) == [
        ambiguous(f"x/{file}", f"old/{file}")
    ]


@pytest.mark.parametrize("line", ["git add p{}/package.json", "cp package.json p{}/"])
def test_lookup_count_is_linear_in_the_argument_count(scenario, project, monkeypatch, line):
    def lookups(count):
        names = [f"p{number}/package.json" for number in range(count)]
        transcript_path = write_transcript(
            create_files(project, *names) / "t.jsonl", bash("\n".join(map(line.format, range(count))))
        )
        requested_paths.clear()
        outcomes = scenario.get_outcomes("`p1/package.json` `package.json`", transcript_path=transcript_path)
        assert (outcomes[0], outcomes[1].status) == (resolved(names[1]), hook.ResolutionStatus.AMBIGUOUS)
        return len(requested_paths)

    requested_paths, status = [], hook.FileSystem.get_metadata
    monkeypatch.setattr(
        hook.FileSystem,
        "get_metadata",
        lambda file_system, path: requested_paths.append(path) or status(file_system, path),
    )
    assert lookups(400) < 5 * lookups(100)


def test_table_cells_are_not_indexed_but_the_commands_directory_is(scenario):
    table = "\n".join(f"{number},1/{number}/2027,x{number}" for number in range(200))
    call = bash(f"cat > a.csv <<END\n{table}\nEND\nls ../y; cd x && cat > GUIDE.md <<END\n{table}\nEND")
    assert scenario.resolve_reply("`GUIDE.md`", call, existing_files=["x/GUIDE.md", "y/GUIDE.md"]) == [
        resolved("x/GUIDE.md")
    ]
    assert {occurrence.text for occurrence in scenario.index_transcript().occurrences} == set(
        "Go cat a.csv ls ../y cd x GUIDE.md".split()
    )


@posix_only
def test_symlinks_in_the_subagent_directory_are_not_followed(project, monkeypatch):
    transcript_path = write_transcript(project.parent / "t.jsonl", bash("ls"))
    directory = create_files(project.parent, "t/subagents/") / "t/subagents"
    (directory / "agent.jsonl").write_text(json.dumps({"promptId": "a"}))
    for name in "ab":
        (directory / name).symlink_to(directory)
    listed_directories, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed_directories.append(path) or scandir(path))
    records = hook.read_subagent_transcripts(
        hook.TranscriptParser(hook.Payload("", "", transcript_path), str(project), []), turn_start_time=0
    )
    assert (len(records.earlier_turns), listed_directories) == (1, [str(directory)])
