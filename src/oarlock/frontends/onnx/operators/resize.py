"""Resizing: by the core operator where that gives the same, and otherwise by gathering along each axis."""

from __future__ import annotations

import functools
from typing import NamedTuple

import numpy as np

from oarlock import ops
from oarlock.errors import ModelError, UnsupportedError
from oarlock.frontends.onnx.halves import in_float32
from oarlock.frontends.onnx.levels import range_of
from oarlock.frontends.onnx.node import Node, Results, imports
from oarlock.ir import FLOAT32, FLOAT64, INT64, Value, all_known, surely
from oarlock.ir.types import MOST_AXES
from oarlock.ops import Alignment, Emitter, ResizeMethod
from oarlock.ops.compositions.layers import cubic_weight

_METHODS: dict[str, ResizeMethod] = {"nearest": "nearest", "linear": "linear", "bilinear": "linear", "cubic": "cubic"}
_ALIGNMENTS = {
    "half_pixel": Alignment.EDGES,
    "pytorch_half_pixel": Alignment.EDGES,
    "asymmetric": Alignment.ORIGIN,
    "align_corners": Alignment.CORNERS,
}
_CROP = "tf_crop_and_resize"
_MAPPINGS = (*_ALIGNMENTS, "half_pixel_symmetric", "tf_half_pixel_for_nn", _CROP)
_ROUNDINGS = ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
_REPEATS = {
    ("asymmetric", "floor"),
    ("asymmetric", "inwards"),
    ("tf_half_pixel_for_nn", "floor"),
    *((mapping, rounding) for mapping in ("half_pixel", "pytorch_half_pixel") for rounding in _ROUNDINGS[:2]),
}
"""By a whole factor, these just repeat each pixel."""


class _Settings(NamedTuple):
    method: ResizeMethod
    mapping: str = "asymmetric"
    rounding: str = "inwards"
    """Before opset 11, it is down when enlarging, and up when shrinking."""
    slope: float = -0.75
    smooths: bool = False
    excludes_outside: bool = False
    fill: float = 0


class _Axis(NamedTuple):
    number: int
    size: Value
    new_size: Value
    scale: Value
    crop: tuple[Value, Value] | None


def _one_of(node: Node, name: str, spellings: tuple[str, ...]) -> str:
    return node.choice(name, spellings[0], {spelling: spelling for spelling in spellings})


def _given(node: Node, index: int) -> Value | None:
    """An empty tensor stands for an input that is left out."""
    value = node.optional(index)
    return value if value and 0 not in (value.type.known_shape or ()) else None


def _ranked(g: Emitter, node: Node) -> Value:
    """The input. If its rank is open, the count of scales or sizes may tell it."""
    if (x := node.input()).type.known_shape is not None:
        return x
    target = _given(node, 3) or _given(node, 2) or _given(node, 1)
    rank = target.type.dims(1, "the scales or sizes")[0] if target else len(node.floats("scales"))
    if node.has("axes") or not isinstance(rank, int):
        raise UnsupportedError("its input's rank isn't known until the model runs")
    return g.expect(x, [-1] * min(rank, MOST_AXES), "the input")


@imports("Resize", "Upsample")
@in_float32
def resize(g: Emitter, node: Node) -> Results:
    x, method = _ranked(g, node), node.choice("mode", "nearest", _METHODS)
    axes = tuple(map(x.type.axis, node.ints("axes", range(x.type.rank))))
    if node.type == "Upsample" or node.opset < 11:
        factors = node.input(1) if node.opset >= 9 else g.constant(node.floats("scales"), FLOAT32)
        return _resized(g, _Settings(method), x, axes, factors, None, None)
    settings = _Settings(
        method,
        _one_of(node, "coordinate_transformation_mode", _MAPPINGS),
        _one_of(node, "nearest_mode", _ROUNDINGS),
        node.attribute("cubic_coeff_a", -0.75),
        node.attribute("antialias", False),
        node.attribute("exclude_outside", False),
        node.attribute("extrapolation_value", 0.0),
    )
    region, scales, sizes = _given(node, 1), _given(node, 2), _given(node, 3)
    fit = _one_of(node, "keep_aspect_ratio_policy", ("stretch", "not_larger", "not_smaller"))
    if sizes and fit != "stretch":
        image = g.cast(g.take(g.shape(x), axes), FLOAT32)
        scale = g.reduce("min" if fit == "not_larger" else "max", g.divide(g.cast(sizes, FLOAT32), image), 0)
        scales, sizes = g.expand(scale, [len(axes)]), g.cast(g.add(g.multiply(image, scale), 0.5), INT64)
    elif sizes:
        scales = None
    return _resized(g, settings, x, axes, scales, sizes, region if settings.mapping == _CROP else None)


