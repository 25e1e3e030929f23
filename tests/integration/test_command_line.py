"""The script as a process: input encodings, arguments, exit statuses and side effects."""

import json
import os
import random
import re
import subprocess
import sys

import pytest
from support.files import REPOSITORY, SCRIPT, create_files, posix_only
from support.process import TERMINAL, UTF8_BOM, assert_error, encode_payload, format_resolved_line, run_script

import stop_hook_full_path as hook


@pytest.mark.parametrize("marks", range(4))
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_any_encoding_and_bom_count_gives_one_ascii_line(project, env, marks, encoding):
    create_files(project, "é/文.md")
    text = json.dumps({"last_assistant_message": "`é/文.md`"}, ensure_ascii=False)
    process = run_script(stdin=("\ufeff" * marks + text + "\r\n").encode(encoding), env=env, cwd=project)
    assert (process.returncode, process.stderr, len(process.stdout.splitlines())) == (0, "", 1)
    assert json.loads(process.stdout)["reason"].splitlines()[1] == format_resolved_line("é/文.md", project / "é/文.md")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["", "\r\n"])
def test_complete_payload_is_answered_while_stdin_stays_open(project, env, encoding, ending):
    text = (
        encode_payload("{}" * 200_000 + " `episode/notes.md`", project).decode() + ending
    )  # many reads end in a brace
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, SCRIPT], env=env, **pipes) as process:
        process.stdin.write(text.encode(encoding))
        process.stdin.flush()
        assert process.wait(timeout=20) == 0
        assert json.loads(process.stdout.read())["decision"] == "block"


@pytest.mark.parametrize(
    ("fields", "extra"),
    [
        ({"last_assistant_message": "Done."}, {}),
        ({"last_assistant_message": None}, {}),
        ({}, {}),
        ({"last_assistant_message": "`a/b.md`", "stop_hook_active": True}, {}),
        ({"last_assistant_message": "`a/b.md`"}, {"FULL_PATH_HOOK": "off"}),
    ],
)
def test_nothing_to_report_prints_nothing(env, fields, extra):
    process = run_script(stdin=json.dumps(fields).encode(), env={**env, **extra})
    assert (process.returncode, process.stdout, process.stderr) == (0, "", "")


BAD_INPUT = {
    "empty": (b"", "empty"),
    "only marks": (UTF8_BOM * 2 + b"\r\n", "empty"),
    "cut short": (b'{"last_assistant_message": "`a/b', "Unterminated string"),
    "a list": (b"[]", "not a JSON object"),
    "a number for a reply": (b'{"last_assistant_message": 0}', '"last_assistant_message" must be str, not int'),
    "a list for cwd": (b'{"cwd": []}', '"cwd" must be str'),
    "text for the guard": (b'{"stop_hook_active": "false"}', '"stop_hook_active" must be bool'),
    "deep": (b"[" * 1_000_000, "nested too deeply"),
    "random": (random.Random(1).randbytes(999), "not JSON"),
    "a code page": ('{"a": "é"}'.encode("cp1252"), "not JSON in UTF-8 or UTF-16"),
    "too large": (b" " * (hook.MAX_PAYLOAD_BYTES + 1), "limit of 16 MB"),
}


@pytest.mark.parametrize("name", BAD_INPUT)
def test_invalid_payload_prints_one_error_line(env, name):
    data, cause = BAD_INPUT[name]
    assert_error(run_script(stdin=data, env=env), cause)


@pytest.mark.parametrize(
    "arguments",
    [
        *(["--nope"], ["x\ny"], ["user"], ["--install", "global"], ["--doctor", "--selftest"]),
        *(["--uninstall", "--live"], ["--doctor", "--strict"], ["--selftest", "--live"], ["--version", "user"]),
    ],
)
def test_invalid_argument_is_an_error(env, home, arguments):
    assert_error(run_script(*arguments, env=env), "unknown option")
    assert not (home / ".claude").exists()


