"""The note in VS Code's terminal, where a click must never open a wrong file."""

import os
import re

import pytest
from support.files import create_files
from support.process import HYPERLINK, TERMINAL, find_hyperlinks
from support.transcript import bash, format_timestamp, prompt, write_transcript

import stop_hook_full_path as hook

FILE = "billing/handlers/rules.md"
HEADING = "Full paths, from @/:"


@pytest.fixture
def get_lines(scenario, project):
    """A function that returns the note's lines for `max_width`, with @ for the project and <...> for a hyperlink."""
    scenario.create_files(FILE)

    def get_lines(max_width, reply=f"`{FILE}:3`", cwd=project, transcript_path="", **env):
        env = TERMINAL | {"TERM_PROGRAM": "vscode", "COLUMNS": str(max_width + 5)} | env
        message = scenario.get_response(reply, "--live", cwd=cwd, environment=env, transcript_path=transcript_path)[
            "systemMessage"
        ]
        return re.sub(HYPERLINK, r"<\2>", message).replace(str(project), "@").replace(os.sep, "/").split("\n")

    return get_lines


def test_path_is_parent_relative_only_if_it_would_wrap(get_lines, monkeypatch, project):
    monkeypatch.setattr(hook, "SIDE_PANEL_MIN_COLUMNS", 9999)
    assert get_lines(len(f"{project / FILE}:3")) == ["Full paths:", f"@/{FILE}:3"]
    assert get_lines(len(f"{project / FILE}:3") - 1) == [HEADING, f"../proj/{FILE}:3"]


def test_line_that_still_wraps_is_a_hyperlink(scenario, get_lines, project):
    assert [get_lines(max_width)[1] for max_width in (35, 34)] == [f"../proj/{FILE}:3", f"<../proj/{FILE}:3>"]
    env = TERMINAL | {"TERM_PROGRAM": "vscode", "COLUMNS": "20"}
    message = scenario.get_response(FILE, "--live", environment=env)["systemMessage"]
    assert [url for url, _ in find_hyperlinks(message)] == [(project / FILE).as_uri()]


@pytest.mark.parametrize(("columns", "max_width"), [(143, 138), (144, 74), (160, 83)])
def test_wide_terminal_reserves_columns_for_the_side_panel(columns, max_width):
    assert hook.get_max_line_width({"COLUMNS": str(columns)}) == max_width


def test_name_with_a_space_stays_absolute_and_is_a_hyperlink_with_a_line_number(scenario, get_lines):
    scenario.create_files("Site Plan.md", "Old Plan.md")
    assert get_lines(0, "`Site Plan.md` `Old Plan.md:4`", COLUMNS="") == [
        "Full paths:",
        "@/Site Plan.md",
        "<@/Old Plan.md:4>",
    ]
    assert get_lines(35, f"`Site Plan.md` {FILE}") == [HEADING, "<@/Site Plan.md>", f"../proj/{FILE}"]


@pytest.mark.parametrize("directory", ["(shop)/cart", "old cart", "R&cart", "l'cart", "a!cart", "a;cart"])
def test_line_that_ends_in_another_files_path_is_a_hyperlink(scenario, get_lines, project, directory):
    file = f"{directory}/a.md"
    scenario.create_files(file)
    assert get_lines(0, f"`{project / file}`", COLUMNS="")[1] == f"@/{file}"
    scenario.create_files("cart/a.md")
    assert get_lines(0, f"`{project / file}`", COLUMNS="")[1] == f"<@/{file}>"
    assert get_lines(0, f"`{project / file}:2`", COLUMNS="")[1] == f"<@/{file}:2>"


def test_line_that_ends_in_a_main_checkout_path_is_a_hyperlink(get_lines, project):
    tree = create_files(project / "w", f"(shop)/{FILE}")
    (tree / ".git").write_text(f"gitdir: {project.as_posix()}/.git/worktrees/w\n")
    assert get_lines(0, "`rules.md`", cwd=tree, COLUMNS="")[1] == f"<@/w/(shop)/{FILE}>"


