"""The headers form layers without cycles, and what ships as a client uses only the public ones."""

import re
import unittest

from headers import HEADERS, IMPLEMENTATION, code_in, includes_of, is_own, reached_from, text_of

LAYERS = ["core", "graph", "ops", "eval", "rewrite", "rules", "layout", "lower", "precision", "verify", "testing"]
LAYERS += ["onnx", "samples", "describe", "targets", "litert", "ascend"]
CLIENTS = {"rules", "targets", "litert"}
# The list of passes is the one place that knows a later layer.
FORWARD = {"opmap/lower/detail/pipeline.hpp": "precision"}


def layer_of(header):
    """None for the headers at the top, which gather others."""
    return header.split("/")[1] if header.count("/") > 1 else None


def own_includes(header):
    return [name for name in includes_of(header, compiled=False) if is_own(name)]


class Layers(unittest.TestCase):
    maxDiff = None

    def test_every_folder_is_a_layer(self):
        self.assertEqual({layer_of(header) for header in HEADERS} - {None}, set(LAYERS))

    def test_a_layer_includes_only_those_before_it(self):
        faults = [
            f"{header}: {name}"
            for header in filter(layer_of, HEADERS)
            for name in filter(layer_of, reached_through_top(header))
            if LAYERS.index(layer_of(name)) > LAYERS.index(FORWARD.get(header, layer_of(header)))
        ]
        self.assertEqual(faults, [])

    def test_no_header_includes_itself(self):
        self.assertEqual([header for header in HEADERS if header in reached_from(header, compiled=False)], [])

    def test_shipped_rules_and_targets_name_no_detail(self):
        clients = [header for header in HEADERS if layer_of(header) in CLIENTS]
        self.assertGreater(len(clients), 100)
        for header in clients:
            self.assertNotRegex(" ".join([header, *own_includes(header), code_in(text_of(header))]), r"\bdetail\b")

    def test_the_implementation_header_lists_all_that_is_compiled_once(self):
        self.assertCountEqual(own_includes(IMPLEMENTATION), [name for name in HEADERS if re.search(r"_impl\b", name)])


def reached_through_top(header):
    """Its includes, with those of a header at the top in that one's place."""
    for name in own_includes(header):
        yield from [name] if layer_of(name) else reached_through_top(name)


if __name__ == "__main__":
    unittest.main()
