"""Works around the dtypes that Paddle lacks, or has few kernels for."""

from __future__ import annotations

from oarlock import ops
from oarlock.ir import FLOAT32, INT32, Node, Value
from oarlock.ops.rules import InexpressibleError
from oarlock.writers.common.legalizer import Legalizer
from oarlock.writers.paddle_code.net import takes

_OF_ANY_DTYPE = ops.Cast | ops.ShapeOf | ops.Reshape | ops.Transpose | ops.Concat
_OF_WIDE_INTEGERS = ops.Gather | ops.GatherAt | ops.ScatterAt | ops.Pad | ops.Tile | ops.Expand | ops.Slice
_RANKING_OR_ADDING = ops.ArgBest | ops.TopK | ops.Reduce | ops.Scan | ops.MatMul


class CodeLegalizer(Legalizer):
    def __init__(self) -> None:
        super().__init__(_takes)

    def translate(self, node: Node) -> tuple[Value, ...] | None:
        if not (narrow := _too_narrow(node)):
            return super().translate(node)
        operands = (
            self.cast(x, FLOAT32 if x.type.dtype.kind == "f" else INT32) if x in narrow else x for x in node.inputs
        )
        results = zip(self.apply_all(node.op, *operands), node.outputs, strict=True)
        return tuple(self.cast(result, wanted.type.dtype) for result, wanted in results)


def _takes(node: Node) -> bool:
    for dtype in (value.type.dtype for value in (*node.inputs, *node.outputs)):
        if dtype.kind == "u" and dtype.itemsize > 1:
            raise InexpressibleError(f"Paddle has no {dtype}")
    return takes(node) and not _too_narrow(node)


def _too_narrow(node: Node) -> list[Value]:
    """The operands that the operator has no kernel for."""
    if isinstance(node.op, _OF_ANY_DTYPE) or not takes(node):
        return []
    kinds = "fiu" if isinstance(node.op, _OF_WIDE_INTEGERS | _RANKING_OR_ADDING) else "f"
    return [x for x in node.inputs if x.type.dtype.kind in kinds and x.type.dtype.itemsize < INT32.itemsize]
