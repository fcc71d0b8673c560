#!/usr/bin/env python3
"""Convert a generated decoder of 7 billion parameters to fp16 ONNX and to w4 .tflite, each in little heap.

    large.py OPMAP [--layers N] [--width N] [--folder DIR]

The source has 14.5 GB of weights in bf16, so both conversions rewrite every one. Each also runs the model on generated
inputs, to measure its error. RLIMIT_DATA bounds the heap; mapped files do not count. Times are multiples of that of a
copy of the weights, and both include the flush to disk. If the disk has no room for the source and one result, the
decoder gets fewer layers. First, the results for a small decoder are run in ONNX Runtime and LiteRT.
Exit status 0: those are right, and both conversions succeed in under 1.5 GB of heap.
"""

from __future__ import annotations

import argparse
import dataclasses
import json
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import no_telemetry  # noqa: F401
import numpy as np
import onnx
from ai_edge_litert.interpreter import Interpreter
from large_decoder import TOKENS, Decoder, write_decoder
from onnx import TensorProto, numpy_helper
from sessions import open_session, outputs_of

MOST_HEAP = 1_500_000_000
SMALL = Decoder(layers=2, width=512, vocabulary=2000)


@dataclasses.dataclass(frozen=True)
class Goal:
    precision: str
    suffix: str
    bits: float  # The result takes about so many for each parameter of a layer, scales included.
    most_error: float  # It is the distance from the logits in f32, relative to their length.


GOALS = {"fp16 ONNX": Goal("fp16", ".onnx", 16, 0.005), "w4 .tflite": Goal("w4", ".tflite", 4.5, 0.2)}


def flush(folder: Path) -> None:
    for path in folder.iterdir():
        with path.open("rb") as file:
            os.fsync(file.fileno())


def heap_of(pid: int) -> int:
    found = re.search(r"VmData:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return 1024 * int(found[1]) if found else 0


def convert(opmap: str, source: Path, result: Path, goal: Goal) -> tuple[int, float]:
    """Return the largest heap that was seen, and the error that opmap reports."""

    def limit_heap() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (MOST_HEAP, MOST_HEAP))

    words = [opmap, "convert", str(source), "-o", str(result), "--precision", goal.precision, "--json"]
    with tempfile.TemporaryFile() as report:
        process = subprocess.Popen(words, stdout=report, preexec_fn=limit_heap)
        heap = 0
        while process.poll() is None:
            heap = max(heap, heap_of(process.pid))
            time.sleep(0.01)
        if process.returncode != 0:
            raise subprocess.CalledProcessError(process.returncode, words)
        report.seek(0)
        return heap, max(each["error"] for each in json.load(report)["output_errors"])


def logits_in_f32(source: Path, tokens: np.ndarray) -> np.ndarray:
    """ONNX Runtime computes nothing in bf16, so it runs a copy with the same weights in f32."""
    model, wide = onnx.load(source), source.with_name("wide.onnx")
    for weight in model.graph.initializer:
        weight.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weight).astype(np.float32), weight.name))
    onnx.save(model, wide)
    return outputs_of(open_session(wide), {"tokens": tokens})["logits"]


def logits_of(result: Path, tokens: np.ndarray) -> np.ndarray:
    if result.suffix == ".tflite":
        return np.asarray(Interpreter(str(result)).get_signature_runner()(tokens=tokens)["logits"])
    return outputs_of(open_session(result), {"tokens": tokens})["logits"]


def small_results_are_right(opmap: str, folder: Path) -> bool:
    source = folder / "small.onnx"
    write_decoder(SMALL, source)
    tokens = np.random.default_rng(0).integers(SMALL.vocabulary, size=(1, TOKENS), dtype=np.int32)
    expected = logits_in_f32(source, tokens)
    verdicts = []
    for name, goal in GOALS.items():
        result = folder / f"result{goal.suffix}"
        convert(opmap, source, result, goal)
        error = np.linalg.norm(logits_of(result, tokens) - expected) / np.linalg.norm(expected)
        print(f"{name} of a small decoder: an error of {error:.2g} in its runtime, at most {goal.most_error}")
        verdicts.append(error <= goal.most_error)
    return all(verdicts)


