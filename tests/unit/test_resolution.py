"""Which file a path resolves to, when it is ambiguous, and when it gets no resolution."""

import pytest
from support.files import create_files, posix_only
from support.scenario import ambiguous, resolved
from support.transcript import (
    attachment,
    bash,
    edit,
    mark_failed,
    powershell,
    prompt,
    read,
    task_notification,
    tool_call,
    write_transcript,
)

import stop_hook_full_path as hook

ROOT, SHOP, BLOG = "lib/tax.py", "apps/shop/lib/tax.py", "apps/blog/lib/tax.py"
OUTSIDE = "../vault/lib/tax.py"
PATH = "lib/tax.py"


class TestEdits:
    @pytest.mark.parametrize("tool_name", ["Edit", "MultiEdit", "Write"])
    def test_edit_outranks_search_root_and_read_candidates(self, scenario, tool_name):
        actual = scenario.resolve_path(
            PATH, tool_call(tool_name, file_path=SHOP), read(BLOG), existing_files=[ROOT, SHOP, BLOG]
        )
        assert actual == resolved(SHOP)

    def test_notebook_edit_is_an_edit(self, scenario):
        actual = scenario.resolve_path(PATH, tool_call("NotebookEdit", notebook_path=SHOP), existing_files=[ROOT, SHOP])
        assert actual == resolved(SHOP)

    def test_two_edits_are_ambiguous_with_the_newest_first(self, scenario):
        actual = scenario.resolve_path(PATH, edit(BLOG), edit(SHOP), existing_files=[ROOT, SHOP, BLOG])
        assert actual == ambiguous(SHOP, BLOG)

    def test_earlier_edit_does_not_outrank_a_search_root(self, scenario):
        actual = scenario.resolve_path(PATH, edit(SHOP), prompt("Next."), existing_files=[ROOT, SHOP])
        assert actual == ambiguous(SHOP, ROOT)

    @pytest.mark.parametrize("flag", ["isMeta", "isCompactSummary"])
    def test_meta_and_summary_records_start_no_turn(self, scenario, flag):
        actual = scenario.resolve_path(
            PATH, edit(SHOP), prompt("Summary.", **{flag: True}), existing_files=[ROOT, SHOP]
        )
        assert actual == resolved(SHOP)

    def test_task_notification_starts_no_turn(self, scenario):
        actual = scenario.resolve_path(
            PATH, edit(SHOP), read(BLOG), task_notification("It has ended."), existing_files=[SHOP, BLOG]
        )
        assert actual == resolved(SHOP)

    def test_failed_edit_is_only_an_access(self, scenario):
        actual = scenario.resolve_path(
            PATH, bash(f"patch {SHOP}"), mark_failed(edit(ROOT)), existing_files=[ROOT, SHOP]
        )
        assert actual == ambiguous(ROOT, SHOP)

    def test_reply_directory_competes_with_an_edit(self, scenario):
        actual = scenario.resolve_path(
            PATH, edit(SHOP), existing_files=[ROOT, SHOP, BLOG], reply="`apps/blog` `lib/tax.py`"
        )
        assert actual == ambiguous(SHOP, BLOG)

    def test_directory_in_a_code_span_or_heading_competes_with_an_edit(self, scenario):
        files = [SHOP, BLOG, "build/lib/tax.py"]
        actual = scenario.resolve_path(PATH, edit(SHOP), existing_files=files, reply="`build` has `lib/tax.py`")
        assert actual == ambiguous(SHOP, files[2])
        actual = scenario.resolve_path(PATH, edit(SHOP), reply="**apps/blog**\n- `lib/tax.py` too")
        assert actual == ambiguous(SHOP, BLOG)

    def test_search_root_competes_with_an_edit_outside_the_project(self, scenario):
        assert scenario.resolve_path(PATH, edit(OUTSIDE), existing_files=[ROOT, OUTSIDE]) == ambiguous(OUTSIDE, ROOT)

    def test_reply_directory_competes_with_an_edit_outside_the_project(self, scenario):
        files, reply = [ROOT, SHOP, OUTSIDE], "`apps/shop` `lib/tax.py`"
        actual = scenario.resolve_path(PATH, edit(OUTSIDE), existing_files=files, reply=reply)
        assert actual == ambiguous(OUTSIDE, SHOP, ROOT)

    @pytest.mark.parametrize("longer", [SHOP, "{base}/proj/" + SHOP])
    def test_search_root_competes_with_an_edit_that_is_also_named_by_a_longer_path(self, scenario, longer):
        actual = scenario.resolve_path(
            PATH, edit(SHOP), existing_files=[ROOT, SHOP], reply=f"`{longer}`, not `lib/tax.py`"
        )
        assert actual == ambiguous(SHOP, ROOT)

    def test_shorter_path_for_the_edited_file_adds_no_competitor(self, scenario):
        actual = scenario.resolve_path(
            PATH, edit(SHOP), existing_files=[ROOT, SHOP], reply="`tax.py` `./lib/tax.py` `lib/tax.py`"
        )
        assert actual == resolved(SHOP)


