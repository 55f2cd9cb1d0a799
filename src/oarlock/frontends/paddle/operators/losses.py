"""Losses, which a model that was saved from training may have among its outputs."""

from __future__ import annotations

from oarlock import ops
from oarlock.errors import ModelError, UnsupportedError
from oarlock.frontends.paddle import releases
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.frontends.paddle.operators.activations import LEAST_LOG_PROBABILITY
from oarlock.frontends.paddle.operators.reductions import with_least_rank
from oarlock.ir import INT64, Value
from oarlock.ops import Emitter

LARGEST_LOG = 1e20
"""Cross entropy puts this in place of an infinite logarithm."""
REDUCTIONS: dict[str, ops.ReduceKind | None] = {"none": None, "mean": "mean", "sum": "sum"}


def _log(g: Emitter, x: Value) -> Value:
    return g.elementwise("log", x)


def _negative(g: Emitter, x: Value) -> Value:
    return g.elementwise("negative", x)


def _softplus(g: Emitter, x: Value) -> Value:
    return g.add(g.relu(x), g.elementwise("log1p", g.elementwise("exp", _negative(g, g.elementwise("abs", x)))))


def logistic_loss(g: Emitter, logits: Value, labels: Value) -> Value:
    return g.subtract(_softplus(g, logits), g.multiply(logits, labels))


def _like(g: Emitter, op: Operator, slot: str, x: Value) -> Value:
    """An input that has an item for each of those of `x`."""
    return g.reshape(g.cast(op.input(slot), x.type.dtype), g.shape(x))


def _reduced(g: Emitter, op: Operator, kind: ops.ReduceKind | None, losses: Value) -> Value:
    return with_least_rank(g, op, g.apply(ops.Reduce(kind), losses)) if kind else losses


def _labelled(g: Emitter, op: Operator, x: Value, axis: int) -> tuple[Value, Value, Value]:
    """Where the label isn't ignored, the label or else 0, and the item that it names. All keep the axis."""
    axis = x.type.axis(axis)
    labels = g.reshape(g.cast(op.input("Label"), INT64), [g.sizes(x, 0, axis), 1, g.sizes(x, axis + 1)])
    counts = g.elementwise("not_equal", labels, op.attribute("ignore_index", -100))
    labels = g.where(counts, labels, 0)
    return counts, labels, g.apply(ops.GatherAt(axis, from_end=False), x, labels)


def _cross_entropy(g: Emitter, op: Operator, probabilities: Value, axis: int) -> Value:
    def surprise(x: Value) -> Value:
        return g.clip(_negative(g, _log(g, x)), -LARGEST_LOG, LARGEST_LOG)

    if op.attribute("soft_label", False):
        op.ignore("ignore_index")
        labels = _like(g, op, "Label", probabilities)
        return g.reduce("sum", g.multiply(labels, surprise(probabilities)), axis, keep_dims=True)
    counts, _, picked = _labelled(g, op, probabilities, axis)
    return g.where(counts, surprise(picked), 0)


@imports("cross_entropy", "cross_entropy2")
def cross_entropy(g: Emitter, op: Operator) -> None:
    x = op.input()
    losses = _cross_entropy(g, op, x, -1)
    if not op.attribute("soft_label", False):  # The labels may lack the last axis, and then the losses do.
        losses = g.reshape(losses, g.shape(op.input("Label")))
    op.output(losses, "Y", op.lod())


@imports("softmax_with_cross_entropy")
def softmax_with_cross_entropy(g: Emitter, op: Operator) -> None:
    """Classifiers of Paddle 1 took their probabilities from here."""
    op.ignore("numeric_stable_mode")
    x, axis, lod = op.input("Logits"), op.attribute("axis", -1), op.lod("Logits")
    probabilities = bounded = x
    if op.attribute("use_softmax", True):
        probabilities = g.apply(ops.Softmax(axis), x)
        bounded = g.maximum(g.subtract(x, g.reduce("max", x, axis, keep_dims=True)), LEAST_LOG_PROBABILITY)
        bounded = g.apply(ops.Softmax(axis), bounded)
    op.output(probabilities, "Softmax", lod)
    op.output(_cross_entropy(g, op, bounded, axis), "Loss", lod)


@imports("nll_loss")
def nll_loss(g: Emitter, op: Operator) -> None:
    x, kind = op.input(), op.choice("reduction", "mean", REDUCTIONS)
    counts, labels, picked = _labelled(g, op, x, 1)
    weights = g.cast(counts, x.type.dtype)
    if by_class := op.optional("Weight"):
        weights = g.where(counts, g.take(g.reshape(by_class, g.sizes(x, 1, 2)), labels), 0)
    losses = g.apply(ops.Squeeze((1,)), g.where(counts, _negative(g, g.multiply(picked, weights)), 0))
    y, total = _reduced(g, op, kind and "sum", losses), _reduced(g, op, "sum", weights)
    op.output(g.divide(y, g.where(g.equal(total, 0), 1, total)) if kind == "mean" else y)
    op.output(total if kind else g.multiply(total, 0), "Total_weight")


