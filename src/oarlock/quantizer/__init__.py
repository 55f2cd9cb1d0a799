"""Quantises a float graph to 8 bits, by samples of its inputs and with no training."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from oarlock import ops
from oarlock.errors import InputError
from oarlock.ir import Graph, regions_of
from oarlock.passes.affine import merge_affine
from oarlock.passes.folding import fold_constants
from oarlock.passes.linear import reorder_linear
from oarlock.quantizer.calibration import calibrate
from oarlock.quantizer.guard import Guard, shares_of_work
from oarlock.quantizer.layers import Layer, find_layers
from oarlock.quantizer.rewriting import Variants
from oarlock.quantizer.samples import Samples


class Quantized(NamedTuple):
    graph: Graph
    chosen: list[Layer]
    shares: dict[Layer, float]
    """Of the work, for every layer."""
    harms: dict[Layer, float]
    """For those that the guard has tried."""
    error: float


@np.errstate(all="ignore")
def simplify(graph: Graph) -> Graph:
    """With batch norm and the like in the weights. Refuses a graph that can't be quantised."""
    if _rounds_activations(graph):
        raise InputError("it is quantised already. Start from the float model")
    graph = reorder_linear(merge_affine(fold_constants(graph)))
    if not find_layers(graph):
        raise InputError(
            "it has nothing to quantise: no convolution or matrix product with float32 weights, outside loops"
        )
    return graph


@np.errstate(all="ignore")
def quantize_graph(graph: Graph, samples: Samples, all_layers: bool) -> Quantized:
    """Takes what `simplify` gives."""
    layers = find_layers(graph)
    statistics = calibrate(graph, layers, samples)
    shares, variants = shares_of_work(layers, statistics), Variants(graph, statistics)
    if not (usable := [layer for layer in layers if statistics[layer.source].has_range]):
        raise InputError("on these samples, the input of every layer is zero, empty or not finite")
    guard = Guard(variants, statistics, samples)
    harms = {} if all_layers else guard.harms(usable)
    chosen, error = (usable, guard.error(usable)) if all_layers else guard.choose(harms, shares)
    if not chosen:
        raise InputError(
            "every layer loses too much in 8 bits. More samples may help. "
            "--all-layers, or all_layers=True, quantises them regardless"
        )
    return Quantized(variants.with_quantized(chosen), chosen, shares, harms, error)


def _rounds_activations(graph: Graph) -> bool:
    return any(isinstance(x.op, ops.Quantize) or any(map(_rounds_activations, regions_of(x.op))) for x in graph.nodes)
