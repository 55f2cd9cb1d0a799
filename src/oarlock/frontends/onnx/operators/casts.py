"""Changing a tensor's element type."""

from __future__ import annotations

from oarlock import ops
from oarlock.errors import ModelError, UnsupportedError
from oarlock.frontends.onnx.node import Node, Results, imports
from oarlock.frontends.onnx.rounding import to_element
from oarlock.ops import Emitter

ROUNDINGS = {name: name for name in ("up", "down", "nearest")}


@imports("Cast", "CastLike")
def cast(g: Emitter, node: Node) -> Results:
    element = node.element_attribute("to") if node.type == "Cast" else node.element(1)
    saturates, rounding = node.attribute("saturate", True), node.choice("round_mode", "up", ROUNDINGS)
    if element == node.element() and element.bits != 8:
        return node.tensor()
    return to_element(g, node.input(), element, saturates, rounding)


@imports("BitCast")
def bit_cast(g: Emitter, node: Node) -> Results:
    old, new = node.element(), node.element_attribute("to")
    if old.bits != new.bits:
        raise ModelError(f"{old.name} and {new.name} have different widths")
    if old == new:
        return node.tensor()
    if old.is_narrow or new.is_narrow:
        raise UnsupportedError(f"Oarlock can't read the bits of {old.name} as {new.name}")
    return g.apply(ops.Reinterpret(new.dtype), node.input())
