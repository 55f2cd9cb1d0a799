"""The translator for Paddle Inference: it keeps LoD, and works around that runtime's bugs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from oarlock import ops
from oarlock.frontends import ImportedModel
from oarlock.ir import FLOAT32, FLOAT64, Array, Graph, Node, Op, Origin, RegionOp, TensorType, Value, all_known
from oarlock.ops.rules import Rules
from oarlock.writers.common import Refusals
from oarlock.writers.common.ports import port_values
from oarlock.writers.common.quantized_form import in_quantized_form
from oarlock.writers.paddle.calls import Call
from oarlock.writers.paddle.lod import offsets_of, with_lod
from oarlock.writers.paddle.translator import Translator

FORMAT = "Paddle"
_SIZED_BY_DATA = ("where_index", "multiclass_nms3")
_FUSING = ("elementwise_add", "elementwise_sub", "elementwise_mul", "matmul_v2", "conv2d", "depthwise_conv2d")
_FUSED_ACTIVATIONS = {
    *("abs", "clip", "gelu", "hard_sigmoid", "hard_swish", "leaky_relu"),
    *("relu", "relu6", "sigmoid", "sqrt", "swish", "tanh"),
}

WORKAROUNDS: Rules[type[Op]] = Rules()
"""They are tried before the ordinary rules."""


def translate(model: ImportedModel) -> Graph:
    """A graph of `Call`s, with one value for each port. Raises `UnsupportedError` with every layer that is left."""
    t, refusals = InferenceTranslator(from_paddle=model.format.startswith("Paddle")), Refusals(FORMAT)
    inputs, operands = [], []
    for port, x, _ in port_values(model.inputs, model.graph.inputs):
        t.origin = Origin("input", port.name)
        if x.type.known_shape is None:
            refusals.add(t.origin, "the model doesn't state its rank: give its shape")
        inputs.append(t.input(x.type, port.name))
        if 0 in port.shape:
            t.from_data.add(inputs[-1])
        operands += [inputs[-1], *offsets_of(t, port, inputs[-1])]
    for kind, ports in (("input", model.inputs), ("output", model.outputs)):
        for port in (port for port in ports if port.dtype == np.int16):
            refusals.add(Origin(kind, port.name), "Paddle Inference neither takes nor gives int16")
    refusals.raise_any()
    outputs = []
    for port, x, lod in port_values(model.outputs, t.inline(in_quantized_form(model.graph), operands)):
        t.origin = Origin("output", port.name)
        outputs.append(with_lod(t, x, lod))
    return t.accepted(t.calls(inputs, outputs), FORMAT)


class InferenceTranslator(Translator):
    keeps_levels = True

    def __init__(self, from_paddle: bool) -> None:
        super().__init__()
        self.from_paddle = from_paddle
        """Whether the source is Paddle's own, and so can't count on more than Paddle's operators do."""
        self.from_data: set[Value] = set()
        """What is computed from a tensor that may have no items."""

    def may_be_empty(self, x: Value) -> bool:
        """Whether `x` is empty, or has a size that depends on data, such as the number of boxes that were found."""
        shape = x.type.known_shape
        return shape is not None and (0 in shape or (x in self.from_data and not all_known(shape)))

    def in_doubles(self, op: Op, x: Value, *others: Value, count: int | None = None) -> Value | None:
        """The result, computed with float64 in place of float32 in the first `count` operands, or in all."""
        if x.type.dtype != FLOAT32:
            return None
        operands = [x, *others]
        operands[:count] = [self.cast(y, FLOAT64) if y.type.dtype == FLOAT32 else y for y in operands[:count]]
        return self.cast(self.apply(op, *operands), self.result.type.dtype)

    def add_node(self, op: Op, operands: Sequence[Value], types: Sequence[TensorType]) -> tuple[Value, ...]:
        if isinstance(op, Call) and op.type in _FUSED_ACTIVATIONS and self._invites_fusion(operands[0]):
            operands = self.call_all("assign", {"X": operands[0]}, {"Out": operands[0].type})
        if (
            isinstance(op, Call)
            and op.type == "concat"
            and op.attributes["axis"] == 1
            and operands[0].constant is not None
        ):
            # One of Paddle's passes crashes in looking for what computes the first part, but only on this axis.
            op = replace(op, attributes={"axis": 1 - operands[0].type.rank})
        results = super().add_node(op, operands, types)
        if (isinstance(op, Call) and op.type in _SIZED_BY_DATA) or not self.from_data.isdisjoint(operands):
            self.from_data.update(results)
        return results

    def _invites_fusion(self, x: Value) -> bool:
        """Paddle merges an activation into the operator before it, and then fails if oneDNN lacks the dtype."""
        node = self._computed(x).producer
        return x.type.dtype != FLOAT32 and bool(node and isinstance(node.op, Call) and node.op.type in _FUSING)

    def apply_rules(self, node: Node) -> tuple[Value, ...] | None:
        if not isinstance(node.op, RegionOp) and node.outputs and all(map(_is_surely_empty, node.outputs)):
            return tuple(self.constant(np.empty(x.type.shape), x.type.dtype) for x in node.outputs)
        sized_by = node.inputs[:1] if isinstance(node.op, ops.ScatterAt) else node.inputs
        if _may_give_nothing(node) or not self.from_data.isdisjoint(sized_by):
            self.from_data.update(node.outputs)
        made = WORKAROUNDS.rewrite(self, node.op, node.inputs)
        return super().apply_rules(node) if made is None else made


def _is_surely_empty(x: Value) -> bool:
    shape = x.type.known_shape or ()
    return 0 in shape and all_known(shape) and not x.type.element


def _may_give_nothing(node: Node) -> bool:
    if isinstance(node.op, ops.NonZero | ops.Detect | ops.Repeat):
        return True
    if type(node.op) is ops.Slice and all(bound.constant is not None for bound in node.inputs[1:]):
        starts, ends, *given = (np.ravel(cast("Array", bound.constant)) for bound in node.inputs[1:])
        steps = np.array(given[0] if given else node.op.steps or 1)
        if (((starts < 0) == (ends < 0)) & np.where(steps > 0, ends <= starts, starts <= ends)).any():
            return True
    return any(0 in (result.type.known_shape or ()) for result in node.outputs)
