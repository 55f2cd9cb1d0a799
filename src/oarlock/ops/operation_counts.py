"""How much arithmetic an operator stands for."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock.ir import Op, TensorType, product
from oarlock.ops.attention import Attention
from oarlock.ops.convolution import Conv, ConvTranspose, MatMul
from oarlock.ops.fused import Fused


def multiplications(op: Op, inputs: Sequence[TensorType], outputs: Sequence[TensorType]) -> int:
    """Those of convolutions and matrix products, by their definitions. Others, and unknown sizes, count as none."""
    match op:
        case Fused(head=Op() as head):
            return multiplications(head, inputs, outputs)
        case Conv():
            count = product(outputs[0].shape + inputs[1].shape[1:])
        case ConvTranspose():
            count = product(inputs[0].shape + inputs[1].shape[1:])
        case MatMul():
            count = product(outputs[0].shape + inputs[0].shape[-1:])
        case Attention():
            depth, width = op.parts[0].shape(inputs[0])[-1], outputs[0].shape[-1]
            count = product((*outputs[0].shape[:-1], op.scores(*inputs).shape[-1], depth + width))
        case _:
            count = 0
    return count if isinstance(count, int) else 0
