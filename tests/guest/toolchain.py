"""How to run any compiler on the headers, with the packages that a build has found."""

import subprocess
from pathlib import Path

from headers import INCLUDE

WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Werror"]


def answer(compiler, question):
    return subprocess.check_output([compiler, question], text=True).strip()


def command_for(compiler, build):
    own_compiler, folders, definitions = Path(build, "tests/guest/toolchain.txt").read_text().splitlines()
    command = [compiler, "-std=c++20", "-fno-rtti", *WARNINGS, f"-I{INCLUDE}"]
    command += [f"-D{definition}" for definition in definitions.split(";") if definition]
    # Naming the compiler's own folder would break its #include_next.
    others = [
        name for name in folders.split(";") if name and Path(name).resolve() not in (INCLUDE, Path("/usr/include"))
    ]
    command += [f"-isystem{name}" for name in dict.fromkeys(others)]

    if "clang" in answer(compiler, "--version") and "clang" not in answer(own_compiler, "--version"):
        # A clang from conda has no standard library, so it borrows that of the build's g++.
        command.append(f"--gcc-install-dir={Path(answer(own_compiler, '-print-libgcc-file-name')).parent}")
        if sysroot := answer(own_compiler, "-print-sysroot"):
            command.append(f"--sysroot={sysroot}")
    return command


def passes(what, command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        print(f"FAILED: {what}\n{done.stdout}{done.stderr}", flush=True)
    return done.returncode == 0
