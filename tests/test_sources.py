"""Models that come as bytes, in an archive or from a hub."""

import pytest
from recordings import RECORDED, assert_same, read_recordings

import oarlock


@pytest.mark.parametrize("kind", [bytes, bytearray, memoryview])
@pytest.mark.parametrize("table", ["layers.paddle2", "layers.paddle3", "lite.lite", "caffe_nets.caffe"])
def test_each_format_loads_from_bytes(tmp_path, table, kind):
    recording = read_recordings(RECORDED, table)[0]
    recording.write_files(tmp_path)
    files = sorted(tmp_path.iterdir(), key=lambda file: file.suffix in (".pdiparams", ".caffemodel"))
    inputs, wanted = recording.runs()[0]
    contents = [kind(file.read_bytes()) for file in files]
    for sources in (contents, contents[:1] + files[1:], files[:1] + contents[1:]):
        for got, want in zip(oarlock.load(*sources, backend="reference").run(*inputs), wanted, strict=True):
            assert_same(got, want)
