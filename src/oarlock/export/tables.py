"""Lays segments out as the object's tables. Whatever becomes an address is there, and not in the weights."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oarlock import engine
from oarlock.engine.workspace import Machine, first_words, total_words
from oarlock.export.blocks import IN_TABLES, ROUTINES, UNPACKED, Block
from oarlock.export.variants import Variant
from oarlock.export.weights import Recipe, Weights
from oarlock.ir import FLOAT32, INT32, INT64, Array
from oarlock.jit import Routine, Target
from oarlock.jit.function import Function
from oarlock.jit.records import Field, Record
from oarlock.program import Segment, Slot
from oarlock.program.kernel import Kernel
from oarlock.program.layout import BUFFER_BITS, CACHE_LINE_BYTES, FIRST_INPUT, State
from oarlock.program.storage import Packing

RECIPE_TILE_BYTES = 256 << 10


class Entry(Record):
    """A segment. Most fields are the places of its tables."""

    registers = Field()
    """Their first values."""
    register_count = Field()
    instructions = Field()
    launches = Field()
    buffers = Field()
    """In 32 bits, the fields that a segment has of each."""
    places = Field()
    """Of the buffers."""
    recipes = Field()
    """For each buffer, in 32 bits, the offset of its `RecipeEntry`, or 0."""
    ports = Field()
    """For each input and output: its buffer, its rank, and the registers of its sizes."""


class RecipeEntry(Record):
    """The kernel's arguments follow."""

    kernel = Field()
    """Its base."""
    number = Field()
    tiles = Field()
    """The most that it is worth cutting into."""
    argument_count = Field()


class Tables:
    def __init__(self, variants: Sequence[Variant], weights: Weights, target: Target, cache_bytes: int) -> None:
        self.functions: list[tuple[str, Function]] = []
        """With their generators' names, in the order of their bases."""
        self.most_words = self.unpacked_bytes = self.recipe_count = self.recipe_scratch = self.recipe_arguments = 0
        self._weights, self._target, self._machine = weights, target, Machine(1, cache_bytes)
        self._block = Block(IN_TABLES, INT64.itemsize, start=INT64.itemsize)
        self._bases: dict[str, int] = {}
        """By a routine's symbol, and by its code."""
        self.cpu_count = max(len(variant.segments) for variant in variants)
        entries = []
        for cpu in range(self.cpu_count):  # A session has one CPU, so they all unpack into the same memory.
            self._unpacked = Block(UNPACKED, CACHE_LINE_BYTES)
            self._recipes: dict[str, tuple[int, int]] = {}
            entries += [self._entry(variant.segments[: cpu + 1][-1]) for variant in variants]
            self.unpacked_bytes = max(self.unpacked_bytes, self._unpacked.size)
        self.entries = self._block.add(np.array(entries, INT64))
        """The place of an `Entry` for each CPU and size."""
        self.entry_point = self._base(engine.entry_point(target))
        self.helpers = {number: self._base(x) for number, x in engine.helper_routines(target).items()}
        self.contents = self._block.contents().tobytes()

    def _entry(self, segment: Segment) -> list[int]:
        words, count = first_words(segment, self._machine), len(segment.buffers)
        buffers, places, recipes = segment.buffers.astype(INT32), np.zeros(count, INT64), np.zeros(count, INT32)
        for number, x in {**engine.helper_routines(self._target), **segment.resources, **segment.deferred}.items():
            assert isinstance(x, Routine | Packing | np.ndarray)
            places[number], recipes[number] = self._resource(x)
        numbers = [FIRST_INPUT + index for index in range(len(segment.inputs))]
        numbers += [segment.registers[y.place] >> BUFFER_BITS for y in segment.outputs]
        slots: tuple[Slot, ...] = segment.inputs + segment.outputs
        ports = [field for n, x in zip(numbers, slots, strict=True) for field in (n, len(x.shape), *x.shape)]
        self.most_words = max(self.most_words, total_words(words))
        registers = words[: words[State.addresses]]
        tables = segment.instructions, segment.launches, buffers, places, recipes, np.array(ports, INT64)
        return [self._block.add(registers), len(registers), *map(self._block.add, tables)]

    def _resource(self, x: Array | Packing | Routine) -> tuple[int, int]:
        """Its place, and the offset of any recipe."""
        if isinstance(x, Routine):
            return self._base(x) << BUFFER_BITS, 0
        if isinstance(x, np.ndarray) and x.dtype in (INT32, INT64):
            return self._block.add(x), 0
        stored = self._weights.add(x)
        return self._recipe(stored) if isinstance(stored, Recipe) else (stored, 0)

    def _recipe(self, recipe: Recipe) -> tuple[int, int]:
        kernel = self._base(Routine(self._target, Kernel, recipe.generator, (recipe.setting,)))
        unit = self._block.add(np.array(recipe.unit, FLOAT32))
        arguments = [x if isinstance(x, int) else self._block.add(x) for x in recipe.arguments]
        if (key := repr((kernel, recipe.source, unit, arguments))) not in self._recipes:
            place, tiles = self._unpacked.reserve(recipe.size), 1 + recipe.size // RECIPE_TILE_BYTES
            arguments = [recipe.source, unit, place, *arguments]
            fields = np.array([kernel, self.recipe_count, tiles, len(arguments), *arguments], INT64)
            self._recipes[key] = place, self._block.add(fields) % (1 << BUFFER_BITS)
            self.recipe_count, self.recipe_scratch = self.recipe_count + 1, max(self.recipe_scratch, recipe.scratch)
            self.recipe_arguments = max(self.recipe_arguments, len(arguments))
        return self._recipes[key]

    def _base(self, routine: Routine) -> int:
        """Routines with the same code share that of the first, which is for the plainest CPU."""
        if routine.symbol not in self._bases:
            function = routine.written()
            if function.body not in self._bases:
                self._bases[function.body] = ROUTINES + len(self.functions)
                self.functions.append((routine.generator.__name__, function))
            self._bases[routine.symbol] = self._bases[function.body]
        return self._bases[routine.symbol]
