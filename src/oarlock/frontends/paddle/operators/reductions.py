"""Sums, norms and other operators that combine the items along axes."""

from __future__ import annotations

import math

from oarlock import ops
from oarlock.errors import ModelError
from oarlock.frontends.paddle import releases
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.frontends.paddle.operators.arithmetic import close_items, equal_items
from oarlock.ir import BOOL, INT32, INT64, DType, Value
from oarlock.ops import Emitter, ReduceKind, ScanKind
from oarlock.ops.compositions.axes import along
from oarlock.ops.compositions.curves import power

KINDS: dict[str, ReduceKind] = {
    "reduce_sum": "sum",
    "reduce_mean": "mean",
    "reduce_prod": "prod",
    "reduce_max": "max",
    "reduce_amax": "max",
    "reduce_min": "min",
    "reduce_amin": "min",
    "reduce_all": "all",
    "reduce_any": "any",
}


def with_least_rank(g: Emitter, op: Operator, x: Value, change: releases.Change = releases.ZERO_RANK) -> Value:
    """Old releases give `[1]` where a result has no axes left."""
    if op.since(change) or x.type.known_shape:
        return x
    return g.reshape(x, [1]) if x.type.known_shape == () else g.expand(x, [1])


def _reduce(g: Emitter, op: Operator, kind: ReduceKind, x: Value) -> Value:
    core = ops.Reduce(kind, keep_dims=op.attribute("keep_dim", False))
    axes = op.integers("AxisTensor", "AxisTensorList", "dim") if op.has("dim") else g.integers([0])
    return with_least_rank(g, op, g.apply(core, x) if op.attribute("reduce_all", False) else along(g, core, x, axes))


def _output_reduced(g: Emitter, op: Operator, result: Value) -> None:
    """The LoD stays if the rows do."""
    x, lod = op.input(), op.lod_before(releases.REDUCTIONS_DROP_LOD)
    if lod:
        axes = op.known_integers("AxisTensor", "AxisTensorList", "dim")
        if op.attribute("reduce_all", False) or 0 in map(x.type.axis, axes or (0,)):
            lod = ()
    op.output(result, lod=lod)


def _result_dtype(op: Operator, kind: ReduceKind, dtype: DType) -> DType:
    """The items are cast to it first. Later releases heed `out_dtype` for sums alone."""
    op.ignore("in_dtype")
    stated, modern = op.attribute("out_dtype", -1) >= 0, op.since(releases.WIDE_SUMS)
    if kind in ("all", "any"):
        return BOOL
    if stated and (kind == "sum" or not modern):
        return op.dtype("out_dtype")
    return INT64 if kind == "sum" and modern and dtype in (BOOL, INT32) else dtype


@imports(*KINDS)
def reduce(g: Emitter, op: Operator) -> None:
    x, kind = op.input(), KINDS[op.type]
    dtype = _result_dtype(op, kind, x.type.dtype)
    _output_reduced(g, op, _reduce(g, op, "any" if (kind, dtype) == ("sum", BOOL) else kind, g.cast(x, dtype)))


def _of_everything(g: Emitter, op: Operator, kind: ReduceKind, x: Value) -> Value:
    return with_least_rank(g, op, g.apply(ops.Reduce(kind), x))


@imports("mean")
def mean(g: Emitter, op: Operator) -> None:
    op.output(_of_everything(g, op, "mean", op.input()))


@imports("allclose")
def allclose(g: Emitter, op: Operator) -> None:
    op.output(_of_everything(g, op, "all", close_items(g, op)))


@imports("equal_all")
def equal_all(g: Emitter, op: Operator) -> None:
    """Tensors of different shapes are unequal, not an error."""
    x, y = op.input(), op.input("Y")
    forms = (g.integers([g.shape(g.shape(side)), g.shape(side)]) for side in (x, y))
    same = _same_start(g, op, *forms), _same_start(g, op, g.reshape(x, [-1]), g.reshape(y, [-1]))
    op.output(with_least_rank(g, op, g.logical_and(*same)))


def _same_start(g: Emitter, op: Operator, x: Value, y: Value) -> Value:
    """Whether two vectors agree as far as the shorter goes."""
    x, y = g.slice(x, 0, 0, g.shape(y)), g.slice(y, 0, 0, g.shape(x))
    return g.apply(ops.Reduce("all"), equal_items(g, op, x, y))


@imports("isnan", "isinf", "isfinite")
def any_special_item(g: Emitter, op: Operator) -> None:
    function = {"isnan": "is_nan", "isinf": "is_infinite", "isfinite": "is_finite"}[op.type]
    verdict = g.apply(ops.Reduce("all" if op.type == "isfinite" else "any"), g.elementwise(function, op.input()))
    op.output(g.reshape(verdict, [1]))


@imports("maxout")
def maxout(g: Emitter, op: Operator) -> None:
    x, groups = op.input(), op.attribute("groups", 1)
    if groups < 1:
        raise ModelError(f"groups must be at least 1, but is {groups}")
    axis = x.type.axis(op.attribute("axis", 1))
    count = g.divide(g.sizes(x, axis, axis + 1), groups)
    grouped = g.reshape(x, [g.sizes(x, 0, axis), count, groups, g.sizes(x, axis + 1)])
    op.output(g.reduce("max", grouped, axis + 1))


@imports("logsumexp")
def logsumexp(g: Emitter, op: Operator) -> None:
    x, keep_dims = op.input(), op.attribute("keepdim", False)
    axes = op.ints("axis", (0,))
    reduced = None if op.attribute("reduce_all", False) or not axes else axes
    peak = g.apply(ops.Reduce("max", reduced, keep_dims=True), x)
    total = g.apply(ops.Reduce("sum", reduced, keep_dims), g.elementwise("exp", g.subtract(x, peak)))
    op.output(with_least_rank(g, op, g.add(g.elementwise("log", total), g.reshape(peak, g.shape(total)))))


