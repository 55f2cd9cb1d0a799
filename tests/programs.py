"""Writes small Paddle models by hand, for tests of files, errors and plugins."""

import struct

import numpy as np

from oarlock.formats.paddle_records import DTYPES
from oarlock.formats.program_desc import MESSAGES

LOD_TENSOR = 7
DTYPE_CODES = {dtype: code for code, dtype in DTYPES.items()}
ATTRIBUTE_FIELDS = {int: (0, "int"), float: (1, "float"), bytes: (2, "text"), bool: (6, "flag")}


def op(type, inputs, outputs, **attributes):
    """A slot holds variable names, separated by spaces."""
    message = MESSAGES["Operator"](type=type.encode())
    for slots, stated in ((message.inputs, inputs), (message.outputs, outputs)):
        for slot, names in stated.items():
            slots.add(name=slot.encode(), variables=names.encode().split(b" "))
    for name, value in attributes.items():
        kind, field = (3, "ints") if isinstance(value, list) else ATTRIBUTE_FIELDS[value.__class__]
        message.attributes.add(name=name.encode(), kind=kind, **{field: value})
    return message


def program(inputs, operators, outputs, weights=None, lod_levels=0):
    """`inputs` gives each name's dtype and shape."""
    message = MESSAGES["Program"](version={"number": 2006002})
    block = message.blocks.add()

    def declare(name, dtype, shape, persistable=False, lod_levels=0):
        tensor = {"layout": {"dtype": DTYPE_CODES[np.dtype(dtype)], "shape": shape}, "lod_levels": lod_levels}
        block.variables.add(name=name.encode(), type={"kind": LOD_TENSOR, "tensor": tensor}, persistable=persistable)

    # Real files hold the feeds last first.
    for column, (name, (dtype, shape)) in reversed(list(enumerate(inputs.items()))):
        declare(name, dtype, shape, lod_levels=lod_levels)
        block.operators.append(op("feed", {"X": "feed"}, {"Out": name}, col=column))
    for name, array in (weights or {}).items():
        declare(name, array.dtype, array.shape, persistable=True)
    block.operators.extend(operators)
    for column, name in enumerate(outputs):
        if name not in inputs and name not in (weights or {}):
            declare(name, "float32", [-1])
        block.operators.append(op("fetch", {"X": name}, {"Out": "fetch"}, col=column))
    return message.SerializeToString()


def serialised(*arrays):
    layouts = [MESSAGES["Tensor"](dtype=DTYPE_CODES[x.dtype], shape=x.shape).SerializeToString() for x in arrays]
    parts = zip(layouts, arrays, strict=True)
    return b"".join(struct.pack("<IQIi", 0, 0, 0, len(layout)) + layout + x.tobytes() for layout, x in parts)


def write_model(folder, inputs, operators, outputs, weights=None, **options):
    (folder / "net.pdmodel").write_bytes(program(inputs, operators, outputs, weights, **options))
    if weights:
        (folder / "net.pdiparams").write_bytes(serialised(*(weights[name] for name in sorted(weights))))
    return folder


PIR_TENSOR = {"#": "0.t_dtensor", "D": [{"#": "0.t_f32"}, [-1], "NCHW", [], 0]}
PIR_KINDS = {str: "0.a_str", int: "0.a_i32", float: "0.a_f32"}


def pir_operator(type, operands, results, **attributes):
    return {
        "#": type,
        "I": [{"%": id} for id in operands],
        "O": [{"%": id, "TT": PIR_TENSOR} for id in results],
        "A": [{"N": name, "AT": {"#": PIR_KINDS[value.__class__], "D": value}} for name, value in attributes.items()],
    }


def pir_program(*operators, version=4):
    """The operators read the input as %1, and leave the output in %2."""
    ops = [pir_operator("1.data", [], [1], name="x"), *operators, pir_operator("1.fetch", [2], [9], name="y", col=0)]
    regions = [{"blocks": [{"args": [], "ops": ops}]}]
    return {"base_code": {"magic": "pir", "version": version}, "program": {"regions": regions}}
