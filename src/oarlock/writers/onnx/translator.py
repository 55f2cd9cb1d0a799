"""Applies the rules, until nothing is left but ONNX's own operators."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from oarlock import ops
from oarlock.ir import BOOL, Node, Op, TensorType, Value
from oarlock.writers.common import InexpressibleError
from oarlock.writers.common.lowering import Lowering
from oarlock.writers.common.registry import Decomposition, as_results
from oarlock.writers.onnx.calls import Call
from oarlock.writers.onnx.composer import Composer
from oarlock.writers.onnx.dtypes import working_dtype

R = TypeVar("R", bound=Decomposition)

_RULES: dict[type[Op], list[Decomposition]] = defaultdict(list)


def translates(*kinds: type[Op]) -> Callable[[R], R]:
    """Registers a rule. One that gives None leaves the node to the next, and at last to the common decompositions."""

    def register(rule: R) -> R:
        for kind in kinds:
            _RULES[kind].append(rule)
        return rule

    return register


class Translator(Lowering, Composer):
    def __init__(self, opset: int, ranks_vary: bool) -> None:
        super().__init__(self._is_onnx)
        self.opset = opset
        self.ranks_vary = ranks_vary
        """Whether the rank of one of the model's outputs depends on its inputs."""

    def needs_opset(self, least: int) -> None:
        if self.opset < least:
            raise InexpressibleError(f"it needs opset {least} or later")

    def lacking(self, reason: str, like: Value) -> Value:
        """Stands for a result that can't be computed. The layer is refused only if something reads it."""
        return self.apply(_Lacking(reason), like)

    def translate(self, node: Node) -> tuple[Value, ...] | None:
        if change := working_dtype(node):
            own, working = change
            operands = (self.cast(x, working) if x.type.dtype == own else x for x in node.inputs)
            results = zip(self.apply_all(node.op, *operands), node.outputs, strict=True)
            return tuple(self.cast(result, wanted.type.dtype) for result, wanted in results)
        for rule in _RULES[type(node.op)]:
            if (made := as_results(rule(self, node.op, *node.inputs))) is not None:
                return made
        return None

    def _is_onnx(self, node: Node) -> bool:
        if isinstance(node.op, _Lacking):
            raise InexpressibleError(node.op.reason)
        if isinstance(node.op, ops.If):
            return len(node.op.regions) == 2 and _is_truth(node.inputs[0])
        if isinstance(node.op, ops.While):
            return _is_truth(node.op.regions[0].outputs[0])
        if any(value.type.element for value in node.outputs):
            self.needs_opset(14)  # Before that, branches and loops can't hand on a sequence.
        return isinstance(node.op, Call)


@dataclass(frozen=True)
class _Lacking(Op):
    reason: str

    def infer(self, like: TensorType) -> TensorType:
        return like


def _is_truth(condition: Value) -> bool:
    return condition.type.dtype == BOOL and condition.type.known_shape == ()
