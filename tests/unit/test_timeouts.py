"""Timeouts on a slow disk. The clock is simulated: each file system call advances it by 20 ms."""

import os
import time
from contextlib import contextmanager

import pytest
from support.files import create_files
from support.process import TERMINAL
from support.transcript import bash, edit, format_timestamp, prompt, read, write_transcript

import stop_hook_full_path as hook


@pytest.fixture
def get_slow_note_lines(scenario, project, transcript_path, monkeypatch, env):
    """A function that returns the note's lines, and asserts that they took under ten simulated seconds.

    In a directory named "slow", each entry also takes 20 ms. The `new` files are written after the turn starts.
    """
    lookups, scandir = [], os.scandir

    @contextmanager
    def slow_scandir(path):
        with scandir(path) as scan:
            yield (lookups.append(path) or entry for entry in scan) if path.endswith("slow") else scan

    def get_slow_note_lines(reply, *calls, before=(), new=(), env=None):
        time.sleep(0.04)
        write_transcript(transcript_path, *before, prompt("Go.", timestamp=format_timestamp()), *calls, cwd=project)
        time.sleep(0.04)
        create_files(project, *new)
        monkeypatch.setattr(hook.time, "monotonic", lambda: len(lookups) * 0.02)
        for name, real in {"stat": os.stat, "lstat": os.lstat, "scandir": slow_scandir}.items():
            monkeypatch.setattr(
                os, name, lambda path, real=real, **options: lookups.append(path) or real(path, **options)
            )
        lines = scenario.get_note_lines(reply, environment=env)
        assert len(lookups) < 500
        return lines

    return get_slow_note_lines


def create_listing_calls(directory, name):
    return [bash("find", "".join(f"{directory}/{n}/{m}/{name}\n" for m in range(50))) for n in range(20)]


def test_edited_file_is_resolved_before_the_other_paths(project, get_slow_note_lines):
    create_files(project, "a/d.ts", "b/d.ts")
    reply = " ".join(f"`x{n}/index.ts`" for n in range(400)) + " `d.ts`"
    get_response_kind, rest = get_slow_note_lines(
        reply, edit("a/d.ts"), *create_listing_calls(project, "d.ts"), read("b/d.ts")
    )
    assert (get_response_kind, rest.endswith(" more)")) == (str(project / "a/d.ts"), True)


def test_slow_reference_leaves_time_for_the_others(project, get_slow_note_lines):
    create_files(project, "index.ts")
    lines = get_slow_note_lines(
        "`index.ts` `episode/notes.md`", *create_listing_calls(project, "index.ts"), read("episode/notes.md")
    )
    assert lines == [str(project / "episode/notes.md"), "(+1 more)"]


def test_long_listings_outside_do_not_displace_a_project_file(project, get_slow_note_lines):
    lines = get_slow_note_lines("`notes.md`", *create_listing_calls(project.parent / "data", "x.csv"))
    assert lines[:2] == ["notes.md could be", f"  {project / 'episode/notes.md'}"]


def test_many_project_arguments_do_not_displace_an_unindexed_directory(project, get_slow_note_lines):
    film = create_files(project.parent, "out/cut/film.mp4") / "out/cut/film.mp4"
    calls = bash("bake ../out"), bash("echo " + " ".join(f"x/{number}" for number in range(200)))
    assert get_slow_note_lines("`cut/film.mp4`", *calls)[:2] == ["cut/film.mp4 could be", f"  {film}"]


def test_current_turn_arguments_do_not_displace_an_earlier_unindexed_directory(project, get_slow_note_lines):
    film = create_files(project.parent, "out/cut/film.mp4") / "out/cut/film.mp4"
    words = bash("echo " + " ".join(map(str, range(100))))
    assert get_slow_note_lines("`cut/film.mp4`", words, before=[bash("bake ../out")]) == [str(film)]


@pytest.mark.parametrize("directory", ["out", "proj/vendor"])
@pytest.mark.parametrize("printed", ["All in {}", "Log: {}/a.log"])
def test_sixty_earlier_turns_do_not_displace_a_current_turn_directory(project, get_slow_note_lines, printed, directory):
    create_files(project, "drafts/cut.mp4")
    before = [arguments for n in range(60) for arguments in (prompt("Look."), bash(f"ls ../jobs/{n}"))]
    out = project.parent / directory
    lines = get_slow_note_lines(
        "`cut.mp4`", bash("./bake", printed.format(out)), before=before, new=[f"../{directory}/cut.mp4"]
    )
    assert lines == [str(out / "cut.mp4")]


