"""Small quantised models, as graphs. Each takes a `picture`."""

from collections import Counter

import numpy as np

from oarlock import ops
from oarlock.api.model import prepare
from oarlock.frontends import ImportedModel, Port
from oarlock.ir import FLOAT32, UNKNOWN, TensorType

CHANNELS, SIDE = 16, 6
EVEN, AWAY = ops.Quantize(-128, 127, True), ops.Quantize(-127, 127, False)
HALVING = ops.Window((2, 2), (2, 2), (1, 1), (0, 0), (0, 0))


def picture():
    """A tenth of it lies beyond the levels, at either end."""
    return np.random.default_rng(1).normal(0, 1.5, (2, CHANNELS, SIDE, SIDE)).astype(np.float32)


class Layers(ops.Emitter):
    def __init__(self):
        super().__init__()
        self.random = np.random.default_rng(0)

    def floats(self, low, high, *shape):
        return self.constant(self.random.uniform(low, high, shape), FLOAT32)

    def rounded(self, x, op=EVEN, shape=()):
        step = self.floats(2 / op.highest, 3 / op.highest, *shape)
        return self.apply(ops.Dequantize(), self.apply(op, x, self.constant(1 / step.constant, FLOAT32)), step)

    def levels(self, shape, dtype=np.int8, lowest=-127):
        return self.constant(self.random.integers(lowest, 128, shape), dtype, name="weight")

    def weights(self, shape, steps, **options):
        return self.apply(ops.Dequantize(), self.levels(shape, **options), self.floats(5e-4, 2e-3, *steps))

    def filtered(self, x, weights, kind=ops.Conv, groups=1):
        sizes, ones = weights.type.shape[2:], (1, 1)
        pads = tuple(size // 2 for size in sizes)
        return self.apply(kind(ops.Window(sizes, ones, ones, pads, pads), groups), x, weights)

    def conv(self, x, kind=ops.Conv, groups=1, steps=(CHANNELS, 1, 1, 1), **options):
        y = self.filtered(x, self.weights((CHANNELS, CHANNELS // groups, 3, 3), steps, **options), kind, groups)
        return self.add(y, self.floats(-1, 1, CHANNELS, 1, 1))

    def matmul(self, x, steps=(5,)):
        y = self.apply(ops.MatMul(), x, self.weights((x.type.shape[-1], 5), steps))
        return self.add(y, self.floats(-1, 1, 5))

    def normed(self, x):
        """Some factors are negative, and one is 0."""
        scale = self.constant(np.arange(CHANNELS) / 8 - 1, FLOAT32)
        statistics = (self.floats(0.5, 1, CHANNELS) for _ in range(3))
        return self.apply(ops.BatchNorm(1e-5, 1), x, scale, *statistics)

    def on_levels(self, x):
        """Paddle's older form."""
        levels = self.apply(AWAY, x, self.number(50, FLOAT32))
        y = self.filtered(levels, self.levels((CHANNELS, CHANNELS, 3, 3), FLOAT32))
        return self.apply(ops.Dequantize(), y, self.floats(1e-5, 4e-5, CHANNELS, 1, 1))

    def rows(self, x):
        return self.reshape(x, [-1, SIDE * SIDE])


def _branches(g, x):
    y = g.relu(g.conv(g.rounded(x)))
    return g.add(g.add(g.conv(g.rounded(y)), g.conv(g.rounded(y))), y)


def _shared(g, x):
    y = g.rounded(g.conv(g.rounded(x, AWAY)), AWAY)
    return g.add(g.conv(y), y)


def _float_weights(g, x):
    """A layer that was left in floats, between two that weren't."""
    return g.conv(g.rounded(g.filtered(g.rounded(x, AWAY), g.floats(-0.1, 0.1, CHANNELS, CHANNELS, 1, 1)), AWAY))


def _dead_channels(g, x):
    """In steps of the product, their bias would overflow an int32."""
    steps = g.constant(np.resize([0, 1e-12, -1e-3, 1e-3], (CHANNELS, 1, 1, 1)), FLOAT32)
    y = g.filtered(g.rounded(x), g.apply(ops.Dequantize(), g.levels((CHANNELS, CHANNELS, 3, 3)), steps))
    return g.conv(g.rounded(g.add(y, g.floats(1, 2, CHANNELS, 1, 1))))


def _wide_relu6(g, x):
    """The levels of its result go on beyond 6."""
    y = g.clip(g.multiply(g.conv(g.rounded(x, AWAY), groups=CHANNELS), 8), 0, 6)
    return g.conv(g.apply(ops.Dequantize(), g.apply(AWAY, y, g.number(16, FLOAT32)), g.number(1 / 16, FLOAT32)))


LAYERS = {
    "conv": lambda g, x: g.conv(g.rounded(x)),
    "away": lambda g, x: g.conv(g.rounded(x, AWAY)),
    "4 bits": lambda g, x: g.conv(g.rounded(x, ops.Quantize(-8, 7, True))),
    "12 bits": lambda g, x: g.conv(g.rounded(x, ops.Quantize(-2047, 2047, False))),
    "unsigned": lambda g, x: g.conv(g.rounded(x, ops.Quantize(0, 255, True))),
    "one step": lambda g, x: g.conv(g.rounded(x, AWAY), steps=()),
    "float levels": lambda g, x: g.conv(g.rounded(x, AWAY), dtype=FLOAT32),
    "lowest weight": lambda g, x: g.normed(g.conv(g.rounded(x, AWAY), lowest=-128)),
    "steps by input": lambda g, x: g.conv(g.rounded(x, AWAY), steps=(CHANNELS, 1, 1)),
    "weights only": lambda g, x: g.conv(x),
    "weights only matmul": lambda g, x: g.matmul(g.rows(x)),
    "float weights": _float_weights,
    "dead channels": _dead_channels,
    "relu6": lambda g, x: g.conv(g.rounded(g.clip(g.conv(g.rounded(x, AWAY), groups=CHANNELS), 0, 6), AWAY)),
    "wide relu6": _wide_relu6,
    "1x3": lambda g, x: g.filtered(g.rounded(x, AWAY), g.weights((5, CHANNELS, 1, 3), ())),
    "5x3": lambda g, x: g.filtered(g.rounded(x, AWAY), g.weights((5, CHANNELS, 5, 3), ())),
    "leaky": lambda g, x: g.conv(g.rounded(g.elementwise("prelu", g.conv(g.rounded(x, AWAY)), 0.25), AWAY)),
    "no bias": lambda g, x: g.conv(
        g.rounded(g.filtered(g.rounded(x), g.weights((CHANNELS, 1, 3, 3), ()), groups=CHANNELS))
    ),
    "depthwise": lambda g, x: g.conv(g.rounded(x, AWAY), groups=CHANNELS),
    "depthwise by channel": lambda g, x: g.conv(g.rounded(x, shape=(CHANNELS, 1, 1)), groups=CHANNELS),
    "transposed": lambda g, x: g.conv(g.rounded(x), ops.ConvTranspose, steps=(CHANNELS, 1, 1)),
    "transposed in groups": lambda g, x: g.conv(g.rounded(x, AWAY), ops.ConvTranspose, CHANNELS, steps=()),
    "batch norm": lambda g, x: g.relu(g.normed(g.conv(g.rounded(x, AWAY)))),
    "matmul": lambda g, x: g.matmul(g.rounded(g.rows(x))),
    "matmul of a view": lambda g, x: g.relu(g.matmul(g.rows(g.rounded(x, AWAY)), steps=())),
    "matmul of a batch": lambda g, x: g.matmul(g.rounded(g.reshape(x, [-1, CHANNELS, SIDE * SIDE]), AWAY)),
    "matmul of pixels": lambda g, x: g.matmul(g.rounded(g.transpose(x, [0, 2, 3, 1]), AWAY)),
    "matmul of steps": lambda g, x: g.matmul(g.rounded(g.reshape(x, [1, -1, SIDE]), AWAY)),
    "one column": lambda g, x: g.apply(ops.MatMul(), g.rounded(g.rows(x), AWAY), g.weights((SIDE * SIDE, 1), ())),
    "two matmuls": lambda g, x: g.matmul(g.rounded(g.matmul(g.rounded(g.rows(x), AWAY)), AWAY)),
    "chain": lambda g, x: g.conv(g.rounded(g.relu(g.conv(g.rounded(x)))), groups=CHANNELS),
    "pooled": lambda g, x: g.apply(ops.Pool("max", HALVING), g.conv(g.rounded(x))),
    "branches": _branches,
    "shared": _shared,
    "transposed weights": lambda g, x: g.apply(
        ops.MatMul(), g.rounded(g.rows(x), AWAY), g.transpose(g.weights((5, SIDE * SIDE), (5, 1)), [1, 0])
    ),
    "on levels": lambda g, x: g.on_levels(x),
}


def model_of(name):
    g = Layers()
    y = LAYERS[name](g, g.input(TensorType(FLOAT32, (UNKNOWN, CHANNELS, UNKNOWN, UNKNOWN)), "x"))
    ports = Port("x", FLOAT32, (None, CHANNELS, SIDE, SIDE)), Port("y", FLOAT32, (None,) * y.type.rank)
    return ImportedModel(name, "", g.finish([y]), ports[:1], ports[1:], Counter(), 0)


def answer(model, x):
    return np.asarray(prepare(model, "reference").run(x)[0])
