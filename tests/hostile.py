"""Small files that ask for a great deal. Each function gives a model's files by name."""

import gzip
import json
import struct

import numpy as np
from programs import op, pir_operator, pir_program, program, serialised
from specimens import LITE_HEADER, files_of

from oarlock.formats.caffemodel import MESSAGES as CAFFE
from oarlock.formats.program_desc import MESSAGES

INPUT = {"x": ("float32", [-1])}
CAFFE_INPUT = b'input: "x" input_shape { dim: 1 }\n'


def nested_paddle(depth, type="conditional_block"):
    """The innermost block negates `x`, and ends any loops."""
    start = [op("assign", {"X": "x"}, {"Out": "y"}), op("cast", {"X": "x"}, {"Out": "go"}, out_dtype=0)]
    slots, settings = ({"Condition": "go"}, {}) if type == "while" else ({"Cond": "go"}, {"is_scalar_condition": True})
    steps = [op(type, slots, {}, sub_block=level + 1, **settings) for level in range(depth)]
    message = MESSAGES["Program"].FromString(program(INPUT, [*start, steps[0]], ["y"]))
    for step in steps[1:]:
        message.blocks.add(operators=[step])
    last = [op("scale", {"X": "y"}, {"Out": "y"}, scale=-1.0), op("logical_not", {"X": "go"}, {"Out": "go"})]
    message.blocks.add(operators=last)
    return {"net.pdmodel": message.SerializeToString()}


def nested_pir(depth):
    def arm(*operators):
        return {"blocks": [{"args": [], "ops": list(operators)}]}

    def branch(result, inner, yielded):
        arms = [arm(inner, pir_operator("2.yield", [yielded], [])), arm(pir_operator("2.yield", [1], []))]
        return pir_operator("1.if", [3], [result]) | {"regions": arms}

    text = json.dumps(pir_program(pir_operator("1.cast", [1], [3], dtype=0), branch(2, "INNER", 11)))
    for level in range(11, 10 + depth):
        text = text.replace('"INNER"', json.dumps(branch(level, "INNER", level + 1)))
    return {
        "net.json": text.replace('"INNER"', json.dumps(pir_operator("1.scale", [1], [10 + depth], scale=-1.0))).encode()
    }


def nested_prototxt(depth):
    ignored = b"debug {" * (depth - 1) + b"}" * (depth - 1)
    return {
        "net.prototxt": CAFFE_INPUT
        + b'layer { type: "Power" bottom: "x" top: "y" power_param { scale: -1 } %s }' % ignored
    }


NESTED = {
    "branches": nested_paddle,
    "loops": lambda depth: nested_paddle(depth, "while"),
    "pir": nested_pir,
    "prototxt": nested_prototxt,
}


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def crowded_paddle(count):
    return {"net.pdmodel": b"\n" + varint(2 * count) + b"\x22\0" * count}


def crowded_lite(count):
    graph = struct.pack("<QiiQQ", 1, 0, -1, 0, count) + bytes(33 * count)
    return {"net.nb": LITE_HEADER.pack(0, b"v2.6", len(graph)) + graph}


def vast_paddle_weight():
    shape = (2**17, 2**17)
    layout = MESSAGES["Tensor"](dtype=5, shape=shape).SerializeToString()
    text = program({}, [], ["w"], {"w": np.broadcast_to(np.float32(0), shape)})
    return {"net.pdmodel": text, "net.pdiparams": struct.pack("<IQIi", 0, 0, 0, len(layout)) + layout + bytes(99)}


def vast_caffe_blob():
    net = CAFFE["Net"](layers=[{"name": b"w", "blobs": [{"shape": {"sizes": [2**17, 2**17]}, "floats": [1]}]}])
    return files_of("caffe") | {"model.caffemodel": net.SerializeToString()}


def fillers(count, size):
    layer = b'layer { type: "DummyData" top: "y%d" dummy_data_param { shape { dim: %d } data_filler { value: 1 } } }'
    return {"net.prototxt": b"".join(layer % (index, size) for index in range(count))}


