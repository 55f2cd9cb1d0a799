"""`python -m oarlock.compat`, which runs a script or a module as Python would, with the drop-ins installed."""

from __future__ import annotations

import builtins
import pkgutil
import runpy
import sys
from dataclasses import dataclass
from importlib.machinery import SourceFileLoader
from multiprocessing import spawn
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from oarlock.compat.import_hook import PACKAGES, USUAL_PACKAGES, install

USAGE = """\
usage: python -m oarlock.compat [--onnxruntime] SCRIPT [ARGUMENT ...]
       python -m oarlock.compat [--onnxruntime] -m MODULE [ARGUMENT ...]

Runs a program that was written for paddle.inference, paddlelite.lite, caffe or OpenCV's Caffe reader on Oarlock.
With --onnxruntime, Oarlock takes the place of ONNX Runtime too."""


def main() -> None:
    command, packages = sys.argv[1:], USUAL_PACKAGES
    if command[:1] == ["--onnxruntime"]:
        command, packages = command[1:], PACKAGES
    match command:
        case ["-h" | "--help"]:
            print(USAGE)
        case ["-m", module, *arguments]:
            _prepare(["-m", *arguments], packages)
            runpy._run_module_as_main(module)  # type: ignore[attr-defined]  # What Python's own -m calls.
        case [script, *arguments] if not script.startswith("-"):
            _run_script(Path(script), _prepare([script, *arguments], packages))
        case _:
            _refuse(USAGE)


def _prepare(argv: list[str], packages: tuple[str, ...]) -> dict[str, Any]:
    """Gives the globals of a new `__main__`, which outlives the program's last line for its threads and `atexit`."""
    install(*packages)
    _install_in_children(packages)
    sys.argv[:] = argv
    module = sys.modules["__main__"] = ModuleType("__main__")
    vars(module).update(__builtins__=builtins)
    return vars(module)


def _run_script(script: Path, scope: dict[str, Any]) -> None:
    path = str(script.absolute())
    if not sys.flags.safe_path:
        del sys.path[0]  # The working folder, which -m has put there.
    if pkgutil.get_importer(path):  # A folder or a zip file.
        sys.path.insert(0, path)
        runpy._run_module_as_main("__main__", alter_argv=False)  # type: ignore[attr-defined]
        return
    if not sys.flags.safe_path:
        sys.path.insert(0, str(script.resolve().parent))
    try:
        source = script.read_bytes()
    except OSError as error:
        _refuse(f"{sys.executable}: can't open file {path!r}: [Errno {error.errno}] {error.strerror}")
    scope.update(__file__=path, __cached__=None, __loader__=SourceFileLoader("__main__", path))
    try:
        exec(compile(source, path, "exec", dont_inherit=True), scope)
    except Exception as error:
        frames = error.__traceback__ and error.__traceback__.tb_next  # The script's own.
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        sys.exit(1)


@dataclass
class _InstallWhenUnpickled:
    packages: tuple[str, ...]

    def __reduce__(self) -> tuple[Any, ...]:
        return install, self.packages


def _install_in_children(packages: tuple[str, ...]) -> None:
    """A spawned process imports the script afresh, just after it unpickles what its parent has prepared."""
    prepared = spawn.get_preparation_data
    spawn.get_preparation_data = lambda name: {**prepared(name), "oarlock": _InstallWhenUnpickled(packages)}


def _refuse(message: str) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(2)


if __name__ == "__main__":
    main()
