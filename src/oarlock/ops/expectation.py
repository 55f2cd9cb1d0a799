"""Checks a shape on behalf of an operator that is composed of others, which would broadcast or reshape a wrong one."""

from __future__ import annotations

from dataclasses import dataclass

from oarlock.ir import UNKNOWN, Shape, ShapeError, TensorType
from oarlock.ops.shapes import View


@dataclass(frozen=True)
class Expect(View):
    """The first operand, which must have the shape that the second gives. A size of -1 stands for any."""

    role: str
    """What an error calls the operand."""

    def infer(self, x: TensorType, *others: TensorType) -> TensorType:
        # Readers would take known contents as they are, and so skip a check that is still to be made.
        result = super().infer(x, *others)
        return result if others[0].value is not None else TensorType(x.dtype, result.shape)

    def shape(self, x: TensorType, expected: TensorType) -> Shape:
        wanted = [UNKNOWN if size == -1 else size for size in expected.integers()]
        pairs = list(zip(x.dims(len(wanted), self.role), wanted, strict=True))
        if any(size != other for size, other in pairs):
            raise ShapeError(f"{self.role} must have the shape {wanted}, but is {x}")
        return tuple(other if size is UNKNOWN else size for size, other in pairs)
