"""The core operators. Attributes, shape rule and NumPy reference stand together, a file a family."""

from oarlock.ops.arrays import ArrayFill, ArrayJoin, ArrayLength, ArrayRead, ArrayTake, ArrayWrite, array_of
from oarlock.ops.attention import Attention, Part
from oarlock.ops.beams import BeamSentences, BeamStep
from oarlock.ops.boxes import BoxClip, Priors, PriorShape
from oarlock.ops.complex_numbers import Complex, ComplexParts
from oarlock.ops.control import Check, If, While
from oarlock.ops.convolution import Conv, ConvTranspose, MatMul
from oarlock.ops.custom import Custom
from oarlock.ops.decoding import DropLabels, TraceBeams, Viterbi
from oarlock.ops.dropout import Dropout
from oarlock.ops.elementwise import Cast, Elementwise, Reinterpret, broadcast
from oarlock.ops.emitter import TO_THE_END, Emitter, Integers, Operand
from oarlock.ops.expectation import Expect
from oarlock.ops.fourier import Fourier, RealSignal
from oarlock.ops.fused import Formula, Fused, Spread, Step, spread_of
from oarlock.ops.generation import GenerateBeams, GenerateGreedily
from oarlock.ops.groups import ListDetections, Rank, RowImages, TrimRows
from oarlock.ops.indexing import Combination, Gather, GatherAt, NonZero, Range, ScatterAt, Unique
from oarlock.ops.matrices import (
    Cholesky,
    Eigen,
    HermitianEigen,
    Inverse,
    LogDeterminant,
    Lu,
    MatrixOp,
    Qr,
    RowOrder,
    Svd,
)
from oarlock.ops.movement import Concat, Repeat, Tile, Transpose, inverse_order
from oarlock.ops.normalization import BatchNorm, LayerNorm, Softmax
from oarlock.ops.operation_counts import multiplications
from oarlock.ops.padding import Pad, PadMode
from oarlock.ops.patches import Patches, PatchGrid
from oarlock.ops.perspective import Homography, RoiWarp
from oarlock.ops.pictures import Calculate, ReadPicture, RealsAsFloats, ResizePicture
from oarlock.ops.pooling import AdaptivePool, Divisor, MaximumPositions, Pool, Pooling, PoolKind
from oarlock.ops.quantization import Dequantize, Quantize
from oarlock.ops.random import Draw, Noise
from oarlock.ops.ranking import ArgBest, TopK
from oarlock.ops.recurrent import CELL_ACTIVATIONS, Gru, Lstm, Recurrent, SimpleRnn
from oarlock.ops.reduction import AlongAxes, Reduce, ReduceKind, Scan, ScanKind
from oarlock.ops.regions import MOST_SAMPLES, RoiAlign, RoiPool
from oarlock.ops.resize import Alignment, Resize, ResizeMethod
from oarlock.ops.sampling import Outside, Sample, SampleMethod
from oarlock.ops.sequences import (
    SEQUENCE_POOLS,
    JoinOffsets,
    KeepOffsets,
    SequenceLengths,
    SequenceOffsets,
    SequencePlaces,
    SequencePool,
    checked_offsets,
)
from oarlock.ops.shapes import (
    Align,
    Expand,
    Flatten,
    IntegerList,
    Reshape,
    ShapeOf,
    Squeeze,
    Unflatten,
    Unsqueeze,
    View,
)
from oarlock.ops.slices import Crop, Section, SetSlice, Slice
from oarlock.ops.stand_ins import (
    ExpectSize,
    InNumpy,
    ResultShape,
    SeparateSoftmax,
    TransposedShapeOf,
    TransposedView,
    WholePatches,
)
from oarlock.ops.streams import Streams
from oarlock.ops.suppression import Decay, Detect, Suppress
from oarlock.ops.transformer import Transformer
from oarlock.ops.window import ImageOp, Layout, Rounding, Window

__all__ = [
    "CELL_ACTIVATIONS",
    "MOST_SAMPLES",
    "SEQUENCE_POOLS",
    "TO_THE_END",
    "AdaptivePool",
    "Align",
    "Alignment",
    "AlongAxes",
    "ArgBest",
    "ArrayFill",
    "ArrayJoin",
    "ArrayLength",
    "ArrayRead",
    "ArrayTake",
    "ArrayWrite",
    "Attention",
    "BatchNorm",
    "BeamSentences",
    "BeamStep",
    "BoxClip",
    "Calculate",
    "Cast",
    "Check",
    "Cholesky",
    "Combination",
    "Complex",
    "ComplexParts",
    "Concat",
    "Conv",
    "ConvTranspose",
    "Crop",
    "Custom",
    "Decay",
    "Dequantize",
    "Detect",
    "Divisor",
    "Draw",
    "DropLabels",
    "Dropout",
    "Eigen",
    "Elementwise",
    "Emitter",
    "Expand",
    "Expect",
    "ExpectSize",
    "Flatten",
    "Formula",
    "Fourier",
    "Fused",
    "Gather",
    "GatherAt",
    "GenerateBeams",
    "GenerateGreedily",
    "Gru",
    "HermitianEigen",
    "Homography",
    "If",
    "ImageOp",
    "InNumpy",
    "IntegerList",
    "Integers",
    "Inverse",
    "JoinOffsets",
    "KeepOffsets",
    "LayerNorm",
    "Layout",
    "ListDetections",
    "LogDeterminant",
    "Lstm",
    "Lu",
    "MatMul",
    "MatrixOp",
    "MaximumPositions",
    "Noise",
    "NonZero",
    "Operand",
    "Outside",
    "Pad",
    "PadMode",
    "Part",
    "PatchGrid",
    "Patches",
    "Pool",
    "PoolKind",
    "Pooling",
    "PriorShape",
    "Priors",
    "Qr",
    "Quantize",
    "Range",
    "Rank",
    "ReadPicture",
    "RealSignal",
    "RealsAsFloats",
    "Recurrent",
    "Reduce",
    "ReduceKind",
    "Reinterpret",
    "Repeat",
    "Reshape",
    "Resize",
    "ResizeMethod",
    "ResizePicture",
    "ResultShape",
    "RoiAlign",
    "RoiPool",
    "RoiWarp",
    "Rounding",
    "RowImages",
    "RowOrder",
    "Sample",
    "SampleMethod",
    "Scan",
    "ScanKind",
    "ScatterAt",
    "Section",
    "SeparateSoftmax",
    "SequenceLengths",
    "SequenceOffsets",
    "SequencePlaces",
    "SequencePool",
    "SetSlice",
    "ShapeOf",
    "SimpleRnn",
    "Slice",
    "Softmax",
    "Spread",
    "Squeeze",
    "Step",
    "Streams",
    "Suppress",
    "Svd",
    "Tile",
    "TopK",
    "TraceBeams",
    "Transformer",
    "Transpose",
    "TransposedShapeOf",
    "TransposedView",
    "TrimRows",
    "Unflatten",
    "Unique",
    "Unsqueeze",
    "View",
    "Viterbi",
    "While",
    "WholePatches",
    "Window",
    "array_of",
    "broadcast",
    "checked_offsets",
    "inverse_order",
    "multiplications",
    "spread_of",
]
