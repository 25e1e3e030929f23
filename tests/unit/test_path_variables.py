"""Paths that start with a variable."""

import os

import pytest
from support.files import create_files
from support.process import TERMINAL, strip_escapes
from support.scenario import ambiguous, case, parametrize_cases, resolved
from support.transcript import bash, edit, powershell, read

DIRECTORY_VARIABLES = ["HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TMPDIR", "TEMP"]
FORMS = ["${}/", "${{{}}}/", "$env:{}\\", "$Env:{}/", "%{}%\\"]
OUTSIDE, LOCAL = "../Ann Lee/x/rates.json", "old/rates.json"


@pytest.fixture
def outside_directory(project):
    return str(create_files(project.parent, "Ann Lee/x/rates.json") / "Ann Lee")


@pytest.mark.parametrize("name", DIRECTORY_VARIABLES)
def test_directory_variable_in_a_command_is_expanded(scenario, outside_directory, name):
    scenario.environment[name] = outside_directory
    expected = (
        ambiguous(OUTSIDE, LOCAL) if name in ("TMPDIR", "TEMP") else resolved(OUTSIDE)
    )  # a temporary file is derived
    assert scenario.resolve_reply("`rates.json`", bash(f'fetch > "${name}/x/rates.json"'), existing_files=[LOCAL]) == [
        expected
    ]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("command", ["fetch {}", 'sh -c "fetch {} now"'])
def test_variable_syntax_of_each_shell(scenario, outside_directory, form, command):
    scenario.environment["APPDATA"] = outside_directory
    assert scenario.resolve_reply(
        "`rates.json`", bash(command.format(form.format("APPDATA") + "x/rates.json")), existing_files=[LOCAL]
    ) == [resolved(OUTSIDE)]


def test_unset_profile_variable_defaults_to_home(scenario):
    del scenario.environment["HOME" if os.name == "nt" else "USERPROFILE"]
    files = ["../home/a.json", "../home/b.json"]
    assert scenario.resolve_reply(
        "`a.json` `b.json`", earlier_calls=[bash("wc $HOME/a.json $USERPROFILE/b.json")], existing_files=files
    ) == list(map(resolved, files))


def test_other_variables_are_not_read(scenario, outside_directory):
    scenario.environment["EXPORTS"] = outside_directory
    assert scenario.resolve_reply("`rates.json`", bash("fetch > $EXPORTS/x/rates.json")) == []
    assert scenario.get_note_lines("`$EXPORTS/x/rates.json`", environment=TERMINAL) == []


def test_path_under_another_variable_is_not_absolute(scenario):
    scenario.run_turn(earlier_calls=[bash("cat bake.sh; ls x", "OUT=$JOBS/reel.mov")], existing_files=["x/reel.mov"])
    assert "reel.mov" not in scenario.index_transcript().occurrences_by_basename


def test_cd_does_not_affect_a_path_under_a_directory_variable(scenario):
    assert scenario.resolve_reply(
        "`a.json`", bash("cd x; rm -f $HOME/a.json && ./fetch"), existing_files=["../home/a.json"]
    ) == [resolved("../home/a.json")]


def test_directory_variable_in_file_content_is_expanded(scenario, outside_directory):
    scenario.environment["LOCALAPPDATA"] = outside_directory
    script = read("bake.ps1", "cp /a/b $env:LOCALAPPDATA\\x\\reel.mov")
    assert scenario.resolve_reply("`reel.mov`", script, existing_files=["../Ann Lee/x/reel.mov"]) == [
        resolved("../Ann Lee/x/reel.mov")
    ]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("sentence", ["It is in `{}`.", "It is in {} now."])
def test_path_under_a_directory_variable_in_a_reply_is_absolute(scenario, project, outside_directory, form, sentence):
    scenario.environment["TEMP"] = outside_directory
    reply = sentence.format(form.format("TEMP") + "x/rates.json")
    scenario.create_files("x/rates.json")
    assert list(map(strip_escapes, scenario.get_note_lines(reply, environment=TERMINAL))) == [
        os.path.normpath(project / OUTSIDE)
    ]
    assert scenario.get_block_outcomes(reply, "--strict", "--bare-names") == {}


@parametrize_cases(
    case(
        "set by the call",
        "`rates.json`",
        bash('OUT="../Ann Lee"; fetch > $OUT/x/rates.json'),
        expected=[resolved(OUTSIDE)],
    ),
    case(
        "a loop",
        "`rates.json`",
        bash('for d in old "../Ann Lee/x"; do wc $d/rates.json'),
        expected=[ambiguous(LOCAL, OUTSIDE)],
    ),
    case(
        "TMPDIR after a cd",
        "`rates.json`",
        bash('cd "../Ann Lee/x"; fetch > $TMPDIR/rates.json'),
        expected=[ambiguous(OUTSIDE, LOCAL)],
    ),
)
def test_variable_that_the_command_sets(scenario, turn, outside_directory, reply, calls, expected):
    assert scenario.resolve_reply(reply, *calls, existing_files=[LOCAL], **turn) == expected


@parametrize_cases(
    case("copy into a variable", "`a.txt`", bash('cp x/a.txt "$TO"'), expected=[ambiguous("x/a.txt")]),
    case("before an option", "`a.txt`", bash('cp x/a.txt "$TO"/ -v'), expected=[ambiguous("x/a.txt")]),
    case("copy under a variable", "`a.txt`", bash("cp x/a.txt $TO/a.txt"), expected=[ambiguous("x/a.txt")]),
    case("UNC path", "`a.txt`", powershell("Copy-Item x\\a.txt \\\\nas\\v"), expected=[ambiguous("x/a.txt")]),
    case("artifact under a variable", "`a.pdf`", bash("bake $TO/a.pdf"), expected=[ambiguous("x/a.pdf")]),
    case(
        "accessed artifact under a variable", "`a.pdf`", bash("cmp x/a.pdf $TO/a.pdf"), expected=[ambiguous("x/a.pdf")]
    ),
    case("source file under a variable", "`a.txt`", bash("wc $TO/a.txt"), expected=[resolved("x/a.txt")]),
    case(
        "written",
        "`a.txt`",
        edit("x/a.txt"),
        bash('cp x/a.txt "$TO"'),
        written_files=["x/a.txt"],
        expected=[resolved("x/a.txt")],
    ),
    case("another path", "`x/a.txt`", bash('cp x/a.txt "$TO"'), expected=[resolved("x/a.txt")]),
    case("copy from a variable", "`a.txt`", bash('cp -p "$FROM/a.txt" x'), expected=[resolved("x/a.txt")]),
    case("a host", "`a.txt`", bash("rsync x/a.txt $HOST:/srv/"), expected=[ambiguous("x/a.txt")]),
    case("an earlier turn", "`a.txt`", earlier_calls=[bash('cp x/a.txt "$TO"')], expected=[resolved("x/a.txt")]),
    case("variable set by the command", "`a.txt`", bash('TO=x; mv a.txt "$TO"'), expected=[resolved("x/a.txt")]),
)
def test_unverifiable_destination_makes_the_source_ambiguous(scenario, turn, reply, calls, expected):
    assert scenario.resolve_reply(reply, *calls, existing_files=["x/a.txt", "x/a.pdf"], **turn) == expected
