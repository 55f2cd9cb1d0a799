"""Reading images at places, or in regions, that another tensor gives."""

from __future__ import annotations

import functools
import itertools

from oarlock import ops
from oarlock.errors import ModelError, UnsupportedError
from oarlock.frontends.onnx.halves import in_float32
from oarlock.frontends.onnx.node import Node, Results, imports
from oarlock.ir import INT64, Value
from oarlock.ops import Alignment, Emitter, Outside, SampleMethod
from oarlock.ops.compositions.layers import affine_grid, cubic_weight

_METHODS: dict[str, SampleMethod | None] = {
    **dict.fromkeys(("linear", "bilinear"), "linear"),
    "nearest": "round_half_even",
    **dict.fromkeys(("cubic", "bicubic")),
}
_OUTSIDES: dict[str, Outside] = {"zeros": "zero", "border": "edge", "reflection": "reflect"}
MOST_CUBIC_AXES = 3


@imports("GridSample")
@in_float32
def grid_sample(g: Emitter, node: Node) -> Results:
    x, grid, method = node.input(0), node.input(1), node.choice("mode", "linear", _METHODS)
    alignment = Alignment.CORNERS if node.attribute("align_corners", False) else Alignment.EDGES
    rank = len(x.type.known_shape or grid.type.known_shape or [1] * 4) - 2
    if rank < 1:
        raise ModelError(f"the input must have at least 3 axes, but is {x.type}")
    op = ops.Sample(method or "round_half_even", alignment, node.choice("padding_mode", "zeros", _OUTSIDES), rank)
    floats = x if x.type.dtype.kind == "f" else g.cast(x, grid.type.dtype)
    grid = g.cast(grid, floats.type.dtype)
    return g.cast(g.apply(op, floats, grid) if method else _cubic_samples(g, op, floats, grid), x.type.dtype)


def _cubic_samples(g: Emitter, nearest: ops.Sample, x: Value, grid: Value) -> Value:
    """A weighted sum of the pixels around each place."""
    rank, dtype, by_edges = nearest.axis_count, x.type.dtype, nearest.alignment is Alignment.EDGES
    if rank > MOST_CUBIC_AXES:
        raise UnsupportedError(f"it interpolates cubically along {rank} axes, and Oarlock along {MOST_CUBIC_AXES}")
    sizes = g.cast(g.take(g.shape(x), range(rank + 1, 1, -1)), dtype)
    places = g.affine(g.multiply(g.add(grid, 1), g.affine(sizes, 1, by_edges - 1)), 0.5, -0.5 * by_edges)
    terms = []
    for offsets in itertools.product(range(-1, 3), repeat=rank):
        pixels = g.add(g.floor(places), g.constant(offsets, dtype))
        weights = g.reduce("prod", cubic_weight(g, g.elementwise("abs", g.subtract(places, pixels)), -0.75), -1)
        if by_edges:
            items = g.apply(nearest, x, g.add(g.divide(g.affine(pixels, 2, 1), sizes), -1))
        else:
            items = g.apply(ops.Sample(nearest.method, Alignment.ORIGIN, nearest.outside, rank), x, pixels)
        terms.append(g.multiply(items, g.unsqueeze(weights, 1)))
    return functools.reduce(g.add, terms)


@imports("AffineGrid")
@in_float32
def make_affine_grid(g: Emitter, node: Node) -> Results:
    theta, shape = node.input(0), node.input(1)
    is_volume = shape.type.known_shape == (5,) or (theta.type.known_shape or ())[1:2] == (3,)
    return affine_grid(g, theta, shape, 3 if is_volume else 2, node.attribute("align_corners", False))


@imports("RoiAlign")
@in_float32
def roi_align(g: Emitter, node: Node) -> Results:
    x, boxes, numbers = node.input(0), node.input(1), g.cast(node.input(2), INT64)
    modes = {"half_pixel": True, "output_half_pixel": False}
    op = ops.RoiAlign(
        (node.attribute("output_height", 1), node.attribute("output_width", 1)),
        node.attribute("spatial_scale", 1.0),
        node.attribute("sampling_ratio", 0) or None,
        node.choice("coordinate_transformation_mode", "half_pixel" if node.opset >= 16 else "output_half_pixel", modes),
    )
    if node.attribute("mode", "avg") != "avg":
        raise UnsupportedError("Oarlock only averages a bin's samples")
    return g.apply(op, x, boxes, numbers)


@imports("MaxRoiPool")
@in_float32
def max_roi_pool(g: Emitter, node: Node) -> Results:
    x, regions, bins = node.input(0), g.expect(node.input(1), [-1, 5], "rois"), node.ints("pooled_shape")
    if len(bins) != 2:
        raise ModelError(f"pooled_shape must hold 2 sizes, but is {list(bins)}")
    op = ops.RoiPool((bins[0], bins[1]), node.attribute("spatial_scale", 1.0))
    return g.apply(op, x, g.slice(regions, 1, 1, 5), g.cast(g.take(regions, 0, 1), INT64))
