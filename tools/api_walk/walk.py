"""Exports calls of Paddle's public API with `paddle.jit.save`, and compares Oarlock's answers with Paddle's.

    tools/api_walk/walk.py PYTHON_WITH_PADDLE [NAMESPACE ...]

`calls.py` explains the tables. It fails if an answer is wrong.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
from calls import HERE, Call, namespaces, read_table

import oarlock

TOLERANCE = 1e-4
VERDICTS = ("right", "refused", "wrong")


def difference(got: np.ndarray, want: np.ndarray, is_arbitrary: bool) -> str | None:
    if got.size == want.size == 0 and want.shape == (0,):  # Paddle's form of any tensor that has no memory.
        return None
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"{got.dtype}{list(got.shape)} for {want.dtype}{list(want.shape)}"
    if want.dtype.kind in "fc":
        scale = np.abs(want[np.isfinite(want)]).max(initial=1)
        same = np.isclose(got, want, rtol=0, atol=TOLERANCE * scale, equal_nan=True)
    else:
        same = got == want
    return None if is_arbitrary or same.all() else f"{got[~same][:4]} for {want[~same][:4]}"


def judge(call: Call, folder: Path, backend: str) -> tuple[str, str]:
    """The verdict and its reason."""
    if (folder / "failure.txt").exists():
        return "not in Paddle", (folder / "failure.txt").read_text()
    with np.load(folder / "answers.npz") as archive:
        wanted = list(archive.values())
    try:
        model = oarlock.load(folder, backend=backend, threads=1)
        outputs = model.run(*(call.inputs[port.name] for port in model.inputs))
    except oarlock.Error as error:
        return "refused", str(error).replace(str(folder), "")
    except Exception as error:
        return "wrong", repr(error)
    if len(outputs) != len(wanted):
        return "wrong", f"{len(outputs)} outputs for {len(wanted)}"
    for index, (got, want) in enumerate(zip(outputs, wanted, strict=True)):
        if reason := difference(np.asarray(got), want, call.is_arbitrary):
            return "wrong", f"output {index} is {reason}"
    return "right", ""


def summary(name: str, counts: Counter[str]) -> str:
    total = sum(counts[verdict] for verdict in VERDICTS)
    shares = ", ".join(f"{counts[verdict]} {verdict} ({counts[verdict] / max(total, 1):.1%})" for verdict in VERDICTS)
    return f"{name}: {shares}; Paddle can't export or run {counts['not in Paddle']} more"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("python", help="a Python that has Paddle 2.6 or later")
    parser.add_argument("namespaces", nargs="*", default=namespaces())
    parser.add_argument("--match", default="", help="only the calls in which this regular expression is found")
    parser.add_argument("--backend", default="native", choices=["native", "reference"])
    parser.add_argument("--verbose", action="store_true", help="also tell why Paddle fails on a call")
    parser.add_argument("--cache", type=Path, default=HERE.parents[1] / "build" / "api_walk")
    args = parser.parse_args()

    ask = "from importlib.metadata import version; print(version('paddlepaddle'))"
    release = subprocess.check_output([args.python, "-c", ask], text=True).strip()
    cache = args.cache.resolve() / release
    cache.mkdir(parents=True, exist_ok=True)
    tables = [read_table(namespace) for namespace in args.namespaces]
    calls = {table.namespace: [c for c in table.calls if re.search(args.match, c.source)] for table in tables}
    listing = cache / "public.json"
    is_listed = listing.exists() and calls.keys() <= json.loads(listing.read_text()).keys()
    if not is_listed or not all((cache / call.key).exists() for some in calls.values() for call in some):
        print(f"Exporting with Paddle {release}, which logs to {cache / 'log.txt'}", flush=True)
        with (cache / "log.txt").open("w") as log:
            command = [args.python, HERE / "export.py", cache, args.match, *calls]
            subprocess.run(command, stdout=log, stderr=log, check=True, env=os.environ | {"OMP_NUM_THREADS": "1"})

    public, everything = json.loads(listing.read_text()), Counter[str]()
    every_call = [call for namespace in namespaces() for call in read_table(namespace).calls]
    for table in tables:
        counts = Counter[str]()
        for call in calls[table.namespace]:
            verdict, reason = judge(call, cache / call.key, args.backend)
            counts[verdict] += 1
            if verdict in ("refused", "wrong") or (args.verbose and reason):
                print(f"  {verdict}: {call.source} [{call.key}]: {reason}", flush=True)
        print(summary(table.namespace, counts))
        if missed := table.uncovered(public[table.namespace], every_call):
            print(f"  no call of: {' '.join(missed)}")
        everything += counts
    print(summary(f"Paddle {release}", everything))
    raise SystemExit(everything["wrong"] > 0)


if __name__ == "__main__":
    main()
