"""The note: which lines it has, and their text."""

import os
import re

import pytest
from support.files import create_files, posix_only
from support.process import TERMINAL, encode_payload, find_hyperlinks, strip_escapes
from support.transcript import bash, edit, format_timestamp, prompt, read, write_transcript

import stop_hook_full_path as hook


def test_each_file_is_listed_once_in_order_with_its_first_line_number(scenario, project):
    scenario.create_files("a/u/d.ts", "b/u/d.ts")
    reply = "episode/notes.md `u/d.ts` `x/new.md` `cover.png` ./episode/notes.md#L7 episode/notes.md:9 u/d.ts:2 "
    reply += "episode/{none,captions}.srt episode/script.md#3-intro `a/u`"
    lines = [
        "Full paths:",
        f"{project / 'episode/notes.md'}:7",
        "u/d.ts could be",
        f"  {project / 'a/u/d.ts'}:2",
        f"  {project / 'b/u/d.ts'}:2",
        str(project / "episode/cover.png"),
        str(project / "episode/captions.srt"),
        str(project / "episode/script.md"),
        str(project / "a/u") + os.sep,
    ]
    assert scenario.get_response(reply, "--live") == {"systemMessage": "\n".join(lines)}


@pytest.mark.parametrize("options", [["--live"], ["--live", "--bare-names"]])
def test_accessed_bare_filename_in_prose_is_listed(scenario, project, options):
    transcript_path = write_transcript(project / "t.jsonl", read(project / "episode/notes.md"))
    response = scenario.get_response("See notes.md and script.md.", *options, transcript_path=transcript_path)
    assert response == {"systemMessage": f"Full paths:\n{project / 'episode/notes.md'}"}


def test_resolved_file_is_not_repeated_as_a_candidate(scenario, project):
    one, other = (create_files(project, name) / name for name in ("a/u/d.ts", "b/u/d.ts"))
    assert scenario.get_note_lines("`u/d.ts` `a/u/d.ts` `b/u/d.ts`") == [str(one), str(other)]
    assert scenario.get_note_lines("`u/d.ts` `a/u/d.ts`") == [
        "u/d.ts could be",
        f"  {other}",
        "(+ the same name elsewhere in this note)",
        str(one),
    ]


def test_no_resolution_gives_no_note(scenario):
    assert scenario.get_response("`x/new.md`", "--live", environment=TERMINAL) is None


def test_note_follows_another_hooks_block(scenario, project):
    assert scenario.get_note_lines("`episode/`", stop_hook_active=True) == [str(project / "episode") + os.sep]


def test_terminal_note_has_hyperlinks_and_the_same_text(scenario, project):
    scenario.create_files("a/u/d.ts", "b/u/d.ts")
    reply = "episode/notes.md:3 `u/d.ts`"
    formatted = scenario.get_note_lines(reply, environment=TERMINAL)
    paths = [project / name for name in ("episode/notes.md", "a/u/d.ts", "b/u/d.ts")]
    assert [url for url, _ in find_hyperlinks("\n".join(formatted))] == [path.as_uri() for path in paths]
    assert list(map(strip_escapes, formatted)) == scenario.get_note_lines(reply)


@pytest.mark.parametrize(
    ("written", "bold"),
    [
        ("notes.md:3", "notes.md"),
        ("./episode/notes.md", "episode/notes.md"),
        ("episode\\notes.md", "episode/notes.md"),
        ("deep/.../u/d.ts", "u/d.ts"),
        ("episode/", "episode/"),
        ("episode/{notes,none}.md", "episode/notes.md"),
    ],
)
def test_source_text_is_bold(scenario, written, bold):
    scenario.create_files("deep/er/u/d.ts")
    (line,) = scenario.get_note_lines(f"`{written}`", environment=TERMINAL)
    assert re.findall("\x1b\\[1m(.*?)\x1b\\[22m", line) == [bold.replace("/", os.sep)]


