#!/usr/bin/env python3
"""A Claude Code Stop hook that finds the relative paths in a reply and gets the reader absolute ones.

    python3 stop_hook_full_path.py --install --live    note mode: list the absolute paths under each reply
    python3 stop_hook_full_path.py --install           block mode: have the model rewrite its reply
    python3 stop_hook_full_path.py --explain           show how each path of the last reply was resolved
    python3 stop_hook_full_path.py --help              the other commands, such as --doctor and --selftest

A hook call starts at `main`, at the end of the file, and runs `create_response`, which connects the sections as
follows. It runs nothing between "Printing" and "Command line".

    Payload -> Token -> PathReference -------------------+
    FileSystem, Workspace, FileIndex --------------------+-> Candidate -> Resolution -+-> block decision
    TranscriptEvent -> PathOccurrence -> TranscriptIndex +                            +-> note

To learn how a path is chosen, start at "Resolution: the policy", which has the tables of signals and rules. That
section refers to the ones after it. Every other section uses only those above it.

As a hook the script starts no process, uses no network, writes nothing and keeps no state. It reads:

- the payload, from stdin;
- the end of the session's transcript and of its subagents' transcripts, or the first line of a Codex transcript;
- the end of a long tool result that the client saved under the transcript's directory;
- the type, size, mode and timestamps of files, and the targets of symlinks;
- the entry names of the project's directories, and of other directories that the current turn accessed;
- `.git` files, to distinguish a worktree from a submodule;
- FULL_PATH_HOOK, CLAUDE_PROJECT_DIR and CLAUDE_CONFIG_DIR;
- CLAUDE_CODE_ENTRYPOINT, CLAUDE_CODE_SESSION_ATTENDED and whether GITHUB_ENV is set, to detect a script;
- HOME, USERPROFILE, APPDATA, LOCALAPPDATA, TMPDIR and TEMP, to expand paths that start with them;
- for the note, FULL_PATH_HOOK_LINK, TERM_PROGRAM, COLUMNS, SSH_CONNECTION, WSL_DISTRO_NAME and the host name.

Python compiles this file for every reply, so regular expressions are compiled on first use and some imports are lazy.
"""

__lazy_modules__ = [
    "datetime",
    "decimal",
    "fnmatch",
    "locale",
    "pathlib",
    "shlex",
    "socket",
    "subprocess",
    "tempfile",
    "urllib.parse",
]

import errno
import gc
import json
import locale
import math
import os
import re
import shlex
import socket
import stat
import subprocess
import sys
import tempfile
import time
import unicodedata
from bisect import bisect_right
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from datetime import datetime
from decimal import Decimal
from enum import Enum
from fnmatch import fnmatchcase
from functools import cache, cached_property, lru_cache
from itertools import accumulate, chain, islice, pairwise, product, takewhile
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

# An older Python stops at the next line with a SyntaxError, which prints that line.
_ = t""  # This hook needs Python 3.15 or later.

__version__ = "0.7.0"

PACKAGE_NAME = "stop-hook-full-path"
SCRIPT_NAME = "stop_hook_full_path.py"
IS_WINDOWS = sys.platform == "win32"

type JsonObject = dict[str, Any]
type Environment = Mapping[str, str]


# ---- Errors, options and the payload ----

MAX_PAYLOAD_BYTES = 16 << 20
HOOK_FLAGS = ("--live", "--bare-names", "--strict")


class HookError(Exception):
    """An expected error. Its message is shown to the user as it is."""


class Options(NamedTuple):
    """The hook's command-line flags, in the order of HOOK_FLAGS."""

    is_live: bool = False
    includes_bare_filenames: bool = False
    is_strict: bool = False


class ResponseMode(Enum):
    NOTE = "note"
    BLOCK = "block"


class Agent(Enum):
    """The program that sent the payload."""

    CLAUDE_CODE = "Claude Code"
    CODEX = "Codex CLI"
    GEMINI = "Gemini CLI"


class Payload(NamedTuple):
    """The fields of a Stop event that the hook uses. A missing field is empty."""

    reply: str
    cwd: str
    transcript_path: str = ""
    session_root: str = ""  # the launch directory. Unlike CLAUDE_PROJECT_DIR, it follows /cd.
    follows_block: bool = False  # stop_hook_active: a Stop hook has already blocked in this turn
    agent: Agent = Agent.CLAUDE_CODE
    replay_time: float | None = None  # for --explain: the time of the reply. Later records and changes are ignored.


def parse_options(arguments: Sequence[str]) -> Options:
    return Options(*(flag in arguments for flag in HOOK_FLAGS))


def format_options(options: Options) -> list[str]:
    return [flag for flag, is_set in zip(HOOK_FLAGS, options, strict=True) if is_set]


def read_stdin() -> bytes:
    """Return stdin up to EOF or the end of a complete JSON object, because a client may leave stdin open."""
    data = bytearray()
    while len(data) <= MAX_PAYLOAD_BYTES:
        chunk = os.read(sys.stdin.fileno(), 1 << 20)
        data += chunk
        if not chunk or is_complete_object(data):
            break
    return bytes(data)


def is_complete_object(data: bytearray) -> bool:
    if not data[-1024:].rstrip(b" \t\r\n\0").endswith(b"}"):  # UTF-16 adds the NUL bytes
        return False
    try:
        decode_payload(bytes(data))
    except HookError:
        return False
    return True


def decode_payload(data: bytes) -> JsonObject:
    """Return the JSON object in `data`, which is UTF-8 or UTF-16 after any number of byte order marks."""
    if len(data) > MAX_PAYLOAD_BYTES:
        raise HookError(f"the payload exceeds the limit of {MAX_PAYLOAD_BYTES >> 20} MB")
    data = data.lstrip(b"\xef\xbb\xbf\xff\xfe")  # PowerShell can send two marks, and json.loads accepts only one
    if not data.strip():
        raise HookError("the payload is empty; pipe a Stop event's JSON to stdin")
    try:
        value = json.loads(data)
    except RecursionError:
        raise HookError("the payload is nested too deeply") from None
    except ValueError as error:
        raise HookError(f"the payload is not JSON in UTF-8 or UTF-16: {error}") from None
    if not isinstance(value, dict):
        raise HookError("the payload is not a JSON object")
    return value


def get_field(fields: JsonObject, key: str, expected_type: type = str) -> Any:
    """Return `fields[key]`, or an empty `expected_type` if it is missing or null. Any other type is a HookError."""
    value = fields.get(key)
    if value is None:
        return expected_type()
    if not isinstance(value, expected_type):
        raise HookError(f'"{key}" must be {expected_type.__name__}, not {type(value).__name__}')
    return value


def parse_payload(data: bytes) -> Payload:
    """Return the payload in `data`. Codex and Gemini are each identified by a field that only they send."""
    fields = decode_payload(data)
    agent = Agent.CLAUDE_CODE
    if "turn_id" in fields:
        agent = Agent.CODEX
    elif "prompt_response" in fields:
        agent = Agent.GEMINI
    return Payload(
        reply=get_field(fields, "last_assistant_message") or get_field(fields, "prompt_response"),
        cwd=get_field(fields, "cwd"),
        transcript_path=get_field(fields, "transcript_path"),
        session_root=get_field(fields, "session_root_dir"),
        follows_block=get_field(fields, "stop_hook_active", bool),
        agent=agent,
    )


# ---- Path strings. No I/O. ----

MAX_PATH_LENGTH = 1024  # characters
MAX_PATH_DEPTH = 64  # separators

EXTENSION_START = r"\.\d*[A-Za-z]"  # requires a letter, so python/3.11 has no extension
ABSOLUTE_PREFIX = r"[/\\~]|[A-Za-z]:[/\\]"  # absolute on any platform, or under the home directory
VARIABLE_PREFIX = r"(?:\$\{?(?i:env:)?|%(?=\w+%))(?P<variable>\w+)[}%]?(?=[/\\]|$)"  # $X, ${X}, $env:X or %X%
BRACE_LIST = r"\{(?P<members>[^{},]*,[^{}]*)}"
ELLIPSIS_COMPONENT = r"[/\\]\.\.\.(?=[/\\])"  # stands for one or more directories

# The only variables that are expanded, each with its default. Any other variable may hold a secret, or be stale.
DIRECTORY_VARIABLES = {"HOME": "~", "USERPROFILE": "~", "APPDATA": "", "LOCALAPPDATA": "", "TMPDIR": "", "TEMP": ""}

# An artifact is a media, document or data file that a command typically generates for the user.
ARTIFACT_EXTENSIONS = tuple(
    """
    .mp4 .m4v .mov .mkv .webm .avi .mxf .mpg .mpeg .wmv   .srt .vtt .ass
    .mp3 .m4a .m4b .wav .aac .flac .ogg .opus .aif .aiff
    .png .jpg .jpeg .gif .webp .avif .heic .tif .tiff .bmp .exr .psd .svg .eps
    .dng .cr2 .cr3 .nef .arw .raf .orf .rw2   .stl .3mf .obj .fbx .glb .gltf .ply .usdz .step .stp .gcode .bgcode
    .html .htm .pdf .epub .doc .docx .odt .rtf .xls .xlsx .xlsm .ods .ppt .pptx .odp   .csv .tsv .parquet .feather
    .zip .tar .gz .tgz .bz2 .xz .zst .7z .rar   .pt .pth .ckpt .safetensors .onnx .gguf .h5 .keras .pkl .joblib
    """.split()
)

# A bundle is a directory that macOS presents as one file.
BUNDLE_EXTENSIONS = tuple(
    """
    .app .appex .bundle .framework .xcframework .xcodeproj .xcworkspace .xcassets .xcarchive .playground .dSYM
    .logicx .band .vst3 .component .fcpbundle .photoslibrary .pages .numbers .key .rtfd .scriv
    """.split()
)


def is_valid_path(text: str) -> bool:
    """Return whether `text` is within the length and depth limits, and has no NUL or lone surrogate."""
    if len(text) > MAX_PATH_LENGTH or text.count("/") + text.count("\\") > MAX_PATH_DEPTH or "\0" in text:
        return False
    return text.isascii() or not re.search("[\ud800-\udfff]", text)


def has_separator(path: str) -> bool:
    return "/" in path or "\\" in path


def has_extension(path: str) -> bool:
    return re.search(EXTENSION_START + r"\w*$", path) is not None


def is_absolute(path: str) -> bool:
    return re.match(ABSOLUTE_PREFIX, path) is not None


def is_dot_relative(path: str) -> bool:
    return path.startswith(("./", "../"))


def is_anchored(path: str) -> bool:
    """Return whether `path` has only one meaning: it is absolute, or it starts with ../ from the cwd."""
    return is_absolute(path) or path.startswith(("../", "./../"))


def is_unc_path(path: str) -> bool:
    return path.startswith(("//", "\\\\", "\\??"))


def is_artifact(path: str) -> bool:
    """Return whether `path` has an artifact's extension. index.html is excluded, as a site has one per directory."""
    return path.lower().endswith(ARTIFACT_EXTENSIONS) and get_basename(path).lower() != "index.html"


def get_home_directory(environment: Environment) -> str:
    return os.path.normpath(environment.get("USERPROFILE" if IS_WINDOWS else "HOME") or os.path.expanduser("~"))


def get_client_directory(environment: Environment) -> str:
    """Return Claude Code's configuration directory."""
    return os.path.abspath(expand_path(environment.get("CLAUDE_CONFIG_DIR") or "~/.claude", environment))


def expand_directory_variable(path: str, environment: Environment) -> str:
    """Return `path` with a leading variable replaced by its value, if that is one of DIRECTORY_VARIABLES."""
    if path.startswith(("$", "%")) and (match := re.match(VARIABLE_PREFIX, path)):
        name = match["variable"].upper() if IS_WINDOWS else match["variable"]
        if name in DIRECTORY_VARIABLES and (value := environment.get(name) or DIRECTORY_VARIABLES[name]):
            return value + path[match.end() :]
    return path


def expand_path(path: str, environment: Environment) -> str:
    """Return `path` with a leading directory variable or ~ replaced by its value."""
    path = expand_directory_variable(path, environment)
    if path == "~" or path.startswith("~/"):
        return get_home_directory(environment).rstrip(os.sep) + (path[1:] or os.sep)
    return path


def get_path_variants(text: str) -> list[str]:
    """Return the paths that `text` can mean, with forward slashes. A backslash is a separator or an escape."""
    if IS_WINDOWS and re.match("/tmp(?:/|$)", text):  # Git Bash mounts TEMP as /tmp
        return [text, *get_path_variants(text.replace("/tmp", "$TEMP", 1))]
    if "\\" not in text:
        return [text]
    unescaped = re.sub(r"\\(?=[][ _()])", "", text)  # the escapes of a shell and of Markdown
    return [variant.replace("\\", "/") for variant in dict.fromkeys([text, unescaped])]


def expand_braces(text: str) -> list[str]:
    """Return one text for each member of the first brace list in `text`: src/{a,b}.ts gives src/a.ts and src/b.ts."""
    braces = re.search(BRACE_LIST, text[:MAX_PATH_LENGTH]) if "{" in text else None
    if not braces:
        return [text]
    return [text.replace(braces[0], member.strip(), 1) for member in braces["members"].split(",")]


def capitalize_drive(path: str) -> str:
    return re.sub("^[a-z]:", lambda drive: drive[0].upper(), path) if IS_WINDOWS else path


def join_path(directory: str, path: str) -> str:
    """Return the normalized absolute path of `path`, which is relative to `directory` unless it is absolute."""
    if IS_WINDOWS:
        path = re.sub(r"^/([A-Za-z])/", r"\1:/", path)  # Git Bash writes C:/proj as /c/proj
    return capitalize_drive(os.path.normpath(os.path.join(directory, path)))


def iterate_ancestors(path: str) -> Iterator[str]:
    """Yield `path` itself, then each of its parent directories up to the root."""
    basename = path
    while basename:
        yield path
        path, basename = os.path.split(path)


def is_within_directory(path: str, directory: str) -> bool:
    """Return whether `path` is `directory` or a descendant of it, by string comparison."""
    return os.path.normcase(path + os.sep).startswith(os.path.normcase(directory.rstrip(os.sep) + os.sep))


def normalize_for_comparison(path: str) -> str:
    """Return `path` in NFKC, and case-folded on Windows. macOS stores decomposed accents and narrow spaces."""
    return os.path.normcase(unicodedata.normalize("NFKC", path))


def get_basename(path: str) -> str:
    return os.path.basename(path.rstrip("/\\"))


def get_stem(path: str) -> str:
    return os.path.splitext(get_basename(path))[0]


def get_basename_key(path: str) -> str:
    """Return the normalized basename of `path`, which is the key of both indexes."""
    return normalize_for_comparison(get_basename(path))


@lru_cache  # one suffix is compared with thousands of paths
def split_at_ellipses(suffix: str) -> list[str]:
    return re.split(ELLIPSIS_COMPONENT, normalize_for_comparison(os.sep + os.path.normpath(suffix)))


def matches_path_suffix(path: str, suffix: str) -> bool:
    """Return whether `path` ends with the components of `suffix`, in which "..." matches one or more directories."""
    *leading_segments, last_segment = split_at_ellipses(suffix)
    remainder = normalize_for_comparison(path)
    for segment in leading_segments:
        remainder = remainder.partition(segment + os.sep)[2]
    return remainder.endswith(last_segment)


def group_by[T](items: Iterable[T], get_key: Callable[[T], str]) -> dict[str, list[T]]:
    groups: dict[str, list[T]] = {}
    for item in items:
        groups.setdefault(get_key(item), []).append(item)
    return groups


# ---- Reply parser: fenced code blocks. No I/O. ----

MAX_REPLY_LENGTH = 2_000_000  # characters

FENCE_LINE = r"""(?x)
    (?P<margin> (?: [ >] | [-+*][ ] | \d+[.)][ ] ){0,64} )     # indentation, block quote marks and list markers
    (?P<marker> `{3,} (?=[^`]*$) | ~{3,} )
    (?P<info> .* )
"""
PLAIN_TEXT_LANGUAGES = ("", "text", "txt", "plain", "plaintext", "tree", "console", "output", "log")
LISTING_LINE = r"""(?x)
    (?P<indent> (?: [\s|\u2500-\u257f] | [`+\\]-- | -- )*+ )    # spaces, and the branches of a tree diagram
    (?P<name> [^\s`]+? (?: [ ] [^\s`]+? ){0,7}? )
    (?P<location> (?: :\d+ ){1,2} (?=[:\s]|$) | \(\d+,\d+\) (?=:)
      | (?= \s*$ | \s\s | \t | [ ][\#(\u2014\u2190] | [ ]<?-+[ ] ) )  # the end of the line, or a comment
"""


class ListedDirectory(NamedTuple):
    """A line of a file list, which is the parent of the following lines that are indented further."""

    column: int
    path: str


def convert_file_list(lines: list[str]) -> Iterator[str]:
    """Yield a line of prose for each of the fenced `lines` that starts with a file, as in a tree or a diagnostic."""
    parents: list[ListedDirectory] = []
    for line in lines:
        entry = re.match(LISTING_LINE, line[:MAX_PATH_LENGTH])
        if not entry:
            continue
        name, column, is_branch = entry["name"], len(entry["indent"]), bool(entry["indent"].strip())
        while parents and parents[-1].column >= column:
            parents.pop()
        has_parent = bool(parents) and (is_branch or parents[-1].path.endswith("/"))
        path = f"{parents[-1].path.rstrip('/')}/{name}".removeprefix("./") if has_parent else name
        parents.append(ListedDirectory(column, path))
        is_command = not has_parent and (" " in name or (name.startswith("./") and not entry["location"]))
        if has_extension(name) and not is_command:
            # A bare name may be code, such as obj.field. In bold it needs evidence from the transcript.
            mark = "`" if has_separator(path) or is_branch else "**"
            yield f"- {mark}{path}{entry['location']}{mark}"


def is_closing_fence(fence: re.Match[str], opening: re.Match[str]) -> bool:
    """Return whether `fence` ends the code block that `opening` started. Both are matches of FENCE_LINE."""
    quote_marks = ">" * opening["margin"].count(">")
    has_only_marker = fence["margin"].replace(" ", "") == quote_marks and not fence["info"].strip()
    is_indented_code = len(fence["margin"]) >= len(opening["margin"]) + 4
    return has_only_marker and fence["marker"].startswith(opening["marker"]) and not is_indented_code


def is_outside_container(line: str, opening: re.Match[str]) -> bool:
    """Return whether `line` ends the block quote or the list item that contains the code block of `opening`."""
    if ">" in opening["margin"]:
        return not line.lstrip().startswith(">")
    is_in_list_item = len(opening["margin"]) >= 2
    return is_in_list_item and bool(line[:1].strip()) and not line.startswith(opening["marker"])


def remove_fenced_code(reply: str, keeps_file_lists: bool) -> str:
    """Return `reply` without its fenced code blocks. With `keeps_file_lists`, a plain text block's files are kept."""
    if len(reply) > MAX_REPLY_LENGTH:
        raise HookError(f"the reply exceeds the limit of {MAX_REPLY_LENGTH:,} characters")
    parts: list[Iterable[str]] = []
    code_lines: list[str] = []
    opening = None
    for line in reply.split("\n"):
        if opening and is_outside_container(line, opening):
            opening = None
        fence = re.match(FENCE_LINE, line.expandtabs(4)) if "```" in line or "~~~" in line else None
        if opening and fence and is_closing_fence(fence, opening):
            opening = None
        elif opening:
            code_lines.append(line)
        elif fence:
            opening, code_lines = fence, []
            if keeps_file_lists and fence["info"].strip() in PLAIN_TEXT_LANGUAGES:
                parts.append(convert_file_list(code_lines))  # a generator, which runs once `code_lines` is complete
        else:
            parts.append([line])
    return "\n".join(chain.from_iterable(parts))


# ---- Reply parser: from Markdown to tokens. No I/O. ----

MAX_TOKEN_REPEATS = 32  # occurrences of the same text

MARKUP = r"(?: <br[ ]?/?> | </\w+> | --?> | => | ~~ )"  # separates paths without surrounding spaces
CODE_SPAN = r"(?<![`\\]) (?P<ticks>`{1,9}) (?!`) (?P<code>.+?) (?<!`) (?P=ticks) (?!`)"
MARKDOWN_LINK = r"""
    \[ [^][\n]* (?: \[\[? [^][\n]* ]]? [^][\n]* ){0,4} ]       # the label, which may contain [id]
    \( (?P<link> [^()\n]* (?: \( [^()\n]* \) [^()\n]* ){0,9} ) \)  # the target, which may contain (auth)
"""
OPENING_QUOTES = "\xab\xbb\u2018\u201c\u201e\u2039\u300a\u300c\u300e\u3010"  # of other languages and typography
CLOSING_QUOTES = "\xbb\xab\u2019\u201d\u201c\u203a\u300b\u300d\u300f\u3011"
QUOTED_TEXT = rf"""
    (?<!\w) (?: (?P<mark> ["'] | \*\* ) | [{OPENING_QUOTES}] ) (?![ ])
    (?P<quote> [^`["'*\n]{{1,{MAX_PATH_LENGTH}}}? )
    (?<![ ]) (?(mark) (?P=mark) | [{CLOSING_QUOTES}] ) (?!\w)
"""
UNICODE_PUNCTUATION = "\u2013\u2014\u201c\u201d\u2192\u3001\u3002\uff01\uff08\uff09\uff0c\uff1a\uff1b\uff1f"
WORD = rf"""(?P<word>
    (?: \(? (?:\w:|~)? (?: [/\\] (?:[\w-]+[ ])? [\w.-]+ (?=[/\\]) ){{1,32}} )?  # the space in C:\Program Files\Acme
    (?: [^][\s`"|;,{{(.:<=~\\{UNICODE_PUNCTUATION}-]+          # ordinary characters
      | :// [!#-_a-z~]*                                        # the rest of a URL
      | \( [\d, ]+ \) | \{{ [\w,./-]* }}                       # commas inside (88, 14) and {{a,b}}
      | \[\[? [\w.-]+ ]]? (?![](])                             # [id], unless it is a link's label
      | \\[][ ]                                                # an escaped space or bracket
      | (?!{MARKUP}) [(:<=~\\-]                                # punctuation that does not start markup
      | \. (?! [a-z][a-z0-9:-]* [^\0-\xff] )                   # a dot, unless CJK text follows the extension,
    ){{1,200}}
    (?: \. [a-z][a-z0-9:-]* )?                                 # in which case the extension ends the word
)"""
TOKEN = f"(?x) {CODE_SPAN} | {MARKDOWN_LINK} | {QUOTED_TEXT} | {MARKUP} | {WORD}"

SIMPLE_PATH = r"(?x) [\w./\\-]* (?: \{[\w,]*} [\w./\\-]* )? $"  # no location suffix or surrounding text; may have {a,b}
NONLOCAL_PREFIX = r"""
    \$\S*[/\\] | %\w+%                          # a variable
  | (?!HEAD:) [A-Za-z0-9_+.@-]{2,} : \S*[/\\]   # a URL, or host:path
"""
PATH_CONTINUATION = r"(?: [^\s`*/\\.]+){0,7} [^\s`*]*?\.\w+"  # the " notes.txt" of docs/meeting notes.txt
DIRECTORY_CHANGE = r"(?<![^ (;&|])(?:cd|pushd|Set-Location|git -C|ssh) "  # later paths are not relative to the cwd


class TokenKind(Enum):
    """The syntax of a token. The first four values are group names in TOKEN."""

    CODE_SPAN = "code"
    LINK_TARGET = "link"
    QUOTED_TEXT = "quote"  # in quotes or bold, so it may contain spaces
    WORD = "word"
    EXTENDED_WORD = "extended"  # a word and those after it, which may be one path with spaces
    KNOWN_BASENAME = "known"  # found by a literal search for a file's name
    PARTIAL_BASENAME = "partial"  # a known basename at the end of a longer name: `Sales Budget 2027.xlsx`


class Token(NamedTuple):
    """A span of the reply, without its backticks, quotes or brackets."""

    kind: TokenKind
    text: str
    start: int  # offsets in the reply
    end: int
    is_code: bool  # it is a code span, a part of one, or a link target


def may_contain_path(text: str) -> bool:
    return has_separator(text) or ("." in text and re.search(EXTENSION_START, text) is not None)


def tokenize_text(text: str, offset: int = 0) -> Iterator[Token]:
    """Yield each outermost token of `text` that may contain a path. `text` starts at `offset` in the reply."""
    repeat_counts: Counter[str] = Counter()
    for match in re.finditer(TOKEN, text):
        group = match.lastgroup
        is_code = group in ("code", "link")
        if group is None or not (is_code or may_contain_path(match[0])):  # MARKUP has no group
            continue
        repeat_counts[match[0]] += 1
        if repeat_counts[match[0]] <= MAX_TOKEN_REPEATS:
            start = offset + match.end(group) - len(match[group].lstrip())
            yield Token(TokenKind(group), match[group].strip(), start, offset + match.end(group), is_code)


def iterate_nested_tokens(token: Token) -> Iterator[Token]:
    """Yield the tokens inside a code span or quoted text, which may be a command or a sentence and not one path."""
    if token.kind in (TokenKind.LINK_TARGET, TokenKind.WORD):
        return
    if not may_contain_path(token.text) or re.match(SIMPLE_PATH, token.text):
        return
    if re.match(f"(?x) {ABSOLUTE_PREFIX} | {NONLOCAL_PREFIX}", token.text):
        return  # `/srv/my old docs/plan.md` does not contain the path docs/plan.md
    for nested in tokenize_text(re.split(DIRECTORY_CHANGE, token.text)[0], token.start):
        if nested.kind is not TokenKind.LINK_TARGET:  # a link in code is a quotation from some file
            nested = nested._replace(is_code=token.is_code)
            yield nested
            yield from iterate_nested_tokens(nested)


def extend_over_spaces(token: Token, reply: str) -> Iterator[Token]:
    """If `token` is a word with a directory and no extension, yield it extended up to the next word with one."""
    has_directory = token.kind is TokenKind.WORD and has_separator(token.text)
    if has_directory and not re.search(EXTENSION_START, get_basename(token.text)):
        if continuation := re.compile(PATH_CONTINUATION).match(reply, token.end, token.end + MAX_PATH_LENGTH):
            yield token._replace(
                kind=TokenKind.EXTENDED_WORD, text=reply[token.start : continuation.end()], end=continuation.end()
            )


def tokenize_reply(reply: str, includes_bare_filenames: bool) -> Iterator[Token]:
    """Yield the tokens of `reply` in order, each followed by its nested tokens. src/{a,b}.ts yields two tokens."""
    for outer in tokenize_text(reply):
        for token in [*extend_over_spaces(outer, reply), outer, *iterate_nested_tokens(outer)]:
            is_delimited = token.kind in (TokenKind.CODE_SPAN, TokenKind.LINK_TARGET)
            if not (has_separator(token.text) or is_delimited or includes_bare_filenames):
                continue
            for text in expand_braces(token.text):
                yield token._replace(text=text)


# ---- Reply parser: from a token to path references. No I/O. ----
#
# A token may contain more than its path. Each step yields alternatives, the most literal first, and the first
# alternative that exists on disk is used:
#
#   1. TOKEN matches a word of the reply.                (--out=src/a.ts:12).
#   2. `trim_token_end` removes trailing text.           (--out=src/a.ts:12
#   3. `trim_token_start` removes leading text.                 src/a.ts:12
#   4. `find_location_suffixes` splits off a location.          src/a.ts

MAX_TOKEN_COUNT = 4000
MAX_START_COUNT = 16  # start offsets per token. CJK text has no spaces, so a path may start at each character.
MAX_LOCATION_SUFFIX_LENGTH = 200  # characters

GODOT_ROOT = "res://"  # the directory of project.godot
TRAILING_CJK_TEXT = r"(?:(?<=[A-Za-z0-9])|(?<=[A-Za-z0-9]/))[^\0-\xff][^/\\.]{0,99}$"  # directly after a directory
PATH_START = r"""(?x)
    (?<= [(<>*'=] ) (?! [<>*'=] )               # after a bracket, *emphasis* or --out=
  | (?<= [\xab\xbf] )                           # after a guillemet or an inverted question mark
  | (?<= ^_ ) | (?<= ^__ )                      # after _emphasis_
  | (?<= : ) (?<! [A-Za-z0-9}:]: )              # after a colon that does not end a host name
  | (?<= HEAD: )                                # after a git revision
  | (?<= [^\0-\u0dff] )                         # in a writing system without spaces
"""
LOCATION_SUFFIXES = (
    r":L?(?P<line>\d+)(?!\d)(?::(?P<column>\d+)(?!\d))?[^\s/]*$",  # :12  :12:3  :40-75
    r"#L(?P<line>\d+)(?!\d)(?:C(?P<column>\d+)(?!\d))?[^\s/]*$",  # #L10-L20
    r"\((?P<line>\d+)(?:, ?(?P<column>\d+))?\)$",  # (88,14)
    r"::?[^\W\d]\S*$",  # ::test_name
    r"#[\w-]+$",  # #heading
)
NOT_A_PATH = rf"""(?x)
    {NONLOCAL_PREFIX}
  | .* (?: [*?] | \.\.\.$ )             # a glob
  | [./]* $                             # only dots and separators
  | @[\w.-]+ (?: /[\w-]+ )+ $           # a scoped package
  | @ (?: ~ | [A-Za-z]:/ )              # an absolute @file mention
"""


class PathReference(NamedTuple):
    """One parse of a token as a path."""

    token: Token
    source_text: str  # as in the reply, without the location suffix
    path: str  # the path to look up, with forward slashes
    is_fallback: bool = False  # the parse keeps a location suffix in the name, or strips a git diff's a/ or b/
    line_number: str = ""
    column_number: str = ""
    last_word: str = ""  # of a known basename whose other words may be ordinary prose: "the final report.pdf"

    @property
    def is_bare_filename(self) -> bool:
        has_directory = has_separator(self.path) or "/" in self.source_text
        return not has_directory and self.token.kind is not TokenKind.LINK_TARGET


type Alternatives = list[PathReference]  # all parses of one token, the most literal first


class ParsedReply(NamedTuple):
    references: list[Alternatives]
    unparsed_count: int  # tokens beyond MAX_TOKEN_COUNT


def trim_token_end(token: Token) -> Iterator[str]:
    """Yield the text of a word or quoted token with progressively more trailing text removed."""
    text = token.text
    stripped = text.rstrip(":)>'" if token.is_code else ":)>'.!?*_\u2026\xbb").removesuffix("'s")
    if not may_contain_path(stripped) or text.startswith("/*", len(stripped) - 1):
        return  # src/* is a glob, not emphasis
    if name_ending := re.match(r"\)|_+", text[len(stripped) :]):  # as in app/(auth) and src/__tests__
        yield stripped + name_ending[0]
    yield stripped
    if not stripped.isascii():
        yield re.sub(TRAILING_CJK_TEXT, "", stripped)


def trim_token_start(text: str) -> Iterator[str]:
    """Yield `text` with progressively more leading text removed, wherever its parentheses stay balanced."""
    first_component = text.replace("\\", "/").partition("/")[0]
    starts = [match.start() for match in re.finditer(PATH_START, first_component)]
    for start in (0, *starts[-MAX_START_COUNT:]):
        if text.count("(", start) == text.count(")", start):
            yield text[start:]


def trim_token(token: Token) -> list[str]:
    """Return the substrings of `token` that may be a path followed by an optional location suffix."""
    if token.kind is TokenKind.LINK_TARGET:
        return [re.split(" [\"']", token.text)[0].strip(" <>")]  # a title may follow the target
    if token.kind is TokenKind.CODE_SPAN:
        return [token.text]  # its words are separate tokens
    return list(dict.fromkeys(text for prefix in trim_token_end(token) for text in trim_token_start(prefix)))


def find_location_suffixes(text: str) -> list[re.Match[str]]:
    """Return the match of each of LOCATION_SUFFIXES at the end of `text`."""
    if re.match(SIMPLE_PATH, text):
        return []
    ending = text[-MAX_LOCATION_SUFFIX_LENGTH:]
    return [match for pattern in LOCATION_SUFFIXES if (match := re.search(pattern, ending))]


