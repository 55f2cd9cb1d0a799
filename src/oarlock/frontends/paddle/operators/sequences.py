"""Operators on LoD sequences."""

from __future__ import annotations

from oarlock import ops
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.ops import Emitter


@imports("sequence_pool")
def sequence_pool(g: Emitter, op: Operator) -> None:
    kind = op.choice("pooltype", "AVERAGE", {kind.upper(): kind for kind in ops.SEQUENCE_POOLS})
    pool = ops.SequencePool(kind, op.attribute("pad_value", 0.0))
    op.output(g.apply(pool, op.input(), op.offsets()), lod=op.lod()[:-1])


@imports("gru")
def gru(g: Emitter, op: Operator) -> None:
    x, weights = op.input("Input"), op.input("Weight")
    if bias := op.optional("Bias"):
        x = g.add(x, bias)
    # The tensor is declared [H, 3H], but holds an [H, 2H] matrix and then an [H, H] one.
    hidden = g.sizes(weights, 0, 1)
    blocks = g.reshape(weights, [3, -1])
    gates, candidate = (g.reshape(g.slice(blocks, 0, *rows), [hidden, -1]) for rows in ((0, 2), (2, 3)))
    activations = {"": "identity"} | {name: name for name in ops.CELL_ACTIVATIONS}
    cell = ops.SequenceGru(
        gate_activation=op.choice("gate_activation", "sigmoid", activations),
        activation=op.choice("activation", "tanh", activations),
        reverse=op.attribute("is_reverse", False),
        update_keeps_state=op.attribute("origin_mode", False),
    )
    op.output(g.apply(cell, x, op.offsets("Input"), gates, candidate, *op.inputs("H0")), "Hidden", op.lod("Input"))


@imports("ctc_align")
def ctc_align(g: Emitter, op: Operator) -> None:
    op.ignore("padding_value")  # It belongs to the padded form, whose input has no LoD and is refused.
    align = ops.CtcAlign(op.attribute("blank", 0), op.attribute("merge_repeated", True))
    labels, offsets = g.apply_all(align, op.input("Input"), op.offsets("Input"))
    op.output(labels, "Output", (offsets,))
