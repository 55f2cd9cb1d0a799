"""Mutates ONNX's own test models, and ours that have loops, sequences and functions."""

from functools import cache

import numpy as np
import onnx
import onnx_cases
from oddities import TEXTS, words_in
from onnx import helper, numpy_helper
from onnx_programs import PROGRAMS, parsed

from oarlock.frontends.onnx.node import OPERATORS

SPELLINGS = (*TEXTS[:1], *TEXTS[-1:], "SAME_UPPER", "SAME_LOWER", "VALID", "reverse", "none", "ij,jk", "...i->i...")
MOST_NODES = 12
"""Of a test model. The longer ones are functions, spelt out."""


@cache
def originals():
    """By kind, so that an operator with many tests comes up no more often than one with a few."""
    kinds = {}
    for case in onnx_cases.all_cases():
        inputs = case.runs[0][0]
        if len(case.operators) <= MOST_NODES and all(x.dtype.kind in "biuf" and x.size < 2**14 for x in inputs):
            kinds.setdefault(tuple(case.operators), []).append((case.name, case.model, inputs))
    for name, (text, runs) in PROGRAMS.items():
        kinds[name] = [(name, parsed(text).SerializeToString(), inputs) for inputs in runs]
    return list(kinds.values())


class OnnxModel:
    def __init__(self, contents, inputs):
        self.model, self.inputs = onnx.load_from_string(contents), list(inputs)
        self.graph = self.model.graph

    def free_sizes(self):
        for port in self.graph.input:
            for size in port.type.tensor_type.shape.dim:
                size.Clear()

    def store_inputs(self, start):
        """As real models hold their weights and settings."""
        for port, array in zip(self.graph.input[start:], self.inputs[start:], strict=True):
            self.graph.initializer.append(numpy_helper.from_array(array, port.name))
        del self.graph.input[start:], self.inputs[start:]

    def change_inputs(self, odd):
        changed = odd.arrays(self.inputs) if self.inputs else []
        for port, old, array in zip(self.graph.input, self.inputs, changed, strict=True):
            if (array.dtype, array.shape) != (old.dtype, old.shape):
                code = helper.np_dtype_to_tensor_dtype(array.dtype)
                port.type.CopyFrom(helper.make_tensor_type_proto(code, array.shape))
        self.inputs = changed

    def mutate(self, odd):
        graph = odd.pick([*_graphs(self.graph), *self.model.functions])
        if not graph.node:
            return
        node = odd.pick(graph.node)
        match odd.random.randrange(16):
            case 0:
                node.op_type = odd.pick(sorted(OPERATORS))
                del node.attribute[:]
            case 1 | 2:
                names = [x for other in (*self.graph.node, *graph.node) for x in (*other.input, *other.output)]
                side = odd.pick((node.input, node.input, node.output))
                side[:] = odd.sequence(side, lambda _: odd.pick(["", *names]))
            case 3:
                self.model.opset_import[0].version = odd.random.randint(7, onnx.defs.onnx_opset_version())
            case 4:
                _change_port(odd, graph if isinstance(graph, onnx.GraphProto) else self.graph)
            case 5 if self.graph.initializer:
                tensor = odd.pick(self.graph.initializer)
                if odd.chance(0.5):
                    tensor.dims[:] = odd.sequence(tensor.dims, odd.integer)
                else:
                    tensor.data_type = odd.random.randrange(30)
            case 6 if node.attribute:
                del node.attribute[odd.random.randrange(len(node.attribute))]
            case _:
                _change_attribute(odd, node)

    def files(self, odd):
        """Some have external data."""
        data = bytearray()
        for tensor in self.graph.initializer if odd.chance(0.2) else ():
            if tensor.HasField("raw_data"):
                numbers = {"offset": len(data), "length": len(tensor.raw_data)}
                data += tensor.raw_data
                tensor.ClearField("raw_data")
                tensor.data_location = onnx.TensorProto.EXTERNAL
                for key, value in {"location": "model.data", **numbers}.items():
                    tensor.external_data.add(key=key, value=str(odd.like(value) if odd.chance(0.05) else value))
        return {"model.onnx": self.model.SerializeToString()} | ({"model.data": bytes(data)} if data else {})


class Resizable:
    """An original with free sizes, and with the methods of a recording."""

    def __init__(self, chance):
        self._name, *original = chance.choice(chance.choice(originals()))
        self._model = OnnxModel(*original)
        self._model.store_inputs(chance.choice((1, 1, 2, 99)))
        self._model.free_sizes()

    def __str__(self):
        return self._name

    def files(self):
        return {"model.onnx": self._model.model.SerializeToString()}

    def runs(self):
        return [(self._model.inputs, [])]


def _graphs(graph):
    yield graph
    for attribute in (x for node in graph.node for x in node.attribute if x.HasField("g")):
        yield from _graphs(attribute.g)


def _change_port(odd, graph):
    if ports := odd.pick((graph.input, graph.output)):
        match odd.random.randrange(4):
            case 0:
                del ports[odd.random.randrange(len(ports))]
            case 1:
                ports.append(odd.pick(ports))
            case 2:
                odd.pick(ports).type.tensor_type.elem_type = odd.random.randrange(30)
            case 3:
                odd.pick(ports).type.tensor_type.ClearField("shape")


def _change_attribute(odd, node):
    stated = {x.name: helper.get_attribute_value(x) for x in node.attribute if not x.ref_attr_name}
    values = _standard_attributes(node.op_type) | stated
    if not (names := [name for name, value in values.items() if not isinstance(value, onnx.GraphProto)]):
        return
    old = values[name := odd.pick(names)]
    words = words_in(OPERATORS[node.op_type]) if node.op_type in OPERATORS else []
    if isinstance(old, onnx.TensorProto) and (array := numpy_helper.to_array(old)).dtype.kind in "biuf":
        new = numpy_helper.from_array(odd.arrays([np.array(array)])[0])
    else:
        new = odd.like(tuple(old) if isinstance(old, list) else old, (*SPELLINGS, *words))
    if isinstance(new, tuple):
        new = [x for x in new if type(x) is type(new[0]) and not isinstance(x, tuple)]
    kept = [x for x in node.attribute if x.name != name]
    made = helper.make_attribute(name, new, attr_type=onnx.AttributeProto.INTS if new == [] else None)
    node.CopyFrom(helper.make_node(node.op_type, node.input, node.output, node.name, domain=node.domain))
    node.attribute.extend([*kept, made])


def _standard_attributes(type):
    """Each with a value of its kind."""
    examples = {"INT": 1, "FLOAT": 1.0, "STRING": "", "INTS": (1, 1), "FLOATS": (1.0,), "STRINGS": ("",)}
    attributes = onnx.defs.get_schema(type).attributes if onnx.defs.has(type) else {}
    return {name: examples[x.type.name] for name, x in sorted(attributes.items()) if x.type.name in examples}
