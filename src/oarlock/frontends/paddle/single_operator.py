"""Applies one Paddle operator outside any program, for plugins."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from oarlock.errors import ModelError, UnsupportedError
from oarlock.formats.paddle_records import OperatorRecord
from oarlock.frontends.paddle.operator import OPERATORS, Operator, SubBlock
from oarlock.frontends.paddle.operators import import_all_families
from oarlock.frontends.paddle.releases import Release
from oarlock.frontends.paddle.scope import LodValue, Scope
from oarlock.ir import Value
from oarlock.ops import Emitter

import_all_families()
BUILT_IN = dict(OPERATORS)
"""The table before any user has added to it."""
MAIN_OUTPUTS = ("Out", "Output", "Y")


class _NoProgram:
    bfloat16 = frozenset[str]()
    release = Release(2006002)

    def declared_shape(self, name: str) -> tuple[int, ...]:
        return ()

    def sub_block(self, index: int) -> SubBlock:
        raise UnsupportedError("control flow needs a program around it")


def apply_operator(
    g: Emitter,
    type: str,
    inputs: Mapping[str, Sequence[Value]],
    attributes: dict[str, Any],
    outputs: Sequence[str] | None,
) -> list[Value]:
    """Returns a value for each slot in `outputs`, or else the main output. Name a slot once for each of its tensors."""
    if type not in BUILT_IN:
        raise UnsupportedError("no built-in operator has that name")
    scope = Scope(g)
    names = {slot: [f"{slot} {index}" for index in range(len(values))] for slot, values in inputs.items()}
    for slot, values in inputs.items():
        scope.own.update(zip(names[slot], map(LodValue, values), strict=True))
    for slots in [[slot] for slot in MAIN_OUTPUTS] if outputs is None else [outputs]:
        record = OperatorRecord(type, names, {}, attributes)
        for index, slot in enumerate(slots):
            record.outputs.setdefault(slot, []).append(str(index))
        operator = Operator(record, scope, _NoProgram())
        BUILT_IN[type](g, operator)
        operator.refuse_unread()
        results = [tensor.value for index in range(len(slots)) if (tensor := operator.results.get(str(index)))]
        if len(results) == len(slots):
            return results
    raise ModelError(f"it doesn't give the outputs {list(outputs or MAIN_OUTPUTS)}")
