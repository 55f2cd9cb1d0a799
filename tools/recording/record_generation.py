"""Records `fusion_decoding` and `fusion_unified_decoding`, which no framework runs on a CPU.

    pip install paddlepaddle==2.6.2 paddlenlp==2.6.1 'huggingface_hub<0.26' 'datasets<3' 'pyarrow<17' 'numpy<2'
    python tools/recording/record_generation.py

Each model holds the operator as PaddleNLP's fast model calls it. The answers come from PaddleNLP's plain model with
the same weights, which is given the three constants in which the GPU kernels differ from it: see `like_the_kernels`.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import tempfile
import textwrap
from pathlib import Path
from typing import Any, Callable, NamedTuple
from unittest import mock

import numpy as np
import sklearn  # noqa: F401  It crashes if it is loaded after Paddle, which has a zlib of its own.

# isort: split
import paddle
from cases import Recording
from paddlenlp import ops, transformers
from paddlenlp.ops.fast_transformer.transformer import decoding
from record import HERE, entries
from with_paddle import PLACE, as_tensor, declare, save

PAD, START, END, UNKNOWN, WORDS = 0, 1, 2, 3, 12
FED = "Input MemSeqLen InputIds AttnMask TypeIds DecTypeIds RoleIds DecRoleIds PositionIds DecPositionIds"


class Call(NamedTuple):
    type: str
    inputs: dict[str, list[np.ndarray]]
    attributes: dict[str, Any]
    outputs: dict[str, str]


def call_of(run: Callable[[], Any]) -> Call:
    """The operator that a fast model asks for. Its library is neither built nor run."""
    custom = mock.Mock(side_effect=NotImplementedError)
    stand_ins = mock.patch.multiple(decoding, load=mock.Mock(), run_custom=custom, transfer_param=lambda x, **_: x)
    with stand_ins, contextlib.suppress(NotImplementedError):
        run()
    type, slots, tensors, names, values, outputs, dtypes = custom.call_args[0]
    inputs = {slot: [np.array(x) for x in paddle.utils.flatten(xs)] for slot, xs in zip(slots, tensors)}
    return Call(type, inputs, dict(zip(names, values)), dict(zip(outputs, dtypes)))


def recording(call: Call, finish: Callable[..., list[Any]], wanted: list[np.ndarray]) -> Recording:
    """A model of the operator, and of what `finish` makes of its outputs."""
    paddle.enable_static()
    program, scope, feeds, fed = paddle.static.Program(), paddle.static.Scope(), [], []
    with paddle.static.scope_guard(scope), paddle.static.program_guard(program), paddle.utils.unique_name.guard():
        block = program.global_block()
        operator = block.append_op(type="assign", inputs={"X": paddle.zeros([1])}, outputs={"Out": paddle.zeros([1])})
        operator.desc.set_type(call.type)  # Paddle builds only the operators that it has.
        operator.desc.remove_input("X")
        operator.desc.remove_output("Out")
        for slot, arrays in call.inputs.items():
            names = [f"{slot.split('@')[0]}{index}" for index in range(len(arrays))]
            if slot in FED.split() and arrays[0].size:
                feeds.append(declare(len(feeds), arrays, free=True))
                fed, names = fed + arrays, [feeds[-1].name]
            else:
                for name, array in zip(names, arrays):
                    as_tensor(array, scope.var(name).get_tensor())
                    block.create_var(name=name, shape=array.shape, dtype=array.dtype, persistable=True)
            operator.desc.set_input(slot, names)
        for name, value in call.attributes.items():
            operator.desc._set_attr(name, value)
        for slot in call.outputs:
            operator.desc.set_output(slot, [slot])
        outputs = [block.create_var(name=slot, shape=[-1] * 3, dtype=dtype) for slot, dtype in call.outputs.items()]
        with tempfile.TemporaryDirectory() as folder:
            save(program, feeds, finish(*outputs), f"{folder}/model", paddle.static.Executor(PLACE))
            files = {path.name: path.read_bytes() for path in sorted(Path(folder).iterdir())}
    paddle.disable_static()
    return Recording(files, [(fed, wanted)])


def like_the_kernels(model: Any, seed: int) -> Any:
    """Seeds the weights. The kernels have an epsilon of 1e-6, GELU's tanh form, and a length penalty one step ahead."""
    random = np.random.RandomState(seed)
    for name, weight in model.named_parameters():
        spread = 0.2 if weight.ndim == 1 else 1.5 / weight.shape[0] ** 0.5
        data = random.normal("norm" in name and name.endswith("weight"), spread, weight.shape)
        weight.set_value((np.round(data * 32) / 32).astype("float32"))  # Coarse, so that the archive is small.
    for layer in model.sublayers():
        if isinstance(layer, paddle.nn.LayerNorm):
            layer._epsilon = 1e-6
        if getattr(layer, "activation", None) is paddle.nn.functional.gelu:
            layer.activation = functools.partial(paddle.nn.functional.gelu, approximate=True)
    if hasattr(model, "beam_search_v2"):
        source, names = textwrap.dedent(inspect.getsource(model.beam_search_v2)), dict(vars(inspect.getmodule(model)))
        exec(source.replace("(5.0 + ", "(6.0 + "), names)
        model.beam_search_v2 = functools.partial(names["beam_search_v2"], model)
    model.eval()
    return model


