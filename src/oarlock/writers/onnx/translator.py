"""Applies the rules, until nothing is left but ONNX's own operators."""

from __future__ import annotations

from typing import Any

from oarlock import ops
from oarlock.ir import BOOL, DType, Node, Op, Shape, TensorType, Value
from oarlock.ops.rules import InexpressibleError, Rules
from oarlock.writers.common.legalizer import Legalizer
from oarlock.writers.onnx.calls import Call, call_all
from oarlock.writers.onnx.dtypes import working_dtype

RULES: Rules[type[Op]] = Rules()
"""They emit ONNX's operators, or other core ones. A node that none of them rewrites is decomposed."""


class Translator(Legalizer):
    keeps_levels = True

    def __init__(self, opset: int, ranks_vary: bool) -> None:
        super().__init__(self._is_onnx)
        self.opset = opset
        self.ranks_vary = ranks_vary
        """Whether the rank of one of the model's outputs depends on its inputs."""
        self._functions: dict[Value, Node] = {}

    def untranslated(self, value: Value) -> Value:
        """The result of the core function that a call was made for, so that patterns can match it."""
        return self._functions[value].outputs[0] if value in self._functions else value

    def needs_opset(self, least: int) -> None:
        if self.opset < least:
            raise InexpressibleError(f"it needs opset {least} or later")

    def call(
        self, kind: str, x: Value, *others: Value | None, dtype: DType | None = None, shape: Shape | None = None,
        **attributes: Any,
    ) -> Value:  # fmt: skip
        """An operator with one result, by default of the first input's dtype. A rule's last call needs no `shape`."""
        type = TensorType(x.type.dtype if dtype is None else dtype, shape)
        return call_all(self, kind, [type], x, *others, **attributes)[0]

    def translate(self, node: Node) -> tuple[Value, ...] | None:
        if change := working_dtype(node):
            own, working = change
            operands = (self.cast(x, working) if x.type.dtype == own else x for x in node.inputs)
            results = zip(self.apply_all(node.op, *operands), node.outputs, strict=True)
            return tuple(self.cast(result, wanted.type.dtype) for result, wanted in results)
        made = RULES.rewrite(self, node.op, node.inputs)
        made = super().translate(node) if made is None else made
        if made and isinstance(node.op, ops.Elementwise | ops.Quantize) and made[0] not in node.inputs:
            self._functions[made[0]] = node
        return made

    def _is_onnx(self, node: Node) -> bool:
        if isinstance(node.op, ops.If):
            return len(node.op.regions) == 2 and _is_truth(node.inputs[0])
        if isinstance(node.op, ops.While):
            return _is_truth(node.op.regions[0].outputs[0])
        if any(value.type.element for value in node.outputs):
            self.needs_opset(14)  # Before that, branches and loops can't hand on a sequence.
        return isinstance(node.op, Call)


def _is_truth(condition: Value) -> bool:
    return condition.type.dtype == BOOL and condition.type.known_shape == ()
