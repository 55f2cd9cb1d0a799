"""Stores weights as integers with a scale for each channel. Lite turns them back into floats as it loads them."""

from __future__ import annotations

import numpy as np

from oarlock.ir import FLOAT32
from oarlock.writers.paddle import PaddleModel

_WEIGHTS = {"conv2d": ("Filter", (1, 2, 3)), "fc": ("W", (0,))}
"""The slot, and the axes that share a scale."""


def quantise(model: PaddleModel, bits: int) -> None:
    """As in Lite's optimiser, depthwise filters stay floats. Each of these operators has weights of its own."""
    for record in (record for block in model.program.blocks for record in block.operators if record.type in _WEIGHTS):
        slot, axes = _WEIGHTS[record.type]
        (name,) = record.inputs[slot]
        if record.attributes.get("enable_int8"):
            continue
        # Lite takes a name with that ending for a device's copy of another weight.
        if name not in model.weights or not np.isfinite(model.weights[name]).all() or "/target_trans" in name:
            continue
        weights, largest = model.weights[name], 2 ** (bits - 1) - 1
        scales = (np.abs(weights).max(axes, keepdims=True) / largest).astype(FLOAT32)
        steps = np.rint(weights / np.where(scales > 0, scales, 1))
        model.weights[name] = steps.clip(-largest, largest).astype(f"int{bits}")
        record.attributes.update(quantization_type="post_weight_channel_wise_abs_max", quantize_weight_bits=bits)
        record.attributes[f"{name}_quant_scale"] = tuple(scales.reshape(-1).tolist())
