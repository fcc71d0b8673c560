#!/usr/bin/env python3
"""Time the compiling of three header-only files at -O1, against one that only includes Eigen and ONNX.

The compiler and the packages are those of BUILD. Time is the compiler's processor time, with one file at a time and no
cache; the baseline is the median of three. Exit status 0: every goal is met.
"""

from __future__ import annotations

import argparse
import os
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MOST_GIGABYTES = 2.5
BASELINE = "#include <Eigen/Core>\n#include <onnx/onnx_pb.h>\n"
TARGET = '#include "examples/engine/target.hpp"\n'
CONVERSION = f"""{TARGET}
#include "opmap/lower/convert.hpp"
#include "opmap/onnx.hpp"

int main(int, char** argv) {{
  opmap::onnx::save(opmap::convert<acme::Npu>(opmap::onnx::load(argv[1])).value(), argv[2]);
}}
"""


@dataclass
class Case:
    name: str
    source: str
    most_times: float


CASES = [
    Case("a target with its mappings and covers", TARGET, 2),
    Case("a single rule's test", '#include "examples/rule_test.cpp"\n', 3),
    Case("load, convert and save", CONVERSION, 15),
]


def command_of(build: Path) -> list[str]:
    compiler, folders, definitions = (build / "tests/guest/toolchain.txt").read_text().splitlines()
    # Naming the compiler's own folder would break its #include_next.
    includes = [f"-isystem{name}" for name in folders.split(";") if name not in ("", "/usr/include")]
    macros = [f"-D{definition}" for definition in definitions.split(";") if definition]
    return [compiler, "-std=c++20", "-O1", f"-I{ROOT}", *includes, *macros, "-c"]


def measure(command: list[str], source: str) -> tuple[float, float]:
    """Seconds, and the peak of memory in GB."""
    with tempfile.TemporaryDirectory() as folder:
        unit = Path(folder, "unit.cpp")
        unit.write_text(source)
        compiler = os.posix_spawnp(command[0], [*command, str(unit), "-o", f"{unit}.o"], os.environ)
        _, status, usage = os.wait4(compiler, 0)
    if status != 0:
        sys.exit(f"this does not compile:\n{source}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 10**9


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("build", type=Path)
    command = command_of(parser.parse_args().build)
    baseline = statistics.median(measure(command, BASELINE)[0] for _ in range(3))
    print(f"the baseline takes {baseline:.1f} s", flush=True)
    all_met = True
    for case in CASES:
        seconds, gigabytes = measure(command, case.source)
        is_met = seconds / baseline <= case.most_times and gigabytes < MOST_GIGABYTES
        goal = f"{'meets' if is_met else 'MISSES'} the goal of {case.most_times} times and {MOST_GIGABYTES} GB"
        print(f"{case.name:40}{seconds / baseline:5.1f} times that, {gigabytes:.2f} GB; {goal}", flush=True)
        all_met = all_met and is_met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