def _resized(
    g: Emitter,
    settings: _Settings,
    x: Value,
    axes: tuple[int, ...],
    scales: Value | None,
    sizes: Value | None,
    region: Value | None,
) -> Value:
    if not (target := sizes or scales) or len(set(axes)) < len(axes):
        raise ModelError("it needs scales or sizes, for axes that differ")
    if target.type.dims(1, "the scales or sizes")[0] != len(axes):
        raise ModelError(f"it needs {len(axes)} scales or sizes, but has {target.type}")
    if (known := g.evaluate_now(target)) is not None:
        if not np.isfinite(known).all() or (known.size and known.min() < 0):
            raise ModelError(f"can't resize by or to {known.tolist()}")
        target = g.constant(known)
    if not (scales and sizes) and (y := _by_the_core(g, settings, x, axes, target)):
        return y
    dtype, image = x.type.dtype, g.take(g.shape(x), axes)
    scales = scales or g.divide(g.cast(target, FLOAT32), g.cast(image, FLOAT32))
    counts = sizes or g.cast(g.multiply(g.cast(image, FLOAT32), scales), INT64)
    region = g.cast(g.expect(region, [2 * len(axes)], "roi"), FLOAT32) if region else None
    y = x if settings.method == "nearest" or dtype.kind == "f" else g.cast(x, np.promote_types(dtype, FLOAT32))
    for index, axis in enumerate(axes):
        if region or not _stays(x, axis, target, index, len(axes)):
            crop = (g.take(region, index), g.take(region, len(axes) + index)) if region else None
            along = _Axis(axis, g.take(image, index), g.take(counts, index), g.take(scales, index), crop)
            y = _along(g, settings, y, along)
    return y if y.type.dtype == dtype else g.cast(g.clip(g.elementwise("round_half_even", y), *range_of(dtype)), dtype)


def _stays(x: Value, axis: int, target: Value, index: int, count: int) -> bool:
    if target.type.dtype.kind == "f":
        return target.constant is not None and target.constant[index] == 1
    return surely(target.type.integers(count)[index] == x.type.shape[axis])


def _by_the_core(g: Emitter, settings: _Settings, x: Value, axes: tuple[int, ...], target: Value) -> Value | None:
    """For images whose channels are known to stay."""
    rank, are_scales = x.type.rank, target.type.dtype.kind == "f"
    skipped = len(axes) - rank + 2
    if rank < 3 or x.type.dtype != FLOAT32 or skipped < 0 or axes != tuple(range(2 - skipped, rank)):
        return None
    if (are_scales and target.constant is None) or (skipped and not _stays(x, 1, target, skipped - 1, len(axes))):
        return None
    if skipped == 2 and not _stays(x, 0, target, 0, len(axes)):
        if are_scales or all_known((x.type.shape[0], target.type.integers(len(axes))[0])):
            return None
        # Exporters copy an open batch size into the sizes.
        x = g.expect(x, [g.slice(target, 0, 0, 1), *[-1] * (rank - 1)], "an input whose batch isn't resized")
    image = g.slice(target, 0, skipped, len(axes)) if target.constant is None else g.constant(target.constant[skipped:])
    if settings.method == "nearest":
        factors = _whole_factors(x, image) if (settings.mapping, settings.rounding) in _REPEATS else None
        return (
            g.apply(ops.Resize("nearest", Alignment.ORIGIN, rank - 2), x, g.constant(factors, FLOAT32))
            if factors
            else None
        )
    if settings.method != "linear" or settings.smooths or settings.mapping not in _ALIGNMENTS:
        return None
    alignment, centres = _ALIGNMENTS[settings.mapping], settings.mapping == "half_pixel"
    return g.apply(ops.Resize("linear", alignment, rank - 2, are_scales, centres_lone_pixel=centres), x, image)


def _whole_factors(x: Value, target: Value) -> list[float] | None:
    """Only those whose rounded reciprocal never takes a pixel to just below its place."""
    if target.type.dtype.kind == "f":
        factors = np.asarray(target.constant, float)
    elif all_known(sizes := target.type.integers()) and all_known(image := x.type.shape[2:]) and all(image):
        factors = np.divide(sizes, image)
    else:
        return None
    if (factors < 1).any() or (factors % 1).any() or ((1 / factors).astype(FLOAT32) * factors < 1 - 2**-25).any():
        return None
    return list(factors.tolist())


