"""Mutates Caffe's nets, as trees of fields, and their blobs."""

import json
from dataclasses import dataclass

from oddities import TEXTS, words_in

from oarlock.formats.caffemodel import MESSAGES, read_caffemodel
from oarlock.formats.prototxt import read_prototxt
from oarlock.frontends.caffe.layer import LAYERS

CONSTANTS = ("MAX", "AVE", "SUM", "PROD", "TRAIN", "TEST", "FLOOR", "WITHIN_CHANNEL", "CORNER", "CENTER_SIZE", "0", "2")


@dataclass
class Entry:
    name: str
    value: str | list
    """A message's entries, or a scalar as it is spelled."""


class CaffeModel:
    def __init__(self, path):
        self.net = _entries(read_prototxt(path))
        stored = path.with_suffix(".caffemodel")
        layers = read_caffemodel(stored) if stored.exists() else []
        self.weights = {(name, index): blob for name, blobs in layers for index, blob in enumerate(blobs)}

    def write(self, folder):
        (folder / "model.prototxt").write_text(_text(self.net), "utf-8")
        layers = {}
        for (name, _), blob in self.weights.items():
            layers.setdefault(name, []).append({"shape": {"sizes": blob.shape}, "floats": blob.astype("f8").flat})
        if layers:
            net = MESSAGES["Net"](layers=[{"name": name.encode(), "blobs": blobs} for name, blobs in layers.items()])
            (folder / "model.caffemodel").write_bytes(net.SerializeToString())

    def declare_weight(self, name, array):
        """A prototxt doesn't declare its blobs."""

    def declare_input(self, index, array, levels):
        shapes = [entries for name, entries in _messages(self.net) if name in ("shape", "input_shape")]
        for entries in shapes[index : index + 1]:
            entries[:] = [Entry("dim", str(size)) for size in array.shape]

    def mutate(self, odd):
        messages = list(_messages(self.net))
        layers = [entries for name, entries in messages if name in ("layer", "layers")] or [self.net]
        layer = odd.pick(layers)
        settings = [entries for _, entries in _messages(layer)] or [layer]
        numbers = [entry for entries in settings for entry in entries if isinstance(entry.value, str)]
        match odd.random.randrange(16):
            case 0:
                entries = odd.pick([self.net, *(entries for _, entries in messages)])
                entries[:] = odd.sequence(entries, lambda _: Entry("dim", odd.pick(([], "1"))))
            case 1:
                layer[:] = [entry for entry in layer if entry.name != "type" and not entry.name.endswith("_param")]
                layer.append(Entry("type", json.dumps(odd.pick(sorted(LAYERS)))))
                _add_settings(odd, layer, odd.random.randrange(4))
            case 2 | 3:
                side = odd.pick(("bottom", "bottom", "top"))
                blobs = [x.value for entries in (self.net, *layers) for x in entries if x.name in ("top", "input")]
                names = odd.sequence([x.value for x in layer if x.name == side], lambda _: odd.pick(blobs or ['"x"']))
                layer[:] = [x for x in layer if x.name != side] + [Entry(side, name) for name in names]
            case number if number < 8 or not numbers:
                _add_settings(odd, layer, 1)
            case _:
                entry = odd.pick(numbers)
                entry.value = _respelled(odd, entry.value)


def _add_settings(odd, layer, count):
    type = next((entry.value.strip('"') for entry in layer if entry.name == "type" and entry.value != []), "")
    words = words_in(LAYERS[type]) if type in LAYERS else []
    if not (messages := [entries for name, entries in _messages(layer) if name.endswith("_param")]):
        layer.append(Entry(next((word for word in words if word.endswith("_param")), "param"), []))
        messages = [layer[-1].value]
    for _ in range(count):
        entries = odd.pick(messages)
        name = odd.pick([word for word in words if not word.endswith("_param")] + [x.name for x in entries] or ["axis"])
        if odd.chance(0.8):
            entries[:] = [entry for entry in entries if entry.name != name]
        entries.append(Entry(name, _respelled(odd, odd.pick(("1", "1", "1", "1.0", "true", "MAX")))))


def _respelled(odd, old):
    if old in ("true", "false"):
        value = odd.chance(0.5)
    elif old.lstrip("-").isdigit():
        value = int(old)
    elif old[0] in "-.0123456789":
        value = 1.0
    else:
        value = old
    new = odd.like(value, (*CONSTANTS, *map(json.dumps, (*TEXTS[:4], "constant", "bilinear"))))
    return str(list(new)).replace("(", "[").replace(")", "]") if isinstance(new, tuple) else str(new)


def _entries(fields):
    def value(field):
        if isinstance(field.value, list):
            return _entries(field.value)
        return json.dumps(field.value, ensure_ascii=False) if field.quoted else field.value

    return [Entry(field.name, value(field)) for field in fields]


def _messages(entries):
    for entry in entries:
        if isinstance(entry.value, list):
            yield entry.name, entry.value
            yield from _messages(entry.value)


def _text(entries):
    return "".join(
        f"{x.name}: {x.value}\n" if isinstance(x.value, str) else f"{x.name} {{\n{_text(x.value)}}}\n" for x in entries
    )