class TestAccessesAndReplyDirectories:
    @pytest.mark.parametrize(
        "call",
        [
            read(SHOP),
            attachment("{base}/proj/" + SHOP),
            attachment("{base}/proj/" + SHOP, "already_read_file"),
            attachment("{base}/proj/" + SHOP, "pdf_reference"),
            {"attachment": {"type": "at_mention_reference", "mentions": [7, "{base}/proj/" + SHOP]}},
            bash(f"sed -i s/a/b/ {SHOP}"),
            powershell(f"Get-Content {SHOP}"),
            tool_call("Grep", pattern="x", path=SHOP),
            tool_call("mcp__ide__rename", sourceFile=SHOP),
            tool_call("mcp__fs__read", paths=["README.md", SHOP, 7]),
            tool_call("mcp__sh__run", command="cat lib/tax.py", working_dir="apps/shop"),
        ],
    )
    def test_access_outranks_the_index(self, scenario, call):
        assert scenario.resolve_path(PATH, call, existing_files=[SHOP, BLOG]) == resolved(SHOP)

    def test_read_file_in_a_search_root_outranks_the_index(self, scenario):
        assert scenario.resolve_path(PATH, read(ROOT), existing_files=[ROOT, SHOP]) == resolved(ROOT)

    def test_attached_directory_outranks_accesses_and_a_search_root(self, scenario):
        files, calls = [ROOT, SHOP, BLOG, OUTSIDE], [read(OUTSIDE), read(SHOP)]
        actual = scenario.resolve_path(PATH, *calls, existing_files=files, reply="`apps/blog` `lib/tax.py`")
        assert actual == resolved(BLOG)

    def test_attachment_and_an_earlier_read(self, scenario):
        actual = scenario.resolve_path(
            PATH, read(BLOG), prompt("This one."), attachment(SHOP), existing_files=[SHOP, BLOG]
        )
        assert actual == ambiguous(SHOP, BLOG)

    def test_edit_in_the_project_outranks_its_template_outside(self, scenario):
        actual = scenario.resolve_path(PATH, read(OUTSIDE), edit(SHOP), prompt("Next."), existing_files=[SHOP, OUTSIDE])
        assert actual == resolved(SHOP)

    @pytest.mark.parametrize(
        ("calls", "paths"),
        [
            ([read(BLOG), edit(SHOP)], [SHOP, BLOG]),
            ([edit(BLOG), edit(SHOP)], [SHOP, BLOG]),
            ([read(SHOP), edit(OUTSIDE)], [SHOP, OUTSIDE, BLOG]),
            ([read(OUTSIDE), read(SHOP)], [SHOP, OUTSIDE, BLOG]),
            ([edit(SHOP), read(OUTSIDE)], [SHOP, OUTSIDE, BLOG]),
        ],
    )
    def test_two_earlier_accesses_are_ambiguous(self, scenario, calls, paths):
        actual = scenario.resolve_path(PATH, *calls, prompt("Next."), existing_files=[SHOP, BLOG, OUTSIDE])
        assert actual == ambiguous(*paths)

    def test_only_complete_components_match(self, scenario):
        assert scenario.resolve_path(PATH, read("zlib/tax.py"), existing_files=[SHOP, "zlib/tax.py"]) == resolved(SHOP)

    def test_other_parameters_and_results_are_not_accesses(self, scenario):
        calls = [tool_call("Agent", prompt=SHOP), bash("find", result="{base}/proj/" + SHOP), prompt("Next.")]
        assert scenario.resolve_path(PATH, *calls, existing_files=[SHOP, BLOG]) == ambiguous(BLOG, SHOP)

    @pytest.mark.parametrize("word", ["lib/tax.py", "./lib/tax.py", "'lib/tax.py'", "lib/tax.py::test_vat"])
    def test_argument_in_an_unknown_directory_is_not_an_access(self, scenario, word):
        actual = scenario.resolve_path(PATH, bash(f'cd "$APP" && tox -- {word}'), existing_files=[ROOT, SHOP])
        assert actual == ambiguous(ROOT, SHOP)

    def test_argument_that_repeats_the_path_in_another_cwd_is_an_access(self, scenario):
        calls = [read(ROOT), {**bash("wc lib/tax.py"), "cwd": "{base}/proj/apps/shop"}]
        assert scenario.resolve_path(PATH, *calls, existing_files=[ROOT, SHOP]) == ambiguous(ROOT, SHOP)

    def test_printed_path_competes_with_an_earlier_access(self, scenario):
        calls = [read(SHOP), prompt("Again."), bash("./bake", result="Wrote {base}/vault/lib/tax.py")]
        assert scenario.resolve_path(PATH, *calls, existing_files=[SHOP, OUTSIDE]) == ambiguous(SHOP, OUTSIDE)

    def test_listing_of_both_candidates_does_not_compete_with_an_access(self, scenario):
        calls = [bash("find", result=f"{{base}}/proj/{BLOG}\n{{base}}/proj/{SHOP}"), read(SHOP)]
        assert scenario.resolve_path(PATH, *calls, existing_files=[SHOP, BLOG]) == resolved(SHOP)

    def test_argument_longer_than_the_path_is_an_access(self, scenario):
        assert scenario.resolve_path("tax.py", bash("wc lib/tax.py"), existing_files=[ROOT, SHOP]) == resolved(ROOT)

    def test_argument_that_repeats_the_path_after_cd_is_an_access(self, scenario):
        actual = scenario.resolve_path(PATH, bash("cd apps/shop && wc lib/tax.py"), existing_files=[ROOT, SHOP, BLOG])
        assert actual == resolved(SHOP)

    def test_bare_filename_argument_is_an_access(self, scenario):
        actual = scenario.resolve_path("tax.py", bash("wc tax.py"), existing_files=["tax.py", SHOP])
        assert actual == resolved("tax.py")

    def test_argument_of_the_command_after_rm_is_not_deleted(self, scenario):
        actual = scenario.resolve_path(PATH, bash("rm -r tmp; tox -e shop lib/tax.py"), existing_files=[ROOT, SHOP])
        assert actual == ambiguous(ROOT, SHOP)

    def test_nonexistent_argument_adds_no_ambiguity(self, scenario):
        assert scenario.resolve_path(PATH, bash("tox -e shop -- lib/tax.py"), existing_files=[SHOP]) == resolved(SHOP)

    @pytest.mark.parametrize("directory", ["apps/shop", "`apps/shop/`", "`{base}/proj/apps/shop`"])
    def test_reply_directory_resolves_a_path(self, scenario, directory):
        actual = scenario.resolve_path(PATH, existing_files=[SHOP, BLOG], reply=f"`lib/tax.py` under {directory}")
        assert actual == resolved(SHOP)

    def test_absolute_or_home_relative_reply_directory_resolves_a_path(self, scenario):
        file = "../home/Films/lib/tax.py"
        actual = scenario.resolve_path(PATH, existing_files=[SHOP, file], reply="I put `lib/tax.py` in ~/Films.")
        assert actual == resolved(file)
        assert scenario.resolve_path(PATH, reply="I put `lib/tax.py` in {base}/home/Films.") == resolved(file)

    def test_directory_that_may_be_an_ordinary_word_only_ranks_first(self, scenario):
        paths = ["dist/lib/tax.py", SHOP]
        actual = scenario.resolve_path(PATH, existing_files=paths, reply="The `dist` task reads `lib/tax.py`.")
        assert actual == ambiguous(*paths)

    def test_directory_is_not_joined_to_itself(self, scenario):
        assert scenario.resolve_path("docs/", existing_files=["docs/docs/"]) == resolved("docs")


