#!/usr/bin/env python3
"""Find out what the installed TVM or OpenVINO computes rightly on the CPU.

    probe_engine.py tvm profile OPMAP > profiles/tvm.json
    probe_engine.py tvm count OPMAP       how many of ONNX's node tests are right before and after --target tvm

It needs onnx and onnxruntime as in tests/newest_requirements.txt, and apache-tvm or openvino.

A probe is one node: one of ONNX's node tests, a line of probing/nodes.txt, or a variant of these. opmap writes it,
since an engine sees only opmap's spelling of a node. The profile admits what was seen right, and no probe that failed.
"""

from __future__ import annotations

import argparse
import json
import re
import shelve
import sys
import tempfile
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from probing.dtypes import DTYPES, NAMES, Array, Feeds
from probing.engines import (
    ENGINES,
    Bench,
    nodes_in,
)
from probing.limits import (
    LEAST_USUAL_ELEMENTS,
    Facts,
    Key,
    Trial,
    dtype_ports,
    find_limits,
)
from probing.probes import (
    Probe,
    all_probes,
    data_variants,
    dtype_variants,
    node_tests,
    true_results,
)

INTEGER_OPS = {"ConvInteger", "MatMulInteger", "QLinearConv", "QLinearMatMul"}


def is_finite(arrays: Iterable[Array]) -> bool:
    return all(np.isfinite(array.astype(float)).all() for array in arrays)


def try_probe(bench: Bench, probe: Probe) -> Trial | None:
    """None if the probe is not valid, or the engine's opset cannot express it."""
    model, opset = probe.model(), bench.engine.opsets[1]

    def find() -> tuple[onnx.ModelProto, list[Array], str | None] | None:
        expected = probe.expected or true_results(probe)
        # Made-up inputs may leave the op's domain.
        if expected is None or (not probe.expected and is_finite(probe.inputs.values()) and not is_finite(expected)):
            return None
        ops = sorted({inner.op_type for inner in nodes_in(model.graph.node[0])})
        target = bench.scratch / "as_it_is.json"
        target.write_text(json.dumps({"format": 1, "opset": opset, "ops": ops}))
        written = bench.convert(model, "--target", target, "--no-simplify")
        if written is None or [node.op_type for node in written.graph.node] != [model.graph.node[0].op_type]:
            return None
        return written, expected, bench.fault(written, probe.feeds(), expected)

    if not (found := bench.remembered(model, probe.feeds(), find)):
        return None
    written, expected, fault = found
    if any(re.fullmatch(pattern, f"{probe.label}: {fault}") for pattern in bench.engine.tolerated):
        fault = None
    graph = written.graph.node[0].attribute[0].g if probe.in_branch else written.graph
    tensors = [*written.graph.initializer, *graph.initializer]
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in tensors}
    results = dict(zip(filter(None, graph.node[0].output), expected, strict=True))
    return Trial(probe, graph.node[0], opset, probe.feeds() | constants | results, frozenset(constants), fault)


def most_telling(probes: list[Probe]) -> Iterable[Probe]:
    """The one with the most inputs, and for each mode the longest, whose sums show in which dtype they are kept."""

    def is_convertible(probe: Probe) -> bool:
        return all(np.all(np.abs(x.astype(float)) < 6e4) for x in probe.inputs.values() if "float" in x.dtype.name)

    def length(probe: Probe) -> int:
        return max((max(x.shape, default=1) for x in probe.inputs.values()), default=0)

    probes = list(filter(is_convertible, probes)) or probes
    by_mode = defaultdict(list)
    for probe in probes:
        by_mode[tuple(each.s for each in probe.node.attribute if each.name == "mode")].append(probe)
    chosen = [*(max(alike, key=length) for alike in by_mode.values()), max(probes, key=lambda probe: len(probe.inputs))]
    return {probe.label: probe for probe in chosen}.values()


def try_op(bench: Bench, probes: list[Probe]) -> list[Trial]:
    trials: list[Trial] = []

    def passing(more: Iterable[Probe]) -> list[Probe]:
        tried = [trial for probe in more if (trial := try_probe(bench, probe))]
        trials.extend(tried)
        return [trial.probe for trial in tried if not trial.fault]

    passing(probes)
    if not bench.engine.tensors.get("static"):  # At static sizes, opmap spells the padding out.
        padded = [probe for probe in probes if any(each.name == "auto_pad" for each in probe.node.attribute)]
        passing(probe.variant("dynamic", is_dynamic=True) for probe in padded)
    if (limits := find_limits(trials)) is None:
        return trials
    admitted = [trial.probe for trial in trials if not trial.fault and trial.keeps(limits)]
    for probe in admitted:
        if probe.constants and not passing([probe.variant("computed", "constant", "requires", constants=frozenset())]):
            passing(
                probe.variant(f"{name} computed", "constant", "requires", constants=probe.constants - {name})
                for name in sorted(probe.constants)
            )
    for probe in most_telling(admitted):
        passing([*dtype_variants(probe), *data_variants(probe)])
    return trials


def spelled(attribute: str, value: Any) -> Any:  # noqa: ANN401
    if attribute in ("stash_type", "precision", "softmax_precision"):
        return NAMES[helper.tensor_dtype_to_np_dtype(value)] if value else None
    return float(str(np.float32(value))) if isinstance(value, float) else value


