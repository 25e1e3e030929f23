"""How file timestamps affect candidates and resolutions, mainly those of artifacts."""

import os
import shutil
import subprocess
import time

import pytest
from support.files import posix_only
from support.scenario import ambiguous, case, parametrize_cases, resolved
from support.transcript import bash, edit, format_timestamp, prompt, queued_prompt, read, tool_call

import stop_hook_full_path as hook

OLD, NEW = "takes/1/reel.mov", "takes/2/reel.mov"
OUTSIDE, DESKTOP = "../disk/jobs/reel.mov", "../home/Desktop/reel.mov"
OUTSIDE_ABSOLUTE = "{base}/disk/jobs/reel.mov"
RENDER = bash("./bake")
BOTH = {"existing_files": [OLD], "written_files": [NEW]}


@parametrize_cases(
    case("in code", "`reel.mov`", **BOTH, expected=[ambiguous(NEW, OLD)]),
    case("in prose", "Here is reel.mov.", RENDER, written_files=[NEW], expected=[resolved(NEW)]),
    case("in a table", "| **reel.mov** | 9 s |", RENDER, written_files=[NEW], expected=[resolved(NEW)]),
    case("unchanged, in prose", "Here is reel.mov.", RENDER, existing_files=[OLD], expected=[resolved(OLD)]),
    case("uppercase", "See REEL.MOV", RENDER, written_files=["x/REEL.MOV"], expected=[resolved("x/REEL.MOV")]),
    case(
        "versus a search root",
        "`reel.mov`",
        existing_files=["reel.mov"],
        written_files=[NEW],
        expected=[ambiguous(NEW, "reel.mov")],
    ),
    case("versus an earlier access", "`reel.mov`", earlier_calls=[read(OLD)], **BOTH, expected=[ambiguous(NEW, OLD)]),
    case("versus its input", "`reel.mov`", bash(f"./bake {OLD}"), **BOTH, expected=[ambiguous(NEW, OLD)]),
    case("versus a later access", "`reel.mov`", bash(f"bake {NEW}"), read(OLD), **BOTH, expected=[ambiguous(NEW, OLD)]),
    case("in a listing", "`reel.mov`", bash(f"bake {OLD}", f"{NEW}\n{OLD}"), **BOTH, expected=[ambiguous(NEW, OLD)]),
    case(
        "versus a reply directory",
        "`reel.mov` takes/1",
        RENDER,
        **BOTH,
        expected=[ambiguous(NEW, OLD), resolved("takes/1")],
    ),
    case(
        "argument and silent output",
        "`reel.mov`",
        bash(f"bake {OLD} && ./finish"),
        written_files=[OLD, NEW],
        expected=[ambiguous(OLD, NEW)],
    ),
    case(
        "a build's copy",
        "`reel.mov`",
        bash(f"bake {OLD} && make"),
        written_files={OLD: "same", NEW: "same"},
        expected=[ambiguous(OLD, NEW)],
    ),
    case(
        "no copy",
        "`reel.mov`",
        bash(f"bake {OLD}"),
        written_files={OLD: "draft", NEW: "the end"},
        expected=[ambiguous(OLD, NEW)],
    ),
    case(
        "versus an edit",
        "`a.csv`",
        edit("x/a.csv"),
        RENDER,
        written_files=["x/a.csv", "y/a.csv"],
        expected=[ambiguous("x/a.csv", "y/a.csv")],
    ),
    case(
        "earlier directory argument",
        "reel.mov",
        RENDER,
        earlier_calls=[bash("ls ../disk/jobs")],
        written_files=[OUTSIDE],
        expected=[resolved(OUTSIDE)],
    ),
    case(
        "unchanged in an earlier directory",
        "`reel.mov`",
        RENDER,
        earlier_calls=[bash("ls ../disk/jobs")],
        existing_files=[OUTSIDE],
        expected=[],
    ),
    case(
        "home directory",
        "`reel.mov`",
        bash("./bake ~"),
        written_files=["../home/reel.mov"],
        expected=[resolved("../home/reel.mov")],
    ),
    case(
        "beside a printed file",
        "`reel.mov`",
        bash("./bake", "Log: {base}/disk/jobs/a.log"),
        written_files=[OUTSIDE],
        expected=[resolved(OUTSIDE)],
    ),
    case(
        "beside a printed file, with a directory",
        "`jobs/reel.mov`",
        bash("./bake", "{base}/disk/jobs/a.log"),
        written_files=[OUTSIDE],
        expected=[resolved(OUTSIDE)],
    ),
    case(
        "directory in a script",
        "`reel.mov`",
        read("bake", 'TO="$HOME/Desktop"'),
        RENDER,
        written_files=[DESKTOP],
        expected=[resolved(DESKTOP)],
    ),
    case(
        "under a variable",
        "`reel.mov`",
        bash('D=../disk; bake "${D}/jobs/reel.mov"'),
        written_files=[OUTSIDE],
        expected=[resolved(OUTSIDE)],
    ),
    case("unknown directory", "`reel.mov`", RENDER, written_files=[OUTSIDE], expected=[]),
)
def test_changed_artifact_is_found_and_ranks_first(scenario, turn, reply, calls, expected):
    assert scenario.resolve_reply(reply, *calls, **turn) == expected


