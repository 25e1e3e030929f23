"""Artifacts that the current turn saved."""

import os
import time

import pytest
from support.files import posix_only
from support.scenario import ambiguous, case, parametrize_cases, resolved
from support.transcript import (
    bash,
    edit,
    format_timestamp,
    mark_failed,
    prompt,
    queued_prompt,
    read,
    task_notification,
    tool_call,
)

import stop_hook_full_path as hook

OLD, NEW = "takes/1/reel.mov", "takes/2/reel.mov"
RENDER = bash("./bake")
BOTH = {"existing_files": [OLD], "written_files": [NEW]}
AMBIGUOUS = [ambiguous(NEW, OLD)]
SAVED = [NEW]


@parametrize_cases(
    case("a silent script", "`reel.mov`", RENDER, **BOTH, expected=[resolved(NEW)]),
    case("subagent", "`reel.mov`", subagent_calls=[RENDER], **BOTH, expected=[resolved(NEW)]),
    case("earlier access", "`reel.mov`", RENDER, earlier_calls=[read(OLD)], **BOTH, expected=[resolved(NEW)]),
    case(
        "with another path",
        "`reel.mov:3` `notes.md`",
        RENDER,
        **BOTH,
        expected=[resolved(NEW), resolved("episode/notes.md")],
    ),
    case("also named by a longer path", f"`reel.mov` `{NEW}`", RENDER, **BOTH, expected=[resolved(NEW)]),
    case(
        "other sizes",
        "`reel.mov`",
        RENDER,
        existing_files={OLD: "old"},
        written_files={NEW: "newer"},
        expected=[resolved(NEW)],
    ),
    case("no command", "`reel.mov`", read("a.md"), earlier_calls=[RENDER], **BOTH, expected=AMBIGUOUS),
    case("the other was accessed", "`reel.mov`", RENDER, read(OLD), **BOTH, expected=AMBIGUOUS),
    case("the other is named", "`reel.mov` takes/1", RENDER, **BOTH, expected=[*AMBIGUOUS, resolved("takes/1")]),
    case(
        "the same size",
        "`reel.mov`",
        RENDER,
        existing_files={OLD: "same"},
        written_files={NEW: "same"},
        expected=AMBIGUOUS,
    ),
    case("both changed", "`reel.mov`", bash("./bake", NEW), written_files=[OLD, NEW], expected=AMBIGUOUS),
    case("one is remote", "`reel.mov`", RENDER, bash("ssh farm play reel.mov"), **BOTH, expected=AMBIGUOUS),
)
def test_named_artifact_that_a_command_wrote(scenario, turn, reply, calls, expected):
    assert scenario.resolve_reply(reply, *calls, **turn) == expected


def test_truncated_turn_makes_a_written_artifact_ambiguous(scenario):
    assert scenario.resolve_reply("`reel.mov`", RENDER, subagent_calls=[RENDER] * 2001, **BOTH) == AMBIGUOUS


def test_block_uses_the_same_resolution_as_the_note(scenario):
    scenario.run_turn(RENDER, **BOTH)
    lines = scenario.get_block_outcomes("`reel.mov`", "--bare-names")
    assert lines == {"reel.mov": resolved(NEW)}