def as_entry(limits: Facts, trials: list[Trial], engine_dtypes: set[str]) -> dict[str, Any]:
    """The op's entry in the profile, without the limits that say nothing."""
    schema = trials[0].schema
    choices, is_cast = dtype_ports(schema), schema.name in ("Cast", "CastLike")
    entry: dict[str, Any] = defaultdict(dict)
    ports: dict[str, dict[str, Any]] = defaultdict(dict)
    for (kind, subject), allowed in sorted(limits.items()):
        if kind == "dtypes" and (is_cast or engine_dtypes.intersection(choices[subject]) - allowed):
            is_main = not is_cast and [subject] == [port.name for port in schema.inputs[:1]]
            (entry if is_main else ports[subject])["dtypes"] = [name for name in DTYPES if name in allowed]
        elif kind == "dtype_rows":
            tied = [port.name for port in schema.inputs if port.name in choices]
            entry[kind] = [dict.fromkeys(tied, name) for name in DTYPES if name in limits[Key("dtypes", tied[0])]]
        elif kind == "attributes":
            entry[kind][subject] = sorted((spelled(subject, value) for value in allowed), key=str)
        elif kind == "requires":
            entry.setdefault(kind, []).append(subject)
        elif kind == "rank":
            bounds = {"min": min(allowed), "max": max(allowed)}
            ports[subject][kind] = {end: rank for end, rank in bounds.items() if 0 < rank < 64} or 0
        elif kind == "values":
            ports[subject][kind] = {"min": LEAST_USUAL_ELEMENTS[subject]}
        elif kind in ("constant", "unused"):
            ports[subject][kind] = True
    if ports:
        entry["ports"] = dict(sorted(ports.items()))
    if schema.name in INTEGER_OPS:
        entry["cost"] = 4  # Quantized groups then stay, which an engine fuses by itself.
    return dict(entry)


def print_profile(bench: Bench, name: str) -> None:
    found = {}
    for op, probes in all_probes(bench).items():
        trials = try_op(bench, probes)
        print(f"{op}: {sum(not trial.fault for trial in trials)} of {len(trials)} right", file=sys.stderr, flush=True)
        for trial in trials:
            if trial.fault:
                print(f"  {trial.probe.label}: {trial.fault}", file=sys.stderr)
        if (limits := find_limits(trials)) is not None:
            found[op] = limits, trials
        elif not all(trial.fault for trial in trials):
            print("  left out, since no limit explains its failures", file=sys.stderr)
    every_limit = [limit for limits, _ in found.values() for limit in limits.items()]
    dtypes = {dtype for key, allowed in every_limit if key.kind == "dtypes" for dtype in allowed}
    alike = defaultdict(list)
    for op, (limits, trials) in found.items():
        alike[json.dumps(as_entry(limits, trials, dtypes) or True)].append(op)
    engine = bench.engine
    oldest, newest = engine.opsets
    head = {
        "format": 1,
        "name": name,
        "description": f"What {engine.title} {bench.version} computes rightly on the CPU, found with models of one op.",
        "opset": newest if oldest == newest else {"min": oldest, "max": newest},
        "tensors": engine.tensors | {"dtypes": [dtype for dtype in DTYPES if dtype in dtypes]},
        **({} if engine.empty_outputs else {"empty_outputs": False}),
    }
    lines = [f'"{" ".join(ops[k : k + 8])}": {entry}' for entry, ops in alike.items() for k in range(0, len(ops), 8)]
    print("// Written by tools/probe_engine.py.\n{")
    print(*(f'  "{key}": {json.dumps(value)},' for key, value in head.items()), sep="\n")
    print('  "ops": {\n    ' + ",\n    ".join(lines) + "\n  }\n}")


def with_constant_parameters(model: onnx.ModelProto, inputs: Feeds) -> Feeds:
    """Makes axes, shapes and scales constant, as an exporter does. Returns the inputs that are left."""
    feeds = dict(inputs)
    for value in model.graph.input[1:]:
        if feeds[value.name].ndim <= 1 and (feeds[value.name].dtype == np.int64 or value.name in ("scales", "roi")):
            model.graph.input.remove(value)
            model.graph.initializer.append(numpy_helper.from_array(feeds.pop(value.name), value.name))
            model.ir_version = max(model.ir_version, 4)
    return feeds


def print_counts(bench: Bench, target: str) -> None:
    def verdict(model: onnx.ModelProto | None, feeds: Feeds, expected: list[Array]) -> str:
        if model is None:
            return "refused"
        fault = bench.remembered(model, feeds, lambda: bench.fault(model, feeds, expected))
        return "right" if not fault else str(fault) if fault.startswith("wrong") else f"fails: {fault}"

    counts: Counter[str] = Counter()
    for name, model, inputs, expected in bench.remembered(onnx.ModelProto(doc_string=onnx.__version__), {}, node_tests):
        feeds = with_constant_parameters(model, inputs)
        models = model, bench.convert(model, "--target", target)
        before, after = (verdict(each, feeds, expected) for each in models)
        print(name, before, after, sep=" | ", file=sys.stderr, flush=True)
        counts[f"before: {before.split(':')[0]}, after: {after.split(':')[0]}"] += 1
    for outcome, count in sorted(counts.items()):
        print(f"{count:5} {outcome}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("engine", choices=ENGINES)
    parser.add_argument("job", choices=("profile", "count"))
    parser.add_argument("opmap")
    parser.add_argument("--target", help="for count: a profile's file, in place of the one that ships")
    parser.add_argument("--cache", metavar="FILE", help="keep each verdict here, for a later run")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch, shelve.open(args.cache or f"{scratch}/verdicts") as verdicts:
        bench = Bench(ENGINES[args.engine], args.opmap, Path(scratch), verdicts)
        if args.job == "profile":
            print_profile(bench, args.engine)
        else:
            print_counts(bench, args.target or args.engine)


if __name__ == "__main__":
    main()
