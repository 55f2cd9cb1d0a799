"""Paddle Lite's `.nb` files to the graph."""

from __future__ import annotations

from oarlock.formats.files import File
from oarlock.formats.lite import read_lite
from oarlock.frontends.imported import ImportedModel
from oarlock.frontends.paddle.importer import import_program
from oarlock.frontends.selection import Selection


def import_lite(path: File, weights_path: File | None, selection: Selection) -> ImportedModel:
    model = read_lite(path, weights_path)
    return import_program(path, f"Paddle Lite, {model.container}", model.program, model.weights, selection)
