"""The user's settings file: no value is lost, and writes are atomic."""

import errno
import json
import os
import stat
import sys

import pytest
from support.files import SCRIPT, create_files, posix_only
from support.process import assert_error, run_script
from support.settings import read_hooks

import stop_hook_full_path as hook

OTHER = {"type": "command", "command": "say é"}
SETTINGS = {
    "z": "é",
    "hooks": {"Stop": [{"matcher": "", "hooks": [OTHER]}, {"hooks": []}], "Other": []},
    "a": [1.5, {}],
}
LAYOUTS = {
    "compact": lambda value: json.dumps(value, separators=(",", ":")),
    "one line": lambda value: json.dumps(value, ensure_ascii=False),
    "escapes": lambda value: json.dumps(value, indent=2) + "\n",
    "four spaces": lambda value: json.dumps(value, indent=4, ensure_ascii=False) + "\n\n",
    "tabs, CRLF, a mark": lambda value: "\ufeff" + json.dumps(value, indent="\t").replace("\n", "\r\n") + "\r\n",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_is_kept_and_uninstall_restores_every_byte(run_command, settings_path, layout):
    before = LAYOUTS[layout](SETTINGS).encode()
    settings_path.write_bytes(before)
    assert run_command("--install", "--live").returncode == 0
    assert settings_path.read_bytes() == LAYOUTS[layout](json.loads(settings_path.read_bytes())).encode()
    assert len(read_hooks(settings_path)) == 2
    run_command("--uninstall")
    assert settings_path.read_bytes() == before


def test_irregular_layout_keeps_its_values_and_their_order(run_command, settings_path):
    before = (
        '\n{ "n" : 1.50e3 , "s": "é\\u00e9\\/,:}\\ud800",\n\n  "big": 123456789012345678901234567890, "a": ["x"]\n}'
    )
    settings_path.write_bytes(before.encode())
    run_command("--install")
    run_command("--uninstall")
    assert list(json.loads(settings_path.read_bytes()).items()) == list(json.loads(before).items())


@pytest.mark.parametrize("before", ["", "\n", "{}", "\ufeff", '{"hooks": {"Stop": null}}'])
def test_empty_file_has_no_settings(run_command, settings_path, before):
    settings_path.write_bytes(before.encode())
    assert (run_command("--install").returncode, len(read_hooks(settings_path))) == (0, 1)


def test_unchanged_settings_are_not_written(run_command, settings_path):
    run_command("--uninstall")
    assert not settings_path.exists()
    run_command("--install")
    reformatted = settings_path.read_text().replace('"hooks": {', '"hooks"  :  {')
    settings_path.write_text(reformatted)
    assert ("nothing to change" in run_command("--install").stdout, settings_path.read_text()) == (True, reformatted)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{\n  // note\n  "a": 1}', "line 2 column 3"),
        (b'\n\n{"a" 1}', "line 3 column"),
        ("{}".encode("utf-16"), "UTF-8"),
        (b"[]", "make the outermost value an object"),
        (b'{"hooks": []}', "make hooks an object"),
        (b'{"hooks": {"Stop": {}}}', "make hooks.Stop a list"),
        (b'{"hooks": {"Stop": [{}, null]}}', "make hooks.Stop[1] an object"),
        (b'{"hooks": {"Stop": [{"hooks": {}}]}}', "make hooks.Stop[0].hooks a list"),
        (b'{"hooks": {"Stop": [{"hooks": [{}, "x"]}]}}', "make hooks.Stop[0].hooks[1] an object"),
        (b'{"hooks": {"Stop": [{"hooks": [{"command": []}]}]}}', "make hooks.Stop[0].hooks[0].command a string"),
        (b'{"hooks": {"Stop": [{"hooks": [{"args": "x"}]}]}}', "make hooks.Stop[0].hooks[0].args a list"),
        (b'{"env": {"k": "1", "k": "2"}}', '"k" twice'),
        (b'{"n": 1e999}', "1e999"),
        (b'{"n": 0.10000000000000000001}', "rounded"),
    ],
)
def test_invalid_or_lossy_file_is_left_unchanged(run_command, settings_path, content, cause):
    settings_path.write_bytes(content)
    assert_error(run_command("--install"), cause)
    assert (settings_path.read_bytes(), os.listdir(settings_path.parent)) == (content, ["settings.json"])


