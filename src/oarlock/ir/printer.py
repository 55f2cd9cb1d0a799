"""A graph as text, for people who debug it."""

from __future__ import annotations

from collections.abc import Iterable

from oarlock.ir.graph import Graph, Value

LONGEST_PRINTED_CONSTANT = 6


def format_graph(graph: Graph) -> str:
    numbers: dict[Value, int] = {}

    def use(value: Value) -> str:
        if value.constant is None:
            return f"%{numbers[value]}"
        return str(value.constant.tolist() if value.constant.size <= LONGEST_PRINTED_CONSTANT else value.type)

    def uses(values: Iterable[Value]) -> str:
        return ", ".join(map(use, values))

    def definitions(values: Iterable[Value]) -> str:
        return ", ".join(f"%{numbers.setdefault(value, len(numbers))}: {value.type}" for value in values)

    lines = [f"graph({definitions(graph.inputs)}):"]
    lines += [
        f"  {definitions(node.outputs)} = {node.op}({uses(node.inputs)})  # {node.origin}" for node in graph.nodes
    ]
    return "\n".join([*lines, f"  return {uses(graph.outputs)}"])
