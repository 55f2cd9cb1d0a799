"""Normalisation over batches, layers, instances, groups and neighbouring channels."""

from __future__ import annotations

from oarlock import ops
from oarlock.errors import ModelError
from oarlock.frontends.paddle import releases
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.ir import Value
from oarlock.ops import Divisor, Emitter, Layout, Window
from oarlock.ops.compositions.layers import moments


def _scale_channels(g: Emitter, op: Operator, x: Value, axis: int) -> Value:
    """Applies the inputs Scale and Bias, where they are given."""
    for function, vector in (("multiply", op.optional("Scale")), ("add", op.optional("Bias"))):
        if vector:
            x = g.elementwise(function, x, g.align(vector, x, axis))
    return x


@imports("batch_norm")
@imports("sync_batch_norm", confirmed=False)
def batch_norm(g: Emitter, op: Operator) -> None:
    op.ignore("momentum", "MomentumTensor")
    x, axis = op.input(), op.channel_axis("data_layout")
    mean, variance = op.input("Mean"), op.input("Variance")
    testing, trainable = op.attribute("is_test", True), op.attribute("trainable_statistics", False)
    if not op.attribute("use_global_stats", False) and (trainable or not testing):
        by_channel = g.transpose(_by_image_and_channel(g, x, axis), (1, 0, 2))
        mean, variance = moments(g, g.apply(ops.Flatten(1), by_channel))
    scale, bias = (
        op.optional(slot) or g.expand(g.number(neutral, x.type.dtype), g.shape(op.input("Mean")))
        for slot, neutral in (("Scale", 1), ("Bias", 0))
    )
    normalise = ops.BatchNorm(op.attribute("epsilon", 1e-5), axis)
    op.output(g.apply(normalise, x, scale, bias, mean, variance), "Y", op.lod())


def _by_image_and_channel(g: Emitter, x: Value, channel_axis: int) -> Value:
    """As [batch, channels, pixels]."""
    if channel_axis == 1:
        return g.reshape(x, [g.sizes(x, 0, 2), -1])
    return g.transpose(g.reshape(x, [g.sizes(x, 0, 1), -1, g.sizes(x, -1)]), (0, 2, 1))


@imports("layer_norm")
def layer_norm(g: Emitter, op: Operator) -> None:
    x, axis = op.input(), op.attribute("begin_norm_axis", 1)
    y = g.apply(ops.LayerNorm(op.attribute("epsilon", 1e-5), axis), x)
    for function, vector in (("multiply", op.optional("Scale")), ("add", op.optional("Bias"))):
        if vector:
            is_last = x.type.known_shape is not None and x.type.axis(axis) == x.type.rank - 1
            y = g.elementwise(function, y, vector if is_last else g.reshape(vector, [g.sizes(x, axis)]))
    op.output(y, "Y", op.lod())
    for slot, moment in zip(("Mean", "Variance"), moments(g, g.apply(ops.Flatten(axis), x)), strict=True):
        op.output(moment if op.since(releases.SHAPED_MOMENTS) else g.reshape(moment, [-1]), slot)


@imports("instance_norm")
def instance_norm(g: Emitter, op: Operator) -> None:
    x, epsilon = op.input(), op.attribute("epsilon", 1e-5)
    rows = _by_image_and_channel(g, x, 1)
    y = g.reshape(g.apply(ops.LayerNorm(epsilon), rows), g.shape(x))
    op.output(_scale_channels(g, op, y, 1), "Y", op.lod())
    mean, variance = moments(g, g.apply(ops.Flatten(0, 1), rows))
    op.output(mean, "SavedMean")
    op.output(g.divide(1, g.elementwise("sqrt", g.add(variance, epsilon))), "SavedVariance")


@imports("group_norm")
def group_norm(g: Emitter, op: Operator) -> None:
    x, axis, groups = op.input(), op.channel_axis("data_layout"), op.attribute("groups", 1)
    if groups < 1:
        raise ModelError(f"groups must be positive, but is {groups}")
    images = _by_image_and_channel(g, x, axis)
    rows = g.apply(ops.Flatten(2), g.apply(ops.Unflatten(1, (groups, -1)), images))
    y = g.apply(ops.LayerNorm(op.attribute("epsilon", 1e-5)), rows)
    if axis != 1:
        y = g.transpose(g.reshape(y, g.shape(images)), (0, 2, 1))
    op.output(_scale_channels(g, op, g.reshape(y, g.shape(x)), axis), "Y", op.lod())
    for slot, moment in zip(("Mean", "Variance"), moments(g, rows), strict=True):
        op.output(moment, slot)


@imports("affine_channel")
def affine_channel(g: Emitter, op: Operator) -> None:
    # Unlike every other operator, this one reads its default layout as channels last.
    axis = op.choice("data_layout", "AnyLayout", {"NCHW": 1, "NHWC": -1, "AnyLayout": -1})
    op.output(_scale_channels(g, op, op.input(), axis), lod=op.lod())


@imports("lrn")
def lrn(g: Emitter, op: Operator) -> None:
    op.choice("norm_region", "AcrossChannels", {"AcrossChannels": None})
    x, size = op.input(), op.attribute("n", 5)
    if size % 2 == 0:
        raise ModelError(f"n must be odd, but is {size}")
    # Read in the opposite layout, the channels are an axis of the image, along which a window can slide.
    sizes, layout = ((size, 1), Layout.CHANNELS_LAST) if op.channel_axis() == 1 else ((1, size), Layout.CHANNELS_FIRST)
    padding = tuple(size // 2 for size in sizes)
    around = ops.Pool("mean", Window(sizes, (1, 1), (1, 1), padding, padding), Divisor.WINDOW, layout=layout)
    energy = g.multiply(g.apply(around, g.multiply(x, x)), size * op.attribute("alpha", 1e-4))
    base = g.add(energy, op.attribute("k", 2.0))
    factor = g.elementwise("exp", g.multiply(g.elementwise("log", base), -op.attribute("beta", 0.75)))
    op.output(g.multiply(x, factor), lod=op.lod())
    op.output(base, "MidOut")
