import numpy as np
import pytest
from graphs import build_graph, check_native, floats, natively, seeds

from oarlock import ops
from oarlock.ir import ShapeError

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


@pytest.mark.parametrize("kind", ["max", "position_mean"])
@pytest.mark.parametrize("seed", seeds(3))
def test_roi_pool(random, kind, seed):
    pool = ops.RoiPool(tuple(random.integers(1, 8, 2).tolist()), pick(random, 1.0, 0.25, 0.7), kind)
    runs = []
    for count in (0, 1, 9, 30):
        channels = random.integers(1, 40) if kind == "max" else random.integers(1, 4) * np.prod(pool.bins)
        x = floats(random, random.integers(1, 4), channels, *random.integers(1, 14, 2))
        runs.append([x, boxes(random, count), random.integers(0, len(x), count)])
    runs.append([x, random.choice(WILD, (12, 4)), np.zeros(12, np.int64)])
    check_native(lambda g, *operands: g.apply(pool, *operands), *runs)


@pytest.mark.parametrize("cut", [ops.RoiAlign((2, 2), 1.0), ops.RoiPool((2, 2), 1.0)])
@pytest.mark.parametrize("number", [-1, 2, 2**40])
def test_a_region_of_no_image_is_refused(random, cut, number):
    x, regions = floats(random, 2, 3, 4, 4), boxes(random, 2)
    graph = build_graph(lambda g, *operands: g.apply(cut, *operands), [x, regions, np.arange(2)])
    run = natively(graph, threads=1)
    run([x, regions, np.arange(2)])
    with pytest.raises(ShapeError, match=f"belongs to image {number}"):
        run([x, regions, np.array([0, number])])


@pytest.mark.parametrize("seed", seeds(8))
def test_suppress(random, seed):
    suppress = suppressor(random)
    runs = [[boxes(random, n), np.sort([0, *random.integers(0, n + 1, 3), n])] for n in (0, 1, 37, 300)]
    check_native(lambda g, boxes, offsets: g.apply(suppress, g.apply(ops.ExpectSize(1, 4), boxes), offsets), *runs)


@pytest.mark.parametrize("seed", seeds(12))
def test_detect(random, seed):
    detect = ops.Detect(suppressor(random), pick(random, -0.6, 0.0, 0.9), pick(random, None, None, 3, 60), seed % 3 - 1)
    runs = []
    for images, classes, size in ((1, 1, 1), (2, 3, 0), (0, 2, 5), (1, 0, 5), (2, 4, 35), (3, 2, 210)):
        scores = np.round(floats(random, images, classes, size), pick(random, 1, 4))
        scores[random.random(scores.shape) < 0.02] = pick(random, np.nan, np.inf, -np.inf)
        runs.append([scores, boxes(random, images, size)])

    def build(g, scores, boxes):
        rows, numbers, offsets = g.apply_all(detect, scores, g.apply(ops.ExpectSize(2, 4), boxes))
        trimmed = g.apply_all(ops.TrimRows(marks_empty=seed % 2 == 0), rows, offsets)
        return rows, numbers, offsets, *trimmed, g.apply(ops.ListDetections(), rows, offsets)

    check_native(build, *runs)


def test_boxes_have_their_kernel_even_where_polygons_could_come(random, monkeypatch):
    detect, scores = ops.Detect(ops.Suppress(0.3), 0.0), floats(random, 1, 2, 9)
    runs = [[scores, boxes(random, 1, 9)], [scores, boxes(random, 1, 9)[..., [0, 1, 2, 1, 2, 3, 0, 3]]]]
    check_native(lambda g, *operands: g.apply_all(detect, *operands), *runs, numpy_ops=(ops.If, ops.InNumpy))
    monkeypatch.setattr(ops.Detect, "evaluate", None)
    assert natively(build_graph(lambda g, *operands: g.apply_all(detect, *operands), runs[0]))(runs[0])[2][-1] > 0


