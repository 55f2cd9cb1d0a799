"""Links a shared library for each system, without its SDK. A list of names stands in for the system's own library."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterable, Mapping
from importlib import resources
from pathlib import Path

from oarlock.export.linking import zig, zig_folder
from oarlock.export.platforms import Platform

_C = ("malloc", "calloc", "free", "memcmp", "memcpy", "memset", "strcmp")
_POSIX = (
    *_C,
    *("open", "close", "lseek", "mmap", "munmap", "sched_yield", "pthread_create", "pthread_join"),
    *(f"pthread_mutex_{verb}" for verb in ("init", "destroy", "lock", "unlock")),
    *(f"pthread_cond_{verb}" for verb in ("init", "destroy", "wait", "broadcast")),
)
_KERNEL32 = (
    *("CreateFileW", "GetFileSizeEx", "CreateFileMappingW", "MapViewOfFile", "UnmapViewOfFile", "MultiByteToWideChar"),
    *("CreateThread", "SwitchToThread", "WaitForSingleObject", "CloseHandle"),
    *("AcquireSRWLockExclusive", "ReleaseSRWLockExclusive", "SleepConditionVariableSRW", "WakeAllConditionVariable"),
)
_POSIX_HEADERS = ("fcntl.h", "pthread.h", "stdlib.h", "string.h", "sys/auxv.h", "sys/mman.h", "unistd.h")
_OLDEST_GLIBC = "2.17"
_ANDROID_PAGE_BYTES = 16384
_ELF_FLAGS = ("-z", "defs", "-Bsymbolic")
_FLAGS = ("-O2", "-g0", "-fPIC", "-fno-builtin", "-fno-stack-protector", "-D_FORTIFY_SOURCE=0", "-fvisibility=hidden")


def library_name(name: str, platform: Platform) -> str:
    if "windows" in platform.triple:
        return f"{name}.dll"
    return f"lib{name}.dylib" if "apple" in platform.triple else f"lib{name}.so"


def link_library(name: str, platform: Platform, files: Mapping[str, bytes]) -> bytes:
    """The files are the object, the header, and the plain functions' header and source."""
    links = {"android": _android, "linux": _linux, "apple": _apple, "windows": _windows}
    link = next(link for system, link in links.items() if system in platform.triple)
    with tempfile.TemporaryDirectory() as scratch:
        folder, library = Path(scratch), library_name(name, platform)
        (folder / "in").mkdir()  # Apart, since an export may have any name, such as string.
        for file, contents in files.items():
            (folder / "in" / file).write_bytes(contents)
        link(folder, platform, f"in/{name}_shared.c", f"in/{name}.o", library)
        return (folder / library).read_bytes()


def _compile(folder: Path, target: str, source: str, *flags: str | Path) -> str:
    code = f"{Path(source).stem}.o"
    zig("cc", "-c", "-target", target, *_FLAGS, *flags, source, "-o", code, folder=folder)
    return code


def _link(folder: Path, target: str, library: str, *arguments: str) -> None:
    """Only 32-bit ARM needs the compiler's own routines, such as long division, which take seconds to build."""
    routines = "-fcompiler-rt" if target.startswith("arm-") else "-fno-compiler-rt"
    options = "-dynamic", "-OReleaseSmall", "-fstrip", "--name", "library", f"-femit-bin={library}", routines
    zig("build-lib", "-target", target, *options, *arguments, folder=folder)


def _empty_functions(folder: Path, target: str, symbols: Iterable[str]) -> str:
    (folder / "system").mkdir()
    (folder / "system.c").write_text(
        "".join(f'void f{i}(void) __asm__("{x}"); void f{i}(void) {{}}\n' for i, x in enumerate(symbols))
    )
    return _compile(folder, target, "system.c", "-ffreestanding", "-fvisibility=default")


def _linux(folder: Path, platform: Platform, source: str, code: str, library: str) -> None:
    target = f"{platform.triple.replace('armv7', 'arm')}.{_OLDEST_GLIBC}"
    _link(folder, target, library, *_ELF_FLAGS, f"-fsoname={library}", _compile(folder, target, source), code, "-lc")


def _android(folder: Path, platform: Platform, source: str, code: str, library: str) -> None:
    target = platform.triple.replace("armv7", "arm")
    system = _empty_functions(folder, target, (*_POSIX, "getauxval"))
    zig("ld.lld", "-shared", "-soname=libc.so", system, "-o", "system/libc.so", folder=folder)
    (folder / "system/sys").mkdir()
    (folder / "system/bionic.h").write_bytes(resources.files(__package__).joinpath("bionic.h").read_bytes())
    for header in _POSIX_HEADERS:
        (folder / "system" / header).write_text("#include <bionic.h>\n")
    functions = _compile(folder, target, source, "-ffreestanding", "-Isystem")
    pages = "-z", f"max-page-size={_ANDROID_PAGE_BYTES}", "-z", f"common-page-size={_ANDROID_PAGE_BYTES}"
    _link(folder, target, library, *_ELF_FLAGS, f"-fsoname={library}", *pages, functions, code, "system/libc.so")


def _apple(folder: Path, platform: Platform, source: str, code: str, library: str) -> None:
    parts = re.fullmatch(r"\w+-apple-([a-z]+)(\d+)(\.\d+)?(-simulator)?", platform.triple)
    assert parts
    target = f"{platform.target.architecture}-{parts[1]}.{parts[2]}{parts[3] or '.0'}{parts[4] or ''}"
    system = _empty_functions(folder, target, [*(f"_{x}" for x in (*_POSIX, "sysctlbyname")), "dyld_stub_binder"])
    _link(folder, target, "system/libSystem.dylib", "-install_name", "/usr/lib/libSystem.B.dylib", system)
    functions = _compile(folder, target, source, "-isystem", zig_folder() / "lib/libc/include/any-darwin-any")
    flags = "-install_name", f"@rpath/{library}", "-headerpad_max_install_names"
    _link(folder, target, library, *flags, functions, code, "system/libSystem.dylib")


def _windows(folder: Path, platform: Platform, source: str, code: str, library: str) -> None:
    """It takes its few C functions from the runtime that every Windows has."""
    imports = {"kernel32": _KERNEL32, "msvcrt": _C}
    for system, symbols in imports.items():
        (folder / f"{system}.def").write_text("\n".join([f"LIBRARY {system}.dll", "EXPORTS", *symbols, ""]))
        zig("lld-link", "-machine:x64", f"-def:{system}.def", f"-out:{system}.lib", folder=folder)
    functions = _compile(folder, "x86_64-windows-gnu", source)
    flags = "-dll", "-noentry", "-nodefaultlib", "-noimplib", "-Brepro", f"-out:{library}"
    zig("lld-link", *flags, functions, code, *(f"{system}.lib" for system in imports), folder=folder)
