#!/usr/bin/env python3
"""Run `opmap convert` beside other ONNX optimizers, and print a Markdown table for each model. Needs Linux.

A folder holds model.onnx, or folders that do. docs/benchmarks.md has the method.
Exit status 0: on every model opmap is right and the fastest, and on the default models it meets their goals.
"""

from __future__ import annotations

import argparse
import os
import resource
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

import timed_run
from cases import files_of, models_in
from google.protobuf.message import DecodeError
from verdict import Judge, count_nodes

MB = 10**6
COPY = "file copy"
LEAST_LEAD_ON_ONNX_RUNTIME = {"resnet50": 4, "bert_base": 7, "llama_deep": 10}
MOST_TIMES_A_COPY = {"bert_base": 2.5}
MOST_HEAP_MB = {"bert_base": 100}
COUNTS_INSTRUCTIONS = {"llama_deep"}  # Its time goes to the graph, and not to weights.


@dataclass
class Tool:
    """A tool on one model."""

    words: list[str]  # for timed_run.py
    python: str = sys.executable
    times: list[float] = field(default_factory=list)
    peak_bytes: int = 0
    nodes: int | None = None
    failure: str | None = None  # why there is no result
    fault: str | None = None  # what is wrong with the result

    @property
    def seconds(self) -> float:
        return statistics.median(self.times)

    def run(self, timeout: float) -> None:
        command, pipe = [self.python, "-B", timed_run.__file__, *self.words], subprocess.PIPE
        with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, errors="replace", process_group=0) as child:
            try:
                figures, messages = child.communicate(timeout=timeout)
            except subprocess.TimeoutExpired:
                self.failure = f"timed out after {timeout:g} s"
                return
            finally:
                if child.returncode is None:
                    os.killpg(child.pid, signal.SIGKILL)
        if child.returncode < 0:
            self.failure = f"failed: {signal.strsignal(-child.returncode)}"
        elif child.returncode > 0:
            self.failure = "failed: " + (messages.strip().splitlines() or [f"exit status {child.returncode}"])[-1]
        else:
            seconds, peak_bytes = figures.split()
            self.times.append(float(seconds))
            self.peak_bytes = max(self.peak_bytes, int(peak_bytes))


def empty(folder: Path) -> None:
    shutil.rmtree(folder)
    folder.mkdir()


def bring_into_page_cache(files: list[Path]) -> None:
    for path in files:
        with path.open("rb") as file:
            os.fsync(file.fileno())  # or else writing a new file back would disturb the runs
            while file.read(MB):
                pass


def heap_megabytes(command: list[str], outputs: Path, timeout: float) -> int | None:
    """The smallest RLIMIT_DATA that will do. It counts all private writable memory, and no read-only mapping."""

    def fits(megabytes: int) -> bool:
        def cap() -> None:
            resource.setrlimit(resource.RLIMIT_DATA, (megabytes * MB, megabytes * MB))
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

        try:
            return subprocess.run(command, capture_output=True, preexec_fn=cap, timeout=timeout).returncode == 0
        except subprocess.TimeoutExpired:
            return False
        finally:
            empty(outputs)

    too_little, enough = 0, 16
    while not fits(enough):
        too_little, enough = enough, 2 * enough
        if enough > 2**20:
            return None
    while enough - too_little > 1:
        middle = (too_little + enough) // 2
        too_little, enough = (too_little, middle) if fits(middle) else (middle, enough)
    return enough


def count_instructions(command: list[str], timeout: float) -> int | None:
    """By callgrind. None without valgrind, or where that lacks an instruction, as it does those of AVX-512."""
    with tempfile.TemporaryDirectory() as folder:
        profile = Path(folder, "profile")
        counting = ["valgrind", "--tool=callgrind", f"--callgrind-out-file={profile}", *command]
        try:
            subprocess.run(counting, capture_output=True, check=True, timeout=timeout)
        except (OSError, subprocess.SubprocessError):
            return None
        lines = profile.read_text(errors="replace").splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("summary:"))


def print_instructions(command: list[str], nodes: int, timeout: float) -> None:
    if count := count_instructions(command, timeout):
        print(f"\nopmap takes {count // nodes:,} instructions a node, by callgrind.")
    else:
        print("\nInstructions were not counted. That takes valgrind, and may take OPMAP_CMAKE=-DOPMAP_NATIVE=OFF.")


def one_line(message: str) -> str:
    """For a table's cell. A message may quote a model's names."""
    short = textwrap.shorten(message, 200, placeholder=" ...")
    return "".join(f"\\{c}" if c in "\\|<[`*" else c for c in short if c.isprintable())


def row(name: str, tool: Tool, opmap: Tool) -> list[str]:
    if tool.failure:
        return [name, "", "", "", "", one_line(tool.failure)]
    ratio = "" if opmap.failure else f"{tool.seconds / opmap.seconds:.2f}"
    cells = [name, f"{tool.seconds:.3f}", ratio]
    if name == COPY:
        return [*cells, "", "", ""]
    verdict = one_line(f"wrong: {tool.fault}") if tool.fault else "right"
    return [*cells, f"{tool.peak_bytes / MB:,.0f}", "" if tool.nodes is None else f"{tool.nodes:,}", verdict]


