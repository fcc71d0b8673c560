"""A case is a folder in ONNX's test layout: model.onnx, and perhaps test_data_set_N/{input,output}_K.pb."""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Feeds = dict[str, NDArray[np.generic]]
DYNAMIC_SIZES = (8, 5)  # in the generated data sets


def models_in(folders: list[Path]) -> list[Path]:
    """Each folder is a case, or holds cases."""
    models = []
    for folder in folders:
        found = list(folder.glob("model.onnx")) or sorted(folder.glob("*/model.onnx"))
        if not found:
            sys.exit(f"there is no model.onnx in {folder}, nor in its folders")
        models += [path.absolute() for path in found]
    return models


def files_of(model: Path) -> list[Path]:
    """The model, and the external data of its initializers."""
    tensors = onnx.load(model, load_external_data=False).graph.initializer
    names = {entry.value for tensor in tensors for entry in tensor.external_data if entry.key == "location"}
    return [model, *(model.parent / name for name in sorted(names))]


def inputs_for(model: Path, data_set: int = 0) -> Feeds:
    """The stored inputs, or else generated ones."""
    graph = onnx.load(model, load_external_data=False).graph
    defaults = {tensor.name for tensor in graph.initializer}
    feeds: Feeds = {}
    for k, value in enumerate(value for value in graph.input if value.name not in defaults):
        if (stored := model.parent / f"test_data_set_{data_set}/input_{k}.pb").exists():
            tensor = onnx.load_tensor(str(stored))
            feeds[tensor.name or value.name] = numpy_helper.to_array(tensor)
        else:
            sizes = (dim.dim_value for dim in value.type.tensor_type.shape.dim)
            shape = [size if size > 0 else DYNAMIC_SIZES[data_set] for size in sizes]
            dtype = helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
            feeds[value.name] = np.random.default_rng(k).uniform(0, 2, shape).astype(dtype)
    return feeds


def save_data_set(case: Path, data_set: int, inputs: Feeds, outputs: Feeds | None = None) -> None:
    (folder := case / f"test_data_set_{data_set}").mkdir()
    for side, arrays in ("input", inputs), ("output", outputs or {}):
        for k, (name, array) in enumerate(arrays.items()):
            onnx.save_tensor(numpy_helper.from_array(array, name), str(folder / f"{side}_{k}.pb"))
