"""Write a fuzzer's first inputs, and its dictionary. Usage: seeds.py onnx|json|expressions FOLDER DICTIONARY"""

import ast
import hashlib
import json
import re
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

import onnx

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT / "tests/random"))

from generate import generate  # noqa: E402

MAX_BYTES = 8192


def with_constants(model: onnx.ModelProto, data: Path, dtypes: Collection[int]) -> onnx.ModelProto:
    """Inputs of these dtypes become the test's tensors, so that shape rules read them and kernels fold them."""
    changed = onnx.ModelProto()
    changed.CopyFrom(model)
    for k, value in reversed(list(enumerate(model.graph.input))):
        file = data / f"input_{k}.pb"
        if value.type.tensor_type.elem_type in dtypes and file.exists():
            changed.graph.initializer.append(onnx.load_tensor(file))
            changed.graph.initializer[-1].name = value.name
            del changed.graph.input[k]
    for value in changed.graph.output:
        if value.type.HasField("tensor_type"):
            value.type.tensor_type.ClearField("shape")
    return changed


def models() -> Iterator[bytes]:
    for file in sorted(Path(onnx.__path__[0], "backend/test/data").glob("*/*/model.onnx")):
        if file.stat().st_size <= MAX_BYTES:
            for dtypes in ([onnx.TensorProto.INT64], onnx.helper.get_all_tensor_dtypes()):
                yield with_constants(onnx.load(file), file.parent / "test_data_set_0", dtypes).SerializeToString()
    yield from (file.read_bytes() for file in (ROOT / "examples/models").glob("*.onnx"))
    yield from (generate(seed).model.SerializeToString() for seed in range(300))


def literals_in_tests() -> Iterator[object]:
    """The tests of the command spell many profiles and descriptions."""
    for file in sorted((ROOT / "tests/command").glob("*.py")):
        for node in ast.walk(ast.parse(file.read_text())):
            try:
                if isinstance(node, ast.Dict):
                    yield ast.literal_eval(node)
            except ValueError:
                continue


def json_files() -> Iterator[bytes]:
    yield from (file.read_bytes() for folder in ("profiles", "examples") for file in (ROOT / folder).rglob("*.json"))
    for pattern, files in (
        (rb"```jsonc?\n(.*?)```", (ROOT / "docs").glob("*.md")),
        (rb'R"(?:json)?\((\{.*?\})\)(?:json)?"', (ROOT / "tests/describe").glob("*.cpp")),
    ):
        yield from (text for file in files for text in re.findall(pattern, file.read_bytes(), re.DOTALL))
    yield from (json.dumps(value, default=str).encode() for value in literals_in_tests())
    yield from (json.dumps(profile).encode() for seed in range(100) if (profile := generate(seed).profile))


def strings_in(*patterns: str) -> Iterator[bytes]:
    for file in (file for pattern in patterns for file in sorted(ROOT.glob(pattern))):
        yield from re.findall(rb'"([^"\\\n]*)"', file.read_bytes())


def expressions() -> Iterator[bytes]:
    yield from (file.read_bytes() for file in (ROOT / "fuzz/corpus").iterdir())
    yield from strings_in("tests/describe/op_descriptions_test.cpp", "tests/infer/dim_test.cpp", "examples/*/npu*.json")


def dictionary(target: str) -> str:
    """The words that the code under test spells, and numbers at the edges of the types."""
    sources = ["ops/detail/op_structs.hpp", "ops/detail/infer/*.hpp"]
    if target != "onnx":
        sources = ["describe/detail/ops/*", "core/*.hpp"]
    sources += ["describe/detail/*.hpp", "ascend/detail/*.hpp"] if target == "json" else []
    texts = strings_in(*(f"include/opmap/{source}" for source in sources))
    words = {text.decode() for text in texts if re.fullmatch(rb"[!-~]{2,24}", text) and not text.endswith(b".hpp")}
    words |= {str(2**power - less) for power in (31, 32, 62, 63) for less in (0, 1)} | {"1e38", "1e308"}
    return "".join(f'"{word}"\n' for word in sorted(words))


def main() -> None:
    target, folder, words = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    folder.mkdir(parents=True, exist_ok=True)
    for seed in {"onnx": models, "json": json_files, "expressions": expressions}[target]():
        if len(seed) <= MAX_BYTES:
            (folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    words.write_text(dictionary(target))


if __name__ == "__main__":
    main()
