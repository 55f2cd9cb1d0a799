"""Batch and layer normalisation."""

from __future__ import annotations

from oarlock import ops
from oarlock.errors import UnsupportedError
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.ops import Emitter


@imports("batch_norm", "sync_batch_norm")
def batch_norm(g: Emitter, op: Operator) -> None:
    op.ignore("momentum", "MomentumTensor")
    testing, trainable = op.attribute("is_test", True), op.attribute("trainable_statistics", False)
    if not op.attribute("use_global_stats", False) and (trainable or not testing):
        raise UnsupportedError("it was saved for training, and would use each batch's own statistics")
    statistics = map(op.input, ("Scale", "Bias", "Mean", "Variance"))
    normalise = ops.BatchNorm(op.attribute("epsilon", 1e-5), op.channel_axis("data_layout"))
    op.output(g.apply(normalise, op.input(), *statistics), "Y", op.lod())


@imports("layer_norm")
def layer_norm(g: Emitter, op: Operator) -> None:
    x, axis = op.input(), op.attribute("begin_norm_axis", 1)
    y = g.apply(ops.LayerNorm(op.attribute("epsilon", 1e-5), axis), x)
    for function, vector in (("multiply", op.optional("Scale")), ("add", op.optional("Bias"))):
        if vector:
            is_last = x.type.known_shape is not None and x.type.axis(axis) == x.type.rank - 1
            y = g.elementwise(function, y, vector if is_last else g.reshape(vector, [g.sizes(x, axis)]))
    op.output(y, "Y", op.lod())
