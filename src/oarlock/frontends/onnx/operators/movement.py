"""Joining, splitting, slicing, padding, repeating and reordering."""

from __future__ import annotations

from oarlock import ops
from oarlock.errors import ModelError
from oarlock.frontends.onnx.node import Node, Results, imports
from oarlock.frontends.onnx.operands import for_each_axis, listed, rank_of, settled
from oarlock.frontends.onnx.shape_arithmetic import settled_list
from oarlock.ir import Value
from oarlock.ops import TO_THE_END, Emitter, PadMode
from oarlock.ops.compositions.axes import regroup

PAD_MODES: dict[str, PadMode] = {"constant": "constant", "reflect": "reflect", "edge": "edge", "wrap": "wrap"}
LONGEST_STEP = 2**40
"""No axis is longer, and a size plus this can't overflow."""


@imports("Transpose")
def transpose(g: Emitter, node: Node) -> Results:
    x = node.input()
    return g.transpose(x, node.ints("perm") or range(x.type.rank)[::-1])


@imports("Concat")
def concat(g: Emitter, node: Node) -> Results:
    return g.concat(node.required("axis", int), *(settled_list(g, part) for part in node.inputs()))


@imports("Split")
def split(g: Emitter, node: Node) -> Results:
    x, axis, count = node.input(), node.attribute("axis", 0), node.output_count
    sizes = g.integers([-1] * count)
    if node.has(1) or node.has("split"):
        sizes = listed(g, node, 1, "split", 13)
    elif node.has("num_outputs") and (size := node.required("num_outputs", int)) > 0:  # The last may be smaller.
        share = settled(g, g.divide(g.add(g.size(x, axis), size - 1), size))
        sizes = g.integers([share] * min(size - 1, count) + [-1])
    if sizes.type.shape[0] != count:
        raise ModelError(f"split or num_outputs doesn't fit its {count} outputs")
    return [g.apply(ops.Section((axis,)), x, sizes, g.integers([number])) for number in range(count)]


def _bounds(g: Emitter, node: Node, index: int, name: str) -> Value:
    """Exporters write the extremes of int64 for "to the end", which leave no room for arithmetic."""
    bounds = listed(g, node, index, name, 10)
    return bounds if bounds.constant is None else g.constant(bounds.constant.clip(-TO_THE_END, TO_THE_END))


@imports("Slice")
def slice_(g: Emitter, node: Node) -> Results:
    x, starts, ends = node.input(), _bounds(g, node, 1, "starts"), _bounds(g, node, 2, "ends")
    axes = listed(g, node, 3, "axes", 10) if node.has(3) or node.has("axes") else settled(g, g.arange(g.size(starts)))
    steps = _bounds(g, node, 4, "steps") if node.has(4) else settled(g, g.expand(g.integers([1]), g.shape(axes)))
    steps = settled(g, g.clip(steps, -LONGEST_STEP, LONGEST_STEP))
    may_go_backwards = steps.constant is None or (steps.constant < 0).any()
    if may_go_backwards and (starts.constant is None or (starts.constant < -1).any()):
        # A start before the first item means that item, where Python would take nothing.
        starts = settled(g, g.maximum(starts, g.multiply(g.take(g.shape(x), axes), -1)))
    if axes.constant is None:
        defaults = (starts, 0), (ends, TO_THE_END), (steps, 1)
        bounds = (for_each_axis(g, x, axes, items, default) for items, default in defaults)
        return g.apply(ops.Slice(tuple(range(x.type.rank))), x, *bounds)
    named = tuple(axes.constant.tolist())
    if steps.constant is None:
        return g.apply(ops.Slice(named), x, starts, ends, steps)
    return g.apply(
        ops.Slice(named, tuple(steps.constant.tolist()) if (steps.constant != 1).any() else None), x, starts, ends
    )


@imports("Pad")
def pad(g: Emitter, node: Node) -> Results:
    """A negative width crops."""
    x, widths = node.input(), listed(g, node, 1, "pads", 11)
    fill = node.optional(2) or g.number(node.attribute("value", 0.0) if node.opset < 11 else 0, x.type.dtype)
    if node.has(3):
        axes = listed(g, node, 3)
        sides = (g.slice(widths, 0, *bounds) for bounds in ((0, g.size(axes)), (g.size(axes), TO_THE_END)))
        widths = g.integers([for_each_axis(g, x, axes, side, 0) for side in sides])
    rank = len(widths.type.integers()) // 2 if x.type.known_shape is None else x.type.rank
    if len(items := widths.type.integers(2 * rank)) != 2 * rank:
        raise ModelError(f"{x.type} needs {2 * rank} pads, but gets {len(items)}")
    each = [item if isinstance(item, int) else g.take(widths, index) for index, item in enumerate(items)]
    added = [max(width, 0) if isinstance(width, int) else g.relu(width) for width in each]
    core = ops.Pad(node.choice("mode", "constant", PAD_MODES))
    operands = g.integers(added[:rank]), g.integers(added[rank:]), g.scalar(fill)
    if core.mode == "constant":  # One side may crop what the other adds.
        return _cropped(g, g.apply(core, x, *operands), each[:rank], each[rank:])
    return g.apply(core, _cropped(g, x, each[:rank], each[rank:]), *operands)


def _cropped(g: Emitter, x: Value, before: list[Value | int], after: list[Value | int]) -> Value:
    """Without as many items as the widths are below 0."""
    for axis, widths in enumerate(zip(before, after, strict=True)):
        if not all(isinstance(width, int) and width >= 0 for width in widths):
            first, last = (g.minimum(g.integers([width]), 0) for width in widths)
            bounds = g.multiply(first, -1), g.relu(g.add(g.size(x, axis), last))
            x = g.apply(ops.Slice((axis,), may_cross=False), x, *(settled(g, bound) for bound in bounds))
    return x


@imports("Expand")
def expand(g: Emitter, node: Node) -> Results:
    return g.expand(node.input(), listed(g, node, 1))


@imports("Tile")
def tile(g: Emitter, node: Node) -> Results:
    x = node.input()
    return g.apply(ops.Tile(), x, g.expect(listed(g, node, 1), [rank_of(g, x)], "repeats"))


@imports("DepthToSpace", "SpaceToDepth")
def move_blocks(g: Emitter, node: Node) -> Results:
    patterns = node.choice("mode", "DCR", {"DCR": "n yxc h w", "CRD": "n cyx h w"}), "n c hy wx"
    factors = dict.fromkeys("yx", node.required("blocksize", int))
    return regroup(g, node.input(), factors, *patterns[:: 1 if node.type == "DepthToSpace" else -1])


@imports("ReverseSequence")
def reverse_sequence(g: Emitter, node: Node) -> Results:
    x, time, batch = node.input(), node.attribute("time_axis", 0), node.attribute("batch_axis", 1)
    if {time, batch} != {0, 1}:
        raise ModelError(f"time_axis and batch_axis must be 0 and 1, but are {time} and {batch}")
    lengths = g.align(g.expect(node.input(1), [g.size(x, batch)], "sequence_lens"), x, batch)
    steps = g.align(g.arange(g.size(x, time)), x, time)
    sources = g.where(g.less(steps, lengths), g.subtract(g.add(lengths, -1), steps), steps)
    return g.apply(ops.GatherAt(time), x, g.expand(sources, g.shape(x)))
