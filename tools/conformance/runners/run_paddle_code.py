"""Runs a generated `model.py` in Paddle."""

import runpy

import paddle
from serving import serve


def load(folder):
    net = runpy.run_path(f"{folder}/model.py")["Net"]()
    missing, unexpected = net.set_state_dict(paddle.load(f"{folder}/model.pdparams"))
    if missing or unexpected:
        raise ValueError(f"the weights lack {missing}, and have {unexpected} to spare")
    net.eval()

    def run(tensors):
        with paddle.no_grad():
            results = net(*(paddle.to_tensor(array) for array, _ in tensors))
        return [(x.numpy(), []) for x in (results if isinstance(results, (list, tuple)) else [results])]

    return None, None, run


serve(load)
