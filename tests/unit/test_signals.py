"""Each signal: a turn that gives it to one candidate and not to the other, and the matching of words."""

import os

import pytest
from support.scenario import resolved
from support.transcript import bash, edit, prompt, read

from stop_hook_full_path import Signal

API, WEB = "api/config.ts", "web/config.ts"
REPLY = "See `config.ts`."


def create_signal_case(signal, reply=REPLY, *calls, files=(API, WEB), **turn):
    """Return a case in which only the first of `files` has `signal`."""
    return pytest.param(signal, reply, calls, files, turn, id=signal.label)


SIGNAL_CASES = [
    create_signal_case(Signal.ATTACHED_WORDS, "The API's `config.ts` sets the port."),
    create_signal_case(Signal.HEADING, "## API\n\nThe port is in `config.ts`."),
    create_signal_case(Signal.LINE, "The API is slow, so see `config.ts`."),
    create_signal_case(Signal.PROMPT, first_record=prompt("Why is the API slow?")),
    create_signal_case(Signal.COMMANDS, REPLY, bash("pnpm --filter api test")),
    create_signal_case(Signal.ACCESSED, REPLY, read(API)),
    create_signal_case(Signal.EDITED, REPLY, edit(API), read(WEB)),
    create_signal_case(Signal.WRITTEN, written_files=[API]),
    create_signal_case(
        Signal.NEW_ARTIFACT, "`a.pdf`", bash("make"), files=["x/a.pdf", "y/a.pdf"], written_files=["x/a.pdf"]
    ),
    create_signal_case(Signal.PRINTED, REPLY, bash("git status", API)),
    create_signal_case(Signal.GLOB, REPLY, bash("wc a*/*.ts")),
    create_signal_case(Signal.COPY, REPLY, bash(f"cp {WEB} api/")),
    create_signal_case(Signal.NEAREST, REPLY, read("api/server.ts")),
    create_signal_case(Signal.ACCESSED_EARLIER, earlier_calls=[read(API)]),
    create_signal_case(Signal.FOLLOW_UP, earlier_calls=[edit(WEB), edit(API)]),
    create_signal_case(Signal.REPLY_DIRECTORY, "I looked at `api/`.\nSee `config.ts`."),
    create_signal_case(Signal.SHALLOWEST, files=[API, "web/src/config.ts"]),
    create_signal_case(Signal.SEARCH_ROOT, files=["config.ts", WEB]),
    create_signal_case(Signal.LONGER_PATH, "I changed `api/config.ts`.\nSee `config.ts`."),
    create_signal_case(Signal.DERIVED, files=["dist/config.ts", WEB]),
]


def get_signals(scenario, reply):
    """Return the signals of each candidate of the last reference in `reply` that has several."""
    *_, resolution = (each for each in scenario.get_result(reply).resolutions if len(each.candidates) > 1)
    assert all(each.score == sum(signal.points for signal in each.signals) for each in resolution.candidates)
    return {scenario.get_relative_path(candidate.path): candidate.signals for candidate in resolution.candidates}


def test_each_signal_has_a_case():
    assert [case.values[0] for case in SIGNAL_CASES] == list(Signal)


@pytest.mark.parametrize(("signal", "reply", "calls", "files", "turn"), SIGNAL_CASES)
def test_signal_is_given_to_one_candidate(scenario, signal, reply, calls, files, turn):
    scenario.run_turn(*calls, existing_files=files, **turn)
    signals = get_signals(scenario, reply)
    assert [path for path in files if signal in signals[path]] == [files[0]]


