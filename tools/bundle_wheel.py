#!/usr/bin/env python3
"""Put a wheel's shared libraries into it, with the licences of all that it then holds.

Usage: bundle_wheel.py WHEEL CONDA_ENV OUT_FOLDER
"""

from __future__ import annotations

import importlib.metadata
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

# Their code is compiled into the module.
COMPILED_IN = {"cli11", "eigen", "flatbuffers", "libstdcxx", "nlohmann_json"}


def run_module(*words: str | Path) -> None:
    subprocess.run([sys.executable, "-m", *words], check=True)


def only_file_in(folder: Path) -> Path:
    [file] = folder.iterdir()
    return file


def licence_folders(environment: Path, libraries: set[str]) -> dict[str, Path]:
    """By conda package."""
    folders = {}
    lacking = libraries | COMPILED_IN
    for record in (environment / "conda-meta").glob("*.json"):
        package = json.loads(record.read_text())
        provided = {package["name"], *(file.removeprefix("lib/") for file in package["files"])}
        if provided & lacking:
            lacking -= provided
            extracted = Path(package["extracted_package_dir"])
            folders[package["name"]] = next(
                filter(Path.exists, [extracted / "info/licenses", extracted / "share/licenses"])
            )
    if lacking:
        sys.exit(f"no package of {environment} has {', '.join(sorted(lacking))}, so its licence is unknown")
    return folders


def add_licences(unpacked: Path, environment: Path) -> None:
    libraries = {re.sub(r"-[0-9a-f]{8}(?=\.so)", "", file.name) for file in (unpacked / "opmap.libs").iterdir()}
    licences = next(unpacked.glob("*.dist-info")) / "licenses"
    for package, folder in licence_folders(environment, libraries).items():
        shutil.copytree(folder, licences / package)
    for file in importlib.metadata.files("nanobind") or []:
        if file.name == "LICENSE":
            (licences / "nanobind" / file.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(file.locate(), licences / "nanobind" / file.parent.name)


def main() -> None:
    wheel, environment, out = map(Path, sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch:
        repaired, unpacked = Path(scratch, "repaired"), Path(scratch, "unpacked")
        run_module("auditwheel", "repair", "--wheel-dir", repaired, wheel)
        run_module("wheel", "unpack", "--dest", unpacked, only_file_in(repaired))
        add_licences(only_file_in(unpacked), environment)
        run_module("wheel", "pack", "--dest-dir", out, only_file_in(unpacked))


if __name__ == "__main__":
    main()
