"""Fourier transforms and mel filters. A last axis holds a real number, or the two parts of a complex one."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock import ops
from oarlock.formats.onnx.elements import element_of
from oarlock.frontends.onnx.node import Node, Results, imports
from oarlock.frontends.onnx.operands import computes, from_start, listed, rank_of, settled, widened
from oarlock.frontends.onnx.rounding import to_element
from oarlock.ir import FLOAT32, FLOAT64, INT64, Value, surely
from oarlock.ops import Emitter
from oarlock.ops.compositions.axes import frames_of, on_axis, positions

MEL_CORNER = 700
"""In hertz. The mel scale is linear well below it, and logarithmic above."""


def _parts(g: Emitter, x: Value, is_real: bool) -> list[Value]:
    """`is_real` tells that the operator takes nothing else."""
    if is_real or surely(x.type.shape[x.type.axis(-1)] == 1):
        return [g.apply(ops.Squeeze((-1,)), x)]
    pairs = _padded(g, x, x.type.axis(-1), g.subtract(2, g.size(x, -1)))
    return [g.take(pairs, part, -1) for part in range(2)]


def _stacked(g: Emitter, parts: Sequence[Value]) -> Value:
    return g.concat(-1, *(g.unsqueeze(part, -1) for part in parts))


def _count(g: Emitter, node: Node, index: int) -> Value:
    return settled(g, g.scalar(listed(g, node, index)))


def _padded(g: Emitter, x: Value, axis: int, zeros: Value) -> Value:
    after = g.integers([settled(g, zeros) if other == axis else 0 for other in range(x.type.rank)])
    return g.apply(ops.Pad(), x, g.integers([0] * x.type.rank), after, g.number(0, x.type.dtype))


def _with_length(g: Emitter, x: Value, axis: int, length: Value) -> Value:
    padded = _padded(g, x, axis, g.relu(g.subtract(length, g.size(x, axis))))
    return g.apply(ops.Crop((axis,)), padded, g.integers([0]), g.integers([length]))


@computes("DFT")
def dft(g: Emitter, node: Node, x: Value) -> Value:
    is_inverse, onesided = node.attribute("inverse", False), node.attribute("onesided", False)
    length = _count(g, node, 1) if node.has(1) else None

    def transform(axis: int, *parts: Value) -> list[Value]:
        axis = parts[0].type.axis(axis)
        if is_inverse and len(parts) == 1:
            parts = parts[0], g.expand(g.number(0, x.type.dtype), g.shape(parts[0]))
        if is_inverse and onesided:
            results = [
                g.apply(ops.RealSignal(axis), *parts, length or settled(g, g.affine(g.size(parts[0], axis), 2, -2)))
            ]
        else:
            order, resized = -1 if is_inverse else 1, [_with_length(g, y, axis, length) if length else y for y in parts]
            results = list(g.apply_all(ops.Fourier(axis, onesided), *resized[::order])[::order])
        return [g.divide(y, g.cast(g.size(y, axis), x.type.dtype)) for y in results] if is_inverse else results

    stated = node.attribute("axis", 1) if node.opset < 20 else -2
    axis = _count(g, node, 2) if node.has(2) else g.constant(stated, INT64)
    return _stacked(
        g, on_axis(g, from_start(g, axis, rank_of(g, x)), _parts(g, x, onesided and not is_inverse), transform)
    )


@computes("STFT")
def stft(g: Emitter, node: Node, x: Value) -> Value:
    window, onesided = node.optional(2), node.attribute("onesided", True)
    length = _count(g, node, 3) if node.has(3) else g.size(window) if window else g.size(x, 1)
    if len(x.type.known_shape or ()) == 2:  # PyTorch leaves a real signal's last axis out, and ONNX Runtime lets it.
        x = g.unsqueeze(x, 2)
    x.type.dims(3, "the signal")
    frames = [frames_of(g, part, 1, length, _count(g, node, 1)) for part in _parts(g, x, onesided)]
    if window:
        frames = [g.multiply(part, g.expect(widened(g, window), [length], "the window")) for part in frames]
    return _stacked(g, g.apply_all(ops.Fourier(2, onesided), *frames))


@imports("MelWeightMatrix")
def mel_weight_matrix(g: Emitter, node: Node) -> Results:
    """A triangle for each band, whose corners are whole bins that lie evenly on the mel scale."""
    bands, length, rate, low, high = (g.cast(g.scalar(node.input(index)), FLOAT64) for index in range(5))
    low, high = (g.elementwise("log1p", g.divide(edge, MEL_CORNER)) for edge in (low, high))
    count = g.add(bands, 2)
    mels = g.affine(g.cast(positions(g, count), FLOAT64), g.divide(g.subtract(high, low), count), low)
    hertz = g.multiply(g.elementwise("expm1", mels), MEL_CORNER)
    corners = g.floor(g.divide(g.multiply(hertz, g.add(length, 1)), rate))
    left, peak, right = (g.slice(corners, 0, start, stop) for start, stop in ((0, -2), (1, -1), (2, ops.TO_THE_END)))
    bins = g.unsqueeze(g.cast(positions(g, g.affine(length, 0.5, 1)), FLOAT64), 1)
    foot = g.where(g.less(bins, peak), left, right)
    slopes = g.subtract(1, g.elementwise("abs", g.divide(g.subtract(bins, peak), g.subtract(foot, peak))))
    weights = g.where(g.equal(bins, peak), 1, g.relu(slopes))
    return to_element(g, weights, node.element_attribute("output_datatype", element_of(FLOAT32)))
