"""Einstein summation, as transposes, sums and matrix products."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from oarlock import ops
from oarlock.errors import ModelError
from oarlock.ir import INT64, Value
from oarlock.ops import Emitter

Labels = list[str]


class Term(NamedTuple):
    value: Value
    labels: Labels


def _labels(spelling: str, unnamed: int) -> Labels:
    """The axes that an ellipsis stands for are numbered from the end, which is how they broadcast."""
    if not re.fullmatch(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*", spelling):
        raise ModelError(f"{spelling!r} is not a term of an einsum equation")
    before, ellipsis, after = spelling.partition("...")
    return [*before, *(str(axis) for axis in range(-unnamed, 0) if ellipsis), *after]


def _parse(equation: str, operands: Sequence[Value]) -> tuple[list[Term], Labels]:
    left, arrow, right = equation.replace(" ", "").partition("->")
    spellings = left.split(",")
    if len(spellings) != len(operands):
        raise ModelError(f"the equation {equation!r} is not for {len(operands)} operands")
    unnamed = [x.type.rank - len(spelling.replace(".", "")) for x, spelling in zip(operands, spellings, strict=True)]
    terms = list(map(Term, operands, map(_labels, spellings, unnamed)))
    for term in terms:
        term.value.type.dims(len(term.labels), f"an operand of {equation!r}")
    if not arrow:
        right = "..." + "".join(sorted(label for label in left if label.isalpha() and left.count(label) == 1))
    result = _labels(right, max(unnamed))
    if len(set(result)) < len(result) or not set(result) <= {label for term in terms for label in term.labels}:
        raise ModelError(f"the result of {equation!r} repeats a label, or has one that no operand has")
    return terms, result


def _arranged(g: Emitter, term: Term, labels: Labels) -> Value:
    return term.value if labels == term.labels else g.transpose(term.value, [*map(term.labels.index, labels)])


def _sizes(g: Emitter, term: Term, labels: Labels) -> list[Value]:
    return [g.sizes(term.value, axis, axis + 1) for axis in map(term.labels.index, labels)]


def _diagonal(g: Emitter, term: Term) -> Term:
    """Leaves one axis for each label."""
    x, labels = term
    repeated = next((label for label, count in Counter(labels).items() if count > 1), None)
    if repeated is None:
        return term
    pair = [axis for axis, label in enumerate(labels) if label == repeated][:2]
    others = [axis for axis in range(len(labels)) if axis not in pair]
    x = g.transpose(x, [*others, *pair])
    size = g.sizes(x, -1)
    square = g.reshape(x, [g.sizes(x, 0, -2), size, size])
    count = g.reshape(size, [])
    positions = g.apply(ops.Range(), g.number(0, INT64), g.multiply(count, count), g.add(count, 1))
    x = g.take(g.apply(ops.Flatten(-2), square), positions, -1)
    return _diagonal(g, Term(x, [*(labels[axis] for axis in others), repeated]))


def _summed(g: Emitter, term: Term, needed: Collection[str]) -> Term:
    axes = tuple(axis for axis, label in enumerate(term.labels) if label not in needed)
    kept = [label for label in term.labels if label in needed]
    return Term(g.apply(ops.Reduce("sum", axes), term.value), kept) if axes else term


def _merged(g: Emitter, x: Value, first: int, count: int) -> Value:
    """One axis in place of `count` axes, which may be none."""
    if count == 0:
        return g.apply(ops.Unsqueeze(), x, g.integers([first]))
    return x if count == 1 else g.apply(ops.Flatten(first, first + count - 1), x)


def _product(g: Emitter, a: Term, b: Term, needed: Collection[str]) -> Term:
    a, b = _summed(g, a, {*needed, *b.labels}), _summed(g, b, {*needed, *a.labels})
    batch = [label for label in a.labels if label in b.labels and label in needed]
    inner = [label for label in a.labels if label not in needed]
    rows = [label for label in a.labels if label not in b.labels]
    columns = [label for label in b.labels if label not in a.labels]
    x, y = _arranged(g, a, batch + rows + inner), _arranged(g, b, batch + inner + columns)
    if len(inner) > 1:
        # Once they are merged, inner axes whose sizes differ could pass for equal.
        x = g.expand(x, _sizes(g, b, inner))
        y = g.expand(y, [*_sizes(g, a, inner), *[1] * len(columns)])
    x = _merged(g, _merged(g, x, len(batch), len(rows)), len(batch) + 1, len(inner))
    y = _merged(g, _merged(g, y, len(batch), len(inner)), len(batch) + 1, len(columns))
    product = g.apply(ops.MatMul(), x, y)
    if len(rows) != 1 or len(columns) != 1:
        product = g.reshape(product, [g.sizes(product, 0, -2), *_sizes(g, a, rows), *_sizes(g, b, columns)])
    return Term(product, batch + rows + columns)


def einsum(g: Emitter, equation: str, operands: Sequence[Value]) -> Value:
    terms, labels = _parse(equation, operands)
    result, *waiting = (_diagonal(g, term) for term in terms)
    while waiting:
        factor, *waiting = waiting
        result = _product(g, result, factor, {*labels, *(label for term in waiting for label in term.labels)})
    return _arranged(g, _summed(g, result, labels), labels)