class TestOtherCandidateSources:
    def test_single_candidate_is_resolved(self, scenario):
        assert scenario.resolve_path(PATH, existing_files=[SHOP]) == resolved(SHOP)

    @pytest.mark.parametrize("command", ["git status", "pnpm --filter shop build", "make -C apps/shop"])
    def test_search_root_alone_does_not_resolve(self, scenario, command):
        assert scenario.resolve_path(PATH, bash(command), existing_files=[ROOT, SHOP]) == ambiguous(ROOT, SHOP)

    def test_each_ancestor_in_the_repository_is_a_search_root(self, scenario):
        actual = scenario.resolve_path(PATH, existing_files=[ROOT, SHOP, BLOG, "apps/shop/x/"], cwd="apps/shop/x")
        assert actual == ambiguous(SHOP, ROOT, BLOG)

    @pytest.mark.parametrize(
        "call",
        [
            bash("./bake", result="Saved to {base}/vault/lib/tax.py."),
            bash("./bake", result="File '{base}/vault/lib/tax.py' was written in 2 s"),
            bash("./bake", result=[{"type": "text", "text": "out:{base}/vault/lib/tax.py:3"}]),
            bash("./bake", result="tick\n" * 5000 + "{base}/vault/lib/tax.py"),
            bash("./bake", result="{base}/vault/lib/tax.py\n" + "tick\n" * 5000),
            bash("./bake", result="\x1b[32m{base}/vault/lib/tax.py\x1b[0m"),
            bash("./bake", result="saved \x1b[1;32m../vault/lib/tax.py\x1b[0m."),
            bash("make -C ../vault", result="wrote lib/tax.py"),
            task_notification("Wrote {base}/vault/lib/tax.py"),
            prompt("Is {base}/vault/lib/tax.py right?"),
            prompt("Is @../vault/lib/tax.py right?"),
        ],
    )
    def test_printed_absolute_path_ranks_first(self, scenario, call):
        assert scenario.resolve_path(PATH, call, existing_files=[ROOT, OUTSIDE]) == ambiguous(OUTSIDE, ROOT)

    def test_last_printed_path_ranks_above_the_other_printed_path(self, scenario):
        actual = scenario.resolve_path(
            PATH, bash("./bake", f"in {BLOG}\nout {SHOP}"), existing_files=[ROOT, SHOP, BLOG]
        )
        assert actual == ambiguous(ROOT, SHOP, BLOG)

    @pytest.mark.parametrize(
        ("command", "result"),
        [
            ("git status -s", f" M {SHOP}"),
            ("git diff --name-only", SHOP),
            ("grep -rn vat .", f"./{SHOP}:7:vat = 20"),
            ("tox", f"{SHOP}(7,1): warning"),
        ],
    )
    def test_printed_relative_path_ranks_first(self, scenario, command, result):
        assert scenario.resolve_path(PATH, bash(command, result), existing_files=[SHOP, BLOG]) == ambiguous(SHOP, BLOG)
        assert scenario.resolve_path("tax.py", bash(command, result)) == ambiguous(SHOP, BLOG)

    def test_listing_of_a_directory_resolves_its_file(self, scenario):
        scenario.create_files(SHOP, BLOG)
        for path in (PATH, "tax.py"):
            assert scenario.resolve_path(path, bash("ls apps/shop/lib", "tax.py\nvat.py")) == resolved(SHOP)

    def test_path_in_the_middle_of_a_long_result_is_printed(self, scenario):
        result = "tick\n" * 999 + "{base}/vault/lib/tax.py\n" + "tick\n" * 999
        assert scenario.resolve_path(PATH, bash("./bake", result), existing_files=[OUTSIDE]) == resolved(OUTSIDE)

    def test_printed_path_in_a_dependency_ranks_first(self, scenario):
        paths = ["node_modules/p/lib/tax.py", SHOP]
        actual = scenario.resolve_path(PATH, bash("tox", f"  at run ({paths[0]}:3:9)"), existing_files=paths)
        assert actual == ambiguous(*paths)

    def test_result_that_only_repeats_the_path_selects_no_search_root(self, scenario):
        calls = [bash("ls", SHOP), bash("tox", "lib/tax.py:3: error")]
        assert scenario.resolve_path(PATH, *calls, existing_files=[ROOT, SHOP]) == ambiguous(ROOT, SHOP)

    @pytest.mark.parametrize("directory", ["build", "dist", "web/out", "target/classes", "bin", "obj"])
    def test_same_size_build_copy_is_not_a_candidate(self, scenario, project, directory):
        copy = f"{directory}/lib/tax.py"
        scenario.create_files(SHOP, copy)
        assert scenario.resolve_path(PATH) == ambiguous(SHOP, copy)  # empty files are no copies
        (project / SHOP).write_text("same")
        (project / copy).write_text("same")
        assert scenario.resolve_path(PATH) == resolved(SHOP)
        assert scenario.resolve_path(PATH, reply=f"`{directory}/` has `lib/tax.py`") == ambiguous(copy, SHOP)
        (project / copy).write_text("other")
        assert scenario.resolve_path(PATH) == ambiguous(SHOP, copy)

    def test_same_size_files_outside_a_build_directory_are_both_candidates(self, scenario, project):
        for name in (SHOP, BLOG):
            (create_files(project, name) / name).write_text("same")
        assert scenario.resolve_path(PATH) == ambiguous(BLOG, SHOP)

    @pytest.mark.parametrize(
        "call",
        [
            bash("./bake", result="All of it is in {base}/vault now"),
            prompt("Bake it into {base}/vault, please."),
            bash("cd {base}/vault && make"),
            bash("make -C ../vault"),
            bash('OUT={base}/vault; ./bake "$OUT"'),
            bash("for n in a b; do ./bake {base}/vault/lib/$n.py; done"),
            read("../vault/docs/deep/other.md"),
        ],
    )
    def test_file_in_an_unindexed_transcript_directory_competes_with_a_search_root(self, scenario, call):
        assert scenario.resolve_path(PATH, call, existing_files=[ROOT, OUTSIDE]) == ambiguous(ROOT, OUTSIDE)

    @posix_only
    @pytest.mark.parametrize("form", ["Wrote {} today", '"{}"', "file://{}", "Made **{}**."])
    def test_printed_path_may_contain_spaces(self, scenario, form):
        file = "My Vault/year 2/lib/tax.py"
        actual = scenario.resolve_path(
            PATH, bash("./bake", result=form.format("{base}/" + file)), existing_files=["../" + file]
        )
        assert actual == resolved("../" + file)

    @pytest.mark.parametrize(
        "calls",
        [
            [bash("./bake", result="{base}/vault/lib/tax.py"), prompt("Next.")],
            [read("episode/notes.md", result="{base}/vault/lib/tax.py")],
            [bash("./bake", result="at {base}/vault/lib/vat.py:3")],
        ],
    )
    def test_text_that_does_not_count_as_printed(self, scenario, calls):
        assert scenario.resolve_path(PATH, *calls, existing_files=[OUTSIDE]) is None

    def test_printed_path_ranks_above_the_index(self, scenario):
        actual = scenario.resolve_path(
            PATH, bash("./bake", result="{base}/vault/lib/tax.py"), existing_files=[SHOP, OUTSIDE]
        )
        assert actual == ambiguous(OUTSIDE, SHOP)

    @pytest.mark.parametrize("prefix", ["https:/", "x", "tick\n" * 999 + "backup"], ids=["URL", "word", "cut"])
    def test_suffix_of_a_longer_path_is_not_printed(self, scenario, project, prefix):
        ending = f"{project.parent.as_posix().removeprefix(project.drive)}/vault/lib/tax.py\n"
        actual = scenario.resolve_path(
            PATH, bash("./bake", result=prefix + ending.ljust(hook.TEXT_EDGE_LENGTH)), existing_files=[OUTSIDE]
        )
        assert actual is None

    def test_path_is_found_in_an_accessed_directory_too_large_to_index(self, scenario, monkeypatch):
        monkeypatch.setattr(hook, "MAX_DIRECTORY_ENTRIES", 10)
        files = ["data/lib/tax.py", *(f"data/{number}" for number in range(11))]
        assert scenario.resolve_path(PATH, bash("ls data"), existing_files=files) == resolved("data/lib/tax.py")

    def test_path_is_found_in_an_added_directory(self, scenario):
        assert scenario.resolve_path(PATH, existing_files=[OUTSIDE], added_directories=["../vault"]) == resolved(
            OUTSIDE
        )

    def test_path_is_found_in_an_accessed_excluded_directory(self, scenario):
        file = "node_modules/p/lib/tax.py"
        assert scenario.resolve_path(PATH, read("node_modules/p/index.js"), existing_files=[file]) == resolved(file)

    @pytest.mark.parametrize("directory", ["..", "../home", "../home/.claude"])
    def test_project_ancestors_home_and_the_client_directory_are_not_searched(self, scenario, directory):
        actual = scenario.resolve_path(
            PATH,
            read(f"{directory}/x/y.md"),
            existing_files=[ROOT, f"{directory}/lib/tax.py"],
            added_directories=[directory],
        )
        assert actual == resolved(ROOT)

    def test_path_is_found_in_a_skill_directory(self, scenario):
        skill = "../home/.claude/skills/vat/"
        actual = scenario.resolve_path(PATH, read(skill + "SKILL.md"), existing_files=[skill + ROOT])
        assert actual == resolved(skill + ROOT)

    def test_project_parent_is_searched_only_without_other_candidates(self, scenario):
        assert scenario.resolve_path(PATH, existing_files=["../lib/tax.py"]) == resolved("../lib/tax.py")
        assert scenario.resolve_path(PATH, existing_files=[SHOP]) == resolved(SHOP)


