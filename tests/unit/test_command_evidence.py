"""Edits, copies, removals and remote commands, as they affect a resolution."""

import pytest
from support.files import posix_only
from support.scenario import ambiguous, case, parametrize_cases, resolved
from support.transcript import bash, edit, powershell, prompt, read, tool_call

ROOT, SHOP, BLOG = "tax.py", "shop/tax.py", "blog/tax.py"
ALL = [ROOT, SHOP, BLOG]


def bash_changing(command, *names):
    return bash(command, changed_files=["{base}/proj/" + name for name in names])


@parametrize_cases(
    case("sed", "`tax.py`", read(BLOG), bash_changing(f"sed -i 1d {SHOP}", SHOP), expected=[resolved(SHOP)]),
    case("after a cd", "`tax.py`", bash_changing("cd shop && cat >tax.py <<E\nE", SHOP), expected=[resolved(SHOP)]),
    case(
        "a script",
        "`tax.py`",
        bash_changing(f"python - <<E\nopen('./{SHOP}', 'w')\nE", SHOP),
        expected=[resolved(SHOP)],
    ),
    case("absolute path", "`tax.py`", bash_changing("tee {base}/proj/" + SHOP, SHOP), expected=[resolved(SHOP)]),
    case("parent-relative path", "`tax.py`", bash_changing(f"tee ../proj/{SHOP}", SHOP), expected=[resolved(SHOP)]),
    case(
        "one of two is named",
        "`tax.py`",
        bash_changing(f"git add {SHOP} && git pull", SHOP, BLOG),
        expected=[resolved(SHOP)],
    ),
    case("no changed files list", "`tax.py`", bash(f"sed -i 1d {SHOP}"), expected=[ambiguous(SHOP, ROOT)]),
    case(
        "an earlier turn",
        "`tax.py`",
        earlier_calls=[bash_changing(f"sed -i 1d {SHOP}", SHOP)],
        expected=[ambiguous(SHOP, ROOT)],
    ),
    case("not named", "`tax.py`", bash_changing("./generate", SHOP), expected=[ambiguous(SHOP, ROOT)]),
    case(
        "another candidate is named",
        "`tax.py`",
        bash_changing("fmt . && wc tax.py", SHOP),
        expected=[ambiguous(ROOT, SHOP)],
    ),
    case("a formatter", "`tax.py`", edit(BLOG), bash_changing("fmt .", *ALL), expected=[resolved(BLOG)]),
    case("a copy", "`tax.py`", bash_changing(f"cp {ROOT} {SHOP} && wc {SHOP}", SHOP), expected=[ambiguous(SHOP, ROOT)]),
)
def test_changed_file_that_an_argument_names_is_edited(scenario, turn, reply, calls, expected):
    assert scenario.resolve_reply(reply, *calls, existing_files=ALL, **turn) == expected


def test_stem_of_a_file_that_a_command_edited_is_a_known_basename(scenario):
    assert scenario.resolve_reply(
        "`TaxTable`", bash_changing("ed x/TaxTable.kt", "x/TaxTable.kt"), existing_files=["x/TaxTable.kt"]
    ) == [resolved("x/TaxTable.kt")]


@pytest.mark.parametrize("changed", ["tax.py", {"a": 1}, [None, 7, {}, [], "", "\0", "x" * 5000]])
def test_malformed_changed_files_list_is_ignored(scenario, changed):
    assert scenario.resolve_reply("`tax.py`", bash(f"sed -i 1d {SHOP}", changed_files=changed), existing_files=ALL) == [
        ambiguous(SHOP, ROOT)
    ]


