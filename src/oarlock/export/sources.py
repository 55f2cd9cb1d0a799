"""The header and the example program, from the templates beside this file."""

from __future__ import annotations

import re
from collections.abc import Sequence
from importlib import resources
from string import Template

from oarlock.engine.replay import SLOT
from oarlock.export.library import BASES, Library
from oarlock.export.measuring import FEW_THREADS, MOST_THREADS
from oarlock.export.platforms import Platform
from oarlock.export.system import system_code
from oarlock.export.tables import Tables
from oarlock.export.variants import Description
from oarlock.program.layout import WORD_BYTES, Status


def stamp(library: Library) -> str:
    return f"Oarlock weights {library.identity}"


def example(name: str) -> str:
    return _template("main.c", name)


def is_example(text: str) -> bool:
    """Whether it is the example of any export, as that wrote it."""
    included = re.search(r'^#include "(\w+)\.h"$', text, re.MULTILINE)
    return included is not None and text == example(included[1])


def header(
    name: str,
    platform: Platform,
    tables: Tables,
    library: Library,
    inputs: Sequence[Sequence[Description]],
    outputs: Sequence[Sequence[Description]],
) -> str:
    """`inputs` and `outputs` have a row for each size."""
    target, alignment = platform.target, SLOT * WORD_BYTES
    return Template(_template("model.h", name)).substitute(
        triple=platform.triple,
        cpu=target.name,
        system=renamed(system_code(platform), name),
        identity=library.identity,
        stamp=stamp(library),
        sizes=len(inputs),
        input_count=len(inputs[0]),
        output_count=len(outputs[0]),
        most_axes=max(len(tensor.shape) or 1 for row in (*inputs, *outputs) for tensor in row),
        inputs=_table(inputs, name),
        outputs=_table(outputs, name),
        most_threads=MOST_THREADS,
        weights_bytes=tables.weights.size,
        few_threads=FEW_THREADS,
        arena_bytes=library.own_bytes + tables.arena_bytes + alignment,
        most_arena_bytes=library.own_bytes + tables.most_arena_bytes + alignment,
        scratch_bytes=tables.most_scratch_bytes,
        done=Status.DONE.value,
        paused=Status.PAUSED.value,
        alignment=alignment,
        board_bytes=BASES * WORD_BYTES,
    )


def _template(file: str, name: str) -> str:
    return renamed(resources.files(__package__).joinpath(file).read_text("ascii"), name)


def renamed(text: str, name: str) -> str:
    """Source that is written for the name `model`, for another."""
    return re.sub(r"\b(model|MODEL)(?=_|\.\w)", lambda found: name if found[0].islower() else name.upper(), text)


def _table(rows: Sequence[Sequence[Description]], name: str) -> str:
    def entry(x: Description) -> str:
        fields = _quoted(x.name), f"{name}_{x.dtype.name}".upper(), x.dtype.itemsize, f"{x.bytes}u", x.varying_axis
        return f"{{{', '.join(map(str, fields))}, {len(x.shape)}, {{{', '.join(map(str, x.shape or [1]))}}}}}"

    return ",\n".join("    {" + ",\n     ".join(map(entry, row)) + "}" for row in rows)


def _quoted(text: str) -> str:
    """A name from a model stays text, whatever it holds."""
    escaped = re.sub(rb"[^\w .:/@%-]", lambda found: b"\\%03o" % found[0][0], text.encode(errors="backslashreplace"))
    return f'"{escaped.decode()}"'
