"""What the recordings of the whole-sequence decoders leave out: other settings, and bad inputs."""

import numpy as np
import pytest
from programs import op
from recordings import RECORDED, read_recordings

import oarlock
from oarlock.formats.program_desc import MESSAGES

RECORDINGS = {recording.name: recording for recording in read_recordings(RECORDED, "generation.*")}
BEAMS, GREEDY = "fusion_decoding", "fusion_unified_decoding"


def load(folder, name, **attributes):
    """A recorded model with some attributes changed, and its inputs."""
    RECORDINGS[name].write_files(folder)
    program = MESSAGES["Program"].FromString((folder / "model.pdmodel").read_bytes())
    (decoder,) = (operator for operator in program.blocks[0].operators if operator.type.startswith(b"fusion"))
    for changed in op(name, {}, {}, **attributes).attributes:
        next(old for old in decoder.attributes if old.name == changed.name).CopyFrom(changed)
    (folder / "model.pdmodel").write_bytes(program.SerializeToString())
    return oarlock.load(folder, backend="reference"), RECORDINGS[name].runs()[0][0]


@pytest.mark.parametrize(
    ("name", "attribute", "value"),
    [
        (BEAMS, "decoding_strategy", b"topk_sampling"),
        (GREEDY, "decoding_strategy", b"beam_search_v3"),
        (GREEDY, "topk", 4),
        (GREEDY, "topp", 0.5),
        (GREEDY, "temperature", 0.5),
        (GREEDY, "hidden_act", b"swish"),
        (GREEDY, "tensor_para_size", 2),
    ],
)
def test_refuses_a_setting_by_name(tmp_path, name, attribute, value):
    with pytest.raises(oarlock.UnsupportedError, match=attribute):
        load(tmp_path, name, **{attribute: value})


@pytest.mark.parametrize("name", [BEAMS, GREEDY])
@pytest.mark.parametrize(("attribute", "value"), [("n_head", 3), ("num_layer", 3), ("max_len", 0), ("eos_id", 12)])
def test_settings_must_fit_the_weights(tmp_path, name, attribute, value):
    with pytest.raises(oarlock.ModelError):
        load(tmp_path, name, **{attribute: value})


@pytest.mark.parametrize(("name", "lengths"), [(BEAMS, 1), (GREEDY, 2)])
def test_lengths_must_fit_the_input(tmp_path, name, lengths):
    model, inputs = load(tmp_path, name)
    inputs[lengths] = inputs[lengths] + 1
    with pytest.raises(oarlock.InputError, match="lengths must be"):
        model.run(*inputs)


def test_decoding_must_keep_to_the_position_embeddings(tmp_path):
    model, inputs = load(tmp_path, GREEDY, max_len=20, min_length=20)
    with pytest.raises(oarlock.InputError, match="12 positions"):
        model.run(*inputs)


def test_takes_an_empty_batch(tmp_path):
    model, inputs = load(tmp_path, GREEDY)
    assert [x.shape for x in model.run(*(x[:0] for x in inputs))] == [(6, 0), (0,), (0,)]


@pytest.mark.parametrize(("rate", "apart"), [(0.0, False), (-1000.0, True)])
def test_diversity_keeps_beams_from_sharing_a_parent(tmp_path, rate, apart):
    model, inputs = load(tmp_path, BEAMS, beam_search_diversity_rate=rate)
    first_words = np.reshape(model.run(*inputs)[0][0], (-1, 3))
    assert all(len(set(words)) == 3 for words in first_words) == apart