@parametrize_cases(
    case(
        "no main agent access",
        "`tax.py`",
        earlier_calls=[edit(BLOG)],
        existing_files=[SHOP, BLOG],
        expected=[resolved(SHOP)],
    ),
    case("main agent edit", "`tax.py`", edit(BLOG), existing_files=ALL, expected=[ambiguous(BLOG, ROOT, SHOP)]),
    case("main agent read", "`tax.py`", read(BLOG), existing_files=[SHOP, BLOG], expected=[ambiguous(SHOP, BLOG)]),
    case("search root candidate", "`tax.py`", existing_files=ALL, expected=[ambiguous(ROOT, SHOP)]),
    case("no timestamps", "`tax.py`", edit(BLOG), existing_files=ALL, timestamp="", expected=[resolved(BLOG)]),
)
def test_subagent_edit_in_the_current_turn(scenario, turn, reply, calls, expected):
    assert scenario.resolve_reply(reply, *calls, subagent_calls=[read(ROOT), edit(SHOP)], **turn) == expected


@pytest.mark.parametrize(
    "word",
    [
        '~/Sync/"Job 4"/notes.md',
        "~/'Sync'/'Job 4/notes'.md",
        '"$HOME"/Sync/Job\\ 4/notes.md',
        '"${HOME}/Sync/Job 4"/notes.md',
        '--to=~/Sync/"Job 4/notes.md"',
        '"$env:USERPROFILE\\Sync\\Job 4\\notes.md"',
        'Path.home() / "Sync" / "Job 4" / "notes.md"',
        "open(pathlib.Path.home()/'Sync/Job 4'/'notes.md')",
        'os.path.join(os.path.expanduser("~"), "Sync/Job 4/notes.md")',
        "r'{base}/home/Sync/Job 4/notes.md'",
    ],
)
def test_shell_and_python_path_syntax(scenario, word):
    file = "../home/Sync/Job 4/notes.md"
    command = f"python - <<END\n{word}\nEND" if "(" in word or word.startswith("r'") else f"run {word}"
    assert scenario.resolve_reply("`notes.md`", bash(command), existing_files=[file]) == [resolved(file)]


@pytest.mark.parametrize("form", ["{}", "[link]({})", '{{"uri": "{}"}}'])
def test_file_url_is_decoded(scenario, project, form):
    file = "../Job 4/café menu.md"
    call = tool_call("mcp__doc__export", form.format((project / file).resolve().as_uri()))
    assert scenario.resolve_reply("`café menu.md`", call, existing_files=[file]) == [resolved(file)]


def test_git_diff_prefix_is_removed_from_printed_paths(scenario):
    assert scenario.resolve_reply("tax.py", bash("git diff", f"--- a/{SHOP}\n+++ b/{SHOP}"), existing_files=[SHOP]) == [
        resolved(SHOP)
    ]


