"""What becomes of an element type that NumPy lacks, in an operator whose function doesn't ask for it."""

from __future__ import annotations

from oarlock.errors import UnsupportedError
from oarlock.formats.onnx.elements import BFLOAT16
from oarlock.frontends.onnx.node import Node
from oarlock.frontends.onnx.tensor import Tensor
from oarlock.frontends.rounding import to_bfloat16
from oarlock.ir import FLOAT32, Value
from oarlock.ops import Emitter

_MOVING = """
    CenterCropPad Compress Concat DepthToSpace Expand Flatten Gather GatherElements GatherND Pad Reshape ReverseSequence
    Slice SpaceToDepth Split Squeeze Tile Transpose Trilu Unsqueeze Where
""".split()  # noqa: SIM905
_MEASURING = ("Shape", "Size")


def with_element(g: Emitter, node: Node, result: Value) -> Tensor:
    """Moved items keep their type, and arithmetic on bfloat16 is rounded to it."""
    narrow = {operand.narrow for operand in node.operands if operand and operand.narrow}
    if not narrow or node.knows_elements or node.type in _MEASURING:
        return Tensor(result)
    element = min(narrow, key=lambda element: element.bits)
    if node.type in _MOVING and len(narrow) == 1:
        return Tensor(result, element)
    if element != BFLOAT16:
        raise UnsupportedError(f"Oarlock can't apply it to {element.name}")
    return Tensor(to_bfloat16(g, result), element) if result.type.dtype == FLOAT32 else Tensor(result)