@pytest.mark.parametrize(
    ("reply", "name", "formatted"),
    [
        ("`TaxTable`", "TaxTable.java", "<TaxTable>.java"),
        ("The Makefile", "Makefile", "<Makefile>"),
        ("See Site Plan.md:3", "Site Plan.md", "<Site Plan.md>:3"),
        ("See At 9 AM.png", "At 9\u202fAM.png", "<At 9\u202fAM.png>"),
        ("`\xe9t\xe9/a.md`", "e\u0301te\u0301/a.md", "<e\u0301te\u0301/a.md>"),
    ],
)
def test_known_basename_and_normalized_name_are_bold(scenario, project, reply, name, formatted):
    scenario.create_files(f"x/{name}")
    (line,) = scenario.get_note_lines(
        reply, environment=TERMINAL, transcript_path=write_transcript(project / "t.jsonl", edit(f"x/{name}"))
    )
    formatted = formatted.replace("<", "\x1b[1m").replace(">", "\x1b[22m").replace("/", os.sep)
    assert find_hyperlinks(line)[0][1] == f"{project / 'x'}{os.sep}{formatted}"


def test_apple_terminal_gets_bold_absolute_paths_without_hyperlinks(scenario, project):
    names = [f"x/{number}.md" for number in range(9)]
    scenario.create_files(*names)
    env = TERMINAL | {"TERM_PROGRAM": "Apple_Terminal", "COLUMNS": "20"}
    lines = [f"{project}{os.sep}\x1b[1m{os.path.normpath(name)}\x1b[22m:4" for name in names]
    assert scenario.get_note_lines(" ".join(f"{name}:4" for name in names), environment=env) == lines
    (line,) = scenario.get_note_lines("x/0.md:4", environment=env | {"FULL_PATH_HOOK_LINK": "ed://{path}:{line}"})
    assert find_hyperlinks(line)[0][0].endswith("/x/0.md:4")


@pytest.mark.parametrize(("reply", "first"), [("Ready.", []), ("`notes.md`", ["Full paths:", "episode/notes.md"])])
def test_saved_artifacts_end_the_note_and_are_not_in_the_block(project, reply, first):
    transcript_path = write_transcript(
        project / "t.jsonl", prompt("Go.", timestamp=format_timestamp(-60)), bash("draw episode/cover.png")
    )
    data = encode_payload(reply, project, transcript_path=transcript_path)
    message = hook.run_hook(data, hook.parse_options(["--live"]), TERMINAL)["systemMessage"]
    lines = strip_escapes(message).replace(f"{project}{os.sep}", "").replace(os.sep, "/").split("\n")
    assert lines == [*first, "Saved in this turn:", "episode/cover.png"]
    assert find_hyperlinks(message)[-1][0] == (project / "episode/cover.png").as_uri()
    assert "cover" not in str(hook.run_hook(data, hook.parse_options(["--bare-names"]), TERMINAL))


class TestLongNote:
    def get_lines(self, scenario, count, extra_text="", env=TERMINAL):
        names = [f"x/{number}.md" for number in range(count)]
        scenario.create_files(*names)
        return scenario.get_response(" ".join([*names, extra_text]), "--live", environment=env)["systemMessage"].split(
            "\n"
        )

    def test_more_than_eight_paths_are_relative_to_the_project_root(self, scenario, project):
        assert self.get_lines(scenario, 8)[0] == "Full paths:"
        opening, *lines = self.get_lines(scenario, 9)
        assert opening == f"Full paths, from {project}{os.sep}:"
        assert list(map(strip_escapes, lines)) == [os.path.join("x", f"{number}.md") for number in range(9)]
        assert [url for url, _ in find_hyperlinks("".join(lines))] == [
            (project / f"x/{n}.md").as_uri() for n in range(9)
        ]

    def test_candidates_count_and_outside_paths_stay_absolute(self, scenario, project):
        outside = create_files(project.parent, "away/a.md") / "away/a.md"
        scenario.create_files(*(f"{directory}/u/d.ts" for directory in "abcde"))
        lines = self.get_lines(scenario, 4, f"`u/d.ts:2` `{outside}` `episode/`")
        expected = ["  a/u/d.ts:2", "  b/u/d.ts:2", "  c/u/d.ts:2", "(+2 more candidates)", str(outside), "episode/"]
        assert list(map(strip_escapes, lines[6:])) == [line.replace("/", os.sep) for line in expected]

    def test_unlisted_candidates_do_not_count(self, scenario):
        scenario.create_files(*(f"{number}/u/d.ts" for number in range(9)))
        assert self.get_lines(scenario, 5, "`u/d.ts`")[0] == "Full paths:"

    def test_paths_without_hyperlinks_stay_absolute(self, scenario, project):
        assert self.get_lines(scenario, 9, env={})[:2] == ["Full paths:", str(project / "x/0.md")]

    def test_heading_is_plain_without_project_paths(self, scenario, project):
        outside = create_files(project.parent / "away", *(f"{number}.md" for number in range(9)))
        assert self.get_lines(scenario, 0, " ".join(f"`{path}`" for path in outside.iterdir()))[0] == "Full paths:"


