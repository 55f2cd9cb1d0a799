"""Writes a model as Paddle Lite's optimiser would: Paddle's operators, fused, each with the kernel that runs it."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from oarlock.errors import InputError
from oarlock.formats.lite import write_nb
from oarlock.formats.paddle_records import DTYPES, Longs, ProgramRecord
from oarlock.formats.paddle_weights import write_weights
from oarlock.formats.program_desc import program_bytes
from oarlock.frontends import ImportedModel
from oarlock.writers.common import without_lod
from oarlock.writers.lite import substitutes
from oarlock.writers.lite.fusion import fuse
from oarlock.writers.lite.kernels import INT8_KERNELS, KERNEL_ATTRIBUTE, KERNELS, Target, kernel_type
from oarlock.writers.lite.memory_reuse import reuse_variables
from oarlock.writers.lite.quantising import quantise
from oarlock.writers.lite.tensor_limits import check_tensors
from oarlock.writers.lite.translator import translate
from oarlock.writers.paddle import PaddleModel
from oarlock.writers.paddle.assembly import assemble

__all__ = ["SIGNATURE", "optimise", "substitutes", "write_lite", "write_lite_protobuf"]

SIGNATURE = b"\xc2\x3e\x12Written by Oarlock"
"""Ends a program in protobuf, as the field 1000, which readers skip."""


def write_lite(model: ImportedModel, path: Path, target: Target = "x86", bits: int | None = None) -> None:
    program, weights, _ = optimise(model, target, bits)
    write_nb(path, program, weights)


def write_lite_protobuf(model: ImportedModel, path: Path, target: Target = "x86", bits: int | None = None) -> None:
    program, weights, _ = optimise(model, target, bits)
    (path / "model").write_bytes(program_bytes(program) + SIGNATURE)
    write_weights(path / "params", (weights[variable.name] for variable in program.weights()))


def optimise(model: ImportedModel, target: Target, bits: int | None = None) -> PaddleModel:
    """`bits` is the size of the integers that weights are stored as."""
    if target not in KERNELS:
        raise InputError(f"can't write for the target {target!r}: the targets are {' and '.join(map(repr, KERNELS))}")
    format = f"Paddle Lite for {target}"
    graph = without_lod(model, format)
    check_tensors(model, graph, format)
    calls = fuse(translate(graph, target, format), target)
    optimised = assemble(calls, model.inputs, model.outputs)
    _widen_scalars(optimised)
    _pick_kernels(optimised.program, target)
    if bits:
        quantise(optimised, bits)
    if target == "arm":
        reuse_variables(optimised.program.blocks[0])
    return optimised


def _pick_kernels(program: ProgramRecord, target: Target) -> None:
    dtypes = {name: DTYPES[x.dtype_code] for block in program.blocks for name, x in block.variables.items()}
    for record in (record for block in program.blocks for record in block.operators):
        operands = {slot: dtypes[names[0]] for slot, names in record.inputs.items() if names}
        if record.attributes.get("enable_int8"):
            ((result,),) = record.outputs.values()
            record.attributes[KERNEL_ATTRIBUTE] = f"{record.type}/{INT8_KERNELS[record.type][dtypes[result].name]}"
        else:
            record.attributes[KERNEL_ATTRIBUTE] = kernel_type(target, record.type, operands)


def _widen_scalars(model: PaddleModel) -> None:
    """Stored and filled scalars become vectors, as the computed ones are."""
    for block in model.program.blocks:
        for name, variable in block.variables.items():
            if name in model.weights and not variable.shape:
                model.weights[name], block.variables[name] = (
                    model.weights[name].reshape(1),
                    replace(variable, shape=(1,)),
                )
        for record in block.operators:
            if record.type == "fill_constant":
                record.attributes.update(shape=record.attributes["shape"] or Longs([1]), force_cpu=False)
