"""Puts layers of a float graph into 8 bits."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from oarlock import ops
from oarlock.ir import FLOAT32, Array, Graph, Node, Value
from oarlock.passes.affine import merge_affine
from oarlock.passes.rewriter import Rewriter
from oarlock.quantizer.calibration import Statistics
from oarlock.quantizer.encoding import HIGHEST_LEVEL, Encoding, encode
from oarlock.quantizer.layers import Layer, Source

QUANTIZE = ops.Quantize(-HIGHEST_LEVEL - 1, HIGHEST_LEVEL, halves_to_even=True)


class Variants:
    """Makes graphs in which some of the layers are quantised."""

    def __init__(self, graph: Graph, statistics: Mapping[Source, Statistics]) -> None:
        self.graph = graph
        self._encode = functools.cache(lambda readers: encode(readers, statistics[readers[0].source]))

    def with_quantized(self, layers: Collection[Layer], outputs: Sequence[Value] | None = None) -> Graph:
        readers: dict[Source, tuple[Layer, ...]] = defaultdict(tuple)
        for layer in layers:
            readers[layer.source] += (layer,)
        encodings = {layer: self._encode(readers[layer.source]) for layer in layers}
        graph = Graph(self.graph.inputs, self.graph.nodes, self.graph.outputs if outputs is None else tuple(outputs))
        return merge_affine(_Quantizer(graph, encodings, self._only_in_levels(layers)).run())

    def _only_in_levels(self, layers: Collection[Layer]) -> dict[Value, Layer]:
        """The tensors that needn't be stored as floats if their residual sums read the levels too."""
        nodes, in_floats = {layer.node for layer in layers}, {*self.graph.inputs, *self.graph.outputs}
        for node in self.graph.nodes:
            if node not in nodes and node.op != ops.Elementwise("add") and not isinstance(node.op, ops.ShapeOf):
                in_floats.update(node.inputs)
        return {layer.x: layer for layer in layers if layer.x not in in_floats}


class _Quantizer(Rewriter):
    def __init__(self, graph: Graph, encodings: Mapping[Layer, Encoding], in_levels: Mapping[Value, Layer]) -> None:
        super().__init__(graph)
        self._encodings, self._in_levels = encodings, in_levels
        self._layers = {layer.node: layer for layer in encodings}
        self._rounded: dict[Source, Value] = {}

    def rewrite(self, node: Node, inputs: list[Value]) -> Sequence[Value]:
        if layer := self._layers.get(node):
            return [self._product(layer)]
        restore = self._rounded_input if isinstance(node.op, ops.ShapeOf) else self._restored_input
        pairs = zip(map(self._in_levels.get, node.inputs), inputs, strict=True)
        return super().rewrite(node, [restore(reader) if reader else x for reader, x in pairs])

    def _product(self, layer: Layer) -> Value:
        g, encoding = self.g, self._encodings[layer]
        levels, steps, bias = encoding.weights[layer]
        x, steps = self._rounded_input(layer), layer.along_outputs(steps / encoding.steps.max())
        weights = g.apply(ops.Dequantize(), g.constant(layer.as_weights(levels)), g.constant(steps, FLOAT32))
        return g.add(g.apply(layer.node.op, x, weights), g.constant(layer.along_channels(bias)))

    def _rounded_input(self, layer: Layer) -> Value:
        """Shifted and equalised, so that its channels have one step."""
        if layer.source not in self._rounded:
            g, (steps, centres, _) = self.g, self._encodings[layer]
            step, factors = steps.max(), steps.max() / steps
            x = self._affine(self.new(layer.x), layer, factors, -centres * factors)
            levels = g.apply(QUANTIZE, x, g.constant(1 / step, FLOAT32))
            self._rounded[layer.source] = g.apply(ops.Dequantize(), levels, g.constant(step, FLOAT32))
        return self._rounded[layer.source]

    def _restored_input(self, layer: Layer) -> Value:
        steps, centres, _ = self._encodings[layer]
        return self._affine(self._rounded_input(layer), layer, steps / steps.max(), centres)

    def _affine(self, x: Value, layer: Layer, factors: Array, offsets: Array) -> Value:
        if (factors != 1).any():
            x = self.g.multiply(x, self.g.constant(layer.along_channels(factors)))
        return self.g.add(x, self.g.constant(layer.along_channels(offsets))) if offsets.any() else x
