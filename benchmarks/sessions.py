"""ONNX Runtime as the benchmarks run models in it: on one thread of the CPU."""

from __future__ import annotations

from pathlib import Path

import no_telemetry  # noqa: F401
import onnx
import onnxruntime as ort
from cases import Feeds

LEVELS = {"off": ort.GraphOptimizationLevel.ORT_DISABLE_ALL, "all": ort.GraphOptimizationLevel.ORT_ENABLE_ALL}


def open_session(model: Path | onnx.ModelProto, level: str = "off") -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.graph_optimization_level = LEVELS[level]
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return ort.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def outputs_of(session: ort.InferenceSession, feeds: Feeds) -> Feeds:
    return dict(zip((value.name for value in session.get_outputs()), session.run(None, feeds), strict=True))