def test_slow_unindexed_directory_leaves_time_for_the_next(project, get_slow_note_lines):
    create_files(project.parent, *(f"slow/{number}.png" for number in range(600)), "out/Final Cut.mp4")
    lines = get_slow_note_lines("Final Cut.mp4 and `notes.md`", bash("ls ../out"), bash("ls ../slow"))
    assert lines == [str(project.parent / "out/Final Cut.mp4"), str(project / "episode/notes.md")]


def test_slow_project_directory_is_still_searched_and_makes_paths_ambiguous(project, get_slow_note_lines):
    names = [f"slow/{number}.png" for number in range(600)]
    create_files(project, *names, "x/y/a.md")
    last = os.listdir(project / "slow")[-1]
    lines = get_slow_note_lines(f"`{last}` `y/a.md`")
    assert lines[1::3] == [f"  {project / 'slow' / last}", f"  {project / 'x/y/a.md'}"]


def test_slow_directory_does_not_displace_its_saved_artifact(project, get_slow_note_lines):
    create_files(project, *(f"slow/{number}.png" for number in range(600)))
    assert get_slow_note_lines("Ready.", bash("draw slow/new.png"), new=["slow/new.png"]) == [
        str(project / "slow/new.png")
    ]


@pytest.mark.parametrize(
    ("count", "offset_seconds", "is_resolved"), [(45, 60, False), (45, -999, True), (60, -999, False)]
)
def test_timeout_in_current_turn_subagents_makes_paths_ambiguous(
    project, transcript_path, get_slow_note_lines, monkeypatch, count, offset_seconds, is_resolved
):
    for number in range(count):
        agent = write_transcript(
            transcript_path.with_suffix("") / f"subagents/{number}.jsonl",
            bash("ls"),
            timestamp=format_timestamp(offset_seconds),
        )
        os.utime(agent, (time.time() + offset_seconds,) * 2)
    monkeypatch.setattr(
        os, "access", lambda path, _: os.stat(path) and os.lstat(path)
    )  # two slow calls per opened file
    assert (get_slow_note_lines("`episode/notes.md`") == [str(project / "episode/notes.md")]) == is_resolved


def test_many_files_in_the_reply_do_not_displace_a_reply_directory(project, get_slow_note_lines):
    create_files(project, "a/d.ts", "b/d.ts")
    reply = "`d.ts` " + " ".join(f"`x/{n}.ts`" for n in range(100)) + " in `b/`"
    assert get_slow_note_lines(reply)[:2] == ["d.ts could be", f"  {project / 'b/d.ts'}"]


def test_note_formatting_times_out_and_counts_the_rest(project, get_slow_note_lines):
    names = [f"../away/{number}/x/a.md" for number in range(300)]
    create_files(project, "a.md", *names)
    *lines, rest = get_slow_note_lines(
        " ".join(f"`{os.path.normpath(project / name)}`" for name in ["a.md", *names]), env=TERMINAL
    )
    assert (len(lines) > 10, rest) == (True, f"(+{301 - len(lines)} more)")


def test_saved_artifact_search_times_out(project, get_slow_note_lines):
    assert get_slow_note_lines("`episode/`", *create_listing_calls(project, "x.png")) == [
        str(project / "episode") + os.sep
    ]


def test_timeout_before_any_resolution_is_an_error(scenario, monkeypatch):
    monkeypatch.setattr(hook, "RESOLUTION_TIMEOUT_SECONDS", -1)
    with pytest.raises(hook.HookError, match="checked only in part: 1 "):
        scenario.get_note_lines("episode/notes.md")


def test_accessed_file_waits_only_briefly_for_the_index(project, get_slow_note_lines):
    create_files(project, *(f"p{number}/d.ts" for number in range(200)))
    assert get_slow_note_lines("`d.ts`", read("p7/d.ts")) == [str(project / "p7/d.ts")]
    assert hook.time.monotonic() < 1.5
