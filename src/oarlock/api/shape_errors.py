"""Words why a model can't run on the inputs that it was given."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from oarlock.api.feed_fetch import CHANNELS_LAST, describe_shape, has_channels_last
from oarlock.frontends import ImportedModel, Port
from oarlock.ir import Array, ShapeError, TensorType, propagate


def explain_shape_error(model: ImportedModel, arrays: Sequence[Array], error: ShapeError) -> str:
    cause = str(error)
    try:
        # The running graph is fused and has its axes reordered, so the imported one words the fault better.
        with contextlib.suppress(MemoryError):
            propagate(model.graph, [TensorType.of(array) for array in arrays])
    except ShapeError as plainer:
        cause = str(plainer)
    hints = [
        f". {port.name!r} {CHANNELS_LAST}" for port, shape in _shapes(model, arrays) if has_channels_last(port, shape)
    ]
    return f"the model can't run on {describe_inputs(model, arrays)}: {cause}{''.join(hints)}"


def describe_inputs(model: ImportedModel, arrays: Sequence[Array]) -> str:
    return ", ".join(
        f"{port.name!r} of shape {list(shape)} (declared {describe_shape(port.shape)})"
        for port, shape in _shapes(model, arrays)
    )


def _shapes(model: ImportedModel, arrays: Sequence[Array]) -> list[tuple[Port, tuple[int, ...]]]:
    shapes = {value.name: array.shape for value, array in zip(model.graph.inputs, arrays, strict=True)}
    return [(port, shapes[port.name]) for port in model.inputs]
