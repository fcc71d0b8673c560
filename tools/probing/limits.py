"""What a profile can say of a node, and the limits that admit no probe that failed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper

from .dtypes import NAMES, Array, Feeds
from .engines import (
    nodes_in,
)
from .probes import (
    Probe,
    dtype_choices,
    ports_of,
)


class Key(NamedTuple):
    kind: str  # The profile's key.
    subject: str = ""  # A port, an attribute or a predicate.


# Facts give the values that a node has for each key, and limits those that it may have.
Facts = dict[Key, set[Any]]


@dataclass(frozen=True)
class Trial:
    """A probe as opmap writes it, and how the engine failed on it."""

    probe: Probe
    node: onnx.NodeProto
    opset: int
    arrays: Feeds  # By the name of the value.
    constants: frozenset[str]
    fault: str | None

    @cached_property
    def schema(self) -> onnx.defs.OpSchema:
        return onnx.defs.get_schema(self.node.op_type, self.opset)

    @cached_property
    def attributes(self) -> dict[str, Any]:
        given = {attribute.name: attribute for attribute in self.node.attribute}
        protos = {name: given.get(name, each.default_value) for name, each in self.schema.attributes.items()}
        return {name: helper.get_attribute_value(proto) if proto.type else None for name, proto in protos.items()}

    def input(self, k: int) -> Array | None:
        return self.arrays.get(self.node.input[k]) if k < len(self.node.input) else None

    def predicates(self) -> dict[str, bool]:
        """Whether each of opmap's named predicates holds."""
        op, x, y = self.node.op_type, self.input(0), self.arrays[next(filter(None, self.node.output))]
        holds = {
            "outside_subgraphs": not self.probe.in_branch,
            "not_empty": y.size > 0 and (x is None or x.size > 0),
            "not_nested": sum(inner.op_type == op for inner in nodes_in(self.node)) == 1,
        }
        if x is None:
            return holds
        if op == "Resize":
            sizes, scales = np.array(x.shape)[self.attributes["axes"] or slice(None)], self.input(2)
            holds["keeps_batch_and_channels"] = x.shape[:2] == y.shape[:2]
            holds["exact_scales"] = scales is None or not np.any(sizes * scales.astype(np.float64) % 1)
        if op in ("LayerNormalization", "RMSNormalization"):
            weights = [weight for weight in map(self.input, (1, 2)) if weight is not None]
            holds["full_weights"] = all(weight.shape == x.shape[self.attributes["axis"] :] for weight in weights)
        if (op == "Squeeze" or op.startswith("Reduce")) and (axes := self.input(1)) is not None:
            is_computed = self.node.input[1] not in self.constants
            holds["one_computed_axis"] = bool(self.attributes.get("keepdims")) or not is_computed or axes.size < 2
        return holds

    @cached_property
    def facts(self) -> Facts:
        facts: Facts = defaultdict(set)
        newest = onnx.defs.get_schema(self.node.op_type)
        for port in [*newest.inputs, *newest.outputs]:
            if port.option == port.option.Optional:
                facts[Key("unused", port.name)] = {True}
        main_ports, dtypes = dtype_ports(self.schema), {}
        for name, port in ports_of(self.node, newest):
            array = self.arrays[name]
            facts[Key("rank", port.name)].add(array.ndim)
            if port.option == port.option.Optional:
                facts[Key("unused", port.name)] = {False}
            if port.name in main_ports:
                facts[Key("dtypes", port.name)].add(NAMES[array.dtype])
            if name in self.node.input:
                facts[Key("constant", port.name)].add(name in self.constants)
                dtypes.update({port.name: array.dtype} if port.name in main_ports else {})
            if port.name in LEAST_USUAL_ELEMENTS:
                is_usual = name in self.constants and bool(np.all(array >= LEAST_USUAL_ELEMENTS[port.name]))
                facts[Key("values", port.name)].add(is_usual)
        if len(dtypes) > 1:
            facts[Key("dtype_rows")] = {len(set(dtypes.values())) == 1}
        for name, value in self.attributes.items():
            if not isinstance(value, onnx.GraphProto | TensorProto) and name not in UNLIMITED_ATTRIBUTES:
                elements = value if isinstance(value, list) else [value]
                facts[Key("attributes", name)] = {e.decode() if isinstance(e, bytes) else e for e in elements}
        facts.update({Key("requires", name): {holds} for name, holds in self.predicates().items()})
        return dict(facts)

    def keeps(self, limits: Facts) -> bool:
        return all(self.facts.get(key, set()) <= allowed for key, allowed in limits.items())


