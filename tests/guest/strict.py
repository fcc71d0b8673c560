"""Compiles all headers and the public templates as one unit, header-only, with strict warnings and without RTTI. Then
links two such objects, which fails if an `inline` is missing. Usage: strict.py BUILD COMPILER...
"""

import shutil
import sys
import tempfile
from pathlib import Path

from headers import HEADER_ONLY
from toolchain import answer, command_for, passes


def check(compiler, build):
    name = answer(compiler, "--version").splitlines()[0]
    with tempfile.TemporaryDirectory() as folder:
        unit, first, second, both = (Path(folder, file) for file in ("all.cpp", "first.o", "second.o", "both.o"))
        files = [*HEADER_ONLY, Path(__file__).resolve().with_name("public_templates.cpp")]
        unit.write_text("".join(f'#include "{file}"\n' for file in files))
        if not passes(name, [*command_for(compiler, build), "-c", unit, "-o", first]):
            return False
        shutil.copy(first, second)
        if not passes(f"{name}: two units", [compiler, "-r", "-nostdlib", first, second, "-o", both]):
            return False
    print(f"{name}: clean, and two units link", flush=True)
    return True


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    verdicts = [check(compiler, sys.argv[1]) for compiler in sys.argv[2:]]
    sys.exit(0 if all(verdicts) else 1)
