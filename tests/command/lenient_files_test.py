"""Files that bend the specification or use withdrawn ops, and that ONNX Runtime runs."""

import itertools
import json
import unittest

import numpy as np
import onnx
from harness import CommandCase
from onnx import TensorProto, helper, numpy_helper

# isort: split
import onnxruntime

onnxruntime.set_default_logger_severity(4)
RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.normal(size=shape).astype("f4")


def f32(numbers):
    return np.array(numbers, "f4")


def run(path, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options).run(None, feeds)


class FileCase(CommandCase):
    def write(self, nodes, feeds, constants=None, opset=17, shapes=None):
        """A model of the output y, whose inputs have the feeds' types unless `shapes` names others."""
        header = f'<ir_version: 8, opset_import: ["": {opset}, "ai.onnx.ml": 3]>'
        model = onnx.parser.parse_model(f"{header} g () => () {{ {nodes} }}")
        for name, array in feeds.items():
            dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
            model.graph.input.append(helper.make_tensor_value_info(name, dtype, (shapes or {}).get(name, array.shape)))
        for name, array in (constants or {}).items():
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
        model.graph.output.add(name="y")
        onnx.save(model, self.folder / "in.onnx")
        return self.folder / "in.onnx"

    def convert(self, source, feeds, *options):
        """The op types of a result that computes what its source does."""
        self.opmap("convert", source, "-o", self.out, *options)
        for got, expected in zip(run(self.out, feeds), run(source, feeds), strict=True):
            np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-4, strict=True)
        return [node.op_type for node in self.result().graph.node]

    def profile(self, ops, base="onnx"):
        (self.folder / "engine.json").write_text(json.dumps({"format": 1, "extends": base, "ops": ops}))
        return self.folder / "engine.json"