def parse_path(source_text: str, token: Token, environment: Environment) -> Iterator[PathReference]:
    """Yield the references for `source_text`, a substring of `token` that is taken to be exactly one path."""
    variants = get_path_variants(source_text.replace("\u2026/", ".../"))
    if token.kind is TokenKind.LINK_TARGET and "%" in source_text:
        variants = get_path_variants(unquote(source_text)) + variants
    for variant in variants:
        path = expand_directory_variable(variant.removeprefix(GODOT_ROOT), environment)
        if re.match(NOT_A_PATH, path) or not is_valid_path(path):
            continue
        reference = PathReference(token, source_text, path, is_fallback=bool(find_location_suffixes(source_text)))
        yield reference
        if token.kind is TokenKind.LINK_TARGET and not has_separator(path):  # a link target may be a directory
            yield reference._replace(path=path + "/")
        if path.startswith("@") and has_extension(path):  # an @file mention, or an import alias
            yield reference._replace(path=path[1:].lstrip("/"))
        if path.startswith(("a/", "b/")) and has_extension(path):  # a git diff prefix
            yield reference._replace(path=path[2:].lstrip("/"), is_fallback=True)


def parse_token(token: Token, environment: Environment) -> Alternatives:
    if not is_valid_path(token.text):
        return []
    alternatives: Alternatives = []
    for text in trim_token(token):
        alternatives += parse_path(text, token, environment)
        for suffix in find_location_suffixes(text):
            location = suffix.groupdict("")
            line_number, column_number = location.get("line", ""), location.get("column", "")
            for reference in parse_path(text.removesuffix(suffix[0]), token, environment):
                alternatives.append(reference._replace(line_number=line_number, column_number=column_number))
    return alternatives


def parse_reply(reply: str, includes_bare_filenames: bool, environment: Environment) -> ParsedReply:
    """Parse the first MAX_TOKEN_COUNT tokens of `reply`, and count the remaining ones."""
    tokens = tokenize_reply(reply, includes_bare_filenames)
    references = [parse_token(token, environment) for token in islice(tokens, MAX_TOKEN_COUNT)]
    return ParsedReply(references, unparsed_count=sum(1 for _ in tokens))


# ---- Command parser: from a command line to simple commands. No I/O. ----
#
# The parser follows the quoting of a POSIX shell. Unlike shlex it accepts any text: an unmatched quote is a literal.

COMMAND_SUBSTITUTION = r"\$\( (?P<substitution> (?: [^()]++ | \( [^()]*+ \) )*+ ) \) | ` (?P<backticks> [^`]*+ ) `"
QUOTING = r"""\\ (?P<escaped> [\s\S] ) | ' (?P<single> [^']*+ ) ' | " (?P<double> (?: [^"\\]++ | \\[\s\S] )*+ ) " """
SHELL_TOKEN = rf"""(?x)
    [ \t\r]++ | \\\r?\n | \#[^\n]*+                                 # whitespace, a line continuation or a comment
  | <<-? [ ]*+ ["'\\]? (?P<delimiter> [\w-]++ ) ["']?               # the start of a here-document
  | (?P<redirection> [\d&]? (?: >>? | <+ ) (?! \( ) [&|]? )
  | (?P<operator> [;&|()<>\n] )
  | (?P<word> (?: [^ \t\r\n"'`\\$;&|()<>]++ | {QUOTING} | {COMMAND_SUBSTITUTION} | ["'`\\$] )++ )
"""


class SimpleCommand(NamedTuple):
    """One program with its arguments. The parentheses of a subshell are commands with the single word "(" or ")"."""

    words: list[str]  # without quotes, but with variables unexpanded
    redirection_targets: list[str]
    here_documents: list[str]


def unquote_word(word: str) -> str:
    """Return `word` without its quotes, backslash escapes and line continuations."""

    def unquote_part(match: re.Match[str]) -> str:
        if match["double"] is not None:
            return re.sub(r'\\(["\\$`])|\\\n', r"\1", match["double"])
        return match["single"] if match["escaped"] is None else match["escaped"].strip("\n")

    return re.sub(f"(?x){QUOTING}", unquote_part, word)


def read_here_document(text: str, start: int, delimiter: str) -> tuple[str, int]:
    """Return the here-document at offset `start` of `text`, and the offset after its `delimiter` line."""
    end = start
    while end < len(text):
        line_end = text.find("\n", end) + 1 or len(text)
        if text[end:line_end].strip() == delimiter:
            return text[start:end], line_end
        end = line_end
    return text[start:], end


def split_command(text: str) -> list[SimpleCommand]:
    """Split the command line `text` at its unquoted operators."""
    commands = [SimpleCommand([], [], [])]
    pending_delimiters: list[tuple[SimpleCommand, str]] = []  # here-documents that start after the current line
    is_redirection_target = False
    position = 0
    while token := re.compile(SHELL_TOKEN).search(text, position):
        position = token.end()
        command = commands[-1]
        if token["word"]:
            words = command.redirection_targets if is_redirection_target else command.words
            words.append(unquote_word(token["word"]))
        elif token["delimiter"]:
            pending_delimiters.append((command, token["delimiter"]))
        elif token["operator"] in ("(", ")"):
            commands += [SimpleCommand([token["operator"]], [], []), SimpleCommand([], [], [])]
        elif token["operator"]:
            commands.append(SimpleCommand([], [], []))
        if token["operator"] == "\n":
            for owner, delimiter in pending_delimiters:
                here_document, position = read_here_document(text, position, delimiter)
                owner.here_documents.append(here_document)
            pending_delimiters.clear()
        if token.lastgroup:  # whitespace has no group
            is_redirection_target = token.lastgroup == "redirection"
    return [command for command in commands if any(command)]


# ---- Command parser: paths in scripts, results and other free text. No I/O. ----

QUOTED_STRING = r"""(?x) "(?P<double>[^"\n]*)" | '(?P<single>[^'\n]*)' """
PLAIN_WORD = r"""(?x)
    (?: [A-Za-z]: (?=[/\\]) | \$(?i:env): )?        # any other colon ends a word: a.py::test, HEAD:a.py
    (?: [^\s"'`=:;,&|<>()\\]+ | \\[ ()]? )+         # a space or a parenthesis may be escaped
"""
ABSOLUTE_PATH = rf"""(?x)
    (?<![\w./\\~-]) (?: ~?/(?!/) | [A-Za-z]:[/\\] | {VARIABLE_PREFIX} )
    (?: [^\0- "'`:<>|]+ | '(?![,)])                   # its components, up to the quote in open('/a.csv').read(),
      | [ ] (?! [ $%] | ~?/ | [A-Za-z]: ) ){{0,17}}   # and the next few words, as a name may contain spaces
"""
TRAILING_PUNCTUATION = ".,;!?*')]} "
PYTHON_HOME = r"""(?:Path\.home\(\) ?/|expanduser\(.~.\),) ?(?P<quote>["'])"""  # Path.home() / "Desktop"
PYTHON_JOIN = r"""(["']) ?/ ?\1"""  # "Desktop" / "a.pdf"
FILE_URL = r"file://(?:/(?=[A-Za-z]:))?(?P<path>\S*)"
COLOR_ESCAPE = r"\x1b\[[\d;]*[mK]"
GIT_OCTAL_ESCAPES = r"(?:\\[23][0-7][0-7]){2,}"  # the UTF-8 bytes of non-ASCII letters: r\303\251sum\303\251.md


def decode_octal_escapes(match: re.Match[str]) -> str:
    """Return the UTF-8 text that `match` encodes, or `match` itself if it is part of a Windows path."""
    try:
        return bytes(int(digits, 8) for digits in match[0].split("\\")[1:]).decode()
    except UnicodeDecodeError:
        return match[0]


def normalize_path_syntax(text: str) -> str:
    """Return `text` without color escapes, and with file: URLs, pathlib joins and git's escapes as plain paths."""
    if not text:
        return ""
    text = re.sub(COLOR_ESCAPE, "", text)
    text = re.sub(GIT_OCTAL_ESCAPES, decode_octal_escapes, text)
    text = re.sub(PYTHON_HOME, r"\g<quote>~/", text)
    text = re.sub(PYTHON_JOIN, "/", text)
    return re.sub(FILE_URL, lambda url: unquote(url["path"]), text)


def find_quoted_strings(text: str) -> list[str]:
    return [double or single for double, single in re.findall(QUOTED_STRING, text)]


def find_embedded_paths(text: str) -> list[str]:
    """Return the possible paths inside `text`, which is a script or an argument such as --out=a.md or HEAD:a.md."""
    words = [word for word in re.findall(PLAIN_WORD, text) if may_contain_path(word)]
    return find_quoted_strings(text) + [word for word in words if re.search(r"[^\d/]", word)]  # 1/2/2027 is a date


def find_absolute_paths(text: str, environment: Environment) -> list[str]:
    """Return the absolute paths in `text`. One with spaces is returned once for each space at which it may end."""
    matches = (match[0] for match in re.finditer(ABSOLUTE_PATH, text))
    longest_paths = (path for path in matches if is_absolute(expand_directory_variable(path, environment)))
    return [path for longest in longest_paths for path in accumulate(longest.split(" "), "{} {}".format)]


def find_printed_paths(text: str, environment: Environment) -> list[str]:
    """Return every line, quoted string and word of `text`, a result or a prompt, as any of them may be a path."""
    words = [line.strip() for line in text.splitlines()]
    words += find_quoted_strings(text) + re.findall(PLAIN_WORD, text) + find_absolute_paths(text, environment)
    words += [word[2:] for word in words if word.startswith(("a/", "b/"))]  # a git diff prefix
    return [word.removeprefix("@").rstrip(TRAILING_PUNCTUATION) for word in words]  # @clip.mp4 has no attachment record


def get_valid_variants(words: Iterable[str]) -> list[str]:
    """Return the path variants of each distinct word that can be a path."""
    return [path for word in dict.fromkeys(words) if word and is_valid_path(word) for path in get_path_variants(word)]


# ---- Command parser: from simple commands to the paths that they access. No I/O. ----

UNKNOWN = "<unknown>"  # stands in a path for a variable or a command substitution whose value is not known
MAX_NESTING_DEPTH = 4  # of sh -c and $(...)
MAX_EXPANSIONS = 64  # values of one word, from loops and brace lists

SHELL_VARIABLE = rf"""(?x)
    \$ (?i:env:)? (?P<name> \w+ ) | \$\{{ (?P<braced_name> \w+ ) }} | ^%(?P<cmd_name> \w+ )%
  | \$\{{ [^{{}}]* }} | {COMMAND_SUBSTITUTION} | \$[@*]
"""
WINDOWS_SEPARATOR = r"(?<=[\w.%:~])\\(?=[\w.])"  # a shell script has no reason to escape a letter
ASSIGNMENT = r"(?s)\$?(?P<name>\w+)=(?P<value>.*)"
HOST_PREFIX = r"(?!\$(?i:env):)[^/:]{2,}:(?![-=])"  # host:path or s3://bucket

SHELL_KEYWORDS = {"do", "then", "else", "elif", "if", "while", "until", "!", "{", "export", "local", "%"}
WRAPPER_PROGRAMS = set("sudo env time timeout nohup command xargs find git npx cmd sshpass gcloud aws rclone".split())
CHANGE_DIRECTORY_PROGRAMS = {"cd", "pushd", "chdir", "set-location", "sl", "push-location"}
SHELL_PROGRAMS = {"sh", "bash", "zsh", "pwsh", "powershell"}
CONTAINER_PROGRAMS = {"docker", "podman", "kubectl", "adb"}
DELETE_PROGRAMS = {"rm", "rmdir", "unlink", "trash", "rimraf", "-delete", "remove-item", "del", "erase", "rd", "ri"}
MOVE_PROGRAMS = {"mv", "move-item", "move", "mi", "rename-item", "ren", "rni"}
COPY_PROGRAMS = {"cp", "rsync", "scp", "ditto", "copy-item", "copy", "cpi", "xcopy"}
KNOWN_PROGRAMS = {"ssh", *SHELL_PROGRAMS, *CONTAINER_PROGRAMS, *DELETE_PROGRAMS, *MOVE_PROGRAMS, *COPY_PROGRAMS}
DESTINATION_OPTIONS = {"--target-directory", "-destination", "-dest"}
OPTIONS_WITH_VALUE = {"-erroraction", "-ea", "-filter", "-include", "-exclude", "--exclude", "--include"}


class AccessKind(Enum):
    """The role in which a path occurs in the transcript."""

    EDITED = "changed by an editing tool, or by a command that names it"
    READ = "read or attached, or the target of a failed edit"
    DELETED = "an operand of a removal, or the source of a move"
    COPY_DESTINATION = "a possible destination of a copy or a move"
    ARGUMENT = "any other argument, which may not be a path"
    REMOTE = "an argument of a command on another host or in a container"
    CHANGED = "in the client's list of the files that changed during a command"
    PRINTED = "in a prompt or a result of this turn; or an artifact's absolute path in an earlier one or in a file"
    DIRECTORY = "added with --add-dir; or a possible directory's absolute path in an earlier turn or in a file"


ACCESS_KINDS = (
    AccessKind.EDITED,
    AccessKind.READ,
    AccessKind.DELETED,
    AccessKind.COPY_DESTINATION,
    AccessKind.ARGUMENT,
)


class PathArgument(NamedTuple):
    """A possible path in a command or a result."""

    text: str  # with variables expanded
    path: str  # `text` joined to the working directory. It may contain * or UNKNOWN.
    access_kind: AccessKind


class Invocation(NamedTuple):
    """A simple command after its keywords, assignments and wrappers such as sudo."""

    program: str  # the basename in lower case
    arguments: list[str]
    has_generated_operands: bool  # xargs or find supplies more operands


def get_program_name(word: str) -> str:
    return get_basename(word).lower().removesuffix(".exe")


def parse_invocation(words: list[str]) -> Invocation:
    """Return the invocation in `words`. After a wrapper, the first of KNOWN_PROGRAMS is the program."""
    program = get_program_name(words[0]) if words else ""
    if program not in WRAPPER_PROGRAMS:
        return Invocation(program, words[1:], has_generated_operands=False)
    names = list(map(get_program_name, words))
    index = next((index for index, name in enumerate(names) if name in KNOWN_PROGRAMS), 0)
    has_generated_operands = not {"xargs", "find"}.isdisjoint(names[:index])
    return Invocation(names[index], words[index + 1 :], has_generated_operands)


def count_local_arguments(invocation: Invocation) -> int | None:
    """Return how many leading arguments of a remote command are local, or None if the command runs locally."""
    arguments = invocation.arguments
    if invocation.program == "ssh":
        return arguments.index("-i") + 2 if "-i" in arguments[:4] else 0  # the identity file
    is_container_command = invocation.program in CONTAINER_PROGRAMS and "compose" not in arguments  # which mounts
    return 0 if is_container_command and not {"exec", "shell"}.isdisjoint(arguments) else None


def order_copy_operands(invocation: Invocation) -> list[str]:
    """Return the operands of a copy or a move without its options, the destination last."""
    operands, destinations = [], []
    arguments = iter(invocation.arguments)
    for argument in arguments:
        option, _, value = argument.partition("=")
        is_target_option = invocation.program in ("cp", "mv") and re.fullmatch(r"-[a-z]*t", option)
        if is_target_option or option.lower() in DESTINATION_OPTIONS:
            destinations.append(value or next(arguments, ""))
        elif argument.lower() in OPTIONS_WITH_VALUE:
            next(arguments, "")
        elif not argument.startswith("-"):
            operands.append(argument)
    return operands + destinations


def extract_nested_scripts(command: SimpleCommand) -> tuple[SimpleCommand, list[str]]:
    """Return `command` without the scripts that it passes to a shell, and those scripts and its $(...) commands."""
    invocation = parse_invocation([word for word in command.words if word not in SHELL_KEYWORDS])
    if count_local_arguments(invocation) is not None:
        return command, []
    if invocation.program in SHELL_PROGRAMS:
        pairs = pairwise(invocation.arguments)
        scripts = [script for option, script in pairs if re.fullmatch(r"(?i)-[a-z]*c|-command", option)][:1]
        words = [word for word in command.words if word not in scripts]
        return SimpleCommand(words, command.redirection_targets, []), scripts + command.here_documents
    substitutions = re.finditer(f"(?x){COMMAND_SUBSTITUTION}", "\n".join(command.words))
    return command, [match["substitution"] for match in substitutions if match["substitution"]]


class CommandInterpreter:
    """Follows the variables and the working directory of one command line, to find the paths that it accesses."""

    def __init__(self, cwd: str, environment: Environment) -> None:
        self.environment = environment
        self.variables: dict[str, list[str]] = {}  # a loop variable has several values
        self.working_directories = [cwd]  # several after a cd to a loop variable
        self.subshell_directories: list[list[str]] = []

    def get_variable_values(self, match: re.Match[str]) -> list[str]:
        """Return the possible values of `match`, a match of SHELL_VARIABLE."""
        name = match["name"] or match["braced_name"] or match["cmd_name"] or match["substitution"] or match["backticks"]
        if name in self.variables:
            return self.variables[name]
        if name in ("PWD", "pwd", "Get-Location"):
            return self.working_directories
        if name and name.startswith("realpath "):
            return self.expand_word(name.removeprefix("realpath "))
        value = expand_directory_variable(f"${name}", self.environment)
        return [UNKNOWN if value.startswith("$") else value]

    def expand_word(self, word: str) -> list[str]:
        """Return the values of `word` with its variables, its first brace list and a leading ~ expanded."""
        if set(word).isdisjoint("$`%{~"):
            return [word]
        values, position = [""], 0
        for match in re.finditer(SHELL_VARIABLE, word):
            literal = word[position : match.start()]
            combinations = islice(product(values, self.get_variable_values(match)), MAX_EXPANSIONS)
            values = [prefix + literal + value for prefix, value in combinations]
            position = match.end()
            if len(values[0]) > MAX_PATH_LENGTH:
                return [UNKNOWN]
        values = [value + word[position:] for value in values]
        members = islice(chain.from_iterable(map(expand_braces, values)), MAX_EXPANSIONS)
        return [expand_path(member, self.environment) for member in members]

    def get_absolute_paths(self, text: str) -> list[str]:
        if text.startswith(UNKNOWN):
            text = "/" + text
        return list(dict.fromkeys(join_path(directory, text) for directory in self.working_directories))

    def create_arguments(self, words: Iterable[str], access_kind: AccessKind) -> Iterator[PathArgument]:
        for word in get_valid_variants(words):
            for text in filter(is_valid_path, self.expand_word(word)):
                yield from (PathArgument(text, path, access_kind) for path in self.get_absolute_paths(text))

    def assign_variables(self, words: list[str]) -> list[str]:
        """Record the loop or the assignments at the start of `words`, and return the words after them."""
        for index, word in enumerate(words):
            if word == "for" and words[index + 2 : index + 3] == ["in"]:
                values = chain.from_iterable(map(self.expand_word, words[index + 3 :]))
                self.variables[words[index + 1]] = list(islice(values, MAX_EXPANSIONS)) or [UNKNOWN]
            if word.startswith("$") and words[index + 1 : index + 2] == ["="]:  # PowerShell's $name = value
                self.variables[word[1:]] = self.expand_word(" ".join(words[index + 2 :]))
            if assignment := re.match(ASSIGNMENT, word):
                self.variables[assignment["name"]] = self.expand_word(assignment["value"])
            elif word not in SHELL_KEYWORDS:
                return words[index:]
        return []

    def change_directory(self, word: str) -> None:
        texts = [UNKNOWN] if word == "-" else self.expand_word(word)
        paths = chain.from_iterable(map(self.get_absolute_paths, texts))
        valid_paths = list(islice(filter(is_valid_path, paths), MAX_EXPANSIONS))
        self.working_directories = valid_paths or self.get_absolute_paths(UNKNOWN)

    def interpret_copy(self, invocation: Invocation) -> Iterator[PathArgument]:
        """Yield the destinations of a copy or a move."""
        *sources, destination = order_copy_operands(invocation) or [""]
        if invocation.has_generated_operands:
            sources.append(UNKNOWN)
        if not sources:  # the destination is an expression, such as (Join-Path $a $b)
            sources, destination = [destination], UNKNOWN
        if host := re.match(HOST_PREFIX, destination):
            destination = f"{UNKNOWN}/{destination[host.end() :]}"
        if not has_extension(destination):  # so it may be a directory
            basenames = (get_basename(text) for source in sources for text in self.expand_word(source))
            paths = (f"{destination}/{basename}" for basename in basenames)
            yield from self.create_arguments(paths, AccessKind.COPY_DESTINATION)
        yield from self.create_arguments([destination], AccessKind.COPY_DESTINATION)

    def interpret_invocation(self, invocation: Invocation) -> Iterator[PathArgument]:
        """Yield the paths that `invocation` deletes or copies to, and apply its cd."""
        operands = [argument for argument in invocation.arguments if not argument.startswith("-") or argument == "-"]
        if invocation.program in MOVE_PROGRAMS:
            operands = order_copy_operands(invocation)[:-1]
        if invocation.program in DELETE_PROGRAMS | MOVE_PROGRAMS:
            if invocation.has_generated_operands or not operands:  # they come from a pipe
                operands = [UNKNOWN]
            listed = [path for operand in operands if "{" not in operand for path in operand.split(",")]  # PowerShell
            yield from self.create_arguments(operands + listed, AccessKind.DELETED)
        if invocation.program in COPY_PROGRAMS | MOVE_PROGRAMS:
            yield from self.interpret_copy(invocation)
        if invocation.program in CHANGE_DIRECTORY_PROGRAMS:
            self.change_directory(operands[0] if operands else "~")

    def interpret_simple_command(self, command: SimpleCommand) -> Iterator[PathArgument]:
        """Yield the possible paths of `command`, in the order in which it accesses them."""
        invocation = parse_invocation(self.assign_variables(command.words))
        words, scripts = command.words, command.here_documents
        if (local_count := count_local_arguments(invocation)) is not None:
            remote_words = invocation.arguments[local_count:]
            remote_paths = find_embedded_paths("\n".join(remote_words + scripts))
            yield from self.create_arguments(remote_words + remote_paths, AccessKind.REMOTE)
            words, scripts = invocation.arguments[:local_count], []
        elif invocation.program in COPY_PROGRAMS:
            hosts = [host for word in words if (host := re.match(HOST_PREFIX, word))]
            yield from self.create_arguments((host.string[host.end() :] for host in hosts), AccessKind.REMOTE)
            words = [word for word in words if not re.match(HOST_PREFIX, word)]
        option_values = [word.partition("=")[2] for word in words]
        text = re.sub(f"(?x){COMMAND_SUBSTITUTION}", "$UNKNOWN", "\n".join(words))  # interpreted separately
        embedded_paths = find_embedded_paths("\n".join([text, *scripts]))
        words = words + option_values + embedded_paths + command.redirection_targets
        yield from self.create_arguments(words, AccessKind.ARGUMENT)
        yield from self.interpret_invocation(invocation)

    def interpret_command_line(self, text: str, depth: int = 0) -> Iterator[Iterator[PathArgument]]:
        """Yield the possible paths of each simple command in `text`. Consume each iterator before the next."""
        for command in split_command(re.sub(WINDOWS_SEPARATOR, "/", text)):
            if command.words == ["("]:
                self.subshell_directories.append(self.working_directories)
            elif command.words == [")"]:
                self.working_directories = (self.subshell_directories or [self.working_directories]).pop()
            elif depth < MAX_NESTING_DEPTH:
                command, scripts = extract_nested_scripts(command)
                for script in scripts:
                    yield from self.interpret_command_line(f"(\n{script}\n)", depth + 1)
                yield self.interpret_simple_command(command)


# ---- File system: the stat cache ----

STAGE_TIMEOUT_SECONDS = 1  # for each minor stage, so that a slow disk leaves time for the response


class DeadlineExceededError(Exception):
    """The deadline of `FileSystem.limit_time` has passed."""


class FileMetadata(NamedTuple):
    """The result of `stat` for one path."""

    file_id: object  # device and inode number, which all paths of one file share; else the path itself
    mode: int = 0  # 0 if the path does not exist
    size: int = 0  # bytes
    mtime: float = 0
    change_time: float = 0  # the later of mtime and ctime, which mv and cp -p also update; on Windows, of creation


class FileSystem:
    """Cached `stat` calls with an optional deadline. All methods take absolute paths."""

    def __init__(self, cwd: str) -> None:
        self.cwd_drive = os.path.splitdrive(os.path.abspath(cwd))[0]
        self.start_time = time.monotonic()
        self.deadline = math.inf
        self.read_cached_metadata = lru_cache(maxsize=20_000)(self.read_metadata)

    def read_metadata(self, path: str) -> FileMetadata:
        """Call `stat`, except on a UNC path outside the cwd's share, which could hang or leak credentials."""
        missing = FileMetadata(file_id=os.path.normcase(path))
        if is_unc_path(path) and not (self.cwd_drive and is_within_directory(path, self.cwd_drive)):
            return missing
        try:
            result = os.stat(path)
        except OSError, ValueError:
            return missing
        file_id = (result.st_dev, result.st_ino) if result.st_ino else missing.file_id
        if sys.platform == "win32":
            change_time = max(result.st_mtime, result.st_birthtime)
        else:
            change_time = max(result.st_mtime, result.st_ctime)
        return FileMetadata(file_id, result.st_mode, result.st_size, result.st_mtime, change_time)

    def get_metadata(self, path: str) -> FileMetadata:
        if time.monotonic() > self.deadline:
            raise DeadlineExceededError
        return self.read_cached_metadata(path)

    @contextmanager
    def limit_time(self, timeout_seconds: float) -> Iterator[None]:
        """Abort the `with` block silently at its first lookup after `timeout_seconds`."""
        outer_deadline = self.deadline
        self.deadline = min(outer_deadline, time.monotonic() + timeout_seconds)
        with suppress(DeadlineExceededError):
            yield
        self.deadline = outer_deadline

    def get_remaining_seconds(self, total_seconds: float) -> float:
        """Return `total_seconds` minus the time since this object was created."""
        return total_seconds - (time.monotonic() - self.start_time)

    def exists(self, path: str) -> bool:
        return self.get_metadata(path).mode != 0

    def is_directory(self, path: str) -> bool:
        return stat.S_ISDIR(self.get_metadata(path).mode)

    def is_file(self, path: str) -> bool:
        return stat.S_ISREG(self.get_metadata(path).mode)

    def is_repository(self, path: str) -> bool:
        return self.exists(os.path.join(path, ".git"))

    def get_file_ids(self, paths: Iterable[str]) -> set[object]:
        return {self.get_metadata(path).file_id for path in paths}

    def is_any_of(self, path: str, others: Iterable[str]) -> bool:
        """Return whether `path` is the same file as one of `others`."""
        return self.get_metadata(path).file_id in self.get_file_ids(others)

    def exclude_files(self, paths: Iterable[str], excluded: Iterable[str]) -> list[str]:
        """Return the `paths` that are not the same file as any of `excluded`."""
        excluded_ids = self.get_file_ids(excluded)
        return [path for path in paths if self.get_metadata(path).file_id not in excluded_ids]

    def deduplicate_files(self, paths: Iterable[str]) -> list[str]:
        """Return the first of `paths` for each distinct file."""
        paths_by_id: dict[object, str] = {}
        for path in paths:
            paths_by_id.setdefault(self.get_metadata(path).file_id, path)
        return list(paths_by_id.values())

    def get_relative_path(self, path: str, directory: str) -> str:
        """Return `path` relative to `directory`, also through symlinks, or "" if it is not a descendant."""
        if directory and path.startswith(directory + os.sep):
            return path.removeprefix(directory + os.sep)
        for ancestor in reversed(list(iterate_ancestors(path))):
            if self.is_any_of(ancestor, [directory]):
                return path.removeprefix(ancestor).lstrip(os.sep)
        return ""


def iterate_until_timeout[T](items: Iterable[T]) -> Iterator[T]:
    """Yield `items` until STAGE_TIMEOUT_SECONDS have passed."""
    deadline = time.monotonic() + STAGE_TIMEOUT_SECONDS
    return takewhile(lambda _: time.monotonic() < deadline, items)


def is_readable_file(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.R_OK)


def get_mtime(path: str) -> float:
    """Return the modification time of `path`, or 0 if it is inaccessible."""
    try:
        return os.path.getmtime(path)
    except OSError:
        return 0


def read_file_tail(path: str, byte_count: int) -> bytes:
    """Return the last `byte_count` bytes of `path`, or b"" if it is unreadable."""
    if not is_readable_file(path):
        return b""
    with open(path, "rb") as file:
        file.seek(max(0, os.path.getsize(path) - byte_count))
        return file.read(byte_count)


# ---- File system: the session's directories ----


def get_common_git_directory(directory: str) -> str:
    """Return the main checkout's .git directory if `directory` is a linked worktree, and "" otherwise."""
    pointer = read_file_tail(os.path.join(directory, ".git"), 4096).decode(errors="replace").strip()
    match = re.match(r"gitdir: (?P<common>.+)/worktrees/[^/]+$", pointer)  # a submodule has /modules/ instead
    return join_path(directory, match["common"]) if match else ""


class Workspace:
    """The directories of a session.

    checkout          the root of the git working tree that contains `cwd`, or else `cwd`
    main_checkout     the main working tree if `checkout` is a linked worktree, or else ""
    launch_directory  where the client was started
    search_roots      the directories that a relative path is joined to, the nearest first
    project_root      the directory that is indexed
    """

    def __init__(self, cwd: str, launch_directory: str, environment: Environment) -> None:
        self.file_system = FileSystem(cwd)
        self.environment = environment
        self.cwd = capitalize_drive(os.path.abspath(cwd))
        self.home = get_home_directory(environment)
        self.home_and_ancestors = [*iterate_ancestors(self.home), *iterate_ancestors(os.path.realpath(self.home))]

        repository = next(filter(self.file_system.is_repository, iterate_ancestors(self.cwd)), "")
        if self.is_home_or_ancestor(repository):  # a dotfiles repository is not the project
            repository = ""
        self.checkout = repository or self.cwd
        self.launch_directory = capitalize_drive(os.path.abspath(launch_directory or self.checkout))
        git_directory = get_common_git_directory(self.checkout)
        self.main_checkout = os.path.dirname(git_directory) if os.path.basename(git_directory) == ".git" else ""

        outermost_root = repository or self.launch_directory
        ancestors = [path for path in iterate_ancestors(self.cwd) if is_within_directory(path, outermost_root)]
        has_entered_worktree = git_directory and not is_within_directory(self.launch_directory, self.checkout)
        if has_entered_worktree:  # the launch directory has only the main checkout's copies
            self.search_roots = ancestors
            self.project_root = self.checkout
        else:
            self.search_roots = list(dict.fromkeys([self.cwd, *ancestors, self.launch_directory]))
            is_launched_at_home = self.is_home_or_ancestor(self.launch_directory)
            self.project_root = self.checkout if is_launched_at_home else self.launch_directory

    def is_home_or_root(self, directory: str) -> bool:
        return not os.path.basename(directory) or self.file_system.is_any_of(directory, [self.home])

    def is_home_or_ancestor(self, directory: str) -> bool:
        """Return whether `directory` is the home directory, an ancestor of it, or a file system root."""
        return self.is_home_or_root(directory) or self.file_system.is_any_of(directory, self.home_and_ancestors)

    def get_project_path(self, path: str) -> str:
        """Return `path` relative to the project root, or "" if it is outside the project."""
        return self.file_system.get_relative_path(path, self.project_root)

    def has_expected_type(self, absolute_path: str, path: str) -> bool:
        """Return whether `absolute_path` exists: as a directory if `path` ends in /, and as a file if it is bare."""
        if path.endswith("/"):
            return self.file_system.is_directory(absolute_path)
        if has_separator(path) or path.endswith(BUNDLE_EXTENSIONS):
            return self.file_system.exists(absolute_path)
        return self.file_system.is_file(absolute_path)

    def find_in_directories(self, path: str, directories: Iterable[str]) -> list[str]:
        """Return `path` joined to each of `directories` in which it exists."""
        joined = (join_path(directory, expand_path(path, self.environment)) for directory in directories)
        return [absolute_path for absolute_path in joined if self.has_expected_type(absolute_path, path)]

    def find_in_search_roots(self, path: str) -> list[str]:
        return self.find_in_directories(path, [self.cwd] if is_anchored(path) else self.search_roots)


