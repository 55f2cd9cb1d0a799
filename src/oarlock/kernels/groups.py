"""Items in numbered groups, such as the candidates of each class in each image. The data sizes the results."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from oarlock import ops
from oarlock.ir import (
    FLOAT32,
    INT64,
    Dim,
    TensorType,
    maximum,
    minimum,
    product,
    select,
    surely,
)
from oarlock.jit import Bool, Float, Floats, Int, Ints, Variable
from oarlock.jit.conversions import to_float
from oarlock.kernels.checks import checked_offsets
from oarlock.kernels.copying import expanded
from oarlock.kernels.heap import PLACES, Heap, key_of, place_of, rank_of
from oarlock.kernels.lowering import lowers
from oarlock.program.kernel import Kernel
from oarlock.program.plan import Plan
from oarlock.program.tensor import TensorRef

MOST_DROPPED = 64
"""Labels. The code grows with them."""


def number_rows(k: Kernel, dtype: str, from_offsets: bool, /, y: Ints, alarm: Int, images: Int, rows: Int) -> None:
    table, done = k.next_items(dtype), Variable(k.integer(0))
    if from_offsets:
        k.alarm_if(~table.index(0).equals(0), alarm)
    with k.loop(images) as image:
        start = done.value
        count = table.index(image + 1).at_least(-1) - start if from_offsets else table.index(image)
        k.alarm_if(~(fits := count.within(rows - start + 1)), alarm)
        done.value += k.select(fits, count, 0)
        with k.loop(start, done.value) as row:
            y[row] = image
    k.alarm_if(done.value < rows, alarm)


@lowers(ops.RowImages, any_dtype=True, runs_when_empty=True)
def lower_row_images(plan: Plan, op: ops.RowImages, table: TensorRef, _: TensorRef, y: TensorRef) -> None:
    images, kernel = table.shape[0] - op.from_offsets, plan.compile(number_rows, table.dtype.name, op.from_offsets)
    plan.launch(kernel, 1, images + y.size, y, plan.alarm, images, y.size, table)


def rank(
    k: Kernel,
    op: ops.Rank,
    dtype: str,
    /,
    groups: Ints,
    keys: Ints,
    ends: Ints,
    positions: Ints,
    owners: Ints,
    offsets: Ints,
    alarm: Int,
    runs: Int,
    run: Int,
    count: Int,
    limit: Int,
) -> None:
    """The scores come in `runs` that each belong to one group. They are counted, put in groups, and ranked."""
    scores, picked = k.next_items(dtype), k.next_items(dtype)

    def candidates() -> Iterator[tuple[Int, Int]]:
        """The `for` body gets the group and the position of each."""
        with k.loop(runs) as number, k.when((group := groups[number]) >= 0):
            for first, lanes in k.vectors(run):
                start = number * run + first
                with k.when(passes(scores.floats(start, lanes)).any()), k.loop(start, start + lanes) as position:
                    is_candidate = passes(to_float(scores[position]))
                    k.alarm_if(is_candidate & (group >= count), alarm)
                    with k.when(is_candidate & (group < count)):
                        yield group, position

    def passes(items: Float) -> Bool:
        return items.is_nan() | items.equals(items) if op.threshold is None else items > op.threshold

    def height(position: Int) -> Int:
        if isinstance(score := scores[position], Float):
            return rank_of(k, score)
        number = scores.index(position)
        k.alarm_if((number < -PLACES) | (number >= PLACES), alarm)
        return number.at_least(-PLACES).at_most(PLACES - 1) + PLACES

    def turned(position: Int) -> Int:
        return PLACES - 1 - position if op.last_first else position

    with k.loop(count + 1) as group:
        offsets[group] = 0
    for group, _ in candidates():
        offsets[group + 1] += 1
    with k.loop(count) as group:
        ends[group] = offsets[group]
        offsets[group + 1] += offsets[group]
    for group, position in candidates():
        with k.when(ends[group] < offsets[group + 1]):  # The caller may be changing the scores.
            keys[ends[group]] = key_of(height(position), turned(position))
            ends[group] += 1

    total = Variable(k.integer(0))
    with k.loop(count) as group:
        heap, first = Heap(k, keys + offsets[group], ends[group] - offsets[group]).arrange(), total.value
        kept = heap.count.value.at_most(limit)
        offsets[group], total.value = first, first + kept
        with k.loop(first, first + kept) as entry:
            positions[entry] = turned(place_of(heap.pop()))
        if op.keeps_order:
            by_position = Heap(k, positions + first, kept).arrange()
            with k.loop(kept) as step:
                positions[first + kept - 1 - step] = by_position.pop()
        with k.loop(first, first + kept) as entry:
            picked[entry], owners[entry] = scores[positions[entry]], group
    offsets[count] = total.value


def _ranks_floats_or_places(op: ops.Rank, scores: TensorType, *_: TensorType) -> bool:
    """Integers are ranked to bring positions in order, and those are as limited as a heap's places."""
    return scores.dtype == FLOAT32 or (scores.dtype == INT64 and op.threshold is None)


