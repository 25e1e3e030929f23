"""Which text of a reply is a path reference."""

import os
import random
import re

import pytest
from support.files import create_files
from support.process import TERMINAL
from support.scenario import NOT_FOUND, case, parametrize_cases, resolved
from support.transcript import edit

import stop_hook_full_path as hook

FILES = [
    *"src/a.py src/b.py docs/plan.md client/main.go server/main.go types/node/x etc/app.conf README.md".split(),
    *"app/(auth)/[id]/page.tsx app/[[...slug]]/page.tsx app/$id/+page.ts src/C#/x.cs bin/run pkg/__init__.py".split(),
    *[
        "Team Notes/Q3 plan.md",
        "文档/说明.md",
        "Résumés/é.html",
        "Files/Acme/s.json",
        "हिंदी/नोट.md",
        "a%20b/c.md",
        "READ_ME.md",
    ],
]


@pytest.fixture
def files(scenario):
    scenario.create_files("packages/@acme/ui/", "pkg/__tests__/", *FILES)


@pytest.mark.parametrize("name", [name for name in FILES if "/" in name])
@pytest.mark.parametrize("form", ["`{}`", "`{}:12`", "`` {} ``", '`cat "{}"`', '"{}"', "**{}**", "| `{}` | x |"])
def test_delimited_name_is_found(scenario, files, name, form):
    assert scenario.get_block_outcomes(form.format(name)) == {name: resolved(name)}


@pytest.mark.parametrize("name", [name for name in FILES if "/" in name and " " not in name])
@pytest.mark.parametrize(
    "form",
    ["See {}.", "({})", "({}:3), so", "*{}*", "{}?", "{}'s end", "Read({})", "|{}|", "x—{}—y", "“{}”", "<{}>", "{}..."],
)
def test_name_without_spaces_is_found_in_prose(scenario, files, name, form):
    assert scenario.get_block_outcomes(form.format(name)) == {name: resolved(name)}


