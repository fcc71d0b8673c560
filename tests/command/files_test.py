"""No command loses, replaces or mixes up a file, and no failure is silent."""

import json
import resource
import shutil
import subprocess
import unittest

import numpy as np
import onnx
from harness import OPMAP, CommandCase
from onnx import numpy_helper

CHAIN = "(float[2,2] x) => (float[2,2] y) { a = MatMul(x, x) [mid] b = Erf(a) c = MatMul(b, x) [last] y = Tanh(c) }"


class FilesTest(CommandCase):
    def setUp(self):
        super().setUp()
        self.source = self.model(CHAIN)

    def files(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}

    def refuses(self, cause, *words):
        before = self.files()
        self.assertIn(cause, self.opmap(*words, status=2).stderr)
        self.assertEqual(self.files(), before)

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps({"format": 1, **content}))
        return path

    def weighted(self, name, op, value):
        model = onnx.load(self.model(f"(float[512] x) => (float[512] y) {{ y = {op}(x, w) }}"))
        model.graph.initializer.append(numpy_helper.from_array(np.arange(value, value + 512, dtype="f4"), "w"))
        onnx.save(model, self.folder / name, save_as_external_data=True, location=f"{name}.data")
        return self.folder / name

    def op_and_weight(self, path):
        graph = onnx.load(path).graph
        return graph.node[0].op_type, numpy_helper.to_array(graph.initializer[0])[0]

    def test_a_case_replaces_neither_a_model_nor_its_own_source(self):
        case = self.folder / "case"
        for node in "mid", "last":
            self.opmap("extract", self.source, "--node", node, "-o", case)
        self.refuses("reads it", "extract", case / "model.onnx", "--node", "last", "-o", case / "../case")
        self.refuses("reads it", "verify", case / "model.onnx", self.source, "--case", case)
        self.refuses("did not write", "run", case / "model.onnx", "-o", case / "test_data_set_0")
        shutil.copy(self.source, case / "model.onnx")
        self.refuses("did not write", "extract", self.source, "--node", "last", "-o", case)
        self.refuses("did not write", "convert", self.source, "-o", self.out, "--verify", "--case", case)

    def test_the_default_case_spares_a_model(self):
        mine = self.write("out.case/model.onnx", "mine")
        source = self.model("(float[512] x) => (float[512] y) { y = Softplus(x) }")
        words = "convert", source, "-o", self.out, "--target", "core", "--verify"
        self.assertIn("its case is not written", self.opmap(*words, "--max-abs-error", "0", status=1).stderr)
        self.assertEqual(mine.read_text(), "mine")
        self.opmap(*words)

    def test_a_case_does_not_follow_a_linked_data_set(self):
        self.write("elsewhere/notes.txt", "mine")
        (self.folder / "case").mkdir()
        (self.folder / "case/test_data_set_0").symlink_to("../elsewhere")
        self.refuses("test_data_set_0", "extract", self.source, "--node", "last", "-o", self.folder / "case")

    def test_run_replaces_all_its_own_outputs_and_no_others(self):
        results = self.folder / "results"
        self.opmap("run", self.model("(float x) => (float y, float z) { y = Neg(x) z = Abs(x) }"), "-o", results)
        self.opmap("run", self.model(CHAIN), "-o", results)
        self.assertEqual([path.name for path in results.glob("*.pb")], ["output_0.pb"])
        self.write("results/output_0.pb", "expected")
        self.refuses("did not write", "run", self.source, "-o", results)

    def test_parts_replace_all_older_parts_and_nothing_else(self):
        parts = self.folder / "parts"
        words = "-o", self.out, "--fallback", "--parts", parts, "--target"
        npu = self.write("npu.json", {"ops": ["MatMul"]})
        self.opmap("convert", self.source, *words, npu, "--report", parts / "report.json")
        self.opmap("convert", self.source, *words, "onnx")
        self.assertEqual([path.name for path in parts.glob("*.onnx")], ["0_device.onnx"])
        self.refuses("reads it", "convert", parts / "0_device.onnx", *words, npu)
        self.refuses("another output", "convert", self.source, *words, npu, "--report", parts / "parts.json")
        self.write("parts/1_host.onnx", "mine")
        self.refuses("did not write", "convert", self.source, *words, npu)

    def test_no_output_replaces_an_input_however_it_is_spelled(self):
        base = self.write("base.json", {"extends": "core"})
        profile = self.write("npu.json", {"extends": "base.json"})
        description = self.write("ops/odd.json", "{}")
        sample = self.write("samples/first/x.npy", "")
        (self.folder / "here").symlink_to(".")
        convert = "convert", self.source, "--target", profile, "-o"
        for report in profile, base, self.folder / "here/npu.json":
            self.refuses("reads it", *convert, self.out, "--report", report)
        self.refuses("reads it", *convert, profile)
        self.refuses("reads it", *convert, self.out, "--ops", description.parent, "--report", description)
        self.refuses("reads it", *convert, sample, "--verify", "--inputs", self.folder / "samples")
        self.refuses("another output", *convert, self.folder / "r.json", "--report", self.folder / "here/r.json")

    def test_outputs_are_checked_before_the_work(self):
        absent, nowhere = self.folder / "absent.onnx", self.folder / "nowhere/r.json"
        self.refuses("no folder", "convert", absent, "-o", nowhere)
        self.refuses("no folder", "convert", self.source, "-o", self.out, "--report", nowhere)
        self.refuses("Not a directory", "convert", self.source, "-o", self.out, "--fallback", "--parts", self.source)
        self.refuses("Not a directory", "run", absent, "-o", self.source / "results")

    def test_a_failed_run_leaves_no_older_report(self):
        for report in self.folder / "r.json", self.folder / "r.html":
            words = "convert", self.source, "-o", self.out, "--verify", "--report", report
            self.opmap(*words)
            self.opmap(*words, "--frobnicate", status=2)
            self.assertFalse(report.exists())
            self.opmap(*words)
            self.opmap(*words, "--target", "npux", status=2)
            self.assertIn("there is no target", report.read_text())
            self.assertNotRegex(report.read_text(), '"verification"|Verified')
            report.write_text("no report")
            self.refuses("npux", *words, "--target", "npux")

    def test_a_full_standard_output_is_a_failure(self):
        for words in ["targets"], ["--help"], ["inspect", self.source], ["convert", self.source, "-o", self.out]:
            with open("/dev/full", "w") as full:
                done = subprocess.run([OPMAP, *words], stdout=full, stderr=subprocess.PIPE, text=True, check=False)
            self.assertEqual((done.returncode, done.stderr), (2, "opmap: cannot write to standard output\n"))

    def test_a_description_is_not_written_through_a_link(self):
        (self.folder / "x.Odd.json").symlink_to("elsewhere")
        self.opmap("op", "new", self.model("(float x) => (float y) { y = x.Odd(x) }"), "-o", self.folder, status=1)
        self.assertFalse((self.folder / "elsewhere").exists())

    def test_a_renamed_result_keeps_its_weights(self):
        a, b = self.weighted("a.onnx", "Add", 1), self.weighted("b.onnx", "Mul", 2)
        self.assertEqual(self.opmap("convert", a, "-o", self.out).stderr, "")
        first = self.out.rename(self.folder / "first.onnx")
        self.assertIn("out.onnx.1.data", self.opmap("convert", b, "-o", self.out).stderr)
        self.assertEqual([self.op_and_weight(first), self.op_and_weight(self.out)], [("Add", 1), ("Mul", 2)])
        self.refuses("keeps its weights there", "convert", a, "-o", self.folder / "b.onnx.data")

    def test_weights_are_known_under_any_name(self):
        model = onnx.load(self.weighted("a.onnx", "Add", 1))
        onnx.save(model, self.folder / "b.onnx", save_as_external_data=True, location="weights.onnx")
        self.refuses("keeps its weights there", "convert", self.source, "-o", self.folder / "weights.onnx")

    def test_the_external_data_of_a_sample_is_an_input(self):
        data = self.write("samples/x.bin", "0123456789abcdef")
        sample = onnx.TensorProto(name="x", data_type=onnx.TensorProto.FLOAT, dims=[2, 2], data_location="EXTERNAL")
        sample.external_data.add(key="location", value="x.bin")
        (data.parent / "input_0.pb").write_bytes(sample.SerializeToString())
        self.refuses("reads it", "convert", self.source, "-o", data, "--verify", "--inputs", data.parent)

    def test_two_conversions_to_one_output_leave_one_whole_result(self):
        sources = self.weighted("a.onnx", "Add", 1), self.weighted("b.onnx", "Mul", 2)
        for _ in range(30):
            runs = [subprocess.Popen([OPMAP, "convert", s, "-o", self.out], stdout=subprocess.DEVNULL) for s in sources]
            self.assertEqual([run.wait() for run in runs], [0, 0])
            self.assertIn(self.op_and_weight(self.out), [("Add", 1), ("Mul", 2)])
        self.assertEqual(len(list(self.folder.glob("out.*"))), 2)

    def test_a_lack_of_memory_is_an_error(self):
        model = onnx.load(self.model("(float[1,4096] x) => (float[1,4096] y) { t = Neg(w) y = MatMul(x, t) }"))
        weight = model.graph.initializer.add(name="w", data_type=1, dims=[4096, 4096], data_location="EXTERNAL")
        weight.external_data.add(key="location", value="w.bin")
        self.source.write_bytes(model.SerializeToString())
        with open(self.folder / "w.bin", "wb") as file:
            file.truncate(2**26)
        done = subprocess.run(
            [OPMAP, "convert", self.source, "-o", self.out, "--verify"],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**25, 2**25)),
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertEqual((done.returncode, done.stderr), (1, "opmap: out of memory\n"))

    def test_annotations_keep_their_tensors_and_follow_their_values(self):
        def annotate(model):
            for value, scale in {"x": 1, "b": 2, "dead": 3, "y": 4}.items():
                model.graph.initializer.append(numpy_helper.from_array(np.float32(scale), f"scale{scale}"))
                note = model.graph.quantization_annotation.add(tensor_name=value)
                note.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value=f"scale{scale}")

        text = "(float[2] x) => (float[2] y) { a = Sin(x) b = Identity(a) dead = Cos(x) c = Exp(b) y = Identity(c) }"
        for source in self.model(text, annotate), self.out:
            self.opmap("convert", source, "-o", self.out)
            graph = self.result().graph
            scales = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
            notes = graph.quantization_annotation
            found = {note.tensor_name: scales[note.quant_parameter_tensor_names[0].value] for note in notes}
            self.assertEqual((found, len(scales)), ({"x": 1, "a": 2, "y": 4}, 3))


if __name__ == "__main__":
    unittest.main()
