"""What `seed` fixes, and what no pass may do to an operator that draws. The distributions are recorded cases."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from programs import op, write_model

import oarlock
from oarlock import ops
from oarlock.cli.analysis.backends import compare_backends
from oarlock.frontends import import_model
from oarlock.ir import FLOAT32, TensorType
from oarlock.ir.propagation import types_of_values
from oarlock.ops.random import seeded
from oarlock.passes import pipeline
from oarlock.reference import interpret

X = np.ones(4, np.float32)
BACKENDS = ["native", "reference"]


def noisy(folder, **attributes):
    """Two equal operators on nothing but constants."""
    draws = [op("uniform_random", {}, {"Out": name}, shape=[4], **attributes) for name in "ab"]
    operators = [*draws, op("elementwise_mul", {"X": "x", "Y": "a"}, {"Out": "y"})]
    return write_model(folder, {"x": ("float32", [4])}, operators, ["y", "b"])


def series(model, runs=3):
    return [np.stack(list(model.run(X))).tolist() for _ in range(runs)]


@pytest.mark.parametrize("seed", [None, 0])
@pytest.mark.parametrize("backend", BACKENDS)
def test_each_operator_draws_anew_at_each_run(backend, seed, tmp_path):
    assert len(np.unique(series(oarlock.load(noisy(tmp_path), backend=backend, seed=seed)))) > 20


def test_a_seed_fixes_the_series_on_both_back_ends(tmp_path):
    wanted = series(oarlock.load(noisy(tmp_path), seed=7))
    assert series(oarlock.load(tmp_path, seed=np.int64(7), backend="reference")) == wanted
    assert series(oarlock.load(tmp_path, seed=8)) != wanted
    assert series(oarlock.load(tmp_path)) != series(oarlock.load(tmp_path))


def test_an_operators_own_seed_repeats_its_numbers(tmp_path):
    first, second = series(oarlock.load(noisy(tmp_path, seed=3)), 2)
    assert first == second
    assert len(set(first[0])) == 4


def test_threads_share_out_the_series(tmp_path):
    model = oarlock.load(noisy(tmp_path), seed=1)
    with ThreadPoolExecutor(4) as pool:
        drawn = [run for runs in pool.map(series, [model] * 4, [20] * 4) for run in runs]
    assert sorted(drawn) == sorted(series(oarlock.load(tmp_path, seed=1), 80))


def test_a_pickle_starts_again_and_a_copy_goes_on(tmp_path):
    model = oarlock.load(noisy(tmp_path), seed=2**70)
    first = series(model, 2)
    assert series(pickle.loads(pickle.dumps(model)), 4) == first + series(copy.copy(model), 2)


@pytest.mark.parametrize("seed", [-1, 1.5, "7"])
def test_a_bad_seed_is_refused(seed, tmp_path):
    with pytest.raises(oarlock.InputError, match="seed must be an integer from 0 up"):
        oarlock.load(noisy(tmp_path), seed=seed)


def test_a_loop_draws_at_each_turn():
    def step(g, drawn):
        longer = g.concat(0, drawn, g.apply(ops.Noise(0, 0, "normal", FLOAT32), g.integers([1])))
        return g.less(g.size(longer), 9), longer

    g = ops.Emitter()
    graph = optimised = g.finish(g.loop(step, [g.input(TensorType(FLOAT32, (1,)))]))
    for rewrite in pipeline(lambda _: False):
        optimised = rewrite(optimised)
    (wanted,), (got,) = (seeded(interpret(each), 0)([X[:1]]) for each in (graph, optimised))
    assert len(set(got)) == 9
    np.testing.assert_array_equal(got, wanted)


def test_nothing_takes_a_draw_for_a_constant():
    g = ops.Emitter()
    drawn = g.apply(ops.Noise(0, 0, "uniform", FLOAT32), g.integers([1]))
    assert g.evaluate_now(drawn) is None
    assert types_of_values(g.finish([drawn]), [])[drawn].value is None


def test_check_gives_both_back_ends_the_same_numbers(tmp_path):
    report = compare_backends(import_model(noisy(tmp_path), None), [X], 1e-6, 1, "float32")
    assert report.layers
    assert report.first is None


def test_onnx_draws_too_and_lite_refuses(tmp_path):
    onnx = pytest.importorskip("onnx")
    conversion = oarlock.convert(noisy(tmp_path), tmp_path / "out.onnx", to="onnx")
    assert conversion.difference is None
    assert "random numbers" in conversion.note
    assert [node.op_type for node in onnx.load(conversion.path).graph.node].count("RandomUniformLike") == 2
    with pytest.raises(oarlock.UnsupportedError, match="uniform_random"):
        oarlock.convert(tmp_path / "net.pdmodel", tmp_path / "out.nb", to="nb")


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("type", "attributes", "row", "cause"),
    [
        ("bernoulli", {}, [0.5, 1.5], "a probability is outside 0 to 1"),
        ("bernoulli", {}, [np.nan], "a probability is outside 0 to 1"),
        ("poisson", {}, [-1], "poisson distribution is out of range"),
        ("multinomial", {"num_samples": 1}, [1, -1], "a weight is negative"),
        ("multinomial", {"num_samples": 2}, [1, 0], "fewer weights are above 0"),
        ("multinomial", {"num_samples": 1, "replacement": True}, [0, 0], "all weights are 0"),
    ],
)
def test_bad_parameters_are_refused(type, attributes, row, cause, backend, tmp_path):
    write_model(tmp_path, {"x": ("float32", [-1, -1])}, [op(type, {"X": "x"}, {"Out": "y"}, **attributes)], ["y"])
    with pytest.raises(oarlock.InputError, match=f"{type}.*{cause}"):
        oarlock.load(tmp_path, backend=backend).run([row])