class BentFilesTest(FileCase):
    def test_lists_of_one_become_scalars(self):
        loop = "y = Loop(a, t, x) <body = b (int64 i, bool c, float[3,4] v) => (bool d, float[3,4] u) { %s }>"
        for nodes, x, lists in (
            ("y = Clip(x, a, b)", f32(3), {"a": f32([0]), "b": f32([2])}),
            ("y = Range(x, a, b)", np.array(1), {"a": [7], "b": [2]}),
            ("p = Constant<value_ints = [1,0,0,2]>() y = Pad(x, p, a)", floats(3, 4), {"a": f32([[2]])}),
            ("y = CumSum(x, a)", floats(3, 4), {"a": [-1]}),
            ("y = Trilu(x, a)", floats(3, 4), {"a": [1]}),
            ("s = SplitToSequence(x) y = SequenceAt(s, a)", floats(3, 4), {"a": [1]}),
            ("t = Constant<value = bool {1}>()" + loop % "d = Identity(c) u = Sin(v)", floats(3, 4), {"a": [2]}),
        ):
            lists = {name: np.asarray(array) for name, array in lists.items()}
            for feeds, constants in ({"x": x}, lists), ({"x": x, **lists}, {}):
                with self.subTest(nodes=nodes, constants=list(constants)):
                    source = self.write(nodes, feeds, constants)
                    self.convert(source, feeds, "--no-simplify")
                    graph = self.result().graph
                    read = {name for node in graph.node if node.op_type != "Squeeze" for name in node.input}
                    self.assertFalse(read & set(feeds) - {"x"})
                    self.assertFalse([each for each in graph.initializer if each.name in lists and each.dims])
                    if constants or "Clip" in nodes:
                        self.convert(source, feeds, "--target", "core")

    def test_lists_of_one_quantize_a_whole_tensor(self):
        constants = {"s": f32([0.1]), "z": np.int8(1), "t": f32(0.1), "u": np.array([1], "i1")}
        for feeds in {"x": f32(0.7)}, {"x": floats(2, 3)}:
            source = self.write("q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, t, u)", feeds, constants)
            for options in ("--target", "core"), ("--opset", "10"):
                self.convert(source, feeds, *options)

    def test_scalars_become_lists(self):
        feeds = {"x": floats(3)}
        self.convert(self.write("y = Unsqueeze(x, a)", feeds, {"a": 1}), feeds, "--target", "core", "--opset", "11")

    def test_a_repeated_axis_counts_once(self):
        feeds = {"x": np.abs(floats(2, 1, 4))}
        for op in "Sum", "Mean", "Max", "Min", "Prod", "L1", "L2", "LogSum", "LogSumExp", "SumSquare":
            with self.subTest(op):
                source = self.write(f"y = Reduce{op}<keepdims = 0>(x, a)", feeds, {"a": [2, 0, -1]}, opset=18)
                self.convert(source, feeds, "--target", "core")
        source = self.write("b = Concat<axis = 0>(a, a) y = Squeeze(x, b)", feeds, {"a": [1]})
        self.convert(source, feeds, "--target", "core")

    def test_a_signal_may_lack_its_last_axis(self):
        feeds = {"x": floats(2, 40)}
        source = self.write('y = STFT(x, s, "", n)', feeds, {"s": 4, "n": 16}, shapes={"x": ["b", "t"]})
        self.assertEqual(self.convert(source, feeds), ["Unsqueeze", "STFT"])
        self.assertNotIn("STFT", self.convert(source, feeds, "--opset", "13"))

    def test_a_constant_may_be_stored_twice(self):
        feeds = {"x": floats(2)}
        source = self.write("w = Constant<value = float[2] {1, 2}>() y = Add(x, w)", feeds, {"w": f32([1, 2])})
        model = onnx.load(source)
        model.graph.initializer.append(model.graph.initializer[0])
        onnx.save(model, source)
        self.opmap("convert", source, "-o", self.out)
        np.testing.assert_array_equal(run(self.out, feeds)[0], feeds["x"] + f32([1, 2]))
        model.graph.initializer.append(numpy_helper.from_array(f32([1, 3]), "w"))
        onnx.save(model, source)
        self.assertIn("two different constants", self.opmap("convert", source, "-o", self.out, status=2).stderr)

    def test_parts_of_a_graph_are_merged(self):
        feeds = {"x": floats(2)}
        source = self.write("y = Add(x, w)", feeds)
        rest = onnx.ModelProto(graph=onnx.GraphProto(initializer=[numpy_helper.from_array(floats(2), "w")]))
        source.write_bytes(source.read_bytes() + rest.SerializeToString())
        self.assertEqual(self.convert(source, feeds), ["Add"])

    def test_the_default_domain_need_not_be_imported(self):
        feeds = {"x": floats(2, 3, 4)}
        source = self.write("y = Softmax(x)", feeds)
        model = onnx.load(source)
        del model.opset_import[0]
        onnx.save(model, source)
        self.convert(source, feeds)

    def test_listed_weights_get_a_hint(self):
        source = self.write("y = Add(x, w)", {"x": floats(2), "w": floats(2)}, {"w": floats(2)})
        self.assertIn("--freeze-initializers", self.opmap("convert", source, "-o", self.out).stderr)
        self.assertEqual(self.opmap("convert", source, "-o", self.out, "--freeze-initializers").stderr, "")


