"""Convolution, pooling and resampling."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from oarlock import ops
from oarlock.formats.paddle_records import Floats
from oarlock.ir import INT32, Value
from oarlock.ops import Alignment, Divisor, Layout, Rounding, Window
from oarlock.ops.decompositions import windows
from oarlock.writers.paddle.sizes import Item, items_of, listed, stated
from oarlock.writers.paddle.translator import RULES, Translator

_INTERPOLATIONS = {
    ("nearest", 2): "nearest",
    ("linear", 2): "bilinear",
    ("linear", 3): "trilinear",
    ("cubic", 2): "bicubic",
}
_OUTSIDE = {"zero": "zeros", "edge": "border", "reflect": "reflection"}


def _is_plain(op: ops.ImageOp) -> bool:
    return op.layout is Layout.CHANNELS_FIRST and op.spatial_rank in (2, 3)


def _window(window: Window) -> dict[str, Any]:
    both_sides = tuple(width for pair in zip(window.before, window.after, strict=True) for width in pair)
    return {
        "strides": window.strides,
        "paddings": window.before if window.before == window.after else both_sides,
        "padding_algorithm": "SAME" if window.same else "EXPLICIT",
        "data_format": "NCHW" if len(window.sizes) == 2 else "NCDHW",
    }


@RULES.register(ops.Conv, ops.ConvTranspose, ops.Pool)
def along_a_line(t: Translator, op: ops.Conv | ops.ConvTranspose | ops.Pool, *operands: Value) -> Value | None:
    """Runs a 1-D operator as a 2-D one, on an image of one row."""
    if op.spatial_rank != 1 or op.layout is not Layout.CHANNELS_FIRST:
        return None
    old = op.window
    window = replace(
        old,
        sizes=(1, *old.sizes),
        strides=(1, *old.strides),
        dilations=(1, *old.dilations),
        before=(0, *old.before),
        after=(0, *old.after),
    )
    if isinstance(op, ops.ConvTranspose):
        op = replace(op, extra=op.extra and (0, *op.extra), output_size=op.output_size and (1, *op.output_size))
    return t.apply(ops.Squeeze((2,)), t.apply(replace(op, window=window), *(t.unsqueeze(x, 2) for x in operands)))


def convolution_call(op: ops.Conv, weights: Value) -> tuple[str, dict[str, Any]] | None:
    """The operator's type and attributes."""
    if not _is_plain(op) or (op.window.same and max(op.window.dilations) > 1):
        return None
    is_depthwise = op.spatial_rank == 2 and op.groups > 1 and weights.type.dims(4)[1] == 1
    type = "depthwise_conv2d" if is_depthwise else f"conv{op.spatial_rank}d"
    return type, _window(op.window) | {"dilations": op.window.dilations, "groups": op.groups}


@RULES.register(ops.Conv)
def conv(t: Translator, op: ops.Conv, x: Value, weights: Value) -> Value | None:
    call = convolution_call(op, weights)
    return t.call(call[0], {"Input": x, "Filter": weights}, "Output", **call[1]) if call else None


@RULES.register(ops.ConvTranspose)
def conv_transpose(t: Translator, op: ops.ConvTranspose, x: Value, weights: Value) -> Value | None:
    if not _is_plain(op) or op.window.same:
        return None
    settings = _window(op.window) | {"dilations": op.window.dilations, "groups": op.groups}
    settings |= {"output_padding": op.extra if any(op.extra) else (), "output_size": op.output_size}
    return t.call(f"conv{op.spatial_rank}d_transpose", {"Input": x, "Filter": weights}, "Output", **settings)


def _pool(t: Translator, op: ops.Pooling, x: Value, window: Window, **attributes: bool) -> Value:
    settings = dict.fromkeys(("global_pooling", "adaptive", "ceil_mode"), False) | {"exclusive": True} | attributes
    kind = "max" if op.kind == "max" else "avg"
    type = f"pool{op.spatial_rank}d"
    return t.call(type, {"X": x}, pooling_type=kind, ksize=window.sizes, **_window(window), **settings)