# ---- File system: the file index ----

LISTING_TIMEOUT_SECONDS = 0.5  # for one directory, so that a slow one leaves time for the others
INDEX_TIMEOUT_SECONDS = 2
MAX_INDEX_ENTRIES = 250_000
MAX_DIRECTORY_ENTRIES = 20_000
EXCLUDED_DIRECTORIES = """
    .git .hg .svn .jj .worktrees .claude/worktrees
    node_modules bower_components vendor .venv .tox site-packages __pycache__
""".split()


class DirectoryListing(NamedTuple):
    entries: list[os.DirEntry[str]]
    has_timed_out: bool = False


def list_directory(directory: str, deadline: float) -> DirectoryListing:
    """Return up to MAX_DIRECTORY_ENTRIES + 1 entries of `directory`, or none if it is unreadable.

    Stop after LISTING_TIMEOUT_SECONDS or at `deadline`, a value of time.monotonic().
    """
    deadline = min(deadline, time.monotonic() + LISTING_TIMEOUT_SECONDS)
    entries = []
    with suppress(OSError, ValueError), os.scandir(directory) as iterator:
        for entry in islice(iterator, MAX_DIRECTORY_ENTRIES + 1):
            entries.append(entry)
            if time.monotonic() > deadline:
                return DirectoryListing(entries, has_timed_out=True)
    return DirectoryListing(entries)


def has_exclusion_marker(directory: str, entries: list[os.DirEntry[str]]) -> bool:
    """Return whether the `entries` of `directory` identify it as a cache, a virtual environment or a worktree."""
    names = {entry.name for entry in entries}
    is_worktree = ".git" in names and bool(get_common_git_directory(directory))
    return "CACHEDIR.TAG" in names or "pyvenv.cfg" in names or is_worktree


class FileIndex:
    """The paths under `root` by basename, from a resumable breadth-first traversal that follows no links."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.paths_by_basename: dict[str, list[str]] = {}
        self.indexed_directories: set[str] = set()
        self.partially_indexed_directories: list[str] = []  # over MAX_DIRECTORY_ENTRIES or LISTING_TIMEOUT_SECONDS
        self.queue = deque([root])
        self.excluded_suffixes = tuple(os.path.normpath("/" + name) for name in EXCLUDED_DIRECTORIES)
        self.entry_count = 0
        self.elapsed_seconds = 0.0
        self.has_slow_directory = False

    @property
    def is_complete(self) -> bool:
        return not self.queue and not self.has_slow_directory

    def extend(self, deadline: float = math.inf) -> None:
        """Continue the traversal until it ends, a limit is reached, or time.monotonic() passes `deadline`."""
        start_time = time.monotonic()
        stop_time = min(deadline, start_time + INDEX_TIMEOUT_SECONDS - self.elapsed_seconds)
        while self.queue and self.entry_count <= MAX_INDEX_ENTRIES and time.monotonic() <= stop_time:
            listing = list_directory(self.queue[0], deadline)
            if time.monotonic() <= deadline:  # otherwise the next call lists the directory again
                self.add_listing(self.queue.popleft(), listing)
        self.elapsed_seconds += time.monotonic() - start_time

    def add_listing(self, directory: str, listing: DirectoryListing) -> None:
        entries = listing.entries
        if not entries or (directory != self.root and has_exclusion_marker(directory, entries)):
            return
        if len(entries) > MAX_DIRECTORY_ENTRIES:
            self.partially_indexed_directories.append(directory)
            return
        if listing.has_timed_out:
            self.partially_indexed_directories.append(directory)
            self.has_slow_directory = True
        else:
            self.indexed_directories.add(os.path.normcase(directory))
        self.entry_count += len(entries)
        for entry in entries:
            self.paths_by_basename.setdefault(normalize_for_comparison(entry.name), []).append(entry.path)
            is_plain_directory = entry.is_dir(follow_symlinks=False) and not entry.is_junction()
            if is_plain_directory and not entry.path.endswith(self.excluded_suffixes):
                self.queue.append(entry.path)

    def covers_directory(self, directory: str) -> bool:
        """Return whether the traversal listed `directory`, or listed its parent and showed that it does not exist."""
        directory = os.path.normcase(directory)
        if directory in self.indexed_directories:
            return True
        is_parent_indexed = os.path.dirname(directory) in self.indexed_directories
        return is_parent_indexed and get_basename_key(directory) not in self.paths_by_basename


# ---- Transcript: from JSONL records to events, the newest first ----
#
# The format is internal to the client, so a record or a field of an unexpected shape is skipped.

READ_CHUNK_BYTES = 1 << 18
MAX_RECORD_BYTES = 20 << 20  # parsing takes three times as much memory
MAX_RECORD_VALUES = 250_000  # strings, arrays and objects, each of which takes up to 100 bytes when decoded
MAX_PERSISTED_OUTPUT_BYTES = 4 << 20
TEXT_EDGE_LENGTH = 4000  # characters that are kept from each end of a long text, and from its middle
MAX_SEARCHED_BASENAMES = 100  # of the reply, in the middle of a long text
MAX_PARAMETER_DEPTH = 4  # of the objects and arrays in a tool's input

EDITING_TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
FILE_ATTACHMENT_TYPES = ("file", "already_read_file", "pdf_reference", "at_mention_reference")  # written for @a.md
PATH_PARAMETER_NAME = r"(?i)path|file|dir|folder|root|cwd"
TRUNCATION_MARKER = "\n..."  # the dots keep the end of a truncated path from parsing as an absolute path


class TranscriptEvent(NamedTuple):
    """A tool call with its result, or a message or attachment from the user's side."""

    cwd: str = ""
    is_current_turn: bool = False
    is_from_subagent: bool = False
    is_tool_call: bool = False
    has_failed: bool = False
    is_truncated: bool = False  # a limit dropped some of its text
    paths: Sequence[object] = ()  # the values of path parameters
    access_kind: AccessKind = AccessKind.ARGUMENT  # of `paths`
    command: str = ""
    changed_files: Sequence[object] = ()  # the client's list of the files that changed while `command` ran
    output: str = ""  # the text of the result or the message
    persisted_output_path: str = ""  # the file with the complete result, if the record has only its start
    file_content: str = ""  # of the file that was read or written


class RecordKind(Enum):
    """The effect of a record on the turn boundary."""

    PROMPT = "a message from the user"
    TASK_NOTIFICATION = "the result of a background task"
    STOP = "the Stop hooks ran"
    TRUNCATED = "a limit dropped this record, and possibly all older ones"
    OTHER = "no effect"


class TranscriptRecord(NamedTuple):
    """The parsed form of one JSONL line."""

    kind: RecordKind
    timestamp: float | None = None
    prompt_id: str = ""  # shared by a prompt and its tool results; other records have none
    events: Sequence[TranscriptEvent] = ()

    @property
    def is_truncated(self) -> bool:
        return self.kind is RecordKind.TRUNCATED or any(event.is_truncated for event in self.events)

    @property
    def may_have_tool_call(self) -> bool:
        return self.is_truncated or any(event.is_tool_call for event in self.events)


def get_nested_value(value: Any, expected_type: type, *keys: str) -> Any:
    """Return `value[keys[0]][keys[1]]...`, or an empty `expected_type` if that is missing or has another type."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, expected_type) else expected_type()


def decode_record(line: bytes) -> Any:
    """Return the JSON value of `line`, or None if it is invalid or may have more than MAX_RECORD_VALUES values."""
    value_count = line.count(b'"') // 2 + line.count(b"[") + line.count(b"{")
    try:
        return json.loads(line) if value_count <= MAX_RECORD_VALUES else None
    except ValueError, RecursionError:
        return None


def read_lines_reversed(path: str) -> Iterator[bytes]:
    """Yield the lines of `path`, the last first, one chunk in memory at a time and at most MAX_RECORD_BYTES each."""
    if not is_readable_file(path):
        return
    with open(path, "rb") as file:
        end = file.seek(0, os.SEEK_END)
        for offset in reversed(range(0, end, READ_CHUNK_BYTES)):
            file.seek(offset)
            has_line_start = offset == 0 or file.readline(min(READ_CHUNK_BYTES, end - offset)).endswith(b"\n")
            if has_line_start:
                start = file.tell()
                yield from reversed(file.read(min(end - start, MAX_RECORD_BYTES)).splitlines())
                end = start


def parse_timestamp(fields: Any) -> float | None:
    """Return a record's time in seconds since the epoch, or None if it has no valid timestamp."""
    try:
        return datetime.fromisoformat(get_nested_value(fields, str, "timestamp")).timestamp()
    except ValueError, OverflowError, OSError:
        return None


def extract_text(content: object) -> str:
    """Return the text of `content`, a string or a list of content blocks."""
    blocks = get_nested_value(content, list)
    text: str = get_nested_value(content, str) or "\n".join(get_nested_value(block, str, "text") for block in blocks)
    return text


def shorten_text(text: str, basenames: Sequence[str]) -> str:
    """Return the start and the end of a long `text`, and the lines between that contain one of `basenames`."""
    if len(text) <= 2 * TEXT_EDGE_LENGTH:
        return text
    found = [basename for basename in basenames[:MAX_SEARCHED_BASENAMES] if basename in text]
    lines = filter(re.compile("|".join(map(re.escape, found))).search, text.splitlines()) if found else ()
    middle = "\n".join(dict.fromkeys(line for line in lines if len(line) <= MAX_PATH_LENGTH))[-TEXT_EDGE_LENGTH:]
    return TRUNCATION_MARKER.join([text[:TEXT_EDGE_LENGTH], f"\n{middle}", text[-TEXT_EDGE_LENGTH:]])


def read_persisted_output(path: str, transcript_path: str) -> bytes:
    """Return the end of the tool result in `path`, or b"" unless that is under the directory of `transcript_path`."""
    directory = os.path.dirname(os.path.abspath(transcript_path))
    if not is_valid_path(path) or not is_within_directory(path, directory):
        return b""
    if not is_within_directory(os.path.realpath(path), os.path.realpath(directory)):
        return b""
    return read_file_tail(path, MAX_PERSISTED_OUTPUT_BYTES)


def iterate_path_parameters(value: object, key: str = "", depth: int = 0) -> Iterator[str]:
    """Yield the strings in `value`, a tool's input or a part of it under `key`, whose own key names a path."""
    if isinstance(value, str) and re.search(PATH_PARAMETER_NAME, key):
        yield value
    elif isinstance(value, (dict, list)) and depth < MAX_PARAMETER_DEPTH:
        items = value.items() if isinstance(value, dict) else ((key, item) for item in value)
        for item_key, item in items:
            yield from iterate_path_parameters(item, item_key, depth + 1)


def parse_tool_call(tool_use: JsonObject, result: TranscriptEvent) -> TranscriptEvent:
    """Return `result` with the input of its `tool_use` block added. A Read's result is file content, not output."""
    tool_name, tool_input = get_nested_value(tool_use, str, "name"), get_nested_value(tool_use, dict, "input")
    paths = list(iterate_path_parameters(tool_input))
    command = get_nested_value(tool_input, str, "command")
    if tool_name == "PowerShell":  # in which a backslash is a separator, and a backtick continues a line
        command = command.replace("\\", "/").replace("`\n", " ")
    event = result._replace(is_tool_call=True, paths=paths, command=command)
    if tool_name == "Read":
        return event._replace(access_kind=AccessKind.READ, output="", file_content=result.output)
    if tool_name in EDITING_TOOLS:
        access_kind = AccessKind.READ if result.has_failed else AccessKind.EDITED
        file_content = extract_text(tool_input.get("content") or tool_input.get("new_string"))
        return event._replace(access_kind=access_kind, output="", file_content=file_content)
    return event


def parse_tool_result(tool_result: JsonObject, fields: JsonObject) -> TranscriptEvent:
    """Return the event for a `tool_result` block of the record with `fields`."""
    return TranscriptEvent(
        has_failed=get_nested_value(tool_result, bool, "is_error"),
        output=extract_text(tool_result.get("content")),
        changed_files=get_nested_value(fields, list, "toolUseResult", "bashEditDiff", "changedFiles"),
        persisted_output_path=get_nested_value(fields, str, "toolUseResult", "persistedOutputPath"),
    )


def is_user_message(fields: Any) -> bool:
    """Return whether the record with `fields` has the type "user" and is not a tool result."""
    if get_nested_value(fields, str, "type") != "user":
        return False
    blocks = get_nested_value(fields, list, "message", "content")
    return all(get_nested_value(block, str, "type") != "tool_result" for block in blocks)


def classify_record(fields: Any) -> RecordKind:
    if get_nested_value(fields, str, "subtype") == "stop_hook_summary":
        return RecordKind.STOP
    if get_nested_value(fields, str, "origin", "kind") == "task-notification":
        return RecordKind.TASK_NOTIFICATION
    if is_user_message(fields) and not (fields.get("isMeta") or fields.get("isCompactSummary")):
        return RecordKind.PROMPT
    return RecordKind.OTHER


def parse_user_message(fields: JsonObject) -> TranscriptEvent:
    """Return the event for a user message. A task notification and both records of a ! command count as tool calls."""
    text = extract_text(get_nested_value(fields, dict, "message").get("content"))
    if match := re.match(r"(?s)<bash-input>(?P<command>.*)</bash-input>", text):
        return TranscriptEvent(is_tool_call=True, command=match["command"])
    is_tool_call = classify_record(fields) is RecordKind.TASK_NOTIFICATION or text.startswith("<bash-stdout>")
    return TranscriptEvent(is_tool_call=is_tool_call, output=text)


def parse_attachment(attachment: JsonObject) -> Iterator[TranscriptEvent]:
    if attachment.get("type") == "queued_command":  # a prompt or a task notification in the middle of a turn
        yield TranscriptEvent(output=extract_text(attachment.get("prompt")))
    elif attachment.get("type") in FILE_ATTACHMENT_TYPES:
        paths = get_nested_value(attachment, list, "mentions") or [get_nested_value(attachment, str, "filename")]
        yield TranscriptEvent(paths=paths, access_kind=AccessKind.READ)
    elif directories := get_nested_value(attachment, list, "snapshot", "additionalWorkingDirectories"):
        yield TranscriptEvent(paths=directories, access_kind=AccessKind.DIRECTORY)


def parse_events(fields: Any, pending_results: dict[str, TranscriptEvent]) -> Iterator[TranscriptEvent]:
    """Yield the events of the record with `fields`.

    A tool result is parsed before its call, so it is stored in `pending_results` by tool use id until the call is read.
    """
    is_conversation = get_nested_value(fields, str, "type") in ("user", "assistant")  # api-request-blob repeats calls
    for block in reversed(get_nested_value(fields, list, "message", "content") if is_conversation else []):
        match get_nested_value(block, str, "type"):
            case "tool_use":
                yield parse_tool_call(block, pending_results.pop(get_nested_value(block, str, "id"), TranscriptEvent()))
            case "tool_result":
                pending_results[get_nested_value(block, str, "tool_use_id")] = parse_tool_result(block, fields)

    if is_user_message(fields):
        yield parse_user_message(fields)
    else:
        yield from parse_attachment(get_nested_value(fields, dict, "attachment"))


# ---- Transcript: limits. They apply once to the main transcript, and once to all subagents' transcripts. ----

MAX_TRANSCRIPT_BYTES = 16 << 20
LARGE_RECORD_BYTES = 100_000  # typically a screenshot. In the current turn it counts toward the next limit instead.
MAX_LARGE_RECORDS_BYTES = 256 << 20
MAX_RECORD_COUNT = 50_000
MAX_EVENT_COUNT = 2000
MAX_FIELD_CHARACTERS = 500_000  # per event field, so that long results cannot displace commands


def is_earlier(timestamp: float | None, other: float | None) -> bool:
    """Return whether both times are known and `timestamp` is before `other`."""
    return timestamp is not None and other is not None and timestamp < other


class TranscriptParser:
    """Converts JSONL lines to records, until a limit is reached."""

    def __init__(self, payload: Payload, cwd: str, reply_basenames: Sequence[str]) -> None:
        self.transcript_path = payload.transcript_path
        self.replay_time = payload.replay_time
        self.cwd = cwd
        self.reply_basenames = reply_basenames
        self.pending_results: dict[str, TranscriptEvent] = {}
        self.budget_used: Counter[str] = Counter()
        self.restart_timeout()

    def restart_timeout(self) -> None:
        self.deadline = time.monotonic() + STAGE_TIMEOUT_SECONDS

    @property
    def is_over_budget(self) -> bool:
        return (
            self.budget_used["bytes"] > MAX_TRANSCRIPT_BYTES
            or self.budget_used["large record bytes"] > MAX_LARGE_RECORDS_BYTES
            or self.budget_used["records"] > MAX_RECORD_COUNT
            or self.budget_used["events"] > MAX_EVENT_COUNT
        )

    @property
    def has_timed_out(self) -> bool:
        return time.monotonic() > self.deadline

    def parse_lines(
        self, lines: Iterable[bytes], may_be_current_turn: Callable[[float | None], bool]
    ) -> Iterator[TranscriptRecord]:
        """Yield the records of `lines` that have an event or affect the turn boundary.

        `may_be_current_turn` takes a large record's timestamp, and selects the limit that the record counts toward.
        """
        for line in lines:
            fields = decode_record(line)
            timestamp = parse_timestamp(fields)
            if is_earlier(self.replay_time, timestamp):
                continue
            events = list(parse_events(fields, self.pending_results))
            is_large = len(line) > LARGE_RECORD_BYTES
            budget = "large record bytes" if is_large and may_be_current_turn(timestamp) else "bytes"
            self.budget_used.update({budget: len(line), "records": 1, "events": len(events)})
            if self.is_over_budget:
                yield TranscriptRecord(RecordKind.TRUNCATED, timestamp)
                return
            kind, prompt_id = classify_record(fields), get_nested_value(fields, str, "promptId")
            if is_large and not fields:  # too large to decode
                yield TranscriptRecord(RecordKind.TRUNCATED)
                if b'"tool_' not in line:  # so it may be the prompt
                    yield TranscriptRecord(RecordKind.PROMPT)
            elif events or prompt_id or kind is RecordKind.STOP:
                cwd = get_nested_value(fields, str, "cwd")
                cwd = join_path(self.cwd, cwd) if is_valid_path(cwd) else self.cwd
                events = [
                    self.apply_text_limits(self.add_persisted_output(event._replace(cwd=cwd))) for event in events
                ]
                yield TranscriptRecord(kind, timestamp, prompt_id, events)

    def add_persisted_output(self, event: TranscriptEvent) -> TranscriptEvent:
        """Return `event` with the end of its persisted result appended, or marked as truncated if over a limit."""
        if not event.persisted_output_path:
            return event
        if self.has_timed_out or self.budget_used["output"] > MAX_FIELD_CHARACTERS:
            return event._replace(is_truncated=True)
        persisted_output = read_persisted_output(event.persisted_output_path, self.transcript_path)
        output = event.output + TRUNCATION_MARKER + persisted_output.decode(errors="replace")
        is_truncated = len(persisted_output) >= MAX_PERSISTED_OUTPUT_BYTES
        return event._replace(output=output, is_truncated=is_truncated)

    def apply_text_limits(self, event: TranscriptEvent) -> TranscriptEvent:
        """Return `event` with its long texts shortened, and with the fields beyond MAX_FIELD_CHARACTERS emptied."""
        for field_name in ("paths", "command", "changed_files", "output", "file_content"):
            if value := getattr(event, field_name):
                budget = field_name if event.is_tool_call else "messages"
                if field_name in ("output", "file_content") and self.budget_used[budget] <= MAX_FIELD_CHARACTERS:
                    value = shorten_text(value, self.reply_basenames)
                self.budget_used[budget] += len(str(value))
                if self.budget_used[budget] > MAX_FIELD_CHARACTERS:
                    is_truncated = event.is_truncated or field_name != "file_content"  # which records no action
                    event, value = event._replace(is_truncated=is_truncated), value[:0]
                event = event._replace(**{field_name: value})
        return event


# ---- Transcript: the turn boundary ----


class RecordsByTurn(NamedTuple):
    """Transcript records, the newest first."""

    current_turn: list[TranscriptRecord]
    earlier_turns: list[TranscriptRecord]


def split_at_turn_start(records: Iterator[TranscriptRecord]) -> RecordsByTurn:
    """Consume `records`, the newest first, up to the start of the current turn. Older records stay in the iterator.

    The turn starts at the oldest record with the newest prompt id or, in a transcript without ids, at the last prompt.
    A task notification has a new id, but continues the preceding turn.
    """
    current_turn: list[TranscriptRecord] = []
    undecided: list[TranscriptRecord] = []  # these join the current turn only if an older record belongs to it
    turn_id = ""
    for record in records:
        undecided.append(record)
        has_other_id = turn_id and record.prompt_id and record.prompt_id != turn_id
        if has_other_id:
            break
        if record.prompt_id or not turn_id or record.kind is RecordKind.TRUNCATED:
            current_turn += undecided
            undecided = []
        if record.prompt_id:
            turn_id = "" if record.kind is RecordKind.TASK_NOTIFICATION else record.prompt_id
        elif record.kind is RecordKind.PROMPT:
            break
    return RecordsByTurn(current_turn, earlier_turns=undecided)


def read_main_transcript(parser: TranscriptParser) -> RecordsByTurn:
    lines = read_lines_reversed(parser.transcript_path)
    records = split_at_turn_start(parser.parse_lines(lines, may_be_current_turn=lambda _: True))
    records.earlier_turns.extend(parser.parse_lines(lines, may_be_current_turn=lambda _: False))
    return records


def read_subagent_transcript(
    path: str, mtime: float, parser: TranscriptParser, turn_start_time: float | None
) -> Iterator[TranscriptRecord]:
    """Yield the records of `path`. A TRUNCATED record gets the latest timestamp that the dropped data can have.

    Of a subagent that was resumed in the current turn, skip the history, which could use up the limits.
    """
    if parser.has_timed_out:
        yield TranscriptRecord(RecordKind.TRUNCATED, mtime)
        return
    was_active = is_earlier(turn_start_time, mtime)
    latest_time = mtime
    for record in parser.parse_lines(read_lines_reversed(path), lambda time: not is_earlier(time, turn_start_time)):
        if record.timestamp is not None:
            latest_time = min(latest_time, record.timestamp)
        yield record._replace(timestamp=latest_time) if record.kind is RecordKind.TRUNCATED else record
        if was_active and is_earlier(record.timestamp, turn_start_time):
            return


def read_subagent_transcripts(parser: TranscriptParser, turn_start_time: float | None) -> RecordsByTurn:
    """Read all subagents, the most recently active first. A record without a timestamp counts as an earlier turn's."""
    records = RecordsByTurn([], [])
    if not is_readable_file(parser.transcript_path):
        return records
    index = FileIndex(os.path.join(parser.transcript_path.removesuffix(".jsonl"), "subagents"))  # workflows nest them
    index.extend()
    paths = [path for paths in index.paths_by_basename.values() for path in paths if path.endswith(".jsonl")]
    mtimes = {path: get_mtime(path) for path in iterate_until_timeout(paths)}
    if not index.is_complete or len(mtimes) < len(paths):
        records.current_turn.append(TranscriptRecord(RecordKind.TRUNCATED))
    parser.restart_timeout()
    for path in sorted(mtimes, key=lambda path: -mtimes[path]):
        for record in read_subagent_transcript(path, mtimes[path], parser, turn_start_time):
            has_times = record.timestamp is not None and turn_start_time is not None
            is_current_turn = has_times and not is_earlier(record.timestamp, turn_start_time)
            (records.current_turn if is_current_turn else records.earlier_turns).append(record)
    return records


# ---- Transcript: the index of path occurrences. No path is looked up on disk here. ----

MAX_OCCURRENCE_COUNT = 150_000  # once for the current turn, and once for all earlier turns
GIT_CHECKOUT = r"\bgit (?:-C \S+ )?(?:pull|checkout|switch|merge|rebase|reset|stash|cherry-pick|clone)\b"


class PathGroup:
    """The absolute paths of one simple command or tool call. Its relative paths may start at any of them."""

    def __init__(self, paths: Iterable[str]) -> None:
        self.paths = list(dict.fromkeys(paths))


class PathOccurrence(NamedTuple):
    """One possible path in a tool call, a result or a prompt."""

    text: str  # with variables expanded
    path: str  # `text` joined to the working directory. It may contain * or UNKNOWN.
    access_kind: AccessKind
    event: TranscriptEvent
    group: PathGroup


def iterate_argument_occurrences(event: TranscriptEvent, environment: Environment) -> Iterator[PathOccurrence]:
    """Yield the occurrences in the path parameters and the command of `event`, the oldest first."""
    texts = [expand_path(text, environment) for text in filter(is_valid_path, map(str, event.paths))]
    parameters = [PathArgument(text, join_path(event.cwd, text), event.access_kind) for text in texts]
    parameter_paths = [parameter.path for parameter in parameters]
    group = PathGroup(parameter_paths)
    yield from (PathOccurrence(*parameter, event, group) for parameter in parameters)
    interpreter = CommandInterpreter(event.cwd, environment)
    for command_arguments in interpreter.interpret_command_line(normalize_path_syntax(event.command)):
        arguments = list(islice(command_arguments, MAX_OCCURRENCE_COUNT))
        local_paths = [argument.path for argument in arguments if argument.access_kind is not AccessKind.REMOTE]
        group = PathGroup(parameter_paths[:1] + local_paths)  # an MCP tool may take its cwd as a parameter
        yield from (PathOccurrence(*argument, event, group) for argument in arguments)


def iterate_changed_occurrences(event: TranscriptEvent, arguments: list[PathOccurrence]) -> Iterator[PathOccurrence]:
    """Yield the `changed_files` of `event`. One that its `arguments` name is EDITED; a build may change the others."""
    if not event.changed_files:
        return
    kinds_by_path = {normalize_for_comparison(argument.path): argument.access_kind for argument in arguments}
    for path in filter(is_valid_path, map(str, event.changed_files)):
        path = join_path(event.cwd, path)
        access_kind = kinds_by_path.get(normalize_for_comparison(path))
        access_kind = AccessKind.EDITED if access_kind is AccessKind.ARGUMENT else AccessKind.CHANGED
        yield PathOccurrence(path, path, access_kind, event, PathGroup([]))


def iterate_printed_occurrences(
    event: TranscriptEvent, arguments: list[PathOccurrence], environment: Environment
) -> Iterator[PathOccurrence]:
    """Yield all that the current turn printed. From older results and file content, yield only absolute paths."""
    current_text = event.output if event.is_current_turn else ""
    other_text = event.file_content if event.is_current_turn else f"{event.file_content}\n{event.output}"
    kinds = {}
    if other_text := normalize_path_syntax(other_text.strip()):
        paths = (path.rstrip(TRAILING_PUNCTUATION) for path in find_absolute_paths(other_text, environment))
        for text in get_valid_variants(paths):
            if is_artifact(text) or not re.search(EXTENSION_START, get_basename(text)):
                kinds[text] = AccessKind.PRINTED if is_artifact(text) else AccessKind.DIRECTORY
    if current_text := normalize_path_syntax(current_text):
        kinds |= dict.fromkeys(get_valid_variants(find_printed_paths(current_text, environment)), AccessKind.PRINTED)

    group = PathGroup(argument.path for argument in arguments if argument.access_kind is not AccessKind.REMOTE)
    is_remote_command = any(argument.access_kind is AccessKind.REMOTE for argument in arguments)
    for text, access_kind in kinds.items():
        text = expand_path(text, environment)
        if is_remote_command and is_artifact(text) and not is_absolute(text):  # a source file may be mounted
            access_kind = AccessKind.REMOTE
        yield PathOccurrence(text, join_path(event.cwd, text), access_kind, event, group)


def parse_occurrences(events: Iterable[TranscriptEvent], environment: Environment) -> list[PathOccurrence]:
    """Return the occurrences of `events`, the newest first. Stop after MAX_OCCURRENCE_COUNT."""
    occurrences: list[PathOccurrence] = []
    for event in events:
        arguments = list(islice(iterate_argument_occurrences(event, environment), MAX_OCCURRENCE_COUNT))
        changed = iterate_changed_occurrences(event, arguments)
        printed = iterate_printed_occurrences(event, arguments, environment)
        occurrences += reversed([*arguments, *changed, *printed])
        if len(occurrences) >= MAX_OCCURRENCE_COUNT:
            break
    return occurrences


def get_events(records: list[TranscriptRecord], **fields: Any) -> list[TranscriptEvent]:
    """Return the events of `records`, with `fields` set in each."""
    return [event._replace(**fields) for record in records for event in record.events]


def get_possible_directories(occurrences: list[PathOccurrence]) -> dict[str, None]:
    """Return, as an ordered set, each accessed path with its ancestors, and each added or printed absolute path."""
    accessed: dict[str, None] = {}
    others = []
    for occurrence in occurrences:
        if occurrence.access_kind in ACCESS_KINDS:
            for ancestor in iterate_ancestors(occurrence.path):
                if ancestor in accessed:
                    break
                accessed[ancestor] = None
        elif occurrence.access_kind is AccessKind.DIRECTORY or is_printed_absolute_path(occurrence):
            others.append(occurrence.path)
    return accessed | dict.fromkeys(others)


def is_printed_absolute_path(occurrence: PathOccurrence) -> bool:
    return occurrence.access_kind is AccessKind.PRINTED and is_absolute(occurrence.text)


def has_wildcard(path: str) -> bool:
    return "*" in path or UNKNOWN in path


class TranscriptIndex:
    """The path occurrences of a session, the newest first, and facts about its current turn."""

    def __init__(self, payload: Payload, workspace: Workspace, reply_basenames: Sequence[str]) -> None:
        main = read_main_transcript(TranscriptParser(payload, workspace.cwd, reply_basenames))
        timestamps = [record.timestamp for record in main.current_turn if record.timestamp is not None]
        stop_times = [record.timestamp for record in main.current_turn if record.kind is RecordKind.STOP]
        self.turn_start_time = timestamps[-1] if timestamps else None
        self.last_stop_time = stop_times[0] if stop_times else None  # a task notification continued the turn
        subagent_parser = TranscriptParser(payload, workspace.cwd, reply_basenames)
        subagents = read_subagent_transcripts(subagent_parser, self.turn_start_time)

        self.current_events = get_events(main.current_turn, is_current_turn=True)
        self.current_events += get_events(subagents.current_turn, is_current_turn=True, is_from_subagent=True)
        earlier_events = get_events(main.earlier_turns + subagents.earlier_turns)
        self.current_turn = parse_occurrences(self.current_events, workspace.environment)
        self.earlier_turns = parse_occurrences(earlier_events, workspace.environment)
        self.occurrences = self.current_turn + self.earlier_turns
        self.occurrences_by_basename = group_by(self.occurrences, lambda each: get_basename_key(each.text))

        has_truncated_record = any(record.is_truncated for record in main.current_turn + subagents.current_turn)
        self.is_truncated = has_truncated_record or len(self.current_turn) >= MAX_OCCURRENCE_COUNT
        self.may_have_tool_calls = any(record.may_have_tool_call for record in chain(*main, *subagents))

    @cached_property
    def current_accesses(self) -> list[PathOccurrence]:
        return [occurrence for occurrence in self.current_turn if occurrence.access_kind in ACCESS_KINDS]

    @cached_property
    def current_patterns(self) -> list[PathOccurrence]:
        """The current turn's first accesses whose basename has a wildcard, so that it is no key of the index."""
        patterns = (access for access in self.current_accesses if has_wildcard(get_basename(access.text)))
        return list(islice(patterns, MAX_EXPANSIONS))

    @cached_property
    def converted_stems(self) -> set[str]:
        """The stems of the paths whose command may write them to an unknown directory, as with --outdir "$OUT"."""
        accesses = self.current_accesses
        groups = {access.group for access in accesses if UNKNOWN in access.text and not has_extension(access.text)}
        groups -= {access.group for access in accesses if access.access_kind is not AccessKind.ARGUMENT}  # cp or rm
        return {get_stem(access.path) for access in accesses if access.group in groups}

    @cached_property
    def current_directories(self) -> dict[str, None]:
        return get_possible_directories(self.current_turn)

    @cached_property
    def directories(self) -> dict[str, None]:
        return self.current_directories | get_possible_directories(self.earlier_turns)

    @cached_property
    def accessed_basenames_by_directory(self) -> dict[str, set[str]]:
        """For each path that the current turn accessed, and each of its ancestors, up to two basenames under it."""
        basenames: dict[str, set[str]] = {}
        for access in self.current_accesses:
            basename = get_basename_key(access.path)
            for ancestor in iterate_ancestors(access.path):
                known = basenames.setdefault(os.path.normcase(ancestor), set())
                if basename in known or len(known) == 2:
                    break
                known.add(basename)
        return basenames

    @cached_property
    def ends_with_checkout(self) -> bool:
        """Whether git checked out files in the current turn, and no other program has run since."""
        commands = (event.command for event in self.current_events if event.command)
        for command in chain.from_iterable(reversed(split_command(text)) for text in commands):
            if re.match(GIT_CHECKOUT, " ".join(command.words)):
                return True
            if command.words[:1] not in (["git"], ["tail"], ["head"], ["ls"], ["cat"], ["echo"]):
                return False
        return False


