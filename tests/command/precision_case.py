"""What the tests of --precision share."""

import collections
import json

import numpy as np
import onnx
import onnxruntime as ort
from harness import CommandCase
from onnx import numpy_helper

# Two layers give a duration, and with it the length of some noise.
SPEECH = """(float[4,32] x) => (float[n,32] y) <float ten = {10}, int64[1] width = {32}> {
    a = MatMul(x, u)  t = Tanh(a)  b = MatMul(t, v)  e = Abs(b)  s = Mul(e, ten)  frames = Ceil(s)
    total = ReduceSum<keepdims=0>(frames)  whole = Cast<to=7>(total)  axis = Constant<value=int64[1] {0}>()
    length = Unsqueeze(whole, axis)  shape = Concat<axis=0>(length, width)  blank = ConstantOfShape(shape)
    noise = RandomNormalLike(blank)  y = MatMul(noise, w) }"""


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def all_nodes(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from all_nodes(attribute.g)


def distance(got, expected):
    return np.linalg.norm(got.astype(float) - expected) / np.linalg.norm(expected.astype(float))


class PrecisionCase(CommandCase):
    def source(self, text, opset=17, **weights):
        def edit(model):
            model.opset_import[0].version = opset
            model.graph.initializer.extend(numpy_helper.from_array(np.asarray(w), name) for name, w in weights.items())

        self.original = self.model(text, edit)

    def profile(self, ops, **more):
        (self.folder / "target.json").write_text(json.dumps({"format": 1, "ops": ops, **more}))
        return "--target", self.folder / "target.json"

    def samples(self, *sets, name="samples"):
        for k, feeds in enumerate(sets):
            (self.folder / name / str(k)).mkdir(parents=True, exist_ok=True)
            for key, array in feeds.items():
                np.save(self.folder / name / str(k) / f"{key}.npy", array)
        return "--calibration", self.folder / name

    def convert(self, *words):
        self.report = json.loads(self.opmap("convert", self.original, "-o", self.out, "--json", *words).stdout)
        self.assertEqual(self.report["assumptions"], [])
        self.ops = collections.Counter(node.op_type for node in all_nodes(self.result().graph))
        self.weights = {each.name: numpy_helper.to_array(each) for each in self.result().graph.initializer}

    def refusal(self, *words, status=1):
        self.out.unlink(missing_ok=True)
        said = self.opmap("convert", self.original, "-o", self.out, *words, status=status).stderr
        self.assertFalse(self.out.exists())
        return said

    def kept(self):
        return {each["node"].split()[0]: each["reason"] for each in self.report["kept_wide"]}

    def measured(self):
        """The samples behind each measured error: how many, whether held out, and whether generated."""
        return [(each["samples"], each["held_out"], each["generated"]) for each in self.report["output_errors"]]

    def in_runtime(self, model, feeds):
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.log_severity_level = 3
        return ort.InferenceSession(str(model), options).run(None, feeds)[0]

    def evaluated(self, **feeds):
        """The first output in opmap's evaluator, which rounds every result to its dtype."""
        self.opmap("run", self.out, "--inputs", self.samples(feeds, name="run")[1] / "0", "-o", self.folder / "got")
        return numpy_helper.to_array(onnx.load_tensor(str(self.folder / "got/output_0.pb")))

    def error(self, **feeds):
        """Of the first output, in ONNX Runtime and in opmap's evaluator."""
        expected = self.in_runtime(self.original, feeds)
        errors = [distance(got, expected) for got in (self.evaluated(**feeds), self.in_runtime(self.out, feeds))]
        return float(np.max(errors))
