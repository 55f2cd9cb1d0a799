"""Paddle Lite's enumerations, with its numbers, and the places that are made of them."""

from dataclasses import dataclass
from enum import IntEnum


class TargetType(IntEnum):
    Unk, Host, X86, CUDA, ARM, OpenCL, Any, FPGA, NPU, XPU, BM, MLU, RKNPU, APU = range(14)
    HUAWEI_ASCEND_NPU, IMAGINATION_NNA, INTEL_FPGA, Metal, NNAdapter = range(14, 19)


class PrecisionType(IntEnum):
    Unk, FP32, INT8, INT32, Any, FP16, BOOL, INT64, INT16, UINT8, FP64 = range(11)


class DataLayoutType(IntEnum):
    Unk, NCHW, Any, NHWC, ImageDefault, ImageFolder, ImageNW, MetalTexture2DArray, MetalTexture2D = range(9)


class PowerMode(IntEnum):
    LITE_POWER_HIGH, LITE_POWER_LOW, LITE_POWER_FULL, LITE_POWER_NO_BIND = range(4)
    LITE_POWER_RAND_HIGH, LITE_POWER_RAND_LOW = range(4, 6)


class CLTuneMode(IntEnum):
    CL_TUNE_NONE, CL_TUNE_RAPID, CL_TUNE_NORMAL, CL_TUNE_EXHAUSTIVE = range(4)


class CLPrecisionType(IntEnum):
    CL_PRECISION_AUTO, CL_PRECISION_FP32, CL_PRECISION_FP16 = range(3)


CPU_TARGETS = (TargetType.Unk, TargetType.Host, TargetType.X86, TargetType.ARM, TargetType.Any)
VERSION = "v2.14-rc"
"""The release whose interface the drop-in follows."""


@dataclass(frozen=True)
class Place:
    target: TargetType
    percision: PrecisionType = PrecisionType.FP32  # Lite's spelling.
    layout: DataLayoutType = DataLayoutType.NCHW
    device: int = 0

    def is_valid(self) -> bool:
        return all((self.target, self.percision, self.layout))
