"""Slicing, cropping, joining and transposing."""

from cases import Lod, Weight, floats, int32, net, op

CASES = [
    op("slice", "negative", {"Input": floats(3, 4)}, axes=[1], starts=[-3], ends=[-1]),
    op("slice", "lod", {"Input": Lod(floats(3, 4), [[0, 1, 3]])}, axes=[1], starts=[1], ends=[3]),
    op("reshape2", "wrong count", {"X": floats(3, 4), "Shape": int32(5, 2)}, shape=[2, 6], refused=True),
    op("concat", "with a weight", {"X": [floats(2, 3), Weight(floats(2, 1))]}, axis=1),
    net("index syntax", lambda x: x[1:, -1], [floats(3, 4)], [floats(5, 4)], on="paddle2"),
]
