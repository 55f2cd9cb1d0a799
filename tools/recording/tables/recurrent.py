"""Recurrent layers, and the operators that decode their scores."""

import numpy as np
from cases import Lod, Weight, floats, int32, ints, op

LOD = [[0, 3, 4, 6]]


def weight(*shape, seed=0):
    return Weight(floats(*shape, low=-1, high=1, seed=seed))


def int64(*items):
    return np.array(items, np.int64)


def lstm(name, peepholes, more=(), **attributes):
    inputs = {"Input": Lod(floats(6, 12), LOD), "Weight": weight(3, 12), "Bias": weight(1, 21 if peepholes else 12)}
    return op("lstm", name, {**inputs, **dict(more)}, "Hidden Cell", use_peepholes=peepholes, **attributes)


def gru(name, more=(), **attributes):
    return op(
        "gru", name, {"Input": Lod(floats(6, 9), LOD), "Weight": weight(3, 9), **dict(more)}, "Hidden", **attributes
    )


def gru_unit(name, more=(), **attributes):
    inputs = {"Input": floats(2, 9), "HiddenPrev": floats(2, 3), "Weight": weight(3, 9), **dict(more)}
    return op("gru_unit", name, inputs, "Hidden Gate ResetHiddenPrev", **attributes)


def rnn(mode, layers, directions, lengths=None):
    width, states, cells = 3 * {"LSTM": 4, "GRU": 3}.get(mode, 1), 1 + (mode == "LSTM"), layers * directions
    sizes = [size for cell in range(cells) for size in (2 if cell < directions else 3 * directions, 3)]
    inputs = {
        "Input": floats(4, 3, 2),
        "PreState": [floats(cells, 3, 3, seed=seed) for seed in range(states)],
        "WeightList": [
            *(weight(width, size, seed=seed) for seed, size in enumerate(sizes)),
            *(weight(width, seed=seed) for seed in range(2 * cells)),
        ],
        **({"SequenceLength": int32(*lengths)} if lengths else {}),
    }
    return op(
        "rnn",
        f"{mode} {layers}x{directions}{' with lengths' if lengths else ''}",
        inputs,
        {"Out": 1, "State": states, "DropoutState": 0},
        on="paddle2",
        mode=mode,
        num_layers=layers,
        is_bidirec=directions == 2,
        input_size=2,
        hidden_size=3,
        is_test=True,
    )


CRF = {"Emission": Lod(floats(6, 4), LOD), "Transition": weight(6, 4)}
PADDED_CRF = {"Emission": floats(3, 4, 4), "Transition": weight(6, 4), "Length": int64([2], [0], [4])}
VITERBI = {"Input": floats(4, 5, 4), "Transition": weight(4, 4), "Length": int64(4, 1, 0, 3)}
LABELS = Lod(int32(1, 1, 0, 1, 1, 2)[:, None], LOD)
PADDED_LABELS = {"Input": int32([1, 1, 0, 1], [0, 0, 2, 2]), "InputLength": int32([4], [2])}

CASES = [
    lstm("peepholes", True),
    lstm("reversed from a state", False, {"H0": floats(3, 3), "C0": floats(3, 3, seed=1)}, is_reverse=True),
    lstm("activations", True, gate_activation="tanh", cell_activation="relu", candidate_activation="sigmoid"),
    gru("plain"),
    gru("reversed from a state", {"H0": floats(3, 3), "Bias": weight(1, 9)}, is_reverse=True, origin_mode=True),
    gru("activations", gate_activation="relu", activation="identity"),
    gru_unit("biased", {"Bias": weight(1, 9)}),
    gru_unit("origin mode", origin_mode=True, gate_activation=0, activation=3),
    op("lstm_unit", "", {"X": floats(2, 12), "C_prev": floats(2, 3)}, "C H", forget_bias=0.5, on="paddle1"),
    rnn("LSTM", 2, 2, (4, 1, 3)),
    rnn("LSTM", 1, 1),
    rnn("GRU", 1, 2, (2, 4, 3)),
    rnn("RNN_TANH", 2, 1),
    rnn("RNN_RELU", 1, 2),
    op("crf_decoding", "", CRF, "ViterbiPath"),
    op("crf_decoding", "labelled", {**CRF, "Label": Lod(ints(6, 1, low=0, high=4), LOD)}, "ViterbiPath"),
    op("crf_decoding", "padded", PADDED_CRF, "ViterbiPath"),
    op("crf_decoding", "padded and labelled", {**PADDED_CRF, "Label": ints(3, 4, low=0, high=4)}, "ViterbiPath"),
    op("viterbi_decode", "with end tags", VITERBI, "Scores Path", on="paddle2"),
    op("viterbi_decode", "plain", VITERBI, "Scores Path", include_bos_eos_tag=False, on="paddle2"),
    op("ctc_align", "", {"Input": LABELS}, "Output"),
    op("ctc_align", "unmerged", {"Input": LABELS}, "Output", blank=2, merge_repeated=False),
    op("ctc_align", "nested", {"Input": Lod(LABELS.data, [[0, 2, 3], *LOD])}, "Output"),
    op("ctc_align", "all blank", {"Input": Lod(int64([0], [0]), [[0, 2]])}, "Output"),
    op("ctc_align", "padded", PADDED_LABELS, "Output OutputLength", padding_value=9),
    op("sequence_erase", "", {"X": LABELS}, tokens=[0, 2]),
    op("gather_tree", "", {"Ids": ints(4, 2, 3), "Parents": ints(4, 2, 3, low=0, high=3)}),
]