class ForeignOpsTest(FileCase):
    def test_withdrawn_ops_become_standard(self):
        feeds = {"x": floats(2, 2, 4, 5), "i": np.array([1])}
        constants = {"e": [-1], "a": [3], **{name: np.abs(floats(2, 4, 5)) for name in "sbmv"}}
        for node in (
            "Affine<alpha = 2.0, beta = 0.5>(x)",
            "Scale<scale = 3.0>(x)",
            "ImageScaler<scale = 0.5, bias = [1.0, -2.0]>(x)",
            "ScaledTanh<alpha = 2.0, beta = 0.5>(x)",
            "ParametricSoftplus<alpha = 2.0, beta = 3.0>(x)",
            "ThresholdedRelu<alpha = 0.25>(x)",
            "Crop<border = [1, 0, 2, 1]>(x)",
            "Crop<border = [2, 1, 0, 0], scale = [2, 3]>(x)",
            "DynamicSlice(x, i, e, a)",
            "MeanVarianceNormalization(x)",
            "MeanVarianceNormalization<across_channels = 1, normalize_variance = 0>(x)",
            "BatchNormalization<spatial = 0, epsilon = 0.1>(x, s, b, m, v)",
        ):
            source = self.write(f"y = {node}", feeds, constants, opset=8, shapes={"x": ["n", 2, "h", "w"]})
            for options in (), ("--target", "core", "--opset", "13", "--verify"):
                with self.subTest(node=node, options=options):
                    self.convert(source, feeds, *options)

    def test_an_unknown_form_of_a_withdrawn_op_stays(self):
        source = self.write("y = Scale<axis = 1>(x)", {"x": floats(2)}, opset=8)
        self.assertIn("no such op", self.opmap("convert", source, "-o", self.out, "--target", "core", status=1).stderr)

    def test_spatial_zero_with_statistics_for_each_channel(self):
        feeds, constants = {"x": floats(2, 3, 4)}, {name: np.abs(floats(3)) for name in "sbmv"}
        text = "y = BatchNormalization<spatial = %d>(x, s, b, m, v)"
        [expected] = run(self.write(text % 1, feeds, constants, opset=8), feeds)
        self.opmap("convert", self.write(text % 0, feeds, constants, opset=8), "-o", self.out, "--opset", "13")
        np.testing.assert_allclose(run(self.out, feeds)[0], expected, atol=1e-5)

    def test_a_plugin_in_the_default_domain(self):
        profile = self.profile({"::Boxes_TRT ::Mish": {"plugin": True}}, base="core")
        source = self.write("b = Boxes_TRT(x) y = Mish(b)", {"x": floats(2)}, opset=12)
        for opset in 11, 12, 17:
            self.opmap("convert", source, "-o", self.out, "--target", profile, "--opset", opset)
            self.assertEqual([node.op_type for node in onnx.load(self.out).graph.node], ["Boxes_TRT", "Mish"])
        refused = self.opmap("convert", source, "-o", self.out, "--target", profile, "--opset", 18, status=1)
        self.assertIn("a standard op of its name", refused.stderr)

    def test_a_model_can_be_cut_behind_each_ml_op(self):
        tree = """nodes_treeids = [0], nodes_nodeids = [0], nodes_featureids = [0], nodes_modes = ["LEAF"],
            nodes_values = [0.0], nodes_truenodeids = [0], nodes_falsenodeids = [0], #_treeids = [0], #_nodeids = [0],
            #_ids = [0], #_weights = [1.0]"""
        linear = "coefficients = [1.0, 2.0, 3.0, 4.0], intercepts = [0.0, 1.0]"
        feeds = {"x": floats(3, 2), "i": np.array([1, 0])}
        for results, node in (
            ("a", "Scaler<offset = [1.0], scale = [2.0]>(x)"),
            ("a", 'Normalizer<norm = "L1">(x)'),
            ("a", "Binarizer(x)"),
            ("a", "Imputer<imputed_value_int64s = [5]>(i)"),
            ("a", "ArrayFeatureExtractor(x, i)"),
            ("a", "FeatureVectorizer<inputdimensions = [2]>(x)"),
            ("a", "OneHotEncoder<cats_int64s = [0, 1]>(i)"),
            ("a", 'CategoryMapper<cats_int64s = [0], cats_strings = ["u"]>(i)'),
            ("a", "LabelEncoder<keys_int64s = [0], values_floats = [2.0]>(i)"),
            ("a", f"LinearRegressor<{linear}, targets = 2>(x)"),
            (
                "a",
                "SVMRegressor<coefficients=[1.0, 2.0], rho=[0.0], kernel_params=[0.0, 0.0, 0.0], n_supports=0>(x)",
            ),
            ("a", f"TreeEnsembleRegressor<{tree.replace('#', 'target')}, n_targets = 1>(x)"),
            ("a, b", f'LinearClassifier<{linear}, classlabels_strings = ["u", "v"]>(x)'),
            ("a, b", f"TreeEnsembleClassifier<{tree.replace('#', 'class')}, classlabels_int64s = [0, 1]>(x)"),
        ):
            with self.subTest(node):
                source = self.write(f"{results} = ai.onnx.ml.{node} y = Identity(x)", feeds)
                self.opmap("convert", source, "-o", self.out, *(f"--output={name}" for name in results.split(", ")))
                for declared, array in zip(self.result().graph.output, run(self.out, feeds), strict=True):
                    tensor = declared.type.tensor_type
                    self.assertEqual(tensor.elem_type, helper.np_dtype_to_tensor_dtype(array.dtype))
                    self.assertEqual(len(tensor.shape.dim), array.ndim)

    def test_a_dictionary_gives_the_dtype_of_its_values(self):
        source = self.model(
            """(map(int64, double) x) => (double[1,?] y) {
                a = ai.onnx.ml.DictVectorizer<int64_vocabulary = [1]>(x) y = Neg(a) }""",
            lambda model: model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 1)),
        )
        self.opmap("convert", source, "-o", self.out, "--output", "a")
        self.assertEqual(self.result().graph.output[0].type.tensor_type.elem_type, TensorProto.DOUBLE)


