"""Plain, transposed and deformable convolution."""

from __future__ import annotations

from dataclasses import replace

from oarlock import ops
from oarlock.errors import ModelError, UnsupportedError
from oarlock.frontends.paddle import releases
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.frontends.paddle.windows import image_axes, image_layout, sliding_window, spatial_rank
from oarlock.ir import Value
from oarlock.ops import Emitter, Window
from oarlock.ops.compositions.layers import convolve_patches, deformed_convolution


def _window_sizes(op: Operator) -> tuple[int, ...]:
    """Of a filter that is fed or computed, the declared ones are relied on, and the core operator checks them."""
    shape, declared = op.input("Filter").type.dims(spatial_rank(op) + 2, "the filter"), op.declared_shape("Filter")
    stated = declared if len(declared) == len(shape) else (-1,) * len(shape)
    return tuple(size if isinstance(size, int) else hint for size, hint in zip(shape[2:], stated[2:], strict=True))


def _filter_window(op: Operator) -> Window:
    if min(sizes := _window_sizes(op)) < 0:
        raise UnsupportedError("the filter's window size isn't known until the model runs")
    return sliding_window(op, sizes)


def _with_bias(g: Emitter, op: Operator, y: Value) -> Value:
    bias = op.optional("Bias")
    return g.add(y, g.align(bias, y, op.channel_axis())) if bias else y


@imports("conv2d", "depthwise_conv2d", "conv3d")
def conv(g: Emitter, op: Operator) -> None:
    if min(_window_sizes(op)) < 0:
        y = _with_open_window(g, op)
    else:
        convolve = ops.Conv(_filter_window(op), op.attribute("groups", 1), layout=image_layout(op))
        y = g.apply(convolve, op.input("Input"), op.input("Filter"))
    op.output(_with_bias(g, op, y), "Output", op.lod_before(releases.CONV_DROPS_LOD, "Input"))


def _with_open_window(g: Emitter, op: Operator) -> Value:
    x, weights, rank, groups = op.input("Input"), op.input("Filter"), spatial_rank(op), op.attribute("groups", 1)
    window, is_last = sliding_window(op, (1,) * rank), op.channel_axis() == -1
    x.type.dims(rank + 2, "the input")
    if groups < 1:
        raise ModelError(f"groups must be positive, but is {groups}")
    x = g.transpose(x, (0, rank + 1, *range(1, rank + 1))) if is_last else x
    y = convolve_patches(g, x, weights, window, groups)
    return g.transpose(y, (0, *range(2, rank + 2), 1)) if is_last else y


@imports("conv2d_transpose", "depthwise_conv2d_transpose", "conv3d_transpose")
def conv_transpose(g: Emitter, op: Operator) -> None:
    x, weights, wanted = op.input("Input"), op.input("Filter"), op.integers("output_size")
    window, layout = _filter_window(op), image_layout(op)
    convolve = ops.ConvTranspose(window, op.attribute("groups", 1), op.ints("output_padding"), layout=layout)
    if (sizes := g.evaluate_now(wanted)) is not None:
        y = g.apply(replace(convolve, output_size=tuple(sizes.reshape(-1).tolist())), x, weights)
    else:
        largest = g.apply(replace(convolve, extra=tuple(stride - 1 for stride in window.strides)), x, weights)
        axes = image_axes(layout, len(window.sizes))
        y = g.apply(ops.Crop(axes), largest, g.integers([0] * len(axes)), wanted)
    op.output(_with_bias(g, op, y), "Output")


@imports("deformable_conv", "deformable_conv_v1")
def deformable_conv(g: Emitter, op: Operator) -> None:
    op.ignore("im2col_step")
    x, window, parts = op.input("Input"), _filter_window(op), op.attribute("deformable_groups", 1)
    if parts < 1:
        raise ModelError(f"deformable_groups must be positive, but is {parts}")
    operands = x, op.input("Filter"), op.input("Offset"), op.optional("Mask")
    y = deformed_convolution(g, *operands, window, op.attribute("groups", 1), parts)
    op.output(_with_bias(g, op, y), "Output")
