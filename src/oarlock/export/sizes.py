"""The sets of input shapes to export, from those that a user gives and those that the model declares."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from oarlock.errors import InputError
from oarlock.frontends import Port
from oarlock.frontends.selection import Selection, Sizes


def shape_sets(given: Mapping[str, Sequence[Sizes]], ports: Sequence[Port], dynamic: bool) -> list[dict[str, Sizes]]:
    """The inputs that have several shapes take them in step. One that has none keeps its own, or is left free."""
    counts = {len(shapes) for shapes in given.values()} - {1}
    if len(counts) > 1:
        raise InputError(f"each input needs one shape, or as many as the others, but they have {sorted(counts)}")
    sets = []
    for index in range(max(counts, default=1)):
        chosen = Selection({name: shapes[index % len(shapes)] for name, shapes in given.items()})
        named = chosen.shapes_of([port.name for port in ports])
        for port in ports:
            if port.name not in named and not (dynamic and port.ranked):
                named[port.name] = _declared(port)
        sets.append(named)
    return sets


def _declared(port: Port) -> Sizes:
    """A free batch size is 1."""
    if not port.ranked:
        raise InputError(f"the model doesn't state the rank of {port.name!r}: give it, as in --shape {port.name}=1,-1")
    if None in port.shape[1:]:
        pattern = ",".join(str(size or ("N" if axis else 1)) for axis, size in enumerate(port.shape))
        raise InputError(
            f"the model leaves sizes of {port.name!r} free: give them, as in --shape {port.name}={pattern}, "
            "or export for all with --dynamic"
        )
    has_sequences = port.lod_levels and not port.lod_optional
    return tuple(1 if size is None and not has_sequences else size for size in port.shape)