@pytest.mark.parametrize(
    ("reply", "directory", "other_directory"),
    [
        ("The bat's `a.md`", "enemies/bat", "enemies/goblin"),
        ("The cave `a.md`", "02_caves", "01_forest"),
        ("Production's `a.md`", "envs/prod", "envs/dev"),
        ("The prod `a.md`", "envs/production", "envs/dev"),
        ("The billing `a.md`", "BillingService", "MailService"),
        ("See `a.md` in Unit 4.", "Unit 04", "Unit 03"),
        ("October's `a.md`", "2026-10", "2026-11"),
        ("The Japanese `a.md`", "style/ja", "style/de"),
        ("The Chinese `a.md`", "zh-CN", "en-US"),
        ("The root `a.md`", ".", "api"),
        ("請求書フォルダの`a.md`", "請求書", "見積書"),
        ("Die Rechnungen `a.md`", "Rechnungen", "Angebote"),
        ("| Paper Moons | `a.md` |", "03 Paper Moons", "04 Low Tide"),
        ("- **Spanish:** a typo in `a.md`", "es", "pl"),
        ("These need work for the web:\n\n- `a.md`", "web", "api"),
        ("**Web**\n\nFirst line.\n\nThen see `a.md`.", "web", "api"),
    ],
)
def test_words_of_the_reply_select_the_directory(scenario, reply, directory, other_directory):
    expected = os.path.normpath(f"{directory}/a.md").replace(os.sep, "/")
    assert scenario.resolve_reply(reply, existing_files=[expected, f"{other_directory}/a.md"]) == [resolved(expected)]


@pytest.mark.parametrize(
    ("reply", "directory"),
    [
        ("It is the web, not `a.md`.", "web"),
        ("Unlike the web `b.md` the `a.md` is short.", "web"),
        ("The typo is on line 3 of `a.md`.", "03 Paper Moons"),
        ("La fin de `a.md`", "de"),
        ("I changed `a.md`. In the web it is fine.", "web"),
    ],
)
def test_words_that_are_not_attached(scenario, reply, directory):
    scenario.run_turn(existing_files=[f"{directory}/a.md", "other/a.md"])
    assert Signal.ATTACHED_WORDS not in get_signals(scenario, reply)[f"{directory}/a.md"]


def test_word_that_all_candidates_share_gives_no_signal(scenario):
    scenario.run_turn(existing_files=["apps/api/a.md", "apps/web/a.md"])
    assert set(get_signals(scenario, "The apps' `a.md`").values()) == {frozenset()}


def test_each_occurrence_is_scored_separately_and_keeps_its_line_number(scenario, project):
    reply = "The API's `config.ts` is fine.\nThe web `config.ts:7` is not.\nNor is the API's `config.ts`."
    assert scenario.resolve_reply(reply, existing_files=[API, WEB]) == [resolved(API), resolved(WEB)]
    assert scenario.get_note_lines(reply) == [str(project / API), f"{project / WEB}:7"]


@pytest.mark.parametrize(("command", "is_written"), [("git pull", False), ("git pull && make", True), ("make", True)])
def test_git_checkout_is_not_a_write(scenario, command, is_written):
    scenario.run_turn(bash(command), bash("git status | head"), existing_files=[WEB], written_files=[API])
    assert (Signal.WRITTEN in get_signals(scenario, REPLY)[API]) == is_written


def test_access_in_the_project_root_is_not_nearest(scenario):
    scenario.run_turn(bash("./build.sh", "{base}/out/config.ts"), existing_files=["config.ts", "../out/config.ts"])
    assert Signal.NEAREST not in get_signals(scenario, REPLY)["config.ts"]


@pytest.mark.parametrize(("reply", "expected"), [("The API's `config.ts` has it.", API), ("`config.ts` has it.", WEB)])
def test_attached_words_override_a_follow_up(scenario, reply, expected):
    assert scenario.resolve_reply(reply, existing_files=[API, WEB], earlier_calls=[edit(WEB)]) == [resolved(expected)]


@pytest.mark.parametrize(("paragraph", "expected"), [("", True), ("That is all of it.\n", False)])
def test_list_introduction_ends_at_the_next_paragraph(scenario, paragraph, expected):
    scenario.create_files(API, WEB)
    [resolution] = scenario.get_result(f"In the API:\n{paragraph}- `config.ts`").resolutions
    assert any(candidate.has_any(Signal.HEADING) for candidate in resolution.candidates) is expected
