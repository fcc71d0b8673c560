"""The calls of the installed package."""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import unittest
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import opmap
from ai_edge_litert.interpreter import Interpreter

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((2, 3, 8, 8), np.float32)
WEIGHTS = {"w": RANDOM.standard_normal((4, 3, 3, 3), np.float32), "b": RANDOM.standard_normal(4, np.float32)}


def parse(text, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17, "com.microsoft": 1, "acme": 1]> g {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(w, name) for name, w in weights.items())
    return model


def ops_in(model):
    return [node.op_type for node in model.graph.node]


def in_runtime(model, feeds):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)


NETWORK = parse("(float[n,3,8,8] x) => (float[n,4,6,6] y) { i = Identity(x) c = Conv(i, w, b) y = Relu(c) }", **WEIGHTS)
[Y] = in_runtime(NETWORK, {"x": X})


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))


class Converting(Case):
    def test_a_model_is_a_proto_bytes_or_a_path(self):
        onnx.save(NETWORK, self.folder / "-model é.onnx")
        for model in NETWORK, NETWORK.SerializeToString(), self.folder / "-model é.onnx":
            result = opmap.convert(model, target="core", verify=True, engine="onnxruntime")
            self.assertEqual(ops_in(result.model), ["Conv", "Max"])
            self.assertTrue(result.report["verification"]["passed"])
            np.testing.assert_allclose(in_runtime(result.model, {"x": X})[0], Y, atol=1e-5)
            result.save(self.folder / "out.onnx")
            self.assertEqual(onnx.load(self.folder / "out.onnx"), result.model)
        self.assertEqual(ops_in(opmap.simplify(NETWORK)), ["Conv", "Relu"])

    def test_large_weights_cross_like_small_ones(self):
        weights = {name: RANDOM.standard_normal((256, 128), np.float32) for name in "uv"}
        text = "(float[1,256] x) => (float[1,256] y) { h = MatMul(x, u) r = Relu(h) t = Transpose(v) y = MatMul(r, t) }"
        model = parse(text, **weights)
        model.doc_string, model.graph.doc_string, model.graph.initializer[0].doc_string = "model", "graph", "tensor"
        newer_field, broken_doc_string = b"\xf8\x07\x01", {"model": b"\x32\x01\xff", "tensor": b"\x62\x01\xff"}
        for part, addition in (
            (lambda m: m, b""),
            (lambda m: m, newer_field),
            (lambda m: m, broken_doc_string["model"]),
            (lambda m: m.graph, newer_field),
            (lambda m: m.graph.initializer[0], newer_field),
            (lambda m: m.graph.initializer[0], broken_doc_string["tensor"]),
        ):
            changed = onnx.load_from_string(model.SerializeToString())
            part(changed).MergeFromString(addition)
            before = changed.SerializeToString()
            opmap.convert(before).save(self.folder / "out.onnx")
            self.assertEqual(opmap.simplify(changed), onnx.load(self.folder / "out.onnx"))
            self.assertEqual(changed.SerializeToString(), before)

        result = opmap.convert(model)
        model.graph.initializer[0].raw_data += bytes(4)
        np.testing.assert_array_equal(onnx.numpy_helper.to_array(result.model.graph.initializer[0]), weights["u"])
        with self.assertRaisesRegex(opmap.InvalidError, "tensor 'u': it needs 131072 bytes"):
            opmap.convert(model)

    def test_it_writes_a_tflite_file(self):
        opmap.convert(NETWORK, "litert", verify=True, engine="litert").save(self.folder / "out.tflite")
        runner = Interpreter(str(self.folder / "out.tflite")).get_signature_runner()
        np.testing.assert_allclose(runner(x=X)["y"], Y, atol=1e-5)

    def test_options_are_keywords(self):
        options = {"input_shape": {"x": (2, 3, 8, 8)}, "io_type": {"y": np.float16}, "opset": 13, "no_simplify": False}
        model = opmap.simplify(NETWORK, **options, input_range={"x": (-9, 9.5)}, assume=["all"])
        self.assertEqual(
            (model.opset_import[0].version, model.graph.input[0].type.tensor_type.shape.dim[0].dim_value), (13, 2)
        )
        self.assertEqual(in_runtime(model, {"x": X})[0].dtype, np.float16)
        with self.assertRaisesRegex(opmap.InvalidError, "--opsett"):
            opmap.simplify(NETWORK, opsett=13)

    def test_a_refusal_has_its_nodes(self):
        with self.assertRaises(opmap.RefusalError) as raised:
            opmap.convert(NETWORK, {"format": 1, "ops": ["Relu"]})
        error = pickle.loads(pickle.dumps(raised.exception))
        self.assertEqual(list(error.nodes), ["Conv 'c'"])
        self.assertIn("Conv 'c'", str(error))
        self.assertEqual(str(error).splitlines()[2].strip(), error.report["remedies"][0]["options"])
        self.assertEqual(
            [each["converts"] for each in opmap.inspect(NETWORK, ["core", {"format": 1, "ops": ["Relu"]}])["targets"]],
            [True, False],
        )

    def test_ops_are_described_by_dicts(self):
        model = parse("(float[2] x) => (float[2] y) { y = acme.Twice(x) }")
        twice = {
            "format": 1,
            "domain": "acme",
            "name": "Twice",
            "inputs": [{"name": "x"}],
            "outputs": [{"name": "y"}],
            "opset": 17,
            "decomposition": ["y = Add(x, x)"],
        }
        self.assertEqual(ops_in(opmap.simplify(model, target="core", ops=twice)), ["Add"])
        self.assertEqual(opmap.run(model, {"x": np.float32([1, 2])}, ops=[twice])["y"].tolist(), [2, 4])

    def test_bad_models_name_their_cause(self):
        copy = onnx.load_from_string(NETWORK.SerializeToString())
        onnx.save(copy, self.folder / "m.onnx", save_as_external_data=True, location="w.bin", size_threshold=0)
        for model, words in (
            (b"", "empty"),
            (b"PK\3\4" + bytes(40), "not an ONNX model"),
            (copy, "'w.bin'; load the model by its path"),
        ):
            with self.assertRaisesRegex(opmap.InvalidError, words):
                opmap.convert(model)
        with self.assertRaisesRegex(opmap.InvalidError, "reads it"):
            opmap.convert(self.folder / "m.onnx").save(self.folder / "w.bin")
        with self.assertRaises(TypeError):
            opmap.convert(3)


