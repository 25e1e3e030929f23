"""Splitting a command line, and the paths that its commands access. Nothing here touches the disk."""

import os
import random
import shlex

import pytest

import stop_hook_full_path as hook

ENVIRONMENT = {"HOME": "/home/dev", "USERPROFILE": "/home/dev", "SECRET": "/secret"}
CWD = os.path.abspath("/proj")


def split_words(text):
    return [command.words for command in hook.split_command(text)]


def get_paths(text, access_kind):
    """Return the paths that `text` accesses as `access_kind`, with forward slashes and without CWD or a drive."""
    commands = hook.CommandInterpreter(CWD, ENVIRONMENT).interpret_command_line(text)
    paths = [argument.path for command in commands for argument in command if argument.access_kind is access_kind]
    return [os.path.splitdrive(path.removeprefix(CWD + os.sep))[1].replace(os.sep, "/") for path in paths]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a b && c | d; e\nf & g", [["a", "b"], ["c"], ["d"], ["e"], ["f"], ["g"]]),
        ("rm \"R&D/a;b\" 'c|d' e\\ f", [["rm", "R&D/a;b", "c|d", "e f"]]),
        ("rm a \\\n  b", [["rm", "a", "b"]]),
        ("a # it's a comment; b\nc d#e", [["a"], ["c", "d#e"]]),
        ("(cd a; b)", [["("], ["cd", "a"], ["b"], [")"]]),
        ("a $(b; c) `d | e`", [["a", "$(b; c)", "`d | e`"]]),
        ("cat 'never closed", [["cat", "'never", "closed"]]),
        ("", []),
    ],
)
def test_command_line_is_split_at_unquoted_operators(text, expected):
    assert split_words(text) == expected


def test_redirections_and_here_documents_are_not_words():
    first, second = hook.split_command("python - <<'END' >out.txt 2>>log.txt\nrm a; del b\nEND\nwc c")
    assert first == (["python", "-"], ["out.txt", "log.txt"], ["rm a; del b\n"])
    assert second.words == ["wc", "c"]


def test_unterminated_here_document_extends_to_the_end():
    assert hook.split_command("cat <<END\nrm a") == [(["cat"], [], ["rm a"])]


@pytest.mark.parametrize("seed", range(5))
def test_words_equal_those_of_shlex(seed):
    rng, compared_count = random.Random(seed), 0
    for _ in range(2000):
        text = "".join(rng.choices(["a", "b/c", "é", "=", "*", " ", "  ", "\t", "'", '"', "\\"], k=rng.randrange(12)))
        try:
            expected = shlex.split(text)
        except ValueError:
            continue
        assert split_words(text) == ([expected] if expected else []), text
        compared_count += 1
    assert compared_count > 500


@pytest.mark.parametrize("seed", range(5))
def test_any_quoted_words_round_trip(seed):
    rng = random.Random(seed)
    for _ in range(500):
        commands = [
            ["run", *("".join(rng.choices("ab \n\t'\"\\$`;&|<>()#", k=rng.randrange(6))) for _ in range(3))]
            for _ in range(3)
        ]
        assert split_words(rng.choice([" && ", ";", "\n", " | "]).join(map(shlex.join, commands))) == commands


FRAGMENTS = [
    *"'\"\\`$(){}<>|&;#=,*~ \n\0",
    "$(",
    "<<E",
    "\nE\n",
    "rm ",
    "cp ",
    "cd ",
    "ssh ",
    "sh -c ",
    "for a in ",
    "$a",
]


