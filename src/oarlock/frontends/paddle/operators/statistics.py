"""Medians, modes, running extremes and counts."""

from __future__ import annotations

import math

import numpy as np

from oarlock import ops
from oarlock.errors import ModelError
from oarlock.frontends.paddle import releases
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.frontends.paddle.ragged import checked, largest
from oarlock.ir import FLOAT32, INT64, Value
from oarlock.ops import TO_THE_END, Emitter


def _sorted(g: Emitter, rows: Value) -> tuple[Value, ...]:
    """Rising along the last axis, with NaN last, and the positions."""
    return g.apply_all(ops.TopK(-1, largest=False), rows, g.sizes(rows, -1))


def _pick(g: Emitter, rows: Value, places: Value) -> Value:
    return g.apply(ops.GatherAt(-1), rows, places)


def _as_rows(g: Emitter, x: Value, named: tuple[int, ...], keep_dims: bool) -> tuple[Value, Value]:
    """`x` with the named axes, or else all, merged into a last one. Also the shape of a reduction along them."""
    rank = x.type.rank
    axes = list(dict.fromkeys(map(x.type.axis, named))) if named and rank else list(range(rank))
    others = [axis for axis in range(rank) if axis not in axes]
    sizes = [1 if axis in axes else g.size_vector(x, axis) for axis in (range(rank) if keep_dims else others)]
    lined_up = g.transpose(x, others + axes) if rank else g.reshape(x, [1])
    return g.apply(ops.Flatten(len(others)), lined_up), g.integers(sizes)


@imports("median", "nanmedian")
def median(g: Emitter, op: Operator) -> None:
    rows, shape = _as_rows(g, op.input(), op.known_integers("axis"), op.attribute("keepdim", True))
    is_nan = g.elementwise("is_nan", g.cast(rows, FLOAT32))
    # The engines that run a converted model disagree on where a NaN is sorted.
    items, places = _sorted(g, g.where(is_nan, math.inf, rows))
    count, holes = g.sizes(rows, -1), g.cast(is_nan, INT64)
    numbers = g.subtract(count, g.reduce("sum", holes, -1, keep_dims=True))
    middles = [g.divide(g.relu(g.add(numbers, -1)), 2), g.divide(numbers, 2)]
    y, high = (_pick(g, items, middle) for middle in middles)
    if op.choice("mode", "avg", {"avg": True, "min": False}):
        y = g.where(g.equal(*middles), y, g.divide(g.add(y, high), 2))
        index, index_shape = _pick(g, places, g.concat(-1, *middles)), g.integers([shape, 2])
    else:
        index, index_shape = _pick(g, places, middles[0]), shape
    first_nan = g.apply(ops.ArgBest(-1, keep_dims=True), holes)
    is_lost = g.less(numbers, count if op.type == "median" else 1)
    op.output(g.reshape(g.where(is_lost, _pick(g, rows, first_nan), y), shape))
    op.output(g.reshape(g.where(is_lost, first_nan if op.type == "median" else -1, index), index_shape), "MedianIndex")


def _changes(g: Emitter, x: Value, axis: int) -> Value:
    """Whether each item but the first differs from the one before it."""
    return g.elementwise("not_equal", g.slice(x, axis, 1, TO_THE_END), g.slice(x, axis, 0, -1))


@imports("mode")
def mode(g: Emitter, op: Operator) -> None:
    """The least of the commonest items, and its last position."""
    rows, shape = _as_rows(g, op.input(), (op.attribute("axis", -1),), op.attribute("keepdim", False))
    items, places = _sorted(g, rows)
    one = g.expand(g.number(1, INT64), [g.sizes(rows, 0, -1), 1])
    ends = g.concat(-1, g.cast(_changes(g, items, -1), INT64), one)
    runs = g.subtract(g.apply(ops.Scan("sum", -1), ends), ends)
    lengths = g.apply(ops.ScatterAt(-1, combination="add"), g.multiply(ends, 0), runs, g.add(g.multiply(ends, 0), 1))
    best = g.apply(ops.ArgBest(-1, keep_dims=True), g.multiply(_pick(g, lengths, runs), ends))
    op.output(g.reshape(_pick(g, items, best), shape))
    op.output(g.reshape(_pick(g, places, best), shape), "Indices")


def running_extremes(g: Emitter, x: Value, axis: int, comparison: str) -> tuple[Value, Value]:
    """The best item so far and its position. A later one wins if it satisfies the comparison, or is NaN."""
    axis = x.type.axis(axis)

    def double_reach(g: Emitter, best: Value, places: Value, reach: Value, line: Value) -> list[Value]:
        earlier = g.relu(g.subtract(line, reach))
        rival, reach = g.take(best, earlier, axis), g.multiply(reach, 2)
        stays = g.elementwise(comparison, best, rival)
        if best.type.dtype.kind == "f":
            stays = g.elementwise("logical_or", stays, g.elementwise("is_nan", best))
        places = g.where(stays, places, g.take(places, earlier, axis))
        return [g.less(reach, g.size(line)), g.where(stays, best, rival), places, reach]

    line = g.arange(g.size(x, axis))
    places = g.expand(g.align(line, x, axis), g.shape(x))
    best, places, _ = g.loop(double_reach, [x, places, g.number(1, INT64)], line)
    return best, places


