"""Medians and counts, special functions, and other rare operators, as `paddle.jit.save` writes them."""

import numpy as np
import paddle
import paddle.nn.functional as F  # noqa: N812
from cases import exported, floats, ints, op

BOTH = "paddle2 paddle3"
NAN, INF = np.nan, np.inf
X, CUBE, IMAGE, VOLUME = floats(3, 4), floats(2, 3, 4), floats(1, 2, 7, 9), floats(1, 1, 4, 5, 4)
HOLES = np.float32([[1, NAN, 3, -2], [NAN, NAN, NAN, NAN], [2, 7, -1, 0], [NAN, 4, NAN, 5]])
TIES, RUNS = ints(3, 7, low=0, high=3), np.int64([1, 1, 2, 2, 2, 0, 1, 1, 5])
SMALL = np.float32([-7.3, -2.5, -0.01, 1e-3, 0.5, 1, 1.4616, 2, 5.5])
SHIFTS = np.int8([-1, 0, 1, 3, 6, 7, 8, 9])


class Traced(paddle.nn.Layer):
    """Paddle can't read the source of a lambda, so the function is only traced."""

    def __init__(self, function):
        super().__init__()
        self.function = paddle.jit.not_to_static(function)

    def forward(self, x, y=None):
        return self.function(x) if y is None else self.function(x, y)


def call(name, function, *inputs, on="paddle3"):
    return exported(name, lambda: Traced(function), inputs, on=on)


def flat(*groups):
    return [tensor for group in groups for tensor in group]


class Doubling(paddle.autograd.PyLayer):
    @staticmethod
    def forward(context, x, y):
        return x * 2, x + y

    @staticmethod
    def backward(context, first, second):
        return first * 2 + second, second


def doubled(x):
    first, second = Doubling.apply(x, x.exp())
    return first.cpu() * second


def medians(x):
    return [paddle.median(x), paddle.median(x, 0), *paddle.median(x, -1, True, "min")]


def medians_of_numbers(x):
    return [paddle.nanmedian(x), paddle.nanmedian(x, [0, 1], True), *paddle.nanmedian(x, 1, mode="min")]


def extremes(x):
    return flat(paddle.cummax(x, -1), paddle.cummin(x, 0, "int32"))