class Files(Case):
    def test_a_result_does_not_change_with_its_source(self):
        source = self.folder / "m.onnx"
        onnx.save(NETWORK, source)
        result = opmap.convert(source)
        with source.open("wb") as file:
            file.write(result.model.SerializeToString())
        np.testing.assert_allclose(in_runtime(onnx.load(source), {"x": X})[0], Y, atol=1e-5)

    def test_changed_external_data_is_noticed(self):
        copy = onnx.load_from_string(NETWORK.SerializeToString())
        onnx.save(copy, self.folder / "m.onnx", save_as_external_data=True, location="w.bin", size_threshold=0)
        result = opmap.convert(self.folder / "m.onnx")
        (self.folder / "w.bin").write_bytes(b"")
        for use in lambda: result.model, lambda: result.save(self.folder / "out.onnx"):
            with self.assertRaisesRegex(opmap.InvalidError, "w.bin' has changed"):
                use()

    def test_it_saves_after_files_and_folders_have_changed(self):
        with contextlib.chdir(self.folder):
            onnx.save(NETWORK, "m.onnx")
            np.save("x.npy", X)
            result = opmap.convert("m.onnx", precision="int8", calibration="x.npy")
            os.remove("x.npy")
        for name in "q.onnx", "q.onnx", "q.onnx", "m.onnx":
            result.save(self.folder / name)
            self.assertEqual(onnx.load(self.folder / name), result.model)


class Values(Case):
    def test_a_name_in_brackets_is_a_name(self):
        model = parse("(float[2] x) => (float[2] y) { a = Neg(x) b = Exp(a) y = Abs(b) }")
        model.graph.node[1].output[0] = model.graph.node[2].input[0] = "[a]"
        self.assertEqual(ops_in(opmap.simplify(model, output="[a]")), ["Neg", "Exp"])

    def test_what_no_word_can_hold_is_refused(self):
        for options in {"target": ""}, {"report": "a\0.json"}:
            with self.assertRaisesRegex(opmap.InvalidError, "empty value|NUL"):
                opmap.convert(NETWORK, **options)

    def test_arrays_come_in_any_byte_order_and_go_out_writable(self):
        y = opmap.run(NETWORK, {"x": X.astype(">f4")})["y"]
        y -= Y
        np.testing.assert_allclose(y, 0, atol=1e-5)
        with self.assertRaises(TypeError):
            opmap.run(NETWORK, iter([{"x": X}]))


class Precision(Case):
    def test_calibration_is_any_iterable_and_the_metric_a_function(self):
        samples = ({"x": row[None].astype(float)} for row in X)
        result = opmap.convert(NETWORK, precision="int8", calibration=samples, verify=True)
        self.assertIn("QuantizeLinear", ops_in(result.model))

        def differs(got, expected):
            return float(np.any(got[0] != expected[0]))

        with self.assertWarnsRegex(UserWarning, "no layer was quantized"):
            opmap.convert(NETWORK, precision="int8", calibration=X, metric=differs, max_error=0.5)
        with self.assertRaises(ZeroDivisionError):
            opmap.convert(NETWORK, precision="int8", calibration=X, metric=lambda got, expected: 1 / 0)

    def test_a_bad_sample_is_named(self):
        for samples, words in ([], "no sample"), ([{"x": X}, {"z": X}], r"'z' of '<calibration>\[1\]'"):
            with self.assertRaisesRegex(opmap.InvalidError, words):
                opmap.convert(NETWORK, precision="int8", calibration=samples)

    def test_quantized_ends_need_a_tflite_file(self):
        result = opmap.convert(
            NETWORK, "litert", precision="int8", calibration=X, io_type={"x": "int8"}, verify=True, engine="litert"
        )
        with self.assertRaisesRegex(opmap.InvalidError, "only a .tflite"):
            result.save(self.folder / "out.onnx")
        result.save(self.folder / "out.tflite")
        self.assertEqual(Interpreter(str(self.folder / "out.tflite")).get_input_details()[0]["dtype"], np.int8)


