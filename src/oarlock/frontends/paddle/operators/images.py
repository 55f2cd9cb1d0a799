"""Resizing, warping and comparing images."""

from __future__ import annotations

import itertools
from dataclasses import replace

import numpy as np

from oarlock import ops
from oarlock.errors import ModelError, UnsupportedError
from oarlock.frontends.paddle import releases
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.frontends.paddle.windows import image_layout
from oarlock.ir import FLOAT32, Value
from oarlock.ops import TO_THE_END, Alignment, Emitter, Outside, Rounding, SampleMethod, Window
from oarlock.ops.compositions.layers import affine_grid, coordinates

_INTERPOLATIONS: dict[str, tuple[ops.ResizeMethod, int]] = {
    "nearest": ("nearest", 2),
    "linear": ("linear", 1),
    "bilinear": ("linear", 2),
    "trilinear": ("linear", 3),
    "bicubic": ("cubic", 2),
}
_MOST_DISPLACEMENTS = 32


@imports(*(f"{name}_interp{suffix}" for name in _INTERPOLATIONS for suffix in ("", "_v2")))
def interpolate(g: Emitter, op: Operator) -> None:
    x, (method, axis_count) = op.input(), op.choice("interp_method", "bilinear", _INTERPOLATIONS)
    if method == "nearest" and x.type.known_shape is not None and x.type.rank == 5:
        axis_count = 3
    half_pixel = (op.attribute("align_mode", 1) == 0 and method == "linear") or method == "cubic"
    corners = op.attribute("align_corners", True)
    alignment = Alignment.CORNERS if corners else Alignment.EDGES if half_pixel else Alignment.ORIGIN
    change = releases.NEAREST_STEPS_BY_SCALE if method == "nearest" else releases.STEPS_BY_SCALE
    steps_by_scale = op.type.endswith("_v2") and op.since(change)
    resize = ops.Resize(method, alignment, axis_count, steps_by_scale, layout=image_layout(op, "data_layout"))
    if axis_count != 2 and op.since(releases.CENTRED_LONE_PIXELS):
        resize = replace(resize, centres_lone_pixel=True)

    stated = [op.attribute(name, -1) for name in ("out_d", "out_h", "out_w")][-axis_count:]
    listed, size, scale_tensor = op.inputs("SizeTensor"), op.inputs("OutSize"), op.optional("Scale")
    scales = op.floats("scale")[:axis_count]
    scales = scales if scales and min(scales) > 0 else ()
    if listed:
        target = g.integers(listed)
    elif size:  # It sets the result's size, but a scale beside it still sets the step.
        if scale_tensor and resize.steps_by_scale and not corners:
            raise UnsupportedError("both the size and the scale are given by tensors")
        resize, target = replace(resize, scales=scales), g.integers(size)
    elif scale_tensor:
        target = g.cast(scale_tensor, FLOAT32)
    else:
        target = g.constant(scales, FLOAT32) if scales else g.integers(stated)
    pixels = g.cast(x, FLOAT32) if x.type.dtype == np.uint8 and method == "linear" else x
    op.output(g.cast(g.apply(resize, pixels, target), x.type.dtype), lod=op.lod() if size and not listed else ())


@imports("grid_sampler")
def grid_sampler(g: Emitter, op: Operator) -> None:
    x, grid = op.input(), op.input("Grid")
    nearest: SampleMethod = "round_half_even" if op.since(releases.SAMPLES_HALVES_TO_EVEN) else "round_half_away"
    method: SampleMethod = op.choice("mode", "bilinear", {"bilinear": "linear", "nearest": nearest})
    outside: Outside = op.choice("padding_mode", "zeros", {"zeros": "zero", "border": "edge", "reflection": "reflect"})
    alignment = Alignment.CORNERS if op.attribute("align_corners", True) else Alignment.EDGES
    is_volume = any(len(value.type.known_shape or ()) == 5 for value in (x, grid))
    op.output(g.apply(ops.Sample(method, alignment, outside, 3 if is_volume else 2), x, grid), "Output", op.lod())


@imports("affine_grid")
def make_affine_grid(g: Emitter, op: Operator) -> None:
    theta, shape = op.input("Theta"), op.integers("OutputShape", "output_shape")
    rank = 3 if shape.type.known_shape == (5,) or op.declared_shape("Theta")[1:2] == (3,) else 2
    op.output(affine_grid(g, theta, shape, rank, op.attribute("align_corners", True)), "Output", op.lod("Theta"))


@imports("polygon_box_transform")
def polygon_box_transform(g: Emitter, op: Operator) -> None:
    """Pairs of channels hold offsets from each pixel of a map that has a quarter of the picture's size."""
    x = op.input("Input")
    x.type.dims(4)
    pixels = g.transpose(coordinates(g, g.sizes(x, 2), 2, x.type.dtype), (2, 0, 1))
    pairs = g.apply(ops.Unflatten(1, (-1, 2)), x)
    op.output(g.reshape(g.subtract(g.multiply(pixels, 4), pairs), g.shape(x)), "Output")


@imports("correlation")
def correlation(g: Emitter, op: Operator) -> None:
    """A channel for each displacement: the mean product of a patch of one image and the displaced one of the other."""
    op.ignore("corr_type_multiply")
    padding, reach = op.attribute("pad_size", 0), op.attribute("max_displacement", 0)
    size, stride, step = (op.attribute(name, 1) for name in ("kernel_size", "stride1", "stride2"))
    if reach < 0 or step < 1 or size % 2 == 0:
        raise ModelError(f"can't displace a patch of size {size} by up to {reach} in steps of {step}")
    if reach // step > _MOST_DISPLACEMENTS:
        raise UnsupportedError(f"it takes more than {_MOST_DISPLACEMENTS} steps in each direction")

    widths = g.integers([0, 0, padding, padding])
    first, second = (
        g.apply(ops.Pad(), x, widths, widths, g.number(0, x.type.dtype))
        for x in (op.input("Input1"), op.input("Input2"))
    )

    def displaced(x: Value, moves: tuple[int, ...]) -> Value:
        ends = [move - reach or TO_THE_END for move in moves]
        return g.apply(ops.Slice((2, 3)), x, g.integers([reach + move for move in moves]), g.integers(ends))

    centre, multiply = displaced(first, (0, 0)), ops.Elementwise("multiply", broadcasts=False)
    every_move = itertools.product(range(reach % step - reach, reach + 1, step), repeat=2)
    products = [g.apply(multiply, centre, displaced(second, moves)) for moves in every_move]
    means = g.concat(1, *(g.apply(ops.Reduce("mean", (1,), keep_dims=True), product) for product in products))
    patch = Window((size, size), (stride, stride), (1, 1), (0, 0), (0, 0), rounding=Rounding.FLOOR)
    op.output(g.apply(ops.Pool("mean", patch), means), "Output")


@imports("im2sequence")
def im2sequence(g: Emitter, op: Operator) -> None:
    x, sizes, paddings = op.input(), op.ints("kernels"), op.ints("paddings", (0, 0, 0, 0))
    if len(sizes) != 2 or len(paddings) != 4:
        raise ModelError(f"expected 2 kernel sizes and 4 paddings, but got {list(sizes)} and {list(paddings)}")
    window = Window(sizes, op.ints("strides", (1, 1)), (1, 1), paddings[:2], paddings[2:])
    grid, offsets = g.apply_all(ops.PatchGrid(window, op.ints("out_stride", (1, 1))), g.shape(x), *op.inputs("Y"))
    op.output(g.apply(ops.Patches(window), x, grid), lod=(offsets,))