def fitted_to_disk(decoder: Decoder, folder: Path) -> Decoder:
    spare_bytes, bytes_per_parameter = 2_000_000_000, 4  # for the source and the larger result
    room = shutil.disk_usage(folder).free - spare_bytes
    fitted = decoder
    while fitted.layers > 1 and bytes_per_parameter * fitted.parameters() > room:
        fitted = dataclasses.replace(fitted, layers=fitted.layers - 1)
    if fitted != decoder:
        print(f"THE DISK HAS NO ROOM for {decoder.layers} layers: these figures are for {fitted.layers}")
    return fitted


def seconds_to_copy(weights: Path) -> float:
    """By reads and writes, since some file systems would only share the blocks."""
    with tempfile.TemporaryDirectory(dir=weights.parent) as folder:
        start = time.perf_counter()
        with weights.open("rb") as source, Path(folder, "copy").open("wb") as copy:
            shutil.copyfileobj(source, copy, 2**20)
        flush(Path(folder))
        return time.perf_counter() - start


def is_rewritten(result: Path, decoder: Decoder, goal: Goal) -> bool:
    """Whether the weights have the new precision. A table of embeddings keeps 8 bits."""
    if result.suffix == ".onnx":
        weights = onnx.load(result, load_external_data=False).graph.initializer
        return all(weight.data_type == TensorProto.FLOAT16 for weight in weights if len(weight.dims) == 2)
    return result.stat().st_size < 1.01 * goal.bits / 8 * decoder.parameters() + decoder.vocabulary * decoder.width


def meets(opmap: str, source: Path, decoder: Decoder, name: str, copy_seconds: float) -> bool:
    goal = GOALS[name]
    with tempfile.TemporaryDirectory(dir=source.parent) as folder:
        result = Path(folder, f"result{goal.suffix}")
        start = time.perf_counter()
        try:
            heap, error = convert(opmap, source, result, goal)
        except subprocess.CalledProcessError as failure:
            print(f"{name}: FAILED with exit status {failure.returncode} in {MOST_HEAP / 1e9} GB of heap")
            return False
        flush(result.parent)
        seconds = time.perf_counter() - start
        size = sum(path.stat().st_size for path in result.parent.iterdir())
        print(
            f"{name}: {size / 1e9:.1f} GB in {seconds:.0f} s, {seconds / copy_seconds:.1f} times a copy; "
            f"{heap / 1e9:.2f} GB of heap; an error of {error:.2g}"
        )
        if not (is_met := is_rewritten(result, decoder, goal)):
            print(f"{name}: FAILED, since some weights have kept their precision")
        return is_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("opmap")
    parser.add_argument("--layers", type=int, default=Decoder.layers)
    parser.add_argument("--width", type=int, default=Decoder.width, help="a multiple of 256")
    parser.add_argument("--folder", type=Path, help="for the files, on a disk; by default the system's temporary one")
    args = parser.parse_args()
    if args.layers < 1 or args.width < 1 or args.width % 256 != 0:
        parser.error("it takes at least one layer, and a width that is a multiple of 256")
    with tempfile.TemporaryDirectory(dir=args.folder) as name:
        folder = Path(name)
        verdicts = [small_results_are_right(args.opmap, folder)]
        decoder, source = fitted_to_disk(Decoder(args.layers, args.width), folder), folder / "decoder.onnx"
        write_decoder(decoder, source)
        flush(folder)
        weights = source.with_suffix(".data")
        copy_seconds = seconds_to_copy(weights)
        print(
            f"{decoder.layers} layers, {decoder.parameters() / 1e9:.2f} billion parameters, "
            f"{weights.stat().st_size / 1e9:.1f} GB in bf16; a copy takes {copy_seconds:.1f} s",
            flush=True,
        )
        verdicts += [meets(args.opmap, source, decoder, goal, copy_seconds) for goal in GOALS]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
