"""A recipe as a graph in front of its model, which then takes 8-bit pixels of any size."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from oarlock import ops
from oarlock.cli.pictures.preprocessing import CropStep, NormalizeStep, PadStep, Placement, ResizeStep, Step, by_channel
from oarlock.cli.pictures.recipe import SIZE_INPUTS, Recipe, has_channels_last, size_input
from oarlock.errors import UnsupportedError
from oarlock.export.picture import LAYOUT, PIXELS, PLACEMENT
from oarlock.frontends import ImportedModel, Port, as_shape
from oarlock.ir import INT64, Array, Dim, Origin, ShapeError, TensorType, Value, all_known, ensure
from oarlock.ir.reals import Number, Real
from oarlock.ops import Emitter
from oarlock.ops.pictures import Resizing
from oarlock.passes.rewriter import Rewriter

_UNCHANGED = ResizeStep("its own size", lambda *sides: sides, "nearest")


def with_recipe(model: ImportedModel, recipe: Recipe) -> ImportedModel:
    """It takes `PIXELS` and `LAYOUT`, and gives `PLACEMENT` last. With one picture, no output needs LoD."""
    rewriter = Rewriter(replace(model.graph, inputs=()))
    g, inputs = rewriter.g, []
    g.origin = Origin("picture", "")
    pixels, layout = (g.input(TensorType(port.dtype, as_shape(port.shape))) for port in (PIXELS, LAYOUT))
    picture = _Picture(g, recipe, pixels, g.sizes(layout, 1))
    for port in model.inputs:
        if port.lod_levels and not port.lod_optional:
            raise UnsupportedError(f"the input {port.name!r} takes sequences with LoD, which a picture doesn't have")
        inputs += [g.cast(picture.input(port), port.dtype), *[g.constant([], INT64)] * port.lod_levels]
    rewriter.substitute(dict(zip(model.graph.inputs, inputs, strict=True)))
    placement = picture.floats(lambda p: (*p.scale[::-1], *p.offset[::-1], *p.resized[::-1]))
    results, outputs = iter(rewriter.run().outputs), []
    for port in model.outputs:
        tensor, *_ = itertools.islice(results, 1 + port.lod_levels)
        outputs.append(tensor)
    ports = *(replace(port, lod_levels=0) for port in model.outputs), PLACEMENT
    return replace(model, graph=g.finish([*outputs, placement]), inputs=(PIXELS, LAYOUT), outputs=ports)


def _resized_first(steps: Sequence[Step]) -> Sequence[Step]:
    """The same result, without floats of the picture's own size where that can be. The first step is a `ResizeStep`."""
    match steps:
        case [ResizeStep(), *_]:
            return steps
        case [NormalizeStep(mean=tuple()) as normalize, ResizeStep(tiny=0) as resize, *rest]:
            return _ResizeUnrounded(resize.goal, resize.rule, resize.method), normalize, *rest
    return _UNCHANGED, *steps


class _ResizeUnrounded(ResizeStep):
    def resizing(self, before: Placement) -> Resizing:
        return super().resizing(replace(before, has_levels=False))


class _Picture:
    """Takes the pixels through the steps, as one image with its channels first."""

    def __init__(self, g: Emitter, recipe: Recipe, pixels: Value, layout: Value) -> None:
        self._g, self._recipe, self._layout, self._x = g, recipe, layout, pixels
        self._channels = 1 if recipe.channels == "grey" else 3
        self._done: tuple[Step, ...] = ()
        for step in _resized_first(recipe.steps):
            self._x = self._after(step)
            self._done += (step,)

    def input(self, port: Port) -> Value:
        if port.name in SIZE_INPUTS:
            return self._g.unsqueeze(self.floats(functools.partial(size_input, port)), 0)
        return self._g.transpose(self._x, [0, 2, 3, 1]) if has_channels_last(port) else self._x

    def floats(self, pick: Callable[[Placement], Sequence[Number]]) -> Value:
        return self._g.apply(ops.RealsAsFloats(), self._integers(lambda p: [Real.of(x).bits for x in pick(p)]))

    def _integers(self, pick: Callable[[Placement], Sequence[Dim]]) -> Value:
        """From the placement after the steps so far."""
        steps = self._done

        def calculate(height: Dim, width: Dim, *_: Dim) -> Sequence[Dim]:
            if not ensure(height >= 1, width >= 1):
                raise ShapeError(f"a picture of {width}x{height} has no pixels")
            return pick(functools.reduce(lambda before, step: step.place(before), steps, Placement.of(height, width)))

        return self._g.apply(ops.Calculate(calculate), self._layout)

    def _after(self, step: Step) -> Value:
        g, x = self._g, self._x
        match step:
            case ResizeStep() if not self._done:
                read = ops.ReadPicture(self._recipe.channels, step.method)
                return g.apply(read, x, self._layout, self._integers(step.resizing))
            case ResizeStep():
                return g.apply(ops.ResizePicture(step.method), x, self._integers(step.resizing))
            case CropStep():
                corner = self._integers(lambda p: step.corner(p.size))
                return g.apply(ops.Crop((2, 3)), x, corner, g.integers(step.size))
            case PadStep():
                return self._padded(step)
        centred = g.subtract(g.affine(x, step.scale), self._mean(step))
        return g.divide(centred, self._constant(step.std, "std"))

    def _padded(self, step: PadStep) -> Value:
        g, fills = self._g, by_channel(step.fill, self._channels, "padding").tolist()
        size = self._integers(lambda p: step.place(p).size)
        planes = [self._x] if len(set(fills)) == 1 else [g.slice(self._x, 1, n, n + 1) for n in range(len(fills))]
        padded = [self._extended(plane, size, fill) for plane, fill in zip(planes, fills, strict=False)]
        x = g.concat(1, *padded) if padded[1:] else padded[0]
        return g.reshape(x, [1, self._channels, size])

    def _extended(self, x: Value, size: Value, fill: float) -> Value:
        g = self._g
        added = g.integers([0, 0, g.subtract(size, g.sizes(x, 2))])
        return g.apply(ops.Pad(), x, g.integers([0] * 4), added, g.number(fill, x.type.dtype))

    def _mean(self, step: NormalizeStep) -> Value:
        g, size = self._g, self._x.type.shape[2:]
        if isinstance(step.mean, tuple) or all_known(size):
            return self._constant(step.mean_at(tuple(size) if all_known(size) else ()), "mean")
        whole, sides = self._constant(step.mean, "mean"), g.sizes(self._x, 2)
        fitted = self._extended(g.apply(ops.Slice((2, 3)), whole, g.integers([0, 0]), sides), sides, 0)
        suits = g.reduce("all", g.equal(sides, g.sizes(whole, 2)), 0)
        return g.where(suits, fitted, self._constant(step.mean_at(()), "mean"))

    def _constant(self, numbers: Array | Sequence[float], name: str) -> Value:
        """From a number for each channel, or from a picture with its channels last."""
        array = by_channel(numbers, self._channels, name)
        return self._g.constant(np.array(array, ndmin=4).transpose(0, 3, 1, 2).copy())
