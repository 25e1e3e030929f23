"""The manual agrees with the script."""

import re

import pytest
from support.files import REPOSITORY

import stop_hook_full_path as hook

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def read_table(page, first_heading):
    """Return the cells of each row of the table in `page` whose first column is `first_heading`."""
    text = (REPOSITORY / page).read_text(encoding="utf-8")
    _, _, *rows = text[text.index(f"| {first_heading} |") :].partition("\n\n")[0].splitlines()
    return [[cell.strip(" `") for cell in row.split("|")[1:-1]] for row in rows]


def test_signal_table_equals_the_scripts():
    documented = [(label, int(points)) for label, points, _ in read_table("docs/resolution.md", "Signal")]
    assert documented == [(signal.label, signal.points) for signal in hook.Signal]


def test_rule_table_equals_the_scripts():
    documented = [(name, status) for name, status, _ in read_table("docs/resolution.md", "Rule")]
    assert documented == [(rule.name, rule.status.value) for rule in hook.get_decision_rules()]


def test_each_skip_reason_is_documented():
    assert {name for name, _ in read_table("docs/resolution.md", "Reason")} == set(hook.SKIP_REASONS)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_lead_to_existing_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        headings = re.findall(r"(?m)^#+ (.*)", (page.parent / (path or page.name)).read_text(encoding="utf-8"))
        assert anchor in ["", *(re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings)], (
            path
        )
