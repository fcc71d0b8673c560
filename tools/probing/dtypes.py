"""The dtypes of a probe, by ONNX's names and by opmap's."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

Array = np.ndarray[Any, Any]
Feeds = dict[str, Array]
Port = onnx.defs.OpSchema.FormalParameter

# ONNX's names, as in tensor(float), and opmap's.
ONNX_NAMES = {
    "float": "f32",
    "float16": "f16",
    "bfloat16": "bf16",
    "double": "f64",
    **{f"int{bits}": f"i{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"u{bits}" for bits in (8, 16, 32, 64)},
    "bool": "bool",
    **{f"{kind}{bits}": f"{kind[0]}{bits}" for bits in (4, 2) for kind in ("int", "uint")},
    **{f"float{form}": f"f{form}" for form in ("8e4m3fn", "8e4m3fnuz", "8e5m2", "8e5m2fnuz", "4e2m1", "8e8m0")},
}
NUMBERS = {name: TensorProto.DataType.Value(theirs.upper()) for theirs, name in ONNX_NAMES.items()}
DTYPES = {name: helper.tensor_dtype_to_np_dtype(number) for name, number in NUMBERS.items()}
NAMES = {dtype: name for name, dtype in DTYPES.items()}
