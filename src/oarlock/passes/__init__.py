"""Graph to graph. Each pass keeps the meaning, and any of them can be left out."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from oarlock.ir import Graph, Node
from oarlock.passes.affine import merge_affine
from oarlock.passes.attention import find_attention
from oarlock.passes.folding import fold_constants
from oarlock.passes.fusion import fuse
from oarlock.passes.hoisting import hoist_invariants
from oarlock.passes.layout import choose_layout
from oarlock.passes.linear import reorder_linear
from oarlock.passes.products import multiply_computed_filters
from oarlock.passes.quantization import use_levels
from oarlock.passes.regrouping import regroup_heads
from oarlock.passes.shapes import follow_sizes
from oarlock.passes.specializing import specialize
from oarlock.passes.spellings import find_layers
from oarlock.passes.squeezing import squeeze_signals
from oarlock.passes.widening import widen_transposed

__all__ = ["Pass", "pipeline"]

Pass = Callable[[Graph], Graph]


def pipeline(fusable: Callable[[Node], bool]) -> Sequence[Pass]:
    """The passes in order. `fusable` tells the nodes that a back end can run inside a `Fused` one."""
    return [
        hoist_invariants,
        specialize,
        use_levels,
        fold_constants,
        follow_sizes,
        find_layers,
        squeeze_signals,
        multiply_computed_filters,
        merge_affine,
        reorder_linear,
        regroup_heads,
        find_attention,
        choose_layout,
        partial(fuse, fusable=fusable),
        widen_transposed,
    ]
