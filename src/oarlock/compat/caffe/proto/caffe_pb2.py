"""Stands in for `caffe.proto.caffe_pb2`, as far as mean files need it."""

from oarlock.compat.manners import missing_from
from oarlock.formats.schema import message_classes

__getattr__ = missing_from("caffe.proto.caffe_pb2")

TRAIN, TEST = 0, 1

_MESSAGES = message_classes(
    {
        "BlobShape": {"dim": (1, "int64[]")},
        "BlobProto": {
            "num": (1, "int32"),
            "channels": (2, "int32"),
            "height": (3, "int32"),
            "width": (4, "int32"),
            "data": (5, "float[]"),
            "diff": (6, "float[]"),
            "shape": (7, "BlobShape"),
            "double_data": (8, "double[]"),
        },
    }
)
BlobShape, BlobProto = _MESSAGES["BlobShape"], _MESSAGES["BlobProto"]
