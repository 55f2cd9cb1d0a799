"""Convolutions."""

from __future__ import annotations

from oarlock import ops
from oarlock.ir import UNKNOWN, TensorType, Value
from oarlock.writers.onnx import windows
from oarlock.writers.onnx.rarities import OverhangingConv
from oarlock.writers.onnx.translator import Translator, translates

translates(ops.Conv, OverhangingConv, ops.ConvTranspose)(windows.channels_first)


def _filter(
    g: Translator, kind: str, op: ops.Conv | ops.ConvTranspose, x: Value, weights: Value, **attributes: object
) -> Value:
    window, shape = op.window, (UNKNOWN,) * (op.spatial_rank + 2)
    attributes |= {"kernel_shape": window.sizes, "strides": window.strides, "dilations": window.dilations}
    weights = g.cast(weights, x.type.dtype)
    return g.call_all(kind, [TensorType(x.type.dtype, shape)], x, weights, group=op.groups, **attributes)[0]


@translates(ops.Conv)
def conv(g: Translator, op: ops.Conv, x: Value, weights: Value) -> Value:
    window = op.window
    if pads := windows.fixed_pads(window, x.type.dims(op.spatial_rank + 2)[2:]):
        return _filter(g, "Conv", op, x, weights, pads=pads[0] + pads[1])
    if set(window.dilations) == {1} and window.same and all(map(int.__ge__, window.sizes, window.strides)):
        return _filter(g, "Conv", op, x, weights, auto_pad="SAME_UPPER")
    sides = [windows.padding(g, window, axis, g.size(x, axis + 2)) for axis in range(op.spatial_rank)]
    return _filter(g, "Conv", op, windows.pad_image(g, x, *zip(*sides, strict=True)), weights)


@translates(OverhangingConv)
def overhanging_conv(g: Translator, op: ops.Conv, x: Value, weights: Value) -> Value:
    before, after = op.window.before, g.integers(op.window.after)
    lacking = g.subtract(g.integers(op.window.extents), g.add(g.sizes(x, 2), g.integers(before)))
    return _filter(g, "Conv", op, windows.pad_image(g, x, before, g.maximum(after, lacking)), weights)


@translates(ops.ConvTranspose)
def conv_transpose(g: Translator, op: ops.ConvTranspose, x: Value, weights: Value) -> Value:
    window, axes = op.window, range(op.spatial_rank)
    extra = op.extra or (0,) * op.spatial_rank
    if not (window.same or op.output_size) and all(map(int.__lt__, extra, window.strides)):
        return _filter(g, "ConvTranspose", op, x, weights, pads=window.before + window.after, output_padding=extra)
    # The result is cut out of the whole, which has zeros at the end to spare.
    spare = list(map(max, window.strides, window.dilations))
    whole = windows.pad_image(g, _filter(g, "ConvTranspose", op, x, weights), [0] * len(spare), spare)
    starts, ends = [], []
    for axis in axes:
        before, after = windows.padding(g, window, axis, g.size(x, axis + 2))
        starts.append(before)
        ends.append(
            g.add(before, op.output_size[axis]) if op.output_size else g.subtract(extra[axis] - spare[axis], after)
        )
    return g.apply(ops.Slice(tuple(axis + 2 for axis in axes)), whole, g.integers(starts), g.integers(ends))
