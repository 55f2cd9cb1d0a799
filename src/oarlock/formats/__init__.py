"""Bytes to plain records: the files that Paddle and Caffe write."""
