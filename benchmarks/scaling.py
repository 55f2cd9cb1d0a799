"""Shows that the time to load a model and run it once grows in step with its operators, in every format.

Each cell is CPU time in microseconds an operator, with the kernels cached. Only the garbage collector makes a row rise.
"""

import argparse
import gc
import json
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

import oarlock
from oarlock.formats import caffemodel
from oarlock.formats.lite import write_nb
from oarlock.formats.paddle_records import Block, OperatorRecord, ProgramRecord, Variable, VariableKind
from oarlock.formats.paddle_weights import write_weights
from oarlock.formats.program_desc import program_bytes
from oarlock.frontends.paddle.unfusing.draft import KERNEL

SHAPE = (1, 4, 4, 4)
FILTER = np.full((4, 4, 3, 3), 1 / 36, np.float32)


class Step(NamedTuple):
    """Tensor 0 is the input, step `n` makes tensor `n`, and the last tensor is the output."""

    kind: str
    reads: tuple[int, ...]


def chain(*kinds):
    return lambda count: [Step(kinds[n % len(kinds)], (n,)) for n in range(count)]


def residual(count):
    return [Step("add", (n, n - 2)) if n % 3 == 2 else Step(("conv", "tanh")[n % 3], (n,)) for n in range(count)]


def fan_in(count):
    return [Step("conv", (0,))] * (count - 1) + [Step("concat", tuple(range(1, count)))]


def fan_out(count):
    return [Step("add", (n, 1)) if n % 2 else Step("conv", (n,)) for n in range(count)]


FORMS = {
    "layers": chain("conv", "tanh"),
    "weights": chain("conv"),
    "elementwise": chain("tanh", "scale"),
    "views": chain("reshape"),
    "residual": residual,
    "fan-in": fan_in,
    "fan-out": fan_out,
}

CONVOLUTION = {"strides": (1, 1), "paddings": (1, 1), "dilations": (1, 1), "groups": 1}
ONNX = {
    "conv": ("Conv", [], {"pads": [1] * 4}),
    "tanh": ("Tanh", [], {}),
    "scale": ("Mul", ["half"], {}),
    "reshape": ("Reshape", ["shape"], {}),
    "add": ("Add", [], {}),
    "concat": ("Concat", [], {"axis": 1}),
}
PADDLE = {
    "conv": ("conv2d", CONVOLUTION),
    "tanh": ("tanh", {}),
    "scale": ("scale", {"scale": 0.5, "bias": 1.0}),
    "reshape": ("reshape2", {"shape": (-1, 4, 4, 4)}),
    "add": ("elementwise_add", {}),
    "concat": ("concat", {"axis": 1}),
}


def records_of(steps, **extra):
    def tensor(name, shape, stored=False):
        return Variable(name, VariableKind.TENSOR, 5, shape, 0, stored)

    variables = [tensor(f"t{n}", SHAPE) for n in range(len(steps) + 1)]
    records = [OperatorRecord("feed", {}, {"Out": ["t0"]}, {"col": 0})]
    for n, (kind, reads) in enumerate(steps, 1):
        names, (type, attributes) = [f"t{read}" for read in reads], PADDLE[kind]
        inputs, result = {"X": names[:1], "Y": names[1:]} if kind == "add" else {"X": names}, "Out"
        if kind == "conv":
            inputs, result = {"Input": names, "Filter": [f"w{n}"]}, "Output"
            variables.append(tensor(f"w{n}", FILTER.shape, stored=True))
        records.append(OperatorRecord(type, inputs, {result: [f"t{n}"]}, attributes | extra))
    records.append(OperatorRecord("fetch", {"X": [f"t{len(steps)}"]}, {}, {"col": 0}))
    return ProgramRecord(2006002, [Block({variable.name: variable for variable in variables}, records)])


def write_filters(folder, steps):
    write_weights(folder / "net.pdiparams", [FILTER for step in steps if step.kind == "conv"])


def write_program_desc(folder, steps):
    (folder / "net.pdmodel").write_bytes(program_bytes(records_of(steps)))
    write_filters(folder, steps)


def write_lite(folder, steps):
    program = records_of(steps, **{KERNEL: "any/def/4/1/1"})
    write_nb(folder / "net.nb", program, {weight.name: FILTER for weight in program.weights()})