@pytest.mark.parametrize("seed", range(5))
def test_any_text_yields_only_absolute_paths(seed):
    rng, paths = random.Random(seed), []
    for _ in range(500):
        commands = hook.CommandInterpreter(CWD, ENVIRONMENT).interpret_command_line(
            "".join(rng.choices(FRAGMENTS, k=20))
        )
        paths += [argument.path for command in commands for argument in command]
    assert paths
    assert all(map(hook.is_absolute, paths))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("rm -rf web", ["web"]),
        ("sudo -u www git rm -q a.ts b.ts", ["a.ts", "b.ts"]),
        ("git mv web frontend", ["web"]),
        ("rm web/{a,b}.ts", ["web/a.ts", "web/b.ts"]),
        ('F=web/a.ts; rm "$F"', ["web/a.ts"]),
        ("export D=web; rm ${D}/a.ts", ["web/a.ts"]),
        ("$f = 'web/a.ts'; Remove-Item $f -Force", ["web/a.ts"]),
        ('for f in a.ts b.ts; do rm "web/$f"; done', ["web/a.ts", "web/b.ts"]),
        ("DEL web\\a.ts", ["web/a.ts"]),
        ("ri a.ts,b.ts", ["a.ts", "a.ts,b.ts", "b.ts"]),
        ("cd web && rm a.ts", ["web/a.ts"]),
        ("(cd web; ls); rm a.ts", ["a.ts"]),
        ("cd web; cd -; rm a.ts", ["/<unknown>/a.ts"]),
        ("bash -lc 'cd web && rm a.ts'; rm b.ts", ["web/a.ts", "b.ts"]),
        ("rm $PWD/a.ts $(pwd)/b.ts ~/c.ts", ["a.ts", "b.ts", "/home/dev/c.ts"]),
        ("rm $SECRET/a.ts", ["/<unknown>/a.ts"]),
        ("find . -name a.ts -delete", ["/<unknown>"]),
        ("Get-ChildItem web | Remove-Item", ["/<unknown>"]),
        ("ls | xargs rm", ["/<unknown>"]),
        ("echo 'rm a.ts'; docker run --rm b.ts; ssh box rm c.ts", []),
    ],
)
def test_deleted_paths(text, expected):
    assert sorted(get_paths(text, hook.AccessKind.DELETED)) == sorted(expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cp x/a.md b.md", ["b.md"]),
        ("cp -t out x/a.md", ["out/a.md", "out"]),
        ("mv --target-directory=out x/a.md", ["out/a.md", "out"]),
        ("rsync -at x/a.md out/", ["out/a.md", "out"]),
        ("Copy-Item a.md out -ErrorAction Stop", ["out/a.md", "out"]),
        ("cp a.md ~/Ann\\'s\\ files", ["/home/dev/Ann's files/a.md", "/home/dev/Ann's files"]),
        ('cp a.md "${SHARE:-/mnt/share}"', ["/<unknown>/a.md", "/<unknown>"]),
        ("scp a.md box:/srv/", ["/<unknown>/srv/a.md", "/<unknown>/srv"]),
        ("Copy-Item a.md (Join-Path $a b)", ["/<unknown>/a.md", "/<unknown>"]),
    ],
)
def test_copy_destinations(text, expected):
    assert get_paths(text, hook.AccessKind.COPY_DESTINATION) == expected


def test_expansions_are_bounded():
    doubling = "a=xx; " + "a=$a$a; " * 100 + "rm $a"
    [path] = get_paths(doubling, hook.AccessKind.DELETED)
    assert (path.startswith("/<unknown>"), len(path) <= hook.MAX_PATH_LENGTH) == (True, True)
    nested_loops = "for a in 0 1 2 3 4 5 6 7 8 9; do rm $a$a$a$a$a$a$a$a; done"
    assert len(get_paths(nested_loops, hook.AccessKind.DELETED)) == hook.MAX_EXPANSIONS


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('"docs/r\\303\\251sum\\303\\251.md"', '"docs/résumé.md"'),
        ("reports\\201\\202\\a.txt", "reports\\201\\202\\a.txt"),
    ],
)
def test_git_octal_escapes_are_decoded_only_if_they_are_utf_8(text, expected):
    assert hook.normalize_path_syntax(text) == expected


def test_substitution_in_a_remote_command_deletes_no_local_file():
    assert get_paths("ssh box 'echo $(rm a.md)'", hook.AccessKind.DELETED) == []
    assert get_paths('echo "$(rm a.md)"', hook.AccessKind.DELETED) == ["a.md"]
