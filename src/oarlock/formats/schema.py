"""Protobuf message classes from a compact description.

Each schema has a descriptor pool of its own, so it can't clash with Paddle's or Caffe's in the same process.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_Field = descriptor_pb2.FieldDescriptorProto


def message_classes(messages: Mapping[str, Mapping[str, tuple[int, str]]]) -> dict[str, Any]:
    """`messages` gives each field's number and type. A type that ends in `[]` is repeated."""
    file = descriptor_pb2.FileDescriptorProto(name="schema.proto", package="oarlock")
    for message_name, fields in messages.items():
        message = file.message_type.add(name=message_name)
        for name, (number, spelling) in fields.items():
            kind = spelling.removesuffix("[]")
            field = message.field.add(name=name, number=number)
            field.label = _Field.LABEL_OPTIONAL if kind == spelling else _Field.LABEL_REPEATED
            if kind in messages:
                field.type, field.type_name = _Field.TYPE_MESSAGE, f".oarlock.{kind}"
            else:
                field.type = _Field.Type.Value(f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return {name: message_factory.GetMessageClass(pool.FindMessageTypeByName(f"oarlock.{name}")) for name in messages}
