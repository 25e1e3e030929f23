"""Which paths are read from a transcript, and how malformed records are handled."""

import json
import os
import random

import pytest
from support.files import create_files, posix_only
from support.scenario import ambiguous, resolved
from support.transcript import (
    bash,
    edit,
    format_timestamp,
    powershell,
    prompt,
    read,
    task_notification,
    tool_call,
    write_transcript,
)

import stop_hook_full_path as hook

A, B = "a/u/d.ts", "b/u/d.ts"
REPLY = "`u/d.ts`"


@pytest.fixture(autouse=True)
def same_named_files(scenario):
    scenario.create_files(A, B)


@pytest.mark.parametrize(
    "command",
    [
        "sed -i 's/x;y/z/' b/u/d.ts && npm test",
        "echo hi >>b/u/d.ts",
        "fmt --file=b/u/d.ts",
        'cat "b/u/d.ts"|wc',
        "git show HEAD:b/u/d.ts",
        "pytest b/u/d.ts::test_sum",
        "Get-Content b\\u\\d.ts",
        "(cd -P 'b' 2>/dev/null || exit; cat u/d.ts)",
        "cd b/u; cat\td.ts",
        "cd b/u; xargs cat <<EOF\nd.ts\nEOF",
        "lint u/d.ts --some-root=b",
        "# it's over there\ncd b; cat u/d.ts",
        "python3 - <<EOF\nopen('b/u/d.ts', 'w')\nEOF",
        "timeout 9 bash -lc 'cd b && cat u/d.ts'",
        "cat 'never closed b/u/d.ts",
    ],
)
def test_path_argument_is_found_in_any_command_syntax(scenario, command):
    assert scenario.resolve_reply(REPLY, bash(command)) == [resolved(B)]


def test_argument_is_relative_to_the_directories_of_its_own_command(scenario):
    assert scenario.resolve_reply(REPLY, bash("cd b; cat u/d.ts; ls a")) == [resolved(B)]
    assert scenario.resolve_reply(REPLY, bash("cd b; cat u/d.ts"), bash("ls a")) == [resolved(B)]


@pytest.mark.parametrize(
    "word", ["'my b/u/é d.ts'", "my\\ b/u/é\\ d.ts", '"$HOME/my b/u/é d.ts"', '"${HOME}/my b/u/é d.ts"']
)
def test_quoted_name_is_one_argument(scenario, project, transcript_path, word):
    scenario.set_home(project)
    scenario.create_files("a/u/é d.ts", "my b/u/é d.ts")
    write_transcript(transcript_path, bash(f"cat {word}"), cwd=project)
    assert scenario.get_block_outcomes("`u/é d.ts`") == {"u/é d.ts": resolved("my b/u/é d.ts")}


@pytest.mark.parametrize(
    ("word", "name"), [("b\\__init__.py", "b/__init__.py"), ("b/\\(x\\)/__init__.py", "b/(x)/__init__.py")]
)
def test_backslash_is_a_separator_or_an_escape(scenario, transcript_path, word, name):
    scenario.create_files("a/__init__.py", name)
    write_transcript(transcript_path, bash(f"cat {word}"))
    assert scenario.get_outcomes("`__init__.py`") == [resolved(name)]


def test_relative_parameter_is_relative_to_the_records_cwd(scenario, project):
    assert scenario.resolve_reply(REPLY, {**read("u/d.ts"), "cwd": str(project / "b")}) == [resolved(B)]


def test_subagent_calls_are_evidence(scenario, project, transcript_path):
    for number in range(20):
        calls = [read(project / (B if number == 0 else f"f{n}.ts")) for n in range(20)]
        write_transcript(transcript_path.with_suffix("") / f"subagents/agent-{number}.jsonl", *calls)
    assert scenario.resolve_reply(REPLY, bash("pwd")) == [ambiguous(B, A)]


def test_workflow_edit_without_a_timestamp_is_an_earlier_access(scenario, project, transcript_path):
    write_transcript(transcript_path.with_suffix("") / "subagents/workflows/wf_1/agent-1.jsonl", edit(project / B))
    assert scenario.resolve_reply(REPLY, read(A)) == [ambiguous(A, B)]


