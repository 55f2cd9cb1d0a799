"""Fourier transforms, and the frames of a signal."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock import ops
from oarlock.errors import ModelError
from oarlock.frontends.paddle.complex_tensors import conjugate, join, parts
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.frontends.paddle.operators.activations import activation
from oarlock.ir import INT64, Value
from oarlock.ops import Emitter
from oarlock.ops.compositions.axes import frames_of, swap_last_axes


def _axes(op: Operator, x: Value) -> list[int]:
    axes = [x.type.axis(axis) for axis in op.ints("axes")]
    if not axes or len(set(axes)) < len(axes):
        raise ModelError(f"axes must name at least one axis and none twice, but is {axes}")
    return axes


def _transform(g: Emitter, x: Value, axes: Sequence[int], forward: bool = True) -> Value:
    order = 1 if forward else -1
    pair: Sequence[Value] = parts(g, x)[::order]
    for axis in axes:
        pair = g.apply_all(ops.Fourier(axis), *pair)
    return join(g, *pair[::order])


def _normalized(g: Emitter, op: Operator, y: Value, signal: Value, axes: Sequence[int]) -> Value:
    """`normalization` names the direction that is divided by the number of points."""
    forward = op.attribute("forward", True)
    power = op.choice(
        "normalization", "backward", {"backward": int(not forward), "forward": int(forward), "ortho": 0.5}
    )
    if not power:
        return y
    count = g.cast(g.size(signal, axes[0]), dtype := parts(g, y)[0].type.dtype)
    for axis in axes[1:]:
        count = g.multiply(count, g.cast(g.size(signal, axis), dtype))
    return g.divide(y, count if power == 1 else g.elementwise("sqrt", count))


@activation("fft_c2c")
def fft_c2c(g: Emitter, op: Operator, x: Value) -> Value:
    axes = _axes(op, x)
    return _normalized(g, op, _transform(g, x, axes, op.attribute("forward", True)), x, axes)


@activation("fft_r2c")
def fft_r2c(g: Emitter, op: Operator, x: Value) -> Value:
    axes = _axes(op, x)
    y = _transform(g, join(g, *g.apply_all(ops.Fourier(axes[-1], op.attribute("onesided", True)), x)), axes[:-1])
    return _normalized(g, op, y if op.attribute("forward", True) else conjugate(g, y), x, axes)


@activation("fft_c2r")
def fft_c2r(g: Emitter, op: Operator, x: Value) -> Value:
    axes, stated = _axes(op, x), op.attribute("last_dim_size", 0)
    length = g.constant(stated, INT64) if stated else g.affine(g.size(x, axes[-1]), 2, -2)
    spectrum = _transform(g, conjugate(g, x) if op.attribute("forward", False) else x, axes[:-1], forward=False)
    y = g.apply(ops.RealSignal(axes[-1]), *parts(g, spectrum), length)
    return _normalized(g, op, y, y, axes)


def _positive(op: Operator, name: str) -> int:
    if (number := op.attribute(name, 0)) < 1:
        raise ModelError(f"{name} must be at least 1, but is {number}")
    return number


def _is_time_first(op: Operator) -> bool:
    if (axis := op.attribute("axis", -1)) not in (0, -1):
        raise ModelError(f"axis must be 0 or -1, but is {axis}")
    return axis == 0


@imports("frame")
def frame(g: Emitter, op: Operator) -> None:
    axis = 0 if _is_time_first(op) else -1
    frames = frames_of(g, op.input(), axis, _positive(op, "frame_length"), _positive(op, "hop_length"))
    op.output(swap_last_axes(g, frames) if axis else frames)


@imports("overlap_add")
def overlap_add(g: Emitter, op: Operator) -> None:
    """Each frame is cut into hops. A hop of the signal sums the first of its own frame, the second of the last, ..."""
    x, hop, is_first = op.input(), _positive(op, "hop_length"), _is_time_first(op)
    axis = 0 if is_first else x.type.axis(-2)
    frames = x if is_first else swap_last_axes(g, x)
    count, length = g.size(frames, axis), g.size(frames, axis + 1)
    times = g.arange(g.add(g.multiply(g.add(count, -1), hop), length))
    back = g.unsqueeze(g.arange(g.divide(g.add(length, hop - 1), hop)), 1)
    numbers = g.subtract(g.divide(times, hop), back)
    samples = g.subtract(times, g.multiply(numbers, hop))
    is_inside = g.logical_and(g.logical_and(g.less(-1, numbers), g.less(numbers, count)), g.less(samples, length))
    places = g.where(is_inside, g.add(g.multiply(numbers, length), samples), 0)
    terms = g.take(g.apply(ops.Flatten(axis, axis + 1), frames), places, axis)
    op.output(g.reduce("sum", g.where(g.align(is_inside, terms, axis), terms, 0), axis))


@imports("stft")
def stft(g: Emitter, op: Operator) -> None:
    x, length = op.input(), _positive(op, "n_fft")
    x.type.dims(2, "X")
    window = g.expect(op.input("Window"), [length], "Window")
    frames = g.multiply(frames_of(g, x, 1, length, _positive(op, "hop_length")), window)
    y = join(g, *g.apply_all(ops.Fourier(2, op.attribute("onesided", True)), frames))
    op.output(swap_last_axes(g, g.affine(y, length**-0.5 if op.attribute("normalized", False) else 1)))
