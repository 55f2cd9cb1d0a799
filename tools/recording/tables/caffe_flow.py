"""FlowNet's layers, OpenCV's broadcasting, and FaceBoxes' priors."""

import numpy as np
from cases import caffe, floats, layer

PAIRS = [[floats(2, 3, 7, 9), floats(2, 3, 7, 9, seed=1)], [floats(1, 10, 12, 8), floats(1, 10, 12, 8, seed=1)]]
IMAGES = [[floats(2, 3, 6, 8)], [floats(1, 3, 11, 5)]]
LEVELS = [[floats(1, 2, 3, 9), floats(1, 3, 6, 4), floats(1, 1, 5, 7)]]
MAPS = [[floats(1, 1, *cells), np.zeros((1, 1, 32 * cells[0], 32 * cells[1]), "f4")] for cells in [(3, 4), (2, 5)]]
PRIORS = "step: 32 variance: [0.1, 0.1, 0.2, 0.2]"


def opencv(type: str, settings: str, runs: list, name: str = "", like: str = ""):
    block = {"DataAugmentation": "augmentation", "FlowWarp": "flow_warp"}.get(type, type.lower())
    parameters = settings and f"{block}_param {{ {settings} }}"
    net = layer(type, parameters, " ".join("xyz"[: len(runs[0])]))
    return caffe(f"{type} {name or settings}".strip(), net, *runs, on="opencv", like=like)


def dense_priors(name: str, settings: str, *boxes: tuple):
    """OpenCV has no densities. It takes each box's width and height, and its shifts from the cell's centre."""
    same = ""
    each = [(width, height, x, y) for width, height, shifts in boxes for y in shifts for x in shifts]
    for index, (width, height, x, y) in enumerate(each):
        box = f"width: {width} height: {height} offset_w: {0.5 + x / 32} offset_h: {0.5 + y / 32} clip: true"
        same += layer("PriorBox", f"prior_box_param {{ {box} {PRIORS} }}", "x y", f"p{index}")
        same += layer("Reshape", "reshape_param { shape { dim: [1, 2, -1, 4] } }", f"p{index}", f"c{index}")
    same += layer("Concat", "concat_param { axis: 3 }", " ".join(f"c{index}" for index in range(len(each))), "all")
    same += layer("Reshape", "reshape_param { shape { dim: [1, 2, -1] } }", "all")
    net = layer("PriorBox", f"prior_box_param {{ {settings} {PRIORS} }}", "x y")
    return caffe(f"PriorBox {name}", net, *MAPS, on="opencv", like=same)


CASES = [
    opencv("Correlation", "pad: 2 kernel_size: 1 max_displacement: 2", PAIRS),
    opencv("Correlation", "pad: 3 kernel_size: 3 max_displacement: 3 stride_1: 2 stride_2: 2", PAIRS),
    opencv("Correlation", "kernel_size: 3 max_displacement: 0", PAIRS),
    opencv("FlowWarp", "", [[x, floats(len(x), 2, *x.shape[2:], low=-3, high=3)] for (x,) in IMAGES]),
    opencv("Resample", "width: 13 height: 4 type: LINEAR antialias: true", IMAGES),
    opencv("Resample", "width: 13 height: 4 type: NEAREST", IMAGES),
    opencv("Resample", "factor: 4 type: NEAREST antialias: false", IMAGES),
    opencv("Resample", "factor: 1.5 type: NEAREST", IMAGES),
    opencv("Resample", "factor: 1 type: LINEAR", [LEVELS[0][:2]]),
    opencv("Accum", "", LEVELS),
    opencv("Accum", "have_reference: true", LEVELS),
    opencv("Accum", "top_height: 8 top_width: 12", LEVELS),
    opencv("Accum", "top_height: 8 top_width: 9", LEVELS),
    opencv("Accum", "size_divisible_by: 4", LEVELS),
    opencv(
        "ChannelNorm",
        "",
        IMAGES,
        like=layer("Power", "power_param { power: 2 }", "x", "squares")
        + layer("Slice", "", "squares", "a b c")
        + layer("Eltwise", "", "a b c", "sum")
        + layer("Power", "power_param { power: 0.5 }", "sum"),
    ),
    # OpenCV only runs this one with a caffemodel, whose blobs it then doesn't use.
    opencv(
        "DataAugmentation",
        "recompute_mean: 1000 mean_per_pixel: false",
        IMAGES,
        like=layer("MVN", "mvn_param { normalize_variance: false }"),
    ),
    opencv("Eltwise", "operation: PROD", [[x, floats(len(x), 3, 1, 1)] for (x,) in IMAGES], "by one pixel"),
    opencv("Eltwise", "operation: MAX", [[floats(2, 3, 1, 1), *IMAGES[0]]], "of one pixel first"),
    opencv(
        "Eltwise", "coeff: [2, -1, 0.5]", [[PAIRS[0][0], floats(2, 3, 1, 1), PAIRS[0][1]]], "with one pixel between"
    ),
    dense_priors(
        "of FaceBoxes",
        "fixed_size: [32, 64, 128] density: [4, 2, 1]",
        (32, 32, [-12, -4, 4, 12]),
        (64, 64, [-16, 16]),
        (128, 128, [0]),
    ),
    dense_priors(
        "with a fixed ratio and a plain size",
        "fixed_size: 20 density: 3 fixed_ratio: 4 min_size: 50 clip: true",
        (40, 10, [-7, -1, 5]),
        (50, 50, [0]),
    ),
]
