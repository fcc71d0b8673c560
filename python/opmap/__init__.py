"""Rewrites neural-network graphs onto the operators that an engine has.

A model is a path, bytes or an onnx.ModelProto. Further keywords are the command's options, with underscores for dashes.
"""

import json
import os
import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import onnx

from . import _native
from ._call import Feeds, Hooks, Metric, Model, Path, Progress, Samples, as_array, as_word, text_of
from ._engines import Array, Engine
from ._errors import Error, InvalidError, RefusalError, Report, UnsupportedError, VerificationError
from ._exit import daemon_calls
from ._models import joined

__all__ = [
    "Error",
    "InvalidError",
    "RefusalError",
    "Result",
    "UnsupportedError",
    "VerificationError",
    "convert",
    "inspect",
    "run",
    "simplify",
    "verify",
]
__version__ = _native.version

Target = Path | Mapping[str, Any]


class Result:
    """A converted model. `report` is the report's JSON."""

    def __init__(self, native: _native.Result, report: Report) -> None:
        self._native = native
        self.report = report

    @cached_property
    def model(self) -> onnx.ModelProto:
        """A copy with all of its weights. `save` does not see changes to it."""
        with daemon_calls.counted():
            return joined(*self._native.model())

    def save(self, path: Path) -> None:
        """As ONNX, or for LiteRT if the name ends in .tflite."""
        with daemon_calls.counted():
            self._native.save(as_word(path))


def convert(
    model: Model,
    target: Target | None = None,
    *,
    verify: bool = False,
    engine: str | Engine | None = None,
    inputs: Samples | None = None,
    calibration: Samples | None = None,
    metric: Metric | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Result:
    """Simplifies a model, and lowers it onto a target. Raises RefusalError or VerificationError."""
    options |= {"target": target, "verify": verify, "engine": engine, "inputs": inputs, "calibration": calibration}
    with Hooks(metric=metric, progress=progress) as hooks:
        native, found, refusal, fault = _native.convert(hooks.words("convert", [model], options), hooks)
    report = json.loads(found)
    if refusal:
        raise RefusalError(text_of(refusal), report)
    if fault:
        raise VerificationError(text_of(fault), report)
    for warning in report["warnings"]:
        warnings.warn(warning, stacklevel=2)
    return Result(native, report)


def simplify(model: Model, **options: Any) -> onnx.ModelProto:
    """The model of `convert`."""
    with daemon_calls.counted():
        return joined(*convert(model, **options)._native.model())  # The Result would hold a second copy.


def inspect(
    model: Model,
    target: Target | Sequence[Target] | None = None,
    *,
    metric: Metric | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Report:
    """A dry run: what each target supports, how, or why not."""
    with Hooks(metric=metric, progress=progress) as hooks:
        return dict(json.loads(_native.inspect(hooks.words("inspect", [model], options | {"target": target}), hooks)))


def verify(
    reference: Model,
    result: Model,
    *,
    engine: str | Engine | None = None,
    inputs: Samples | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Report:
    """Compares two models layer by layer. Gives the report, or raises VerificationError."""
    options |= {"engine": engine, "inputs": inputs}
    with Hooks(progress=progress) as hooks:
        found, fault = _native.verify(hooks.words("verify", [reference, result], options), hooks)
    report: Report = json.loads(found)
    if fault:
        raise VerificationError(text_of(fault), report)
    return report


def run(
    model: Model, inputs: Feeds | Path | None = None, *, progress: Progress | None = None, **options: Any
) -> dict[str, Array]:
    """The outputs in the reference evaluator, by name and in order. Without inputs, it generates them."""
    if not isinstance(inputs, Mapping | np.ndarray | str | os.PathLike | None):
        raise TypeError("the inputs are a dict of arrays, one array, or a path")
    with Hooks(progress=progress) as hooks:
        protos = _native.run(hooks.words("run", [model], options | {"inputs": inputs}), hooks)
    tensors = map(onnx.load_tensor_from_string, protos)
    return {tensor.name: as_array(tensor) for tensor in tensors}