def consecutive(x):
    return flat(paddle.unique_consecutive(x, True, True), paddle.unique_consecutive(x // 2, True, True, 1, "int32"))


def counts(x, weights):
    return paddle.bincount(x), paddle.bincount(x, weights, 8), paddle.bincount(x, x)


def histograms(x):
    return paddle.histogram(x, 5), paddle.histogram(x, 3, -1, 2), paddle.histogram(x * 0, 4)


def shifts(x, y):
    right = paddle.bitwise_right_shift
    return paddle.bitwise_left_shift(x, y), right(x, y), right(x, y, False)


def smoothed(x):
    return [
        F.interpolate(x, [3, 11], mode="bilinear", antialias=True),
        F.interpolate(x, scale_factor=[0.6, 1.3], mode="bicubic", antialias=True),
        F.interpolate(x[:, :1], scale_factor=1.1, mode="bilinear", antialias=True),
        F.interpolate(x, [1, 4], mode="bicubic", antialias=True, align_corners=True),
        F.interpolate(x, paddle.shape(x)[1:3] // 2, mode="bilinear", antialias=True, data_format="NHWC"),
    ]


def norm_pools(x):
    return [
        F.lp_pool2d(x, 2, 3, 2, 1, ceil_mode=True),
        F.lp_pool2d(x.abs(), 1.5, [2, 3], padding="SAME", data_format="NHWC"),
        F.lp_pool2d(x, INF, 2),
        F.lp_pool2d(x, 1, 3),
    ]


def fractional_pools(x, volume):
    return flat(
        F.fractional_max_pool2d(x, [3, 4], random_u=0.7, return_mask=True),
        F.fractional_max_pool2d(x, [4, 2], [2, 3], random_u=0.3, return_mask=True),
        F.fractional_max_pool3d(volume, 3, random_u=0.5, return_mask=True),
    )


def correlated(x, weights):
    return [
        F.conv2d(x, weights, stride=[2, 1], padding=[1, 0], dilation=[1, 2], groups=2),
        F.conv2d(x.transpose([0, 2, 3, 1]), weights, stride=[2, 3], padding="SAME", groups=2, data_format="NHWC"),
    ]


def constants(x):
    ranges = paddle.logspace(0, 2, 4, 3), paddle.tril_indices(3, 4, -1), paddle.triu_indices(4, 3, 1, "int32")
    return [x + 1, *ranges]


CASES = [
    call("median", medians, CUBE),
    call("median with NaN", lambda x: [paddle.median(x, 1), *paddle.median(x, 1, mode="min")], HOLES),
    call("median of integers", medians, np.int64([[5, -2, 8, 1], [0, 3, -7, 4], [9, 6, 2, -1]])),
    call("nanmedian", medians_of_numbers, HOLES),
    call("mode", lambda x: flat(paddle.mode(x), paddle.mode(x, 0, True)), TIES, on=BOTH),
    exported("running extremes", lambda: extremes, [TIES], [TIES[:1, :1]], on="paddle2"),
    call("running extremes with NaN", extremes, HOLES),
    call("unique_consecutive", consecutive, TIES, on=BOTH),
    call("bincount", counts, RUNS, floats(9), on=BOTH),
    exported("bincount of nothing", lambda: Traced(lambda x: x.bincount(minlength=7)), [RUNS], [RUNS[:0]], on=BOTH),
    op("bincount", "negative", {"X": -RUNS}, on="paddle2", refused=True),
    call("histogram", histograms, X, on=BOTH),
    call("histogram of integers", histograms, TIES * 3 - 1, on="paddle2"),
    call("histogram as a density", lambda x: paddle.histogram(x, 3, -1.5, 1.25, x * x, True), X),
    call("gamma", lambda x: [paddle.lgamma(x), paddle.digamma(x), paddle.lgamma(x * 1e6 + 0.5)], SMALL, on=BOTH),
    call("gamma at poles", lambda x: [paddle.gammaln(x), paddle.digamma(x)], np.float32([0, -0.0, -3, INF, NAN])),
    call("digamma at poles", lambda x: x.digamma(), np.float32([0, -3, INF, NAN]), on="paddle2"),
    call("polygamma", lambda x: [paddle.polygamma(x, 1), paddle.polygamma(x, 2)], np.float32([-2.3, 0.7, 30]), on=BOTH),
    call("bessel", lambda x: [paddle.i0(x), paddle.i1(x), paddle.i0e(x * 4), paddle.i1e(x * 4)], SMALL, on=BOTH),
    call("erfinv", lambda x: x.erfinv(), np.float32([-1, -0.999999, -0.5, 0, 1e-4, 0.9, 1, 1.5]), on=BOTH),
    call(
        "gammaincc",
        lambda a, x: paddle.gammaincc(a, x),
        np.float32([0.1, 1, 3, 3, 90, 90]),
        np.float32([2, 0, 1, 9, 85, 99]),
    ),
    call("shifts", shifts, np.int8([[-128], [-5], [0], [77]]), SHIFTS),
    call("shifts of wide numbers", shifts, np.int64([[-5], [2**62 + 1]]), np.int64([0, 2, 62, 63, 64])),
    call("copysign", lambda x, y: paddle.copysign(x, y), X, np.float32([-0.0, 0, -INF, 2])),
    call("nextafter", lambda x: (paddle.nextafter(x, -x) - x) * 1e7, X, on=BOTH),
    call("renorm", lambda x: paddle.renorm(x, 3.0, 1, 2.4), CUBE, on=BOTH),
    call("reduce_as", lambda x: paddle.reduce_as(x, x[0, :, :1]), CUBE),
    call("shard_index", lambda x: paddle.shard_index(x, 7, 3, 1, -5), RUNS[:, None], on=BOTH),
    call("constants", constants, X, on=BOTH),
    call("range with its end", lambda x: [x + 1, paddle.range(1, 9, 2), paddle.range(1, -1.2, -0.5)], X),
    call("diagonal_scatter", lambda x: paddle.diagonal_scatter(x, x[:, 0, :2].T.T, 1, 2, 1), CUBE, on=BOTH),
    op("fill_diagonal", "wrapped", {"X": floats(7, 3)}, on=BOTH, value=2.0, offset=1, wrap=True),
    op("fill_diagonal", "below", {"X": floats(5, 3)}, on="paddle2", value=2.0, offset=-1),
    op("fill_any", "", {"X": X}, on="paddle2", value=2.5),
    call("fill", lambda x: paddle._C_ops.fill(x, 2.5), X),
    call("embedding with scaled gradient", lambda x, ids: F.embedding(ids, x, 1, scale_grad_by_freq=True), X, TIES),
    exported("antialias", lambda: smoothed, [floats(1, 4, 7, 5)]),
    call("lp_pool", norm_pools, IMAGE),
    call("fractional pooling", fractional_pools, IMAGE, VOLUME),
    call("unpool3d", lambda x: F.max_unpool3d(*F.max_pool3d(x, 2, return_mask=True), 2), VOLUME[:, :, :, :4], on=BOTH),
    call("filter from a slice", lambda x: F.conv2d(x[:1], (x * 2)[:, :, :3, :2]), IMAGE),
    exported("filter of any size", lambda: correlated, [IMAGE, floats(4, 1, 2, 3)], [IMAGE, floats(4, 1, 3, 1)]),
    exported("pylayer and memcpy", lambda: doubled, [X], on="paddle2"),
    op("memcpy_d2h", "", {"X": X}, on="paddle2", dst_place_type=0),
]
