"""Each decision rule: turns that it decides, and similar turns that it must not decide."""

import pytest
from support.process import TERMINAL, format_resolved_line
from support.scenario import ambiguous, resolved
from support.transcript import bash, edit, powershell, prompt, read

import stop_hook_full_path as hook

API, WEB, CLI = ALL = ["api/config.ts", "web/config.ts", "cli/config.ts"]
REPORT = "docs/report.pdf"
DELETED = "I deleted the old client, with its `config.ts`."


def create_rule_case(rule, expected, reply, *calls, files=(API,), **turn):
    return pytest.param(rule, expected, reply, calls, {"existing_files": files, **turn}, id=f"{rule}: {reply[:40]}")


def create_deletion_case(call):
    return create_rule_case("deleted-or-remote", ambiguous(API), DELETED, call)


def create_destination_case(call):
    return create_rule_case(
        "unverifiable-destination", ambiguous(REPORT), "`report.pdf` is there.", call, files=[REPORT]
    )


RULE_CASES = [
    create_deletion_case(bash("rm -rf web")),
    create_deletion_case(bash("git mv web frontend")),
    create_deletion_case(bash("rm web/*.ts")),
    create_deletion_case(bash("rm web/a.ts \\\n web/config.ts")),
    create_deletion_case(bash('for f in web/config.ts; do rm "$f"; done')),
    create_deletion_case(bash("find web -type f -delete")),
    create_deletion_case(bash("./clean", changed_files=["{base}/proj/web/config.ts"])),
    create_rule_case("deleted-or-remote", ambiguous(API), "I deleted `config.ts`.", bash("./cleanup.sh")),
    create_deletion_case(powershell("del web\\config.ts")),
    create_rule_case(
        "deleted-or-remote", ambiguous(API), "Ich habe `config.ts` heute schon ganz entfernt.", bash("rm -r web")
    ),
    create_rule_case(
        "deleted-or-remote", ambiguous(API), "`config.ts`", bash("gen web/config.ts"), files=[API, "web/"]
    ),
    create_rule_case("clear-leader", resolved(API), "The port is in `config.ts`.", bash("rm -rf web")),
    create_rule_case("clear-leader", resolved(API), DELETED, bash("rm -rf node_modules $TMPDIR/x web/*.js")),
    create_rule_case("clear-leader", resolved(API), "I moved `config.ts`.", bash("mv web/* api"), written_files=[API]),
    create_destination_case(bash(f"cp {REPORT} ~/media/$USER/USB/")),
    create_destination_case(bash(f"cp {REPORT} ../unmounted/")),
    create_destination_case(bash('cp docs/*.pdf "$SHARE"')),
    create_destination_case(bash(f"convert {REPORT} $OUT/report.pdf")),
    create_destination_case(bash('soffice --convert-to pdf --outdir "$OUT" report.odt')),
    create_destination_case(bash(f'install -m 644 {REPORT} "$DEST/print"')),
    create_rule_case("clear-leader", resolved(REPORT), "`report.pdf`", bash('cp report.odt "$OUT"'), files=[REPORT]),
    create_rule_case(
        "clear-leader", resolved(REPORT), "`report.pdf`", bash(f"mutool {REPORT} $OUT/1.png"), files=[REPORT]
    ),
    create_destination_case(bash(f"aws s3 cp {REPORT} s3://bucket/")),
    create_destination_case(powershell(f"Copy-Item {REPORT} $env:OneDrive -ErrorAction Stop")),
    create_rule_case("clear-leader", resolved(REPORT), "`report.pdf`", bash(f"cp {REPORT} $TMPDIR/x/"), files=[REPORT]),
    create_rule_case("other-parent-directory", ambiguous("x/" + API), f"`{API}`", files=["x/" + API, "api/"]),
    create_rule_case("incomplete-evidence", ambiguous(API), "`config.ts`", *[bash("ls")] * 2001),
    create_rule_case(
        "plural", resolved(API, WEB), "Both `config.ts` files have it.", files=ALL, written_files=[API, WEB]
    ),
    create_rule_case(
        "plural", resolved(API, WEB), "`config.ts` has it everywhere.", files=ALL, written_files=[API, WEB]
    ),
    create_rule_case("plural", resolved(API, WEB), "I read each `config.ts`.", read(WEB), read(API), files=ALL),
    create_rule_case(
        "plural", resolved(API, CLI, WEB), "I read the `config.ts` files.", bash("cat */config.ts"), files=ALL
    ),
    create_rule_case(
        "plural", resolved(API, WEB), "It is in each `config.ts`.", bash("grep", f"{WEB}\n{API}"), files=ALL
    ),
    create_rule_case("plural", resolved(API, CLI, WEB), "All three `config.ts` agree.", files=ALL),
    create_rule_case("plural", resolved(API, CLI, WEB), "All three packages have a `config.ts`.", files=ALL),
    create_rule_case("several-contenders", ambiguous(API, CLI, WEB), "All four `config.ts` agree.", files=ALL),
    create_rule_case(
        "several-contenders", ambiguous(API, WEB), "It is in both `a.md` and `config.ts`.", files=[API, WEB]
    ),
    create_rule_case(
        "several-contenders", ambiguous(API, WEB), "The other `config.ts` files", read(WEB), read(API), files=ALL
    ),
    create_rule_case("clear-leader", resolved(API), "All tests pass with `config.ts`.", edit(API), written_files=[WEB]),
    create_rule_case(
        "several-contenders", ambiguous(API, WEB), "Each `config.ts`", bash("git pull"), written_files=[API, WEB]
    ),
    create_rule_case(
        "hypothetical",
        ambiguous(API, WEB),
        "It could go in `config.ts`.",
        read("api/a.ts"),
        bash("test api"),
        files=[API, WEB],
        first_record=prompt("API?"),
    ),
    create_rule_case(
        "clear-leader", resolved(API), "It is in `config.ts`.", read("api/a.ts"), files=ALL, first_record=prompt("API?")
    ),
    create_rule_case("clear-leader", resolved(API), "It could go in the API's `config.ts`.", files=ALL),
    create_rule_case("not-yet-created", ambiguous(API), "I would create a new `config.ts`."),
    create_rule_case("not-yet-created", ambiguous(API), "You could use a separate `config.ts`."),
    create_rule_case("not-yet-created", ambiguous(API), "I haven't created `config.ts` yet."),
    create_rule_case("clear-leader", resolved(API), "There is also a `config.ts`."),
    create_rule_case("not-yet-created", ambiguous(API), "Save the result as `config.ts`."),
    create_rule_case("not-yet-created", ambiguous(API), "`config.ts` doesn't exist."),
    create_rule_case("not-yet-created", ambiguous(API), "Ich würde eine neue `config.ts` anlegen."),
    create_rule_case("clear-leader", resolved(API), "Ich habe die neue `config.ts` gerade geprüft.", read(API)),
    create_rule_case("clear-leader", resolved(API), "I would create a new enum in `config.ts`."),
    create_rule_case("clear-leader", resolved(API), "Here is the new `config.ts`.", written_files=[API]),
    create_rule_case(
        "several-contenders", ambiguous(API, WEB), "## API\nSee `config.ts`.", read(WEB), read(API), files=ALL
    ),
    create_rule_case("clear-leader", resolved(API), "See the API's `config.ts`.", read(WEB), read(API), files=ALL),
    create_rule_case(
        "several-contenders",
        ambiguous(API, WEB),
        "See `config.ts`.",
        read("api/a.ts"),
        files=ALL,
        earlier_calls=[read(WEB), read(API)],
        first_record=prompt("API?"),
    ),
    create_rule_case(
        "clear-leader", resolved("out/a.mov"), "`a.mov`", bash("bake"), files=["x/a.mov"], written_files=["out/a.mov"]
    ),
    create_rule_case(
        "several-contenders",
        ambiguous("dist/a.svg", "src/a.svg"),
        "`a.svg`",
        bash("make"),
        files=["src/a.svg"],
        written_files=["dist/a.svg"],
        earlier_calls=[edit("src/a.svg")],
    ),
    create_rule_case(
        "several-contenders",
        ambiguous("dist/a.html", "src/a.html"),
        "`a.html`",
        bash("make"),
        files=["src/a.html"],
        written_files=["dist/a.html"],
    ),
    create_rule_case("common-name", None, "See `config.ts`.", files=[*ALL, "db/config.ts"]),
    create_rule_case("several-contenders", ambiguous(API, CLI, WEB), "See `config.ts`.", files=ALL),
    create_rule_case(
        "several-contenders", ambiguous(WEB, API), "`config.ts`", bash("cd web; cat $X/config.ts"), files=[API, WEB]
    ),
    create_rule_case("several-contenders", ambiguous(API, WEB), "The web's `config.ts`", edit(API), files=ALL),
    create_rule_case(
        "several-contenders", ambiguous(API, WEB), "`config.ts`", edit(API), bash(f"cp {API} web"), files=ALL
    ),
]


