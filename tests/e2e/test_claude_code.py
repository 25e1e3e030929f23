"""The real Claude Code client, against a scripted model."""

import json
import re
import shutil
import time

import pytest
from support.files import EPISODE_FILES, REPOSITORY, SCRIPT, SIX_FILES_REPLY, create_files, run_git
from support.mock_api import create_client_environment, run_and_capture, run_client, serve_mock_api, tool_use
from support.process import create_environment, format_resolved_line, run_script
from support.terminal import TURN_END_MARKER, start_claude_terminal

SECOND = "Still short: `episode/notes.md`"
TABLE = "Done:\n\n| File | State |\n|---|---|\n" + "".join(f"| `episode/{name}` | ready |\n" for name in EPISODE_FILES)


@pytest.fixture
def claude(find_client):
    return find_client("TEST_CLAUDE")


def allow_tools(tool_name):
    """Return the arguments that allow `tool_name`. Auto mode would query a server that the mock lacks."""
    return "--permission-mode=default", f"--allowedTools={tool_name}"


def assert_blocked_once(claude, home, project, *arguments, cwd=None):
    printed, requests = run_client(
        claude, home, cwd or project, [SIX_FILES_REPLY, SECOND], *arguments, FULL_PATH_HOOK="on"
    )
    assert (printed.strip(), len(requests)) == (SECOND, 2)
    for name in EPISODE_FILES:
        assert format_resolved_line(f"episode/{name}", project / "episode" / name) in json.dumps(
            requests[1], ensure_ascii=False
        )


@pytest.mark.parametrize("options", [[], ["--live"]])
def test_print_mode_is_not_blocked_unless_forced(claude, home, env, project, options):
    run_script("--install", *options, env=env)
    printed, requests = run_client(claude, home, project, [SIX_FILES_REPLY, SECOND], "--max-turns", "1")
    assert (printed.strip(), len(requests)) == (SIX_FILES_REPLY.strip(), 1)
    assert_blocked_once(claude, home, project)


def test_project_settings_disable_a_user_scope_hook(claude, home, env, project):
    run_script("--install", env=env)
    assert_blocked_once(claude, home, project)
    create_files(project, ".claude/")
    (project / ".claude/settings.local.json").write_text('{"env": {"FULL_PATH_HOOK": "off"}}')
    printed, requests = run_client(claude, home, project, [SIX_FILES_REPLY, SECOND], FULL_PATH_HOOK="on")
    assert (printed.strip(), len(requests)) == (SIX_FILES_REPLY.strip(), 1)


def test_linux_demo_blocks(claude, home):
    names = re.search("&& touch (.*)", (REPOSITORY / "linux-demo/Dockerfile").read_text())[1].split()
    create_files(home, ".claude/hooks/", *(f"proj/episode/{name}" for name in names))
    shutil.copy(SCRIPT, home / ".claude/hooks")
    shutil.copy(REPOSITORY / "linux-demo/settings.json", home / ".claude")
    with (
        serve_mock_api([SIX_FILES_REPLY, SECOND]) as api,
        start_claude_terminal(claude, home, home / "proj", api.url) as terminal,
    ):
        terminal.submit_prompt("Go.")
        terminal.wait_for("Still short")
    assert format_resolved_line("episode/cover.png", home / "proj/episode/cover.png") in json.dumps(api.requests[1])


@pytest.mark.parametrize("scope", ["user", "project", "local"])
def test_install_from_a_directory_with_special_characters(claude, tmp_path, project, scope):
    home = create_files(tmp_path / "it's a $HOME é", "clone/")
    project = project.rename(home / "proj")
    script = shutil.copy(SCRIPT, home / "clone")
    assert run_script("--install", scope, script=script, env=create_environment(home), cwd=project).returncode == 0
    shutil.rmtree(home / "clone")
    assert_blocked_once(claude, home, project)


def test_local_install_from_a_worktree_subdirectory_covers_the_repository(claude, home, env, project):
    run_git(project, "init", "add .", "commit -m start", "worktree add ../tree")
    tree = project.parent / "tree"
    run_script("--install", "local", env=env, cwd=tree / "episode")
    assert_blocked_once(claude, home, project, cwd=project / "episode")
    assert_blocked_once(claude, home, tree)