@pytest.mark.parametrize(
    ("call", "is_listed"),
    [
        (bash("./bake", "Wrote ~/Films/cut/a.mp4"), True),
        (bash("./bake -o ~/Films/cut"), True),
        (edit("~/Films/cut/list.txt"), True),
        (bash("ls ~/Films"), False),
    ],
)
def test_absolute_directory_is_listed_if_the_transcript_has_it(scenario, project, home, call, is_listed):
    scenario.set_home(create_files(home, "Films/cut/"))
    transcript_path = write_transcript(project / "t.jsonl", call)
    lines = scenario.get_note_lines(
        f"It is all in `~/Films/cut/`, under `{home}`.", environment=TERMINAL, transcript_path=transcript_path
    )
    assert list(map(strip_escapes, lines)) == [f"{home / 'Films/cut'}{os.sep}"] * is_listed
    assert scenario.get_note_lines("It is all in `~/Films/cut/`.", transcript_path=transcript_path) == []


@posix_only
def test_device_is_not_listed(scenario, project):
    transcript_path = write_transcript(project / "t.jsonl", bash("./bake >/dev/null"))
    assert (
        scenario.get_note_lines("The log went to `/dev/null`.", environment=TERMINAL, transcript_path=transcript_path)
        == []
    )


@pytest.mark.parametrize("form", ["`{}/episode/notes.md:3`", "See {}/episode/notes.md:3.", "`~/episode/notes.md:3`"])
def test_absolute_file_is_listed_only_in_the_terminal(scenario, project, form):
    scenario.set_home(project)
    reply = form.format(project.as_posix()) + f" `{project}/episode` `{project}/none.md` `{os.devnull}`"
    assert list(map(strip_escapes, scenario.get_note_lines(reply, environment=TERMINAL))) == [
        f"{project / 'episode/notes.md'}:3"
    ]
    assert scenario.get_note_lines(reply) == []


@pytest.mark.parametrize("env", [TERMINAL, {}, {"CLAUDE_CODE_ENTRYPOINT": "claude-vscode"}])
@pytest.mark.parametrize("directories", [["x"], ["😀" * 20], ["a/x", "b/x"]])
def test_note_is_truncated_at_the_length_limit_and_counts_the_rest(scenario, env, directories):
    scenario.create_files(*(f"{directory}/{number}.md" for directory in directories for number in range(500)))
    reply = " ".join(f"`{os.path.basename(directories[0])}/{n}.md`" for n in range(500))
    message = scenario.get_response(reply, "--live", environment=env)["systemMessage"]
    _, *lines, rest = message.split("\n")
    assert 9000 < len(message.encode("utf-16-le")) // 2 < 10_000
    assert rest == f"(+{500 - sum(not line.startswith(' ') for line in lines)} more)"


@posix_only
@pytest.mark.parametrize("env", [TERMINAL, {}])
def test_control_characters_in_an_ambiguous_path_are_escaped(scenario, project, env):
    scenario.create_files("a/u/\x1bc.ts", "b/u/\x1bc.ts")
    lines = ["u/\\x1bc.ts could be", f"  {project}/a/u/\\x1bc.ts", f"  {project}/b/u/\\x1bc.ts"]
    assert list(map(strip_escapes, scenario.get_note_lines("`u/\x1bc.ts`", environment=env))) == lines