class TestSingleCandidate:
    @pytest.mark.parametrize(
        "calls",
        [
            [bash(f"git rm -q {BLOG}")],
            [bash(f"git mv {BLOG} apps/blog/lib/vat.py")],
            [bash(f"Remove-Item {BLOG}")],
            [bash("cd apps/blog; rm lib/tax.py")],
            [bash('rm "$APP/lib/tax.py"')],
            [bash(f"rm {BLOG} && git commit -m 'Drop lib/tax.py'")],
            [bash(f"rm {BLOG}"), bash("git commit -m 'Drop lib/tax.py'")],
            [read(ROOT), read(BLOG)],
            [read(ROOT), mark_failed(edit(BLOG))],
            [bash(f"git rm {BLOG} && git status -s", f"D  {BLOG}\n M ../proj/{ROOT}")],
        ],
    )
    def test_ambiguous_if_the_newest_access_is_to_a_deleted_file(self, scenario, calls):
        assert scenario.resolve_path(PATH, *calls, existing_files=[ROOT, "apps/blog/"]) == ambiguous(ROOT)

    @pytest.mark.parametrize(
        "calls",
        [
            [read(BLOG), read(ROOT)],
            [bash(f"mkdir -p lib apps && git mv {BLOG} lib/tax.py")],
            [bash("rm -f lib/tax.py && ./bake")],
            [bash(f"mv {BLOG} draft.py && mv draft.py lib/tax.py")],
            [bash(f"rm -r dist && echo {BLOG}")],
            [bash(f"rm {BLOG} && ./bake -o ../proj/{ROOT}")],
            [bash(f"rm {BLOG} && ./bake", "Wrote {base}/proj/" + ROOT)],
            [bash("cd {base}/proj && rm -f lib/tax.py && ./bake")],
            [bash(f"docker run --rm linter {BLOG}")],
        ],
    )
    def test_resolved_if_no_same_named_file_was_deleted(self, scenario, calls):
        assert scenario.resolve_path(PATH, *calls, existing_files=[ROOT, "apps/blog/"]) == resolved(ROOT)

    def test_deleted_and_recreated_file_is_resolved(self, scenario):
        actual = scenario.resolve_path(
            PATH, bash("cd ../vault && rm -f lib/tax.py && ./bake"), existing_files=[OUTSIDE]
        )
        assert actual == resolved(OUTSIDE)

    def test_deleted_file_is_never_a_candidate(self, scenario):
        assert scenario.resolve_path(PATH, bash(f"rm {SHOP}")) is None

    def test_ambiguous_if_the_parent_directory_also_exists_in_a_search_root(self, scenario):
        assert scenario.resolve_path(PATH, existing_files=[SHOP, "lib/"]) == ambiguous(SHOP)

    @pytest.mark.parametrize("call", [read("apps/blog/lib/vat.py"), bash("rm apps/blog/lib/*.py")])
    def test_ambiguous_if_another_parent_directory_was_accessed(self, scenario, call):
        assert scenario.resolve_path(PATH, call, existing_files=[SHOP, "apps/blog/lib/"]) == ambiguous(SHOP)

    @pytest.mark.parametrize("directory", ["apps/blog", "apps/blog/lib"])
    def test_ambiguous_if_the_reply_names_another_parent_directory(self, scenario, directory):
        actual = scenario.resolve_path(
            PATH, existing_files=[SHOP, "apps/blog/lib/"], reply=f"{directory} needs `lib/tax.py`"
        )
        assert actual == ambiguous(SHOP)

    def test_access_to_the_candidates_own_directory_adds_no_ambiguity(self, scenario):
        assert scenario.resolve_path(PATH, read("apps/shop/lib/vat.py"), existing_files=[SHOP]) == resolved(SHOP)

    def test_printed_candidate_is_resolved_despite_another_parent_directory(self, scenario):
        actual = scenario.resolve_path(
            PATH, bash("./bake", result="{base}/proj/" + SHOP), existing_files=[SHOP, "lib/"]
        )
        assert actual == resolved(SHOP)