class TestCopies:
    @pytest.mark.parametrize(
        "command",
        [
            f"cp {SHOP} ../out",
            f"cp -v {SHOP} a.txt ../out/ 2>log.txt",
            f"rsync -a {SHOP} ../out/ && echo done.txt",
            f'TO=../out; cp "{SHOP}" "$TO"',
            "Copy-Item shop\\tax.py -Destination ..\\out",
        ],
    )
    def test_copy_destination_is_a_candidate(self, scenario, command):
        turn = {"existing_files": [SHOP, "../out/tax.py"]}
        assert scenario.resolve_reply("`tax.py`", bash(command), **turn) == [ambiguous("../out/tax.py", SHOP)]
        assert scenario.resolve_reply("`tax.py`", earlier_calls=[bash(command)], **turn) == [
            ambiguous(SHOP, "../out/tax.py")
        ]

    @parametrize_cases(
        case(
            "mv",
            "`tax.py`",
            bash(f"mv {SHOP} ~/Desktop/"),
            existing_files=["../home/Desktop/tax.py"],
            expected=[resolved("../home/Desktop/tax.py")],
        ),
        case(
            "Move-Item",
            "`tax.py`",
            bash(f"Move-Item {SHOP} x"),
            existing_files=["x/tax.py", BLOG],
            expected=[resolved("x/tax.py")],
        ),
        case(
            "after a cd",
            "`tax.py`",
            bash("cd shop; mv tax.py old"),
            existing_files=["shop/old/tax.py"],
            expected=[resolved("shop/old/tax.py")],
        ),
        case(
            "a glob",
            "`tax.py`",
            bash("mv *.py ../out"),
            existing_files=["../out/tax.py"],
            expected=[resolved("../out/tax.py")],
        ),
        case(
            "directory contents",
            "`tax.py`",
            bash("cp -r x/. ../out"),
            existing_files=["../out/tax.py"],
            expected=[resolved("../out/tax.py")],
        ),
        case(
            "sibling of the destination",
            "`tax.py`",
            bash("cp a.py ../out/a.py"),
            existing_files=["../out/tax.py"],
            expected=[resolved("../out/tax.py")],
        ),
        case(
            "argument repeats the path",
            f"`{SHOP}`",
            bash(f"cp {SHOP} a.py"),
            existing_files=[SHOP, f"x/{SHOP}"],
            expected=[ambiguous(SHOP, f"x/{SHOP}")],
        ),
        case(
            "scp", "`tax.py`", bash("scp farm:/x/tax.py shop"), existing_files=[SHOP, BLOG], expected=[resolved(SHOP)]
        ),
        case(
            "directory with a space",
            "`tax.py`",
            bash('mv a.py "My Shop/tax.py"'),
            existing_files=["My Shop/tax.py"],
            expected=[resolved("My Shop/tax.py")],
        ),
        case(
            "PowerShell's backslash",
            "`tax.py`",
            powershell("Move-Item tax.py ..\\out\\ -Force"),
            existing_files=["../out/tax.py", BLOG],
            expected=[resolved("../out/tax.py")],
        ),
        case(
            "unknown destination",
            "`tax.py`",
            bash(f'mv {SHOP} "$TO"'),
            existing_files=[ROOT],
            expected=[ambiguous(ROOT)],
        ),
        case(
            "to a file",
            "`tax.py`",
            bash(f"cp {SHOP} a.bak; ls blog"),
            existing_files=[SHOP, BLOG],
            expected=[ambiguous(SHOP, BLOG)],
        ),
        case(
            "another file",
            "`tax.py`",
            read(SHOP),
            bash("cp shop/a.py blog"),
            existing_files=[SHOP, BLOG],
            expected=[resolved(SHOP)],
        ),
        case(
            "no copy",
            "`tax.py`",
            bash(f"wc {SHOP} blog"),
            existing_files=[SHOP, BLOG],
            expected=[ambiguous(SHOP, BLOG)],
        ),
    )
    def test_copy_and_move_destinations(self, scenario, turn, reply, calls, expected):
        assert scenario.resolve_reply(reply, *calls, **turn) == expected

    def test_copy_to_a_command_substitution(self, scenario):
        call = bash(f'cp {SHOP} "$(realpath ../out)"')
        assert scenario.resolve_reply("`tax.py`", earlier_calls=[call], existing_files=[SHOP, "../out/tax.py"]) == [
            ambiguous(SHOP, "../out/tax.py")
        ]

    def test_path_that_exists_after_a_move_or_removal_is_not_deleted(self, scenario):
        file = "My Shop/tax.py"
        move = powershell(f"Move-Item -Destination '{file}' -Path old/tax.py")
        assert scenario.resolve_reply("`tax.py`", move, existing_files=[file]) == [resolved(file)]
        assert scenario.resolve_reply("`tax.py`", bash(f'rm -f "{file}" && ./generate')) == [resolved(file)]
        assert scenario.resolve_reply("`tax.py`", move, bash(f"rm {BLOG}")) == [ambiguous("My Shop/tax.py")]

    def test_artifact_copied_after_its_edit_is_ambiguous(self, scenario):
        bake, copy, new = (
            bash_changing("bake x/a.pdf", "x/a.pdf"),
            bash("cp x/a.pdf ../out"),
            ["x/a.pdf", "../out/a.pdf"],
        )
        assert scenario.resolve_reply("`a.pdf`", bake, copy, written_files=new) == [
            ambiguous("x/a.pdf", "../out/a.pdf")
        ]
        assert scenario.resolve_reply("`a.pdf`", copy, bake, written_files=new) == [ambiguous(*new)]
        assert scenario.resolve_reply("`a.pdf`", bake, bash("wc ../out/a.pdf"), written_files=new) == [ambiguous(*new)]


