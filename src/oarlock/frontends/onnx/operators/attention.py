"""Attention, in the form that a pass joins to one kernel, and rotary embeddings."""

from __future__ import annotations

import functools
import math

from oarlock import ops
from oarlock.errors import ModelError, UnsupportedError
from oarlock.frontends.onnx.halves import in_float32
from oarlock.frontends.onnx.node import Node, Results, imports
from oarlock.frontends.onnx.operands import widened
from oarlock.ir import BOOL, Value, surely
from oarlock.ops import Emitter

_SWAPPED = (0, 2, 1, 3)


def _is_packed(x: Value) -> bool:
    """Whether its heads lie side by side in its last axis."""
    if x.type.known_shape is None:
        raise UnsupportedError("its input's rank isn't known until the model runs")
    return x.type.rank == 3


def _by_head(g: Emitter, node: Node, index: int, heads: str) -> Value:
    """An input as [batch, heads, tokens, items]."""
    x = node.input(index)
    if not _is_packed(x):
        node.ignore(heads)
        x.type.dims(4)
        return x
    if (count := node.required(heads, int)) < 1:
        raise ModelError(f"{heads} must be positive, but is {count}")
    return g.transpose(g.apply(ops.Unflatten(2, (count, -1)), x), _SWAPPED)


def _packed(g: Emitter, x: Value) -> Value:
    return g.apply(ops.Flatten(2), g.transpose(x, _SWAPPED))


def _for_each_query_head(g: Emitter, x: Value, queries: Value) -> Value:
    heads = x.type.shape[1]
    if surely(heads == queries.type.shape[1]) or surely(heads == 1):
        return x
    count = g.size(queries, 1)
    return g.take(x, g.divide(g.arange(count), g.divide(count, g.size(x, 1))), 1)


@imports("Attention")
def attention(g: Emitter, node: Node) -> Results:
    node.ignore("softmax_precision")  # It has at least that of float32.
    queries, keys, values = (_by_head(g, node, index, f"{'kv' if index else 'q'}_num_heads") for index in range(3))
    if node.has(4) or node.has(5):
        keys, values = g.concat(2, node.input(4), keys), g.concat(2, node.input(5), values)
    stated, queries = queries.type.dtype, widened(g, queries)
    dtype = queries.type.dtype
    usual = g.divide(1, g.elementwise("sqrt", g.cast(g.size(queries, 3), dtype)))
    scale = g.number(node.required("scale", float), dtype) if node.has("scale") else usual
    columns = g.transpose(_for_each_query_head(g, widened(g, keys), queries), (0, 1, 3, 2))
    products = capped = g.apply(ops.MatMul(), g.multiply(queries, scale), columns)
    if (cap := node.attribute("softcap", 0.0)) > 0:
        capped = g.multiply(g.elementwise("tanh", g.divide(products, cap)), cap)
    bias = _bias(g, node, queries, keys)
    scores = g.add(capped, bias) if bias else capped
    shares = g.apply(ops.Softmax(-1), scores)
    y = g.apply(ops.MatMul(), shares, g.cast(_for_each_query_head(g, values, queries), dtype))
    if bias and (node.has(3) or node.has(6) or node.attribute("left_window_size", -1) >= 0):
        sees_nothing = g.equal(g.reduce("max", bias, -1, keep_dims=True), -math.inf)
        y, shares = g.where(sees_nothing, 0, y), g.where(sees_nothing, 0, shares)
    if not 0 <= (stage := node.attribute("qk_matmul_output_mode", 0)) <= 3:
        raise ModelError(f"qk_matmul_output_mode must be from 0 to 3, but is {stage}")
    y, shown = (g.cast(result, stated) for result in (y, (products, capped, scores, shares)[stage]))
    return _packed(g, y) if _is_packed(node.input()) else y, keys, values, shown


def _bias(g: Emitter, node: Node, queries: Value, keys: Value) -> Value | None:
    """What is added to the scores: minus infinity where a query can't see a key."""
    columns, rows = g.arange(g.size(keys, 2)), g.arange(g.size(queries, 2), [g.size(queries, 2), 1])
    conditions, bias = [], g.number(0, queries.type.dtype)
    if lengths := node.optional(6):
        lengths = g.reshape(lengths, [-1, 1, 1, 1])
        conditions.append(g.less(columns, lengths))
        rows = g.add(rows, g.subtract(lengths, g.size(queries, 2)))
    elif past := node.optional(4):
        rows = g.add(rows, g.size(past, 2))
    left, right = (node.attribute(f"{side}_window_size", -1) for side in ("left", "right"))
    if left >= 0:
        conditions.append(g.elementwise("less_equal", g.subtract(rows, left), columns))
    if (right := 0 if node.attribute("is_causal", False) else right) >= 0:
        conditions.append(g.elementwise("less_equal", g.subtract(columns, right), rows))
    if (mask := node.optional(3)) and mask.type.dtype == BOOL:
        conditions.append(_for_each_key(g, mask, keys, 0))
    elif mask:
        bias = _for_each_key(g, g.cast(mask, bias.type.dtype), keys, -math.inf)
    if conditions:
        return g.where(functools.reduce(g.logical_and, conditions), bias, -math.inf)
    return bias if mask else None


def _for_each_key(g: Emitter, mask: Value, keys: Value, fill: float) -> Value:
    """A mask may leave out the last keys."""
    if mask.type.known_shape is None:
        raise UnsupportedError("the mask's rank isn't known until the model runs")
    if surely(mask.type.shape[mask.type.axis(-1)] == keys.type.shape[2]):
        return mask
    none, missing = [0] * mask.type.rank, g.subtract(g.size(keys, 2), g.size(mask, -1))
    return g.apply(ops.Pad(), mask, g.integers(none), g.integers([*none[1:], missing]), g.number(fill, mask.type.dtype))


@imports("RotaryEmbedding")
@in_float32
def rotary_embedding(g: Emitter, node: Node) -> Results:
    x, positions, width = _by_head(g, node, 0, "num_heads"), node.optional(3), node.attribute("rotary_embedding_dim", 0)
    tables = (
        g.apply(ops.Gather(from_end=False), table, positions) if positions else table
        for table in map(node.input, (1, 2))
    )
    cosines, sines = (g.unsqueeze(table, 1) for table in tables)
    axis, sizes = (4, (-1, 2)) if node.attribute("interleaved", False) else (3, (2, -1))
    pairs = g.apply(ops.Unflatten(3, sizes), g.slice(x, 3, 0, width) if width else x)
    first, second = g.take(pairs, 0, axis), g.take(pairs, 1, axis)
    real = g.subtract(g.multiply(cosines, first), g.multiply(sines, second))
    imaginary = g.add(g.multiply(sines, first), g.multiply(cosines, second))
    y = g.apply(ops.Flatten(3), g.concat(axis, g.unsqueeze(real, axis), g.unsqueeze(imaginary, axis)))
    y = g.concat(3, y, g.slice(x, 3, width, ops.TO_THE_END)) if width else y
    return _packed(g, y) if _is_packed(node.input()) else y