@pytest.mark.parametrize("access_method", ["file tool", "command", "subagent"])
def test_real_transcript_disambiguates_two_candidates(claude, home, env, project, access_method):
    create_files(project, "a/u/d.ts", "b/u/d.ts")
    run_script("--install", env=env)
    read = tool_use("Read", file_path=str(project / "b/u/d.ts"))
    calls = {
        "file tool": [read],
        "command": [tool_use("Bash", command="(cd b && touch u/d.ts)")],
        "subagent": [tool_use("Agent", description="Look", prompt="Look.", run_in_background=False), read, "Seen."],
    }
    replies = [*calls[access_method], "See `u/d.ts`.", SECOND]
    requests = run_client(claude, home, project, replies, "--allowedTools=Bash,Agent", FULL_PATH_HOOK="on")[1]
    assert format_resolved_line("u/d.ts", project / "b/u/d.ts") in json.dumps(requests[-1])


def test_printed_absolute_path_is_resolved(claude, home, env, project):
    out = project.parent / "renders/week 9/cut"
    (project / "bake.sh").write_text(f"mkdir -p '{out}' && touch '{out}/final.mp4' && echo 'Wrote {out}/final.mp4'")
    run_script("--install", "--live", env=env)
    replies = [tool_use("Bash", command="sh bake.sh"), "It is in `cut/final.mp4`."]
    with (
        serve_mock_api(replies) as api,
        start_claude_terminal(claude, home, project, api.url, *allow_tools("Bash")) as terminal,
    ):
        terminal.submit_prompt("Go.")
        terminal.wait_for(TURN_END_MARKER)
        assert str(out / "final.mp4") in terminal.capture_lines()


def test_edit_in_the_second_turn_outranks_the_first_turn(claude, home, env, project):
    first, second = project / "a/u/d.ts", project / "b/u/d.ts"
    run_script("--install", "--live", env=env)
    replies = [tool_use("Write", file_path=str(first), content="1"), "First `d.ts`."]
    replies += [tool_use("Write", file_path=str(second), content="2"), "Second `d.ts`."]
    with (
        serve_mock_api(replies) as api,
        start_claude_terminal(claude, home, project, api.url, *allow_tools("Write")) as terminal,
    ):
        terminal.submit_prompt("Go.")
        terminal.wait_for(TURN_END_MARKER)
        terminal.submit_prompt("Once more.")
        terminal.wait_for(TURN_END_MARKER, after="Second")
        assert [line for line in terminal.capture_lines() if line.startswith(str(project) + "/")] == [
            str(first),
            str(second),
        ]
        assert "could be" not in terminal.capture_screen()


def get_note_paths(claude, home, project, replies, prompt, *tools):
    """Return the absolute paths and the "could be" lines of the note under the last of `replies`."""
    run_script("--install", "--live", env=create_environment(home))
    with (
        serve_mock_api(replies) as api,
        start_claude_terminal(claude, home, project, api.url, *allow_tools(",".join(tools))) as screen,
    ):
        screen.submit_prompt(prompt)
        screen.wait_for("Full paths:", after="Finally")
        screen.wait_for(TURN_END_MARKER, after="Finally")
        note_lines = screen.capture_screen().rpartition("Full paths:")[2].split("\n")
    return [line.strip() for line in note_lines if line.strip().startswith("/") or "could be" in line]


def test_at_sign_mentions_are_evidence(claude, home, project):
    """The client has a different record type for each of the first three, and none for a video."""
    contents = {"d.ts": b"one line", "big.csv": b"a,b\n" * 400_000, "big.pdf": b"%PDF-1.4\n" * 400_000, "x.mp4": b"\0"}
    for name, content in contents.items():
        (create_files(project, f"a/{name}", "b/") / "b" / name).write_bytes(content)
    reply = "Finally: " + " ".join(f"`{name}`" for name in contents)
    prompt = "See " + " ".join(f"@b/{name}" for name in contents) + " now"
    expected = [str(project / "b" / name) for name in contents]
    assert get_note_paths(claude, home, project, [reply], prompt, "Read") == expected


