"""Names that are found by a literal search of the reply: those with delimiters, and stems."""

import os

import pytest
from support.scenario import ambiguous, case, parametrize_cases, resolved
from support.transcript import bash, edit, prompt, read, write_transcript


@pytest.mark.parametrize(
    "name", ["Site Plan.pdf", "take(2).wav", "Q3 [draft] v2.docx", "Übersicht 2027.md", "报价（二）.md"]
)
@pytest.mark.parametrize("form", ["I read {} twice.", "({})", "See {}.", "看{}吧", "**{}**", "`open {}`"])
def test_name_with_a_space_or_a_bracket(scenario, name, form):
    scenario.create_files(f"a/{name}")
    for call in (edit(f"a/{name}"), read(f"a/{name}"), bash(f"wc 'a/{name}'"), bash("ls a", f"x.md\n{name}")):
        assert scenario.resolve_reply(form.format(name), call) == [resolved(f"a/{name}")]


def test_name_with_a_space_is_found_in_the_index_but_not_if_it_is_missing(scenario):
    scenario.create_files("a/Site Plan.md")
    assert scenario.resolve_reply("See Site Plan.md and Old Plan.md.", read("a/Old Plan.md")) == [
        resolved("a/Site Plan.md")
    ]


def test_last_word_is_not_a_separate_path_and_the_line_number_is_kept(scenario):
    scenario.create_files("a/Site Plan.md", "Plan.md", "b/Old Site Plan.md")
    calls = read("a/Site Plan.md"), read("b/Old Site Plan.md")
    assert scenario.resolve_reply("See Site Plan.md:4.", *calls) == [resolved("a/Site Plan.md")]
    assert scenario.resolve_reply("See Old Site Plan.md.", *calls) == [resolved("b/Old Site Plan.md")]


@parametrize_cases(
    case("prose", "It is in Site Plan.pdf now.", expected=[resolved("a/Site Plan.pdf")]),
    case("bold, and twice", "**Site Plan.pdf** is new. Print Site Plan.pdf.", expected=[resolved("a/Site Plan.pdf")]),
    case("bold, with a line", "**Site Plan.pdf:2**", expected=[resolved("a/Site Plan.pdf")]),
    case(
        "a long listing",
        "Site Plan.pdf",
        bash("ls -l a", "-rw- 9 May 1 Site Plan.pdf"),
        expected=[resolved("a/Site Plan.pdf")],
    ),
    case(
        "outside",
        "Road Map.pdf",
        bash("bake ../out"),
        existing_files=["../out/Road Map.pdf"],
        expected=[resolved("../out/Road Map.pdf")],
    ),
    case(
        "lower case",
        "Read the new Plan.pdf.",
        existing_files=["new Plan.pdf"],
        expected=[ambiguous("new Plan.pdf", "Plan.pdf")],
    ),
    case("a bracket", "| scan (3).pdf | 2 |", existing_files=["a/scan (3).pdf"], expected=[resolved("a/scan (3).pdf")]),
    case("the end of a code span", "`Their Site Plan.pdf`", expected=[]),
    case("the end of bold", "**Their Site Plan.pdf**", expected=[]),
)
def test_indexed_names_count_as_known(scenario, turn, reply, calls, expected):
    scenario.create_files("a/Site Plan.pdf", "Plan.pdf")
    assert scenario.resolve_reply(reply, *calls, **turn) == expected


def test_printed_directory_is_never_listed(scenario, home, monkeypatch):
    listed_directories, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: listed_directories.append(path) or scandir(path))
    calls = bash("ls -d ~/*", "{base}/home/Desktop\n{base}/home/Films"), bash("ls ~/Films")
    assert scenario.resolve_reply(
        "See Old Cut.mov.", *calls, existing_files=["../home/Desktop/", "../home/Films/Old Cut.mov"]
    ) == [resolved("../home/Films/Old Cut.mov")]
    assert [directory for directory in listed_directories if directory.startswith(str(home))] == [str(home / "Films")]


def test_name_matches_in_normalized_form(scenario):
    name = "a/At 9.41\u202fAM.png"
    scenario.create_files(name)
    assert scenario.resolve_reply("It shows in At 9.41 AM.png.", read(name)) == [resolved(name)]


