"""Converts recorded cases, runs them in the real targets, and compares the answers with the recorded ones.

A case is right, refused by layer name, or failed. Of the project's own cases, only those that `refused/SUITE.txt`
lists may be refused.
"""

import argparse
import os
import re
import sys
import tempfile
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from cases import cases_in, own_cases
from targets import SUITES, Target

import oarlock
from oarlock.frontends import import_model
from oarlock.runtime.cores import usable_cores

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build" / "conformance"
REFUSAL = re.compile(r"can't be written as .*", re.DOTALL)


def check(case, suite, targets, scratch):
    """Gives "right", "refused" or "failed", and why."""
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
            faults.append(f"in {name}, {type(error).__name__}: {error}")
    return "failed" if faults else "right", "; ".join(faults)


def compare(case, source, suite, target, scratch):
    runs = [run for run in case.runs() if suite.keeps_lod or not feeds_optional_lod(source, run[0])]
    runs = [run for run in runs if suite.takes_empty_inputs or all(x.size for x, _ in run[0])]
    inputs, outputs, results = target.run(scratch / suite.output, [feeds for feeds, _ in runs], scratch)
    for names, ports in ((inputs, source.inputs), (outputs, source.outputs)):
        assert names in (None, [port.name for port in ports]), f"the names have become {names}"
    for result, (_, answer) in zip(results, runs, strict=True):
        for (got, got_lod), (want, lod) in zip(result, answer, strict=True):
            case.assert_same(got, want)
            assert got_lod == lod or not (lod and suite.keeps_lod), f"got the LoD {got_lod} for {lod}"


def feeds_optional_lod(source, feeds):
    """A format without LoD gets the model as it runs without any."""
    return any(lod and port.lod_optional for port, (_, lod) in zip(source.inputs, feeds, strict=True))


def chosen_cases(arguments):
    found = cases_in(arguments.folders) if arguments.folders else own_cases()
    return [case for case in found if re.search(arguments.match, case.name)]


def run_suite(arguments, name):
    """Whether no case fails."""
    warnings.filterwarnings("ignore", ".*takes its .* filler")
    cases = chosen_cases(arguments)
    suite, listing = SUITES[name], HERE / "refused" / f"{name}.txt"
    listed = set(listing.read_text(encoding="utf-8").split())
    refused, counts = listed - {case.name for case in cases}, Counter()
    with ExitStack() as stack:
        log = stack.enter_context((BUILD / f"{name}.log").open("w"))
        pythons = {key: dict(arguments.python).get(key, BUILD / key / "bin" / "python") for key in suite.environments}
        targets = {key: stack.enter_context(closing(Target(path, suite.runner, log))) for key, path in pythons.items()}
        for case in cases:
            with tempfile.TemporaryDirectory() as scratch:
                verdict, why = check(case, suite, targets, Path(scratch))
            if verdict == "refused" or (verdict == "failed" and case.name in listed):
                refused.add(case.name)
            if not (arguments.folders or arguments.accept) and (verdict == "refused") != (case.name in listed):
                verdict, why = "failed", f"{why or 'it converts'}, against {listing.name} (see --accept)"
            counts[verdict] += 1
            if verdict == "failed" or (verdict == "refused" and arguments.verbose):
                print(f"{name}: {verdict} {case.name}: {' '.join(why.split())[:500]}", flush=True)
    if arguments.accept and not arguments.folders:
        listing.write_text("".join(f"{case}\n" for case in sorted(refused)), encoding="utf-8")
    print(f"{name}: {counts['right']} right, {counts['refused']} refused, {counts['failed']} failed", flush=True)
    return not counts["failed"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, help="folders of cases, in place of the project's own")
    parser.add_argument("--suite", action="append", choices=SUITES, help="may be repeated; by default, all")
    parser.add_argument("--match", default="", help="only cases whose name has this regular expression")
    parser.add_argument("--verbose", action="store_true", help="print each refusal")
    parser.add_argument("--accept", action="store_true", help="bring the lists of refusals up to date")
    parser.add_argument("--python", nargs=2, action="append", default=[], metavar=("ENVIRONMENT", "PATH"))
    arguments = parser.parse_args()
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # For the runners too.
    BUILD.mkdir(parents=True, exist_ok=True)
    if not chosen_cases(arguments):
        parser.error("there is no such case")
    with ProcessPoolExecutor(usable_cores()) as pool:
        passed = list(pool.map(partial(run_suite, arguments), arguments.suite or SUITES))
    return not all(passed)


if __name__ == "__main__":
    sys.exit(main())
