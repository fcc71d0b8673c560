"""opmap in other projects: installed, unpacked, fetched and as a subdirectory."""

import json
import re
import shutil
import unittest
from pathlib import Path

from projects import BUILD, CACHE, CHECKOUT, CMAKE, ProjectCase

MODEL = CHECKOUT / "examples/models/mish.onnx"
VERSION = re.findall(r"#define OPMAP_VERSION_[A-Z]+ (\d+)", (CHECKOUT / "include/opmap/version.hpp").read_text())


def hidden(*packages):
    return {f"CMAKE_DISABLE_FIND_PACKAGE_{package}": "ON" for package in packages}


class ConsumerCase(ProjectCase):
    def check_consumer(self, link="onnx", **variables):
        self.configure("consumer", LINK=link, **variables)
        self.compile()
        ops = self.call(self.build / "convert", MODEL, "out.onnx").split()
        self.assertEqual(ops, ["Conv", "Softplus", "Tanh", "Mul"] * 2)


class ThreeWays(ConsumerCase):
    def check_command(self):
        command = self.folder / "opmap/bin/opmap"
        self.assertEqual(self.call(command, "--version"), ".".join(VERSION))
        self.call(command, "convert", MODEL.with_name("classifier.onnx"), "-o", "core.onnx", "--target", "core")
        if CACHE["OPMAP_BUNDLE"] == "ON":
            loaded = dict(re.findall(r"(\S+)\.so\S* => (\S+)", self.call("ldd", command)))
            foreign = {name for name, path in loaded.items() if not Path(path).is_relative_to(self.folder)}
            self.assertIn("libstdc++", loaded)
            self.assertLessEqual(foreign, {"libc", "libm", "libdl", "librt", "libpthread"})

    def test_installed(self):
        self.install()
        self.check_command()
        self.check_consumer()

    def test_unpacked(self):
        self.call(CACHE["CMAKE_CPACK_COMMAND"], "--config", BUILD / "CPackConfig.cmake", "-B", "packed")
        (archive,) = (self.folder / "packed").glob("*.tar.gz")
        self.assertEqual("native" in archive.name, CACHE["OPMAP_NATIVE"] == "ON")
        self.call(CMAKE, "-E", "tar", "xf", archive)
        shutil.rmtree(self.folder / "packed")
        (self.folder / archive.name.removesuffix(".tar.gz")).rename(self.folder / "opmap")
        self.check_command()
        self.check_consumer()

    def test_fetched(self):
        def not_source(folder, names):
            return [name for name in names if name[0] == "." or Path(folder, name, "CMakeCache.txt").exists()]

        repository = shutil.copytree(CHECKOUT, self.folder / "repository", ignore=not_source)
        git = [CACHE["OPMAP_GIT"], "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.com"]
        self.call(*git, "init", "--initial-branch=main")
        self.call(*git, "add", ".")
        self.call(*git, "commit", "--message=The working tree")
        self.check_consumer(FETCH_FROM=repository.as_uri())


class Compiled(ConsumerCase):
    def test_the_consumer_compiles_the_installed_sources(self):
        self.install("--component", "library")
        self.check_consumer("onnx_compiled")

    def test_one_file_of_the_consumer_holds_the_implementation(self):
        self.install("--component", "library")
        self.check_consumer(OWN_IMPLEMENTATION="ON")


