"""Runs the net in the current folder once, with seeded weights unless it states blobs. Caffe's Python is 3.6."""

import os
from pathlib import Path

import numpy as np

os.environ["GLOG_minloglevel"] = "2"  # noqa: SIM112
import caffe

net = caffe.Net("model.prototxt", caffe.TEST)
if "blobs {" not in Path("model.prototxt").read_text():
    random = np.random.RandomState(0)
    for layer in net.layers:
        for blob in layer.blobs:
            blob.data[...] = random.uniform(0.5 if layer.type == "BatchNorm" else -1, 1, blob.data.shape)
    net.save("model.caffemodel")
for name, array in zip(net.inputs, np.load("inputs.npz").values()):
    net.blobs[name].reshape(*array.shape)
    net.blobs[name].data[...] = array
net.forward()
np.savez("outputs.npz", *(blob.data for name, blob in net.blobs.items() if name in net.outputs))
