"""Exports a model, builds its example program with a C compiler, and runs that, under qemu if need be."""

import json
import math
import os
import platform
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from click.testing import CliRunner

from oarlock.cli import main

STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def export(*arguments):
    result = CliRunner().invoke(main, ["export", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def shape_flags(names, *runs):
    pairs = (pair for inputs in runs for pair in zip(names, inputs, strict=True))
    return [f"--shape={name}={','.join(map(str, np.shape(x)))}" for name, x in pairs]


@dataclass(frozen=True)
class Toolchain:
    target: str
    qemu: str

    def __str__(self):
        return self.qemu

    @property
    def is_host(self):
        return self.qemu == platform.machine()

    def compile(self, *arguments, compiler="gcc"):
        subprocess.run([compiler if self.is_host else f"{self.target}-{compiler}", *STRICT, *arguments], check=True)

    def start(self, program, *arguments, cpu=None):
        emulator = [f"qemu-{self.qemu}", *([] if self.is_host else ["-L", f"/usr/{self.target}"])]
        emulator = [*emulator, "-cpu", cpu] if cpu else [] if self.is_host else emulator
        return subprocess.run([*emulator, program, *map(str, arguments)], capture_output=True, text=True, timeout=900)

    def build(self, source, folder, *options):
        export(source, "--target", self.target, "-o", folder, *options)
        self.compile(folder / "main.c", folder / "model.o", "-lm", "-pthread", "-o", folder / "run")

    def run(self, folder, inputs, like, *options):
        """The outputs, with the dtypes and, if they have as many items, the shapes of those that they are `like`."""
        (folder / "in.bin").write_bytes(b"".join(np.asarray(x).tobytes() for x in inputs))
        done = self.start(folder / "run", *options, *(folder / x for x in ("model.weights", "in.bin", "out.bin")))
        assert done.returncode == 0, done.stderr
        assert "working memory" not in done.stdout, "MODEL_ARENA_BYTES is too little for a fixed size"
        with (folder / "out.bin").open("rb") as stream:
            counts = map(int, re.findall(r"(\d+) items", done.stdout))
            return [np.fromfile(stream, y.dtype, n).reshape(y.shape) for y, n in zip(like, counts, strict=False)]

    def run_arrays(self, folder, inputs, dtypes, threads=1, cpu=None):
        """The first outputs, which have these dtypes, in the shapes that the program tells."""
        (folder / "in.bin").write_bytes(b"".join(x.tobytes() for x in inputs))
        shapes = [part for x in inputs for part in ("-d", ",".join(map(str, x.shape)))]
        files = (folder / x for x in ("model.weights", "in.bin", "out.bin"))
        done = self.start(folder / "run", "-t", threads, *shapes, *files, **({"cpu": cpu} if cpu else {}))
        assert done.returncode == 0, done.stderr
        with (folder / "out.bin").open("rb") as stream:
            shapes = map(json.loads, re.findall(r"items (\[.*\])", done.stdout))
            return [np.fromfile(stream, x, math.prod(n)).reshape(n) for x, n in zip(dtypes, shapes, strict=False)]


class Wine(Toolchain):
    """MinGW builds the program. Wine is to fetch no .NET or browser, and to start no debugger or desktop."""

    def start(self, program, *arguments):
        (prefix := Path(__file__).parents[1] / "build/windows/wine").mkdir(parents=True, exist_ok=True)
        overrides = "mscoree=;mshtml=;winedbg.exe,explorer.exe=d"
        settings = {"WINEPREFIX": str(prefix), "WINEDEBUG": "-all", "WINEDLLOVERRIDES": overrides, "LC_ALL": "C.UTF-8"}
        command = ["wine", f"{program}.exe", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, timeout=900, env=os.environ | settings)


WINE = Wine("x86_64-w64-mingw32", "wine")
X86_64 = Toolchain("x86_64-linux-gnu", "x86_64")
ARMV7 = Toolchain("arm-linux-gnueabihf", "arm")
AARCH64 = Toolchain("aarch64-linux-gnu", "aarch64")
TOOLCHAINS = [X86_64, AARCH64, ARMV7]
HOST = next((toolchain for toolchain in TOOLCHAINS if toolchain.is_host), X86_64)
