"""Paddle 1's control flow: StaticRNN, DynamicRNN, IfElse, beam search, and arrays of LoD tensors."""

from functools import partial

import numpy as np
from cases import Lod, floats, ints, net, op
from paddle.fluid import default_main_program, layers
from paddle.fluid.layers import control_flow

one = partial(net, on="paddle1")


def index(n):
    return layers.fill_constant([1], "int64", n)


def change_last(type, **attributes):
    """Reaches the forms that Paddle's own API doesn't write."""
    operator = [op for op in default_main_program().global_block().ops if op.type == type][-1]
    for name, value in attributes.items():
        if name == "becomes":
            operator.desc.set_type(value)
        else:
            operator._set_attr(name, value)


def static_rnn(x, start, reverse=False):
    rnn = layers.StaticRNN()
    with rnn.step():
        row, first, second = rnn.step_input(x), rnn.memory(start), rnn.memory(shape=[-1, 3], batch_ref=x)
        new = layers.tanh(layers.fc([row, first], 3) + second)
        rnn.update_memory(first, new)
        rnn.update_memory(second, first * 0.5)
        rnn.output(new, layers.reduce_sum(row, 1))
    change_last("recurrent", reverse=reverse)
    return rnn()


def dynamic_rnn(x, start, context):
    rnn = layers.DynamicRNN()
    with rnn.block():
        row, state = rnn.step_input(x), rnn.memory(start, need_reorder=True)
        new = layers.tanh(layers.fc([row, state, layers.sequence_pool(rnn.static_input(context), "sum")], 3))
        rnn.update_memory(state, new)
        rnn.output(new, row)
    return rnn()


def there_and_back(x, level):
    table = control_flow.lod_rank_table(x, level)
    array = control_flow.lod_tensor_to_array(x, table)
    steps = [layers.array_read(array, index(time)) for time in (0, 1)]
    return [control_flow.array_to_lod_tensor(array, table), control_flow.max_sequence_len(table), *steps]


def reordered(x):
    return layers.reorder_lod_tensor_by_rank(x, control_flow.lod_rank_table(x))


def split_and_merge(x, mask, level=0, merge="merge_lod_tensor"):
    true, false = control_flow.split_lod_tensor(x, mask, level)
    merged = control_flow.merge_lod_tensor(true * 2, false - 1, x, mask, level)
    change_last("merge_lod_tensor", becomes=merge)
    return merged


def split(x, mask):
    return control_flow.split_lod_tensor(x, mask)


def if_else(x, mask):
    choice = layers.IfElse(mask)
    with choice.true_block():
        choice.output(layers.tanh(choice.input(x)))
    with choice.false_block():
        choice.output(choice.input(x) * 3)
    return choice()


def unless_empty(x, mask, type="conditional_block"):
    rows, total = control_flow.split_lod_tensor(x, mask)[0], layers.zeros([1], "float32")
    with control_flow.ConditionalBlock([rows]).block():
        layers.assign(layers.reduce_sum(rows) + 1, total)
    change_last("conditional_block", becomes=type)
    return total


def routed(x, n):
    ends = [default_main_program().global_block().create_var(dtype="float32", shape=x.shape) for _ in range(3)]
    return control_flow.select_input(control_flow.select_output(x, ends, n), n)


def lod_in_one_branch(x, n):
    return layers.cond(n > 0, lambda: x * 2, lambda: layers.sequence_pool(x, "sum"))


def array_of_lods(x, y):
    array = layers.array_write(y, index(0))
    layers.array_write(x, index(1), array)
    return [layers.array_read(array, index(0)), layers.array_read(array, index(1))]


def joined(x, **options):
    array = layers.array_write(x, index(0))
    layers.array_write(x * 2, index(1), array)
    return layers.tensor_array_to_tensor(array, **options)


def skips(x):
    return layers.array_read(layers.array_write(x, index(2)), index(2))


def decode(ids, scores, table, width):
    time, limit = index(0), index(5)
    all_ids, all_scores = layers.array_write(ids, time), layers.array_write(scores, time)
    going = layers.less_than(time, limit)
    with layers.While(going).block():
        last_ids, last_scores = layers.array_read(all_ids, time), layers.array_read(all_scores, time)
        chances = layers.lod_reset(layers.gather(table, layers.reshape(last_ids, [-1])), last_ids)
        new_ids, new_scores = layers.beam_search(last_ids, last_scores, None, chances, width, 0, is_accumulated=False)
        layers.increment(time)
        layers.array_write(new_ids, time, all_ids)
        layers.array_write(new_scores, time, all_scores)
        layers.logical_and(layers.less_than(time, limit), layers.logical_not(layers.is_empty(new_ids)), going)
    return layers.beam_search_decode(all_ids, all_scores, width, 0)


