import numpy as np
import pytest
from graphs import check_native, floats, seeds

from oarlock import ops
from oarlock.ops import Alignment

METHODS, OUTSIDES = ["linear", "round_half_even", "round_half_away"], ["zero", "edge", "reflect"]


def random_run(random, channels):
    """The places are sixteenths, so that no rounding error decides which pixel is the nearest, and ties occur."""
    batch, (height, width, rows, columns) = random.integers(1, 4), random.integers(1, 12, 4)
    places = np.round(floats(random, batch, rows, columns, 2) * random.choice([20, 200])) / 16
    return [floats(random, batch, channels, height, width), places.astype(np.float32)]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("alignment", list(Alignment))
@pytest.mark.parametrize("outside", OUTSIDES)
def test_sample(random, method, alignment, outside):
    runs = [random_run(random, channels) for channels in (1, 3, 16, 37)]
    check_native(lambda g, x, places: g.apply(ops.Sample(method, alignment, outside), x, places), *runs)


@pytest.mark.parametrize("seed", seeds(3))
def test_fixed_channels_and_epilogue(random, seed):
    channels, sample = int(random.integers(1, 40)), ops.Sample("linear", Alignment.EDGES)

    def build(g, x, places):
        return g.relu(g.add(g.apply(sample, g.apply(ops.ExpectSize(1, channels), x), places), 0.25))

    check_native(build, random_run(random, channels), random_run(random, channels))


@pytest.mark.parametrize("method", METHODS[:2])
@pytest.mark.parametrize("outside", OUTSIDES)
def test_wild_places(random, method, outside):
    wild = np.float32([np.nan, np.inf, -np.inf, 2.0**31, -(2.0**63), 2.0**100, 0.5])
    places, x = np.stack(np.meshgrid(wild, wild), -1)[None], floats(random, 1, 3, 5, 9)
    check_native(lambda g, x, places: g.apply(ops.Sample(method, Alignment.CORNERS, outside), x, places), [x, places])


def test_outside_stays_zero_beside_infinite_pixels():
    x, places = np.full((1, 2, 3, 3), np.inf, np.float32), np.float32([[[[7, 1], [1.5, 1.5], [3, 3]]]])
    check_native(lambda g, x, places: g.apply(ops.Sample("linear", Alignment.ORIGIN), x, places), [x, places])