@pytest.mark.parametrize("name", "a.py a.ts a.json index.html a.md a.yaml a.txt a.prproj".split())
def test_mtime_of_a_file_that_is_no_artifact_adds_a_contender_but_resolves_nothing(scenario, name):
    old, new = f"x/{name}", f"y/{name}"
    turn = {"existing_files": [old], "written_files": [new]}
    assert scenario.resolve_reply(f"`{name}`", read(old), RENDER, **turn) == [ambiguous(old, new)]
    assert scenario.resolve_reply(f"`{name}` and {name}", RENDER, **turn) == [ambiguous(new, old)]
    assert scenario.resolve_reply(f"`{name}`", read(new), read(old), written_files=[new]) == [ambiguous(new, old)]


@pytest.mark.parametrize("name", "a.mkv a.flac a.png a.vtt a.pdf a.docx a.csv a.tar.gz a.pt a.html a.stl a.NEF".split())
def test_artifact_is_always_listed_with_the_newest_first(scenario, project, name):
    def rewrite_files():
        for directory in "yzx":
            time.sleep(0.04)
            (project / directory / name).write_text(directory)

    scenario.run_turn(existing_files=[f"{directory}/{name}" for directory in "xyz"], action=rewrite_files)
    assert scenario.resolve_reply(f"`{name}`", RENDER) == [ambiguous(f"x/{name}", f"z/{name}", f"y/{name}")]


@posix_only
@pytest.mark.parametrize("command", ["mv *.mov takes/2/", "cp -p *.mov takes/2/ && rm *.mov"])
def test_moved_file_is_detected_by_its_ctime(scenario, project, command):
    scenario.run_turn(existing_files=["reel.mov", OLD, "takes/2/"])
    os.utime(project / "reel.mov", (1e9, 1e9))
    actual = scenario.resolve_reply(
        "reel.mov", bash(command), action=lambda: subprocess.run(command, shell=True, cwd=project, check=True)
    )
    assert (actual, (project / NEW).stat().st_mtime) == ([resolved(NEW)], 1e9)


@pytest.mark.wine_lacks("a time of creation that setting the mtime leaves alone")
def test_copy_that_keeps_the_mtime_is_detected(scenario, project):
    scenario.run_turn(existing_files=[OLD, "takes/2/"])
    os.utime(project / OLD, (1e9, 1e9))
    assert scenario.resolve_reply("reel.mov", RENDER, action=lambda: shutil.copy2(project / OLD, project / NEW)) == [
        ambiguous(NEW, OLD)
    ]


@pytest.mark.parametrize(("offset_seconds", "expected"), [(1, [resolved(NEW)]), (3600, [ambiguous(NEW, OLD)])])
def test_future_mtime_counts_only_within_the_rounding_tolerance(scenario, offset_seconds, expected):
    def set_mtime():
        os.utime(scenario.project / NEW, (time.time() + offset_seconds,) * 2)

    assert scenario.resolve_reply("reel.mov", RENDER, **BOTH, action=set_mtime) == expected


@pytest.mark.parametrize(
    "began", ["", "soon", 7, [], "2027-13-45T00:00:00Z", "0001-01-01T00:00:00", "2999-01-01T00:00:00Z"]
)
def test_invalid_timestamp_is_ignored(scenario, began):
    assert scenario.resolve_reply("`reel.mov`", read(OLD), **BOTH, timestamp=began) == [resolved(OLD)]


