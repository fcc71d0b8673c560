#!/usr/bin/env python3
"""Time converted models in ONNX Runtime against their originals, on one thread.

    latency.py OPMAP FOLDER... [-- ARGUMENTS FOR opmap convert]

A folder holds model.onnx, or folders that do. Inputs come from test_data_set_0 beside it, or else are generated.
The two models run in turn, and a ratio is the median over those pairs of runs, in the thread's own CPU time.
Exit status 0: at each optimization level the geometric mean is under 1, and no model is more than 15% slower.
"""

from __future__ import annotations

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import no_telemetry  # noqa: F401
import onnxruntime as ort
from cases import Feeds, inputs_for, models_in
from sessions import LEVELS, open_session

MOST_SLOWDOWN = 1.15
SESSIONS = 3  # where a session's buffers happen to lie changes its speed


def run_time(session: ort.InferenceSession, feeds: Feeds) -> float:
    start = time.thread_time()
    session.run(None, feeds)
    return time.thread_time() - start


def ratio(original: Path, converted: Path, level: str, seconds: float) -> float:
    feeds = inputs_for(original)
    ratios = []
    for _ in range(SESSIONS):
        before, after = open_session(original, level), open_session(converted, level)
        for _ in range(2):  # the second run is the first with a memory plan
            pair = run_time(before, feeds) + run_time(after, feeds)
        pairs = max(3, int(seconds / SESSIONS / pair))
        ratios += [run_time(after, feeds) / run_time(before, feeds) for _ in range(pairs)]
    return statistics.median(ratios)


def main() -> int:
    words = sys.argv[1:]
    cut = words.index("--") if "--" in words else len(words)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("opmap")
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--seconds", type=float, default=0.6, help="for each model and level; default 0.6")
    args = parser.parse_args(words[:cut])
    models = models_in(args.folders)
    ratios: dict[str, list[float]] = {level: [] for level in LEVELS}
    print(f"converted / original in ONNX Runtime {ort.__version__}, with its optimizations {' and '.join(LEVELS)}")
    with tempfile.TemporaryDirectory() as scratch:
        for model in models:
            converted = Path(scratch, "converted.onnx")
            command = [args.opmap, "convert", str(model), "-o", str(converted), *words[cut + 1 :]]
            subprocess.run(command, check=True, capture_output=True)
            try:
                open_session(model, "off")
            except Exception:  # its errors share no narrower class
                print(f"{model.parent.name:28} ONNX Runtime cannot run the original")
                continue
            for level, found in ratios.items():
                found.append(ratio(model, converted, level, args.seconds))
            print(f"{model.parent.name:28}", *(f"{found[-1]:5.2f}" for found in ratios.values()), flush=True)
    if not ratios["off"]:
        sys.exit("no model ran")
    means = [statistics.geometric_mean(found) for found in ratios.values()]
    worst = [max(found) for found in ratios.values()]
    print(f"{'geometric mean':28}", *(f"{mean:5.2f}" for mean in means))
    print(f"{'worst':28}", *(f"{each:5.2f}" for each in worst))
    return 0 if max(means) < 1 and max(worst) <= MOST_SLOWDOWN else 1


if __name__ == "__main__":
    sys.exit(main())
