"""Which checkout a path resolves to, when the session is or was in a git worktree."""

import pytest
from support.scenario import ambiguous, resolved
from support.transcript import bash, edit, read

FILE = "deep/lib/tax.py"


@pytest.fixture(params=[".claude/worktrees/w", "../beside"])
def worktree_file(scenario, request, project):
    """The path of the worktree's copy of FILE, relative to the project."""
    scenario.create_files(FILE, ".git/worktrees/w/", f"{request.param}/{FILE}")
    scenario.environment["CLAUDE_PROJECT_DIR"] = str(project)
    (project / request.param / ".git").write_text(f"gitdir: {project.as_posix()}/.git/worktrees/w\n")
    return f"{request.param}/{FILE}"


@pytest.fixture
def worktree(project, worktree_file):
    return (project / worktree_file.removesuffix(FILE)).resolve()


def test_launch_directory_is_not_a_search_root_after_entering_a_worktree(scenario, worktree, worktree_file):
    assert scenario.resolve_reply(
        f"{FILE} lib/tax.py x/main.md", existing_files=["x/main.md"], cwd=worktree / "deep"
    ) == [resolved(worktree_file)]


@pytest.mark.parametrize(
    "call", [read(FILE), bash(f"wc {FILE}"), bash("git diff --name-only", FILE), read("deep/a.py")]
)
@pytest.mark.parametrize("path", ["tax.py", "lib/tax.py", FILE])
def test_main_checkout_access_maps_to_the_worktree(scenario, worktree, worktree_file, call, path):
    assert scenario.resolve_reply(f"`{path}`", call, cwd=worktree) == [resolved(worktree_file)]


def test_worktree_file_edited_in_an_earlier_turn_is_resolved(scenario, worktree, worktree_file):
    assert scenario.resolve_reply(FILE, earlier_calls=[read(FILE), edit(worktree / FILE)], cwd=worktree) == [
        resolved(worktree_file)
    ]


def test_file_edited_in_the_main_checkout_competes_with_its_copy(scenario, worktree, worktree_file):
    assert scenario.resolve_reply(FILE, edit(FILE), cwd=worktree) == [ambiguous(FILE, worktree_file)]


def test_main_checkout_is_listed_if_the_reply_names_it(scenario, project, worktree):
    [outcome] = scenario.resolve_reply(f"`{FILE}` in `{project}`", cwd=worktree)
    assert FILE in outcome.paths


def test_file_missing_from_the_worktree_resolves_to_the_main_checkout(scenario, worktree):
    assert scenario.resolve_reply(
        "`secret.env`", read("deep/secret.env"), existing_files=["deep/secret.env"], cwd=worktree
    ) == [resolved("deep/secret.env")]


def test_file_deleted_in_the_worktree_is_ambiguous(scenario, worktree):
    (worktree / FILE).unlink()
    assert scenario.resolve_reply(FILE, read(FILE), {**bash(f"git rm {FILE}"), "cwd": str(worktree)}, cwd=worktree) == [
        ambiguous(FILE)
    ]


def test_earlier_worktree_edit_is_ambiguous_from_the_main_checkout(scenario, worktree, worktree_file):
    [outcome] = scenario.resolve_reply(FILE, earlier_calls=[edit(worktree / FILE)])
    assert outcome in (ambiguous(worktree_file, FILE), ambiguous(FILE, worktree_file))


def test_unaccessed_file_of_an_accessed_worktree_competes(scenario, worktree, worktree_file):
    assert scenario.resolve_reply(FILE, edit(worktree / "other.py")) == [ambiguous(FILE, worktree_file)]
