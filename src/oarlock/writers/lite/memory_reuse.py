"""Lite keeps the memory of every variable, so a variable that is no longer read is given to a later result."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from oarlock.formats.paddle_records import DTYPE_CODES, Block
from oarlock.ir import FLOAT32, INT8

_PLAIN = """conv2d depthwise_conv2d conv2d_transpose pool2d fc batch_norm softmax scale relu relu6 leaky_relu prelu
    hard_swish hard_sigmoid swish sigmoid tanh elementwise_add elementwise_mul fusion_elementwise_add_activation
    calib"""
"""Operators that write a whole result of their own, and keep no hold on their operands."""


def reuse_variables(block: Block) -> None:
    """Floats and levels are reused, each as the same, and only where plain operators write and read them."""
    plain, codes = set(_PLAIN.split()), {name: x.dtype_code for name, x in block.variables.items()}
    free: dict[int, list[str]] = {DTYPE_CODES[FLOAT32]: [], DTYPE_CODES[INT8]: []}
    candidates = {x.name for x in block.variables.values() if x.dtype_code in free and not x.persistable}
    last_reads: dict[str, int] = {}
    for index, record in enumerate(block.operators):
        last_reads |= dict.fromkeys(_names(record.inputs), index)
        if record.type not in plain:
            candidates -= {*_names(record.inputs), *_names(record.outputs)}
    candidates &= last_reads.keys()
    renamed: dict[str, str] = {}
    for index, record in enumerate(block.operators):
        for name in _names(record.outputs):
            if name in candidates and free[codes[name]]:
                renamed[name] = free[codes[name]].pop()
                del block.variables[name]
        for name in dict.fromkeys(_names(record.inputs)):
            if name in candidates and last_reads[name] == index:
                free[codes[name]].append(renamed.get(name, name))
        for slots in (record.inputs, record.outputs):
            slots.update({slot: [renamed.get(name, name) for name in names] for slot, names in slots.items()})


def _names(slots: Mapping[str, list[str]]) -> Iterable[str]:
    return (name for names in slots.values() for name in names)
