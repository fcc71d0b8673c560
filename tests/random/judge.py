"""Converts a case, and holds the result against the original."""

import json
import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from case import Case
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator
from runtime import Array, Feed, RunError, Session, drop_dead
from stepwise import NOISE, Stepper, magnitude, run_disturbed

FAULTS = ("WRONG", "INVALID", "UNRUNNABLE", "CRASH", "REFUSED")
DISTURBED_RUNS = 24


@dataclass(frozen=True)
class Verdict:
    kind: str
    reason: str = ""
    rules: tuple[str, ...] = ()  # that fired

    def group(self) -> str:
        """The same for verdicts that likely have one cause."""
        return f"{self.kind}: {re.sub(r'''(?<![A-Za-z])'[^' ]*'|/[^ ]*/|-?[0-9][0-9_.e]*''', '#', self.reason)[:150]}"


def brief(message: object) -> str:
    text = re.sub(r"\[ONNXRuntimeError\] : \d+ : |Non-zero status code returned while running ", "", str(message))
    return " ".join(re.sub(r"/\S+/(\w+\.\w+):\d+ .*?\)( const)?( \[with .*?\])? ", r"\1 ", text).split())[:400]


def checker_error(model: bytes) -> str | None:
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        return brief(error)
    return None


def interface(model: onnx.ModelProto) -> list[list[tuple[str, int]]]:
    return [[(x.name, x.type.tensor_type.elem_type) for x in side] for side in (model.graph.input, model.graph.output)]


def distance(a: Array, b: Array) -> Array:
    gaps = np.abs(a.astype("f8") - b.astype("f8"))
    return np.where((a == b) | ((a != a) & (b != b)), 0, np.where(gaps > 0, gaps, np.inf))


def difference(got: list[Array], expected: list[Array], slack: list[Array] | None = None) -> tuple[int, str] | None:
    """The first output that differs by more than a few roundings and its slack, and how."""
    for k, (a, b) in enumerate(zip(got, expected, strict=True)):
        allowed = slack[k] if slack else 0
        if allowed is None:
            continue
        if a.dtype != b.dtype or a.shape != b.shape:
            return k, f"is {a.dtype}{list(a.shape)}, not {b.dtype}{list(b.shape)}"
        if b.dtype.kind == "f":
            allowed = allowed + 2 * NOISE[b.itemsize] * (
                np.abs(np.nan_to_num(b.astype("f8"), posinf=0, neginf=0)) + magnitude(b)
            )
        if (wrong := distance(a, b) > allowed).any():
            return k, f"has {a[wrong][0]}, not {b[wrong][0]}"
    return None


def rounding_slack(model: onnx.ModelProto, feed: Feed, expected: list[Array]) -> list[Array]:
    """For each element, a few times what rounding errors in the original move it; None if they change the shape."""
    slack: list[Array] = [np.zeros(y.shape) for y in expected]
    for seed in range(DISTURBED_RUNS):
        try:
            results = run_disturbed(model, feed, seed)
        except (RunError, ValueError):
            return [None] * len(expected)
        for k, (a, b) in enumerate(zip(results, expected, strict=True)):
            is_stable = slack[k] is not None and a.shape == b.shape
            slack[k] = np.asarray(np.maximum(slack[k], 4 * distance(a, b))) if is_stable else None
    for room, y in zip(slack, expected, strict=True):
        if room is not None and y.dtype.kind == "f":  # a quotient by a sum that cancels may as well be infinite
            np.putmask(room, (room > np.abs(y)) & (np.abs(y) * NOISE[y.itemsize] > 0.1), np.inf)
    return slack


def averages_what_overhangs(model: onnx.ModelProto) -> bool:
    """Before opset 19 ONNX Runtime 1.26 does, unlike ONNX and version 1.32."""
    opset = next(each.version for each in model.opset_import if not each.domain)
    pools = [
        {each.name: each.i for each in node.attribute} for node in model.graph.node if node.op_type == "AveragePool"
    ]
    may_overhang = any(pool.get("ceil_mode") and pool.get("count_include_pad") for pool in pools)
    return may_overhang and opset < 19 and onnxruntime.__version__.startswith("1.26.")