class TestBareFilenames:
    def test_single_file_is_resolved(self, scenario):
        assert scenario.resolve_path("tax.py", existing_files=[SHOP], reply="`tax.py:12`") == resolved(SHOP)

    @pytest.mark.parametrize("reply", ["In tax.py.", "**tax.py**", "| tax.py:3 |", "`wc -l tax.py`", "修改了tax.py的"])
    def test_prose_word_counts_if_accessed(self, scenario, reply):
        assert scenario.resolve_path("tax.py", existing_files=[SHOP], reply=reply) is None
        assert scenario.resolve_path("tax.py", read(SHOP), reply=reply) == resolved(SHOP)

    def test_prose_word_counts_if_in_a_search_root_printed_or_in_a_reply_directory(self, scenario):
        actual = scenario.resolve_path(
            "tax.py", bash("./bake", f"wrote {SHOP}"), existing_files=[SHOP], reply="**tax.py**"
        )
        assert actual == resolved(SHOP)
        assert scenario.resolve_path("tax.py", reply="**tax.py** in apps/shop/lib") == resolved(SHOP)
        assert scenario.resolve_path("tax.py", reply="**tax.py**", cwd="apps/shop/lib") == resolved(SHOP)

    def test_prose_word_in_a_search_root_still_has_other_candidates(self, scenario):
        actual = scenario.resolve_path("tax.py", existing_files=["tax.py", SHOP], reply="I changed the shop's tax.py.")
        assert actual == ambiguous(SHOP, "tax.py")

    def test_prose_word_needs_an_extension(self, scenario):
        actual = scenario.resolve_path(
            "Makefile", read("Makefile"), existing_files=["Makefile"], reply="The Makefile, **Makefile**."
        )
        assert actual is None

    def test_name_without_an_extension_is_not_looked_up_in_the_index(self, scenario):
        assert scenario.resolve_path("Makefile", existing_files=["apps/Makefile"]) is None
        assert scenario.resolve_path("Makefile", read("apps/Makefile")) == resolved("apps/Makefile")

    def test_executed_program_is_a_command_name(self, scenario):
        assert scenario.resolve_path("lint", bash("tools/bin/lint ."), existing_files=["tools/bin/lint"]) is None
        assert scenario.resolve_path("lint", bash("tools/bin/lint ."), cwd="tools/bin") == resolved("tools/bin/lint")
        actual = scenario.resolve_path("lint", read("tools/bin/lint"), bash("tools/bin/lint ."))
        assert actual == resolved("tools/bin/lint")

    @pytest.mark.parametrize(
        "call",
        [edit("../pad/run.py"), bash("python ../pad/run.py"), bash("bake ../pad"), bash("bake", "In {base}/pad")],
    )
    def test_unindexed_directory_of_the_current_turn_is_searched(self, scenario, call):
        actual = scenario.resolve_path("tax.py", call, existing_files=["../pad/run.py", "../pad/tax.py"])
        assert actual == resolved("../pad/tax.py")
        assert scenario.resolve_path("tax.py", call, prompt("Next.")) is None

    def test_unindexed_candidate_competes_with_the_project(self, scenario):
        assert scenario.resolve_path(
            "tax.py", edit("../pad/run.py"), existing_files=[SHOP, "../pad/tax.py"]
        ) == ambiguous("../pad/tax.py", SHOP)

    @pytest.mark.parametrize(
        "call",
        [read("../pad/run.py"), edit("../pad/deep/run.py"), bash("tox", "at {base}/pad/run.py:3"), bash("ls ..")],
    )
    def test_other_unindexed_directories_are_not_searched(self, scenario, call):
        actual = scenario.resolve_path(
            "tax.py", call, existing_files=["../pad/run.py", "../pad/tax.py", "../tax.py"], added_directories=["../pad"]
        )
        assert actual is None

    def test_printed_path_outside_the_project_is_found(self, scenario):
        actual = scenario.resolve_path(
            "tax.py", bash("./bake", result="{base}/vault/lib/tax.py"), existing_files=[OUTSIDE]
        )
        assert actual == resolved(OUTSIDE)

    def test_two_candidates_without_evidence(self, scenario):
        assert scenario.resolve_path("tax.py", existing_files=["tax.py", SHOP]) == ambiguous("tax.py", SHOP)

    def test_deleted_or_repeatedly_accessed_name(self, scenario):
        assert scenario.resolve_path("tax.py", bash(f"rm {BLOG}"), existing_files=[SHOP]) == ambiguous(SHOP)
        actual = scenario.resolve_path("tax.py", *map(read, [SHOP, ROOT]), existing_files=[ROOT])
        assert actual == ambiguous(ROOT, SHOP)
        actual = scenario.resolve_path("tax.py", *map(read, [SHOP, ROOT, BLOG]), existing_files=[BLOG])
        assert actual == ambiguous(ROOT, BLOG, SHOP)
        actual = scenario.resolve_path("tax.py", *map(read, [SHOP, ROOT, BLOG, OUTSIDE]), existing_files=[OUTSIDE])
        assert actual == ambiguous(ROOT, OUTSIDE, BLOG, SHOP)

    def test_many_printed_candidates(self, scenario):
        runs = [f"runs/{number}/tax.py" for number in range(4)]
        assert scenario.resolve_path("tax.py", bash("find", "\n".join(runs)), existing_files=runs) == ambiguous(
            "runs/3/tax.py", "runs/2/tax.py", "runs/1/tax.py", "runs/0/tax.py"
        )
        assert scenario.resolve_path("tax.py", bash("./bake", f"saved {runs[3]}")) == ambiguous(runs[3], *runs[:3])

    def test_name_never_matches_a_directory(self, scenario):
        assert scenario.resolve_path("chart.js", bash("ls chart.js"), existing_files=["chart.js/"]) is None

    def test_markdown_link_target_may_be_a_directory(self, scenario):
        assert scenario.resolve_path("episode", reply="[the clips](episode)") == resolved("episode")