class Verifying(Case):
    def test_a_wrong_model_is_found(self):
        other = parse("(float[n,3,8,8] x) => (float[n,4,6,6] y) { c = Conv(x, w, b) y = Abs(c) }", **WEIGHTS)
        self.assertTrue(opmap.verify(NETWORK, opmap.simplify(NETWORK), inputs={"x": X})["verification"]["passed"])
        with self.assertRaises(opmap.VerificationError) as raised:
            opmap.verify(NETWORK, other, engine="onnxruntime")
        self.assertEqual(raised.exception.node, "y")

    def test_an_engine_that_errs_is_told_from_a_rule(self):
        def off_by_one(model, feeds):
            return [output + 1 for output in in_runtime(model, feeds)]

        with self.assertRaisesRegex(opmap.VerificationError, "look at the engine"):
            opmap.convert(NETWORK, verify=True, engine=off_by_one)

    def test_an_engine_runs_an_unknown_op(self):
        model = parse("(float[3,3] x) => (float[3,3] y) { i = Identity(x) v = com.microsoft.Inverse(i) y = Neg(v) }")
        with self.assertWarnsRegex(UserWarning, "Inverse"):
            result = opmap.convert(model, verify=True, engine="onnxruntime", inputs={"x": X[0, 0, :3, :3]})
        self.assertTrue(result.report["verification"]["passed"])

    def test_an_engine_may_treat_nan_in_its_own_way(self):
        model = parse("(float[1,3,8,8] x) => (float[1,3,7,7] y) { y = MaxPool<kernel_shape = [2, 2]>(x) }")
        for target, engine in (None, "onnxruntime"), ("litert", "litert"):
            self.assertTrue(opmap.convert(model, target, verify=True, engine=engine).report["verification"]["passed"])

    def test_an_engine_need_not_give_every_inner_value(self):
        model = parse("(float[9] x) => (float[9] y) { h = Cast<to = 16>(x) f = Cast<to = 1>(h) y = Exp(f) }")
        found = opmap.convert(model, verify=True, engine="onnxruntime").report["verification"]
        self.assertIn("gives only the outputs", " ".join(found["unchecked"]))
        with self.assertRaises(opmap.VerificationError):
            opmap.convert(model, verify=True, engine=lambda m, feeds: [y + 1 for y in in_runtime(m, feeds)])

    def test_litert_runs_only_its_own_results(self):
        with self.assertRaisesRegex(opmap.InvalidError, "only results for the target litert"):
            opmap.convert(NETWORK, verify=True, engine="litert")

    def test_the_command_has_engines(self):
        onnx.save(NETWORK, self.folder / "m.onnx")
        words = [Path(sys.executable).with_name("opmap"), "convert", "m.onnx", "-o", "m.tflite", "--verify", "--engine"]
        for engine, status, text in ("litert", 0, "verified"), ("tensorrt", 2, "no engine 'tensorrt'"):
            done = subprocess.run([*words, engine], cwd=self.folder, capture_output=True, text=True, check=False)
            self.assertEqual(done.returncode, status, done.stderr)
            self.assertIn(text, done.stdout + done.stderr)


class LongRuns(Case):
    ENDLESS = parse("""(float[2] x) => (float[2] y) <bool go = {1}> { y = Loop(, go, x) <body =
        b (int64 i, bool c, float[2] v) => (bool on, float[2] next) { on = Identity(c)  next = Neg(v) }> }""")

    def test_progress_tells_the_stages(self):
        stages = []
        opmap.convert(NETWORK, verify=True, progress=stages.append)
        self.assertLessEqual({"simplify", "legalize", "verify"}, set(stages))

    def test_another_thread_runs_and_can_interrupt(self):
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job starts with it ignored.
        has_started = threading.Event()
        threading.Thread(target=lambda: has_started.wait() and os.kill(os.getpid(), signal.SIGINT), daemon=True).start()
        with self.assertRaises(KeyboardInterrupt):
            opmap.run(self.ENDLESS, X[0, 0, 0, :2], max_loop_trips=10**15, progress=lambda stage: has_started.set())

    def test_python_exits_while_a_daemon_thread_runs(self):
        onnx.save(self.ENDLESS, self.folder / "m.onnx")
        program = """if True:
            import threading, opmap
            started = threading.Event()
            options = {"max_loop_trips": 10**15, "progress": lambda stage: started.set()}
            threading.Thread(target=lambda: opmap.run("m.onnx", **options), daemon=True).start()
            started.wait()"""
        subprocess.run([sys.executable, "-c", program], cwd=self.folder, check=True, timeout=60)


if __name__ == "__main__":
    unittest.main()