def beam_step(name, last_ids, scores, **attributes):
    lod = [[0, 2, 4], [0, 1, 2, 3, 4]]
    inputs = {
        "pre_ids": Lod(np.array(last_ids, np.int64)[:, None], lod),
        "pre_scores": Lod(floats(4, 1), lod),
        "ids": Lod(ints(4, 3, low=0), lod),
        "scores": Lod(scores, lod),
    }
    slots = "selected_ids selected_scores parent_idx"
    return op("beam_search", name, inputs, slots, **{"level": 0, "beam_size": 2, "end_id": 0, **attributes})


def mask(*items):
    return np.array(items, bool)[:, None]


def starts(seed):
    lod = [[0, 1, 2, 3], [0, 1, 2, 3]]
    table = floats(5, 5, low=0.05, high=1, seed=seed) * np.float32([1.6, 1, 1, 1, 1])
    return [Lod(np.array([[1], [4], [2]], np.int64), lod), Lod(floats(3, 1), lod), table]


ROWS = Lod(floats(9, 3), [[0, 2, 3, 7, 9]])
NESTED = Lod(floats(9, 2), [[0, 1, 4, 6], [0, 2, 3, 3, 6, 8, 9]])
MASKS = [[floats(3, 2), mask(*items)] for items in ((1, 0, 1), (0, 0, 0), (1, 1, 1))]

CASES = [
    one("static rnn", static_rnn, [floats(4, 2, 3), floats(2, 3)]),
    one("static rnn reversed", partial(static_rnn, reverse=True), [floats(4, 2, 3), floats(2, 3)]),
    one("dynamic rnn", dynamic_rnn, [ROWS, floats(4, 3), Lod(floats(6, 2), [[0, 1, 3, 4, 6]])]),
    one("rank table", partial(there_and_back, level=0), [ROWS], [Lod(floats(4, 3), [[0, 0, 3, 4]])]),
    one("rank table outer", partial(there_and_back, level=0), [NESTED]),
    one("rank table inner", partial(there_and_back, level=1), [NESTED]),
    one("reorder nested", reordered, [NESTED]),
    one("split rows", split, MASKS[0]),
    one("split sequences", split, [NESTED, mask(1, 0, 1)]),
    one("merge rows", split_and_merge, *MASKS),
    one("merge sequences", split_and_merge, [NESTED, mask(0, 1, 0)]),
    one(
        "merge inner", partial(split_and_merge, level=1), [Lod(floats(6, 2), [[0, 1, 3], [0, 2, 3, 6]]), mask(1, 0, 1)]
    ),
    one("merge infer", partial(split_and_merge, merge="merge_lod_tensor_infer"), MASKS[0]),
    one("if else", if_else, *MASKS),
    one("block unless empty", unless_empty, *MASKS[:2]),
    one("block infer", partial(unless_empty, type="conditional_block_infer"), *MASKS[:2]),
    one("select", routed, *([floats(2), np.int32([n])] for n in (0, 2))),
    one("select no such branch", routed, [floats(2), np.int32([3])], refused=True),
    one("lod in one branch", lod_in_one_branch, *([ROWS, np.float32([n])] for n in (0, 1))),
    one("array of lods", array_of_lods, [ROWS, floats(2, 3)]),
    one("array concatenated", partial(joined, axis=0), [ROWS]),
    one("array stacked", partial(joined, axis=1, use_stack=True), [floats(2, 3)]),
    one("array with a gap", skips, [floats(2)]),
    one("beams of 2", partial(decode, width=2), *map(starts, range(3))),
    one("beams of 3", partial(decode, width=3), *map(starts, range(3))),
    beam_step("accumulated", [1, 2, 3, 4], floats(4, 3)),
    beam_step("chances", [1, 0, 3, 4], floats(4, 3, low=0.1), is_accumulated=False),
    beam_step("ended", [0, 0, 0, 4], floats(4, 3)),
    beam_step("ties", [1, 2, 3, 4], np.float32([[1, 1, 1], [1, 0, 0], [2, 1, 1], [1, 1, 1]])),
    beam_step("wide", [1, 0, 3, 4], floats(4, 3), beam_size=5),
    beam_step("inner level", [1, 2, 3, 4], floats(4, 3), level=1),
]
