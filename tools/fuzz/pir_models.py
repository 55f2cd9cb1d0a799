"""Mutates Paddle 3's models, as JSON."""

import copy
import json
import math

from oddities import DTYPES

from oarlock.formats.paddle_weights import read_weights, write_weights
from oarlock.formats.pir import read_pir
from oarlock.frontends.paddle.pir import pir_operators
from oarlock.frontends.paddle.pir.adapter import adapt

TYPE_TAGS = dict(zip(DTYPES, "bool i8 ui8 i16 i32 i64 f16 f32 f64".split(), strict=True))  # noqa: SIM905
TYPE_TAGS |= {"complex64": "c64", "complex128": "c128"}
ATTRIBUTE_TAGS = {bool: "0.a_bool", int: "0.a_i64", float: "0.a_f64", str: "0.a_str", tuple: "0.a_array"}
BOOKKEEPING = ("place", "name", "struct_name")


class PirModel:
    def __init__(self, path):
        self.document = json.loads(path.read_bytes())
        stored = adapt(read_pir(path)).weights()
        self.weights = read_weights(path.with_suffix(".pdiparams"), stored) if stored else {}
        self._main = self.document["program"]["regions"][0]["blocks"][0]["ops"]
        self._vandals = []

    def write(self, folder):
        for odd in self._vandals:
            _change_any_value(odd, self.document)
        (folder / "model.json").write_text(json.dumps(self.document))
        write_weights(folder / "model.pdiparams", [self.weights[name] for name in sorted(self.weights)])

    def declare_weight(self, name, array):
        for node in self._main:
            if node["#"] == "p" and node["A"][3] == name:
                _declare(node["O"], array)

    def declare_input(self, index, array, levels):
        for node in [node for node in self._main if node["#"] == "1.data"][index : index + 1]:
            for result in node["O"]:
                _declare(result, array)

    def mutate(self, odd):
        places = [(nodes, node) for nodes in _blocks(self._main) for node in nodes if node["#"] != "p"]
        inner = [(nodes, node) for nodes, node in places if node["#"] not in ("1.data", "1.fetch")]
        nodes, node = odd.pick(inner if inner and odd.chance(0.97) else places)
        known = [result["%"] for _, other in places for result in other["O"]]
        attributes = [attribute for attribute in node["A"] if attribute["N"] not in BOOKKEEPING]
        match odd.random.randrange(16):
            case 0 | 1:
                self._vandals.append(odd)  # Last, since the other mutations rely on the document's form.
            case 2:
                node["#"] = odd.pick(sorted(pir_operators())).replace("pd_op.", "1.") + "_" * odd.chance(0.2)
                node["A"] = node["A"] if odd.chance(0.3) else []
            case 3:
                nodes[:] = odd.sequence(nodes, lambda _: copy.deepcopy(node)) or nodes
            case 4:
                node["O"] = odd.sequence(node["O"], lambda _: {"%": odd.pick(known), "TT": {"#": "NULL"}})
            case number if number < 8 or not attributes:
                node["I"] = odd.sequence(node["I"], lambda _: {"%": odd.pick([0, *known])})
            case _:
                attribute = odd.pick(attributes)
                attribute["AT"] = _changed(odd, attribute["AT"])


def _blocks(nodes):
    yield nodes
    for node in nodes:
        for region in node.get("regions", []):
            for block in region["blocks"]:
                yield from _blocks(block["ops"])


def _declare(result, array):
    result["TT"] = {"#": "0.t_dtensor", "D": [{"#": f"0.t_{TYPE_TAGS[array.dtype.name]}"}, array.shape, "NCHW", [], 0]}


def _changed(odd, attribute):
    match attribute["#"], attribute.get("D", math.inf):
        case "1.a_dtype", _:
            return attribute | {"D": odd.pick((*DTYPES, "complex64"))}
        case "0.a_array", items:
            return attribute | {"D": odd.sequence(items, lambda item: _changed(odd, item or _encoded(0)))}
        case "1.a_scalar", [*_, number]:
            return _encoded(odd.like(number))
        case _, value:
            return _encoded(odd.like(tuple(value) if isinstance(value, list) else value))


def _encoded(value):
    return {"#": ATTRIBUTE_TAGS[type(value)], "D": list(map(_encoded, value)) if isinstance(value, tuple) else value}


def _change_any_value(odd, document):
    def places(node):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            if isinstance(node[key], dict | list):
                yield from places(node[key])

    node, key = odd.pick(list(places(document)))
    if odd.chance(0.2):
        del node[key]
    else:
        node[key] = odd.pick((None, {}, [], 10**400, [node[key]], *(odd.like(node[key]) for _ in range(5))))
