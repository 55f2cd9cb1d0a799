"""PIR programs, through the same table of operators as ProgramDesc."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from oarlock.formats.files import File
from oarlock.formats.paddle_records import ProgramRecord
from oarlock.formats.pir import read_pir
from oarlock.frontends.imported import ImportedModel, naming, refuse_missing
from oarlock.frontends.paddle.importer import import_program, stored_weights
from oarlock.frontends.paddle.operator import HOW_TO_ADD, OPERATORS
from oarlock.frontends.paddle.operators import import_all_families, missing_operators
from oarlock.frontends.paddle.pir import numerical, table
from oarlock.frontends.paddle.pir.adapter import BOUNDARY, STRUCTURE, adapt
from oarlock.frontends.paddle.pir.forms import FORMS, find_form
from oarlock.frontends.paddle.unfusing.inputs import declare_inputs
from oarlock.frontends.selection import Selection

__all__ = ["import_pir", "numerical", "pir_operators", "table"]


def import_pir(path: File, weights_path: File | None, selection: Selection, needs_weights: bool) -> ImportedModel:
    pir = read_pir(path)
    counts = Counter(operator.name for operator in pir.main.walk() if operator.name not in BOUNDARY)
    if not selection.outputs:
        types = {name: find_form(name).type for name in counts if name not in STRUCTURE}
        unknown = missing_operators(types.values())
        missing = {name for name, type in types.items() if type in unknown}
        refuse_missing(path, "operators", missing, HOW_TO_ADD, selection.survey)
    with naming(path):
        program = _with_lod(adapt(pir))
    weights = stored_weights(path, weights_path, program, needs_weights)
    model = import_program(path, "Paddle PIR", program, weights, selection)
    kept = Counter({name: count for name, count in model.operator_counts.items() if name in counts})
    return replace(model, operator_counts=kept if selection.outputs else counts)


def pir_operators() -> dict[str, str | None]:
    """The PIR operators that load, each with the entry of `OPERATORS` that serves it, if one does.

    The in-place variant of any of them, whose name ends in an underscore, loads too.
    """
    import_all_families()
    served = {name: form.type for name, form in FORMS.items() if form.type in OPERATORS}
    return {**served, **dict.fromkeys(STRUCTURE)}


def _with_lod(program: ProgramRecord) -> ProgramRecord:
    """PIR declares no LoD, so the operators that read an input decide how many levels it has."""
    main, *others = program.blocks
    variables = {
        name: replace(main.variables[name], lod_levels=inferred.lod_levels, lod_optional=inferred.lod_optional)
        for name, inferred in declare_inputs(program).blocks[0].variables.items()
    }
    return replace(program, blocks=[replace(main, variables=variables), *others])