@imports("cumsum", "logcumsumexp")
def cumsum(g: Emitter, op: Operator) -> None:
    x, flatten = op.input(), op.attribute("flatten", False)
    kind: ScanKind = "sum" if op.type == "cumsum" else "logsumexp"
    core = ops.Scan(kind, -1, op.attribute("exclusive", False), op.attribute("reverse", False))
    axis = op.integers("axis") if op.has("axis") else g.integers([-1])
    op.output(g.apply(core, g.reshape(x, [-1])) if flatten else along(g, core, x, axis), lod=op.lod())


@imports("cumprod")
def cumprod(g: Emitter, op: Operator) -> None:
    core = ops.Scan("prod", op.attribute("dim", -1), op.attribute("exclusive", False), op.attribute("reverse", False))
    op.output(g.apply(core, op.input()), lod=op.lod())


def _norm(g: Emitter, x: Value, order: float, axes: tuple[int, ...] | None, keep_dims: bool) -> Value:
    x = g.elementwise("abs", x) if x.type.dtype.kind == "c" else x
    if order == 0:
        return g.apply(ops.Reduce("sum", axes, keep_dims), g.cast(g.elementwise("not_equal", x, 0), x.type.dtype))
    sizes = x if order == 2 else g.elementwise("abs", x)
    if math.isinf(order):
        return g.apply(ops.Reduce("max" if order > 0 else "min", axes, keep_dims), sizes)
    return power(g, g.apply(ops.Reduce("sum", axes, keep_dims), power(g, sizes, order)), 1 / order)


@imports("p_norm")
def p_norm(g: Emitter, op: Operator) -> None:
    op.ignore("epsilon")  # Only the gradient uses it.
    axis = op.attribute("axis", -1)
    axes = None if op.attribute("asvector", False) else (axis,)
    result = _norm(g, op.input(), op.attribute("porder", 2.0), axes, op.attribute("keepdim", False))
    op.output(with_least_rank(g, op, result) if axes is None or op.since(releases.PADDED_NORMS) else result)


@imports("frobenius_norm")
def frobenius_norm(g: Emitter, op: Operator) -> None:
    x = op.input()
    squares = power(g, g.cast(x, _result_dtype(op, "mean", x.type.dtype)), 2)
    _output_reduced(g, op, g.elementwise("sqrt", _reduce(g, op, "sum", squares)))


@imports("l1_norm")
def l1_norm(g: Emitter, op: Operator) -> None:
    op.output(_of_everything(g, op, "sum", g.elementwise("abs", op.input())))


@imports("squared_l2_norm")
def squared_l2_norm(g: Emitter, op: Operator) -> None:
    op.output(g.reshape(g.apply(ops.Reduce("sum"), power(g, op.input(), 2)), [1]))


@imports("dist")
def dist(g: Emitter, op: Operator) -> None:
    gaps = g.subtract(op.input(), op.input("Y"))
    op.output(with_least_rank(g, op, _norm(g, gaps, op.attribute("p", 2.0), None, keep_dims=False)))


@imports("norm")
def normalize(g: Emitter, op: Operator) -> None:
    x = op.input()
    squares = g.apply(ops.Reduce("sum", (op.attribute("axis", 1),), keep_dims=True), power(g, x, 2))
    length = g.elementwise("sqrt", g.add(squares, op.attribute("epsilon", 1e-10)))
    op.output(g.divide(x, length))
    op.output(length, "Norm")


@imports("clip_by_norm")
def clip_by_norm(g: Emitter, op: Operator) -> None:
    x, most = op.input(), op.attribute("max_norm", 1.0)
    length = g.maximum(_norm(g, x, 2, None, keep_dims=False), most)
    op.output(g.multiply(x, g.divide(most, length)), lod=op.lod())


@imports("renorm")
def renorm(g: Emitter, op: Operator) -> None:
    """Scales down each slice along the axis whose norm exceeds the bound."""
    x, most = op.input(), op.attribute("max_norm", 1.0)
    axis = x.type.axis(op.attribute("axis", -1))
    others = tuple(other for other in range(x.type.rank) if other != axis)
    lengths = _norm(g, x, op.attribute("p", 2.0), others, keep_dims=True)
    op.output(g.where(g.less(most, lengths), g.multiply(x, g.divide(most, lengths)), x))


@imports("reduce_as")
def reduce_as(g: Emitter, op: Operator) -> None:
    """Sums along the axes by which the target would be broadcast."""
    x, target = op.input(), op.input("Target")
    x = g.cast(x, INT64) if x.type.dtype in (BOOL, INT32) else x
    y = g.apply(ops.Reduce("sum", tuple(range(x.type.rank - target.type.rank))), x)
    for axis in range(target.type.rank):
        # Whether the target has one item there may only be known when the model runs.
        size = g.size(target, axis)
        summed = g.where(g.equal(size, 1), g.size(y, axis), 1)
        y = g.reduce("sum", g.reshape(y, [g.sizes(y, 0, axis), size, summed, g.sizes(y, axis + 1)]), axis + 1)
    op.output(y)


@imports("cos_sim")
def cos_sim(g: Emitter, op: Operator) -> None:
    x, y = (g.apply(ops.Flatten(1), op.input(slot)) for slot in "XY")
    x_length, y_length = (_norm(g, rows, 2, (1,), keep_dims=True) for rows in (x, y))
    products = g.apply(ops.Reduce("sum", (1,), keep_dims=True), g.multiply(x, y))
    op.output(g.divide(products, g.multiply(x_length, y_length)), lod=op.lod())
    op.output(x_length, "XNorm")
    op.output(y_length, "YNorm")
