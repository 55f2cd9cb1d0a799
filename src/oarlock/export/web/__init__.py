"""An export as WebAssembly, with a JavaScript module around the same C interface as the other targets have.

A host refuses a whole module for one instruction that it lacks, so there is one with relaxed SIMD and one without.
"""

from __future__ import annotations

import hashlib
import json
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Any

from oarlock.export.building import MOST_BYTES_IN_32_BITS, Export
from oarlock.export.linking import zig
from oarlock.export.measuring import MOST_THREADS
from oarlock.export.picture import LAYOUT, PIXELS
from oarlock.export.sources import renamed
from oarlock.export.variants import Description
from oarlock.jit.offsets import FIRST_ADDRESS
from oarlock.jit.target import WASM
from oarlock.ops.pictures import PixelFormat

PAGE_BYTES = 2**16
STACK_BYTES = FIRST_ADDRESS + 2**20
"""The stack comes first, and grows downwards. So its unused end keeps everything above `FIRST_ADDRESS`."""
_ARRAYS = {"float32": "Float32Array", "int64": "BigInt64Array", "int32": "Int32Array"}
"""The other dtypes are bytes."""


def for_web(export: Export) -> Export:
    """Takes the C library for wasm32, and gives the files that JavaScript needs in its place."""
    name = export.name
    code, relaxed, header = (export.contents(name + suffix) for suffix in (".o", ".relaxed.o", ".h"))
    identity = f"export_{hashlib.sha256(header).hexdigest()[:16]}"
    # The data above the stack is smaller than the files that it comes from.
    first_pages = (STACK_BYTES + len(code) + len(header)) // PAGE_BYTES + 1
    facts = {
        "identity": identity,
        "inputs": _ports(export.inputs),
        "outputs": _ports(export.outputs),
        "formats": [format.name.lower() for format in PixelFormat] if _takes_picture(export) else None,
        "weightsBytes": sum(memoryview(part).nbytes for part in export.files[f"{name}.weights"]),
        "firstPages": first_pages,
        "mostBytes": MOST_BYTES_IN_32_BITS,
        "mostAxes": export.most_axes,
        "mostThreads": MOST_THREADS,
    }
    files: dict[str, list[bytes | memoryview]] = {
        f"{name}.mjs": [_text("model.mjs", name).replace("__FACTS__", json.dumps(facts)).encode()],
        f"{name}.d.mts": [_declarations(export).encode()],
        f"{name}.wasm": [_linked(name, code, header, identity, first_pages)],
        f"{name}.relaxed.wasm": [_linked(name, relaxed, header, identity, first_pages)],
        f"{name}.weights": export.files[f"{name}.weights"],
    }
    return replace(export, files=files)


def _text(file: str, name: str) -> str:
    return renamed(resources.files(__package__).joinpath(file).read_text("ascii"), name)


def _takes_picture(export: Export) -> bool:
    return [x.name for x in export.inputs[0]] == [PIXELS.name, LAYOUT.name]


def _ports(rows: Sequence[Sequence[Description]]) -> list[dict[str, Any]]:
    return [
        {"name": x.name, "dtype": x.dtype.name, "shapes": [*{y.shape: 0 for y in (x, *others)}], "lodOf": x.lod_of}
        for x, *others in zip(*rows, strict=True)
    ]


def _declarations(export: Export) -> str:
    def array(x: Description) -> str:
        return _ARRAYS.get(x.dtype.name, "Uint8Array")

    inputs = [f"  {json.dumps(x.name)}: Tensor<{array(x)}>;" for x in export.inputs[0] if x.lod_of < 0]
    outputs = [f"  Output<{array(y)}>," for y in export.outputs[0] if y.lod_of < 0]
    text = _text("model.d.mts", export.name).replace("__OUTPUTS__", "\n".join(outputs))
    return text.replace("__INPUTS__", "  picture: Picture;" if _takes_picture(export) else "\n".join(inputs))


def _linked(name: str, code: bytes, header: bytes, identity: str, first_pages: int) -> bytes:
    """Its memory is always shared. A page that isn't isolated may have such memory, but not pass it to a worker."""
    compiling = ["-target", "wasm32-freestanding", "-Os", "-s", "-I.", f'-DIDENTITY="{identity}"']
    compiling += [f"-m{feature}" for feature in WASM.features]
    linking = ["--no-entry", "--import-memory", "--shared-memory", "--export=__heap_base", "--export=__stack_pointer"]
    linking += [f"--initial-memory={first_pages * PAGE_BYTES}", f"--max-memory={MOST_BYTES_IN_32_BITS}"]
    linking += ["-z", f"stack-size={STACK_BYTES}"]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "exported.o").write_bytes(code)
        (folder / "exported.h").write_bytes(header)
        for file in ("exports.c", "string.h"):
            (folder / file).write_text(_text(file, name))
        zig("cc", *compiling, f"-Wl,{','.join(linking)}", "exports.c", "exported.o", "-o", "linked.wasm", folder=folder)
        return (folder / "linked.wasm").read_bytes()
