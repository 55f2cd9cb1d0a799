"""Slices, crops, reshapes and patches: the bounds, shapes and LoD that each release takes, and those it refuses."""

import numpy as np
import paddle
from cases import Lod, floats, int32, ints, net, op

ALL, RECENT = "paddle1 paddle2 paddle3", "paddle2 paddle3"
MATRIX, CUBE, EMPTY, IMAGES = floats(3, 5), floats(3, 2, 4), floats(0, 5), floats(2, 2, 4, 5)
SEQUENCES = Lod(CUBE, [[0, 1, 3]])
FAR = 2**31 - 1


def cut(name, start, end, x=MATRIX, axis=1, **settings):
    return op("slice", name, {"Input": x}, axes=[axis], starts=[start], ends=[end], infer_flags=[1], **settings)


def fed_cut(name, bounds, axes, type="slice", **settings):
    return op(type, name, {"Input": CUBE, **bounds}, axes=axes, infer_flags=[-1] * len(axes), **settings)


def stride(name, start, end, step, x=MATRIX, axis=1, **settings):
    bounds = {"axes": [axis], "starts": [start], "ends": [end], "strides": [step], "infer_flags": [1]}
    return op("strided_slice", name, {"Input": x}, **bounds, **settings)


def assign(name, start, end, step, inputs=None, **settings):
    bounds = {"axes": [1], "starts": [start], "ends": [end], "steps": [step]}
    number = {} if inputs else {"values": [7.0], "shape": [1]}
    return op("set_value", name, {"Input": CUBE, **(inputs or {})}, **{"on": RECENT, **bounds, **number, **settings})


def patches(name, sizes=None, **settings):
    real_sizes = {} if sizes is None else {"Y": np.array(sizes, np.float32)}
    return op("im2sequence", name, {"X": IMAGES, **real_sizes}, **settings)


def reshaped_sizes(x, shape, slot="Out"):
    """Paddle fetches an empty result of `reshape2` as shape [0], so its real shape is fetched instead."""
    y = paddle.reshape(x, shape)
    return paddle.shape(y.block.var(y.op.output(slot)[0]))


BOTH_FORMS = {"Shape": int32(2, 2), "ShapeTensor": [int32(1), int32(3)]}

