"""PIR programs, through the same table of operators as ProgramDesc."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from pathlib import Path

from oarlock.formats.pir import read_pir
from oarlock.frontends.imported import ImportedModel, naming, refuse_missing
from oarlock.frontends.paddle.importer import import_program, stored_weights
from oarlock.frontends.paddle.operator import OPERATORS
from oarlock.frontends.paddle.pir import table
from oarlock.frontends.paddle.pir.adapter import BOUNDARY, STRUCTURE, adapt
from oarlock.frontends.paddle.pir.forms import FORMS, find_form

__all__ = ["import_pir", "pir_operators", "table"]


def import_pir(path: Path, weights_path: Path | None) -> ImportedModel:
    main = read_pir(path)
    counts = Counter(operator.name for operator in main.walk() if operator.name not in BOUNDARY)
    refuse_missing(path, "operators", {name for name in counts if not _is_supported(name)})
    with naming(path):
        program = adapt(main)
    weights = stored_weights(path, weights_path, program)
    model = import_program(path, "Paddle PIR", program, weights)
    return replace(model, operator_counts=counts)


def pir_operators() -> dict[str, str | None]:
    """The PIR operators that load, each with the entry of `OPERATORS` that serves it, if one does.

    The in-place variant of any of them, whose name ends in an underscore, loads too.
    """
    served = {name: form.type for name, form in FORMS.items() if form.type in OPERATORS}
    return {**served, **dict.fromkeys(STRUCTURE)}


def _is_supported(name: str) -> bool:
    return name in STRUCTURE or find_form(name).type in OPERATORS