@pytest.mark.parametrize(
    "suffix",
    [":12", ":12:3", ":40-75", ":12,40", ":12:in", ":L12", "#L10-L20", "#anchor", "(88,14)", "(88, 14)", "::test[a]"],
)
@pytest.mark.parametrize("form", ["`src/a.py{}`", "at src/a.py{}.", "`pytest src/a.py{} -q`", "[x](src/a.py{})"])
def test_location_suffix_is_removed(scenario, files, suffix, form):
    assert scenario.get_block_outcomes(form.format(suffix)) == {"src/a.py": resolved("src/a.py")}


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("已修改：src/a.py、src/b.py。", {"src/a.py": "src/a.py", "src/b.py": "src/b.py"}),
        ("src/a.pyとsrc/b.py:3を直した", {"src/a.py": "src/a.py", "src/b.py": "src/b.py"}),
        ("请看文档/说明.md的内容", {"文档/说明.md": "文档/说明.md"}),
        ("docs/の中", {"docs/": "docs"}),
        ("src/a.py를 수정", {"src/a.py": "src/a.py"}),
        ("src/a.py,src/b.py", {"src/a.py": "src/a.py", "src/b.py": "src/b.py"}),
        ("src/a.py->pkg/__tests__.", {"src/a.py": "src/a.py", "pkg/__tests__": "pkg/__tests__"}),
        ("voir«src/a.py», ¿src/b.py?", {"src/a.py": "src/a.py", "src/b.py": "src/b.py"}),
        ("_src/a.py_", {"src/a.py": "src/a.py"}),
        ("[src/a.py]", {"src/a.py": "src/a.py"}),
        ("`src/a.py:3: error in src/b.py`", {"src/a.py": "src/a.py", "src/b.py": "src/b.py"}),
        ("`tool --out=docs/plan.md`", {"docs/plan.md": "docs/plan.md"}),
        ("`git show HEAD:src/a.py`", {"src/a.py": "src/a.py"}),
        ("`cp /etc/app.conf etc/app.conf`", {"etc/app.conf": "etc/app.conf"}),
        ("`$ bin/run && cd docs && cat src/a.py`", {"bin/run": "bin/run"}),
        ("Moved /tmp/x to docs/plan.md", {"docs/plan.md": "docs/plan.md"}),
        ("`.\\src\\a.py`", {".\\src\\a.py": "src/a.py"}),
        ("`@docs/plan.md` `@/a.py`", {"@docs/plan.md": "docs/plan.md", "@/a.py": "src/a.py"}),
        ("`a/README.md`", {"a/README.md": "README.md"}),
        ('[x](<Team Notes/Q3 plan.md> "title")', {"Team Notes/Q3 plan.md": "Team Notes/Q3 plan.md"}),
        ("![x](R%C3%A9sum%C3%A9s/%C3%A9.html)", {"R%C3%A9sum%C3%A9s/%C3%A9.html": "Résumés/é.html"}),
        ("[src/b.py](src/a.py) [the readme](README.md)", {"src/a.py": "src/a.py", "README.md": "README.md"}),
        ("src/a.py<br>src/b.py<br/>docs/", {"src/a.py": "src/a.py", "src/b.py": "src/b.py", "docs/": "docs"}),
        ("src/a.py-->src/b.py=>docs/", {"src/a.py": "src/a.py", "src/b.py": "src/b.py", "docs/": "docs"}),
        ("`src/a.py:3,src/b.py:4`", {"src/a.py": "src/a.py", "src/b.py": "src/b.py"}),
        ("~~src/a.py~~ <code>src/b.py</code>", {"src/a.py": "src/a.py", "src/b.py": "src/b.py"}),
        ("pkg/\\_\\_init\\_\\_.py", {"pkg/\\_\\_init\\_\\_.py": "pkg/__init__.py"}),
        ("`pkg\\__init__.py`", {"pkg\\__init__.py": "pkg/__init__.py"}),
        ("`cat Team\\ Notes/Q3\\ plan.md`", {"Team\\ Notes/Q3\\ plan.md": "Team Notes/Q3 plan.md"}),
        ("`app/.../[id]/page.tsx`", {"app/.../[id]/page.tsx": "app/(auth)/[id]/page.tsx"}),
        ("see …/x.cs and .../Acme/s.json", {"…/x.cs": "src/C#/x.cs", ".../Acme/s.json": "Files/Acme/s.json"}),
        ("已修改:src/a.py **File**:src/b.py", {"src/a.py": "src/a.py", "src/b.py": "src/b.py"}),
        ("`scp docs/plan.md box:etc/app.conf`", {"docs/plan.md": "docs/plan.md"}),
        ("`cat docs/plan.md | ssh box tee etc/app.conf`", {"docs/plan.md": "docs/plan.md"}),
        (
            "`Team Notes/Q3 plan.md` (see app/(auth)).",
            {"Team Notes/Q3 plan.md": "Team Notes/Q3 plan.md", "app/(auth)": "app/(auth)"},
        ),
        ("src/{a,b}.py", {"src/a.py": "src/a.py", "src/b.py": "src/b.py"}),
        ("Press `q`, ``a`b`` or \\` in `src/a.py`, `src/a.py:2`", {"src/a.py": "src/a.py"}),
        ("```\nsrc/b.py\n```\nsrc/a.py", {"src/a.py": "src/a.py"}),
        ("> ```\n> src/b.py\n\nsrc/a.py", {"src/a.py": "src/a.py"}),
        ("1. x\r\n   ```\r\n   src/b.py\r\n   ```\r\n2. src/a.py", {"src/a.py": "src/a.py"}),
        ("```src/a.py``` is a span", {"src/a.py": "src/a.py"}),
        ("`x/\0.py` `" + "n" * 5000 + "/y` `cat " + "n" * 300 + "/z src/a.py`", {"src/a.py": "src/a.py"}),
    ],
)
def test_path_is_found(scenario, files, reply, expected):
    assert scenario.get_block_outcomes(reply) == {source_text: resolved(name) for source_text, name in expected.items()}


@pytest.mark.parametrize(
    "name",
    ["src/new.ts", "new\\b.cs", "./x.sh", "../up/x.md", "no/[id]/p.tsx", "conf.d/x.conf", "no/.env"],
)
def test_missing_file_is_reported_only_in_a_code_span(scenario, files, name):
    assert scenario.get_block_outcomes(f"`{name}:3`") == {name: NOT_FOUND}
    assert scenario.get_block_outcomes(f"{name} and `cat {name}` and [x]({name})") == {}


