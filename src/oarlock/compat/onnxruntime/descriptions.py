"""What a session tells of its model, in ONNX Runtime's words."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from oarlock import TensorInfo
from oarlock.formats.files import File
from oarlock.formats.onnx import Declaration, element_numbered, read_model
from oarlock.formats.onnx.elements import element_of

_ELEMENT_NAMES = {"float32": "float", "float64": "double"}
_METADATA_KEYS = "producer_name domain model_version doc_string graph_name graph_doc_string metadata_props"
_FIRST_IR_WITH_OVERRIDES = 4
"""Until then, every initializer had to be listed as an input."""


@dataclass
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]
    """A free size is its name, or None if it has none."""

    @classmethod
    def _of(cls, declared: Declaration, inferred: TensorInfo | None = None) -> Self:
        element = element_of(inferred.dtype) if inferred and not declared.code else element_numbered(declared.code)
        shape = inferred.shape if inferred and declared.shape is None else declared.shape
        return cls(declared.name, f"tensor({_ELEMENT_NAMES.get(element.name, element.name)})", list(shape or ()))


@dataclass
class ModelMetadata:
    producer_name: str
    domain: str
    version: int
    description: str
    graph_name: str
    graph_description: str
    custom_metadata_map: dict[str, str]


class Declarations(NamedTuple):
    inputs: Sequence[Declaration]
    overridable: Sequence[Declaration]
    outputs: Sequence[Declaration]
    metadata: ModelMetadata


def read_declarations(file: File) -> Declarations:
    model = read_model(file, needs_weights=False)
    graph, can_override = model.graph, model.metadata["ir_version"] >= _FIRST_IR_WITH_OVERRIDES
    return Declarations(
        [x for x in graph.inputs if x.name not in graph.initializers],
        [x for x in graph.inputs if x.name in graph.initializers and can_override],
        graph.outputs,
        ModelMetadata(*(model.metadata[key] for key in _METADATA_KEYS.split())),
    )
