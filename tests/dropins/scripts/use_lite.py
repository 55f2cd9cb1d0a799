"""What Paddle Lite's demos and its manual do."""

from pathlib import Path

import numpy as np
from notes import floats, note
from paddlelite.lite import *

for kind in (PrecisionType, DataLayoutType, PowerMode, CLTuneMode, CLPrecisionType):
    note(kind.__name__, {name: int(member) for name, member in kind.__members__.items()})
note("TargetType", {name: int(x) for name, x in TargetType.__members__.items() if name not in ("CUDA", "NPU")})
note("places", Place(TargetType.X86).is_valid(), Place(TargetType.ARM, PrecisionType.Unk).is_valid())
PLACES = [Place(TargetType.X86, PrecisionType.FP32), Place(TargetType.Host, PrecisionType.FP32, DataLayoutType.NCHW)]
PROGRAM, PARAMS = "digits/digits.pdmodel", "digits/digits.pdiparams"
IMAGE = floats(1, 1, 32, 16)


def predict(config):
    predictor = create_paddle_predictor(config)
    predictor.get_input(0).from_numpy(IMAGE)
    predictor.run()
    return predictor.get_output(0).numpy().copy()


config = CxxConfig()
config.set_model_file(PROGRAM)
config.set_param_file(PARAMS)
config.set_valid_places(PLACES)
config.set_threads(1)
config.set_power_mode(PowerMode.LITE_POWER_HIGH)
note("paths", config.model_file(), config.param_file(), config.model_dir(), config.is_model_from_memory())
predictor = create_paddle_predictor(config)
note("names", type(predictor).__name__, predictor.get_input_names(), predictor.get_output_names())
given, result = predictor.get_input(0), predictor.get_output(0)
x = IMAGE.copy()
given.from_numpy(x)
x[...] = 0
predictor.run()
note("an early tensor, and a copied input", result.numpy(), result.shape(), result.precision().name, result.lod())
note("by name", predictor.get_output_by_name(predictor.get_output_names()[0]).numpy(), given.target().name)
given.resize([1, 1, 32, 16])
given.set_float_data(floats(512).tolist())
predictor.run()
note("lists", np.array(result.float_data()), predictor.get_input_by_name("image").shape())
given.numpy()[...] = 0.5
predictor.run()
note("the input's own memory", result.numpy())
predictor.save_optimized_model("saved")

config = CxxConfig()
program, params = Path(PROGRAM).read_bytes(), Path(PARAMS).read_bytes()
config.set_model_buffer(program, len(program), params, len(params))
config.set_valid_places(PLACES)
note("buffers", config.is_model_from_memory(), predict(config))

opt = Opt()
opt.set_model_file(PROGRAM)
opt.set_param_file(PARAMS)
opt.set_valid_places("x86")
opt.set_model_type("naive_buffer")
opt.set_optimize_out("optimised")
opt.run()
Opt().run_optimize("", PROGRAM, PARAMS, "naive_buffer", "x86", "at once")
for name in ("saved.nb", "optimised.nb", "at once.nb"):
    config = MobileConfig()
    config.set_model_from_file(name)
    note(name, predict(config))
config = MobileConfig()
config.set_model_from_buffer(Path("optimised.nb").read_bytes())
note("one buffer", type(create_paddle_predictor(config)).__name__, config.is_model_from_memory(), predict(config))

config = CxxConfig()
config.set_model_dir("tagger")
config.set_valid_places([*PLACES, Place(TargetType.X86, PrecisionType.INT64)])
predictor = create_paddle_predictor(config)
words = predictor.get_input(0)
words.from_numpy(np.array([[1], [6], [0], [3], [3]], "int64"))
words.set_lod([[0, 2, 5]])
predictor.run()
note("sequences", words.lod(), words.precision().name, predictor.get_output(0).numpy())