def ended(words: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray]:
    """Sequences [step, ...] filled up with END after their first, and their lengths."""
    over = np.cumsum(words == END, 0) - (words == END) > 0
    filled = np.full((steps, *words.shape[1:]), END, "int32")
    filled[: len(words)] = np.where(over, END, words)
    return filled, (~over).sum(0).astype("int32")


def translation(seed: int, version: str, beams: int, width: int = 8, **options: Any) -> Recording:
    """At a width of 32, PaddleNLP joins the weights of queries, keys and values."""
    source = np.random.RandomState(seed).randint(3, WORDS, (3, 4)) * (np.arange(4) < [[4], [1], [3]])
    layers, heads, most = (1, 1, 6) if width == 32 else (2, 2, 6)
    steps = most + (4 if options.get("rel_len") else 0)
    sizes = (WORDS, WORDS, 12, 1, layers, heads, width, 2 * width, 0.0, False)
    options.update(bos_id=START, eos_id=END, pad_id=PAD, beam_size=beams, max_out_len=most)
    # The first version takes one step more than it is asked to.
    plain = dict(options, beam_search_version=version, output_time_major=True, max_out_len=most - (version == "v1"))
    model = like_the_kernels(transformers.InferTransformerModel(*sizes, **plain), seed)
    embeddings = model.trg_word_embedding.word_embedding.weight.detach()
    embeddings[PAD] = embeddings[START] = 0  # The plain model reads the first as zeros, and `load` clears the second.
    # An entry at a time, since the second version goes on with settled entries until all are.
    raw = [model(paddle.to_tensor(row[None])).numpy()[version == "v2" :, 0] for row in source]
    found = [ended(words, steps) for words in raw]
    words, lengths = np.stack([words for words, _ in found], 1), np.stack([lengths for _, lengths in found])

    def run() -> None:
        strategy = {"v1": "beam_search", "v2": "beam_search_v2"}[version]
        fast = ops.FasterTransformer(*sizes, decoding_strategy=strategy, **options)
        fast.load(state_dict=model.state_dict())
        fast.eval()
        fast(paddle.to_tensor(source))

    # Where only n sequences have ended, the plain model's slot i >= n holds beam i. The operator goes on from beam 0,
    # and has all beams once more in a second half.
    slots, slot = beams * (2 if version == "v2" else 1), np.tile(np.arange(beams), (3, 1))
    if version == "v2":
        n = np.array([[(words == END).any(0).sum()] for words in raw])
        slot = np.where(slot < n, slot, np.where(slot + n < beams, slot + n, slot + beams))
    chosen = (slot + slots * np.arange(3)[:, None]).reshape(-1)

    def finish(ids: Any, parents: Any, counts: Any) -> list[Any]:
        paths, index = paddle.nn.functional.gather_tree(ids, parents % slots), paddle.assign(chosen)
        return [paddle.gather(paths.flatten(1), index, 1), paddle.gather(counts, index)]

    return recording(call_of(run), finish, [words.reshape(steps, -1), lengths.reshape(-1)])


