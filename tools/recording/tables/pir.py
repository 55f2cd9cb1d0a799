"""Every operator of PIR that has a form, through Paddle 3's API or its translator of old programs.

The other tables try each operator's meanings. This one tries the names and the order of operands and attributes.
"""

import numpy as np
import paddle
import paddle.nn.functional as F  # noqa: N812
from cases import Lod, Weight, floats, int32, ints
from cases import net as any_net
from cases import op as any_op
from paddle import _C_ops, nn
from paddle.vision import ops as vision


def net(name, build, *inputs):
    return any_net(name, build, inputs, on="paddle3")


def op(type, inputs, outputs="Out", **attributes):
    return any_op(type, "translated", inputs, outputs, on="paddle3", **attributes)


def each(module, names):
    return lambda *inputs: [getattr(module, name)(*inputs) for name in names.split()]


def constant(items, dtype="float32"):
    return paddle.to_tensor(items, dtype)


X, Y, CUBE = floats(3, 4), floats(3, 4, seed=1), floats(2, 3, 4)
FRACTIONS, WHOLE, ROWS = floats(5, low=0.1, high=0.9), ints(2, 3, dtype="int32"), np.array([2, 0, 2])
IMAGE, VOLUME = floats(1, 4, 4, 4), floats(1, 2, 3, 3, 3)
BOXES = np.float32([[0, 0, 3, 3], [1, 0, 3, 2.5], [2, 1, 4, 4]])
SEQUENCES, SCALE = Lod(floats(5, 6), [[0, 2, 5]]), Weight(np.float32([1.5]))
STATE = {"InScale": SCALE, "InAccum": SCALE, "InState": SCALE}

FUNCTIONS = [
    net("trigonometry", each(paddle, "sin cos tan asin acos atan sinh cosh tanh asinh atanh"), FRACTIONS),
    net("powers", each(paddle, "exp expm1 log log1p log2 log10 sqrt rsqrt square reciprocal erf logit"), FRACTIONS),
    net("steps", each(paddle, "abs sign floor ceil round trunc isnan isinf isfinite stanh"), X),
    net("functions of integers", each(paddle, "exp tanh sign bitwise_not sum mean"), WHOLE),
    net("rectifiers", each(F, "relu relu6 elu celu selu gelu silu swish mish softplus softsign log_sigmoid"), X),
    net("gates", each(F, "sigmoid hardsigmoid hardswish hardtanh hardshrink tanhshrink softmax log_softmax swiglu"), X),
    net(
        "activations with attributes",
        lambda x: [
            F.leaky_relu(x, 0.3),
            F.softshrink(x, 0.9),
            F.thresholded_relu(x, 0.5, 2.0),
            F.rrelu(x, 0.2, 0.6, training=False),
            F.prelu(x, x[0]),
            F.maxout(x[..., None, None], 2),
            F.swiglu(x, x + 1),
            F.dropout(x, 0.3, training=False, mode="downscale_in_infer"),
            _C_ops.mish(x, 0.5),
            paddle.acosh(x + 3).pow(1.5),
            paddle.increment(x.sum(), 2.0),
        ],
        X,
    ),
    net("settings", lambda x: [x.clip(-1, 0.5), x.clip(max=x.mean()), paddle.scale(x, x.mean(), 1.0)], X),
    net("arithmetic", each(paddle, "add subtract multiply divide floor_divide remainder maximum minimum atan2"), X, Y),
    net("rarer arithmetic", each(paddle, "fmax fmin heaviside dist dot equal_all isclose allclose"), X, Y),
    net("comparisons", each(paddle, "equal not_equal less_than less_equal greater_than greater_equal"), X, Y),
    net("logic", each(paddle, "logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor"), X > 0, Y > 0),
    net(
        "mixtures",
        lambda x, y: [
            x.abs() ** y,
            paddle.divide(x, y, rounding_mode="trunc"),
            paddle.lerp(x, y, 0.3),
            paddle.add_n([x, y, x]),
            paddle.where(paddle.logical_not(x > 0), x, y),
            paddle.masked_fill(x, y[0] > 0, float("-inf")),
        ],
        X,
        Y,
    ),
    net(
        "products",
        lambda x, cube: [
            paddle.matmul(x, cube, transpose_y=True),
            paddle.bmm(cube, cube.mT),
            paddle.mv(x, x[0]),
            paddle.addmm(x[:, :3], x, x.T, 0.5, 2.0),
            paddle.baddbmm(cube[..., :3], cube, cube.mT, 0.5, 2.0),
            paddle.einsum("ij,bkj->bik", x, cube),
            paddle.inverse(x[:, :3]),
            F.bilinear(x[:, :3], x, cube),
            _C_ops.linear_v2(cube, x, x[:, 0], True),
            _C_ops.fc(x, x.T, x[:, 0], 1, "relu", False),
            _C_ops.matmul_with_flatten(cube, x.T, 2, 1),
        ],
        X,
        CUBE,
    ),
    op("matmul", {"X": X, "Y": Y}, transpose_X=True, alpha=2.0),
    net(
        "reductions",
        lambda x: [
            *each(paddle, "sum mean prod max min amax amin logsumexp cumsum cumprod logcumsumexp argmax argmin")(x, 1),
            *each(paddle, "all any sum")(x > 0, 1),
            x.sum(paddle.shape(x)[:1], "float64", keepdim=True),
        ],
        CUBE,
    ),
    net(
        "norms",
        lambda x: [
            paddle.linalg.norm(x, 3, 1),
            _C_ops.frobenius_norm(x, [1, 2], True, False),
            _C_ops.norm(x, 1, 1e-6, False)[0],
            _C_ops.clip_by_norm(x, 2.0),
            *each(_C_ops, "mean_all l1_norm squared_l2_norm")(x),
        ],
        CUBE,
    ),
    net(
        "ranks",
        lambda x: [
            x.argsort(0),
            paddle.searchsorted(x.sort(), -x),
            *x.topk(2),
            *x.topk(paddle.shape(x)[0]),
            *x.kthvalue(2),
        ],
        X,
    ),
    net("sets", lambda x: [*paddle.unique(x, True, True, True), x.nonzero()], WHOLE),
]

