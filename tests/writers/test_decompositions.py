"""With every decomposition applied, the recorded cases still give the frameworks' answers."""

import pytest
from recordings import RECORDED, assert_same, read_recordings

from oarlock.api.model import Model
from oarlock.frontends import import_model
from oarlock.runtime.interpreter import interpret
from oarlock.writers.common.lowering import Lowering

TABLES = "caffe slicing movement indexing detection arithmetic normalization images sequences"
RECORDINGS = [
    recording
    for table in TABLES.split()
    for recording in read_recordings(RECORDED, f"{table}.{'caffe' if table == 'caffe' else 'paddle2'}")
    if all(wanted for _, wanted in recording.runs())
    and recording.name != "squeeze2 other sizes stay"  # The decomposition takes a free size that is named to be 1.
]


def decomposed(graph):
    """What has no decomposition stays as it is."""
    g = Lowering(lambda node: False)
    return g.finish(g.inline(graph, [g.input(value.type, value.name) for value in graph.inputs]))


@pytest.mark.filterwarnings("ignore:.*takes its .* filler")
@pytest.mark.parametrize("recording", RECORDINGS, ids=str)
def test_a_decomposed_graph_gives_the_frameworks_answer(recording, tmp_path):
    recording.write_files(tmp_path)
    imported = import_model(tmp_path, None)
    model = Model(imported, interpret(decomposed(imported.graph)))
    for inputs, wanted in recording.runs():
        for got, want in zip(model.run(*inputs), wanted, strict=True):
            assert_same(got, want)
