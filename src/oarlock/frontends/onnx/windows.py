"""How convolutions and poolings state their window."""

from __future__ import annotations

from dataclasses import replace

from oarlock.errors import ModelError, UnsupportedError
from oarlock.frontends.onnx.node import Node
from oarlock.ir import Value, all_known
from oarlock.ops import Window

_AUTO_PADS = {"": "NOTSET"} | {name: name for name in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")}


def auto_pad(node: Node) -> str:
    return node.choice("auto_pad", "NOTSET", _AUTO_PADS)


def stated_window(node: Node, sizes: tuple[int, ...]) -> Window:
    """Without the padding that `auto_pad` may ask for."""
    if not (rank := len(sizes)):
        raise ModelError("its window has no axes")
    ones, pads = (1,) * rank, node.ints("pads")
    if not pads or auto_pad(node) != "NOTSET":
        pads = (0,) * 2 * rank
    return Window(sizes, node.ints("strides") or ones, node.ints("dilations") or ones, pads[:rank], pads[rank:])


def sliding_window(node: Node, x: Value, sizes: tuple[int, ...]) -> Window:
    """If it is still `same` for SAME_LOWER, that padding depends on open sizes, and the caller must swap its sides."""
    window = stated_window(node, sizes)
    if not auto_pad(node).startswith("SAME"):
        return window
    window, image = replace(window, same=True), x.type.dims(len(sizes) + 2)[2:]
    deciding = tuple(size if stride > 1 else 1 for size, stride in zip(image, window.strides, strict=True))
    if not all_known(deciding):
        return window
    less, more = zip(*(window.padding(axis, size) for axis, size in enumerate(deciding)), strict=True)
    before, after = (more, less) if auto_pad(node) == "SAME_LOWER" else (less, more)
    return replace(window, before=before, after=after, same=False)


def swaps_padding(node: Node, window: Window) -> bool:
    return window.same and auto_pad(node) == "SAME_LOWER"


def filter_sizes(node: Node, weights: Value) -> tuple[int, ...]:
    sizes = node.ints("kernel_shape") or (weights.type.known_shape or ())[2:]
    if (weights.type.known_shape is None and not sizes) or not all_known(sizes):
        raise UnsupportedError("the filter's window size isn't known until the model runs")
    return tuple(sizes)
