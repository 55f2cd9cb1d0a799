"""Convolution, pooling, resizing and other operators on images."""

from __future__ import annotations

from dataclasses import replace

from oarlock import ops
from oarlock.errors import ModelError, UnsupportedError
from oarlock.frontends.paddle import releases
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.ir import FLOAT32, Shape, Value, all_known
from oarlock.ops import Alignment, Divisor, Emitter, Layout, Rounding, Window


def _layout(op: Operator, attribute: str = "data_format") -> Layout:
    return Layout.CHANNELS_FIRST if op.channel_axis(attribute) == 1 else Layout.CHANNELS_LAST


def _window(op: Operator, sizes: tuple[int, ...]) -> Window:
    ones, zeros = (1,) * len(sizes), (0,) * len(sizes)
    strides, dilations, paddings = op.ints("strides", ones), op.ints("dilations", ones), op.ints("paddings", zeros)
    match op.choice("padding_algorithm", "EXPLICIT", {name: name for name in ("EXPLICIT", "SAME", "VALID")}):
        case "SAME":
            return Window(sizes, strides, ones, zeros, zeros, same=True)
        case "VALID":
            paddings = zeros
    if len(paddings) == 2 * len(sizes):
        return Window(sizes, strides, dilations, paddings[::2], paddings[1::2])
    return Window(sizes, strides, dilations, paddings, paddings)


def _filter_sizes(weights: Value) -> tuple[int, ...]:
    sizes: Shape = weights.type.dims(4, "the filter")[2:]
    if not all_known(sizes):
        raise UnsupportedError("the filter's size isn't known until the model runs")
    return tuple(sizes)


def _output_with_bias(g: Emitter, op: Operator, y: Value) -> None:
    if bias := op.optional("Bias"):
        y = g.add(y, g.align(bias, y, op.channel_axis()))
    op.output(y, "Output", op.lod("Input"))


@imports("conv2d", "depthwise_conv2d")
def conv2d(g: Emitter, op: Operator) -> None:
    weights = op.input("Filter")
    conv = ops.Conv(_window(op, _filter_sizes(weights)), op.attribute("groups", 1), layout=_layout(op))
    _output_with_bias(g, op, g.apply(conv, op.input("Input"), weights))


@imports("conv2d_transpose", "depthwise_conv2d_transpose")
def conv2d_transpose(g: Emitter, op: Operator) -> None:
    weights = op.input("Filter")
    window, groups = _window(op, _filter_sizes(weights)), op.attribute("groups", 1)
    conv = ops.ConvTranspose(window, groups, op.ints("output_padding"), op.ints("output_size"), layout=_layout(op))
    _output_with_bias(g, op, g.apply(conv, op.input("Input"), weights))


@imports("pool2d")
def pool2d(g: Emitter, op: Operator) -> None:
    kind: ops.PoolKind = op.choice("pooling_type", "max", {"max": "max", "avg": "mean"})
    sizes, layout = op.ints("ksize"), _layout(op)
    whole, adaptive = op.attribute("global_pooling", False), op.attribute("adaptive", False)
    pool: ops.Pooling
    if whole or adaptive:
        op.ignore("strides", "paddings", "padding_algorithm", "ceil_mode", "exclusive")
        pool = ops.AdaptivePool(kind, (1, 1) if whole else sizes, layout=layout)
    else:
        rounding = Rounding.TRUNCATE_UP if op.attribute("ceil_mode", False) else Rounding.TRUNCATE
        inclusive = Divisor.PADDED if op.version >= releases.CLIPPED_POOL_DIVISOR else Divisor.WINDOW
        divisor = Divisor.INSIDE if op.attribute("exclusive", True) else inclusive
        pool = ops.Pool(kind, replace(_window(op, sizes), rounding=rounding), divisor, layout=layout)
    op.output(g.apply(pool, op.input()), lod=op.lod())


@imports("nearest_interp", "nearest_interp_v2", "bilinear_interp", "bilinear_interp_v2")
def interpolate(g: Emitter, op: Operator) -> None:
    op.ignore("out_d")
    method: ops.ResizeMethod = op.choice("interp_method", "bilinear", {"nearest": "nearest", "bilinear": "linear"})
    half_pixel = op.attribute("align_mode", 1) == 0 and method == "linear"
    corners = op.attribute("align_corners", True)
    alignment = Alignment.CORNERS if corners else Alignment.EDGES if half_pixel else Alignment.ORIGIN
    resize = ops.Resize(method, alignment, steps_by_scale=op.type.endswith("_v2"), layout=_layout(op, "data_layout"))
    op.output(g.apply(resize, op.input(), _resize_target(g, op)))


def _resize_target(g: Emitter, op: Operator) -> Value:
    stated, scales = [op.attribute("out_h", -1), op.attribute("out_w", -1)], op.floats("scale")
    listed, size, scale_tensor = op.inputs("SizeTensor"), op.inputs("OutSize"), op.optional("Scale")
    if listed or size:
        return g.integers(listed or size)
    if scale_tensor:
        return g.cast(scale_tensor, FLOAT32)
    return g.constant(scales, FLOAT32) if scales and min(scales) > 0 else g.integers(stated)


@imports("im2sequence")
def im2sequence(g: Emitter, op: Operator) -> None:
    x, sizes, paddings = op.input(), op.ints("kernels"), op.ints("paddings", (0, 0, 0, 0))
    if len(sizes) != 2 or len(paddings) != 4:
        raise ModelError(f"expected 2 kernel sizes and 4 paddings, but got {list(sizes)} and {list(paddings)}")
    window = Window(sizes, op.ints("strides", (1, 1)), (1, 1), paddings[:2], paddings[2:])
    grid, offsets = g.apply_all(ops.PatchGrid(window, op.ints("out_stride", (1, 1))), g.shape(x), *op.inputs("Y"))
    op.output(g.apply(ops.Patches(window), x, grid), lod=(offsets,))