def test_main_transcript_limit_does_not_drop_subagents(scenario):
    assert scenario.resolve_reply(REPLY, *[bash("ls")] * hook.MAX_EVENT_COUNT, subagent_calls=[read(B)]) == [
        resolved(B)
    ]


@posix_only
@pytest.mark.parametrize("mode", [0o000, 0o444])
def test_unsearchable_subagent_directory_is_skipped(scenario, project, transcript_path, mode, monkeypatch):
    write_transcript(transcript_path, read(project / B))
    directory = transcript_path.with_suffix("") / "subagents"
    write_transcript(directory / "agent-1.jsonl", read(project / A))
    real_stat = os.stat

    def stat_without_permission(path, **options):
        if os.path.dirname(path) == str(directory):
            raise PermissionError(13, "Permission denied")
        return real_stat(path, **options)

    monkeypatch.setattr(os, "stat", stat_without_permission)
    directory.chmod(mode)
    try:
        assert scenario.get_outcomes(REPLY) == [resolved(B)]
    finally:
        directory.chmod(0o755)


def test_newest_subagents_are_read_first(scenario, transcript_path, monkeypatch):
    for name, age in ((A, 1), (B, 2)):
        agent = transcript_path.with_suffix("") / f"subagents/agent-{name[0]}.jsonl"
        path = write_transcript(agent, read(name), *[bash("ls")] * 9, timestamp=format_timestamp(-99))
        os.utime(path, (age, age))
    monkeypatch.setattr(hook, "MAX_TRANSCRIPT_BYTES", os.path.getsize(path) + 500)
    assert scenario.resolve_reply(REPLY) == [ambiguous(B, A)]


def test_screenshot_does_not_displace_a_call(scenario, project):
    assert scenario.resolve_reply(
        REPLY, read(project / B), read("shot.png", [{"type": "image", "data": "x" * 10_000_000}])
    ) == [resolved(B)]


@pytest.mark.parametrize(
    ("limit", "value"), [("MAX_TRANSCRIPT_BYTES", 900), ("MAX_EVENT_COUNT", 3), ("MAX_FIELD_CHARACTERS", 999)]
)
def test_limit_drops_the_oldest_calls(scenario, monkeypatch, limit, value):
    calls = bash(f"wc {A}"), *[bash("echo " + "x" * 800)] * 2, read(B)
    assert scenario.resolve_reply(REPLY, *calls) == [ambiguous(B, A)]
    monkeypatch.setattr(hook, limit, value)
    assert scenario.resolve_reply(REPLY, *calls) == [resolved(B)]


@pytest.mark.parametrize(
    "create_result", [lambda text: bash("bake", text), task_notification], ids=["result", "task notification"]
)
def test_limit_drops_the_oldest_results_but_not_the_prompt(scenario, monkeypatch, create_result):
    files = ["../asked/e.ts", "../old/e.ts", "../new/e.ts"]
    prompted, old, new = files
    calls = prompt(f"Like {prompted}"), create_result(f" {old} "), bash("ls", "x" * 999), bash("bake", new)
    assert scenario.resolve_reply("`e.ts`", *calls, existing_files=files) == [ambiguous(prompted, new, old)]
    monkeypatch.setattr(hook, "MAX_FIELD_CHARACTERS", 999)
    assert scenario.resolve_reply("`e.ts`", *calls) == [ambiguous(prompted, new)]


@pytest.mark.parametrize("call", [edit(B), bash(f"wc {B}")])
def test_long_results_do_not_displace_edits_or_commands(scenario, call):
    assert scenario.resolve_reply(REPLY, call, *[bash("find", "some/long/listing.txt\n" * 400)] * 300) == [resolved(B)]


