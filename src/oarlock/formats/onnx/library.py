"""The `onnx` package, for the few models that need it."""

from __future__ import annotations

from typing import Any

from oarlock.errors import UnsupportedError


def onnx_package(purpose: str) -> Any:
    try:
        import onnx
    except ImportError:
        raise UnsupportedError(f"{purpose} needs the onnx package: pip install onnx") from None
    return onnx