def test_edit_still_counts_after_a_task_notification(claude, home, project):
    (create_files(project, "a/u/d.ts") / "a/u/d.ts").write_text("one line")
    replies = [
        tool_use("Write", file_path=str(project / "b/u/d.ts"), content="new"),
        tool_use("Read", file_path=str(project / "a/u/d.ts")),
        tool_use("Bash", command="sleep 3", run_in_background=True),
        "It is running.",
        "Finally, `u/d.ts` passes.",
    ]
    assert get_note_paths(claude, home, project, replies, "Go.", "Write", "Bash") == [str(project / "b/u/d.ts")]


def test_path_after_40_kb_of_output_is_resolved(claude, home, project):
    film = create_files(project.parent, "renders/film.mp4") / "renders/film.mp4"
    (project / "bake.sh").write_text(f"yes 'frame done' | head -c 40000; echo; echo 'Wrote {film}'")
    replies = [tool_use("Bash", command="sh bake.sh"), "Finally: **film.mp4**"]
    assert get_note_paths(claude, home, project, replies, "Go.", "Bash") == [str(film)]


def test_file_read_before_entering_a_worktree_maps_to_the_worktree(claude, home, project):
    (create_files(project, "deep/u/d.ts") / "deep/u/d.ts").write_text("one line")
    run_git(project, "init", "add .", "commit -m start")
    replies = [
        tool_use("Read", file_path=str(project / "deep/u/d.ts")),
        tool_use("EnterWorktree", name="fix"),
        "Finally, look at `d.ts`.",
    ]
    actual = get_note_paths(claude, home, project, replies, "Go.", "EnterWorktree")
    assert actual == [str(project / ".claude/worktrees/fix/deep/u/d.ts")]


def test_files_that_commands_edit_render_move_and_save(claude, home, env, project, settings_path):
    create_files(project, "tax.py", "shop/tax.py", "drafts/reel.mov", "clip.mp4", "old/clip.mp4", "../sent/", "out/")
    (project / "shop/tax.py").write_text("rate = 19\n")
    (project / "bake.sh").write_text("echo new > out/reel.mov")
    run_git(project, "init", "add .", "commit -m start")
    settings_path.write_text('{"bashEditDiffEnabled": true}')
    run_script("--install", "--live", env=env)
    turns = [
        ("sed -i s/19/20/ shop/tax.py", "First: `tax.py`", ["shop/tax.py"]),
        ("sh bake.sh", "Second: reel.mov", ["out/reel.mov"]),
        ("mv *.mp4 ../sent/", "Third: `clip.mp4`", ["../sent/clip.mp4", "old/clip.mp4"]),
        ("echo a,b > out/sums.csv", "Fourth: it is ready", ["out/sums.csv"]),
    ]
    replies = [each for command, reply, _ in turns for each in (tool_use("Bash", command=command), reply)]
    with (
        serve_mock_api(replies) as api,
        start_claude_terminal(claude, home, project, api.url, *allow_tools("Bash")) as terminal,
    ):
        for number, (_, reply, names) in enumerate(turns):
            terminal.submit_prompt(f"Step {number}.")
            terminal.wait_for(TURN_END_MARKER, after=reply.split()[0])
            lines = terminal.capture_screen().rpartition(reply.split()[0])[2].split()
            paths = [line for line in lines if line.startswith(str(project.parent))]
            assert paths == [str((project / name).resolve()) for name in names]
        assert "Stop says: Saved in this turn:" in terminal.capture_screen()


def test_shell_mode_command_belongs_to_the_current_turn(claude, home, env, project):
    create_files(project, "drafts/reel.mov", "out/")
    (project / "bake.sh").write_text("echo new > out/reel.mov; sleep 1")
    run_script("--install", "--live", env=env)
    with (
        serve_mock_api(["Now reel.mov is done."]) as api,
        start_claude_terminal(claude, home, project, api.url) as terminal,
    ):
        terminal.press_key("!")
        terminal.submit_prompt("sh bake.sh")
        terminal.wait_for(TURN_END_MARKER)
        lines = terminal.capture_screen().partition("Stop says: ")[2].split("\n")
    assert [line.strip() for line in lines[:3]] == ["Full paths:", str(project / "out/reel.mov"), ""]