@pytest.mark.parametrize("seed", seeds(8))
def test_rank(random, seed, monkeypatch):
    monkeypatch.setattr("graphs.SPOILS_INPUTS", False)  # The reference ranks a NaN by its sign.
    rank = ops.Rank(pick(random, None, 0, 3, 50), pick(random, None, -0.2, 0.8), bool(seed & 1), bool(seed & 2))

    def run(shape, group_shape, count):
        scores = np.round(floats(random, *shape), pick(random, 1, 4))
        return [scores, random.integers(-1, count, group_shape), np.array(count)]

    def build(g, scores, groups, count):
        return g.apply_all(rank, scores, g.unsqueeze(groups, 2) if seed & 4 else groups, count)

    shapes = [((2, 3, 37), 5), ((1, 1, 1), 1), ((2, 0, 4), 2), ((3, 2, 9), 0)]
    runs = [run(shape, shape[:2] if seed & 4 else pick(random, shape, (1, shape[1], 1)), n) for shape, n in shapes]
    check_native(build, *runs)


@pytest.mark.parametrize("last_first", [False, True])
def test_rank_of_integers(random, last_first):
    runs = [[random.integers(-n, n, 70), random.integers(-1, 3, 70), np.array(3)] for n in (2, 2**31)]
    check_native(lambda g, *operands: g.apply_all(ops.Rank(20, last_first=last_first), *operands), *runs)


def number_rows(from_offsets):
    return lambda g, table, rows: g.apply(ops.RowImages(from_offsets), table, g.shape(rows))


@pytest.mark.parametrize(("from_offsets", "dtype"), [(True, "int64"), (False, "int64"), (False, "int32")])
def test_row_images(from_offsets, dtype):
    runs = [
        [np.array(np.cumsum([0, *counts]) if from_offsets else counts, dtype), np.zeros(sum(counts), np.float32)]
        for counts in ([3, 0, 20, 1], [0, 0], [], [5])
    ]
    check_native(number_rows(from_offsets), *runs)


@pytest.mark.parametrize(
    ("from_offsets", "table"),
    [
        *((True, table) for table in ([], [0], [1, 3], [0, 2], [0, 4], [0, 4, 3], [0, 2, -(2**63), 3])),
        *((False, table) for table in ([], [2], [4], [4, -1], [2**63 - 1, 2**63 - 1, 5])),
    ],
)
def test_row_images_must_fit_the_rows(from_offsets, table):
    inputs = [np.int64(table), np.zeros(3, np.float32)]
    with pytest.raises(ShapeError, match=r"LoD|counts of boxes"):
        natively(build_graph(number_rows(from_offsets), inputs))(inputs)


@pytest.mark.parametrize("shape", [(4,), (3, 4)])
@pytest.mark.parametrize("operands", [2, 3])
def test_box_clip(random, shape, operands):
    def run(rows, offsets):
        info = np.float32([[9, 13, 2], [20, 7, 0.7], [11, 11, np.nan]])
        return [boxes(random, rows, *shape[:-1]), info, np.int64(offsets)][:operands]

    def build(g, *operands):
        return g.apply(ops.BoxClip(), *operands)

    check_native(build, run(20, [0, 7, 7, 20]), run(9, [0, 2, 9]), run(5, []), run(0, [0]))
    if operands == 3:
        with pytest.raises(ShapeError, match="must rise from 0 to 5"):
            natively(build_graph(build, run(5, [0, 6])))(run(5, [0, 6]))


@pytest.mark.parametrize("steps", [None, (7.5, 16.0)])
def test_priors(steps):
    shapes = ops.PriorShape(30, 11.5), ops.PriorShape(8, 8, 3), ops.PriorShape(16, 4, 1)
    priors = ops.Priors(shapes, steps, (0.5, 0.25), np.dtype(np.float32))
    runs = [[np.zeros(size, np.float32), np.zeros((300, 250), np.float32)] for size in [(19, 10), (1, 1), (0, 3)]]
    check_native(lambda g, x, image: g.apply(priors, g.shape(x), g.shape(image)), *runs)


@pytest.mark.parametrize("inclusive", [True, False])
@pytest.mark.parametrize("sigma", [None, 2.0])
def test_decay(random, sigma, inclusive):
    def run(counts, grain):
        near, sides = (np.round(random.uniform(0, 6, (sum(counts), 2)) / grain) * grain for _ in range(2))
        return [np.hstack([near, near + sides]).astype(np.float32), np.cumsum([0, *counts])]

    # On a coarse grid, boxes repeat, touch and lack area.
    runs = [run(counts, grain) for counts in ([1], [0, 5, 0, 70], [33, 150]) for grain in (0.001, 2)]
    check_native(lambda g, *operands: g.apply(ops.Decay(inclusive, sigma), *operands), *runs)
