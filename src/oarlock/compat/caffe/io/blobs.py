"""Between arrays and `BlobProto` messages, such as mean files."""

from __future__ import annotations

from typing import Any

import numpy as np

from oarlock.compat.caffe.proto.caffe_pb2 import BlobProto
from oarlock.ir import Array

_LEGACY_SIZES = ("num", "channels", "height", "width")


def blobproto_to_array(blob: Any, return_diff: bool = False) -> Array:
    is_legacy = any(map(blob.HasField, _LEGACY_SIZES))
    shape = [getattr(blob, name) for name in _LEGACY_SIZES] if is_legacy else list(blob.shape.dim)
    return np.array(blob.diff if return_diff else blob.data or blob.double_data, np.float64).reshape(shape)


def array_to_blobproto(arr: Array, diff: Array | None = None) -> Any:
    return BlobProto(shape={"dim": arr.shape}, data=arr.ravel().tolist(), diff=[] if diff is None else diff.flat)
