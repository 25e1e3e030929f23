"""Shared fixtures, and the TEST_NO_SKIPS check."""

import os
import shutil
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.files import EPISODE_FILES, SCRIPT, create_files
from support.process import create_environment, run_script
from support.scenario import Scenario

import stop_hook_full_path as hook


@pytest.fixture(autouse=True)
def frozen_monotonic_clock(monkeypatch):
    """Keep the hook's deadlines from passing, so that machine load cannot change a result."""
    monkeypatch.setattr(hook, "time", SimpleNamespace(monotonic=lambda: 0, time=time.time))


@pytest.fixture
def home(tmp_path):
    return create_files(tmp_path.resolve(), "home/") / "home"


@pytest.fixture
def env(home):
    return create_environment(home)


@pytest.fixture
def project(tmp_path):
    return create_files(tmp_path.resolve() / "proj", ".git/", *(f"episode/{name}" for name in EPISODE_FILES))


@pytest.fixture
def scenario(project, home):
    return Scenario(project, home)


@pytest.fixture
def transcript_path(scenario):
    return scenario.transcript_path


@pytest.fixture
def settings_path(home):
    """The path of the user's settings file, which does not exist yet."""
    return create_files(home, ".claude/") / ".claude/settings.json"


@pytest.fixture
def installed_script(settings_path):
    """The path of the user's copy of the script, which does not exist yet."""
    return create_files(settings_path.parent, "hooks/") / "hooks" / SCRIPT.name


@pytest.fixture
def run_command(project, env):
    """A function that runs the script in the project directory."""
    return lambda *arguments, **options: run_script(*arguments, **{"env": env, "cwd": project, **options})


@pytest.fixture(scope="session")
def find_program():
    """A function that returns the program in the environment variable `variable`, or `name` on PATH, or skips."""

    def find_program(variable, name=None):
        path = os.environ.get(variable) or (name and shutil.which(name))
        return path or pytest.skip(f"{variable} is not set; see docs/development.md")

    return find_program


@pytest.fixture
def find_client(find_program):
    """Like `find_program`, but also skips unless loopback is the only network."""

    def find_client(variable):
        path, routes = find_program(variable), Path("/proc/net/route")
        if not routes.exists() or routes.read_text().splitlines()[1:]:
            pytest.skip("clients run only in a network namespace; see docs/development.md")
        return path

    return find_client


def pytest_sessionfinish(session):
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and os.environ.get("TEST_NO_SKIPS"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