# ---- Candidates: the existing paths that match a reference ----

CLOCK_TOLERANCE_SECONDS = 2  # FAT rounds a timestamp up by this much
OPTIONAL_SEARCH_SECONDS = 0.15  # in total, for the references that the current turn accessed
MAX_BASE_DIRECTORIES = 20  # per command, for an argument with a separator, as a script may have hundreds of both
BUILD_DIRECTORIES = {"build", "dist", "out", "target", "bin", "obj", "_build", "_site", "coverage", "htmlcov"}
TEMPORARY_DIRECTORIES = ("/tmp", "/private/tmp", "$TMPDIR", "$TEMP")


class ResolutionContext:
    """The workspace, the two indexes and the reply's directories, which all references of a reply share."""

    def __init__(self, workspace: Workspace, payload: Payload, parsed_tokens: list[Alternatives]) -> None:
        self.workspace = workspace
        self.file_system = workspace.file_system
        self.payload = payload
        self.partial_index = FileIndex(workspace.project_root)
        self.optional_search_seconds: float = OPTIONAL_SEARCH_SECONDS  # what remains
        self.is_index_incomplete = False
        self.has_unchecked_directories = False
        self.directories_by_group: dict[PathGroup, list[str]] = {}

        references = list({each.path: each for each in chain.from_iterable(parsed_tokens)}.values())
        self.reply_paths_by_basename = group_by((reference.path for reference in references), get_basename_key)
        self.reply_directories: list[str] = []
        references.sort(key=lambda reference: has_extension(reference.path))  # likely directories before a timeout
        for reference in iterate_until_timeout(references):
            if not reference.is_bare_filename or reference.token.kind is TokenKind.CODE_SPAN:
                self.reply_directories += workspace.find_in_search_roots(reference.path + "/")

    @cached_property
    def transcript(self) -> TranscriptIndex:
        basenames = [get_basename(paths[0]) for paths in self.reply_paths_by_basename.values()]
        return TranscriptIndex(self.payload, self.workspace, list(filter(has_extension, basenames)))

    def get_file_index(self) -> FileIndex:
        """Return the project's index, after extending it until the file system's current deadline."""
        if not self.workspace.is_home_or_ancestor(self.workspace.project_root):  # macOS would show privacy prompts
            self.partial_index.extend(self.file_system.deadline)
            self.is_index_incomplete = not self.partial_index.is_complete
        return self.partial_index

    @contextmanager
    def limit_optional_search(self) -> Iterator[None]:
        """Abort the `with` block silently when all such blocks together have taken OPTIONAL_SEARCH_SECONDS."""
        start_time = time.monotonic()
        with self.file_system.limit_time(self.optional_search_seconds):
            yield
        self.optional_search_seconds -= time.monotonic() - start_time

    @cached_property
    def directories_by_basename(self) -> dict[str, list[str]]:
        return group_by([*self.transcript.directories, *self.reply_directories], get_basename_key)

    @cached_property
    def unindexed_directories(self) -> list[str]:
        """The transcript's directories and the parents of its printed absolute paths, if the index lacks them."""
        transcript, index = self.transcript, self.get_file_index()
        printed = list(filter(is_printed_absolute_path, transcript.occurrences))
        current = {os.path.dirname(each.path) for each in printed if each.event.is_current_turn}
        current.update(transcript.current_directories)
        possible = transcript.directories | dict.fromkeys(os.path.dirname(each.path) for each in printed)
        unindexed = [directory for directory in possible if not index.covers_directory(directory)]
        # Before a timeout, check the current turn's, and of those the external ones: most others are only words.
        unindexed.sort(key=lambda path: (path not in current, is_within_directory(path, self.workspace.project_root)))
        checked = {path: self.file_system.is_directory(path) for path in iterate_until_timeout(unindexed)}
        self.has_unchecked_directories = len(checked) < len(unindexed)
        return [path for path, is_directory in checked.items() if is_directory]

    @cached_property
    def external_directories(self) -> list[str]:
        """The transcript's own unindexed directories, except those so general that any path could match."""
        workspace = self.workspace
        too_general = [*iterate_ancestors(workspace.project_root), get_client_directory(workspace.environment)]
        directories = [path for path in self.unindexed_directories if path in self.transcript.directories]
        directories = self.file_system.exclude_files(directories, too_general)
        return [directory for directory in directories if not workspace.is_home_or_ancestor(directory)]

    @cached_property
    def accessed_external_directories(self) -> list[str]:
        """The external directories that the current turn passed to a command, or in which it changed a file."""
        excluded_kinds = (AccessKind.READ, AccessKind.DELETED)
        paths = {access.path for access in self.transcript.current_accesses if access.access_kind not in excluded_kinds}
        paths |= set(map(os.path.dirname, paths))
        return [directory for directory in self.external_directories if directory in paths]

    @cached_property
    def current_external_directories(self) -> list[str]:
        """The external directories that the current turn accessed or printed."""
        paths = {each.path for each in self.transcript.current_turn if each.access_kind is AccessKind.PRINTED}
        paths.update(self.accessed_external_directories)
        return [directory for directory in self.external_directories if directory in paths]

    @cached_property
    def temporary_directories(self) -> list[str]:
        """The temporary directories and the client's directory, except any that contains the project or home."""
        workspace = self.workspace
        paths = [join_path(workspace.cwd, expand_path(path, workspace.environment)) for path in TEMPORARY_DIRECTORIES]
        in_use = [*iterate_ancestors(workspace.project_root), *workspace.home_and_ancestors]
        return self.file_system.exclude_files([get_client_directory(workspace.environment), *paths], in_use)

    def get_possible_paths(self, occurrence: PathOccurrence) -> list[str]:
        """Return the path of `occurrence`, and its text joined to each directory of its group, as for make -C."""
        if is_absolute(occurrence.text) or occurrence.text.startswith(UNKNOWN):
            return [occurrence.path]
        group = occurrence.group
        if group not in self.directories_by_group:
            self.directories_by_group[group] = list(filter(self.file_system.is_directory, group.paths))
        directories = self.directories_by_group[group]
        if has_separator(occurrence.text):
            directories = directories[:MAX_BASE_DIRECTORIES]
        return [occurrence.path, *(join_path(directory, occurrence.text) for directory in directories)]

    def is_time_in_current_turn(self, timestamp: float) -> bool:
        start_time, end_time = self.transcript.turn_start_time, self.payload.replay_time or time.time()
        return start_time is not None and start_time <= timestamp <= end_time + CLOCK_TOLERANCE_SECONDS

    def was_written(self, path: str) -> bool:
        """Return whether the content of `path` changed in the current turn."""
        return self.is_time_in_current_turn(self.file_system.get_metadata(path).mtime)

    def has_changed(self, path: str) -> bool:
        """Return whether `path` was written, moved, extracted or given a new mode in the current turn."""
        return self.is_time_in_current_turn(self.file_system.get_metadata(path).change_time)

    def is_temporary_file(self, path: str) -> bool:
        return any(self.file_system.get_relative_path(path, directory) for directory in self.temporary_directories)

    def is_in_build_directory(self, path: str) -> bool:
        return not BUILD_DIRECTORIES.isdisjoint(self.workspace.get_project_path(path).split(os.sep)[:-1])

    def is_derived(self, path: str) -> bool:
        """Return whether `path` is in a build, dot or temporary directory."""
        if not (project_path := self.workspace.get_project_path(path)):
            return self.is_temporary_file(path)
        return self.is_in_build_directory(path) or any(name.startswith(".") for name in project_path.split(os.sep)[:-1])


def matches_pattern(path: str, pattern: str) -> bool:
    """Return whether `path` matches `pattern` component by component. * and UNKNOWN match within one component."""
    components = normalize_for_comparison(path).split(os.sep)
    patterns = normalize_for_comparison(pattern).replace(UNKNOWN, "*").replace("[", "[[]").split(os.sep)
    return len(components) == len(patterns) and all(map(fnmatchcase, components, patterns, strict=True))


class CandidateSources:
    """The existing absolute paths that end with `path`, by source. Each source is searched on first use."""

    def __init__(self, path: str, context: ResolutionContext) -> None:
        self.path = path
        self.context = context
        self.workspace = context.workspace
        self.file_system = context.file_system
        self.in_search_roots = self.workspace.find_in_search_roots(path)
        self.printed_in_time: list[str] = []  # `printed`, once `candidates` has included it

    @cached_property
    def occurrences(self) -> list[PathOccurrence]:
        """The transcript's occurrences with the basename of `path`, the newest first."""
        return self.context.transcript.occurrences_by_basename.get(get_basename_key(self.path), [])

    def get_occurrences(self, *access_kinds: AccessKind) -> list[PathOccurrence]:
        return [occurrence for occurrence in self.occurrences if occurrence.access_kind in access_kinds]

    def get_current_occurrences(self, *access_kinds: AccessKind) -> list[PathOccurrence]:
        return [occurrence for occurrence in self.get_occurrences(*access_kinds) if occurrence.event.is_current_turn]

    def get_earlier_occurrences(self, *access_kinds: AccessKind) -> list[PathOccurrence]:
        return [
            occurrence for occurrence in self.get_occurrences(*access_kinds) if not occurrence.event.is_current_turn
        ]

    def filter_matches(self, paths: Iterable[str]) -> list[str]:
        """Return the `paths` that end with `path` and exist."""
        matches = [self.map_to_worktree(path) for path in paths if matches_path_suffix(path, self.path)]
        return [path for path in matches if self.workspace.has_expected_type(path, self.path)]

    def map_to_worktree(self, path: str) -> str:
        """In a worktree session, return the worktree's copy for a `path` in the main checkout that was never edited."""
        workspace, file_system = self.workspace, self.file_system
        if not workspace.main_checkout or file_system.get_relative_path(path, workspace.checkout):
            return path
        relative_path = file_system.get_relative_path(path, workspace.main_checkout)
        copy = join_path(workspace.checkout, relative_path)
        is_edited = file_system.is_any_of(path, (edit.path for edit in self.get_occurrences(AccessKind.EDITED)))
        return copy if relative_path and file_system.exists(copy) and not is_edited else path

    def find_in_directories(self, directories: list[str]) -> list[str]:
        """Return the matches that result from joining `path`, or its basename, to one of `directories`."""
        suffixes = dict.fromkeys([self.path, get_basename(self.path)])
        return self.filter_matches(join_path(directory, suffix) for directory in directories for suffix in suffixes)

    def find_for_occurrences(self, occurrences: Iterable[PathOccurrence]) -> list[str]:
        """Return the matches that `occurrences` name.

        Text that only repeats `path` selects no search root, as its program may have run elsewhere (pnpm --filter).
        """
        matches = []
        for occurrence in occurrences:
            paths = self.filter_matches(self.context.get_possible_paths(occurrence))
            repeats_path = normalize_for_comparison(os.path.normpath(occurrence.text)) == self.normalized_path
            is_path_argument = occurrence.access_kind is AccessKind.ARGUMENT and has_separator(self.path)
            if repeats_path and (occurrence.access_kind is AccessKind.PRINTED or is_path_argument):
                paths = self.file_system.exclude_files(paths, self.in_search_roots)
            matches += paths
        return list(dict.fromkeys(matches))

    @cached_property
    def normalized_path(self) -> str:
        return normalize_for_comparison(os.path.normpath(self.path))

    @cached_property
    def edited(self) -> list[str]:
        """The matches that the main agent edited. A subagent may have run in the background, or in a worktree."""
        edits = self.get_current_occurrences(AccessKind.EDITED)
        return self.find_for_occurrences(edit for edit in edits if not edit.event.is_from_subagent)

    @cached_property
    def changed_by_commands(self) -> list[str]:
        return self.find_for_occurrences(self.get_current_occurrences(AccessKind.CHANGED))

    @cached_property
    def copies(self) -> list[str]:
        """The matches that the current turn created by a copy after its last edit of such a file."""
        occurrences = self.get_current_occurrences(AccessKind.EDITED, AccessKind.COPY_DESTINATION)
        return self.find_for_occurrences(takewhile(lambda each: each.access_kind is not AccessKind.EDITED, occurrences))

    @cached_property
    def patterns(self) -> list[PathOccurrence]:
        """The current turn's first accesses that have a wildcard, and whose basename matches that of `path`."""
        basename = get_basename(self.path)
        patterns = [each for each in self.get_current_occurrences(*ACCESS_KINDS) if has_wildcard(each.path)]
        for access in self.context.transcript.current_patterns:
            if matches_pattern(basename, get_basename(access.path)):
                patterns.append(access)
        return patterns[:MAX_EXPANSIONS]

    @cached_property
    def accessed(self) -> list[str]:
        return self.find_for_occurrences(self.get_current_occurrences(*ACCESS_KINDS))

    @cached_property
    def accessed_earlier(self) -> list[str]:
        return self.find_for_occurrences(self.get_earlier_occurrences(*ACCESS_KINDS))

    @cached_property
    def edited_earlier(self) -> list[str]:
        return self.find_for_occurrences(self.get_earlier_occurrences(AccessKind.EDITED))

    @cached_property
    def printed(self) -> list[str]:
        return self.find_for_occurrences(self.get_current_occurrences(AccessKind.PRINTED, AccessKind.CHANGED))

    @cached_property
    def printed_earlier(self) -> list[str]:
        return self.find_for_occurrences(self.get_earlier_occurrences(AccessKind.PRINTED, AccessKind.CHANGED))

    @cached_property
    def in_reply_directories(self) -> list[str]:
        directories = [path for path in self.context.reply_directories if not matches_path_suffix(path, self.path)]
        return self.workspace.find_in_directories(self.path, directories)

    @cached_property
    def known_directories(self) -> list[str]:
        """The matches that are themselves directories of the transcript or of the reply."""
        directories = self.context.directories_by_basename.get(get_basename_key(self.path), [])
        return self.filter_matches(filter(self.file_system.is_directory, directories))

    @cached_property
    def indexed(self) -> list[str]:
        """The matches in the index, except a build directory's files of the same nonzero size as another match."""
        index, get_metadata = self.context.get_file_index(), self.file_system.get_metadata
        paths = self.filter_matches(index.paths_by_basename.get(get_basename_key(self.path), []))
        paths += self.find_in_directories(index.partially_indexed_directories)
        built = set(filter(self.context.is_in_build_directory, filter(self.file_system.is_file, paths)))
        source_sizes = {get_metadata(path).size for path in paths if path not in built} - {0}
        paths = [path for path in paths if path not in built or get_metadata(path).size not in source_sizes]
        return sorted(paths, key=lambda path: (-get_metadata(path).change_time if is_artifact(path) else 0, path))

    @cached_property
    def changed_artifacts(self) -> list[str]:
        """The matches of an artifact that changed in the current turn, in any directory that the session knows."""
        if not is_artifact(self.path) or self.context.transcript.turn_start_time is None:
            return []
        paths = self.indexed + self.find_in_directories(self.context.unindexed_directories)
        return list(filter(self.context.has_changed, paths))

    @cached_property
    def external(self) -> list[str]:
        """The matches in external directories. A bare filename matches too easily, so gets only the current turn's."""
        # An unchanged artifact of the project gets all, as an earlier turn may have delivered a copy.
        is_unchanged_artifact = is_artifact(self.path) and self.indexed and not self.changed_artifacts
        if has_separator(self.path) or is_unchanged_artifact:
            return self.find_in_directories(self.context.external_directories)
        return self.find_in_directories(self.context.current_external_directories)

    @cached_property
    def searched(self) -> list[str]:
        """The matches from the slow sources. If the current turn accessed a match, they share a short timeout."""
        paths: list[str] = []
        is_optional = self.edited or (self.accessed and not is_artifact(self.path))  # an artifact may be an input
        with self.context.limit_optional_search() if is_optional else nullcontext():
            self.printed_in_time = self.printed
            paths += self.printed + self.printed_earlier
            paths += self.changed_artifacts + self.indexed
            paths += self.external
        return paths

    @cached_property
    def candidates(self) -> list[str]:
        """The distinct matches from all sources, or else the match in the project's parent directory."""
        paths = self.accessed + self.accessed_earlier + self.in_reply_directories + self.in_search_roots + self.searched
        parent = os.path.dirname(self.workspace.project_root)
        if not paths and has_separator(self.path) and not self.workspace.is_home_or_root(parent):
            paths = self.workspace.find_in_directories(self.path, [parent])
        return self.file_system.deduplicate_files(paths)


# ---- Candidates: known basenames, for names in prose that the tokenizer cannot delimit ----

NAME_DELIMITER = f"[][ ,(){UNICODE_PUNCTUATION}]"  # as in Cover Letter.md
DISTINCTIVE_STEM = r"(?=.{5}).+[A-Z_-].*"  # README, OrderService, useCart and rate_limit, but not Setup or API
HYPHENATED_PHRASE = r"[A-Za-z][a-z]*(?:-[a-z]+)+"  # sign-in, which is a filename only in a code span
EXTENSIONLESS_FILENAME = r"[A-Z][a-z]+file"  # Makefile, Dockerfile
WHOLE_WORDS = r"(?a)(?<![\w./\\-]){}(?![\w/\\-]|\.\w)(?::(?P<line>\d+))?"
SPAN_DELIMITERS = ("`", "**")


def find_delimited_basenames(basenames: Iterable[str]) -> dict[str, str]:
    """Map the stored and the normalized form of each of `basenames` with a delimiter and an extension to itself."""
    basenames = filter(has_extension, filter(re.compile(NAME_DELIMITER).search, basenames))
    return {text: basename for basename in basenames for text in (basename, unicodedata.normalize("NFKC", basename))}


def find_transcript_basenames(transcript: TranscriptIndex) -> dict[str, str]:
    """Map the transcript's basenames with delimiters, and the stems of the current turn's edits, to their basenames."""
    basenames = dict.fromkeys(os.path.basename(occurrence.text) for occurrence in transcript.occurrences)
    known = find_delimited_basenames(basenames)
    stem_counts = Counter(get_stem(basename) for basename in basenames if has_extension(basename))
    for access in transcript.current_accesses:
        if access.access_kind is AccessKind.EDITED:
            basename = os.path.basename(access.text)
            stem = get_stem(basename)
            is_unique = stem_counts[stem] <= 1  # a component and its stylesheet share one
            if re.fullmatch(EXTENSIONLESS_FILENAME, basename) or (re.fullmatch(DISTINCTIVE_STEM, stem) and is_unique):
                known[stem] = basename
    return known


def find_indexed_basenames(reply: str, context: ResolutionContext) -> dict[str, str]:
    """Return `find_delimited_basenames` for the project and the accessed external directories, if `reply` needs it."""
    words = set(re.findall(r"(?a)[\w.-]+", reply))
    has_artifact = any(is_artifact(word.rstrip(".-")) for word in words)
    if not has_artifact and not re.search(EXTENSION_START, re.sub(f"(?x){CODE_SPAN}", "", reply)):
        return {}
    basenames = []
    with nullcontext() if has_artifact else context.limit_optional_search():
        basenames += [os.path.basename(paths[0]) for paths in context.get_file_index().paths_by_basename.values()]
        # A directory that was only printed is not listed, as macOS would show a privacy prompt for ~/Desktop.
        for directory in iterate_until_timeout(context.accessed_external_directories):
            basenames += [entry.name for entry in list_directory(directory, context.file_system.deadline).entries]
    return find_delimited_basenames(basenames)


def find_known_basenames(reply: str, context: ResolutionContext) -> Iterator[Alternatives]:
    """Yield a reference wherever `reply` has a known basename as whole words."""
    reply = re.sub(f"(?x){MARKDOWN_LINK}", lambda link: " " * len(link[0]), reply)  # a label means its target
    in_transcript = find_transcript_basenames(context.transcript)
    known = in_transcript | find_indexed_basenames(reply, context)
    for text in (text for text in iterate_until_timeout(known) if text in reply):
        for match in islice(re.finditer(WHOLE_WORDS.format(re.escape(text)), reply), MAX_TOKEN_REPEATS):
            start, end = match.span()
            if re.fullmatch(HYPHENATED_PHRASE, text) and not reply.endswith("`", 0, start):
                continue
            is_span_end = reply.startswith(SPAN_DELIMITERS, end) and not reply.endswith(SPAN_DELIMITERS, 0, start)
            kind = TokenKind.PARTIAL_BASENAME if is_span_end and text not in in_transcript else TokenKind.KNOWN_BASENAME
            token = Token(kind, match[0], start, end, is_code=True)
            reference = PathReference(token, text, known[text], line_number=match["line"] or "")
            is_plain_phrase = text not in in_transcript and text[0].islower() and "(" not in text
            if is_plain_phrase and not reply.startswith(SPAN_DELIMITERS, end):  # "the final report.pdf"
                reference = reference._replace(last_word=re.split(NAME_DELIMITER, text)[-1])
            yield [reference]


# ---- Resolution: the policy ----
#
# Each occurrence of a reference is resolved on its own. Its candidates get the points of their signals, and the one
# with the highest score is the leader. The first rule that applies then decides. The following sections compute the
# signals and the rules' conditions. A wrong path is worse than an ambiguous one, so missing evidence never resolves.

CONTENDER_MARGIN = 5  # a candidate that is fewer points behind the leader is a contender; see `Ranking.is_contender`
MAX_COMMON_NAME_CONTENDERS = 3


class Signal(Enum):
    """Evidence for one candidate among several, with its label and its points."""

    # The words of the candidate's directory match ...
    ATTACHED_WORDS = "attached words", 5  # the words next to the reference, as in "the bat's `stats.tres`"
    HEADING = "heading", 5
    LINE = "line", 3  # the rest of the reference's line
    PROMPT = "prompt", 3
    COMMANDS = "commands", 2  # the other paths and arguments of the current turn's tool calls
    # The current turn ...
    ACCESSED = "accessed", 5
    EDITED = "edited", 5  # in addition to ACCESSED
    WRITTEN = "written", 3  # changed its mtime, other than by a git checkout
    NEW_ARTIFACT = "new artifact", 5  # in addition to WRITTEN, if a command ran and it is no copy of a candidate
    PRINTED = "printed", 3
    GLOB = "glob", 3  # passed a wildcard pattern that matches it
    COPY = "copy", 3  # copied a file to it, after any edit
    NEAREST = "nearest", 2  # accessed another path that shares the deepest directory with it
    # The candidate ...
    ACCESSED_EARLIER = "accessed earlier", 3
    FOLLOW_UP = "follow-up", 2  # was edited earlier, and neither ATTACHED_WORDS nor a new access gives a subject
    REPLY_DIRECTORY = "reply directory", 3  # is in a directory that the reply names
    SHALLOWEST = "shallowest", 3
    SEARCH_ROOT = "search root", 2  # is the reference joined to a search root
    LONGER_PATH = "longer path", -3  # is also named by a longer path in the reply
    DERIVED = "derived", -2  # is in a build, dot or temporary directory

    def __init__(self, label: str, points: int) -> None:
        self.label = label
        self.points = points


class ResolutionStatus(Enum):
    RESOLVED = "resolved"
    AMBIGUOUS = "ambiguous"
    OMITTED = "omitted"  # a path that gets no line, and whose nested tokens get none either
    SKIPPED = "skipped"  # not a path
    NOT_FOUND = "not found"


class DecisionRule(NamedTuple):
    name: str
    applies: Callable[[Ranking], object]
    status: ResolutionStatus


@cache
def get_decision_rules() -> list[DecisionRule]:
    return [
        DecisionRule("deleted-or-remote", is_deleted_or_remote, ResolutionStatus.AMBIGUOUS),
        DecisionRule("unverifiable-destination", has_unverifiable_destination, ResolutionStatus.AMBIGUOUS),
        DecisionRule("other-parent-directory", has_other_parent_directory, ResolutionStatus.AMBIGUOUS),
        DecisionRule("incomplete-evidence", has_incomplete_evidence, ResolutionStatus.AMBIGUOUS),
        DecisionRule("plural", find_plural_candidates, ResolutionStatus.RESOLVED),
        DecisionRule("hypothetical", is_hypothetical, ResolutionStatus.AMBIGUOUS),
        DecisionRule("not-yet-created", is_not_yet_created, ResolutionStatus.AMBIGUOUS),
        DecisionRule("clear-leader", has_one_contender, ResolutionStatus.RESOLVED),
        DecisionRule("common-name", is_common_name, ResolutionStatus.OMITTED),
        DecisionRule("several-contenders", lambda _: True, ResolutionStatus.AMBIGUOUS),
    ]


class Candidate(NamedTuple):
    path: str
    signals: frozenset[Signal] = frozenset()
    score: int = 0  # the sum of the signals' points

    def add_signals(self, signals: Iterable[Signal]) -> Candidate:
        combined = self.signals.union(signals)
        return Candidate(self.path, combined, sum(signal.points for signal in combined))

    def has_any(self, *signals: Signal) -> bool:
        return not self.signals.isdisjoint(signals)


class Resolution(NamedTuple):
    """The decision for one occurrence of a reference."""

    reference: PathReference
    status: ResolutionStatus
    rule: str  # the name of the deciding rule
    paths: Sequence[str] = ()  # the resolved paths, or the contenders; the most likely first
    candidates: Sequence[Candidate] = ()  # all of them, the highest score first


# ---- Resolution: matching directory names with the words of a text. No I/O. ----

MIN_PREFIX_LENGTH = 4  # letters, for one word to match the start of another
MAX_WORD_LENGTH = 30
WORD_PART = r"[A-Z]+(?![^\W\dA-Z_])|[A-Z]?[^\W\dA-Z_]+|\d+"  # splits at punctuation, camelCase and digits
TWO_LETTER_WORD = r"(?<![\w`/-])[A-Za-z][a-z](?![\w`/-])"
YEAR_AND_MONTH = r"(?<!\d)\d{4}[-_./]?(?P<month>0[1-9]|1[0-2])(?!\d)"
MONTH_NAMES = "january february march april may june july august september october november december"


def is_label(word: str) -> bool:
    """Return whether `word` is a small number or one letter, which identifies nothing without its neighbor."""
    return len(word) <= 2 if word.isdigit() else len(word) == 1 and word.isascii()


def split_words(text: str) -> set[str]:
    """Return the words of `text` in lower case and without a plural s. "Unit 04" gives "unit" and "unit 4"."""
    parts = [part.lower().lstrip("0") or "0" for part in re.findall(WORD_PART, unicodedata.normalize("NFKC", text))]
    parts = [part.removesuffix("s") if len(part) > 3 else part for part in parts]
    pairs = [f"{first} {second}" for first, second in pairwise(parts) if is_label(first) or is_label(second)]
    return {word[:MAX_WORD_LENGTH] for word in parts + pairs if not is_label(word)}


def split_prose_words(text: str) -> set[str]:
    """Like `split_words`, but without two-letter words: "de" or "it" in prose does not mean a language's directory."""
    return split_words(re.sub(TWO_LETTER_WORD, "", text))


def split_directory_words(directory: str) -> set[str]:
    """Return the words of the relative `directory`. 2026-10 also gives october and oct, and "" gives root."""
    words = split_words(directory or "root")
    for date in re.finditer(YEAR_AND_MONTH, directory):
        month_name = MONTH_NAMES.split()[int(date["month"]) - 1]
        words |= {month_name, month_name[:3]}
    return words


def get_prefixes(word: str) -> list[str]:
    """Return the prefixes by which `word` matches. "unit 4" has none, as "unit" would match each number."""
    return [word[:length] for length in range(MIN_PREFIX_LENGTH, len(word))] if word.isalpha() else []


@cache
def get_language_codes() -> dict[str, str]:
    """Map the English name of a language to its code, such as japanese to ja."""
    aliases = {name: alias.partition("_")[0] for name, alias in locale.locale_alias.items() if name.isalpha()}
    return {name: code for name, code in aliases.items() if len(name) > 3} | {"chinese": "zh"}


class TextWords:
    """The words of a text, prepared for matching."""

    def __init__(self, words: set[str]) -> None:
        self.words = words | {get_language_codes()[word] for word in words & get_language_codes().keys()}
        self.prefixes = {prefix for word in self.words for prefix in get_prefixes(word)}
        self.non_ascii_text = " ".join(word for word in self.words if not word.isascii())

    def has_match(self, word: str) -> bool:
        """Return whether `word` equals a word of the text, or one starts the other, or it is non-ASCII and in one."""
        if word in self.words or word in self.prefixes or not self.words.isdisjoint(get_prefixes(word)):
            return True
        return not word.isascii() and word in self.non_ascii_text


class DirectoryMatcher:
    """Selects among candidates by the words in which their directories differ."""

    def __init__(self, directories_by_path: dict[str, str]) -> None:
        paths_by_word: dict[str, list[str]] = {}
        for path, directory in directories_by_path.items():
            for word in split_directory_words(directory):
                paths_by_word.setdefault(word, []).append(path)
        self.path_count = len(directories_by_path)
        self.paths_by_word = {word: paths for word, paths in paths_by_word.items() if len(paths) < self.path_count}

    def get_weights(self, text: TextWords) -> dict[str, float]:
        """Return the weight of each path with a word in `text`. A word that n paths have adds 1/n to each."""
        weights: dict[str, float] = {}
        for word in filter(text.has_match, self.paths_by_word):
            for path in self.paths_by_word[word]:
                weights[path] = weights.get(path, 0) + 1 / len(self.paths_by_word[word])
        return weights

    def find_best_matches(self, text: TextWords) -> list[str]:
        return select_maxima(self.get_weights(text), self.path_count)


def select_maxima(values_by_path: Mapping[str, float], path_count: int) -> list[str]:
    """Return the paths with the highest value, or none if all `path_count` paths tie."""
    maximum = max(values_by_path.values(), default=0)
    paths = [path for path, value in values_by_path.items() if math.isclose(value, maximum)]
    return paths if len(paths) < path_count else []


# ---- Resolution: the text around a reference. No I/O. ----

