"""Holds the manual against the code, the command and the tree."""

import os
import re
import shlex
import subprocess
import unittest
from pathlib import Path

from harness import CLASSIFIER, OPMAP, CommandCase

ROOT = Path(__file__).resolve().parents[2]
HEADERS = ROOT / "include/opmap"
DOCS = sorted(ROOT.glob("docs/**/*.md"))
PAGES = {page: page.read_text() for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *DOCS]}
BLOCK = re.compile(r"^ *```(.*)\n((?:.*\n)*?) *```$", re.MULTILINE)
REST_OF_A_DESCRIPTION = """
    "format": 1, "domain": "acme", "name": "Gate", "version": 2, "opset": 17,
    "inputs": [{"name": "x"}, {"name": "bias", "arity": "optional"}], "outputs": [{"name": "y"}],
    "attributes": {"alpha": {"type": "float", "default": 1}, "slope": {"type": "float", "default": 0}}
"""


def blocks(*languages):
    return [(page, *block) for page, text in PAGES.items() for block in BLOCK.findall(text) if block[0] in languages]


def prose(page):
    return BLOCK.sub("", PAGES[page])


def whole_lines(code):
    return "\n" + "".join(" ".join(line.split()) + "\n" for line in code.splitlines())


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def options_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*[a-z](?![\w*-])", text))


class Text(unittest.TestCase):
    def test_no_block_hides_behind_another_language(self):
        for page, text in PAGES.items():
            for language, block in BLOCK.findall(text):
                self.assertIn(language, {"cpp", "json", "jsonc", "console", "sh", "cmake", "python", ""}, page.name)
                if not language:
                    self.assertNotRegex(block, r"(?m)[;{}]$", f"{page.name}: code needs its language")

    def test_each_paragraph_of_cpp_is_quoted_from_a_file_that_is_compiled(self):
        files = [*ROOT.glob("examples/**/*.[ch]pp"), *ROOT.glob("tests/docs/*.[ch]pp")]
        # Not every machine builds the engine on oneDNN.
        sources = [whole_lines(file.read_text()) for file in files if "onednn_engine" not in file.parts]
        self.assertTrue(blocks("cpp"))
        for page, _, block in blocks("cpp"):
            for paragraph in block.split("\n\n"):
                with self.subTest(page.name):
                    self.assertTrue(any(whole_lines(paragraph) in source for source in sources), "\n" + paragraph)

    def test_links_lead_somewhere(self):
        for page in PAGES:
            text = re.sub(r"`[^`\n]*`", "", prose(page))
            for path, anchor in re.findall(r"(?<!\\)\]\((?!https://)([^)#]*)#?([^)]*)\)", text):
                with self.subTest(f"{page.name}: {path}#{anchor}"):
                    target = (page.parent / path).resolve() if path else page
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors(target))

    def test_the_readme_leads_to_every_page(self):
        linked = set(re.findall(r"\]\((docs/[\w/]+\.md)", PAGES[ROOT / "README.md"].partition("## Manual")[2]))
        self.assertEqual(linked, {str(page.relative_to(ROOT)) for page in DOCS})

    def test_the_paths_that_it_names_exist(self):
        for page, text in PAGES.items():
            for path in re.findall(r"(?<![\w/])(?:include|opmap|detail|tests|tools|examples)/[\w/.]*[\w/]", text):
                with self.subTest(f"{page.name}: {path}"):
                    self.assertTrue(any((base / path).exists() for base in (ROOT, ROOT / "include", HEADERS)))

    def test_the_pages_that_the_code_cites_exist(self):
        for file in [*HEADERS.rglob("*.hpp"), *ROOT.glob("tools/opmap/*pp"), *ROOT.glob("schemas/*.json")]:
            for page in re.findall(r"docs/[\w/]+\.md", file.read_text()):
                self.assertIn(ROOT / page, list(PAGES), file)

    def test_the_list_of_headers_is_the_tree(self):
        """An item names a header, or a folder that stands for all headers in it."""
        items = re.findall(r"^- `(\S+(?:\.hpp|/))`:", PAGES[ROOT / "docs/stability.md"], re.MULTILINE)
        paths = [path.relative_to(HEADERS) for path in HEADERS.rglob("*.hpp")]
        public = [str(path) for path in paths if "detail" not in path.parts]
        folders = [item for item in items if item.endswith("/")]
        wanted = {next((folder for folder in folders if name.startswith(folder)), name) for name in public}
        self.assertCountEqual(items, wanted)