@pytest.mark.parametrize(
    "name", ["README.md", "TaxTable.java", "useTotal.ts", "ring_buf.c", "Sign-Up.vue", "Makefile", "Jenkinsfile"]
)
@pytest.mark.parametrize("form", ["I changed {}.", "`{}`", "`{}()` and {}'s end", "改了{}文件"])
def test_stem_of_a_file_edited_in_the_current_turn(scenario, name, form):
    scenario.create_files(f"a/{name}", f"b/{name}")
    reply = form.replace("{}", name.partition(".")[0])
    assert scenario.resolve_reply(reply, edit(f"a/{name}"), bash(f"grep {name.partition('.')[0]}")) == [
        resolved(f"a/{name}")
    ]


@pytest.mark.parametrize("calls", [[read("a/TaxTable.java")], [edit("a/TaxTable.java"), prompt("Next.")]])
def test_stem_of_any_other_file_is_ignored(scenario, calls):
    scenario.create_files("a/TaxTable.java")
    assert scenario.resolve_reply("`TaxTable` is fine.", *calls) == []


@pytest.mark.parametrize("stem", ["index", "Setup", "Profile", "API", "myId"])
def test_stem_that_is_an_ordinary_word_is_ignored(scenario, stem):
    scenario.create_files(f"a/{stem}.ts")
    assert scenario.resolve_reply(f"{stem}, or `{stem}`.", edit(f"a/{stem}.ts")) == []


@pytest.mark.parametrize(
    "reply",
    [
        *"MyTaxTable TaxTables TaxTable-old --TaxTable TaxTable.kt x/TaxTable TaxTable/x pkg.TaxTable".split(),
        "```\nTaxTable\n```",
        "[TaxTable](https://example.com)",
    ],
)
def test_match_must_be_whole_words_outside_fences_and_link_labels(scenario, reply):
    scenario.create_files("a/TaxTable.java")
    assert scenario.resolve_reply(reply, edit("a/TaxTable.java")) == []


def test_stem_of_two_files_is_ignored(scenario):
    scenario.create_files("a/NavBar.vue", "a/NavBar.scss")
    assert scenario.resolve_reply("`NavBar` is as it was.", read("a/NavBar.vue"), edit("a/NavBar.scss")) == []


def test_stem_is_resolved_like_its_basename_in_reply_order(scenario):
    scenario.create_files("README.md", "a/README.md")
    assert scenario.resolve_reply("The README, then `episode/notes.md`.", edit("a/README.md")) == [
        resolved("a/README.md"),
        resolved("episode/notes.md"),
    ]
    expected = [resolved("a/README.md"), ambiguous("a/README.md", "README.md")]
    assert scenario.resolve_reply("`a/README.md`, but not the top README.", edit("a/README.md")) == expected


def test_block_omits_known_basenames(scenario, project):
    scenario.create_files("a/TaxTable.java", "a/Site Plan.pdf")
    transcript_path = write_transcript(project.parent / "t.jsonl", edit("a/TaxTable.java"), edit("a/Site Plan.pdf"))
    assert (
        scenario.get_block_outcomes("`TaxTable` and Site Plan.pdf", "--bare-names", transcript_path=transcript_path)
        == {}
    )


def test_block_omits_the_last_word_of_a_known_basename(scenario, project):
    scenario.create_files("a/Site Plan.pdf", "Plan.pdf", "Makefile")
    transcript_path = write_transcript(project.parent / "t.jsonl", edit("Makefile"), cwd=project)
    actual = scenario.get_block_outcomes("Site Plan.pdf `Makefile`", "--bare-names", transcript_path=transcript_path)
    assert actual == {"Makefile": resolved("Makefile")}


@parametrize_cases(
    case("no evidence", "See client brief.txt.", expected=[ambiguous("client brief.txt", "brief.txt")]),
    case("last word accessed", "The client brief.txt is long.", read("brief.txt"), expected=[resolved("brief.txt")]),
    case(
        "whole name accessed",
        "See client brief.txt.",
        read("client brief.txt"),
        expected=[resolved("client brief.txt")],
    ),
    case("a comma", "See Sales,brief.txt.", existing_files=["Sales,brief.txt"], expected=[resolved("Sales,brief.txt")]),
)
def test_name_whose_last_word_is_another_file(scenario, reply, calls, turn, expected):
    scenario.create_files("brief.txt", "client brief.txt")
    assert scenario.resolve_reply(reply, *calls, **turn) == expected


@pytest.mark.parametrize(("reply", "is_name"), [("Users return after sign-in.", False), ("See `sign-in`.", True)])
def test_hyphenated_stem_is_a_name_only_in_a_code_span(scenario, reply, is_name):
    file = "pages/sign-in.tsx"
    assert scenario.resolve_reply(reply, edit(file), existing_files=[file]) == [resolved(file)] * is_name