@parametrize_cases(
    case("argument", "Ready.", bash(f"bake -o {NEW}"), expected=SAVED),
    case("after a cd", "Ready.", bash("cd takes/2 && bake reel.mov"), expected=SAVED),
    case("printed, and twice", "Ready.", bash("bake", f"wrote {NEW}"), read(NEW), expected=SAVED),
    case("an argument", "Ready.", tool_call("mcp__cam__record", filename=NEW), expected=SAVED),
    case("a command's edit", "Ready.", bash(f"bake {NEW}", changed_files=["{base}/proj/" + NEW]), expected=SAVED),
    case("subagent", "Ready.", subagent_calls=[bash(f"bake {NEW}")], expected=SAVED),
    case("after a source", "`a.py`", bash(f"bake {NEW}"), existing_files=["a.py"], expected=SAVED),
    case("named in a fence", f"```\n{NEW}\n```", bash(f"bake {NEW}"), expected=[]),
    case("named", "`reel.mov`", bash(f"bake {NEW}"), expected=[]),
    case("named by its absolute path", "`{base}/proj/" + NEW + "`", bash(f"bake {NEW}"), expected=[]),
    case("another is named", "`a.pdf`", bash(f"bake {NEW}"), existing_files=["a.pdf"], expected=[]),
    case("no reply", "", bash(f"bake {NEW}"), expected=[]),
    case("an input", "Ready.", bash(f"probe {OLD}"), existing_files=[OLD], expected=[]),
    case("silent", "Ready.", RENDER, expected=[]),
    case("earlier argument", "Ready.", RENDER, earlier_calls=[bash(f"bake {NEW}")], expected=[]),
    case("queued prompt", "Ready.", queued_prompt(f"See {NEW}"), expected=[]),
    case("remote argument", "Ready.", bash(f"ssh farm bake {NEW}"), expected=[]),
    case("editing tool", "Ready.", edit(NEW), bash(f"wc {NEW}"), expected=[]),
    case("failed editing tool", "Ready.", mark_failed(edit(NEW)), bash(f"bake {NEW}"), expected=SAVED),
    case("only the client's list", "Ready.", bash("bake", changed_files=["{base}/proj/" + NEW]), expected=[]),
    case("printed by git", "Ready.", bash("cd . && git pull", f" {NEW} | Bin"), expected=[]),
    case("argument beside git", "Ready.", bash(f"bake {NEW} && git status", NEW), expected=SAVED),
    case("printed by a tool that ends in git", "Ready.", bash("./digit x", NEW), expected=SAVED),
)
def test_which_unnamed_artifact_is_listed(scenario, turn, reply, calls, expected):
    assert scenario.find_saved_artifacts(reply, *calls, written_files=[NEW], **turn) == expected


@posix_only
@parametrize_cases(
    case("chmod", "Ready.", bash(f"chmod 600 {NEW}"), expected=[]),
    case("read", "Ready.", read(NEW), expected=[]),
    case("moved", "Ready.", bash(f"mv a.mov {NEW}"), expected=SAVED),
    case("copied with its time", "Ready.", bash("cp -p x/reel.mov takes/2"), expected=SAVED),
    case("unpacked", "Ready.", bash("unzip a.zip", f"inflating: {NEW}"), expected=SAVED),
)
def test_file_with_only_a_new_ctime_is_listed_if_copied_or_printed(scenario, turn, project, reply, calls, expected):
    assert (
        scenario.find_saved_artifacts(
            reply, *calls, existing_files=[NEW], action=lambda: os.utime(project / NEW, (1e9, 1e9)), **turn
        )
        == expected
    )


@pytest.mark.parametrize(
    ("names", "lines"),
    [
        ("c/1.png b/1.png a/1.png", "c/1.png b/1.png a/1.png"),
        ("a/1.png a/2.png a/3.png a/4.png", "a"),
        ("a/1.png a/2.png b/1.png c/1.png", "a b c"),
        ("a/1.png b/1.png c/1.png d/1.png", ""),
    ],
)
def test_up_to_three_artifacts_or_three_directories_are_listed_in_order(scenario, names, lines):
    actual = scenario.find_saved_artifacts(
        "Ready.", bash("bake", names.replace(" ", "\n")), written_files=names.split()
    )
    assert actual == lines.split()


def test_directory_that_the_reply_names_is_not_repeated(scenario):
    names = [f"stills/{number}.png" for number in range(4)]
    assert scenario.find_saved_artifacts("All in `stills/`.", bash("bake", "\n".join(names)), written_files=names) == []
    assert scenario.get_outcomes("All in `stills/`.") == [resolved("stills")]


@parametrize_cases(
    case("written sibling", "Ready.", written_files=["x/a.mov", "x/b.mov", "x/b.log"], expected=["x/a.mov", "x/b.mov"]),
    case("unchanged sibling", "Ready.", existing_files=["x/b.mov"], written_files=["x/a.mov"], expected=["x/a.mov"]),
    case("another directory", "Ready.", written_files=["x/a.mov", "x/y/b.mov", "b.mov"], expected=["x/a.mov"]),
    case("too many", "Ready.", written_files=["x/a.mov", "x/b.mov", "x/c.mov", "x/d.mov"], expected=["x/a.mov"]),
    case("editing tool", "Ready.", edit("x/b.csv"), written_files=["x/a.mov", "x/b.csv"], expected=["x/a.mov"]),
)
def test_artifacts_written_in_the_same_directory_are_added(scenario, turn, reply, calls, expected):
    assert scenario.find_saved_artifacts(reply, bash("bake x/a.mov && ./finish"), *calls, **turn) == expected


