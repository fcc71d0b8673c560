#!/usr/bin/env python3
"""One run for peers.py, in a process of its own. Prints its seconds and its peak resident bytes. Needs Linux.

    timed_run.py peer NAME SOURCE TARGET    without the time and the memory of the peer's imports
    timed_run.py command WORD...            the whole process

Linux counts a parent's peak into its child's, so this file must import little.
"""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable

import no_telemetry  # noqa: F401

Optimize = Callable[[str, str], object]


def onnxruntime() -> Optimize:
    import onnxruntime as ort

    def optimize(source: str, target: str) -> object:
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = target
        # It only optimizes while it makes a session, which is spared the thread pool and the packed weights.
        options.intra_op_num_threads = 1
        options.add_session_config_entry("session.disable_prepacking", "1")
        return ort.InferenceSession(source, options, providers=["CPUExecutionProvider"])

    return optimize


def onnxslim() -> Optimize:
    import onnx
    import onnxruntime  # noqa: F401
    import onnxslim.core

    # Given paths, it would also take the time to print a summary.
    return lambda source, target: onnx.save(onnxslim.slim(onnx.load(source)), target)


def onnxscript() -> Optimize:
    import onnx.reference.ops  # noqa: F401
    from onnxscript import ir, optimizer

    return lambda source, target: ir.save(optimizer.optimize(ir.load(source)), target)


def onnxsim() -> Optimize:
    import onnxruntime  # noqa: F401
    from onnxsim import simplify

    return lambda source, target: simplify(source, output_path=target)  # given paths, it copies less


def onnxoptimizer() -> Optimize:
    import onnx
    from onnxoptimizer import optimize

    return lambda source, target: onnx.save(optimize(onnx.load(source)), target)


# Each has its package's name, and also imports what the peer would otherwise import on the clock.
PEERS = {prepare.__name__: prepare for prepare in (onnxruntime, onnxslim, onnxscript, onnxsim, onnxoptimizer)}


def own_bytes(field: str) -> int:
    with open("/proc/self/status") as lines:
        return next(1024 * int(line.split()[1]) for line in lines if line.startswith(field))


def run_peer(name: str, source: str, target: str) -> tuple[float, int]:
    optimize = PEERS[name]()
    imports = own_bytes("VmRSS")
    start = time.perf_counter()
    optimize(source, target)
    return time.perf_counter() - start, own_bytes("VmHWM") - imports


def run_command(*words: str) -> tuple[float, int]:
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(words[0], words, os.environ), 0)
    seconds = time.perf_counter() - start
    if os.WIFSIGNALED(status):
        sys.exit(f"ended by signal {os.WTERMSIG(status)}")
    if status:
        sys.exit(os.WEXITSTATUS(status))
    return seconds, 1024 * usage.ru_maxrss


if __name__ == "__main__":
    kind, *arguments = sys.argv[1:]
    with os.fdopen(os.dup(1), "w") as figures:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # for what the tool prints
        print(*(run_peer if kind == "peer" else run_command)(*arguments), file=figures)
