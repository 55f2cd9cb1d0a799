"""Makes all of an export's files in memory."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from oarlock.errors import InputError, UnsupportedError
from oarlock.export import sources
from oarlock.export.library import Library
from oarlock.export.platforms import Platform
from oarlock.export.sizes import shape_sets
from oarlock.export.tables import Tables
from oarlock.export.variants import Description, compile_variant
from oarlock.export.weights import Weights
from oarlock.frontends import ImportedModel, Selection, Source, import_model
from oarlock.frontends.imported import naming
from oarlock.frontends.selection import Sizes
from oarlock.ir import Array, Graph, regions_of
from oarlock.program import Precision

EXAMPLE = "main.c"
MOST_BYTES_IN_32_BITS = 2**31


@dataclass(frozen=True)
class Request:
    shapes: Mapping[str, Sequence[Sizes]]
    selection: Selection
    name: str = "model"
    precision: Precision = "float32"
    dynamic: bool = False
    """Whether the inputs that have no `shapes` are left free."""
    half_weights: bool = False
    transform: Callable[[ImportedModel], ImportedModel] = lambda model: model
    """Is applied to the model at each set of shapes."""


@dataclass(frozen=True)
class Export:
    name: str
    platform: Platform
    files: dict[str, list[bytes | memoryview]]
    """The parts of each, by its name."""
    inputs: list[list[Description]]
    """For each size."""
    outputs: list[list[Description]]
    arena_bytes: int
    """For one thread."""
    most_axes: int

    def contents(self, file: str) -> bytes:
        return b"".join(self.files[file])


def build(source: Source, weights: Source | None, platform: Platform, request: Request) -> Export:
    name, selection = request.name, request.selection
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name) or name == "main":
        raise InputError(f"the name must be a C identifier that starts with a letter, other than main, not {name!r}")
    model, variants = import_model(source, weights, selection), []
    free = request.transform(model)
    sets = shape_sets(request.shapes, free.inputs, request.dynamic)
    with_offsets = any(len(shapes) < len(free.inputs) or any(map(_is_batch, shapes.values())) for shapes in sets)
    with_offsets |= any(port.lod_levels and not port.lod_optional for port in free.inputs)
    for shapes in sets:
        sized = request.transform(import_model(source, weights, replace(selection, shapes=shapes))) if shapes else free
        with naming(model.path):
            variants.append(compile_variant(sized, platform, request.precision, with_offsets))

    segments = (segment for variant in variants for segment in variant.segments)
    stored = Weights(segments, _constants(model.graph) if request.half_weights else None)
    with naming(model.path):
        tables = Tables(variants, stored, platform.target, platform.cache_bytes)
    inputs, outputs = [x.inputs for x in variants], [x.outputs for x in variants]
    most_axes, file = sources.most_axes(variants), stored.finish()
    library = Library(tables, platform, name, (len(inputs[0]), len(outputs[0])), most_axes)
    needs, identity = sources.session_needs(library, variants), library.identity(file.stamp)
    arena_bytes = needs.arena_bytes + needs.scratch_bytes
    if "64" not in platform.target.architecture and arena_bytes + file.contents.size > MOST_BYTES_IN_32_BITS:
        raise UnsupportedError(f"{model.path} needs more memory at that size than a 32-bit process has")
    files: dict[str, list[bytes | memoryview]] = {
        f"{name}.o": [library.compile(identity)],
        f"{name}.h": [sources.header(name, platform, variants, library, identity, file).encode()],
        f"{name}.weights": [file.contents.data],
        EXAMPLE: [sources.example(name).encode()],
    }
    if platform.triple == "wasm32":
        files[f"{name}.relaxed.o"] = [library.compile(identity, "relaxed-simd")]
    return Export(name, platform, files, inputs, outputs, arena_bytes, most_axes)


def _is_batch(shape: Sizes) -> bool:
    return shape[:1] == (None,) or (len(shape) > 1 and shape[0] != 1)


def _constants(graph: Graph) -> Iterator[Array]:
    for node in graph.nodes:
        yield from (x.constant for x in node.inputs if x.constant is not None)
        for region in regions_of(node.op):
            yield from _constants(region)
