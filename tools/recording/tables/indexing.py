"""Indices and masks, and tensors that are made from numbers."""

import numpy as np
import paddle
from cases import Lod, Weight, floats, int32, ints, net, op

MATRIX, CUBE = floats(4, 3), floats(3, 2, 4)
SEQUENCES = Lod(MATRIX, [[0, 1, 4]])
ROWS, PLACES = np.array([2, 0, 2]), ints(3, 4, low=0, high=3)
IDS = Lod(ROWS[:, None], [[0, 2, 3]])
OLD, NEW, RECENT = "paddle1", "paddle2", "paddle2 paddle3"
EVERYTHING = {"is_sorted": True, "return_index": True, "return_inverse": True, "return_counts": True}


def numbers(slots, *items, dtype="float32"):
    return {slot: np.array([item], dtype) for slot, item in zip(slots.split(), items)}


def put(name, x, values, **settings):
    return op("put_along_axis", name, {"Input": x, "Index": PLACES, "Value": values}, "Result", Axis=1, **settings)


CASES = [
    op("gather", "column", {"X": SEQUENCES, "Index": ROWS[:, None]}),
    op("gather", "scalar", {"X": CUBE, "Index": np.array(1)}, axis=1, on=RECENT),
    op("gather", "fed axis", {"X": CUBE, "Index": ROWS, "Axis": int32(2)}, on=RECENT),
    op("gather", "nothing", {"X": MATRIX, "Index": int32()}, on=RECENT),
    op("gather", "negative", {"X": MATRIX, "Index": int32(-1)}, on="paddle3"),
    op("gather", "negative", {"X": MATRIX, "Index": int32(-1)}, on=NEW, refused=True),
    op("index_select", "", {"X": SEQUENCES, "Index": ROWS}, dim=-1),
    op("index_select", "outside", {"X": MATRIX, "Index": int32(4)}, refused=True),
    op("gather_nd", "rows", {"X": CUBE, "Index": ints(2, 3, 2, low=0, high=2)}),
    op("gather_nd", "no coordinates", {"X": MATRIX, "Index": ints(2, 0)}),
    op("gather_nd", "outside", {"X": MATRIX, "Index": int32(1, 3)[None]}, on=NEW, refused=True),
    op("index_sample", "", {"X": MATRIX[:3], "Index": PLACES}),
    op("take_along_axis", "", {"Input": MATRIX, "Index": PLACES}, "Result", Axis=1, on=RECENT),
    op("lookup_table", "", {"W": Weight(MATRIX), "Ids": IDS}, padding_idx=0),
    op("lookup_table_v2", "outside", {"W": Weight(MATRIX), "Ids": np.array([4])}, on=OLD, refused=True),
    op("lookup_table_v2", "", {"W": Weight(MATRIX), "Ids": IDS}),
    op("lookup_table_v2", "padding outside", {"W": Weight(MATRIX), "Ids": np.array([9, 1])}, padding_idx=9),
    op("one_hot", "", {"X": IDS}, depth=3, on=OLD),
    op("one_hot_v2", "", {"X": ROWS, "depth_tensor": int32(4)}),
    op("one_hot_v2", "allowed outside", {"X": ROWS - 1}, depth=1, allow_out_of_range=True, on=OLD),
    op("one_hot_v2", "outside", {"X": ROWS}, depth=2, refused=True),
    op("scatter", "the last wins", {"X": SEQUENCES, "Ids": ROWS, "Updates": floats(3, 3)}),
    op("scatter", "sums", {"X": MATRIX, "Ids": ROWS, "Updates": floats(3, 3)}, overwrite=False),
    op("scatter_nd_add", "", {"X": SEQUENCES, "Index": ROWS[:, None], "Updates": floats(3, 3)}),
    *(
        put(f"{kind} {itself}", MATRIX, floats(3, 4), Reduce=kind, Include_self=itself, on=NEW)
        for kind, itself in [
            ("add", True),
            ("mul", False),
            ("mean", True),
            ("mean", False),
            ("amax", False),
            ("amin", True),
        ]
    ),
    put("larger values", MATRIX, floats(4, 5), on=NEW),
    put("mean of integers", ints(4, 3), ints(3, 4), Reduce="mean", on=RECENT),
    op("where_index", "", {"Condition": CUBE > 1}),
    op("where_index", "nothing", {"Condition": CUBE > 9}, on=RECENT),
    op("masked_select", "broadcast", {"X": MATRIX, "Mask": np.array([True, False, True])}, "Y", on=RECENT),
    op("tril_triu", "lower", {"X": CUBE}, lower=True, diagonal=1),
    op("tril_triu", "upper", {"X": SEQUENCES}, lower=False, diagonal=-1),
    op("unique", "as they come", {"X": int32(3, 1, 3, 2)}, "Out Index", dtype=2),
    op("unique", "rising", {"X": PLACES}, "Out Indices Index Counts", dtype=3, on=RECENT, **EVERYTHING),
    op("unique", "columns", {"X": PLACES[:1]}, "Out Indices Index Counts", axis=[1], dtype=2, on=NEW, **EVERYTHING),
    op("unique_with_counts", "", {"X": int32(3, 1, 3, 2)}, "Out Index Count", dtype=3),
    op("range", "rounded count", numbers("Start End Step", 0, 0.3, 0.1)),
    op("range", "falling", numbers("Start End Step", 9, -2, -3, dtype="int32")),
    net("range step 0", lambda step: paddle.arange(0, 3, step), [np.array([0])], on=NEW, refused=True),
    op("linspace", "", {**numbers("Start Stop", 3, -8), "Num": int32(5)}, on=OLD),
    op("linspace", "integers", {**numbers("Start Stop", -7.5, 9), "Num": int32(7)}, dtype=2, on=NEW),
    op("linspace", "one", {**numbers("Start Stop", 2, 5), "Num": int32(1)}, dtype=5, on=NEW),
    op("eye", "square", {}, num_rows=2),
    op("eye", "wide", {}, num_rows=2, num_columns=3, dtype=3),
    op("empty", "", {"ShapeTensor": int32(0, 2)}, on=NEW),
    op("fill_constant", "many digits", {}, shape=[2], dtype=3, str_value=str(2**53 + 1)),
    op("fill_constant", "infinite", {}, shape=[], str_value="-inf", on=NEW),
    op("fill_constant", "fed", {"ShapeTensor": int32(2, 1), "ValueTensor": floats(1)}),
    op("fill_constant", "negative size", {"ShapeTensorList": [int32(-1)]}, shape=[-1], refused=True),
    op("fill_constant_batch_size_like", "sequences", {"Input": SEQUENCES}, shape=[-1, 3], value=2.0),
    op("fill_constant_batch_size_like", "axes", {"Input": CUBE}, shape=[2, -1], input_dim_idx=2, output_dim_idx=1),
    op("fill_any_like", "", {"X": SEQUENCES}, value=2.5, dtype=2),
    net("fill_any_like fed", lambda x, value: paddle.full_like(x, value), [MATRIX, floats(1)], on=RECENT),
    op("fill_zeros_like", "", {"X": SEQUENCES}),
    op("assign_value", "", {}, shape=[2, 1], dtype=3, int64_values=[2**60 + 1, 1]),
]
