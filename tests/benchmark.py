"""Time each interface of the script as a whole process, and print Markdown tables. For Linux.

Exits with 1 if a case exceeds its time or memory limit.
"""

import argparse
import json
import os
import random
import resource
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from collections import namedtuple
from pathlib import Path

from support.files import EPISODE_FILES, SCRIPT, SIX_FILES_REPLY, create_files
from support.mock_api import serve_mock_api
from support.process import TERMINAL, create_environment, encode_payload, find_hyperlinks, run_script
from support.settings import format_settings
from support.terminal import start_claude_terminal
from support.transcript import bash, edit, format_timestamp, prompt, read, tool_call, write_transcript

# `limit` is the highest allowed ratio of the case's time to that of the small call.
Case = namedtuple("Case", "name arguments stdin limit", defaults=(b"", None))
MB = 1 << 20
MAX_PEAK_MEGABYTES = 100
MAX_TENFOLD_PEAK_MEGABYTES = 200
MODES = {"block": [], "note": ["--live"]}
TIMEOUT = 15  # seconds, as in the entry
PEAK_MEMORY_PROGRAM = (  # a small parent, because a child's peak memory starts at its parent's
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], capture_output=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
SLOW_DISK_PROGRAM = """
import builtins, os, runpy, sys, time
def add_latency(function):
    return lambda *arguments, **more: time.sleep(0.02) or function(*arguments, **more)
for module, name in [(os, "stat"), (os, "lstat"), (os, "scandir"), (os, "access"), (builtins, "open")]:
    setattr(module, name, add_latency(getattr(module, name)))
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""
LARGE_REPLIES = {  # each is repeated up to 1 MB, with {} counting up
    "paths in code spans": "`src/m{}/a.ts` ",
    "paths in prose": "s{}/f{} ",
    "one real path a line": "episode/notes.md\n",
    "real paths with line numbers": "- `episode/notes.md:{}`\n",
    "backticks": "` `` a/b ``` ",
    "fences": "```\na/b\n",
    "braces": "{a,/",
    "members of braces": "`s{}/{a,b,c,d}.ts` ",
    "links left open": "[a/b](",
    "brackets": "[" * 50_000 + "a/b",
    "slashes": "/",
    "short words": "a b/ ",
    "CJK text": "请看{}文档/说明。",
    "commands in code spans": "`cat a{}/b.ts --out=c/{}.md` ",
    "absolute paths": "/srv/d{}/a.ts ",
    "bare names in code spans": "`f{}.ts` `Name{}` ",
    "bare names in prose": "see f{}.ts, ",
    "long words with many start offsets": "=" * 16 + "x{}:" + "1" * 900 + "/a ",
    "prose": "The change is small, and test {} passes on the client/server path. ",
}


def repeat_to_size(unit, size=MB):
    text = "".join(unit.replace("{}", str(n)) for n in range(size // len(unit)))
    return text.encode()[:size].decode(errors="ignore")


def generate_csv_rows(seed):
    """Return 4,000 characters of a table, nearly all of whose cells are short and different."""
    cells = random.Random(seed)
    return "".join(",".join(str(cells.randrange(10**4)) for _ in range(8)) + "\n" for _ in range(200))[:3950] + "\n"


def generate_transcripts(directory, project):
    """Yield the name and the path of each large transcript. All of them touch the small call's files."""
    episode_reads = [read(project / "episode" / name) for name in EPISODE_FILES]
    dense = Path(
        write_transcript(directory / "dense.jsonl", *(read(project / f"d{n % 99}/f{n}.ts") for n in range(5000)))
    )
    dense.write_bytes(dense.read_bytes() * (300 * MB // dense.stat().st_size + 1))
    yield "300 MB transcript of tiny calls", dense
    captured = (
        (SCRIPT.parent / "tests/payloads/transcript.jsonl").read_bytes().replace(b"/home/dev/proj", bytes(project))
    )
    (directory / "real.jsonl").write_bytes(captured * (300 * MB // len(captured) + 1))
    yield "300 MB transcript of captured records", directory / "real.jsonl"
    for number in range(200):
        calls = [read(project / f"d{number}/f{n}.ts") for n in range(40)]
        path = Path(
            write_transcript(directory / f"team/subagents/agent-{number}.jsonl", *calls, episode_reads[number % 6])
        )
        path.write_bytes(path.read_bytes() + json.dumps({"result": "x" * 60_000}).encode())
    yield "200 subagents", write_transcript(directory / "team.jsonl", bash("ls"))
    calls = " && ".join(f"sed -i 's/a/b/' src/m{n}/f{n}.ts" for n in range(100))
    commands = (bash(f"cd {project}/d{n} && {calls} ../episode/{EPISODE_FILES[n % 6]}") for n in range(1500))
    yield "1,500 long commands", write_transcript(directory / "commands.jsonl", *commands, cwd=project)
    out = create_files(directory / "out", *(f"take{n}/frames/f{m}.png" for n in range(300) for m in range(20)))
    results = ("".join(f"wrote {out}/take{n}/frames/f{m}.png\n" for m in range(600)) for n in range(300))
    calls = (bash(f"./render {n}", result) for n, result in enumerate(results))
    yield (
        "300 long results of absolute paths",
        write_transcript(directory / "results.jsonl", prompt("Go."), *calls, cwd=project),
    )
    calls = (bash(f"find d{n}", "".join(f"d{n}/m{m}/notes.md\n" for m in range(900))) for n in range(300))
    yield (
        "300 long listings of one name",
        write_transcript(directory / "lists.jsonl", prompt("Go."), *calls, cwd=project),
    )
    calls = (bash(f"npm test {n}", f"  ok {n} - the sum is right (3 ms)\n" * 900) for n in range(300))
    yield (
        "300 long results with no path",
        write_transcript(directory / "logs.jsonl", prompt("Go."), *calls, cwd=project),
    )
    texts = ("".join(f"{m}\tsave('{out}/take{n}/frames/f{m}.png')\n" for m in range(600)) for n in range(300))
    calls = (read(project / f"make{n}.py", text) for n, text in enumerate(texts))
    yield (
        "300 Reads of absolute paths",
        write_transcript(directory / "reads.jsonl", prompt("Go."), *calls, cwd=project),
    )
    calls = (bash(f"cat > table{n}.csv <<END\n{generate_csv_rows(n)}END") for n in range(124))
    yield "124 here-documents of CSV", write_transcript(directory / "tables.jsonl", prompt("Go."), *calls, cwd=project)
    calls = [read(project / "shot.png", [{"type": "image", "data": "x" * 1_400_000}])] * 40
    yield (
        "40 screenshots",
        write_transcript(directory / "shots.jsonl", prompt("Go."), *episode_reads, *calls, cwd=project),
    )


def generate_hook_cases(directory, project):
    """Yield each input for the hook, the small call first."""
    large = create_files(directory / "large", ".git/", *(f"p{n // 1000}/m{n // 20}/f{n}.ts" for n in range(100_000)))
    yield Case("Six paths (the small call)", [], encode_payload(SIX_FILES_REPLY, project))
    yield Case("No path", [], encode_payload("All done.", project))
    for name, path in generate_transcripts(directory, project):
        yield Case(name, [], encode_payload(SIX_FILES_REPLY + "`not/used.ts`", project, transcript_path=str(path)), 8)
    yield Case("Search of 100,000 files", [], encode_payload("`m77/f1550.ts`", large), 10)
    transcript_path = write_transcript(
        directory / "render.jsonl", prompt("Go.", timestamp=format_timestamp()), bash("./render"), cwd=large
    )
    create_files(large, "p7/m150/Final Cut.mp4")
    reply = "Final Cut.mp4 is in `m150/Final Cut.mp4`."
    yield Case("An artifact among 100,000 files", [], encode_payload(reply, large, transcript_path=transcript_path), 10)
    packages = [f"p{n}/package.json" for n in range(3000)]
    many = create_files(directory / "many", ".git/", *packages)
    transcript_path = write_transcript(
        directory / "add.jsonl", prompt("Go."), bash("git add " + " ".join(packages)), cwd=many
    )
    yield Case(
        "git add of 3,000 same-named files",
        [],
        encode_payload("`p7/package.json`", many, transcript_path=transcript_path),
        8,
    )
    reply = "The p7 package's `package.json` and each `package.json` have it."
    yield Case("3,000 same-named files", ["--bare-names"], encode_payload(reply, many), 8)
    transcript_path = write_transcript(directory / "read.jsonl", prompt("Go."), read(many / packages[7]), cwd=many)
    stdin = encode_payload("`package.json`", many, transcript_path=transcript_path)
    yield Case("One accessed of 3,000 same-named files", ["--bare-names"], stdin, 8)
    transcript_path = write_transcript(
        directory / "edit.jsonl", prompt("Go."), edit(large / "p1/m77/f1550.ts"), cwd=large
    )
    stdin = encode_payload("`m77/f1550.ts`", large, transcript_path=transcript_path)
    yield Case("One edited of 100,000 files", [], stdin, 8)
    logos = create_files(directory / "logos", ".git/", "logo.png", *(f"sites/s{n}/logo.png" for n in range(300)))
    script = "".join(f"cp logo.png sites/s{n}/\n" for n in range(300))
    transcript_path = write_transcript(
        directory / "copies.jsonl", prompt("Go.", timestamp=format_timestamp(-60)), bash(script), cwd=logos
    )
    yield Case(
        "A script of 300 copies",
        ["--bare-names"],
        encode_payload("`logo.png`", logos, transcript_path=transcript_path),
        8,
    )
    names = " ".join(f"`f{n * 997}.ts` `Widget{n}` `obj.field{n}` `run_{n}()` node{n}.js" for n in range(40))
    yield Case("100,000 files, and 200 bare names and identifiers", ["--bare-names"], encode_payload(names, large), 10)
    source = "".join(f"    const field{n} = obj.run_{n}(Widget{n});\n" for n in range(1000, 1040))
    edits = write_transcript(
        directory / "edits.jsonl", *(edit(project / f"d{n % 99}/f{n}.ts", source) for n in range(3000))
    )
    yield Case(
        "3,000 edits, and those names", ["--bare-names"], encode_payload(names, project, transcript_path=edits), 8
    )
    spans = " ".join("`" * ticks for ticks in range(9, 0, -1))
    yield Case(
        "1 MB in nine nested code spans",
        [],
        encode_payload(f"{spans} {repeat_to_size('s{}/f ')} {spans[::-1]}", project),
        25,
    )
    yield Case("17 MB payload, refused", [], b" " * 17 * MB)
    for name, unit in LARGE_REPLIES.items():
        yield Case(f"1 MB of {name}", [], encode_payload(repeat_to_size(unit), project), 25)


def generate_tenfold_cases(directory, project):
    """Yield an input for each of the script's limits, at ten times that limit or more."""

    def create_transcript_case(name, *calls, reply=SIX_FILES_REPLY + "`not/used.ts`", **options):
        path = write_transcript(directory / f"{name}.jsonl", *calls, cwd=project, **options)
        return Case(name, [], encode_payload(reply, project, transcript_path=path))

    yield Case("160 MB payload", [], b" " * 160 * MB)
    yield Case("Reply of 15 MB", [], encode_payload("a/b " * (15 * MB // 4), project))
    for name in ("commands in code spans", "CJK text", "long words with many start offsets"):
        yield Case(f"2 MB of {name}", [], encode_payload(repeat_to_size(LARGE_REPLIES[name], 2_000_000), project))
    edges = " ".join("文" * 16 + f"{n}" + ":1" * 480 + "/a" for n in range(2000))
    yield Case("Words with 16 starts and 480 suffixes", [], encode_payload(edges, project))
    yield create_transcript_case("200,000 calls on one name", *[read(project / "episode/notes.md")] * 200_000)
    yield create_transcript_case("A 40 MB record", read(project / "shot.png", "x" * 40 * MB))
    yield create_transcript_case("A 19 MB record", read(project / "shot.png", "x" * 19 * MB))
    yield create_transcript_case("400 screenshots", *[read(project / "shot.png", "x" * 1_400_000)] * 400)
    yield create_transcript_case(
        "A million paths in one call", tool_call("Lint", paths=[f"{n}/a.md" for n in range(10**6)])
    )
    yield create_transcript_case("480 kB of long names", *(bash("ls", f"{n} {'a .' * 330}\n" * 8) for n in range(60)))
    yield create_transcript_case("A path 490,000 directories deep", bash("cat " + "x/" * 490_000 + "notes.md"))
    words = (" ".join(f"episode/w{n}/{m}/notes.md" for m in range(40_000)) for n in range(30))
    yield create_transcript_case("1 MB commands of different words", *map(bash, words))
    deep = (" ".join(f"{n}/{m}/" + "x/" * 60 for m in range(80)) for n in range(300))
    yield create_transcript_case("Commands full of deep paths", *map(bash, deep))
    out = create_files(directory / "out", *(f"{n}/" for n in range(20_000)))
    many_paths = " ".join(f"`x/f{n}.ts`" for n in range(40_000))
    calls = [bash(f"ls {out}/{n}", "\n".join(f"{out}/{n * 6 + m}" for m in range(6))) for n in range(3000)]
    added = [out / str(n) for n in range(19_000, 19_500)]
    yield create_transcript_case(
        "20,000 external directories and 40,000 paths", *calls, reply=many_paths, added_directories=added
    )
    team = Path(write_transcript(directory / "agent.jsonl", *[bash("x y " * 2000)] * 10))
    for number in range(2000):
        os.link(team, create_files(directory, "Team/subagents/") / f"Team/subagents/{number}.jsonl")
    yield create_transcript_case("Team", *[bash("x y " * 2000)] * 20_000)._replace(
        name="160 MB of commands, and of subagents"
    )
    for number in range(2_500_000):
        if number % 1000 == 0:
            part = create_files(directory, f"huge/{number}/", f"huge/{number}/seed") / f"huge/{number}"
        os.link(part / "seed", f"{part}/f{number}.ts")
    yield Case("2,500,000 files", [], encode_payload("`x/y.ts`", directory / "huge"))


def check_bounds(directory, project, python, env):
    print("| Case | ms | Peak MB |\n|---|--:|--:|")
    results = []
    for case in generate_tenfold_cases(directory, project):
        command = [python, "-I", "-S", SCRIPT, "--live"]
        seconds, peak = measure_seconds(command, case.stdin, env), measure_peak_megabytes(command, case.stdin, env)
        print(f"| {case.name} | {seconds * 1000:.0f} | {peak} |", flush=True)
        results.append(seconds < TIMEOUT and peak < MAX_TENFOLD_PEAK_MEGABYTES)
    return results


def measure_peak_megabytes(command, stdin, env):
    return (
        int(
            subprocess.check_output(
                [command[0], "-c", PEAK_MEMORY_PROGRAM, *command], input=stdin, env=env, cwd=env["HOME"]
            )
        )
        >> 10
    )


def measure_seconds(command, stdin, env):
    start = time.perf_counter()
    process = subprocess.run(command, input=stdin, env=env, cwd=env["HOME"], capture_output=True)
    seconds = time.perf_counter() - start
    if process.returncode and b"limit" not in process.stderr:  # input past a limit is refused, which is timed too
        sys.exit(f"{command} exited with {process.returncode}: {process.stderr.decode()}")
    return seconds


def create_command(python, script, arguments):
    return [python, "-I", "-S", script, *arguments]


def measure_alternately(runs, env, round_count):
    """Return the seconds of each of `runs`, a command and its stdin, in each round. The order in a round is random."""
    times = [[] for _ in runs]
    for _ in range(round_count):
        for index in random.sample(range(len(runs)), len(runs)):
            times[index].append(measure_seconds(*runs[index], env))
    return times


def get_median_ratio(times, reference_times):
    return statistics.median(seconds / reference for seconds, reference in zip(times, reference_times, strict=True))


def measure_cpu_seconds(command, stdin, env):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    measure_seconds(command, stdin, env)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def print_small_call(small_call, python, arguments, env):
    """Print the CPU time of the small call for this script, the previous release and the baseline."""
    commands = {f"This script, {mode}": create_command(python, SCRIPT, flags) for mode, flags in MODES.items()}
    if arguments.previous:
        commands |= {
            f"Previous, {mode}": create_command(python, arguments.previous, flags) for mode, flags in MODES.items()
        }
    if arguments.baseline:
        commands["Baseline"] = [python, arguments.baseline]
    times = {name: [] for name in commands}
    for _ in range(200):
        for name in random.sample(list(commands), len(commands)):
            times[name].append(measure_cpu_seconds(commands[name], small_call.stdin, env))
    print("| Small call | CPU ms |\n|---|--:|")
    for name, seconds in times.items():
        print(f"| {name} | {statistics.median(seconds) * 1000:.0f} |", flush=True)


def check_case(case, small_call, python, previous, env):
    """Print the row for `case`, and return whether it is within its limits."""
    command = create_command(python, SCRIPT, case.arguments)
    runs = [(command, case.stdin), (create_command(python, SCRIPT, []), small_call.stdin)]
    if previous and case.stdin:
        runs.append((create_command(python, previous, case.arguments), case.stdin))
    times, small_times, *previous_times = measure_alternately(runs, env, round_count=5)
    ratio, peak = get_median_ratio(times, small_times), measure_peak_megabytes(command, case.stdin, env)
    milliseconds = [f"{statistics.median(seconds) * 1000:.0f}" for seconds in (times, *previous_times)] + [""]
    name = " ".join([case.name, *(argument for argument in case.arguments if argument.startswith("--"))]).strip()
    print(f"| {name} | {milliseconds[0]} | {milliseconds[1]} | {ratio:.1f} | {case.limit or ''} | {peak} |", flush=True)
    return ratio <= (case.limit or ratio) and peak < MAX_PEAK_MEGABYTES


def check_slow_disk(directory, python, previous, env):
    """With 20 ms per file system call, the file that a long turn edited first must be resolved within 10 s."""
    names = [f"pkg{n}/m{m}/{name}" for n in range(30) for m in range(20) for name in ("index.ts", f"f{n}_{m}.ts")]
    root = create_files(directory / "slow", ".git/", "api/u/date.ts", "web/u/date.ts", *names)
    listing = "".join(f"{root}/{name}\n" for name in names[:500])
    finds = [bash(f"find {root}/pkg{n % 30} -name '*.ts'", listing) for n in range(298)]
    calls = (
        prompt("Go.", timestamp=format_timestamp()),
        edit(root / "api/u/date.ts"),
        *finds,
        read(root / "web/u/date.ts"),
    )
    transcript_path = write_transcript(directory / "slow.jsonl", *calls, cwd=root)
    replies = {
        "One name": "I fixed `date.ts`.",
        "After names that need every stage": "See `index.ts`, `m1/f29_1.ts` and `x/none.ts`. I fixed `date.ts`.",
        "After a new artifact": "See Final Cut.mp4 and `x/none.ts`. I fixed `date.ts`.",
        "Before 300 absolute paths": "I fixed `date.ts`. See " + " ".join(f"`{root}/{name}`" for name in names[:300]),
    }
    print("\n| Slow disk | Seconds | Previous | Resolves the edited file |\n|---|--:|--:|---|")
    results = []
    for name, reply in replies.items():
        stdin = encode_payload(reply, root, transcript_path=transcript_path)
        command = [python, "-I", "-S", "-c", SLOW_DISK_PROGRAM]
        previous_seconds = f"{measure_seconds([*command, previous, '--live'], stdin, env):.2f}" if previous else ""
        start = time.perf_counter()
        response = subprocess.check_output([*command, SCRIPT, "--live"], input=stdin, env=env)
        seconds = time.perf_counter() - start
        urls = dict(find_hyperlinks(json.loads(response)["systemMessage"]))
        is_resolved = (root / "api/u/date.ts").as_uri() in urls and b"date.ts could be" not in response
        print(f"| {name} | {seconds:.2f} | {previous_seconds} | {is_resolved} |", flush=True)
        results.append(is_resolved and seconds < 10)
    return results


def measure_display_latency(claude, home, project):
    """Return the seconds from the first reply's last line to the last full path on screen."""
    intro = "\nThe clips are in order.\nThe captions match.\nThe cover is final.\n"
    first = SIX_FILES_REPLY.replace("\n\n", intro + "\n")
    with serve_mock_api([first, first.replace("`episode", f"`{project}/episode")], pause=0, delay=0.25) as api:
        with start_claude_terminal(claude, home, project, api.url) as terminal:
            terminal.submit_prompt("Go.")
            terminal.wait_for(f"{project}/episode/{EPISODE_FILES[-1]}")
            return time.monotonic() - api.line_times[first.count("\n") - 1]


def print_display_latency(claude, directory, project, python, baseline):
    latencies = {name: [] for name in [*MODES, *["baseline"] * bool(baseline)]}
    for name in list(latencies) * 3:
        home = Path(tempfile.mkdtemp(dir=directory))
        run_script("--install", *MODES.get(name, []), env=create_environment(home))
        if name == "baseline":
            entry = {"type": "command", "command": shlex.join([str(python), str(baseline)])}
            (home / ".claude/settings.json").write_text(format_settings(entry))
        latencies[name].append(measure_display_latency(claude, home, project))
    medians = (f"{name} {statistics.median(seconds):.2f} s" for name, seconds in latencies.items())
    print("\nTime until the absolute paths are on screen:", ", ".join(medians))


def check_cases(directory, project, python, arguments, env):
    small_call, *cases = generate_hook_cases(directory, project)
    print_small_call(small_call, python, arguments, env)
    print("\n| Case | ms | Previous, ms | Ratio to the small call | Limit | Peak MB |\n|---|--:|--:|--:|--:|--:|")
    cases = [case._replace(arguments=case.arguments + flags) for flags in MODES.values() for case in cases]
    cases += [Case("", ["--selftest"]), Case("300 MB transcript", ["--explain", str(directory / "real.jsonl")])]
    results = [check_case(case, small_call, python, arguments.previous, env) for case in cases]
    for size, rule_count in (("Small", 1), ("1 MB", 40_000)):
        settings = {"permissions": {"allow": [f"Bash(tool{number}:*)" for number in range(rule_count)]}}
        settings_path = create_files(directory, "home/.claude/") / "home/.claude/settings.json"
        settings_path.write_text(json.dumps(settings, indent=2))
        for command in ("--install", "--doctor"):
            results.append(check_case(Case(f"{size} settings", [command]), small_call, python, None, env))
    return results


def parse_existing_path(text):
    return Path(text).resolve(strict=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--previous", type=parse_existing_path, help="an earlier release of the script, to time as well"
    )
    parser.add_argument("--baseline", type=parse_existing_path, help="another Stop hook, to time on the small call")
    parser.add_argument("--claude", type=parse_existing_path, help="time only this client; needs a network namespace")
    parser.add_argument("--tenfold", action="store_true", help="run only inputs at ten times the script's limits")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory)
        venv.create(directory / "venv", symlinks=True)
        python = directory / "venv/bin/python"
        project = create_files(directory / "proj", *(f"episode/{name}" for name in EPISODE_FILES))
        env = create_environment(directory / "home", **TERMINAL)
        results = []
        if arguments.claude:
            print_display_latency(arguments.claude, directory, project, python, arguments.baseline)
        elif arguments.tenfold:
            results = check_bounds(directory, project, python, env)
        else:
            results = check_cases(directory, project, python, arguments, env)
            results += check_slow_disk(directory, python, arguments.previous, env)
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
