"""Objects and shared libraries for each system. Those that can be run give Paddle's answers."""

import re
import struct
from pathlib import Path

import numpy as np
import pytest
from recordings import RECORDED, assert_same
from toolchains import AARCH64, ARMV7, WINE, X86_64, export

from oarlock.cli.demo import MODEL
from oarlock.export.platforms import choose_platform
from oarlock.jit import llvm

HERE = Path(__file__).parent
MACOS, IOS, SIMULATOR = 1, 2, 7
LARGE_FRAME = """
define i32 @start() nounwind {
  %frame = alloca [500000 x i8]
  store volatile i8 42, ptr %frame
  %item = load volatile i8, ptr %frame
  %status = zext i8 %item to i32
  ret i32 %status
}
"""


@pytest.fixture(scope="module")
def recorded():
    with np.load(RECORDED.parent / "data" / "demo_paddle.npz") as paddle:
        return paddle["image"].repeat(5, 0), paddle["probabilities"].repeat(5, 0)


@pytest.mark.parametrize(
    ("spelling", "triple", "cpu"),
    [
        ("armv7a-linux-androideabi21", "armv7-linux-androideabi", "neon"),
        ("x86_64-none-linux-android24", "x86_64-linux-android", "sse"),
        ("x86_64-apple-darwin23.1.0", "x86_64-apple-macos10.13", "avx2"),
        ("aarch64-apple-ios", "arm64-apple-ios12", "neon"),
        ("arm64-apple-ios17.0-simulator", "arm64-apple-ios14-simulator", "neon"),
        ("aarch64-apple-ios-sim", "arm64-apple-ios14-simulator", "neon"),
        ("x86_64-apple-ios", "x86_64-apple-ios14-simulator", "sse"),
        ("x86_64-pc-windows-msvc", "x86_64-windows", "avx2"),
        ("x86_64-w64-mingw32", "x86_64-windows", "avx2"),
    ],
)
def test_targets_are_spelled_as_their_toolchains_do(spelling, triple, cpu):
    platform = choose_platform(spelling, None)
    assert (platform.triple, platform.target.name) == (triple, cpu)
    assert choose_platform(triple, None) == platform


def call(toolchain, folder, recorded, *libraries):
    image, answer = recorded
    image.tofile(folder / "in.bin")
    toolchain.compile(f"-I{folder}", HERE / "plain_caller.c", *libraries, "-o", folder / "caller")
    files = (folder / name for name in ("model.weights", "in.bin", "out.bin"))
    done = toolchain.start(folder / "caller", *files, len(image), image.shape[3])
    assert done.returncode == 0, done.stderr
    assert_same(np.fromfile(folder / "out.bin", np.float32).reshape(answer.shape), answer)


@pytest.mark.toolchain
@pytest.mark.parametrize("toolchain", [AARCH64, ARMV7], ids=str)
def test_a_library_for_linux_runs(toolchain, recorded, tmp_path):
    export(MODEL, "--dynamic", "--shared", "--target", toolchain.target, "-o", tmp_path)
    call(toolchain, tmp_path, recorded, tmp_path / "libmodel.so", f"-Wl,-rpath,{tmp_path}")


@pytest.mark.toolchain
@pytest.mark.parametrize(
    ("target", "toolchain"),
    [("aarch64-linux-android", AARCH64), ("armv7a-linux-androideabi", ARMV7), ("x86_64-linux-android", X86_64)],
    ids=str,
)
def test_a_library_for_android_has_large_pages_and_runs_on_glibc(target, toolchain, recorded, tmp_path):
    export(MODEL, "--dynamic", "--shared", "--target", target, "-o", tmp_path)
    library = bytearray((tmp_path / "libmodel.so").read_bytes())
    header, segment = ("<28xI12xH", "<I24xI") if toolchain is ARMV7 else ("<32xQ16xH", "<I44xQ")
    start, count = struct.unpack_from(header, library)
    segments = struct.iter_unpack(segment, library[start : start + count * struct.calcsize(segment)])
    assert {alignment for kind, alignment in segments if kind == 1} == {16384}

    if toolchain is ARMV7:  # It passes floats in integer registers, but none between it and its callers.
        assert library[37] == 2
        library[37] = 0
    (folder := tmp_path / "lib").mkdir()
    (folder / "libmodel.so").write_bytes(library)
    toolchain.compile("-shared", "-xc", "/dev/null", "-Wno-pedantic", "-o", folder / "libc.so")
    call(toolchain, tmp_path, recorded, folder / "libmodel.so", f"-Wl,-rpath,{folder},--disable-new-dtags")


def oldest_system(file):
    """The platform and the version in a Mach-O file's load commands."""
    code, place = file.read_bytes(), 32
    while True:
        command, size, first, second = struct.unpack_from("<4I", code, place)
        if found := {0x32: (first, second), 0x24: (MACOS, first)}.get(command):
            return found[0], f"{found[1] >> 16}.{found[1] >> 8 & 255}"
        place += size


@pytest.mark.toolchain
@pytest.mark.parametrize(
    ("target", "system"),
    [
        ("arm64-apple-ios", (IOS, "12.0")),
        ("arm64-apple-ios-simulator", (SIMULATOR, "14.0")),
        ("x86_64-apple-ios-simulator", (SIMULATOR, "14.0")),
        ("arm64-apple-macos", (MACOS, "11.0")),
        ("x86_64-apple-macos", (MACOS, "10.13")),
    ],
)
def test_apples_systems_link_and_are_marked(target, system, tmp_path):
    export(MODEL, "--dynamic", "--shared", "--target", target, "-o", tmp_path)
    assert oldest_system(tmp_path / "model.o") == oldest_system(tmp_path / "libmodel.dylib") == system
    assert {b"/usr/lib/libSystem.B.dylib", b"@rpath/libmodel.dylib"} <= set(
        re.findall(rb"[\w/@.]+\.dylib", (tmp_path / "libmodel.dylib").read_bytes())
    )


@pytest.mark.toolchain
def test_windows_runs_the_example_and_the_library(recorded, tmp_path):
    image, answer = recorded
    WINE.build(MODEL, tmp_path, "--dynamic", "--shared")
    assert b"pthread_create" not in (tmp_path / "model.h").read_bytes()
    for threads in (1, 3):
        assert_same(WINE.run_arrays(tmp_path, [image], [np.float32], threads)[0], answer)
    call(WINE, tmp_path, recorded, tmp_path / "model.dll")


@pytest.mark.toolchain
def test_windows_probes_a_large_frame_with_the_objects_own_code(tmp_path):
    code = llvm.emit_object(LARGE_FRAME, choose_platform(WINE.target, None).llvm_triple, ())
    (tmp_path / "frame.o").write_bytes(code)
    WINE.compile("-nostdlib", "-Wl,--entry=start", tmp_path / "frame.o", "-o", tmp_path / "frame")
    assert b"___chkstk_ms" in code and WINE.start(tmp_path / "frame").returncode == 42
