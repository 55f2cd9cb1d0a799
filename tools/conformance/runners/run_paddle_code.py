"""Runs a generated `model.py` in Paddle, forwards and backwards."""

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
        results = net(*(paddle.to_tensor(array) for array, _ in tensors))
        results = results if isinstance(results, (list, tuple)) else [results]
        check_gradients(net, results)
        return [(x.numpy(), []) for x in results]

    return list(net.input_names), list(net.output_names), run


def check_gradients(net, results):
    """Not every weight gets one: an arg-max, or a detector that finds nothing, passes none on."""
    losses = [x.sum() for x in results if x.is_floating_point() and x.size and not x.stop_gradient]
    if losses:
        net.clear_gradients(set_to_zero=False)
        paddle.autograd.backward(losses)
        if all(weight.grad is None for weight in net.parameters()):
            raise ValueError("no gradient reaches the weights")


serve(load)
