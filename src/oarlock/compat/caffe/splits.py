"""The layers as Caffe lists them: with a Split after each blob that several layers read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from oarlock.compat.nets import LayerInfo


@dataclass
class ListedLayer:
    name: str
    type: str
    bottoms: list[str]
    tops: list[str]
    index: int
    """Among the prototxt's layers. An added Split has that of the layer before it."""
    is_added: bool = field(default=False, kw_only=True)


def with_splits(layers: Sequence[LayerInfo]) -> list[ListedLayer]:
    listed = [ListedLayer(x.name, x.type, list(x.bottoms), list(x.tops), index) for index, x in enumerate(layers)]
    writers: dict[str, tuple[int, int]] = {}
    readers: dict[tuple[int, int], list[tuple[ListedLayer, int]]] = defaultdict(list)
    for layer in listed:
        for slot, name in enumerate(layer.bottoms):
            readers[writers[name]].append((layer, slot))
        writers.update((name, (layer.index, slot)) for slot, name in enumerate(layer.tops))
    result = []
    for layer in listed:
        result.append(layer)
        for slot, name in enumerate(layer.tops):
            if len(uses := readers[layer.index, slot]) > 1:
                split = f"{name}_{layer.name}_{slot}_split"
                tops = [f"{split}_{number}" for number in range(len(uses))]
                for top, (reader, reader_slot) in zip(tops, uses, strict=True):
                    reader.bottoms[reader_slot] = top
                result.append(ListedLayer(split, "Split", [name], tops, layer.index, is_added=True))
    return result
