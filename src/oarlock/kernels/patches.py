"""Patches of images, as a strided copy."""

from __future__ import annotations

from oarlock import ops
from oarlock.kernels.binding import Operand, Plan
from oarlock.kernels.copying import Copier
from oarlock.kernels.lowering import Bind, Site, lowers
from oarlock.kernels.padding import Padder
from oarlock.kernels.strided import contiguous_strides


@lowers(ops.Patches)
def lower_patches(site: Site[ops.Patches]) -> Bind:
    window, copier, pad = site.op.window, Copier(site), Padder(site)

    def bind(plan: Plan, x: Operand, grid: Operand, y: Operand) -> None:
        before = [window.padding(axis, size)[0] for axis, size in enumerate(x.shape[2:])]
        reach = [window.reach(axis, count) for axis, count in enumerate(grid.value.max(0).tolist())]
        x = pad.planes(plan, x, before, reach)
        image, line, plane, _ = contiguous_strides(x.shape)
        (down, across), (row_gap, column_gap) = window.strides, window.dilations
        strides, row = [down * line, across, plane, row_gap * line, column_gap], 0
        for index, (rows, columns) in enumerate(grid.value.tolist()):
            shape = (rows, columns, x.shape[2], *window.sizes)
            copier(plan, shape, x.at(index * image), strides, y.at(row * y.shape[1]), contiguous_strides(shape))
            row += rows * columns

    return bind
