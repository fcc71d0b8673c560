"""The runtimes that a verification can run a result in."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Engine = Callable[[onnx.ModelProto, dict[str, Array]], Sequence[ArrayLike]]


def in_onnxruntime(model: onnx.ModelProto, feeds: Mapping[str, Array]) -> Sequence[ArrayLike]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    return list(session.run(None, dict(feeds)))


def in_litert(path: str, inputs: Sequence[Array]) -> Sequence[ArrayLike]:
    """Inputs and outputs go by their positions, since those of a slice need have no names."""
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    # XNNPACK gives an empty batch wild shapes, or fails.
    has_elements = all(array.size for array in inputs)
    kernels = OpResolverType.BUILTIN if has_elements else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(path, experimental_op_resolver_type=kernels)
    indices = [each["index"] for each in interpreter.get_input_details()]
    for index, array in zip(indices, inputs, strict=True):
        interpreter.resize_tensor_input(index, np.array(array.shape, np.int32))
    interpreter.allocate_tensors()
    for index, array in zip(indices, inputs, strict=True):
        if array.size:
            interpreter.set_tensor(index, array)
    interpreter.invoke()
    return [interpreter.get_tensor(each["index"]) for each in interpreter.get_output_details()]
