"""Constants, and the operator that does nothing."""

from __future__ import annotations

from oarlock.errors import UnsupportedError
from oarlock.frontends.onnx.node import Node, Results, imports
from oarlock.ir import FLOAT32, INT64
from oarlock.ops import Emitter


@imports("Constant")
def constant(g: Emitter, node: Node) -> Results:
    match name := next(iter(node.attributes), "value"):
        case "value" | "sparse_value":
            return node.tensor_attribute(name)
        case "value_float":
            return g.constant(node.required(name, float), FLOAT32)
        case "value_floats":
            return g.constant(node.floats(name), FLOAT32)
        case "value_int":
            return g.constant(node.required(name, int), INT64)
        case "value_ints":
            return g.constant(node.ints(name), INT64)
    raise UnsupportedError(f"Oarlock has no constants that are given as {name}")


@imports("Identity")
def identity(g: Emitter, node: Node) -> Results:
    return node.tensor()
