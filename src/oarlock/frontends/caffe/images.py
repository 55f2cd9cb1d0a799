"""Convolution and pooling layers."""

from __future__ import annotations

from dataclasses import replace

from oarlock import ops
from oarlock.errors import ModelError, UnsupportedError
from oarlock.frontends.caffe.layer import Layer, imports
from oarlock.frontends.caffe.message import Message
from oarlock.ir import Value
from oarlock.ops import Divisor, Emitter, Rounding, Window


def _spatial(parameters: Message, name: str, rank: int, default: int) -> tuple[int, ...]:
    """A setting that is given once, once for each axis, or as `_h` and `_w`."""
    listed, stem = parameters.all(name, int), name.removesuffix("_size")
    if f"{stem}_h" in parameters or f"{stem}_w" in parameters:
        if listed or rank != 2:
            raise ModelError(f"{stem}_h and {stem}_w are for images, and can't stand beside {name}")
        return parameters.get(f"{stem}_h", 0), parameters.get(f"{stem}_w", 0)
    if len(listed) > 1 and len(listed) != rank:
        raise ModelError(f"{name} is given {len(listed)} times, for {rank} axes")
    return tuple(listed) if len(listed) > 1 else tuple(listed or [default]) * rank


def _window(parameters: Message, rank: int) -> Window:
    padding = _spatial(parameters, "pad", rank, 0)
    sizes, strides = _spatial(parameters, "kernel_size", rank, 0), _spatial(parameters, "stride", rank, 1)
    return Window(sizes, strides, (1,) * rank, padding, padding)


@imports("Convolution", "Deconvolution")
def convolution(g: Emitter, layer: Layer) -> list[Value]:
    parameters, bottom = layer.parameters("convolution_param"), layer.bottoms[0].type
    parameters.ignore("force_nd_im2col", "bias_filler")
    if bottom.axis(parameters.get("axis", 1)) != 1:
        raise UnsupportedError("its channels are not on axis 1")
    rank = bottom.rank - 2
    window = replace(_window(parameters, rank), dilations=_spatial(parameters, "dilation", rank, 1))
    inputs, outputs, groups = (
        layer.sizes(layer.bottoms[0])[1],
        parameters.get("num_output", 0),
        parameters.get("group", 1),
    )
    if groups < 1 or outputs % groups != 0 or inputs % groups != 0:
        raise ModelError(f"{inputs} input and {outputs} output channels can't be split into {groups} groups")
    forward = layer.type == "Convolution"
    channels = (outputs, inputs // groups) if forward else (inputs, outputs // groups)
    weights = g.constant(layer.blob((*channels, *window.sizes), parameters, "weight_filler"))
    conv = ops.Conv(window, groups) if forward else ops.ConvTranspose(window, groups)
    tops = [g.apply(conv, x, weights) for x in layer.bottoms]
    if not parameters.get("bias_term", True):
        return tops
    bias = g.constant(layer.blob([outputs], parameters, "bias_filler"))
    return [g.add(top, g.align(bias, top, 1)) for top in tops]


@imports("Pooling")
def pooling(g: Emitter, layer: Layer) -> Value:
    parameters = layer.parameters("pooling_param")
    kind: ops.PoolKind = parameters.choice("pool", "MAX", {"MAX": "max", "AVE": "mean"})
    rounding = parameters.choice("round_mode", "CEIL", {"CEIL": Rounding.CEIL, "FLOOR": Rounding.FLOOR})
    if not parameters.get("ceil_mode", True):
        rounding = Rounding.FLOOR
    if parameters.get("global_pooling", False):
        if (_spatial(parameters, "pad", 2, 0), _spatial(parameters, "stride", 2, 1)) != ((0, 0), (1, 1)):
            raise ModelError("global pooling takes no padding and no stride")
        return g.apply(ops.AdaptivePool(kind, (1, 1)), layer.bottom)
    window = _window(parameters, 2)
    window = replace(window, rounding=rounding, starts_inside=any(window.before))
    return g.apply(ops.Pool(kind, window, Divisor.PADDED), layer.bottom)
