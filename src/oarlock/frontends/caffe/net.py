"""Which of a prototxt's layers run."""

from __future__ import annotations

from collections.abc import Sequence

from oarlock.errors import ModelError
from oarlock.formats.prototxt import Field
from oarlock.frontends.caffe.message import Message
from oarlock.frontends.caffe.upgrade import upgraded_layers

IS_TRAINING = {"TRAIN": True, "TEST": False}

_HARMLESS_FIELDS = """
    name force_backward debug_info state layer layers
    engine mem_param compile_net_state global_grad_scale global_grad_scale_adaptive reduce_buckets eltwise_mem_sharing
    default_forward_type default_backward_type default_forward_math default_backward_math default_conv_algos_override
    default_cudnn_math_override
"""


def inference_layers(net: Message) -> list[Message]:
    """The layers of the TEST phase, in today's syntax. The net's own inputs come first, as an Input layer."""
    stages = set(net.message("state").all("stage", str))
    # Each layer notes by itself which of its fields are read.
    layers = [Message(layer.fields) for layer in upgraded_layers(net) if _is_included(layer, stages)]
    if not layers:
        raise ModelError("the prototxt has no layers for the TEST phase")
    inputs = _input_layers(net)
    net.ignore(*_HARMLESS_FIELDS.split())
    net.refuse_unread()
    return inputs + layers


def _is_included(layer: Message, stages: set[str]) -> bool:
    """Caffe keeps the stages that a net states, but sets the phase and the level when it loads it."""

    def holds(rule: Message) -> bool:
        return (
            not rule.choice("phase", "TEST", IS_TRAINING)
            and rule.get("min_level", 0) <= 0 <= rule.get("max_level", 0)
            and stages.issuperset(rule.all("stage", str))
            and stages.isdisjoint(rule.all("not_stage", str))
        )

    if "include" in layer:
        return any(map(holds, layer.messages("include")))
    return not any(map(holds, layer.messages("exclude")))


def _input_layers(net: Message) -> list[Message]:
    def renamed(old: str, new: str) -> list[Field]:
        net.ignore(old)
        return [Field(new, field.line, field.value) for field in net.fields if field.name == old]

    tops, shapes, sizes = renamed("input", "top"), renamed("input_shape", "shape"), renamed("input_dim", "dim")
    shapes += [Field("shape", sizes[start].line, sizes[start : start + 4]) for start in range(0, len(sizes), 4)]
    return [Message([Field("type", 0, "Input"), *tops, Field("input_param", 0, shapes)])] if tops else []


def needed_for(outputs: Sequence[str], layers: Sequence[Message]) -> list[Message]:
    """The layers that these blobs come from. A blob is what the last layer that writes it leaves there."""
    wanted, kept = set(outputs), []
    for layer in reversed(layers):
        if not wanted.isdisjoint(tops := layer.all("top", str)):
            wanted.difference_update(tops)
            wanted.update(layer.all("bottom", str))
            kept.append(layer)
    return kept[::-1]