MAX_LANGUAGE_SAMPLE = 10_000  # characters
MAX_CONTEXT_LENGTH = 400  # characters of a line on each side of a reference
PATH_PLACEHOLDER = "\ufffc"  # replaces a filename, whose words describe another file
PHRASE_BOUNDARY = (
    rf"(?i)[,;(|{PATH_PLACEHOLDER}\u2014\u3001\u3002\uff0c]|[.!?] |\b(?:and|but|or|than|not|unlike|like)\b"
)
PREPOSITION = r"[`*)]* (?:\w+ )?(?:in|inside|on|under|of|for) "
ITEM_LABEL = r"\s*(?:\|[^|]*\||(?:[-*+]|\d+[.)]) [^:]{1,40}:)"  # the first cell of a table row, or "- **Label:**"
SENTENCE_BOUNDARY = r"[.!?;](?:\s|$)|\u3002"
HEADING_LINE = r"\s*(?:#+ |\*\*[^*]+\*\*:?\s*$)"
LIST_OR_TABLE_LINE = r"\s*(?:[-*+] |\d+[.)] |\|)"
CODE_OR_PATH = r"`[^`\n]*`|(?<!\S)[^\s/]*/\S*"
ENGLISH_WORDS = """
    the and with that this these are were been be now you your from have has not it its which when what there they
    is to of for on should would can into only but or at by if all each both new done added fixed updated changed
""".split()


def get_trailing_phrase(text: str) -> str:
    """Return up to three words from the end of `text`, without crossing a PHRASE_BOUNDARY."""
    return " ".join(re.split(PHRASE_BOUNDARY, text)[-1].split()[-3:])


class Surroundings(NamedTuple):
    """The prose around one occurrence of a reference, with other paths replaced by PATH_PLACEHOLDER."""

    before: str  # the same line
    after: str
    heading: str

    @property
    def sentence(self) -> str:
        return re.split(SENTENCE_BOUNDARY, self.before)[-1] + " " + re.split(SENTENCE_BOUNDARY, self.after)[0]

    @property
    def attached_text(self) -> str:
        """Up to three words before the reference, and up to four after a preposition that follows it."""
        words = [get_trailing_phrase(self.before)]
        if preposition := re.match(PREPOSITION, self.after):
            words += re.split(PHRASE_BOUNDARY, self.after[preposition.end() :])[0].split()[:4]
        return " ".join(words)


class ReplyText:
    """The reply, indexed by line."""

    def __init__(self, reply: str, tokens: Iterable[Token]) -> None:
        self.reply = reply
        self.tokens = tokens

    @cached_property
    def prose(self) -> str:
        """The reply with each character of a possible filename replaced by PATH_PLACEHOLDER, so offsets stay valid."""
        parts, position = [], 0
        for token in sorted(self.tokens, key=lambda token: token.start):
            is_filename = token.kind is not TokenKind.QUOTED_TEXT and re.search(EXTENSION_START, token.text)
            if is_filename and token.start >= position:
                parts += [self.reply[position : token.start], PATH_PLACEHOLDER * (token.end - token.start)]
                position = token.end
        return "".join([*parts, self.reply[position:]])

    @cached_property
    def line_starts(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self.reply.split("\n")), initial=0))

    @cached_property
    def headings(self) -> list[str]:
        """For each line, the nearest heading above it. For a list or table, that may be a line that ends in a colon."""
        headings, section_heading, introduction = [], "", ""
        for line in self.prose.split("\n"):
            is_item = re.match(LIST_OR_TABLE_LINE, line)
            headings.append(introduction if is_item and introduction else section_heading)
            if re.match(HEADING_LINE, line):
                section_heading, introduction = line[:MAX_CONTEXT_LENGTH], ""
            elif line.rstrip("* \r").endswith(":") and not is_item:
                introduction = re.split(SENTENCE_BOUNDARY, line[-MAX_CONTEXT_LENGTH:])[-1]
            elif line.strip() and not is_item:
                introduction = ""
        return headings

    @cached_property
    def is_english(self) -> bool:
        """Whether about one word in 20 is a common English word. Up to five ASCII words also count as English."""
        words = re.findall(r"[^\W\d_]+", re.sub(CODE_OR_PATH, "", self.prose[:MAX_LANGUAGE_SAMPLE]).lower())
        english_count = sum(word in ENGLISH_WORDS for word in words)
        return english_count * 20 > len(words) or (len(words) <= 5 and "".join(words).isascii())

    def get_surroundings(self, token: Token) -> Surroundings:
        line_index = bisect_right(self.line_starts, token.start) - 1
        start = max(self.line_starts[line_index], token.start - MAX_CONTEXT_LENGTH)
        end = min(self.line_starts[line_index + 1] - 1, token.end + MAX_CONTEXT_LENGTH)
        before, after = self.prose[start : token.start], self.prose[token.end : end]
        label = re.match(ITEM_LABEL, before)
        heading = f"{self.headings[line_index]} {label[0] if label else ''}"
        return Surroundings(before.rstrip(PATH_PLACEHOLDER), after.lstrip(PATH_PLACEHOLDER), heading)


# ---- Resolution: signals and contenders ----


MAX_PROMPT_LENGTH = 20_000  # characters that are matched with directories
MAX_ARGUMENTS = 500  # of the current turn, the newest first, that are matched with directories
CURRENT_TURN_SIGNALS = (Signal.ACCESSED, Signal.WRITTEN, Signal.PRINTED, Signal.GLOB)
NAMING_SIGNALS = (Signal.ATTACHED_WORDS, Signal.HEADING)  # the reply itself says which directory it means


def get_distinguishing_directory(path: str, workspace: Workspace) -> str:
    """Return the directory of `path` relative to the project root, or else to their deepest common ancestor."""
    relative_path = workspace.get_project_path(path)
    if not relative_path:
        ancestors = iterate_ancestors(workspace.project_root)
        relative_path = path.removeprefix(next((each for each in ancestors if is_within_directory(path, each)), ""))
    return os.path.dirname(relative_path)


def has_longer_path(path: str, sources: CandidateSources) -> bool:
    """Return whether the reply also names `path` by a longer path, so that the shorter one may mean another file."""
    others = sources.context.reply_paths_by_basename.get(get_basename_key(path), [])[:MAX_TOKEN_REPEATS]
    longer = (other for other in others if len(os.path.normpath(other)) > len(os.path.normpath(sources.path)))
    return any(
        sources.file_system.is_any_of(path, sources.workspace.find_in_search_roots(other))
        if is_anchored(other)
        else matches_path_suffix(path, other)
        for other in longer
    )


def get_shared_depth(path: str, context: ResolutionContext) -> int:
    """Return the depth of the deepest directory with both `path` and another accessed path; 0 for the project root."""
    for ancestor in iterate_ancestors(os.path.normcase(os.path.dirname(path))):
        if context.transcript.accessed_basenames_by_directory.get(ancestor, set()) - {get_basename_key(path)}:
            return 0 if is_within_directory(context.workspace.project_root, ancestor) else ancestor.count(os.sep)
    return 0


class TurnWords:
    """The words of the current turn's prompt and tool calls, split on first use."""

    def __init__(self, context: ResolutionContext) -> None:
        self.context = context

    @cached_property
    def prompt(self) -> TextWords:
        events = self.context.transcript.current_events
        text = " ".join(event.output for event in events if not event.is_tool_call and not event.is_from_subagent)
        return TextWords(split_prose_words(text[:MAX_PROMPT_LENGTH]))

    @cached_property
    def words_by_basename(self) -> dict[str, set[str]]:
        words: dict[str, set[str]] = {}
        texts = dict.fromkeys(access.text for access in self.context.transcript.current_accesses)
        for text in islice(texts, MAX_ARGUMENTS):
            relative_text = text.removeprefix(self.context.workspace.project_root)
            words.setdefault(get_basename_key(text), set()).update(split_words(relative_text))
        return words

    def get_command_words(self, excluded_basename: str) -> TextWords:
        """Return the words of the newest arguments and accessed paths, except those with `excluded_basename`."""
        word_sets = (words for basename, words in self.words_by_basename.items() if basename != excluded_basename)
        return TextWords(set().union(*word_sets))


class Scorer:
    """Computes the signals of one path's candidates. Those that do not depend on the reply's words are shared."""

    def __init__(self, paths: list[str], sources: CandidateSources, turn_words: TurnWords) -> None:
        self.paths = paths
        self.sources = sources
        self.context = sources.context
        self.turn_words = turn_words

    @cached_property
    def matcher(self) -> DirectoryMatcher:
        workspace = self.context.workspace
        return DirectoryMatcher({path: get_distinguishing_directory(path, workspace) for path in self.paths})

    def find_written(self) -> list[str]:
        edited = self.sources.find_for_occurrences(self.sources.get_current_occurrences(AccessKind.EDITED))
        if self.context.transcript.ends_with_checkout:
            return edited
        files = filter(self.context.file_system.is_file, self.paths)
        return edited + self.sources.changed_by_commands + list(filter(self.context.was_written, files))

    def find_new_artifacts(self, written: list[str]) -> list[str]:
        """Return the `written` artifacts if a command ran, except those whose size shows them to be copies."""
        has_run_command = any(event.command for event in self.context.transcript.current_events)
        if not is_artifact(self.sources.path) or not has_run_command:
            return []
        file_system = self.context.file_system
        old_paths = file_system.exclude_files(self.paths, written)
        old_sizes = {file_system.get_metadata(path).size for path in old_paths} - {0}
        return [path for path in written if file_system.get_metadata(path).size not in old_sizes]

    @cached_property
    def follow_up(self) -> list[str]:
        """The last accessed candidate if it was edited, and the current turn accessed nothing at all."""
        if self.context.transcript.current_accesses:
            return []
        edited = [path for path in self.sources.accessed_earlier[:1] if path in self.sources.edited_earlier]
        return [path for path in self.paths if self.context.file_system.is_any_of(path, edited)]

    def find_evidence(self) -> dict[Signal, list[str]]:
        """Return the paths that have each signal that applies to a candidate regardless of the others."""
        sources, written = self.sources, self.find_written()
        patterns = {pattern.path for pattern in sources.patterns}
        return {
            Signal.ACCESSED: sources.accessed,
            Signal.EDITED: sources.edited,
            Signal.WRITTEN: written,
            Signal.NEW_ARTIFACT: self.find_new_artifacts(written),
            Signal.PRINTED: sources.printed_in_time,
            Signal.GLOB: [path for path in self.paths if any(matches_pattern(path, pattern) for pattern in patterns)],
            Signal.COPY: sources.copies,
            Signal.ACCESSED_EARLIER: sources.accessed_earlier,
            Signal.REPLY_DIRECTORY: sources.in_reply_directories,
            Signal.SEARCH_ROOT: sources.in_search_roots,
        }

    def find_derived(self, evidence: dict[Signal, list[str]]) -> set[str]:
        """Return the derived candidates, except a render in a build directory that has no known source of its name."""
        derived = set(filter(self.context.is_derived, self.paths))
        known = {*evidence[Signal.ACCESSED], *evidence[Signal.ACCESSED_EARLIER], *evidence[Signal.PRINTED]}
        if known <= derived and not self.sources.path.endswith(".html"):  # a page's source has the same name
            derived -= {path for path in evidence[Signal.NEW_ARTIFACT] if self.context.is_in_build_directory(path)}
        return derived

    def find_shallowest(self, derived: set[str], touched: set[str]) -> list[str]:
        """Return the shallowest project candidates that are not `derived`. If any are `touched`, return only those."""
        in_search_roots = set(self.sources.in_search_roots)
        paths = [path for path in self.paths if path not in derived and self.context.workspace.get_project_path(path)]
        depths = {path: 0 if path in in_search_roots else -path.count(os.sep) for path in paths}
        return [path for path in select_maxima(depths, len(self.paths)) if path in touched or not touched]

    def compare_candidates(self, evidence: dict[Signal, list[str]]) -> dict[Signal, list[str]]:
        """Return the paths that have each signal that only ranks several candidates against each other."""
        command_words = self.turn_words.get_command_words(get_basename_key(self.sources.path))
        shared_depths = {path: get_shared_depth(path, self.context) for path in self.paths}
        derived = self.find_derived(evidence)
        printed_outside = (
            path for path in evidence[Signal.PRINTED] if not self.context.workspace.get_project_path(path)
        )
        touched = {*evidence[Signal.ACCESSED], *evidence[Signal.WRITTEN], *printed_outside} - derived
        return {
            Signal.PROMPT: self.matcher.find_best_matches(self.turn_words.prompt),
            Signal.COMMANDS: self.matcher.find_best_matches(command_words),
            Signal.NEAREST: select_maxima(shared_depths, len(self.paths)),
            Signal.SHALLOWEST: self.find_shallowest(derived, touched),
            Signal.LONGER_PATH: [path for path in self.paths if has_longer_path(path, self.sources)],
            Signal.DERIVED: list(derived),
        }

    @cached_property
    def shared_candidates(self) -> list[Candidate]:
        """The candidates with the signals that are the same for each occurrence in the reply."""
        paths_by_signal = self.find_evidence()
        if len(self.paths) > 1:
            paths_by_signal |= self.compare_candidates(paths_by_signal)
        file_system = self.context.file_system
        ids_by_signal = {signal: file_system.get_file_ids(paths) for signal, paths in paths_by_signal.items() if paths}
        file_ids = {path: file_system.get_metadata(path).file_id for path in self.paths}
        return [
            Candidate(path).add_signals(signal for signal, ids in ids_by_signal.items() if file_id in ids)
            for path, file_id in file_ids.items()
        ]

    def rank_candidates(self, surroundings: Surroundings) -> list[Candidate]:
        """Return the candidates for the occurrence with `surroundings`, the highest score first."""
        candidates = {candidate.path: candidate for candidate in self.shared_candidates}
        texts = {
            Signal.ATTACHED_WORDS: surroundings.attached_text,
            Signal.HEADING: surroundings.heading,
            Signal.LINE: f"{surroundings.before} {surroundings.after}",
        }
        paths_by_signal = {
            signal: self.matcher.find_best_matches(TextWords(split_prose_words(text))) for signal, text in texts.items()
        }
        if not paths_by_signal[Signal.ATTACHED_WORDS]:
            paths_by_signal[Signal.FOLLOW_UP] = self.follow_up
        for signal, paths in paths_by_signal.items():
            for path in paths:
                candidates[path] = candidates[path].add_signals([signal])
        return sorted(candidates.values(), key=lambda each: (each.score, Signal.WRITTEN in each.signals), reverse=True)


class Ranking:
    """The scored candidates for one occurrence of a reference, which is the input of each decision rule."""

    def __init__(self, reference: PathReference, scorer: Scorer, reply: ReplyText) -> None:
        self.reference = reference
        self.scorer = scorer
        self.sources = scorer.sources
        self.context = scorer.context
        self.reply = reply
        self.candidates = (
            scorer.rank_candidates(self.surroundings) if len(scorer.paths) > 1 else scorer.shared_candidates
        )
        self.leader = self.candidates[0]
        self.contenders = list(filter(self.is_contender, self.candidates))

    @cached_property
    def surroundings(self) -> Surroundings:
        return self.reply.get_surroundings(self.reference.token)

    def is_excluded_by_reply(self, candidate: Candidate) -> bool:
        """Return whether the reply's words point away from `candidate`. A heading does not outweigh an access."""
        advantages = frozenset() if self.leader.has_any(Signal.DERIVED) else self.leader.signals - candidate.signals
        is_outside_heading = Signal.HEADING in advantages and not candidate.has_any(Signal.ACCESSED)
        return Signal.ATTACHED_WORDS in advantages or is_outside_heading or candidate.has_any(Signal.LONGER_PATH)

    def is_indicated_by_reply(self, candidate: Candidate) -> bool:
        """Return whether the reply may mean `candidate`, whatever the session says about the leader."""
        leader = self.leader
        if candidate.has_any(*NAMING_SIGNALS) and not leader.has_any(*NAMING_SIGNALS):
            return True
        if candidate.has_any(Signal.REPLY_DIRECTORY) and not leader.has_any(Signal.REPLY_DIRECTORY, Signal.ACCESSED):
            return True
        is_outside_project = not self.context.workspace.get_project_path(leader.path)
        needs_longer_path = leader.has_any(Signal.LONGER_PATH) or is_outside_project
        return candidate.has_any(Signal.SEARCH_ROOT) and needs_longer_path

    def has_comparable_evidence(self, candidate: Candidate) -> bool:
        """Return whether the session's evidence for `candidate` is of as strong a kind as that for the leader."""
        leader = self.leader
        if candidate.has_any(Signal.DERIVED):
            return candidate.has_any(Signal.ACCESSED) and leader.has_any(Signal.COPY)  # the source of the copy
        if leader.has_any(Signal.EDITED):
            may_be_edited = candidate.signals >= {Signal.ACCESSED, Signal.WRITTEN}  # also by a command or a subagent
            return may_be_edited or candidate.has_any(Signal.COPY, Signal.NEW_ARTIFACT)
        if leader.has_any(Signal.DERIVED):
            accesses = (Signal.ACCESSED, Signal.ACCESSED_EARLIER)
            return candidate.has_any(*accesses) or not leader.has_any(*accesses)
        if leader.has_any(*CURRENT_TURN_SIGNALS):
            return candidate.has_any(Signal.ACCESSED, Signal.WRITTEN)
        if leader.has_any(Signal.FOLLOW_UP):
            return candidate.has_any(*CURRENT_TURN_SIGNALS)
        return candidate.has_any(*CURRENT_TURN_SIGNALS, Signal.ACCESSED_EARLIER)

    def is_contender(self, candidate: Candidate) -> bool:
        if self.leader.score - candidate.score < CONTENDER_MARGIN:
            return True
        if self.leader.signals <= {Signal.SHALLOWEST, Signal.SEARCH_ROOT}:  # which say nothing about this session
            return not is_low_specificity(self.reference)
        if self.is_excluded_by_reply(candidate):
            return False
        return self.is_indicated_by_reply(candidate) or self.has_comparable_evidence(candidate)

    def may_have_word(self, pattern: str) -> bool:
        """Return whether the reference's sentence or heading matches `pattern`, or the reply is not in English."""
        text = f"{self.surroundings.sentence} {self.surroundings.heading}"
        return re.search(pattern, text) is not None or not self.reply.is_english


# ---- Resolution: the conditions of the decision rules ----

# English words that lower confidence. A reply in another language is treated as if it had them.
DELETION_WORD = r"(?i)\b(?:(?:delet|remov|eras|purg|renam|mov)(?:ed?|ing)|dropped|cleaned|cleared|gone|no longer|rid)\b"
HYPOTHETICAL_WORD = r"""(?ix) n't\b
    | \b (?: no | not | never | without | missing | needs? | would | could | should | add | create | delete ) \b"""
CREATION_PHRASE = r"""(?ix) \b (?:
        (?: save | create | generate | export | render | write | add | new | no | without | missing | needs? )
        (?: [ ] (?: an? | new | file | called | named ) )*
      | (?: \w+n't | not ) [ ] (?: created | written | generated | added )
      | (?: save | export | render | write | name | call ) (?: [ ] \w+ ){0,4} [ ] (?: as | it )
    ) \W* $"""
ABSENCE_PHRASE = r"\W*(?:(?:does|did|is|was)(?: not|n't) (?:exist|there|written|created)|is missing|new\))"
INDEFINITE_ARTICLE = r"(?i)\ban? (?:\w+ )?\W*$"

# English words that mark a plural.
COUNT_WORDS = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
COUNT = rf"(?P<count>\d\d?|{'|'.join(COUNT_WORDS)})"
STATED_COUNT = rf"(?i)\b(?:both|(?:all|the|of) {COUNT})\b"
QUANTIFIER = r"(?i)\b(?:each|every|all|both)\b"
DISTANT_QUANTIFIER = rf"(?i)\b(?:each|every|everywhere|both|all {COUNT})\b"  # not "all tests pass"
PLURAL_NOUN = r"(?i)\W+(?:files|copies)\b"
EXCEPTION_WORD = r"(?i)\b(?:other|others|except|remaining|rest)\b"
CONJOINED_PATH = rf"\W*\b(?:and|or)\W*{PATH_PLACEHOLDER}"
PRECEDING_PATHS = rf"(?<!{PATH_PLACEHOLDER})(?:`?{PATH_PLACEHOLDER}++`?,? (?:and )?)++`?$"


def is_deleted_or_remote(ranking: Ranking) -> bool:
    """The newest occurrence of the path is of a missing or remote file, or a command may have deleted such a file."""
    sources = ranking.sources
    for occurrence in sources.get_occurrences(*ACCESS_KINDS, AccessKind.REMOTE, AccessKind.PRINTED, AccessKind.CHANGED):
        if occurrence.access_kind is AccessKind.PRINTED and not is_absolute(occurrence.text):
            continue  # after git rm, git status prints the remaining file
        if occurrence.access_kind is AccessKind.REMOTE:
            if matches_path_suffix(occurrence.path, sources.path):
                return not (sources.accessed or sources.accessed_earlier or sources.in_reply_directories)
        elif sources.find_for_occurrences([occurrence]):
            break
        elif matches_path_suffix(occurrence.path, sources.path) and is_missing_file(occurrence, ranking):
            return True
    return may_be_deleted_indirectly(ranking)


def is_missing_file(occurrence: PathOccurrence, ranking: Ranking) -> bool:
    """Return whether `occurrence`, which names no candidate, is of a file that the reference may mean instead."""
    sources = ranking.sources
    if occurrence.access_kind is AccessKind.ARGUMENT:  # such as the output file of a command that failed
        is_longer = len(os.path.normpath(occurrence.text)) > len(sources.normalized_path)
        has_parent = is_longer and sources.file_system.is_directory(os.path.dirname(occurrence.path))
        return has_parent and not ranking.leader.has_any(Signal.ACCESSED, Signal.WRITTEN)
    if occurrence.access_kind in (AccessKind.PRINTED, AccessKind.COPY_DESTINATION):
        return False
    results = sources.get_occurrences(AccessKind.COPY_DESTINATION, AccessKind.CHANGED)
    was_moved = sources.find_for_occurrences(result for result in results if result.event is occurrence.event)
    return not was_moved


def may_be_deleted_indirectly(ranking: Ranking) -> bool:
    """Return whether the sentence may be about a file that the current turn deleted without naming it."""
    context = ranking.context
    if ranking.leader.has_any(Signal.ACCESSED) or is_exact_relative_path(ranking):
        return False
    if context.has_changed(ranking.leader.path) or not context.transcript.current_accesses:
        return False
    if re.search(DELETION_WORD, get_trailing_phrase(ranking.surroundings.before)):  # perhaps by a script
        return True
    if not ranking.may_have_word(DELETION_WORD):
        return False
    for access in context.transcript.current_accesses:
        basename = get_basename(access.path)
        if access.access_kind is not AccessKind.DELETED or basename in EXCLUDED_DIRECTORIES:
            continue
        if has_wildcard(basename):
            may_match = matches_pattern(get_basename(ranking.sources.path), basename)
        else:
            may_match = not has_extension(basename) and not context.file_system.exists(access.path)
        if may_match and not context.is_temporary_file(access.path):
            return True
    return False


def has_unverifiable_destination(ranking: Ranking) -> bool:
    """The current turn copied or converted such a file to a directory that cannot be checked."""
    sources, context = ranking.sources, ranking.context
    if ranking.leader.has_any(Signal.WRITTEN):
        return False
    basename = get_basename(sources.path)
    is_bare_artifact = is_artifact(basename) and not has_separator(sources.path)
    if is_bare_artifact and get_stem(basename) in context.transcript.converted_stems:
        return True
    patterns = [pattern for pattern in sources.patterns if has_extension(pattern.path)]
    for occurrence in sources.get_current_occurrences(*ACCESS_KINDS) + patterns:
        directory = os.path.dirname(occurrence.path)
        if not matches_path_suffix(os.path.join(directory, basename), sources.path):
            continue
        if occurrence.access_kind is AccessKind.COPY_DESTINATION:
            if not context.file_system.exists(directory) and not context.is_temporary_file(occurrence.path):
                return True
        elif is_artifact(basename) and (UNKNOWN in directory or is_unc_path(directory)):
            return True
    return False


def has_other_parent_directory(ranking: Ranking) -> bool:
    """Only the index has the path, and its parent directory also exists elsewhere, where the file may be planned."""
    sources, leader = ranking.sources, ranking.leader
    parent = sources.path.rstrip("/").rpartition("/")[0] + "/"
    if get_basename(parent) in ("", "...") or len(ranking.candidates) > 1 or leader.signals:
        return False
    if is_low_specificity(ranking.reference) or leader.path not in sources.indexed:
        return False
    parents = CandidateSources(parent, ranking.context)
    others = parents.in_search_roots + parents.in_reply_directories + parents.known_directories
    return bool(sources.file_system.exclude_files(others, [os.path.dirname(leader.path)]))


def has_incomplete_evidence(ranking: Ranking) -> bool:
    """A limit or a timeout may have hidden a better candidate."""
    if ranking.leader.has_any(Signal.ACCESSED):
        return False
    if ranking.context.transcript.is_truncated:
        return True
    if ranking.leader.has_any(*CURRENT_TURN_SIGNALS, Signal.REPLY_DIRECTORY):
        return False
    if is_exact_relative_path(ranking) or is_low_specificity(ranking.reference):  # which the search did not find
        return False
    return ranking.context.is_index_incomplete or ranking.context.has_unchecked_directories


def is_exact_relative_path(ranking: Ranking) -> bool:
    return has_separator(ranking.sources.path) and ranking.leader.has_any(Signal.SEARCH_ROOT)


def is_hypothetical(ranking: Ranking) -> bool:
    """The sentence may be about a file that does not exist, and only weak signals select among the candidates."""
    if len(ranking.candidates) == 1 or any(each.has_any(*CURRENT_TURN_SIGNALS) for each in ranking.candidates):
        return False
    if ranking.leader.has_any(*NAMING_SIGNALS, Signal.REPLY_DIRECTORY) or is_exact_relative_path(ranking):
        return False
    return ranking.may_have_word(HYPOTHETICAL_WORD)


def is_not_yet_created(ranking: Ranking) -> bool:
    """The reply proposes to create the file, and nothing shows that it was created."""
    if ranking.leader.has_any(Signal.ACCESSED, Signal.SEARCH_ROOT):
        return False
    if len(ranking.candidates) == 1 and ranking.leader.has_any(Signal.PRINTED):
        return False
    if any(ranking.context.has_changed(candidate.path) for candidate in ranking.candidates):
        return False
    if not ranking.reply.is_english:  # the words are not understood, so require evidence that the file is the one meant
        return not ranking.leader.has_any(Signal.ACCESSED_EARLIER, Signal.REPLY_DIRECTORY, Signal.ATTACHED_WORDS)
    before, after, _ = ranking.surroundings
    if re.search(INDEFINITE_ARTICLE, before) and ranking.may_have_word(HYPOTHETICAL_WORD):  # "could use a `util.ts`"
        return True
    return bool(re.search(CREATION_PHRASE, before) or re.match(ABSENCE_PHRASE, after))


def get_stated_count(text: str) -> int | None:
    """Return the number in "both", "all four" or "the 12", if `text` has such a phrase."""
    match = re.search(STATED_COUNT, text)
    if not match:
        return None
    word = (match["count"] or "two").lower()
    return int(word) if word.isdecimal() else COUNT_WORDS.index(word) + 2


def get_plural_phrase(surroundings: Surroundings) -> str | None:
    """Return the words before a reference that is itself plural: "each month's `a.csv`", "the `a.csv` files"."""
    before, after, _ = surroundings
    phrase = get_trailing_phrase(re.sub(PRECEDING_PATHS, "", before))
    is_listed_with_others = re.match(CONJOINED_PATH, after) or re.search(PRECEDING_PATHS, before)
    is_one_of_two = is_listed_with_others and "both" in phrase.lower()  # "both `a.csv` and `b.csv`"
    if (re.search(QUANTIFIER, phrase) and not is_one_of_two) or re.match(PLURAL_NOUN, after):
        return phrase
    return None


def get_plural_groups(ranking: Ranking) -> list[list[Candidate]]:
    """Return the sets of candidates that the reference may mean as a plural, the most likely first."""
    surroundings = ranking.surroundings
    candidates = [candidate for candidate in ranking.candidates if not candidate.has_any(Signal.DERIVED)]
    written = [each for each in candidates if each.has_any(Signal.WRITTEN)]
    accessed = [each for each in candidates if each.has_any(Signal.WRITTEN, Signal.ACCESSED, Signal.GLOB)]
    seen = [each for each in candidates if each.has_any(*CURRENT_TURN_SIGNALS)]
    named = [each for each in candidates if each.has_any(Signal.ATTACHED_WORDS)]
    if (phrase := get_plural_phrase(surroundings)) is not None:
        if count := get_stated_count(phrase):
            return [group for group in (written, accessed, seen, named, candidates) if len(group) == count]
        return [written, accessed, seen]
    if not re.search(DISTANT_QUANTIFIER, f"{surroundings.sentence} {surroundings.heading}"):
        return []
    # The quantifier may be about something else, so it selects only among contenders, and "both" confirms nothing.
    count = get_stated_count(surroundings.sentence)
    counted = [group for group in (accessed, seen, candidates) if len(group) == count and count > 2]
    return [group for group in (written, *counted) if set(group) <= set(ranking.contenders)]


def find_plural_candidates(ranking: Ranking) -> list[Candidate]:
    """The reference is plural, and the leader is in a set of candidates that it may mean. Return that set, or []."""
    if len(ranking.candidates) == 1 or re.search(EXCEPTION_WORD, ranking.surroundings.before):
        return []
    return next((group for group in get_plural_groups(ranking) if len(group) > 1 and ranking.leader in group), [])


def has_one_contender(ranking: Ranking) -> bool:
    return len(ranking.contenders) == 1


def is_common_name(ranking: Ranking) -> bool:
    """A bare filename such as README.md has many contenders, and the session gives no evidence for any."""
    if not ranking.reference.is_bare_filename or is_artifact(ranking.reference.path):
        return False
    evidence = (*CURRENT_TURN_SIGNALS, Signal.ACCESSED_EARLIER, Signal.ATTACHED_WORDS, Signal.HEADING)
    has_evidence = any(contender.has_any(*evidence) for contender in ranking.contenders)
    return len(ranking.contenders) > MAX_COMMON_NAME_CONTENDERS and not has_evidence


def apply_decision_rules(ranking: Ranking) -> Resolution:
    rule = next(rule for rule in get_decision_rules() if rule.applies(ranking))
    selected = find_plural_candidates(ranking) if rule.name == "plural" else ranking.contenders
    if rule.status is ResolutionStatus.AMBIGUOUS and len(selected) == 1:
        selected = ranking.candidates  # the leader itself is in question
    paths = [candidate.path for candidate in selected]
    return Resolution(ranking.reference, rule.status, rule.name, paths, ranking.candidates)


# ---- Resolution: which references are paths at all ----

SINGLE_DIRECTORY = r"(?:\./)?[^/]+/$"
VIRTUAL_FILE = r"/(?:proc|sys|dev)/"
LIKELY_FILE_PATH = r"""(?x)
    (?= .* [/\\] )                                              # a separator,
    (?= .* \.(?: [a-z][a-z\d]{0,9} | [A-Z][A-Z\d]{0,3} ) $ )    # a typical extension, unlike net/http.Client,
    (?! [-@] | [\w.-]+\.[a-z]{2,}/ | \w+/vnd\. )                # not an option, a scope, a domain or a media type,
    (?! .* (?: \.git | \d\.x | \\\.\w+ | \.\w{1,4}/\.\w{1,4} ) $ )  # not a git remote, a version, a regex or .js/.ts,
    [][\w./\\@$+()-]+ $                                         # and only typical characters
"""


def is_low_specificity(reference: PathReference) -> bool:
    """Return whether `reference` matches too much to trust the index: client/server, `icons/`, `pytest`, `./run.sh`."""
    path = reference.path
    if reference.is_fallback or is_dot_relative(path):
        return True
    is_explicit_directory = reference.token.is_code and path.endswith("/") and not re.match(SINGLE_DIRECTORY, path)
    return not has_extension(path) and not is_explicit_directory


