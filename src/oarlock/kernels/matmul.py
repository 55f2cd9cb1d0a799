"""Matrix products."""

from __future__ import annotations

from oarlock import ops
from oarlock.ir import (
    FLOAT32,
    TensorType,
    ceil_divide,
    product,
)
from oarlock.jit import Floats, Int, Pointer
from oarlock.kernels.dense import Dense
from oarlock.kernels.formula import Epilogue, Tail
from oarlock.kernels.lowering import fixed, lowers
from oarlock.kernels.product import Panels, multiply
from oarlock.kernels.strided import axis_arguments, broadcast_strides, locate, merged_axes
from oarlock.program.kernel import Kernel
from oarlock.program.plan import Plan
from oarlock.program.tensor import TensorRef

BLOCK_TILES = 16
PANEL_COLUMNS = 64


def batched(
    k: Kernel,
    panels: Panels,
    epilogue: Epilogue,
    /,
    a: Floats,
    b: Floats,
    y: Pointer,
    units: Int,
    rows: Int,
    depth: Int,
    columns: Int,
    batch_rank: Int,
) -> None:
    """Neither operand is constant. A unit packs one panel of one matrix, and multiplies a block of rows by it."""
    finish, batch_axes, block_rows = epilogue.start(k, y), k.remaining_ints(), BLOCK_TILES * panels.rows
    with k.share(units) as unit:
        rest, panel = divmod(unit, (columns + panels.width - 1) // panels.width)
        matrix, block = divmod(rest, (rows + block_rows - 1) // block_rows)
        left, right = locate(k, matrix, batch_axes, batch_rank, [a, b])
        starts = [panel * panels.width + vector * k.lanes for vector in range(panels.vectors)]
        with k.loop(depth) as line:
            for vector, column in enumerate(starts):
                packed = right.load(line * columns + column, columns - column)
                k.scratch.store(line * panels.width + vector * k.lanes, packed)
        with k.loop(block * block_rows, ((block + 1) * block_rows).at_most(rows), panels.rows) as top:
            tile = [(top + row).at_most(rows - 1) for row in range(panels.rows)]
            sums = multiply(
                k, [left + row * depth for row in tile], k.scratch, panels.width, [k.lanes] * panels.vectors, depth
            )
            for row, totals in zip(tile, sums, strict=True):
                for column, total in zip(starts, totals, strict=True):
                    offset = (matrix * rows + row) * columns + column
                    finish.store(total, offset, column, columns - column)


def _suits(op: ops.MatMul, a: TensorType, b: TensorType) -> bool:
    return b.value is not None if op.on_levels else a.dtype == FLOAT32 and b.rank >= 2


@lowers(ops.MatMul, when=_suits, any_dtype=True, epilogue=True)
def lower_matmul(plan: Plan, op: ops.MatMul, a: TensorRef, b: TensorRef, y: TensorRef, tail: Tail) -> None:
    if b.type.value is not None and b.rank == 2 and b.value.size:
        Dense(plan, a.dtype, b.value[None], tail).launch(a.at(), y.at(), product(y.shape[:-1]))
        return
    (depth, columns), rows = b.shape[-2:], a.shape[-2] if a.rank > 1 else 1
    panels, batch = (
        Panels.choose(plan.target, 1, min(fixed(columns) or PANEL_COLUMNS, PANEL_COLUMNS)),
        y.shape[: -min(a.rank, 2)],
    )
    strides = ([n * product(x.shape[-2:]) for n in broadcast_strides(x.shape[:-2], batch)] for x in (a, b))
    axes = merged_axes(batch, *strides)
    units = product((*batch, ceil_divide(rows, BLOCK_TILES * panels.rows), ceil_divide(columns, panels.width)))
    arguments = a, b, y, units, rows, depth, columns, len(axes), *tail.arguments, *axis_arguments(axes)
    work = product((*batch, rows + panels.rows, plan.vectors(columns), depth + 8))
    plan.launch(plan.compile(batched, panels, tail.epilogue), units, work, *arguments, scratch=depth * panels.width)
