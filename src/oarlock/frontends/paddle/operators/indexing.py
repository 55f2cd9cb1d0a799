"""Reading and writing the items that indices or masks pick."""

from __future__ import annotations

from oarlock import ops
from oarlock.errors import ModelError
from oarlock.frontends.paddle import releases
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.frontends.paddle.ragged import checked
from oarlock.ir import INT64, Value
from oarlock.ops import Combination, Emitter
from oarlock.ops.compositions.axes import diagonals, on_axis, positions

COMBINATIONS: dict[str, Combination] = {
    "assign": "replace",
    "add": "add",
    "mean": "add",
    "mul": "multiply",
    "multiply": "multiply",
    "amax": "maximum",
    "amin": "minimum",
}

LARGEST_ONE_HOT_TABLE = 256
"""Up to this depth, rows are gathered from a constant table, which has a kernel."""


def _zero(g: Emitter, like: Value) -> Value:
    return g.number(0, like.type.dtype)


def _row_numbers(g: Emitter, indices: Value) -> Value:
    """A scalar or a vector as it is, and a column as a vector."""
    return g.reshape(indices, g.sizes(indices, 0, 1))


@imports("gather")
def gather(g: Emitter, op: Operator) -> None:
    op.ignore("overwrite")
    indices, from_end = _row_numbers(g, op.input("Index")), op.since(releases.PYTHON_INDICES)
    if op.before(releases.ZERO_RANK):
        indices = g.apply(ops.Flatten(0), indices)
    axis = op.integers("Axis", "axis") if op.has("Axis") or op.has("axis") else g.integers([0])
    (y,) = on_axis(g, axis, [op.input()], lambda axis, x: [g.apply(ops.Gather(axis, from_end), x, indices)])
    op.output(y, lod=op.lod_since(releases.GATHER_KEEPS_LOD))


@imports("index_select")
def index_select(g: Emitter, op: Operator) -> None:
    indices = g.apply(ops.Flatten(0), _row_numbers(g, op.input("Index")))
    op.output(g.take(op.input(), indices, op.attribute("dim", 0)), lod=op.lod())


@imports("gather_nd")
def gather_nd(g: Emitter, op: Operator) -> None:
    op.output(g.apply(ops.GatherAt(), op.input(), op.input("Index")), lod=op.lod())


@imports("index_sample")
def index_sample(g: Emitter, op: Operator) -> None:
    op.output(g.apply(ops.GatherAt(along=1, from_end=False), op.input(), op.input("Index")), lod=op.lod("Index"))


@imports("take_along_axis")
def take_along_axis(g: Emitter, op: Operator) -> None:
    op.output(g.apply(ops.GatherAt(op.attribute("Axis", 0)), op.input("Input"), op.input("Index")), "Result")


@imports("lookup_table", "lookup_table_v2")
def lookup_table(g: Emitter, op: Operator) -> None:
    op.ignore("is_sparse", "is_distributed", "remote_prefetch", "grad_inplace", "trainer_id", "slot")
    op.ignore("epmap", "height_sections", "table_names", "table_class", "entry", "entry_config")
    table, ids, padding = op.input("W"), op.input("Ids"), op.attribute("padding_idx", -1)
    table.type.dims(2, "the table")
    if op.type == "lookup_table":
        ids = g.apply(ops.Squeeze((-1,)), ids)
    if padding == -1:
        rows = g.apply(ops.Gather(from_end=False), table, ids)
    else:  # The padding id need not be a row of the table.
        is_padding = g.equal(ids, padding)
        rows = g.apply(ops.Gather(from_end=False), table, g.where(is_padding, _zero(g, ids), ids))
        rows = g.where(g.unsqueeze(is_padding, -1), _zero(g, table), rows)
    op.output(rows, lod=op.lod("Ids"))


@imports("one_hot", "one_hot_v2")
def one_hot(g: Emitter, op: Operator) -> None:
    ids, depth = g.cast(op.input(), INT64), op.integers("depth_tensor", "depth")
    if op.type == "one_hot":
        ids = g.apply(ops.Squeeze((-1,)), ids)
    classes, is_checked = positions(g, depth), not op.attribute("allow_out_of_range", False)

    def rows(ids: Value) -> Value:
        return g.cast(g.equal(g.unsqueeze(ids, -1), classes), op.dtype())

    known, pick = g.evaluate_now(depth), ops.Gather(from_end=False)
    if is_checked and known is not None and (known <= LARGEST_ONE_HOT_TABLE).all():
        y = g.apply(pick, rows(classes), ids)
    else:
        y = rows(g.apply(pick, classes, ids) if is_checked else ids)
    op.output(y, lod=op.lod())