@pytest.mark.parametrize("arguments", [["--install", "--live"], ["--uninstall"]])
def test_read_only_file_is_an_error(run_command, settings_path, arguments):
    run_command("--install")
    before = settings_path.read_bytes()
    settings_path.chmod(0o444)
    assert_error(run_command(*arguments), "read-only")
    assert settings_path.read_bytes() == before


@posix_only
@pytest.mark.parametrize("foreign_path", [".claude/settings.json", ".claude/", ""])
def test_another_users_file_or_directory_is_an_error(run_command, home, foreign_path):
    if os.geteuid() != 0:
        pytest.skip("only root can change a file's owner")
    os.chown(create_files(home, foreign_path) / foreign_path, 54321, 54321)
    before = sorted(home.rglob("*"))
    assert_error(run_command("--install"), "belongs to another user")
    assert (sorted(home.rglob("*")), (home / foreign_path).stat().st_uid) == (before, 54321)


@posix_only
def test_symlink_and_mode_are_kept(run_command, settings_path, home):
    real = create_files(home, "dotfiles/claude.json") / "dotfiles/claude.json"
    real.chmod(0o640)
    settings_path.symlink_to(real)
    run_command("--install")
    assert (settings_path.is_symlink(), stat.S_IMODE(real.stat().st_mode), len(read_hooks(real))) == (True, 0o640, 1)


@posix_only
def test_temporary_file_is_private(settings_path, monkeypatch):
    modes = []
    monkeypatch.setattr(os, "fsync", lambda file: modes.append(stat.S_IMODE(os.fstat(file.fileno()).st_mode)))
    settings_path.write_text("{}")
    hook.write_atomically(settings_path, b'{"secret": 1}')
    assert modes == [0o600]


@posix_only
def test_full_disk_leaves_the_settings_intact(run_command, settings_path):
    import resource

    before = json.dumps({"big": "x" * 400_000})
    settings_path.write_text(before)
    process = run_command("--install", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000)))
    assert (process.returncode, "is unchanged" in process.stderr) == (1, True)
    assert (settings_path.read_text(), sorted(os.listdir(settings_path.parent))) == (before, ["hooks", "settings.json"])


def test_bind_mount_error_names_the_remedy(settings_path, monkeypatch):
    def raise_ebusy(*_):
        raise OSError(errno.EBUSY, "Device or resource busy")

    settings_path.write_text("{}")
    monkeypatch.setattr(type(settings_path), "replace", raise_ebusy)
    with pytest.raises(hook.HookError, match="is unchanged: it is a bind mount.*mount its directory instead"):
        hook.write_atomically(settings_path, b'{"a": 1}')
    assert (settings_path.read_text(), os.listdir(settings_path.parent)) == ("{}", ["settings.json"])


@pytest.mark.parametrize("writes", [0, 1])
def test_killed_install_leaves_the_settings_intact(settings_path, env, writes):
    settings_path.write_text('{"a": 1}')
    program = (
        f"import os, stop_hook_full_path as hook; fates = iter([id] * {writes} + [lambda _: os._exit(9)])\n"
        "os.fsync = lambda file: next(fates)(file); hook.main(['--install'])"
    )
    assert run_script(script=program, python=(sys.executable, "-c"), env=env, cwd=SCRIPT.parent).returncode == 9
    assert settings_path.read_text() == '{"a": 1}'


def test_hard_linked_file_is_an_error_and_stays_linked(run_command, settings_path, home):
    settings_path.write_text("{}")
    os.link(settings_path, home / "dotfile.json")
    assert_error(run_command("--install"), "hard link")
    assert (settings_path.read_text(), settings_path.samefile(home / "dotfile.json")) == ("{}", True)
