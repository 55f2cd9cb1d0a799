"""Metrics of one batch."""

from __future__ import annotations

from oarlock import ops
from oarlock.errors import ModelError
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.frontends.paddle.operators.reductions import with_least_rank
from oarlock.frontends.paddle.operators.statistics import totals_by_bin
from oarlock.ir import FLOAT32, INT32, INT64
from oarlock.ops import Emitter


@imports("accuracy")
def accuracy(g: Emitter, op: Operator) -> None:
    """The share of rows that have their label among their best indices."""
    op.ignore("Out")
    best = g.cast(op.input("Indices"), INT64)
    best.type.dims(2, "Indices")
    total = g.size(best)
    hits = g.reduce("any", g.equal(best, g.reshape(g.cast(op.input("Label"), INT64), [total, 1])), 1)
    correct = g.reduce("sum", g.cast(hits, INT32), 0)
    share = g.divide(g.cast(correct, FLOAT32), g.cast(g.maximum(total, 1), FLOAT32))
    for slot, value in {"Accuracy": share, "Correct": correct, "Total": g.cast(total, INT32)}.items():
        op.output(with_least_rank(g, op, value), slot, op.lod("Out"))


@imports("mean_iou")
def mean_iou(g: Emitter, op: Operator) -> None:
    """Over the classes that occur."""
    if (classes := op.attribute("num_classes", 0)) < 1:
        raise ModelError(f"num_classes must be at least 1, but is {classes}")
    guesses = g.cast(g.vector(op.input("Predictions")), INT64)
    labels = g.reshape(g.cast(op.input("Labels"), INT64), g.shape(guesses))
    hits = g.cast(g.equal(guesses, labels), INT32)
    correct = totals_by_bin(g, labels, classes, hits)
    wrong = g.add(*(totals_by_bin(g, side, classes, g.subtract(1, hits)) for side in (guesses, labels)))
    for earlier in op.inputs("InCorrects"):
        correct = g.add(correct, earlier)
    for earlier in op.inputs("InWrongs"):
        wrong = g.add(wrong, earlier)
    unions = g.cast(g.add(correct, wrong), FLOAT32)
    shares = g.divide(g.cast(correct, FLOAT32), g.maximum(unions, 1))
    total = ops.Reduce("sum", keep_dims=True)
    mean = g.divide(g.apply(total, shares), g.apply(total, g.minimum(unions, 1)))
    for earlier in op.inputs("InMeanIou"):
        mean = g.add(mean, earlier)
    op.output(mean, "OutMeanIou")
    op.output(wrong, "OutWrong")
    op.output(correct, "OutCorrect")
