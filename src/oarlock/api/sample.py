"""Made-up inputs, to compare or to time a model on."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from oarlock.api.tensors import LoDTensor
from oarlock.errors import InputError
from oarlock.frontends import ImportedModel, Port
from oarlock.frontends.selection import Selection, Sizes
from oarlock.ir import INT64, UNKNOWN, Array, ShapeError, TensorType, claim_memory, propagate
from oarlock.ir.propagation import types_of_values
from oarlock.writers.common.overhang import overhangs
from oarlock.writers.common.ports import port_values

Sample = list[Array | LoDTensor]

_FREE_SIZES = (64, 224, 48, 320, 32, 640, 12, 4, 3, 2, 1)
"""In the order that they are tried in. Most are multiples of a network's usual strides."""
_TIMED_SIZES = (224, 320, 640, *_FREE_SIZES)
_LARGEST_INPUT = 2**23
_SEQUENCE_LENGTH = 8


def samples(model: ImportedModel) -> Iterator[Sample]:
    """At the first sizes that the shape rules accept. Nothing tells what integers mean, so several kinds are tried."""
    random = np.random.default_rng(0)
    for shapes in itertools.islice(_roomy_first(model), 2):
        for integers in ((0, 1), (1,), (0,)):
            yield _sample(model, shapes, integers, random)


def _roomy_first(model: ImportedModel) -> Iterator[Sequence[tuple[int, ...]]]:
    """The shapes that fit. Those at which a window overhangs come last, since the written model may not take them."""
    tight = []
    for shapes in filter(partial(fits, model), _candidates(model)):
        types = types_of_values(model.graph, _types(model, shapes))
        if any(overhangs(node.op, [types.get(x, x.type) for x in node.inputs]) for node in model.graph.nodes):
            tight.append(shapes)
        else:
            yield shapes
    yield from tight


def sample_at(model: ImportedModel, wanted: Mapping[str, Sizes]) -> Sample:
    """At the wanted sizes. Others are the declared ones, or usual ones that the model accepts."""
    given = Selection(wanted).shapes_of([port.name for port in model.inputs])
    if unranked := [port.name for port in model.inputs if not port.ranked and port.name not in given]:
        raise InputError(f"the model declares no shape for {unranked[0]!r}. --shape can give it")
    ports = [replace(port, shape=given.get(port.name, port.shape)) for port in model.inputs]
    variants = (replace(model, inputs=tuple(_with_channels(x, count) for x in ports)) for count in (3, 1, None))
    candidates = list(dict.fromkeys(x for variant in variants for x in _candidates(variant, _TIMED_SIZES, given)))
    shapes = next((shapes for shapes in candidates if fits(model, shapes)), candidates[0])
    try:
        claim_memory(sum(map(math.prod, shapes)) * np.dtype(np.float64).itemsize)
    except ShapeError as error:
        raise InputError(f"the input is too large: {error}") from None
    return _sample(model, shapes, (0, 1), np.random.default_rng(0))


def _with_channels(port: Port, count: int | None) -> Port:
    is_open = len(port.shape) == 4 and port.shape[1] is None
    return replace(port, shape=(port.shape[0], count, *port.shape[2:])) if is_open else port


def _sample(
    model: ImportedModel, shapes: Sequence[tuple[int, ...]], integers: Sequence[int], random: np.random.Generator
) -> Sample:
    image = next((shape[2:] for shape in shapes if len(shape) == 4), ())
    ports = zip(model.inputs, shapes, strict=True)
    return [_with_lod(port, _contents(port, shape, image, integers, random)) for port, shape in ports]


def _candidates(
    model: ImportedModel, free_sizes: Sequence[int] = _FREE_SIZES, given: Collection[str] = ()
) -> Iterator[tuple[tuple[int, ...], ...]]:
    """A batch of one is the quickest, whatever the model declares."""
    inputs = [(port, tensor.type) for port, tensor, _ in port_values(model.inputs, model.graph.inputs)]
    choices = [(1, size) for size in free_sizes] + [(None, size) for size in free_sizes]

    def shape(port: Port, type: TensorType, batch: int | None, free: int) -> tuple[int, ...]:
        if port.name in given:
            return tuple(size or (free if axis else 1) for axis, size in enumerate(port.shape))
        return _shape(port, type, batch, free)

    return iter(dict.fromkeys(tuple(shape(*input, *choice) for input in inputs) for choice in choices))


def _shape(port: Port, type: TensorType, batch: int | None, free: int) -> tuple[int, ...]:
    sizes = [size or free for size in port.shape]
    if batch and (sizes[1:] or port.shape == (None,)):
        sizes[0] = _SEQUENCE_LENGTH if _needs_lod(port) else batch
    return tuple(
        fixed if isinstance(fixed, int) else size for fixed, size in zip(type.dims(len(sizes)), sizes, strict=True)
    )


def _types(model: ImportedModel, shapes: Sequence[tuple[int, ...]]) -> list[TensorType]:
    types = []
    for port, shape in zip(model.inputs, shapes, strict=True):
        types += [TensorType(port.dtype, shape), *[TensorType(INT64, (UNKNOWN,))] * port.lod_levels]
    return types


def fits(model: ImportedModel, shapes: Sequence[tuple[int, ...]]) -> bool:
    try:
        propagate(model.graph, _types(model, shapes))
    except ShapeError:
        return False
    stated = all(None not in port.shape[1:] for port in model.inputs)
    return stated or all(np.prod(shape, dtype=float) <= _LARGEST_INPUT for shape in shapes)


def _contents(
    port: Port, shape: tuple[int, ...], image: tuple[int, ...], integers: Sequence[int], random: np.random.Generator
) -> Array:
    # Beside its image, a detector takes that image's size and scale. With noise in their place it finds nothing.
    if image and len(shape) == 2 and shape[1] in (2, 3) and (role := re.search("shape|size|info|scale", port.name)):
        return np.full(shape, 1 if role[0] == "scale" else (*image, 1)[: shape[1]], port.dtype)
    if image and port.shape == (4,) and port.name == "scales":  # Those of a resize, where noise leaves no pixels.
        return np.array([1, 1, *random.uniform(0.5, 2, 2)], port.dtype)
    return np.asarray(random.random(shape) if port.dtype.kind in "fc" else random.choice(integers, shape), port.dtype)


def _with_lod(port: Port, array: Array) -> Array | LoDTensor:
    """All rows are one sequence."""
    return LoDTensor(array, [*[[0, 1]] * (port.lod_levels - 1), [0, len(array)]]) if _needs_lod(port) else array


def _needs_lod(port: Port) -> bool:
    return bool(port.lod_levels and port.shape) and not port.lod_optional
