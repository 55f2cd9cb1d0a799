"""Frozen dataclasses that are quick to define."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Callable
from dataclasses import MISSING
from typing import Any, ClassVar, dataclass_transform


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
class Frozen:
    """Each subclass is a dataclass that compares by value, and that mypy keeps from being changed.

    `dataclass(frozen=True)` compiles six methods for each class, which would be a fifth of a warm start. Here only
    `__init__` is compiled, and only for the classes that get an instance.
    """

    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]
    _compared: ClassVar[Callable[[object], object]]
    _shown: ClassVar[list[str]]

    def __init_subclass__(cls, *, kw_only: bool = False, eq: bool = True) -> None:
        doc, cls.__doc__ = cls.__doc__, "-"  # Without one, `dataclass` takes long to write its own.
        dataclasses.dataclass(cls, init=False, repr=False, eq=False, kw_only=kw_only, match_args=False)
        fields = dataclasses.fields(cls)
        names = [field.name for field in fields if field.compare]
        cls.__doc__, cls._compared = doc, operator.attrgetter("__class__", *names) if eq else id
        cls._shown = [field.name for field in fields if field.repr]
        cls.__init__ = _LazyInit(cls)  # type: ignore[method-assign, assignment]

    def __eq__(self, other: object) -> bool:
        compared = type(self)._compared
        return self is other or (type(other) is type(self) and compared(self) == compared(other))

    def __hash__(self) -> int:
        return hash(type(self)._compared(self))

    def __repr__(self) -> str:
        shown = [f"{name}={getattr(self, name)!r}" for name in self._shown]
        return f"{type(self).__qualname__}({', '.join(shown)})"


class _LazyInit:
    """Replaces itself with the class's `__init__` when that is first looked up."""

    def __init__(self, cls: type[Frozen]) -> None:
        self._cls = cls

    def __get__(self, instance: object, owner: type) -> Any:
        self._cls.__init__ = init = _compile_init(self._cls)  # type: ignore[method-assign]
        return init.__get__(instance, owner)


def _compile_init(cls: type[Frozen]) -> Any:
    names: dict[str, Any] = {"MISSING": MISSING}
    positional, keywords, body = ["self"], ["*"], []
    for field in dataclasses.fields(cls):
        parameter = value = name = field.name
        if field.default is not MISSING:
            parameter, names[f"_default_{name}"] = f"{name}=_default_{name}", field.default
        elif field.default_factory is not MISSING:
            parameter, names[f"_make_{name}"] = f"{name}=MISSING", field.default_factory
            value = f"_make_{name}() if {name} is MISSING else {name}"
        (keywords if field.kw_only else positional).append(parameter)
        body.append(f"self.{name} = {value}")
    if hasattr(cls, "__post_init__"):
        body.append("self.__post_init__()")
    parameters = positional + keywords if keywords[1:] else positional
    exec(f"def __init__({', '.join(parameters)}): {'; '.join(body) or 'pass'}", names)
    names["__init__"].__qualname__ = f"{cls.__qualname__}.__init__"
    return names["__init__"]
