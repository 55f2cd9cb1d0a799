"""Losses and metrics, and the projected LSTM."""

import numpy as np
from cases import Lod, Weight, floats, int32, ints, net, op

ALL, MODERN = "paddle1 paddle2 paddle3", "paddle2 paddle3"
X, Y, CUBE = floats(3, 4), floats(3, 4, seed=1), floats(2, 3, 2)
P, LABELS = floats(3, 4, low=0.05, high=0.95), np.int64([[3], [0], [1]])
CERTAIN, BITS = np.float32([[0, 1, 0, 0], [0.5, 0.5, 0, 0], [1, 0, 0, 0]]), np.float32([[1], [0], [1]])
COLUMN, LOD = floats(3, 1), [[0, 3, 4, 6]]
WORDS = Lod(np.int32([[1], [1], [2], [3], [2]]), [[0, 2, 3, 5]])


def softmax(name, logits, labels, on="paddle1 paddle2", **attributes):
    inputs = {"Logits": logits, "Label": labels}
    return op("softmax_with_cross_entropy", name, inputs, "Softmax Loss", on=on, **attributes)


def lstmp(name, peepholes, more=(), **attributes):
    shapes = {"Weight": (2, 12), "ProjWeight": (3, 2), "Bias": (1, 21 if peepholes else 12)}
    inputs = {"Input": Lod(floats(6, 12), LOD), **{slot: Weight(floats(*shape)) for slot, shape in shapes.items()}}
    inputs.update(more)
    return op("lstmp", name, inputs, "Projection Cell", on="paddle1", use_peepholes=peepholes, **attributes)


def yolo(name, more=(), on="paddle2", **attributes):
    boxes = np.float32([[[0.3, 0.6, 0.2, 0.3], [0.31, 0.61, 0.2, 0.25], [0, 0, 0, 0], [0.7, 0.2, 0.9, 0.8]]] * 2)
    inputs = {"X": floats(2, 14, 3, 3), "GTBox": boxes, "GTLabel": np.int32([[0, 1, 0, 1]] * 2), **dict(more)}
    settings = {"anchors": [4, 6, 9, 8, 20, 20], "class_num": 2, "ignore_thresh": 0.2, "downsample_ratio": 8}
    return op("yolov3_loss", name, inputs, "Loss", on=on, **settings, **attributes)


def auc(scores, labels):
    import paddle

    layers = paddle.fluid.layers if paddle.__version__.startswith("1.") else paddle.static
    return layers.auc(scores, labels, num_thresholds=7, slide_steps=2)[:2]


