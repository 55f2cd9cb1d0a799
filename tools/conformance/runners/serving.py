"""What the runners share. They run in the target's own Python, which has no Oarlock.

A runner's `load` takes the path of a converted model, and gives its input names, its output names (None where the
target can't tell) and a function that runs it. That function takes and gives lists of (array, LoD).
"""

import itertools
import json
import os
import signal
import sys
import traceback

import numpy as np

SECONDS_A_CASE = 900
"""Paddle takes minutes to optimise a program of thousands of operators."""


def save_tensors(path, tensors):
    arrays = {}
    for index, (array, lod) in enumerate(tensors):
        arrays[str(index)] = array
        arrays.update({f"{index}_lod{level}": offsets for level, offsets in enumerate(lod)})
    np.savez(path, **arrays)


def load_tensors(path, stem=""):
    with np.load(path) as archive:

        def numbered(prefix):
            return itertools.takewhile(archive.files.__contains__, (f"{prefix}{n}" for n in itertools.count()))

        return [(archive[key], [archive[level].tolist() for level in numbered(f"{key}_lod")]) for key in numbered(stem)]


def serve(load):
    """Answers each line of standard input with one line. Whatever the target prints goes to standard error."""
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for job in map(json.loads, sys.stdin):
        signal.alarm(SECONDS_A_CASE)
        try:
            inputs, outputs, run = load(job["model"])
            for source, target in job["runs"]:
                save_tensors(target, run(load_tensors(source)))
            reply = {"inputs": inputs, "outputs": outputs}
        except Exception as error:
            traceback.print_exc()
            reply = {"error": f"{type(error).__name__}: {error}"}
        signal.alarm(0)
        print(json.dumps(reply), file=replies, flush=True)
