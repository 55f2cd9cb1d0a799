"""Makes `import` give the drop-ins under the old packages' names."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType

from oarlock.compat.errors import MissingModuleError, missing_message
from oarlock.compat.training import TrainingName
from oarlock.errors import InputError

USUAL_PACKAGES: tuple[str, ...] = ("paddle", "paddlelite", "caffe", "cv2")
PACKAGES = (*USUAL_PACKAGES, "onnxruntime")


def install(*packages: str) -> None:
    """From now on, `import paddle`, `paddlelite` and `caffe` give Oarlock's, and OpenCV 5 reads Caffe models.

    A real package that is installed is hidden. One that is imported already stays, with a warning. OpenCV 4, which
    reads Caffe models itself, is left alone.

    Args:
        packages: Which of "paddle", "paddlelite", "caffe", "cv2" and "onnxruntime" to stand in for. By default, all
            but "onnxruntime".
    """
    if unknown := [name for name in packages if name not in PACKAGES]:
        raise InputError(f"there are drop-ins for {list(PACKAGES)}, but not for {unknown}")
    for name in packages or USUAL_PACKAGES:
        module = sys.modules.get(name)
        if name == "cv2" and module:
            _extend_opencv(module)
        elif module and module.__name__ != _own_name(name):
            warnings.warn(f"the real {name} is imported already, so Oarlock doesn't stand in for it", stacklevel=2)
        else:
            _FINDER.packages.add(name)
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


def _own_name(name: str) -> str:
    return f"oarlock.compat.{name}"


def _training_module(name: str) -> TrainingName | None:
    """Its parent, which is imported by now, knows whether a module is part of the training framework."""
    parent, _, child = name.rpartition(".")
    found = getattr(sys.modules.get(parent), child, None)
    return found if isinstance(found, TrainingName) else None


def _extend_opencv(cv2: ModuleType) -> None:
    if hasattr(cv2, "dnn") and not hasattr(cv2.dnn, "readNetFromCaffe"):
        from oarlock.compat.cv2.patching import extend

        extend(cv2)


class _Finder(MetaPathFinder):
    def __init__(self) -> None:
        self.packages: set[str] = set()

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        package = name.partition(".")[0]
        if package not in self.packages:
            return None
        if package == "cv2":
            return self._find_opencv() if name == package else None
        if _training_module(name):
            return ModuleSpec(name, _AliasLoader(), is_package=True)
        if not (own := find_spec(_own_name(name))):
            raise MissingModuleError(missing_message(name), name=name)
        spec = ModuleSpec(name, _AliasLoader(), origin=own.origin)
        spec.submodule_search_locations = own.submodule_search_locations
        return spec

    def _find_opencv(self) -> ModuleSpec | None:
        with self.ignoring_opencv():
            spec = find_spec("cv2")
        if spec and spec.loader:
            spec.loader = _OpenCVLoader(spec.loader)
        return spec

    @contextmanager
    def ignoring_opencv(self) -> Iterator[None]:
        self.packages.discard("cv2")
        try:
            yield
        finally:
            self.packages.add("cv2")


class _AliasLoader(Loader):
    """Gives one module two names, so that both imports see the same classes."""

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        sys.modules[name] = _training_module(name) or import_module(_own_name(name))


class _OpenCVLoader(Loader):
    """Waits for the program to import OpenCV, which is slow to load and reads the environment as it does."""

    def __init__(self, real: Loader) -> None:
        self._real = real

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return self._real.create_module(spec)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        module.__loader__ = module.__spec__.loader = self._real
        with _FINDER.ignoring_opencv():  # The package imports its extension under the same name.
            self._real.exec_module(module)
        _extend_opencv(sys.modules["cv2"])


_FINDER = _Finder()