class TestNoExtension:
    def test_path_in_prose_must_be_in_a_search_root(self, scenario):
        assert scenario.resolve_path("shop/lib", read(SHOP), existing_files=[SHOP], reply="the shop/lib split") is None
        assert scenario.resolve_path("apps/shop", reply="the apps/shop split") == resolved("apps/shop")

    def test_path_in_code_must_be_in_a_search_root_or_accessed(self, scenario):
        assert scenario.resolve_path("shop/lib", existing_files=[SHOP]) is None
        assert scenario.resolve_path("shop/lib", read(SHOP)) == resolved("apps/shop/lib")

    def test_path_of_an_executed_program_is_found(self, scenario):
        actual = scenario.resolve_path("bin/bake", bash("apps/bin/bake -v"), existing_files=["apps/bin/bake"])
        assert actual == resolved("apps/bin/bake")

    def test_trailing_slash_enables_the_index_search(self, scenario):
        assert scenario.resolve_path("shop/lib/", existing_files=[SHOP]) == resolved("apps/shop/lib")

    def test_repository_root_is_treated_as_a_slug_or_branch_name(self, scenario):
        actual = scenario.resolve_path(
            "fix/vat", edit("../trees/fix/vat/a.py"), existing_files=["../trees/fix/vat/.git"]
        )
        assert actual is None

    def test_long_extension_is_an_extension(self, scenario):
        file = "apps/ios/App.entitlements"
        assert scenario.resolve_path("ios/App.entitlements", existing_files=[file]) == resolved(file)

    def test_trailing_slash_does_not_match_a_file(self, scenario):
        assert scenario.resolve_path("lib/tax.py/", existing_files=[ROOT]) is None


