"""Zeros around an image, for kernels that would rather not check each window."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock.jit import Floats, Int
from oarlock.kernels.binding import Operand, Plan
from oarlock.kernels.kernel import Kernel
from oarlock.kernels.lines import Sliding, reading, writing
from oarlock.kernels.lowering import Site


def pad(
    k: Kernel, /, x: Floats, y: Floats, batch: Int, planes: Int, height: Int, size: Int, lines: Int, padded: Int
) -> None:
    """From [batch, planes, height, size] to [batch, lines, planes, padded]."""
    top, left = k.next_int(), k.next_int()
    with k.share(batch * lines) as unit, k.loop(planes) as plane:
        image, line = divmod(unit, lines)
        source = x + ((image * planes + plane) * height + line - top) * size
        destination = y + (unit * planes + plane) * padded
        copied = k.select((line - top).within(height), size, k.integer(0))
        for start, stop in ((0, left), (left + copied, padded)):
            for position, count in k.vectors(stop - start):
                destination.store(start + position, k.vector(0), count)
        for position, count in k.vectors(copied):
            destination.store(left + position, source.load(position, count), count)


class Padder:
    """Puts `before` zeros ahead of an image along each axis, and enough after it to be `reach` long."""

    def __init__(self, site: Site[object]) -> None:
        self._kernel, self._lanes = site.compile(pad), site.target.lanes

    def pixels(self, plan: Plan, x: Operand, before: Sequence[int], reach: Sequence[int]) -> Operand:
        """For channels last."""
        (batch, height, width, channels), (top, left) = x.shape, before
        lines, columns = max(top + height, reach[0]), max(left + width, reach[1])
        if (lines, columns) == (height, width):
            return x
        y, source = plan.temporary(batch, lines, columns, channels), reading(x, Sliding(before=top))
        return self._launch(plan, source, y, 1, height, width * channels, top, left * channels)

    def planes(self, plan: Plan, x: Operand, before: Sequence[int], reach: Sequence[int]) -> Operand:
        """From channels first to [batch, lines, channels, columns]."""
        (batch, channels, height, width), (top, left) = x.shape, before
        y = plan.temporary(batch, max(top + height, reach[0]), channels, max(left + width, reach[1]))
        return self._launch(plan, x.at(), y, channels, height, width, top, left)

    def _launch(self, plan: Plan, x: int, y: Operand, planes: int, height: int, size: int, *before: int) -> Operand:
        batch, lines, floats = *y.shape[:2], y.shape[2] * y.shape[3]
        sizes = batch, planes, height, size, lines, floats // planes
        plan.launch(
            self._kernel, batch * lines, 4 * batch * lines * floats // self._lanes, x, writing(y), *sizes, *before
        )
        return y