class TestPersistedOutput:
    @pytest.fixture
    def is_output_read(self, scenario, project, transcript_path):
        """A function that returns whether the end of a result is read from the persisted file `saved`."""
        film = create_files(project.parent, "out/film.mp4") / "out/film.mp4"

        def is_output_read(saved, stored_at=None, later=()):
            file = stored_at or saved
            create_files(file.parent, file.name)
            file.write_bytes(b"\xff frame\n" * 5000 + f"Wrote {film}\n".encode())
            write_transcript(
                transcript_path, {**bash("bake", "frame\nframe"), "persisted_output_path": str(saved)}, *later
            )
            return scenario.get_outcomes("**film.mp4**") == [resolved(scenario.get_relative_path(film))]

        return is_output_read

    def test_file_under_the_transcript_directory_is_read(self, transcript_path, is_output_read):
        assert is_output_read(transcript_path.with_suffix("") / "tool-results/a.txt")

    def test_file_of_an_earlier_turn_is_read(self, transcript_path, is_output_read):
        assert is_output_read(transcript_path.with_suffix("") / "tool-results/a.txt", later=[prompt("Where is it?")])

    def test_file_outside_the_transcript_directory_is_not_read(self, transcript_path, is_output_read, tmp_path):
        assert not is_output_read(tmp_path / "a.txt")
        assert not is_output_read(transcript_path.parent / "../a.txt")

    @posix_only
    def test_symlink_is_not_followed(self, transcript_path, is_output_read, tmp_path):
        (create_files(transcript_path.parent, "t/") / "t/a.txt").symlink_to(tmp_path / "a.txt")
        assert not is_output_read(transcript_path.parent / "t/a.txt", tmp_path / "a.txt")

    def test_missing_file_is_skipped(self, transcript_path, is_output_read, tmp_path):
        assert not is_output_read(transcript_path.parent / "t/gone.txt", tmp_path / "a.txt")

    def test_file_is_not_read_after_the_timeout(self, transcript_path, is_output_read, monkeypatch):
        monkeypatch.setattr(hook, "STAGE_TIMEOUT_SECONDS", -1)
        assert not is_output_read(transcript_path.with_suffix("") / "tool-results/a.txt")


def test_indexing_the_transcript_stats_none_of_its_paths(scenario, project, transcript_path, monkeypatch):
    write_transcript(
        transcript_path,
        prompt(f"See {project}/a"),
        bash(f"cd b && rm {A}", f"{project}/{B}"),
        edit(A),
        added_directories=[project],
    )
    requested_paths, real_stat = [], os.stat
    monkeypatch.setattr(
        os, "stat", lambda path, **options: requested_paths.append(str(path)) or real_stat(path, **options)
    )
    assert str(project / "a/u") in scenario.index_transcript().directories
    assert [path for path in requested_paths if path.startswith((str(project / "a"), str(project / "b")))] == []


def test_subagent_limit_does_not_drop_main_transcript_output(scenario):
    assert scenario.resolve_reply(
        "`e.ts`",
        bash("bake", "../e.ts"),
        existing_files=["../e.ts"],
        subagent_calls=[bash("ls")] * hook.MAX_EVENT_COUNT,
    ) == [resolved("../e.ts")]


def test_prompt_with_a_large_image_starts_a_turn(scenario):
    assert scenario.resolve_reply(REPLY, edit(A), prompt([{"type": "image", "data": "x" * 5_000_000}]), edit(B)) == [
        resolved(B)
    ]


@pytest.mark.parametrize(
    "malformed",
    [
        "\0/d.ts",
        "~\0/u/d.ts",
        "/x\ud800/u/d.ts",
        "x/" * 49_000 + "u/d.ts",
        "x/" * 70 + "u/d.ts",
        "x" * 2000 + "/u/d.ts",
    ],
    ids=["zero", "zero at home", "surrogate", "very deep", "deep", "long"],
)
def test_invalid_path_is_skipped(scenario, project, transcript_path, malformed):
    calls = [
        bash(f"cd {malformed} && rm {malformed}", result=f"/{malformed}"),
        read(malformed),
        prompt(f"/{malformed}"),
    ]
    write_transcript(transcript_path, read(project / B), *calls, cwd=malformed, added_directories=[malformed])
    assert scenario.get_block_outcomes("`u/d.ts` `u/new.ts`") == {"u/d.ts": ambiguous(B, A)}


FRAGMENTS = [*"/\\.:=~$'\" \n\0;&(", "\ud800", "..", "rm ", "mv ", "a", "b", "u", "d.ts", "u/d.ts", "C:", "文"]