@imports("scatter")
def scatter(g: Emitter, op: Operator) -> None:
    x, updates, rows = op.input(), op.input("Updates"), g.unsqueeze(_row_numbers(g, op.input("Ids")), -1)
    from_end = op.since(releases.PYTHON_INDICES)
    if op.attribute("overwrite", True):
        y = g.apply(ops.ScatterAt(None, from_end), x, rows, updates)
    else:
        cleared = g.apply(ops.ScatterAt(None, from_end), x, rows, _zero(g, x))
        y = g.apply(ops.ScatterAt(combination="add"), cleared, rows, updates)
    op.output(y, lod=op.lod_since(releases.GATHER_KEEPS_LOD))


@imports("scatter_nd_add")
def scatter_nd_add(g: Emitter, op: Operator) -> None:
    op.output(
        g.apply(ops.ScatterAt(combination="add"), op.input(), op.input("Index"), op.input("Updates")), lod=op.lod()
    )


@imports("put_along_axis")
def put_along_axis(g: Emitter, op: Operator) -> None:
    x, indices, axis = op.input("Input"), op.input("Index"), op.attribute("Axis", 0)
    combination, includes_self = op.choice("Reduce", "assign", COMBINATIONS), op.attribute("Include_self", True)
    updates, shape = op.input("Value"), g.shape(indices)
    if (sizes := updates.type.known_shape) and len(sizes) == len(indices.type.known_shape or ()):  # They may be larger.
        updates = g.apply(ops.Slice(tuple(range(len(sizes)))), updates, g.integers([0] * len(sizes)), shape)
    updates = g.apply(ops.Expand(exact=True), updates, shape)
    if not includes_self and combination != "replace":
        neutral = {"add": 0, "multiply": 1, "maximum": -float("inf"), "minimum": float("inf")}[combination]
        x = g.apply(ops.ScatterAt(axis), x, indices, g.number(neutral, x.type.dtype))
    y = g.apply(ops.ScatterAt(axis, combination=combination), x, indices, updates)
    if op.attribute("Reduce", "assign") == "mean":
        own = g.expand(g.number(includes_self, x.type.dtype), g.shape(x))
        counts = g.apply(ops.ScatterAt(axis, combination="add"), own, indices, g.number(1, x.type.dtype))
        floors = x.type.dtype.kind == "i" and op.since(releases.FLOORED_MEANS)
        y = g.elementwise("floor_divide" if floors else "divide", y, g.maximum(counts, 1))
    op.output(y, "Result", op.lod("Input"))


@imports("where_index")
def where_index(g: Emitter, op: Operator) -> None:
    op.output(g.apply(ops.NonZero(), op.input("Condition")))


@imports("masked_select")
def masked_select(g: Emitter, op: Operator) -> None:
    x, mask = op.input(), op.input("Mask")
    x, mask = (g.apply(ops.Flatten(0), g.expand(a, g.shape(b))) for a, b in ((x, mask), (mask, x)))
    op.output(g.apply(ops.GatherAt(), x, g.apply(ops.NonZero(), mask)), "Y")


@imports("tril_triu")
def tril_triu(g: Emitter, op: Operator) -> None:
    x, keeps = op.input(), "less_equal" if op.attribute("lower", False) else "greater_equal"
    kept = g.elementwise(keeps, diagonals(g, g.size(x, -2), g.size(x, -1)), op.attribute("diagonal", 0))
    op.output(g.where(kept, x, _zero(g, x)), lod=op.lod())


@imports("unique", "unique_with_counts")
def unique(g: Emitter, op: Operator) -> None:
    op.ignore("return_index", "return_inverse", "return_counts")
    axes, dtype = op.ints("axis"), op.dtype() if op.has("dtype") else INT64
    x, axis = (op.input(), axes[0]) if axes else (g.apply(ops.Flatten(0), op.input()), 0)
    firsts, groups, counts = g.apply_all(ops.Unique(axis, rising=op.attribute("is_sorted", False)), x)
    op.output(g.take(x, firsts, axis))
    for slot, value in {"Indices": firsts, "Index": groups, "Counts": counts, "Count": counts}.items():
        op.output(g.cast(value, dtype), slot)


@imports("shard_index")
def shard_index(g: Emitter, op: Operator) -> None:
    """An index's place in its shard, for those of one shard."""
    count, shards, shard = (op.attribute(name, 0) for name in ("index_num", "nshards", "shard_id"))
    if count < 1 or not 0 <= shard < shards:
        raise ModelError(f"can't take shard {shard} of {shards} from {count} indices")
    x, size = op.input(), -(-count // shards)
    x = checked(g, x, g.logical_and(g.less(-1, x), g.less(x, count)), f"an index is outside the {count} that it shards")
    is_own = g.equal(g.divide(x, size), shard)
    op.output(g.where(is_own, g.add(x, -shard * size), op.attribute("ignore_value", -1)), lod=op.lod())
