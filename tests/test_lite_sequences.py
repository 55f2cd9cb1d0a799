"""Sequence operators that only Paddle Lite has, and bad lengths, on which Paddle reads outside its tensors."""

import numpy as np
import pytest
from records import floats, run

from oarlock.ir import ShapeError

# The answers of these two tests are those of Paddle Lite 2.14 for x86.


@pytest.mark.parametrize("type", ["sequence_arithmetic", "search_seq_arithmetic"])
@pytest.mark.parametrize(
    ("code", "wanted"),
    [(1, [[11, 22], [3, 4], [35, 46]]), (2, [[-9, -18], [3, 4], [-25, -34]]), (3, [[10, 40], [3, 4], [150, 240]])],
)
def test_arithmetic_leaves_unmatched_rows(type, code, wanted):
    inputs = {"X": [(floats(3, 2), [0, 2, 3])], "Y": [(floats(3, 2) * 10, [0, 1, 3])]}
    assert run(type, inputs, op_type=code) == [wanted, [0, 2, 3]]


@pytest.mark.parametrize("type", ["attention_padding_mask", "search_attention_padding_mask"])
def test_attention_masks_only_trailing_padding(type):
    x, blocks, words = floats(12, 3) - 1, [0, 3, 6, 9, 12], np.float32([[0], [5], [0], [7], [0], [0]])
    got = run(type, {"X": [(x, blocks)], "Y": [(words, [0, 3, 6])]}, "Out pad_begin", pad_id=0, mask=-9.0)
    x[:, 2] = x[3:6, 1] = x[9:, 1] = -9
    assert got == [x.tolist(), blocks, [2, 1]]


# Lite has no CPU kernels for these three. The answers follow from what its CUDA kernels did.


def test_pool_concat():
    parts = [(-floats(3, 2), [0, 2, 3]), (floats(4, 1), [0, 1, 4])]
    assert run("sequence_pool_concat", {"X": parts}, pooltype=("MAX", "LAST")) == [
        [[-1, -2, 1], [-5, -6, 4]],
        [0, 1, 2],
    ]


def test_reverse_embedding():
    inputs = {"Ids": [(np.int64([[0], [1], [2]]), [0, 2, 3])], "W": [(floats(3, 2),)]}
    assert run("sequence_reverse_embedding", inputs, padding_idx=2) == [[[3, 4], [1, 2], [0, 0]], [0, 2, 3]]


def test_topk_pooling():
    inputs = {"X": [(floats(2, 1, 2, 2), [0, 1, 2])], "Y": [(floats(3, 1), [0, 2, 3])]}
    maps, widths = run("topk_pooling", inputs, top_k=2, feat_map_num=1)
    assert (np.shape(maps), np.ravel(maps).tolist(), widths) == ((2, 2, 2, 2), [3, 1, 5, 0] + [0] * 12, [0, 1, 2])


@pytest.mark.parametrize("lengths", [[1, 4], [1, -1], [1], [1, 1, 1]])
@pytest.mark.parametrize(
    ("type", "slot", "others", "output"),
    [
        ("sequence_unpad", "X", {}, "Out"),
        ("crf_decoding", "Emission", {"Transition": [(floats(4, 2),)]}, "ViterbiPath"),
        ("viterbi_decode", "Input", {"Transition": [(floats(2, 2),)]}, "Path"),
    ],
)
def test_refuses_lengths_that_dont_fit(type, slot, others, output, lengths):
    with pytest.raises(ShapeError, match=r"length|numbers of sequences"):
        run(type, {slot: [(floats(2, 3, 2),)], "Length": [(np.int64(lengths),)], **others}, output)


@pytest.mark.parametrize("parent", [-1, 2])
def test_refuses_a_parent_that_is_no_beam(parent):
    ids = np.zeros((2, 1, 2), np.int64)
    with pytest.raises(ShapeError, match="not one of the 2 beams"):
        run("gather_tree", {"Ids": [(ids,)], "Parents": [(ids + parent,)]})
