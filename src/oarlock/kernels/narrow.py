"""Which products run in 16 or 8 bits, and their weights.

Levels are multiplied exactly. Floats are *scaled*: each row, and each column of the weights, is brought to a fixed
length and rounded. No sum of their products can exceed the product of the two lengths, so none overflows.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from oarlock.ir import FLOAT32, INT8, INT32, Array, DType
from oarlock.jit import Target
from oarlock.jit.dots import FLOAT, SMMLA, Dot, dot_for
from oarlock.kernels.product import Panels
from oarlock.program.plan import Plan

LONGEST_ROW = 2**16
LARGEST_WEIGHT = 1e18
UNSIGNED_SHIFT = 128
EXCESS, UNIT, EXTRA_WORDS = range(3)
"""After a row's or a column's words: what the dot adds to each of its sums, and what 1 stands for if it is scaled."""

# A product of depth d and c columns counts as d c / (d + c): its work over that on its rows and on its results.
LEAST_SCALED = 22
LEAST_PAIRED = 56
# Idle adders make scaling and pairing cheaper.
LEAST_SCALED_WITH_ADDERS = 13
LEAST_PAIRED_WITH_ADDERS = 19


class Lengths(NamedTuple):
    """They leave room for what rounding adds."""

    row: int
    column: int
    largest_weight: int


def lengths_of(dot: Dot) -> Lengths:
    if dot.items == "float16":
        return Lengths(128, 256, 256)
    return Lengths(24000, 86000, 8500) if dot.paired_thirds else Lengths(32000, 65000, 32000)


def choose_dot(plan: Plan, dtype: DType, weights: Array, depth: int, columns: int) -> Dot | None:
    """For rows of that dtype. None if they stay as they are, in float32."""
    target, size = plan.target, depth * columns // (depth + columns)
    if dtype == INT8:
        dot = dot_for(target, "int8", "int16") if depth <= LONGEST_ROW else FLOAT
    else:
        dot = dot_for(target, "int16", "float16")
        least = LEAST_SCALED_WITH_ADDERS if target.has_adders else LEAST_SCALED
        pays = plan.precision == "fast" and dot != FLOAT and size >= least
        if not pays or depth > LONGEST_ROW or not _is_moderate(weights):
            return None
    if dot.name == "pmaddwd" and size >= LEAST_PAIRED:  # That needs an addition for each multiplication anyway.
        return dot.paired(3)
    return dot.paired(2) if dot.items == "int16" and target.has_adders and size >= LEAST_PAIRED_WITH_ADDERS else dot


def _is_moderate(weights: Array) -> bool:
    return all(abs(float(x)) < LARGEST_WEIGHT for x in (weights.min(), weights.max()))


def words_of(target: Target, dot: Dot, depth: int) -> int:
    """Those of a row or a column. Zeros fill the last step, or a last vector where one load serves several."""
    whole = target.lanes if target.multiplies_by_lane else dot.words
    return -(-depth // (dot.group * whole)) * whole


def pack_words(matrices: Array, panels: Panels, words: int, is_scaled: bool) -> Array:
    """[..., depth, columns] as panels of words."""
    dot, (*outer, _, columns) = panels.dot, matrices.shape
    grouped = np.zeros((*outer, words + EXTRA_WORDS, columns, dot.group), dot.weights)
    lines = grouped.view(FLOAT32)[..., 0]
    if is_scaled:
        matrices, lines[..., words + UNIT, :] = _scaled(matrices, dot)
    for member in range(dot.group):
        part = matrices[..., member :: dot.group, :]
        grouped[..., : part.shape[-2], :, member] = part
    excess = lines.view(INT32)[..., words + EXCESS, :]
    if dot.paired_thirds:
        firsts, seconds = (grouped[..., word:words:2, :, :].reshape(*outer, words // 2, -1) for word in (0, 1))
        excess[...] = np.einsum("...wc,...wc->...c", firsts, seconds, dtype=INT32).reshape(*outer, -1, 2).sum(axis=-1)
    elif dot.items == "uint8":
        excess[...] = UNSIGNED_SHIFT * matrices.sum(axis=-2, dtype=INT32)
    packed = panels.pack(lines)
    if dot == SMMLA:  # A step's first vector gets both words of two columns, and its second those of the other two.
        steps = packed[..., :words, :].reshape(*packed.shape[:-2], words // 2, 2, -1, 2, 2)
        steps[...] = np.einsum("...wvpc->...pvcw", steps).copy()
    return packed


def _scaled(matrices: Array, dot: Dot) -> tuple[Array, Array]:
    """Also gives each column's unit."""
    peaks = np.maximum(np.abs(matrices, dtype=FLOAT32).max(axis=-2), np.finfo(FLOAT32).tiny)
    shares, wanted = matrices / peaks[..., None, :], lengths_of(dot)
    lengths = np.sqrt(np.einsum("...dc,...dc->...c", shares, shares))
    factors = np.minimum(wanted.column / np.maximum(lengths, 1), wanted.largest_weight)
    shares *= factors[..., None, :]
    return shares if dot.weights == "float16" else np.rint(shares, out=shares), peaks / factors
