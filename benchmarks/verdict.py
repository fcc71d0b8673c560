"""Whether an optimized model is right, and how many nodes it has left."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
from cases import inputs_for
from numpy.typing import NDArray
from sessions import open_session, outputs_of

TOLERANCE = 5e-4  # of an output's largest magnitude


def count_nodes(model: Path) -> int:
    """With subgraphs and functions, and without Constant nodes, which are initializers in another form."""

    def count(nodes: Iterable[onnx.NodeProto]) -> int:
        return sum(
            (node.op_type != "Constant")
            + sum(count(graph.node) for attribute in node.attribute for graph in (attribute.g, *attribute.graphs))
            for node in nodes
        )

    loaded = onnx.load(model, load_external_data=False)
    return count(loaded.graph.node) + sum(count(function.node) for function in loaded.functions)


def difference(got: NDArray[np.generic], expected: NDArray[np.generic]) -> str | None:
    if (got.dtype, got.shape) != (expected.dtype, expected.shape):
        return f"is {got.dtype}{list(got.shape)}, not {expected.dtype}{list(expected.shape)}"
    if expected.dtype.kind != "f":
        return None if np.array_equal(got, expected) else "has other values"
    ours, theirs = got.astype(np.float64), expected.astype(np.float64)
    finite = np.isfinite(theirs)
    if not np.array_equal(ours[~finite], theirs[~finite], equal_nan=True):
        return "has other infinities or NaNs"
    error, scale = (np.abs(each).max(initial=0) for each in (ours[finite] - theirs[finite], theirs[finite]))
    return None if error <= TOLERANCE * scale else f"is off by {error:.1e}, at a scale of {scale:.1e}"


class Judge:
    """Raises if the original itself does not pass ONNX's checker or does not run."""

    def __init__(self, original: Path) -> None:
        onnx.checker.check_model(original, full_check=True)
        session = open_session(original)
        self.inputs = [inputs_for(original, data_set) for data_set in range(2)]
        self.expected = [outputs_of(session, feeds) for feeds in self.inputs]
        if not all(isinstance(output, np.ndarray) for output in self.expected[0].values()):
            raise TypeError("an output is not a tensor")

    def fault(self, result: Path) -> str | None:
        try:
            onnx.checker.check_model(result, full_check=True)
        except Exception as error:  # its errors share no narrower class
            return f"ONNX's checker: {error}"
        try:
            session = open_session(result)
            found = [outputs_of(session, feeds) for feeds in self.inputs]
        except Exception as error:  # nor do these
            return f"ONNX Runtime: {error}"
        for data_set, (got, expected) in enumerate(zip(found, self.expected, strict=True)):
            if list(got) != list(expected):
                return "it has other outputs"
            for name in expected:
                if how := difference(got[name], expected[name]):
                    return f"on data set {data_set}, {name} {how}"
        return None