def test_accessed_source_files_resolve_without_the_index(scenario, monkeypatch):
    monkeypatch.setattr(hook, "INDEX_TIMEOUT_SECONDS", -1)
    calls = read("x/a.ts"), edit("y/b.ts"), bash("sed -i 1d z/c.ts", changed_files=["{base}/proj/z/c.ts"])
    files = ["x/a.ts", "y/b.ts", "z/c.ts"]
    assert scenario.resolve_reply(
        "`a.ts`, b.ts and `z/c.ts` use e.target and self.assertTrue.", *calls, written_files=files
    ) == list(map(resolved, files))


def test_index_timeout_makes_an_earlier_edit_ambiguous_but_not_an_exact_path(scenario, monkeypatch):
    earlier_calls, files = [edit("x/a.ts"), edit("x/index.html"), bash("ls {base}/proj/x")], ["x/a.ts", "x/index.html"]
    scenario.run_turn(RENDER, earlier_calls=earlier_calls, existing_files=files)
    assert scenario.get_outcomes("`a.ts` and index.html") == list(map(resolved, files))
    monkeypatch.setattr(hook, "INDEX_TIMEOUT_SECONDS", -1)
    assert scenario.get_outcomes("`a.ts` and index.html") == list(map(ambiguous, files))
    assert scenario.get_outcomes("`x/`") == [ambiguous("x")]


def test_accessed_artifact_resolves_in_a_turn_without_timestamps(scenario):
    assert scenario.resolve_reply("`reel.mov`", read(OLD), **BOTH, timestamp="") == [resolved(OLD)]
    assert scenario.resolve_reply("`1/reel.mov`", earlier_calls=[read(OLD)], timestamp="") == [resolved(OLD)]


@parametrize_cases(
    case(
        "an earlier result",
        "reel.mov",
        earlier_calls=[bash("./bake", f"Wrote {OUTSIDE_ABSOLUTE} in 3 s")],
        expected=[resolved(OUTSIDE)],
    ),
    case(
        "an earlier prompt",
        "`reel.mov`",
        earlier_calls=[prompt(f"Check {OUTSIDE_ABSOLUTE}.")],
        expected=[resolved(OUTSIDE)],
    ),
    case("a job's log", "`reel.mov`", read("job.out", f"1\tdone\n2\t{OUTSIDE_ABSOLUTE}"), expected=[resolved(OUTSIDE)]),
    case(
        "a new script",
        "`reel.mov`",
        tool_call("Write", content=f"open('{OUTSIDE_ABSOLUTE}').close()"),
        expected=[resolved(OUTSIDE)],
    ),
    case(
        "an edited script",
        "`reel.mov`",
        earlier_calls=[edit("bake.py", f'TO = "{OUTSIDE_ABSOLUTE}"')],
        expected=[resolved(OUTSIDE)],
    ),
    case(
        "a subagent's result",
        "`reel.mov`",
        subagent_calls=[bash("./bake", OUTSIDE_ABSOLUTE)],
        expected=[resolved(OUTSIDE)],
    ),
    case("a queued prompt", "`reel.mov`", queued_prompt("and ../disk/jobs/reel.mov too"), expected=[resolved(OUTSIDE)]),
    case(
        "queued prompt with content blocks",
        "`reel.mov`",
        queued_prompt([{"type": "text", "text": OUTSIDE_ABSOLUTE}]),
        expected=[resolved(OUTSIDE)],
    ),
    case(
        "a dropped file",
        "`reel.mov`",
        prompt(f"[Image: source: {OUTSIDE_ABSOLUTE}]", isMeta=True),
        expected=[resolved(OUTSIDE)],
    ),
    case(
        "earlier printed directory",
        "`jobs/reel.mov`",
        earlier_calls=[bash("./bake", "All in {base}/disk")],
        expected=[resolved(OUTSIDE)],
    ),
    case("earlier relative path", "`reel.mov`", earlier_calls=[bash("./bake", OUTSIDE)], expected=[]),
    case("relative path in file content", "`reel.mov`", read("a.md", OUTSIDE), expected=[]),
    case("directory in file content", "`reel.mov`", read("a.md", "{base}/disk/jobs"), expected=[]),
)
def test_sources_of_an_artifacts_absolute_path(scenario, turn, reply, calls, expected):
    assert scenario.resolve_reply(reply, *calls, existing_files=[OUTSIDE], **turn) == expected


