"""Losses and distances over the alignments of two sequences, by dynamic programming."""

from __future__ import annotations

from oarlock import ops
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.frontends.paddle.operators.statistics import running_extremes
from oarlock.frontends.paddle.ragged import Ragged, require
from oarlock.ir import FLOAT32, INT64, Value
from oarlock.ops import TO_THE_END, Emitter

IMPOSSIBLE = -1e30
"""The logarithm of a probability of 0. It is finite, so that differences are no NaN."""


def _lengths(g: Emitter, padded: Value, lengths: Value) -> Value:
    """As a column, checked against a tensor of [sequences, steps, ...]."""
    checked = require(g, Ragged.within(g, padded, lengths).lengths, "greater_equal", 0, "a length is negative")
    return g.unsqueeze(checked, 1)


def _padded(g: Emitter, op: Operator, slot: str, lengths_slot: str, time_first: bool = False) -> tuple[Value, Value]:
    """An input as [sequences, steps, ...] and its lengths, whether another input or its LoD gives those."""
    x = op.input(slot)
    if lengths := op.optional(lengths_slot):
        x = g.transpose(x, (1, 0, 2)) if time_first else x
        return x, _lengths(g, x, lengths)
    sequences = Ragged.of_input(g, op, slot)
    return sequences.pad(x if time_first else g.vector(x)), g.unsqueeze(sequences.lengths, 1)


def _blanked(g: Emitter, labels: Value, lengths: Value, blank: int) -> Value:
    """The padding may hold anything, so it becomes blanks, and one more is added."""
    labels = g.where(g.less(g.arange(g.size(labels, 1)), lengths), g.cast(labels, INT64), blank)
    return g.concat(1, labels, g.expand(g.number(blank, INT64), g.shape(lengths)))


def _delayed(g: Emitter, rows: Value, fill: float) -> Value:
    """Each row, moved one place to the right."""
    first = g.expand(g.number(fill, rows.type.dtype), [g.size(rows), 1])
    return g.concat(1, first, g.slice(rows, 1, 0, -1))


def _at(g: Emitter, rows: Value, places: Value) -> Value:
    return g.apply(ops.GatherAt(-1, from_end=False), rows, places)


def _start(g: Emitter, places: Value, like: Value) -> Value:
    """The log probabilities before the first step, when only the first place is reached."""
    first = g.where(g.equal(g.arange(g.size(places, 1)), 0), g.number(0, like.type.dtype), IMPOSSIBLE)
    return g.expand(first, g.shape(places))


def _log_sum(g: Emitter, x: Value) -> Value:
    """Of the probabilities along the last axis, which is kept."""
    peak = g.reduce("max", x, -1, keep_dims=True)
    return g.add(peak, g.elementwise("log", g.reduce("sum", g.elementwise("exp", g.subtract(x, peak)), -1, True)))


@imports("warpctc")
def ctc_loss(g: Emitter, op: Operator) -> None:
    """The states are the labels with a blank on each side. As in Paddle, labels that can't fit have a loss of 0."""
    op.ignore("norm_by_times", "norm_by_batchsize", "norm_by_total_logits_len")  # They scale the gradient.
    (logits, steps), blank = _padded(g, op, "Logits", "LogitsLength", time_first=True), op.attribute("blank", 0)
    labels, lengths = _padded(g, op, "Label", "LabelLength")
    labels = g.unsqueeze(_blanked(g, labels, lengths, blank), 2)
    states = g.apply(ops.Flatten(1), g.concat(2, g.add(g.multiply(labels, 0), blank), labels))
    scores, places = g.subtract(logits, _log_sum(g, logits)), g.arange(g.size(states, 1), [-1, 1])
    # A state is reached from itself, from the one before, or over a blank from another label.
    sources = g.subtract(places, g.integers([0, 1, 2]))
    repeats = g.equal(g.take(states, g.relu(sources), 1), g.unsqueeze(states, 2))
    is_barred = g.elementwise(
        "logical_or", g.less(sources, 0), g.logical_and(repeats, g.less(sources, g.add(places, -1)))
    )
    costs = g.multiply(g.cast(is_barred, scores.type.dtype), IMPOSSIBLE)

    def advance(g: Emitter, step: Value, reached: Value, *fixed: Value) -> list[Value]:
        scores, states, sources, costs, steps = fixed
        arrived = g.apply(ops.Flatten(1), _log_sum(g, g.add(g.take(reached, sources, 1), costs)))
        after = g.maximum(g.add(arrived, _at(g, g.take(scores, step, 1), states)), IMPOSSIBLE)
        goes_on = g.less(g.add(step, 1), g.size(scores, 1))
        return [goes_on, g.add(step, 1), g.where(g.less(step, steps), after, reached)]

    carried = [g.number(0, INT64), _start(g, states, scores)]
    _, reached = g.loop(advance, carried, scores, states, g.relu(sources), costs, steps)
    ends = g.subtract(g.multiply(lengths, 2), g.integers([0, 1]))
    total = _log_sum(g, g.where(g.less(ends, 0), IMPOSSIBLE, _at(g, reached, g.relu(ends))))
    op.output(g.where(g.less(total, IMPOSSIBLE / 2), 0, g.elementwise("negative", total)), "Loss")


