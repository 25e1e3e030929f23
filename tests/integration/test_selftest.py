"""--selftest passes on an intact copy, and fails on a broken one."""

import ast
import shutil
import sys

import pytest
from support.files import SCRIPT
from support.process import assert_error, run_script

TREE = ast.parse(SCRIPT.read_text(encoding="utf-8"))


@pytest.mark.parametrize("flags", [(), ("-OO",), ("-I", "-S"), ("-X", "warn_default_encoding", "-W", "error")])
def test_passes_from_a_standalone_copy_in_any_session(project, env, flags):
    env |= {"FULL_PATH_HOOK": "off", "CLAUDE_PROJECT_DIR": str(project), "CLAUDE_CODE_ENTRYPOINT": "sdk-cli"}
    process = run_script("--selftest", script=shutil.copy(SCRIPT, project), python=(sys.executable, *flags), env=env)
    assert (process.returncode, process.stdout.strip(), process.stderr) == (0, "all self-tests passed", "")


@pytest.mark.parametrize(
    "mutation",
    [
        "read_stdin = lambda: b'{}'",
        "decode_payload = json.loads",
        "remove_fenced_code = str",
        "find_location_suffixes = lambda text: []",
        "has_other_parent_directory = lambda *_: False",
        "FileSystem.deduplicate_files = lambda _, paths: paths[:1]",
        "split_command = lambda text: []",
        "split_prose_words = lambda text: set()",
        "truncate_entries = lambda entries, *_: list(entries)",
        "format_note = lambda *_: None",
        "quote = os.fsdecode",
        "HyperlinkFormatter.is_executable = lambda *_: False",
        "is_low_specificity = lambda reference: reference.is_bare_filename",
        "detect_frontend = lambda *_: Frontend.TERMINAL",
        "get_hook_override = lambda environment: None",
        "get_field = lambda fields, key, expected_type=str: False if expected_type is bool else fields.get(key, '')",
    ],
)
def test_fails_when_a_stage_is_replaced(tmp_path, env, mutation):
    *definitions, entry_point = TREE.body
    broken = ast.Module([*definitions, *ast.parse(mutation).body, entry_point], [])
    (tmp_path / "copy.py").write_text(ast.unparse(broken), encoding="utf-8")
    process = run_script("--selftest", script=tmp_path / "copy.py", python=(sys.executable, "-O"), env=env)
    assert_error(process, "self-test failed")


def test_no_function_exceeds_30_lines():
    def count_code_lines(function):
        first_statement = function.body[bool(ast.get_docstring(function))]
        return function.end_lineno - first_statement.lineno + 2  # the signature counts as one line

    functions = [node for node in ast.walk(TREE) if isinstance(node, ast.FunctionDef)]
    assert [function.name for function in functions if count_code_lines(function) > 30] == []
