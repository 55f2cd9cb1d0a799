"""Branches, loops and run-time checks."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from oarlock.ir import (
    Array,
    Dim,
    Node,
    Op,
    RegionOp,
    Runner,
    ShapeError,
    TensorType,
    common_type,
    ensure,
    product,
    regions_of,
)
from oarlock.lazy import lazy
from oarlock.limits import current_usage, enforce
from oarlock.ops.custom import Custom

PATIENCE = 1000
"""The iterations after which a loop is suspected of having no end."""
ENDLESS = "the loop can never end, since nothing that its condition depends on changes"


def one_number(x: Array, role: str) -> int:
    check_one_number(TensorType(x.dtype, x.shape), role)
    return int(x.item())


def check_one_number(x: TensorType, role: str) -> None:
    if x.dtype.kind not in "biu" or not ensure(product(x.shape) == 1):
        raise ShapeError(f"{role} must be one integer or bool, but is {x.dtype}{list(x.shape)}")


def check_branch(chosen: Dim, branches: int) -> None:
    if not ensure(chosen >= 0, chosen < branches):
        raise ShapeError(f"it has {branches} branches, but is asked for number {chosen}")


def check_iterations(count: int) -> None:
    enforce("iterations", count, "the loops haven't ended by iteration {}", ShapeError)


def _bytes_in(tensors: Iterable[object]) -> int:
    arrays = (x for x in tensors if isinstance(x, np.ndarray))
    return sum(_bytes_in(x) if x.dtype.hasobject else x.nbytes for x in arrays)


class If(RegionOp):
    """Runs one of its regions on the other operands. The first operand is its number: false is 0, and true is 1."""

    def infer(self, *operands: TensorType) -> tuple[TensorType, ...]:
        alternatives = zip(*(region.outputs for region in self.regions), strict=True)
        return tuple(common_type([value.type for value in values]) for values in alternatives)

    def drive(self, regions: Sequence[Runner], operands: Sequence[Array]) -> Sequence[Array]:
        check_branch(chosen := one_number(operands[0], "the condition"), len(regions))
        return regions[chosen](operands[1:])


class While(RegionOp):
    """Runs its region once, and again for as long as the region's first output holds. The rest are the results.

    The first results take the place of the first operands in the next iteration. A loop that may not run at all
    stands inside an `If`, so what doesn't change between iterations can always be computed just before it.
    """

    carried: int
    """How many operands are replaced."""

    def infer(self, *operands: TensorType) -> tuple[TensorType, ...]:
        return tuple(common_type([value.type]) for value in self.regions[0].outputs[1:])

    def drive(self, regions: Sequence[Runner], operands: Sequence[Array]) -> Sequence[Array]:
        (body,), carried, fixed = regions, self.carried, operands[self.carried :]
        usage, done, next_look = current_usage(), 0, 1
        held_outside = usage.held_bytes
        while True:
            usage.iterations += 1
            if usage.iterations > usage.limits.iterations:
                check_iterations(usage.iterations)
            again, *results = body(operands)
            if not one_number(again, "the condition"):
                usage.held_bytes = held_outside
                return results
            done += 1
            if done == next_look:  # This takes long, so it is done ever more rarely.
                usage.held_bytes, next_look = held_outside + _bytes_in(results), done + done // 8 + 1
                if done > PATIENCE and self._is_stuck(operands, results):
                    raise ShapeError(ENDLESS)
            operands = [*results[:carried], *fixed]

    def _is_stuck(self, before: Sequence[Array], after: Sequence[Array]) -> bool:
        return self.deciding is not None and all(
            not before[index].dtype.hasobject and np.array_equal(before[index], after[index]) for index in self.deciding
        )

    @lazy
    def deciding(self) -> set[int] | None:
        """The carried operands that the condition depends on, now or later. None if a user's function has a say."""
        (body,), deciding = self.regions, set[int]()
        positions = {value: index for index, value in enumerate(body.inputs[: self.carried])}
        pending, seen = [body.outputs[0]], set()
        while pending:
            if (value := pending.pop()) not in seen:
                seen.add(value)
                if value in positions:
                    deciding.add(positions[value])
                    pending.append(body.outputs[1 + positions[value]])
                elif (node := value.producer) and _has_custom(node):
                    return None
                elif node:
                    pending += node.inputs
        return deciding


def _has_custom(node: Node) -> bool:
    inner = (step for region in regions_of(node.op) for step in region.nodes)
    return isinstance(node.op, Custom) or any(map(_has_custom, inner))


class Check(Op):
    """An error unless the first operand is true throughout. Hands on the others."""

    message: str
    standalone: bool = False
    """Whether it runs even if nothing reads its results."""

    sized_by_data = True

    @property
    def has_effect(self) -> bool:
        return self.standalone

    def infer(self, holds: TensorType, *others: TensorType) -> tuple[TensorType, ...]:
        return tuple(common_type([other]) for other in others)

    def evaluate(self, holds: Array, *others: Array) -> tuple[Array, ...]:
        if not holds.all():
            raise ShapeError(self.message)
        return others
