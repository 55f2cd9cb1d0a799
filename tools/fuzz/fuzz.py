"""Fuzzes Oarlock. Every case follows from the seed and its number.

`mutants` loads and runs mutations of the project's own models. `graphs` compares the back ends on random graphs.
`sizes` runs sound models at random and at enormous sizes. `onnx` and `onnx-sizes` do as much for that format.
"""

import argparse
import itertools
import os
import sys
import tempfile
import time
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests"))
os.environ["OPENBLAS_NUM_THREADS"] = "1"

from graph_trial import never_triggered, try_graph
from mutant_trial import try_mutant
from mutants import make_onnx_mutant
from size_trial import try_sizes
from supervisor import supervise

SUBJECTS = {"mutants": try_mutant, "graphs": try_graph, "sizes": try_sizes}
SUBJECTS |= {"onnx": partial(try_mutant, make=make_onnx_mutant), "onnx-sizes": partial(try_sizes, of_onnx=True)}


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subject", choices=SUBJECTS)
    parser.add_argument("--seed", type=int, default=0)
    extent = parser.add_mutually_exclusive_group(required=True)
    extent.add_argument("--cases", type=int, help="run so many cases")
    extent.add_argument("--minutes", type=float, help="run for so long")
    extent.add_argument("--replay", type=int, nargs="+", metavar="NUMBER", help="run these cases, and show each ending")
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    numbers = arguments.replay or itertools.islice(itertools.count(), arguments.cases)
    start, endings, triggered, faults = time.monotonic(), Counter(), Counter(), defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["OARLOCK_CACHE_DIR"] = str(Path(scratch, "kernels"))
        tempfile.tempdir = scratch  # A worker that crashes leaves its files behind.
        for number, outcome in supervise(partial(SUBJECTS[arguments.subject], arguments.seed), numbers):
            endings["failed" if outcome.is_fault else outcome.kind] += 1
            triggered.update(outcome.triggered)
            if outcome.is_fault:
                faults[outcome.kind].append(number)
            if arguments.replay or faults.get(outcome.kind) == [number]:
                print(f"--- case {number}: {outcome.kind}\n{outcome.details}", flush=True)
            if arguments.minutes and time.monotonic() - start > 60 * arguments.minutes:
                break
    for kind, found in sorted(faults.items()):
        print(f"{kind}: {arguments.subject} --seed {arguments.seed} --replay {' '.join(map(str, found))}")
    missed = never_triggered(triggered) if arguments.subject == "graphs" and not arguments.replay else []
    for choice in missed:
        print(f"never triggered: {choice}")
    shares = ", ".join(f"{count:,} {kind}" for kind, count in endings.most_common())
    print(f"{endings.total():,} {arguments.subject} in {time.monotonic() - start:.0f} s: {shares}")
    return bool(faults or missed)


if __name__ == "__main__":
    sys.exit(main())