@pytest.mark.parametrize("seed", range(5))
def test_random_calls_never_raise_or_produce_missing_paths(scenario, transcript_path, seed, project):
    rng = random.Random(seed)

    def create_random_text():
        return "".join(rng.choices(FRAGMENTS, k=rng.randrange(12)))

    for _ in range(100):
        write_transcript(
            transcript_path,
            prompt(create_random_text()),
            edit(create_random_text()),
            bash(create_random_text(), create_random_text()),
            cwd=create_random_text(),
            added_directories=[create_random_text()],
        )
        [outcome] = scenario.get_block_outcomes("`u/d.ts` `u/none.ts` `x/none/`").values()
        assert outcome.paths
        assert all((project / path).exists() for path in outcome.paths)


def test_malformed_records_are_skipped(scenario, project, transcript_path):
    write_transcript(transcript_path, read(project / B), tool_call("Odd", file_path=7, command=["d.ts"]))
    malformed = [
        {"input": "d.ts"},
        {"type": "user", "message": 7},
        {"message": {"content": ["d.ts", {"input": None}]}},
        {"message": {"content": [{"type": "tool_result", "input": {"file_path": str(project / A)}}]}},
    ]
    with transcript_path.open("ab") as file:
        file.write(
            "".join(json.dumps(record) + "\n" for record in malformed).encode() + b'\xff"input": d.ts\n{"input": "d.ts'
        )
    assert scenario.get_outcomes(REPLY) == [ambiguous(B, A)]


def test_missing_transcript_or_cwd_is_tolerated(scenario, project):
    for path in (project / "none", project, "\0"):
        assert len(scenario.get_block_outcomes("`episode/notes.md`", transcript_path=str(path))) == 1
    assert scenario.get_block_outcomes("`episode/notes.md`", cwd=project / "gone") == {
        "episode/notes.md": resolved("episode/notes.md")
    }


def test_unc_paths_are_never_accessed(scenario, project, transcript_path, monkeypatch):
    requested_paths = []
    for module, name in ((os, "stat"), (os, "lstat"), (os, "scandir")):
        real = getattr(module, name)
        monkeypatch.setattr(
            module, name, lambda path, real=real, **options: requested_paths.append(str(path)) or real(path, **options)
        )
    calls = [read("//host/s/u/d.ts"), bash("cd //host/s && rm u/d.ts; cat '\\\\host\\s\\u\\d.ts'", "//host/s/u")]
    calls += [powershell(f"Copy-Item {A} \\\\host\\s"), bash("cat $APPDATA/u/d.ts")]
    scenario.environment["APPDATA"] = "//host/s"
    write_transcript(
        transcript_path,
        *calls,
        {**bash("ls", "x"), "persisted_output_path": "//host/s/out.txt"},
        added_directories=["//host/t"],
    )
    reply = "`u/d.ts` `\\\\host\\s\\a.md` `//host/s` [x](%5C%5Chost%5Cs) `@//host/s/a.md` `a///host/s/a.md`"
    scenario.get_block_outcomes(reply)
    assert str(project / "u/d.ts") in requested_paths
    assert [path for path in requested_paths if path.startswith(("//", "\\\\"))] == []


def test_call_in_a_record_outside_the_conversation_is_ignored(scenario):
    tool_use = {"type": "tool_use", "id": "x", "name": "Edit", "input": {"file_path": A}}
    blob = {"type": "api-request-blob", "message": {"content": [tool_use]}}
    assert scenario.resolve_reply(REPLY, blob, read(B)) == [resolved(B)]


@pytest.mark.parametrize(("key", "expected"), [("file", resolved(B)), ("content", ambiguous(A, B))])
def test_nested_parameter_is_a_path_if_its_key_says_so(scenario, key, expected):
    assert scenario.resolve_reply(REPLY, tool_call("ReportFindings", findings=[{key: B, "line": 3}])) == [expected]


def test_persisted_output_over_its_limit_makes_paths_ambiguous(scenario, transcript_path, monkeypatch):
    output_path = create_files(transcript_path.parent, "out.txt") / "out.txt"
    output_path.write_text("frame\n" * 100)
    scenario.run_turn({**bash("bake", "frame"), "persisted_output_path": str(output_path)})
    assert scenario.get_outcomes("`notes.md`") == [resolved("episode/notes.md")]
    monkeypatch.setattr(hook, "MAX_PERSISTED_OUTPUT_BYTES", 500)
    assert scenario.get_outcomes("`notes.md`") == [ambiguous("episode/notes.md")]
