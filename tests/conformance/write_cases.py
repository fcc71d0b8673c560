"""Writes ONNX's test cases into a folder, once. Usage: write_cases.py FOLDER [FOLDER OF MORE CASES...]"""

import shutil
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases


def as_proto(declared, value):
    if declared.type.HasField("sequence_type"):
        return numpy_helper.from_list(value, declared.name)
    if declared.type.HasField("optional_type"):
        return numpy_helper.from_optional(value, declared.name)
    return value if isinstance(value, onnx.TensorProto) else numpy_helper.from_array(np.asarray(value), declared.name)


def write_case(folder, case):
    data = folder / "test_data_set_0"
    data.mkdir(parents=True)
    onnx.save(case.model, folder / "model.onnx")
    inputs, outputs = case.data_sets[0]
    for side, declared, values in (
        ("input", case.model.graph.input, inputs),
        ("output", case.model.graph.output, outputs),
    ):
        for k, value in enumerate(values):
            (data / f"{side}_{k}.pb").write_bytes(as_proto(declared[k], value).SerializeToString())


def main():
    root, *more = map(Path, sys.argv[1:])
    stamp = root / f"onnx-{onnx.__version__}"
    if stamp.exists():
        return
    for group in Path(onnx.__file__).parent / "backend/test/data/simple", *more:
        shutil.copytree(group, root / group.name, dirs_exist_ok=True)
    shutil.rmtree(root / "node", ignore_errors=True)
    with warnings.catch_warnings(action="ignore"):  # The cases overflow on purpose.
        for case in collect_testcases():
            write_case(root / "node" / case.name, case)
    stamp.touch()


if __name__ == "__main__":
    main()
