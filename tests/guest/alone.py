"""Compiles each header as the first of its unit.

To parse little twice, each is precompiled on top of the largest header that it includes anyway. So it sees exactly what
it would see alone. Only clang can chain precompiled headers.
"""

import argparse
import os
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from headers import CHECKOUT, HEADER_ONLY, HEADERS, IMPLEMENTATION, is_own, reached_from, text_of
from toolchain import command_for, passes


def weight(name):
    """Roughly what it costs to parse, in bytes of opmap's code."""
    if is_own(name):
        return len(text_of(name))
    return 300_000 if "/" in name and not name.startswith("sys/") else 10_000


def check(headers, compiled, command):
    """Gives whether all pass. Those that rest on one that fails are not tried."""
    mode = "compiled" if compiled else "header-only"

    @cache
    def size(header):
        return sum(map(weight, reached_from(header, compiled) | {header}))

    def base_of(header):
        return max(sorted(filter(is_own, reached_from(header, compiled))), key=size, default=None)

    bases, pending = {}, list(headers)
    while pending:
        if (header := pending.pop()) and header not in bases:
            bases[header] = base_of(header)
            pending.append(bases[header])
    for header in sorted(bases.keys() - set(headers)):
        users = [name for name, base in bases.items() if base == header]
        if len(users) == 1:  # Precompiling it would save nothing.
            bases[users[0]] = bases.pop(header)

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        verdicts = {}

        def unit_of(header):
            return Path(folder, header.replace("/", "."))

        def compile_alone(header):
            unit, base = unit_of(header), bases[header]
            if base and not verdicts[base].result():
                return False
            unit.write_text(f'#include "{header}"\n')
            flags = ["-DOPMAP_COMPILED"] * compiled + (["-include-pch", f"{unit_of(base)}.pch"] if base else [])
            if header in bases.values():
                flags += ["-fpch-instantiate-templates", "-xc++-header", unit, "-o", f"{unit}.pch"]
            else:
                flags += ["-fsyntax-only", "-xc++", unit]
            return passes(f"{header}, {mode}", command + flags)

        for header in sorted(bases, key=size):  # A base is smaller than what rests on it.
            verdicts[header] = pool.submit(compile_alone, header)
        passed = sum(verdict.result() for verdict in verdicts.values())
    print(f"{mode}: {passed} of {len(bases)} headers compile alone", flush=True)
    return passed == len(bases)


def documented():
    pages = "".join(page.read_text() for page in [CHECKOUT / "README.md", *CHECKOUT.glob("docs/**/*.md")])
    return sorted(set(re.findall(r"opmap/[\w/]+\.hpp", pages)) - {IMPLEMENTATION})  # which is the whole library


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build")
    parser.add_argument("clang")
    parser.add_argument("--documented", action="store_true", help="only those that the manual names, in compiled mode")
    arguments = parser.parse_args()
    command = [*command_for(arguments.clang, arguments.build), "-ferror-limit=3"]
    if arguments.documented:
        return 0 if check(documented(), True, command) else 1

    # Any other header only sees more in header-only mode, and all that it includes is complete by then.
    differing = [name for name in HEADER_ONLY if "OPMAP_COMPILED" in text_of(name)]
    return 0 if all([check(HEADERS, True, command), check(differing, False, command)]) else 1


if __name__ == "__main__":
    sys.exit(main())
