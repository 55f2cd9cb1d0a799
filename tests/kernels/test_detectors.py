import numpy as np
import pytest
from graphs import build_graph, check_native, floats, seeds

from oarlock import ops
from oarlock.ir import ShapeError
from oarlock.jit import choose_target
from oarlock.runtime.native import NativeBackend

WILD = np.float32([np.nan, np.inf, -np.inf, 1e30, -1e30, 3e5, -0.0])


def pick(random, *choices):
    return choices[random.integers(len(choices))]


def boxes(random, *shape):
    """On a grid, so that some are equal, touch or have no area. A few are inside out, and a few wild."""
    near = random.integers(-6, 40, (*shape, 2))
    tame = np.concatenate([near, near + random.integers(-1, 24, (*shape, 2))], -1).astype(np.float32) / 2
    return np.where(random.random(tame.shape) < 0.01, random.choice(WILD, tame.shape), tame)


def suppressor(random):
    return ops.Suppress(
        threshold=pick(random, 0.0, 0.3, 0.5, 0.8),
        inclusive=pick(random, False, True),
        shrink=pick(random, 1.0, 0.95),
        limit=pick(random, None, None, 0, 5, 40),
        needs_area=pick(random, False, True),
    )


@pytest.mark.parametrize("seed", seeds(8))
def test_roi_align(random, seed):
    bins = tuple(random.integers(1, 8, 2).tolist())
    align = ops.RoiAlign(bins, pick(random, 1.0, 0.25, 0.7), pick(random, None, 1, 2, 3), pick(random, False, True))
    runs = []
    for count in (0, 1, 9, 30):
        x = floats(random, random.integers(1, 4), random.integers(1, 150), *random.integers(1, 14, 2))
        runs.append([x, boxes(random, count), random.integers(0, len(x), count)])
    runs.append([x, random.choice(WILD, (12, 4)), np.zeros(12, np.int64)])
    check_native(lambda g, *operands: g.apply(align, *operands), *runs)


@pytest.mark.parametrize("number", [-1, 2, 2**40])
def test_roi_align_refuses_a_region_of_no_image(random, number):
    x, regions = floats(random, 2, 3, 4, 4), boxes(random, 2)
    graph = build_graph(lambda g, *operands: g.apply(ops.RoiAlign((2, 2), 1.0), *operands), [x, regions, np.arange(2)])
    run = NativeBackend(choose_target(), 1).prepare(graph)
    run([x, regions, np.arange(2)])
    with pytest.raises(ShapeError, match=f"belongs to image {number}"):
        run([x, regions, np.array([0, number])])


@pytest.mark.parametrize("seed", seeds(8))
def test_suppress(random, seed):
    suppress = suppressor(random)
    runs = [[boxes(random, n), np.sort([0, *random.integers(0, n + 1, 3), n])] for n in (0, 1, 37, 300)]
    check_native(lambda g, *operands: g.apply(suppress, *operands), *runs)


@pytest.mark.parametrize("seed", seeds(12))
def test_detect(random, seed):
    detect = ops.Detect(suppressor(random), pick(random, -0.6, 0.0, 0.9), pick(random, None, None, 3, 60), seed % 3 - 1)
    runs = []
    for images, classes, size in ((1, 1, 1), (2, 3, 0), (0, 2, 5), (1, 0, 5), (2, 4, 35), (3, 2, 210)):
        scores = np.round(floats(random, images, classes, size), pick(random, 1, 4))
        scores[random.random(scores.shape) < 0.02] = pick(random, np.nan, np.inf, -np.inf)
        runs.append([scores, boxes(random, images, size)])
    check_native(lambda g, *operands: g.apply_all(detect, *operands), *runs)


@pytest.mark.parametrize("inclusive", [True, False])
@pytest.mark.parametrize("sigma", [None, 2.0])
def test_decay(random, sigma, inclusive):
    def run(counts, grain):
        near, sides = (np.round(random.uniform(0, 6, (sum(counts), 2)) / grain) * grain for _ in range(2))
        return [np.hstack([near, near + sides]).astype(np.float32), np.cumsum([0, *counts])]

    # On a coarse grid, boxes repeat, touch and lack area.
    runs = [run(counts, grain) for counts in ([1], [0, 5, 0, 70], [33, 150]) for grain in (0.001, 2)]
    check_native(lambda g, *operands: g.apply(ops.Decay(inclusive, sigma), *operands), *runs)