def test_each_rule_has_a_case():
    assert {case.values[0] for case in RULE_CASES} == {rule.name for rule in hook.get_decision_rules()}


@pytest.mark.parametrize(("rule", "expected", "reply", "calls", "turn"), RULE_CASES)
def test_deciding_rule(scenario, rule, expected, reply, calls, turn):
    scenario.run_turn(*calls, **turn)
    *_, resolution = (each for each in scenario.get_result(reply).resolutions if each.candidates)
    assert (resolution.rule, scenario.get_outcomes(reply)) == (rule, [expected] if expected else [])


def test_note_and_block_list_eight_files_of_a_plural_reference_and_count_the_rest(scenario, project):
    files = [f"p{number}/config.ts" for number in range(10)]
    scenario.run_turn(bash("fmt"), written_files=files)
    paths = [project / name for name in files[:8]]
    assert scenario.get_note_lines("Each `config.ts`") == [*map(str, paths), "(+2 more named config.ts)"]
    expected = [*(format_resolved_line("config.ts", path) for path in paths), "(+2 more named `config.ts`)"]
    assert scenario.get_block_lines("Each `config.ts`", "--bare-names") == expected


@pytest.mark.parametrize("command", ["ssh box 'echo x >> ~/.bashrc'", "ssh box vi .bashrc", "scp rc box:~/.bashrc"])
@pytest.mark.parametrize(("calls", "is_listed"), [([], False), ([edit("~/.bashrc")], True)])
def test_home_path_that_only_a_remote_command_accessed_is_omitted(scenario, command, calls, is_listed):
    scenario.run_turn(bash(command), *calls, existing_files=["../home/.bashrc"])
    assert bool(scenario.get_note_lines("I changed `~/.bashrc`.", environment=TERMINAL)) == is_listed


def test_heading_does_not_resolve_a_possibly_planned_file_in_another_language(scenario):
    reply = "## API\n\nSpeichere danach bitte die neuen Werte als `config.ts` neben dem Bericht."
    assert scenario.resolve_reply(reply, existing_files=[API, WEB]) == [ambiguous(API, WEB)]
