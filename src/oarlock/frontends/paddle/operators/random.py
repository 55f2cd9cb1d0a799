"""Operators that draw random numbers. They have Paddle's distributions, but not its numbers."""

from __future__ import annotations

import math

import numpy as np

from oarlock import ops
from oarlock.errors import ModelError
from oarlock.frontends.paddle.complex_tensors import join
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.frontends.paddle.operators.activations import activation
from oarlock.frontends.paddle.operators.creation import batch_shape
from oarlock.ir import INT64, DType, Value
from oarlock.ops import Emitter, Integers
from oarlock.ops.complex_numbers import real_dtype
from oarlock.ops.compositions.noise import noise, uniform_like

FLOAT64 = np.dtype(np.float64)


def _form(g: Emitter, op: Operator) -> tuple[Integers, DType]:
    """The shape and the dtype to draw."""
    if op.has("Input"):
        return batch_shape(g, op), op.dtype()
    if slot := next((slot for slot in ("X", "x") if op.has(slot)), None):
        return g.shape(op.input(slot)), op.input(slot).type.dtype
    return op.integers("ShapeTensor", "ShapeTensorList", "shape"), op.dtype()


def _number(g: Emitter, op: Operator, name: str, default: float, dtype: DType) -> Value:
    given = op.referenced(name)
    return g.cast(g.scalar(given), dtype) if given else g.number(op.attribute(name, default), dtype)


@imports("uniform_random", "uniform_random_inplace", "uniform_random_batch_size_like")
def uniform_random(g: Emitter, op: Operator) -> None:
    shape, dtype = _form(g, op)
    low, high = _number(g, op, "min", -1.0, dtype), _number(g, op, "max", 1.0, dtype)
    y = g.affine(noise(g, "uniform", shape, dtype, op.attribute("seed", 0)), g.subtract(high, low), low)
    count, step, value = op.attribute("diag_num", 0), op.attribute("diag_step", 0), op.attribute("diag_val", 1.0)
    if count > 0:
        places = g.unsqueeze(g.multiply(g.arange(count), step + 1), 1)
        y = g.reshape(g.apply(ops.ScatterAt(), g.vector(y), places, g.number(value, dtype)), g.shape(y))
    op.output(y)


@imports("gaussian_random", "gaussian_inplace")
def gaussian_random(g: Emitter, op: Operator) -> None:
    """Each part of a complex number has the mean, and half of the variance."""
    shape, dtype = _form(g, op)
    mean, deviation, seed = op.attribute("mean", 0.0), op.attribute("std", 1.0), op.attribute("seed", 0)
    if dtype.kind == "c":
        pair = noise(g, "normal", [2, g.integers(shape)], real_dtype(dtype), seed)
        y = join(g, *(g.affine(g.take(pair, part), deviation / math.sqrt(2), mean) for part in range(2)))
    else:
        y = g.affine(noise(g, "normal", shape, dtype, seed), deviation, mean)
    op.output(y, "out" if op.has("out") else "Out")


@imports("randint")
def randint(g: Emitter, op: Operator) -> None:
    shape, dtype = _form(g, op)
    low, high = op.attribute("low", 0), op.attribute("high", 0)
    if low >= high:
        raise ModelError(f"low must be less than high, but they are {low} and {high}")
    steps = g.floor(g.multiply(noise(g, "uniform", shape, FLOAT64, op.attribute("seed", 0)), high - low))
    op.output(g.cast(g.add(g.cast(steps, INT64), low), dtype))


@imports("randperm")
def randperm(g: Emitter, op: Operator) -> None:
    keys = noise(g, "uniform", [op.attribute("n", 0)], FLOAT64, op.attribute("seed", 0))
    op.output(g.cast(g.argsort(keys), op.dtype()))


def _checked(g: Emitter, x: Value, holds: Value, fault: str) -> Value:
    return g.apply(ops.Check(fault), holds, x)


@activation("bernoulli")
def bernoulli(g: Emitter, op: Operator, x: Value) -> Value:
    x = _checked(g, x, g.equal(g.clip(x, 0, 1), x), "a probability is outside 0 to 1")
    return g.cast(g.less(uniform_like(g, x), x), x.type.dtype)


def _waiting_times(g: Emitter, x: Value) -> Value:
    """Exponential with a mean of 1, and never 0."""
    times = g.elementwise("negative", g.elementwise("log1p", g.elementwise("negative", uniform_like(g, x))))
    return g.maximum(times, float(np.finfo(x.type.dtype).tiny))


@activation("exponential")
def exponential(g: Emitter, op: Operator, x: Value) -> Value:
    return g.divide(_waiting_times(g, x), op.attribute("lambda", 1.0))


@activation("poisson", "standard_gamma")
def poisson_or_gamma(g: Emitter, op: Operator, x: Value) -> Value:
    return g.apply(ops.Draw(g.node_count, 0, "poisson" if op.type == "poisson" else "standard_gamma"), x)


@imports("binomial")
def binomial(g: Emitter, op: Operator) -> None:
    op.output(g.cast(g.apply(ops.Draw(g.node_count, 0, "binomial"), op.input("Count"), op.input("Prob")), INT64))


@imports("dirichlet")
def dirichlet(g: Emitter, op: Operator) -> None:
    """In float64, since small concentrations give draws that float32 has only zeros for."""
    alpha = op.input("Alpha")
    shares = g.apply(ops.Draw(g.node_count, 0, "standard_gamma"), g.cast(alpha, FLOAT64))
    shares = g.maximum(shares, float(np.finfo(FLOAT64).tiny))
    op.output(g.cast(g.divide(shares, g.reduce("sum", shares, -1, True)), alpha.type.dtype))


@imports("multinomial")
def multinomial(g: Emitter, op: Operator) -> None:
    x, count = g.cast(op.input(), FLOAT64), g.cast(g.reshape(op.integers("num_samples"), [1]), INT64)
    x = _checked(g, x, g.equal(g.clip(x, 0, float(np.finfo(FLOAT64).max)), x), "a weight is negative or not finite")
    possible = g.reduce("sum", g.cast(g.less(0, x), INT64), -1)
    if op.attribute("replacement", False):
        totals = g.apply(ops.Scan("sum", -1), _checked(g, x, g.less(0, possible), "all weights are 0"))
        points = g.multiply(noise(g, "uniform", [g.sizes(x, 0, -1), count], FLOAT64), g.take(totals, [-1], -1))
        passed = g.elementwise("less_equal", g.unsqueeze(totals, -2), g.unsqueeze(points, -1))
        op.output(g.reduce("sum", g.cast(passed, INT64), -1))
    else:  # A race, in which each category's time is exponential with its weight as the rate.
        x = _checked(g, x, g.elementwise("less_equal", count, possible), "fewer weights are above 0 than are drawn")
        op.output(g.apply_all(ops.TopK(-1, True), g.divide(x, _waiting_times(g, x)), count)[1])


@activation("gumbel_softmax")
def gumbel_softmax(g: Emitter, op: Operator, x: Value) -> Value:
    if not (temperature := op.attribute("temperature", 1.0)) > 0:
        raise ModelError(f"temperature must be above 0, but is {temperature}")
    axis, scores = x.type.axis(op.attribute("axis", -1)), g.subtract(x, g.elementwise("log", _waiting_times(g, x)))
    if not op.attribute("hard", False):
        return g.apply(ops.Softmax(axis), g.divide(scores, temperature))
    best = g.apply_all(ops.TopK(axis, True), scores, g.integers([1]))[1]
    return g.cast(g.equal(best, g.align(g.arange(g.size(x, axis)), x, axis)), x.type.dtype)
