"""Turns a graph of `Call`s into Paddle's records: names its tensors, declares them, and feeds and fetches."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from oarlock import ops
from oarlock.formats.paddle_records import (
    DTYPE_CODES,
    Block,
    BlockNumber,
    Longs,
    OperatorRecord,
    ProgramRecord,
    Variable,
    VariableKind,
)
from oarlock.frontends import Port
from oarlock.ir import BOOL, FLOAT32, INT64, UNKNOWN, Array, Graph, Node, Origin, Shape, TensorType, Value
from oarlock.writers.common import Names
from oarlock.writers.common.ports import varying_values
from oarlock.writers.paddle.calls import UPDATED, Call, by_slot

RELEASE = 2006002
"""What the program says that it was written by. Readers choose the operators' meanings by it."""
_LEAVE_WEIGHTS_ALONE = ("lookup_table_v2", "gather", "matmul_v2", "quantize_linear", "dequantize_linear")


class PaddleModel(NamedTuple):
    program: ProgramRecord
    weights: dict[str, Array]
    origins: dict[str, Origin]
    """By variable: the source's layer whose operator writes it."""


def assemble(graph: Graph, inputs: Sequence[Port], outputs: Sequence[Port]) -> PaddleModel:
    return _Assembler([port.name for port in (*inputs, *outputs)]).assemble(graph, inputs, outputs)