@imports("bce_loss")
def bce_loss(g: Emitter, op: Operator) -> None:
    x = op.input()
    labels, (hit, miss) = _like(g, op, "Label", x), (g.maximum(_log(g, p), -100) for p in (x, g.subtract(1, x)))
    op.output(g.subtract(g.multiply(g.add(labels, -1), miss), g.multiply(labels, hit)), lod=op.lod())


@imports("log_loss")
def log_loss(g: Emitter, op: Operator) -> None:
    x, margin = op.input("Predicted"), op.attribute("epsilon", 1e-4)
    labels, (hit, miss) = _like(g, op, "Labels", x), (_log(g, g.add(p, margin)) for p in (x, g.subtract(1, x)))
    op.output(g.subtract(g.multiply(g.add(labels, -1), miss), g.multiply(labels, hit)), "Loss", op.lod("Predicted"))


@imports("sigmoid_cross_entropy_with_logits")
def sigmoid_cross_entropy_with_logits(g: Emitter, op: Operator) -> None:
    x = op.input()
    labels = _like(g, op, "Label", x)
    losses = logistic_loss(g, x, labels)
    if weights := op.optional("pos_weight"):
        weighted = _negative(g, x) if op.since(releases.WEIGHTED_POSITIVES) else _negative(g, g.elementwise("abs", x))
        losses = g.add(losses, g.multiply(_softplus(g, weighted), g.add(weights, -1)))
    counts = g.elementwise("not_equal", g.elementwise("truncate", labels), op.attribute("ignore_index", -100))
    losses = g.where(counts, losses, 0)
    if op.attribute("normalize", False):
        losses = g.divide(losses, g.maximum(g.apply(ops.Reduce("sum"), g.cast(counts, x.type.dtype)), 1e-5))
    op.output(losses, lod=op.lod())


@imports("sigmoid_focal_loss")
def sigmoid_focal_loss(g: Emitter, op: Operator) -> None:
    """Classes count from 1. The label 0 is the background, and -1 is ignored."""
    x, gamma, alpha = op.input(), op.attribute("gamma", 2.0), op.attribute("alpha", 0.25)
    x.type.dims(2, "X")
    labels = g.reshape(g.cast(op.input("Label"), INT64), [g.sizes(x, 0, 1), 1])
    is_hit = g.equal(labels, g.add(g.arange(g.size(x, 1)), 1))
    against = g.where(is_hit, _negative(g, x), x)
    losses = g.multiply(g.elementwise("power", g.elementwise("sigmoid", against), gamma), _softplus(g, against))
    losses = g.where(is_hit, g.multiply(losses, alpha), g.where(g.equal(labels, -1), 0, g.multiply(losses, 1 - alpha)))
    op.output(g.divide(losses, g.maximum(g.cast(g.scalar(op.input("FgNum")), x.type.dtype), 1)), lod=op.lod())


@imports("kldiv_loss")
def kldiv_loss(g: Emitter, op: Operator) -> None:
    x, kind = op.input(), op.choice("reduction", "mean", REDUCTIONS | {"batchmean": REDUCTIONS["sum"]})
    target = _like(g, op, "Target", x)
    if op.attribute("log_target", False):
        losses = g.multiply(g.elementwise("exp", target), g.subtract(target, x))
    else:
        losses = g.where(g.elementwise("less_equal", target, 0), 0, g.multiply(target, g.subtract(_log(g, target), x)))
    y = _reduced(g, op, kind, losses)
    if op.attribute("reduction", "mean") == "batchmean":
        y = g.divide(y, g.cast(g.maximum(g.size(x), 1), x.type.dtype))
    op.output(y, "Loss", op.lod())


def _huber(g: Emitter, gaps: Value, delta: float) -> Value:
    size = g.elementwise("abs", gaps)
    near = g.multiply(g.multiply(size, size), 0.5)
    return g.where(g.less(delta, size), g.multiply(g.add(size, -delta / 2), delta), near)


@imports("huber_loss")
def huber_loss(g: Emitter, op: Operator) -> None:
    x = op.input()
    gaps = g.subtract(_like(g, op, "Y", x), x)
    op.output(_huber(g, gaps, op.attribute("delta", 1.0)), lod=op.lod())
    op.output(gaps, "Residual")


