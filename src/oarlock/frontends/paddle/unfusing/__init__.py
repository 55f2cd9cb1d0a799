"""Turns what Paddle Lite's optimiser and Paddle's weight quantiser write back into plain Paddle records."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from oarlock.formats.paddle_records import Block, ProgramRecord
from oarlock.frontends.imported import naming
from oarlock.frontends.paddle.release_detection import lite_of
from oarlock.frontends.paddle.releases import ZERO_RANK
from oarlock.frontends.paddle.unfusing.draft import KERNEL, Draft
from oarlock.frontends.paddle.unfusing.fusions import split
from oarlock.frontends.paddle.unfusing.weights import Dequantizer
from oarlock.ir import Array, Origin

__all__ = ["unfuse"]


def unfuse(program: ProgramRecord, weights: Mapping[str, Array]) -> tuple[ProgramRecord, dict[str, Array]]:
    """The same model with no fused operators, and none that carries scales. Any other program comes back as it is."""
    optimised = any(KERNEL in record.attributes for block in program.blocks for record in block.operators)
    dequantizer, blocks = Dequantizer(weights), []
    for block in program.blocks:
        records = []
        for record in block.operators:
            if not optimised and "quantize_weight_bits" not in record.attributes:
                records.append(record)
                continue
            draft = Draft(record)
            with naming(Origin(record.type, draft.result)):
                dequantizer.visit(draft)
                if optimised:
                    split(draft)
            records += draft.records()
        blocks.append(Block(block.variables, records))
    plain = replace(program, blocks=blocks)
    return _mended(plain, lite_of(program)) if optimised else plain, dequantizer.weights


def _mended(program: ProgramRecord, lite: int) -> ProgramRecord:
    """With the names and the declarations that the optimiser has lost."""
    from oarlock.frontends.paddle.unfusing.inputs import declare_inputs
    from oarlock.frontends.paddle.unfusing.renaming import mend_renaming
    from oarlock.frontends.paddle.unfusing.scalars import declare_scalars

    program = declare_inputs(mend_renaming(replace(program, lite_version=lite)))
    return declare_scalars(program) if lite >= ZERO_RANK.lite else program