@pytest.mark.parametrize(
    "reply",
    [
        *"`python/3.11` `HTTP/1.1` `release/2.x` `example.com/a.html` `@scope/chart.js` `acme/shop.git`".split(),
        *"`application/vnd.api.json` `net/http.Client` `a\\.txt` `req.body/req.query` `@/` `@types/node`".split(),
        *"`./` `../` `./...` `./src/...` `src/*.py` `src/**` src/* src/** `**/a.py` `src/a.p?` `a.py`".split(),
        *"`docs/<name>.md` `docs/{name}.md` `<root>/src/a.py` `{root}/src/a.py` `feature/docs` my-src/a.py".split(),
        *"`/src/a.py` `\\src\\a.py` `C:\\src\\a.py` C:/src/a.py `\\\\host\\src\\a.py` ~/src/a.py (/src/a.py)".split(),
        *"`$X/src/a.py` ${X}/src/a.py %X%\\src\\a.py `$env:X\\src\\a.py` me@host:src/a.py src/a.py.bak".split(),
        *"https://x.io/?f=src/a.py https://x.io/a,src/a.py <https://x.io/a;src/a.py> file:///src/a.py".split(),
        "[src/a.py](/src/a.py) [`src/a.py`](https://x.io) [app/[[...slug]]/page.tsx](C:\\x) [a](%2Fsrc/a.py)",
        "C:\\Program Files\\Acme\\s.json and /srv/old docs/plan.md and `/srv/my old docs/plan.md`",
        "输出：/srv/docs/plan.md，输出到/srv/docs/plan.md",
        "`.js/.ts` `shape.h/.cpp` `README.md/CLAUDE.md`",
        "client/server and/or I/O, 1/2, types/x",
        "`cd docs && cat src/a.py` `rm -r docs/* src/a*`",
        "[src/a.py](#below) [src/a.py](../gone/src/a.py) items[i](node)",
        "box:src/a.py `box.example.org:docs/plan.md` (box:src/a.py) ${HOST}:src/a.py `ssh box cat src/a.py`",
        "`[plan](docs/plan.md)` `` see [a](src/a.py) `` `git -C other add src/a.py`",
        "`@acme/ui` @acme/ui `npm i @acme/ui` `--out=src/new.ts`",
        "READ\\_ME.md `docs/.../plan.md/...` ~~/src/a.py~~",
        "~~~\n`src/a.py`\n```\nsrc/a.py",
        "````md\n```\nsrc/a.py\n```\nsrc/a.py\n````",
        "- ```\n  src/a.py\n  ```",
        "```\n    ```\nsrc/a.py\n``` x\nsrc/a.py\n> ```\nsrc/a.py\n- ```\nsrc/a.py",
    ],
)
def test_text_that_is_not_a_relative_path_is_ignored(scenario, files, reply):
    assert scenario.get_block_outcomes(reply) == {}


def test_block_includes_bare_filenames_only_with_the_flag(scenario):
    scenario.create_files("a/one.ts", "Makefile", "a/my notes.md")
    reply = "`one.ts:3` `Makefile` `gone.ts` `my notes.md`"
    assert scenario.get_block_outcomes(reply) == {}
    assert scenario.get_block_outcomes(reply, "--bare-names") == {
        "one.ts": resolved("a/one.ts"),
        "Makefile": resolved("Makefile"),
        "my notes.md": resolved("a/my notes.md"),
    }


@pytest.mark.parametrize(
    ("reply", "name"),
    [("`takes/cut(2)`", "takes/cut(2)"), ("`My docs/plan.md`", "deep/My docs/plan.md"), ("`a/x.md`", "deep/a/x.md")],
)
def test_most_literal_alternative_wins(scenario, reply, name):
    scenario.create_files("takes/cut", "docs/plan.md", "x.md", name)
    assert scenario.get_block_outcomes(reply) == {reply.strip("`"): resolved(name)}


def test_at_sign_mention_under_home_is_not_relative(scenario, files):
    scenario.set_home(scenario.project)
    assert scenario.get_block_outcomes("`@~/docs/plan.md`") == {}


