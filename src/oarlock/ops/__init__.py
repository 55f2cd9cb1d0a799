"""The core operators. Attributes, shape rule and NumPy reference stand together, a file a family."""

from oarlock.ops.boxes import BoxClip
from oarlock.ops.convolution import Conv, ConvTranspose, MatMul
from oarlock.ops.elementwise import Cast, Elementwise, broadcast
from oarlock.ops.emitter import Emitter
from oarlock.ops.fused import Formula, Fused, Step
from oarlock.ops.movement import Concat, Crop, Slice, Transpose, inverse_order
from oarlock.ops.normalization import BatchNorm, LayerNorm, Softmax
from oarlock.ops.patches import Patches, PatchGrid
from oarlock.ops.pooling import AdaptivePool, Divisor, Pool, Pooling, PoolKind
from oarlock.ops.resize import Alignment, Resize, ResizeMethod
from oarlock.ops.selection import TopK
from oarlock.ops.sequences import SEQUENCE_POOLS, JoinOffsets, KeepOffsets, SequencePool
from oarlock.ops.shapes import Align, Expand, Flatten, IntegerList, Reshape, ShapeOf, Squeeze, Unsqueeze, View
from oarlock.ops.window import ImageOp, Layout, Rounding, Window

__all__ = [
    "SEQUENCE_POOLS",
    "AdaptivePool",
    "Align",
    "Alignment",
    "BatchNorm",
    "BoxClip",
    "Cast",
    "Concat",
    "Conv",
    "ConvTranspose",
    "Crop",
    "Divisor",
    "Elementwise",
    "Emitter",
    "Expand",
    "Flatten",
    "Formula",
    "Fused",
    "ImageOp",
    "IntegerList",
    "JoinOffsets",
    "KeepOffsets",
    "LayerNorm",
    "Layout",
    "MatMul",
    "PatchGrid",
    "Patches",
    "Pool",
    "PoolKind",
    "Pooling",
    "Reshape",
    "Resize",
    "ResizeMethod",
    "Rounding",
    "SequencePool",
    "ShapeOf",
    "Slice",
    "Softmax",
    "Squeeze",
    "Step",
    "TopK",
    "Transpose",
    "Unsqueeze",
    "View",
    "Window",
    "broadcast",
    "inverse_order",
]
