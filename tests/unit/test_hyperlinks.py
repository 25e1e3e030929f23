"""The URLs of the note's hyperlinks. The Windows cases are in e2e/test_wine.py."""

import socket
from urllib.parse import quote

import pytest
from support.files import posix_only
from support.process import TERMINAL, assert_error, encode_payload, find_hyperlinks, run_script, strip_escapes

import stop_hook_full_path as hook

pytestmark = posix_only
WSL = {"WSL_DISTRO_NAME": "Debian"}
SSH = {"SSH_CONNECTION": "192.0.2.1 50000 192.0.2.2 22"}


def get_url(path, scenario, **env):
    (line,) = scenario.get_note_lines(f"`{path}`", environment=TERMINAL | env)
    return find_hyperlinks(line)[0][0]


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        *((name, name) for name in ("a b", "C#", "100%25", "é文😀", "{line}", "x:y?z;", "a\\b")),
        ("x\n(+9 more)", "x\\n(+9 more)"),
        ("\x1b]8;;evil\a\x9c\u202e", "\\x1b]8;;evil\\x07\\x9c\\u202e"),
    ],
)
def test_special_characters_are_encoded_in_the_url_and_escaped_in_the_text(scenario, project, name, shown):
    scenario.create_files(f"{name}/u/d.ts")
    (line,) = scenario.get_note_lines("`u/d.ts`", environment=TERMINAL)
    assert find_hyperlinks(line)[0][0] == (project / name / "u/d.ts").as_uri()
    assert strip_escapes(line) == f"{project}/{shown}/u/d.ts"


@pytest.mark.parametrize(
    "name", "A.app/ go.command go.DESKTOP v1.2.jar x.AppImage x.pkg .command A.class a.url".split()
)
def test_launchable_extension_links_to_the_parent_directory(scenario, project, name):
    scenario.create_files(f"tools/{name}")
    (line,) = scenario.get_note_lines(f"`tools/{name}`", environment=TERMINAL)
    assert find_hyperlinks(line)[0][0] == (project / "tools").as_uri()
    assert strip_escapes(line) == f"{project}/tools/{name}"


@pytest.mark.parametrize("mode", [0o744, 0o654, 0o645])
def test_execute_bit_links_to_the_parent_directory_except_under_wsl(scenario, project, mode):
    (project / "episode/notes.md").chmod(mode)
    assert get_url("episode/notes.md", scenario) == (project / "episode").as_uri()
    assert get_url("episode/notes.md", scenario, **WSL) == f"file://wsl$/Debian{project}/episode/notes.md"


def test_link_skips_enclosing_application_bundles(scenario, project):
    scenario.create_files("dist/A.app/B.app/go.command")
    assert get_url("B.app/go.command", scenario) == (project / "dist").as_uri()


@pytest.mark.parametrize("name", ["a.py", "a.SH", "a.Js", "a.bat", "a.exe", "a.ps1", "a.lnk", "a.msi", "a.py."])
def test_windows_executable_links_to_the_parent_directory_only_under_wsl(scenario, project, name):
    scenario.create_files(f"tools/{name}")
    assert get_url(f"tools/{name}", scenario) == (project / "tools" / name).as_uri()
    assert get_url(f"tools/{name}", scenario, **WSL) == f"file://wsl$/Debian{project}/tools/"


@pytest.mark.parametrize("name", ["three.js/", "py", "a.py.txt"])
def test_name_that_resembles_an_executable_links_to_itself(scenario, project, name):
    scenario.create_files(f"tools/{name}")
    assert get_url(f"tools/{name}", scenario, **WSL) == f"file://wsl$/Debian{project}/tools/{name}"


@pytest.mark.parametrize(("link", "target"), [("read.md", "go.command"), ("go.command", "read.md"), ("read.md", "go")])
def test_symlink_is_checked_by_its_name_and_its_target(scenario, project, link, target):
    scenario.create_files("docs/", f"tools/{target}")
    (project / "tools" / target).chmod(0o755 if target == "go" else 0o644)
    (project / "docs" / link).symlink_to(project / "tools" / target)
    assert get_url(f"docs/{link}", scenario) == (project / "docs").as_uri()


def test_editor_template_links_to_the_executable_but_a_file_template_does_not(scenario, project):
    scenario.create_files("tools/go.command")
    assert (
        get_url("tools/go.command", scenario, FULL_PATH_HOOK_LINK="ed://{path}") == f"ed://{project}/tools/go.command"
    )
    assert get_url("tools/go.command", scenario, FULL_PATH_HOOK_LINK="FILE://{path}") == f"FILE://{project}/tools"


def test_ssh_url_has_the_host_name(scenario, project):
    expected = f"file://{quote(socket.gethostname())}{project}/episode/notes.md"
    assert [get_url("episode/notes.md", scenario, **env) for env in (SSH, SSH | WSL)] == [expected] * 2


def test_wsl_file_url_keeps_non_ascii_letters_but_encodes_controls(scenario, project):
    scenario.create_files("José #\x9c/u/d.ts")
    assert get_url("u/d.ts", scenario, **WSL) == f"file://wsl$/Debian{project}/José%20%23%C2%9C/u/d.ts"
    assert "/Jos%C3%A9%20" in get_url("u/d.ts", scenario, FULL_PATH_HOOK_LINK="ed://{path}", **WSL)


@pytest.mark.parametrize(
    ("path", "env", "url"),
    [
        ("/mnt/d/My Clips/a.md", WSL, "file:///D:/My%20Clips/a.md"),
        ("/mnt/data/a.md", WSL, "file://wsl$/Debian/mnt/data/a.md"),
        ("/mnt/d/a.md", {}, "file:///mnt/d/a.md"),
    ],
)
def test_wsl_url_for_a_windows_drive(project, path, env, url):
    assert hook.HyperlinkFormatter(hook.Workspace(str(project), "", env)).format_url(path, "1", "1") == url


@pytest.mark.parametrize(
    ("template", "suffix", "url"),
    [
        ("vscode://file{path}:{line}", ":40-75", "vscode://file@:40"),
        ("vscode://file{path}:{line}:{column}", "", "vscode://file@:1:1"),
        ("x://{path}:{line}:{column}", ":12:3", "x://@:12:3"),
        ("x://{path}:{line}:{column}", "(88, 14)", "x://@:88:14"),
        ("x://{path}:{line}:{column}", "#L5C2-L9", "x://@:5:2"),
        ("file://{host}{path}", "", f"file://{quote(socket.gethostname())}@"),
        ("file://{wslprefix}{path}", "", "file://wsl$/My%20Linux@"),
        (" ", "", "file://wsl$/My%20Linux@"),
    ],
)
def test_template_placeholders_are_filled_in(scenario, project, template, suffix, url):
    env = {"FULL_PATH_HOOK_LINK": template, "WSL_DISTRO_NAME": "My Linux"}
    path = (project / "episode/notes.md").as_uri().removeprefix("file://")
    assert get_url(f"episode/notes.md{suffix}", scenario, **env) == url.replace("@", path)


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("vscode", "has no {path}"),
        ("x://{file}", "has {file}, which is not"),
        ("x://{path.__class__}", "has {path.__class__}, which is not"),
        ("x://{path}:{line", "has {line, which is not"),
        ("{path}:{line}", "URL scheme"),
        ("x://a b{path}", "a space"),
        ("x://\a{path}", "a control character"),
    ],
)
def test_invalid_template_prints_one_error_line(project, env, template, cause):
    env |= {**TERMINAL, "FULL_PATH_HOOK_LINK": template}
    assert_error(run_script("--live", stdin=encode_payload("`episode/notes.md`", project), env=env), cause)
