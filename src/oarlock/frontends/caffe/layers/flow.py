"""FlowNet's layers, as OpenCV runs them."""

from __future__ import annotations

import functools
import itertools

from oarlock import ops
from oarlock.errors import ModelError, UnsupportedError
from oarlock.frontends.caffe.broadcasting import same_shapes
from oarlock.frontends.caffe.layer import Layer, imports
from oarlock.ir import FLOAT32, Value
from oarlock.limits import enforce
from oarlock.ops import TO_THE_END, Alignment, Emitter

OPERATORS_PER_DISPLACEMENT = 64
"""What each counts as. It takes over a millisecond to compile, so one line of a file could take minutes."""


def _images(layer: Layer, *counts: int) -> list[Value]:
    for x in (bottoms := layer.exactly(*counts) if counts else layer.at_least(1)):
        x.type.dims(4, "each bottom")
    return bottoms


@imports("Correlation")
def correlation(g: Emitter, layer: Layer) -> Value:
    """A channel for each displacement of the second image: the mean product of the two images' patches."""
    parameters, (first, second) = layer.parameters("correlation_param"), _images(layer, 2)
    parameters.choice("correlation_type", "MULTIPLY", {"MULTIPLY": None})
    size, stride = parameters.positive("kernel_size"), parameters.positive("stride_1", 1)
    pad, most, gap = (
        parameters.get("pad", 0),
        parameters.get("max_displacement", -1),
        parameters.positive("stride_2", 1),
    )
    if size % 2 == 0 or min(pad, most) < 0:
        raise ModelError("it needs an odd kernel_size, and a max_displacement and a pad that aren't negative")
    displacements = (most // gap * 2 + 1) ** 2
    enforce(
        "operators", displacements * OPERATORS_PER_DISPLACEMENT, "it unrolls to the work of {} operators", ModelError
    )

    widths, images = g.integers([0, 0, pad, pad]), (first, g.expect(second, g.shape(first), "its second bottom"))
    first, second = (g.apply(ops.Pad(), x, widths, widths, g.number(0, FLOAT32)) for x in images)

    def displaced(x: Value, *moves: int) -> Value:
        starts, stops = [most + move for move in moves], [move - most or TO_THE_END for move in moves]
        return g.apply(ops.Slice((2, 3)), x, g.integers(starts), g.integers(stops))

    centre, moves = displaced(first, 0, 0), range(-(most // gap) * gap, most + 1, gap)
    products = (same_shapes(g, "multiply", centre, displaced(second, *at)) for at in itertools.product(moves, moves))
    means = g.concat(1, *(g.reduce("mean", product, 1, keep_dims=True) for product in products))
    window = ops.Window((size, size), (stride, stride), (1, 1), (0, 0), (0, 0), rounding=ops.Rounding.FLOOR)
    return g.apply(ops.Pool("mean", window), means)


@imports("FlowWarp")
def flow_warp(g: Emitter, layer: Layer) -> Value:
    """Reads each pixel from where the flow points, across and then down. Outside the image, it is 0."""
    layer.parameters("flow_warp_param").choice("fill_value", "ZERO", {"ZERO": None}, 1)
    x, flow = _images(layer, 2)
    flow = g.expect(flow, [g.size_vector(x), 2, g.sizes(x, 2)], "the flow")
    places, within = [], []
    for channel, (axis, shape) in enumerate([(3, [-1]), (2, [-1, 1])]):
        size = g.size(x, axis)
        places.append(place := g.add(g.slice(flow, 1, channel, channel + 1), g.cast(g.arange(size, shape), FLOAT32)))
        within += [g.elementwise("greater_equal", place, 0), g.less(place, g.cast(size, FLOAT32))]
    grid = g.transpose(g.concat(1, *places), [0, 2, 3, 1])
    warped = g.apply(ops.Sample("linear", Alignment.ORIGIN, "edge"), x, grid)
    return g.where(functools.reduce(g.logical_and, within), warped, 0)


@imports("Resample")
def resample(g: Emitter, layer: Layer) -> Value:
    parameters, (x, *reference) = layer.parameters("resample_param"), _images(layer, 1, 2)
    parameters.ignore("antialias")
    methods: dict[str, ops.ResizeMethod] = {"NEAREST": "nearest", "LINEAR": "linear"}
    method, factor = parameters.choice("type", "LINEAR", methods, 1), parameters.get("factor", 1.0)
    if factor != 1 and (reference or method == "linear" or factor < 1):
        raise UnsupportedError("as in OpenCV, a factor can only enlarge one bottom, with the type NEAREST")
    if reference or "factor" in parameters:
        parameters.ignore("height", "width")
    if reference:
        target = g.sizes(reference[0], 2)
    elif "factor" in parameters:
        target = g.constant([factor, factor], FLOAT32)
    else:
        target = g.integers([parameters.positive("height"), parameters.positive("width")])
    return g.apply(ops.Resize(method, Alignment.ORIGIN), x, target)


@imports("Accum")
def accum(g: Emitter, layer: Layer) -> Value:
    """Joins the channels of its bottoms, at the size of a last one, or else at the largest size."""
    parameters, parts = layer.parameters("accum_param"), _images(layer)
    stated = g.integers([parameters.get("top_height", 0), parameters.get("top_width", 0)])
    has_divisor = parameters.get("size_divisible_by", 0)  # OpenCV rounds down by it, which never exceeds the largest.
    if parameters.get("have_reference", False):
        *parts, reference = layer.at_least(2)
        target = g.sizes(reference, 2)
    else:
        target = functools.reduce(g.maximum, (g.sizes(x, 2) for x in parts))
        if "top_height" in parameters and not has_divisor:
            gains = g.subtract(stated, target)
            are_both_larger = g.clip(g.minimum(g.slice(gains, 0, 0, 1), g.slice(gains, 0, 1, 2)), 0, 1)
            target = g.add(target, g.multiply(gains, are_both_larger))
    return g.concat(1, *(g.apply(ops.Resize("linear", Alignment.CORNERS), x, target) for x in parts))


@imports("ChannelNorm")
def channel_norm(g: Emitter, layer: Layer) -> Value:
    (x,) = _images(layer, 1)
    return g.elementwise("sqrt", g.reduce("sum", g.multiply(x, x), 1, keep_dims=True))


@imports("DataAugmentation")
def data_augmentation(g: Emitter, layer: Layer) -> Value:
    """Takes each image's own mean from each channel. OpenCV never gets to the mean that is stored."""
    parameters, (x,) = layer.parameters("augmentation_param"), _images(layer, 1)
    parameters.ignore("augment_during_test", "max_multiplier", "crop_height", "crop_width")
    if parameters.get("mean_per_pixel", False) or parameters.get("recompute_mean", 1) < 1:
        raise UnsupportedError("it can only take off a mean for each channel, with a positive recompute_mean")
    return g.subtract(x, g.apply(ops.AdaptivePool("mean", (1, 1)), x))
