"""A shared library with plain functions, and a Python module that calls it."""

from __future__ import annotations

from importlib import resources
from string import Template

from oarlock.export.building import Export
from oarlock.export.shared.systems import library_name, link_library
from oarlock.export.sources import renamed


def add_shared_library(export: Export) -> None:
    name, library = export.name, library_name(export.name, export.platform)
    for suffix in ("h", "c"):
        export.files[f"{name}_shared.{suffix}"] = [plain_functions(name, suffix).encode()]
    inputs = {file: export.contents(file) for file in (f"{name}{x}" for x in (".o", ".h", "_shared.h", "_shared.c"))}
    export.files[library] = [link_library(name, export.platform, inputs)]
    sizes = " or ".join(", ".join(str(list(x.shape)) for x in row) for row in export.inputs).replace("-1", "?")
    module = Template(_text("model.py")).substitute(
        name=name, library=library, target=export.platform.triple, sizes=sizes
    )
    export.files[f"{name}.py"] = [module.encode()]


def plain_functions(name: str, suffix: str) -> str:
    """Their header or their source."""
    return renamed(_text(f"model_shared.{suffix}"), name)


def _text(file: str) -> str:
    return resources.files(__package__).joinpath(file).read_text("ascii")
