"""Loading a model and running it."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from oarlock.api.arguments import select
from oarlock.api.feed_fetch import gather_inputs, gather_outputs
from oarlock.api.heap import trim_heap
from oarlock.api.precision import choose_precision
from oarlock.api.shape_errors import describe_inputs, explain_shape_error
from oarlock.api.tensors import Outputs
from oarlock.compiler import compile_graph
from oarlock.constant_budget import allow_constants
from oarlock.engine.workspace import Machine
from oarlock.errors import InputError, ModelTooLargeError, RunTooLargeError
from oarlock.formats.virtual_files import VirtualPath, in_memory
from oarlock.frontends import ImportedModel, Source, import_files, import_model
from oarlock.frontends.imported import naming
from oarlock.frontends.sources import is_in_memory
from oarlock.ir import Runner, ShapeError
from oarlock.jit import choose_target
from oarlock.limits import USUAL_LIMITS, Limits, current_limits, under
from oarlock.ops.random import is_random, seeded
from oarlock.program import Precision, Program
from oarlock.reference import interpret
from oarlock.runtime.blas import with_blas_threads
from oarlock.runtime.cores import second_level_cache, usable_cores, visible_cores
from oarlock.runtime.host import link


@dataclass(frozen=True)
class TensorInfo:
    """One of a model's inputs or outputs."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int | None, ...]
    """As the model declares it, with None for a free size. Only in ONNX must an input have these sizes."""


class Model:
    """A model that is ready to run. `oarlock.load` makes one."""

    def __init__(
        self,
        imported: ImportedModel,
        runner: Runner,
        backend: str = "reference",
        threads: int | None = None,
        precision: Precision = "float32",
        seed: int | None = None,
    ) -> None:
        self.inputs = [TensorInfo(port.name, port.dtype, port.shape) for port in imported.inputs]
        self.outputs = [TensorInfo(port.name, port.dtype, port.shape) for port in imported.outputs]
        # The reference back end runs the imported graph, and so holds its weights in any case.
        self._imported = imported if backend == "reference" else imported.without_weights()
        self._runner, self._limits = runner, current_limits()
        self._backend, self._threads, self._precision, self._seed = backend, threads, precision, seed

    def run(self, *inputs: ArrayLike | Mapping[str, ArrayLike]) -> Outputs:
        """Run on the inputs in order, or on one mapping of them by name. The caller owns the outputs."""
        with under(self._limits):
            arrays = gather_inputs(self._imported.inputs, inputs)
            try:
                return gather_outputs(self._imported.outputs, self._runner(arrays), arrays)
            except ShapeError as error:
                refusal: type[InputError] = InputError
                message = explain_shape_error(self._imported, arrays, error)
            except MemoryError:
                refusal = RunTooLargeError
                message = f"there isn't enough memory to run on {describe_inputs(self._imported, arrays)}"
        raise refusal(message)  # Outside the handlers, so that it doesn't hold on to the failed run's tensors.

    def __reduce__(self) -> tuple[Any, ...]:
        """Users store pickles, so these arguments keep their meaning and `_restore` keeps its place."""
        assert self._imported.provenance
        program, weights, _, selection = self._imported.provenance
        with under(self._limits), naming("pickling a model reads its files again"):
            contents = self._imported.provenance.read_files()
        choices = dict(selection.shapes), list(selection.outputs), self._backend, self._threads, asdict(self._limits)
        return _restore, (contents, program, weights, *choices, self._precision, self._seed)

    def __copy__(self) -> Model:
        """Shares the compiled model, which never changes. The default would go through `__reduce__` and the files."""
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), inputs=list(self.inputs), outputs=list(self.outputs))
        return copy

    def __deepcopy__(self, memo: object) -> Model:
        return self.__copy__()

    def __repr__(self) -> str:
        return f"<oarlock.Model {self._imported.path!r}>"


def load(
    path: Source,
    weights: Source | None = None,
    *,
    outputs: Sequence[str] | None = None,
    threads: int | None = None,
    precision: Precision | None = None,
    backend: Literal["native", "reference"] = "native",
    seed: int | None = None,
    limits: Limits = USUAL_LIMITS,
) -> Model:
    """Load a Paddle, Caffe or ONNX model.

    Args:
        path: The program (`.pdmodel`, `__model__`, `.json`, `.nb`, `.prototxt` or `.onnx`), its folder, its bytes, a
            `.tar` or `.tar.gz` that holds it, or `hf://owner/name`.
        weights: The weights file, or its bytes. By default, the file beside the program.
        outputs: The tensors to give in place of the model's outputs. What they don't need is left out.
        threads: How many threads a run uses. By default, and at most, as many as the process has cores.
        precision: "float32", or "fast", where large products round their operands to 16 bits. By default, the one that
            OARLOCK_PRECISION names, or else "float32". The reference back end has only float32.
        backend: "native" compiles kernels for this CPU. "reference" is slow, plain NumPy, to compare with.
        seed: Fixes what random operators draw. Each run draws anew, and the same seed gives the same series of runs.
        limits: How much the model may ask of the process, at load and in each run.
    """
    if backend not in ("native", "reference"):
        raise InputError(f"backend must be 'native' or 'reference', not {backend!r}")
    if threads is not None and (not isinstance(threads, int | np.integer) or threads < 1):
        raise InputError(f"threads must be a positive integer or None, not {threads!r}")
    if seed is not None and (not isinstance(seed, int | np.integer) or seed < 0):
        raise InputError(f"seed must be an integer from 0 up, or None, not {seed!r}")
    precision = choose_precision(precision)
    with under(limits), contextlib.suppress(MemoryError):
        model = prepare(import_model(path, weights, select(None, outputs)), backend, threads, precision, seed)
        trim_heap()
        return model
    raise ModelTooLargeError(f"there isn't enough memory to load {'the model' if is_in_memory(path) else str(path)}")


def prepare(
    imported: ImportedModel,
    backend: str,
    threads: int | None = None,
    precision: Precision = "float32",
    seed: int | None = None,
) -> Model:
    return Model(imported, make_runner(imported, backend, threads, precision, seed), backend, threads, precision, seed)


def make_runner(
    imported: ImportedModel, backend: str, threads: int | None, precision: Precision, seed: int | None = None
) -> Runner:
    if backend == "reference":
        runner = with_blas_threads(thread_count(threads), interpret(imported.graph))
    else:
        program = compile_model(imported, precision)
        with naming(imported.path):
            runner = link(program, Machine(thread_count(threads), second_level_cache()))
    return seeded(runner, seed) if is_random(imported.graph) else runner


def compile_model(imported: ImportedModel, precision: Precision = "float32") -> Program:
    allow_constants(imported.weight_bytes)
    target = choose_target()
    with naming(imported.path):
        return compile_graph(imported.graph, target, precision=precision)


def thread_count(wanted: int | None) -> int:
    return usable_cores() if wanted is None else min(int(wanted), visible_cores())


def _restore(
    contents: Mapping[str, bytes],
    program: str,
    weights: str | None,
    shapes: Mapping[str, Sequence[int | None]],
    outputs: Sequence[str],
    backend: str,
    threads: int | None,
    limits: Mapping[str, int],
    precision: Precision = "float32",
    seed: int | None = None,
) -> Model:
    root = VirtualPath.root("", {path: in_memory(data) for path, data in contents.items()})
    files = root / program, None if weights is None else root / weights
    with under(Limits(**limits)):
        model = prepare(import_files(*files, select(shapes, outputs)), backend, threads, precision, seed)
    trim_heap()
    return model
