"""`opmap op import` and `opmap extract --ascend`."""

import json
import shutil
import unittest
from pathlib import Path

import numpy as np
import onnx
from harness import CommandCase
from onnx import helper, numpy_helper

EXAMPLES = Path(__file__).parents[2] / "examples/ascend"
OMITTED = {"format": "RESERVED", "type": "UNDEFINED", "shape": []}


def tensor(*shape, **more):
    return {"format": "ND", "type": "float", "shape": list(shape), **more}


def port(name, **more):
    return {"name": name, "format": ["ND"], "type": ["float"], **more}


def instance(*inputs, **more):
    return {"op": "Odd", "input_desc": list(inputs), "output_desc": [tensor(2)], **more}


def prototype(*inputs, **more):
    return {"op": "Odd", "input_desc": list(inputs), "output_desc": [port("y")], **more}


def attribute(kind, value, name="a"):
    return {"name": name, "type": kind, "value": value}


class AscendCase(CommandCase):
    def imported(self, *entries, status=0):
        source = entries[0] if isinstance(entries[0], Path) else self.folder / "ascend.json"
        if source != entries[0]:
            source.write_text(json.dumps(entries))
        shutil.rmtree(self.folder / "ops", ignore_errors=True)
        done = self.opmap("op", "import", source, "-o", self.folder / "ops", status=status)
        if status == 0:
            self.opmap("op", "check", self.folder / "ops")
        return done.stderr

    def description(self, op="Odd"):
        return json.loads((self.folder / f"ops/{op}.json").read_text().split("\n", 1)[1])

    def case(self, name="Odd"):
        path = self.folder / "ops" / name / "model.onnx"
        onnx.checker.check_model(path, full_check=True)
        self.assertNotIn("is unknown", self.opmap("inspect", path, "--ops", self.folder / "ops").stderr)
        inputs = sorted(path.parent.glob("test_data_set_0/input_*.pb"))
        return onnx.load(path).graph, [numpy_helper.to_array(onnx.load_tensor(each)) for each in inputs]


