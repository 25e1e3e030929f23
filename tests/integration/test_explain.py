"""--explain: which reply it replays, and what it prints."""

import os
import re
import sys

import pytest
from support.files import SCRIPT
from support.process import assert_error, encode_payload
from support.transcript import bash, edit, format_timestamp, prompt, read, write_transcript

import stop_hook_full_path as hook

API, WEB = "api/config.ts", "web/config.ts"
REPLY = "The API's `config.ts` has the secret `hunter two`, unlike totals.ts."
COMMAND = f"python3 -I -S /x/hooks/{SCRIPT.name}"


def create_reply(text):
    message = {"content": [{"type": "text", "text": text}]}
    return {"type": "assistant", "message": message, "timestamp": format_timestamp(1)}


def create_stop_summary(command=f"{COMMAND} --live", errors=()):
    hooks = {"hookInfos": [{"command": command}], "hookErrors": list(errors)}
    return {"type": "system", "subtype": "stop_hook_summary", **hooks, "timestamp": format_timestamp(2)}


def create_note_record(text):
    return {"type": "attachment", "attachment": {"type": "hook_system_message", "hookEvent": "Stop", "content": text}}


@pytest.fixture
def explain(scenario, run_command):
    """A function that runs a turn with `calls`, and returns the lines of --explain with forward slashes."""

    def explain(*calls, **turn):
        scenario.run_turn(*calls, existing_files=[API, WEB], **turn)
        process = run_command("--explain", scenario.transcript_path)
        assert (process.returncode, process.stderr) == (0, "")
        return process.stdout.replace(os.sep, "/").splitlines()

    return explain


def test_output_has_the_scores_and_no_conversation_text(explain, project, transcript_path):
    lines = explain(
        create_reply(REPLY),
        create_note_record(f"Full paths:\n{project / API}"),
        create_stop_summary(),
        earlier_calls=[read(WEB)],
    )
    assert lines == [
        f"stop-hook-full-path {hook.__version__}, Python {sys.version.split()[0]}, {sys.platform}",
        f"transcript: {transcript_path.as_posix()}",
        "the hook ran on this reply, and the replay gives the same note",
        "",
        "config.ts  resolved (clear-leader)",
        "  8  api/config.ts  attached words +5, line +3",
        "  3  web/config.ts  accessed earlier +3",
        "totals.ts  skipped (prose-word): not in a search root or any tool call",
    ]


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        ([], "did not run"),
        ([create_stop_summary("say done")], "did not run"),
        ([create_stop_summary()], "gave no note, unlike the replay"),
        ([create_note_record("Full paths:\n/other/config.ts"), create_stop_summary()], "a different note"),
        ([create_stop_summary(errors=[f"{SCRIPT.name}: the payload is empty"])], "and failed"),
        ([create_stop_summary(COMMAND)], "the replay gives no block"),
    ],
)
def test_recorded_run_is_compared_with_the_replay(explain, records, expected):
    assert expected in explain(create_reply(REPLY), *records)[2]


@pytest.mark.parametrize(
    "later",
    [
        [
            prompt("<bash-input>hook --explain</bash-input>"),
            prompt("<bash-stdout>x</bash-stdout>"),
            create_reply("`x/a.md`"),
        ],
        [prompt("Why?"), create_reply("Let me see `x/a.md`."), bash("hook --explain"), edit(WEB)],
        [prompt(f"Stop hook feedback:\n{hook.BLOCK_HEADER}", isMeta=True), create_reply("`x/a.md`")],
    ],
    ids=["its own turn", "an unfinished turn", "the rewrite after a block"],
)
def test_later_records_are_skipped(explain, later):
    lines = explain(create_reply(REPLY), *({**item, "timestamp": format_timestamp(60)} for item in later))
    assert lines[4:7] == [
        "config.ts  resolved (clear-leader)",
        "  8  api/config.ts  attached words +5, line +3",
        "  0  web/config.ts",
    ]


def test_limit_is_reported(explain):
    lines = explain(*[bash("ls")] * hook.MAX_EVENT_COUNT, bash("ls"), create_reply("`notes.md`"))
    assert lines[3:6] == [
        "limit reached: part of the current turn was not read",
        "",
        "notes.md  ambiguous (incomplete-evidence)",
    ]


def test_saved_artifact_is_reported(explain):
    lines = explain(bash("bake a.pdf"), create_reply("It is ready."), create_stop_summary(), written_files=["a.pdf"])
    assert lines[-2:] == ["the reply has no possible path", "a.pdf  saved in this turn"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_payload_file_is_explained_and_nothing_is_written(run_command, project, tmp_path, encoding):
    (project / "payload.json").write_text(encode_payload("`notes.md`", project).decode(), encoding=encoding)
    before = sorted(tmp_path.rglob("*"))
    lines = run_command("--explain", "payload.json").stdout.splitlines()
    assert lines[1:4] == ["payload: payload.json", "", "notes.md  resolved (clear-leader)"]
    assert sorted(tmp_path.rglob("*")) == before


def test_default_is_the_sessions_transcript_or_else_the_newest_for_the_cwd(run_command, home, env, project):
    assert_error(run_command("--explain"), "has no transcript for")
    directory = home / ".claude/projects" / re.sub("[^A-Za-z0-9]", "-", str(project))
    for mtime, name in enumerate(["old", "new"], start=1):
        os.utime(
            write_transcript(directory / f"{name}.jsonl", prompt("Go."), create_reply("Done."), cwd=project),
            (mtime, mtime),
        )
    assert "new.jsonl" in run_command("--explain").stdout
    assert "old.jsonl" in run_command("--explain", env=env | {"CLAUDE_CODE_SESSION_ID": "old"}, cwd=home).stdout


@pytest.mark.parametrize(
    ("name", "cause"),
    [("gone", "not a readable file"), ("episode", "not a readable file"), ("episode/notes.md", "has no reply")],
)
def test_invalid_file_prints_one_error_line(run_command, name, cause):
    assert_error(run_command("--explain", name), cause)