def print_table(tools: dict[str, Tool]) -> None:
    header = ["tool", "seconds", "ratio to opmap", "peak resident MB", "nodes left", "result"]
    rule = ["---", *["---:"] * 4, "---"]
    for cells in header, rule, *(row(name, tool, tools["opmap"]) for name, tool in tools.items()):
        print("|", " | ".join(cells), "|")


def misses(model: Path, tools: dict[str, Tool], heap: int | None) -> Iterator[str]:
    opmap = tools["opmap"]
    if opmap.failure or opmap.fault:
        yield "opmap gives no right result"
        return
    ratios = {name: tool.seconds / opmap.seconds for name, tool in tools.items() if not tool.failure}
    yield from (f"opmap is no faster than {peer}" for peer in timed_run.PEERS if ratios.get(peer, 2) <= 1)
    if model.parent.parent.name != "default_models":
        return
    name = model.parent.name
    for runtime in (tool for tool in tools if tool.startswith("onnxruntime")):
        if runtime not in ratios:
            yield f"there is no time of {runtime} to compare with"
        elif ratios[runtime] < (lead := LEAST_LEAD_ON_ONNX_RUNTIME.get(name, 1)):
            yield f"opmap is {ratios[runtime]:.2f} times as fast as {runtime}, and the goal is {lead}"
    if (most := MOST_TIMES_A_COPY.get(name)) and ratios.get(COPY, 0) < 1 / most:
        yield f"opmap is not within {most} times a file copy"
    if (most := MOST_HEAP_MB.get(name)) and (heap is None or heap >= most):
        yield f"opmap's heap is not under {most} MB"


def compare(model: Path, outputs: Path, args: argparse.Namespace) -> list[str]:
    """Prints the model's table, and returns the goals that opmap misses."""
    try:
        judge, files = Judge(model), files_of(model)
    except Exception as error:  # those of ONNX and ONNX Runtime share no narrower class
        return [f"results cannot be judged, as the original fails: {one_line(str(error))}"]
    result = outputs / "result.onnx"
    convert = [args.opmap, "convert", str(model), "-o", str(result)]
    tools = {
        COPY: Tool(["command", "cp", "--reflink=never", *map(str, files), str(outputs)]),
        "opmap": Tool(["command", *convert]),
    } | {peer: Tool(["peer", peer, str(model), str(result)]) for peer in args.peers}
    for name, python in args.other_runtimes.items():
        tools[name] = Tool(["peer", "onnxruntime", str(model), str(result)], python)
    for turn in range(args.runs):
        for name, tool in tools.items():
            if tool.failure:
                continue
            bring_into_page_cache(files)
            tool.run(args.timeout)
            if turn == args.runs - 1 and name != COPY and not tool.failure:
                tool.fault = judge.fault(result)
                with suppress(OSError, DecodeError):  # which the judge has reported
                    tool.nodes = count_nodes(result)
            empty(outputs)
    heap = None if tools["opmap"].failure else heap_megabytes(convert, outputs, args.timeout)

    size = sum(file.stat().st_size for file in files)
    print(f"\n### {one_line(model.parent.name)}: {size / MB:,.0f} MB, {count_nodes(model):,} nodes\n")
    print_table(tools)
    if heap:
        print(f"\nopmap needs {heap} MB of heap.")
    if model.parent.name in COUNTS_INSTRUCTIONS and not tools["opmap"].failure:
        print_instructions(convert, count_nodes(model), args.timeout)
        empty(outputs)
    sys.stdout.flush()
    return list(misses(model, tools, heap))


def runtime_version(python: str) -> str:
    code = "from importlib.metadata import version; print(version('onnxruntime'))"
    return subprocess.run([python, "-c", code], check=True, capture_output=True, text=True).stdout.strip()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("opmap", help="the command, such as build/bin/opmap")
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--only", action="append", choices=timed_run.PEERS, help="this peer; may be repeated")
    parser.add_argument("--runtime-of", action="append", default=[], metavar="PYTHON", help="its onnxruntime too")
    parser.add_argument("--runs", type=int, default=3, metavar="N", help="default 3")
    parser.add_argument("--timeout", type=float, default=300, metavar="SECONDS", help="for one run; default 300")
    args = parser.parse_args()
    if args.runs < 1:
        parser.error("--runs must be at least 1")
    if not shutil.which(args.opmap):
        parser.error(f"{args.opmap} is not a command")
    args.peers = args.only or list(timed_run.PEERS)
    args.other_runtimes = {f"onnxruntime {runtime_version(python)}": python for python in args.runtime_of}
    models = models_in(args.folders)

    own = subprocess.run([args.opmap, "--version"], check=True, capture_output=True, text=True).stdout.strip()
    packages = dict.fromkeys([*args.peers, "onnxruntime", "onnx"])
    print(f"opmap {own}, {', '.join(f'{name} {version(name)}' for name in packages)}.")
    print("Times are of one run." if args.runs == 1 else f"Times are medians of {args.runs} runs.", flush=True)
    with tempfile.TemporaryDirectory() as outputs:
        missed = [f"{model.parent.name}: {miss}" for model in models for miss in compare(model, Path(outputs), args)]
    print("\nMissed:\n" if missed else "\nNo goal is missed.", *(f"- {miss}" for miss in missed), sep="\n")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
