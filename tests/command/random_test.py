"""Random graphs convert to what ONNX Runtime computes from the original, and so do those that once did not."""

import json
import subprocess
import sys
import unittest
from pathlib import Path

import onnxruntime
from harness import OPMAP, CommandCase

RUNNER = Path(__file__).parents[1] / "random"

# Stands in for a faulty opmap: it converts, and then turns each Add into a Sub.
FAULTY = f"""#!{sys.executable}
import subprocess, sys
status = subprocess.call([{OPMAP!r}, *sys.argv[1:]])
if sys.argv[1] == "convert" and status == 0:
    with open(sys.argv[4], "r+b") as file:
        model = file.read().replace(b"Add", b"Sub")
        file.seek(0)
        file.write(model)
sys.exit(status)
"""
CHAIN = """# option: --no-simplify
# inputs: {"x": [[2], [1.5, -2]]}
<ir_version: 8, opset_import: ["": 17]>
main (float[2] x) => (float[2] y, float[2] z) { a = Sin(x) b = Exp(a) c = Add(b, x) y = Tanh(c) z = Neg(a) }
"""


class RandomGraphs(CommandCase):
    def tally(self, *words, status=0):
        line = [sys.executable, "-B", RUNNER, *map(str, words)]
        done = subprocess.run(line, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return json.loads(done.stdout.splitlines()[-1])

    def test_seeded_graphs(self):
        self.assertGreater(self.tally(OPMAP, "--seeds", 0, 300)["right"], 260)

    def test_graphs_that_once_failed(self):
        cases = sorted((RUNNER / "found").glob("*.txt"))
        verdicts = self.tally(OPMAP, *cases)
        overhanging_averages = verdicts.pop("runtime errs on the original", 0)
        self.assertEqual(overhanging_averages, onnxruntime.__version__.startswith("1.26."))
        self.assertEqual(verdicts, {"right": len(cases) - overhanging_averages})

    def test_a_fault_is_seen_and_shrunk(self):
        faulty, case = self.folder / "faulty", self.folder / "chain.txt"
        faulty.write_text(FAULTY)
        faulty.chmod(0o755)
        case.write_text(CHAIN)
        self.assertEqual(self.tally(faulty, case, "--save", self.folder / "saved", status=1), {"WRONG": 1})
        shrunk = self.folder / "saved/chain.txt"
        self.assertRegex(shrunk.read_text(), r"\{\s+c = Add \(b, x\)\s+\}")
        self.assertEqual(self.tally(OPMAP, shrunk), {"right": 1})


if __name__ == "__main__":
    unittest.main()
