"""Working along axes, and rearranging them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from oarlock import ops
from oarlock.errors import ModelError
from oarlock.ir import INT64, Value
from oarlock.ops import TO_THE_END, Emitter


def on_axis(g: Emitter, axis: Value, operands: Sequence[Value], act: Callable[..., list[Value]]) -> list[Value]:
    """What `act(axis, *operands)` gives. If only running tells the axis, it acts on [before, axis, after] views."""
    if (known := g.evaluate_now(axis)) is not None:
        if known.size != 1:
            raise ModelError(f"expected one axis, but got {known.tolist()}")
        return act(known.item(), *operands)
    shape = g.shape(operands[0])
    before = g.slice(shape, 0, 0, axis)
    after = g.slice(g.slice(shape, 0, axis, TO_THE_END), 0, 1, TO_THE_END)
    outer, inner = (g.apply(ops.Reduce("prod"), sizes) for sizes in (before, after))
    views = [g.reshape(x, [outer, g.take(g.shape(x), axis), inner]) for x in operands]
    return [g.reshape(y, [before, g.sizes(y, 1, -1), after]) for y in act(1, *views)]


def along(g: Emitter, core: ops.Reduce | ops.Scan | ops.ArgBest, x: Value, axes: Value) -> Value:
    """Applies an operator along axes that may depend on the model's inputs."""
    if (known := g.evaluate_now(axes)) is None:
        return g.apply(ops.AlongAxes(core), x, axes)
    return g.apply(core.along(tuple(known.reshape(-1).tolist())), x)


def swap_last_axes(g: Emitter, x: Value) -> Value:
    rank = x.type.rank
    return x if rank < 2 else g.transpose(x, [*range(rank - 2), rank - 1, rank - 2])


def regroup(g: Emitter, x: Value, factors: dict[str, int], before: str, after: str) -> Value:
    """Each word of a pattern is an axis, and each letter one of its factors. `factors` omits one letter a word."""
    words = before.split()
    x.type.dims(len(words))
    for axis, word in reversed(list(enumerate(words))):
        if len(word) > 1:
            x = g.apply(ops.Unflatten(axis, tuple(factors.get(letter, -1) for letter in word)), x)
    x = g.transpose(x, ["".join(words).index(letter) for letter in after.replace(" ", "")])
    for axis, word in enumerate(after.split()):
        if len(word) > 1:
            x = g.apply(ops.Flatten(axis, axis + len(word) - 1), x)
    return x


def positions(g: Emitter, count: Value) -> Value:
    """The integers from 0 up to `count`, which is left out."""
    return g.arange(g.cast(count, INT64))


def diagonals(g: Emitter, rows: Value, columns: Value) -> Value:
    """A matrix that tells how far each item lies to the right of the main diagonal."""
    return g.subtract(positions(g, columns), g.unsqueeze(positions(g, rows), 1))


def frames_of(g: Emitter, x: Value, axis: int, length: Value | int, hop: Value | int) -> Value:
    """`axis` becomes two: the frames, and the samples of each."""
    # A signal that is too short gets one frame all the same, whose gathering then fails.
    starts = g.multiply(g.arange(g.add(g.divide(g.relu(g.subtract(g.size(x, axis), length)), hop), 1)), hop)
    return g.take(x, g.add(g.unsqueeze(starts, 1), g.arange(length)), axis)