TENSORS = [
    net(
        "new tensors",
        lambda x: [
            paddle.full([paddle.shape(x)[0], 2], x.sum()),
            paddle.full_like(x, x.sum()),
            paddle.ones_like(x, "int32"),
            paddle.empty([0, 2]),
            _C_ops.empty_like(x[:0], paddle.int32, paddle.CPUPlace()),
            paddle.eye(paddle.shape(x)[0], 4),
            paddle.arange(paddle.shape(x)[1]),
            paddle.arange(0, 1, 0.3),
            paddle.arange(x[0, 0], 4.5, dtype="int32"),
            paddle.linspace(0, 1, 4),
            constant([[1, 2**40]], "int64"),
            _C_ops.assign_value([2], paddle.float32, [1.5, 2.0], paddle.CPUPlace()),
            _C_ops.full_batch_size_like(x, [-1, 2], paddle.float32, 2.0, 0, 0, paddle.CPUPlace()),
        ],
        X,
    ),
    net(
        "copies and views",
        lambda x: [
            *each(_C_ops, "assign share_data shape shape64 numel is_empty")(x),
            _C_ops.memcpy(x, 0),
            _C_ops.memcpy_d2h(x, 0),
            _C_ops.full_(x + 1, [2, 3, 4], 5.0, paddle.float32, paddle.CPUPlace()),
            x.reshape([paddle.shape(x)[1], -1]).unsqueeze([0, -1]).squeeze(0).flatten(1).astype("int64"),
            paddle.static.Print(x, first_n=0),
        ],
        CUBE,
    ),
    net(
        "joining and parting",
        lambda x: [
            paddle.concat([x, x.flip(0)], 1),
            paddle.stack([x, x.roll(1, 1)], 1).transpose([2, 0, 1]),
            *x.split([1, -1], 1),
            *x.split(2, 1),
            *x.unbind(),
            *paddle.unstack(x),
            *paddle.meshgrid(x[0], x[:, 0]),
            *paddle.broadcast_tensors([x[0], x[:, :1]]),
            _C_ops.reverse(x, [1]),
        ],
        X,
    ),
    net(
        "growing",
        lambda x: [
            x.expand([2, -1, -1]),
            x[0].expand_as(x),
            x.tile([paddle.shape(x)[0], 1]),
            x.repeat_interleave(2, 1),
            x.repeat_interleave(constant([2, 0, 1], "int64"), 0),
            F.pad(x, [1, 0, 0, 2], value=3.0),
            F.pad(x[None], [1, 2], value=3.0, data_format="NCL"),
        ],
        X,
    ),
    net(
        "diagonals",
        lambda x: [
            x.tril(1),
            x.triu(-1),
            x.diag(1),
            x.diag(-2),
            x[0].diag(1),
            x[0].diag(-2, 7),
            x[None].diagonal(1, 2, 1),
        ],
        X,
    ),
    net(
        "index syntax",
        lambda x, i: [x[1:, -1], x[::-2], x[: paddle.shape(i)[0] - 1], x[i], x[i, i], x[x > 0], x[:, x[0] > 0]],
        X,
        ROWS,
    ),
    net(
        "gathers",
        lambda x, i: [
            x.gather(i, 1),
            x.index_select(i, 1),
            x.index_sample(i[:, None]),
            x.take_along_axis(i[:, None], 1),
            x.masked_select(x > 0),
            paddle.crop(x, [2, -1], [1, 1]),
            F.embedding(i, x, padding_idx=0),
            F.one_hot(i, 4),
        ],
        X,
        ROWS,
    ),
    net(
        "scatters",
        lambda x, i: [
            x.scatter(i, x, overwrite=False),
            x.scatter_nd_add(i[:, None], x),
            x.put_along_axis(i[:, None], 5.0, 1, "mul"),
            x.index_put([i, i], x[0, :3], accumulate=True),
            x.index_put([x > 0], x[0, 0]),
            x.index_add(i, 0, x),
            x.index_add(i, -1, x[:, :3]),
        ],
        X,
        ROWS,
    ),
    op("reshape", {"X": CUBE}, shape=[0, -1]),
    op("lookup_table", {"W": Weight(X), "Ids": ROWS[:, None]}),
]


