"""Has Paddle Lite's optimiser confirm each kernel that Oarlock picks for ARM: check_arm.py PYTHON_WITH_LITE.

No ARM file is run. The optimiser gets Oarlock's program without the choices, and must make each of them somewhere.
"""

import json
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

from cases import own_cases

import oarlock
from oarlock.formats.lite import read_lite
from oarlock.formats.paddle_weights import write_weights
from oarlock.formats.program_desc import program_bytes
from oarlock.frontends import import_model
from oarlock.writers.common.ports import with_forced_sizes
from oarlock.writers.lite import optimise
from oarlock.writers.lite.kernels import KERNEL_ATTRIBUTE

OPTIMISER = Path(__file__).resolve().parents[1] / "recording" / "optimise.py"


def take_kernels(program):
    return {record.attributes.pop(KERNEL_ATTRIBUTE) for block in program.blocks for record in block.operators}


def picked_by_lite(python, program, weights, scratch):
    (scratch / "model.pdmodel").write_bytes(program_bytes(program))
    write_weights(scratch / "model.pdiparams", (weights[variable.name] for variable in program.weights()))
    command = [python, OPTIMISER, scratch, scratch / "arm", json.dumps({"places": "arm"})]
    if subprocess.run(command, capture_output=True).returncode:
        return set()
    return take_kernels(read_lite(scratch / "arm.nb", None).program)


def main(python):
    warnings.filterwarnings("ignore", ".*takes its .* filler")
    written, confirmed = {}, set()
    for case in own_cases():
        with tempfile.TemporaryDirectory() as source, tempfile.TemporaryDirectory() as scratch:
            try:
                program, weights, _ = optimise(with_forced_sizes(import_model(*case.files(Path(source)))), "arm")
            except oarlock.UnsupportedError:
                continue
            kernels = take_kernels(program)
            written |= dict.fromkeys(kernels, case.name)
            if not kernels <= confirmed:
                confirmed |= picked_by_lite(python, program, weights, Path(scratch))
    for kernel in sorted(written.keys() - confirmed):
        print(f"arm: Lite's optimiser never picks {kernel}, as in {written[kernel]}")
    print(f"arm: {len(written.keys() & confirmed)} of {len(written)} kernels confirmed")
    return not written.keys() <= confirmed


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
