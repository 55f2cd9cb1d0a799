"""The typed SSA graph that every format is imported into."""

from oarlock.ir.builder import Builder, enclose
from oarlock.ir.dims import UNKNOWN, Dim, Shape, Unknown, all_known, product
from oarlock.ir.graph import Graph, Node, Op, Origin, RegionOp, Runner, Value, prune
from oarlock.ir.printer import format_graph
from oarlock.ir.propagation import propagate
from oarlock.ir.types import (
    BOOL,
    FLOAT32,
    INT32,
    INT64,
    TENSORS,
    Array,
    DType,
    ShapeError,
    TensorType,
    UnknownRankError,
    claim_memory,
    common_type,
)
from oarlock.ir.verifier import verify

__all__ = [
    "BOOL",
    "FLOAT32",
    "INT32",
    "INT64",
    "TENSORS",
    "UNKNOWN",
    "Array",
    "Builder",
    "DType",
    "Dim",
    "Graph",
    "Node",
    "Op",
    "Origin",
    "RegionOp",
    "Runner",
    "Shape",
    "ShapeError",
    "TensorType",
    "Unknown",
    "UnknownRankError",
    "Value",
    "all_known",
    "claim_memory",
    "common_type",
    "enclose",
    "format_graph",
    "product",
    "propagate",
    "prune",
    "verify",
]