def dialogue(seed: int, kind: str, act: str, positions: bool = False, roles: bool = False, least: int = 0) -> Recording:
    random, lengths, steps = np.random.RandomState(seed), np.array([[5], [2], [4]]), 6
    place = np.arange(5) - (5 - lengths)
    ids = np.where(place < 0, PAD, random.randint(4, WORDS, (3, 5)))
    ids[:, -1] = START
    seen = (place >= 0)[:, None] & ((np.arange(5) < 4) | (np.arange(5) == 4)[:, None])
    inputs = {"input_ids": ids, "token_type_ids": random.randint(0, 2, (3, 5))}
    inputs["attention_mask"] = np.where(seen, 0, -1e4).astype("float32")[:, None]
    inputs["position_ids"] = random.randint(0, 5, (3, 5)) if positions else np.maximum(place, 0)
    if kind == "UNIMO":
        inputs["position_ids"][:, -1] = 0
    if roles:
        inputs["role_ids"] = random.randint(0, 3, (3, 5))
    tensors = {name: paddle.to_tensor(array) for name, array in inputs.items()}
    tokens = {"bos_token_id": START, "eos_token_id": END, "pad_token_id": PAD}
    sizes = {"vocab_size": WORDS, "hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2}
    sizes.update(
        intermediate_size=16, max_position_embeddings=12, type_vocab_size=2, role_type_size=3 if roles else None
    )
    # The plain UnifiedTransformer bars the mask token and the fast one the padding, so here they are one.
    config = getattr(transformers, f"{kind}Config")(
        hidden_act=act, normalize_before=kind != "UNIMO", unk_token_id=UNKNOWN, mask_token_id=PAD, **tokens, **sizes
    )
    model = like_the_kernels(getattr(transformers, f"{kind}LMHeadModel")(config), seed)
    options = dict(tokens, decode_strategy="greedy_search", max_length=steps, min_length=least)
    words, mean_scores = model.generate(**tensors, **options)
    words, counts = ended(words.numpy().T, steps)
    if not positions:
        del tensors["position_ids"]
    fast = ops.FasterUNIMOText if kind == "UNIMO" else ops.FasterUnifiedTransformer
    call = call_of(lambda: fast(model)(**tensors, **options))
    wanted = [words, counts, (mean_scores.numpy()[:, 0] * counts).astype("float32")]
    return recording(call, lambda ids, parents, counts, scores: [ids, counts, scores], wanted)


CASES = {
    "fusion_decoding": lambda: translation(1, "v1", 3),
    "fusion_decoding one beam": lambda: translation(2, "v1", 1),
    "fusion_decoding joined weights": lambda: translation(3, "v1", 2, width=32),
    "fusion_decoding v2": lambda: translation(4, "v2", 3, alpha=0.6),
    "fusion_decoding v2 relative length": lambda: translation(5, "v2", 2, alpha=1.5, rel_len=True),
    "fusion_unified_decoding": lambda: dialogue(1, "UnifiedTransformer", "gelu"),
    "fusion_unified_decoding roles": lambda: dialogue(2, "UnifiedTransformer", "gelu", positions=True, roles=True),
    "fusion_unified_decoding norm last": lambda: dialogue(3, "UNIMO", "relu", least=2),
}


def write(cases: dict[str, Callable[[], Recording]], folder: Path) -> None:
    paddle.disable_static()
    arrays = {key: array for name, case in cases.items() for key, array in entries(name, case())}
    np.savez_compressed(folder / "generation.paddlenlp.npz", **arrays)


if __name__ == "__main__":
    write(CASES, HERE.parents[1] / "tests" / "recorded")
