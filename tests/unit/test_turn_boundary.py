"""Where the current turn starts, in a transcript with prompt ids."""

import pytest
from support.scenario import ambiguous, resolved
from support.transcript import attachment, bash, edit, prompt, queued_prompt, read, set_prompt_id, task_notification

import stop_hook_full_path as hook

ROOT, DEEP = "tax.py", "shop/tax.py"
EDIT = {**edit(DEEP), "result": "Done."}
CURRENT, EARLIER = [resolved(DEEP)], [ambiguous(ROOT, DEEP)]
FIRST = set_prompt_id("a", prompt("Fix it."), EDIT)


@pytest.mark.parametrize(
    "first_record", [prompt("Next."), prompt("Check the queue.", isMeta=True), prompt("<bash-input>ls</bash-input>")]
)
def test_any_record_with_a_new_id_starts_a_turn(scenario, first_record):
    turn = {"earlier_calls": FIRST, "first_record": {**first_record, "promptId": "b"}, "existing_files": [ROOT, DEEP]}
    [outcome] = scenario.resolve_reply("`tax.py`", **turn)
    assert outcome in (ambiguous(DEEP, ROOT), ambiguous(ROOT, DEEP))


@pytest.mark.parametrize("last", [edit(DEEP), attachment(DEEP), queued_prompt(DEEP)])
def test_record_without_an_id_before_the_prompt_is_an_earlier_turns(scenario, last):
    scenario.run_turn(
        earlier_calls=[*set_prompt_id("a", prompt("Fix it.")), last], first_record=prompt("Next.", promptId="b")
    )
    assert [occurrence.text for occurrence in scenario.index_transcript().current_turn] == ["Next"]


@pytest.mark.parametrize("text", ["<teammate-message>Done.</teammate-message>", "Stop hook feedback: go on."])
def test_message_with_the_same_id_starts_no_turn(scenario, text):
    first_record, *calls = *FIRST, *set_prompt_id("a", prompt(text), bash("ls", "x"))
    assert scenario.resolve_reply("`tax.py`", *calls, first_record=first_record, existing_files=[ROOT, DEEP]) == CURRENT


def test_task_notifications_continue_only_the_preceding_turn(scenario):
    notices = (
        *set_prompt_id("n", task_notification("One."), bash("ls", "x")),
        *set_prompt_id("m", task_notification("Two.")),
    )
    assert (
        scenario.resolve_reply(
            "`tax.py`", EDIT | {"promptId": "a"}, *notices, first_record=FIRST[0], existing_files=[ROOT, DEEP]
        )
        == CURRENT
    )
    assert (
        scenario.resolve_reply("`tax.py`", *notices, earlier_calls=FIRST, first_record=prompt("Next.", promptId="b"))
        == EARLIER
    )


def test_turn_without_ids_is_an_earlier_turn(scenario):
    before = [prompt("Fix it."), EDIT]
    assert scenario.resolve_reply(
        "`tax.py`", earlier_calls=before, first_record=prompt("Next.", promptId="b"), existing_files=[ROOT, DEEP]
    ) == [ambiguous(DEEP, ROOT)]


def test_shell_mode_command_and_its_output_are_one_turn(scenario):
    first_record, printed = set_prompt_id(
        "b", prompt("<bash-input>sh bake.sh</bash-input>"), prompt("<bash-stdout></bash-stdout>")
    )
    actual = scenario.resolve_reply(
        "`reel.mov`",
        printed,
        earlier_calls=FIRST,
        first_record=first_record,
        existing_files=["1/reel.mov"],
        written_files=["2/reel.mov"],
    )
    assert actual == [resolved("2/reel.mov")]


def test_undecodable_prompt_makes_paths_ambiguous(scenario, monkeypatch):
    monkeypatch.setattr(hook, "MAX_RECORD_BYTES", 200_000)
    calls = set_prompt_id("b", bash("./bake", "Done."))
    first_record = prompt("x" * 900_000, promptId="b")
    assert scenario.resolve_reply("`notes.md`", *calls, earlier_calls=FIRST, first_record=first_record) == [
        ambiguous("episode/notes.md")
    ]
    assert scenario.resolve_reply(
        "`tax.py`", *calls, read(ROOT), earlier_calls=FIRST, first_record=first_record, existing_files=[ROOT, DEEP]
    ) == [resolved(ROOT)]


def test_undecodable_record_does_not_remove_the_turn_start_time(scenario, monkeypatch):
    monkeypatch.setattr(hook, "MAX_RECORD_BYTES", 200_000)
    before = [read("a.pdf", "x" * 900_000)]
    actual = scenario.resolve_reply(
        "See reel.mov.", earlier_calls=before, first_record=prompt("Next.", promptId="b"), written_files=["2/reel.mov"]
    )
    assert actual == [ambiguous("2/reel.mov")]
