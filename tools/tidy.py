#!/usr/bin/env python3
"""Run clang-tidy on all of a build's C++. Usage: tidy.py BUILD [TARGET...]

Most of its time goes into the headers that files share, so the files of each library and test program are checked as
one translation unit. The library's headers make one unit too, and the others see those as system headers.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CONFIG = ROOT / ".clang-tidy"


def units(build: Path) -> dict[str, tuple[list[str], list[str]]]:
    """Each CMake target's files, and its flags."""
    found: dict[str, tuple[list[str], list[str]]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        output = words.index("-o")
        target = re.split(r"CMakeFiles/|\.dir/", words[output + 1])[1]
        # CMake leaves out the headers beside the compiler, which that one finds by itself.
        beside_compiler = f"-idirafter{Path(words[0]).parent.parent / 'include'}"
        found.setdefault(target, ([], [*words[1:output], beside_compiler]))[0].append(entry["file"])
    return found


def with_library_as_one(found: dict[str, tuple[list[str], list[str]]]) -> dict[str, tuple[list[str], list[str]]]:
    """The command links every component, so its flags do for all of them."""
    files = sorted(file for file in (ROOT / "include").rglob("*.hpp") if file.name != "implementation.hpp")
    merged = {"library": ([str(file) for file in files], found["opmap_command"][1])}
    own_headers = f"-I{ROOT / 'include'}"
    for target, (sources, flags) in found.items():
        if not target.endswith("compiled") and not target.startswith("nanobind"):
            as_system = [flag.replace("-I", "-isystem", 1) if flag == own_headers else flag for flag in flags]
            merged[target] = (sources, [*as_system, "-DOPMAP_COMPILED"])
    return merged


def check(build: Path, target: str, files: list[str], flags: list[str]) -> bool:
    unit = build / "tidy" / f"{target}.cpp"
    unit.parent.mkdir(exist_ok=True)
    unit.write_text("".join(f'#include "{file}"  // NOLINT(bugprone-suspicious-include)\n' for file in files))
    command = ["clang-tidy", "--quiet", f"--config-file={CONFIG}", str(unit), "--", *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    print(f"clang-tidy {target}: " + ("clean" if done.returncode == 0 else f"\n{done.stdout}{done.stderr}"), flush=True)
    return done.returncode == 0


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    every = with_library_as_one(units(build))
    chosen = [(target, *unit) for target, unit in every.items() if target in (sys.argv[2:] or [target])]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        verdicts = list(pool.map(lambda unit: check(build, *unit), chosen))
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