FRAGMENTS = [*"`[](){}<>*_|\\/.,:;#@%$~'\"\n\r\t \0-=", "``", "```", "](", "..", "\ud800", "文", "cd ", "%2F", *FILES]


@pytest.mark.parametrize("seed", range(10))
def test_random_text_never_raises_or_produces_missing_paths(scenario, files, seed):
    rng, paths = random.Random(seed), []
    for _ in range(300):
        reply = "".join(rng.choices(FRAGMENTS, k=rng.randrange(40)))
        assert all(line.startswith("- `") for line in scenario.get_block_lines(reply, "--bare-names"))
        paths += [path for resolution in scenario.get_result(reply).resolutions for path in resolution.paths]
    assert paths
    assert all(map(os.path.exists, paths))


@pytest.mark.parametrize("seed", range(10))
def test_reply_rewritten_with_the_resolved_paths_is_not_blocked(scenario, tmp_path, seed):
    rng = random.Random(seed)
    scenario.project = create_files(tmp_path / rng.choice(["p", "my docs", "a b src", "é (1)"]), ".git/", *FILES)
    forms = ["`{}`", "`{}:3`", "[x]({})", '"{}"', "{},", "({})", "`cat {}`", "**{}**", "\n- {}:"]
    for _ in range(30):
        names = rng.sample([name for name in FILES if "/" in name and not re.search("[ %]", name)], 4)
        template = " and ".join(rng.choices(forms, k=4))
        outcomes = scenario.get_block_outcomes(template.format(*names))
        assert list(outcomes.items()) == [(name, resolved(name)) for name in names]
        assert scenario.get_block_outcomes(template.format(*(scenario.project / name for name in names))) == {}


@pytest.mark.parametrize("quotes", ["«»", "»«", "‘’", "“”", "„“", "「」", "《》"])
@pytest.mark.parametrize("name", ["docs/plan.md", "Team Notes/Q3 plan.md"])
def test_typographic_quotes_delimit_a_path(scenario, files, quotes, name):
    assert scenario.get_block_outcomes(f"Voir {quotes[0]}{name}{quotes[1]}.") == {name: resolved(name)}


@parametrize_cases(
    case("relative", "See docs/meeting notes.txt now.", expected=[resolved("docs/meeting notes.txt")]),
    case("absolute", "See {base}/proj/docs/meeting notes.txt now.", expected=[]),
    case("absolute and missing", "See /gone/meeting notes.txt now.", expected=[]),
    case("two paths", "Compare /gone/agenda.txt with notes.txt.", expected=[resolved("notes.txt")]),
    case("a route and a file", "/api/users is in notes.txt.", expected=[resolved("notes.txt")]),
)
def test_last_word_of_a_path_with_spaces_is_not_a_separate_path(scenario, reply, calls, turn, expected):
    assert scenario.resolve_reply(reply, existing_files=["notes.txt", "docs/meeting notes.txt"]) == expected


@pytest.mark.parametrize(("name", "is_bundle"), [("Shop.xcworkspace", True), ("Shop.app", True), ("next.js", False)])
def test_bare_filename_matches_a_directory_only_if_it_is_a_bundle(scenario, name, is_bundle):
    assert scenario.resolve_reply(f"`{name}`", existing_files=[f"ios/{name}/"]) == [resolved(f"ios/{name}")] * is_bundle


def test_godot_resource_path_starts_at_the_directory_of_project_godot(scenario):
    files = ["game/project.godot", "game/save.gd", "game/old/save.gd"]
    reply = "`res://save.gd:5`, not `user://old/save.gd`"
    assert scenario.resolve_reply(reply, edit(files[2]), existing_files=files) == [resolved(files[1])]


def test_virtual_file_is_not_listed(scenario):
    assert scenario.get_note_lines("It failed at `/proc/self/exe`.", environment=TERMINAL) == []


@pytest.mark.parametrize("seed", range(5))
def test_each_token_is_a_span_of_the_reply(seed):
    rng, token_count = random.Random(seed), 0
    for _ in range(300):
        reply = "".join(rng.choices([fragment for fragment in FRAGMENTS if fragment != "{"], k=rng.randrange(40)))
        for token in hook.tokenize_reply(reply, includes_bare_filenames=True):
            assert reply[token.start : token.end].strip() == token.text
            token_count += 1
    assert token_count