class TestRemote:
    @pytest.mark.parametrize(
        "command",
        [
            "ssh farm cat rates.csv",
            "ssh -p 22 -t farm 'cd /srv && wc rates.csv'",
            'make && ssh farm "sed -i 1d /srv/rates.csv; ls"',
            "ssh farm \\\n  cat rates.csv",
            "ssh farm bash <<'END'\ncd /srv\nwc rates.csv\nEND",
            "for n in 1 2; do timeout 5 ssh farm$n cat rates.csv; done",
            "x=$(ssh farm cat rates.csv)",
            "sudo docker exec -it db cat rates.csv",
            "kubectl -n shop exec api -- cat rates.csv",
            "adb shell cat /sdcard/rates.csv",
        ],
    )
    def test_local_file_with_a_remote_basename_is_not_resolved(self, scenario, command):
        assert scenario.resolve_reply("`rates.csv`", bash(command, "12 rates.csv"), existing_files=["rates.csv"]) == [
            ambiguous("rates.csv")
        ]
        assert scenario.resolve_reply("`tax.py`", bash(command.replace("rates.csv", ROOT)), existing_files=[ROOT]) == [
            ambiguous(ROOT)
        ]

    @pytest.mark.parametrize(
        "command",
        [
            f"ssh -i {SHOP} farm ls",
            f"ssh farm cat tax.py >{SHOP}",
            f"ssh farm python <{SHOP}",
            f"ssh farm ls | tee {SHOP}",
            f"ssh farm <<END\nls\nEND\nwc {SHOP}",
            f"grep ssh {SHOP}",
            f"docker compose exec web pytest {SHOP}",
        ],
    )
    def test_identity_file_redirection_and_later_command_are_local(self, scenario, command):
        assert scenario.resolve_reply("`tax.py`", bash(command), existing_files=[SHOP, BLOG]) == [resolved(SHOP)]

    @parametrize_cases(
        case(
            "accessed earlier",
            "`tax.py`",
            bash("ssh farm python tax.py"),
            earlier_calls=[edit(SHOP)],
            expected=[resolved(SHOP)],
        ),
        case(
            "named", "`tax.py` in `shop/`", bash("ssh farm python tax.py"), expected=[resolved(SHOP), resolved("shop")]
        ),
        case(
            "downloaded afterwards",
            "`tax.py`",
            bash("ssh x ls tax.py"),
            bash("./get", "{base}/proj/" + SHOP),
            expected=[resolved(SHOP)],
        ),
        case(
            "another path", f"`{SHOP}`", bash(f"ssh farm cat /srv/{BLOG}"), prompt("Next."), expected=[resolved(SHOP)]
        ),
    )
    def test_local_evidence_overrides_a_remote_basename(self, scenario, turn, reply, calls, expected):
        assert scenario.resolve_reply(reply, *calls, existing_files=[SHOP], **turn) == expected

    def test_remotely_printed_artifact_is_remote_but_a_source_file_may_be_mounted(self, scenario):
        call = bash("docker exec app make", "a.pdf\ntax.py:3: warning")
        assert scenario.resolve_reply("`a.pdf` `tax.py`", call, existing_files=["x/a.pdf", SHOP]) == [
            ambiguous("x/a.pdf"),
            resolved(SHOP),
        ]

    @posix_only
    def test_remote_directories_are_not_searched(self, scenario):
        assert (
            scenario.resolve_reply(
                "`jobs/tax.py`", bash("ssh farm ls {base}/disk", "jobs/tax.py"), existing_files=["../disk/jobs/tax.py"]
            )
            == []
        )
