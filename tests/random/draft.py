"""A graph under construction. Each new node is run at once on all samples, so all sizes and numbers are known."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import numpy as np
import onnx
from onnx import helper, numpy_helper
from runtime import Array, RunError, code_of, reads, run_node

SAMPLES = 3
LARGEST = 20000  # elements of one tensor
Size = int | tuple[int, ...]  # static, or one number for each sample
T = TypeVar("T")
LOOK_ALIKES = {"Add": "Sub", "Sub": "Add", "Mul": "Div", "Div": "Mul", "Max": "Min", "Min": "Max", "Tanh": "Sigmoid"}
LOOK_ALIKES |= {"Sigmoid": "Tanh", "Erf": "Tanh", "ReduceMean": "ReduceSum", "Softmax": "LogSoftmax", "Neg": "Abs"}


class Rejected(Exception):
    """What was drawn is not valid, or its result is not defined."""


def require(condition: object) -> None:
    if not condition:
        raise Rejected


def at(size: Size, sample: int) -> int:
    return size if isinstance(size, int) else size[sample]


def least(size: Size) -> int:
    return size if isinstance(size, int) else min(size)


def size_of(numbers: Sequence[int]) -> Size:
    return int(numbers[0]) if len(set(numbers)) == 1 else tuple(map(int, numbers))


def static(size: Size) -> int:
    if isinstance(size, int):
        return size
    raise Rejected


@cache
def schema_of(op: str, opset: int) -> tuple[dict[str, Any], list[tuple[str, str]]] | None:
    """The types of the op's attributes, and the names and type variables of its inputs."""
    if not onnx.defs.has(op, opset) or (schema := onnx.defs.get_schema(op, opset)).deprecated:
        return None
    return {name: a.type for name, a in schema.attributes.items()}, [(i.name, i.type_str) for i in schema.inputs]


@dataclass(eq=False)
class Value:
    name: str
    arrays: list[Array]

    def __post_init__(self) -> None:
        tensors = [np.zeros(0, "f4") if isinstance(array, list) else array for array in self.arrays]
        require(len({tensor.ndim for tensor in tensors}) == 1)
        self.dtype: np.dtype[Any] = tensors[0].dtype
        self.shape = [size_of(sizes) for sizes in zip(*(tensor.shape for tensor in tensors), strict=True)]
        self.rank = len(self.shape)
        self.is_sequence = isinstance(self.arrays[0], list)
        self.peak = float(np.abs(np.concatenate(tensors, axis=None, dtype="f8")).max(initial=0))

    def all(self, holds: Callable[[Array], Array]) -> bool:
        return all(np.all(holds(array)) for array in self.arrays)

    def is_tame(self) -> bool:
        """Whether any op may take it. Overflow and infinities are left to the patterns that mean them."""
        return not self.is_sequence and self.rank <= 6 and self.peak <= 1000


