"""Layers that crop, join or reshape."""

from __future__ import annotations

from oarlock import ops
from oarlock.errors import ModelError
from oarlock.frontends.caffe.layer import Layer, imports
from oarlock.ir import Value
from oarlock.ops import Emitter


@imports("Crop")
def crop(g: Emitter, layer: Layer) -> Value:
    parameters, (x, reference) = layer.parameters("crop_param"), layer.exactly(2)
    axes = tuple(range(x.type.axis(parameters.get("axis", 2)), x.type.rank))
    offsets = parameters.all("offset", int) or [0]
    if len(offsets) not in (1, len(axes)):
        raise ModelError(f"it crops {len(axes)} axes, but has {len(offsets)} offsets")
    if reference.type.rank < x.type.rank:
        raise ModelError(f"it crops a bottom of {x.type.rank} axes, but the reference has only {reference.type.rank}")
    starts = g.integers(offsets * len(axes) if len(offsets) == 1 else offsets)
    return g.apply(ops.Crop(axes), x, starts, g.sizes(reference, axes[0], x.type.rank))


@imports("Concat")
def concat(g: Emitter, layer: Layer) -> Value:
    parameters = layer.parameters("concat_param")
    return g.apply(ops.Concat(parameters.get("axis", parameters.get("concat_dim", 1))), *layer.bottoms)


@imports("Reshape")
def reshape(g: Emitter, layer: Layer) -> Value:
    parameters, x = layer.parameters("reshape_param"), layer.bottom
    axis, axis_count, rank = parameters.get("axis", 0), parameters.get("num_axes", -1), x.type.rank
    start = axis if axis >= 0 else rank + axis + 1
    stop = rank if axis_count == -1 else start + axis_count
    if not 0 <= start <= stop <= rank:
        raise ModelError(f"axis {axis} and num_axes {axis_count} don't fit a bottom of {rank} axes")
    sizes = [0] * start + parameters.message("shape").all("dim", int)
    return g.apply(ops.Reshape(), x, g.integers([*sizes, g.sizes(x, stop)] if stop < rank else sizes))


@imports("Flatten")
def flatten(g: Emitter, layer: Layer) -> Value:
    parameters = layer.parameters("flatten_param")
    return g.apply(ops.Flatten(parameters.get("axis", 1), parameters.get("end_axis", -1)), layer.bottom)
