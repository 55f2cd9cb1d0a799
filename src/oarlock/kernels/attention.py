"""Attention in one kernel, which never holds more scores than those of a block of keys and a panel of queries.

Queries lie across the lanes. So the softmax needs nothing from another lane, and keys and values need no transposing.
It is *online*: each query keeps its largest score so far, and scales its sums down when a block brings a larger one.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from oarlock import ops
from oarlock.ir import FLOAT32, Dim, Shape, TensorType, ceil_divide, maximum, minimum, possibly, product, select, surely
from oarlock.jit import Floats, Int, maths
from oarlock.jit.dots import FLOAT, dot_for
from oarlock.kernels.attention_blocks import Block, Design, Mask, Matrix, Panel, RoundedBlock, unpack
from oarlock.kernels.formula import is_number, work_of
from oarlock.kernels.lowering import fixed, lowers
from oarlock.kernels.narrow import LONGEST_ROW
from oarlock.kernels.product import Panels
from oarlock.kernels.strided import axis_arguments, broadcast_strides, contiguous_strides, locate, merged_axes
from oarlock.program.kernel import Kernel
from oarlock.program.layout import CACHE_LINE_FLOATS
from oarlock.program.plan import Plan
from oarlock.program.tensor import Access, TensorRef

QUERY_FLOATS = 2**15
"""A block of queries and their sums meet every block of keys, so they should stay in the second-level cache."""
LEAST_PANELS = 8
"""With fewer in a block, copying the keys and values would take a large share of the time."""
KEY_FLOATS = 2**14
LEAST_KEYS, MOST_KEYS = 48, 96
LEAST_ROUNDED, LEAST_ROUNDED_QUERIES = 24, 64
"""With fewer items in a head or fewer queries, rounding costs more than 16-bit products save."""
PANEL_COLUMNS = 32
SOFTMAX_WORK = 24


def attention(
    k: Kernel, design: Design, /, factors: Floats, units: Int, blocks: Int, queries: Int, keys: Int, block_keys: Int
) -> None:
    """A unit is a block of one head's queries. What a query gets doesn't depend on the block that it is in."""
    given_depth, given_width, batch_rank = (k.next_int() for _ in range(3))
    depth, width, line = design.depth or given_depth, design.width or given_width, design.panels.width
    dtypes = ["float32"] * 4 + [mask.dtype for mask in design.masks]
    tensors = [Matrix(k.next_items(dtype), k.next_int(), k.next_int()) for dtype in dtypes]
    batch_axes = k.remaining_ints()
    block = (Block if design.dot == FLOAT else RoundedBlock)(k, design, depth, width, block_keys)
    panel_count, panel_floats = (queries + line - 1) // line, (2 + depth + width + design.panels.rows) * line

    with k.share(units) as unit:
        head, number = divmod(unit, blocks)
        starts = locate(k, head, batch_axes, batch_rank, [x.start for x in tensors])
        q, key_rows, value_rows, y, *masks = (x._replace(start=at) for x, at in zip(tensors, starts, strict=True))
        first, stop = (n * panel_count // blocks for n in (number, number + 1))

        def panels() -> Iterator[tuple[Panel, Int, Int]]:
            """Each with its first query, and how many it has."""
            with k.loop(first, stop) as index:
                at, top = block.end + (index - first) * panel_floats, index * line
                panel = Panel(at, at + line, at + 2 * line, at + (2 + depth) * line)
                yield panel, top, (queries - top).at_most(line)

        for panel, top, count in panels():
            block.start(panel, q.moved(top), count, factors[0])
        with k.loop(0, keys, block_keys) as key, k.when(~k.is_stopped()):
            key_count = (keys - key).at_most(block_keys)
            block.fill(key_rows.moved(key), value_rows.moved(key), key_count)
            for panel, top, count in panels():
                block.score(panel, key_count)
                largest = block.apply_masks(panel, [x.moved(top, key) for x in masks], count, key_count)
                block.weigh(panel, largest, key_count)
                block.add_values(panel, key_count)
        for panel, top, count in panels():
            with k.loop(0, count, k.lanes) as lane:
                total = (keys > 0).choose(panel.total.load(lane), k.vector(1))
                factor = maths.where(total > 0, factors[1] / total, 0) if design.zeroes_nan else factors[1] / total
                unpack(k, panel.sums + lane, line, factor, y.moved(top + lane), count - lane, width)


def _located(x: TensorRef, part: ops.Part, whole: Shape) -> tuple[Access, list[Dim]]:
    """Where the part starts, and its strides when it is broadcast to `whole`."""
    strides, shape = contiguous_strides(x.shape), part.shape(x.type)
    own = [select(size == 1, 0, strides[axis]) for axis, size in zip(part.order, shape, strict=True)]
    return x.at(sum(start * strides[axis] for axis, start, _ in part.ranges)), [*[0] * (len(whole) - len(own)), *own]


def _mask(x: TensorType) -> Mask:
    rows, columns = (1, 1, *x.shape)[-2:]
    return Mask(x.dtype.name, not surely(rows == 1), not surely(columns == 1), is_number(x))


@lowers(ops.Attention)
def lower_attention(plan: Plan, op: ops.Attention, *operands: TensorRef) -> None:
    *inputs, y = operands
    types, masks = [x.type for x in inputs], inputs[3:]
    *batch, queries, width = whole = op.untransposed(*types).shape
    keys, depth = op.scores(*types).shape[-1], op.parts[0].shape(types[0])[-1]
    parts = *op.parts, ops.Part(ops.inverse_order(op.order))
    tensors = [_located(x, part, whole) for x, part in zip((*inputs[:3], y), parts, strict=True)]
    tensors += [(x.at(), broadcast_strides(x.shape, (*batch, queries, keys))) for x in masks]
    axes = merged_axes(batch, *(strides[:-2] for _, strides in tensors))

    panels = Panels.choose(plan.target, 1, PANEL_COLUMNS, widest=2)
    kinds = tuple(_mask(x.type) for x in masks)
    design = Design(panels, fixed(depth), fixed(width), op.formula, kinds, op.zeroes_nan)

    row_floats, heads = (plan.vectors(depth) + plan.vectors(width)) * panels.lanes, product(batch)
    most_keys = minimum(maximum(KEY_FLOATS // row_floats, LEAST_KEYS), MOST_KEYS)
    block_keys = maximum(ceil_divide(keys, maximum(ceil_divide(keys, most_keys), 1)), 1)
    panel_count, panel_floats = ceil_divide(queries, panels.width), (2 + depth + width + panels.rows) * panels.width
    most_panels = maximum(QUERY_FLOATS // panel_floats, LEAST_PANELS)
    blocks = ceil_divide(panel_count, most_panels)
    blocks = select(heads < 4 * plan.threads, plan.evened(blocks, panel_count), blocks)
    line_floats = row_floats + 2 * CACHE_LINE_FLOATS + panels.width * (1 + sum(mask.by_query for mask in kinds))
    scratch = (block_keys + panels.rows) * line_floats + minimum(most_panels, panel_count) * panel_floats

    steps = depth + width + SOFTMAX_WORK + work_of(op.formula) + 8 * len(masks)
    work = product((heads, panel_count, keys + 8, steps, panels.vectors))
    factors = plan.constant(np.array([op.scale, op.gain], FLOAT32))
    sizes = heads * blocks, blocks, queries, keys, block_keys, depth, width, len(axes)
    matrices = [argument for start, strides in tensors for argument in (start, *strides[-2:])]
    arguments = factors, *sizes, *matrices, *axis_arguments(axes)
    dot = dot_for(plan.target, "int16") if plan.precision == "fast" else FLOAT
    suits = dot != FLOAT and all(size and LEAST_ROUNDED <= size <= LONGEST_ROW for size in (design.depth, design.width))
    rounds = suits and queries >= LEAST_ROUNDED_QUERIES
    for condition, chosen in ((rounds, replace(design, dot=dot)), (rounds == 0, design)):
        with plan.when(condition):
            plan.launch(plan.compile(attention, chosen), heads * blocks, work, *arguments, scratch=scratch)
    if possibly(rounds):
        plan.note_arithmetic(dot.items)
