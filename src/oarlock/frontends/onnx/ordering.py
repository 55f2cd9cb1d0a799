"""Which nodes of a graph are needed, and in what order they can run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from oarlock.errors import ModelError
from oarlock.formats.onnx import GraphRecord, NodeRecord


def reads(node: NodeRecord) -> list[str]:
    """Its inputs, and what its graphs take from outside."""
    return [*filter(None, node.inputs), *(name for graph in node.graphs() for name in outer_names(graph))]


def outer_names(graph: GraphRecord) -> Iterator[str]:
    own = {*graph.initializers, *(port.name for port in graph.inputs), *(x for y in graph.nodes for x in y.outputs)}
    read = [*(name for node in graph.nodes for name in reads(node)), *(port.name for port in graph.outputs)]
    return (name for name in dict.fromkeys(read) if name not in own)


def needed_for(outputs: Iterable[str], graph: GraphRecord) -> list[NodeRecord]:
    """In the file's order, but for a node that stands after one that reads it. Some tools leave them so."""
    writers: dict[str, NodeRecord] = {}
    given = {*graph.initializers, *(port.name for port in graph.inputs)}
    for node in graph.nodes:
        for name in filter(None, node.outputs):
            if name in writers or name in given:
                raise ModelError(f"the tensor {name!r} is given twice")
            writers[name] = node
    sources = {node: [writers[name] for name in reads(node) if name in writers] for node in graph.nodes}
    needed = set(_after_their_sources([writers[name] for name in outputs if name in writers], sources))
    return _after_their_sources([node for node in graph.nodes if node in needed], sources)


def _after_their_sources(nodes: list[NodeRecord], sources: dict[NodeRecord, list[NodeRecord]]) -> list[NodeRecord]:
    done: dict[NodeRecord, None] = {}
    begun, pending = set(), [(node, False) for node in reversed(nodes)]
    while pending:
        node, is_ready = pending.pop()
        if is_ready:
            done[node] = None
        elif node not in done:
            if node in begun:
                raise ModelError(f"the tensor {node.outputs[0]!r} depends on itself")
            begun.add(node)
            pending += [(node, True), *((source, False) for source in reversed(sources[node]))]
    return list(done)


def all_nodes(nodes: Iterable[NodeRecord]) -> Iterator[NodeRecord]:
    """Those in branches and loops too."""
    for node in nodes:
        yield node
        for graph in node.graphs():
            yield from all_nodes(graph.nodes)
