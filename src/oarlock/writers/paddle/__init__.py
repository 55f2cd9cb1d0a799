"""Writes a model in Paddle's classic format, with the meanings that releases 2.6 and 3 share."""

from __future__ import annotations

from pathlib import Path

from oarlock.formats.paddle_weights import write_weights
from oarlock.formats.program_desc import program_bytes
from oarlock.frontends import ImportedModel
from oarlock.writers.common import without_lod
from oarlock.writers.paddle import operators
from oarlock.writers.paddle.assembly import PaddleModel, assemble
from oarlock.writers.paddle.translator import translate

__all__ = ["PaddleModel", "operators", "to_program", "write_paddle"]


def to_program(model: ImportedModel, format: str = "Paddle") -> PaddleModel:
    """`format` is what a refusal calls the target."""
    return assemble(translate(without_lod(model, format), format), model.inputs, model.outputs)


def write_paddle(model: ImportedModel, path: Path) -> None:
    program, weights, _ = to_program(model)
    (path / "model.pdmodel").write_bytes(program_bytes(program))
    write_weights(path / "model.pdiparams", (weights[variable.name] for variable in program.weights()))
