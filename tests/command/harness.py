"""What the tests of the command share. Each file is run as: NAME_test.py OPMAP"""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import onnx

# ONNX Runtime and OpenVINO send usage reports unless they are told otherwise.
os.environ.update(ORT_DISABLE_TELEMETRY="1", OPENVINO_TELEMETRY_OPTOUT="1")

OPMAP = sys.argv.pop(1)
CLASSIFIER = Path(__file__).parents[2] / "examples/models/classifier.onnx"


class CommandCase(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.out = self.folder / "out.onnx"

    def opmap(self, *words, status=0):
        done = subprocess.run([OPMAP, *map(str, words)], capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, status, done.stderr)
        return done

    def model(self, text, edit=lambda model: None):
        model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17, "x": 1]> main {text}')
        edit(model)
        onnx.save(model, self.folder / "in.onnx")
        return self.folder / "in.onnx"

    def result(self):
        onnx.checker.check_model(self.out, full_check=True)
        return onnx.load(self.out)
