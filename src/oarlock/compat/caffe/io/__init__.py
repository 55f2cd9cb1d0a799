"""Stands in for `caffe.io`."""

from oarlock.compat.caffe.io.blobs import array_to_blobproto, blobproto_to_array
from oarlock.compat.caffe.io.images import load_image, oversample, resize_image
from oarlock.compat.caffe.io.transformer import Transformer
from oarlock.compat.caffe.proto import caffe_pb2
from oarlock.compat.manners import missing_from

__all__ = [
    "Transformer",
    "array_to_blobproto",
    "blobproto_to_array",
    "caffe_pb2",
    "load_image",
    "oversample",
    "resize_image",
]
__getattr__ = missing_from("caffe.io")
