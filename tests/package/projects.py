"""Configures and builds the projects of this folder in a temporary one, with the tools of the build in OPMAP_BUILD."""

import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
CHECKOUT = HERE.parents[1]
BUILD = Path(os.environ["OPMAP_BUILD"]).resolve()
CACHE = dict(re.findall(r"^(\w+):\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE))
CMAKE = CACHE["CMAKE_COMMAND"]


class ProjectCase(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp(prefix="opmap_package_")).resolve()
        self.addCleanup(shutil.rmtree, self.folder)
        self.build = self.folder / "build"

    def call(self, *command, succeeds=True):
        """Gives the output, with the lines that CMake has wrapped joined again."""
        # With paths relative to the folder, ccache compiles what several tests share only once.
        ccache = {"CCACHE_BASEDIR": str(self.folder), "CCACHE_SLOPPINESS": "include_file_ctime,include_file_mtime"}
        environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        environment |= ccache | {"GIT_CONFIG_GLOBAL": os.devnull}
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True, check=False)
        output = done.stdout + done.stderr
        self.assertEqual(done.returncode == 0, succeeds, f"{command}\n{output}")
        return " ".join(output.split())

    def configure(self, project, succeeds=True, **variables):
        shutil.copytree(HERE / project, self.folder / project, dirs_exist_ok=True)
        settings = {name: CACHE.get(name, "") for name in ("CMAKE_CXX_COMPILER", "CMAKE_MAKE_PROGRAM")}
        settings["CMAKE_PREFIX_PATH"] = f"{self.folder / 'opmap'};{CACHE.get('CMAKE_PREFIX_PATH', '')}"
        settings["CMAKE_EXPORT_COMPILE_COMMANDS"] = "ON"
        if not CACHE["OPMAP_CCACHE"].endswith("NOTFOUND"):
            settings["CMAKE_CXX_COMPILER_LAUNCHER"] = CACHE["OPMAP_CCACHE"]
        options = [f"-D{name}={value}" for name, value in (settings | variables).items()]
        generator = CACHE["CMAKE_GENERATOR"]
        return self.call(CMAKE, "-S", project, "-B", self.build, "-G", generator, *options, succeeds=succeeds)

    def compile(self):
        self.call(CMAKE, "--build", self.build, "--parallel", "2")

    def install(self, *options):
        """Installs, and then moves the result, which must not mind."""
        self.call(CMAKE, "--install", BUILD, "--prefix", self.folder / "first", *options)
        (self.folder / "first").rename(self.folder / "opmap")
