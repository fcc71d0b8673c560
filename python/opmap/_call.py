"""Turns the arguments of a call into the command's words, and what is in memory into bytes beside them."""

import contextlib
import importlib
import json
import os
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import numpy_helper

from ._engines import Array, Engine, in_litert, in_onnxruntime
from ._errors import InvalidError
from ._exit import daemon_calls
from ._models import SplitModel, split

Path = str | os.PathLike[str]
Model = Path | bytes | onnx.ModelProto
Feeds = Mapping[str, ArrayLike] | Array
Samples = Path | Feeds | Iterable[Feeds]
Metric = Callable[[list[Array], list[Array]], float]
Progress = Callable[[str], object]

MODULES = {"onnxruntime": "onnxruntime", "litert": "ai_edge_litert.interpreter"}
JSON_OPTIONS = {"target", "ops"}


def text_of(data: bytes) -> str:
    return data.decode(errors="replace")


def as_word(text: Path) -> bytes:
    word = os.fsencode(text)
    if b"\0" in word:
        raise InvalidError(f"{text!r} holds a NUL character")
    return word


def as_proto(name: str, given: ArrayLike) -> bytes:
    array = np.asarray(given)
    if array.dtype.kind == "S":
        array = array.astype(object)
    elif not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder())
    try:
        return bytes(numpy_helper.from_array(array, name).SerializeToString())
    except (ValueError, TypeError, NotImplementedError) as error:
        raise InvalidError(f"the array {name!r} of {array.dtype} is no ONNX tensor: {error}") from error


def as_array(tensor: onnx.TensorProto) -> Array:
    return np.require(numpy_helper.to_array(tensor), requirements="W")


def as_protos(arrays: Iterable[tuple[str, ArrayLike]]) -> list[bytes]:
    return [as_proto(name, array) for name, array in arrays]


def as_arrays(protos: Iterable[bytes]) -> list[Array]:
    return [as_array(onnx.load_tensor_from_string(proto)) for proto in protos]


def values_of(option: str, value: Any) -> Iterator[str]:
    """A list repeats the option, and a dict gives NAME=VALUE for each key."""
    if isinstance(value, Mapping) and option in JSON_OPTIONS:
        yield json.dumps(value)
    elif isinstance(value, Mapping):
        separator = ":" if option.endswith("_range") else ","
        for name, each in value.items():
            parts = np.ravel(np.asarray(each, object))
            yield f"{name}={separator.join(map(word_for, parts))}"
    elif isinstance(value, list | tuple | set | frozenset):
        for each in value:
            yield from values_of(option, each)
    else:
        yield word_for(value)


def word_for(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return str(int(value))
    if isinstance(value, type):
        return np.dtype(value).name
    return os.fspath(value) if isinstance(value, os.PathLike) else "" if value is None else str(value)


class Hooks(contextlib.ExitStack):
    """What the native module reads of a call, and how it calls back."""

    def __init__(self, *, metric: Metric | None = None, progress: Progress | None = None) -> None:
        super().__init__()
        self.models: list[SplitModel | None] = []
        self.calibration: list[list[bytes]] | None = None
        self.inputs: list[list[bytes]] | None = None
        self.metric = metric
        self.progress = progress
        self.engine: Engine = in_onnxruntime
        self.enter_context(daemon_calls.counted())

    def words(self, job: str, models: Sequence[Model], options: Mapping[str, Any]) -> list[bytes]:
        words = [job]
        for option, given in options.items():
            value = self._taken_over(option, given)
            flag = "--" + option.replace("_", "-")
            if value is True:
                words.append(flag)
            elif value is not None and value is not False:
                values = list(values_of(option, value))
                if "" in values:
                    raise InvalidError(f"{option} has an empty value")
                words += [f"{flag}={each}" for each in values]
        return [as_word(word) for word in [*words, "--", *map(self._name_of, models)]]

    def _taken_over(self, option: str, value: Any) -> Any:
        """Keeps what no word can hold, and gives a label for it."""
        if option == "engine" and callable(value):
            self.engine = value
            return "function"
        if option not in ("calibration", "inputs") or value is None or isinstance(value, str | os.PathLike):
            return value
        sets = [value] if isinstance(value, Mapping | np.ndarray) else value
        setattr(self, option, [as_protos(each.items() if isinstance(each, Mapping) else [("", each)]) for each in sets])
        return f"<{option}>"

    def _name_of(self, model: Model) -> str:
        if isinstance(model, str | os.PathLike):
            self.models.append(None)
            return os.fspath(model)
        if not isinstance(model, onnx.ModelProto | bytes | bytearray | memoryview):
            raise TypeError(f"a model is a path, bytes or an onnx.ModelProto, not {type(model).__name__}")
        self.models.append(split(model) if isinstance(model, onnx.ModelProto) else SplitModel(bytes(model), {}))
        return "<model>"

    def warn(self, text: bytes) -> None:
        warnings.warn(text_of(text), stacklevel=3)

    def report(self, stage: bytes) -> None:
        daemon_calls.stop_if_exiting()
        if self.progress:
            self.progress(text_of(stage))

    def measure(self, got: list[bytes], expected: list[bytes]) -> float:
        assert self.metric
        return float(self.metric(as_arrays(got), as_arrays(expected)))

    def open_engine(self, given: bytes) -> bytes:
        """Gives the .tflite file that it wants each graph written to, or nothing if it runs ONNX."""
        name = text_of(given)
        if self.engine is not in_onnxruntime:
            return b""
        if name not in MODULES:
            raise InvalidError(f"there is no engine {name!r}; there are {' and '.join(MODULES)}")
        try:
            importlib.import_module(MODULES[name])
        except ImportError as error:
            raise InvalidError(f"the engine is not installed; pip install 'opmap[{name}]'") from error
        if name != "litert":
            return b""
        return os.fsencode(os.path.join(self.enter_context(tempfile.TemporaryDirectory()), "slice.tflite"))

    def run_onnx(self, serialized: bytes, inputs: list[bytes]) -> list[bytes] | bytes:
        model, arrays = onnx.load_from_string(serialized), as_arrays(inputs)
        for declared, array in zip(model.graph.input, arrays, strict=True):
            if not declared.type.tensor_type.elem_type:  # behind an unknown op
                declared.type.tensor_type.elem_type = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        feeds = {declared.name: array for declared, array in zip(model.graph.input, arrays, strict=True)}
        return outputs_or_error(lambda: self.engine(model, feeds))

    def run_tflite(self, path: bytes, inputs: list[bytes]) -> list[bytes] | bytes:
        return outputs_or_error(lambda: in_litert(os.fsdecode(path), as_arrays(inputs)))


def outputs_or_error(run: Callable[[], Sequence[ArrayLike]]) -> list[bytes] | bytes:
    """That a graph does not run is a finding, and runtimes raise kinds of their own."""
    try:
        return as_protos(("", output) for output in run())
    except Exception as error:
        return f"{type(error).__name__}: {error}".encode(errors="replace")