class TestSingleComponentDirectories:
    def test_unchanged_directory_must_be_in_a_search_root(self, scenario):
        assert scenario.resolve_path("lib/", read(SHOP), existing_files=[SHOP]) is None

    def test_index_adds_no_candidates(self, scenario):
        assert scenario.resolve_path("lib/", existing_files=[ROOT, SHOP]) == resolved("lib")

    def test_reply_directory_adds_a_candidate_unless_it_is_the_longer_path(self, scenario):
        actual = scenario.resolve_path("lib/", existing_files=[ROOT, SHOP], reply="`apps/shop` and `lib/`")
        assert actual == ambiguous("apps/shop/lib", "lib")
        assert scenario.resolve_path("lib/", reply="`apps/shop/lib` and `lib/`") == resolved("lib")

    @pytest.mark.parametrize("path", ["lib/", "./lib/"])
    def test_accessed_directory_adds_a_candidate(self, scenario, path):
        actual = scenario.resolve_path(path, edit(SHOP), existing_files=[ROOT, SHOP])
        assert actual == ambiguous("lib", "apps/shop/lib")


def test_git_diff_prefix_needs_a_search_root_match(scenario):
    assert scenario.resolve_path("b/lib/tax.py", existing_files=[SHOP]) is None
    assert scenario.resolve_path("b/lib/tax.py", read(ROOT), existing_files=[ROOT]) == resolved(ROOT)


class TestDotsAndEllipses:
    def test_ellipsis_matches_directories(self, scenario):
        assert scenario.resolve_path("apps/…/tax.py", existing_files=[SHOP, BLOG]) == ambiguous(BLOG, SHOP)
        assert scenario.resolve_path("shop/.../tax.py") == resolved(SHOP)
        assert scenario.resolve_path(".../tax.py", read(SHOP)) == resolved(SHOP)

    def test_dot_slash_path_is_not_looked_up_in_the_index(self, scenario):
        assert scenario.resolve_path("./lib/tax.py", bash("ls apps/shop"), existing_files=[SHOP]) is None
        assert scenario.resolve_path("./lib/tax.py", existing_files=[ROOT]) == resolved(ROOT)

    def test_dot_slash_path_may_be_an_edited_file_elsewhere(self, scenario):
        assert scenario.resolve_path("./lib/tax.py", edit(SHOP), existing_files=[ROOT, SHOP]) == resolved(SHOP)
        actual = scenario.resolve_path("./bake.sh", edit("x/bake.sh"), existing_files=["x/bake.sh"])
        assert actual == resolved("x/bake.sh")

    def test_directory_does_not_compete_with_a_file(self, scenario):
        actual = scenario.resolve_path("./bake.sh", bash("ls ../bake.sh"), existing_files=["bake.sh", "../bake.sh/"])
        assert actual == resolved("bake.sh")

    def test_parent_relative_path_starts_only_at_the_cwd(self, scenario):
        actual = scenario.resolve_path("../lib/tax.py", existing_files=[SHOP, "apps/shop/x/y/"], cwd="apps/shop/x")
        assert actual == resolved(SHOP)
        assert scenario.resolve_path("../lib/tax.py", cwd="apps/shop/x/y") is None

    def test_parent_relative_path_leaves_the_project_only_for_accessed_directories(self, scenario):
        assert scenario.resolve_path(OUTSIDE, existing_files=[OUTSIDE, "../notes.md"]) is None
        assert scenario.resolve_path("./" + OUTSIDE) is None
        assert scenario.resolve_path(OUTSIDE, read("../vault/README.md")) == resolved(OUTSIDE)
        assert scenario.resolve_path("../notes.md", read("../notes.md")) == resolved("../notes.md")

    def test_relative_import_is_skipped(self, scenario):
        actual = scenario.resolve_path(
            "./a.py", existing_files=["a.py", "x/a.py", "x/m.py"], reply="`x/m.py` loads `./a.py`"
        )
        assert actual is None
        actual = scenario.resolve_path("./b", existing_files=["b/", "x/b.ts", "x/m.ts"], reply="`x/m.ts` loads `./b`")
        assert actual is None
        assert scenario.resolve_path("./a.py", reply="`./a.py` is loaded by `m.py`") is None
        actual = scenario.resolve_path("./run.sh", existing_files=["run.sh"], reply="`x/m.py` passes `./run.sh`")
        assert actual == resolved("run.sh")

    def test_ambiguous_file_is_not_an_importer(self, scenario):
        files = ["run.sh", "x/run.sh", "x/u/m.py", "x/u/run.sh", "y/u/m.py"]
        actual = scenario.resolve_path("./run.sh", existing_files=files, reply="Run `./run.sh`, as `u/m.py` says.")
        assert actual == resolved("run.sh")


