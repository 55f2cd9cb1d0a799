"""Walks a Paddle program, and lets each operator's function add to the graph."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from oarlock.constant_budget import allow_constants
from oarlock.errors import InputError, ModelError, UnsupportedError
from oarlock.formats.files import File
from oarlock.formats.paddle_records import (
    BFLOAT16_CODE,
    DTYPES,
    MOST_LOD_LEVELS,
    OperatorRecord,
    ProgramRecord,
    Variable,
    VariableKind,
)
from oarlock.formats.paddle_weights import has_own_file, read_weights
from oarlock.formats.program_desc import read_program
from oarlock.frontends.imported import ImportedModel, Port, naming, refuse_missing
from oarlock.frontends.locate import (
    PADDLE_WEIGHTS,
    find_weights,
    has_own_weights,
    possible_weights,
    remark_on_folder,
    several_weights,
)
from oarlock.frontends.paddle.bfloat16 import to_bfloat16
from oarlock.frontends.paddle.complex_tensors import ComplexEmitter
from oarlock.frontends.paddle.liveness import Liveness
from oarlock.frontends.paddle.operator import ARRAY_OPERATORS, HOW_TO_ADD, OPERATORS, Operator, SubBlock
from oarlock.frontends.paddle.operators import missing_operators
from oarlock.frontends.paddle.operators.arrays import empty_array
from oarlock.frontends.paddle.pruning import blocks_of, cut
from oarlock.frontends.paddle.release_detection import release_of
from oarlock.frontends.paddle.scope import LeftOut, LodValue, Scope
from oarlock.frontends.paddle.unfusing import unfuse
from oarlock.frontends.selection import EVERYTHING, Selection, Sizes, as_shape, as_sizes
from oarlock.frontends.survey import Survey
from oarlock.ir import FLOAT32, INT64, UNKNOWN, Array, Origin, Shape, TensorType, Value, product


def import_paddle(path: File, weights_path: File | None, selection: Selection, needs_weights: bool) -> ImportedModel:
    program = read_program(path)
    weights = stored_weights(path, weights_path, program, needs_weights)
    return import_program(path, "Paddle ProgramDesc", program, weights, selection)


def stored_weights(
    path: File, weights_path: File | None, program: ProgramRecord, needed: bool
) -> dict[str, Array] | None:
    """None if they are missing, and not needed."""
    stored = program.weights()
    if not stored and not weights_path:
        return {}
    if found := weights_path or _weights_beside(path, stored):
        return read_weights(found, stored)
    if not needed:
        return None
    expected = f"expected a .pdiparams or params file, or {stored[0].name!r}"
    raise ModelError(f"no weights stand beside {path}: {expected}{remark_on_folder(path.parent)}")


def import_program(
    path: File,
    format: str,
    program: ProgramRecord,
    weights: Mapping[str, Array] | None,
    selection: Selection = EVERYTHING,
) -> ImportedModel:
    """Imports records in ProgramDesc's vocabulary, whichever format they were read from.

    Without weights, each is an input of its declared shape, in a graph that can only be inspected.
    """
    absent, weights = program.weights() if weights is None else [], weights or {}
    with naming(path):
        counts, weight_bytes = _summary(program, weights, selection)
        allow_constants(weight_bytes)
        program, weights = unfuse(program, weights)
        shapes = selection.shapes_of(_by_column(program, "feed"))
        program = cut(program, selection)
    unknown = missing_operators(record.type for record in _operators(program))
    missing = {record.source_type or record.type for record in _operators(program) if record.type in unknown}
    refuse_missing(path, "operators", missing, HOW_TO_ADD, selection.survey)
    with naming(path):
        importer = _Importer(program, weights, absent)
        inputs = tuple(importer.feed(name, shapes.get(name)) for name in _by_column(program, "feed"))
        if selection.survey:
            importer.survey(selection.survey)
        else:
            importer.run_block(0, importer.scope)
        fetched = [(name, importer.fetch(name)) for name in _by_column(program, "fetch")]
        if not fetched:
            raise ModelError("the program has no outputs: is it a training checkpoint's, and not saved for inference?")
        port = importer.port if selection == EVERYTHING else _worked_out_port
        outputs = tuple(port(name, tensor) for name, tensor in fetched)
    results = [value for _, tensor in fetched for value in (tensor.value, *tensor.lod)]
    graph = importer.emitter.finish(results + (selection.survey.values() if selection.survey else []))
    return ImportedModel(str(path), format, graph, inputs, outputs, counts, weight_bytes)


def _worked_out_port(name: str, tensor: LodValue) -> Port:
    """What a program declares holds only for its own inputs' sizes, and may leave inner tensors out."""
    dtype, shape = tensor.value.type.dtype, tensor.value.type.known_shape
    return Port(name, dtype, as_sizes(shape or ()), len(tensor.lod), ranked=shape is not None)


