"""Metrics of one batch."""

from __future__ import annotations

import numpy as np

from oarlock import ops
from oarlock.errors import ModelError
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.frontends.paddle.operators.reductions import with_least_rank
from oarlock.frontends.paddle.operators.statistics import totals_by_bin
from oarlock.frontends.paddle.ragged import checked
from oarlock.ir import FLOAT32, INT32, INT64, Value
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


@imports("auc")
def auc(g: Emitter, op: Operator) -> None:
    """Of the stored counts and this batch. Paddle would also keep the batch for its next run.

    With `slide_steps`, the counts are a ring of so many batches, their sum, and the number of the step.
    """
    op.ignore("curve")  # Paddle computes the ROC for either.
    scores, thresholds, steps = (
        op.input("Predict"),
        op.attribute("num_thresholds", 4095),
        op.attribute("slide_steps", 1),
    )
    if thresholds < 1 or steps < 0:
        raise ModelError(f"can't keep {steps} batches at {thresholds} thresholds")
    scores.type.dims(2, "Predict")
    scores, width = g.take(scores, -1, 1), thresholds + 1
    in_range = g.logical_and(g.elementwise("less_equal", 0, scores), g.elementwise("less_equal", scores, 1))
    bins = g.cast(g.multiply(checked(g, scores, in_range, "a probability is outside 0 to 1"), thresholds), INT64)
    labels, tags = g.reshape(op.input("Label"), g.shape(scores)), op.optional("InsTagWeight")

    def counts(slot: str, is_counted: Value) -> Value:
        if tags and not steps:  # A weight of 0 marks a batch that is only padding.
            is_counted = g.logical_and(is_counted, g.elementwise("not_equal", g.take(g.vector(tags), 0), 0))
        stored, added = (
            g.vector(g.cast(op.input(slot), INT64)),
            totals_by_bin(g, bins, width, g.cast(is_counted, INT64)),
        )
        if steps:
            ring, step = g.reshape(g.slice(stored, 0, 0, -1), [steps + 1, width]), g.take(stored, [-1])
            oldest = g.elementwise("floor_remainder", step, steps)
            total = g.add(g.subtract(g.take(ring, steps), g.take(ring, g.scalar(oldest))), added)
            batches = g.where(g.equal(g.arange(steps, [-1, 1]), oldest), added, g.slice(ring, 0, 0, steps))
            updated = g.concat(0, g.vector(batches), total, g.add(step, 1))
        else:
            updated = total = g.add(g.reshape(stored, [width]), added)
        op.output(g.reshape(updated, g.shape(op.input(slot))), f"{slot}Out")
        return g.cast(total, np.dtype(np.float64))

    positives, negatives = counts("StatPos", g.less(0, labels)), counts("StatNeg", g.equal(labels, 0))
    outranked = g.subtract(g.apply(ops.Scan("sum", 0), negatives), g.multiply(negatives, 0.5))
    area, *totals = (g.reduce("sum", x, 0) for x in (g.multiply(positives, outranked), positives, negatives))
    op.output(with_least_rank(g, op, g.divide(area, g.maximum(g.multiply(*totals), 1))), "AUC")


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
