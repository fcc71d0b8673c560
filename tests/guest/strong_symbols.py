"""Finds a missing `inline` without compiling anything. Usage: strong_symbols.py NM LIBRARY...

The compiled libraries are made of the headers, so all that they define for the linker must be OPMAP_COMPILED_ONCE,
which is inline in header-only mode. This goes by the last part of a name; strict.py has the exact test.
"""

import re
import subprocess
import sys

from headers import HEADERS, code_in, text_of


def main():
    code = "".join(code_in(text_of(header)) for header in HEADERS)
    allowed = set(re.findall(r"(?<!define )\bOPMAP_COMPILED_ONCE\b[^;{]*?(operator\W+?|\w+)\(", code))
    listing = subprocess.check_output([sys.argv[1], "--demangle", *sys.argv[2:]], text=True)
    strong = re.findall(r"^\w+ [BDRT] (.*)", re.sub(r"\[abi:\w+\]", "", listing), re.MULTILINE)
    assert strong, "the libraries define nothing"
    faults = [symbol for symbol in strong if symbol.split("(")[0].split("::")[-1] not in allowed]
    for symbol in faults:
        print(f"neither inline nor compiled once: {symbol}")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
