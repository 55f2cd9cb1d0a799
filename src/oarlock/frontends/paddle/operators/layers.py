"""Whole layers of generative, text and click-through models that Paddle made into single operators."""

from __future__ import annotations

import math

import numpy as np

from oarlock import ops
from oarlock.errors import UnsupportedError
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.ir import INT64, Value
from oarlock.ops import TO_THE_END, Emitter
from oarlock.ops.compositions.axes import positions

LONGEST_WAVE = 10000
MOST_POWER_ITERATIONS = 1000


def _unit(g: Emitter, vector: Value, epsilon: float) -> Value:
    length = g.elementwise("sqrt", g.apply(ops.MatMul(), vector, vector))
    return g.divide(vector, g.add(length, epsilon))


@imports("spectral_norm")
def spectral_norm(g: Emitter, op: Operator) -> None:
    """A weight over its largest singular value, as power iteration estimates that from the stored vectors."""
    weight, epsilon, iterations = op.input("Weight"), op.attribute("eps", 1e-12), op.attribute("power_iters", 1)
    if iterations > MOST_POWER_ITERATIONS:
        raise UnsupportedError(f"power_iters is {iterations}, and at most {MOST_POWER_ITERATIONS} are run")
    axis = weight.type.axis(op.attribute("dim", 0))
    order = [axis, *(other for other in range(weight.type.rank) if other != axis)]
    matrix = g.apply(ops.Flatten(1), g.transpose(weight, order))
    u, v = (g.reshape(op.input(slot), [-1]) for slot in ("U", "V"))
    for _ in range(iterations):
        v = _unit(g, g.apply(ops.MatMul(), u, matrix), epsilon)
        u = _unit(g, g.apply(ops.MatMul(), matrix, v), epsilon)
    op.output(g.divide(weight, g.apply(ops.MatMul(), u, g.apply(ops.MatMul(), matrix, v))))


@imports("add_position_encoding")
def add_position_encoding(g: Emitter, op: Operator) -> None:
    """Adds sines to the first half of the features and cosines to the second."""
    x, exact = op.input(), np.dtype(np.float64)
    x.type.dims(2 if op.lod() else 3, "X")
    if op.lod():
        _, places = g.apply_all(ops.SequencePlaces(), g.apply(ops.SequenceLengths(), op.offsets(), g.shape(x)))
    else:
        places = positions(g, g.sizes(x, 1, 2))
    half = g.sizes(g.apply(ops.Unflatten(x.type.rank - 1, (2, -1)), x), -1)
    waves, last = g.cast(positions(g, half), exact), g.cast(g.add(half, -1), exact)
    shares = g.divide(waves, g.maximum(last, 1))
    shares = g.where(g.equal(last, 0), 1, shares)
    rates = g.elementwise("exp", g.multiply(shares, -math.log(LONGEST_WAVE)))
    angles = g.multiply(g.reshape(g.cast(places, exact), [g.shape(places), 1]), rates)
    encoding = g.cast(g.concat(1, g.elementwise("sin", angles), g.elementwise("cos", angles)), x.type.dtype)
    addend = g.affine(encoding, op.attribute("beta", 1.0), 0)
    op.output(g.affine(x, op.attribute("alpha", 1.0), addend), lod=op.lod())


@imports("data_norm")
def data_norm(g: Emitter, op: Operator) -> None:
    op.ignore("epsilon", "summary_decay_rate", "sync_stats", "data_layout", "scale_w", "bias")
    x, count = op.input(), op.input("BatchSize")
    x.type.dims(2, "X")
    means = g.divide(op.input("BatchSum"), count)
    scales = g.elementwise("sqrt", g.divide(count, op.input("BatchSquareSum")))
    y = g.multiply(g.subtract(x, means), scales)
    if op.attribute("enable_scale_and_shift", False):
        y = g.add(g.multiply(y, op.input("scale_w")), op.input("bias"))
    if (width := op.attribute("slot_dim", -1)) > 0:
        # A slot starts with the number of times that it was shown, and stays zero if it never was.
        shows = g.slice(g.apply(ops.Unflatten(1, (-1, width)), x), 2, 0, 1)
        unseen = g.less(g.elementwise("abs", shows), 1e-7)
        y = g.apply(ops.Flatten(1), g.where(unseen, 0, g.apply(ops.Unflatten(1, (-1, width)), y)))
    op.output(y, "Y", op.lod())
    op.output(means, "Means")
    op.output(scales, "Scales")


@imports("cvm")
def cvm(g: Emitter, op: Operator) -> None:
    """The first two columns count shows and clicks: they become logarithms of shows and of the rate, or are dropped."""
    op.ignore("CVM")
    x = op.input()
    x.type.dims(2, "X")
    y = g.slice(x, 1, 2, TO_THE_END)
    if op.attribute("use_cvm", True):
        shows, clicks = (g.elementwise("log", g.add(g.slice(x, 1, column, column + 1), 1)) for column in (0, 1))
        y = g.concat(1, shows, g.subtract(clicks, shows), y)
    op.output(y, "Y", op.lod())


@imports("label_smooth")
def label_smooth(g: Emitter, op: Operator) -> None:
    x, share = op.input(), op.attribute("epsilon", 0.0)
    prior = op.optional("PriorDist") or g.divide(1, g.cast(g.sizes(x, -1), x.type.dtype))
    op.output(g.affine(x, 1 - share, g.multiply(g.reshape(prior, [-1]), share)), lod=op.lod())


@imports("multiplex")
def multiplex(g: Emitter, op: Operator) -> None:
    """Takes each row from the candidate that Ids names for it."""
    candidates, ids = op.some_inputs("X"), g.cast(op.input("Ids"), INT64)
    stacked = g.concat(0, *(g.unsqueeze(x, 0) for x in candidates))
    rows = g.unsqueeze(positions(g, g.sizes(candidates[0], 0, 1)), 1)
    op.output(g.apply(ops.GatherAt(from_end=False), stacked, g.concat(1, ids, rows)))
