"""Runs a `.nb` file in Paddle Lite."""

from paddlelite import lite
from serving import serve


def load(path):
    def run(tensors):
        # One predictor gives wrong answers once it has seen two shapes.
        config = lite.MobileConfig()
        config.set_model_from_file(path)
        predictor = lite.create_paddle_predictor(config)
        for index, (array, lod) in enumerate(tensors):
            predictor.get_input(index).from_numpy(array)
            predictor.get_input(index).set_lod(lod)
        predictor.run()
        outputs = map(predictor.get_output, range(len(predictor.get_output_names())))
        return [(tensor.numpy().copy(), tensor.lod()) for tensor in outputs]

    return None, None, run


serve(load)