class Draft:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.opset = self.one_of(
            self.random.randint(7, 26), self.random.randint(11, 26), self.one_of(11, 13, 17, 18, 23)
        )
        self.float = np.dtype(self.one_of(*["f4"] * 8, "f2", "f8"))
        smallest = self.one_of(0, 1, 1, 2)
        self.symbols = [
            size_of([self.between(2, 5), self.between(1, 6), self.one_of(smallest, smallest, 3)]) for _ in range(3)
        ]
        self.dynamic_share = self.one_of(0, 0.15, 0.3, 0.6)
        self.vague_share = self.one_of(0, 0, 0.05, 0.3, 1)  # of the inputs' sizes, which are not declared
        self.namesake_share = self.one_of(0, 0, 0.3, 0.8)  # of the inputs' sizes, which are named after their axis
        self.empty_share = self.one_of(0, 0, 0, 0, 0.08)
        self.fed_share = self.one_of(0, 0, 0, 0.05, 0.25)  # of the constants, which are inputs instead
        # A few kinds of steps, which then meet each other often, or else all.
        self.steps = self.one_of(self.random.sample(STEPS, self.between(2, 6)), STEPS)
        self.mischief = 0.0  # the chance that a step of a pattern is bent into a near miss
        self.main = self.graph = onnx.GraphProto(name="main")
        self.feeds: list[dict[str, Array]] = [{} for _ in range(SAMPLES)]
        self.values: dict[str, Value] = {}
        self.pool: list[Value] = []  # the tame values in scope
        self.depth = 0

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def one_of(self, *choices: T) -> T:
        require(choices)
        return self.random.choice(choices)

    def maybe(self, *choices: T) -> T | None:
        return self.one_of(*choices) if self.chance(0.5) else None

    def between(self, low: int, high: int) -> int:
        require(low <= high)
        return self.random.randint(low, high)

    def shuffled(self, items: Sequence[T]) -> list[T]:
        return self.random.sample(items, len(items))

    def spelled(self, axis: int, rank: int) -> int:
        return axis - rank if self.opset >= 11 and self.chance(0.4) else axis

    def axis(self, rank: int) -> int:
        return self.spelled(self.between(0, rank - 1), rank)

    def axes(self, rank: int) -> list[int]:
        chosen = self.shuffled(range(rank))[: self.one_of(1, self.between(1, rank))]
        return [self.spelled(axis, rank) for axis in (sorted(chosen) if self.chance(0.7) else chosen)]

    def size(self) -> Size:
        if self.chance(self.dynamic_share):
            return self.one_of(*self.symbols)
        return 0 if self.chance(self.empty_share) else self.one_of(1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 8)

    def sizes(self, rank: int) -> list[Size]:
        return [self.size() for _ in range(rank)]

    def dtype(self, kinds: str) -> np.dtype[Any]:
        names = {
            "f": [self.float.str] * 9,
            "i": ["i8", "i8", "i4", "i4", "i1", "i2"],
            "u": ["u1", "u4"],
            "b": ["?"] * 2,
        }
        return np.dtype(self.one_of(*(name for kind in kinds for name in names[kind])))

    def array(self, shape: Sequence[int], dtype: Any, low: float = -3, high: float = 3) -> Array:
        kind = np.dtype(dtype).kind
        require(math.prod(shape) <= LARGEST)
        if kind == "f":  # quarters give ties and exact zeros
            steps = self.one_of(4, 1000, 1000)
            return np.asarray(
                np.clip(np.round(self.numbers.uniform(low, high, shape) * steps) / steps, low, high), dtype
            )
        low, high = (0, 1) if kind == "b" else (max(low, 0) if kind == "u" else low, high)
        return np.asarray(self.numbers.integers(int(np.ceil(low)), int(high) + 1, shape), dtype)

    def value(self, prefix: str, arrays: list[Array]) -> Value:
        value = Value(f"{prefix}{len(self.values)}", arrays)
        self.values[value.name] = value
        return value

    def fed(self, arrays: list[Array], may_be_vague: bool = True) -> Value:
        """An input of the model with these samples."""
        x = self.value("x", arrays)
        dims = [size if isinstance(size, int) else "n" + "_".join(map(str, size)) for size in x.shape]
        dims = [f"axis{k}" if may_be_vague and self.chance(self.namesake_share) else dim for k, dim in enumerate(dims)]
        shape = [None if may_be_vague and self.chance(self.vague_share) else dim for dim in dims]
        self.main.input.append(helper.make_tensor_value_info(x.name, code_of(x.dtype), shape))
        for feed, array in zip(self.feeds, arrays, strict=True):
            feed[x.name] = array
        return x

    def input(self, shape: Sequence[Size], dtype: Any = None, low: float = -3, high: float = 3) -> Value:
        dtype = self.float if dtype is None else dtype
        arrays = [self.array([at(size, k) for size in shape], dtype, low, high) for k in range(SAMPLES)]
        if len(shape) > 1 and arrays[1].size and self.chance(0.2):
            arrays[1][..., 0, :] = arrays[1].flat[0]  # a flat row
        return self.fed(arrays)

    def constant(self, numbers: Any, dtype: Any = None) -> Value:
        """An initializer or a Constant; at times an input, or an input's default."""
        array = np.asarray(numbers).astype(dtype) if dtype is not None else np.asarray(numbers)
        if array.dtype.kind == "f" and self.chance(self.mischief):
            array = np.asarray(array * self.one_of(1.02, 0.5, 2), array.dtype)
        if self.chance(self.fed_share):
            if self.chance(0.5):
                return self.fed([array] * SAMPLES, may_be_vague=False)
            other = np.asarray(array * 2, array.dtype) if array.dtype.kind == "f" and array.ndim != 1 else array
            x = self.fed([array, other, array], may_be_vague=False)
            self.main.initializer.append(numpy_helper.from_array(array, x.name))
            del self.feeds[0][x.name]
            return x
        c = self.value("c", [array] * SAMPLES)
        if self.opset >= 9 and self.chance(0.2):
            self.graph.node.append(helper.make_node("Constant", [], [c.name], value=numpy_helper.from_array(array)))
        else:
            self.one_of(self.graph, self.main).initializer.append(numpy_helper.from_array(array, c.name))
        return c

    def weight(self, shape: Sequence[Size], dtype: Any, low: float = -1, high: float = 1) -> Value:
        """A constant if the sizes allow it."""
        if not all(isinstance(size, int) for size in shape):
            return self.input(shape, dtype, low, high)
        sizes = [static(size) for size in shape]
        if self.chance(0.15):
            special = [n for n in (0, 1, 1, -1, 2) if low <= n <= high] or [math.ceil(low)]
            return self.constant(np.full(sizes, self.one_of(*special)), dtype)
        return self.constant(self.array(sizes, dtype, low, high))

    def pick(self, kinds: str = "fiub", ranks: Sequence[int] = (0, 1, 1, 2, 2, 2, 3, 3, 4, 4, 5)) -> Value:
        """Mostly the latest value that fits, so that chains form."""
        fitting = [x for x in self.pool if x.dtype.kind in kinds and x.rank in ranks]
        if fitting and self.chance(0.92):
            return fitting[-1] if self.chance(0.65) else self.one_of(*fitting)
        self.pool.append(self.input(self.sizes(self.one_of(*ranks)), self.dtype(kinds)))
        return self.pool[-1]

    def like(self, shape: Sequence[Size], dtype: Any) -> Value:
        fitting = [x for x in self.pool if x.dtype == dtype and x.shape == list(shape)]
        if fitting and self.chance(0.7):
            return self.one_of(*fitting)
        return self.input(shape, dtype) if self.chance(0.7) else self.weight(shape, dtype)

    def op(self, op: str, *inputs: Any, **named: Any) -> Value:
        return self.node(op, 1, *inputs, **named)[0]

    def node(self, op: str, outputs: int, *inputs: Any, **named: Any) -> list[Value]:
        """A named operand is an attribute, an input or left out, as the opset has it. Numbers become constants."""
        if op in LOOK_ALIKES and self.chance(self.mischief):
            op, inputs = (op, inputs[::-1]) if len(inputs) == 2 and self.chance(0.5) else (LOOK_ALIKES[op], inputs)
        schema = schema_of(op, self.opset)
        if schema is None:
            raise Rejected
        attribute_types, ports = schema
        node = onnx.NodeProto(op_type=op)
        operands = dict(enumerate(inputs))
        for name, given in named.items():
            if given is not None and name in attribute_types:
                require(not isinstance(given, Value))
                kind = attribute_types[name]
                given = float(given) if kind == onnx.AttributeProto.FLOAT else given
                node.attribute.append(helper.make_attribute(name, given, attr_type=int(kind)))
            elif given is not None:
                operands |= {k: given for k, port in enumerate(ports) if port[0] == name}
        variables = [ports[min(k, len(ports) - 1)][1] for k in range(max(operands, default=-1) + 1)]
        dtypes = {variables[k]: x.dtype for k, x in operands.items() if isinstance(x, Value)}
        for k, variable in enumerate(variables):
            x = operands.get(k)
            if x is not None and not isinstance(x, Value):
                is_real = np.size(x) > 0 and np.asarray(x).dtype.kind == "f"
                x = self.constant(x, dtypes.get(variable, "f4" if is_real else "i8"))
            node.input.append(x.name if x else "")
        while node.input and not node.input[-1]:
            node.input.pop()
        return self.add(node, outputs)

    def add(self, node: onnx.NodeProto, outputs: int) -> list[Value]:
        node.output[:] = [f"v{len(self.values) + k}" for k in range(outputs)]
        operands = [self.values[name] for name in reads(node)]
        try:
            results = run_node(node, self.opset, [{x.name: x.arrays[k] for x in operands} for k in range(SAMPLES)])
        except RunError:
            raise Rejected from None
        values = [self.value("v", list(arrays)) for arrays in zip(*results, strict=True)]
        require(all(y.is_sequence or max(a.size for a in y.arrays) <= LARGEST for y in values))
        require(any(math.isnan(x.peak) for x in operands) or not any(math.isnan(y.peak) for y in values))
        self.graph.node.append(node)
        self.pool += [y for y in values if y.is_tame()]
        return values

    def take_back(self, results: list[Value]) -> None:
        """Removes the latest node."""
        self.graph.node.pop()
        self.pool = [x for x in self.pool if x not in results]
        raise Rejected

    @contextmanager
    def body(self) -> Iterator[onnx.GraphProto]:
        outer = self.graph, self.pool, self.depth
        self.graph, self.pool, self.depth = onnx.GraphProto(name="body"), list(self.pool), self.depth + 1
        try:
            yield self.graph
        finally:
            self.graph, self.pool, self.depth = outer

    def grow(self, steps: int, among: Sequence["Step"] = ()) -> None:
        for _ in range(4 * steps):
            self.mischief = self.one_of(0, 0, 0.08)
            try:
                self.random.choice(among or self.steps)(self)
            except Rejected:
                continue
            if (steps := steps - 1) == 0:
                break
        self.mischief = 0


Step = Callable[[Draft], object]
STEPS: list[Step] = []


def step(weight: int) -> Callable[[Callable[[Draft], T]], Callable[[Draft], T]]:
    """Registers a way to extend a draft, which is drawn in proportion to its weight."""

    def register(function: Callable[[Draft], T]) -> Callable[[Draft], T]:
        STEPS.extend([function] * weight)
        return function

    return register
