"""Dequantises weights by the scales that their operators carry."""

from __future__ import annotations

import re
from collections.abc import Mapping

import numpy as np

from oarlock.constant_budget import claim_constant
from oarlock.errors import ModelError
from oarlock.frontends.paddle.unfusing.draft import Draft
from oarlock.frontends.paddle.unfusing.fusions import CONVERSIONS
from oarlock.ir import FLOAT32, Array

_WEIGHT_SLOTS = ("Filter", "W", "Y", "Weight")
_PRODUCTS = re.compile(r"(depthwise_)?conv2d(_transpose)?|fc|mul|matmul(_v2)?")
"""The operators whose kernels can use the levels. Other weights just become floats."""


class Dequantizer:
    def __init__(self, stored: Mapping[str, Array]) -> None:
        self.weights = dict(stored)
        self._stored = stored
        self._originals: dict[str, str] = {}
        """The weight behind each copy that was made for another device or precision."""
        self._names: dict[tuple[str, tuple[float, ...], bool], str] = {}

    def visit(self, op: Draft) -> None:
        if op.type in CONVERSIONS:
            source = op.inputs.get("Input", [""])[0]
            if (source := self._originals.get(source, source)) in self._stored:
                self._originals[op.result] = source
                return
        for slot, names in op.inputs.items():
            op.inputs[slot] = [self._operand(op, slot, index, name) for index, name in enumerate(names)]
        op.drop("quantize_weight_bits", *(name for name in op.attributes if name.endswith("_quant_scale")))
        for names in op.outputs.values():
            for name in names:
                self._originals.pop(name, None)

    def _operand(self, op: Draft, slot: str, index: int, name: str) -> str:
        original = self._originals.get(name, name)
        if original not in self._stored:
            return name
        weight, main = self._stored[original], slot in _WEIGHT_SLOTS
        weight_only = op.take_numbers(f"{original}_quant_scale")
        for_kernel = op.take_numbers(f"{slot}{index}_scale", *(["weight_scale"] if main else []))
        if weight.dtype in (np.int8, np.int16):
            scales = weight_only or for_kernel
        else:  # Some of Paddle's quantisers store the integers as floats.
            scales = for_kernel if op.quantized and main and (np.rint(weight) == weight).all() else ()
        if not scales:
            return name
        steps = _spread(op, np.array(scales, FLOAT32), weight.shape)
        keeps_levels = main and bool(_PRODUCTS.fullmatch(op.type)) and steps.size == max(steps.shape, default=1)
        # Operators that share a weight may have folded different factors into its scales.
        if (key := (original, scales, keeps_levels)) not in self._names:
            self._names[key] = f"{original}/{len(self._names)}"
            claim_constant(weight.size * FLOAT32.itemsize)
            self.weights[self._names[key]] = steps if keeps_levels else weight * steps
        if not keeps_levels:
            return self._names[key]
        settings = {"quant_axis": weight.ndim - steps.ndim if steps.ndim else -1, "qmax": 1}
        return op.before(slot, "dequantize_linear", {"X": [original], "Scale": [self._names[key]]}, "Y", **settings)


def _spread(op: Draft, scales: Array, shape: tuple[int, ...]) -> Array:
    """One scale, or one for each output channel, shaped to multiply the weight."""
    if (scales == scales[0]).all():
        return scales[:1].reshape(())
    if op.type.endswith("conv2d_transpose") and len(shape) == 4 and 0 < shape[1] < len(scales):
        groups, rest = divmod(len(scales), shape[1])
        if not rest and shape[0] % groups == 0:
            return np.repeat(scales.reshape(groups, -1, 1, 1), shape[0] // groups, axis=0)
    for axis in (0,) if op.type in ("conv2d", "depthwise_conv2d") else (1, 0):
        if shape[axis : axis + 1] == scales.shape:
            return scales.reshape(-1, *[1] * (len(shape) - axis - 1))
    raise ModelError(f"{len(scales)} scales don't suit a weight of shape {list(shape)}")
