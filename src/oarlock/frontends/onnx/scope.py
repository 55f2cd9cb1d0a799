"""Walks an ONNX graph, and lets each node's function add to ours."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from oarlock.errors import ModelError, UnsupportedError
from oarlock.formats.onnx import (
    Attribute,
    FunctionRecord,
    GraphRecord,
    NodeRecord,
    Reference,
    TensorRecord,
    element_numbered,
)
from oarlock.frontends.imported import naming
from oarlock.frontends.onnx.control_flow import MisfitError
from oarlock.frontends.onnx.lookup import find_meaning
from oarlock.frontends.onnx.narrow import with_element
from oarlock.frontends.onnx.node import Node
from oarlock.frontends.onnx.ordering import all_nodes, needed_for, outer_names
from oarlock.frontends.onnx.standard_functions import standard_body
from oarlock.frontends.onnx.tensor import Tensor
from oarlock.ir import Origin, ShapeError, TensorType, Value
from oarlock.limits import enforce, enforce_nesting
from oarlock.ops import Emitter

_NAMES_PER_OPERATOR = 16


@dataclass
class Progress:
    """What all scopes of one import share."""

    unfolded: int = 0
    constants: dict[TensorRecord, Tensor] = field(default_factory=dict)


@dataclass
class Scope:
    """The names of one graph, or of one call of a function."""

    g: Emitter
    opsets: Mapping[str, int]
    functions: Mapping[str, FunctionRecord]
    names: ChainMap[str, Tensor | TensorRecord | None] = field(default_factory=ChainMap)
    """None is an input that a function's caller has left out."""
    arguments: Mapping[str, Attribute | None] = field(default_factory=dict)
    """The attributes of the call."""
    caller: Origin | None = None
    """The node that a standard function's body stands for."""
    depth: int = 0
    progress: Progress = field(default_factory=Progress)

    def read(self, name: str) -> Tensor | None:
        if name and name not in self.names:
            raise ModelError(f"nothing gives the tensor {name!r}")
        found = self.names[name] if name else None
        return self.constant(found, name) if isinstance(found, TensorRecord) else found

    def result(self, name: str) -> Tensor:
        if (tensor := self.read(name)) is None:
            raise ModelError(f"nothing gives the output {name!r}")
        return tensor

    def constant(self, record: TensorRecord, name: str = "") -> Tensor:
        if record not in self.progress.constants:
            element = element_numbered(record.code)
            if record.array is None:  # The graph is only to be inspected.
                value = self.g.input(TensorType(element.dtype, record.shape), name)
            else:
                value = self.g.constant(record.array, name=name)
            self.progress.constants[record] = Tensor.of(value, element)
        return self.progress.constants[record]

    def run(self, record: NodeRecord) -> None:
        origin = origin_of(record)
        self.g.origin = self.caller or origin
        with naming(record.type if self.caller else origin):
            node = Node(record, list(map(self.read, record.inputs)), self._attributes(record), self)
            results = self._apply(node)
            node.refuse_unread()
            for index, name in enumerate(record.outputs):
                if name:
                    if index >= len(results) or (result := results[index]) is None:
                        raise UnsupportedError(f"Oarlock doesn't give its output {index}")
                    self._write(name, with_element(self.g, node, result) if isinstance(result, Value) else result)

    def run_graph(self, graph: GraphRecord, inputs: Sequence[Tensor]) -> list[Tensor]:
        """The outputs of a branch or of a loop's body, which may read all names around it."""
        declared = [port for port in graph.inputs if port.name not in graph.initializers]
        if len(inputs) != len(declared):
            raise ModelError(f"its graph takes {len(declared)} inputs, but gets {len(inputs)}")
        given = {port.name: tensor for port, tensor in zip(declared, inputs, strict=True)}
        inner = replace(self, names=self.names.new_child({**graph.initializers, **given}), depth=self.depth + 1)
        inner._run_all(graph, [port.name for port in graph.outputs])
        return [inner.result(port.name) for port in graph.outputs]

    def expand(self, node: Node) -> list[Tensor | None]:
        _check_graphs_closed(node)
        return self._call(standard_body(node), node, self.g.origin)

    def _apply(self, node: Node) -> Sequence[Value | Tensor | None]:
        if (meaning := find_meaning(node.record, self.opsets, self.functions)) is None:
            raise UnsupportedError("Oarlock doesn't have it")
        if isinstance(meaning, FunctionRecord):
            _check_graphs_closed(node)
            return self._call(meaning, node, self.caller)
        try:
            results = meaning(self.g, node)
        except ShapeError as error:
            raise MisfitError(str(error)) from None
        return [results] if isinstance(results, Value | Tensor) else results

    def _call(self, function: FunctionRecord, node: Node, caller: Origin | None) -> list[Tensor | None]:
        body = function.body
        node.ignore(*function.attributes, *range(len(body.inputs)))
        given = {port.name: node.tensor(i) if node.has(i) else None for i, port in enumerate(body.inputs)}
        inner = replace(
            self,
            opsets={**self.opsets, **function.opsets},
            names=ChainMap({**given}),
            arguments={**function.attributes, **node.attributes},
            functions={} if caller else self.functions,
            caller=caller,
            depth=self.depth + 1,
        )
        outputs = [port.name if node.wants(index) else "" for index, port in enumerate(body.outputs)]
        inner._run_all(body, outputs)
        return list(map(inner.read, outputs))

    def _run_all(self, graph: GraphRecord, outputs: Sequence[str]) -> None:
        enforce_nesting(self.depth, "functions, loops and branches", ModelError)
        self.progress.unfolded += _size(graph)
        enforce("operators", self.progress.unfolded, "its functions and loops unfold to {} operators", ModelError)
        origin = self.g.origin
        for record in needed_for(outputs, graph):
            self.run(record)
        self.g.origin = origin

    def _attributes(self, record: NodeRecord) -> dict[str, Attribute]:
        stated = record.attributes.items()
        found = {name: self.arguments.get(x.value.name) if isinstance(x.value, Reference) else x for name, x in stated}
        return {name: attribute for name, attribute in found.items() if attribute}

    def _write(self, name: str, tensor: Tensor) -> None:
        if not self.caller:
            tensor.value.name = tensor.value.name or name
        self.names[name] = tensor


def _check_graphs_closed(call: Node) -> None:
    """A graph that is handed to a function runs among that function's names."""
    for graph in call.record.graphs():
        values = (value for node in all_nodes(graph.nodes) for value, _ in node.attributes.values())
        if any(outer_names(graph)) or any(isinstance(value, Reference) for value in values):
            raise UnsupportedError("its graph reads a tensor or an attribute from outside")


def _size(graph: GraphRecord) -> int:
    """In operators. One with very many names counts for more."""
    nodes = list(all_nodes(graph.nodes))
    names = sum(len(x) for node in nodes for x in (node.inputs, node.outputs, node.attributes))
    return (
        len(nodes) + (names + len(graph.inputs) + len(graph.outputs) + len(graph.initializers)) // _NAMES_PER_OPERATOR
    )


def origin_of(record: NodeRecord) -> Origin:
    return Origin(record.type, record.name or next(filter(None, record.outputs), ""))