CASES = [
    cut("negative", -3, -1, on=ALL),
    cut("far out of range", -FAR, FAR),
    cut("nothing", 2, 2, on=RECENT),
    cut("nothing", 2, 2, on="paddle1", refused=True),
    cut("wholly past the end", 9, 7, on=RECENT),
    cut("end before start", 3, 1, on="paddle3"),
    cut("end before start", 3, 1, refused=True),
    cut("of nothing", 1, 3, EMPTY, on=RECENT),
    cut("of integers", 1, 3, ints(2, 4)),
    cut("keeps lod", 1, 2, SEQUENCES, decrease_axis=[1]),
    cut("of rows drops lod", 1, 3, SEQUENCES, axis=0),
    cut("to one item", 1, 2, floats(3), axis=0, decrease_axis=[0], on=ALL),
    cut("decrease of two items", 1, 3, decrease_axis=[1], refused=True),
    fed_cut("index -1", {"StartsTensor": int32(-1), "EndsTensor": int32(0)}, [2], decrease_axis=[2]),
    fed_cut("tensor and list", {"StartsTensor": int32(1, -2), "EndsTensorList": [int32(9), int32(-1)]}, [0, 2], on=ALL),
    fed_cut("tensor over list", {"StartsTensor": int32(1), "StartsTensorList": [int32(2)]}, [2], ends=[4]),
    fed_cut("column of bounds", {"StartsTensor": int32(1, 2)[:, None]}, [0, 2], ends=[3, 3]),
    fed_cut("too many bounds", {"StartsTensor": int32(1, 1)}, [2], ends=[4], on="paddle1", refused=True),
    net("negative axis", lambda x: x[..., 1:-1], [CUBE], [floats(1, 2, 5)], on=RECENT),
    net("index syntax", lambda x: x[1:, -1], [floats(3, 4)], [floats(5, 4)], on=RECENT),
    stride("forward", -9, FAR, 2, on=ALL),
    stride("backward", -1, 0, -3, floats(2, 6), on=ALL),
    stride("backward to -1", 3, -1, -1, on=ALL),
    stride("backward past the first", 9, -9, -2, on=ALL),
    stride("crossed", 1, 3, -1, refused=True),
    stride("to one item", 1, 2, 1, floats(3), axis=0, decrease_axis=[0], on=ALL),
    stride("keeps lod", 0, 4, 3, SEQUENCES, axis=2),
    fed_cut("fed steps", {"StridesTensor": int32(-2, 2)}, [2, 0], "strided_slice", starts=[3, 0], ends=[-1, 3], on=ALL),
    fed_cut("step 0", {"StridesTensor": int32(0)}, [2], "strided_slice", starts=[0], ends=[3], refused=True),
    assign("backward", -9, -1, -1),
    assign("nothing", 1, 1, 1),
    assign("dropped axis", 1, 2, 1, {"ValueTensor": floats(1, 1, 3, 1)}, decrease_axes=[1]),
    assign("new axis", 1, 2, 1, {"ValueTensor": floats(3, 1, 4)}, decrease_axes=[1], none_axes=[1]),
    assign("fed step", 0, 2, 1, {"ValueTensor": floats(4), "StepsTensorList": [np.array([2])]}),
    assign("misfit", 0, 2, 1, {"ValueTensor": floats(3)}, on="paddle2", refused=True),
    op("flip", "", {"X": SEQUENCES}, dims=[-1, 1], on="paddle1"),
    op("flip", "", {"X": CUBE}, axis=[-1, 1], on=RECENT),
    op("reverse", "", {"X": SEQUENCES}, axis=[0, -1]),
    op("crop", "whole batch", {"X": SEQUENCES}, shape=[-1, 1, 2], offsets=[0, 1, 2]),
    op("crop", "reference", {"X": MATRIX, "Y": floats(2, 2), "Offsets": int32(1, 3)}, shape=[3, 3]),
    op("crop", "too few offsets", {"X": MATRIX}, shape=[2, 2], offsets=[1], refused=True),
    op("crop_tensor", "the rest", {"X": MATRIX}, shape=[2, -1], offsets=[1, 2], on=ALL),
    op("crop_tensor", "lod", {"X": SEQUENCES}, shape=[3, 1, 2], offsets=[0, 1, 2]),
    op("crop_tensor", "tensor or list", {"X": MATRIX, **BOTH_FORMS}, shape=[-1, -1], offsets=[1, 0]),
    op(
        "crop_tensor", "fed offsets", {"X": ints(3, 4), "OffsetsTensor": [int32(1)] * 2}, shape=[2, 2], offsets=[-1, -1]
    ),
    op("crop_tensor", "overhang", {"X": MATRIX}, shape=[2, 2], offsets=[2, 0], refused=True),
    op("crop_tensor", "negative offset", {"X": MATRIX}, shape=[2, 2], offsets=[-1, 0], on="paddle2", refused=True),
    op("crop_tensor", "size 0", {"X": MATRIX}, shape=[0, 2], offsets=[0, 0], on="paddle2", refused=True),
    op("crop_tensor", "size 0", {"X": MATRIX}, shape=[0, 2], offsets=[0, 0], on="paddle3"),
    op("reshape", "keeps lod", {"X": SEQUENCES}, shape=[0, -1]),
    op("reshape2", "0 after -1", {"X": CUBE}, shape=[-1, 0, 2], on=ALL),
    op("reshape2", "lod of other rows", {"X": SEQUENCES}, shape=[6, 4]),
    op("reshape2", "lod with a fed shape", {"X": SEQUENCES, "Shape": int32(6, 4)}, shape=[3, 8]),
    op("reshape2", "list over tensor", {"X": floats(3), **BOTH_FORMS}, shape=[-1, 1]),
    net("reshape2 xshape", lambda x: reshaped_sizes(x, [3, 8], "XShape"), [CUBE], on="paddle2"),
    op("reshape2", "to a scalar", {"X": floats(1, 1)}, shape=[], on=RECENT),
    net("reshape2 nothing", lambda x: reshaped_sizes(x, [2, -1]), [EMPTY], on="paddle2"),
    net("reshape2 0 past the last axis", reshaped_sizes, [EMPTY, int32(5, 1, 0)], on="paddle2"),
    op("reshape2", "0 as a size", {"X": EMPTY, "Shape": int32(1, 0, 5)}, on="paddle3"),
    op("reshape2", "0 as a size", {"X": EMPTY}, shape=[5, 0], on="paddle2", refused=True),
    *(
        op("reshape2", f"to {shape}", {"X": CUBE, "Shape": int32(*shape)}, shape=[2, 12], refused=True)
        for shape in ([5, 5], [5, -1], [-1, -1], [-2, 12], [0, 0, 0, 0])
    ),
    patches("four paddings", kernels=[3, 2], strides=[2, 3], paddings=[1, 2, 0, 1]),
    patches("overhanging window", kernels=[5, 2], strides=[2, 1]),
    patches("real sizes", [[7, 9], [5, 6]], kernels=[2, 2], paddings=[1, 0, 0, 1], out_stride=[2, 3]),
    patches("real sizes past the image", [[2.7, 3.2], [5, 6]], kernels=[2, 3], strides=[1, 2]),
    patches("flat real sizes", [3, 4, 4, 3], kernels=[3, 3]),
    patches("real size below the window", [[1, 5], [4, 5]], kernels=[2, 2], refused=True),
    patches("large window", kernels=[6, 2], refused=True),
]