class TestBraces:
    def test_each_member_is_resolved_separately(self, scenario):
        files, reply = (
            ["lib/rate.py", SHOP, "apps/shop/lib/vat.py", "apps/blog/lib/vat.py"],
            "`lib/{rate, tax,vat,x}.py`",
        )
        assert scenario.resolve_path("lib/rate.py", existing_files=files, reply=reply) == resolved("lib/rate.py")
        assert scenario.resolve_path("lib/tax.py", reply=reply) == ambiguous(SHOP)
        actual = scenario.resolve_path("lib/vat.py", reply=reply)
        assert actual == ambiguous("apps/blog/lib/vat.py", "apps/shop/lib/vat.py")
        assert scenario.resolve_path("lib/x.py", reply=reply) is None

    def test_members_may_be_directories(self, scenario):
        scenario.create_files(SHOP, BLOG)
        assert scenario.get_outcomes("See apps/{shop,blog}/lib/tax.py.") == [resolved(SHOP), resolved(BLOG)]

    def test_only_the_first_brace_list_is_expanded(self, scenario):
        scenario.create_files(SHOP, BLOG)
        assert scenario.get_outcomes("`apps/{shop,blog}/lib/{tax,vat}.py`") == []


@pytest.mark.parametrize(
    ("written", "on_disk"),
    [("pics/At 9.41 AM.png", "pics/At 9.41\u202fAM.png"), ("\xe9t\xe9.md", "x/e\u0301te\u0301.md")],
)
def test_unicode_equivalent_names_match_and_the_stored_form_is_returned(scenario, written, on_disk):
    assert scenario.resolve_path(written, existing_files=[on_disk]) == resolved(on_disk)
    actual = scenario.resolve_path(written, read("../" + on_disk), existing_files=["../" + on_disk])
    assert actual == resolved("../" + on_disk)


def test_launch_directory_is_a_search_root(scenario, project, tmp_path):
    launch = create_files(tmp_path / "launch", "x/a.md", "x/b.md")
    scenario.create_files("x/a.md", "sub/")
    actual = scenario.get_block_outcomes(
        "x/a.md x/b.md", cwd=project / "sub", environment={"CLAUDE_PROJECT_DIR": str(launch)}
    )
    assert actual == {
        "x/a.md": ambiguous("../launch/x/a.md", "x/a.md"),
        "x/b.md": resolved(scenario.get_relative_path(launch / "x/b.md")),
    }


@posix_only
def test_two_paths_of_one_file_are_one_candidate(scenario, project, tmp_path):
    (tmp_path / "alias").symlink_to(project)
    transcript_path = write_transcript(tmp_path / "t.jsonl", read(tmp_path / "alias/episode/notes.md"))
    actual = scenario.get_block_outcomes("`episode/notes.md`", transcript_path=transcript_path)
    assert actual == {"episode/notes.md": resolved(scenario.get_relative_path(tmp_path / "alias/episode/notes.md"))}


@posix_only
@pytest.mark.parametrize("cwd", ["proj", "alias"])
def test_project_reached_through_a_symlink(scenario, project, tmp_path, cwd):
    (tmp_path / "alias").symlink_to(project)
    scenario.create_files(ROOT, SHOP)
    transcript_path = write_transcript(tmp_path / "t.jsonl", edit(project / SHOP))
    env = {"CLAUDE_PROJECT_DIR": str(tmp_path / "alias")}
    assert scenario.get_outcomes(
        "`lib/tax.py`", cwd=tmp_path / cwd, environment=env, transcript_path=transcript_path
    ) == [resolved(SHOP)]
    assert scenario.get_outcomes(
        f"`tax.py`, or `{SHOP}`", cwd=tmp_path / cwd, environment=env, transcript_path=transcript_path
    ) == [resolved(SHOP)]


def test_search_roots_without_a_repository_end_at_the_launch_directory(scenario, tmp_path):
    root = create_files(tmp_path, "x/a.md", "pkg/x/a.md", "pkg/src/")
    actual = scenario.get_block_outcomes(
        "./x/a.md", cwd=root / "pkg/src", environment={"CLAUDE_PROJECT_DIR": str(root)}
    )
    assert actual == {"./x/a.md": ambiguous("../pkg/x/a.md", "../x/a.md")}


def test_existing_path_outside_the_project_is_not_reported_missing(scenario):
    scenario.create_files(OUTSIDE)
    assert scenario.get_block_outcomes(f"`{OUTSIDE}`") == {}
