"""What a name in an ONNX graph stands for."""

from __future__ import annotations

from oarlock.formats.onnx import Element
from oarlock.formats.onnx.elements import element_of
from oarlock.frozen import Frozen
from oarlock.ir import Value


class Tensor(Frozen):
    """A value, with what ONNX's types say and the graph's don't. A sequence is a tensor array."""

    value: Value
    narrow: Element | None = None
    """The element type, if NumPy lacks it. The value holds only numbers of that type, in a wider dtype."""
    present: Value | None = None
    """Only an optional has this: whether it holds the value, which is otherwise a stand-in."""
    items: tuple[Value, ...] | None = None
    """A sequence's tensors, where they are known one by one."""

    @staticmethod
    def of(value: Value, element: Element) -> Tensor:
        return Tensor(value, element if element.is_narrow else None)

    @property
    def is_sequence(self) -> bool:
        return self.value.type.element is not None

    @property
    def element(self) -> Element:
        return self.narrow or element_of((self.value.type.element or self.value.type).dtype)