class ResizeModesTest(FileCase):
    TF = "tf_half_pixel_for_nn"

    def resize(self, mode, transform, rounding, feeds, target, dynamic=False):
        """`target` holds the scales if they are floats, and otherwise the sizes."""
        attributes = f'mode = "{mode}", coordinate_transformation_mode = "{transform}", nearest_mode = "{rounding}"'
        inputs = "x, none, t" if np.asarray(target).dtype == "f4" else "x, none, none, t"
        shapes = {"x": [1, 2, "h", "w"]} if dynamic else None
        return self.write(f"y = Resize<{attributes}>({inputs})", feeds, {"none": f32([]), "t": target}, 11, shapes)

    def only(self, transform, rounding):
        return self.profile(
            {"Resize": {"attributes": {"coordinate_transformation_mode": transform, "nearest_mode": rounding}}}
        )

    def test_tensorflows_mode_stays_only_where_it_is_known(self):
        feeds = {"x": floats(1, 2, 4, 5)}
        modes = ("nearest", "floor"), ("nearest", "ceil"), ("linear", "floor"), ("cubic", "floor")
        for (mode, rounding), dynamic in itertools.product(modes, (False, True)):
            with self.subTest(mode=mode, rounding=rounding, dynamic=dynamic):
                source = self.resize(mode, self.TF, rounding, feeds, [1, 2, 7, 5], dynamic)
                self.assertEqual(self.convert(source, feeds), ["Resize"])
                self.assertEqual(
                    self.convert(source, feeds, "--target", self.only(self.TF, rounding), "--opset", 13), ["Resize"]
                )
                self.assertNotIn("Resize", self.convert(source, feeds, "--target", "core", "--verify"))
                self.convert(source, feeds, "--opset", 13)
                self.assertNotIn(self.TF.encode(), self.out.read_bytes())

    def test_an_antialiased_axis_that_keeps_its_size_is_refused(self):
        nodes = 'y = Resize<mode = "linear", antialias = 1>(x, "", t)'
        source = self.write(nodes, {"x": floats(1, 2, 4, 3)}, {"t": f32([1, 1, 0.5, 1.2])}, 18)
        refused = self.opmap("convert", source, "-o", self.out, "--target", "core", status=1)
        self.assertIn("onnx-semantics", refused.stderr)

    def test_an_equal_mode_keeps_one_node(self):
        feeds, doubled = {"x": floats(1, 2, 4, 5)}, f32([1, 1, 2, 2])
        for mode, own, other, target, dynamic, is_equal in (
            ("linear", ("pytorch_half_pixel", "floor"), ("half_pixel", "ceil"), doubled, True, True),
            ("cubic", ("half_pixel", "floor"), ("pytorch_half_pixel", "floor"), [1, 2, 2, 3], True, True),
            ("linear", ("pytorch_half_pixel", "floor"), ("half_pixel", "floor"), [1, 2, 1, 3], False, False),
            ("linear", ("align_corners", "floor"), ("half_pixel", "floor"), doubled, False, False),
            ("nearest", ("half_pixel", "round_prefer_floor"), ("asymmetric", "floor"), doubled, True, True),
            ("nearest", ("half_pixel", "round_prefer_floor"), ("asymmetric", "floor"), [1, 2, 2, 5], False, True),
            ("nearest", ("half_pixel", "round_prefer_floor"), ("asymmetric", "floor"), [1, 2, 7, 5], False, False),
            ("nearest", ("align_corners", "round_prefer_ceil"), ("asymmetric", "floor"), doubled, False, True),
            ("nearest", ("align_corners", "floor"), ("asymmetric", "floor"), doubled, True, False),
            ("nearest", (self.TF, "floor"), ("half_pixel", "round_prefer_ceil"), doubled, True, True),
            ("nearest", (self.TF, "floor"), ("half_pixel", "round_prefer_ceil"), [1, 2, 7, 3], False, True),
        ):
            with self.subTest(mode=mode, own=own, other=other, target=target):
                source = self.resize(mode, *own, feeds, target, dynamic)
                self.assertEqual(self.convert(source, feeds, "--target", self.only(*other)) == ["Resize"], is_equal)

    def test_a_mode_whose_ties_depend_on_the_runtime_is_not_chosen(self):
        feeds = {"x": floats(1, 2, 20, 2)}
        source = self.resize("nearest", self.TF, "floor", feeds, [1, 2, 6, 2])
        self.assertEqual(
            self.convert(source, feeds, "--target", self.only("half_pixel", "round_prefer_ceil")), ["Gather"]
        )

    def test_an_equal_mode_reaches_an_older_opset(self):
        feeds = {"x": floats(1, 2, 4, 5)}
        source = self.resize("nearest", "half_pixel", "round_prefer_floor", feeds, f32([1, 1, 2, 3]))
        self.assertEqual(self.convert(source, feeds, "--opset", 9), ["Upsample"])