def _operators(program: ProgramRecord) -> list[OperatorRecord]:
    return [op for block in program.blocks for op in block.operators if op.type not in ("feed", "fetch")]


def _summary(program: ProgramRecord, weights: Mapping[str, Array], selection: Selection) -> tuple[Counter[str], int]:
    """The operators by the file's names, and the bytes of the weights."""
    records = _operators(cut(program, selection))
    read = {name for record in records for names in record.inputs.values() for name in names}
    size = sum(weight.nbytes for name, weight in weights.items() if name in read or not selection.outputs)
    return Counter(record.source_type or record.type for record in records), size


def _weights_beside(path: File, stored: list[Variable]) -> File | None:
    """A combined file, or the folder if it has a file for each weight."""
    names = {variable.name for variable in stored}
    if not has_own_weights(path) and any(has_own_file(path.parent, name) for name in names):
        if others := [file.name for file in possible_weights(path, PADDLE_WEIGHTS) if file.name not in names]:
            raise several_weights(path, f"{', '.join(others)}, or the folder, which has a file for each weight")
        return path.parent
    return find_weights(path, PADDLE_WEIGHTS)


def _declared_type(weight: Variable) -> TensorType:
    if weight.dtype_code not in DTYPES:
        raise UnsupportedError(f"the weight {weight.name!r} has dtype number {weight.dtype_code}")
    type = TensorType(DTYPES[weight.dtype_code], tuple(UNKNOWN if size < 0 else size for size in weight.shape))
    type.check_possible()
    return type


def _by_column(program: ProgramRecord, kind: str) -> list[str]:
    """The variables that are fed or fetched, in the order of their `col` attributes."""
    columns = {}
    for record in program.blocks[0].operators:
        if record.type == kind:
            names = record.outputs.get("Out") if kind == "feed" else record.inputs.get("X")
            if not names or not isinstance(column := record.attributes.get("col"), int):
                raise ModelError(f"a {kind} operator has no variable or no column")
            columns[column] = names[0]
    return [columns[column] for column in sorted(columns)]


def _main_outputs(record: OperatorRecord) -> list[str]:
    return next(
        (record.outputs[slot] for slot in ("Out", "Output", "Y", *record.outputs) if slot in record.outputs), []
    )


def _origin(record: OperatorRecord) -> Origin:
    return Origin(record.source_type or record.type, next(iter(_main_outputs(record)), ""))