@imports("cummax", "cummin")
def cumulative_extreme(g: Emitter, op: Operator) -> None:
    x, comparison = op.input("x"), "greater_equal" if op.type == "cummax" else "less_equal"
    best, places = running_extremes(g, x if x.type.rank else g.vector(x), op.attribute("axis", -1), comparison)
    op.output(g.reshape(best, g.shape(x)), "out")
    op.output(g.cast(g.reshape(places, g.shape(x)), op.dtype() if op.has("dtype") else INT64), "indices")


@imports("unique_consecutive")
def unique_consecutive(g: Emitter, op: Operator) -> None:
    op.ignore("return_inverse", "return_counts")
    x, axes, dtype = op.input(), op.ints("axis"), op.dtype()
    x, axis = (x, x.type.axis(axes[0])) if axes else (g.reshape(x, [-1]), 0)
    others = tuple(other for other in range(x.type.rank) if other != axis)
    changes, count = g.cast(_changes(g, x, axis), INT64), g.size_vector(x, axis)
    if others:
        changes = g.minimum(g.apply(ops.Reduce("sum", others), changes), 1)
    starts = g.slice(g.concat(0, g.integers([1]), changes), 0, 0, count)
    firsts = g.nonzero(starts)
    op.output(g.take(x, firsts, axis))
    op.output(g.cast(g.add(g.apply(ops.Scan("sum", 0), starts), -1), dtype), "Index")
    op.output(g.cast(g.subtract(g.slice(g.concat(0, firsts, count), 0, 1, TO_THE_END), firsts), dtype), "Counts")


def totals_by_bin(g: Emitter, bins: Value, count: Value | int, weights: Value | None = None) -> Value:
    """For a vector of bins. Without weights, each counts as an int64 one."""
    weights = weights or g.expand(g.number(1, INT64), g.shape(bins))
    zeros = g.expand(g.number(0, weights.type.dtype), [count])
    return g.apply(ops.ScatterAt(None, from_end=False, combination="add"), zeros, g.unsqueeze(bins, -1), weights)


@imports("bincount")
def bincount(g: Emitter, op: Operator) -> None:
    x, weights = op.input(), op.optional("Weights")
    x.type.dims(1, "X")
    if x.type.dtype.kind != "i":
        raise ModelError(f"X must hold integers, but is {x.type}")
    if weights and weights.type.dtype != FLOAT32:
        weights = g.cast(weights, np.dtype(np.float64))
    bins, least = g.cast(x, INT64), g.cast(op.integers("minlength"), INT64)
    if op.before(releases.PADDED_EMPTY_COUNTS):
        least = g.multiply(least, g.minimum(g.shape(bins), 1))
    op.output(totals_by_bin(g, bins, g.maximum(g.add(largest(g, bins, -1), 1), least), weights))


def _histogram_range(g: Emitter, op: Operator, x: Value) -> tuple[Value, Value]:
    """Equal bounds stand for those of the items, which are moved apart if they are equal too."""
    stated = np.array([op.attribute("min", 0.0), op.attribute("max", 0.0)])
    if not np.isfinite(stated).all() or stated[0] > stated[1]:
        raise ModelError(f"min and max must be finite and in order, but are {stated.tolist()}")
    low, high = (g.number(bound, x.type.dtype) for bound in stated)
    if len(set(stated if x.type.dtype.kind == "f" else np.trunc(stated))) > 1:
        return low, high
    # An empty tensor has no extremes, so its first item, or else a zero, is added.
    items = g.concat(0, x, g.slice(g.concat(0, x, g.constant([0], x.type.dtype)), 0, 0, 1))
    if x.type.dtype.kind == "f":
        items = checked(g, items, g.elementwise("is_finite", items), "the range of the items isn't finite")
    low, high = g.reduce("min", items, 0), g.reduce("max", items, 0)
    margin = g.cast(g.equal(low, high), x.type.dtype)
    return g.subtract(low, margin), g.add(high, margin)


@imports("histogram")
def histogram(g: Emitter, op: Operator) -> None:
    x, weights, count = g.reshape(op.input(), [-1]), op.optional("Weight"), op.attribute("bins", 100)
    if count < 1:
        raise ModelError(f"bins must be at least 1, but is {count}")
    low, high = _histogram_range(g, op, x)
    inside = g.logical_and(g.elementwise("less_equal", low, x), g.elementwise("less_equal", x, high))
    offsets, span = g.subtract(g.where(inside, x, low), low), g.subtract(high, low)
    if x.type.dtype.kind != "f":
        offsets, span = g.cast(offsets, INT64), g.cast(span, INT64)
    bins = g.clip(g.cast(g.divide(g.multiply(offsets, count), span), INT64), 0, count - 1)
    weights = weights and g.cast(g.reshape(weights, [-1]), FLOAT32)
    # What lies outside goes to a spare bin.
    totals = g.slice(totals_by_bin(g, g.where(inside, bins, count), count + 1, weights), 0, 0, count)
    if op.attribute("density", False):
        totals = g.cast(totals, FLOAT32)
        totals = g.multiply(totals, g.divide(g.divide(count, g.cast(span, FLOAT32)), g.reduce("sum", totals, 0)))
    op.output(totals)