def write_pir(folder, steps):
    def tagged(value):
        if isinstance(value, tuple):
            return {"#": "0.a_array", "D": list(map(tagged, value))}
        return {"#": {int: "0.a_i32", float: "0.a_f32", str: "0.a_str"}[type(value)], "D": value}

    def result(id, shape=SHAPE):
        return {"%": id, "TT": {"#": "0.t_dtensor", "D": [{"#": "0.t_f32"}, shape]}}

    def operator(name, reads, id, /, **attributes):
        stated = [{"N": key, "AT": tagged(value)} for key, value in attributes.items()]
        return {"#": name, "I": [{"%": read} for read in reads], "O": [result(id)], "A": stated}

    nodes = [operator("1.data", [], 1, name="x")]
    for n, (kind, reads) in enumerate(steps, 1):
        ids, (name, attributes) = [2 * read + 1 for read in reads], PADDLE[kind]
        if kind == "conv":
            nodes.append({"#": "p", "A": [0, 0, 0, f"w{n}"], "O": result(2 * n, FILTER.shape)})
            ids.append(2 * n)
        name = {"reshape2": "reshape", "elementwise_add": "add"}.get(name, name)
        if kind == "concat":
            nodes.append(operator("0.combine", ids, 2 * n))
            ids = [2 * n]
        nodes.append(operator(f"1.{name}", ids, 2 * n + 1, **attributes))
    nodes.append(operator("1.fetch", [2 * len(steps) + 1], 2 * len(steps) + 2, name="y", col=0))
    program = {"regions": [{"blocks": [{"args": [], "ops": nodes}]}]}
    (folder / "net.json").write_text(json.dumps({"base_code": {"magic": "pir", "version": 3}, "program": program}))
    write_filters(folder, steps)


CAFFE = {
    "conv": '"Convolution" convolution_param { num_output: 4 kernel_size: 3 pad: 1 bias_term: false }',
    "tanh": '"TanH"',
    "scale": '"Power" power_param { scale: 0.5 shift: 1 }',
    "reshape": '"Reshape" reshape_param { shape { dim: [-1, 4, 4, 4] } }',
    "add": '"Eltwise"',
    "concat": '"Concat"',
}


def write_caffe(folder, steps):
    lines, layers = [f'input: "t0" input_dim: {list(SHAPE)}'], []
    for n, (kind, reads) in enumerate(steps, 1):
        bottoms = " ".join(f'bottom: "t{read}"' for read in reads)
        lines.append(f'layer {{ name: "t{n}" {bottoms} top: "t{n}" type: {CAFFE[kind]} }}')
        blobs = [{"shape": {"sizes": FILTER.shape}, "floats": FILTER.ravel().tolist()}] if kind == "conv" else []
        layers.append({"name": f"t{n}".encode(), "blobs": blobs})
    (folder / "net.prototxt").write_text("\n".join(lines))
    (folder / "net.caffemodel").write_bytes(caffemodel.MESSAGES["Net"](layers=layers).SerializeToString())


def write_onnx(folder, steps):
    from onnx import TensorProto, helper, numpy_helper

    nodes, stored = [], {"half": np.float32(0.5), "shape": np.int64([-1, 4, 4, 4])}
    for n, (kind, reads) in enumerate(steps, 1):
        type, constants, attributes = ONNX[kind]
        if kind == "conv":
            constants, stored[f"w{n}"] = [f"w{n}"], FILTER
        nodes.append(helper.make_node(type, [*(f"t{read}" for read in reads), *constants], [f"t{n}"], **attributes))
    ends = ([helper.make_tensor_value_info(f"t{n}", TensorProto.FLOAT, [None] * 4)] for n in (0, len(steps)))
    graph = helper.make_graph(nodes, "net", *ends, [numpy_helper.from_array(x, name) for name, x in stored.items()])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    (folder / "net.onnx").write_bytes(model.SerializeToString())


FORMATS = {"pdmodel": write_program_desc, "pir": write_pir, "nb": write_lite, "caffe": write_caffe, "onnx": write_onnx}


def seconds(write, steps):
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), steps)
        gc.collect()
        start = time.process_time()
        oarlock.load(folder, threads=1).run(np.ones(SHAPE, np.float32))
        return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--counts", nargs="+", type=int, default=[2000, 5000, 20000])
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS)
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=FORMS)
    arguments = parser.parse_args()
    print(f"{'':20}", *(f"{count:8,}" for count in arguments.counts))
    for format in arguments.formats:
        for form in arguments.forms:
            seconds(FORMATS[format], FORMS[form](100))
            costs = [seconds(FORMATS[format], FORMS[form](count)) / count * 1e6 for count in arguments.counts]
            print(f"{format:8}{form:12}", *(f"{cost:8.0f}" for cost in costs), flush=True)


if __name__ == "__main__":
    main()