class Import(AscendCase):
    def test_a_prototype_has_parallel_lists(self):
        self.imported(EXAMPLES / "prototype.json")
        found = self.description("ScaledSum")
        self.assertEqual([each.get("arity") for each in found["inputs"]], [None, "optional", "variadic"])
        self.assertEqual(found["dtype_rows"], [{"x": t, "bias": "f32", "more": t, "y": t} for t in ("f16", "f32")])
        self.assertEqual(
            found["attributes"],
            {
                "axes": {"type": "ints", "required": True},
                "scale": {"type": "float", "default": 0.1},
                "keep_dims": {"type": "bool", "default": False},
            },
        )
        again = self.opmap("op", "import", EXAMPLES / "prototype.json", "-o", self.folder / "ops", status=2)
        self.assertIn("may hold your edits", again.stderr)

    def test_defaults_of_every_type(self):
        given = {"int": "3", "listInt": "{1, 2}", "list_float": [0.1], "list_bool": [True], "str": "", "bool": "True"}
        given |= {"list_string": ["a"], "data_type": "DT_BF16", "list_list_int": [[1], [2]], "float": ""}
        attributes = [
            {"name": f"a_{k}", "param_type": "optional", "type": k, "default_value": v} for k, v in given.items()
        ]
        self.imported(prototype(port("x"), attr=attributes))
        table = {"dtype": "i64", "shape": [2, 1], "values": [1, 2]}
        self.assertEqual(
            [each.get("default") for each in self.description()["attributes"].values()],
            [3, [1, 2], [0.1], [1], "", True, ["a"], "bf16", table, None],
        )

    def test_formats_and_names_of_ports(self):
        ports = port("y", format=["nc1hwc0"]), port("a-b", format=["ND", "FRACTAL_NZ"]), port("axis", format="NCHW")
        notes = self.imported(prototype(*ports, attr=[{"name": "axis", "type": "int"}]))
        found = self.description()
        self.assertEqual([each["name"] for each in found["inputs"] + found["outputs"]], ["y", "a_b", "axis_1", "y_1"])
        self.assertEqual([each.get("layout") for each in found["inputs"]], ["NC1HWC0", None, None])
        self.assertIn("'a_b' gets no layout", notes)
        self.assertIn("'a-b' becomes 'a_b'", notes)

    def rows(self):
        return [" ".join(row.values()) for row in self.description()["dtype_rows"]]

    def test_a_group_stands_for_its_dtypes(self):
        real = {"f16", "f32", "f64", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"}
        numbers = real | {"c64", "c128", "i2"}
        for group, dtypes, note in (
            ("IndexNumberType", {"i32", "i64"}, ""),
            ("realnumbertype", real, ""),
            ("quantizedtype", {"i8", "u8", "i16", "u16", "i32"}, "qint8 is read as i8"),
            ("NumberType", numbers, "with complex32 are left out"),
            ("BasicType", numbers, "with complex32 are left out"),
            ("all", numbers | {"bool", "string", "bf16"}, "with variant are left out"),
        ):
            with self.subTest(group):
                self.assertIn(note, self.imported(prototype(port("x", type=[group]), port("w", type=group))))
                self.assertCountEqual(self.rows(), [f"{dtype} {dtype} f32" for dtype in dtypes])

    def test_a_group_keeps_the_lists_parallel(self):
        x = port("x", type=["bool", "IndexNumberType", "uint1"], format=["ND", "ND", "FRACTAL_ZZ"])
        w = port("w", type=["F16_5HD", "I8_5HD", "U8_5HD", "F32_FracZ"])
        self.imported(prototype(x, w))
        self.assertEqual(self.rows(), ["bool f16 f32", "i32 i8 f32", "i64 u8 f32"])
        self.assertEqual(self.description()["inputs"], [{"name": "x"}, {"name": "w", "layout": "NC1HWC0"}])
        self.imported(prototype(port("x", type="IndexNumberType", format=["ND"] * 2), port("w", type=["half", "bf16"])))
        self.assertEqual(self.rows(), ["i32 f16 f32", "i64 bf16 f32"])
        self.assertIn("with resource are left out", self.imported(prototype(port("x", type="resource")), status=1))

    def test_a_format_without_a_layout_is_named(self):
        for name in "FRACTAL_ZZ", "C1HWNCoC0", "FRACTAL_NZ_C0_16", "HASHTABLE_LOOKUP_HITS":
            self.assertIn(f"none for {name}", self.imported(prototype(port("x", format=name.lower()))))
            self.assertEqual(self.description()["inputs"], [{"name": "x", "description": f"Its formats: {name}"}])

    def test_attributes_of_tensors_and_defaults_as_text(self):
        given = {"tensor": "Tensor()", "list_tensor": "[]", "list_type": "[DT_FLOAT, int8]", "float": "+1e-3"}
        given |= {"listStr": '{"{a}", "b c"}', "list_list_int": "{{1, -2}}", "list_bool": "[true, False]"}
        attributes = [{"name": k, "param_type": "optional", "type": k, "default_value": v} for k, v in given.items()]
        notes = self.imported(prototype(port("x"), attr=attributes))
        self.assertEqual(
            self.description()["attributes"],
            {
                "tensor": {"type": "tensor"},
                "list_type": {"type": "ints", "default": [onnx.TensorProto.FLOAT, onnx.TensorProto.INT8]},
                "float": {"type": "float", "default": 0.001},
                "listStr": {"type": "strings", "default": ["{a}", "b c"]},
                "list_list_int": {"type": "tensor", "default": {"dtype": "i64", "shape": [1, 2], "values": [1, -2]}},
                "list_bool": {"type": "ints", "default": [1, 0]},
            },
        )
        self.assertIn("'list_tensor' is left out", notes)
        self.assertIn("default of the tensor 'tensor' is left out", notes)

    def test_an_instance_may_have_param_types(self):
        kinds = {" x ": "required", "bias": "optional", "more": "dynamic"}
        self.imported(instance(*(tensor(2, name=name, param_type=kind) for name, kind in kinds.items())))
        self.assertEqual([each.get("arity") for each in self.description()["inputs"]], [None, "optional", "variadic"])
        self.assertEqual(self.case()[0].node[0].input, ["x", "bias", "more0"])

    def test_an_instance_is_a_case(self):
        self.imported(EXAMPLES / "single_op.json")
        graph, inputs = self.case("stem")
        self.assertEqual((graph.node[0].domain, graph.node[0].input), ("ascend", ["x", "filter", "bias", ""]))
        self.assertEqual(graph.input[0].type.tensor_type.shape.dim[0].dim_param, "x_0")
        self.assertEqual([(each.dtype, each.shape) for each in inputs], [("f2", (2, 3, 8, 8)), ("f2", (2, 3, 3, 3))])
        self.assertEqual(numpy_helper.to_array(graph.initializer[0]).tolist(), [0.5, -1])
        self.assertEqual(self.description("Conv2D")["inputs"][3]["arity"], "optional")

    def test_attributes_of_an_instance(self):
        given = [("bool", True), ("data_type", "DT_INT32"), ("data_type", 1), ("list_float", []), ("float", 2)]
        given += [("list_list_int", [[1, 2], [3, 4]])]
        attributes = [attribute(kind, value, f"a{k}") for k, (kind, value) in enumerate(given)]
        self.assertIn("compile_flag", self.imported(instance(tensor(), attr=attributes, compile_flag=1)))
        *plain, table = map(helper.get_attribute_value, self.case()[0].node[0].attribute)
        self.assertEqual(plain, [1, onnx.TensorProto.INT32, onnx.TensorProto.FLOAT16, [], 2.0])
        self.assertEqual(numpy_helper.to_array(table).tolist(), [[1, 2], [3, 4]])

    def test_instances_share_a_description(self):
        part, half = tensor(2, dynamic_input="x"), tensor(2, dynamic_input="x", type="HALF")
        self.imported(instance(OMITTED, part, part, name="../up"), instance(tensor(), half), instance(tensor(), half))
        found = self.description()
        self.assertEqual(found["inputs"], [{"name": "input0", "arity": "optional"}, {"name": "x", "arity": "variadic"}])
        self.assertEqual([row["x"] for row in found["dtype_rows"]], ["f32", "f16"])
        self.assertEqual(self.case("Odd____up")[0].node[0].input, ["", "x0", "x1"])
        self.assertEqual(len(self.case("Odd_1")[1]), 2)

    def test_the_padding_of_blocked_inputs_is_zero(self):
        image = tensor(2, 2, 3, 1, 8, format="NC1HWC0", origin_format="NHWC", origin_shape=[2, 3, 1, 11])
        weight = tensor(6, 2, 16, 8, format="FRACTAL_Z", origin_format="NCHW", origin_shape=[17, 11, 3, 1])
        matrix = tensor(3, 2, 2, 16, 8, format="FRACTAL_NZ", origin_format="ND", origin_shape=[3, 17, 11])
        self.assertIn(
            "'input3', so all", self.imported(instance(image, weight, matrix, tensor(1, 1, 1, 1, 8, format="NC1HWC0")))
        )
        x, w, m, _ = self.case()[1]
        for unblocked, real in (
            (x.transpose(0, 1, 4, 2, 3).reshape(2, 16, 3), (2, 11, 3)),
            (w.reshape(2, 3, 32, 8).transpose(2, 0, 3, 1).reshape(32, 16, 3), (17, 11, 3)),
            (m.transpose(0, 2, 3, 1, 4).reshape(3, 32, 16), (3, 17, 11)),
        ):
            self.assertTrue(unblocked[tuple(map(slice, real))].all())
            self.assertEqual(np.count_nonzero(unblocked), np.prod(real))

    def test_a_mistake_is_named_and_nothing_is_written(self):
        for entry, words in (
            (instance(tensor(2, shape_rang=[])), "input_desc[0]: there is no key 'shape_rang'; did you mean"),
            (instance(tensor(2, format="NHCW")), "no format 'NHCW'"),
            (instance(tensor(2, type="uint1")), "no dtype 'uint1'"),
            (instance(tensor(2, type="numbertype")), "is a group of dtypes"),
            (instance(attr=[attribute("tensor", [1])]), "cannot have an attribute of the type tensor"),
            (prototype(port("x", type="numbertyp")), "did you mean 'numbertype'"),
            (prototype(port("x", type="numbertype"), port("w", type="IndexNumberType")), "'w' has 2 entries"),
            (instance(tensor(2, type="UNDEFINED")), "leaves both undefined"),
            (instance(tensor(-2)), "unknown rank"),
            (instance(tensor(-1, 2, shape_range=[[1, 2], [2, 2]])), "one range for each -1"),
            (instance(tensor(-1, shape_range=[[3, 2]])), "expected [min, max]"),
            (instance(tensor(2, is_const=True)), 'needs "const_value"'),
            (instance(tensor(2, is_const=True, const_value=[1])), "1 elements do not fill"),
            (instance(tensor(1, type="int8", is_const=True, const_value=[200])), "does not fit i8"),
            (instance(attr=[attribute("int", 1.5)]), "a whole number"),
            (instance(attr=[attribute("list_list_int", [[1], []])]), "unequal lists"),
            (instance(attr=[attribute("int", 1), attribute("int", 2)]), "stands twice"),
            (instance(op="../Odd"), "letters, digits"),
            (prototype(port("x", type=["float", "half"]), port("w", type=["int8"] * 3)), "the lists are parallel"),
            (prototype(port("x", param_type="optinal")), "did you mean 'optional'"),
            (prototype(attr=[{"name": "a", "type": "int", "default_value": "many"}]), "'many' is no int"),
        ):
            with self.subTest(words):
                self.assertIn(words, self.imported(instance(op="Good"), entry, status=2))
                self.assertFalse((self.folder / "ops").exists())
        self.assertIn("only the last", self.imported(prototype(port("x", param_type="dynamic"), port("w")), status=1))
        self.assertIn(
            "different types", self.imported(*(instance(attr=[attribute(t, 1)]) for t in ("int", "float")), status=2)
        )


class Extract(AscendCase):
    def extracted(self, inputs, node, constants="", status=0):
        def edit(model):
            model.graph.node[0].name = "it"
            model.opset_import[0].version = 23

        source = self.model(f"({inputs}) => (y) <{constants}> {{ y = {node} }}".replace("<>", ""), edit)
        done = self.opmap("extract", source, "--node", "it", "--ascend", "-o", self.folder / "case", status=status)
        if status != 0:
            return done.stderr
        (self.op,) = json.loads((self.folder / "case/single_op.json").read_text())
        self.imported(self.folder / "case/single_op.json")
        return done.stderr

    def test_a_convolution(self):
        node = "Conv<strides = [1, 2], pads = [1, 2, 3, 4], dilations = [2, 1], group = 2>(x, w, b)"
        self.extracted("float16[n,4,9,9] x, float16[2,2,3,3] w", node, "float16[2] b = {15360, 0}")
        half = {"type": "float16"}
        image = {"format": "NCHW", "shape_range": [[1, -1]], **half}
        bias = tensor(2, is_const=True, const_value=[1, 0], **half)
        self.assertEqual(
            self.op,
            {
                "op": "Conv2D",
                "input_desc": [tensor(-1, 4, 9, 9, **image), tensor(2, 2, 3, 3, format="NCHW", **half), bias, OMITTED],
                "output_desc": [tensor(-1, 2, 9, 7, **image)],
                "attr": [
                    attribute("list_int", [1, 1, 1, 2], "strides"),
                    attribute("list_int", [1, 3, 2, 4], "pads"),
                    attribute("string", "NCHW", "data_format"),
                    attribute("list_int", [1, 1, 2, 1], "dilations"),
                    attribute("int", 2, "groups"),
                ],
            },
        )

    def test_names_attributes_and_constants(self):
        image, matrix = "float[1,2,4,4] x", "float[2,3] x"
        for inputs, node, constants, op, attributes, values in (
            (
                "float[1,2,5] x, float[3,2,2] w",
                'Conv<auto_pad = "SAME_UPPER">(x, w)',
                "",
                "Conv2D",
                {"pads": [0, 0, 0, 1]},
                [],
            ),
            ("float[1,1,2,2,2] x", "Conv(x, x)", "", "Conv3D", {"strides": [1] * 5, "pads": [0] * 6}, []),
            (f"{image}, float[2,3,2,2] w", "ConvTranspose(x, w)", "", "Conv2DTranspose", {}, [[1, 3, 5, 5]]),
            (
                image,
                "MaxPool<kernel_shape = [2, 3], ceil_mode = 1>(x)",
                "",
                "MaxPoolV3",
                {"ksize": [1, 1, 2, 3], "ceil_mode": True},
                [],
            ),
            (image, "AveragePool<kernel_shape = [2, 2]>(x)", "", "AvgPoolV2", {"exclusive": True}, []),
            (image, "GlobalAveragePool(x)", "", "ReduceMean", {"keep_dims": True}, [[2, 3]]),
            (f"{image}, float[2] s", "BatchNormalization(x, s, s, s, s)", "", "BNInfer", {"epsilon": 1e-5}, []),
            (f"{matrix}, float[3] s", "LayerNormalization(x, s)", "", "LayerNorm", {"begin_norm_axis": 1}, []),
            (f"{matrix}, float[3] s", "RMSNormalization(x, s)", "", "RmsNorm", {"epsilon": 1e-5}, []),
            (matrix, "Gemm<transB = 1>(x, x)", "", "MatMulV2", {"transpose_x1": False, "transpose_x2": True}, []),
            (image, "MatMul(x, x)", "", "BatchMatMulV2", {"adj_x1": False}, []),
            (matrix, "ReduceSum<keepdims = 0>(x)", "", "ReduceSum", {"keep_dims": False}, [[0, 1]]),
            (matrix, "Softmax(x)", "", "SoftmaxV2", {"axes": [1]}, []),
            (matrix, "LeakyRelu(x)", "", "LeakyRelu", {"negative_slope": 0.01}, []),
            (matrix, "Gelu(x)", "", "GeluV2", {"approximate": "none"}, []),
            (matrix, "Clip(x, , c)", "float c = {0.1}", "Minimum", {}, [[0.1]]),
            (matrix, "Div(x, x)", "", "RealDiv", {}, []),
            ("int32[2] x", "Div(x, c)", "int32 c = {2}", "TruncateDiv", {}, [[2]]),
            (matrix, "Cast<to = 10>(x)", "", "Cast", {"dst_type": 1}, []),
            (matrix, "Concat<axis = -1>(x, x)", "", "ConcatD", {"concat_dim": 1, "N": 2}, []),
            (matrix, "Transpose(x)", "", "Transpose", {}, [[1, 0]]),
            ("float[n,2,3] x", "Flatten(x)", "", "Reshape", {}, [[-1, 6]]),
            ("float[n,m,3] x", "Flatten(x)", "", "Reshape", {}, []),
            (matrix, "Gather<axis = 1>(x, c)", "int64[2] c = {-1, 0}", "GatherV2", {}, [[2, 0], [1]]),
            (matrix, "Pad(x, c)", "int64[4] c = {1, 2, 3, 4}", "Pad", {}, [[1, 3, 2, 4]]),
        ):
            with self.subTest(node):
                self.extracted(inputs, node, constants)
                found = {each["name"]: each["value"] for each in self.op.get("attr", [])}
                self.assertEqual((self.op["op"], {name: found[name] for name in attributes}), (op, attributes))
                self.assertEqual(
                    [each["const_value"] for each in self.op["input_desc"] if each.get("is_const")], values
                )

    def test_a_large_constant_is_fed(self):
        notes = self.extracted("float[1] x", "Add(x, c)", f"float[1025] c = {{{','.join(['1.0'] * 1025)}}}")
        self.assertIn("'c' has over 1024 elements, so it is to be fed as input 1", notes)
        self.assertEqual(self.op["input_desc"][1], tensor(1025))

    def test_an_imported_case_comes_back(self):
        self.imported(EXAMPLES / "single_op.json")
        source = self.folder / "ops/stem/model.onnx"
        done = self.opmap("extract", source, "--node", "stem", "--ascend", "-o", self.folder / "case")
        self.assertIn("is a custom op", done.stderr)
        (before,), (after,) = (
            json.loads((at / "single_op.json").read_text()) for at in (EXAMPLES, self.folder / "case")
        )
        self.assertEqual((after["op"], after["attr"]), (before["op"], before["attr"]))
        self.assertEqual([each["shape"] for each in after["input_desc"]], [[-1, 3, 8, 8], [2, 3, 3, 3], [2]])

    def test_refusals(self):
        for inputs, node, words in (
            ("float[2,2] x", "Det(x)", "not in opmap's table"),
            ("float[2,2] x", "Gemm<alpha = 2.0>(x, x)", "alpha or beta"),
            ("float[2] x", "MatMul(x, x)", "a vector"),
            ("float[1,1,5,5] x", "MaxPool<kernel_shape = [2, 2], dilations = [2, 2]>(x)", "dilated"),
            ("float[1,1,n] x, float[1,1,3] w", 'Conv<auto_pad = "SAME_UPPER", strides = [2]>(x, w)', "dynamic"),
            ("float[2] x", "x.Odd(x)", "dtype and rank"),
        ):
            with self.subTest(node):
                self.assertIn(words, self.extracted(inputs, node, status=1))
                self.assertFalse((self.folder / "case").exists())


if __name__ == "__main__":
    unittest.main()
