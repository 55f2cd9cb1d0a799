"""Convolution, pooling, resizing and warping."""

import numpy as np
from cases import Lod, Weight, floats, int32, ints, net, op

EVERY, LATER = "paddle1 paddle2 paddle3", "paddle2 paddle3"
IMAGE, LAST, VOLUME, LINE = floats(2, 2, 5, 4), floats(1, 5, 4, 2), floats(1, 2, 3, 4, 3), floats(1, 2, 5)
FILTER, FILTER_3D, DEPTHWISE = Weight(floats(2, 2, 3, 2)), Weight(floats(2, 1, 2, 2, 1)), Weight(floats(2, 1, 2, 3))
TIES = np.round(floats(1, 2, 5, 4))
GRID = floats(2, 3, 4, 2, low=-3, high=3)
HALVES = np.round(floats(2, 3, 4, 2) * 4) / 4


def conv(type, name, x=IMAGE, weights=FILTER, **attributes):
    return op(type, name, {"Input": x, "Filter": weights}, "Output", **attributes)


def deformable(type, name, maps, weights=FILTER, **attributes):
    maps = {slot: Weight(items) for slot, items in maps.items()}
    return op(type, name, {"Input": IMAGE, "Filter": weights, **maps}, "Output", im2col_step=1, **attributes)


def pool(name, kind, ksize, x=IMAGE, **attributes):
    return op(f"pool{x.ndim - 2}d", name, {"X": x}, pooling_type=kind, ksize=ksize, **attributes)


def unpool(name, indices, **attributes):
    inputs = {"X": floats(1, 2, 1, 2), "Indices": Weight(int32(*indices).reshape(1, 2, 1, 2))}
    return op("unpool", name, inputs, ksize=[2, 2], strides=[2, 2], unpooling_type="max", **attributes)


def interp(type, name, x=IMAGE, tensors=(), **attributes):
    attributes = {"align_corners": False, "on": "paddle2" if type.endswith("_v2") else "paddle1", **attributes}
    return op(type, name, {"X": x, **dict(tensors)}, interp_method=type.split("_")[0], **attributes)


def sample(name, x=IMAGE, grid=GRID, on="paddle2", **attributes):
    return op("grid_sampler", name, {"X": x, "Grid": Weight(grid)}, "Output", on=on, **attributes)


def pool_to_fed_size(x, size, layout="NCHW"):
    import paddle

    return paddle.nn.functional.adaptive_avg_pool2d(x, [size[0], size[1]], layout)


def transpose_to_fed_size(x, weights, size):
    import paddle

    return paddle.nn.functional.conv2d_transpose(x, weights, stride=[3, 2], output_size=size)


CONVOLUTIONS = [
    conv("conv2d", "uneven padding", paddings=[0, 2, 1, 0], dilations=[1, 2], on=EVERY),
    conv("conv2d", "same resets dilation", LAST, padding_algorithm="SAME", dilations=[2, 2], data_format="NHWC"),
    conv("conv2d", "valid", padding_algorithm="VALID", paddings=[1, 1], strides=[2, 1]),
    conv("conv2d", "image under the window", floats(1, 2, 2, 2), strides=[2, 2], paddings=[0, 1], on="paddle2"),
    conv("conv2d", "fed filter", weights=FILTER.data),
    conv("conv2d", "lod", Lod(IMAGE, [[0, 2]])),
    conv("conv2d", "float64", IMAGE.astype("float64"), Weight(FILTER.data.astype("float64")), on="paddle2"),
    conv("conv2d", "wrong channels", floats(1, 3, 4, 4), on="paddle3", refused=True),
    conv("depthwise_conv2d", "multiplier", weights=Weight(floats(4, 1, 2, 2)), groups=2, strides=[2, 2]),
    conv("conv3d", "groups", VOLUME, FILTER_3D, groups=2, paddings=[1, 0, 0, 1, 1, 1], strides=[2, 1, 2], on=EVERY),
    conv("conv2d_transpose", "output size", strides=[2, 3], output_size=[12, 12]),
    conv("conv2d_transpose", "output padding", strides=[2, 2], paddings=[1, 0], output_padding=[1, 0], on=LATER),
    conv("conv2d_transpose", "same", LAST, strides=[2, 2], padding_algorithm="SAME", data_format="NHWC"),
    conv("depthwise_conv2d_transpose", "dilated", weights=DEPTHWISE, groups=2, dilations=[2, 1], on="paddle2"),
    conv("conv3d_transpose", "strided", VOLUME, FILTER_3D, strides=[1, 2, 2], paddings=[1, 0, 0]),
    net(
        "conv2d_transpose fed size",
        transpose_to_fed_size,
        [LAST[..., :1, :], floats(5, 1, 2, 2), int32(3, 5)],
        on=LATER,
    ),
    deformable("deformable_conv", "plain", {"Offset": floats(2, 12, 3, 3), "Mask": floats(2, 6, 3, 3)}, on=EVERY),
    deformable(
        "deformable_conv",
        "groups",
        {"Offset": floats(2, 24, 3, 2), "Mask": floats(2, 12, 3, 2)},
        DEPTHWISE,
        groups=2,
        deformable_groups=2,
        strides=[2, 1],
        paddings=[1, 1],
        dilations=[1, 2],
    ),
    deformable("deformable_conv_v1", "far offsets", {"Offset": floats(2, 12, 3, 3) ** 5}),
    deformable("deformable_conv_v1", "wrong offsets", {"Offset": floats(2, 12, 3, 1)}, on="paddle3", refused=True),
]