@imports("smooth_l1_loss")
def smooth_l1_loss(g: Emitter, op: Operator) -> None:
    x, sigma = op.input(), op.attribute("sigma", 1.0)
    if not (sharpness := sigma * sigma) > 0:
        raise ModelError(f"sigma can't be {sigma}")
    gaps, inside, outside = g.subtract(x, _like(g, op, "Y", x)), *map(op.optional, ("InsideWeight", "OutsideWeight"))
    if inside and outside:
        gaps = g.multiply(gaps, inside)
    losses = g.affine(_huber(g, gaps, 1 / sharpness), sharpness)
    if inside and outside:
        losses = g.multiply(losses, outside)
    op.output(g.reduce("sum", g.apply(ops.Flatten(1), g.unsqueeze(losses, -1)), 1, keep_dims=True))
    op.output(gaps, "Diff")


@imports("hinge_loss")
def hinge_loss(g: Emitter, op: Operator) -> None:
    x = op.input("Logits")
    margins = g.multiply(x, g.affine(_like(g, op, "Labels", x), 2, -1))
    op.output(g.relu(g.subtract(1, margins)), "Loss", op.lod("Logits"))


@imports("rank_loss")
def rank_loss(g: Emitter, op: Operator) -> None:
    labels = op.input("Label")
    op.output(logistic_loss(g, g.subtract(_like(g, op, "Left", labels), _like(g, op, "Right", labels)), labels))


@imports("margin_rank_loss")
def margin_rank_loss(g: Emitter, op: Operator) -> None:
    labels = op.input("Label")
    lead = g.multiply(labels, g.subtract(_like(g, op, "X1", labels), _like(g, op, "X2", labels)))
    losses = g.relu(g.subtract(op.attribute("margin", 0.0), lead))
    op.output(losses)
    op.output(g.elementwise("sign", losses), "Activated")


@imports("bpr_loss")
def bpr_loss(g: Emitter, op: Operator) -> None:
    """The mean logistic loss of the labelled class against each other one."""
    x = op.input()
    _, labels, picked = _labelled(g, op, x, -1)
    losses = g.where(g.equal(labels, g.arange(g.size(x, -1))), 0, _softplus(g, g.subtract(x, picked)))
    others = g.cast(g.add(g.size(x, -1), -1), x.type.dtype)
    op.output(g.divide(g.reduce("sum", losses, -1, keep_dims=True), others), "Y", op.lod())


@imports("identity_loss")
def identity_loss(g: Emitter, op: Operator) -> None:
    kinds: dict[int, ops.ReduceKind | None] = {0: "sum", 1: "mean", 2: None}
    if (code := op.attribute("reduction", 1)) not in kinds:
        raise UnsupportedError(f"reduction is number {code}")
    op.output(_reduced(g, op, kinds[code], op.input()))


def _tree_paths(g: Emitter, op: Operator) -> tuple[Value, Value]:
    """The nodes from each label to the root, with negative ones after it, and which way the path turns at each."""
    classes, labels = op.attribute("num_classes", 2), g.reshape(g.cast(op.input("Label"), INT64), [-1, 1])
    if nodes := op.optional("PathTable"):
        ended = g.apply(ops.Scan("sum", 1), g.cast(g.less(nodes, 0), INT64))
        return g.where(g.equal(ended, 0), nodes, -1), g.elementwise("not_equal", op.input("PathCode"), 0)
    if classes < 2:
        raise ModelError(f"num_classes must be at least 2, but is {classes}")
    # The default tree is a heap, whose leaves follow the inner nodes.
    below = g.divide(g.add(labels, classes), g.integers([1 << bit for bit in range((classes - 1).bit_length())]))
    above = g.divide(below, 2)
    return g.add(above, -1), g.less(g.multiply(above, 2), below)


@imports("hierarchical_sigmoid")
def hierarchical_sigmoid(g: Emitter, op: Operator) -> None:
    """As in Paddle, a path that is shorter than the longest adds log(2) for each step that it lacks."""
    op.ignore("is_sparse", "remote_prefetch", "trainer_id", "height_sections", "epmap", "table_names")
    x, (nodes, turns) = op.input(), _tree_paths(g, op)
    x.type.dims(2, "X")
    logits = g.reduce("sum", g.multiply(g.take(op.input("W"), g.relu(nodes)), g.unsqueeze(x, 1)), 2)
    if bias := op.optional("Bias"):
        logits = g.add(logits, g.take(g.vector(bias), g.relu(nodes)))
    logits = g.where(g.less(nodes, 0), 0, g.clip(logits, -40, 40))
    losses = logistic_loss(g, logits, g.cast(turns, x.type.dtype))
    op.output(g.reduce("sum", losses, 1, keep_dims=True), lod=op.lod())
