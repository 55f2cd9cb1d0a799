"""Merges into each convolution and matrix product the batch norm, factors, offsets and activation that follow it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from oarlock.formats.paddle_records import Floats
from oarlock.ir import FLOAT32, Array, Graph, Node, TensorType, Value
from oarlock.ir.patterns import sole_readers
from oarlock.writers.lite.kernels import Target
from oarlock.writers.paddle.calls import Call

_CONVOLUTIONS = ("conv2d", "depthwise_conv2d", "conv2d_transpose")
_ACTIVATION_SETTINGS = {
    "relu": {},
    "relu6": {"threshold": "fuse_brelu_threshold"},
    "leaky_relu": {"alpha": "leaky_relu_alpha"},
    "hard_swish": {name: f"hard_swish_{name}" for name in ("threshold", "scale", "offset")},
}
"""What a convolution calls the attributes of the activations that it can take in."""


def fuse(graph: Graph, target: Target) -> Graph:
    """The graph holds `Call`s. Its nodes are changed in place."""
    fuser = _Fuser(graph, target)
    for node in graph.nodes:
        if isinstance(node.op, Call) and node not in fuser.absorbed:
            fuser.extend(node, node.op)
    return Graph(graph.inputs, [node for node in graph.nodes if node not in fuser.absorbed], graph.outputs)


class _Fuser:
    def __init__(self, graph: Graph, target: Target) -> None:
        self.absorbed: set[Node] = set()
        self._target, self._readers = target, sole_readers(graph)

    def extend(self, node: Node, call: Call) -> None:
        if call.attributes.get("enable_int8"):
            self._int8_layer(node, call)
        elif call.type in _CONVOLUTIONS and node.inputs[1].constant is not None:
            self._convolution(node, call)
        elif call.type == "matmul_v2" and self._is_layer(*node.inputs):
            self._fully_connected(node)
        elif call.type == "elementwise_add" and node.outputs[0].type.dtype == FLOAT32 and self._take(node, "relu"):
            attributes = {**call.attributes, "act_type": "relu"}
            node.op = replace(call, type="fusion_elementwise_add_activation", attributes=attributes)

    def _is_layer(self, x: Value, weights: Value) -> bool:
        """Whether a product can become an `fc`. Shared weights can't: they would be stored once for each product."""
        is_matrix = weights.constant is not None and weights.type.rank == 2 and weights in self._readers
        return is_matrix and len(x.type.known_shape or ()) > 1

    def _convolution(self, node: Node, call: Call) -> None:
        filters, groups = np.asarray(node.inputs[1].constant), call.attributes["groups"]
        is_transposed = call.type == "conv2d_transpose"
        factors, offsets = self._take_affine(node, 1, filters.shape[1] * groups if is_transposed else len(filters))
        if is_transposed:
            factors = factors.reshape(groups, -1).repeat(len(filters) // groups, axis=0)
        _store(node, filters * factors.reshape(len(filters), -1, 1, 1), offsets)
        kinds = set(_ACTIVATION_SETTINGS)
        if is_transposed or (call.type == "depthwise_conv2d" and self._target == "arm"):
            kinds.remove("hard_swish")
        attributes = {**call.attributes, **self._take_activation(node, *kinds)}
        node.op = replace(call, inputs={**call.inputs, "Bias": 1}, attributes=attributes)

    def _int8_layer(self, node: Node, call: Call) -> None:
        """A convolution takes in the rounding of its result too, if nothing else reads that as floats."""
        levels, attributes = np.asarray(node.inputs[1].constant), dict(call.attributes)
        is_fc = call.type == "fc"
        steps = "W0_scale" if is_fc else "Filter0_scale"
        axis = attributes["in_num_col_dims"] if is_fc else 1
        factors, offsets = self._take_affine(node, axis, len(attributes[steps]), least_factor=0)
        attributes[steps] = Floats((factors * attributes[steps]).astype(FLOAT32).tolist())
        _store(node, levels, offsets)
        # In Lite 2.10 at least, `leaky_relu` is wrong in int8, and so is an `fc` with an activation or an int8 result.
        if not is_fc:
            attributes |= self._take_activation(node, "relu", "relu6")
            self._take_rounding(node, attributes)
        node.op = replace(call, inputs={**call.inputs, "Bias": 1}, attributes=attributes)

    def _take_rounding(self, node: Node, attributes: dict[str, Any]) -> None:
        """Lite misplaces the bound of `relu6` in an int8 result. If the levels end before it, `relu` does the same."""
        reader = self._sole_reader(node)
        if not (reader and isinstance(reader.op, Call) and reader.op.type == "calib"):
            return
        step = reader.op.attributes["scale"]
        if attributes.get("act_type") == "relu6":
            if attributes["fuse_brelu_threshold"] <= 126.5 * step:
                return
            del attributes["fuse_brelu_threshold"]
            attributes["act_type"] = "relu"
        attributes["Output0_scale"] = Floats([step])
        self._absorb(node, reader)

    def _take_activation(self, node: Node, *kinds: str) -> dict[str, Any]:
        """A convolution's attributes for it."""
        if not (activation := self._take(node, *kinds)):
            return {}
        settings = {new: activation.attributes[old] for old, new in _ACTIVATION_SETTINGS[activation.type].items()}
        return settings | {"with_act": True, "act_type": activation.type}

    def _fully_connected(self, node: Node) -> None:
        weights, last = np.asarray(node.inputs[1].constant), node.inputs[0].type.rank - 1
        factors, offsets = self._take_affine(node, last, weights.shape[1])
        _store(node, weights * factors, offsets)
        attributes: dict[str, Any] = {"in_num_col_dims": last}
        if self._take(node, "relu"):
            attributes["activation_type"] = "relu"
        node.op = Call("fc", {"Input": 1, "W": 1, "Bias": 1}, {"Out": 1}, attributes)

    def _sole_reader(self, node: Node) -> Node | None:
        reader = self._readers.get(result := node.outputs[0])
        return reader if reader and reader.inputs[0] is result else None

    def _absorb(self, node: Node, reader: Node) -> None:
        self.absorbed.add(reader)
        node.outputs = reader.outputs[:1]
        node.outputs[0].producer = node

    def _take(self, node: Node, *types: str) -> Call | None:
        if (reader := self._sole_reader(node)) and isinstance(reader.op, Call) and reader.op.type in types:
            self._absorb(node, reader)
            return reader.op
        return None

    def _take_affine(self, node: Node, axis: int, channels: int, least_factor: float = -np.inf) -> tuple[Array, Array]:
        """A factor and an offset for each channel, which do what the absorbed operators did."""
        factors, offsets = np.ones(channels), np.zeros(channels)
        while (reader := self._sole_reader(node)) and (step := _affine(reader, axis, channels)):
            if not all((np.abs(part) < 1e18).all() for part in step):  # Further products might overflow.
                break
            if (step[0] < least_factor).any():
                break
            factors, offsets = factors * step[0], offsets * step[0] + step[1]
            self._absorb(node, reader)
        return factors, offsets


def _store(node: Node, weights: Array, offsets: Array) -> None:
    """Even a bias of zeros is stored: without one, the x86 `fc` skips its activation."""
    x, old = node.inputs
    stored = Value(TensorType.of(weights.astype(old.type.dtype)), old.name or f"{node.origin.name}.weight")
    node.inputs = (x, stored, Value(TensorType.of(offsets.astype(FLOAT32)), f"{node.origin.name}.fused_bias"))


def _affine(node: Node, axis: int, channels: int) -> tuple[Array, Array] | None:
    """The factors and offsets that a node applies along an axis of its first operand, if that is all it does."""
    call, rank = node.op, node.inputs[0].type.rank
    constants = [value.constant.astype(np.float64) for value in node.inputs[1:] if value.constant is not None]
    if not isinstance(call, Call) or len(constants) < len(node.inputs) - 1:
        return None
    settings, one, zero = call.attributes, np.ones(1), np.zeros(1)
    with np.errstate(all="ignore"):
        if call.type == "scale":
            return one * settings["scale"], one * settings["bias"]
        if call.type == "batch_norm" and axis == (1 if settings["data_layout"] == "NCHW" else rank - 1):
            scale, bias, mean, variance = constants
            factors = scale / np.sqrt(variance + settings["epsilon"])
            return factors, bias - mean * factors
        if not call.type.startswith("elementwise_") or constants[0].ndim > rank:
            return None
        shape, vector = constants[0].shape, constants[0].reshape(-1)
        place = axis - (rank - len(shape) if settings["axis"] == -1 else settings["axis"])
        if len(vector) != 1 and not (0 <= place < len(shape) and shape[place] == len(vector) == channels):
            return None
        steps = {"add": (one, vector), "sub": (one, -vector), "mul": (vector, zero), "div": (1 / vector, zero)}
        return steps.get(call.type.removeprefix("elementwise_"))
