"""Paddle Lite's C++ API over exports. The headers are the same for all, and each export's source adds it to a list."""

from __future__ import annotations

from importlib import resources

from oarlock.export.building import Export
from oarlock.export.shared import plain_functions
from oarlock.export.sources import renamed

_OTHER_HEADERS = ("paddle_place.h", "paddle_use_kernels.h", "paddle_use_ops.h", "paddle_use_passes.h")
_OTHER_HEADER = b'/* Models that were exported by Oarlock need only the one header. */\n#include "paddle_api.h"\n'


def add_lite_api(export: Export) -> None:
    name, folder = export.name, resources.files(__package__)
    functions = plain_functions(name, "c").replace(f'#include "{name}_shared.h"\n', plain_functions(name, "h"))
    source = renamed(folder.joinpath("model_lite.cc").read_text("ascii"), name).replace("$functions\n", functions)
    export.files[f"{name}_lite.cc"] = [source.encode()]
    export.files["paddle_api.h"] = [folder.joinpath("paddle_api.h").read_bytes()]
    for header in _OTHER_HEADERS:
        export.files[header] = [_OTHER_HEADER]
