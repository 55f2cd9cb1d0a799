"""Where each window's maximum stands, for the unpooling of SegNet and its like."""

from __future__ import annotations

import math

from oarlock import ops
from oarlock.ir import TensorType, product
from oarlock.jit import Floats, Int
from oarlock.kernels.lowering import lowers
from oarlock.program.kernel import Kernel
from oarlock.program.plan import Plan
from oarlock.program.tensor import TensorRef

MOST_TAPS = 64
"""The code grows with them."""


def find_maxima(
    k: Kernel,
    window: ops.Window,
    /,
    x: Floats,
    lines: Int,
    height: Int,
    width: Int,
    rows: Int,
    columns: Int,
    above: Int,
    before: Int,
) -> None:
    """A tap outside the image reads its nearest pixel. That is in the window too, and is met in the same order."""
    y, (down, across) = k.next_items("int32"), window.sizes
    with k.share(lines) as line:
        plane, row = divmod(line, rows)
        image, top = x + plane * height * width, row * window.strides[0] - above
        starts = [(top + i).at_least(0).at_most(height - 1) * width for i in range(down)]
        meets_rows = (top + down - 1).within(height + down - 1)
        with k.loop(columns) as column:
            left = column * window.strides[1] - before
            places = [(left + j).at_least(0).at_most(width - 1) for j in range(across)]
            best, winner = k.scalar(-math.inf), k.integer(-1)
            for position in (start + place for start in starts for place in places):
                wins = (item := image[position]) > best
                best, winner = wins.choose(item, best), wins.choose(position, winner)
            meets_image = meets_rows & (left + across - 1).within(width + across - 1)
            y[line * columns + column] = k.select(meets_image, winner, -1)


def _has_small_windows(op: ops.MaximumPositions, _: TensorType) -> bool:
    return (
        isinstance(pool := op.pooling, ops.Pool)
        and pool.spatial_rank == 2
        and math.prod(pool.window.sizes) <= MOST_TAPS
    )


@lowers(ops.MaximumPositions, when=_has_small_windows)
def lower_maximum_positions(plan: Plan, op: ops.MaximumPositions, x: TensorRef, y: TensorRef) -> None:
    assert isinstance(op.pooling, ops.Pool)
    window, lines = op.pooling.window, product(y.shape[:3])
    padding = (window.padding(axis, size)[0] for axis, size in enumerate(x.shape[2:]))
    work = y.size * 4 * math.prod(window.sizes)
    plan.launch(plan.compile(find_maxima, window), lines, work, x, lines, *x.shape[2:], *y.shape[2:], *padding, y)
