from dataclasses import replace

import numpy as np
import pytest
from graphs import build_graph, check_native, floats, seeds

from oarlock import ops
from oarlock.compiler import PASSES
from oarlock.kernels import winograd

each_rank = pytest.mark.parametrize("axes", [1, 3])


def some(random, axes, low, high):
    return tuple(random.integers(low, high + 1, axes).tolist())


def random_window(random, axes, largest=3):
    steps = some(random, axes, 1, largest), some(random, axes, 1, 2), some(random, axes, 1, 1 + random.integers(2))
    return ops.Window(*steps, some(random, axes, 0, 2), some(random, axes, 0, 2), same=random.random() < 0.2)


def inputs(random, channels, least):
    sizes = (np.add(least, some(random, len(least), 0, 300 if len(least) == 1 else 9)) for _ in range(2))
    return [[floats(random, random.integers(1, 4), channels, *image)] for image in (least, *sizes)]


def check_filter(random, op, shape, channels, outputs, least):
    weights, bias = floats(random, *shape, *op.window.sizes), floats(random, outputs, *[1] * len(least))
    check_native(
        lambda g, x: g.relu(g.add(g.apply(op, x, g.constant(weights)), g.constant(bias))),
        *inputs(random, channels, least),
    )


@each_rank
@pytest.mark.parametrize(("groups", "group", "outputs"), [(1, 1, 7), (1, 18, 35), (3, 5, 7), (19, 1, 1), (5, 2, 2)])
@pytest.mark.parametrize("seed", seeds(1))
def test_convolution(random, axes, groups, group, outputs, seed):
    conv = ops.Conv(random_window(random, axes), groups)
    check_filter(random, conv, (groups * outputs, group), groups * group, groups * outputs, conv.window.extents)


