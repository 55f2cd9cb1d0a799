"""Fuzzes Oarlock with mutants of the project's own models. Every case follows from the seed and its number."""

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

from mutants import make_mutant
from supervisor import supervise
from trial import SOUND, try_mutant


def attempt(seed, scratch, number):
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        return try_mutant(make_mutant(seed, number, Path(folder)), ("before", "after")[number % 2])


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    extent = parser.add_mutually_exclusive_group(required=True)
    extent.add_argument("--cases", type=int, help="run so many cases")
    extent.add_argument("--minutes", type=float, help="run for so long")
    extent.add_argument("--replay", type=int, nargs="+", metavar="NUMBER", help="run these cases, and show each ending")
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    numbers = arguments.replay or itertools.islice(itertools.count(), arguments.cases)
    start, counts, faults = time.monotonic(), Counter(), defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["OARLOCK_CACHE_DIR"] = str(Path(scratch, "kernels"))
        for number, outcome in supervise(partial(attempt, arguments.seed, scratch), numbers):
            counts[outcome.kind if outcome.kind in SOUND else "faults"] += 1
            if outcome.kind not in SOUND:
                faults[outcome.kind].append(number)
            if arguments.replay or faults.get(outcome.kind) == [number]:
                print(f"--- case {number}: {outcome.kind}\n{outcome.details}", flush=True)
            if arguments.minutes and time.monotonic() - start > 60 * arguments.minutes:
                break
    for kind, found in sorted(faults.items()):
        print(f"{kind}: --seed {arguments.seed} --replay {' '.join(map(str, found))}")
    shares = ", ".join(f"{counts[kind]:,} {kind}" for kind in (*SOUND, "faults"))
    print(f"{counts.total():,} cases in {time.monotonic() - start:.0f} s: {shares}")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
