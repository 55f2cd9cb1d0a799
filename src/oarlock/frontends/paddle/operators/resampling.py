"""Resizing and pooling whose windows depend on the image's size, and so are gathered an axis at a time."""

from __future__ import annotations

from oarlock import ops
from oarlock.errors import ModelError, UnsupportedError
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.frontends.paddle.ragged import largest, require
from oarlock.frontends.paddle.windows import image_axes, image_layout, spatial_rank
from oarlock.ir import FLOAT32, INT32, INT64, Value
from oarlock.ops import Emitter
from oarlock.ops.compositions.layers import cubic_weight

FILTER_RADII = {"bilinear": 1, "bicubic": 2}


def _windows(g: Emitter, starts: Value, stops: Value) -> tuple[Value, Value]:
    """The pixels of each window in a row, and whether each is inside it. A short window repeats its last pixel."""
    taps = g.arange(g.scalar(largest(g, g.subtract(stops, starts), 1)))
    pixels, stops = g.add(g.unsqueeze(starts, 1), taps), g.unsqueeze(stops, 1)
    return g.minimum(pixels, g.add(stops, -1)), g.less(pixels, stops)


def _filter(g: Emitter, distance: Value, radius: int) -> Value:
    """A triangle, or Keys' cubic with the slope of -0.5 that Pillow uses."""
    return g.relu(g.subtract(1, distance)) if radius == 1 else cubic_weight(g, distance, -0.5)


def _smoothly_resized(g: Emitter, x: Value, axis: int, count: Value, step: Value, radius: int) -> Value:
    """When the image shrinks, the filter widens by the step."""
    dtype, stretch = step.type.dtype, g.maximum(step, 1)
    centres, support = g.multiply(g.add(g.cast(g.arange(count), dtype), 0.5), step), g.affine(stretch, radius)
    starts, stops = (g.cast(g.floor(g.add(side(centres, support), 0.5)), INT64) for side in (g.subtract, g.add))
    pixels, inside = _windows(g, g.relu(starts), g.minimum(stops, g.size(x, axis)))
    offsets = g.subtract(g.add(g.cast(pixels, dtype), 0.5), g.unsqueeze(centres, 1))
    weights = g.where(inside, _filter(g, g.elementwise("abs", g.divide(offsets, stretch)), radius), 0)
    totals = g.reduce("sum", weights, 1, keep_dims=True)
    weights = g.divide(weights, g.where(g.equal(totals, 0), 1, totals))
    taps = g.take(x, pixels, axis)
    return g.reduce("sum", g.multiply(taps, g.align(weights, taps, axis)), axis + 1)


@imports("interp_antialias")
def interp_antialias(g: Emitter, op: Operator) -> None:
    op.ignore("align_mode", "out_d")
    x, radius = op.input(), op.choice("interp_method", "bilinear", FILTER_RADII)
    x.type.dims(4, "X")
    if x.type.dtype.kind != "f":
        raise UnsupportedError(f"it only resizes floats with antialias, and X is {x.type}")
    axes, stated = image_axes(image_layout(op, "data_layout"), 2), [op.attribute(f"out_{side}", -1) for side in "hw"]
    sizes, listed, given = g.take(g.shape(x), axes), op.inputs("SizeTensor"), op.inputs("OutSize")
    scales, factors = op.optional("Scale"), op.floats("scale")[:2]
    if not scales and factors and min(factors) > 0:
        scales = g.constant(factors, FLOAT32)
    scales = g.expand(g.cast(g.vector(scales), FLOAT32), [2]) if scales and not listed else None
    if scales and not given:
        counts = g.cast(g.multiply(g.cast(sizes, FLOAT32), scales), INT64)
    else:
        counts = g.cast(g.reshape(g.integers(listed or given or stated), [2]), INT64)
    counts = require(g, counts, "greater", 0, "the result's height and width must be positive")
    before, after = g.cast(sizes, FLOAT32), g.cast(counts, FLOAT32)
    if op.attribute("align_corners", True):
        steps = g.where(g.less(1, counts), g.divide(g.add(before, -1), g.maximum(g.add(after, -1), 1)), 0)
    else:
        steps = g.divide(1, scales) if scales else g.divide(before, after)
    steps = g.where(
        g.reduce("all", g.equal(counts, sizes), 0), 1, steps
    )  # Such an image is copied, whatever the scale.
    dtype = x.type.dtype if x.type.dtype.itemsize >= FLOAT32.itemsize else FLOAT32
    y = g.cast(x, dtype)
    for side, axis in enumerate(axes):
        y = _smoothly_resized(g, y, axis, g.take(counts, side), g.cast(g.take(steps, side), dtype), radius)
    op.output(g.cast(y, x.type.dtype))


def _fractional_windows(g: Emitter, size: Value, count: int, window: int, phase: float) -> Value:
    """Graham's pseudo-random windows. Without a size of their own, each ends where the next starts."""
    size = require(g, size, "greater_equal", count + max(window - 1, 0), "the image is too small for the windows")
    step = g.divide(g.cast(g.add(size, -window), FLOAT32), max(count - (window > 0), 1))
    shift = g.number(phase, FLOAT32)
    if not window:
        least = g.divide(size, count)
        first = g.add(g.divide(g.cast(g.add(least, 2), FLOAT32), step), -1)
        last = g.add(g.divide(g.cast(g.subtract(g.add(size, 1), least), FLOAT32), step), 1 - count)
        shift = g.multiply(shift, g.minimum(first, last))
    edges = g.cast(g.multiply(g.add(g.cast(g.arange(count + 1), FLOAT32), shift), step), INT64)
    edges = g.subtract(edges, g.cast(g.multiply(shift, step), INT64))
    starts = g.slice(edges, 0, 0, count)
    stops = g.add(starts, window) if window else g.slice(edges, 0, 1, count + 1)
    return _windows(g, starts, g.minimum(stops, size))[0]


@imports("fractional_max_pool2d", "fractional_max_pool3d")
def fractional_max_pool(g: Emitter, op: Operator) -> None:
    op.ignore("return_mask")
    x, rank, phase = op.input(), spatial_rank(op), op.attribute("random_u", 0.0)
    x.type.dims(rank + 2, "X")
    counts, windows = op.ints("output_size"), op.ints("kernel_size") or (0,) * rank
    if len(counts) != rank or len(windows) != rank or min(counts) < 1 or min(windows) < 0 or not 0 <= phase < 1:
        raise ModelError(f"can't place {list(counts)} windows of {list(windows)} with a random_u of {phase}")
    if phase == 0:
        raise UnsupportedError("without random_u, it would place its windows at random")
    places = g.expand(g.arange(g.reduce("prod", g.sizes(x, 2), 0), g.sizes(x, 2)), g.shape(x))
    # Going from the last axis to the first makes the earliest item win a tie.
    for axis in reversed(range(2, rank + 2)):
        pixels = _fractional_windows(g, g.size(x, axis), counts[axis - 2], windows[axis - 2], phase)
        taps = g.take(x, pixels, axis)
        best = g.apply(ops.ArgBest(axis + 1, keep_dims=True), taps)
        places = g.apply(ops.GatherAt(axis + 1), g.take(places, pixels, axis), best)
        x, places = g.reduce("max", taps, axis + 1), g.apply(ops.Squeeze((axis + 1,)), places)
    op.output(x)
    op.output(g.cast(places, INT32), "Mask")