def _along(g: Emitter, settings: _Settings, x: Value, axis: _Axis) -> Value:
    places, last = _places(g, settings.mapping, axis), g.add(axis.size, -1)
    later_axes = [-1] * (x.type.rank - 1 - axis.number)
    if settings.method == "nearest":
        pixels = g.cast(_nearest(g, settings.rounding, places, axis.scale), INT64)
        y = g.take(x, g.clip(pixels, 0, last), axis.number)
    else:
        y = _interpolated(g, settings, x, axis, places)
    if not axis.crop:
        return y
    is_outside = g.elementwise("logical_or", g.less(places, 0), g.less(g.cast(last, FLOAT32), places))
    return g.where(g.unsqueeze(is_outside, *later_axes), settings.fill, y)


def _places(g: Emitter, mapping: str, axis: _Axis) -> Value:
    """Where the result's pixels lie among the input's. In float32, whose roundings decide which is the nearest."""
    numbers, size, count = (g.cast(x, FLOAT32) for x in (g.arange(axis.new_size), axis.size, axis.new_size))
    last, gaps, is_lone = g.add(size, -1), g.maximum(g.add(count, -1), 1), g.equal(count, 1)
    centres = g.divide(g.add(numbers, 0.5), axis.scale)
    if axis.crop:
        start, stop = axis.crop
        spread = g.add(
            g.multiply(start, last), g.divide(g.multiply(g.multiply(numbers, g.subtract(stop, start)), last), gaps)
        )
        return g.where(is_lone, g.multiply(g.multiply(g.add(start, stop), 0.5), last), spread)
    match mapping:
        case "asymmetric":
            return g.divide(numbers, axis.scale)
        case "tf_half_pixel_for_nn":
            return centres
        case "half_pixel":
            return g.add(centres, -0.5)
        case "pytorch_half_pixel":
            return g.where(is_lone, 0, g.add(centres, -0.5))
        case "half_pixel_symmetric":
            lost = g.subtract(1, g.divide(count, g.multiply(size, axis.scale)))
            terms = g.multiply(g.multiply(size, 0.5), lost), g.add(numbers, 0.5), axis.scale
            offset, middles, scale = (g.cast(term, FLOAT64) for term in terms)  # As ONNX Runtime rounds them.
            return g.cast(g.add(g.add(offset, g.divide(middles, scale)), -0.5), FLOAT32)
    return g.divide(g.multiply(numbers, last), gaps)


def _nearest(g: Emitter, rounding: str, places: Value, scale: Value) -> Value:
    below = g.floor(places)
    beyond = g.subtract(places, below)
    goes_up = {
        "floor": lambda: g.constant(False),
        "ceil": lambda: g.less(0, beyond),
        "inwards": lambda: g.logical_and(g.less(0, beyond), g.less(scale, 1)),
        "round_prefer_floor": lambda: g.less(0.5, beyond),
        "round_prefer_ceil": lambda: g.elementwise("less_equal", 0.5, beyond),
    }[rounding]()
    return g.where(goes_up, g.add(below, 1), below)


def _interpolated(g: Emitter, settings: _Settings, x: Value, axis: _Axis, places: Value) -> Value:
    """To smooth an image that shrinks, the filter widens by the step."""
    radius = 1 if settings.method == "linear" else 2
    narrowing = g.minimum(axis.scale, 1) if settings.smooths else g.number(1, FLOAT32)
    reach = g.elementwise("ceil", g.divide(radius, narrowing))
    offsets = g.subtract(g.cast(g.arange(g.cast(g.multiply(reach, 2), INT64)), FLOAT32), g.add(reach, -1))
    taps = g.add(g.unsqueeze(offsets, 1), g.floor(places))
    distances = g.elementwise("abs", g.multiply(g.subtract(taps, places), narrowing))
    weights = g.relu(g.subtract(1, distances)) if radius == 1 else cubic_weight(g, distances, settings.slope)
    pixels = g.clip(g.cast(taps, INT64), 0, g.add(axis.size, -1))
    if settings.excludes_outside:
        weights = g.where(g.equal(g.cast(pixels, FLOAT32), taps), weights, 0)
    if settings.excludes_outside or settings.smooths:
        totals = g.reduce("sum", weights, 0)
        weights = g.divide(weights, g.where(g.equal(totals, 0), 1, totals))
    weights = g.unsqueeze(g.cast(weights, x.type.dtype), *[-1] * (x.type.rank - 1 - axis.number))

    def weighed(pixels: Value, weights: Value) -> Value:
        """An infinite pixel that has no weight stays out."""
        return g.where(g.equal(weights, 0), 0, g.multiply(g.take(x, pixels, axis.number), weights))

    if settings.smooths:
        return g.reduce("sum", weighed(pixels, weights), axis.number)
    return functools.reduce(g.add, (weighed(g.take(pixels, tap), g.take(weights, tap)) for tap in range(2 * radius)))
