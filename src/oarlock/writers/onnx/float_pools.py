"""OpenCV follows first operands back from a `MaxPool`, and takes it for an int8 one if it meets a `QuantizeLinear`."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from oarlock.ir import Graph, Node, TensorType, Value
from oarlock.writers.onnx.calls import Call


def keep_pools_in_floats(graph: Graph) -> Graph:
    """A product whose first operand is 1 ends that search. The nodes are changed in place."""
    nodes, after_levels = [], set[Value]()
    for node in graph.nodes:
        kind = node.op.function if isinstance(node.op, Call) else ""
        if kind == "MaxPool" and (x := node.inputs[0]) in after_levels:
            one = Value(TensorType.of(np.ones((), x.type.dtype)))
            nodes.append(product := Node(Call("Mul", (), (x.type,)), (one, x), (), node.origin))
            node.inputs = product.outputs = (Value(x.type, producer=product),)
        elif kind == "QuantizeLinear" or not after_levels.isdisjoint(node.inputs[:1]):
            after_levels.update(node.outputs)
        nodes.append(node)
    return replace(graph, nodes=nodes)
