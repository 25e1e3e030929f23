"""The block decision: its text, which resolutions it lists, and its limits."""

import re

import pytest
from support.files import posix_only
from support.process import assert_error, encode_payload, format_resolved_line, run_script
from support.transcript import bash, write_transcript

import stop_hook_full_path as hook


def test_block_text(scenario, project):
    assert scenario.get_response("`episode/notes.md:3` episode/notes.md `src/app.ts`") == {
        "decision": "block",
        "reason": (
            "Full paths only. Your reply has short paths:\n"
            f"- `episode/notes.md` -> `{project / 'episode/notes.md'}`\n"
            "- `src/app.ts` was not found\n"
            "Rewrite them as absolute paths. Keep each line number, and put each path in backticks unless it is a "
            "link's target. The full paths are only a reading of your reply: if you meant another file, or know which "
            "of the choices you meant, give that one. "
            "Send the whole reply again, changing only those paths; edit no file and run no tool. "
            "Leave a path as written where it must be relative (an import, a commit message) or you do not know "
            "where it is. If that leaves nothing to change, say so in one short line instead."
        ),
    }


@pytest.mark.parametrize(
    ("calls", "options", "blocked"),
    [
        ([], [], True),
        ([bash("ls")], [], False),
        ([bash("ls")], ["--strict"], True),
        ([], ["--strict", "--live"], False),
    ],
)
def test_missing_file_blocks_only_without_tool_calls_or_with_strict(scenario, project, calls, options, blocked):
    transcript_path = write_transcript(project / "t.jsonl", *calls)
    response = scenario.get_response("I would add `src/app.ts`.", *options, transcript_path=transcript_path)
    assert (response is not None) == blocked


def test_reply_without_relative_path_reads_no_transcript_and_builds_no_index(scenario, monkeypatch):
    for name in ("TranscriptIndex", "list_directory"):
        monkeypatch.setattr(hook, name, lambda *_: pytest.fail("read"))
    assert scenario.get_block_lines("`main` is fine, e.g. `notes.md`.") == []


def test_missing_file_is_omitted_beside_a_resolved_one(scenario, project):
    transcript_path = write_transcript(project / "t.jsonl", bash("ls"))
    actual = scenario.get_block_lines("`src/app.ts` `episode/notes.md`", transcript_path=transcript_path)
    assert actual == [format_resolved_line("episode/notes.md", project / "episode/notes.md")]


@pytest.mark.parametrize("count", [600, 30_000])
def test_reason_is_truncated_at_the_length_limit_and_counts_the_rest(scenario, count):
    reason = scenario.get_response(" ".join(f"`x/{n}.md`" for n in range(count)))["reason"]
    assert 9900 < len(reason) < 10_000
    assert reason.count("\n- ") + int(re.search(r"^\(\+(\d+) more\)$", reason, re.M)[1]) == count


def test_many_non_path_slashes_change_no_result(scenario):
    scenario.create_files("deep/u/d.ts")
    reply = " episode/notes.md `episode/` `x/new.md` ~~.../d.ts~~"
    assert scenario.get_block_lines(" ".join(f"x{n}/y{n}" for n in range(3000)) + reply) == scenario.get_block_lines(
        reply
    )
    assert len(scenario.get_block_lines(reply)) == 4


@pytest.mark.parametrize(("form", "count"), [("x#/notes.md", 5000), ("`x#/{a,b}`", 2500)])
def test_partially_checked_reply_is_an_error(scenario, form, count):
    with pytest.raises(hook.HookError, match="checked only in part: 1000 "):
        scenario.get_block_lines(" ".join(form.replace("#", str(n)) for n in range(count)))


@pytest.mark.parametrize(("count", "rest"), [(3, ""), (4, " or one other"), (40, " or one of 37 others")])
def test_candidates_beyond_the_third_are_counted(scenario, project, count, rest):
    scenario.create_files(*(f"p{n:02}/u/d.ts" for n in range(count)))
    assert scenario.get_block_lines("`u/d.ts`")[0].endswith(f"`{project / 'p02/u/d.ts'}`{rest}")


@posix_only
def test_control_characters_in_a_name_are_escaped(scenario, project):
    scenario.create_files("x`\n- `evil` -> `\u2028\x1b/u/d.ts")
    assert scenario.get_block_lines("`u/d.ts`") == [
        f"- `u/d.ts` -> `` {project}/x`\\n- `evil` -> `\\u2028\\x1b/u/d.ts ``"
    ]


def test_path_over_the_length_limit_is_ignored(scenario):
    assert [len(scenario.get_block_lines(f"`x/{'n' * length}.md`")) for length in (1019, 1020)] == [1, 0]


def test_location_suffix_over_the_length_limit_is_ignored(scenario):
    replies = (f"`episode/notes.md#{'n' * length}`" for length in (199, 200))
    assert [len(scenario.get_block_lines(reply)) for reply in replies] == [1, 0]


def test_reply_over_the_length_limit_is_an_error(project, env):
    assert_error(
        run_script(stdin=encode_payload("x" * 2_000_001, project), env=env), "exceeds the limit of 2,000,000 characters"
    )
