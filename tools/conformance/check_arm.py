"""Has Paddle Lite's optimiser confirm each kernel that Oarlock picks for ARM: check_arm.py PYTHON_WITH_LITE.

No ARM file is run. The optimiser gets Oarlock's program without the choices, and must make each of them somewhere.
It makes int8 kernels only from Paddle's quantising operators, so for those it gets the model in Paddle's format.
"""

import json
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

from cases import own_cases
from quantized_layers import LAYERS, model_of

import oarlock
from oarlock.formats.lite import read_lite
from oarlock.formats.paddle_weights import write_weights
from oarlock.formats.program_desc import program_bytes
from oarlock.frontends import import_model
from oarlock.writers.common.ports import with_forced_sizes
from oarlock.writers.common.quantized_form import is_quantized
from oarlock.writers.lite import optimise
from oarlock.writers.lite.kernels import ARM_INT8, KERNEL_ATTRIBUTE
from oarlock.writers.paddle import write_paddle

OPTIMISER = Path(__file__).resolve().parents[1] / "recording" / "optimise.py"


def take_kernels(program):
    return {record.attributes.pop(KERNEL_ATTRIBUTE) for block in program.blocks for record in block.operators}


def models():
    for case in own_cases():
        with tempfile.TemporaryDirectory() as source:
            yield case.name, with_forced_sizes(import_model(*case.files(Path(source))))
    yield from ((name, model_of(name)) for name in LAYERS)


def write_program(program, weights, folder):
    (folder / "model.pdmodel").write_bytes(program_bytes(program))
    write_weights(folder / "model.pdiparams", (weights[variable.name] for variable in program.weights()))


def picked_by_lite(python, write):
    with tempfile.TemporaryDirectory() as name:
        write(folder := Path(name))
        command = [python, OPTIMISER, folder, folder / "arm", json.dumps({"places": "arm"})]
        if subprocess.run(command, capture_output=True).returncode:
            return set()
        picked = take_kernels(read_lite(folder / "arm.nb", None).program)
    return {kernel.replace("calib_once/", "calib/") for kernel in picked}  # The same kernel, on a weight.


def main(python):
    warnings.filterwarnings("ignore", ".*takes its .* filler")
    written, confirmed = {}, set()
    for name, model in models():
        try:
            program, weights, _ = optimise(model, "arm")
        except oarlock.UnsupportedError:
            continue
        kernels = take_kernels(program)
        written |= dict.fromkeys(kernels, name)
        if not kernels <= confirmed:
            confirmed |= picked_by_lite(python, partial(write_program, program, weights))
        if is_quantized(model.graph) and any(kernel.endswith(ARM_INT8) for kernel in written.keys() - confirmed):
            confirmed |= picked_by_lite(python, partial(write_paddle, model))
    for kernel in sorted(written.keys() - confirmed):
        print(f"arm: Lite's optimiser never picks {kernel}, as in {written[kernel]}")
    print(f"arm: {len(written.keys() & confirmed)} of {len(written)} kernels confirmed")
    return not written.keys() <= confirmed


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
