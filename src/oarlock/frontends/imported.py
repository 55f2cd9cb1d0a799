"""What a frontend hands on: the graph, and how its inputs and outputs look to the user."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import field, replace
from typing import NamedTuple

from oarlock.errors import Error, ModelError, UnsupportedError
from oarlock.formats.files import File, read_file
from oarlock.frontends.locate import find_program
from oarlock.frontends.provenance import Provenance
from oarlock.frontends.sources import Source, as_file
from oarlock.frontends.survey import Survey
from oarlock.frozen import Frozen
from oarlock.ir import DType, Graph, ShapeError, UnknownRankError, weightless


class Transform(NamedTuple):
    """What a Caffe data layer does to each picture: `(pixel - mean) * scale`, on its centre."""

    layer: str
    scale: float | None
    mean_values: tuple[float, ...]
    mean_file: str
    size: tuple[int, int] | None
    """The height and the width that it resizes to first."""
    crop: int
    reads_files: bool
    """As they are, where a database's pictures were resized when it was made."""


class TransformWarning(UserWarning):
    """For whoever feeds tensors, and must apply a `Transform` first."""


class Port(Frozen):
    """An input or an output. In the graph, it is a tensor followed by a vector of offsets for each level of LoD."""

    name: str
    dtype: DType
    shape: tuple[int | None, ...]
    """As the model declares it; None is a free size."""
    lod_levels: int = 0
    lod_optional: bool = False
    """Whether the input may come without LoD. Its offsets are then empty."""
    ranked: bool = True
    """False where the model doesn't even state the rank, and `shape` means nothing."""
    transform: Transform | None = None
    one_item: bool = False
    """Whether the input may come as 0-D or as [1], whichever `shape` is."""
    sizes_bind: bool = False
    """Whether the input must have the sizes that `shape` states."""


class Rates(NamedTuple):
    """What training multiplies its learning rate and its weight decay by, for one weight."""

    learning: float = 1.0
    decay: float = 1.0


class ImportedModel(Frozen):
    path: str
    """The program, as messages name it."""
    format: str
    graph: Graph
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    operator_counts: Counter[str]
    """By the source format's names."""
    weight_bytes: int
    source: Source | None = None
    """Where to find the files again. None for bytes."""
    provenance: Provenance | None = None
    rates: Mapping[str, Rates] = field(default_factory=dict)
    """By the weight's name, where the model states any."""

    def read_beside(self, *names: str) -> tuple[str, bytes] | None:
        """The path and the contents of the first of these small files that stands beside the program."""
        if self.source is None:
            return None
        folder = find_program(as_file(self.source, "program")).parent
        found = next((file for name in names if (file := folder / name).is_file()), None)
        return (str(found), read_file(found, "program_bytes")) if found else None

    def without_weights(self) -> ImportedModel:
        """It can be described, and can't run."""
        return replace(self, graph=weightless.without_weights(self.graph))


def refuse_missing(path: File | str, noun: str, missing: set[str], advice: str, survey: Survey | None) -> None:
    if survey:
        survey.missing |= missing
    elif missing:
        names = ", ".join(map(repr, sorted(missing)))
        raise UnsupportedError(f"{path} uses {noun} that Oarlock doesn't have: {names}. {advice}")


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Puts the file or the operator in front of any error's message. Operands that don't fit are the model's fault."""
    try:
        yield
    except UnknownRankError:
        raise UnsupportedError(f"{place}: an input's rank isn't known until the model runs") from None
    except RecursionError:
        raise ModelError(f"{place}: it is nested too deeply for what is left of Python's stack") from None
    except (Error, ShapeError) as error:
        raise (type(error) if isinstance(error, Error) else ModelError)(f"{place}: {error}") from None