def convolutions(x, volume):
    layers = [nn.Conv2D(4, 2, 3, padding=1), nn.Conv2D(4, 4, 2, groups=4), nn.Conv2DTranspose(4, 4, 2, groups=4)]
    return [
        *(layer(x) for layer in layers),
        nn.Conv2DTranspose(4, 1, 2, 2)(x, output_size=[9, 9]),
        nn.Conv3D(2, 1, 2)(volume),
        nn.Conv3DTranspose(2, 1, 2)(volume),
        vision.DeformConv2D(4, 1, 1)(x, x[:, :2], x[:, :1]),
    ]


def pools(x, volume):
    pooled, places = F.max_pool2d(x, 2, return_mask=True)
    return [
        F.avg_pool2d(x, 3, 2, 1, exclusive=False),
        F.adaptive_avg_pool2d(x, [3, 1]),
        F.max_unpool2d(pooled, places, 2),
        F.avg_pool3d(volume, 2),
        *F.max_pool3d(volume, 2, return_mask=True),
    ]


def resampling(x, volume):
    return [
        F.interpolate(x[0], [5], mode="linear", data_format="NCW"),
        F.interpolate(x, scale_factor=0.5, data_format="NHWC"),
        F.interpolate(x, [paddle.shape(x)[2] - 1, 2], mode="bilinear"),
        F.interpolate(x, paddle.shape(x)[2:] // 2, mode="bicubic"),
        F.interpolate(volume, [2, 2, 4], mode="trilinear", data_format="NCDHW"),
        F.grid_sample(x, F.affine_grid(x[:, 0, :2, :3], [1, 4, 2, 3])),
    ]


def shuffles(x):
    shuffled = [*each(F, "pixel_shuffle pixel_unshuffle channel_shuffle")(x, 2), _C_ops.shuffle_channel(x, 2)]
    return [
        *shuffled,
        F.temporal_shift(x, 1),
        F.unfold(x, 3),
        _C_ops.im2sequence(x, None, [3, 3], [1, 1], [0] * 4, [1, 1]),
    ]


def normalizations(x, numbers):
    mean, variance, scale, bias = numbers.unbind()
    return [
        F.batch_norm(x, mean, variance, scale, bias, data_format="NHWC"),
        F.layer_norm(x, [4], scale, bias),
        F.group_norm(x, 2, weight=scale, bias=bias, data_format="NHWC"),
        F.instance_norm(x, weight=scale, bias=bias),
        _C_ops.affine_channel(x, scale, bias, "NHWC"),
    ]


def priors(x, boxes):
    return [
        *vision.prior_box(x[..., :1, :2], x, [2.0], [3.0], [2.0]),
        vision.box_coder(boxes, boxes + 1, boxes[:2] + 0.5),
        *vision.yolo_box(x[:, :3].tile([1, 2, 1, 1]), constant([[32, 48]], "int32"), [3, 5], 1, 0.3, 8),
    ]


def regions(x, boxes):
    counts = constant([3], "int32")
    levels, order, level_counts = vision.distribute_fpn_proposals(boxes * 9, 2, 3, 3, 24, rois_num=counts)
    pooled = [vision.roi_align(x, boxes, counts, 2), vision.roi_pool(x, boxes, counts, 2)]
    return [*pooled, vision.psroi_pool(x, boxes, counts, 1), *levels, order, *level_counts]


def suppression(boxes, scores):
    anchors, deltas = boxes.reshape([1, 3, 1, 4]), scores.tile([1, 2, 1])[:, :, None] / 9
    size = constant([[5, 5]])
    return [
        vision.nms(boxes, 0.4),
        *vision.matrix_nms(boxes[None], scores, 0.1, 0.1, -1, -1, return_index=True),
        *_C_ops.multiclass_nms3(boxes[None], scores, None, 0.1, 9, 9, 0.4, True, 1.0, -1),
        *vision.generate_proposals(scores[:, :1, None], deltas, size, anchors, anchors + 1, 3, 1, return_rois_num=True),
    ]


IMAGES = [
    net("convolutions", convolutions, IMAGE, VOLUME),
    net("pools", pools, IMAGE, VOLUME),
    net("resampling", resampling, IMAGE, VOLUME),
    net("shuffles", shuffles, IMAGE),
    net("normalizations", normalizations, IMAGE, floats(4, 4, low=0.5)),
    op("lrn", {"X": IMAGE}, n=3, alpha=0.5),
    net("priors", priors, IMAGE, BOXES),
    net("regions", regions, IMAGE, BOXES),
    net("suppression", suppression, BOXES, floats(1, 2, 3, low=0, high=1)),
    op(
        "anchor_generator",
        {"Input": IMAGE[..., :1, :2]},
        "Anchors Variances",
        anchor_sizes=[4.0],
        aspect_ratios=[2.0],
        variances=[0.1] * 4,
        stride=[2.0, 2.0],
    ),
    op("box_clip", {"Input": Lod(BOXES, [[0, 1, 3]]), "ImInfo": np.float32([[2, 3, 1], [4, 3, 1]])}, "Output"),
    op(
        "collect_fpn_proposals",
        {
            "MultiLevelRois": [BOXES, BOXES + 1],
            "MultiLevelScores": [X[:, :1], Y[:, :1]],
            "MultiLevelRoIsNum": [int32(3), int32(3)],
        },
        "FpnRois RoisNum",
        post_nms_topN=4,
    ),
]

LABELS, LENGTHS = ints(2, 3, low=0, high=3), np.array([3, 2])
STEP = [[0, 1, 3], [0, 1, 2, 3]]
BEAMS = {
    "pre_ids": Lod(ROWS[:, None] + 1, STEP),
    "pre_scores": Lod(X[:, :1], STEP),
    "ids": Lod(ints(3, 4, low=1), STEP),
    "scores": Lod(Y, STEP),
}
SEQUENCE_OPERATORS = [
    net("masks and trees", lambda x: [F.sequence_mask(x[0], 4), F.gather_tree(x[:, None], x[::-1, None])], LABELS),
    net("viterbi", lambda x, tags, lengths: paddle.text.viterbi_decode(x, tags, lengths), CUBE, floats(4, 4), LENGTHS),
    op("crf_decoding", {"Emission": CUBE, "Transition": Weight(floats(6, 4)), "Length": LENGTHS}, "ViterbiPath"),
    op("ctc_align", {"Input": LABELS, "InputLength": LENGTHS[:, None]}, "Output OutputLength"),
    op("gru", {"Input": SEQUENCES, "Weight": Weight(floats(2, 6)), "Bias": Weight(floats(1, 6))}, "Hidden"),
    op("gru_unit", {"Input": floats(3, 6), "HiddenPrev": X[:, :2], "Weight": Weight(floats(2, 6))}, "Hidden"),
    op(
        "lstm",
        {"Input": Lod(X, [[0, 1, 3]]), "Weight": Weight(floats(1, 4)), "Bias": Weight(floats(1, 7))},
        "Hidden Cell",
    ),
    op("lod_reset", {"X": floats(5, 1), "Y": int32(0, 2, 5)}, target_lod=[0, 1, 5]),
    op("select_input", {"X": [X, Y], "Mask": int32(1)}),
    op("beam_search", BEAMS, "selected_ids selected_scores parent_idx", level=0, beam_size=2, end_id=0),
    op("sequence_pool", {"X": SEQUENCES}, pooltype="SQRT"),
    op("row_conv", {"X": CUBE, "Filter": Weight(floats(2, 4))}),
    op("sequence_softmax", {"X": Lod(floats(5, 1), SEQUENCES.lod)}),
    op("sequence_expand", {"X": floats(2, 3), "Y": SEQUENCES}),
    op("sequence_conv", {"X": SEQUENCES, "Filter": Weight(floats(12, 2))}, contextLength=2, contextStart=-1),
    op("match_matrix_tensor", {"X": SEQUENCES, "Y": SEQUENCES, "W": Weight(floats(6, 2, 6))}, dim_t=2),
]

QUANTIZATION = [
    *(
        op(f"fake_{kind}_abs_max", {"X": X}, "Out OutScale", bit_length=4)
        for kind in ("quantize", "quantize_dequantize", "channel_wise_quantize", "channel_wise_quantize_dequantize")
    ),
    op("fake_quantize_moving_average_abs_max", {"X": X, **STATE}, is_test=True),
    op("fake_quantize_dequantize_moving_average_abs_max", {"X": X, **STATE}, is_test=True),
    op("fake_quantize_range_abs_max", {"X": X, "InScale": SCALE}, is_test=True),
    op("moving_average_abs_max_scale", {"X": X}, {"Out": 1}, is_test=True),
    op("fake_dequantize_max_abs", {"X": X, "Scale": SCALE}, max_range=127.0),
    op("fake_channel_wise_dequantize_max_abs", {"X": X, "Scales": [Weight(floats(3))]}, quant_bits=[4]),
    op("dequantize_abs_max", {"X": Weight(ints(2, 3, dtype="int8")), "Scale": floats(1)}, max_range=127.0),
    op("dequantize_log", {"X": Weight(ints(2, 3, dtype="int8")), "Dict": floats(128)}),
    op("lookup_table_dequant", {"W": Weight(X), "Ids": ROWS[:, None]}),
    op("quantize_linear", {"X": X, "Scale": SCALE, "ZeroPoint": SCALE}, "Y", quant_axis=-1),
    # Paddle 3.3 runs the quantiser's kernel for this operator, so only where it does nothing is it an oracle.
    op("dequantize_linear", {"X": X, "Scale": SCALE, "ZeroPoint": SCALE}, "Y", quant_axis=-1, only_observer=True),
]

CASES = FUNCTIONS + TENSORS + IMAGES + SEQUENCE_OPERATORS + QUANTIZATION