@parametrize_cases(
    case("read", "`reel.mov`", earlier_calls=[read(OLD)], existing_files=[OLD, NEW], expected=[ambiguous(OLD, NEW)]),
    case(
        "argument",
        "`reel.mov`",
        earlier_calls=[bash(f"play {OLD}")],
        existing_files=[OLD, NEW],
        expected=[ambiguous(OLD, NEW)],
    ),
    case(
        "same size",
        "`reel.mov`",
        earlier_calls=[read(OLD)],
        existing_files={OLD: "same", NEW: "same"},
        expected=[ambiguous(OLD, NEW)],
    ),
    case(
        "with a directory",
        "`x/a.pdf`",
        earlier_calls=[read("1/x/a.pdf")],
        existing_files=["1/x/a.pdf", "2/x/a.pdf"],
        expected=[ambiguous("1/x/a.pdf", "2/x/a.pdf")],
    ),
    case(
        "accessed again",
        "`reel.mov`",
        read(OLD),
        earlier_calls=[read(OLD)],
        existing_files=[OLD, NEW],
        expected=[resolved(OLD)],
    ),
    case(
        "edited earlier", "`reel.mov`", earlier_calls=[edit(OLD)], existing_files=[OLD, NEW], expected=[resolved(OLD)]
    ),
    case(
        "named",
        "`reel.mov` takes/1",
        earlier_calls=[read(OLD)],
        existing_files=[OLD, NEW],
        expected=[resolved(OLD), resolved("takes/1")],
    ),
    case(
        "no artifact",
        "`a.py`",
        earlier_calls=[read("x/a.py")],
        existing_files=["x/a.py", "y/a.py"],
        expected=[ambiguous("x/a.py", "y/a.py")],
    ),
)
def test_earlier_access_of_an_artifact(scenario, turn, reply, calls, expected):
    assert scenario.resolve_reply(reply, *calls, **turn) == expected


@parametrize_cases(
    case(
        "read",
        "`up.sql`",
        earlier_calls=[read("1/up.sql")],
        written_files=["2/up.sql"],
        expected=[ambiguous("2/up.sql", "1/up.sql")],
    ),
    case(
        "both",
        "`up.sql`",
        earlier_calls=[read("1/up.sql")],
        written_files=["0/up.sql", "1/up.sql"],
        expected=[ambiguous("1/up.sql", "0/up.sql")],
    ),
    case(
        "a dot file",
        "`.a.sql`",
        earlier_calls=[read("1/.a.sql")],
        written_files=["2/.a.sql"],
        expected=[ambiguous("2/.a.sql", "1/.a.sql")],
    ),
    case(
        "a build",
        "`up.sql`",
        earlier_calls=[read("1/up.sql")],
        written_files=["x/dist/up.sql"],
        expected=[resolved("1/up.sql")],
    ),
    case(
        "dot directory",
        "`up.sql`",
        earlier_calls=[read("1/up.sql")],
        written_files=[".gen/x/up.sql"],
        expected=[resolved("1/up.sql")],
    ),
    case(
        "edited earlier",
        "`up.sql`",
        earlier_calls=[edit("1/up.sql")],
        written_files=["2/up.sql"],
        expected=[ambiguous("2/up.sql", "1/up.sql")],
    ),
    case(
        "accessed again",
        "`up.sql`",
        read("1/up.sql"),
        written_files=["2/up.sql"],
        expected=[ambiguous("1/up.sql", "2/up.sql")],
    ),
)
def test_file_written_in_the_current_turn_versus_an_earlier_access(scenario, turn, reply, calls, expected):
    assert scenario.resolve_reply(reply, *calls, RENDER, existing_files=["1/up.sql", "1/.a.sql"], **turn) == expected


def test_listing_competes_with_an_earlier_edit(scenario):
    calls = {"earlier_calls": [edit("x/a.py")], "existing_files": ["x/a.py", "y/a.py"]}
    assert scenario.resolve_reply("`a.py`", bash("git diff --name-only", "x/a.py\ny/a.py"), **calls) == [
        ambiguous("x/a.py", "y/a.py")
    ]


