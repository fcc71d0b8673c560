"""Installs the Python package as users do, and runs its tests there. It needs the tools that `./dev wheel` sets up."""

import os
import subprocess
import tempfile
import unittest
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("OPMAP_BUILD", "build")
API_TEST = Path(__file__).with_name("api_test.py")
ENGINES = [
    line
    for line in (ROOT / "tests/newest_requirements.txt").read_text().split()
    if line.startswith(("onnx", "ai-edge"))
]
# Only the variables that say where packages come from, so that no library of the build is in sight.
BARE = {
    name: value
    for name, value in os.environ.items()
    if name.upper().startswith(("PIP_", "HTTP", "NO_PROXY", "SSL_", "HOME"))
}
BARE |= {"PATH": "/usr/bin:/bin", "ORT_DISABLE_TELEMETRY": "1"}


class Installed(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.python = self.folder / "venv/bin/python"
        self.call(BUILD / "wheel_env/bin/python", "-m", "venv", "venv")

    def call(self, *words, env=BARE):
        done = subprocess.run(words, cwd=self.folder, env=env, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout


class Wheel(Installed):
    def test_it_holds_all_that_it_needs(self):
        self.call(ROOT / "dev", "wheel", env=os.environ)
        [wheel] = BUILD.glob("opmap-*-cp312-abi3-*.whl")
        names = zipfile.ZipFile(wheel).namelist()
        for part in "libprotobuf", "libonnx", "libzip", "eigen", "nanobind":
            self.assertTrue(any(f"/licenses/{part}/" in name for name in names), part)

        self.call(self.python, "-m", "pip", "install", "--quiet", wheel, *ENGINES)
        for imports in "opmap, onnxruntime", "onnxruntime, onnx, opmap", "ai_edge_litert.interpreter, opmap":
            mapped = self.call(self.python, "-c", f"import {imports}; print(open('/proc/self/maps').read())")
            self.assertIn("opmap.libs/libprotobuf", mapped)
            self.assertNotIn(str(ROOT / ".env"), mapped)
        self.call(self.python, "-B", API_TEST)


class GitUrl(Installed):
    def test_it_builds_where_cmake_finds_the_dependencies(self):
        unoptimized = "--config-settings", "cmake.build-type=None"
        env = os.environ | {"CMAKE_PREFIX_PATH": str(ROOT / ".env"), "CXX": "g++"}
        self.call(self.python, "-m", "pip", "install", "--quiet", *unoptimized, f"git+{ROOT.as_uri()}", env=env)
        self.call(self.python, "-m", "pip", "install", "--quiet", *ENGINES)
        self.call(self.python, "-B", API_TEST, "Converting")


if __name__ == "__main__":
    unittest.main()
