"""No integer can stand for NaN. So a run that narrows one takes note, and in the end gives NaN for all its floats."""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock.ir import Size
from oarlock.jit import DTYPES, Float, Index, Int, Pointer
from oarlock.program.kernel import Kernel
from oarlock.program.layout import State
from oarlock.program.plan import Plan
from oarlock.program.tensor import TensorRef


def forget_nan(plan: Plan) -> None:
    plan.assign(Size(plan.tape, State.met_nan), 0)


def note_nan(k: Kernel, x: Float, count: Index) -> None:
    with k.when((x.is_nan() & k.first_lanes(count)).any()):
        k.state(State.met_nan).release(1)


def fill_with_nan(k: Kernel, dtype: str, /, y: Pointer, size: Int) -> None:
    with k.when(k.state(State.met_nan).acquire() > 0), k.loop(size) as position:
        y.as_items(dtype)[position] = k.scalar(math.nan)


def restore_nan(plan: Plan, outputs: Sequence[TensorRef]) -> None:
    for y in outputs:
        if plan.may_lose_nan and y.dtype.kind == "f" and y.dtype.name in DTYPES:
            plan.launch(plan.compile(fill_with_nan, y.dtype.name), 1, 0, y, y.size)