def test_line_that_ends_in_a_bare_filename_or_its_own_path_is_plain_text(scenario, get_lines, project):
    scenario.create_files("Site Plan.md", "Plan.md", "../shop (1)/a.md")
    assert get_lines(0, "`Site Plan.md`", COLUMNS="")[1] == "@/Site Plan.md"
    copy = project.parent / "shop (1)"
    assert get_lines(0, "`a.md`", cwd=copy, COLUMNS="")[1] == (copy / "a.md").as_posix()


def test_heading_has_no_unused_base_directory(get_lines, project):
    outside = create_files(project.parent, "away/a.md", "proj/Site Plan.md") / "away/a.md"
    assert get_lines(20, f"`{outside}` `Site Plan.md`") == [
        "Full paths:",
        f"<{outside.as_posix()}>",
        "<@/Site Plan.md>",
    ]


def test_candidate_indent_counts_toward_the_width(scenario, get_lines):
    scenario.create_files("a/u/d.ts", "b/u/d.ts")
    assert get_lines(18, "`u/d.ts`") == [HEADING, "u/d.ts could be", "  ../proj/a/u/d.ts", "  ../proj/b/u/d.ts"]
    assert get_lines(17, "`u/d.ts`")[2] == "  <../proj/a/u/d.ts>"


def test_note_with_only_saved_artifacts_has_the_heading_if_needed(scenario, get_lines, project):
    transcript_path = write_transcript(
        project / "t.jsonl", prompt("Go.", timestamp=format_timestamp(-60)), bash("draw x/a.png")
    )
    scenario.create_files("x/a.png")
    assert get_lines(20, "Ready.", transcript_path=transcript_path) == [
        HEADING,
        "Saved in this turn:",
        "../proj/x/a.png",
    ]
    assert get_lines(20, "Ready.", transcript_path=transcript_path, COLUMNS="") == ["Saved in this turn:", "@/x/a.png"]


def test_wide_and_combining_characters(scenario, get_lines):
    scenario.create_files("资料/图/", "e\u0301te\u0301/a.md")
    assert [get_lines(max_width, "`资料/图/`")[1] for max_width in (16, 15)] == [
        "../proj/资料/图/",
        "<../proj/资料/图/>",
    ]
    assert get_lines(16, "`a.md`")[1] == "../proj/e\u0301te\u0301/a.md"


@pytest.mark.parametrize("columns", ["", "0", "-40", "wide", "4.5", "\xb2"])
def test_invalid_columns_value_is_ignored(get_lines, columns):
    assert get_lines(0, COLUMNS=columns) == ["Full paths:", f"@/{FILE}:3"]


def test_url_template_selects_the_default_formatter(get_lines):
    assert get_lines(40, FULL_PATH_HOOK_LINK="ed://{path}") == ["Full paths:", f"<@/\x1b[1m{FILE}\x1b[22m:3>"]


def test_base_directory_is_the_repository_from_a_subdirectory(get_lines, project):
    launched = {"CLAUDE_PROJECT_DIR": str(project / "billing")}
    assert get_lines(40, cwd=project / "billing", **launched) == [HEADING, f"../proj/{FILE}:3"]


@pytest.mark.parametrize(("tree", "base_directory"), [("proj/.claude/worktrees/w", "proj"), ("w", "w")])
def test_base_directory_is_the_main_checkout_if_it_contains_the_worktree(get_lines, project, tree, base_directory):
    directory = create_files(project.parent / tree, FILE)
    (directory / ".git").write_text(f"gitdir: {project.as_posix()}/.git/worktrees/w\n")
    heading = f"Full paths, from {(project.parent / base_directory).as_posix()}/:".replace(project.as_posix(), "@")
    assert get_lines(56, cwd=directory) == [heading, f"../{tree}/{FILE}:3"]