POOLINGS = [
    pool("max ceil", "max", [2, 3], strides=[2, 2], ceil_mode=True, on=EVERY),
    pool("exclusive", "avg", [3, 3], paddings=[1, 1], strides=[2, 2]),
    pool("inclusive", "avg", [3, 3], paddings=[1, 1], strides=[2, 2], ceil_mode=True, exclusive=False, on=EVERY),
    pool("same", "avg", [2, 3], LAST, strides=[2, 2], padding_algorithm="SAME", data_format="NHWC"),
    pool("image under the window", "avg", [6, 2], strides=[2, 2]),
    pool("global", "max", [2, 2], paddings=[1, 1], global_pooling=True),
    pool("adaptive", "avg", [3, 6], adaptive=True),
    pool("adaptive max", "max", [2, 3], strides=[2, 1], paddings=[1, 0], adaptive=True, on=EVERY),
    pool("image too small", "max", [7, 2], refused=True),
    pool("uneven padding", "avg", [2, 2, 3], VOLUME, paddings=[0, 1, 1, 0, 1, 1], exclusive=False),
    pool("global", "avg", [1, 1, 1], VOLUME, global_pooling=True, data_format="NDHWC"),
    pool("windows off the image", "avg", [1, 1, 1], VOLUME, strides=[3, 5, 1], ceil_mode=True, on="paddle2"),
    net("pool2d fed size", pool_to_fed_size, [IMAGE, int32(3, 6)], [IMAGE, int32(2, 1)], on=LATER),
    net("pool2d fed size nhwc", lambda x, size: pool_to_fed_size(x, size, "NHWC"), [LAST, int32(2, 3)], on="paddle3"),
    op("max_pool2d_with_index", "ties", {"X": TIES}, "Out Mask", ksize=[3, 2], strides=[2, 1], paddings=[1, 1]),
    op("max_pool2d_with_index", "adaptive", {"X": TIES}, "Out Mask", ksize=[2, 3], adaptive=True),
    op("max_pool3d_with_index", "global", {"X": VOLUME}, "Out Mask", ksize=[1, 1, 1], global_pooling=True),
    unpool("implied size", [7, 0, 2, 5], on="paddle1"),
    unpool("stated size", [7, 0, 2, 14], output_size=[3, 5], on=LATER),
]

RESIZES = [
    interp("nearest_interp", "scale", scale=1.7),
    interp("nearest_interp", "corners", out_h=9, out_w=3, align_corners=True),
    interp("nearest_interp_v2", "scale", scale=[1.7, 0.8], on=LATER),
    interp("nearest_interp_v2", "integers", ints(1, 1, 2, 3) + 2**60, out_h=3, out_w=4),
    interp("nearest_interp_v2", "volume", VOLUME, scale=[2.0, 0.5, 1.5]),
    interp("nearest_interp_v2", "to nothing", scale=[0.1, 1.0], refused=True),
    interp("linear_interp", "half pixel", LINE, out_w=8, align_mode=0, on="paddle2"),
    interp("linear_interp_v2", "to one pixel", LINE, out_w=1, align_mode=0, on=LATER),
    interp("bilinear_interp", "size beats scale", Lod(IMAGE, [[0, 2]]), {"OutSize": int32(3, 7)}, scale=2.0),
    interp("bilinear_interp", "bytes", ints(1, 1, 3, 3, low=0, high=256, dtype="uint8"), scale=2.0),
    interp("bilinear_interp_v2", "size beside scale", tensors={"OutSize": int32(6, 5)}, scale=[1.7, 1.5]),
    interp("bilinear_interp_v2", "size list", LAST, {"SizeTensor": [int32(3), int32(6)]}, data_layout="NHWC"),
    interp("bilinear_interp_v2", "scale tensor", tensors={"Scale": np.float32([1.3])}, align_mode=0),
    interp("bilinear_interp_v2", "to one row", out_h=1, out_w=3, align_mode=0, on=LATER),
    interp("bicubic_interp", "corners", out_h=7, out_w=3, align_corners=True),
    interp("bicubic_interp_v2", "scale", scale=[0.7, 1.6], on=LATER),
    interp("trilinear_interp", "corners", VOLUME, out_d=2, out_h=5, out_w=4, align_corners=True),
    interp("trilinear_interp_v2", "to one plane", VOLUME, out_d=1, out_h=5, out_w=2, align_mode=0, on=LATER),
]

WARPS = [
    sample("default", grid=floats(2, 5, 4, 2), on="paddle1"),
    sample("zeros", align_corners=False, on=LATER),
    sample("border", padding_mode="border"),
    sample("reflection", padding_mode="reflection", align_corners=False),
    sample("reflection of one row", IMAGE[:, :, :1].copy(), padding_mode="reflection"),
    sample("nearest halves", grid=HALVES, mode="nearest", align_corners=False, on=LATER),
    sample("volume", VOLUME, floats(1, 2, 2, 3, 3, low=-1.2, high=1.2), on=LATER),
    sample("wrong batch", grid=GRID[:1], refused=True),
    op("affine_grid", "attribute", {"Theta": floats(2, 2, 3)}, "Output", output_shape=[2, 1, 3, 4]),
    op("affine_grid", "fed shape", {"Theta": floats(1, 2, 3), "OutputShape": int32(1, 1, 2, 3)}, "Output"),
    op(
        "affine_grid",
        "volume",
        {"Theta": floats(1, 3, 4), "OutputShape": int32(1, 1, 2, 1, 3)},
        "Output",
        align_corners=False,
        on="paddle2",
    ),
    op("polygon_box_transform", "", {"Input": floats(2, 4, 2, 3)}, "Output"),
]

CASES = CONVOLUTIONS + POOLINGS + RESIZES + WARPS
