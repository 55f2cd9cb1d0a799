"""Names that are unique in the written file, and as close to the source's as they can be."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable

from oarlock.ir import Value


class Names:
    """One namespace. `spell` makes any text a legal name; `reserved` names, such as the ports', are never given out."""

    def __init__(self, reserved: Iterable[str] = (), spell: Callable[[str], str] = str) -> None:
        self._taken, self._spell = set(reserved), spell
        self._repeats: Counter[str] = Counter()
        self._given: dict[Value, str] = {}

    def fresh(self, wanted: str) -> str:
        name = stem = self._spell(wanted)
        while name in self._taken:
            self._repeats[stem] += 1
            name = f"{stem}_{self._repeats[stem]}"
        self._taken.add(name)
        return name

    def assign(self, value: Value, name: str) -> None:
        """Gives a value exactly this name."""
        self._taken.add(name)
        self._given[value] = name

    def of(self, value: Value) -> str:
        """Always the same for one value: its name in the source, or else its layer's."""
        if value not in self._given:
            layer = value.producer and (value.producer.origin.name or value.producer.origin.kind)
            self._given[value] = self.fresh(value.name or layer or "constant")
        return self._given[value]

    def __contains__(self, value: Value) -> bool:
        return value in self._given