CONSTANTS = {"w": floats(4, 3, 3, 3), "zero": [0], "one": [1], "two": [2], "far": [2**63 - 1], "none": f32([])}


class StaticSizesTest(FileCase):
    def test_sizes_that_are_not_built_in_can_change(self):
        flat = "s = Shape<end = 1>(x) t = Concat<axis = 0>(s, k) y = Reshape(x, t)"
        for nodes, k, shape in (
            ("c = Conv<strides = [2, 2]>(x, w) p = MaxPool<kernel_shape = [1, 2]>(c) y = Relu(p)", 0, (2, 3, 9, 11)),
            ("y = Mul(x, k)", floats(3, 1, 1), (2, 3, 1, 5)),
            ("y = Resize(x, none, k)", f32([1, 1, 2, 2]), (1, 3, 4, 4)),
            ("y = Reshape(x, k)", [1, 3, -1], (1, 3, 5, 7)),
            ("y = Reshape(x, k)", [-1, 1, 18, 8], (4, 3, 6, 8)),
            (flat, [-1], (2, 3, 5, 7)),
            ("y = Slice(x, one, far, two, two)", 0, (1, 3, 9, 8)),
            ("y = Slice(x, zero, k, one)", [2], (2, 3, 9, 9)),
            ("y = Gather<axis = 2>(x, k)", -1, (1, 3, 9, 8)),
            ("y = MatMul(x, k)", floats(8, 2), (2, 3, 9, 8)),
        ):
            with self.subTest(nodes=nodes, shape=shape):
                feeds, constants = {"x": floats(*shape)}, {**CONSTANTS, "k": k}
                [expected] = run(self.write(nodes, feeds, constants), feeds)
                source = self.write(nodes, {"x": floats(1, 3, 6, 8)}, constants)
                onnx.save(onnx.shape_inference.infer_shapes(onnx.load(source), data_prop=True), source)
                self.opmap("convert", source, "-o", self.out, "--input-shape", "x=" + ",".join(map(str, shape)))
                np.testing.assert_allclose(run(self.out, feeds)[0], expected, atol=1e-5, strict=True)
                declared = self.result().graph.output[0].type.tensor_type.shape.dim
                self.assertEqual(tuple(size.dim_value for size in declared), expected.shape)

    def test_a_static_size_can_become_dynamic(self):
        source = self.model("(float[1,3] x) => (float[1,3] y) { y = Softmax(x) }")
        self.opmap("convert", source, "-o", self.out, "--input-shape", "x=n,3")
        self.assertEqual(self.result().graph.output[0].type.tensor_type.shape.dim[0].dim_param, "n")
        self.assertEqual(run(self.out, {"x": floats(5, 3)})[0].shape, (5, 3))

    def test_sizes_that_may_be_built_in_are_refused(self):
        branches = """then_branch = a () => (float[?,?,?,?] p) { p = Neg(x) },
            else_branch = b () => (float[?,?,?,?] q) { q = Abs(x) }"""
        for nodes, k, shape in (
            ("y = Reshape(x, k)", [1, 3, 48], "1,3,8,6"),
            ("y = Reshape(x, k)", [1, -1], "2,3,6,8"),
            ("y = Reshape(x, k)", [-1, 6, 8], "1,3,12,8"),
            ("y = Reshape(x, k)", [-1, 8], "1,3,6,16"),
            ('y = Resize(x, none, "", k)', [1, 3, 12, 16], "1,3,7,8"),
            ('g = GlobalAveragePool(x) y = Resize(g, none, "", k)', [1, 3, 6, 8], "1,3,7,8"),
            ("g = GlobalAveragePool(x) y = Expand(g, k)", [1, 3, 6, 8], "1,3,7,8"),
            ("g = GlobalAveragePool(x) y = Tile(g, k)", [1, 1, 6, 8], "1,3,7,8"),
            ("y = Slice(x, zero, k, two)", [6], "1,3,9,8"),
            ("y = Slice(x, k, far, two)", [3], "1,3,8,8"),
            ("y = Slice(x, zero, one, zero)", 0, "2,3,6,8"),
            ("y = Gather<axis = 2>(x, k)", 5, "1,3,9,8"),
            ("y = Gather(x, k)", 0, "2,3,6,8"),
            ("y = Add(x, k)", floats(6, 8), "1,3,1,8"),
            ("y = Expand(x, k)", [1, 3, 6, 8], "1,3,1,8"),
            ("y = LayerNormalization(x, k)", floats(8), "1,3,6,9"),
            ("y = AveragePool<kernel_shape = [6, 8]>(x)", 0, "1,3,12,16"),
            ("y = Squeeze(x)", 0, "2,3,6,8"),
            ("y = Pad(x, k)", [0, 0, 0, 0, 0, 0, 2, 0], "1,3,7,8"),
            ("y = Trilu(x, k)", 2, "1,3,7,8"),
            ("y = Slice(x, zero, one, one)", 0, "1,6,6,8"),
            ("y, i = TopK(x, k)", [8], "1,3,6,9"),
            ("f = Flatten(x) y = Gemm(f, k)", floats(144, 2), "1,3,8,6"),
            ("y = Concat<axis = 1>(x, k)", floats(1, 1, 6, 8), "n,3,6,8"),
            ("s = ReduceSum(x, two) y = Div(s, k)", f32(6), "1,3,9,8"),
            (f"y = If<{branches}>(k)", True, "1,3,9,8"),
            ("y = Unheard(x)", 0, "1,3,9,8"),
        ):
            with self.subTest(nodes=nodes, shape=shape):
                source = self.write(nodes, {"x": floats(1, 3, 6, 8)}, {**CONSTANTS, "k": k})
                refused = self.opmap("convert", source, "-o", self.out, "--input-shape", f"x={shape}", status=1)
                self.assertRegex(refused.stderr, r"cannot become .* \w+ 'y'")


if __name__ == "__main__":
    unittest.main()
