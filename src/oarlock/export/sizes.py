"""The sets of input shapes to export, from those that a user gives and those that the model declares."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from oarlock.errors import InputError
from oarlock.frontends import Port
from oarlock.frontends.selection import Selection, Sizes


def shape_sets(given: Mapping[str, Sequence[Sizes]], ports: Sequence[Port]) -> list[dict[str, Sizes]]:
    """The inputs that have several shapes take them in step. A free batch size is 1."""
    counts = {len(shapes) for shapes in given.values()} - {1}
    if len(counts) > 1:
        raise InputError(f"each input needs one shape, or as many as the others, but they have {sorted(counts)}")
    sets = []
    for index in range(max(counts, default=1)):
        chosen = Selection({name: shapes[index % len(shapes)] for name, shapes in given.items()})
        named = chosen.shapes_of([port.name for port in ports])
        sets.append({port.name: _fixed(port, named.get(port.name)) for port in ports})
    return sets


def _fixed(port: Port, given: Sizes | None) -> Sizes:
    sizes = port.shape if given is None else given
    if None in sizes[1:] or (given is None and not port.ranked):
        pattern = ",".join(str(size or ("N" if axis else 1)) for axis, size in enumerate(sizes)) or "N,N,..."
        raise InputError(f"an export has fixed sizes: give those of {port.name!r}, as in --shape {port.name}={pattern}")
    return tuple(1 if size is None else size for size in sizes)
