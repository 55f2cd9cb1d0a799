"""Normalisation over batches, layers, instances, groups and neighbouring channels."""

from __future__ import annotations

from oarlock import ops
from oarlock.errors import ModelError, UnsupportedError
from oarlock.frontends.onnx.halves import in_float32
from oarlock.frontends.onnx.node import Node, Results, imports
from oarlock.frontends.onnx.operands import widened
from oarlock.ir import FLOAT32, Value
from oarlock.ops import Divisor, Emitter, Layout, Window
from oarlock.ops.compositions.layers import moments


def _epsilon(node: Node) -> float:
    node.ignore("stash_type")  # Statistics have at least the precision of float32.
    return node.attribute("epsilon", 1e-5)


def _by_channel(g: Emitter, x: Value) -> Value:
    """As [batch, channels, pixels]."""
    if len(x.type.known_shape or ()) > 2:
        return g.apply(ops.Flatten(2), x)
    return g.reshape(x, [g.sizes(x, 0, 2), g.reduce("prod", g.sizes(x, 2), 0)])


def _scale_channels(g: Emitter, node: Node, x: Value) -> Value:
    return g.add(g.multiply(x, g.align(node.input(1), x, 1)), g.align(node.input(2), x, 1))


def _last_axes(x: Value, first: int) -> tuple[int, ...]:
    if first >= 0 and x.type.known_shape is None:
        raise UnsupportedError("its input's rank isn't known until the model runs")
    return tuple(
        range(x.type.axis(first), x.type.rank) if x.type.known_shape is not None else range(max(first, -32), 0)
    )


@imports("BatchNormalization")
@in_float32
def batch_normalization(g: Emitter, node: Node) -> Results:
    x, momentum, op = node.input(), node.attribute("momentum", 0.9), ops.BatchNorm(_epsilon(node))
    scale, bias, *stored = (g.cast(node.input(index), x.type.dtype) for index in range(1, 5))
    if node.attribute("training_mode", False):
        own = moments(g, g.apply(ops.Flatten(1), g.transpose(_by_channel(g, x), (1, 0, 2))))
        pairs = zip(stored, own, strict=True)
        running = (g.add(g.affine(old, momentum), g.affine(new, 1 - momentum)) for old, new in pairs)
        return g.apply(op, x, scale, bias, *own), *running
    if any(map(node.wants, range(1, node.output_count))):
        raise UnsupportedError("it was saved for training")
    if not node.attribute("spatial", True) or len(x.type.known_shape or (1, 1)) == 1:
        rows = g.reshape(x, [g.size(x), g.reduce("prod", g.sizes(x, 1), 0)])
        return g.reshape(g.apply(op, rows, *map(g.vector, (scale, bias, *stored))), g.shape(x))
    return g.apply(op, x, scale, bias, *stored)


@imports("InstanceNormalization")
@in_float32
def instance_normalization(g: Emitter, node: Node) -> Results:
    x = node.input()
    return _scale_channels(g, node, g.apply(ops.LayerNorm(_epsilon(node), 2), x))


@imports("GroupNormalization")
@in_float32
def group_normalization(g: Emitter, node: Node) -> Results:
    x, groups = node.input(), node.required("num_groups", int)
    if groups < 1:
        raise ModelError(f"num_groups must be positive, but is {groups}")
    rows = g.apply(ops.Flatten(2), g.apply(ops.Unflatten(1, (groups, -1)), _by_channel(g, x)))
    y = g.apply(ops.LayerNorm(_epsilon(node)), rows)
    if node.opset < 21:  # Then each group had one scale and one bias.
        return g.reshape(_scale_channels(g, node, y), g.shape(x))
    return _scale_channels(g, node, g.reshape(y, g.shape(x)))


@imports("LayerNormalization")
def layer_normalization(g: Emitter, node: Node) -> Results:
    given, axis, epsilon = node.input(), node.attribute("axis", -1), _epsilon(node)
    x, scale, *bias = (widened(g, value) for value in (given, node.input(1), node.optional(2)) if value)
    y = g.multiply(g.apply(ops.LayerNorm(epsilon, axis), x), scale)
    y = g.cast(g.add(y, *bias) if bias else y, given.type.dtype)
    if not node.wants(1) and not node.wants(2):
        return y
    mean = ops.Reduce("mean", _last_axes(x, axis), keep_dims=True)
    centre = g.apply(mean, x)
    spread = _root_mean_square(g, g.subtract(x, centre), mean, epsilon)
    return y, g.cast(centre, FLOAT32), g.cast(g.divide(1, spread), FLOAT32)


def _root_mean_square(g: Emitter, x: Value, mean: ops.Reduce, epsilon: float) -> Value:
    return g.elementwise("sqrt", g.affine(g.apply(mean, g.multiply(x, x)), 1, epsilon))


@imports("RMSNormalization")
def rms_normalization(g: Emitter, node: Node) -> Results:
    x, scale = widened(g, node.input(0)), node.input(1)
    mean = ops.Reduce("mean", _last_axes(x, node.attribute("axis", -1)), keep_dims=True)
    y = g.divide(x, _root_mean_square(g, x, mean, _epsilon(node)))
    return g.cast(g.multiply(y, g.cast(scale, x.type.dtype)), scale.type.dtype)


@imports("MeanVarianceNormalization")
@in_float32
def mean_variance_normalization(g: Emitter, node: Node) -> Results:
    x, mean = node.input(), ops.Reduce("mean", node.ints("axes", (0, 2, 3)) or None, keep_dims=True)
    centred = g.subtract(x, g.apply(mean, x))
    return g.divide(centred, g.add(_root_mean_square(g, centred, mean, 0), node.attribute("epsilon", 1e-9)))


@imports("LpNormalization")
@in_float32
def lp_normalization(g: Emitter, node: Node) -> Results:
    x, axis, order = node.input(), node.attribute("axis", -1), node.attribute("p", 2)
    if order not in (1, 2):
        raise ModelError(f"p must be 1 or 2, but is {order}")
    norm = g.reduce("sum", g.elementwise("abs", x) if order == 1 else g.multiply(x, x), axis, keep_dims=True)
    return g.where(g.equal(norm, 0), 0, g.divide(x, norm if order == 1 else g.elementwise("sqrt", norm)))


@imports("LRN")
@in_float32
def lrn(g: Emitter, node: Node) -> Results:
    given, size = node.input(), node.required("size", int)
    x = given if len(given.type.known_shape or ()) == 4 else g.unsqueeze(_by_channel(g, given), 3)
    # Read as if they came last, the channels are an axis of the image, along which a window can slide.
    window = Window((size, 1), (1, 1), (1, 1), ((size - 1) // 2, 0), (size // 2, 0))
    energy = g.apply(ops.Pool("mean", window, Divisor.WINDOW, layout=Layout.CHANNELS_LAST), g.multiply(x, x))
    base = g.affine(energy, node.attribute("alpha", 1e-4), node.attribute("bias", 1.0))
    y = g.multiply(x, g.elementwise("exp", g.multiply(g.elementwise("log", base), -node.attribute("beta", 0.75))))
    return y if x is given else g.reshape(y, g.shape(given))
