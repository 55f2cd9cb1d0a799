"""Why each recorded case is refused: the error's type, and the words of its message that name the cause."""

import re

import pytest

from oarlock import InputError, ModelError

_OF_MODELS = {
    "box_clip double info": "the operands must have one dtype",
    "crop too few offsets": "2 axes need as many bounds",
    "Crop on no such axis": "has no axis 4",
    "Crop to fewer axes": "it crops a bottom of 4 axes, but the reference has only 3",
    "Crop with too few offsets": "it crops 3 axes, but has 2 offsets",
    "LRN local_size: 2 to out": "local_size must be odd",
    "Pooling kernel_size: 2 pad: 2 to out": "the padding [2, 2] must be smaller than the kernel",
}
_OF_INPUTS = {
    "add_position_encoding odd width": "axis 2 of float32[1, 2, 3] can't be divided by 2",
    "array read past its end": "the index 4 is outside a tensor array of length 4",
    "assert fails": "the model's own assertion fails",
    "bincount negative": "the index -5 is outside an axis",
    "box_clip five columns": "the boxes must be floats of shape [..., 4]",
    "box_clip info without scale": "the image info must be [N, 3]",
    "box_clip too little info": "the boxes belong to 2 images",
    "box_coder decode one prior for three": "TargetBox must have the shape [?, 1, 4]",
    "cholesky indefinite": "a matrix is not positive definite",
    "concat misfit": "may differ only on axis 0",
    "Concat that doesn't fit": "may differ only on axis 1",
    "conv2d wrong channels": "the filter takes 2 channels, but the input has 3",
    "Crop past the end": "4 items from offset 3 don't fit axis 3",
    "crop_tensor negative offset": "2 items from offset -1 don't fit axis 0",
    "frame longer than the signal": "is outside an axis of size",
    "solve singular": "a matrix is singular",
    "crop_tensor overhang": "2 items from offset 2 don't fit axis 0",
    "crop_tensor size 0": "a size of 0 takes nothing from axis 0",
    "deformable_conv_v1 wrong offsets": "must have one shape, but are float32[2, 9, 6, 2] and float32[2, 9, 2, 2]",
    "dequantize_linear too few scales": "shapes [2, 3, 4] and [2, 1] don't broadcast",
    "elementwise_add misfit": "shapes [3, 2, 4] and [3] don't broadcast",
    "elementwise_div by zero": "an integer is divided by zero",
    "expand_as misfit": "can't be expanded to [3, 6]",
    "expand_v2 shrinking": "float32[3, 4] can't be expanded to [1, 4]",
    "fill_constant negative size": "the shape [-1] has a negative size",
    "gather negative": "the index -1 is outside an axis of size 4",
    "gather_nd outside": "the index 3 is outside an axis of size 3",
    "grid_sampler wrong batch": "must have one batch size",
    "im2sequence large window": "an image size of 4 is too small for a window of 6",
    "im2sequence real size below the window": "an image size of 1 is too small for a window of 2",
    "index_select outside": "the index 4 is outside an axis of size 4",
    "inverse singular": "a matrix is singular",
    "lod_reset short offsets": "the LoD offsets [0, 5] must rise from 0 to 6",
    "lookup_table_v2 outside": "the index 4 is outside an axis of size 4",
    "matmul_v2 misfit": "can't multiply float32[3, 2, 4] by float32[3, 2]",
    "multiclass_nms too few boxes": "need boxes of shape [2, 12, 4]",
    "nearest_interp_v2 to nothing": "can't resize an image of [5, 4] to [0, 4]",
    "nll_loss label too large": "the index 4 is outside an axis of size 4",
    "one_hot_v2 outside": "the index 2 is outside an axis of size 2",
    "pad3d too wide": "is too short for reflect padding of width 4",
    "pad_constant_like larger": "can't pad float32[2, 3] by [0, 0] before and [0, -1] after",
    "pool2d image too small": "an image size of 5 is too small for a window of 7",
    "range step 0": "can't count from 0 to 3 in steps of 0",
    "Reshape to another count": "can't take the shape [5, -1]",
    "reshape2 0 as a size": "float32[0, 5] can't take the shape [5, 0]",
    "reshape2 to [-1, -1]": "the shape [-1, -1] may hold one -1",
    "reshape2 to [-2, 12]": "the shape [-2, 12] may hold one -1, and no other negative size",
    "reshape2 to [0, 0, 0, 0]": "can't take the shape [0, 0, 0, 0]",
    "reshape2 to [5, -1]": "can't take the shape [5, -1]",
    "reshape2 to [5, 5]": "can't take the shape [5, 5]",
    "roi_align too few images": "X, which has a map for each image, must have the shape [2, ?, ?, ?]",
    "Scale doesn't broadcast": "its operand must have the shape [2, 4]",
    "select no such branch": "it has 3 branches, but is asked for number 3",
    "sequence_concat other counts": "its inputs have different numbers of sequences",
    "sequence_expand other counts": "its inputs have different numbers of sequences",
    "sequence_pad too short": "a sequence is longer than padded_length",
    "sequence_reshape uneven": "a sequence can't be cut into rows of 4",
    "sequence_slice long": "a slice must lie inside its sequence",
    "sequence_topk_avg_pooling wrong size": "the size of X is not the channels times the lengths in ROW and COLUMN",
    "set_value misfit": "float32[3] can't be expanded to [3, 2, 4]",
    "slice decrease of two items": "must have size 1 to be dropped",
    "slice end before start": "3 to 1 takes nothing from axis 1",
    "slice nothing": "2 to 2 takes nothing from axis 1",
    "Slice plain to a b c": "can't be split into 3 equal parts",
    "slice too many bounds": "1 axes need as many bounds",
    "split too little": "can't be split into parts of [1, 1]",
    "split unequally": "can't be split into 2 equal parts",
    "strided_slice crossed": "1 to 3 takes nothing from axis 1",
    "strided_slice step 0": "steps other than 0",
    "sum misfit": "the operands must have one shape",
    "temporal_shift broken clip": "axis 0 of float32[2, 4, 2, 4] can't be divided by 3",
    "top_k_v2 too many": "can't take the top [5] along axis 2",
}
_OF_CONSTANTS = {"lookup_table_dequant outside": "the index 5 is outside an axis of size 5"}
"""The native back end computes them at load, and the reference in each run."""
_CAUSES = {ModelError: _OF_MODELS, InputError: _OF_INPUTS, (ModelError, InputError): _OF_CONSTANTS}


def refusal(name):
    """Expects the error of the case with this name."""
    [(error, cause)] = ((error, causes[name]) for error, causes in _CAUSES.items() if name in causes)
    return pytest.raises(error, match=re.escape(cause))
