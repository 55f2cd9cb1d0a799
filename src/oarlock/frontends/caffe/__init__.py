"""Caffe nets to the graph."""

from oarlock.frontends.caffe import layers
from oarlock.frontends.caffe.importer import import_caffe

__all__ = ["import_caffe", "layers"]
