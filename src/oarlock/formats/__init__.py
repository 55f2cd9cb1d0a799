"""Bytes to plain records: the files that hold Paddle, Caffe and ONNX models."""