def find_low_specificity_candidates(reference: PathReference, sources: CandidateSources) -> list[str]:
    """Return the candidates if the path is in a search root or, for a token in code, in the transcript or the reply."""
    file_system = sources.file_system
    if sources.in_search_roots:  # a directory does not compete with a file
        types = set(map(file_system.is_directory, sources.in_search_roots))
        paths = sources.in_search_roots + sources.known_directories + sources.accessed + sources.accessed_earlier
        paths += sources.in_reply_directories
        with sources.context.limit_optional_search():
            sources.printed_in_time = sources.printed
            paths += sources.printed + sources.indexed
        return [path for path in file_system.deduplicate_files(paths) if file_system.is_directory(path) in types]
    if not reference.token.is_code or reference.is_fallback:
        return []
    file_accesses = sources.get_occurrences(AccessKind.EDITED, AccessKind.READ, AccessKind.DELETED)
    if reference.is_bare_filename and not file_accesses:
        return []  # `pytest` is a command, although .venv/bin/pytest was run
    paths = sources.accessed + sources.accessed_earlier + sources.printed + sources.in_reply_directories
    paths += sources.known_directories
    if re.match(SINGLE_DIRECTORY, reference.path):  # it must have changed, which /tmp always has
        paths = [path for path in paths if sources.context.has_changed(path) and os.path.dirname(path) != "/"]
    return [path for path in file_system.deduplicate_files(paths) if not file_system.is_repository(path)]  # `acme/shop`


def is_prose_word(reference: PathReference, sources: CandidateSources) -> bool:
    """Return whether a bare filename in prose has no evidence beyond the index. Next.js is probably a library."""
    if not reference.is_bare_filename or reference.token.kind in (TokenKind.CODE_SPAN, TokenKind.KNOWN_BASENAME):
        return False
    return not has_extension(reference.path) or not (
        is_artifact(reference.path)
        or sources.in_search_roots
        or sources.accessed
        or sources.accessed_earlier
        or sources.in_reply_directories
        or sources.printed
    )


def resolve_anchored_path(reference: PathReference, sources: CandidateSources) -> Resolution:
    """Resolve an absolute path to a file, or a ../ path within a search root. Any other needs the transcript."""
    context, workspace = sources.context, sources.workspace
    if not sources.in_search_roots or re.match(VIRTUAL_FILE, reference.path):
        words = reference.path.split(" ")
        is_two_words = reference.token.kind is TokenKind.EXTENDED_WORD and len(words) == 2
        if is_two_words and not workspace.find_in_search_roots(words[0]):
            return Resolution(reference, ResolutionStatus.OMITTED, "partial-name")  # /gone/meeting notes.txt
        return Resolution(reference, ResolutionStatus.SKIPPED, "no-candidate")
    path = sources.in_search_roots[0]
    is_accessed_locally = any(access.path == path for access in sources.get_occurrences(*ACCESS_KINDS))
    if sources.get_occurrences(AccessKind.REMOTE) and not is_accessed_locally:
        return Resolution(reference, ResolutionStatus.OMITTED, "deleted-or-remote")
    if is_absolute(reference.path):
        is_relevant = context.file_system.is_file(path)
    else:
        is_relevant = any(is_within_directory(path, root) for root in workspace.search_roots)
        is_relevant = is_relevant or any(is_within_directory(path, each) for each in context.external_directories)
    if not is_relevant and not workspace.is_home_or_ancestor(path):
        is_relevant = any(is_within_directory(directory, path) for directory in context.transcript.directories)
    if not is_relevant:
        return Resolution(reference, ResolutionStatus.SKIPPED, "unrelated-path")
    return Resolution(reference, ResolutionStatus.RESOLVED, "anchored", [path], [Candidate(path)])


def is_relative_import(path: str, resolutions: list[Resolution], workspace: Workspace) -> bool:
    """Return whether a ./ or ../ `path` leads to a different file from the directory of another resolved file."""
    if not is_dot_relative(path):
        return False
    file_system = workspace.file_system
    for importer in {each.paths[0] for each in resolutions if each.status is ResolutionStatus.RESOLVED}:
        imported = join_path(os.path.dirname(importer), path)
        if matches_path_suffix(importer, path) or join_path(workspace.cwd, path) in (importer, imported):
            continue
        extension = os.path.splitext(importer)[1]  # which an import often omits
        if file_system.is_file(importer) and (file_system.exists(imported) or file_system.exists(imported + extension)):
            return True
    return False


# ---- Resolution: a whole reply ----

RESOLUTION_TIMEOUT_SECONDS = 7  # since the first file system access


class Resolver:
    """Resolves the references of one reply. Candidates and their shared signals are cached by path."""

    def __init__(self, reply: ReplyText, context: ResolutionContext) -> None:
        self.reply = reply
        self.context = context
        self.turn_words = TurnWords(context)
        self.get_sources = cache(lambda path: CandidateSources(path, context))
        self.scorers: dict[tuple[str, tuple[str, ...]], Scorer] = {}

    def resolve_reference(self, reference: PathReference) -> Resolution:
        sources = self.get_sources(reference.path)
        if is_anchored(reference.path):
            return resolve_anchored_path(reference, sources)
        if reference.token.kind is TokenKind.PARTIAL_BASENAME:
            return Resolution(reference, ResolutionStatus.OMITTED, "partial-name")
        if reference.last_word and (shorter := self.get_sources(reference.last_word)).candidates:
            status = ResolutionStatus.SKIPPED if shorter.accessed else ResolutionStatus.AMBIGUOUS
            return Resolution(reference, status, "partial-name", sources.candidates + shorter.candidates)
        if is_prose_word(reference, sources):
            return Resolution(reference, ResolutionStatus.SKIPPED, "prose-word")
        if is_low_specificity(reference):
            paths, rule = find_low_specificity_candidates(reference, sources), "low-specificity"
        else:
            paths, rule = sources.candidates, "no-candidate"
        if reference.source_text.startswith(GODOT_ROOT):
            paths = [
                path for path in paths if sources.file_system.exists(path[: -len(reference.path)] + "project.godot")
            ]
        if not paths:
            return Resolution(reference, ResolutionStatus.SKIPPED, rule)
        scorer = self.scorers.setdefault((reference.path, tuple(paths)), Scorer(paths, sources, self.turn_words))
        return apply_decision_rules(Ranking(reference, scorer, self.reply))

    def resolve_token(self, alternatives: Alternatives) -> Resolution:
        """Return the resolution of the first of `alternatives` that is not skipped, or else of the last."""
        for reference in alternatives:
            resolution = self.resolve_reference(reference)
            if resolution.status is not ResolutionStatus.SKIPPED:
                return resolution
        for reference in alternatives:
            if reference.token.kind is TokenKind.CODE_SPAN and re.match(LIKELY_FILE_PATH, reference.source_text):
                if not is_absolute(reference.path) and not self.get_sources(reference.path).in_search_roots:
                    return Resolution(reference, ResolutionStatus.NOT_FOUND, "no-candidate")
        return resolution

    def get_priority(self, alternatives: Alternatives) -> tuple[bool, bool]:
        """Rank edited files first, in case of a timeout, and dot-relative paths last, for `is_relative_import`."""
        occurrences = self.context.transcript.occurrences_by_basename.get(get_basename_key(alternatives[-1].path), [])
        is_edited = any(occurrence.access_kind is AccessKind.EDITED for occurrence in occurrences)
        return not any(is_dot_relative(reference.path) for reference in alternatives), is_edited

    def resolve_tokens(self, parsed_tokens: list[Alternatives]) -> list[Resolution]:
        """Return a resolution for each of `parsed_tokens` for which there is time. One may use half of what remains."""
        file_system = self.context.file_system
        resolutions: list[Resolution] = []
        for alternatives in sorted(parsed_tokens, key=self.get_priority, reverse=True):
            with file_system.limit_time(file_system.get_remaining_seconds(RESOLUTION_TIMEOUT_SECONDS) / 2):
                resolution = self.resolve_token(alternatives)
                if is_relative_import(resolution.reference.path, resolutions, self.context.workspace):
                    resolution = Resolution(resolution.reference, ResolutionStatus.SKIPPED, "relative-import")
                resolutions.append(resolution)
        return resolutions


def remove_nested_resolutions(resolutions: list[Resolution]) -> list[Resolution]:
    """Return `resolutions` in reply order, without those inside a longer path, such as Letter.md in Cover Letter.md."""
    kept = []
    outer = None
    for resolution in sorted(resolutions, key=lambda each: (each.reference.token.start, -each.reference.token.end)):
        token = resolution.reference.token
        is_nested = outer and token.start < outer.end
        is_brace_member = outer and (token.kind, token.start, token.end) == (outer.kind, outer.start, outer.end)
        if is_brace_member or not is_nested:
            kept.append(resolution)
            if resolution.status is not ResolutionStatus.SKIPPED:
                outer = token
    return kept


class ReplyResolution(NamedTuple):
    resolutions: list[Resolution]  # in reply order
    unchecked_count: int  # possible paths beyond MAX_TOKEN_COUNT or RESOLUTION_TIMEOUT_SECONDS
    context: ResolutionContext


def resolve_reply(payload: Payload, mode: ResponseMode, options: Options, environment: Environment) -> ReplyResolution:
    """Resolve the paths in `payload.reply`. Note mode always includes bare filenames, and also fenced file lists."""
    includes_bare_filenames = mode is ResponseMode.NOTE or options.includes_bare_filenames
    reply = remove_fenced_code(payload.reply, keeps_file_lists=mode is ResponseMode.NOTE)
    parsed_tokens, unparsed_count = parse_reply(reply, includes_bare_filenames, environment)
    launch_directory = payload.session_root or environment.get("CLAUDE_PROJECT_DIR", "")
    context = ResolutionContext(Workspace(payload.cwd, launch_directory, environment), payload, parsed_tokens)
    if includes_bare_filenames:  # in block mode a known basename gets no line, but hides its last word
        parsed_tokens += islice(find_known_basenames(reply, context), MAX_TOKEN_COUNT)
    else:
        parsed_tokens = [[each for each in alternatives if not each.is_bare_filename] for alternatives in parsed_tokens]
    parsed_tokens = list(filter(None, parsed_tokens))
    resolver = Resolver(ReplyText(reply, [alternatives[0].token for alternatives in parsed_tokens]), context)
    resolutions = resolver.resolve_tokens(parsed_tokens)
    unchecked_count = unparsed_count + len(parsed_tokens) - len(resolutions)
    return ReplyResolution(remove_nested_resolutions(resolutions), unchecked_count, context)


# ---- Saved artifacts, for a reply that names none, such as "the export is ready" ----

MAX_SAVED_PATHS = 3  # artifacts, or their directories if there are more, as for the frames of a video
SIDECAR_PREFIXES = ("~$", "._", ".~")  # an office suite's lock file, and macOS metadata
GIT_COMMAND = r"(?<![\w./-])git "
METADATA_COMMAND = r"\b(?:chmod|chown|chgrp|xattr|setfacl|open)\b"


def indicates_save(occurrence: PathOccurrence, path: str, context: ResolutionContext) -> bool:
    """Return whether `occurrence` shows that the current turn saved `path`, which has changed."""
    event = occurrence.event
    if event.has_failed and context.file_system.get_metadata(path).size == 0:
        return False  # the shell creates the target of a redirection before the command fails
    if occurrence.access_kind is AccessKind.PRINTED:
        is_in_build_log = not is_absolute(occurrence.text) and context.is_in_build_directory(path)
        is_argument = get_basename(path) in event.command  # which decides on its own, as in chmod a.pdf; ls -l a.pdf
        is_metadata_change = is_argument or re.search(METADATA_COMMAND, event.command)
        if is_in_build_log or re.search(GIT_COMMAND, event.command):
            return False
        return context.was_written(path) or not is_metadata_change
    if occurrence.access_kind in (AccessKind.ARGUMENT, AccessKind.READ):
        return context.was_written(path)  # chmod also updates the ctime, as does opening a file on macOS
    return occurrence.access_kind is not AccessKind.CHANGED


def iterate_saved_by_calls(context: ResolutionContext) -> Iterator[str]:
    """Yield the artifacts that the current turn's calls or results show as saved, the oldest first."""
    for occurrence in reversed(context.transcript.current_turn):
        is_local_call = occurrence.event.is_tool_call and occurrence.access_kind is not AccessKind.REMOTE
        if is_local_call and is_artifact(occurrence.text):
            changed_paths = filter(context.has_changed, context.get_possible_paths(occurrence))
            yield from (path for path in changed_paths if indicates_save(occurrence, path, context))


def iterate_written_artifacts(directories: Iterable[str], context: ResolutionContext) -> Iterator[str]:
    for directory in directories:
        entries = list_directory(directory, context.file_system.deadline).entries
        yield from filter(context.was_written, sorted(entry.path for entry in entries if is_artifact(entry.name)))


def filter_unreported_files(paths: Iterable[str], context: ResolutionContext) -> Iterator[str]:
    """Yield each file of `paths` once, unless it is temporary, or an earlier note or an editing tool has shown it."""
    file_system, transcript = context.file_system, context.transcript
    edits = (each for each in transcript.current_accesses if each.access_kind is AccessKind.EDITED)
    shown_paths = (edit.path for edit in edits if is_artifact(edit.path) and not edit.event.command)
    seen_ids = file_system.get_file_ids(shown_paths)
    for path in paths:
        metadata = file_system.get_metadata(path)
        is_new = metadata.file_id not in seen_ids and not is_earlier(metadata.change_time, transcript.last_stop_time)
        is_sidecar = get_basename(path).startswith(SIDECAR_PREFIXES)
        if is_new and file_system.is_file(path) and not is_sidecar and not context.is_temporary_file(path):
            seen_ids.add(metadata.file_id)
            yield path


def find_saved_artifacts(context: ResolutionContext) -> list[str]:
    """Return up to MAX_SAVED_PATHS artifacts that the current turn saved, or else as many of their directories."""
    saved_paths: list[str] = []  # the result after a timeout
    with context.file_system.limit_time(STAGE_TIMEOUT_SECONDS):
        files, directories = [], []
        for path in filter_unreported_files(iterate_saved_by_calls(context), context):
            files.append(path)
            if os.path.dirname(path) not in directories:
                directories.append(os.path.dirname(path))
            if len(directories) > MAX_SAVED_PATHS:
                return []
        if len(files) > MAX_SAVED_PATHS:
            return directories
        saved_paths = files
        # A script often writes its final file next to the draft that its arguments name.
        siblings = iterate_written_artifacts(directories, context)
        with_siblings = list(filter_unreported_files(chain(files, siblings), context))
        if len(with_siblings) <= MAX_SAVED_PATHS:
            saved_paths = with_siblings
    return saved_paths


# ---- Formatters: the block decision, and the parts that the note shares ----

MAX_RESPONSE_LENGTH = 10_000  # UTF-16 code units; the client moves a longer text to a file
MAX_LISTED_CANDIDATES = 3
MAX_LISTED_FILES = 8  # of one reference that resolves to several

BLOCK_HEADER = "Full paths only. Your reply has short paths:"
BLOCK_INSTRUCTIONS = (
    "Rewrite them as absolute paths. Keep each line number, and put each path in backticks unless it is a link's "
    "target. The full paths are only a reading of your reply: if you meant another file, or know which of the choices "
    "you meant, give that one. Send the whole reply again, changing only those paths; edit no file and run no tool. "
    "Leave a path as written where it must be relative (an import, a commit message) or you do not know where it is. "
    "If that leaves nothing to change, say so in one short line instead."
)
PANEL_INSTRUCTIONS = " Leave the Markdown links that are relative to the launch folder as they are."
CONTROL_CHARACTER = r"[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"


def escape_control_characters(text: str) -> str:
    """Return `text` with line breaks, terminal controls and lone surrogates as backslash escapes."""
    return text if text.isprintable() else re.sub(CONTROL_CHARACTER, lambda match: ascii(match[0])[1:-1], text)


def format_code_span(text: str) -> str:
    delimiter = "`"
    while delimiter in text:
        delimiter += "`"
    padding = " " if "`" in text else ""
    return delimiter + padding + escape_control_characters(text) + padding + delimiter


def truncate_entries(entries: Iterable[str], total_count: int, max_length: int) -> list[str]:
    """Return the leading `entries` that fit in `max_length` UTF-16 code units, the unit of the client's limit.

    If fewer than `total_count` entries fit, append "(+N more)", where N is the number omitted.
    """
    kept = []
    remaining_length = max_length - len("\n(+9999999 more)\n")
    for entry in entries:
        remaining_length -= len(entry.encode("utf-16-le")) // 2 + 1
        if remaining_length <= 0:
            break
        kept.append(entry)
    return [*kept, f"(+{total_count - len(kept)} more)"] if total_count > len(kept) else kept


def format_block_lines(resolution: Resolution) -> list[str]:
    source_text = format_code_span(resolution.reference.source_text)
    if resolution.status is ResolutionStatus.NOT_FOUND:
        return [f"- {source_text} was not found"]
    if resolution.status is ResolutionStatus.RESOLVED:
        lines = [f"- {source_text} -> {format_code_span(path)}" for path in resolution.paths[:MAX_LISTED_FILES]]
        unlisted_count = len(resolution.paths) - len(lines)
        return [*lines, f"(+{unlisted_count} more named {source_text})"] if unlisted_count else lines
    choices = [format_code_span(path) for path in resolution.paths[:MAX_LISTED_CANDIDATES]]
    unlisted_count = len(resolution.paths) - len(choices)
    if len(choices) == 1:
        choices.append("one elsewhere")
    elif unlisted_count:
        choices.append("one other" if unlisted_count == 1 else f"one of {unlisted_count} others")
    return [f"- {source_text} could be {' or '.join(choices)}"]


def format_block(resolutions: list[Resolution], unchecked_count: int, instructions: str) -> JsonObject:
    """Return the response that sends the reply back to the model. `unchecked_count` is added to the omitted count."""
    lines = dict.fromkeys(chain.from_iterable(map(format_block_lines, resolutions)))
    max_length = MAX_RESPONSE_LENGTH - len(BLOCK_HEADER + instructions)
    kept = truncate_entries(lines, len(lines) + unchecked_count, max_length)
    return {"decision": "block", "reason": "\n".join([BLOCK_HEADER, *kept, instructions])}


# ---- Formatters: terminal hyperlinks ----

TEMPLATE_PLACEHOLDER = r"\{(?:path|line|column|host|wslprefix)}"

# Extensions that a double click runs or installs, or that are shortcuts to such a file.
EXECUTABLE_EXTENSIONS = """
    app command tool terminal action workflow wflow scpt scptd applescript prefpane saver pkg mpkg dmg
    fileloc inetloc webloc mobileconfig desktop appimage run deb rpm flatpak flatpakref jar jnlp class url
"""
WINDOWS_EXECUTABLE_EXTENSIONS = """
    com exe bat cmd vbs vbe js jse wsf wsh msc scr cpl hta chm ws wsc sct gadget diagcab xbap xll
    py pyw pyz pyzw pyc pyo sh bash ksh csh ps1 pl rb rbw tcl ahk au3
    lnk pif scf website appref-ms application settingcontent-ms rdp wsb
    msi msp msu msix msixbundle appx appxbundle appinstaller ppkg inf reg vsix
"""


class PathLine(NamedTuple):
    """A line of the note that shows a path."""

    path: str
    reference: PathReference | None = None  # None for a saved artifact that the reply does not name
    indent: str = ""

    @property
    def location_suffix(self) -> str:
        return f":{self.reference.line_number}" if self.reference and self.reference.line_number else ""


def get_wsl_distribution(environment: Environment) -> str:
    return "" if IS_WINDOWS else environment.get("WSL_DISTRO_NAME", "")


def get_custom_url_template(environment: Environment) -> str:
    return environment.get("FULL_PATH_HOOK_LINK", "").strip()


def validate_url_template(template: str) -> None:
    literal_text = re.sub(TEMPLATE_PLACEHOLDER, "", template)
    if unknown := re.search(r"\{[^{}]*}?|}", literal_text):
        cause = f"has {unknown[0]}, which is not {{path}}, {{line}}, {{column}}, {{host}} or {{wslprefix}}"
    elif "{path}" not in template:
        cause = "has no {path}"
    elif not re.match(r"[A-Za-z][A-Za-z0-9+.-]*:", template):
        cause = "does not start with a URL scheme"
    elif re.search(r"[^!-~]", literal_text):
        cause = "has a space, a control character or non-ASCII text that is not percent-encoded"
    else:
        return
    raise HookError(f"FULL_PATH_HOOK_LINK {cause}; use a template such as vscode://file{{path}}:{{line}}")


def get_url_template(environment: Environment) -> str:
    """Return the hyperlink URL template, in which only {path}, {line} and {column} remain to be filled in."""
    if template := get_custom_url_template(environment):
        validate_url_template(template)
    else:
        template = "file://{host}{path}" if environment.get("SSH_CONNECTION") else "file://{wslprefix}{path}"
    if "{host}" in template:
        template = template.replace("{host}", quote(socket.gethostname()))
    distribution = get_wsl_distribution(environment)
    return template.replace("{wslprefix}", f"wsl$/{quote(distribution)}" if distribution else "")


def encode_url_path(path: str, keeps_non_ascii: bool) -> str:
    """Percent-encode `path`. Windows needs `keeps_non_ascii`, as it does not decode such letters in a file: URL."""
    path = path.replace(os.sep, "/")
    if keeps_non_ascii:
        path = "".join(char if char.isprintable() and not char.isascii() else quote(os.fsencode(char)) for char in path)
    elif re.search(r"[^A-Za-z0-9_./-]", path):  # most paths need no encoding, and so no import of urllib
        path = quote(os.fsencode(path))
    return path if path.startswith("/") else "/" + path.replace("%3A", ":", 1)  # /C:/proj


class HyperlinkFormatter:
    """Wraps text in OSC 8 hyperlinks."""

    def __init__(self, workspace: Workspace) -> None:
        self.template = get_url_template(workspace.environment)
        self.is_opened_by_windows = IS_WINDOWS or bool(get_wsl_distribution(workspace.environment))
        self.file_system = workspace.file_system

    def format_hyperlink(self, text: str, line: PathLine) -> str:
        line_number = line.reference.line_number if line.reference else ""
        column_number = line.reference.column_number if line.reference else ""
        url = self.format_url(line.path, line_number or "1", column_number or "1")
        return f"\x1b]8;;{url}\a{text}\x1b]8;;\a"

    def format_url(self, path: str, line_number: str, column_number: str) -> str:
        """Return the URL for `path`. A file: URL of an executable is that of its parent directory."""
        if not self.template.lower().startswith("file:"):
            url_path = encode_url_path(path, keeps_non_ascii=False)
            return self.template.format(path=url_path, line=line_number, column=column_number)
        target = next(ancestor for ancestor in iterate_ancestors(path) if not self.is_executable(ancestor))
        if self.is_opened_by_windows and self.file_system.is_directory(target):
            target = os.path.join(target, "")  # or Windows may run build.bat for the directory build
        url_path = encode_url_path(target, keeps_non_ascii=self.is_opened_by_windows)
        if self.template.startswith("file://wsl$/") and (mount := re.match("/mnt/([a-z])/(.*)", url_path)):
            return f"file:///{mount[1].upper()}:/{mount[2]}"  # wsl$ denies access to Windows drives
        return self.template.format(path=url_path, line=line_number, column=column_number)

    def is_executable(self, path: str) -> bool:
        """Return whether opening `path` like a double click may run it, or run its symlink target."""
        target = os.path.realpath(path) if os.path.islink(path) else path
        basenames = (os.path.basename(name).lower().rstrip(". ") for name in (path, target))
        extensions = {basename.rpartition(".")[2] for basename in basenames if "." in basename}
        if extensions.intersection(EXECUTABLE_EXTENSIONS.split()):  # checked first, as an .app is a directory
            return True
        if not self.file_system.is_file(path):
            return False
        if self.is_opened_by_windows:
            return bool(extensions.intersection(WINDOWS_EXECUTABLE_EXTENSIONS.split()))
        return bool(self.file_system.get_metadata(path).mode & 0o111)


# ---- Formatters: one path, for each kind of terminal ----

MAX_ABSOLUTE_HYPERLINKS = 8  # a note with more hyperlinks shows paths relative to the project root
CLIENT_MARGIN_COLUMNS = 5
SIDE_PANEL_MIN_COLUMNS = 144  # from this terminal width, the client may open a panel that leaves the note 55% of it


def format_bold_suffix(path: str, reference: PathReference) -> str:
    """Return `path` with the trailing components that `reference` also has in bold."""
    components = path.rstrip(os.sep).split(os.sep)
    for component in reversed(os.path.normpath(reference.path).split(os.sep)):
        if not components or normalize_for_comparison(components[-1]) != normalize_for_comparison(component):
            break
        components.pop()
    prefix = "".join(component + os.sep for component in components)
    suffix, extension = path.removeprefix(prefix), ""
    is_shortened = normalize_for_comparison(reference.source_text) != normalize_for_comparison(reference.path)
    if reference.token.kind is TokenKind.KNOWN_BASENAME and is_shortened:  # OrderService for OrderService.java
        suffix, extension = os.path.splitext(suffix)
    prefix, suffix, extension = map(escape_control_characters, (prefix, suffix, extension))
    return f"{prefix}\x1b[1m{suffix}\x1b[22m{extension}"


def get_display_width(text: str) -> int:
    """Return the number of terminal columns that `text` occupies."""
    spacing_characters = [char for char in text if not unicodedata.combining(char)]
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in spacing_characters)


def get_max_line_width(environment: Environment) -> float:
    """Return the number of columns that a line of the note can use without wrapping; infinite if COLUMNS is unset."""
    columns = int(environment["COLUMNS"]) if environment.get("COLUMNS", "").isdecimal() else 0
    if not columns:
        return math.inf
    if columns >= SIDE_PANEL_MIN_COLUMNS:
        columns = columns * 55 // 100
    return columns - CLIENT_MARGIN_COLUMNS


def get_display_path(path: str, base_directory: str, file_system: FileSystem) -> str:
    """Return `path` relative to `base_directory` if it is inside, and with a trailing separator if a directory."""
    display_path = (base_directory and file_system.get_relative_path(path, base_directory)) or path
    return os.path.join(display_path, "") if file_system.is_directory(path) else display_path


class PathFormatter(NamedTuple):
    """Formats a path as plain text, optionally with bold and a hyperlink."""

    file_system: FileSystem
    uses_bold: bool = False
    hyperlinks: HyperlinkFormatter | None = None
    base_directory: str = ""  # if set, the note's heading names it and paths are relative to it

    def format_line(self, line: PathLine) -> str:
        path = get_display_path(line.path, self.base_directory, self.file_system)
        if self.uses_bold and line.reference:
            text = format_bold_suffix(path, line.reference) + line.location_suffix
        else:
            text = escape_control_characters(path) + line.location_suffix
        return self.hyperlinks.format_hyperlink(text, line) if self.hyperlinks else text


class VsCodePathFormatter:
    """Formats a path for VS Code's terminal, whose own path:line detection a hyperlink would override.

    That detection works on one screen line, and treats a bold part or a name's last word as a separate path, which can
    open a same-named file. So no text is bold, lines are kept from wrapping, and only the rest become hyperlinks.
    """

    def __init__(self, workspace: Workspace, lines: list[PathLine]) -> None:
        self.workspace = workspace
        self.hyperlinks = HyperlinkFormatter(workspace)
        self.max_width = get_max_line_width(workspace.environment)
        roots = filter(None, (workspace.main_checkout, workspace.checkout, workspace.project_root))
        root = next(root for root in roots if is_within_directory(workspace.project_root, root))
        lines = [line for line in lines if is_within_directory(line.path, root)]
        plain = PathFormatter(workspace.file_system)
        has_wrapped_line = any(self.would_wrap(plain.format_line(line), line) for line in lines)
        can_shorten = any(self.get_parent_relative_path(line.path, root) for line in lines)
        self.base_directory = root if has_wrapped_line and can_shorten else ""

    def would_wrap(self, text: str, line: PathLine) -> bool:
        return get_display_width(line.indent + text) > self.max_width

    def would_open_other_file(self, text: str, line: PathLine) -> bool:
        """Return whether VS Code may parse the end of `text` as another file: /README.md in (shop)/README.md."""
        if " " in text and line.location_suffix:
            return True
        ending = re.split(r"[ ()&'!;]", text.removesuffix(line.location_suffix))[-1]
        if not has_separator(ending):
            return False
        workspace = self.workspace
        directories = filter(None, [*workspace.search_roots, workspace.launch_directory, workspace.main_checkout])
        matches = workspace.find_in_directories(ending.lstrip(os.sep), directories)
        return bool(workspace.file_system.exclude_files(matches, [line.path]))

    def get_parent_relative_path(self, path: str, root: str) -> str:
        """Return `path` as ../<root's basename>/..., which VS Code also resolves from a subdirectory or a worktree.

        Return "" if `root` is empty, `path` is outside it, or the result would contain a space.
        """
        display_path = get_display_path(path, root, self.workspace.file_system)
        if os.path.isabs(display_path):
            return ""
        display_path = os.path.join(os.pardir, os.path.basename(root), display_path)
        return "" if " " in display_path else display_path

    def format_line(self, line: PathLine) -> str:
        path = self.get_parent_relative_path(line.path, self.base_directory)
        path = path or get_display_path(line.path, "", self.workspace.file_system)
        text = escape_control_characters(path) + line.location_suffix
        if self.would_wrap(text, line) or self.would_open_other_file(text, line):
            return self.hyperlinks.format_hyperlink(text, line)
        return text


def get_plain_text_terminal(environment: Environment) -> str:
    """Return TERM_PROGRAM if that terminal works best without hyperlinks and no URL template is set, else ""."""
    terminal = environment.get("TERM_PROGRAM", "")
    return terminal if terminal in ("vscode", "Apple_Terminal") and not get_custom_url_template(environment) else ""


def create_terminal_formatter(lines: list[PathLine], workspace: Workspace) -> PathFormatter | VsCodePathFormatter:
    """Return the formatter for the terminal that Claude Code runs in."""
    match get_plain_text_terminal(workspace.environment):
        case "vscode":
            return VsCodePathFormatter(workspace, lines)
        case "Apple_Terminal":
            return PathFormatter(workspace.file_system, uses_bold=True)
    has_project_path = any(is_within_directory(line.path, workspace.project_root) for line in lines)
    base_directory = workspace.project_root if len(lines) > MAX_ABSOLUTE_HYPERLINKS and has_project_path else ""
    return PathFormatter(workspace.file_system, True, HyperlinkFormatter(workspace), base_directory)


# ---- Formatters: the note ----

NOTE_TIMEOUT_SECONDS = RESOLUTION_TIMEOUT_SECONDS + 2  # since the first file system access
CANDIDATE_INDENT = "  "
SAVED_HEADING = "Saved in this turn:"

type NoteEntry = Sequence[PathLine | str]  # lines that are shown or omitted together


def create_resolved_entries(resolution: Resolution) -> Iterator[NoteEntry]:
    yield from ([PathLine(path, resolution.reference)] for path in resolution.paths[:MAX_LISTED_FILES])
    if (unlisted_count := len(resolution.paths) - MAX_LISTED_FILES) > 0:
        yield [f"(+{unlisted_count} more named {escape_control_characters(resolution.reference.source_text)})"]


def create_ambiguous_entries(resolution: Resolution, resolved_paths: set[str]) -> Iterator[NoteEntry]:
    """Yield the entry for the candidates of `resolution` that are not among the note's `resolved_paths`, if any."""
    paths = [path for path in resolution.paths if path not in resolved_paths]
    if not paths:
        return
    entry: list[PathLine | str] = [f"{escape_control_characters(resolution.reference.source_text)} could be"]
    entry += [PathLine(path, resolution.reference, CANDIDATE_INDENT) for path in paths[:MAX_LISTED_CANDIDATES]]
    if len(paths) > MAX_LISTED_CANDIDATES:
        unlisted_count = len(paths) - MAX_LISTED_CANDIDATES
        entry.append(f"(+{unlisted_count} more {'candidate' if unlisted_count == 1 else 'candidates'})")
    elif len(paths) < len(resolution.paths):
        entry.append("(+ the same name elsewhere in this note)")
    elif len(paths) == 1:
        entry.append("(+ possibly a file that was not found)")
    yield entry


