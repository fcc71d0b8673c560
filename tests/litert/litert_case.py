"""What the tests in LiteRT's interpreter share."""

import onnxruntime
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from precision_case import PrecisionCase

MODES = [OpResolverType.BUILTIN, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES]
NAMES = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}


def run(path, feeds, mode):
    return Interpreter(str(path), experimental_op_resolver_type=mode).get_signature_runner()(**feeds)


def open_session(model):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options)


def builtins_in(path):
    model = schema.Model.GetRootAs(path.read_bytes())
    graph = model.Subgraphs(0)
    codes = (model.OperatorCodes(graph.Operators(k).OpcodeIndex()) for k in range(graph.OperatorsLength()))
    return [NAMES[max(code.BuiltinCode(), code.DeprecatedBuiltinCode())] for code in codes]


class LiteRtCase(PrecisionCase):
    def setUp(self):
        super().setUp()
        self.out = self.folder / "out.tflite"

    def builtins(self):
        model = schema.Model.GetRootAs(self.out.read_bytes())
        return {NAMES[model.OperatorCodes(k).BuiltinCode()] for k in range(model.OperatorCodesLength())}
