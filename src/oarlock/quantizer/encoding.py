"""Chooses the levels of a tensor, and those of the weights of the layers that read it.

Kernels take one step for a whole tensor, and no zero point. So each channel is shifted and scaled to fill the levels
first, and the weights and the bias undo that.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from oarlock.ir import Array
from oarlock.quantizer.calibration import Statistics
from oarlock.quantizer.layers import Layer

HIGHEST_LEVEL = 127
HEADROOM = 0.1
"""Each end of a range moves out by this share of its distance from the mean, for inputs beyond the samples."""
EQUALIZATIONS = (0, 0.25, 0.5, 0.75, 1)
"""From one step for all channels to a step that fits each. The more they differ, the more the weights must."""
DAMPING = 0.01


class Weights(NamedTuple):
    levels: Array
    """Shaped as `Layer.filters`."""
    steps: Array
    """What a level of the weights times a level of the input stands for. They broadcast with the levels."""
    bias: Array


class Encoding(NamedTuple):
    """A channel's level stands for `level * step + centre`."""

    steps: Array
    centres: Array
    weights: dict[Layer, Weights]


def encode(readers: Sequence[Layer], statistics: Statistics) -> Encoding:
    mean = statistics.mean
    lowest, highest = (end + HEADROOM * (end - mean) for end in (statistics.lowest, statistics.highest))
    centres = (lowest + highest) / 2 * all(layer.takes_shift for layer in readers)
    # The fewer the samples, the less a quiet channel can be trusted to stay so.
    radii = np.maximum(np.maximum(highest - centres, centres - lowest), statistics.largest / statistics.samples)
    choices = ((radii / radii.max()) ** power * radii.max() / HIGHEST_LEVEL for power in EQUALIZATIONS)
    steps = min(choices, key=lambda steps: sum(_noise(layer, steps, statistics.variance) for layer in readers))
    centres = np.rint(centres / steps) * steps  # Zero keeps a level of its own, since a ReLU gives so many.
    return Encoding(steps, centres, {layer: _weights(layer, steps, centres, statistics) for layer in readers})


def _noise(layer: Layer, steps: Array, variance: Array) -> float:
    """In proportion to the variance that the rounding of both operands adds to the results."""
    filters = layer.filters * layer.along_inputs(steps)
    weight_steps = np.broadcast_to(_weight_steps(layer, filters), (*filters.shape[:2], 1, 1))
    signal = layer.along_inputs(variance / steps**2).sum(2, keepdims=True) * filters.shape[3]
    return float(np.square(filters).sum() + (weight_steps**2 * signal).sum())


def _weight_steps(layer: Layer, filters: Array) -> Array:
    """Paddle has them along one axis, so the groups of a transposed convolution share theirs."""
    largest = np.abs(filters).max((0, 2, 3) if layer.is_transposed else (2, 3), keepdims=True)
    return np.asarray(np.maximum(largest, max(largest.max() * 1e-6, 1e-20)) / HIGHEST_LEVEL)


def _weights(layer: Layer, steps: Array, centres: Array, statistics: Statistics) -> Weights:
    filters = layer.filters * layer.along_inputs(steps)
    weight_steps = _weight_steps(layer, filters)
    if layer.is_dense and (covariance := statistics.covariance) is not None:
        levels = _round_with_compensation(filters / weight_steps, covariance / np.outer(steps, steps))
    else:
        levels = np.rint(filters / weight_steps)
    bias = (layer.filters * layer.along_inputs(centres)).sum((2, 3))
    if not layer.is_transposed:  # There, the mean error differs from pixel to pixel.
        bias += ((filters - levels * weight_steps) * layer.along_inputs((statistics.mean - centres) / steps)).sum(
            (2, 3)
        )
    return Weights(levels.astype(np.int8), weight_steps, bias.reshape(-1))


def _round_with_compensation(filters: Array, covariance: Array) -> Array:
    """Rounds one input channel's weights at a time. Later, correlated channels make up for the error, as in GPTQ."""
    damped = covariance + np.eye(len(covariance)) * (DAMPING * covariance.diagonal().mean() + 1 / 12)
    shares = np.linalg.cholesky(np.linalg.inv(damped))
    by_channel = np.moveaxis(filters, 2, 0)
    rows = by_channel.reshape(len(shares), -1).copy()
    errors = np.zeros_like(rows)
    for channel, row in enumerate(rows):
        wanted = row - shares[channel, :channel] @ errors[:channel]
        row[:] = np.rint(wanted).clip(-HIGHEST_LEVEL, HIGHEST_LEVEL)
        errors[channel] = (wanted - row) / shares[channel, channel]
    return np.moveaxis(rows.reshape(by_channel.shape), 0, 2)
