"""Views, joining, splitting, repeating, padding and moving blocks."""

import paddle
from cases import Lod, Weight, floats, int32, ints, net, op

MATRIX, CUBE, IMAGES = floats(3, 4), floats(3, 2, 4), floats(2, 4, 2, 4)
SEQUENCES = Lod(CUBE, [[0, 1, 3]])
OLD, NEW, RECENT = "paddle1", "paddle2", "paddle2 paddle3"
QUIET = dict.fromkeys((f"print_tensor_{part}" for part in ("name", "type", "shape", "lod")), False)

CASES = [
    op("squeeze", "", {"X": floats(1, 3, 1)}, axes=[-1], on=OLD),
    op("squeeze2", "every axis", {"X": floats(1, 1)}, axes=[]),
    op("squeeze2", "other sizes stay", {"X": floats(1, 3)}, axes=[0, 1], on=RECENT),
    op("squeeze2", "scalar", {"X": floats()}, axes=[0], on=NEW),
    net("squeeze fed axes", lambda x, axes: paddle.squeeze(x, axes), [floats(1, 2, 1), int32(-1)], on=RECENT),
    op("unsqueeze", "in turn", {"X": SEQUENCES}, axes=[-1, -1, 1], on=OLD),
    op("unsqueeze2", "tensor or attribute", {"X": MATRIX, "AxesTensor": int32(2)}, axes=[0]),
    op("unsqueeze2", "tensor or list", {"X": MATRIX, "AxesTensor": int32(2), "AxesTensorList": [int32(0)]}),
    op("flatten", "", {"X": CUBE}, axis=0, on=OLD),
    op("flatten2", "", {"X": SEQUENCES}, axis=1),
    op("flatten_contiguous_range", "", {"X": CUBE}, start_axis=0, stop_axis=-2, on=RECENT),
    op("shape", "", {"Input": CUBE}),
    op("size", "", {"Input": CUBE}),
    op("is_empty", "", {"X": floats(0, 2)}),
    op("share_data", "", {"X": SEQUENCES}, on=NEW),
    op("print", "", {"In": SEQUENCES}, first_n=0, message="", summarize=0, print_phase="BACKWARD", **QUIET),
    op("transpose", "", {"X": SEQUENCES}, axis=[1, 0, 2], on=OLD),
    op("transpose2", "negative axis", {"X": CUBE}, axis=[0, -1, 1], on=RECENT),
    op("concat", "with a weight", {"X": [floats(2, 3), Weight(floats(2, 1))]}, axis=1),
    op("concat", "with nothing", {"X": [floats(0, 4), MATRIX]}),
    op("concat", "one lod", {"X": [SEQUENCES, CUBE]}),
    *(op("concat", f"fed axis {axis}", {"X": [SEQUENCES] * 2, "AxisTensor": int32(axis)}) for axis in (0, -1)),
    op("concat", "misfit", {"X": [MATRIX, floats(3, 2)]}, refused=True),
    op("stack", "", {"X": [SEQUENCES, SEQUENCES]}, "Y", axis=-1),
    op("split", "equally", {"X": SEQUENCES}, {"Out": 2}, axis=2, num=2),
    op("split", "rows", {"X": SEQUENCES}, {"Out": 2}, axis=0, sections=[-1, 1]),
    op("split", "fed axis", {"X": CUBE, "AxisTensor": int32(2)}, {"Out": 2}, sections=[1, 3]),
    op("split", "fed sizes", {"X": MATRIX, "SectionsTensorList": [int32(-1), int32(1)]}, {"Out": 2}, sections=[-1, -1]),
    op("split", "unequally", {"X": MATRIX}, {"Out": 2}, num=2, refused=True),
    op("split", "too little", {"X": MATRIX}, {"Out": 2}, sections=[1, 1], refused=True),
    op("unbind", "", {"X": SEQUENCES}, {"Out": 2}, axis=-2),
    op("unstack", "", {"X": CUBE}, {"Y": 2}, axis=1, num=2),
    op("roll", "", {"X": SEQUENCES}, shifts=[7, -4, 0], dims=[0, -1, 1], on=OLD),
    op("roll", "flat", {"X": MATRIX}, shifts=[5], axis=[], on=RECENT),
    op("roll", "fed", {"X": MATRIX, "ShiftsTensor": ints(2)}, axis=[0, 1], on=NEW),
    op("tile", "more axes", {"X": MATRIX}, repeat_times=[2, 1, 2], on=RECENT),
    op("tile", "fewer axes", {"X": SEQUENCES, "RepeatTimes": int32(2)}, on=NEW),
    op("expand", "", {"X": MATRIX, "expand_times_tensor": [int32(2), int32(1)]}, expand_times=[-1, -1]),
    op("expand_as", "", {"X": floats(2, 2), "target_tensor": floats(2, 6)}, on=OLD),
    op("expand_as", "misfit", {"X": floats(2, 2), "target_tensor": floats(3, 6)}, on=OLD, refused=True),
    op("expand_v2", "", {"X": floats(3, 1), "Shape": int32(2, -1, 2)}, on=RECENT),
    op("expand_v2", "shrinking", {"X": MATRIX}, shape=[1, 4], on=NEW, refused=True),
    op("expand_as_v2", "", {"X": floats(3, 1), "Y": CUBE[:, :, 0]}, target_shape=[-1, 2], on=NEW),
    op("meshgrid", "", {"X": [floats(2), floats(1), floats(3)]}, {"Out": 3}),
    op("repeat_interleave", "", {"X": MATRIX}, Repeats=2, dim=1, on=RECENT),
    op("repeat_interleave", "each", {"X": MATRIX, "RepeatsTensor": int32(2, 0, 1)}, on=RECENT),
    op("pad", "", {"X": SEQUENCES}, paddings=[0, 0, 1, 0, 0, 2], pad_value=1.5),
    op("pad2d", "fed", {"X": IMAGES, "Paddings": int32(1, 0, 2, 1)}, paddings=[0] * 4, mode="reflect", on=OLD),
    op("pad2d", "cropping", {"X": IMAGES}, paddings=[-1, 1, 2, -1], mode="edge", data_format="NHWC", on=OLD),
    *(
        op(
            "pad3d",
            mode,
            {"X": floats(1, 2, 2, 3, 2)},
            paddings=[1, 2, 0, 1, 1, 0],
            mode=mode,
            data_format="NDHWC",
            on=NEW,
        )
        for mode in ("constant", "reflect", "replicate", "circular")
    ),
    op("pad3d", "too wide", {"X": IMAGES[None]}, paddings=[4, 0, 0, 0, 0, 0], mode="reflect", on=NEW, refused=True),
    op("pixel_shuffle", "", {"X": floats(1, 8, 2, 3)}, upscale_factor=2),
    op("pixel_shuffle", "channels last", {"X": floats(1, 2, 3, 8)}, upscale_factor=2, data_format="NHWC", on=NEW),
    op("pixel_unshuffle", "", {"X": IMAGES}, downscale_factor=2, on=NEW),
    op("shuffle_channel", "", {"X": floats(1, 6, 2, 2)}, group=3),
    op("channel_shuffle", "", {"X": floats(1, 2, 2, 6)}, groups=2, data_format="NHWC", on=NEW),
    op("space_to_depth", "", {"X": floats(1, 8, 2, 4)}, blocksize=2, on=OLD),
    op("temporal_shift", "", {"X": floats(4, 7, 1, 2)}, seg_num=2, shift_ratio=0.25),
    op("temporal_shift", "channels last", {"X": IMAGES}, seg_num=2, data_format="NHWC", on=NEW),
    op("temporal_shift", "broken clip", {"X": IMAGES}, seg_num=3, refused=True),
    op("unfold", "", {"X": IMAGES}, "Y", kernel_sizes=[2, 2], strides=[2, 1], paddings=[1, 0, 2, 1], dilations=[1, 2]),
]
