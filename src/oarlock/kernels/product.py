"""The heart of every matrix product: a few rows times a panel of columns, summed in registers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import numpy as np

from oarlock.frozen import Frozen
from oarlock.ir import (
    FLOAT32,
    Array,
)
from oarlock.jit import Float, Floats, Index, Int, Items, Pointer, Target, Variable
from oarlock.jit.conversions import to_float
from oarlock.jit.dots import FLOAT, SMMLA, Dot
from oarlock.program.kernel import Kernel
from oarlock.program.layout import CACHE_LINE_FLOATS, FLOAT_BYTES
from oarlock.program.storage import aligned_zeros

MOST_ROWS = 8
"""Each row needs a pointer, and x86 has few registers for those."""
LARGEST_PANEL = 2**17
"""Floats. Each tile of rows reads the whole panel, so it should stay in the second-level cache."""


def _by_lane(target: Target, dot: Dot) -> bool:
    return target.multiplies_by_lane and dot.items != "float16"  # That instruction would take half a word.


class Panels(Frozen):
    """How a matrix's columns are cut into panels, and how many rows meet a panel at once."""

    columns: int
    lanes: int
    vectors: int
    rows: int
    dot: Dot = FLOAT

    @staticmethod
    def choose(target: Target, depth: int, columns: int, widest: int = 4, dot: Dot = FLOAT) -> Panels:
        """The register tile that wastes the least on loads, and on columns that a last panel lacks."""
        by_lane = _by_lane(target, dot)
        needed = -(-columns // target.lanes)

        def rows(vectors: int) -> int:
            free = target.registers - vectors * dot.words - dot.temporaries
            # By lane, each row keeps a vector of its items.
            most = min(free // (vectors + 1) if by_lane else (free - dot.words) // vectors, MOST_ROWS)
            return most // 2 * 2 if dot == SMMLA else most

        def cost(vectors: int) -> float:
            whole, rest = divmod(needed, vectors)
            items = rows(vectors) / (target.lanes if by_lane else 1)
            loads = whole * (items + vectors) + (items + rest if rest else 0)
            return loads / rows(vectors) * (2 if depth * vectors * target.lanes > LARGEST_PANEL * dot.group else 1)

        if target.registers < 32:  # Three vectors fill every register, and only pay where two would leave one over.
            widest = 3 if needed % 6 == 3 and needed < 12 else 2
        elif dot.paired_thirds:  # Two of three vectors keep the adders as busy as the multipliers.
            widest = min(widest, 3)
        vectors = min(range(min(needed, widest), min(needed, 2) - 1, -1), key=cost)
        return Panels(columns, target.lanes, vectors, rows(vectors), dot)

    @property
    def width(self) -> int:
        return self.vectors * self.lanes

    @property
    def count(self) -> int:
        return -(-self.columns // self.width)

    def pack(self, matrices: Array, *, lasting: bool = True, lines: int = 0) -> Array:
        """[..., depth, columns] as [..., panel, depth, width], with zeros after the last column and up to `lines`.

        Narrower items keep their bits, several to a float.
        """
        *outer, depth, _ = matrices.shape
        shape = *outer, self.count, max(depth, lines), self.width * matrices.itemsize // FLOAT_BYTES
        packed = aligned_zeros(*shape) if lasting else np.zeros(shape, FLOAT32)
        for panel in range(self.count):
            part = matrices[..., panel * self.width : (panel + 1) * self.width]
            packed.view(matrices.dtype)[..., panel, :depth, : part.shape[-1]] = part
        return packed

    def prefetcher(self, following: Pointer, rows: Int) -> Prefetcher:
        """For the next panel, while so many rows meet this one."""
        tiles = (rows + self.rows - 1) // self.rows
        return Prefetcher(following, (self.dot.words * self.width // tiles + 1).at_most(CACHE_LINE_FLOATS))

    def cases(self, k: Kernel, panel: Int, columns: Index | None = None) -> Iterator[list[int]]:
        """The `for` body is written for whole panels and for a last, narrower one. It gets each vector's lane count.

        `columns` may add whole panels.
        """
        has_whole, rest = divmod(self.columns, self.width)
        whole = has_whole if columns is None else columns // self.width
        if has_whole:
            with k.when(panel < whole if rest else True):
                yield [self.lanes] * self.vectors
        if rest:
            with k.when(panel >= whole if has_whole else True):
                yield [min(self.lanes, rest - start) for start in range(0, rest, self.lanes)]


class Prefetcher:
    """Brings the next panel into the cache a little at each step, while the current one is in use."""

    def __init__(self, start: Pointer, step: Index) -> None:
        self._next, self._step = Variable(start), step

    def advance(self) -> None:
        self._next.value.prefetch()
        self._next.value += self._step


@contextmanager
def nested(k: Kernel, loops: Sequence[tuple[Index, Index]]) -> Iterator[Index]:
    with ExitStack() as stack:
        yield sum((stack.enter_context(k.loop(count)) * stride for count, stride in loops), k.integer(0))


def multiply(
    k: Kernel,
    rows: Sequence[Floats],
    panel: Floats | Items,
    width: Index,
    counts: Sequence[int],
    run: Index,
    loops: Sequence[tuple[Index, Index]] = (),
    prefetchers: Sequence[Prefetcher] = (),
    factor: int = 1,
    dot: Dot = FLOAT,
) -> list[list[Float]]:
    """For each row, its product with a panel that is `width` columns wide, as vectors of `counts` lanes.

    With a `dot` of narrow numbers, items, weights and results are its words. A panel of integers is cast to floats.

    A row's items come in contiguous runs. `loops` gives the count and the stride of each loop around a run.
    `factor` divides the length of a run that isn't fixed.
    """
    wanted, rows = len(rows), [*rows, rows[-1]] if dot == SMMLA and len(rows) % 2 else rows
    # Many CPUs take two turns for a vector of 16 floats.
    lanes = [8 if k.lanes == 16 and count <= 8 else k.lanes for count in counts]
    sums = [[Variable(k.vector(0).resized(size)) for size in lanes] for _ in rows]
    weights = Variable(panel)
    factor = run if isinstance(run, int) else factor
    unroll = next(n for n in (2, 3, 1) if factor % n == 0)
    if lanes[-1] < lanes[0]:  # Over two steps of mixed widths, LLVM spills the sums.
        unroll = dot.words
    if by_lane := _by_lane(k.target, dot) and factor % k.lanes == 0:
        unroll = k.lanes

    def item(source: Floats, word: int) -> Float:
        if by_lane:  # LLVM only finds the instruction that takes a lane if the lane has that instruction's type.
            vector = source.as_items("float32" if dot == FLOAT else "int32").load(constant=True)
            return vector.lane(word).spread().converted("bitcast", Float)
        if len(lanes) == 1:  # The load then becomes part of the multiplication.
            return source[word].spread(lanes[0])
        spread = source.spread_at(word, lanes[0])
        return spread.fenced() if lanes[-1] < lanes[0] else spread  # Or LLVM would spread it once for each width.

    with nested(k, loops) as start, k.loop(0, run, unroll, is_hot=True) as position:
        line, totals = weights.value, [[total.value for total in row] for row in sums]
        for step in range(0, unroll, dot.words):
            words = range(step, step + dot.words)
            for prefetcher in prefetchers:
                prefetcher.advance()
            columns = [
                [to_float(line.load(word * width + vector * k.lanes)).resized(size) for word in words]
                for vector, size in enumerate(lanes)
            ]
            for index, row in enumerate(rows):
                if dot == SMMLA:  # A pair of rows has the sums of each vector's first two columns, and then the others.
                    upper, lower = ((x + start + position).load(constant=True) for x in rows[index // 2 * 2 :][:2])
                    both = upper.shuffled(lower, [*words, *(k.lanes + word for word in words)])
                    pairs = zip(totals[index], columns, strict=True)
                    totals[index] = [dot.add(total, [both], [column[index % 2]]) for total, column in pairs]
                    continue
                items = [item(row + start + position, word) for word in words]
                for vector, size in enumerate(lanes):
                    add = dot.add_paired if vector < dot.paired_vectors(len(lanes)) else dot.add
                    totals[index][vector] = add(
                        totals[index][vector], [x.resized(size) for x in items], columns[vector]
                    )
        weights.value = line + unroll * width
        for row_sums, row_totals in zip(sums, totals, strict=True):
            for variable, total in zip(row_sums, row_totals, strict=True):
                variable.value = total
    results = [[total.value.resized(k.lanes) for total in row] for row in sums]
    return _rows_apart(results)[:wanted] if dot == SMMLA else results


def _rows_apart(pairs: Sequence[Sequence[Float]]) -> list[list[Float]]:
    return [
        [left.shuffled(right, picks) for left, right in zip(*pairs[first : first + 2], strict=True)]
        for first in range(0, len(pairs), 2)
        for picks in ((0, 1, 4, 5), (2, 3, 6, 7))
    ]
