#!/usr/bin/env python3
"""Run models in OpenVINO before and after `opmap convert`. Needs the Python packages openvino and onnx.

    in_openvino.py OPMAP FOLDER...

A folder holds model.onnx with test_data_set_N, or folders that do. Exit status 0: each result gives the stored outputs
wherever its original does.
"""

from __future__ import annotations

import importlib
import subprocess
import sys
import tempfile
from pathlib import Path

import no_telemetry  # noqa: F401
import numpy as np
import onnx
from cases import inputs_for, models_in
from onnx import numpy_helper

TOLERANCE = 5e-4


def right_data_sets(path: Path, original: Path) -> set[int]:
    """The original's data sets on which the model at `path` gives the stored outputs."""
    try:
        model = importlib.import_module("openvino").compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    except RuntimeError:
        return set()
    names = {name for port in model.inputs for name in port.get_names()}  # it drops those that nothing reads
    right = set()
    for number in range(len(list(original.parent.glob("test_data_set_*")))):
        try:
            results = model({name: x for name, x in inputs_for(original, number).items() if name in names})
        except RuntimeError:
            continue
        folder = original.parent / f"test_data_set_{number}"
        stored = [numpy_helper.to_array(onnx.load_tensor(folder / f"output_{k}.pb")) for k in range(len(results))]
        if all(
            results[k].shape == y.shape
            and np.allclose(results[k], y, TOLERANCE, TOLERANCE * np.std(np.nan_to_num(y)), equal_nan=True)
            for k, y in enumerate(stored)
        ):
            right.add(number)
    return right


def main(opmap: str, folders: list[Path]) -> int:
    lost = 0
    with tempfile.TemporaryDirectory() as scratch:
        result = Path(scratch) / "result.onnx"
        for model in models_in(folders):
            subprocess.run([opmap, "convert", model, "-o", result], check=True, capture_output=True)
            before, after = right_data_sets(model, model), right_data_sets(result, model)
            print(f"{model.parent.name!r}: right on {len(before)} data sets before, and {len(after)} after", flush=True)
            lost += len(before - after)
    print(f"{lost} data sets were lost.")
    return 1 if lost else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], [*map(Path, sys.argv[2:])]) if len(sys.argv) > 2 else __doc__)