def deduplicate_entries(entries: Iterable[NoteEntry]) -> list[NoteEntry]:
    """Return one of `entries` for each set of paths, at its first position: the first with a line number, if any."""

    def has_line_number(entry: NoteEntry) -> bool:
        return any(isinstance(line, PathLine) and line.location_suffix for line in entry)

    entries_by_paths: dict[frozenset[str], NoteEntry] = {}
    for entry in entries:
        paths = frozenset([line.path for line in entry if isinstance(line, PathLine)] or map(str, entry))
        if paths not in entries_by_paths or (has_line_number(entry) and not has_line_number(entries_by_paths[paths])):
            entries_by_paths[paths] = entry
    return list(entries_by_paths.values())


def create_note_entries(resolutions: list[Resolution]) -> list[NoteEntry]:
    resolved = [resolution for resolution in resolutions if resolution.status is ResolutionStatus.RESOLVED]
    resolved_paths = {path for resolution in resolved for path in resolution.paths[:MAX_LISTED_FILES]}
    entries: list[NoteEntry] = []
    for resolution in resolutions:
        if resolution.status is ResolutionStatus.RESOLVED:
            entries += create_resolved_entries(resolution)
        else:
            entries += create_ambiguous_entries(resolution, resolved_paths)
    return deduplicate_entries(entries)


def format_note(
    resolutions: list[Resolution], saved_paths: list[str], unchecked_count: int, workspace: Workspace, is_terminal: bool
) -> JsonObject:
    """Return the response that shows a note under the reply. Entries beyond the length limit or timeout are counted."""
    file_system = workspace.file_system
    entries = create_note_entries(resolutions)
    if saved_paths := file_system.exclude_files(saved_paths, (resolution.paths[0] for resolution in resolutions)):
        entries.append([SAVED_HEADING, *map(PathLine, saved_paths)])

    path_lines = [line for entry in entries for line in entry if isinstance(line, PathLine)]
    formatter = create_terminal_formatter(path_lines, workspace) if is_terminal else PathFormatter(file_system)
    heading = "Full paths:"
    if formatter.base_directory:
        heading = f"Full paths, from {escape_control_characters(os.path.join(formatter.base_directory, ''))}:"

    def format_entries() -> Iterator[str]:
        with file_system.limit_time(file_system.get_remaining_seconds(NOTE_TIMEOUT_SECONDS)):
            for entry in entries:
                lines = (line if isinstance(line, str) else line.indent + formatter.format_line(line) for line in entry)
                yield "\n".join(lines)

    kept = truncate_entries(format_entries(), len(entries) + unchecked_count, MAX_RESPONSE_LENGTH - len(heading))
    return {"systemMessage": "\n".join([heading, *kept] if resolutions or formatter.base_directory else kept)}


# ---- The hook: from a payload to a response ----


class Frontend(Enum):
    """What displays the reply."""

    TERMINAL = "Claude Code's terminal, which shows a note with hyperlinks"
    PLAIN_TEXT = "a manually piped payload, Codex or Gemini, which show a note as plain text"
    PANEL = "another interactive frontend, which may show no note, and in which relative Markdown links work"
    NON_INTERACTIVE = "a program, whose output a block would replace"


def get_hook_override(environment: Environment) -> bool | None:
    """Return True if FULL_PATH_HOOK means on, False if it means off, and None if it is unset or invalid."""
    value = environment.get("FULL_PATH_HOOK", "").strip().lower()
    if value in ("on", "1", "true", "yes"):
        return True
    return False if value in ("off", "0", "false", "no") else None


def is_codex_exec(transcript_path: str) -> bool:
    """Return whether `codex exec` started the session. Only the first line of its transcript records that."""
    if not transcript_path:
        return True  # codex exec --ephemeral writes no transcript
    if not is_readable_file(transcript_path):
        return False
    with open(transcript_path, "rb") as file:
        return bool(get_nested_value(decode_record(file.readline(1 << 20)), str, "payload", "source") == "exec")


def detect_frontend(payload: Payload, environment: Environment) -> Frontend:
    entrypoint = environment.get("CLAUDE_CODE_ENTRYPOINT", "")
    is_claude_code = payload.agent is Agent.CLAUDE_CODE  # another agent may have inherited the variables
    if is_claude_code and entrypoint == "cli":
        return Frontend.TERMINAL  # even if unattended, which it reports after running in the background
    is_unattended = environment.get("CLAUDE_CODE_SESSION_ATTENDED") == "0"  # older clients do not set it
    if is_unattended or entrypoint.startswith(("sdk-", "claude-code-github-action")):
        return Frontend.NON_INTERACTIVE
    if payload.agent is Agent.CODEX and is_codex_exec(payload.transcript_path):
        return Frontend.NON_INTERACTIVE
    if payload.agent is Agent.GEMINI and environment.get("GITHUB_ENV"):  # where it withholds FULL_PATH_HOOK from hooks
        return Frontend.NON_INTERACTIVE
    return Frontend.PANEL if is_claude_code and entrypoint else Frontend.PLAIN_TEXT


def select_response_mode(
    frontend: Frontend, payload: Payload, options: Options, environment: Environment
) -> ResponseMode | None:
    """Return how to respond, or None to stay silent. A reply that follows a block is never blocked, to avoid a loop."""
    is_block_forced = get_hook_override(environment) and frontend in (Frontend.PANEL, Frontend.NON_INTERACTIVE)
    if frontend is Frontend.NON_INTERACTIVE and not is_block_forced:
        return None
    if options.is_live and not is_block_forced:
        return ResponseMode.NOTE
    return None if payload.follows_block else ResponseMode.BLOCK


def belongs_in_block(resolution: Resolution, frontend: Frontend, options: Options, context: ResolutionContext) -> bool:
    """Return whether `resolution` justifies another model turn."""
    reference, workspace = resolution.reference, context.workspace
    if resolution.status is ResolutionStatus.NOT_FOUND:  # after tool calls, it is nearly always proposed or deleted
        return options.is_strict or not context.transcript.may_have_tool_calls
    if resolution.status in (ResolutionStatus.OMITTED, ResolutionStatus.SKIPPED):
        return False
    if frontend is Frontend.PANEL and reference.token.kind is TokenKind.LINK_TARGET:
        if workspace.find_in_directories(reference.path, [workspace.launch_directory]):
            return False  # the Markdown link already works
    return not is_absolute(reference.path) and reference.token.kind is not TokenKind.KNOWN_BASENAME


def belongs_in_note(resolution: Resolution, frontend: Frontend, agent: Agent) -> bool:
    """Return whether to list `resolution`. An absolute path is listed only if that adds a hyperlink or shows it."""
    if resolution.status not in (ResolutionStatus.RESOLVED, ResolutionStatus.AMBIGUOUS):
        return False
    reference = resolution.reference
    is_hidden_target = agent is Agent.CODEX and reference.token.kind is TokenKind.LINK_TARGET  # it shows only the label
    return not is_absolute(reference.path) or frontend is Frontend.TERMINAL or is_hidden_target


def create_block_response(result: ReplyResolution, frontend: Frontend, options: Options) -> JsonObject | None:
    resolutions = [each for each in result.resolutions if belongs_in_block(each, frontend, options, result.context)]
    if not resolutions:
        return None
    instructions = BLOCK_INSTRUCTIONS + PANEL_INSTRUCTIONS if frontend is Frontend.PANEL else BLOCK_INSTRUCTIONS
    return format_block(resolutions, result.unchecked_count, instructions)


def create_note_response(result: ReplyResolution, frontend: Frontend) -> JsonObject | None:
    agent = result.context.payload.agent
    resolutions = [resolution for resolution in result.resolutions if belongs_in_note(resolution, frontend, agent)]
    names_artifact = any(is_artifact(path) for resolution in result.resolutions for path in resolution.paths)
    saved_paths = [] if names_artifact else find_saved_artifacts(result.context)
    if not resolutions and not saved_paths:
        return None
    is_terminal = frontend is Frontend.TERMINAL
    return format_note(resolutions, saved_paths, result.unchecked_count, result.context.workspace, is_terminal)


def format_response(
    result: ReplyResolution, mode: ResponseMode, frontend: Frontend, options: Options
) -> JsonObject | None:
    if mode is ResponseMode.NOTE:
        return create_note_response(result, frontend)
    return create_block_response(result, frontend, options)


def create_response(payload: Payload, options: Options, environment: Environment) -> JsonObject | None:
    """Return the JSON object to print for `payload`, or None if there is nothing to report."""
    frontend = detect_frontend(payload, environment)
    mode = select_response_mode(frontend, payload, options, environment)
    if mode is None or not payload.reply:
        return None
    result = resolve_reply(payload, mode, options, environment)
    response = format_response(result, mode, frontend, options)
    if response is None and result.unchecked_count:
        raise HookError(
            f"the reply was checked only in part: {result.unchecked_count} possible paths exceed the limits"
        )
    return response


def run_hook(data: bytes, options: Options, environment: Environment) -> JsonObject | None:
    """Return the response to the payload in `data`. With FULL_PATH_HOOK=off, `data` is not parsed."""
    if get_hook_override(environment) is False:
        return None
    return create_response(parse_payload(data), options, environment)


# ---- Printing, for all commands except the hook ----


def print_text(text: str) -> None:
    """Print `text` in UTF-8. If the reader has closed the pipe, as head does, discard this and all later output."""
    try:
        sys.stdout.buffer.write(f"{text}\n".encode(errors="backslashreplace"))
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def print_status(line: str) -> None:
    """Print `line` as one line of ASCII, which a Windows shell shows correctly in any code page."""
    print_text(escape_control_characters(line).encode("ascii", "backslashreplace").decode())


def describe_versions() -> str:
    return f"{PACKAGE_NAME} {__version__}, Python {sys.version.split()[0]}, {sys.platform}"


# ---- --explain: replaying the last reply of a transcript ----

SCRIPT_MENTION = r"(?<![\w-])(?:stop_hook_full_path\.py|stop-hook-full-path(?![\w/\\-]))"
TERMINAL_ESCAPE = r"\x1b\]8;;[^\a]*\a|\x1b\[\d+m"
MAX_EXPLAINED_CANDIDATES = 10
SKIP_REASONS = {
    "prose-word": "not in a search root or any tool call",
    "low-specificity": "matches too much, and is not in a search root or any tool call",
    "no-candidate": "no such file in the searched directories",
    "unrelated-path": "exists, but the session did not access it",
    "partial-name": "its last word is a file that this turn accessed",
    "relative-import": "may be relative to another file of the reply",
}


class RecordedReply(NamedTuple):
    """A turn's final reply, and the records that follow it up to the next reply."""

    fields: JsonObject
    following_records: list[JsonObject]


class RecordedRun(NamedTuple):
    """What the transcript says about this hook's run on a reply."""

    options: Options
    text: str  # the note or the block's reason; "" if it had none
    has_failed: bool


def find_default_transcript(environment: Environment) -> str:
    """Return the transcript of the session that runs this command, or else the newest one for the cwd."""
    projects = Path(get_client_directory(environment), "projects")
    if re.fullmatch(r"[\w-]+", session_id := environment.get("CLAUDE_CODE_SESSION_ID", "")):
        paths = list(projects.glob(f"*/{session_id}.jsonl"))
    else:
        name = re.sub("[^A-Za-z0-9]", "-", os.getcwd())
        pattern = name if len(name) <= 200 else name[:200] + "*"  # the client shortens a long name and adds a hash
        paths = list(projects.glob(f"{pattern}/*.jsonl"))
    if not paths:
        raise HookError(
            f"{projects} has no transcript for {os.getcwd()}; run this where the session started, or pass FILE"
        )
    return max(map(str, paths), key=get_mtime)


def get_reply_text(fields: JsonObject) -> str:
    """Return the text of the last content block of an assistant record, or "" if that is a tool call."""
    return extract_text(get_nested_value(fields, list, "message", "content")[-1:])


def find_last_reply(transcript_path: str) -> RecordedReply | None:
    """Return the last reply that ended a turn, except the answer to ! --explain and the rewrite after a block."""
    last_of_turn = None  # the newest assistant record since the user message that is read next
    following_records: list[JsonObject] = []
    for fields in map(decode_record, islice(read_lines_reversed(transcript_path), MAX_RECORD_COUNT)):
        if get_nested_value(fields, str, "type") == "assistant":
            last_of_turn = last_of_turn or RecordedReply(fields, following_records)
            following_records = []
        elif is_user_message(fields):
            event = parse_user_message(fields)
            if event.output.startswith("<bash-stdout>"):
                continue  # the ! command itself is in the preceding record
            is_skipped = "--explain" in event.command or BLOCK_HEADER in event.output[:100]
            if last_of_turn and get_reply_text(last_of_turn.fields) and not is_skipped:
                break
            last_of_turn = None
        elif classify_record(fields) is RecordKind.STOP or get_nested_value(fields, str, "attachment", "hookEvent"):
            following_records.append(fields)
    return last_of_turn if last_of_turn and get_reply_text(last_of_turn.fields) else None


def find_recorded_run(records: list[JsonObject]) -> RecordedRun | None:
    """Return this hook's run according to the `records` that follow a reply, or None if it did not run."""
    hooks = [hook for fields in records for hook in get_nested_value(fields, list, "hookInfos")]
    commands = [get_nested_value(hook, str, "command") for hook in hooks]
    command = next((command for command in commands if re.search(SCRIPT_MENTION, command)), None)
    if command is None:
        return None
    errors = [str(error) for fields in records for error in get_nested_value(fields, list, "hookErrors")]
    messages = [get_nested_value(fields, str, "attachment", "content") for fields in records]
    text = next((text for text in messages + errors if text.startswith(("Full paths", SAVED_HEADING))), "")
    has_failed = not text and any(SCRIPT_NAME in error for error in errors)
    return RecordedRun(parse_options(command.split()), text, has_failed)


def create_replay_payload(reply: RecordedReply, transcript_path: str) -> Payload:
    """Return the payload for `reply`. The launch directory is the transcript's first cwd, if that contains its own."""
    cwd = get_nested_value(reply.fields, str, "cwd")
    with open(transcript_path, "rb") as file:
        records = map(decode_record, islice(iter(lambda: file.readline(MAX_RECORD_BYTES), b""), 100))
        first_cwd = next(filter(None, (get_nested_value(fields, str, "cwd") for fields in records)), "")
    session_root = first_cwd if is_within_directory(cwd, first_cwd) else ""
    replay_time = parse_timestamp(reply.fields)
    return Payload(get_reply_text(reply.fields), cwd, transcript_path, session_root, replay_time=replay_time)


def normalize_response_text(text: str, workspace: Workspace) -> list[str]:
    """Return the lines of a note or a block without the parts that depend on the terminal."""
    root = workspace.project_root
    prefixes = [os.path.join(root, ""), os.path.join(os.pardir, os.path.basename(root), "")]
    text = re.sub("|".join([TERMINAL_ESCAPE, *map(re.escape, prefixes)]), "", text)
    return [line for line in text.split("\n") if line and not line.startswith("Full paths")]


def describe_recorded_run(run: RecordedRun | None, response: JsonObject | None, workspace: Workspace) -> str:
    if run is None:
        return "the hook did not run on this reply; run --doctor"
    if run.has_failed:
        return "the hook ran on this reply, and failed; run --doctor"
    kind = "note" if run.options.is_live else "block"
    text = get_nested_value(response, str, "systemMessage") or get_nested_value(response, str, "reason")
    if normalize_response_text(text, workspace) == normalize_response_text(run.text, workspace):
        return f"the hook ran on this reply, and the replay gives {'the same' if text else 'no'} {kind}"
    if not run.text:
        return f"the hook ran on this reply and gave no {kind}, unlike the replay; it is silent in scripts and when off"
    return f"the hook ran on this reply, but the replay gives a different {kind}; files may have changed since"


def describe_limits(result: ReplyResolution) -> list[str]:
    context = result.context
    is_reached_by_limit = {
        "part of the current turn was not read": context.transcript.is_truncated,
        "the file index is incomplete": context.is_index_incomplete,
        "directories outside the index timed out": context.has_unchecked_directories,
        "the search for other candidates of accessed files timed out": context.optional_search_seconds < 0,
        f"{result.unchecked_count} possible paths were not checked": result.unchecked_count > 0,
    }
    return [f"limit reached: {limit}" for limit, is_reached in is_reached_by_limit.items() if is_reached]


def abbreviate_path(path: str, workspace: Workspace) -> str:
    """Return `path` relative to the project root, or else with ~ for the home directory."""
    home_path = workspace.file_system.get_relative_path(path, workspace.home)
    return workspace.get_project_path(path) or (os.path.join("~", home_path) if home_path else path)


def explain_resolution(resolution: Resolution, workspace: Workspace) -> Iterator[str]:
    """Yield the lines for `resolution`. A skipped code span or phrase gets none, as it is conversation text."""
    source_text, status, rule = resolution.reference.source_text, resolution.status, resolution.rule
    if status is ResolutionStatus.SKIPPED:
        if may_contain_path(source_text) and " " not in source_text:
            yield f"{source_text}  skipped ({rule}): {SKIP_REASONS[rule]}"
        return
    yield f"{source_text}  {status.value} ({rule})"
    for candidate in resolution.candidates[:MAX_EXPLAINED_CANDIDATES]:
        signals = ", ".join(f"{signal.label} {signal.points:+}" for signal in Signal if signal in candidate.signals)
        yield f"{candidate.score:3}  {abbreviate_path(candidate.path, workspace)}  {signals}".rstrip()
    if (unlisted_count := len(resolution.candidates) - MAX_EXPLAINED_CANDIDATES) > 0:
        yield f"     (+{unlisted_count} more candidates)"


def explain_result(result: ReplyResolution, response: JsonObject | None) -> list[str]:
    """Return the lines for each distinct resolution of `result`, and for the saved artifacts in `response`."""
    workspace = result.context.workspace
    explanations = dict.fromkeys(tuple(explain_resolution(each, workspace)) for each in result.resolutions)
    lines = list(chain.from_iterable(explanations)) or ["the reply has no possible path"]
    if SAVED_HEADING in get_nested_value(response, str, "systemMessage"):
        saved_paths = find_saved_artifacts(result.context)
        lines += [f"{abbreviate_path(path, workspace)}  saved in this turn" for path in saved_paths]
    return [*describe_limits(result), "", *lines]


def read_payload_file(path: str) -> Payload | None:
    """Return the payload in the file `path`, or None if it is not one."""
    with open(path, "rb") as file, suppress(HookError):
        payload = parse_payload(file.read(MAX_PAYLOAD_BYTES + 1))
        return payload if payload.reply else None
    return None


def explain_file(path: str, environment: Environment) -> list[str]:
    """Return the explanation of the payload, or of the last reply of the transcript, in the file `path`."""
    if not is_readable_file(path):
        raise HookError(f"{path} is not a readable file; pass a transcript or a payload")
    reply = run = None
    if (payload := read_payload_file(path)) is None:
        if (reply := find_last_reply(path)) is None:
            raise HookError(f"{path} has no reply; pass a Claude Code transcript, or a payload with a reply")
        payload, run = create_replay_payload(reply, path), find_recorded_run(reply.following_records)
    options = run.options if run else Options(is_live=True)
    mode = ResponseMode.NOTE if options.is_live else ResponseMode.BLOCK
    entrypoint = get_nested_value(reply.fields, str, "entrypoint") if reply else ""
    frontend = detect_frontend(payload, {"CLAUDE_CODE_ENTRYPOINT": entrypoint})
    result = resolve_reply(payload, mode, options, environment)
    response = format_response(result, mode, frontend, options)
    workspace = result.context.workspace
    lines = [f"{'transcript' if reply else 'payload'}: {abbreviate_path(os.path.abspath(path), workspace)}"]
    if reply:
        lines.append(describe_recorded_run(run, response, workspace))
    return [describe_versions(), *lines, *explain_result(result, response)]


# ---- Installer: reading and writing a settings file without loss ----

HOOK_EVENTS = ("Stop", "MessageDisplay")  # version 0.1.0 also registered MessageDisplay
SETTINGS_SCHEMA = {"hooks": dict.fromkeys(HOOK_EVENTS, [{"hooks": [{"command": "", "args": []}]}])}  # the parts we read
JSON_TYPE_NAMES: dict[type, str] = {dict: "an object, in { }", list: "a list, in [ ]", str: "a string, in quotes"}
BIND_MOUNT_MESSAGE = "it is a bind mount, as in a container; mount its directory instead, or edit it manually"


def parse_settings_text(text: str, **decoder_options: Any) -> Any:
    """Return the JSON value of `text`, or {} if it is blank."""
    text = text.lstrip("\ufeff")
    return json.loads(text, **decoder_options) if text.strip() else {}


class SettingsFile:
    """A parsed settings file. The installer modifies `values`, and serializes them in the layout of `text`."""

    def __init__(self, scope: str, path: Path) -> None:
        self.scope = scope
        self.path = path
        self.text = path.read_bytes().decode() if path.exists() else ""
        self.values: JsonObject = parse_settings_text(self.text)
        self.uninstall_command = f"--uninstall {scope}"


def validate_schema(value: Any, schema: Any, key_path: str, path: Path) -> None:
    """Raise HookError unless `value`, at `key_path` in the file `path`, has the types of `schema` at every level."""
    if not isinstance(value, type(schema)):
        remedy = f"make {key_path.lstrip('.') or 'the outermost value'} {JSON_TYPE_NAMES[type(schema)]}"
        raise HookError(f"{path} has a value of the wrong type; {remedy}, and leave the rest unchanged")
    if isinstance(schema, dict):
        for key in schema:
            if value.get(key) is not None:
                validate_schema(value[key], schema[key], f"{key_path}.{key}", path)
    elif schema:
        for index, item in enumerate(value):
            validate_schema(item, schema[0], f"{key_path}[{index}]", path)


def read_settings(scope: str, path: Path) -> SettingsFile:
    """Return the settings in `path`, which may not exist. A file that the client could not use is a HookError."""
    try:
        settings = SettingsFile(scope, path)
    except (ValueError, RecursionError) as error:
        raise HookError(f"{path} does not parse: {error}; make it plain JSON in UTF-8, with no comments") from None
    validate_schema(settings.values, SETTINGS_SCHEMA, "", path)
    return settings


def validate_round_trip(settings: SettingsFile) -> None:
    """Raise HookError if serializing `settings` would lose a duplicate key or round a number."""

    def validate_keys(pairs: list[tuple[str, Any]]) -> None:
        for key, count in Counter(key for key, _ in pairs).items():
            if count > 1:
                raise HookError(f'{settings.path} has the key "{key}" twice, and one would be lost; remove one')

    def validate_number(number: str) -> None:
        if Decimal(number) != Decimal(str(float(number))):
            raise HookError(f"{settings.path} has the number {number}, which would be rounded; shorten it")

    parse_settings_text(settings.text, object_pairs_hook=validate_keys, parse_float=validate_number)


def serialize_settings(settings: SettingsFile) -> bytes:
    """Return `settings.values` with the original indentation, line endings, byte order mark and non-ASCII escaping."""
    text = settings.text if "{" in settings.text else settings.text + "{}\n"
    start, end = text.index("{"), text.rindex("}") + 1
    indent: str | None = "  "
    separators = (",", ": ")
    if indented_key := re.search(r'\n([ \t]*)"', text):
        indent = indented_key[1]
    elif '"' in text:  # a single line
        indent = None
        separators = (", ", ": ") if '": ' in text else (",", ":")
    body = json.dumps(settings.values, indent=indent, separators=separators, ensure_ascii=text[start:].isascii())
    if "\r\n" in text:
        body = body.replace("\n", "\r\n")
    return (text[:start] + body + text[end:]).encode(errors="backslashreplace")  # a lone surrogate stays escaped


def validate_writable(path: Path) -> None:
    """Raise HookError if `path` is read-only, or if replacing it would change an owner or break a hard link."""
    if sys.platform != "win32":
        is_root = os.geteuid() == 0  # root could also create the missing directories inside another user's
        directory = next(parent for parent in path.parents if parent.exists()) if is_root else path.parent
        for checked_path in (path, directory):
            if checked_path.exists() and checked_path.stat().st_uid != os.geteuid():
                raise HookError(f"{checked_path} belongs to another user; run this as its owner, without sudo")
    if path.exists() and path.stat().st_nlink > 1:
        raise HookError(f"{path} has a hard link, which replacing it would break; use a symlink, or edit it manually")
    if path.exists() and not path.stat().st_mode & stat.S_IWUSR:
        raise HookError(f"{path} is read-only; make it writable, or edit it manually")


def prepare_writes(files: list[SettingsFile]) -> dict[Path, bytes]:
    """Return the new content of each of `files` whose values changed. All are validated before any is written."""
    writes = {}
    for settings in files:
        if settings.values != parse_settings_text(settings.text):
            validate_round_trip(settings)
            validate_writable(settings.path.resolve())
            writes[settings.path] = serialize_settings(settings)
    return writes


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path`, or its symlink target, with `content`, keeping the file mode."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_suffix("." + os.urandom(4).hex())
    try:
        temporary_path.touch(0o600 if path.exists() else 0o666, exist_ok=False)  # settings can contain secrets
        with temporary_path.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file)
        if path.exists():
            temporary_path.chmod(path.stat().st_mode)
        temporary_path.replace(path)
    except OSError as error:
        cause = BIND_MOUNT_MESSAGE if error.errno == errno.EBUSY else error.strerror
        raise HookError(f"{path} could not be written, and is unchanged: {cause}") from None
    finally:
        temporary_path.unlink(missing_ok=True)


# ---- Installer: the files of each scope ----

SCOPES = ("user", "project", "local")


def get_settings_paths(scope: str, environment: Environment) -> list[Path]:
    """Return the files that the client reads for `scope` when started in the cwd. A new hook goes in the first."""
    if scope == "user":
        return [Path(get_client_directory(environment), "settings.json")]
    if scope == "project":
        return [Path.cwd() / ".claude/settings.json"]
    workspace = Workspace(os.getcwd(), "", environment)
    directories = [workspace.cwd] if IS_WINDOWS else [workspace.main_checkout or workspace.checkout, workspace.cwd]
    return [Path(directory, ".claude/settings.local.json") for directory in dict.fromkeys(directories)]


def read_scope_settings(scope: str, environment: Environment) -> list[SettingsFile]:
    paths = get_settings_paths(scope, environment)
    if scope != "user" and paths[0].resolve() == get_settings_paths("user", environment)[0].resolve():
        raise HookError(f"{paths[0]} is your user settings file; use user scope, or run this in a project directory")
    return [read_settings(scope, path) for path in paths]


def get_install_path(scope: str, environment: Environment) -> Path:
    """Return the path of the script's copy for `scope`. Local scope uses the user's copy, which is outside git."""
    settings_path = get_settings_paths("project" if scope == "project" else "user", environment)[0]
    return settings_path.parent / "hooks" / SCRIPT_NAME


# ---- Installer: hook commands and their registrations ----

HOOK_TIMEOUT_SECONDS = 15
INTERPRETER_NAMES = ("python3", "python", "py", "python3.15")
INTERPRETER_PATH = r"(?:.*[/\\])?(?:py|pypy|python)[\d.]*t?(?:\.exe)?"
INSTALLED_SCRIPT_PATH = r"""(?x)
    (?: .*/hooks
      | .*/hooks/local-\w+                      # the local scope of version 0.1.0
      | \$\{CLAUDE_PLUGIN_ROOT}
    ) /stop_hook_full_path\.py
"""
SPECIAL_IN_DOUBLE_QUOTES = r'[\\"$`]'
QUOTED_PATH = r"""
    "(?:\$HOME/)? (?:\\.|[^"\\$`])*"            # as `quote_path` writes it
  | [\w:/.-]* (?: '[^']*' | "'" )*              # an unquoted name, or as `quote_after_drive` writes it
"""
SHELL_FORM_COMMAND = rf"""(?x)
    [ ]* (?P<interpreter>{QUOTED_PATH}) [ ]+ -I [ ]+ -S [ ]+ (?P<script>{QUOTED_PATH}) (?<=["'])
    (?P<flags> (?: [ ]+ --[\w-]+ )* )
    (?: [ ]* \|\| [ ]* exit [ ]+ 1 )? [ ]*
"""


class HookCommand(NamedTuple):
    """The command `interpreter -I -S script options`."""

    interpreter: str
    script: str
    options: Options = Options()


class HookRegistration(NamedTuple):
    """A hook in a settings file that names this script."""

    settings: SettingsFile
    event: str
    group: JsonObject  # the item of the event's list that contains `hook`
    hook: JsonObject
    command: HookCommand | None  # None for a custom command, which --install neither writes nor documents


def get_command_line(hook: JsonObject) -> str:
    return " ".join([get_field(hook, "command"), *map(str, get_field(hook, "args", list))])


def describe_mode(hook: JsonObject) -> str:
    if re.search(r"--live(?![\w-])", get_command_line(hook)):
        return "note mode: paths are listed under the reply, at no cost in model turns"
    return "block mode: the model rewrites its reply; for note mode, run --install --live"


def quote_after_drive(path: str) -> str:
    """Return `path` as C:/'rest of path'. PowerShell executes a word, as Bash does, only if no quote starts it."""
    path = path.replace("\\", "/")
    return path[:3] + shlex.quote(path[3:])


def quote_path(path: str, home: str) -> str:
    """Quote `path` for the client's shell, which on Windows is Git Bash or PowerShell. Elsewhere `home` is $HOME."""
    if IS_WINDOWS and re.search("[$`\u201c-\u201e]", path):  # the two shells escape these differently
        return quote_after_drive(path)
    if IS_WINDOWS:
        return '"' + path.replace("\\", "/") + '"'
    prefix = ""
    if is_within_directory(path, home):
        prefix, path = "$HOME/", os.path.relpath(path, home)
    return '"' + prefix + re.sub(SPECIAL_IN_DOUBLE_QUOTES, r"\\\g<0>", path) + '"'


def unquote_path(word: str, home: str) -> str:
    """Return the path in `word`, a match of QUOTED_PATH."""
    if not word.startswith('"'):
        return "".join(shlex.split(word))
    path = re.sub(rf"\\(?P<escaped>{SPECIAL_IN_DOUBLE_QUOTES})", r"\g<escaped>", word[1:-1])
    return home + path.removeprefix("$HOME") if word.startswith('"$HOME/') else path


def parse_hook_command(hook: JsonObject, home: str) -> HookCommand | None:
    """Return the command of `hook` if it is in our shell form or exec form (with "args"), and None otherwise."""
    arguments = [str(argument) for argument in get_field(hook, "args", list)]
    if arguments[:2] == ["-I", "-S"] and len(arguments) > 2:
        interpreter, script, flags = get_field(hook, "command"), arguments[2], arguments[3:]
    elif "args" not in hook and (match := re.fullmatch(SHELL_FORM_COMMAND, get_field(hook, "command"))):
        interpreter, script = unquote_path(match["interpreter"], home), unquote_path(match["script"], home)
        flags = match["flags"].split()
    else:
        return None
    is_installed_script = re.fullmatch(INSTALLED_SCRIPT_PATH, script.replace("\\", "/"))
    if re.fullmatch(INTERPRETER_PATH, interpreter) and is_installed_script and set(flags) <= set(HOOK_FLAGS):
        return HookCommand(interpreter, script, parse_options(flags))
    return None


def create_hook_fields(scope: str, command: HookCommand, home: str) -> JsonObject:
    """Return the fields of the hook that --install writes for `command` in `scope`, except the timeout."""
    interpreter, flags = command.interpreter, format_options(command.options)
    if scope == "project":
        script = "${CLAUDE_PROJECT_DIR}/.claude/hooks/" + SCRIPT_NAME
        return {"type": "command", "command": interpreter, "args": ["-I", "-S", script, *flags]}
    if has_separator(interpreter):
        interpreter = quote_after_drive(interpreter) if IS_WINDOWS else quote_path(interpreter, home)
    command_line = " ".join([interpreter, "-I", "-S", quote_path(command.script, home), *flags])
    return {"type": "command", "command": command_line if IS_WINDOWS else command_line + " || exit 1"}


