"""The headers define no macro and declare no name outside opmap's own. Read as text, every branch of an #if counts."""

import re
import unittest
from collections import Counter

from headers import HEADERS, code_in, text_of

OWN_NAMESPACE = re.compile(r"namespace opmap(::\w+)* ?\{")
SPECIALIZATION = re.compile(r"template ?<.*> ?(struct|class) ((std|Catch|nlohmann)::\w+<[^{]*\b)?opmap::[^{]*\{")


def directives(text, name):
    return re.findall(rf"^\s*#\s*{name}\b\s*(\w*)", code_in(text), re.MULTILINE)


def macro_faults(text):
    faults = [f"defines {name}" for name in directives(text, "define") if not name.startswith("OPMAP_")]
    faults += [f"undefines {name}" for name in directives(text, "undef")]
    depth = 0
    for action in directives(text, r"pragma\s+\w+\s+diagnostic"):
        depth += {"push": 1, "pop": -1}.get(action, 0)
        if depth <= 0 and action != "pop":
            faults.append("changes the includer's warnings")
    return faults + ["leaves a diagnostic push open"] * (depth > 0)


def global_declarations(text):
    """The start of each, up to its brace or semicolon."""
    code = re.sub(r"^\s*#.*", "", code_in(text), flags=re.MULTILINE)
    found, depth = [], 0
    for piece in re.findall(r"[^{};]*[{};]", code):
        if depth == 0 and piece.strip() != ";":
            found.append(" ".join(piece.split()))
        depth += {"{": 1, "}": -1, ";": 0}[piece[-1]]
    assert depth == 0, "the braces do not match"
    return found


def name_faults(text):
    return [
        start for start in global_declarations(text) if not (OWN_NAMESPACE.match(start) or SPECIALIZATION.match(start))
    ]


def faults_in_headers(find):
    return [f"{header}: {fault}" for header in HEADERS for fault in find(text_of(header))]


class Names(unittest.TestCase):
    maxDiff = None

    def test_macros_are_our_own(self):
        self.assertEqual(faults_in_headers(macro_faults), [])

    def test_no_macro_is_defined_by_two_headers(self):
        counts = Counter(name for header in HEADERS for name in set(directives(text_of(header), "define")))
        self.assertIn("OPMAP_VERSION", counts)
        self.assertEqual([name for name, count in counts.items() if count > 1], [])

    def test_names_are_our_own(self):
        self.assertEqual(faults_in_headers(name_faults), [])

    def test_no_shape_is_one_number_in_braces(self):
        """In a template, clang 19 reads Shape{3} as three sizes of 0. Shape{Dim(3)} is safe."""
        braces = r"\b(Shape|Dims)( \w+)?\{-?\d+\}"
        self.assertEqual([header for header in HEADERS if re.search(braces, text_of(header))], [])

    def test_faults_are_seen(self):
        ignored = '#pragma GCC diagnostic ignored "-Wshadow"'
        for text in ["#  define MIN(a, b) a", "#undef OPMAP_COMPILED_ONCE", ignored, "#pragma GCC diagnostic push"]:
            self.assertEqual(len(macro_faults(text)), 1, text)
        for text in [
            "using namespace std;",
            "namespace {}",
            "namespace opmapper {}",
            "namespace std { int x; }",
            "template <> struct std::hash<int> {};",
            "inline int f() { return 1; }",
        ]:
            inside = "namespace opmap::detail { auto a = '{'; auto b = R\"(\"{)\"; int c = 1'000; /* { */ }\n"
            self.assertEqual(len(name_faults(inside + text)), 1, text)
        self.assertEqual(name_faults("template <> struct std::hash<opmap::Dim> { int f() {} };"), [])


if __name__ == "__main__":
    unittest.main()