@imports("warprnnt")
def transducer_loss(g: Emitter, op: Operator) -> None:
    """On a CPU, Paddle takes the input for log probabilities, of [sequences, steps, labels + 1, classes]."""
    op.ignore("fastemit_lambda")  # It changes the gradient.
    scores, labels, blank = op.input("input"), op.input("label"), op.attribute("blank", 0)
    scores.type.dims(4, "the input")
    steps, lengths = _lengths(g, scores, op.input("input_lengths")), _lengths(g, labels, op.input("label_lengths"))
    labels = _blanked(g, labels, lengths, blank)

    def advance(g: Emitter, step: Value, reached: Value, scores: Value, labels: Value, steps: Value) -> list[Value]:
        now = g.take(scores, step, 1)
        emitted = g.apply(ops.Flatten(1), _at(g, now, g.unsqueeze(labels, 2)))
        climb = g.apply(ops.Scan("sum", 1), _delayed(g, emitted, 0))
        after = g.add(climb, g.apply(ops.Scan("logsumexp", 1), g.subtract(reached, climb)))
        reached = g.where(g.less(step, steps), g.add(after, g.take(now, blank, 2)), reached)
        return [g.less(g.add(step, 1), g.size(scores, 1)), g.add(step, 1), reached]

    _, reached = g.loop(advance, [g.number(0, INT64), _start(g, labels, scores)], scores, labels, steps)
    op.output(g.elementwise("negative", g.vector(_at(g, reached, lengths))), "loss")


@imports("edit_distance")
def edit_distance(g: Emitter, op: Operator) -> None:
    (guesses, steps), (truths, lengths) = _padded(g, op, "Hyps", "HypsLength"), _padded(g, op, "Refs", "RefsLength")
    guesses, truths = _blanked(g, guesses, steps, 0), _delayed(g, _blanked(g, truths, lengths, 0), 0)

    def advance(g: Emitter, step: Value, row: Value, guesses: Value, truths: Value, steps: Value) -> list[Value]:
        """A distance is kept less its column's number, so that insertions are a running minimum."""
        is_same = g.cast(g.equal(truths, g.unsqueeze(g.take(guesses, step, 1), 1)), INT64)
        best = g.minimum(g.add(row, 1), g.subtract(_delayed(g, row, TO_THE_END), is_same))
        row = g.where(g.less(step, steps), running_extremes(g, best, 1, "less_equal")[0], row)
        return [g.less(g.add(step, 1), g.size(guesses, 1)), g.add(step, 1), row]

    _, row = g.loop(advance, [g.number(0, INT64), g.multiply(truths, 0)], guesses, truths, steps)
    distances = g.cast(g.add(_at(g, row, lengths), lengths), FLOAT32)
    if op.attribute("normalized", False):
        lengths = require(g, lengths, "greater", 0, "a distance can't be normalised by an empty reference")
        distances = g.divide(distances, g.cast(lengths, FLOAT32))
    op.output(distances)
    op.output(g.size_vector(distances), "SequenceNum")
