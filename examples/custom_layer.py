"""Teach Oarlock a layer of a Caffe fork. Run this file, or give it to any command with --plugin."""

import numpy as np

import oarlock

NET = b"""
layer { name: "x" type: "Input" top: "x" input_param { shape { dim: 1 dim: 5 } } }
layer { name: "y" type: "Serf" bottom: "x" top: "y" serf_param { gain: 2.0 } }
"""


@oarlock.register_operator("Serf")
def serf(op, x):
    """gain * x * erf(softplus(x)). It is composed of built-in operators, so it runs as native code and converts."""
    return x * op.apply("erf", X=op.apply("softplus", X=x)) * op.attributes.get("gain", 1.0)


if __name__ == "__main__":
    (y,) = oarlock.load(NET).run(np.float32([[-2, -1, 0, 1, 2]]))
    print(*(f"{item:.4f}" for item in y[0]))
