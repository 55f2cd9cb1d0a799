"""Operators on LoD sequences, and on the maps of text-matching models."""

import numpy as np
from cases import Lod, Weight, floats, int32, ints, op


def offsets(*lengths):
    return np.cumsum([0, *lengths]).tolist()


def rows(lengths, *shape, seed=0):
    return Lod(floats(sum(lengths), *shape, seed=seed), [offsets(*lengths)])


def int64(*items):
    return np.array(items, np.int64)


X, GAPPED = rows([3, 1, 2], 2), rows([2, 0, 3], 2)
NESTED = Lod(floats(6, 2), [[0, 2, 3], [0, 3, 4, 6]])
LABELS = Lod(ints(6, 1), X.lod)
MAPS = {"X": rows([12, 2, 16], 1), "ROW": rows([3, 1, 2], 1), "COLUMN": rows([2, 1, 4], 1)}
POOLS = ["AVERAGE", "SUM", "SQRT", "MAX", "FIRST", "LAST"]

CASES = [
    op("lod_reset", "attribute", {"X": X}, target_lod=[0, 4, 6]),
    op("lod_reset", "nested", {"X": floats(6, 3), "Y": NESTED}),
    op("lod_reset", "appended", {"X": X, "Y": int32(0, 1, 2, 6)}, append=True),
    op("lod_reset", "short offsets", {"X": X, "Y": int32(0, 5)}, refused=True),
    *(op("sequence_pool", kind, {"X": GAPPED}, pooltype=kind, pad_value=0.5, is_test=True) for kind in POOLS),
    op("sequence_pool", "index", {"X": GAPPED}, "Out MaxIndex", pooltype="MAX"),
    op("sequence_pool", "nested", {"X": NESTED}, pooltype="SUM", is_test=True),
    op("sequence_softmax", "", {"X": rows([3, 1, 2], 1)}),
    op("sequence_reverse", "", {"X": GAPPED}, "Y"),
    op("sequence_concat", "", {"X": [X, GAPPED, rows([1, 1, 1], 2)]}),
    op("sequence_concat", "other counts", {"X": [X, rows([2], 2)]}, refused=True),
    op("sequence_slice", "", {"X": X, "Offset": int64([1], [0], [0]), "Length": int64([2], [1], [1])}),
    op(
        "sequence_slice", "long", {"X": X, "Offset": int64([2], [0], [0]), "Length": int64([2], [1], [1])}, refused=True
    ),
    op("sequence_expand", "rows", {"X": floats(3, 2), "Y": GAPPED}),
    op("sequence_expand", "sequences", {"X": X, "Y": GAPPED}),
    op("sequence_expand", "outer level", {"X": rows([1, 2], 3), "Y": NESTED}, ref_level=0),
    op("sequence_expand", "other counts", {"X": floats(2, 2), "Y": X}, refused=True),
    op("sequence_expand_as", "", {"X": floats(3, 2, 2), "Y": GAPPED}),
    op("sequence_reshape", "", {"X": rows([2, 4], 3)}, new_dim=2),
    op("sequence_reshape", "uneven", {"X": X}, new_dim=4, refused=True),
    op("sequence_mask", "longest", {"X": int64([2, 0], [3, 1])}, "Y", out_dtype=5),
    op("sequence_mask", "stated", {"X": int32(2, 5)}, "Y", maxlen=3, out_dtype=3),
    op("sequence_mask", "tensor", {"X": int64(2, 5), "MaxLenTensor": int32(4)}, "Y", out_dtype=2),
    op("sequence_pad", "longest", {"X": GAPPED, "PadValue": floats(1)}, "Out Length"),
    op("sequence_pad", "with a row", {"X": X, "PadValue": floats(2)}, "Out Length", padded_length=4),
    op("sequence_pad", "too short", {"X": X, "PadValue": floats(1)}, padded_length=2, refused=True),
    op("sequence_unpad", "", {"X": floats(3, 4, 2), "Length": int64(2, 0, 4)}),
    op("sequence_unpad", "matrix", {"X": ints(2, 4), "Length": int64(2, 3)}),
    op("sequence_enumerate", "", {"X": LABELS}, win_size=3, pad_value=7),
    op("sequence_conv", "", {"X": X, "Filter": Weight(floats(6, 3))}, contextStart=-1, contextLength=3),
    op(
        "sequence_conv",
        "trained padding",
        {"X": X, "Filter": Weight(floats(10, 3)), "PaddingData": Weight(floats(4, 2))},
        contextStart=-2,
        contextLength=5,
        paddingTrainable=True,
    ),
    op("row_conv", "", {"X": X, "Filter": Weight(floats(2, 2))}),
    op("row_conv", "padded", {"X": floats(2, 4, 2), "Filter": Weight(floats(3, 2))}),
    op("match_matrix_tensor", "", {"X": X, "Y": rows([2, 1, 4], 2), "W": Weight(floats(2, 3, 2))}, "Out Tmp", dim_t=3),
    op(
        "var_conv_2d",
        "",
        {**MAPS, "W": Weight(floats(3, 12))},
        InputChannel=2,
        OutputChannel=3,
        KernelH=2,
        KernelW=3,
        StrideH=2,
        StrideW=1,
    ),
    op("sequence_topk_avg_pooling", "", MAPS, "Out pos", topks=[1, 3], channel_num=2, on="paddle1"),
    op("sequence_topk_avg_pooling", "wrong size", MAPS, topks=[1], channel_num=3, on="paddle1", refused=True),
]
