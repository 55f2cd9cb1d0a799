"""Reading and writing the items that indices or masks pick."""

from __future__ import annotations

from oarlock import ops
from oarlock.errors import ModelError
from oarlock.frontends.onnx.node import Node, Results, Tensor, imports
from oarlock.frontends.onnx.operands import computes, settled
from oarlock.ir import INT64, Value
from oarlock.ops import Combination, Emitter

COMBINATIONS: dict[str, Combination] = {
    "none": "replace",
    "add": "add",
    "mean": "add",
    "mul": "multiply",
    "max": "maximum",
    "min": "minimum",
}


@imports("Gather")
def gather(g: Emitter, node: Node) -> Results:
    x, indices = node.input(0), node.input(1)
    return g.take(x, settled(g, indices) if x.type.items else indices, node.attribute("axis", 0))


@imports("GatherElements")
def gather_elements(g: Emitter, node: Node) -> Results:
    return g.apply(ops.GatherAt(node.attribute("axis", 0)), node.input(0), node.input(1))


@imports("GatherND")
def gather_nd(g: Emitter, node: Node) -> Results:
    """An index's place in the batch becomes its first coordinates."""
    x, indices, batch_rank = node.input(0), node.input(1), node.attribute("batch_dims", 0)
    if batch_rank:
        if not 0 < batch_rank < min(x.type.rank, indices.type.rank):
            raise ModelError(f"{x.type} and the indices {indices.type} can't share {batch_rank} axes")
        wanted = g.integers([g.sizes(x, 0, batch_rank), *[-1] * (indices.type.rank - batch_rank)])
        indices, column = g.expect(indices, wanted, "the indices"), g.integers([g.sizes(indices, 0, -1), 1])
        places = (g.align(g.arange(g.size(x, axis)), indices, axis) for axis in range(batch_rank))
        indices = g.concat(-1, *(g.expand(place, column) for place in places), g.cast(indices, INT64))
    return g.apply(ops.GatherAt(), x, indices)


@computes("Scatter", "ScatterElements", "ScatterND")
def scatter(g: Emitter, node: Node, x: Value) -> Value:
    axis, dtype = None if node.type == "ScatterND" else node.attribute("axis", 0), x.type.dtype
    core = ops.ScatterAt(axis, combination=node.choice("reduction", "none", COMBINATIONS))
    indices, updates = node.input(1), g.cast(node.input(2), dtype)
    if node.attribute("reduction", "none") != "mean":
        return g.apply(core, x, indices, updates)
    wide = dtype if dtype.kind == "f" or dtype.itemsize == INT64.itemsize else INT64
    totals, one = g.apply(core, g.cast(x, wide), indices, g.cast(updates, wide)), g.number(1, wide)
    counts = g.apply(core, g.expand(one, g.shape(x)), indices, one)
    return g.elementwise("divide" if dtype.kind == "f" else "floor_divide", totals, counts)


@imports("TensorScatter")
def tensor_scatter(g: Emitter, node: Node) -> Results:
    cache, update, axis = node.tensor(0), node.input(1), node.attribute("axis", -2)
    places = g.align(g.arange(g.size(update, axis)), update, axis)
    if starts := node.optional(2):
        places = g.add(places, g.align(starts, update, 0))
    if node.choice("mode", "linear", {"linear": False, "circular": True}):
        places = g.elementwise("floor_remainder", places, g.size(cache.value, axis))
    core = ops.ScatterAt(axis, from_end=False)
    return Tensor(g.apply(core, cache.value, g.expand(places, g.shape(update)), update), cache.narrow)


def _with_axis(g: Emitter, node: Node) -> tuple[Value, int]:
    """Without an axis, the input is flattened."""
    x = node.input()
    return (x, node.required("axis", int)) if node.has("axis") else (g.apply(ops.Flatten(0), x), 0)


@imports("Compress")
def compress(g: Emitter, node: Node) -> Results:
    x, axis = _with_axis(g, node)
    return g.take(x, g.nonzero(g.expect(node.input(1), [-1], "the condition")), axis)


@imports("NonZero")
def non_zero(g: Emitter, node: Node) -> Results:
    return g.transpose(g.apply(ops.NonZero(), node.input()), (1, 0))


@imports("Unique")
def unique(g: Emitter, node: Node) -> Results:
    x, axis = _with_axis(g, node)
    firsts, groups, counts = g.apply_all(ops.Unique(axis, rising=node.attribute("sorted", True)), x)
    return g.take(x, firsts, axis), firsts, groups, counts
