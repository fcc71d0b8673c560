#!/usr/bin/env python3
"""Write docs/rule_list.md from the rules' own comments. With --check, fail if it is out of date."""

from __future__ import annotations

import re
import sys
from dataclasses import dataclass, replace
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HEADERS = ROOT / "include/opmap"
PAGE = ROOT / "docs/rule_list.md"
SECTIONS = {
    "Simplifications": ["rules/simplify"],
    "Fusions": ["rules/fuse"],
    "Decompositions": ["rules/decompose"],
    "Rules of the shipped targets": ["targets"],
}
PREAMBLE = """# The rules that ship

`tools/generate_rule_list.py` writes this page from the code. `--skip-rule`, `--allow` and `--explain` take these names;
a template's name has its arguments, as in `Rule<Max>`. A `MapTo` is named after its ops, as in `ConvToConv2d`, and
any other specialization as in `Decomposition<Gelu>`.

An *exact* rule gives the same numbers, and an *approximate* one runs only if it is allowed. The others are the same in
real arithmetic. [Limits](limits.md#the-rules-that-ship) says what they leave alone, and what they assume.
"""
STEPS = """## Steps of a conversion

| name | does |
| --- | --- |
| `CastAround` | runs an op at another dtype, [between Casts](embedding.md#casts) |
| `CastAroundMove` | the same, for an op that only moves data |
| `ChooseLayout` | moves nodes [into a layout](layout.md#the-choice), or so that Transposes cancel |
| `EqualizeChannels` | raises weak channels ahead of [int8](int8.md#scales-and-zero-points) |
| `HalfFloatsInFp32` | computes in f32 a model whose [16-bit floats the target lacks](embedding.md#casts) |
| `IndicesInInt32` | computes in i32 the i64 values that provably come out the same |
| `MapQuantizedGroup` | puts a quantized group onto [integer ops](int8.md#targets-with-integer-ops) |
| `RemoveBranchOfWrongRank` | inlines one branch of an If, where the nodes behind it do not fit the rank of the other |
"""
STRUCT = re.compile(
    r"^((?:///.*\n)*)(template <.*>\n)?struct (\w+)(?: : (\w+)[^{;]*)? \{(\};|\n(?:.*\n)*?\};)", re.MULTILINE
)


@dataclass
class Rule:
    name: str
    equation: str
    accuracy: str


def rules_in(header: Path) -> list[Rule]:
    """The structs with `emits`. Those that derive from one take its place and its equation."""
    found: dict[str, Rule] = {}
    bases = set()
    for comment, template, name, base, body in STRUCT.findall(header.read_text()):
        if base in found:
            found[name] = replace(found[base], name=name)
            bases.add(base)
        if "using emits" not in body:
            continue
        if not comment:
            sys.exit(f"{header}: {name} has no comment with its equation")
        accuracy = re.search(r"accuracy = Accuracy::(exact|approximate)", body)
        equation = " ".join(line.removeprefix("///").strip() for line in comment.splitlines())
        found[name] = Rule(name + "<...>" * bool(template), equation, accuracy[1] if accuracy else "")
    return [rule for name, rule in found.items() if name not in bases]


def page() -> str:
    lines = [PREAMBLE]
    for title, folders in SECTIONS.items():
        rows = [
            row(family_of(header) if k == 0 else "", rule)
            for folder in folders
            for header in sorted((HEADERS / folder).rglob("*.hpp"))
            for k, rule in enumerate(rules_in(header))
        ]
        if rows:
            lines += [f"## {title}\n", "| family | rule | does | accuracy |", "| --- | --- | --- | --- |", *rows, ""]
    return "\n".join([*lines, STEPS])


def family_of(header: Path) -> str:
    return (header.parent.name if header.stem == "rules" else header.stem).replace("_", " ")


def row(family: str, rule: Rule) -> str:
    equation = re.sub(r"([|*<]|\](?=\())", r"\\\1", rule.equation)
    return f"| {family} | `{rule.name}` | {equation} | {rule.accuracy} |"


def main() -> int:
    if "--check" not in sys.argv[1:]:
        PAGE.write_text(page())
    elif PAGE.read_text() != page():
        sys.exit(f"{PAGE.name} is out of date: run tools/{Path(__file__).name}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
