"""Attributes that any operator may carry without reading them. Every other unread attribute fails the load."""

from __future__ import annotations

import re
from typing import Any

_HARMLESS = re.compile(
    "|".join(
        [
            # Bookkeeping.
            r"op_(role|role_var|namescope|callstack|device)|is_test|name|struct_name|@.*@",
            # Choice of device, library or algorithm.
            r"use_(cudnn|mkldnn|onednn|addto|quantizer)|mkldnn_data_type|exhaustive_search|workspace_size_MB",
            r"force_cpu|force_fp32_output|place_type|[xy]_data_format",
            # Ranges that quantisation tools note beside float operators.
            r"(out|\w+\d+)_threshold|with_quant_attr|skip_quant",
            r"quantization_type|(weight|activation)_bits|bit_length|support_int8|(out_|.+\.)(min|max)",
            # Parameters of fusions that `_NEUTRAL` requires to be off.
            r"fuse_(alpha|beta|brelu_threshold)",
        ]
    )
)

# These would change the answer, but inference models hold them switched off.
_NEUTRAL: list[tuple[re.Pattern[str], tuple[Any, ...]]] = [
    (re.compile(r"fused?_\w+"), (False, "", ())),
    (
        re.compile(r"[Ss]cale_(in|in_eltwise|out|weights|x|y)|head_number|fuse_activation_scale"),
        (1, (1,)),
    ),
]


def is_harmless(name: str, value: Any) -> bool:
    if _HARMLESS.fullmatch(name):
        return True
    return any(pattern.fullmatch(name) and value in neutral for pattern, neutral in _NEUTRAL)