def test_note_after_a_task_notification_lists_only_new_artifacts(claude, home, env, project):
    run_script("--install", "--live", env=env)
    replies = [
        tool_use("Bash", command="echo 1 > early.csv"),
        tool_use("Bash", command="sleep 4; echo 2 > late.csv", run_in_background=True),
        "It is running.",
        "Finally it is done.",
    ]
    with (
        serve_mock_api(replies) as api,
        start_claude_terminal(claude, home, project, api.url, *allow_tools("Bash")) as terminal,
    ):
        terminal.submit_prompt("Go.")
        terminal.wait_for(TURN_END_MARKER, after="Finally")
        paths = [line for line in terminal.capture_lines() if line.startswith(f"{project}/")]
    assert paths == [str(project / "early.csv"), str(project / "late.csv")]


@pytest.fixture
def plugin(tmp_path):
    shutil.copytree(REPOSITORY / ".claude-plugin", tmp_path / "plugin/.claude-plugin")
    shutil.copy(SCRIPT, tmp_path / "plugin")
    return tmp_path / "plugin"


def test_plugin_from_a_directory_shows_the_note(claude, home, project, plugin):
    assert "Validation passed" in run_and_capture(
        [claude, "plugin", "validate", REPOSITORY], project, create_client_environment(home, "")
    )
    with serve_mock_api([SIX_FILES_REPLY]) as api:
        with start_claude_terminal(claude, home, project, api.url, "--plugin-dir", plugin) as terminal:
            terminal.submit_prompt("Go.")
            terminal.wait_for(TURN_END_MARKER)
            assert (str(project / "episode/cover.png") in terminal.capture_lines(), len(api.requests)) == (True, 1)


@pytest.mark.parametrize("scope", ["user", "project"])
def test_plugin_from_its_marketplace(claude, home, env, project, plugin, scope):
    for command_arguments in (
        ["marketplace", "add", plugin],
        ["install", "stop-hook-full-path@stop-hook-full-path", "-s", scope],
    ):
        run_and_capture([claude, "plugin", *command_arguments], project, create_client_environment(home, ""))
    assert_blocked_once(claude, home, project)
    (home / "bin/claude").symlink_to(claude)
    doctor = run_script("--doctor", env=env, cwd=project)
    assert (doctor.returncode, "ok   the plugin Stop hook" in doctor.stdout) == (0, True)
    warning = run_script("--install", env=env, cwd=project).stdout.splitlines()[-1]
    assert "found 2 (user, plugin)" in warning
    run_and_capture(
        [claude, *re.search('run "claude (.+?)"', warning)[1].split()], project, create_client_environment(home, "")
    )
    assert run_script("--doctor", env=env, cwd=project).returncode == 0


def test_note_in_the_terminal(claude, home, env, project):
    def run_turn(**variables):
        """Return the lines of the reply and its note, and the raw output."""
        with (
            serve_mock_api([TABLE]) as api,
            start_claude_terminal(claude, home, project, api.url, **variables) as terminal,
        ):
            terminal.submit_prompt("Go.")
            terminal.wait_for(TURN_END_MARKER)
            screen = terminal.capture_screen()
        assert len(api.requests) == 1
        lines = screen[screen.index("Done:") : screen.index(TURN_END_MARKER)].splitlines()[:-1]
        return lines, terminal.read_raw_output()

    paths = [project / "episode" / name for name in EPISODE_FILES]
    reply = "\n".join(run_turn()[0]).rstrip().splitlines()
    run_script("--install", "--live", env=env)
    for variables in ({}, {"FORCE_HYPERLINK": "1"}):
        lines, raw_output = run_turn(**variables)
        assert lines[: len(reply)] == reply
        heading, *note_lines = [line.strip() for line in lines[len(reply) :] if line.strip()]
        assert (heading.endswith("Stop says: Full paths:"), note_lines) == (True, list(map(str, paths)))
        urls = set(re.findall("\x1b]8;[^;]*;(file:[^\a\x1b]+)", raw_output))
        assert urls == {path.as_uri() for path in paths if variables}
        assert re.search(f"{project}/(?:\x1b\\[[\\d;]+m)*\x1b\\[1m(?:\x1b\\[[\\d;]+m)*episode/cover.png", raw_output)
    with (
        serve_mock_api([]) as api,
        start_claude_terminal(claude, home, project, api.url, "--continue", "--verbose") as terminal,
    ):
        terminal.wait_for(str(paths[-1]))
        assert [line for line in terminal.capture_lines() if line.startswith(f"{project}/episode")] == note_lines


