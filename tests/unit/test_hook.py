"""Frontend detection, and the response mode of each frontend."""

import json

import pytest
from support.files import create_files
from support.process import format_resolved_line
from support.scenario import resolved

import stop_hook_full_path as hook


def create_frontend_environment(name, attended=None):
    env = {"CLAUDE_CODE_ENTRYPOINT": name, "CLAUDE_CODE_SESSION_ATTENDED": attended}
    return {key: value for key, value in env.items() if value is not None}


def get_response_kind(scenario, options, env, **fields):
    response = scenario.get_response("`episode/notes.md`", *options, environment=env, **fields)
    if response is None:
        return "nothing"
    return response.get("decision") or ("links" if "\x1b" in response["systemMessage"] else "text")


SCRIPTS = [
    *(create_frontend_environment(name, "0") for name in ("sdk-cli", "claude-desktop")),
    *(create_frontend_environment(name) for name in ("sdk-cli", "sdk-ts", "sdk-py", "claude-code-github-action")),
]


@pytest.mark.parametrize(
    ("env", "plain", "live"),
    [
        (create_frontend_environment("cli", "1"), "block", "links"),
        (create_frontend_environment("cli"), "block", "links"),
        ({}, "block", "text"),
        (create_frontend_environment("cli", "0"), "block", "links"),
        (create_frontend_environment("claude-vscode"), "block", "text"),
        (create_frontend_environment("claude-desktop", "1"), "block", "text"),
        ({"FULL_PATH_HOOK": "on", **create_frontend_environment("claude-vscode")}, "block", "block"),
        ({"FULL_PATH_HOOK": "on"}, "block", "text"),
        ({"FULL_PATH_HOOK": "on", **create_frontend_environment("cli")}, "block", "links"),
        ({"FULL_PATH_HOOK": " OFF", **create_frontend_environment("cli")}, "nothing", "nothing"),
        *((env, "nothing", "nothing") for env in SCRIPTS),
        *(({"FULL_PATH_HOOK": "on", **env}, "block", "block") for env in SCRIPTS),
    ],
)
def test_response_for_each_frontend(scenario, env, plain, live):
    assert (get_response_kind(scenario, [], env), get_response_kind(scenario, ["--live"], env)) == (plain, live)


@pytest.mark.parametrize("name", ["claude-vscode", "sdk-cli"])
def test_forced_block_does_not_repeat(scenario, name):
    assert (
        get_response_kind(
            scenario, ["--live"], {"FULL_PATH_HOOK": "on", **create_frontend_environment(name)}, stop_hook_active=True
        )
        == "nothing"
    )


@pytest.mark.parametrize("fields", [{"prompt_response": ""}, {"turn_id": "1", "transcript_path": "none"}])
@pytest.mark.parametrize(("attended", "expected"), [("1", "text"), ("0", "nothing")])
def test_other_agent_started_from_the_terminal_is_not_the_terminal(scenario, fields, attended, expected):
    assert get_response_kind(scenario, ["--live"], create_frontend_environment("cli", attended), **fields) == expected


@pytest.mark.parametrize(("source", "expected"), [("exec", "nothing"), ("cli", "block")])
def test_codex_exec_is_non_interactive(scenario, project, source, expected):
    (project / "t.jsonl").write_text(json.dumps({"type": "session_meta", "payload": {"source": source}}) + "\n{}\n")
    assert get_response_kind(scenario, [], {}, turn_id="1", transcript_path=str(project / "t.jsonl")) == expected


def test_panel_keeps_markdown_links_that_work_from_the_launch_directory(scenario, project):
    create_files(project, "web/u/d.ts")
    env = {**create_frontend_environment("claude-vscode"), "CLAUDE_PROJECT_DIR": str(project)}
    working = "[episode/notes.md:3](episode/notes.md#L3)"
    assert scenario.get_response(working, cwd=project / "web", environment=env) is None
    reason = scenario.get_response(working + " [d](u/d.ts) `episode/`", cwd=project / "web", environment=env)["reason"]
    _, *lines, closing = reason.split("\n")
    assert lines == [
        format_resolved_line("u/d.ts", project / "web/u/d.ts"),
        format_resolved_line("episode/", project / "episode"),
    ]
    assert closing.endswith("Leave the Markdown links that are relative to the launch folder as they are.")


def test_session_root_overrides_the_project_directory_after_cd(scenario, project):
    other = create_files(project.parent / "other", ".git/", "docs/notes.md")
    environment = {"CLAUDE_PROJECT_DIR": str(project)}
    outcomes = scenario.get_outcomes("`notes.md`", cwd=other, environment=environment, session_root_dir=str(other))
    assert outcomes == [resolved("../other/docs/notes.md")]


def test_codex_note_lists_an_absolute_link_target(scenario, project):
    reply = "See [notes.md]({base}/proj/episode/notes.md:12)."
    assert scenario.get_note_lines(reply, turn_id="1") == [f"{project / 'episode/notes.md'}:12"]
    assert scenario.get_note_lines(reply) == []


def test_gemini_in_github_actions_is_non_interactive(scenario):
    assert get_response_kind(scenario, [], {"GITHUB_ENV": "/x"}, prompt_response="") == "nothing"
    assert get_response_kind(scenario, [], {"GITHUB_ENV": "/x"}) == "block"


@pytest.mark.parametrize(
    ("values", "expected"), [("on 1 TRUE yes", True), ("off 0 False no", False), ("disabled 2", None)]
)
def test_override_spellings(values, expected):
    assert {hook.get_hook_override({"FULL_PATH_HOOK": value}) for value in values.split()} == {expected}
