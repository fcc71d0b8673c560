#!/usr/bin/env python3
"""Time converted models against their originals, in a fully optimizing ONNX Runtime on one thread.

    latency.py OPMAP FOLDER... [-- ARGUMENTS FOR opmap convert, by default --target onnxruntime]

A folder holds model.onnx, or folders that do. Inputs come from test_data_set_0 beside it, or else are generated.
The models run in turn, and a ratio is the median over those rounds, in the thread's own CPU time.
"tuned" is the result with those arguments, and "default" that with none.
Exit status 0: the results are right, and the tuned ones have a geometric mean of at most 0.85, with none above 1.
"""

from __future__ import annotations

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import no_telemetry  # noqa: F401
import onnx
import onnxruntime as ort
from cases import Feeds, inputs_for, models_in
from sessions import open_session, outputs_of
from verdict import Judge, count_nodes, difference

GOAL = 0.85
SESSIONS = 3  # Where a session's buffers happen to lie changes its speed.
PEERS = "onnxsim", "onnxslim", "onnxruntime"
CHAOTIC = {"kokoro"}  # One rounding ahead of its STFT changes the whole waveform.


class JudgeOnSameSpectrum(Judge):
    """Gives a result the output of the original's STFT in place of its own, and compares the waveforms."""

    def __init__(self, original: Path) -> None:
        model = onnx.load(original)
        model.graph.output.add(name=stft_of(model).output[0])
        session = open_session(model)
        self.inputs = [inputs_for(original, data_set) for data_set in range(2)]
        self.expected = [outputs_of(session, feeds) for feeds in self.inputs]

    def fault(self, result: Path) -> str | None:
        model = onnx.load(result)
        port = onnx.helper.make_tensor_value_info(stft_of(model).output[0], onnx.TensorProto.FLOAT, None)
        model.graph.input.append(port)
        model.graph.node.remove(stft_of(model))
        session = open_session(model)
        for feeds, expected in zip(self.inputs, self.expected, strict=True):
            wave, spectrum = expected.values()
            if how := difference(session.run(None, {**feeds, port.name: spectrum})[0], wave):
                return f"its waveform {how}"
        return None


def stft_of(model: onnx.ModelProto) -> onnx.NodeProto:
    found: list[onnx.NodeProto] = [node for node in model.graph.node if node.op_type == "STFT"]
    return found[0]


def run_time(session: ort.InferenceSession, feeds: Feeds) -> float:
    start = time.thread_time()
    session.run(None, feeds)
    return time.thread_time() - start


def ratios_to(original: Path, results: list[Path], seconds: float) -> list[float]:
    feeds = inputs_for(original)
    rounds: list[list[float]] = []
    for _ in range(SESSIONS):
        sessions = [open_session(model, "all") for model in (original, *results)]
        for _ in range(2):  # The second run is the first with a memory plan.
            one_round = sum(run_time(session, feeds) for session in sessions)
        for _ in range(max(2, int(seconds / SESSIONS / one_round))):
            before, *after = (run_time(session, feeds) for session in sessions)
            rounds.append([each / before for each in after])
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def nodes_left_by(peer: str, model: Path, result: Path, judge: Judge) -> str:
    command = [sys.executable, "-B", str(Path(__file__).with_name("timed_run.py")), "peer", peer, str(model)]
    if subprocess.run([*command, str(result)], capture_output=True, check=False).returncode != 0:
        return "fails"
    return f"{count_nodes(result)}{'*' if judge.fault(result) else ''}"


def print_row(name: str, cells: Iterable[object]) -> None:
    print(
        f"{name:24}", *(f"{cell:11.2f}" if isinstance(cell, float) else f"{cell!s:>11}" for cell in cells), flush=True
    )


def main() -> int:
    words = sys.argv[1:]
    cut = words.index("--") if "--" in words else len(words)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("opmap")
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--seconds", type=float, default=3, help="of timing for each model; default 3")
    parser.add_argument("--no-peers", action="store_true", help="do not count the nodes that other optimizers leave")
    args = parser.parse_args(words[:cut])
    options = {"tuned": words[cut + 1 :] or ["--target", "onnxruntime"], "default": []}
    peers = () if args.no_peers else PEERS

    print(f"Time over the original's in ONNX Runtime {ort.__version__}; then nodes, without Constants.")
    print("A * marks a result that fails ONNX's checker, or gives other outputs. onnxruntime is at its basic level.")
    print_row("", [*options, "original", *options, *peers])
    ratios, faults = [], []
    for model in models_in(args.folders):
        name = model.parent.name
        try:
            judge = JudgeOnSameSpectrum(model) if name in CHAOTIC else Judge(model)
        except Exception:  # Their errors share no narrower class.
            print(f"{name:24} the original fails ONNX's checker, or ONNX Runtime cannot run it")
            continue
        with tempfile.TemporaryDirectory() as scratch:
            results = [Path(scratch, f"{label}.onnx") for label in options]
            counts = [str(count_nodes(model))]
            for result, extra in zip(results, options.values(), strict=True):
                subprocess.run([args.opmap, "convert", model, "-o", result, *extra], check=True, capture_output=True)
                if fault := judge.fault(result):
                    faults.append(f"{name}, {result.stem}: {fault}")
                counts.append(f"{count_nodes(result)}{'*' if fault else ''}")
            counts += [nodes_left_by(peer, model, Path(scratch, f"{peer}.onnx"), judge) for peer in peers]
            ratios.append(ratios_to(model, results, args.seconds))
        print_row(name, [*ratios[-1], *counts])
    if not ratios:
        sys.exit("no model ran")

    columns = list(zip(*ratios, strict=True))
    means, worst = [statistics.geometric_mean(each) for each in columns], [max(each) for each in columns]
    print_row("geometric mean", means)
    print_row("worst", worst)
    if means[0] > GOAL:
        faults.append(f"the geometric mean, {means[0]:.3f}, is above {GOAL}")
    if round(worst[0], 2) > 1:
        faults.append("a tuned result is slower than its original")
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