def capture_note(claude, home, project, *replies, **options):
    """Return the lines of the last reply's note, the URLs in the terminal's raw output, and that output."""
    run_script("--install", "--live", env=create_environment(home))
    arguments = allow_tools("Bash,Write")
    with serve_mock_api(replies) as api:
        with start_claude_terminal(
            claude, home, project, api.url, *arguments, FORCE_HYPERLINK="1", **options
        ) as terminal:
            terminal.submit_prompt("Go.")
            terminal.wait_for(TURN_END_MARKER)
            screen = terminal.capture_screen()
    lines = screen[screen.index("Stop says:") : screen.index(TURN_END_MARKER)].splitlines()[:-1]
    urls = set(re.findall("\x1b]8;[^;]*;(file:[^\a\x1b]+)", terminal.read_raw_output()))
    return [line.strip() for line in lines if line.strip()], urls, terminal.read_raw_output()


def test_apple_terminal_gets_bold_absolute_paths(claude, home, project):
    lines, urls, raw_output = capture_note(claude, home, project, "See `notes.md:3`.", TERM_PROGRAM="Apple_Terminal")
    assert (lines[1:], urls) == ([f"{project}/episode/notes.md:3"], set())
    assert f"{project}/episode/\x1b[1mnotes.md\x1b[22m:3" in raw_output


@pytest.mark.parametrize(("columns", "max_width"), [(80, 75), (160, 83)])
def test_vscode_plain_text_lines_do_not_wrap(claude, home, project, columns, max_width):
    """Each line has the maximum width; one more character makes it a hyperlink. An edit opens the side panel."""
    fitting_path = f"{'a' * 30}/{'b' * (max_width - 46)}/a.md"
    choices = [f"{name * 30}/{'e' * (max_width - 50)}/u/d.md" for name in "cd"]
    longer = f"{'f' * 30}/{'g' * (max_width - 45)}/f.md"
    run_git(create_files(project, fitting_path, *choices, longer), "init", "add .", "commit -m start")
    replies = tool_use("Write", file_path=str(project / "new.txt"), content="new"), "`a.md:3` `u/d.md:3` `f.md:3`"
    lines, urls, _ = capture_note(claude, home, project, *replies, columns=columns, TERM_PROGRAM="vscode")
    lines = [line.partition("\u2502")[0].strip() for line in lines]  # without the side panel
    expected_lines = [f"../proj/{fitting_path}:3", "u/d.md could be", *(f"../proj/{choice}:3" for choice in choices)]
    assert (len(expected_lines[0]), len(expected_lines[2])) == (max_width, max_width - 2)
    assert lines[lines.index(expected_lines[0]) :][:4] == expected_lines
    assert urls - {(project / "new.txt").as_uri()} == {(project / longer).as_uri()}


@pytest.mark.parametrize("columns", [80, 160])
def test_vscode_note_with_only_a_saved_artifact_has_the_base_directory(claude, home, project, columns):
    name = f"{'a' * 50}/sums.csv"
    replies = tool_use("Bash", command=f"mkdir {'a' * 50} && echo a,b > {name}"), "It is ready."
    lines, urls, _ = capture_note(claude, home, project, *replies, columns=columns, TERM_PROGRAM="vscode")
    assert (lines[-2:], urls) == (["Saved in this turn:", f"../proj/{name}"], set())
    assert f"{project}/:" in "".join(lines[:-2])


def test_note_for_25_files_fits_28_lines_with_absolute_hyperlinks(claude, home, project):
    names = [f"services/billing/invoices/handlers/step_{number}.ts" for number in range(25)]
    create_files(project, *names)
    reply = "".join(f"- `{name.rpartition('/')[2]}:12` is fine\n" for name in names)
    lines, urls, _ = capture_note(claude, home, project, reply, columns=80)
    assert len(lines) <= 28
    assert (f"{project}/:" in "".join(lines[:-25]), lines[-25:]) == (True, [f"{name}:12" for name in names])
    assert urls == {(project / name).as_uri() for name in names}


