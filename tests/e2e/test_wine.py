"""Windows Python, under Wine."""

import json
import os
import re
import shutil
import subprocess
import time

import pytest
from support.files import SCRIPT, create_files
from support.process import (
    UTF8_BOM,
    encode_payload,
    find_hyperlinks,
    format_ambiguous_line,
    format_resolved_line,
    run_script,
    strip_escapes,
)
from support.settings import get_readme_settings, read_hooks
from support.transcript import bash, edit, format_timestamp, powershell, prompt, read, write_transcript

WINE = ("setarch", "--addr-no-randomize", "wine")  # see run_in_wine_environment, in .ci/run


@pytest.fixture(scope="module")
def python(find_program):
    return find_program("TEST_WINDOWS_PYTHON")


@pytest.fixture(scope="module")
def wine(python, tmp_path_factory):
    """Yield drive C: and a way to run the script in C:\\proj."""
    home = tmp_path_factory.mktemp("wine")
    env = {"PATH": os.defpath, "LANG": "C.UTF-8", "HOME": str(home), "WINEDEBUG": "-all"}
    env |= {"WINEDLLOVERRIDES": "mscoree,mshtml=", "CLAUDE_CONFIG_DIR": "C:\\config 文"}
    env |= {"CLAUDE_CODE_ENTRYPOINT": "cli", "WINEPATH": "Z:" + os.path.dirname(python)}
    subprocess.run([*WINE, "wineboot", "-i"], env=env, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    drive = create_files(
        home / ".wine/drive_c", "proj/scripts/check.py", "proj/a/u/d.ts", "proj/b/u/d.ts", "proj/c/é/文.md"
    )
    shutil.copy(SCRIPT, drive)

    def call(*arguments, stdin=b"", script=f"C:\\{SCRIPT.name}", **variables):
        launcher = (*WINE, python, "-I", "-S")
        return run_script(
            *arguments, stdin=stdin, env=env | variables, cwd=drive / "proj", script=script, python=launcher
        )

    yield drive, call
    subprocess.run(["wineserver", "-k"], env=env)  # only this prefix's own server


def test_selftest(wine):
    assert wine[1]("--selftest").stdout.strip() == "all self-tests passed"


def test_paths_have_windows_syntax(wine):
    drive, call = wine
    write_transcript(drive / "t.jsonl", read("c:/PROJ/b/u/d.ts"), read("C:/proj/scripts/check.py"))
    reply = "`scripts\\check.py` scripts/check.py. `é/文.md` `u/d.ts` `/scripts/check.py`"
    process = call(stdin=UTF8_BOM * 2 + encode_payload(reply, "C:\\proj", transcript_path="C:\\t.jsonl"))
    assert json.loads(process.stdout)["reason"].splitlines()[1:-1] == [
        format_resolved_line("scripts\\check.py", "C:\\proj\\scripts\\check.py"),
        format_resolved_line("scripts/check.py", "C:\\proj\\scripts\\check.py"),
        format_resolved_line("é/文.md", "C:\\proj\\c\\é\\文.md"),
        format_resolved_line("u/d.ts", "C:\\PROJ\\b\\u\\d.ts"),
    ]


@pytest.mark.parametrize(
    "calls",
    [
        [read("c:\\proj\\a\\u\\d.ts"), read("C:\\proj\\a\\u\\d.ts")],
        [read("C:\\PROJ\\A\\U\\D.TS")],
        [bash("cd /c/proj/a && cat u/d.ts")],
        [bash("Set-Location C:\\proj\\a; Get-Content u\\d.ts")],
    ],
)
def test_each_path_syntax_in_a_transcript_is_the_same_file(wine, calls):
    drive, call = wine
    write_transcript(drive / "t.jsonl", *calls)
    process = call(stdin=encode_payload("`u/d.ts`", "C:\\proj", transcript_path="C:\\t.jsonl"))
    assert json.loads(process.stdout)["reason"].splitlines()[1].lower() == format_resolved_line(
        "u/d.ts", "c:\\proj\\a\\u\\d.ts"
    )


@pytest.mark.parametrize("spelling", ["C:\\proj\\b\\u\\Übersicht.md", "b\\U\\üBERSICHT.MD"])
def test_non_ascii_letters_are_case_insensitive(wine, spelling):
    drive, call = wine
    create_files(drive, "proj/u/Übersicht.md", "proj/b/u/Übersicht.md")
    write_transcript(drive / "t.jsonl", edit(spelling))
    process = call(stdin=encode_payload("`u/Übersicht.md`", "C:\\proj", transcript_path="C:\\t.jsonl"))
    line = json.loads(process.stdout)["reason"].splitlines()[1]
    assert line.lower() == format_resolved_line("u/übersicht.md", "c:\\proj\\b\\u\\übersicht.md")


@pytest.mark.parametrize("printed", ["Wrote D.mp4 to C:\\My Out\\ep 1\\cut\\D.mp4.", "/c/My Out/ep 1"])
def test_printed_path_is_found_and_invalid_ones_are_skipped(wine, printed):
    drive, call = wine
    create_files(drive, "My Out/ep 1/cut/D.mp4")
    write_transcript(drive / "t.jsonl", bash("bake", printed), read("\0\\D.mp4"), bash("rm \ud800/cut/D.mp4"))
    process = call(stdin=encode_payload("`cut/D.mp4`", "C:\\proj", transcript_path="C:\\t.jsonl"))
    line = json.loads(process.stdout)["reason"].splitlines()[1]
    assert line.lower() == format_resolved_line("cut/d.mp4", "c:\\my out\\ep 1\\cut\\d.mp4")


def test_file_times_are_read(wine):
    drive, call = wine
    create_files(drive, "proj/takes/1/reel.mov")
    time.sleep(0.05)
    write_transcript(
        drive / "t.jsonl", prompt("Go.", timestamp=format_timestamp()), read("takes\\1\\reel.mov"), bash("bake")
    )
    time.sleep(0.05)
    create_files(drive, "proj/takes/2/reel.mov")
    process = call("--bare-names", stdin=encode_payload("`reel.mov`", "C:\\proj", transcript_path="C:\\t.jsonl"))
    line = json.loads(process.stdout)["reason"].splitlines()[1]
    assert line == format_ambiguous_line("reel.mov", "C:\\proj\\takes\\2\\reel.mov", "C:\\proj\\takes\\1\\reel.mov")


PROFILE = "C:\\People\\Ann Lee"
TEMP = PROFILE + "\\Temp"


@pytest.fixture
def run_windows_turn(wine):
    """A function that returns the note's lines after one call that creates the `new` files. PROFILE has a space."""
    drive, _ = wine
    # Wine sets these variables itself, over any that it is given.
    settings = {"TEMP": TEMP, "USERPROFILE": PROFILE}
    launcher_source = (
        f"import os, runpy; os.environ.update({settings!r}); runpy.run_path('C:/{SCRIPT.name}', None, '__main__')"
    )
    (drive / "as_ann.py").write_text(launcher_source)

    def run_windows_turn(reply, call, new=(), cwd="C:\\proj"):
        create_files(drive, "proj/cuts/teaser.mp4", "People/Ann Lee/Temp/")
        time.sleep(0.05)
        write_transcript(drive / "t.jsonl", prompt("Go.", timestamp=format_timestamp()), call)
        time.sleep(0.05)
        create_files(drive, *new)
        process = wine[1](
            "--live", stdin=encode_payload(reply, cwd, transcript_path="C:\\t.jsonl"), script="C:\\as_ann.py"
        )
        for name in new:
            (drive / name).unlink()
        return strip_escapes(json.loads(process.stdout)["systemMessage"]).splitlines()[1:]

    return run_windows_turn


@pytest.mark.parametrize(
    "call",
    [
        bash("ffmpeg -i cuts/teaser.mp4 /tmp/teaser.mp4"),
        bash("cp cuts/teaser.mp4 /tmp"),
        bash('ffmpeg -i cuts/teaser.mp4 "$TEMP/teaser.mp4"'),
        bash('cp cuts/teaser.mp4 "$USERPROFILE/Temp/"'),
        bash('cp cuts/teaser.mp4 "/c/People/Ann Lee/Temp"'),
        powershell("ffmpeg -i cuts\\teaser.mp4 $env:TEMP\\teaser.mp4"),
        powershell("Copy-Item cuts\\teaser.mp4 $env:temp"),
    ],
    ids=lambda call: call["input"]["command"],
)
def test_file_in_the_temporary_directory_ranks_above_its_source(run_windows_turn, call):
    lines = run_windows_turn("`teaser.mp4`", call, new=["People/Ann Lee/Temp/teaser.mp4"])
    assert lines == ["teaser.mp4 could be", f"  {TEMP}\\teaser.mp4", "  C:\\proj\\cuts\\teaser.mp4"]


@pytest.mark.parametrize("path", ["%TEMP%\\x.log", "/tmp/x.log", "$env:USERPROFILE\\Temp\\x.log"])
def test_reply_path_in_the_temporary_directory_is_expanded(run_windows_turn, path):
    assert run_windows_turn(f"See `{path}`.", bash("ls"), new=["People/Ann Lee/Temp/x.log"]) == [f"{TEMP}\\x.log"]


def test_copy_to_a_unc_path_is_ambiguous(run_windows_turn):
    lines = run_windows_turn("`teaser.mp4`", powershell("Copy-Item cuts\\teaser.mp4 \\\\nas\\video"))
    assert lines == ["teaser.mp4 could be", "  C:\\proj\\cuts\\teaser.mp4", "(+ possibly a file that was not found)"]


def test_move_to_a_directory_with_a_trailing_backslash(wine, run_windows_turn):
    (wine[0].parent / "dosdevices/d:").symlink_to(create_files(wine[0], "d/Archive/a.mp4", "proj/old/a.mp4") / "d")
    assert run_windows_turn("`a.mp4`", powershell("Move-Item a.mp4 D:\\Archive\\ -Force")) == ["D:\\Archive\\a.mp4"]


def test_drive_letter_is_uppercase(run_windows_turn):
    lines = run_windows_turn("`teaser.mp4` `check.py`", bash("play /c/proj/cuts/teaser.mp4"), cwd="c:\\proj")
    assert lines == ["C:\\proj\\cuts\\teaser.mp4", "C:\\proj\\scripts\\check.py"]


def test_url_has_the_drive_and_unencoded_letters(wine):
    create_files(wine[0], "proj/José #1/é/文字.md")
    formatted = json.loads(wine[1]("--live", stdin=encode_payload("`É/文字.MD:3`", "C:\\proj")).stdout)["systemMessage"]
    assert find_hyperlinks(formatted) == [
        ("file:///C:/proj/José%20%231/é/文字.md", "C:\\proj\\José #1\\\x1b[1mé\\文字.md\x1b[22m:3")
    ]


def test_executable_links_to_its_parent_directory(wine):
    drive, call = wine
    programs = [f"tools/a.{kind}" for kind in "py PYW sh Js vbs bat cmd exe ps1 lnk url msi reg jar".split()]
    create_files(drive / "proj", *programs, "tools/a.md", "tools/a.ts", "tools/b.py")
    reply = " ".join(f"`{name}`" for name in [*programs, "tools/b.py.", "tools/", "tools/a.md", "tools/a.ts"])

    def urls(**variables):
        formatted = json.loads(call("--live", stdin=encode_payload(reply, "C:\\proj"), **variables).stdout)[
            "systemMessage"
        ]
        return [url for url, _ in find_hyperlinks(formatted)]

    directory = "file:///C:/proj/tools/"
    assert urls(WSL_DISTRO_NAME="Debian") == [directory] * (len(programs) + 2) + [
        directory + "a.md",
        directory + "a.ts",
    ]
    assert urls(FULL_PATH_HOOK_LINK="vscode://file{path}")[0] == "vscode://file/C:/proj/tools/a.py"


def test_registrations_equal_the_readme_entries(wine):
    written = []
    for options in ([], ["--live"]):
        wine[1]("--install", *options, CLAUDE_CONFIG_DIR="C:\\Users\\you\\.claude")
        written.append(json.loads((wine[0] / "users/you/.claude/settings.json").read_text()))
    assert written == [get_readme_settings("C:/", is_live) for is_live in (False, True)]


@pytest.mark.parametrize("directory", ["my config", "it's", "$x", "it's a $x `t é"])
@pytest.mark.parametrize("on_path", [True, False])
def test_hook_command_runs_in_bash_and_powershell(wine, python, find_program, env, home, project, directory, on_path):
    """The shells are those of Linux, so each drive is a directory here, with Linux's Python in place of python.exe."""
    drive, call = wine
    variables = {"CLAUDE_CONFIG_DIR": f"C:\\{directory}"} | ({} if on_path else {"WINEPATH": ""})
    assert [call(command_arguments, **variables).returncode for command_arguments in ("--install", "--doctor")] == [
        0,
        0,
    ]
    command = read_hooks(drive / directory / "settings.json")[0]["command"]
    (home / "c").symlink_to(drive)
    substitute = home / "bin/python" if on_path else home / ("z" + python)
    substitute.parent.mkdir(parents=True, exist_ok=True)
    substitute.symlink_to(home / "bin/python3")
    command = re.sub("([CZ]):/", lambda found: f"{home}/{found[1].lower()}/", command)
    env |= {"PATH": f"{env['PATH']}:{os.defpath}", "POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    for shell in (
        [find_program("TEST_PWSH", "pwsh"), "-NoProfile", "-Command"],
        [find_program("TEST_BASH", "bash"), "-c"],
    ):
        response = subprocess.check_output(
            [*shell, command], input=encode_payload("`episode/notes.md`", project), env=env
        )
        assert format_resolved_line("episode/notes.md", project / "episode/notes.md") in response.decode()


@pytest.mark.parametrize(
    ("scope", "name"),
    [
        ("user", "config 文/settings.json"),
        ("project", "proj/.claude/settings.json"),
        ("local", "proj/.claude/settings.local.json"),
    ],
)
def test_install_doctor_and_uninstall(wine, scope, name):
    drive, call = wine
    before = UTF8_BOM + '{\r\n    "name": "文"\r\n}\r\n'.encode()
    (create_files(drive, name) / name).write_bytes(before)
    commands = (["--install", scope, "--live"], ["--doctor"], ["--uninstall", scope], ["--doctor"])
    assert [call(*command_arguments).returncode for command_arguments in commands] == [0, 0, 0, 1]
    assert (drive / name).read_bytes() == before
