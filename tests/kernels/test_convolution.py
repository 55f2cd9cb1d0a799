import numpy as np
import pytest
from graphs import build_graph, check_native, floats, natively, seeds
from recordings import assert_same

from oarlock import ops
from oarlock.kernels import winograd
from oarlock.reference import interpret


def pairs(random, low, high):
    return tuple(random.integers(low, high + 1, 2).tolist())


def random_window(random, largest=4):
    sizes, strides, dilations = pairs(random, 1, largest), pairs(random, 1, 3), pairs(random, 1, 1 + random.integers(2))
    return ops.Window(sizes, strides, dilations, pairs(random, 0, 3), pairs(random, 0, 3), same=random.random() < 0.2)


def images(random, channels, least=(1, 1), count=3):
    return [
        [floats(random, random.integers(1, 4), channels, *np.add(least, pairs(random, 0, 22)))] for _ in range(count)
    ]


def with_epilogue(random, op, weights, channels):
    bias = floats(random, channels, 1, 1)
    return lambda g, x: g.relu(g.add(g.apply(op, x, g.constant(weights)), g.constant(bias)))


@pytest.mark.parametrize("seed", seeds(8))
def test_dense_and_grouped(random, seed):
    window, groups = random_window(random), int(random.choice([1, 1, 2, 3]))
    inputs, outputs = random.choice([1, 3, 5, 18]), groups * random.choice([1, 7, 16, 35, 72])
    build = with_epilogue(random, ops.Conv(window, groups), floats(random, outputs, inputs, *window.sizes), outputs)
    check_native(build, *images(random, inputs * groups, window.extents))


@pytest.mark.parametrize("seed", seeds(3))
def test_pointwise_with_a_residual(random, seed):
    window, channels = ops.Window((1, 1), (1, 1), (1, 1), (0, 0), (0, 0)), random.choice([5, 48, 67, 300])
    weights = floats(random, channels, channels, 1, 1)
    check_native(lambda g, x: g.add(g.apply(ops.Conv(window), x, g.constant(weights)), x), *images(random, channels))


@pytest.mark.parametrize("seed", seeds(8))
def test_depthwise(random, seed):
    window, channels = random_window(random, largest=5), int(random.choice([2, 16, 19, 40]))
    build = with_epilogue(random, ops.Conv(window, channels), floats(random, channels, 1, *window.sizes), channels)
    check_native(build, *images(random, channels, window.extents))


@pytest.mark.parametrize("group", [2, 4, 8])
def test_narrow_groups(random, group):
    window, groups = random_window(random, largest=3), int(random.choice([3, 5, 8]))
    weights = floats(random, groups * group, group, *window.sizes)
    build = with_epilogue(random, ops.Conv(window, groups), weights, groups * group)
    check_native(build, *images(random, groups * group, window.extents))


@pytest.mark.parametrize("groups", [1, 6])
def test_window_that_overhangs_a_small_image(random, groups):
    conv = ops.Conv(ops.Window((3, 3), (2, 2), (1, 1), (0, 0), (0, 0)), groups)
    build = with_epilogue(random, conv, floats(random, 6, 6 // groups, 3, 3), 6)
    check_native(build, [floats(random, 1, 6, 2, 2)], [floats(random, 2, 6, 2, 31)])


@pytest.mark.parametrize("seed", seeds(6))
def test_winograd(random, seed, monkeypatch):
    monkeypatch.setattr(winograd, "cost_of", lambda *_: 0)
    monkeypatch.setattr(winograd, "patch_sizes", lambda *_: [6 if seed % 4 else 4])
    sizes, dilations = (pairs(random, 3, 5), pairs(random, 1, 3)) if seed % 2 else ((3, 3), (1, 1))
    window = ops.Window(sizes, (1, 1), dilations, pairs(random, 0, 4), pairs(random, 0, 4))
    inputs, outputs = random.choice([16, 21, 32]), random.choice([16, 27, 80])
    build = with_epilogue(random, ops.Conv(window), floats(random, outputs, inputs, *sizes), outputs)
    check_native(build, *images(random, inputs, window.extents))


@pytest.mark.parametrize("scale", [1, 1e-4])
@pytest.mark.parametrize(
    "op",
    [
        ops.Conv(ops.Window((3, 3), (1, 1), (1, 1), (1, 1), (1, 1))),
        ops.Conv(ops.Window((5, 3), (1, 1), (2, 1), (0, 3), (4, 1))),
        ops.ConvTranspose(ops.Window((1, 2), (2, 3), (1, 1), (0, 0), (0, 0))),
    ],
    ids=["winograd", "dilated", "transposed with gaps"],
)
def test_an_outlier_changes_nothing_outside_its_window(random, op, scale, monkeypatch):
    monkeypatch.setattr(winograd, "cost_of", lambda *_: 0)
    plain = floats(random, 2, 21, 23, 30) * np.float32(scale)
    graph = build_graph(lambda g, x: g.apply(op, x, g.constant(floats(random, 21, 21, *op.window.sizes) / 4)), [plain])
    native, reference = natively(graph, threads=2), interpret(graph)
    for outlier in [30, 100, 300, 1000, 65535, -3.4e38, np.inf, np.nan]:
        x = plain.copy()
        x[0, 3, ::9, ::7] = x[1, :, 1::11, 2::13] = outlier * scale
        (got,), (want,) = native([x]), reference([x])
        untouched = want == reference([plain])[0]
        assert untouched.mean() > 0.5
        assert_same(got[untouched] / scale, want[untouched] / scale)
        if abs(outlier) != 3.4e38:  # Whether a sum overflows depends on its order.
            assert_same(got, want)


@pytest.mark.parametrize("outputs", [1, 3, 24])
def test_transposed_with_windows_side_by_side(random, outputs):
    sizes = pairs(random, 2, 3)
    conv = ops.ConvTranspose(ops.Window(sizes, sizes, (1, 1), (0, 0), (0, 0)))
    check_native(with_epilogue(random, conv, floats(random, 5, outputs, *sizes), outputs), *images(random, 5))


@pytest.mark.parametrize("seed", seeds(6))
def test_transposed(random, seed):
    window, groups = random_window(random), int(random.choice([1, 2, 9]))
    inputs, outputs = (1, 1) if groups == 9 else (random.choice([2, 7]), random.choice([1, 5, 20]))
    conv = ops.ConvTranspose(window, groups, extra=tuple(int(random.integers(stride)) for stride in window.strides))
    build = with_epilogue(random, conv, floats(random, inputs * groups, outputs, *window.sizes), outputs * groups)
    check_native(build, *images(random, inputs * groups, (7, 7)))
