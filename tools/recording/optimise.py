"""Runs Paddle Lite's optimiser, which aborts its process on any fault: optimise.py SOURCE TARGET OPTIONS_AS_JSON."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path

from paddlelite.lite import Opt


def optimise(
    source: Path,
    target: str,
    places: str,
    fp16: bool = False,
    weight_bits: int = 0,
    sparse: bool = False,
    protobuf: bool = False,
    meta: int = 0,
) -> None:
    if meta == 1:
        os.environ["PADDLE_LITE_MODEL_VERSION1"] = "1"
    opt = Opt()
    if (source / "model.pdiparams").exists():
        opt.set_model_file(str(source / "model.pdmodel"))
        opt.set_param_file(str(source / "model.pdiparams"))
    else:
        (source / "model.pdmodel").rename(source / "__model__")
        opt.set_model_dir(str(source))
    if fp16:
        opt.enable_fp16()
    if weight_bits:
        opt.set_quant_model(True)
        opt.set_quant_type(f"QUANT_INT{weight_bits}")
    if sparse:
        opt.set_sparse_model(True)
        opt.set_sparse_threshold(0.3)
    opt.set_valid_places(places)
    opt.set_model_type("protobuf" if protobuf else "naive_buffer")
    opt.set_optimize_out(target)
    opt.run()


if __name__ == "__main__":
    optimise(Path(sys.argv[1]), sys.argv[2], **json.loads(sys.argv[3]))
