"""The table of lowerings.

A *lowering* runs once for a node, at load. It takes the plan, the operator, and a `TensorRef` for each input and each
output, and adds launches. The shape rule's requirements hold by the time that those run, and not all outputs are empty.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from oarlock.ir import FLOAT32, Dim, Node, Op, TensorType
from oarlock.ops import ImageOp, Layout

F = TypeVar("F", bound=Callable[..., Any])


class Lowering(NamedTuple):
    function: Callable[..., Any]
    suits: Callable[..., object] | None
    any_dtype: bool
    takes_epilogue: bool
    allocates: bool
    runs_when_empty: bool


_LOWERINGS: dict[type[Op], list[Lowering]] = defaultdict(list)


def lowers(
    *types: type[Op],
    when: Callable[..., object] | None = None,
    any_dtype: bool = False,
    epilogue: bool = False,
    allocates: bool = False,
    runs_when_empty: bool = False,
) -> Callable[[F], F]:
    """Registers a lowering for nodes of known rank.

    Args:
        when: Takes the operator and the types of its inputs, and tells whether the lowering suits them.
        any_dtype: Without it, the first operand and any other of floats must be float32.
        epilogue: It gets a `Tail` as its last argument, and applies that to its one result.
        allocates: It gets no outputs and returns its own, as it must if the data sizes them.
        runs_when_empty: Its launches check indices, and so run even if the outputs are empty.
    """

    def register(function: F) -> F:
        for kind in types:
            _LOWERINGS[kind].append(Lowering(function, when, any_dtype, epilogue, allocates, runs_when_empty))
        return function

    return register


def find_lowering(op: Op, inputs: list[TensorType]) -> Lowering | None:
    is_float32 = (
        bool(inputs) and inputs[0].dtype == FLOAT32 and all(x.dtype == FLOAT32 or x.dtype.kind != "f" for x in inputs)
    )
    for lowering in (found for kind in type(op).__mro__ for found in _LOWERINGS.get(kind, ())):
        if (lowering.any_dtype or is_float32) and (lowering.suits is None or lowering.suits(op, *inputs)):
            return lowering
    return None


def is_ranked(node: Node) -> bool:
    return all(value.type.known_shape is not None for value in node.inputs + node.outputs)


def is_2d_channels_last(op: ImageOp, *_: TensorType) -> bool:
    return op.spatial_rank == 2 and op.layout is Layout.CHANNELS_LAST


def is_channels_last(op: ImageOp, *_: TensorType) -> bool:
    """For signals, images and volumes."""
    return op.spatial_rank <= 3 and op.layout is Layout.CHANNELS_LAST


def fixed(size: Dim) -> int | None:
    """A size to specialise a kernel on, if the model fixes it."""
    return size if isinstance(size, int) and size > 0 else None