CASES = [
    net("auc", auc, [floats(9, 2, low=0, high=1), ints(9, 1, low=0, high=2)], on=ALL),
    op("cross_entropy", "hard", {"X": Lod(P, [[0, 1, 3]]), "Label": LABELS}, "Y", ignore_index=0),
    op("cross_entropy", "soft", {"X": P, "Label": CERTAIN}, "Y", soft_label=True),
    op("cross_entropy", "impossible", {"X": CERTAIN, "Label": LABELS.ravel()}, "Y", on="paddle1"),
    op("cross_entropy2", "", {"X": P, "Label": LABELS}, "Y", ignore_index=1),
    op("nll_loss", "label too large", {"X": P, "Label": LABELS.ravel() + 1}, on="paddle2", refused=True),
    softmax("hard", X, LABELS, ALL, ignore_index=1),
    softmax("inner axis", CUBE, ints(2, 1, 2, low=0, high=3), axis=1),
    softmax("soft", X, P, soft_label=True),
    softmax("far apart", X * 100, LABELS, ALL),
    softmax("of probabilities", P, LABELS, "paddle2", use_softmax=False),
    op("nll_loss", "weighted", {"X": X, "Label": LABELS.ravel(), "Weight": P[0]}, "Out Total_weight", on=ALL),
    op("nll_loss", "all ignored", {"X": X, "Label": LABELS.ravel() * 0}, on="paddle2", ignore_index=0),
    op("nll_loss", "images", {"X": CUBE[..., None], "Label": ints(2, 2, 1, low=0, high=3)}, reduction="none"),
    op("bce_loss", "", {"X": CERTAIN, "Label": P}, on=ALL),
    op("log_loss", "", {"Predicted": P[:, :1], "Labels": BITS}, "Loss", on=ALL, epsilon=0.01),
    op("sigmoid_cross_entropy_with_logits", "", {"X": X * 30, "Label": CERTAIN}, normalize=True, ignore_index=1),
    op("sigmoid_cross_entropy_with_logits", "weighted", {"X": X, "Label": P, "pos_weight": Y}, on=MODERN),
    op(
        "sigmoid_focal_loss",
        "",
        {"X": X, "Label": int32(4, 0, -1)[:, None], "FgNum": int32(2)},
        on="paddle1",
        gamma=1.5,
    ),
    op("kldiv_loss", "batch", {"X": X, "Target": CERTAIN}, "Loss", on=ALL, reduction="batchmean"),
    op("kldiv_loss", "none", {"X": X, "Target": Y}, "Loss", on=MODERN, reduction="none"),
    op("huber_loss", "", {"X": COLUMN, "Y": BITS}, "Out Residual", on=ALL, delta=0.8),
    op("smooth_l1_loss", "", {"X": X, "Y": Y, "InsideWeight": P, "OutsideWeight": CERTAIN}, on="paddle1", sigma=1.5),
    op("hinge_loss", "", {"Logits": COLUMN, "Labels": BITS}, "Loss", on=ALL),
    op("rank_loss", "", {"Label": BITS, "Left": COLUMN, "Right": P[:, :1]}),
    op(
        "margin_rank_loss",
        "",
        {"Label": BITS * 2 - 1, "X1": COLUMN, "X2": BITS},
        "Out Activated",
        on="paddle1",
        margin=0.3,
    ),
    op("bpr_loss", "", {"X": X, "Label": LABELS}, "Y"),
    op("identity_loss", "", {"X": X}, on=MODERN, reduction=0),
    op(
        "hierarchical_sigmoid",
        "",
        {"X": X, "W": Weight(floats(4, 4)), "Label": LABELS, "Bias": Weight(floats(4, 1))},
        on=ALL,
        num_classes=5,
    ),
    op(
        "hierarchical_sigmoid",
        "own tree",
        {
            "X": X,
            "W": Y,
            "Label": LABELS,
            "PathTable": np.int64([[0, 2], [1, -1], [2, 1]]),
            "PathCode": np.eye(3, 2, dtype="int64"),
        },
        num_classes=3,
    ),
    op("warpctc", "sequences", {"Logits": Lod(floats(6, 4), LOD), "Label": WORDS}, "Loss"),
    op(
        "warpctc",
        "padded",
        {
            "Logits": floats(3, 4, 4),
            "Label": np.int32([[1, 1], [0, 9], [9, 9], [2, 2]]),
            "LogitsLength": np.int64([3, 2, 3, 2]),
            "LabelLength": np.int64([2, 1, 0, 2]),
        },
        "Loss",
        on=MODERN,
        blank=3,
        norm_by_times=True,
    ),
    op(
        "warprnnt",
        "",
        {
            "input": floats(2, 3, 3, 4),
            "label": np.int32([[1, 2], [0, 0]]),
            "input_lengths": int32(3, 2),
            "label_lengths": int32(2, 1),
        },
        "loss",
        on=MODERN,
        blank=3,
        fastemit_lambda=0.5,
    ),
    op(
        "edit_distance",
        "sequences",
        {"Hyps": Lod(ints(6, 1, low=1, high=4), LOD), "Refs": Lod(WORDS.data.astype("int64"), WORDS.lod)},
        "Out SequenceNum",
        normalized=True,
    ),
    op(
        "edit_distance",
        "padded",
        {
            "Hyps": ints(4, 6, low=0, high=3),
            "Refs": ints(4, 7, low=0, high=3),
            "HypsLength": np.int64([6, 0, 2, 5]),
            "RefsLength": np.int64([7, 3, 7, 0]),
        },
        on=MODERN,
    ),
    op(
        "accuracy",
        "",
        {"Out": X[:, :2], "Indices": np.int64([[1, 3], [2, 1], [1, 1]]), "Label": LABELS},
        "Accuracy Correct Total",
        on=ALL,
    ),
    op(
        "mean_iou",
        "",
        {"Predictions": int32(0, 1, 1, 3, 3), "Labels": int32(0, 1, 0, 3, 1)},
        "OutMeanIou OutWrong OutCorrect",
        on="paddle1",
        num_classes=5,
    ),
    yolo("scored", {"GTScore": floats(2, 4, low=0, high=1)}, ALL, anchor_mask=[0, 1]),
    yolo("stretched", anchor_mask=[2, 0], use_label_smooth=False, scale_x_y=1.3),
    lstmp("plain", False, proj_activation="identity"),
    lstmp("backwards", True, {"H0": floats(3, 2), "C0": floats(3, 3)}, is_reverse=True, cell_clip=0.8, proj_clip=0.5),
    lstmp("activations", True, proj_activation="relu", cell_activation="sigmoid", candidate_activation="identity"),
]