def find_registrations(files: list[SettingsFile], environment: Environment) -> list[HookRegistration]:
    registrations = []
    for settings in files:
        for event in HOOK_EVENTS:
            for group in get_field(get_field(settings.values, "hooks", dict), event, list):
                for hook in get_field(group, "hooks", list):
                    if re.search(SCRIPT_MENTION, get_command_line(hook)):
                        command = parse_hook_command(hook, get_home_directory(environment))
                        registrations.append(HookRegistration(settings, event, group, hook, command))
    return registrations


def add_stop_hook(settings: SettingsFile, hook: JsonObject) -> None:
    events = settings.values["hooks"] = get_field(settings.values, "hooks", dict)
    events["Stop"] = [*get_field(events, "Stop", list), {"hooks": [hook]}]


def remove_registration(registration: HookRegistration) -> None:
    """Remove the hook from its settings, and then each enclosing list or object that this leaves empty."""
    settings, event, group, hook, _ = registration
    events = settings.values["hooks"]
    group["hooks"] = [other for other in group["hooks"] if other is not hook]
    if not group["hooks"]:
        events[event] = [other for other in events[event] if other is not group]
    if not events[event]:
        del events[event]
    if not events:
        del settings.values["hooks"]


def get_script_path(command: HookCommand, settings: SettingsFile) -> Path:
    """Return the script that `command` runs, with the client's variables expanded."""
    script = command.script.replace("${CLAUDE_PROJECT_DIR}", os.getcwd())
    return Path(script.replace("${CLAUDE_PLUGIN_ROOT}", str(settings.path.parent.parent))).absolute()


# ---- Installer: the smoke test and other subprocesses ----


def get_own_path() -> Path:
    if not os.path.isfile(__file__):  # as for python3 -
        raise HookError(f"this command needs the script as a file; save it as {SCRIPT_NAME}, and run that")
    return Path(os.path.abspath(__file__))


def find_executable(name: str, environment: Environment) -> str | None:
    """Return `name` if it is an absolute path, or else look it up on PATH. shutil.which may also search the cwd."""
    extensions = (".exe", ".cmd", ".bat") if IS_WINDOWS and not name.lower().endswith(".exe") else ("",)
    for directory in os.get_exec_path(environment):
        for extension in extensions:
            path = os.path.join(directory, name + extension)
            if os.path.isabs(path) and os.path.isfile(path) and os.access(path, os.X_OK):
                return path
    return None


def run_subprocess(arguments: list[str], stdin: bytes, cwd: str, environment: Environment) -> str:
    """Return the command's stdout if it exits with 0, and otherwise its stderr or the reason that it did not run."""
    try:
        process = subprocess.run(
            arguments, input=stdin, capture_output=True, cwd=cwd, env=environment, timeout=HOOK_TIMEOUT_SECONDS
        )
    except (OSError, subprocess.SubprocessError) as error:
        return str(error)
    output = process.stdout if process.returncode == 0 else process.stderr
    return output.decode(errors="replace").strip()


def encode_sample_payload(cwd: Path | str, reply: str, **fields: object) -> bytes:
    return json.dumps({"cwd": str(cwd), "last_assistant_message": reply, **fields}).encode()


def run_smoke_test(command: HookCommand, environment: Environment, cwd: str = "") -> None:
    """Run `command` in `cwd`, by default a temporary directory, and raise HookError unless it resolves a path."""
    interpreter = find_executable(command.interpreter, environment)
    if interpreter is None:
        raise HookError(f"the interpreter {command.interpreter} was not found")
    with tempfile.TemporaryDirectory() as directory:
        expected_path = os.path.join(directory, "short", "path")
        os.makedirs(expected_path)
        data = "\ufeff\ufeff".encode() + encode_sample_payload(directory, "See `short/path`.")
        session_prefixes = ("CLAUDE_", "FULL_PATH_HOOK")
        environment = {name: value for name, value in environment.items() if not name.startswith(session_prefixes)}
        arguments = [interpreter, "-I", "-S", command.script, *format_options(command.options)]
        output = run_subprocess(arguments, data, cwd or directory, environment)
    if not (output.startswith("{") and json.dumps(expected_path).strip('"') in output):
        raise HookError("the smoke test printed: " + (output[-300:] or "nothing"))


def get_base_interpreters() -> list[str]:
    """Return the absolute paths of this interpreter, or of the base of its virtual environment."""
    names = ["python.exe"] if IS_WINDOWS else ["bin/python3", f"bin/python3.{sys.version_info.minor}"]
    return [os.path.join(sys.base_prefix, name) for name in names]


def build_environment_without_venv(environment: Environment) -> Environment:
    """Return `environment` without the active virtual or conda environment, and without relative PATH entries."""
    variables = dict(environment)
    prefixes = [os.path.abspath(variables.pop(name)) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if variables.get(name)]
    if sys.prefix != sys.base_prefix:
        prefixes.append(sys.prefix)
    directories = [
        os.path.normpath(directory) for directory in os.get_exec_path(environment) if os.path.isabs(directory)
    ]
    variables["PATH"] = os.pathsep.join(
        directory for directory in directories if not any(is_within_directory(directory, prefix) for prefix in prefixes)
    )
    return variables


def is_trusted_interpreter(interpreter: str, scope: str, environment: Environment) -> bool:
    """Return whether to run `interpreter`. Settings outside user scope may come from a cloned repository."""
    if scope == "user" or not has_separator(interpreter):
        return True
    workspace = Workspace(os.getcwd(), "", environment)
    is_in_repository = workspace.file_system.get_relative_path(os.path.normpath(interpreter), workspace.checkout)
    return interpreter in get_base_interpreters() or (os.path.isabs(interpreter) and not is_in_repository)


def find_interpreter_failure(interpreter: str, scope: str, environment: Environment) -> str:
    """Return why `interpreter` cannot run this script outside the project and any virtual environment, or ""."""
    command = HookCommand(interpreter, str(get_own_path()))
    if not is_trusted_interpreter(interpreter, scope, environment):
        return "it was not run, because a repository's settings are not trusted"
    try:
        run_smoke_test(command, build_environment_without_venv(environment))
    except HookError as error:
        return str(error)
    return ""


def select_interpreter(scope: str, existing: HookCommand | None, environment: Environment) -> str:
    """Return the `existing` interpreter if it works, or else the first that does. A name is preferred, as portable.

    Project scope is shared by a team, so this machine's smoke test does not change its interpreter.
    """
    preferred = [existing.interpreter] if existing else []
    if scope == "project":
        return preferred[0] if preferred else "python" if IS_WINDOWS else "python3"
    for interpreter in dict.fromkeys([*preferred, *INTERPRETER_NAMES, *get_base_interpreters()]):
        if not find_interpreter_failure(interpreter, scope, environment):
            return interpreter
    raise HookError("no Python 3.15 or later ran the hook; put one on PATH, outside any virtual environment")


def check_client_version(hooks: list[JsonObject], environment: Environment) -> str:
    """Raise HookError if the Claude Code on PATH is too old for one of `hooks`."""
    required = (2, 1, 139) if any("args" in hook for hook in hooks) else (2, 1, 47)
    requirement = f"the hook needs 2.1.{required[2]} or later"
    client = find_executable("claude", environment)
    if client is None:
        return f"Claude Code is not on PATH, so its version was not checked; {requirement}"
    version = re.match(r"\d+\.\d+\.\d+", run_subprocess([client, "--version"], b"", os.getcwd(), environment))
    if version is None:
        return f"{client} printed no version, so it was not checked; {requirement}"
    if tuple(map(int, version[0].split("."))) < required:
        raise HookError(f'Claude Code {version[0]} is too old: {requirement}; run "claude update"')
    return f"Claude Code {version[0]} is new enough; {requirement}"


# ---- Installer: the registrations that are in effect ----


def merge_settings(files: list[SettingsFile], key: str) -> JsonObject:
    """Return the object under `key` as the client merges it from `files`, in which a later file overrides."""
    return {name: value for settings in files for name, value in get_nested_value(settings.values, dict, key).items()}


def find_plugin_manifests(files: list[SettingsFile], environment: Environment) -> Iterator[SettingsFile]:
    """Yield the manifest of this script's plugin, if `files` enable it and it is installed for the cwd."""
    registry_path = os.path.join(get_client_directory(environment), "plugins/installed_plugins.json")
    plugins = get_nested_value(decode_record(read_file_tail(registry_path, MAX_RECORD_BYTES)), dict, "plugins")
    for key in plugins:  # the format is internal to the client, so unexpected values are skipped
        if not key.startswith(PACKAGE_NAME + "@") or not merge_settings(files, "enabledPlugins").get(key):
            continue
        for installation in get_nested_value(plugins, list, key):
            install_path = get_nested_value(installation, str, "installPath")
            project_path = Path(get_nested_value(installation, str, "projectPath"))  # the cwd if there is none
            if install_path and project_path.resolve() == Path.cwd().resolve():
                manifest = read_settings("plugin", Path(install_path, ".claude-plugin/plugin.json"))
                scope = get_nested_value(installation, str, "scope") or "user"
                manifest.uninstall_command = f"claude plugin uninstall {key} --scope {scope}"
                yield manifest
                break


def find_settings_paths(environment: Environment) -> dict[Path, str]:
    """Return the scope of each distinct settings file that exists, in ascending order of precedence."""
    scopes_by_path: dict[Path, str] = {}
    for scope in SCOPES:
        for path in reversed(get_settings_paths(scope, environment)):
            if path.exists() and path.resolve() not in map(Path.resolve, scopes_by_path):
                scopes_by_path[path] = scope
    return scopes_by_path


def read_valid_settings(environment: Environment) -> list[SettingsFile]:
    """Return the settings files that parse. The client ignores the others."""
    files = []
    for path, scope in find_settings_paths(environment).items():
        with suppress(HookError, OSError):
            files.append(read_settings(scope, path))
    return files


def find_stop_registrations(files: list[SettingsFile], environment: Environment) -> list[HookRegistration]:
    """Return the Stop registrations of `files` and the plugin. Identical commands count once, as they run once."""
    by_command_line: dict[str, HookRegistration] = {}
    for registration in find_registrations([*files, *find_plugin_manifests(files, environment)], environment):
        if registration.event == "Stop":
            by_command_line.setdefault(get_command_line(registration.hook), registration)
    return list(by_command_line.values())


def check_single_registration(registrations: list[HookRegistration]) -> str:
    if not registrations:
        raise HookError("no Stop hook is registered; run --install")
    if len(registrations) == 1:
        return "one Stop hook is registered"
    standard_scopes = [registration.settings.scope for registration in registrations if registration.command]
    remedies = []
    for registration in registrations:
        settings = registration.settings
        if registration.command is None:
            remedies.append(f"delete the custom command from {settings.path}")
        elif standard_scopes.count(settings.scope) > 1:
            remedies.append(f'run "--install {settings.scope}"')  # which merges the registrations of one scope
        else:
            remedies.append(f'run "{settings.uninstall_command}"')
    scopes = ", ".join(registration.settings.scope for registration in registrations)
    remedy = " or ".join(dict.fromkeys(remedies))
    raise HookError(
        f"found {len(registrations)} ({scopes}) Stop hooks, which all run on each reply; to keep one, {remedy}"
    )


# ---- Installer: --install and --uninstall ----


def is_identical_script(path: Path) -> bool:
    """Return whether `path` equals this script, except for line endings, which git may convert."""
    return path.is_file() and path.read_bytes().splitlines() == get_own_path().read_bytes().splitlines()


def back_up_script(path: Path, environment: Environment) -> Path:
    """Copy `path` to an unused name in the client's directory, and return the copy's path."""
    directory = Path(get_client_directory(environment), f"{PACKAGE_NAME}-backups")
    number = 1
    while os.path.lexists(backup_path := directory / f"{path.stem}.{number}.py"):
        number += 1
    validate_writable(backup_path)
    write_atomically(backup_path, path.read_bytes())
    return backup_path


def install_script(path: Path, environment: Environment) -> None:
    """Copy this script to `path`, after backing up a different file there."""
    source = get_own_path().read_bytes()
    if is_identical_script(path):
        print_status(f"the script at {path} is up to date")
        return
    if path.is_symlink():
        raise HookError(f"{path} is a symlink to a different script; update its target, or remove the symlink")
    validate_writable(path.resolve())
    if path.exists():
        print_status(f"backed up the previous script as {back_up_script(path, environment)}")
    write_atomically(path, source)
    print_status(f"copied the script to {path}")


def find_standard_stop_hook(registrations: list[HookRegistration]) -> HookRegistration | None:
    return next((each for each in registrations if each.command and each.event == "Stop"), None)


def select_options(flags: Sequence[str], existing: HookCommand | None) -> Options:
    """Return the options for --install `flags`. Without flags, keep all of `existing`; without a mode, its mode."""
    if existing is None:
        return parse_options(flags)
    if not flags:
        return existing.options
    is_live = "--live" in flags or (existing.options.is_live and "--block" not in flags)
    return parse_options(flags)._replace(is_live=is_live)


def register_hook(files: list[SettingsFile], registrations: list[HookRegistration], fields: JsonObject) -> None:
    """Make the first of one scope's `files` have the only standard hook, with `fields`, unless a custom one exists."""
    existing = find_standard_stop_hook(registrations)
    for registration in registrations:
        if registration.command and registration is not existing:
            remove_registration(registration)
    if existing:
        if "args" not in fields:
            existing.hook.pop("args", None)
        existing.hook.update(fields)  # other fields, such as the timeout, are kept
        if existing.settings is not files[0]:  # it is in a subdirectory's local settings
            remove_registration(existing)
            add_stop_hook(files[0], existing.hook)
    elif not any(registration.event == "Stop" for registration in registrations):
        add_stop_hook(files[0], {**fields, "timeout": HOOK_TIMEOUT_SECONDS})


def save_settings(files: list[SettingsFile], writes: dict[Path, bytes], environment: Environment) -> None:
    """Perform `writes`, and print the registrations that `files` now have."""
    for path, content in writes.items():
        write_atomically(path, content)
        print_status(f"saved {path}")
    if not writes:
        print_status(f"nothing to change in {files[0].path}")
    for registration in find_registrations(files, environment):
        print_status(f"  {registration.event}: {get_command_line(registration.hook)}")
        if registration.event == "Stop":
            print_status(f"  {describe_mode(registration.hook)}")
        if registration.command is None:
            print_status("  custom hook command left unchanged; --install adds no other while it exists")


def iterate_install_notices(
    scope: str, command: HookCommand, previous: HookCommand | None, environment: Environment
) -> Iterator[str]:
    """Yield what the user should know about `command`, which has replaced `previous`."""
    if command.options.is_live and (flags := format_options(command.options._replace(is_live=False))):
        yield f"note mode ignores {' and '.join(flags)}; for block mode, add --block"
    if scope == "project" and (failure := find_interpreter_failure(command.interpreter, scope, environment)):
        yield f"warning: the project's interpreter {command.interpreter} fails on this machine: {failure}"
    if previous and previous.interpreter != command.interpreter:
        yield f"replaced the interpreter {previous.interpreter}, which did not pass the smoke test"
    if has_separator(command.interpreter) and not (previous and previous.interpreter == command.interpreter):
        yield f"no Python on PATH ran the hook, so the command has an absolute path: {command.interpreter}"
    if previous and os.path.isfile(previous.script) and not os.path.samefile(previous.script, command.script):
        yield f"the previous script {previous.script} is no longer registered here; delete it if nothing else uses it"
    try:
        check_single_registration(find_stop_registrations(read_valid_settings(environment), environment))
    except (HookError, OSError) as error:
        yield f"warning: {error}"


def install_hook(scope: str, flags: Sequence[str], environment: Environment) -> None:
    """Copy the script and register it. All validation precedes the first write, and the copy precedes the settings."""
    files = read_scope_settings(scope, environment)
    registrations = find_registrations(files, environment)
    existing = find_standard_stop_hook(registrations)
    previous = existing.command if existing else None
    script_path = get_install_path(scope, environment)
    command = HookCommand(
        select_interpreter(scope, previous, environment), str(script_path), select_options(flags, previous)
    )
    fields = create_hook_fields(scope, command, get_home_directory(environment))
    check_client_version([fields], environment)
    register_hook(files, registrations, fields)
    writes = prepare_writes(files)
    install_script(script_path, environment)
    save_settings(files, writes, environment)
    for notice in iterate_install_notices(scope, command, previous, environment):
        print_status(notice)


def uninstall_hook(scope: str, environment: Environment) -> None:
    """Remove the standard registrations of `scope`. The script stays, as it may be shared or have local edits."""
    files = read_scope_settings(scope, environment)
    script_paths = []
    for registration in find_registrations(files, environment):
        if registration.command:
            remove_registration(registration)
            script_paths.append(get_script_path(registration.command, registration.settings))
    save_settings(files, prepare_writes(files), environment)
    for script_path in dict.fromkeys(script_paths):
        print_status(f"the script stays at {script_path}; delete it if nothing else uses it")
    with suppress(HookError, OSError):
        for manifest in find_plugin_manifests(read_valid_settings(environment), environment):
            print_status(f'the plugin still runs the hook; to remove it, run "{manifest.uninstall_command}"')


# ---- Doctor. Each check returns a success message, or raises HookError with the cause and the remedy. ----


def check_settings_syntax(scope: str, path: Path) -> str:
    read_settings(scope, path)
    return f"the {scope} settings parse: {path}"


def get_trusted_command(registration: HookRegistration, environment: Environment) -> HookCommand:
    """Return the command to test. Settings outside user scope may come from a cloned repository, so are restricted."""
    scope, command = registration.settings.scope, registration.command
    if command is None:
        raise HookError("not run, because it is a custom command; remove it")
    script_path = get_script_path(command, registration.settings)
    install_paths = [get_install_path("user", environment), get_install_path("project", environment)]
    is_standard_script = scope == "plugin" or script_path in install_paths
    is_trusted_script = scope == "user" or is_standard_script
    if not is_trusted_script or not is_trusted_interpreter(command.interpreter, scope, environment):
        raise HookError("not run, because --install does not write it and a repository's settings are not trusted")
    if not script_path.is_file():
        raise HookError(f"not run, because the script {script_path} is missing")
    if not is_identical_script(script_path):
        raise HookError(f"not run, because {script_path} differs from this script, which is version {__version__}")
    return command._replace(script=str(script_path))


def check_registration(registration: HookRegistration, environment: Environment) -> str:
    """Run the smoke test in the cwd, as the client would, because a version manager selects Python by directory."""
    scope = registration.settings.scope
    remedy = "update the plugin, with python3 on PATH" if scope == "plugin" else f"run --install {scope}"
    try:
        command = get_trusted_command(registration, environment)
    except HookError as error:
        raise HookError(f"the {scope} Stop hook: {error}; {remedy}") from None
    try:
        run_smoke_test(command, environment, os.getcwd())
    except HookError as error:
        pin_remedy = "if this directory pins a Python version, as in .python-version, pin 3.15 or later"
        raise HookError(f"the {scope} Stop hook: {error}; {pin_remedy}, and otherwise {remedy}") from None
    interpreter = str(find_executable(command.interpreter, environment))
    python_version = run_subprocess([interpreter, "--version"], b"", os.getcwd(), environment)
    mode = describe_mode(registration.hook)
    return f"the {scope} Stop hook passes the smoke test with {python_version} ({interpreter}); {mode}"


def check_hooks_enabled(files: list[SettingsFile]) -> str:
    defining_files = [settings for settings in files if "disableAllHooks" in settings.values]
    if defining_files and defining_files[-1].values["disableAllHooks"]:
        raise HookError(f"disableAllHooks is set; remove it from {defining_files[-1].path}")
    return "hooks are enabled"


def check_hook_override(environment: Environment) -> str:
    match get_hook_override(environment):
        case False:
            raise HookError("FULL_PATH_HOOK is off; unset it")
        case True:
            return "FULL_PATH_HOOK is on, so the hook blocks in scripts and in editor panels"
    if value := environment.get("FULL_PATH_HOOK", "").strip():
        raise HookError(f'FULL_PATH_HOOK has the unknown value "{value}", which is ignored; use on or off, or unset it')
    return "the hook is on, but silent in scripts (claude -p, the SDK) unless FULL_PATH_HOOK=on"


def check_url_template(environment: Environment) -> str:
    if terminal := get_plain_text_terminal(environment):
        return f"the note uses plain text instead of hyperlinks, because TERM_PROGRAM is {terminal}"
    return f"the note links to {get_url_template(environment)}"


def run_check(check: Callable[..., str], *arguments: object) -> bool:
    """Print the result of `check(*arguments)`, and return whether it passed."""
    try:
        message = check(*arguments)
    except (HookError, OSError) as error:
        print_status(f"FAIL {error}")
        return False
    print_status(f"ok   {message}")
    return True


def run_doctor(environment: Environment) -> int:
    """Print one line per check, and return the exit status."""
    get_own_path()  # fails early for a script that was piped to Python
    print_status(f"ok   {describe_versions()}")
    results = [
        run_check(check_settings_syntax, scope, path) for path, scope in find_settings_paths(environment).items()
    ]
    files = read_valid_settings(environment)
    registrations = find_stop_registrations(files, environment)
    session_environment = {**environment, **{name: str(value) for name, value in merge_settings(files, "env").items()}}
    results += [
        run_check(check_single_registration, registrations),
        *(run_check(check_registration, registration, environment) for registration in registrations),
        run_check(check_client_version, [registration.hook for registration in registrations], environment),
        run_check(check_hooks_enabled, files),
        run_check(check_hook_override, session_environment),
        run_check(check_url_template, session_environment),
    ]
    return 0 if all(results) else 1


# ---- Self-test ----

SELFTEST_FILES = """
    .git/HEAD src/app.ts src/C#/a.cs src/C#/tool.jar docs/plan.md
    api/lib/date.ts web/lib/date.ts web/src/old.ts web/[id]/page.tsx
"""
# Each line has a reply and the expected line of its block, if any. "@" stands for the project root.
SELFTEST_CASES = r"""
See `src/app.ts`.                            | - `src/app.ts` -> `@/src/app.ts`
See `src\app.ts:12:3`.                       | - `src\app.ts` -> `@/src/app.ts`
`./src/app.ts#L10-L20`                       | - `./src/app.ts` -> `@/src/app.ts`
Error at src/app.ts(88,14), again.           | - `src/app.ts` -> `@/src/app.ts`
`src/C#/a.cs::test_name`                     | - `src/C#/a.cs` -> `@/src/C#/a.cs`
Run `cat docs/plan.md docs/gone.md`.         | - `docs/plan.md` -> `@/docs/plan.md`
Read [src/app.ts](docs/pl%61n.md#goals).     | - `docs/pl%61n.md` -> `@/docs/plan.md`
It is in `docs/`.                            | - `docs/` -> `@/docs`
The hunk in ~~b/src/app.ts~~                 | - `b/src/app.ts` -> `@/src/app.ts`
docs/{plan,gone}.md                          | - `docs/plan.md` -> `@/docs/plan.md`
``a`b`` and `[id]/page.tsx`                  | - `[id]/page.tsx` -> `@/web/[id]/page.tsx`
`api/.../date.ts`                            | - `api/.../date.ts` -> `@/api/lib/date.ts`
See the API's `lib/date.ts`.                 | - `lib/date.ts` -> `@/api/lib/date.ts`
`lib/date.ts`                                | - `lib/date.ts` could be `@/api/lib/date.ts` or `@/web/lib/date.ts`
`src/old.ts`                                 | - `src/old.ts` could be `@/web/src/old.ts` or one elsewhere
`src/new.ts`                                 | - `src/new.ts` was not found
`/src/app.ts` `C:\src\app.ts` `~/docs/a.md`  |
`$HOME/src/app.ts` https://x.io/src/app.ts   |
staging:src/app.ts `ssh x cat src/app.ts`    |
`python/3.11` `example.com/a.html` `app.ts`  |
`src/*.ts` and/or `cd web && cat src/app.ts` |
~~~ a fence, with src/app.ts                 |
"""


def assert_equal(name: str, actual: object, expected: object) -> None:
    if actual != expected:  # python -O removes assert statements
        raise HookError(f"{name}: expected {expected!r}, got {actual!r}")


def get_block_lines(data: bytes) -> list[str]:
    """Return the path lines of the block for the payload in `data`."""
    reason: str = get_nested_value(run_hook(data, Options(), {}), str, "reason")
    return reason.split("\n")[1:-1]


def verify_block(root: Path) -> None:
    for case in SELFTEST_CASES.strip().split("\n"):
        reply, line = map(str.strip, case.split("|"))
        expected = re.sub("@/([^`]+)", lambda match: str(root / match[1]), line)
        assert_equal(reply, get_block_lines(encode_sample_payload(root, reply)), expected.splitlines())
    long_reply = " ".join(f"`src/{number}.ts`" for number in range(500))
    *path_lines, last_line = get_block_lines(encode_sample_payload(root, long_reply))
    assert_equal("the length limit", last_line, f"(+{500 - len(path_lines)} more)")


def verify_transcript(root: Path) -> None:
    tool_use = {"type": "tool_use", "input": {"command": "cd api && touch lib/date.ts"}}
    transcript_path = root / "transcript.jsonl"
    transcript_path.write_text(json.dumps({"type": "assistant", "message": {"content": [tool_use]}}), encoding="utf-8")
    data = encode_sample_payload(root, "`lib/date.ts` `src/new.ts`", transcript_path=str(transcript_path))
    assert_equal("a transcript", get_block_lines(data), [f"- `lib/date.ts` -> `{root / 'api/lib/date.ts'}`"])


def verify_note(root: Path) -> None:
    app, plan, api, web = (root / name for name in ("src/app.ts", "docs/plan.md", "api/lib/date.ts", "web/lib/date.ts"))
    data = encode_sample_payload(root, "src/app.ts `plan.md` `lib/date.ts:3` `src/new.ts` src/app.ts:12")
    lines = ["Full paths:", f"{app}:12", f"{plan}", "lib/date.ts could be", f"  {api}:3", f"  {web}:3"]
    assert_equal("the note", run_hook(data, Options(is_live=True), {}), {"systemMessage": "\n".join(lines)})


def verify_hyperlinks(root: Path) -> None:
    for name, target in (("a.cs", "src/C%23/a.cs"), ("tool.jar", "src/C%23")):  # a click must not run the .jar
        data = encode_sample_payload(root, f"`{name}`")
        response = run_hook(data, Options(is_live=True), {"CLAUDE_CODE_ENTRYPOINT": "cli"})
        _, url, text, _, _ = re.split("\x1b]8;;|\a", get_nested_value(response, str, "systemMessage"))
        assert_equal(f"the text of {name}", text, f"{root / 'src/C#'}{os.sep}\x1b[1m{name}\x1b[22m")
        assert_equal(f"the URL of {name}", url.rstrip("/").rpartition("/project/")[2], target)


def verify_silence(root: Path) -> None:
    data = encode_sample_payload(root, "`src/app.ts`")
    assert_equal("FULL_PATH_HOOK=off", run_hook(data, Options(), {"FULL_PATH_HOOK": "off"}), None)
    assert_equal("claude -p", run_hook(data, Options(), {"CLAUDE_CODE_ENTRYPOINT": "sdk-cli"}), None)
    data = encode_sample_payload(root, "`src/app.ts`", stop_hook_active=True)
    assert_equal("stop_hook_active", run_hook(data, Options(), {}), None)


def run_selftest(environment: Environment) -> None:
    command = HookCommand(sys.executable, str(get_own_path()))
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory, "project")
        for name in SELFTEST_FILES.split():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).touch()
        try:
            for verify in (verify_block, verify_transcript, verify_note, verify_hyperlinks, verify_silence):
                verify(root)
            run_smoke_test(command, environment)
        except Exception as error:
            raise HookError(f"self-test failed: {error}") from None
    print_status("all self-tests passed")


# ---- Command line ----

USAGE = """\
usage: stop_hook_full_path.py [--live] [--bare-names] [--strict] < payload.json
       stop_hook_full_path.py --install [user|project|local] [--live | --block] [--bare-names] [--strict]
       stop_hook_full_path.py --uninstall [user|project|local]
       stop_hook_full_path.py --explain [FILE]
       stop_hook_full_path.py --doctor | --selftest | --version | --help

Reads a Stop payload from stdin. If the reply has relative paths, prints a block decision with the absolute paths.

  --live        note mode: list the absolute paths under the reply instead of blocking
  --block       with --install: switch to block mode, which is the default of a new installation
  --bare-names  in block mode, also block for a filename without a directory
  --strict      in block mode, also block for a file path in a code span that does not exist
  --install     copy this script and register it in the settings of a scope (default: user)
  --uninstall   remove that registration
  --explain     show how each path of the last reply was resolved; FILE is a transcript or a payload
  --doctor      check the installation for the current directory
  --selftest    check this copy of the script

FULL_PATH_HOOK=off disables the hook. In scripts, such as claude -p, it is silent unless FULL_PATH_HOOK=on.
FULL_PATH_HOOK=on also selects block mode in a frontend that shows no note, such as an editor panel.
FULL_PATH_HOOK_LINK sets the URL template of the note's hyperlinks, such as vscode://file{path}:{line}"""

ARGUMENTS_BY_COMMAND = {
    "--install": (*SCOPES, *HOOK_FLAGS, "--block"),
    "--uninstall": SCOPES,
    "--explain": (),
    "--doctor": (),
    "--selftest": (),
    "--version": (),
    "": HOOK_FLAGS,  # the hook itself
}


class CommandLine(NamedTuple):
    command: str  # a key of ARGUMENTS_BY_COMMAND
    flags: list[str]
    operand: str  # the scope, or the FILE of --explain; "" if there is none


def parse_command_line(arguments: list[str]) -> CommandLine:
    command = next((argument for argument in arguments if argument in ARGUMENTS_BY_COMMAND), "")
    arguments = [argument for argument in arguments if argument != command]
    operands = [argument for argument in arguments if not argument.startswith("-")]
    for argument in arguments:
        if argument not in ARGUMENTS_BY_COMMAND[command] and not (command == "--explain" and argument in operands):
            raise HookError(f"unknown option or scope for {command or 'the hook'}: {argument}; see --help")
    if len(operands) > 1:
        raise HookError(
            f"{command} takes one {'file' if command == '--explain' else 'scope'}, not {' and '.join(operands)}"
        )
    if "--live" in arguments and "--block" in arguments:
        raise HookError("--live and --block select different modes; pass one of them")
    flags = [argument for argument in arguments if argument not in operands]
    return CommandLine(command, flags, operands[0] if operands else "")


def run_command_line(arguments: list[str], environment: Environment) -> int:
    """Run the command in `arguments`, and return the exit status."""
    if "--help" in arguments or "-h" in arguments:
        print_text(USAGE)
        return 0
    command, flags, operand = parse_command_line(arguments)
    if command == "--doctor":
        return run_doctor(environment)
    if command == "--install":
        install_hook(operand or "user", flags, environment)
    elif command == "--uninstall":
        uninstall_hook(operand or "user", environment)
    elif command == "--explain":
        lines = explain_file(operand or find_default_transcript(environment), environment)
        print_text("\n".join(map(escape_control_characters, lines)))
    elif command == "--selftest":
        run_selftest(environment)
    elif command == "--version":
        print_text(__version__)
    elif sys.stdin.isatty():
        print_text(USAGE)
    elif response := run_hook(read_stdin(), parse_options(flags), environment):
        print(json.dumps(response), flush=True)
    return 0


def main(argv: list[str] | None = None) -> int:
    """Return the exit status: 0 or 1. The client treats 2 as a block, which can loop."""
    try:
        return run_command_line(sys.argv[1:] if argv is None else argv, os.environ)
    except (Exception, KeyboardInterrupt) as error:
        cause = str(error) if isinstance(error, (HookError, OSError)) else f"unexpected {error!r}"
        print(f"{SCRIPT_NAME}: {escape_control_characters(cause)}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    gc.disable()  # the process is short-lived, and creates few reference cycles
    exit_status = main()
    gc.freeze()  # skips the collection at exit, which would take a tenth of a small call's time
    sys.exit(exit_status)