def test_silently_written_artifact_competes_with_a_commands_edit(scenario):
    call = bash(f"bake {OLD} && ./finish", changed_files=["{base}/proj/" + OLD, "{base}/proj/" + NEW])
    assert scenario.resolve_reply("`reel.mov`", call, written_files=[OLD, NEW]) == [ambiguous(OLD, NEW)]


@posix_only
def test_written_artifact_ranks_above_one_with_only_a_new_ctime(scenario, project):
    actual = scenario.resolve_reply(
        "`reel.mov`", bash(f"chmod 600 {OLD}; ./bake"), **BOTH, action=lambda: (project / OLD).chmod(0o600)
    )
    assert actual == [ambiguous(NEW, OLD)]


def test_earlier_printed_path_does_not_resolve(scenario):
    assert scenario.resolve_reply(
        "`reel.mov`", earlier_calls=[bash("./bake", OUTSIDE_ABSOLUTE)], existing_files=[OUTSIDE, OLD]
    ) == [ambiguous(OLD, OUTSIDE)]


def test_old_artifact_has_candidates_in_earlier_turns_directories(scenario):
    before = [bash("mv *.mov ../disk/jobs/")]
    assert scenario.resolve_reply("`reel.mov`", earlier_calls=before, existing_files=[OLD, OUTSIDE]) == [
        ambiguous(OLD, OUTSIDE)
    ]
    assert scenario.resolve_reply("`reel.mov`", earlier_calls=before, written_files=[OLD]) == [resolved(OLD)]


def test_earlier_printed_path_of_a_source_file_is_ignored(scenario):
    trace = bash("tox", 'File "{base}/disk/jobs/go.py", line 3')
    assert (
        scenario.resolve_reply(
            "`go.py` `jobs/go.py` `./go.py`", earlier_calls=[trace], existing_files=["../disk/jobs/go.py"]
        )
        == []
    )
    assert scenario.resolve_reply(
        "Old Notes.md", earlier_calls=[bash("find", "{base}/disk/Old Notes.md")], existing_files=["x/Old Notes.md"]
    ) == [resolved("x/Old Notes.md")]


def test_skill_directory_counts_as_printed(scenario):
    skill = "../home/.claude/skills/cut/bin/go.py"
    record = prompt([{"type": "text", "text": "It is at {base}/home/.claude/skills/cut\n\nUse it."}], isMeta=True)
    assert scenario.resolve_reply("`bin/go.py`", record, existing_files=["bin/go.py", skill]) == [
        ambiguous("../home/.claude/skills/cut/bin/go.py", "bin/go.py")
    ]


def test_queued_prompt_starts_no_turn(scenario):
    assert scenario.resolve_reply(
        "`a.py`", edit("x/a.py"), queued_prompt("Hurry."), existing_files=["a.py", "x/a.py"]
    ) == [resolved("x/a.py")]


@parametrize_cases(
    case(
        "created", "`stills/`", bash("mkdir -p x/stills"), written_files=["x/stills/"], expected=[resolved("x/stills")]
    ),
    case(
        "created after a cd",
        "`stills/`",
        bash("cd x && mkdir stills"),
        written_files=["x/stills/"],
        expected=[resolved("x/stills")],
    ),
    case(
        "file added",
        "`stills/`",
        bash("bake x/stills"),
        existing_files=["x/stills/"],
        written_files=["x/stills/1"],
        expected=[resolved("x/stills")],
    ),
    case("unchanged", "`stills/`", bash("ls x/stills"), existing_files=["x/stills/"], expected=[]),
    case("not in the transcript", "`stills/`", RENDER, written_files=["x/stills/"], expected=[]),
    case("in prose", "in stills/ now", bash("mkdir x/stills"), written_files=["x/stills/"], expected=[]),
    case(
        "also in a search root",
        "`stills/`",
        bash("mkdir x/stills"),
        existing_files=["stills/"],
        written_files=["x/stills/"],
        expected=[ambiguous("x/stills", "stills")],
    ),
)
def test_single_component_directory_must_be_accessed_and_changed(scenario, turn, reply, calls, expected):
    assert scenario.resolve_reply(reply, *calls, **turn) == expected


@posix_only
def test_single_component_directory_never_matches_a_system_directory(scenario):
    assert scenario.resolve_reply("Ignore `etc/`.", bash("ls /etc"), timestamp=format_timestamp(-1e9)) == []
