"""PIR programs, through the same table of operators as ProgramDesc."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from pathlib import Path

from oarlock.formats.paddle_records import Program
from oarlock.formats.pir import read_pir
from oarlock.frontends.imported import ImportedModel, naming, refuse_missing
from oarlock.frontends.paddle.importer import import_program, stored_weights
from oarlock.frontends.paddle.operator import HOW_TO_ADD, OPERATORS
from oarlock.frontends.paddle.pir import table
from oarlock.frontends.paddle.pir.adapter import BOUNDARY, STRUCTURE, adapt
from oarlock.frontends.paddle.pir.forms import FORMS, find_form
from oarlock.frontends.paddle.unfusing.inputs import declare_inputs

__all__ = ["import_pir", "pir_operators", "table"]


def import_pir(path: Path, weights_path: Path | None) -> ImportedModel:
    main = read_pir(path)
    counts = Counter(operator.name for operator in main.walk() if operator.name not in BOUNDARY)
    refuse_missing(path, "operators", {name for name in counts if not _is_supported(name)}, HOW_TO_ADD)
    with naming(path):
        plain = adapt(main)
    program = _with_lod(plain)
    weights = stored_weights(path, weights_path, program)
    model = import_program(path, "Paddle PIR", program, weights)
    needed = _lod_levels(_without(plain, "box_clip"))  # It takes boxes without LoD as those of one image.
    inputs = tuple(replace(port, lod_optional=port.lod_levels > needed[port.name]) for port in model.inputs)
    return replace(model, inputs=inputs, operator_counts=counts)


def pir_operators() -> dict[str, str | None]:
    """The PIR operators that load, each with the entry of `OPERATORS` that serves it, if one does.

    The in-place variant of any of them, whose name ends in an underscore, loads too.
    """
    served = {name: form.type for name, form in FORMS.items() if form.type in OPERATORS}
    return {**served, **dict.fromkeys(STRUCTURE)}


def _is_supported(name: str) -> bool:
    return name in STRUCTURE or find_form(name).type in OPERATORS


def _lod_levels(program: Program) -> dict[str, int]:
    """PIR declares no LoD, so the operators that read an input decide how many levels it has."""
    return {name: variable.lod_levels for name, variable in declare_inputs(program).blocks[0].variables.items()}


def _with_lod(program: Program) -> Program:
    (main, *others), levels = program.blocks, _lod_levels(program)
    variables = {name: replace(variable, lod_levels=levels[name]) for name, variable in main.variables.items()}
    return replace(program, blocks=[replace(main, variables=variables), *others])


def _without(program: Program, type: str) -> Program:
    blocks = [replace(block, operators=[op for op in block.operators if op.type != type]) for block in program.blocks]
    return replace(program, blocks=blocks)
