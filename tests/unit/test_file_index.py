"""The file index: its root, its exclusions and its limits."""

import os

import pytest
from support.files import create_files, posix_only, run_git
from support.scenario import NOT_FOUND, ambiguous, resolved
from support.transcript import read

import stop_hook_full_path as hook

MISSING = {"u/d.ts": NOT_FOUND}


def test_dependencies_caches_and_environments_are_excluded(scenario):
    copies = ["node_modules/p", ".git/x", ".claude/worktrees/w", "env/lib/site-packages", "target", "py", "own"]
    scenario.create_files("pyvenv.cfg", "target/CACHEDIR.TAG", "py/pyvenv.cfg", *(f"{copy}/u/d.ts" for copy in copies))
    assert scenario.get_block_outcomes("`u/d.ts`") == {"u/d.ts": resolved("own/u/d.ts")}


@pytest.mark.wine_lacks("git")
def test_moved_submodule_is_indexed_but_a_nested_worktree_is_not(scenario, project, tmp_path):
    run_git(create_files(tmp_path / "module", "u/d.ts"), "init", "add .", "commit -m start")
    run_git(project, "init", "submodule add ../module old", "mv old new", "commit -m start", "worktree add trees/w")
    tree = project / "trees/w"
    run_git(tree, "submodule update --init")
    assert scenario.get_block_outcomes("`u/d.ts`") == {"u/d.ts": resolved("new/u/d.ts")}
    assert scenario.get_block_outcomes("`u/d.ts`", cwd=tree) == {
        "u/d.ts": resolved(scenario.get_relative_path(tree / "new/u/d.ts"))
    }


@pytest.mark.wine_lacks("fast file creation in a large directory, which it lists for each new name")
def test_huge_directory_does_not_make_the_index_incomplete(scenario, project):
    scenario.create_files("data/", "web/deep/lib/date.ts")
    for number in range(300_000):
        os.close(os.open(f"{project}/data/{number}", os.O_CREAT))
    try:
        assert scenario.get_block_outcomes("`lib/date.ts`") == {"lib/date.ts": resolved("web/deep/lib/date.ts")}
    finally:
        for entry in os.scandir(project / "data"):  # pytest would keep them for three more runs
            os.remove(entry)


def test_entry_limit_makes_a_single_candidate_ambiguous(scenario, monkeypatch):
    scenario.create_files("a/u/d.ts", *(f"z/z/z/{number}/" for number in range(50)))
    assert scenario.get_block_outcomes("`u/d.ts`") == {"u/d.ts": resolved("a/u/d.ts")}
    monkeypatch.setattr(hook, "MAX_INDEX_ENTRIES", 40)
    assert scenario.get_block_outcomes("`u/d.ts`") == {"u/d.ts": ambiguous("a/u/d.ts")}
    assert scenario.get_outcomes("`d.ts`") == [ambiguous("a/u/d.ts")]


def test_traversal_times_out(scenario, monkeypatch):
    scenario.create_files("a/u/d.ts")
    monkeypatch.setattr(hook, "INDEX_TIMEOUT_SECONDS", -1)
    assert scenario.get_block_outcomes("`u/d.ts`") == MISSING


def test_home_and_the_file_system_root_are_never_indexed(scenario, home, monkeypatch):
    monkeypatch.setattr(hook, "list_directory", lambda *_: pytest.fail("indexed"))
    for directory in (home, home.parent, home.anchor):
        assert scenario.get_block_outcomes("`u/d.ts`", cwd=directory) == MISSING


@posix_only
@pytest.mark.parametrize(("home_path", "cwd"), [("link", "disk/me"), ("disk/me", "link"), ("link", "disk")])
def test_home_is_not_indexed_through_a_symlink(scenario, tmp_path, home_path, cwd):
    (tmp_path / "link").symlink_to(create_files(tmp_path, "disk/me/a/u/d.ts") / "disk/me")
    scenario.set_home(tmp_path / home_path)
    assert scenario.get_block_outcomes("`u/d.ts`", cwd=tmp_path / cwd) == MISSING


def test_home_is_neither_a_searched_parent_nor_a_repository(scenario, home):
    create_files(home, ".git/", "u/d.ts", "proj/")
    assert scenario.get_block_outcomes("`u/d.ts`", cwd=home / "proj") == MISSING


def test_session_launched_at_home_indexes_the_current_repository(scenario, home):
    create_files(home, "proj/.git/", "proj/a/u/d.ts", "proj/b/")
    actual = scenario.get_block_outcomes("`u/d.ts`", cwd=home / "proj/b", environment={"CLAUDE_PROJECT_DIR": str(home)})
    assert actual == {"u/d.ts": resolved(scenario.get_relative_path(home / "proj/a/u/d.ts"))}


def test_accessed_path_resolves_without_the_index(scenario, monkeypatch):
    monkeypatch.setattr(hook, "OPTIONAL_SEARCH_SECONDS", -1)
    scenario.run_turn(read("episode/notes.md"))
    result = scenario.get_result("`episode/notes.md:3`, `episode/` and/or `/etc/x`.")
    assert result.context.partial_index.entry_count == 0
    assert scenario.get_outcomes("`episode/notes.md:3` `episode/`") == [
        resolved("episode/notes.md"),
        resolved("episode"),
    ]


@pytest.mark.wine_lacks("junctions")
def test_symlinks_are_kept_in_paths_and_not_traversed(scenario, project, tmp_path):
    outside = create_files(tmp_path / "outside", "u/d.ts")
    if os.name == "nt":
        import _winapi

        _winapi.CreateJunction(str(outside), str(project / "link"))
    else:
        (project / "link").symlink_to(outside)
    assert scenario.get_block_outcomes("`link/u/d.ts` `u/d.ts`") == {"link/u/d.ts": resolved("link/u/d.ts"), **MISSING}


def test_oversized_directories_do_not_count_toward_the_entry_limit(scenario, monkeypatch):
    scenario.create_files("a/u/d.ts", *(f"data{directory}/{number}" for directory in range(5) for number in range(20)))
    monkeypatch.setattr(hook, "MAX_DIRECTORY_ENTRIES", 10)
    monkeypatch.setattr(hook, "MAX_INDEX_ENTRIES", 30)
    assert scenario.get_block_outcomes("`u/d.ts`") == {"u/d.ts": resolved("a/u/d.ts")}


def test_path_under_a_search_root_resolves_with_an_incomplete_index(scenario, monkeypatch):
    scenario.create_files("api/config.ts")
    monkeypatch.setattr(hook, "INDEX_TIMEOUT_SECONDS", -1)
    assert scenario.get_outcomes("`api/config.ts`") == [resolved("api/config.ts")]