@RULES.register(ops.Pool)
def pool(t: Translator, op: ops.Pool, x: Value) -> Value | None:
    """Applies only if every window overlaps the image, and Paddle's libraries agree on the divisor."""
    window, rounds_up = op.window, op.window.rounding in (Rounding.CEIL, Rounding.TRUNCATE_UP)
    rounds_up = rounds_up and max(window.strides) > 1 and not window.same
    reaches = (end + rounds_up * (stride - 1) for end, stride in zip(window.after, window.strides, strict=True))
    if not _is_plain(op) or any(
        max(ends) >= size for size, *ends in zip(window.sizes, window.before, reaches, strict=True)
    ):
        return None
    is_padded = window.same or any(window.before)
    exclusive = op.kind == "max" or op.divisor is Divisor.INSIDE or (op.divisor is Divisor.PADDED and not is_padded)
    if not exclusive and (rounds_up or window.same or window.before != window.after):
        return None
    return _pool(t, op, x, window, ceil_mode=rounds_up, exclusive=exclusive)


@RULES.register(ops.Pool)
def padded_pool(t: Translator, op: ops.Pool, x: Value) -> Value | None:
    """Expresses a rounding that Paddle lacks as padding, and a divisor that it lacks as zeros around the image."""
    pads = _is_plain(op) and windows.fixed_pads(op.window, x.type.dims(op.spatial_rank + 2)[2:])
    if not pads or any(max(widths) >= size for *widths, size in zip(*pads, op.window.sizes, strict=True)):
        return None
    before, after = map(tuple, pads)
    window = Window(op.window.sizes, op.window.strides, op.window.dilations, before, after)
    if op.kind == "max" or op.divisor is Divisor.INSIDE or (op.divisor is Divisor.PADDED and not any(before)):
        return _pool(t, op, x, window)
    beyond = tuple(last - first for first, last in zip(before, after, strict=True))
    if op.divisor is Divisor.WINDOW or min(beyond) < 0:
        return None
    return _pool(
        t, op, windows.pad_image(t, x, before, before), replace(window, before=(0,) * len(before), after=beyond)
    )


@RULES.register(ops.AdaptivePool)
def adaptive_pool(t: Translator, op: ops.AdaptivePool, x: Value) -> Value | None:
    is_global = set(op.counts) == {1}
    if not _is_plain(op) or (op.kind == "max" and not is_global):
        return None
    ones, zeros = (1,) * op.spatial_rank, (0,) * op.spatial_rank
    return _pool(
        t, op, x, Window(op.counts, ones, ones, zeros, zeros), global_pooling=is_global, adaptive=not is_global
    )


@RULES.register(ops.Resize)
def resize(t: Translator, op: ops.Resize, x: Value, target: Value) -> Value | None:
    method = _INTERPOLATIONS.get((op.method, op.axis_count))
    half_pixel = op.alignment is Alignment.EDGES
    if not method or not _is_plain(op) or x.type.dtype.kind != "f" or op.scales or op.centres_lone_pixel:
        return None
    if (half_pixel and method in ("nearest", "trilinear")) or (
        method == "bicubic" and op.alignment is Alignment.ORIGIN
    ):
        return None
    sizes: list[Item] = [-1] * op.axis_count
    scales = Floats()
    if target.type.dtype.kind != "f":
        sizes = items_of(t, target, op.axis_count)
    elif target.constant is not None and (op.steps_by_scale or not (target.constant % 1).any()):
        scales = Floats(np.resize(target.constant, op.axis_count).tolist())
    else:
        return None
    return t.call(
        f"{method}_interp_v2",
        {"X": x, "OutSize": t.cast(t.integers(sizes), INT32) if listed(t, sizes) else None},
        **dict(zip(("out_d", "out_h", "out_w"), (-1, *stated(sizes))[-3:], strict=True)),
        scale=scales,
        interp_method=method,
        align_corners=op.alignment is Alignment.CORNERS,
        align_mode=int(not half_pixel),
        data_layout="NCHW",
    )


@RULES.register(ops.Sample)
def sample(t: Translator, op: ops.Sample, x: Value, places: Value) -> Value | None:
    if not _is_plain(op) or op.method != "linear" or (op.alignment is Alignment.ORIGIN and op.outside == "reflect"):
        return None
    if op.alignment is Alignment.ORIGIN:
        across_first = t.take(t.shape(x), t.integers(range(op.axis_count + 1, 1, -1)))
        shares = t.divide(t.add(t.multiply(places, 2), 1), t.cast(across_first, places.type.dtype))
        return t.apply(replace(op, alignment=Alignment.EDGES), x, t.add(shares, -1))
    settings = {"padding_mode": _OUTSIDE[op.outside], "align_corners": op.alignment is Alignment.CORNERS}
    return t.call("grid_sampler", {"X": x, "Grid": places}, "Output", mode="bilinear", **settings)