class FindPackage(ProjectCase):
    def setUp(self):
        super().setUp()
        self.install("--component", "library")

    def test_the_core_needs_only_eigen(self):
        request = f"{VERSION[0]}.{VERSION[1]};REQUIRED;OPTIONAL_COMPONENTS;onnx;describe"
        output = self.configure("light", REQUEST=request, **hidden("ONNX", "Protobuf", "nlohmann_json"))
        self.assertIn(f"version {'.'.join(VERSION)}, onnx FALSE, describe FALSE", output)
        self.compile()
        self.assertEqual(self.call(self.build / "light"), ".".join(VERSION))

    def test_every_later_release_is_accepted(self):
        file = self.folder / "opmap/share/cmake/opmap/opmap-config-version.cmake"
        file.write_text(file.read_text().replace(".".join(VERSION), "70.3.0"))
        self.assertIn("version 70.3.0", self.configure("light", REQUEST="0.1;REQUIRED"))

    def test_what_is_missing_is_named(self):
        for request, package, words in [
            ("REQUIRED", "Eigen3", "opmap::opmap needs Eigen"),
            ("REQUIRED;onnx", "Protobuf", "opmap::onnx needs protobuf"),
            ("REQUIRED;onnx", "ONNX", "opmap::onnx needs ONNX"),
            ("REQUIRED;describe", "nlohmann_json", "opmap::describe needs nlohmann/json"),
            ("REQUIRED;onxx", "", "opmap has no component 'onxx'"),
            (f"{VERSION[0]}.{int(VERSION[1]) + 1};REQUIRED", "", f"version: {'.'.join(VERSION)}"),
        ]:
            with self.subTest(words):
                output = self.configure("light", succeeds=False, REQUEST=request, **hidden(package))
                self.assertIn(words, output)
                self.call(CMAKE, "-U", "CMAKE_DISABLE_FIND_PACKAGE_*", "-DREQUEST=REQUIRED", self.build)

    def test_the_compiled_targets_hold_every_source_in_few_units(self):
        output = self.configure("light", REQUEST="REQUIRED;COMPONENTS;onnx;describe;ascend")
        self.assertIn("onnx TRUE, describe TRUE", output)
        commands = json.loads((self.build / "compile_commands.json").read_text())
        units = [Path(entry["file"]).read_text() for entry in commands if "-DOPMAP_COMPILED" in entry["command"]]
        sources = re.findall('#include "(.*)"', "".join(units))
        compiled = re.findall('#include "(.*)"', "".join(Path(source).read_text() for source in sources))
        headers = CHECKOUT / "include"
        self.assertCountEqual(compiled, [str(path.relative_to(headers)) for path in headers.rglob("*_impl.hpp")])
        self.assertLessEqual(len([unit for unit in units if "opmap_sources/ascend/" not in unit]), 8)


class Subdirectory(ProjectCase):
    def test_nothing_leaks(self):
        self.configure("parent", CHECKOUT=CHECKOUT)
        before, after = (set((self.build / name).read_text().splitlines()) for name in ("before.txt", "after.txt"))
        made_by_every_project = {"opmap_SOURCE_DIR", "opmap_BINARY_DIR", "opmap_IS_TOP_LEVEL"}
        self.assertEqual({line.split("=")[0] for line in before ^ after}, made_by_every_project)

        added = (self.build / "added.txt").read_text()
        self.assertEqual(added, "opmap_compiled;opmap_onnx_compiled;opmap_describe_compiled;opmap_ascend_compiled")
        self.assertIn("Total Tests: 0", self.call(CACHE["CMAKE_CTEST_COMMAND"], "--test-dir", self.build, "-N"))
        self.compile()
        self.assertEqual(list(self.build.rglob("*.o")), [])
        self.call(CMAKE, "--install", self.build, "--prefix", "installed")
        self.assertFalse((self.folder / "installed").exists())

        commands = [entry["command"] for entry in json.loads((self.build / "compile_commands.json").read_text())]
        plain, linked = (next(line for line in commands if f"/{name}.dir/" in line) for name in ("without", "with"))
        self.assertNotIn("-isystem", plain)
        added_flags = {word for word in set(linked.split()) - set(plain.split()) if word[0] == "-"}
        self.assertLessEqual(added_flags, {"-isystem", "-std=gnu++20"})

    def test_a_parent_that_wants_only_the_core_needs_no_onnx(self):
        without = hidden("ONNX", "Protobuf", "nlohmann_json")
        self.assertIn("opmap::onnx needs protobuf", self.configure("bare_parent", CHECKOUT=CHECKOUT, **without))
        self.configure("bare_parent", succeeds=False, CHECKOUT=CHECKOUT, OPMAP_WITH_ONNX="ON", **without)

    def test_the_parent_may_ask_for_the_install_rules(self):
        self.configure("parent", CHECKOUT=CHECKOUT, OPMAP_INSTALL="ON")
        self.call(CMAKE, "--install", self.build, "--prefix", "opmap")
        shutil.rmtree(self.build)
        self.assertIn("onnx TRUE", self.configure("light", REQUEST="REQUIRED;onnx"))


class OwnOnnx(ProjectCase):
    def test_the_parents_targets_and_namespace_are_used(self):
        tools = {"PROTOC": CACHE["OPMAP_PROTOC"], "PROTO": CACHE["OPMAP_ONNX_PROTO"]}
        output = self.configure("own_onnx", CHECKOUT=CHECKOUT, **tools)
        self.assertIn("opmap::onnx links opmap::opmap;protobuf::libprotobuf-lite;onnx_proto.", output)
        self.assertNotIn("ONNX_DIR", (self.build / "CMakeCache.txt").read_text())
        self.compile()
        self.assertEqual(self.call(self.build / "copy", MODEL, "copy.onnx"), "1 3 32 32")


if __name__ == "__main__":
    unittest.main()
