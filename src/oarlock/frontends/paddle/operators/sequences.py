"""Operators on LoD sequences."""

from __future__ import annotations

from oarlock import ops
from oarlock.errors import ModelError, UnsupportedError
from oarlock.frontends.paddle.operator import Operator, imports
from oarlock.frontends.paddle.ragged import Ragged, checked, count_to, largest, require, take, take_or_fill, vector
from oarlock.ir import INT32, INT64, Value
from oarlock.ops import SEQUENCE_POOLS, Emitter

POOL_KINDS = {kind.upper(): kind for kind in SEQUENCE_POOLS}


def _row_size(g: Emitter, x: Value) -> Value:
    return g.apply(ops.Reduce("prod", keep_dims=True), g.sizes(x, 1))


def _as_matrix(g: Emitter, x: Value) -> Value:
    return g.reshape(x, [g.sizes(x, 0, 1), _row_size(g, x)])


@imports("lod_reset")
def lod_reset(g: Emitter, op: Operator) -> None:
    x, y, append, stated = op.input(), op.optional("Y"), op.attribute("append", False), op.ints("target_lod")
    if y and op.lod("Y"):
        *outer, offsets = op.lod("Y")
    else:
        outer, offsets = list(op.lod() if append else ()), vector(g, y) if y else g.integers(stated)
    op.output(x, lod=(*outer, Ragged.of(g, x, offsets).offsets))


@imports("sequence_pool")
def sequence_pool(g: Emitter, op: Operator) -> None:
    pool = ops.SequencePool(op.choice("pooltype", "AVERAGE", POOL_KINDS), op.attribute("pad_value", 0.0))
    x, offsets = op.input(), op.offsets()
    y = g.apply(pool, x, offsets)
    op.output(y, lod=op.lod()[:-1])
    if pool.kind == "max":
        count, is_largest = g.sizes(x, 0, 1), g.equal(x, Ragged.of(g, x, offsets).spread(y))
        rows = g.where(is_largest, g.align(count_to(g, count), x, 0), count)
        op.output(g.cast(g.apply(ops.SequencePool("min", -1), rows, offsets), INT32), "MaxIndex")


@imports("sequence_pool_concat", confirmed=False)
def sequence_pool_concat(g: Emitter, op: Operator) -> None:
    parts, lods, kinds = op.some_inputs("X"), op.lods("X"), op.attribute("pooltype", tuple[str, ...]())
    if len(kinds) != len(parts) or not all(kind in POOL_KINDS for kind in kinds):
        raise ModelError(f"pooltype is {kinds}, not one of {', '.join(POOL_KINDS)} for each input")
    if not all(lods):
        raise UnsupportedError("an input has no LoD")
    pooled = [
        g.apply(ops.SequencePool(POOL_KINDS[kind]), x, lod[0]) for kind, x, lod in zip(kinds, parts, lods, strict=True)
    ]
    y = g.concat(1, *(_as_matrix(g, x) for x in pooled))
    op.output(y, lod=(count_to(g, g.shape(lods[0][0])),))


@imports("sequence_softmax")
def sequence_softmax(g: Emitter, op: Operator) -> None:
    op.ignore("data_format")
    x, offsets = op.input(), op.offsets()
    sequences, scores = Ragged.of(g, x, offsets), g.reshape(x, [g.sizes(x, 0, 1)])

    def pooled(kind: str, rows: Value) -> Value:
        return sequences.spread(g.apply(ops.SequencePool(kind), rows, offsets))

    powers = g.elementwise("exp", g.subtract(scores, pooled("max", scores)))
    op.output(g.reshape(g.divide(powers, pooled("sum", powers)), g.shape(x)), lod=op.lod())


@imports("sequence_reverse")
def sequence_reverse(g: Emitter, op: Operator) -> None:
    op.output(take(g, op.input(), Ragged.of_input(g, op).reversed_rows()), "Y", op.lod())


@imports("sequence_reverse_embedding", confirmed=False)
def sequence_reverse_embedding(g: Emitter, op: Operator) -> None:
    given, padding = op.input("Ids"), op.attribute("padding_idx", -1)
    ids = g.apply(ops.Squeeze((-1,)), take(g, given, Ragged.of(g, given, op.offsets("Ids")).reversed_rows()))
    y = take(g, op.input("W"), ids)
    if padding != -1:
        y = g.where(g.unsqueeze(g.equal(ids, padding), -1), g.number(0, y.type.dtype), y)
    op.output(y, lod=op.lod("Ids"))


