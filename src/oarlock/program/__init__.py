"""A compiled model, for inputs of any size: what it holds, how it is written, and how its kernels are called."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from oarlock.frozen import Frozen
from oarlock.ir import Array, DType, Node, Op, Origin, Value
from oarlock.jit import Routine, Target

Precision = Literal["float32", "fast"]
"""With "fast", large products round their operands to 16 bits."""


class Slot(NamedTuple):
    """A tensor's type, with the number of a register for each size."""

    dtype: DType
    shape: tuple[int, ...]
    place: int
    """The register that tells where it is."""
    items: tuple[int, ...] | None = None
    value: Array | None = None
    """The contents of a short constant."""


class NodeInfo(NamedTuple):
    """The node that instructions and launches stand for. It words their errors, and names them in a profile."""

    op: Op
    origin: Origin | None
    """None for a check that a loop or a branch makes."""
    inputs: tuple[Slot, ...]
    outputs: tuple[Slot, ...]
    within: int
    """The number of the loop or the branch around it, or 0."""
    arithmetic: str = ""
    """The dtype that its products round their operands to, if that is narrower than float32."""


class Segment(Frozen, eq=False):
    """What the engine runs without Python. It holds no address, so any number of calls can run it at once.

    `layout.py` describes its tables.
    """

    inputs: tuple[Slot, ...]
    """Their sizes are the registers that follow the `State`, and their buffers those from `FIRST_INPUT` on."""
    outputs: tuple[Slot, ...]
    """Each fills a buffer of its own."""
    instructions: Array
    registers: Array
    """Their first values."""
    launches: Array
    buffers: Array
    resources: Mapping[int, Array | Routine]
    """Constants, packed weights and kernels, by buffer number."""
    deferred: Mapping[int, Callable[[], Array] | Routine]
    """Those that only some sizes need, and that are made when one comes."""
    sources: Mapping[int, NodeInfo]
    blamed: Array
    """For each instruction, the number of its source."""


class NativeStep(NamedTuple):
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    segment: Segment


class HostStep(NamedTuple):
    """A node that runs in NumPy."""

    node: Node
    regions: tuple[Program, ...]


class Program(Frozen, eq=False):
    """Most models are one native step."""

    target: Target
    inputs: tuple[Value, ...]
    steps: tuple[NativeStep | HostStep, ...]
    outputs: tuple[Value, ...]