def test_note_appears_after_the_session_was_in_the_background(claude, home, env, project):
    run_script("--install", "--live", env=env)
    with serve_mock_api(["Hello.", "Now `episode/notes.md`."]) as api:
        try:
            with start_claude_terminal(claude, home, project, api.url) as terminal:
                terminal.submit_prompt("Go.")
                terminal.wait_for(TURN_END_MARKER)
                terminal.press_key("Left")
                terminal.wait_for("enter to return")
                terminal.press_key("Enter")
                terminal.wait_for(TURN_END_MARKER)
                terminal.submit_prompt("Once more.")
                terminal.wait_for(TURN_END_MARKER, after="Now")
                assert str(project / "episode/notes.md") in terminal.capture_lines()
        finally:  # the session in the background outlives its terminal; this stops only that of the test home
            run_and_capture([claude, "daemon", "stop", "--any"], project, create_client_environment(home, api.url))


@pytest.mark.parametrize("options", [[], ["--live"]])
def test_nested_print_mode_client_is_not_blocked(claude, home, env, project, options):
    run_script("--install", *options, env=env)
    nested = f"ANTHROPIC_API_KEY=dummy {claude} -p Inner. --output-format stream-json --verbose </dev/null >inner.jsonl"
    with serve_mock_api([tool_use("Bash", command=nested), SIX_FILES_REPLY, "All done."]) as api:
        with start_claude_terminal(claude, home, project, api.url, *allow_tools("Bash")) as terminal:
            terminal.submit_prompt("Go.")
            terminal.wait_for(TURN_END_MARKER)
    printed = (project / "inner.jsonl").read_text()
    assert (json.loads(printed.splitlines()[-1])["result"], len(api.requests)) == (SIX_FILES_REPLY, 3)
    assert "Full paths" not in printed


def test_failed_edit_is_not_an_edit(claude, home, project):
    """The client repeats each call, without its result, in an api-request-blob record."""
    for name in ("a/d.ts", "b/d.ts"):
        (create_files(project, name) / name).write_text("one line")
    replies = [
        tool_use("Read", file_path=str(project / "a/d.ts")),
        tool_use("Read", file_path=str(project / "b/d.ts")),
        tool_use("Edit", file_path=str(project / "b/d.ts"), old_string="missing", new_string="new"),
        "Finally, see `d.ts`.",
    ]
    lines = get_note_paths(claude, home, project, replies, "Go.", "Edit")
    assert lines == ["d.ts could be", str(project / "b/d.ts"), str(project / "a/d.ts")]


@pytest.mark.parametrize(("scope", "flag", "kind"), [("user", "--live", "note"), ("project", "--block", "block")])
def test_explain_as_a_shell_mode_command(claude, home, env, project, scope, flag, kind):
    run_script("--install", scope, flag, env=env, cwd=project)
    replies = ["See `episode/notes.md`.", *["Rewritten."] * (kind == "block"), "First answer.", "Second answer."]
    with serve_mock_api(replies) as api, start_claude_terminal(claude, home, project, api.url) as terminal:
        terminal.submit_prompt("Go.")
        terminal.wait_for(TURN_END_MARKER)
        for name in ("First", "Second"):
            terminal.press_key("!")
            terminal.submit_prompt(f"python3 {SCRIPT} --explain > {name}.txt")
            terminal.wait_for(TURN_END_MARKER, after=f"{name} answer")
            assert (project / f"{name}.txt").read_text().splitlines()[2:5] == [
                f"the hook ran on this reply, and the replay gives the same {kind}",
                "",
                "episode/notes.md  resolved (clear-leader)",
            ]
    assert f"gives the same {kind}" in run_script("--explain", env=env, cwd=project).stdout


def test_paths_resolve_in_the_new_repository_after_cd(claude, home, env, project):
    other = create_files(project.parent / "other", ".git/", "docs/notes.md")
    run_script("--install", "--live", env=env)
    with (
        serve_mock_api(["Finally, `notes.md`."] * 2) as api,
        start_claude_terminal(claude, home, project, api.url) as terminal,
    ):
        terminal.submit_prompt(f"/cd {other}")
        terminal.wait_for("Yes, move here")
        time.sleep(1)  # the dialog ignores earlier keys
        terminal.press_key("Down")
        terminal.press_key("Enter")
        time.sleep(2)
        terminal.submit_prompt("Go.")
        terminal.wait_for(TURN_END_MARKER, after="Finally")
        assert str(other / "docs/notes.md") in terminal.capture_lines()