@imports("sequence_concat")
def sequence_concat(g: Emitter, op: Operator) -> None:
    parts, lods = op.some_inputs("X"), op.lods("X")
    if not all(len(lod) == 1 for lod in lods):
        raise UnsupportedError("each input must have one level of LoD")
    each = [Ragged.of(g, x, lod[0]) for x, lod in zip(parts, lods, strict=True)]
    table = g.concat(0, *(g.reshape(x.as_many_as(each[0].lengths).lengths, [1, -1]) for x in each))

    def interleave(by_part: Value) -> Value:
        return vector(g, g.transpose(g.reshape(by_part, g.shape(table)), [1, 0]))

    rows = Ragged(g, interleave(table)).rows_from(interleave(Ragged(g, vector(g, table)).starts))
    joined = Ragged(g, g.reduce("sum", table, 0))
    op.output(take(g, g.concat(0, *parts), rows), lod=(joined.offsets,))


@imports("sequence_slice")
def sequence_slice(g: Emitter, op: Operator) -> None:
    whole, message = Ragged.of_input(g, op), "a slice must lie inside its sequence"
    skipped = Ragged(g, vector(g, op.input("Offset"))).as_many_as(whole.lengths).lengths
    lengths = Ragged(g, vector(g, op.input("Length"))).as_many_as(whole.lengths).lengths
    room = g.subtract(whole.lengths, require(g, skipped, "greater_equal", 0, message))
    slices = Ragged(g, require(g, lengths, "less_equal", room, message))
    op.output(take(g, op.input(), slices.rows_from(g.add(whole.starts, skipped))), lod=(slices.offsets,))


@imports("sequence_expand")
def sequence_expand(g: Emitter, op: Operator) -> None:
    op.ignore("Y")  # Only its LoD and its number of rows count.
    x, level, levels = op.input(), op.attribute("ref_level", -1), op.lod("Y")
    if not levels or not -1 <= level < len(levels) or len(op.lod()) > 1:
        raise ModelError(f"X must have at most one level of LoD, and Y must have a level {level}")
    if not op.lod() and level in (-1, len(levels) - 1):  # The result's size is then known without the data.
        fits = g.equal(g.size_vector(levels[-1]), g.add(g.size_vector(x), 1))
        offsets = checked(g, levels[-1], fits, "its inputs have different numbers of sequences")
        op.output(take(g, x, g.apply(ops.RowImages(from_offsets=True), offsets, g.size_vector(op.input("Y")))))
        return
    repeats = Ragged.of_level(g, levels[level])
    if not op.lod():
        op.output(repeats.as_many_as(x).spread(x))
        return
    sequences = Ragged(g, g.apply(ops.SequenceLengths(rows_without_lod=True), op.offsets(), g.shape(x)))
    repeats = repeats.as_many_as(sequences.lengths)
    copies = Ragged(g, repeats.spread(sequences.lengths))
    # X may turn out to have no LoD when the model runs, and then neither has the result.
    kept = g.multiply(g.minimum(g.shape(op.offsets()), 1), g.shape(copies.offsets))
    offsets = g.slice(copies.offsets, 0, 0, kept)
    op.output(take(g, x, copies.rows_from(repeats.spread(sequences.starts))), lod=(offsets,))


@imports("sequence_expand_as")
def sequence_expand_as(g: Emitter, op: Operator) -> None:
    x = op.input()
    op.output(Ragged.of_input(g, op, "Y").as_many_as(x).spread(x), lod=op.lod("Y"))


@imports("sequence_reshape")
def sequence_reshape(g: Emitter, op: Operator) -> None:
    x, width = op.input(), op.attribute("new_dim", 0)
    if width < 1:
        raise ModelError(f"new_dim is {width}, but must be positive")
    items = g.multiply(Ragged.of_input(g, op).lengths, g.sizes(x, 1, 2))
    divides = g.equal(g.elementwise("floor_remainder", items, width), 0)
    y = checked(g, g.reshape(x, [-1, width]), divides, f"a sequence can't be cut into rows of {width}")
    op.output(y, lod=(Ragged(g, g.elementwise("floor_divide", items, width)).offsets,))


