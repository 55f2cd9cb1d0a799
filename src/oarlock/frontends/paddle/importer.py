"""Walks a Paddle program, and lets each operator's function add to the graph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from oarlock.errors import ModelError, UnsupportedError
from oarlock.formats.paddle_records import DTYPES, OperatorRecord, Program, Variable, VariableKind
from oarlock.formats.paddle_weights import own_file, read_weights
from oarlock.formats.program_desc import read_program
from oarlock.frontends.imported import ImportedModel, Port, naming, refuse_missing
from oarlock.frontends.locate import PADDLE_WEIGHTS, find_weights
from oarlock.frontends.paddle.operator import OPERATORS, Operator, Tensor
from oarlock.ir import INT64, UNKNOWN, Array, Origin, TensorType
from oarlock.ops import Emitter

MOST_LOD_LEVELS = 16


def import_paddle(path: Path, weights_path: Path | None) -> ImportedModel:
    program = read_program(path)
    stored = program.weights()
    weights = read_weights(weights_path or _weights_beside(path, stored), stored) if stored else {}
    return import_program(path, "Paddle ProgramDesc", program, weights)


def import_program(path: Path, format: str, program: Program, weights: Mapping[str, Array]) -> ImportedModel:
    """Imports records in ProgramDesc's vocabulary, whichever format they were read from."""
    counts = Counter(op.type for block in program.blocks for op in block.operators if op.type not in ("feed", "fetch"))
    refuse_missing(path, "operators", counts.keys() - OPERATORS.keys())
    importer = _Importer(program, weights)
    with naming(path):
        inputs = tuple(map(importer.feed, _by_column(program, "feed")))
        for record in program.blocks[0].operators:
            if record.type not in ("feed", "fetch"):
                importer.run(record)
        fetched = [(name, importer.read(name)) for name in _by_column(program, "fetch")]
        if not fetched:
            raise ModelError("the program has no outputs: it is cut short, or wasn't saved for inference")
        outputs = tuple(importer.port(name, tensor) for name, tensor in fetched)
    graph = importer.emitter.finish(value for _, tensor in fetched for value in (tensor.value, *tensor.lod))
    weight_bytes = sum(weight.nbytes for weight in weights.values())
    return ImportedModel(path, format, graph, inputs, outputs, counts, weight_bytes)


def _weights_beside(path: Path, stored: list[Variable]) -> Path:
    """A combined file, or the folder if it has a file for each weight."""
    separate = any(own_file(path.parent, variable).is_file() for variable in stored)
    if separate and not path.with_suffix(".pdiparams").is_file():
        return path.parent
    if combined := find_weights(path, PADDLE_WEIGHTS):
        return combined
    raise ModelError(f"no weights stand beside {path}: expected a .pdiparams or params file, or {stored[0].name!r}")


def _by_column(program: Program, kind: str) -> list[str]:
    """The variables that are fed or fetched, in the order of their `col` attributes."""
    columns = {}
    for record in program.blocks[0].operators:
        if record.type == kind:
            names = record.outputs.get("Out") if kind == "feed" else record.inputs.get("X")
            if not names or not isinstance(column := record.attributes.get("col"), int):
                raise ModelError(f"a {kind} operator has no variable or no column")
            columns[column] = names[0]
    return [columns[column] for column in sorted(columns)]


class _Importer:
    def __init__(self, program: Program, weights: Mapping[str, Array]) -> None:
        self.emitter = Emitter()
        self._version = program.version
        self._declared = program.blocks[0].variables
        self._tensors = {name: Tensor(self.emitter.constant(array, name=name)) for name, array in weights.items()}
        self._left_out: dict[str, str] = {}

    def feed(self, name: str) -> Port:
        variable = self._declaration(name)
        if variable.kind is not VariableKind.TENSOR or variable.dtype_code not in DTYPES:
            raise UnsupportedError(f"the input {name!r} is not a tensor of a dtype that NumPy has")
        if not 0 <= variable.lod_levels <= MOST_LOD_LEVELS:
            raise ModelError(f"the input {name!r} declares {variable.lod_levels} levels of LoD")
        # Published models run at other sizes than they declare, so only the rank is relied on.
        value = self.emitter.input(TensorType(DTYPES[variable.dtype_code], (UNKNOWN,) * len(variable.shape)), name)
        lod = tuple(self.emitter.input(TensorType(INT64, (UNKNOWN,))) for _ in range(variable.lod_levels))
        self._tensors[name] = Tensor(value, lod)
        return self.port(name, self._tensors[name])

    def port(self, name: str, tensor: Tensor) -> Port:
        shape = tuple(None if size < 0 else size for size in self._declaration(name).shape)
        return Port(name, tensor.value.type.dtype, shape, len(tensor.lod))

    def read(self, name: str) -> Tensor:
        if name in self._left_out:
            raise UnsupportedError(f"{self._left_out[name]} is used, but Oarlock doesn't compute it")
        if name not in self._tensors:
            raise ModelError(f"the variable {name!r} is read before anything writes it")
        return self._tensors[name]

    def run(self, record: OperatorRecord) -> None:
        main = next((slot for slot in ("Out", "Output", "Y", *record.outputs) if slot in record.outputs), "")
        self.emitter.origin = Origin(record.type, record.outputs.get(main, [""])[0])
        operator = Operator(record, self._version, self.emitter, self.read)
        with naming(self.emitter.origin):
            OPERATORS[record.type](self.emitter, operator)
            if unread := operator.unread():
                raise UnsupportedError(f"Oarlock doesn't know the meaning of {', '.join(unread)}")
        read = {name for names in record.inputs.values() for name in names}
        for slot, names in record.outputs.items():
            # Training statistics are written back to the variables that they came from; inference leaves those be.
            self._left_out |= {name: f"the output {slot} of {record.type}" for name in names if name not in read}
        for name, tensor in operator.results.items():
            tensor.value.name = tensor.value.name or name
            self._tensors[name] = tensor
            self._left_out.pop(name, None)

    def _declaration(self, name: str) -> Variable:
        if name not in self._declared:
            raise ModelError(f"the variable {name!r} is not declared")
        return self._declared[name]