def test_two_scopes_are_an_error(env):
    assert_error(run_script("--install", "user", "local", env=env), "one scope")


def test_unexpected_exception_prints_one_error_line(monkeypatch, capsys):
    monkeypatch.setattr(hook, "run_selftest", lambda _: 1 / 0)
    assert hook.main(["--selftest"]) == 1
    assert re.fullmatch(r"stop_hook_full_path.py: unexpected ZeroDivisionError.*\n", capsys.readouterr().err)


def test_captured_payloads(project):
    def read_fixture(name):
        text = (REPOSITORY / "tests/payloads" / name).read_text(encoding="utf-8")
        return text.replace("/home/dev/proj", project.as_posix()).replace("/home/dev/extra", extra.as_posix())

    extra = create_files(project.parent / "extra", "episode/b.md")
    create_files(project, "episode/a.md", "episode/x.md")
    stop = json.loads(read_fixture("stop.tui.json"))
    lines = hook.run_hook(json.dumps(stop).encode(), hook.parse_options([]), {})["reason"].splitlines()[1:-1]
    assert lines == [format_resolved_line("episode/a.md", project / "episode/a.md"), "- `episode/b.md` was not found"]
    (project / "t.jsonl").write_text(read_fixture("transcript.jsonl"), encoding="utf-8")
    stop["transcript_path"] = str(project / "t.jsonl")
    lines = hook.run_hook(json.dumps(stop).encode(), hook.parse_options([]), {})["reason"].splitlines()[1:-1]
    assert lines[1] == format_resolved_line("episode/b.md", extra / "episode/b.md")


def test_help_and_version(env):
    assert run_script("--help", env=env).stdout.startswith("usage:")
    assert run_script("--version", env=env).stdout.strip() == hook.__version__


@posix_only
def test_terminal_stdin_prints_the_usage(env):
    primary, secondary = os.openpty()
    with open(primary, "rb"), open(secondary, "rb") as terminal:
        output = subprocess.check_output([sys.executable, SCRIPT], stdin=terminal, env=env, timeout=20)
    assert output.startswith(b"usage:")


@pytest.mark.parametrize("options", [[], ["--live"]])
def test_hook_starts_no_process_and_opens_only_the_transcript(project, env, options):
    spy = (
        "import datetime, sys, urllib.parse, stop_hook_full_path as hook\n"
        "watched = ('open', 'subprocess.', 'os.system', 'os.exec', 'os.posix_spawn', 'socket.', 'import')\n"
        "sys.addaudithook(lambda event, args: event.startswith(watched) and print(args[0], file=sys.stderr))\n"
        f"hook.main({options})"
    )
    transcript_path = create_files(project, "t.jsonl") / "t.jsonl"
    data = encode_payload("`episode/notes.md` `u/d.ts`", project, transcript_path=str(transcript_path))
    process = run_script(
        script=spy, python=(sys.executable, "-S", "-c"), stdin=data, env=env | TERMINAL, cwd=REPOSITORY
    )
    assert "notes.md" in process.stdout
    assert [line for line in process.stderr.splitlines() if "encodings" not in line] == [str(transcript_path)]


def test_old_python_prints_the_required_version(find_program, env, project):
    process = run_script(python=(find_program("TEST_OLD_PYTHON"),), stdin=encode_payload("`a/b.md`", project), env=env)
    assert (process.returncode, process.stdout) == (1, "")
    assert "needs Python 3.15 or later" in process.stderr


@posix_only
def test_help_into_a_closed_pipe_prints_no_error(env):
    read_end, write_end = os.pipe()
    os.close(read_end)
    with open(write_end, "wb") as pipe:
        process = subprocess.run([sys.executable, SCRIPT, "--help"], stdout=pipe, stderr=subprocess.PIPE, env=env)
    assert (process.returncode, process.stderr) == (0, b"")