class _Assembler:
    def __init__(self, port_names: Sequence[str]) -> None:
        self._names = Names(port_names, spell=_spell)
        self._blocks = [Block({}, [])]
        self._number = 0
        self._weights: dict[str, Array] = {}
        self._origins: dict[str, Origin] = {}
        self._shared: dict[Value, str] = {}

    @property
    def _block(self) -> Block:
        return self._blocks[self._number]

    def assemble(self, graph: Graph, inputs: Sequence[Port], outputs: Sequence[Port]) -> PaddleModel:
        feed, fetch = self._holder("feed", VariableKind.FEED), self._holder("fetch", VariableKind.FETCH)
        for column, (port, value) in enumerate(zip(inputs, graph.inputs, strict=True)):
            self._names.assign(value, port.name)
            self._add(
                "feed",
                {"X": [feed]},
                {"Out": [self._declare(port.name, value.type, lod_levels=port.lod_levels)]},
                col=column,
            )
        fetched = {port.name: value for port, value in zip(outputs, graph.outputs, strict=True)}
        varying = varying_values(graph)
        for name, value in fetched.items():
            if value in varying and value not in self._names and name not in self._block.variables:
                self._names.assign(value, name)
        for node in graph.nodes:
            self._write(node)
        for name, value in fetched.items():
            if (source := self._read(value)) != name:
                self._copy([source], [self._declare(name, value.type)])
            if value not in varying:
                # Paddle folds a constant into its fetch, and fails, unless the variable is written twice.
                self._copy([source], [name])
        for column, port in enumerate(outputs):
            self._add("fetch", {"X": [port.name]}, {"Out": [fetch]}, col=column)
        if not self._weights:  # Paddle refuses a file of no weights.
            self._store(Value(TensorType.of(np.zeros(1, FLOAT32)), "unused"))
        return PaddleModel(ProgramRecord(RELEASE, self._blocks), self._weights, self._origins)

    def _write(self, node: Node) -> None:
        match node.op:
            case Call():
                self._call(node, node.op)
            case ops.If():
                self._branch(node, node.op)
            case ops.While():
                self._loop(node, node.op)
        self._origins |= {self._names.of(value): node.origin for value in node.outputs}

    def _call(self, node: Node, call: Call) -> None:
        shares = call.type in _LEAVE_WEIGHTS_ALONE
        inputs = by_slot(call.inputs, (self._read(value, node.origin.name, shares) for value in node.inputs))
        results = [self._declare(self._names.of(value), value.type) for value in node.outputs]
        if UPDATED in inputs:
            self._copy(inputs.pop(UPDATED), results)
        outputs = by_slot(call.outputs, results) | {slot: inputs[source] for slot, source in call.written_back.items()}
        self._block.operators.append(OperatorRecord(call.type, inputs, outputs, dict(call.attributes)))

    def _branch(self, node: Node, op: ops.If) -> None:
        holds, fails, number = map(self._read, node.inputs[:3])
        alternatives = []
        for condition, region in ((holds, op.regions[1]), (fails, op.regions[0])):
            results = [self._variable(self._names.of(value), value.type) for value in node.outputs]
            with self._inside(region) as block:
                self._copy(map(self._read, region.outputs), results)
            inputs = {"Cond": [condition], "Input": self._read_from_outside(block)}
            outputs = {"Out": results, "Scope": [self._holder("scopes", VariableKind.SCOPES)]}
            self._add("conditional_block", inputs, outputs, sub_block=block, is_scalar_condition=True)
            alternatives.append(results)
        for value, if_true, if_false in zip(node.outputs, *alternatives, strict=True):
            result = self._declare(self._names.of(value), value.type)
            self._add("select_input", {"X": [if_false, if_true], "Mask": [number]}, {"Out": [result]})

    def _loop(self, node: Node, op: ops.While) -> None:
        (body,), results = op.regions, [self._declare(self._names.of(value), value.type) for value in node.outputs]
        again = self._filled(self._names.fresh("again"), TensorType(BOOL, (1,)), 1)
        carried = [self._declare(self._names.of(value), value.type) for value in body.inputs]
        self._copy(map(self._read, node.inputs[: op.carried]), carried)
        for name, value in zip(results, node.outputs, strict=True):
            self._filled(name, value.type, 0)
        with self._inside(body) as block:
            self._copy(map(self._read, body.outputs), [again, *results])
            self._copy(results[: op.carried], carried)
        written = [again, *results, *carried]
        inputs = {"Condition": [again], "X": list(dict.fromkeys([*self._read_from_outside(block), *written]))}
        outputs = {"Out": written, "StepScopes": [self._holder("scopes", VariableKind.SCOPES)]}
        self._add("while", inputs, outputs, sub_block=block, is_test=True)

    @contextmanager
    def _inside(self, region: Graph) -> Iterator[BlockNumber]:
        """Writes a region as a new block, which stays open."""
        outer, self._number = self._number, len(self._blocks)
        self._blocks.append(Block({}, [], parent=outer))
        for node in region.nodes:
            self._write(node)
        yield BlockNumber(self._number)
        self._number = outer

    def _read_from_outside(self, number: int) -> list[str]:
        block = self._blocks[number]
        read = (name for record in block.operators for names in record.inputs.values() for name in names)
        return [name for name in dict.fromkeys(read) if name not in block.variables]

    def _copy(self, sources: Iterable[str], targets: Sequence[str]) -> None:
        for source, target in zip(sources, targets, strict=True):
            self._add("assign", {"X": [source]}, {"Out": [target]})

    def _variable(self, wanted: str, type: TensorType) -> str:
        return self._declare(self._names.fresh(wanted), type)

    def _filled(self, name: str, type: TensorType, value: float) -> str:
        if type.element:
            return self._declare(name, type)
        shape = Longs(size if isinstance(size, int) else 1 for size in _declared(type))
        settings = {"shape": shape, "dtype": DTYPE_CODES[type.dtype], "value": float(value)}
        self._add("fill_constant", {}, {"Out": [self._declare(name, type)]}, **settings)
        return name

    def _read(self, value: Value, layer: str = "", shares: bool = False) -> str:
        """Most readers get their own copy of a weight, since Paddle's fusions rewrite weights in place."""
        if value.constant is None:
            return self._names.of(value)
        if not shares:
            return self._store(value, layer)
        if value not in self._shared:
            self._shared[value] = self._store(value, layer)
        return self._shared[value]

    def _store(self, value: Value, layer: str = "") -> str:
        array, name = np.asarray(value.constant), self._names.fresh(value.name or f"{layer}.constant".lstrip("."))
        if value.type.element:
            return self._stored_array(self._declare(name, value.type), array)
        if array.size:
            self._weights[name] = array
            return self._declare(name, value.type, persistable=True)
        return self._filled(name, value.type, 0)

    def _stored_array(self, name: str, tensors: Array) -> str:
        for position, tensor in enumerate(tensors):
            if isinstance(tensor, np.ndarray):
                x, index = (
                    self._store(Value(TensorType.of(each)), name) for each in (tensor, np.array([position], INT64))
                )
                self._add("write_to_array", {"X": [x], "I": [index]}, {"Out": [name]})
        return name

    def _declare(self, name: str, type: TensorType, persistable: bool = False, lod_levels: int = 0) -> str:
        kind, type = (VariableKind.TENSOR_ARRAY, type.element) if type.element else (VariableKind.TENSOR, type)
        shape = tuple(size if isinstance(size, int) else -1 for size in _declared(type))
        variable = Variable(name, kind, DTYPE_CODES[type.dtype], shape, lod_levels, persistable)
        (self._blocks[0] if persistable else self._block).variables.setdefault(name, variable)
        return name

    def _holder(self, wanted: str, kind: VariableKind) -> str:
        name = self._names.fresh(wanted)
        self._block.variables[name] = Variable(name, kind, 0, (), 0, persistable=kind is not VariableKind.SCOPES)
        return name

    def _add(self, type: str, inputs: dict[str, list[str]], outputs: dict[str, list[str]], **attributes: Any) -> None:
        self._block.operators.append(OperatorRecord(type, inputs, outputs, attributes))


def _declared(type: TensorType) -> Shape:
    return (UNKNOWN,) if type.known_shape is None else type.known_shape


def _spell(name: str) -> str:
    """A legal name. Paddle reserves the @, as in `@GRAD` and `@EMPTY@`."""
    return name.replace("@", "_").replace("\0", "_")
