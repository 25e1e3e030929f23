"""The real Codex and Gemini clients, with the documented entries, against a scripted model."""

import json
import os
import shutil
import subprocess
from collections import namedtuple

import pytest
from support.files import SCRIPT, SIX_FILES_REPLY, create_files
from support.mock_api import run_and_capture, serve_mock_api
from support.process import encode_payload
from support.settings import find_documented_settings
from support.terminal import Terminal

CODEX_CONFIG = """
model = "mock"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
model_providers.mock = {{ name = "mock", base_url = "{url}/v1", wire_api = "responses", env_key = "MOCK_KEY" }}
projects."{project}".trust_level = "trusted"
"""
GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "telemetry": {"enabled": False},
    "privacy": {"usageStatisticsEnabled": False},
}
Agent = namedtuple("Agent", "interactive scripted prompt settings")


@pytest.fixture
def api():
    with serve_mock_api([SIX_FILES_REPLY, "The second reply."]) as server:
        yield server


def copy_script_for_agent(home, env, directory):
    shutil.copy(SCRIPT, create_files(home, f"{directory}/") / directory)
    env["PATH"] += f":{os.path.dirname(shutil.which('node'))}:/usr/bin:/bin"
    return find_documented_settings("docs/other-agents.md", directory)[0]


@pytest.fixture
def codex(find_client, home, env, project, api):
    program, settings = find_client("TEST_CODEX"), home / ".codex/hooks.json"
    settings.write_text(json.dumps(copy_script_for_agent(home, env, ".codex")))
    (home / ".codex/config.toml").write_text(CODEX_CONFIG.format(url=api.url, project=project))
    env["MOCK_KEY"] = "dummy"
    trust = "--dangerously-bypass-hook-trust"  # in place of trusting our own hook in /hooks
    return Agent([program, trust], [program, "exec", "--skip-git-repo-check", trust, "Go."], "mock default", settings)


@pytest.fixture
def gemini(find_client, home, env, api):
    command, settings = [find_client("TEST_GEMINI"), "-m", "gemini-2.5-flash"], home / ".gemini/settings.json"
    settings.write_text(json.dumps(copy_script_for_agent(home, env, ".gemini") | GEMINI_SETTINGS))
    env |= {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": api.url}
    return Agent(command, [*command, "-p", "Go."], "Type your message", settings)


def select_block_mode(agent):
    agent.settings.write_text(agent.settings.read_text().replace(" --live", ""))
    return agent


@pytest.mark.parametrize(
    ("name", "override", "requests"), [("codex", "", 1), ("codex", "on", 2), ("gemini", "", 2), ("gemini", "off", 1)]
)
def test_block_mode_in_a_script(request, api, env, project, name, override, requests):
    run_and_capture(
        select_block_mode(request.getfixturevalue(name)).scripted, project, {**env, "FULL_PATH_HOOK": override}
    )
    assert len(api.requests) == requests
    assert (f"`{project}/episode/cover.png`" in json.dumps(api.requests[-1])) == (requests == 2)


def test_codex_exec_without_a_transcript_is_not_blocked(codex, api, env, project):
    select_block_mode(codex)
    assert (run_and_capture([*codex.scripted, "--ephemeral"], project, env).strip(), len(api.requests)) == (
        SIX_FILES_REPLY.strip(),
        1,
    )


@pytest.mark.parametrize("name", ["codex", "gemini"])
def test_documented_entry_leaves_script_output_unchanged(request, api, env, project, name):
    response = run_and_capture(request.getfixturevalue(name).scripted, project, env)
    assert (response.strip(), len(api.requests)) == (SIX_FILES_REPLY.strip(), 1)


def test_codex_terminal_is_blocked(codex, api, env, project):
    with Terminal(select_block_mode(codex).interactive, project, env, codex.prompt) as terminal:
        terminal.submit_prompt("Go.")
        terminal.wait_for("The second reply.")
    assert f"`{project}/episode/cover.png`" in json.dumps(api.requests[1])


@pytest.mark.parametrize("name", ["codex", "gemini"])
def test_terminal_shows_the_note(request, api, env, project, name):
    agent = request.getfixturevalue(name)
    with Terminal(agent.interactive, project, env, agent.prompt) as terminal:
        terminal.submit_prompt("Go.")
        terminal.wait_for(f"{project}/episode/cover.png")
        assert str(project / "episode/script.md") in terminal.capture_lines()
    assert len(api.requests) == 1


@pytest.mark.parametrize(
    ("interpreter", "script", "exit_status"), [("python3", SCRIPT, 0), ("python3", "gone.py", 1), ("gone", SCRIPT, 1)]
)
def test_windows_gemini_entry_never_exits_above_1(find_program, env, project, interpreter, script, exit_status):
    [settings] = find_documented_settings("docs/other-agents.md", "C:/")
    command = settings["hooks"]["AfterAgent"][0]["hooks"][0]["command"].replace("python", interpreter, 1)
    command = command.replace("C:/Users/you/.gemini/stop_hook_full_path.py", str(script))
    command += "; if ($LASTEXITCODE -ne 0) { exit $LASTEXITCODE }"  # as Gemini appends it
    env |= {"PATH": f"{env['PATH']}:{os.defpath}", "POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    arguments = [find_program("TEST_PWSH", "pwsh"), "-NoProfile", "-Command", command]
    process = subprocess.run(
        arguments, input=encode_payload("`episode/notes.md`", project), env=env, capture_output=True
    )
    assert (process.returncode, b"systemMessage" in process.stdout) == (exit_status, exit_status == 0)


def test_gemini_is_not_blocked_in_github_actions(gemini, api, env, project):
    variables = {"GITHUB_SHA": "0" * 40, "GITHUB_ENV": str(project / "github.env"), "FULL_PATH_HOOK": "off"}
    output = run_and_capture(select_block_mode(gemini).scripted, project, env | variables)
    assert (output.strip(), len(api.requests)) == (SIX_FILES_REPLY.strip(), 1)
