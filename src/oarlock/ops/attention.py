"""Attention as one operator, which a pass makes of two matrix products and the softmax between them."""

from __future__ import annotations

from typing import cast

import numpy as np

from oarlock.frozen import Frozen
from oarlock.ir import Array, Op, Shape, ShapeError, TensorType, claim_memory, ensure
from oarlock.ops.convolution import MatMul
from oarlock.ops.elementwise import broadcast
from oarlock.ops.fused import Formula
from oarlock.ops.movement import Transpose
from oarlock.ops.normalization import Softmax


class Part(Frozen):
    """Some items of a tensor under another order of axes, such as the heads of one of three projections."""

    order: tuple[int, ...]
    """The tensor's axis for each of the part's. Those that it leaves out have one item."""
    ranges: tuple[tuple[int, int, int], ...] = ()
    """An axis, a start and a stop. Other axes are whole."""

    def shape(self, x: TensorType) -> Shape:
        sizes = list(x.shape)
        for axis, start, stop in self.ranges:
            if not ensure(stop <= sizes[axis]):
                raise ShapeError(f"axis {axis} of {x} has fewer than {stop} items")
            sizes[axis] = stop - start
        return tuple(sizes[axis] for axis in self.order)

    def of(self, x: Array) -> Array:
        for axis, start, stop in self.ranges:
            x = x[(slice(None),) * axis + (slice(start, stop),)]
        dropped = [axis for axis in range(x.ndim) if axis not in self.order]
        return np.asarray(x.transpose(*dropped, *self.order)[(0,) * len(dropped)])


class Attention(Op):
    """`softmax(formula(scale * queries @ keys.T, *masks)) @ values * gain`, transposed by `order`.

    The first three operands hold the queries, the keys and the values, each a row for a token. Their last axes stay
    last, as the result's does. The masks are floats or bools that broadcast against the scores.
    """

    parts: tuple[Part, ...]
    order: tuple[int, ...]
    formula: Formula
    scale: float = 1
    gain: float = 1
    zeroes_nan: bool = False
    """Whether shares that are NaN count as 0, as those of a wholly masked row do in PyTorch."""

    def scores(self, *operands: TensorType) -> TensorType:
        queries, keys = (part.shape(x) for part, x in zip(self.parts[:2], operands, strict=False))
        shapes = queries, (*keys[:-2], keys[-1], keys[-2])
        products = MatMul().infer(*(TensorType(operands[0].dtype, shape) for shape in shapes))
        return TensorType(products.dtype, broadcast([x.shape for x in (products, *operands[3:])]))

    def untransposed(self, *operands: TensorType) -> TensorType:
        values = TensorType(operands[2].dtype, self.parts[2].shape(operands[2]))
        return MatMul().infer(self.scores(*operands), values)

    def infer(self, *operands: TensorType) -> TensorType:
        return Transpose(self.order).infer(self.untransposed(*operands))

    def evaluate(self, *operands: Array) -> Array:
        claim_memory((scores := self.scores(*map(TensorType.of, operands))).claimed_bytes)
        queries, keys, values = (part.of(x) for part, x in zip(self.parts, operands, strict=False))
        products = (queries * self.scale) @ keys.swapaxes(-1, -2)
        masked = self.formula.apply([products, *operands[3:]], lambda op, arrays: op.evaluate(*arrays))
        shares = Softmax(-1).evaluate(np.broadcast_to(masked, cast("tuple[int, ...]", scores.shape)))
        shares = np.where(np.isnan(shares), 0, shares) if self.zeroes_nan else shares
        return np.asarray(shares @ values * self.gain).transpose(self.order)
