"""Seeded random graphs, made of blocks that each bait a rewrite, a layout or a choice of kernel.

Channel counts and epilogues come from small pools, so that graphs share their compiled kernels.
"""

import functools
import math

import numpy as np
from graphs import floats

from oarlock import ops
from oarlock.ir import BOOL, FLOAT32, FLOAT64, INT64, UNKNOWN, Graph, Op, TensorType, Value, enclose

CHANNEL_COUNTS = (6, 16, 16, 40)
POINTWISE = ops.Window((1, 1), (1, 1), (1, 1), (0, 0), (0, 0))
HALVING = ops.Window((2, 2), (2, 2), (1, 1), (0, 0), (0, 0))
WIDE = ops.Window((3, 15), (1, 1), (1, 1), (1, 7), (1, 7))
GLOBAL_MEAN = ops.AdaptivePool("mean", (1, 1))


class Layers:
    """Adds layers with random weights to a graph."""

    def __init__(self, g, random, channels):
        self.g, self.random, self.channels = g, random, channels

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def constant(self, *shape):
        return self.g.constant(floats(self.random, *shape))

    def filter(self, *shape):
        return self.g.constant(floats(self.random, *shape) / math.sqrt(math.prod(shape[1:]) / 2))

    def conv(self, x, size=1, groups=1, *, inputs=None, outputs=None, stride=1, dilation=1, kind=ops.Conv):
        padding = (size // 2 * dilation,) * 2
        window = ops.Window((size, size), (stride, stride), (dilation, dilation), padding, padding)
        weights = self.filter(outputs or self.channels, (inputs or self.channels) // groups, size, size)
        return self.g.apply(kind(window, groups), x, weights)

    def levels(self, *shape, axis=0):
        """Quantised weights. Their steps are powers of two, so that products of levels are exact in float32 too."""
        steps = 2.0 ** self.random.integers(-9, -7, shape[axis]).reshape(-1, *[1] * (len(shape) - axis - 1))
        steps /= 2 ** round(math.log(math.prod(shape) / shape[axis], 4) - 1)
        levels = self.random.integers(-128, 128, shape, np.int8)
        return self.g.apply(ops.Dequantize(), self.g.constant(levels), self.g.constant(steps, FLOAT32))

    def on_levels(self, x, size=1, groups=1, *, inputs=None, kind=ops.Conv):
        window = ops.Window((size, size), (1, 1), (1, 1), (size // 2,) * 2, (size // 2,) * 2)
        shape = self.channels, (inputs or self.channels) // groups, size, size
        return self.g.apply(kind(window, groups), x, self.levels(*shape, axis=int(kind is ops.ConvTranspose)))

    def quantized(self, x, shape=()):
        steps, quantize = 2.0 ** self.random.integers(-7, -4, shape), ops.Quantize(-127, 127, self.pick(True, False))
        levels = self.g.apply(quantize, x, self.g.constant(1 / steps, FLOAT32))
        return self.g.apply(ops.Dequantize(), levels, self.g.constant(steps, FLOAT32))

    def batch_norm(self, x):
        statistics = (self.g.constant(floats(self.random, self.channels) / 2 + 1) for _ in range(4))
        return self.g.apply(ops.BatchNorm(1e-3), x, *statistics)

    def bias(self, x):
        return self.g.add(x, self.constant(self.channels, 1, 1))

    def widened(self, x):
        return self.bias(self.conv(self.g.slice(x, 1, 0, 2), inputs=2))

    def shuffled(self, x, groups):
        grouped = self.g.apply(ops.Unflatten(1, (groups, -1)), x)
        return self.g.apply(ops.Flatten(1, 2), self.g.transpose(grouped, [0, 2, 1, 3, 4]))

    def resized(self, x, method, like):
        return self.g.apply(ops.Resize(method, ops.Alignment.EDGES), x, self.g.sizes(like, 2))

    def epilogue(self, y, other):
        g = self.g
        return self.pick(
            lambda: y,
            lambda: g.relu(self.bias(y)),
            lambda: g.relu(self.batch_norm(y)),
            lambda: g.relu(g.add(self.batch_norm(y), other)),
            lambda: g.multiply(y, g.elementwise("sigmoid", y)),
        )()


def native_blocks(make, x, other):
    """Each keeps the shape [N, channels, H, W], and has kernels for all that it does."""
    g, channels, pick, conv = make.g, make.channels, make.pick, make.conv

    def finished(y):
        return make.epilogue(y, other)

    def constant():
        return make.constant(*pick((), (1,), (channels, 1, 1), (1, channels, 1, 1)))

    def doubled(image, method):
        return g.apply(ops.Resize(method, ops.Alignment.ORIGIN), image, g.constant([2, 2], "f4"))

    def tiled(groups):
        y = g.apply(ops.ConvTranspose(HALVING, groups), x, make.filter(channels, channels // groups, 2, 2))
        return pick(lambda: g.relu(make.batch_norm(y)), lambda: g.add(y, g.apply(GLOBAL_MEAN, other)), lambda: y)()

    def wide():
        y = conv(g.relu(conv(x, outputs=176)), 3, inputs=176, outputs=176)
        return conv(g.relu(y), inputs=176)

    def across_channels(function):
        return g.transpose(function(g.transpose(x, [0, 2, 3, 1])), [0, 3, 1, 2])

    def weighed_channels():
        return g.apply(ops.MatMul(), g.transpose(other, [0, 2, 3, 1]), g.multiply(make.constant(channels), 0.2))

    def attention(rows):
        shares = g.apply(ops.Softmax(-1), g.multiply(g.apply(ops.MatMul(), rows, g.transpose(rows, [0, 1, 3, 2])), 0.1))
        return g.relu(g.apply(ops.MatMul(), shares, rows))

    def masked_attention():
        """The lines of each channel are the tokens of a head, and three projections lie in one tensor."""
        joined = g.concat(0, *(g.unsqueeze(g.elementwise("tanh", y), 0) for y in (x, other, g.relu(x))))
        joined = g.transpose(g.apply(ops.ExpectSize(0, 3), joined), [0, 1, 3, 2, 4])
        queries, keys = g.multiply(g.take(joined, 0), 0.3), g.apply(ops.Squeeze((0,)), g.slice(joined, 0, 1, 2))
        scores = g.apply(ops.MatMul(), queries, g.transpose(keys, [0, 1, 3, 2]))
        zeros = g.expand(g.number(0, FLOAT32), g.shape(scores))
        kept = g.cast(g.add(g.cast(g.constant(make.random.random(channels) < 0.8), FLOAT32), zeros), BOOL)
        masked = g.where(kept, g.add(scores, g.cast(kept, FLOAT32)), -30)
        shares = g.multiply(g.apply(ops.Softmax(3), g.add(masked, g.cast(g.size(masked, 3), FLOAT32))), 0.9)
        return g.transpose(g.apply(ops.MatMul(), shares, g.take(joined, pick(2, -1))), [0, 2, 1, 3])

    def almost_attention():
        """The shares are read twice, or are taken along another axis, or are of no product."""
        rows = g.elementwise("tanh", x)
        scores = g.apply(ops.MatMul(), rows, g.transpose(rows, [0, 1, 3, 2]))
        shares = [
            g.apply(ops.Softmax(axis), y) for axis, y in ((3, scores), (2, scores), (3, g.slice(scores, 0, 0, 9)))
        ]
        shares.append(
            g.apply(ops.MatMul(), square := g.apply(ops.Softmax(3), g.apply(ops.MatMul(), *shares[:2])), square)
        )
        return g.apply(ops.MatMul(), g.add(*(g.apply(ops.MatMul(), y, shares[3]) for y in shares[::2])), rows)

    def regrouped_attention():
        """Heads and images share an axis, but for where the mask is added."""
        rows = g.apply(ops.Flatten(0, 1), g.elementwise("tanh", x))
        scores = g.multiply(g.apply(ops.MatMul(), rows, g.transpose(rows, [0, 2, 1])), 0.2)
        masked = g.add(g.apply(ops.Unflatten(0, (-1, channels)), scores), make.constant(1, channels, 1, 1))
        shares = g.reshape(g.apply(ops.Softmax(-1), g.as_rows(masked)), g.shape(scores))
        return g.reshape(g.apply(ops.MatMul(), shares, rows), g.shape(x))

    def regrouped_attention_of_fixed_sizes():
        means = g.apply(ops.Reduce("mean", (0,)), g.apply(ops.Flatten(1), g.apply(GLOBAL_MEAN, conv(x))))
        rows = g.reshape(g.elementwise("tanh", means), [2, -1])
        scores = g.reshape(g.apply(ops.MatMul(), rows, g.transpose(rows, [1, 0])), pick([1, 2, 2], [4]))
        mixed = g.apply(ops.MatMul(), g.reshape(g.apply(ops.Softmax(-1), scores), [2, 2]), rows)
        return g.add(x, g.reshape(mixed, [-1, 1, 1]))

    def attention_to_columns():
        keys = g.elementwise("tanh", other)
        shares = g.apply(
            ops.Softmax(-1), g.apply(ops.MatMul(), g.transpose(g.elementwise("tanh", x), [0, 1, 3, 2]), keys)
        )
        return g.transpose(g.apply(ops.MatMul(), shares, g.transpose(other, [0, 1, 3, 2])), [0, 1, 3, 2])

    def padded(widths):
        y = g.apply(ops.Pad(), x, widths, g.integers([0] * 4), g.number(1, FLOAT32))
        return g.slice(g.slice(y, 1, 0, -1), 2, 1, -1)

    def regrouped():
        means = g.apply(ops.Reduce("mean", (0,)), g.apply(ops.Flatten(1), g.apply(GLOBAL_MEAN, conv(x))))
        shares = g.reshape(g.apply(ops.Softmax(-1), g.reshape(means, [2, -1])), [channels])
        return g.add(x, g.reshape(g.reshape(g.reshape(shares, [1, -1]), [1, channels]), [-1, 1, 1]))

    def sampled():
        grid = g.transpose(g.elementwise("tanh", g.slice(other, 1, 0, 2)), [0, 2, 3, 1])
        return finished(g.apply(ops.Sample("linear", ops.Alignment.CORNERS), g.elementwise("tanh", x), grid))

    def filtered_by_itself():
        means = g.apply(ops.Reduce("mean", (0,), keep_dims=True), g.apply(GLOBAL_MEAN, g.elementwise("tanh", other)))
        filters = g.multiply(make.filter(channels, channels, 1, 1), means)
        return g.apply(ops.Conv(POINTWISE), x, filters)

    def fixed_tiles():
        means = g.apply(ops.Reduce("mean", (0,), keep_dims=True), g.apply(GLOBAL_MEAN, x))
        tiles = g.apply(ops.ConvTranspose(HALVING), means, make.filter(channels, channels, 2, 2))
        return g.add(x, g.apply(GLOBAL_MEAN, g.add(tiles, make.constant(1, channels, 2, 2))))

    def small_tiles():
        y = g.add(g.apply(ops.ConvTranspose(HALVING), x, make.filter(channels, 2, 2, 2)), make.constant(2, 1, 1))
        return conv(g.apply(ops.Pool("max", HALVING), y), inputs=2)

    def signals():
        """As Paddle spells 1-D layers."""
        y, line = g.apply(ops.Flatten(2), x), ops.Window((1, 3), (1, 1), (1, 1), (0, 1), (0, 1))
        widths, groups = g.integers([0, 0, 1, 0, 0]), pick(1, channels)

        def around(layer, signal, *axes):
            return g.apply(ops.Squeeze(axes), layer(g.unsqueeze(signal, *axes)))

        def filtered(op, image):
            return make.bias(g.apply(op, image, make.filter(channels, channels // groups, 1, 3)))

        for kind in (ops.Conv, ops.ConvTranspose):
            y = around(functools.partial(filtered, kind(line, groups)), g.relu(y), 2)
        y = around(lambda z: g.apply(ops.Pad(), z, widths, widths, g.number(0, FLOAT32)), y, 3, 4)
        y = around(lambda z: g.apply(ops.Pool("max", ops.Window((3, 1), (1, 1), (1, 1), (0, 0), (0, 0))), z), y, 3)
        y = g.add(y, around(lambda z: g.apply(GLOBAL_MEAN, z), y, 2))
        return g.reshape(y, g.shape(x))

    def signals_that_stay_images():
        y, tall = g.unsqueeze(g.apply(ops.Flatten(2), x), 2), ops.Window((1, 1), (2, 1), (1, 1), (0, 0), (0, 0))
        doubling = ops.ConvTranspose(tall, extra=(1, 0))
        images = (
            conv(y, 3),
            g.add(y, y),
            doubled(y, "nearest"),
            g.apply(doubling, y, make.filter(channels, channels, 1, 1)),
        )
        return g.add(x, g.multiply(functools.reduce(g.add, (g.apply(GLOBAL_MEAN, image) for image in images)), 0.25))

    def volumes():
        window, groups = ops.Window((3,) * 3, *[(1,) * 3] * 4), pick(1, 1, channels)
        y = g.concat(2, g.unsqueeze(x, 2), g.unsqueeze(other, 2))
        y = g.apply(
            pick(ops.Conv, ops.ConvTranspose)(window, groups), y, make.filter(channels, channels // groups, 3, 3, 3)
        )
        return g.reduce("mean", g.apply(ops.Pool("max", window), g.relu(make.batch_norm(y))), 2)

    def spelt_out_layer_norm(y):
        """Or nearly: the mean may be another tensor's, or the variance of something else."""
        centred = g.subtract(y, g.reduce("mean", pick(y, y, g.relu(y)), -1, keep_dims=True))
        squares = pick(g.multiply(centred, centred), g.multiply(centred, centred), g.elementwise("abs", centred))
        deviation = g.elementwise("sqrt", g.add(g.reduce("mean", squares, 3, keep_dims=True), 0.1))
        return pick(g.divide(centred, deviation), g.multiply(centred, g.divide(1, deviation)))

    def spelt_out_gelu():
        gate = g.add(g.elementwise(pick("erf", "tanh"), g.multiply(x, 0.7)), pick(1, 1, 2))
        return pick(g.multiply(g.multiply(x, gate), 0.5), g.multiply(g.multiply(x, 0.5), gate))

    def exported_shapes():
        y = g.slice(g.apply(ops.ExpectSize(1, channels), x), 2, 0, ops.TO_THE_END)
        merged = g.apply(ops.Reshape(), y, g.concat(0, g.sizes(y, 0, 2), g.integers([-1])))
        same = g.apply(ops.Reshape(), merged, g.integers([g.size(merged), -1, g.size(merged, 2)]))
        wanted = g.integers([g.size(y), -1, -1, g.size(y, 3)])
        shape = g.where(g.equal(wanted, g.integers([-1] * 4)), g.integers([1] * 4), wanted)
        return g.add(g.reshape(same, g.shape(x)), g.expand(make.constant(channels, 1, 1), shape))

    def attention_as_pytorch_exports_it():
        rows = g.elementwise("tanh", x)
        last_two = g.size(rows, 2), g.size(rows, 3)
        merged = g.transpose(g.apply(ops.Reshape(), rows, g.integers([-1, *last_two])), [0, 2, 1])
        keys = g.apply(ops.Reshape(), merged, g.integers([g.sizes(rows, 0, 2), *reversed(last_two)]))
        shares = g.apply(ops.Softmax(-1), g.apply(ops.MatMul(), rows, keys))
        return g.apply(ops.MatMul(), g.where(g.elementwise("not_equal", shares, shares), 0, shares), other)

    def counted():
        ramp = g.apply(ops.Range(), g.number(0, FLOAT32), g.cast(g.size(x, 3), FLOAT32), g.number(1, FLOAT32))
        return g.multiply(g.add(g.apply(ops.Scan("sum", pick(0, 1, 2, 3)), x), ramp), 0.1)

    def long_formula():
        y = x
        for _ in range(9):  # Halving keeps the steps from magnifying a rounding error.
            y = g.elementwise("tanh", g.multiply(g.add(y, other), 0.5))
        return y

    return [
        lambda: finished(conv(x, 1, pick(1, 2))),
        lambda: finished(conv(x, 3, pick(1, 1, 2), dilation=pick(1, 1, 2))),
        lambda: finished(conv(x, 5)),
        lambda: finished(conv(x, pick(3, 5), pick(channels, channels, channels // 2))),
        lambda: make.resized(g.relu(conv(x, 3, pick(1, channels), stride=2)), "linear", x),
        lambda: finished(conv(x, 3, pick(1, 2), kind=ops.ConvTranspose)),
        lambda: make.resized(g.relu(conv(x, 3, pick(1, channels), stride=2, kind=ops.ConvTranspose)), "nearest", x),
        lambda: g.apply(ops.Pool("max", HALVING), tiled(pick(1, 1, 2))),
        lambda: conv(g.apply(ops.Concat(1), x, other), inputs=2 * channels),
        lambda: conv(g.add(conv(x, pick(1, 3)), constant())),
        lambda: g.add(x, g.apply(GLOBAL_MEAN, make.widened(other))),
        lambda: make.shuffled(conv(x), 2),
        lambda: g.apply(ops.Pool("mean", HALVING), g.add(doubled(x, "nearest"), doubled(other, "linear"))),
        lambda: finished(make.resized(g.apply(ops.AdaptivePool("max", (3, 2)), x), pick("nearest", "linear"), x)),
        lambda: make.batch_norm(x),
        lambda: g.multiply(constant(), g.multiply(g.add(g.multiply(x, 1), 0), constant())),
        lambda: g.elementwise(pick("add", "subtract", "maximum"), x, constant()),
        lambda: g.elementwise("divide", conv(x), 3),
        lambda: g.elementwise(pick("add", "multiply"), x, g.elementwise("tanh", other)),
        lambda: g.elementwise("power", g.elementwise("tanh", g.apply(ops.Concat(0), x)), 2),
        lambda: g.add(g.elementwise("tanh", x), g.multiply(g.elementwise("tanh", x), g.relu(constant()))),
        lambda: g.multiply(x, g.elementwise("sigmoid", conv(g.apply(GLOBAL_MEAN, x)))),
        lambda: g.add(x, g.apply(ops.Reduce("max", (pick(0, 1, 2, 3),), keep_dims=True), other)),
        lambda: g.add(x, g.apply(ops.Reduce("mean", (0,)), other)),
        lambda: g.apply(ops.Softmax(pick(*range(-4, 4))), x),
        lambda: pick(g.relu, lambda y: y)(g.apply(ops.LayerNorm(0.1, 1), x)),
        lambda: g.transpose(conv(g.transpose(x, [0, 1, 3, 2]), 3), [0, 1, 3, 2]),
        lambda: g.reshape(g.relu(g.apply(ops.Flatten(*pick((2, 3), (1, 2), (0, 1))), x)), g.shape(other)),
        lambda: g.apply(ops.Gather(1), x, g.constant(make.random.permutation(channels))),
        lambda: padded(g.integers([0, 1, 2, 0])),
        lambda: finished(across_channels(lambda y: g.apply(ops.MatMul(), y, make.filter(channels, channels)))),
        lambda: across_channels(lambda y: g.multiply(g.apply(ops.MatMul(), y, make.filter(channels, channels)), 0.5)),
        lambda: across_channels(attention),
        lambda: g.add(x, g.apply(ops.Unsqueeze(), weighed_channels(), g.integers([1]))),
        lambda: make.bias(g.multiply(make.bias(conv(x)), constant())),
        lambda: g.multiply(g.align(y := conv(x), x, 1), g.elementwise("divide", 8, g.cast(g.sizes(y, 1, 2), FLOAT32))),
        filtered_by_itself,
        fixed_tiles,
        small_tiles,
        lambda: finished(make.on_levels(x, pick(1, 3), pick(1, 2, channels), kind=pick(ops.Conv, ops.ConvTranspose))),
        long_formula,
        lambda: g.cast(g.add(g.cast(x, FLOAT64), pick(g.cast(other, FLOAT64), g.number(0.5, FLOAT64))), FLOAT32),
        regrouped,
        lambda: g.apply(ops.Pool("mean", WIDE), g.reshape(x, g.shape(other))),
        signals,
        signals_that_stay_images,
        volumes,
        sampled,
        wide,
        masked_attention,
        almost_attention,
        regrouped_attention,
        regrouped_attention_of_fixed_sizes,
        attention_to_columns,
        lambda: across_channels(spelt_out_layer_norm),
        spelt_out_gelu,
        exported_shapes,
        attention_as_pytorch_exports_it,
        counted,
    ]


def mixed_blocks(make, x, source):
    """These need NumPy too. What jumps at a threshold reads the graph's `source`, which no kernel has rounded."""
    g, swapped = make.g, make.g.transpose(source, [0, 1, 3, 2])

    def as_floats(integers):
        return g.transpose(g.cast(integers, FLOAT32), [0, 1, 3, 2])

    def four():
        """Only a run knows that it is."""
        return g.elementwise("minimum", g.add(g.sizes(x, 0, 1), 4), 4)

    def patches():
        window = ops.Window((1, 1), (1, 1), (1, 1), (0, 0), (0, 0))
        rows = g.apply(ops.Patches(window), x, g.apply_all(ops.PatchGrid(window), g.shape(x))[0])
        return g.transpose(g.reshape(rows, [g.size(x), g.sizes(x, 2), make.channels]), [0, 3, 1, 2])

    def squeezed():
        one = g.slice(g.unsqueeze(x, 0), 0, 0, four())
        return g.transpose(g.transpose(g.apply(ops.Squeeze((0,), strict=False), one), [0, 1, 3, 2]), [0, 1, 3, 2])

    def suppressed():
        boxes = g.slice(g.constant([[0, 0, 2, 2], [0, 0, 2, 1.9], [3, 3, 4, 4]], FLOAT32), 1, 0, four())
        kept = g.cast(g.apply(ops.Suppress(0.5), boxes, g.integers([0, 3])), FLOAT32)
        return g.add(x, g.apply(ops.Reduce("mean"), kept))

    def unranked():
        y = g.relu(g.reshape(x, g.slice(g.shape(x), 0, 0, four())))
        return make.conv(make.batch_norm(g.add(y, 1)), 3)

    def loop():
        image, count, body = Value(TensorType(FLOAT32, (UNKNOWN,) * 4)), Value(TensorType(INT64, ())), []
        with g.collecting(body):
            invariant = g.multiply(make.conv(x), g.cast(g.sizes(x, 0, 1), FLOAT32))
            following, counted = g.elementwise("tanh", g.add(make.conv(image, 3), invariant)), g.add(count, 1)
            again = g.elementwise("less", counted, g.add(g.constant(1, INT64), 1))
        regions, captured = enclose([Graph((image, count), body, (again, following, counted))])
        return g.apply_all(ops.While(regions, 2), x, g.constant(0, INT64), *captured)[0]

    def channels_last():
        window = ops.Window((1, 1), (1, 1), (1, 1), (0, 0), (0, 0))
        conv, y = ops.Conv(window, layout=ops.Layout.CHANNELS_LAST), g.transpose(x, [0, 2, 3, 1])
        return g.transpose(g.apply(conv, y, make.filter(make.channels, make.channels, 1, 1)), [0, 3, 1, 2])

    return [
        lambda: g.add(x, g.multiply(as_floats(g.apply(ops.ArgBest(1, keep_dims=True), swapped)), 0.1)),
        lambda: g.add(x, g.slice(g.elementwise("floor", g.add(g.multiply(g.add(source, 0.3), 2), 0.5)), 1, 0, 1)),
        lambda: g.elementwise("where", g.elementwise("greater", g.slice(source, 1, 0, 1), 0), x, make.conv(x)),
        lambda: g.elementwise("power", g.elementwise("sigmoid", x), make.pick(1.5, g.elementwise("sigmoid", x))),
        lambda: g.add(x, g.apply(ops.Reduce("mean", (0, 2), keep_dims=True), x)),
        channels_last,
        patches,
        squeezed,
        suppressed,
        unranked,
        loop,
    ]


def quantized_layers(make, source, inputs):
    """A few in a row, from the graph's `source`. All is exact up to the last, so no rounding can go the other way."""
    g, channels, pick, quantized, conv = make.g, make.channels, make.pick, make.quantized, make.on_levels

    def across_channels(x):
        x = quantized(x)
        rows = g.reshape(g.transpose(x, [0, 2, 3, 1]), [-1, channels])
        y = g.apply(ops.MatMul(), rows, g.transpose(make.levels(channels, channels), [1, 0]))
        return g.transpose(g.reshape(y, [g.size(x), g.sizes(x, 2), channels]), [0, 3, 1, 2])

    def powers_of_two(copies=1):
        return g.constant(2.0 ** make.random.integers(-1, 2, (copies * channels, 1, 1)), FLOAT32)

    def multiplying_levels(x):
        """As older models do."""
        levels = g.apply(ops.Quantize(-127, 127, False), x, g.number(32, FLOAT32))
        weights = g.constant(make.random.integers(-127, 128, (channels, channels, 1, 1)), FLOAT32)
        return g.apply(ops.Dequantize(), g.apply(ops.Conv(POINTWISE), levels, weights), g.number(2**-13, FLOAT32))

    def with_zero_point(x):
        zero = pick(0, 37, 128, 200)
        levels = g.apply(ops.Quantize(-zero, 255 - zero, True), x, g.number(64, FLOAT32))
        return g.apply(ops.Dequantize(), levels, g.number(1 / 64, FLOAT32))

    def summing_integers(x):
        """As a dynamic quantiser does: the zero point is computed, and the weights have one too."""
        zero = g.cast(g.cast(g.add(g.minimum(g.size(x), 9), 100), np.dtype(np.uint8)), FLOAT32)
        levels = g.subtract(g.apply(ops.Quantize(0, 255, True), g.add(x, 3), g.number(32, FLOAT32)), zero)
        groups, window = pick(1, channels), ops.Window((3, 3), (1, 1), (1, 1), (0, 0), (0, 0), same=True)
        weights = g.constant(make.random.integers(-100, 156, (channels, channels // groups, 3, 3)), np.int16)
        operands = (g.apply(ops.Dequantize(), y, g.constant(1, np.float64)) for y in (levels, weights))
        sums = g.cast(g.apply(ops.Conv(window, groups), *operands), np.dtype(np.int32))
        return g.multiply(g.cast(sums, FLOAT32), 2**-15)

    layers = [
        lambda x: conv(with_zero_point(g.relu(x)), pick(1, 3), pick(1, 2, channels)),
        lambda x: g.add(conv(shared := with_zero_point(x), 3, kind=pick(ops.Conv, ops.ConvTranspose)), shared),
        summing_integers,
        lambda x: conv(quantized(g.add(x, conv(quantized(x))))),
        lambda x: conv(quantized(g.relu(x)), 1, pick(1, 2)),
        lambda x: conv(quantized(g.clip(x, 0, 1.5)), 3, 2),
        lambda x: conv(quantized(x, pick((), (channels, 1, 1))), pick(3, 5), channels),
        lambda x: conv(quantized(x, (channels, 1, 1))),
        lambda x: conv(quantized(g.add(g.multiply(g.relu(x), powers_of_two()), g.multiply(powers_of_two(), -0.5)))),
        lambda x: conv(quantized(x), 3, pick(1, 2, channels), kind=ops.ConvTranspose),
        lambda x: g.add(conv(shared := quantized(x)), shared),
        lambda x: conv(quantized(g.concat(1, g.relu(x), g.multiply(x, 0.5))), inputs=2 * channels),
        lambda x: conv(quantized(g.multiply(g.concat(1, g.relu(x), x), powers_of_two(2))), inputs=2 * channels),
        across_channels,
        multiplying_levels,
    ]
    x = conv(quantized(source), inputs=inputs)
    for _ in range(3):
        x = pick(*layers)(x)
    return make.epilogue(conv(quantized(x), pick(1, 3)), x)


class RandomGraph:
    """`length` blocks, inputs of two sizes, and the operators that may run in NumPy. The seed is a list of numbers."""

    def __init__(self, seed, length):
        self.seed, self.length = seed, length
        random = np.random.default_rng([*seed, 1])
        self.channels, self.has_stem = random.choice(CHANNEL_COUNTS).item(), random.random() < 0.7
        self.numpy_ops = Op if random.random() < 0.25 else ops.Fused
        sizes = [(2, 13, 9), (1, 1, 1), (1, 8, 1), (1, 16, 16), (1, 8, 8), (3, 2, 5), (1, 30, 7), (1, 4, 23)]
        channels = 3 if self.has_stem else self.channels
        shapes = [sizes[pick] for pick in random.permutation(len(sizes))[:2]]
        self.runs = [[floats(random, batch, channels, *image)] for batch, *image in shapes]

    def build(self, g, source):
        make = Layers(g, np.random.default_rng(self.seed), self.channels)
        values = [make.conv(source, 3, inputs=3) if self.has_stem else source]
        if self.seed[-1] % 4 == 3:
            values.append(quantized_layers(make, source, self.runs[0][0].shape[1]))
        for step in range(self.length):
            is_mixed = self.numpy_ops is Op and step == 1
            blocks = (
                mixed_blocks(make, values[-1], source)
                if is_mixed
                else native_blocks(make, values[-1], make.pick(*values))
            )
            # The first block goes by the seed, so that a few seeds in a row have all blocks between them.
            values.append((make.pick(*blocks) if step else blocks[self.seed[-1] % len(blocks)])())
        return values[-1], make.pick(*values)