def correlations(count):
    settings = b"kernel_size: 1 pad: 15 max_displacement: 15"
    layer = b'layer { type: "Correlation" bottom: "x" bottom: "x" top: "y%d" correlation_param { %s } }'
    inputs = b'input: "x" input_shape { dim: [1, 1, 4, 4] }'
    return {"net.prototxt": inputs + b"".join(layer % (index, settings) for index in range(count))}


def ones(name, *shape):
    return op("fill_constant", {}, {"Out": name}, shape=list(shape), dtype=5, value=1.5)


def paddle_of(*operators, weights=None):
    """The operators leave a constant in `c`."""
    text = program(INPUT, [*operators, op("elementwise_add", {"X": "x", "Y": "c"}, {"Out": "y"})], ["y"], weights)
    return {"net.pdmodel": text} | ({"net.pdiparams": serialised(*weights.values())} if weights else {})


def constant_as_a_condition():
    steps = [ones("c", 2**17, 2**17), op("reduce_max", {"X": "c"}, {"Out": "c"}, reduce_all=True)]
    message = MESSAGES["Program"].FromString(nested_paddle(1)["net.pdmodel"])
    feed, assign, _, *rest = message.blocks[0].operators
    first = [feed, assign, *steps, op("cast", {"X": "c"}, {"Out": "go"}, out_dtype=0), *rest]
    blocks = [{"variables": message.blocks[0].variables, "operators": first}, message.blocks[1]]
    return {"net.pdmodel": MESSAGES["Program"](blocks=blocks, version=message.version).SerializeToString()}


def outer_product():
    steps = [op("elementwise_mul", {"X": "x", "Y": name}, {"Out": "x"}) for name in "ab"]
    return {"net.pdmodel": program(INPUT, [ones("a", 2**17, 1), ones("b", 1, 2**17), *steps], ["x"])}


def rescaled_weights(count):
    steps = [op("matmul_v2", {"X": "x", "Y": "w"}, {"Out": "x"}), op("scale", {"X": "x"}, {"Out": "x"}, scale=2.0)]
    weight = np.ones((1024, 1024), np.float32)
    text = program({"x": ("float32", [1, 1024])}, steps * count, ["x"], {"w": weight})
    return {"net.pdmodel": text, "net.pdiparams": serialised(weight)}


HOSTILE = {
    "operators in a pdmodel": (lambda: crowded_paddle(20_000_000), "20,000,000 operators"),
    "operators in JSON": (lambda: {"inference.json": b"[" + b'{"O":[]},' * 10_000_000}, "200,001 operators"),
    "operators in an nb": (lambda: crowded_lite(3_000_000), "200,001 operators"),
    "layers": (lambda: {"net.prototxt": b"layer{}\n" * 5_000_000}, "200,001 layers"),
    "messages": (lambda: {"net.prototxt": b"a{\n" * 5_000_000}, "nested at least 33 deep"),
    "blocks": (lambda: nested_paddle(5000), "nested at least 33 deep"),
    "a vast tensor": (vast_paddle_weight, "cut short"),
    "a vast blob": (vast_caffe_blob, "but 1 values"),
    "a vast filler": (lambda: fillers(1, 2**31 - 1), "far larger than its files"),
    "many fillers": (lambda: fillers(1000, 2**23), "far larger than its files"),
    "a bomb": (lambda: {"net.tgz": gzip.compress(bytes(2**24)) * 1000}, "unpacks to far more"),
    # These are sound programs, which a run may yet have the memory for.
    "a vast constant": (lambda: paddle_of(ones("c", 2**17, 2**17)), "loaded"),
    "a vast condition": (constant_as_a_condition, "loaded"),
    "doubling": (lambda: paddle_of(ones("c", 8), *[op("concat", {"X": "c c"}, {"Out": "c"}, axis=0)] * 32), "loaded"),
    "a long chain": (lambda: paddle_of(ones("c", 2**21), *[op("abs", {"X": "c"}, {"Out": "c"})] * 1000), "loaded"),
    "an outer product": (outer_product, "loaded"),
    "shared weights": (lambda: rescaled_weights(1000), "loaded"),
}
