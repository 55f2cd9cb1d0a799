"""Made-up inputs, on which a model and its conversion are compared."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence

import numpy as np

from oarlock.api.tensors import LoDTensor
from oarlock.frontends import ImportedModel, Port
from oarlock.ir import INT64, UNKNOWN, Array, ShapeError, TensorType, propagate
from oarlock.writers.common.ports import port_values

Sample = list[Array | LoDTensor]

_FREE_SIZES = (64, 224, 48, 320, 32, 640, 12, 4, 3, 2, 1)
"""In the order that they are tried in. Most are multiples of a network's usual strides."""
_LARGEST_INPUT = 2**23
_SEQUENCE_LENGTH = 8


def samples(model: ImportedModel) -> Iterator[Sample]:
    """At the first sizes that the shape rules accept. Nothing tells what integers mean, so several kinds are tried."""
    random = np.random.default_rng(0)
    for shapes in itertools.islice(filter(lambda shapes: _fit(model, shapes), _candidates(model)), 2):
        image = next((shape[2:] for shape in shapes if len(shape) == 4), ())
        for integers in ((0, 1), (1,), (0,)):
            ports = zip(model.inputs, shapes, strict=True)
            yield [_with_lod(port, _contents(port, shape, image, integers, random)) for port, shape in ports]


def _candidates(model: ImportedModel) -> Iterator[tuple[tuple[int, ...], ...]]:
    """A batch of one is the quickest, whatever the model declares."""
    inputs = [(port, tensor.type) for port, tensor, _ in port_values(model.inputs, model.graph.inputs)]
    choices = [(1, size) for size in _FREE_SIZES] + [(None, size) for size in _FREE_SIZES]
    return iter(dict.fromkeys(tuple(_shape(*input, *choice) for input in inputs) for choice in choices))


def _shape(port: Port, type: TensorType, batch: int | None, free: int) -> tuple[int, ...]:
    sizes = [size or free for size in port.shape]
    if batch and (sizes[1:] or port.shape == (None,)):
        sizes[0] = _SEQUENCE_LENGTH if _needs_lod(port) else batch
    return tuple(
        fixed if isinstance(fixed, int) else size for fixed, size in zip(type.dims(len(sizes)), sizes, strict=True)
    )


def _fit(model: ImportedModel, shapes: Sequence[tuple[int, ...]]) -> bool:
    types = []
    for port, shape in zip(model.inputs, shapes, strict=True):
        types += [TensorType(port.dtype, shape), *[TensorType(INT64, (UNKNOWN,))] * port.lod_levels]
    try:
        propagate(model.graph, types)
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
    return np.asarray(random.random(shape) if port.dtype.kind == "f" else random.choice(integers, shape), port.dtype)


def _with_lod(port: Port, array: Array) -> Array | LoDTensor:
    """All rows are one sequence."""
    return LoDTensor(array, [*[[0, 1]] * (port.lod_levels - 1), [0, len(array)]]) if _needs_lod(port) else array


def _needs_lod(port: Port) -> bool:
    return bool(port.lod_levels and port.shape) and not port.lod_optional
