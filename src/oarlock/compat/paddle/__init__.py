"""Stands in for `paddle`: `paddle.inference`, and what deployment scripts call around it."""

from __future__ import annotations

from typing import Any, NoReturn

from oarlock.compat.manners import accept, missing_from
from oarlock.compat.paddle import device, inference, version
from oarlock.compat.paddle.device import (
    get_device,
    is_compiled_with_cuda,
    is_compiled_with_custom_device,
    is_compiled_with_rocm,
    is_compiled_with_xpu,
    set_device,
)

__all__ = [
    "Tensor",
    "device",
    "disable_signal_handler",
    "disable_static",
    "enable_static",
    "get_device",
    "inference",
    "is_compiled_with_cuda",
    "is_compiled_with_custom_device",
    "is_compiled_with_rocm",
    "is_compiled_with_xpu",
    "set_device",
    "set_flags",
    "version",
]
__getattr__ = missing_from("paddle")
__version__ = version.full_version
__git_commit__ = version.commit

enable_static = disable_static = disable_signal_handler = set_flags = accept


class Tensor:
    """Post-processing code asks whether a result is one of these. None ever is."""

    def __new__(cls, *arguments: Any, **settings: Any) -> NoReturn:
        __getattr__("Tensor(...)")
