"""The library's headers as text: their code, and what they include."""

import re
from functools import cache
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
INCLUDE = CHECKOUT / "include"
HEADERS = sorted(str(path.relative_to(INCLUDE)) for path in INCLUDE.rglob("*.hpp"))
assert HEADERS
IMPLEMENTATION = "opmap/implementation.hpp"
HEADER_ONLY = [header for header in HEADERS if header != IMPLEMENTATION]

COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]* | /\*.*?\*/ | R"(\w*)\(.*?\)\1" | "(?:\\.|[^"\\])*" | \b\d[\w.]*(?:'\w+)+ | '(?:\\.|[^'\\])*'""",
    re.DOTALL | re.VERBOSE,
)


@cache
def text_of(header):
    return (INCLUDE / header).read_text()


def code_in(text):
    """Without comments and literals, and with continued lines joined."""
    return COMMENT_OR_LITERAL.sub(" ", text.replace("\\\n", " "))


@cache
def includes_of(header, compiled):
    """Of a condition other than OPMAP_COMPILED, both branches count."""
    found, conditions = [], []
    for directive, rest in re.findall(r"^\s*#\s*(\w+) *(.*)", text_of(header), re.MULTILINE):
        if directive.startswith("if") and "OPMAP_COMPILED" in rest:
            assert directive != "if", f"{header}: test OPMAP_COMPILED with #ifdef or #ifndef"
            conditions.append(compiled == (directive == "ifdef"))
        elif directive.startswith("if"):
            conditions.append(None)
        elif directive == "else" and conditions[-1] is not None:
            conditions[-1] = not conditions[-1]
        elif directive == "endif":
            conditions.pop()
        elif directive == "include" and False not in conditions:
            found.append(re.match(r'[<"](.*?)[>"]', rest)[1])
    return found


def is_own(name):
    return name.startswith("opmap/")


@cache
def reached_from(header, compiled):
    """All that it includes, directly or through opmap's headers. That holds itself only if it is part of a circle."""
    reached, pending = set(), [header]
    while pending:
        for name in includes_of(pending.pop(), compiled):
            if name not in reached:
                reached.add(name)
                if is_own(name):
                    pending.append(name)
    return frozenset(reached)