@lowers(ops.Rank, when=_ranks_floats_or_places, any_dtype=True, allocates=True)
def lower_rank(
    plan: Plan, op: ops.Rank, scores: TensorRef, groups: TensorRef, counted: TensorRef
) -> Sequence[TensorRef]:
    (count,), size = counted.type.integers(), scores.size
    plan.require((size < PLACES) & (count >= 0))
    shared = next((n for n, given in enumerate(reversed(groups.shape)) if not surely(given == 1)), scores.rank)
    varied = scores.shape[: scores.rank - shared]
    groups = expanded(plan, groups, (*varied, *(1,) * shared))
    limit = size if op.limit is None else minimum(op.limit, size)
    room = minimum(size, count * limit)
    positions, picked, owners = (plan.allocate(dtype, room) for dtype in (INT64, scores.dtype, INT64))
    keys, ends, offsets = (plan.allocate(INT64, length) for length in (size, count, count + 1))
    sizes = product(varied), product(scores.shape[len(varied) :]), count, limit
    arguments = groups, keys, ends, positions, owners, offsets, plan.alarm, *sizes, scores, picked
    plan.launch(plan.compile(rank, op, scores.dtype.name), 1, 64 * size, *arguments)
    found = _count_in(plan, offsets, room)
    return *(x.first_rows(found) for x in (positions, picked, owners)), offsets


def _count_in(plan: Plan, offsets: TensorRef, most: Dim) -> Dim:
    """The last of the offsets."""
    plan.require(offsets.shape[0] > 0)
    count = plan.read(offsets, offsets.shape[0] - 1, most)
    plan.require((count >= 0) & (count <= most))
    return count


@lowers(ops.TrimRows, any_dtype=True, allocates=True)
def lower_trim_rows(plan: Plan, op: ops.TrimRows, rows: TensorRef, offsets: TensorRef) -> Sequence[TensorRef]:
    found = _count_in(plan, offsets, rows.shape[0])
    if not op.marks_empty:
        return rows.first_rows(found), offsets
    mark, its_offsets = plan.constant(np.full((1, 1), -1).astype(rows.dtype)), plan.constant(np.arange(2, dtype=INT64))
    return plan.either(found, rows.first_rows(found), mark), plan.either(found, offsets, its_offsets)


def list_detections(k: Kernel, /, rows: Floats, offsets: Ints, y: Floats, images: Int, found: Int) -> None:
    columns = ops.ListDetections.COLUMNS

    def write(row: Int, fields: Sequence[Float]) -> None:
        for column, field in enumerate([image.to_float(), *fields]):
            y[row * (1 + columns) + column] = field

    with k.share(images) as image:
        with k.when(found.equals(0)):
            write(image, [k.scalar(-1)] * columns)
        with k.loop(offsets[image].at_least(0), offsets[image + 1].at_most(found)) as row:
            write(row, [rows[row * columns + column] for column in range(columns)])


@lowers(ops.ListDetections, allocates=True)
def lower_list_detections(
    plan: Plan, op: ops.ListDetections, rows: TensorRef, offsets: TensorRef
) -> Sequence[TensorRef]:
    plan.require(rows.type.dims(2)[1] == op.COLUMNS)
    found, images = _count_in(plan, offsets, rows.shape[0]), offsets.shape[0] - 1
    y = plan.allocate(FLOAT32, select(found, found, images), 1 + op.COLUMNS)
    plan.launch(plan.compile(list_detections), images, y.size, rows, offsets, y, images, found)
    return [y]


def drop_labels(k: Kernel, op: ops.DropLabels, dtype: str, /, offsets: Ints, new_offsets: Ints, sequences: Int) -> None:
    labels, y, count = k.next_items(dtype), k.next_items(dtype), Variable(k.integer(0))
    y[0] = k.integer(op.placeholder or 0)
    with k.loop(sequences) as sequence:
        new_offsets[sequence], start = count.value, offsets[sequence]
        with k.loop(start, offsets[sequence + 1]) as row:
            label, is_kept = labels.index(row), row >= start
            if op.merge_repeats:
                is_kept = row.equals(start) | ~label.equals(labels.index((row - 1).at_least(start)))
            for dropped in op.dropped:
                is_kept &= ~label.equals(dropped)
            with k.when(is_kept):
                y[count.value] = label
                count.value += 1
    new_offsets[sequences] = count.value


def _has_few_integers(op: ops.DropLabels, labels: TensorType, _: TensorType) -> bool:
    return labels.dtype.kind == "i" and len(op.dropped) <= MOST_DROPPED


@lowers(ops.DropLabels, when=_has_few_integers, any_dtype=True, allocates=True)
def lower_drop_labels(plan: Plan, op: ops.DropLabels, labels: TensorRef, offsets: TensorRef) -> Sequence[TensorRef]:
    rows, sequences = labels.shape[0], offsets.shape[0] - 1
    y, new_offsets = plan.allocate(labels.dtype, maximum(rows, 1), 1), plan.allocate(INT64, sequences + 1)
    kernel, offsets = plan.compile(drop_labels, op, labels.dtype.name), checked_offsets(plan, offsets, rows)
    plan.launch(kernel, 1, 8 * (rows + sequences), offsets, new_offsets, sequences, labels, y)
    return y.first_rows(maximum(_count_in(plan, new_offsets, rows), int(op.placeholder is not None))), new_offsets
