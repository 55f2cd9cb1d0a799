"""Lite gives a tensor array a new name wherever it is written to. All those names stand for one array."""

from __future__ import annotations

import re
from dataclasses import replace

from oarlock.formats.paddle_records import Block, Program, VariableKind

_SUFFIX = re.compile(r"__Mangled_\d+$")


def merge_array_names(program: Program) -> Program:
    variables = [variable for block in program.blocks for variable in block.variables.values()]
    merged = {array.name: _SUFFIX.sub("", array.name) for array in variables if array.kind is VariableKind.TENSOR_ARRAY}

    def renamed(slots: dict[str, list[str]]) -> dict[str, list[str]]:
        return {slot: [merged.get(name, name) for name in names] for slot, names in slots.items()}

    blocks, declared = [], set()
    for block in program.blocks:
        # Every block that uses an array declares it, but only the outermost creates it.
        own = {merged.get(name, name): x for name, x in block.variables.items() if merged.get(name) not in declared}
        declared |= own.keys()
        records = [replace(op, inputs=renamed(op.inputs), outputs=renamed(op.outputs)) for op in block.operators]
        blocks.append(Block({name: replace(variable, name=name) for name, variable in own.items()}, records))
    return replace(program, blocks=blocks)
