"""Caffe nets to the graph: one small function a layer, in a file a family."""

from oarlock.frontends.caffe import arithmetic, images, movement
from oarlock.frontends.caffe.importer import import_caffe

__all__ = ["arithmetic", "images", "import_caffe", "movement"]
