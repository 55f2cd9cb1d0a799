"""Layers of float16 compute in float32, where the kernels are and long sums keep their precision."""

from __future__ import annotations

import functools

import numpy as np

from oarlock.frontends.onnx.node import Importer, Node, Results, Tensor
from oarlock.frontends.onnx.operands import widened
from oarlock.ir import FLOAT32, Value
from oarlock.ops import Emitter

FLOAT16 = np.dtype(np.float16)


def in_float32(function: Importer) -> Importer:
    """Widens a node's float16 inputs. If the first is one, so are the results that `function` gives in float32."""

    @functools.wraps(function)
    def with_floats(g: Emitter, node: Node) -> Results:
        dtype = node.input().type.dtype
        node.operands = [
            Tensor(widened(g, x.value)) if x and x.value.type.dtype == FLOAT16 else x for x in node.operands
        ]
        results = function(g, node)
        if dtype != FLOAT16:
            return results
        listed = [results] if isinstance(results, Value | Tensor) else results
        return [g.cast(y, FLOAT16) if isinstance(y, Value) and y.type.dtype == FLOAT32 else y for y in listed]

    return with_floats
