"""Holds `opmap convert` against ONNX Runtime on random graphs. The exit status is 1 if there is a fault."""

import argparse
import json
import os
import signal
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = os.environ["ORT_DISABLE_TELEMETRY"] = "1"

from case import Case, parse_case
from generate import generate
from judge import FAULTS, Judge, Verdict
from shrink import shrink

Task = int | Path  # a seed, or a saved case


def save_shrunk(judge: Judge, case: Case, verdict: Verdict, path: Path) -> None:
    def still_fails(smaller: Case) -> bool:
        nonlocal verdict
        signal.alarm(300)
        found = judge(smaller)
        is_same = found.kind == verdict.kind
        verdict = found if is_same else verdict
        return is_same

    path.write_text(f"# {verdict.kind}: {verdict.reason}\n{case.text()}")  # in case ONNX Runtime crashes on a cut
    case = shrink(case, still_fails)
    path.write_text(f"# {verdict.kind}: {verdict.reason}\n{case.text()}")


def work(
    args: argparse.Namespace, tasks: list[Task], judge: Judge, seen: Counter[str], tell: Callable[..., None]
) -> None:
    """Before each risky step, it tells what the verdict is should the process die."""
    for task in tasks:
        signal.alarm(300)
        tell("pending", "discarded", "ONNX Runtime crashes on the original")
        case = generate(task) if isinstance(task, int) else parse_case(task.read_text())
        judge.on_result = lambda: tell("pending", "UNRUNNABLE", "ONNX Runtime crashes on the result")
        verdict = judge(case)
        tell("final", verdict.kind, verdict.reason, *verdict.rules)
        seen[verdict.group()] += 1
        is_notable = verdict.kind in FAULTS or verdict.kind.startswith("runtime")
        if args.save and is_notable and seen[verdict.group()] <= args.per_group:
            judge.on_result = lambda: None
            save_shrunk(judge, case, verdict, args.save / f"{Path(str(task)).stem}.txt")


def verdicts(args: argparse.Namespace, tasks: list[Task], judge: Judge) -> Iterator[Verdict]:
    """One for each task. A child process does the work, and is replaced when ONNX Runtime takes it down."""
    seen: Counter[str] = Counter()
    while (done := seen.total()) < len(tasks):
        reader, writer = os.pipe()
        if (child := os.fork()) == 0:
            try:
                with os.fdopen(writer, "w", buffering=1) as pipe:
                    work(args, tasks[done:], judge, seen, lambda *words: print(json.dumps(words), file=pipe))
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        os.close(writer)
        pending = None
        with os.fdopen(reader) as lines:
            for state, kind, reason, *rules in map(json.loads, lines):
                pending = Verdict(kind, reason, tuple(rules))
                if state == "final":
                    seen[pending.group()] += 1
                    yield pending
                    pending = None
        if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) > 0:
            sys.exit(f"the runner itself failed near {tasks[min(seen.total(), len(tasks) - 1)]}")
        if pending:
            seen[pending.group()] += 1
            yield pending


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tests/random", description=__doc__)
    parser.add_argument("opmap", help="the command")
    parser.add_argument("cases", nargs="*", type=Path, help="saved cases to replay")
    parser.add_argument("--seeds", nargs=2, type=int, default=(0, 0), metavar=("FIRST", "COUNT"))
    parser.add_argument("--save", type=Path, metavar="DIR", help="shrink what fails, and write it here")
    parser.add_argument("--per-group", type=int, default=3, metavar="N", help="save only so many with one message")
    parser.add_argument("-v", "--verbose", action="store_true", help="print every verdict, and the rules that fired")
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    warnings.simplefilter("ignore")  # numpy's, on infinities
    tasks: list[Task] = [*args.cases, *range(args.seeds[0], sum(args.seeds))]
    if args.save:
        args.save.mkdir(parents=True, exist_ok=True)
    kinds: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for k, verdict in enumerate(verdicts(args, tasks, Judge(args.opmap, Path(folder)))):
            kinds[verdict.kind] += 1
            if args.verbose or verdict.kind in FAULTS:
                print(f"{tasks[k]} {verdict.kind}: {verdict.reason}", *verdict.rules * args.verbose, flush=True)
    print(json.dumps(dict(kinds.most_common())))
    return int(any(kind in FAULTS for kind in kinds))


if __name__ == "__main__":
    sys.exit(main())
