"""Paddle Lite's pruned pointwise convolution, unpacked to a dense one."""

from __future__ import annotations

import numpy as np

from oarlock import ops
from oarlock.errors import ModelError
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.ir import FLOAT32, INT64, Array, Value
from oarlock.ops import Emitter
from oarlock.ops.window import POINTWISE


def _stored_vector(g: Emitter, op: Operator, slot: str, kinds: str) -> Array:
    array = g.evaluate_now(op.input(slot))
    if array is None or array.ndim != 1 or array.dtype.kind not in kinds:
        raise ModelError(f"{slot} must be a stored vector, but is {op.input(slot).type}")
    return array


def _unpack(values: Array, ends: Array, steps: Array, paired: bool) -> tuple[Array, Array]:
    """The distinct places in the input that are read, as items from the first, and a column of weights for each.

    The entries of an output channel, or of a pair of them, stop at its item of `ends`. `steps` has the bytes from each
    entry to the next, but a channel's last has those from the very first entry to the next channel's first.
    """
    padding = 4 if values.dtype == FLOAT32 and not paired else 1
    rows, places, weights = [np.zeros(0, INT64)], [np.zeros(0, INT64)], [values[:0]]
    before = 0
    for group, row in enumerate(range(0, len(ends), 1 + paired)):
        start, end, width = before + -before % padding, int(ends[group]), min(1 + paired, len(ends) - row)
        first_value = start * (1 + paired)
        if not start <= end <= len(steps) or first_value + (end - start) * width > len(values):
            raise ModelError("its packed weights don't fit together")
        if end > start:
            offsets = np.cumsum([steps[before - 1] if before else 0, *steps[start : end - 1]], dtype=INT64)
            places.append(np.repeat(offsets // values.itemsize, width))
            rows.append(np.tile(np.arange(row, row + width), end - start))
            weights.append(values[first_value : first_value + (end - start) * width])
        before = end
    distinct, columns = np.unique(np.concatenate([[0], *places]), return_inverse=True)
    dense = np.zeros((len(ends), len(distinct)), FLOAT32)
    dense[np.concatenate(rows), columns[1:]] = np.concatenate(weights)
    return distinct, dense


def _select_channels(g: Emitter, x: Value, first: int, places: Array, dense: Array) -> tuple[Value, Array]:
    """Places count whole maps of the size that the optimiser assumed, which the file doesn't state.

    It is their common divisor, unless so few channels are read that a smaller map would fit as well. Then it is the
    size of the input's maps, as in Lite.
    """
    channels = x.type.dims(4)[1]
    spread = places // max(1, np.gcd.reduce(places))
    if isinstance(channels, int) and _within(first + spread, channels) and not _within(first + 2 * spread, channels):
        weights = np.zeros((len(dense), channels), FLOAT32)
        weights[:, first + spread] = dense
        return x, weights
    area, offsets = g.multiply(g.sizes(x, 2, 3), g.sizes(x, 3, 4)), g.constant(places)
    whole = g.equal(g.elementwise("floor_remainder", offsets, area), 0)
    chosen = g.add(g.elementwise("floor_divide", offsets, area), first)
    return g.apply(ops.Gather(1, from_end=False), x, g.where(whole, chosen, g.constant(-1, INT64))), dense


def _within(indices: Array, size: int) -> bool:
    return bool(indices.min() >= 0 and indices.max() < size)


@imports("sparse_conv2d")
def sparse_conv2d(g: Emitter, op: Operator) -> None:
    op.ignore("strides", "paddings", "dilations", "groups", "padding_algorithm", "data_format")  # Always pointwise.
    values, ends = _stored_vector(g, op, "NonZeroWeights", "fi"), _stored_vector(g, op, "OcNonZeros", "i")
    places, dense = _unpack(values, ends, _stored_vector(g, op, "Diffs", "i"), op.attribute("flag_semi", False))
    x, dense = _select_channels(g, op.input("Input"), op.attribute("first_ic", 0), places, dense)
    scales = g.constant(np.reshape(op.floats("weight_scale", (1.0,)), (-1, 1, 1, 1)), FLOAT32)
    y = g.apply(ops.Conv(POINTWISE, 1), x, g.multiply(g.constant(dense[:, :, None, None]), scales))
    if bias := op.optional("Bias"):
        y = g.add(y, g.align(bias, y, 1))
    op.output(y, "Output", op.lod("Input"))
