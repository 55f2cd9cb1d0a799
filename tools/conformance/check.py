"""Converts recorded cases, runs them in the real targets, and compares the answers with the recorded ones.

A case is right, refused by layer name, rejected with an error by an engine that lacks part of ONNX, or failed. Of the
project's own cases, only those that `refused/SUITE.txt` and `rejected/SUITE.txt` list may be refused and rejected. Of
others, only those with an operator that the engine says it lacks may be rejected. A wrong answer always fails.
"""

import argparse
import os
import re
import shutil
import sys
import tempfile
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import numpy as np
from cases import cases_in, node_tests, own_cases
from targets import SUITES, Target, TargetError

import oarlock
from oarlock.frontends import import_model
from oarlock.runtime.cores import usable_cores

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build" / "conformance"
REFUSAL = re.compile(r"can't be written as .*", re.DOTALL)
LACKING_OPERATOR = "Unsupported operations"
"""In OpenCV's words."""


def check(case, suite, targets, scratch):
    """Gives "right", "refused", "rejected" or "failed", and why."""
    (scratch / "source").mkdir()
    program, weights = case.files(scratch / "source")
    try:
        oarlock.convert(program, scratch / suite.output, to=suite.to, weights=weights, **suite.options)
    except Exception as error:
        if isinstance(error, oarlock.UnsupportedError) and (refusal := REFUSAL.search(str(error))):
            return "refused", refusal.group()
        return "failed", f"{type(error).__name__}: {error}"
    source, faults = import_model(program, weights), []
    for name, target in targets.items():
        try:
            compare(case, source, suite, target, scratch)
        except Exception as error:
            if isinstance(error, TargetError) and suite.may_reject:
                return "rejected", str(error)
            faults.append(f"in {name}, {type(error).__name__}: {error}")
    return "failed" if faults else "right", "; ".join(faults)


def compare(case, source, suite, target, scratch):
    runs = [run for run in case.runs() if suite.keeps_lod or not feeds_optional_lod(source, run[0])]
    runs = [run for run in runs if suite.takes_empty_inputs or all(x.size for x, _ in run[0])]
    runs = [run for run in runs if all(fits(x, suite.largest_integer) for side in run for x, _ in side)]
    runs = [(as_declared(source, feeds), answer) for feeds, answer in runs]
    inputs, outputs, results = target.run(scratch / suite.output, [feeds for feeds, _ in runs], scratch)
    for names, ports in ((inputs, source.inputs), (outputs, source.outputs)):
        assert names in (None, [port.name for port in ports]), f"the names have become {names}"
    if suite.saves:
        saved = oarlock.load(scratch / suite.output / suite.saves, backend="reference")
        results += [[(np.asarray(y), []) for y in saved.run(*(x for x, _ in feeds))] for feeds, _ in runs]
        runs *= 2
        shutil.rmtree(scratch / suite.output / suite.saves)
    for result, (_, answer) in zip(results, runs, strict=True):
        for (got, got_lod), (want, lod) in zip(result, answer, strict=True):
            case.assert_same(got, want)
            assert got_lod == lod or not (lod and suite.keeps_lod), f"got the LoD {got_lod} for {lod}"


def fits(x, largest):
    return x.dtype.kind != "i" or not x.size or (-largest <= x.min().item() and x.max().item() < largest)


def as_declared(source, feeds):
    """Only Lite takes one item in either rank."""
    pairs = zip(source.inputs, feeds, strict=True)
    return [(x.reshape(port.shape) if port.one_item else x, lod) for port, (x, lod) in pairs]


def feeds_optional_lod(source, feeds):
    """A format without LoD gets the model as it runs without any."""
    return any(lod and port.lod_optional for port, (_, lod) in zip(source.inputs, feeds, strict=True))


def chosen_cases(arguments, with_node_tests):
    found = (
        cases_in(arguments.folders) if arguments.folders else own_cases() + (node_tests() if with_node_tests else [])
    )
    return [case for case in found if re.search(arguments.match, case.name)]


class Listing:
    """The project's own cases that are to get one verdict."""

    def __init__(self, verdict, suite):
        self._verdict, self._path = verdict, HERE / verdict / f"{suite}.txt"
        self._cases = set(self._path.read_text(encoding="utf-8").split())

    def judge(self, case, verdict, why):
        if verdict == "failed" or (verdict == self._verdict) == (case in self._cases):
            return verdict, why
        return "failed", f"{why or 'it is right'}, against {self._path.relative_to(HERE)} (see --accept)"

    def accept(self, verdicts):
        kept = {case for case in self._cases if verdicts.get(case, "failed") == "failed"}
        cases = kept | {case for case, verdict in verdicts.items() if verdict == self._verdict}
        self._path.write_text("".join(f"{case}\n" for case in sorted(cases)), encoding="utf-8")


def run_suite(arguments, name):
    """Whether no case fails."""
    warnings.filterwarnings("ignore", ".*takes its .* filler")
    suite, verdicts = SUITES[name], {}
    listing = None if arguments.folders else Listing("rejected" if suite.may_reject else "refused", name)
    with ExitStack() as stack:
        log = stack.enter_context((BUILD / f"{name}.log").open("w"))
        pythons = {key: dict(arguments.python).get(key, BUILD / key / "bin" / "python") for key in suite.environments}
        targets = {key: stack.enter_context(closing(Target(path, suite.runner, log))) for key, path in pythons.items()}
        for case in chosen_cases(arguments, suite.takes_node_tests):
            if listing and (case.name in suite.left_out or not re.search(suite.own_cases, case.name)):
                continue
            with tempfile.TemporaryDirectory() as scratch:
                verdict, why = check(case, suite, targets, Path(scratch))
            if listing and not arguments.accept:
                verdict, why = listing.judge(case.name, verdict, why)
            elif not listing and verdict == "rejected" and LACKING_OPERATOR not in why:
                verdict = "failed"
            verdicts[case.name] = verdict
            if verdict == "failed" or (verdict != "right" and arguments.verbose):
                print(f"{name}: {verdict} {case.name}: {' '.join(why.split())[:500]}", flush=True)
    if listing and arguments.accept:
        listing.accept(verdicts)
    counts = Counter(verdicts.values())
    shown = ("right", "refused", *["rejected"] * suite.may_reject, "failed")
    print(f"{name}: {', '.join(f'{counts[verdict]} {verdict}' for verdict in shown)}", flush=True)
    return not counts["failed"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="folders of cases, in place of the project's own")
    parser.add_argument("--suite", action="append", choices=SUITES, help="may be repeated; by default, all")
    parser.add_argument("--match", default="", help="only cases whose name has this regular expression")
    parser.add_argument("--verbose", action="store_true", help="print each refusal and rejection")
    parser.add_argument("--accept", action="store_true", help="bring the lists of refusals and rejections up to date")
    parser.add_argument("--python", nargs=2, action="append", default=[], metavar=("ENVIRONMENT", "PATH"))
    arguments = parser.parse_args()
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # For the runners too.
    BUILD.mkdir(parents=True, exist_ok=True)
    if not chosen_cases(arguments, with_node_tests=True):
        parser.error("there is no such case")
    with ProcessPoolExecutor(usable_cores()) as pool:
        passed = list(pool.map(partial(run_suite, arguments), arguments.suite or SUITES))
    return not all(passed)


if __name__ == "__main__":
    sys.exit(main())
