"""Stand-ins for `paddle.inference`, `paddlelite.lite`, `caffe`, OpenCV's Caffe reader and `onnxruntime`.

See docs/migrating.md. Importing any of them changes nothing else. Only `install` does.
"""

from oarlock.compat.import_hook import install

__all__ = ["install"]