class Command(CommandCase):
    def help_of(self, *words):
        """With that of its subcommands."""
        text = self.opmap(*words, "--help").stdout
        names = re.findall(r"^  (\w+)", re.split("(?i)subcommands:", text + "subcommands:")[1], re.MULTILINE)
        return text + "".join(self.help_of(*words, name) for name in names)

    def test_the_options_are_those_of_the_command(self):
        taken = options_in(self.help_of())
        self.assertEqual(taken - options_in("".join(PAGES[page] for page in DOCS)), set())
        other_programs = re.compile(r".*(\./dev|cmake|python|example_onednn|atc) .*")
        of_those = options_in("\n".join(line[0] for text in PAGES.values() for line in other_programs.finditer(text)))
        for page, text in PAGES.items():
            self.assertEqual(options_in(text) - taken - of_those, set(), page.name)

    def test_the_caps_have_the_defaults_that_it_states(self):
        stated = re.findall(r"\| `(--max-\S+)` \| ([\d,]+) ?(\w*) \|", PAGES[ROOT / "docs/limits.md"])
        units = {"": 1, "KiB": 2**10, "GiB": 2**30}
        actual = re.findall(r"(--max-\S+) [^\n\[]*(?:\[0 - \d+\])? *\[(\d+)\]", self.opmap("run", "--help").stdout)
        self.assertTrue(actual)
        self.assertEqual(
            {option: int(number.replace(",", "")) * units[unit] for option, number, unit in stated},
            {option: int(number) for option, number in actual},
        )

    def test_the_list_of_rules_has_the_names_that_the_command_takes(self):
        taken = set()
        for target in "onnx", "core", "npu", "onnxruntime":
            message = self.opmap("convert", CLASSIFIER, "-o", self.out, "--target", target, "--allow", "?", status=2)
            taken |= set(re.sub(r"<[^<>]*>", "", message.stderr.partition("the rules are ")[2]).strip().split(", "))
        taken.add("FuseMovesIntoGather")  # Only LiteRT lists it, whose own rules are not on that page.
        listed = set(re.findall(r"^\|(?:[^|`]*\|)? `(\w+)", PAGES[ROOT / "docs/rule_list.md"], re.MULTILINE))
        mappings = {name for name in taken - listed if re.fullmatch(r"\w+To[A-Z]\w+", name)}
        self.assertEqual(taken - mappings - {"Decomposition"}, listed)

    def test_json_blocks_are_read(self):
        """A whole file starts with its name. Any other block holds some keys of a description."""
        file = self.folder / "block.json"
        (self.folder / "cases").mkdir()
        (self.folder / "cases/real").symlink_to(ROOT / "tests/released/0.1.0/case")
        for page, _, block in blocks("json", "jsonc"):
            with self.subTest(page.name):
                file.write_text(block if block.startswith("// ") else f"{{{REST_OF_A_DESCRIPTION}, {block}}}")
                if '"ops"' in block:
                    self.opmap("targets", file, "--ops", ROOT / "examples/custom_ops")
                else:
                    self.opmap("op", "check", file)

    def test_console_blocks_print_what_they_show(self):
        """Each page has a folder, with the files of its JSON blocks. In what is shown, ... stands for any text."""
        self.assertTrue(blocks("console"))
        for page, language, block in blocks("console", "jsonc"):
            folder = self.folder / f"{page.parent.name}_{page.stem}"
            if not folder.exists():
                folder.mkdir()
                (folder / "examples").symlink_to(ROOT / "examples")
            if language == "console":
                self.assertTrue(block.startswith("$ opmap "), block)
                for session in block.replace("\\\n", "").split("$ opmap ")[1:]:
                    self.replay(folder, *session.splitlines())
            elif block.startswith("// "):
                (folder / block.split()[1]).write_text(block)

    def replay(self, folder, line, *shown):
        words = [os.path.abspath(OPMAP), *shlex.split(line, comments=True)]
        done = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, 1 if shown and shown[0].startswith("opmap:") else 0, line + done.stderr)
        for expected in shown:
            self.assertRegex(done.stdout + done.stderr, ".*".join(map(re.escape, expected.strip().split("..."))))


if __name__ == "__main__":
    unittest.main()