@pytest.mark.parametrize("seed", seeds(4))
def test_wide_depthwise_window(random, seed):
    window, channels = random_window(random, 1, largest=90), int(random.choice([2, 16, 24, 37]))
    padding = (window.extents[0] // 2,), (window.extents[0],)
    window = ops.Window(window.sizes, window.strides, window.dilations, *padding)
    check_filter(random, ops.Conv(window, channels), (channels, 1), channels, channels, (1,))


def test_wide_depthwise_window_on_the_lines_of_an_image(random):
    conv = ops.Conv(ops.Window((1, 21), (1, 1), (1, 1), (0, 10), (0, 10)), 19)
    check_filter(random, conv, (19, 1), 19, 19, (1, 1))


@each_rank
@pytest.mark.parametrize("groups", [1, 18])
def test_levels(random, axes, groups):
    conv = ops.Conv(ops.Window((3,) * axes, *[(1,) * axes] * 4), groups, on_levels=True)
    weights = random.integers(-127, 128, (18, 18 // groups, *conv.window.sizes), np.int8)
    runs = [[(x * 127).astype(np.int8)] for (x,) in inputs(random, 18, (1,) * axes)]
    check_native(lambda g, x: g.apply(conv, x, g.constant(weights)), *runs)


@pytest.mark.parametrize(("taps", "stride", "gap", "padding"), [(3, 1, 1, 1), (2, 2, 3, 2), (1, 1, 1, 0)])
def test_winograd_on_slices(random, taps, stride, gap, padding, monkeypatch):
    monkeypatch.setattr(winograd, "cost_of", lambda *_: 0)
    window = ops.Window((taps, 3, 3), (stride, 1, 1), (gap, 1, 1), (padding, 1, 0), (padding, 1, 2))
    check_filter(random, ops.Conv(window), (16, 17), 17, 16, (1, 1, 1))


@each_rank
@pytest.mark.parametrize(("groups", "group", "outputs"), [(1, 7, 20), (2, 2, 5), (9, 1, 1)])
@pytest.mark.parametrize("seed", seeds(1))
def test_transposed(random, axes, groups, group, outputs, seed):
    window = random_window(random, axes)
    conv = ops.ConvTranspose(window, groups, extra=tuple(int(random.integers(stride)) for stride in window.strides))
    check_filter(random, conv, (groups * group, outputs), groups * group, groups * outputs, (5,) * axes)


@pytest.mark.parametrize("kind", ["max", "mean"])
@pytest.mark.parametrize(("axes", "smallest", "largest"), [(1, 1, 4), (1, 16, 40), (2, 4, 12), (3, 1, 2), (3, 3, 4)])
@pytest.mark.parametrize("seed", seeds(2))
def test_pool(random, kind, axes, smallest, largest, seed):
    sizes, strides = some(random, axes, smallest, largest), some(random, axes, 1, 1 + 2 * (seed % 2))
    padding = some(random, axes, 0, 5), some(random, axes, 0, 5)
    window = ops.Window(sizes, strides, (1,) * axes, *padding, rounding=random.choice(list(ops.Rounding)))
    pool = ops.Pool(kind, window, random.choice(list(ops.Divisor)))
    runs = [run for channels in (1, 3, 43) for run in inputs(random, channels, sizes)]
    runs[-1][0].flat[[0, 99, -1]] = np.nan, np.inf, -np.inf
    last = replace(pool, layout=ops.Layout.CHANNELS_LAST)
    check_native(lambda g, x: [g.apply(pool, x), g.apply(last, g.transpose(x, [0, *range(2, axes + 2), 1]))], *runs)


@pytest.mark.parametrize("counts", [(1,), (5,), (1, 1, 1), (3, 1, 4)])
def test_adaptive_pool(random, counts):
    check_native(lambda g, x: g.apply(ops.AdaptivePool("mean", counts), x), *inputs(random, 11, (1,) * len(counts)))


@each_rank
@pytest.mark.parametrize("method", ["nearest", "linear"])
def test_resize(random, axes, method):
    resize = ops.Resize(method, random.choice(list(ops.Alignment)), axes)
    runs = [[x, random.integers(1, 12, axes)] for (x,) in inputs(random, 13, (1,) * axes)]
    check_native(lambda g, x, size: g.relu(g.apply(resize, x, g.reshape(size, [axes]))), *runs, numpy_ops=ops.View)


@pytest.mark.parametrize("mode", ["reflect", "edge", "wrap"])
@pytest.mark.parametrize(("rank", "dtype"), [(1, "int64"), (3, "float32"), (5, "int8")])
def test_padding_with_own_items(random, mode, rank, dtype):
    widths = some(random, rank, 0, 3), some(random, rank, 0, 3)
    least = np.maximum(*widths) + 1 if mode == "reflect" else np.ones(rank, int)
    runs = [[(floats(random, *least + more) * 100).astype(dtype)] for more in (0, 1, np.eye(rank, dtype=int)[-1] * 37)]
    check_native(lambda g, x: g.apply(ops.Pad(mode), x, *map(g.integers, widths), g.number(0, x.type.dtype)), *runs)


def test_nothing_is_left_between_layers_as_paddle_spells_them(random):
    def layers(g, x):
        for _ in range(3):
            conv = ops.Conv(ops.Window((1, 3), (1, 1), (1, 1), (0, 1), (0, 1)))
            y = g.apply(conv, g.unsqueeze(x, -2), g.unsqueeze(g.constant(floats(random, 8, 8, 3)), -2))
            y = g.apply(ops.Squeeze((-2,), strict=False), g.add(y, g.constant(floats(random, 8, 1, 1))))
            x = g.relu(g.apply(ops.BatchNorm(1e-3), y, *(g.constant(floats(random, 8) + 2) for _ in range(4))))
        return x

    graph = build_graph(layers, [floats(random, 1, 8, 9)])
    for rewrite in PASSES:
        graph = rewrite(graph)
    assert [type(node.op) for node in graph.nodes] == [ops.Transpose, *[ops.Fused] * 3, ops.Transpose]
