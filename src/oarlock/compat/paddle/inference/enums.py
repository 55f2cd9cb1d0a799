"""Paddle Inference's enumerations, with its numbers."""

from enum import IntEnum

import numpy as np

DataType = IntEnum("DataType", "FLOAT32 INT64 INT32 UINT8 INT8 FLOAT16 BOOL FLOAT64 BFLOAT16", start=0)
PlaceType = IntEnum("PlaceType", {"UNK": -1, "CPU": 0, "GPU": 1, "XPU": 2, "CUSTOM": 4})
PrecisionType = IntEnum("PrecisionType", "Float32 Int8 Half Bfloat16", start=0)


def get_num_bytes_of_data_type(dtype: DataType) -> int:
    return 2 if dtype == DataType.BFLOAT16 else np.dtype(dtype.name.lower()).itemsize