class _Importer:
    def __init__(self, program: ProgramRecord, weights: Mapping[str, Array], absent: list[Variable]) -> None:
        self.emitter = ComplexEmitter()
        self.release = release_of(program)
        self.scope = Scope(self.emitter)
        self._weights = {name: self.emitter.constant(array, name=name) for name, array in weights.items()}
        self._weights |= {x.name: self.emitter.input(_declared_type(x), x.name) for x in absent}
        self.scope.own |= {name: LodValue(value) for name, value in self._weights.items()}
        self._program = program
        self._declared = {
            name: variable for block in program.blocks[::-1] for name, variable in block.variables.items()
        }
        self.bfloat16 = frozenset(name for name, x in self._declared.items() if x.dtype_code == BFLOAT16_CODE)
        self._liveness = Liveness(program)
        self._loop_forms: dict[int, dict[str, LodValue]] = defaultdict(dict)

    def feed(self, name: str, fixed: Sizes | None) -> Port:
        variable = self._declaration(name)
        if variable.kind is not VariableKind.TENSOR or variable.dtype_code not in DTYPES:
            raise UnsupportedError(f"the input {name!r} is not a tensor of a dtype that NumPy has")
        if not 0 <= variable.lod_levels <= MOST_LOD_LEVELS:
            raise ModelError(f"the input {name!r} declares {variable.lod_levels} levels of LoD")
        # Published models run at other sizes than they declare, so only the rank is relied on.
        shape: Shape | None = (UNKNOWN,) * len(variable.shape) if variable.ranked else None
        if fixed is not None:
            if shape is not None and len(fixed) != len(shape):
                raise InputError(f"the input {name!r} has {len(shape)} axes, but is given the shape {list(fixed)}")
            shape = as_shape(fixed)
        value = self.emitter.input(TensorType(DTYPES[variable.dtype_code], shape), name)
        lod = tuple(self.emitter.input(TensorType(INT64, (UNKNOWN,))) for _ in range(variable.lod_levels))
        self.scope.own[name] = tensor = LodValue(value, lod)
        port = self.port(name, tensor)
        return port if fixed is None else replace(port, shape=fixed, ranked=True, one_item=False)

    def port(self, name: str, tensor: LodValue) -> Port:
        variable = self._declaration(name)
        shape = tuple(None if size < 0 else size for size in variable.shape)
        port = Port(name, tensor.value.type.dtype, shape, len(tensor.lod), variable.lod_optional, variable.ranked)
        return replace(port, one_item=variable.one_item)

    def fetch(self, name: str) -> LodValue:
        self.emitter.origin = Origin("fetch", name)
        tensor = self.scope.read(name)
        if tensor.is_array:
            raise UnsupportedError(f"the output {name!r} is a tensor array")
        return tensor

    def declared_shape(self, name: str) -> tuple[int, ...]:
        return self._declared[name].shape if name in self._declared else ()

    def sub_block(self, index: int) -> SubBlock:
        leaving, carried = self._liveness.leaving[index], self._liveness.carried.get(index, [])
        return SubBlock(partial(self.run_block, index), leaving, carried, self._loop_forms[index])

    def run_block(self, index: int, scope: Scope) -> None:
        origin = self.emitter.origin
        for record in self._enter(index, scope):
            self._run(record, scope)
        self.emitter.origin = origin

    def survey(self, survey: Survey) -> None:
        """Runs the main block. A loop or a branch counts as one layer."""

        def apply(record: OperatorRecord) -> list[Value]:
            self._run(record, self.scope)
            return [x.value for name in _main_outputs(record) if isinstance(x := self.scope.own.get(name), LodValue)]

        for record in self._enter(0, self.scope):
            flow = self._liveness.flow_of(record)
            inner = [x for index in blocks_of(self._program, [record]) for x in self._program.blocks[index].operators]
            is_known = all(x.type in OPERATORS for x in (record, *inner))
            layer = survey.visit(_origin(record), flow.reads, flow.writes, partial(apply, record) if is_known else None)
            sizes = (product(self._weights[name].type.shape) for name in flow.reads if name in self._weights)
            layer.weights = sum(size for size in sizes if isinstance(size, int))
            if layer.outputs is None:
                for name in flow.writes - self._weights.keys():
                    dtype = DTYPES.get(self._declared[name].dtype_code, FLOAT32) if name in self._declared else FLOAT32
                    self.scope.own[name] = LodValue(self.emitter.input(TensorType(dtype, None)))

    def _enter(self, index: int, scope: Scope) -> list[OperatorRecord]:
        """Starts a block's tensor arrays, and gives the operators to run."""
        for name in self._liveness.arrays.get(index, []):
            self.emitter.origin = Origin("tensor array", name)
            scope.own[name] = empty_array(self.emitter, DTYPES.get(self._declared[name].dtype_code, FLOAT32))
        return [record for record in self._program.blocks[index].operators if record.type not in ("feed", "fetch")]

    def _run(self, record: OperatorRecord, scope: Scope) -> None:
        self.emitter.origin = _origin(record)
        operator = Operator(record, scope, self)
        read = {name for names in record.inputs.values() for name in names}
        with naming(self.emitter.origin):
            on_arrays = record.type in ARRAY_OPERATORS and any(x and x.is_array for x in map(scope.peek, read))
            (ARRAY_OPERATORS if on_arrays else OPERATORS)[record.type](self.emitter, operator)
            operator.refuse_unread()
        for slot, names in record.outputs.items():
            # Training statistics are written back to the variables that they came from; inference leaves those be.
            if operator.must_give(slot):
                scope.own |= {
                    name: LeftOut(f"the output {slot} of {record.type}") for name in names if name not in read
                }
        for name, tensor in operator.results.items():
            if tensor and name in self.bfloat16 and tensor.value.type.dtype == FLOAT32:
                operator.results[name] = tensor = replace(
                    tensor, value=to_bfloat16(self.emitter, operator, tensor.value)
                )
            if tensor:
                tensor.value.name = tensor.value.name or name
        scope.own |= operator.results

    def _declaration(self, name: str) -> Variable:
        if name not in self._declared:
            raise ModelError(f"the variable {name!r} is not declared")
        return self._declared[name]
