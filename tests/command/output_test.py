"""JSON after a failure, the progress line, and the page of a report."""

import contextlib
import json
import os
import pty
import re
import resource
import subprocess
import unittest

from harness import OPMAP, CommandCase

SINE = "(float[2] x) => (float[2] y) { [wave] y = Sin(x) }"
ENDLESS = """(float[2] x) => (float[2] y) <bool go = {1}> { y = Loop(, go, x) <body =
    b (int64 i, bool c, float[2] v) => (bool on, float[2] next) { on = Identity(c)  next = Neg(v) }> }"""


class JsonTest(CommandCase):
    def error(self, *words, status):
        done = self.opmap(*words, "--json", status=status)
        found = json.loads(done.stdout)
        self.assertEqual(found["format"], 1)
        self.assertIn(found["error"]["message"], done.stderr)
        return found

    def test_every_subcommand_tells_of_a_bad_option_and_of_a_missing_file(self):
        absent = self.folder / "absent"
        for words in (
            ["convert", absent, "-o", self.out],
            ["inspect", absent],
            ["targets", absent],
            ["run", absent],
            ["verify", absent, absent],
            ["extract", absent, "--node", "n", "-o", self.folder / "case"],
            ["op", "new", absent],
            ["op", "check", absent],
            ["op", "test", absent],
            ["op", "import", absent, "-o", self.folder / "ops"],
        ):
            with self.subTest(words[:2]):
                self.assertEqual(self.error(*words, status=2)["error"]["kind"], "invalid")
                self.assertEqual(self.error(*words, "--frobnicate", status=2)["error"]["kind"], "usage")

    def test_a_refusal_and_a_fault_keep_their_findings(self):
        other = self.model(SINE.replace("Sin", "Cos")).rename(self.folder / "other.onnx")
        found = self.error("verify", self.model(SINE), other, status=1)
        self.assertEqual((found["error"]["kind"], found["verification"]["passed"]), ("unsupported", False))
        found = self.error("convert", self.model(SINE), "-o", self.out, "--target", "npu", status=1)
        self.assertEqual((found["converts"], found["refusals"][0]["nodes"]), (False, ["Sin 'wave'"]))

    def test_a_success_has_no_error(self):
        self.assertNotIn("error", json.loads(self.opmap("convert", self.model(SINE), "-o", self.out, "--json").stdout))

    def test_out_of_memory(self):
        source = self.model("(float[1] x) => (float[?] y) <int64[1] n = {200000000}> { y = Expand(x, n) }")
        done = subprocess.run(
            [OPMAP, "run", source, "--json"],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (300 << 20, 300 << 20)),
            capture_output=True,
            check=False,
        )
        self.assertEqual((done.returncode, json.loads(done.stdout)["error"]["kind"]), (1, "out_of_memory"))

    def test_a_report_tells_of_a_failure_and_gives_way_to_the_next(self):
        report = self.folder / "report.json"
        for name in "first", "second":
            self.opmap("convert", self.folder / name, "-o", self.out, "--report", report, status=2)
            self.assertIn(name, json.loads(report.read_text())["error"]["message"])


class ProgressTest(CommandCase):
    def on_a_terminal(self, *words, until="\n"):
        """What the command writes to standard error, up to its end, a match of `until`, or 30 redrawings."""
        main, terminal = pty.openpty()
        environment = os.environ | {"TERM": "xterm"}
        said = ""
        with subprocess.Popen([OPMAP, *words], stdout=subprocess.DEVNULL, stderr=terminal, env=environment) as child:
            os.close(terminal)
            with contextlib.suppress(OSError):  # A terminal ends its text with an error.
                while said.count("\r") < 30 and not re.search(until, said) and (piece := os.read(main, 1 << 16)):
                    said += piece.decode()
            child.kill()
        os.close(main)
        return said

    def test_a_long_run_shows_its_stage(self):
        source, endless = self.model(ENDLESS), ["--max-loop-trips", "100000000"]
        for words, stage in (
            (["run", source], "run"),
            (["verify", source, source], "verify"),
            (["extract", source, "--to", "y", "-o", self.folder / "case"], "extract"),
        ):
            line = rf"\r\x1b\[K\[\d+\.\d s\] {stage}"
            self.assertRegex(self.on_a_terminal(*words, *endless, until=line), line)

    def test_a_run_that_has_no_stage_shows_nothing(self):
        self.assertEqual(self.on_a_terminal("targets", "core"), "")


class PageTest(CommandCase):
    def page(self, source, ops, *options, status=0):
        profile, report = self.folder / "npu.json", self.folder / "report.html"
        profile.write_text(json.dumps({"format": 1, "ops": ops}))
        self.opmap("convert", source, "-o", self.out, "--target", profile, "--report", report, *options, status=status)
        return report.read_text().split("</style>")[1]

    def test_there_is_one_verdict_and_its_colour_follows_the_device(self):
        source = self.model("(float[8,8] x) => (float[8,8] y) { a = MatMul(x, x) y = Erf(a) }")
        for ops, tone, share, nodes in (
            (["MatMul", "Erf"], "good", "100%", 2),
            (["MatMul"], "mixed", "94.1%", 1),  # 1024 of 1024 + 64
            (["Sin"], "bad", "0%", 0),
        ):
            page = self.page(source, ops, "--fallback", "--verify")
            self.assertEqual(re.findall(r"<header class=(\w+)", page), [tone])
            self.assertIn(f"FLOPs on the device</small>\n<b>{share}<", page)
            self.assertIn(f">{nodes} of 2 nodes<", page)

    def test_a_problem_node_is_drawn_among_its_neighbours(self):
        def rename(model):
            model.graph.node[1].name = "</svg><b>"

        source = self.model(
            "(float[2] x) => (float[2] y) { [far] a = Sin(x) b = Sin(a) [near] c = Sin(b) [odd] d = Erf(c) "
            "[after] y = Sin(d) }",
            rename,
        )
        [drawing] = re.findall(r"(?s)<figure class='graph.*?</figure>", self.page(source, ["Sin"], status=1))
        names = re.findall(r"y='28'>(.*?)</text>", drawing)
        self.assertEqual(names, ["&#60;/svg&#62;&#60;b&#62;", "near", "odd", "after", "y"])

    def test_the_drawings_of_a_large_model_are_bounded_and_every_node_is_listed(self):
        layers = " ".join(f"v{k + 1} = Erf(v{k})" for k in range(300))
        page = self.page(self.model(f"(float[2] v0) => (float[2] v300) {{ {layers} }}"), ["Sin"], status=1)
        self.assertEqual(page.count("<figure class='graph"), 100)
        self.assertEqual(len(re.findall(r"class=name>Erf &#39;v\d+&#39;", page)), 300)


if __name__ == "__main__":
    unittest.main()
