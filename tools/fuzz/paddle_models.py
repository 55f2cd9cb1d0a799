"""Mutates ProgramDesc and Paddle Lite models, as the records that both are read into."""

import math
from dataclasses import replace

from oddities import TEXTS, words_in

from oarlock.formats.lite import read_lite, write_nb
from oarlock.formats.paddle_records import DTYPE_CODES, Floats, Long, Longs, VariableKind, VariableReference
from oarlock.formats.paddle_weights import read_weights, write_weights
from oarlock.formats.program_desc import MESSAGES, program_bytes, read_program
from oarlock.frontends.paddle.single_operator import BUILT_IN

RELEASES = (0, 1008005, 2004000, 2006002, 3000000)
REFERENCE_KIND = 13


class PaddleModel:
    def __init__(self, path):
        self.program = read_program(path)
        stored = self.program.weights()
        weights = path.with_name("params") if path.name == "model" else path.with_suffix(".pdiparams")
        self.weights = read_weights(weights, stored) if stored else {}

    def write(self, folder):
        message = MESSAGES["Program"].FromString(program_bytes(self._writable()))
        for block, written in zip(self.program.blocks, message.blocks, strict=True):
            for record, operator in zip(block.operators, written.operators, strict=True):
                for name, value in record.attributes.items():
                    if isinstance(value, VariableReference):
                        operator.attributes.add(name=name.encode(), kind=REFERENCE_KIND, variable=value.name.encode())
        (folder / "model.pdmodel").write_bytes(message.SerializeToString())
        stored = [self.weights[x.name] for x in self.program.weights() if x.name in self.weights]
        write_weights(folder / "model.pdiparams", stored)

    def _writable(self):
        def writable(record):
            typed = {name: _typed(value) for name, value in record.attributes.items()}
            return replace(record, attributes={name: value for name, value in typed.items() if value is not None})

        def writable_block(block):
            variables = {name: x for name, x in block.variables.items() if x.kind is not VariableKind.OTHER}
            return replace(block, variables=variables, operators=list(map(writable, block.operators)))

        return replace(self.program, blocks=list(map(writable_block, self.program.blocks)))

    def declare_weight(self, name, array):
        self._declare(name, dtype_code=DTYPE_CODES[array.dtype], shape=array.shape)

    def declare_input(self, index, array, levels):
        for _, name in self._feeds()[index : index + 1]:
            self._declare(name, dtype_code=DTYPE_CODES[array.dtype], shape=array.shape, lod_levels=levels)

    def store_input(self, index, array):
        """As a weight, it is folded or packed at load."""
        for record, name in self._feeds()[index : index + 1]:
            self.program.blocks[0].operators.remove(record)
            self.weights[name] = array
            self.declare_weight(name, array)
            self._declare(name, persistable=True)

    def _feeds(self):
        feeds = [record for record in self.program.blocks[0].operators if record.type == "feed"]
        feeds.sort(key=lambda record: str(record.attributes.get("col")).zfill(4))
        return [(record, name) for record in feeds for name in record.outputs.get("Out", [])]

    def _declare(self, name, **changes):
        for block in self.program.blocks:
            if name in block.variables:
                block.variables[name] = replace(block.variables[name], **changes)

    def mutate(self, odd):
        places = [(block.operators, at) for block in self.program.blocks for at in range(len(block.operators))]
        inner = [(records, at) for records, at in places if records[at].type not in ("feed", "fetch")]
        records, at = odd.pick(inner if inner and odd.chance(0.97) else places)
        changes = [self._attribute] * 10 + [self._slot] * 4 + [self._type, self._variable, self._release]
        records[at] = odd.pick(changes)(odd, records[at]) or records[at]
        if odd.chance(0.03):
            records[:] = odd.sequence(records, lambda _: odd.pick(records)) or records

    def _names(self):
        return [name for block in self.program.blocks for name in block.variables] or ["x"]

    def _attribute(self, odd, record):
        words, attributes = _words(record.type), record.attributes
        name = odd.pick([name for name in attributes if not name.startswith(("op_", "use_"))] * 3 + words)
        if odd.chance(0.05):
            attributes.pop(name, None)
        elif odd.chance(0.02):
            attributes[name] = VariableReference(odd.pick(self._names()))
        else:
            texts = (*TEXTS, *words)
            attributes[name] = odd.like(attributes[name], texts) if name in attributes else odd.anything(texts)

    def _slot(self, odd, record):
        slots = record.inputs if odd.chance(0.8) else record.outputs
        slot = odd.pick([*slots] * 2 + [word for word in _words(record.type) if word[0].isupper()])
        slots[slot] = odd.sequence(slots.get(slot, []), lambda _: odd.pick(self._names()))

    def _type(self, odd, record):
        """Mostly with the slots that the new type reads, and without the attributes that it would refuse."""
        type = odd.pick(sorted(BUILT_IN))
        if odd.chance(0.2):
            return replace(record, type=type)
        read = [name for names in record.inputs.values() for name in names] or self._names()
        written = [name for names in record.outputs.values() for name in names][:1]
        slots = [word for word in _words(type) if word[0].isupper()]
        inputs = {slot: [odd.pick(read)] for slot in slots if "Out" not in slot and odd.chance(0.8)}
        outputs = {slot: written for slot in ("Out", *slots) if slot not in inputs}
        attributes = {name: value for name, value in record.attributes.items() if name in _words(type)}
        return replace(record, type=type, inputs=inputs, outputs=outputs, attributes=attributes)

    def _variable(self, odd, _):
        changes = {
            "kind": odd.pick(list(VariableKind)),
            "dtype_code": odd.random.randrange(-1, 25),
            "shape": tuple(odd.integer() for _ in range(odd.pick((0, 1, 2, 3, 4, 5, 70)))),
            "lod_levels": odd.pick((-1, 0, 1, 2, 3, 10**6)),
            "persistable": odd.chance(0.5),
        }
        field = odd.pick(list(changes))
        self._declare(odd.pick(self._names()), **{field: changes[field]})

    def _release(self, odd, _):
        self.program = replace(self.program, version=odd.pick(RELEASES))


class LiteModel(PaddleModel):
    def __init__(self, path):
        model = read_lite(path, None)
        self.program, self.weights = model.program, model.weights

    def write(self, folder):
        for variable in self.program.weights():
            if variable.name not in self.weights:
                self._declare(variable.name, persistable=False)
        write_nb(folder / "model.nb", self._writable(), self.weights)


def _words(type):
    return ["X", *(words_in(BUILT_IN[type]) if type in BUILT_IN else ())]


def _typed(value):
    """As one of the types that the writers take, or None."""
    if isinstance(value, VariableReference):
        return None
    if isinstance(value, float) and abs(value) > 3.4e38:
        return value * math.inf
    if type(value) is int and not -(2**31) <= value < 2**31:
        return Long(value)
    if not isinstance(value, tuple):
        return value
    kinds = set(map(type, value))
    if kinds == {int}:
        return value if all(-(2**31) <= item < 2**31 for item in value) else Longs(value)
    if kinds in ({float}, {int, float}):
        return Floats(_typed(float(item)) for item in value)
    return value if kinds in ({str}, {bool}, set()) else None