# An equation is no choice among words, and the others repeat the dtype of a port.
UNLIMITED_ATTRIBUTES = {"equation", "to", "dtype", "output_datatype", "output_dtype"}
NEUTRAL_ELEMENTS = {"dilations": 1, "strides": 1, "pads": 0, "output_padding": 0}
LEAST_USUAL_ELEMENTS = {"pads": 0, "steps": 1, "split": 1}


def dtype_ports(schema: onnx.defs.OpSchema) -> dict[str, list[str]]:
    """One port for each type variable, if possible one that cannot be omitted, and the dtypes that ONNX allows it."""
    newest = onnx.defs.get_schema(schema.name)
    pairs = [*zip(schema.inputs, newest.inputs, strict=False), *zip(schema.outputs, newest.outputs, strict=False)]
    pairs.sort(key=lambda pair: pair[0].option == pair[0].option.Optional)
    names = {port.type_str: renamed.name for port, renamed in reversed(pairs)}
    return {names[variable]: allowed for variable, allowed in dtype_choices(schema).items() if variable in names}


def usual_values(schema: onnx.defs.OpSchema, name: str) -> set[Any]:
    default = schema.attributes[name].default_value
    value = helper.get_attribute_value(default) if default.type else None
    return set(value) if isinstance(value, list) else {value, NEUTRAL_ELEMENTS.get(name, value)}


def values_seen(trials: Iterable[Trial]) -> Facts:
    seen: Facts = defaultdict(set)
    for trial in trials:
        for key, values in trial.facts.items():
            seen[key] |= values
    return seen


def limits_to_seen(passed: list[Trial]) -> Facts:
    """Admits only the dtypes, words, optional ports, computed inputs and changed numbers that were seen right."""
    limits = {}
    for key, seen in values_seen(passed).items():
        if key.kind == "attributes" and not any(isinstance(value, str) for value in seen):
            if seen <= (usual := usual_values(passed[0].schema, key.subject)):
                limits[key] = usual
        elif key.kind in ("dtypes", "attributes") or (key.kind in ("unused", "constant") and seen == {True}):
            limits[key] = seen
    return limits


def further_limits(passed: list[Trial]) -> Iterator[tuple[Key, set[Any]]]:
    """Each leaves out some of what was seen right."""
    order = ["requires", "constant", "unused", "values", "dtype_rows", "attributes", "dtypes", "rank"]
    for key, seen in sorted(values_seen(passed).items(), key=lambda item: (order.index(item[0].kind), item[0])):
        if key.kind == "rank":
            for rank in sorted(seen):
                yield from ((key, set(ranks)) for ranks in (range(rank + 1), range(rank, 65)))
        elif key.kind == "dtypes" or any(isinstance(value, str) for value in seen):
            yield from ((key, seen - {value}) for value in sorted(seen - {"f32"}, key=str))
        elif key.kind == "attributes":
            yield key, usual_values(passed[0].schema, key.subject)
            yield from ((key, {flag}) for flag in (0, 1) if seen <= {0, 1})
        else:
            yield key, {True}


def find_limits(trials: list[Trial]) -> Facts | None:
    """Limits that no failure keeps, at the price of few successes. None if the op has no such limits."""
    chosen: Facts = {}
    while passed := [trial for trial in trials if not trial.fault and trial.keeps(chosen)]:
        limits = chosen | limits_to_seen(passed)
        failed = [trial for trial in trials if trial.fault and trial.keeps(limits)]
        if not failed:
            return limits
        worths = []
        for key, allowed in further_limits(passed):
            blamed = [trial for trial in failed if key.kind in (trial.probe.varied or [key.kind])]
            gained, lost = (sum(not trial.keeps({key: allowed}) for trial in side) for side in (blamed, passed))
            # A rank at which something was right is no cause, but may coincide with one.
            if gained and lost < (1 if key.kind == "rank" else len(passed)):
                worths.append((gained / (1 + lost), key, allowed))
        if not worths:
            break
        _, key, allowed = max(worths, key=lambda worth: worth[0])
        chosen[key] = chosen.get(key, allowed) & allowed
    return None
