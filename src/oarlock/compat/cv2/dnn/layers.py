"""A Caffe net's layers, as OpenCV names and numbers them."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from oarlock.compat.nets import CaffeNet, Tap
from oarlock.frontends.caffe.importer import NetImporter
from oarlock.ir import Value

INPUT_TYPE = "__NetInputLayer__"


class UnsharingImporter(NetImporter):
    def blob(self, name: str) -> Value:
        """In Caffe, a layer that works in place changes every view of its blob. In OpenCV, it changes only that."""
        return self.blobs[name]


@dataclass(frozen=True)
class Entry:
    name: str
    type: str
    bottoms: tuple[Tap, ...]
    tops: tuple[Tap, ...]
    index: int | None = None
    """Among the prototxt's layers."""


def list_layers(net: CaffeNet) -> list[Entry]:
    """Layer 0 holds all inputs. A convolution goes by its top's name, and a name that comes again gets a number."""
    latest = {name: (-1, name) for name in net.input_shapes}
    entries, seen = [Entry("_input", INPUT_TYPE, (), tuple(latest.values()))], Counter[str]()
    for index, layer in enumerate(net.layers):
        name = f"{layer.name}_{seen[layer.name]}" if seen[layer.name] else layer.name
        seen[layer.name] += 1
        if layer.is_input:
            continue
        bottoms, tops = tuple(latest[name] for name in layer.bottoms), tuple((index, top) for top in layer.tops)
        if layer.type == "Convolution":
            pairs = zip(bottoms, tops, strict=True)
            entries += [Entry(top[1], layer.type, (bottom,), (top,), index) for bottom, top in pairs]
        else:
            type = "Convolution" if layer.type == "ConvolutionDepthwise" else layer.type
            entries.append(Entry(name, type, bottoms, tops, index))
        latest.update(zip(layer.tops, tops, strict=True))
    return entries


def needed_for(taps: tuple[Tap, ...], entries: list[Entry]) -> tuple[tuple[int, ...], list[str]]:
    """The indices of the layers that the taps come from, and the inputs that those read."""
    wanted, indices = set(taps), set()
    for entry in reversed(entries):
        if entry.index is not None and (entry.index in indices or not wanted.isdisjoint(entry.tops)):
            indices.add(entry.index)
            wanted.update(entry.bottoms)
    return tuple(sorted(indices)), [name for tap in entries[0].tops if tap in wanted for name in tap[1:]]