class Judge:
    def __init__(self, opmap: str, folder: Path) -> None:
        self.opmap, self.folder = opmap, folder
        self.source, self.result = folder / "in.onnx", folder / "out.onnx"
        self.on_result: Callable[[], None] = lambda: None  # called before ONNX Runtime, which may crash, gets a result

    def command(self, *words: object) -> subprocess.CompletedProcess[str]:
        line = [self.opmap, *map(str, words)]
        return subprocess.run(line, capture_output=True, text=True, errors="replace", timeout=120, check=False)

    def __call__(self, case: Case) -> Verdict:
        source = case.model.SerializeToString()
        try:
            if error := checker_error(source):
                raise RunError(error)
            session = Session(source)
            expected = [session.run(feed) for feed in case.feeds]
        except RunError as error:
            return Verdict("discarded", brief(error))
        self.source.write_bytes(source)
        words = [word for option in case.options for word in option]
        if case.profile:
            (self.folder / "profile.json").write_text(json.dumps(case.profile))
            words += ["--target", str(self.folder / "profile.json")]
        try:
            done = self.command("convert", self.source, "-o", self.result, *words)
        except subprocess.TimeoutExpired:
            return Verdict("CRASH", "no answer in 120 s")
        if done.returncode == 1 and done.stderr:
            may_refuse = case.profile or {"--opset", "core", "npu"} & set(words)
            return Verdict("refused" if may_refuse else "REFUSED", brief(done.stderr))
        if done.returncode:
            return Verdict("CRASH", f"exit {done.returncode}: {brief(done.stderr)}")
        if "assumed: " in done.stderr:
            return Verdict("WRONG", f"nobody asked for what it {brief(done.stderr)}")
        rules = tuple(re.findall(r"(\w+)(?:<[^>]*>)? \d+", " ".join(re.findall(r"^\w+ed: .*", done.stdout, re.M))))
        return replace(self.judge_result(case, expected), rules=rules)

    def judge_result(self, case: Case, expected: list[list[Array]]) -> Verdict:
        saved = self.result.read_bytes()
        result = onnx.load_from_string(saved)
        if error := checker_error(saved):
            return Verdict("INVALID", error)
        if interface(result) != interface(case.model):
            return Verdict("WRONG", "the names, order or dtypes of the inputs or outputs changed")
        opsets = {("--opset", str(entry.version)) for entry in result.opset_import if not entry.domain}
        if any(option[0] == "--opset" and {option} != opsets for option in case.options):
            return Verdict("WRONG", "it has another opset")
        self.on_result()
        try:
            session = Session(saved)
        except RunError as error:
            # A profile's entry for an op replaces the inherited one, and with it what ONNX Runtime is known to lack.
            missing = re.search(r"(?:implementation|kernel) for (\w+)", str(error))
            is_asked_for = missing and case.profile and missing[1] in case.profile["ops"]
            return Verdict("unjudged" if is_asked_for else "UNRUNNABLE", brief(error))
        verdicts = [self.judge_run(case, session, *pair) for pair in zip(case.feeds, expected, strict=True)]
        return max(verdicts, key=lambda verdict: (verdict.kind in FAULTS, verdict.kind != "right"))

    def judge_run(self, case: Case, session: Session, feed: Feed, expected: list[Array]) -> Verdict:
        try:
            got = session.run(feed)
        except RunError as error:
            return self.excuse(case, feed) or Verdict("UNRUNNABLE", brief(error))
        if not difference(got, expected):
            return Verdict("right")
        slack = rounding_slack(case.model, feed, expected)
        if not (found := difference(got, expected, slack)):
            return Verdict("unstable" if any(s is None or np.isinf(s).any() for s in slack) else "right")
        if excuse := self.excuse(case, feed):
            return excuse
        name = case.model.graph.output[found[0]].name
        op = next((node.op_type for node in case.model.graph.node if name in node.output), "input")
        reason = f"{op} {found[1]}"

        def agrees(opinion: list[Array] | None, outputs: list[Array]) -> bool:
            return opinion is not None and not difference(opinion, outputs, slack)

        # opmap's own evaluator cannot acquit it alone: it may share a misreading with the rules.
        if agrees(self.run_reference(case.model, feed, got, expected, slack), got):
            return Verdict("runtime errs on the original", reason)
        if agrees(self.run_opmap(self.source, feed), got):
            kind = "runtime errs on the original" if averages_what_overhangs(case.model) else "WRONG"
            return Verdict(kind, f"{reason}, as has opmap run on the original")
        if agrees(self.run_opmap(self.result, feed), expected):
            return Verdict("WRONG", f"{reason}, in ONNX Runtime only")
        return Verdict("WRONG", reason)

    def excuse(self, case: Case, feed: Feed) -> Verdict | None:
        stepper = Stepper(case.model)
        try:
            stepper.run(feed)
        except (RunError, ValueError):
            return None
        return Verdict("unjudged", "a step has no defined result") if stepper.saw_undefined else None

    def run_reference(
        self, model: onnx.ModelProto, feed: Feed, got: list[Array], expected: list[Array], slack: list[Array]
    ) -> list[Array] | None:
        """It runs only what leads to the disputed outputs, as it fails on much."""
        part, opinion = onnx.ModelProto(), list(expected)
        part.CopyFrom(model)
        disputed = [k for k in range(len(got)) if difference([got[k]], [expected[k]], [slack[k]])]
        del part.graph.output[:]
        part.graph.output.extend(model.graph.output[k] for k in disputed)
        drop_dead(part.graph)
        try:
            for k, y in zip(disputed, ReferenceEvaluator(part).run(None, feed), strict=True):
                opinion[k] = np.asarray(y)
        except Exception:
            return None
        return opinion

    def run_opmap(self, path: Path, feed: Feed) -> list[Array] | None:
        folder = self.folder / "tensors"
        folder.mkdir(exist_ok=True)
        for old in folder.iterdir():
            old.unlink()
        for name, array in feed.items():
            np.save(folder / f"{name}.npy", array)
        if self.command("run", path, *(["--inputs", folder] if feed else []), "-o", folder).returncode:
            return None
        count = len(list(folder.glob("output_*.pb")))
        return [numpy_helper.to_array(onnx.load_tensor(folder / f"output_{k}.pb")) for k in range(count)]
