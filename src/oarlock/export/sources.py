"""The header and the example program, from the templates beside this file."""

from __future__ import annotations

import re
from collections.abc import Sequence
from importlib import resources
from string import Template

from oarlock.engine.replay import SLOT
from oarlock.export.library import Library
from oarlock.export.measuring import FEW_THREADS, MOST_THREADS, Needs, largest
from oarlock.export.picture import picture_interface
from oarlock.export.platforms import Platform
from oarlock.export.system import system_code
from oarlock.export.variants import BETTER_TARGETS, Description, Variant
from oarlock.export.weights import WeightsFile
from oarlock.program.layout import WORD_BYTES, Guess, Status

ALIGNMENT = SLOT * WORD_BYTES
USUAL_AXES = 8
"""The header's structures have room for so many, so that bindings for other languages needn't change with the model."""


def example(name: str) -> str:
    return _template("main.c", name)


def is_example(text: str) -> bool:
    """Whether it is the example of any export, as that wrote it."""
    included = re.search(r'^#include "(\w+)\.h"$', text, re.MULTILINE)
    return included is not None and text == example(included[1])


def session_needs(library: Library, variants: Sequence[Variant]) -> Needs:
    """The terms of `MODEL_ARENA_BYTES`: the session's own memory, and that of its most demanding run."""
    run, own_bytes = largest(x.needs for x in variants), library.own_bytes + ALIGNMENT
    return Needs(
        own_bytes + run.arena_bytes, own_bytes + run.most_arena_bytes, library.thread_bytes + run.scratch_bytes
    )


def header(
    name: str, platform: Platform, variants: Sequence[Variant], library: Library, identity: str, weights: WeightsFile
) -> str:
    inputs, outputs = [x.inputs for x in variants], [x.outputs for x in variants]
    needs = session_needs(library, variants)
    better = BETTER_TARGETS[platform.target].features if any(len(x.segments) > 1 for x in variants) else ()
    return Template(_template("model.h", name)).substitute(
        {status.name.lower(): status.value for status in Status},
        triple=platform.triple,
        cpu=platform.target.name,
        system=renamed(system_code(platform), name),
        has_better_cpu=" && ".join(f"{name}_cpu_has_{feature}()" for feature in better) or "0",
        picture=renamed(picture_interface(variants[0]), name),
        identity=identity,
        stamp=weights.stamp,
        checksum=hex(weights.checksum),
        sizes=len(variants),
        input_count=len(inputs[0]),
        output_count=len(outputs[0]),
        most_axes=most_axes(variants),
        inputs=_table(inputs, name),
        outputs=_table(outputs, name),
        most_threads=MOST_THREADS,
        weights_bytes=weights.contents.size,
        few_threads=FEW_THREADS,
        arena_bytes=needs.arena_bytes,
        most_arena_bytes=needs.most_arena_bytes,
        scratch_bytes=needs.scratch_bytes,
        alignment=ALIGNMENT,
        zeroed_bytes=library.zeroed_bytes,
        own_bytes=library.own_bytes,
        thread_bytes=library.thread_bytes,
        least=Guess.LEAST.value,
        most=Guess.MOST.value,
    )


def most_axes(variants: Sequence[Variant]) -> int:
    return max(USUAL_AXES, *(len(x.shape) for variant in variants for x in variant.inputs + variant.outputs))


def _template(file: str, name: str) -> str:
    return renamed(resources.files(__package__).joinpath(file).read_text("ascii"), name)


def renamed(text: str, name: str) -> str:
    """Source that is written for the name `model`, for another."""
    return re.sub(r"\b(model|MODEL)(?=_|\.\w)", lambda found: name if found[0].islower() else name.upper(), text)


def _table(rows: Sequence[Sequence[Description]], name: str) -> str:
    def entry(x: Description) -> str:
        fields = _quoted(x.name), f"{name}_{x.dtype.name}".upper(), x.dtype.itemsize, f"{x.bytes}u", x.varying_axis
        return _braced([*fields, len(x.shape), _braced(x.shape or [1]), x.lod_of])

    return ",\n".join("    {" + ",\n     ".join(map(entry, row)) + "}" for row in rows)


def _braced(items: Sequence[object]) -> str:
    return f"{{{', '.join(map(str, items))}}}"


def _quoted(text: str) -> str:
    """A name from a model stays text, whatever it holds."""
    escaped = re.sub(rb"[^\w .:/@%-]", lambda found: b"\\%03o" % found[0][0], text.encode(errors="backslashreplace"))
    return f'"{escaped.decode()}"'