@posix_only
def test_sibling_with_only_a_new_ctime_is_not_added(scenario, project):
    actual = scenario.find_saved_artifacts(
        "Ready.",
        bash("bake a.mov"),
        existing_files=["b.mov"],
        written_files=["a.mov"],
        action=lambda: (project / "b.mov").chmod(0o600),
    )
    assert actual == ["a.mov"]


def test_relative_path_in_a_build_log_is_not_listed(scenario):
    file = "dist/icon.svg"
    assert scenario.find_saved_artifacts("Ready.", bash("make", f"{file} 2 kB"), written_files=[file]) == []
    assert scenario.find_saved_artifacts("Ready.", bash("make", "{base}/proj/" + file), written_files=[file]) == [file]
    assert scenario.find_saved_artifacts("Ready.", bash(f"draw {file}"), written_files=[file]) == [file]


def test_client_files_and_directories_are_not_listed(scenario):
    calls = bash("fetch", "{base}/home/.claude/cache/a.pdf"), bash("unzip x/a.zip")
    assert (
        scenario.find_saved_artifacts("Ready.", *calls, written_files=["../home/.claude/cache/a.pdf", "x/a.zip/"]) == []
    )


@pytest.mark.parametrize("variable", ["TMPDIR", "TEMP"])
def test_temporary_file_is_not_listed_unless_its_directory_contains_the_project_or_home(scenario, project, variable):
    for directory, is_listed in {"scratch": False, "proj": True, "home": True}.items():
        scenario.environment[variable] = str(project.parent / directory)
        file = os.path.relpath(project.parent / directory / "x/shot.png", project).replace(os.sep, "/")
        assert scenario.find_saved_artifacts("Ready.", bash(f"snap {file}"), written_files=[file]) == [file] * is_listed


@posix_only
def test_system_temporary_directory_is_recognized():
    context = hook.ResolutionContext(hook.Workspace("/usr", "", {"HOME": "/nowhere"}), hook.Payload("", "/usr"), [])
    assert [context.is_temporary_file(path) for path in ("/tmp/x/shot.png", "/srv/shot.png")] == [True, False]


def test_artifact_of_the_previous_note_is_not_repeated_after_a_task_notification(scenario, project):
    stop = {"type": "system", "subtype": "stop_hook_summary"}

    def stop_then_render():
        time.sleep(0.04)
        stop["timestamp"] = format_timestamp()
        time.sleep(0.04)
        (project / "late.mov").touch()

    calls = bash("bake early.mov; bake late.mov &"), stop, task_notification("It has ended.")
    assert scenario.find_saved_artifacts("Ready.", *calls, written_files=["early.mov"], action=stop_then_render) == [
        "late.mov"
    ]


def test_artifact_of_a_shell_mode_command_is_listed(scenario):
    first_record, printed = prompt("<bash-input>./bake</bash-input>"), prompt(f"<bash-stdout>wrote {NEW}</bash-stdout>")
    assert (
        scenario.find_saved_artifacts(
            "Ready.", {**printed, "promptId": "b"}, first_record={**first_record, "promptId": "b"}, written_files=[NEW]
        )
        == SAVED
    )


@pytest.mark.parametrize(("content", "expected"), [("", []), ("a,b", ["out.csv"])])
def test_empty_file_of_a_failed_command_is_not_listed(scenario, content, expected):
    call = mark_failed(bash("./export > out.csv && ./upload"))
    assert scenario.find_saved_artifacts("It failed.", call, written_files={"out.csv": content}) == expected


@posix_only
def test_file_with_only_a_new_mode_is_not_listed_although_it_is_printed(scenario, project):
    call = bash("chmod 600 docs/* && ls docs", "a.pdf")
    turn = {"existing_files": ["docs/a.pdf"], "action": lambda: (project / "docs/a.pdf").chmod(0o600)}
    assert scenario.find_saved_artifacts("It is private.", call, **turn) == []


def test_lock_and_metadata_files_are_not_listed(scenario):
    files = ["a.xlsx", "_b.xlsx", "~$a.xlsx", "._a.xlsx"]
    assert scenario.find_saved_artifacts("Ready.", bash("bake a.xlsx"), written_files=files) == files[:2]


@pytest.mark.parametrize("prefix", ["$PWD", "${PWD}", "$(pwd)", "`pwd`"])
def test_artifact_under_the_working_directory_variable_is_listed(scenario, prefix):
    assert scenario.find_saved_artifacts("Ready.", bash(f'bake "{prefix}/a.csv"'), written_files=["a.csv"]) == ["a.csv"]
