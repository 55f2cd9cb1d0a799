"""Whole layers that are single operators, and other operators that only a few families of models use."""

from cases import Lod, Weight, floats, int32, ints, net, op

EVERY, LATER = "paddle1 paddle2 paddle3", "paddle2 paddle3"
ROWS, COUNTS = floats(3, 6), floats(3, 4, low=0, high=9)
UNSEEN = ROWS * (floats(3, 6, seed=1) > 0)
SUMS = {slot: Weight(floats(6, low=1, seed=i)) for i, slot in enumerate(("BatchSize", "BatchSum", "BatchSquareSum"))}
SHIFT = {"scale_w": Weight(floats(6)), "bias": Weight(floats(6, seed=1))}
LOGITS = {"Logits": floats(3, 4), "Label": ints(3, 1, low=0, high=3)}
EDGES = {"X": floats(4, 3), "Src_index": int32(0, 1, 2, 0, 3), "Dst_index": int32(1, 2, 1, 0, 1)}
SEGMENTS = {"X": floats(5, 2), "SegmentIds": int32(0, 0, 2, 3, 3)}
POOLS = ("SUM", "MEAN", "MAX", "MIN")


def spectral_norm(name, rows, columns, **attributes):
    inputs = {"Weight": floats(2, 3, 2, 2), "U": Weight(floats(rows)), "V": Weight(floats(columns))}
    return op("spectral_norm", name, inputs, on=EVERY, **attributes)


def fold(name, x, image, sizes, strides=(1, 1), paddings=(0, 0, 0, 0), dilations=(1, 1)):
    window = {"kernel_sizes": sizes, "strides": list(strides), "paddings": list(paddings), "dilations": list(dilations)}
    return op("fold", name, {"X": x}, "Y", output_sizes=image, on=LATER, **window)


def expanded_by_a_slice(x, counts, index):
    import paddle

    return paddle.expand(x, [paddle.slice(counts, [0], [index], [index + 1]), 2])


CASES = [
    spectral_norm("", 2, 12),
    spectral_norm("second axis", 3, 8, dim=1, power_iters=3, eps=0.1),
    spectral_norm("stored vectors", 2, 12, power_iters=0),
    op("add_position_encoding", "", {"X": floats(2, 5, 6)}, alpha=2.0, beta=0.5, on=EVERY),
    op("add_position_encoding", "one wave", {"X": floats(1, 4, 2)}, beta=1000.0),
    op("add_position_encoding", "sequences", {"X": Lod(floats(5, 4), [[0, 2, 5]])}),
    op("add_position_encoding", "odd width", {"X": floats(1, 2, 3)}, refused=True),
    op("softmax_with_cross_entropy", "", LOGITS, "Softmax"),
    op("softmax_with_cross_entropy", "first axis", {"Logits": ROWS, "Label": ROWS}, "Softmax", axis=0, soft_label=True),
    op("softmax_with_cross_entropy", "probabilities", LOGITS, "Softmax", use_softmax=False, on="paddle2"),
    op("data_norm", "", {"X": ROWS, **SUMS}, "Y Means Scales"),
    op("data_norm", "slots", {"X": UNSEEN, **SUMS}, "Y", slot_dim=2),
    op("data_norm", "shifted", {"X": UNSEEN, **SUMS, **SHIFT}, "Y", slot_dim=3, enable_scale_and_shift=True),
    op("cvm", "", {"X": COUNTS, "CVM": floats(3, 2)}, "Y", on=EVERY),
    op("cvm", "dropped", {"X": Lod(COUNTS, [[0, 1, 3]]), "CVM": floats(2, 2)}, "Y", use_cvm=False),
    op("diag", "", {"Diagonal": floats(3)}, on="paddle1"),
    op("pad_constant_like", "", {"X": floats(3, 2, 4), "Y": floats(2, 2, 1)}, pad_value=1.5, on="paddle1"),
    op("pad_constant_like", "larger", {"X": floats(2, 2), "Y": floats(2, 3)}, on="paddle1", refused=True),
    op("multi_dot", "", {"X": [floats(2, 3), floats(3, 4), floats(4, 2)]}, on=LATER),
    op("multi_dot", "vectors", {"X": [floats(3), floats(3, 4), floats(4)]}, on=LATER),
    fold("tiles", floats(2, 12, 6), [4, 6], [2, 2], (2, 2)),
    fold("overlapping", floats(1, 12, 12), [5, 6], [2, 3], (2, 1), (1, 1, 1, 1), (1, 2)),
    op("label_smooth", "", {"X": ROWS}, epsilon=0.1, on=EVERY),
    op("label_smooth", "prior", {"X": ROWS, "PriorDist": floats(1, 6)}, epsilon=0.3, on=EVERY),
    op("multiplex", "", {"X": [ROWS, UNSEEN], "Ids": int32(1, 0, 1)[:, None]}, on=EVERY),
    op("trace", "", {"Input": floats(3, 2, 4)}, offset=-1, dim1=2, dim2=0, on="paddle1"),
    op("trace", "", {"Input": floats(3, 2, 4)}, offset=1, axis1=-1, axis2=0, on=LATER),
    op("trace", "matrix", {"Input": ints(3, 4)}, on=LATER),
    op("diag_embed", "", {"Input": floats(2, 3)}, offset=1, on=EVERY),
    op("diag_embed", "other axes", {"Input": floats(2, 4, 3)}, offset=-2, dim1=2, dim2=0, on=EVERY),
    op("kron", "", {"X": floats(2, 3), "Y": floats(2, 3, 2)}, on=EVERY),
    op("cross", "", {"X": floats(3, 2, 3), "Y": floats(3, 2, 3, seed=1)}, dim=-1, on=EVERY),
    op("cross", "no axis", {"X": floats(2, 3, 3), "Y": floats(2, 3, 3, seed=1)}, on=EVERY),
    *(op("segment_pool", pool, SEGMENTS, pooltype=pool, on=LATER) for pool in POOLS),
    *(op("graph_send_recv", pool, EDGES, reduce_op=pool, on=LATER) for pool in POOLS),
    op("graph_send_recv", "more nodes", EDGES, out_size=[6], on=LATER),
    op("graph_send_recv", "fed count", {**EDGES, "Out_size": int32(3)}, reduce_op="MAX", on=LATER),
    net("expand by a slice of open length", expanded_by_a_slice, [floats(1, 2), int32(2, 3), int32(1)], on="paddle2"),
]
