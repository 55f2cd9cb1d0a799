"""Operators that draw random numbers, and the generators that they draw from."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Literal

import numpy as np

from oarlock.ir import INT64, Array, DType, Graph, Op, Runner, ShapeError, TensorType, claim_memory, regions_of
from oarlock.ops.elementwise import broadcast

_Run = tuple[int | None, int, "dict[int, np.random.Generator]"]
"""The model's seed, the run's number, and the generator of each stream that has drawn in it."""

_run: ContextVar[_Run | None] = ContextVar("run", default=None)


class Random(Op):
    stream: int
    """Each operator has its own. So no two are merged, and the order in which they run changes nothing."""
    seed: int
    """Unless it is 0, the operator gives the same numbers every time."""

    @property
    def has_effect(self) -> bool:
        """This keeps it from being folded, or moved out of a loop."""
        return True

    def generator(self) -> np.random.Generator:
        if self.seed:
            return np.random.default_rng(self.seed % 2**64)
        seed, number, generators = _run.get() or (None, 0, {})
        if self.stream not in generators:
            sequence = np.random.SeedSequence(seed, spawn_key=(number, self.stream))
            generators[self.stream] = np.random.default_rng(sequence)
        return generators[self.stream]


class Noise(Random):
    """A tensor of the given shape, of float32 or float64: uniform from 0 to below 1, or standard normal."""

    distribution: Literal["uniform", "normal"]
    dtype: DType

    shape_operands = slice(None)

    def infer(self, shape: TensorType) -> TensorType:
        return TensorType(self.dtype, shape.integers())

    def unranked(self, *operands: TensorType) -> tuple[TensorType, ...]:
        return (TensorType(self.dtype, None),)

    def evaluate(self, shape: Array) -> Array:
        generator = self.generator()
        draw = generator.random if self.distribution == "uniform" else generator.standard_normal
        return draw(tuple(shape.reshape(-1).tolist()), self.dtype)


class Draw(Random):
    """One number for each item of a distribution's parameters, which broadcast. A binomial's count comes first."""

    distribution: Literal["poisson", "standard_gamma", "binomial"]

    def infer(self, *parameters: TensorType) -> TensorType:
        if parameters[-1].dtype.kind != "f":
            raise ShapeError(f"a {self.distribution} distribution takes floats, not {parameters[-1]}")
        return TensorType(parameters[0].dtype, broadcast([x.shape for x in parameters]))

    def evaluate(self, *parameters: Array) -> Array:
        claim_memory(np.broadcast(*parameters).size * INT64.itemsize * (len(parameters) + 1))
        *counts, last = parameters
        try:
            drawn = getattr(self.generator(), self.distribution)(*(x.astype(INT64) for x in counts), last)
        except ValueError as error:
            raise ShapeError(f"a parameter of the {self.distribution} distribution is out of range: {error}") from None
        return np.asarray(drawn, parameters[0].dtype)


def is_random(graph: Graph) -> bool:
    return any(isinstance(node.op, Random) or any(map(is_random, regions_of(node.op))) for node in graph.nodes)


def seeded(runner: Runner, seed: int | None) -> Runner:
    """Gives each run generators of its own, which follow from the seed and from how many runs began before it.

    So threads share none. Without a seed they come from the system's entropy, and a forked child repeats nothing.
    """
    numbers = itertools.count()

    def run(operands: Sequence[Array]) -> list[Array]:
        token = _run.set((seed, next(numbers), {}))
        try:
            return runner(operands)
        finally:
            _run.reset(token)

    return run