@imports("sequence_mask")
def sequence_mask(g: Emitter, op: Operator) -> None:
    lengths, given, stated = op.input(), op.optional("MaxLenTensor"), op.attribute("maxlen", -1)
    steps = vector(g, given) if given else g.integers([stated])
    known = g.evaluate_now(steps)
    if known is None or (known < 0).any():
        steps = g.where(g.less(steps, 0), largest(g, g.cast(lengths, INT64)), steps)
    inside = g.less(g.cast(count_to(g, steps), lengths.type.dtype), g.unsqueeze(lengths, -1))
    op.output(g.cast(inside, op.dtype("out_dtype")), "Y")


@imports("sequence_pad")
def sequence_pad(g: Emitter, op: Operator) -> None:
    sequences, steps = Ragged.of_input(g, op), op.attribute("padded_length", -1)
    if steps != -1:
        message = f"a sequence is longer than padded_length, which is {steps}"
        sequences = Ragged(g, require(g, sequences.lengths, "less_equal", steps, message))
    op.output(sequences.pad(op.input(), None if steps == -1 else g.integers([steps]), op.input("PadValue")))
    op.output(sequences.lengths, "Length")


@imports("sequence_unpad")
def sequence_unpad(g: Emitter, op: Operator) -> None:
    x = op.input()
    sequences = Ragged.within(g, x, op.input("Length"))
    op.output(sequences.unpad(g.unsqueeze(x, -1) if x.type.rank == 2 else x), lod=(sequences.offsets,))


@imports("sequence_enumerate")
def sequence_enumerate(g: Emitter, op: Operator) -> None:
    x, shifts = op.input(), count_to(g, g.integers([op.attribute("win_size", 2)]))
    labels = g.reshape(x, [g.sizes(x, 0, 1)])
    op.output(Ragged.of_input(g, op).windows(labels, shifts, op.attribute("pad_value", 0)), lod=op.lod())


@imports("sequence_conv")
def sequence_conv(g: Emitter, op: Operator) -> None:
    x, sequences, weights = op.input(), Ragged.of_input(g, op), op.input("Filter")
    first, size = op.attribute("contextStart", 0), op.attribute("contextLength", 0)
    if op.attribute("contextStride", 1) != 1 or size < 1:
        raise UnsupportedError("contextStride must be 1, and contextLength positive")
    shifts, padding = g.add(count_to(g, g.integers([size])), first), op.optional("PaddingData")
    if op.attribute("paddingTrainable", False):
        # The padding has the rows that come before each sequence, and then those that come after.
        places, before = sequences.shifted_places(shifts), max(0, -first)
        past_end = g.subtract(places, g.unsqueeze(sequences.spread(sequences.lengths), -1))
        outside = g.where(g.less(places, 0), places, past_end)
        padding_rows = g.add(outside, g.add(g.sizes(x, 0, 1), before))
        rows = g.where(sequences.holds(places), sequences.rows_at(places), padding_rows)
        windows = take(g, g.concat(0, x, padding or op.input("PaddingData")), rows)
    else:
        windows = sequences.windows(x, shifts)
    op.output(g.apply(ops.MatMul(), g.apply(ops.Flatten(1), windows), weights), lod=op.lod())


@imports("row_conv")
def row_conv(g: Emitter, op: Operator) -> None:
    x, weights = op.input(), op.input("Filter")
    if op.lod():
        sequences, rows = Ragged.of_input(g, op), x
    else:
        sequences = Ragged(g, g.expand(g.sizes(x, 1, 2), g.sizes(x, 0, 1)))
        rows = g.apply(ops.Flatten(0, 1), x)
    windows = sequences.windows(rows, count_to(g, g.sizes(weights, 0, 1)))
    weighted = g.multiply(windows, g.reshape(weights, g.sizes(windows, 1)))
    op.output(g.reshape(g.reduce("sum", weighted, 1), g.shape(x)), lod=op.lod())


@imports("sequence_arithmetic", "search_seq_arithmetic")
def sequence_arithmetic(g: Emitter, op: Operator) -> None:
    """Rows of X that the sequence of Y is too short for stay as they are."""
    functions = {1: ("add", 0), 2: ("subtract", 0), 3: ("multiply", 1)}
    if (code := op.attribute("op_type", 1)) not in functions:
        raise UnsupportedError(f"op_type is {code}, not 1, 2 or 3")
    function, neutral = functions[code]
    own = Ragged.of_input(g, op)
    other = Ragged.of_input(g, op, "Y").as_many_as(own.lengths)
    inside = g.less(own.places, own.spread(other.lengths))
    y = take_or_fill(g, op.input("Y"), own.rows_from(other.starts), inside, neutral)
    op.output(g.apply(ops.Elementwise(function, broadcasts=False), op.input(), y), lod=op.lod())
