"""Fake quantisation, `quantize_linear`, and quantised tables."""

import numpy as np
from cases import Lod, Weight, floats, ints, op


def stored(*items, dtype="float32"):
    return Weight(np.array(items, dtype))


X = floats(2, 3, 2, 2)
LEVELS = ints(2, 3, 4, low=-127, high=128, dtype="float32")
HALVES = np.array([-200, -127.5, -2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 126.5, 200], np.float32)
ROWS = Lod(floats(3, 2), [[0, 1, 3]])
BY_CHANNEL = stored(0.5, 1.5, 3)
DEAD_CHANNEL = X * np.array([0, 1], np.float32).reshape(2, 1, 1, 1)
BOTH = "Out OutScale"
NEW = {"on": "paddle2"}


def linear(type, name, x, scale, **attributes):
    inputs = {"X": x, "Scale": scale, "ZeroPoint": Weight(np.ones_like(scale.data))}
    return op(type, name, inputs, "Y", **NEW, **attributes)


def packed_table():
    codes = ints(5, 8, low=0, high=256, dtype="uint8").view(np.float32)
    return Weight(np.hstack([floats(5, 1, high=0), floats(5, 1, low=0), codes]))


CASES = [
    op("fake_quantize_abs_max", "4 bits", {"X": X}, BOTH, bit_length=4),
    op("fake_quantize_abs_max", "zeros", {"X": 0 * X}, BOTH),
    op("fake_quantize_abs_max", "lod", {"X": ROWS}),
    op("fake_quantize_dequantize_abs_max", "16 bits", {"X": X}, BOTH, bit_length=16, **NEW),
    op("fake_channel_wise_quantize_abs_max", "dead channel", {"X": DEAD_CHANNEL}, BOTH),
    op("fake_channel_wise_quantize_abs_max", "axis 1", {"X": floats(4, 3)}, BOTH, quant_axis=1, **NEW),
    op("fake_channel_wise_quantize_dequantize_abs_max", "stored", {"X": Weight(X)}, BOTH, quant_axis=1, **NEW),
    op("fake_channel_wise_quantize_dequantize_abs_max", "vector", {"X": floats(4)}, BOTH, **NEW),
    op("fake_quantize_range_abs_max", "clips", {"X": X, "InScale": stored(1.2)}, is_test=True),
    op("fake_quantize_moving_average_abs_max", "halves", {"X": HALVES, "InScale": stored(127)}, is_test=True, **NEW),
    op("fake_quantize_dequantize_moving_average_abs_max", "lod", {"X": ROWS, "InScale": stored(1.1)}, is_test=True),
    op("fake_quantize_dequantize_moving_average_abs_max", "zero scale", {"X": X, "InScale": stored(0)}, is_test=True),
    op("moving_average_abs_max_scale", "", {"X": X}, is_test=True),
    op("fake_dequantize_max_abs", "lod", {"X": ROWS, "Scale": stored(2.5)}, max_range=16129.0),
    op("dequantize_abs_max", "", {"X": Weight(LEVELS.astype("int8")), "Scale": floats(1)}, max_range=127.0),
    op("fake_channel_wise_dequantize_max_abs", "one", {"X": LEVELS, "Scales": stored(0.5, 2)}, quant_bits=[8]),
    op("fake_channel_wise_dequantize_max_abs", "axis 1", {"X": LEVELS, "Scales": BY_CHANNEL}, quant_axis=1, **NEW),
    op("fake_channel_wise_dequantize_max_abs", "two", {"X": X, "Scales": [BY_CHANNEL, stored(70)]}, quant_bits=[4, 3]),
    op(
        "fake_channel_wise_dequantize_max_abs",
        "after a product",
        {"X": LEVELS, "Scales": [stored(1, 2, 3, 4), stored(70)]},
        quant_bits=[8, 8],
        x_num_col_dims=2,
        **NEW,
    ),
    linear("quantize_linear", "to even", HALVES, stored(127), quant_axis=-1),
    linear("quantize_linear", "away", HALVES, stored(127), quant_axis=-1, round_type=1),
    linear("quantize_linear", "by channel", X, BY_CHANNEL, quant_axis=1, bit_length=6),
    linear("quantize_linear", "by channel away", X, stored(0.5, 1), quant_axis=0, round_type=1),
    linear("quantize_linear", "observer", X, stored(1), quant_axis=-1, only_observer=True),
    linear("dequantize_linear", "lod", ROWS, stored(3), quant_axis=-1),
    linear("dequantize_linear", "int8", Weight(LEVELS.astype("int8")), BY_CHANNEL, quant_axis=1),
    linear("dequantize_linear", "too few scales", LEVELS, stored(1, 2), quant_axis=1, refused=True),
    op("dequantize_log", "", {"X": stored(-128, -1, 0, 5, 127, dtype="int8"), "Dict": floats(128)}, **NEW),
    op("lookup_table_dequant", "padding", {"W": packed_table(), "Ids": ints(2, 4, 1, low=0, high=3)}, padding_idx=1),
    op("lookup_table_dequant", "lod", {"W": packed_table(), "Ids": Lod(ints(3, 1, low=0, high=5), [[0, 1, 3]])}),
    op("lookup_table_dequant", "outside", {"W": packed_table(), "Ids": Weight(np.array([[5]]))}, refused=True),
]
