"""Works out what Lite's files leave unsaid about a model's inputs, from the operators that read them.

None declares a LoD, and the older ones declare no rank or dtype either.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from oarlock.formats.paddle_records import Block, OperatorRecord, Program, Variable

_INT32, _INT64, _FLOAT16, _FLOAT32 = 2, 3, 4, 5


def _pattern(*alternatives: str) -> re.Pattern[str]:
    """Matches `operator.Slot`."""
    return re.compile("|".join(alternatives))


_KEEPS_RANK = _pattern(
    r"(assign|scale|cast|clip|dropout|concat|split|softmax|\w*relu6?|sigmoid|tanh|pad|(batch|layer)_norm)\.X",
    r"(fusion_)?elementwise_\w+\.X|calib\.Input|fake_\w+\.X",
)
_KEEPS_DTYPE = _pattern(
    r"(assign|scale|concat|split|stack|gather|write_to_array|read_from_array|expand\w*)\.X|slice\.Input",
    r"(reshape|squeeze|unsqueeze|flatten|transpose)2?\.X|elementwise_\w+\.[XY]",
)
_KEEPS_LOD = _pattern(r"(?!im2seq|lod_reset|sequence_(un)?pad|shape|fill_|\w*conv2d|\w*_nms|roi)\w+\.(X|Input|Ids)")

_RANKS = {
    4: _pattern(
        r"\w*conv2d\w*\.Input|\w*prior_box\.(Input|Image)",
        r"(pool2d|pad2d|lrn|im2sequence|yolo_box|pixel_shuffle|shuffle_channel|roi_\w+|(bilinear|nearest)_interp\w*)\.X",
    ),
    2: _pattern(r"yolo_box\.ImgSize|\w+\.(ImInfo|ImShape|ROIs)"),
}
_DTYPES = {
    _INT64: _pattern(r"\w+\.(Ids|Index|(Input)?Length|Label|pre_ids)|ctc_align\.Input|(one_hot\w*|sequence_mask)\.X"),
    _INT32: _pattern(r"\w+\.(ImgSize|OutSize|RoisNum|Shape|ShapeTensor|SequenceLength)"),
}
_LOD_LEVELS = {
    1: _pattern(
        r"sequence_(?!mask|unpad|expand)\w+\.(X|Y|Ids|ROW|COLUMN)|sequence_expand\w*\.Y|(gru|lstm|ctc_align)\.Input",
        r"crf_decoding\.(Emission|Label)|(roi_\w+|psroi_pool)\.ROIs|distribute_fpn_proposals\.FpnRois",
        r"(match_matrix_tensor|attention_padding_mask|search_\w+)\.[XY]|var_conv_2d\.(X|ROW|COLUMN)",
        r"collect_fpn_proposals\.MultiLevel(Rois|Scores)",
    ),
    2: _pattern(r"beam_search\.\w+"),
}
_OPTIONAL_LOD = _pattern(r"box_clip\.Input|sequence_expand\.X")
_IN_PLACE_OF_LOD = {"Length", "InputLength", "RoisNum", "RoisLod", "MultiLevelRoIsNum"}


@dataclass(frozen=True)
class _Trail:
    """What a variable still has of the input that it comes from."""

    rank: bool = True
    dtype: bool = True
    lost_lod_levels: int | None = 0


def declare_inputs(program: Program) -> Program:
    main, *others = program.blocks
    variables = dict(main.variables)
    for index, record in enumerate(main.operators):
        for name in record.outputs.get("Out", []) if record.type == "feed" else []:
            if name in variables:
                later = [*main.operators[index + 1 :], *(record for block in others for record in block.operators)]
                variables[name] = _declare(variables[name], list(_uses(name, later)))
    return replace(program, blocks=[Block(variables, main.operators), *others])


def _uses(name: str, records: list[OperatorRecord]) -> Iterator[tuple[str, OperatorRecord, _Trail]]:
    """Each slot that the input reaches."""
    trails = {name: _Trail()}
    for record in records:
        reached = [(slot, trails[x]) for slot, names in record.inputs.items() for x in names if x in trails]
        results = [result for names in record.outputs.values() for result in names]
        if "sub_block" in record.attributes:
            continue
        for result in results:
            trails.pop(result, None)
        for slot, trail in reached:
            use, lost = f"{record.type}.{slot}", trail.lost_lod_levels
            yield use, record, trail
            lost = lost + (record.type == "sequence_pool") if lost is not None and _KEEPS_LOD.fullmatch(use) else None
            rank, dtype = bool(_KEEPS_RANK.fullmatch(use)), bool(_KEEPS_DTYPE.fullmatch(use))
            if rank or dtype or lost is not None:
                trails |= dict.fromkeys(results, _Trail(trail.rank and rank, trail.dtype and dtype, lost))


def _declare(variable: Variable, uses: list[tuple[str, OperatorRecord, _Trail]]) -> Variable:
    lod_levels = [
        levels + trail.lost_lod_levels
        for use, record, trail in uses
        for levels, pattern in _LOD_LEVELS.items()
        if trail.lost_lod_levels is not None and pattern.fullmatch(use) and _needs_lod(record)
    ]
    if not (variable.shape and variable.lod_levels):
        optional = any(trail.lost_lod_levels == 0 and _OPTIONAL_LOD.fullmatch(use) for use, _, trail in uses)
        levels = max(lod_levels, default=int(optional))
        variable = replace(variable, lod_levels=levels, lod_optional=optional and not lod_levels)
    if variable.shape:
        return replace(variable, dtype_code=_FLOAT32) if variable.dtype_code == _FLOAT16 else variable
    if variable.dtype_code in (_INT32, _INT64):  # A file that states the dtype states the rank too: it is a scalar.
        return variable
    dtypes = [code for use, record, trail in uses if trail.dtype for code in _dtypes(use, record)]
    ranks = [rank for use, record, trail in uses if trail.rank for rank in _ranks(use, record)]
    if not ranks and variable.lod_levels:
        ranks = [2]
    shape = (-1,) * ranks[0] if ranks else ()
    return replace(variable, dtype_code=dtypes[0] if dtypes else _FLOAT32, shape=shape, ranked=bool(ranks))


def _needs_lod(record: OperatorRecord) -> bool:
    return _IN_PLACE_OF_LOD.isdisjoint(record.inputs)


def _dtypes(use: str, record: OperatorRecord) -> list[int]:
    if use == "cast.X" and isinstance(code := record.attributes.get("in_dtype"), int):
        return [code]
    return [code for code, pattern in _DTYPES.items() if pattern.fullmatch(use)]


def _ranks(use: str, record: OperatorRecord) -> list[int]:
    if use in ("transpose.X", "transpose2.X") and isinstance(order := record.attributes.get("axis"), tuple):
        return [len(order)]
    return [rank for rank, pattern in _RANKS.items() if pattern.fullmatch(use)]
