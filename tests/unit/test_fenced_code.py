"""Where a fenced code block ends, and which of its lines note mode reads."""

import random

import pytest
from support.scenario import resolved
from support.transcript import read

import stop_hook_full_path as hook

FILES = ["web/etc/a.conf", "web/etc/b.conf", "web/My Notes.md", "api/etc/a.conf", "src/wal.cpp", "run.sh"]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("1. Run:\n   ```sh\n   npm test\n\nSee src/a.py.", "1. Run:\nSee src/a.py."),
        ("- Run:\n  ```sh\n  npm ci\n- See src/a.py.", "- Run:\n- See src/a.py."),
        ("1. Run:\n   ```sh\n   a\n\n   b\n```\n2. Done", "1. Run:\n2. Done"),
        ("```sh\nnpm test\n\nsrc/a.py", ""),
    ],
)
def test_unclosed_fence_ends_with_its_list_item(reply, expected):
    assert hook.remove_fenced_code(reply, keeps_file_lists=True) == expected


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("web/\n├── My Notes.md   # new\n└── etc/\n    ├── a.conf\n    └── b.conf", [FILES[2], *FILES[:2]]),
        (".\n|-- api\n|   `-- etc\n|       `-- a.conf\n`-- run.sh", ["api/etc/a.conf", "run.sh"]),
        ("api/\n  etc/\n    a.conf (2 kB)\nsrc/wal.cpp", ["api/etc/a.conf", "src/wal.cpp"]),
        ("src/wal.cpp:5:3: warning: unused variable", ["src/wal.cpp"]),
        ("src/wal.cpp(5,3): error C2065", ["src/wal.cpp"]),
        ("./run.sh\n./run.sh --fast\ncat src/wal.cpp\nsrc/wal.cpp = 1", []),
    ],
)
def test_note_reads_file_lists_but_the_block_does_not(scenario, code, expected):
    reply = f"```\n{code}\n```"
    assert scenario.resolve_reply(reply, existing_files=FILES) == list(map(resolved, expected))
    assert scenario.get_block_outcomes(reply, "--bare-names") == {}


def test_diagnostic_keeps_its_line_number(scenario, project):
    scenario.run_turn(read("src/wal.cpp"), existing_files=FILES)
    assert scenario.get_note_lines("```text\nwal.cpp:5   pointer arithmetic\n```") == [f"{project / 'src/wal.cpp'}:5"]


def test_block_with_a_programming_language_is_not_read(scenario):
    assert scenario.resolve_reply("```sh\nsrc/wal.cpp\n```", existing_files=FILES) == []


@pytest.mark.parametrize("seed", range(5))
def test_prose_is_kept_and_code_is_removed_for_any_sequence_of_blocks(seed):
    rng = random.Random(seed)
    for _ in range(200):
        lines, expected = [], []
        for index in range(rng.randrange(6)):
            margin, marker = rng.choice(["", "  ", "> "]), rng.choice("`~") * rng.randrange(3, 6)
            code = rng.choices(["a/b.ts", "", "``", marker[:-1], f"{marker} x", "- item"], k=rng.randrange(4))
            lines += [margin + line for line in (marker + "sh", *code, marker)] + [f"prose {index}"]
            expected.append(f"prose {index}")
        assert hook.remove_fenced_code("\n".join(lines), keeps_file_lists=True) == "\n".join(expected)
