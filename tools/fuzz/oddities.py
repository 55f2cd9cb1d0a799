"""Odd numbers, lists, arrays and bytes, each made from a sound one."""

import math
import struct

import numpy as np

SMALL = (-3, -2, -1, -1, 0, 0, 1, 1, 2, 3, 4, 5, 7, 8, 17, 64, 65)
HUGE = (1000, 2**16, 10**6, 2**31 - 1, -(2**31), 2**32, 2**40, 2**62, 2**63 - 1, -(2**63))
MILD = (-2.5, -1.0, -0.5, 0.0, 0.25, 0.5, 1.0, 1.5, 2.0, 10.0)
EXTREME = (math.nan, math.inf, -math.inf, 3e38, -3e38, 1e-40, 1e-9, 1e9, -1e9, 1e19, 1e300, 1e-320)
TEXTS = ("", "NHWC", "NCHW", "SAME", "VALID", "max", "avg", "relu", "sum", "reflect", "a\n'\"{}\0é")
DTYPES = ("bool", "int8", "uint8", "int16", "int32", "int64", "float16", "float32", "float64")


class Oddities:
    def __init__(self, random):
        self.random, self.pick = random, random.choice
        self.wild = False
        """Whether a float may now be so extreme that the order of the arithmetic decides the answer."""

    def chance(self, probability):
        return self.random.random() < probability

    def integer(self, old=0):
        near = min(max(old + self.pick((-1, 1)), -(2**63)), 2**63 - 1)
        return self.pick(HUGE) if self.chance(0.25) else self.pick((near, near, *SMALL))

    def real(self):
        if self.chance(0.5):
            return self.pick(MILD)
        self.wild = True
        return self.pick(EXTREME)

    def like(self, old, texts=TEXTS):
        """Mostly another value of the same type."""
        if self.chance(0.1):
            return self.anything(texts)
        match old:
            case bool():
                return not old
            case int():
                return self.integer(old)
            case float():
                return self.real()
            case tuple():
                return tuple(self.sequence(old, lambda item: self.like(item, texts)))
        return self.pick(texts)

    def anything(self, texts=TEXTS):
        make = self.pick((lambda: self.chance(0.5), self.integer, self.integer, self.real, lambda: self.pick(texts)))
        return make() if self.chance(0.7) else tuple(make() for _ in range(self.pick((0, 1, 2, 3, 4, 6))))

    def sequence(self, old, change):
        """With another item, length or order."""
        items = list(old)
        if not items:
            return [change(0) for _ in range(self.pick((1, 2, 4)))]
        at = self.random.randrange(len(items))
        match self.random.randrange(10):
            case 0:
                del items[at]
            case 1:
                items.insert(at, items[at])
            case 2:
                items *= self.pick((0, 0, 2, 40))
            case 3:
                self.random.shuffle(items)
            case 4:
                items = [change(items[at])] * len(items)
            case _:
                items[at] = change(items[at])
        return items

    def arrays(self, olds):
        """One changes, or else all that share a size, rank or dtype with it, so that they still fit together."""
        chosen = self.pick(olds)
        change = self.pick((self._refill, self._refill, self._resize, self._resize, self._rerank, self._recast))(chosen)
        alone = self.chance(0.4)
        with np.errstate(all="ignore"):
            return [old if alone and old is not chosen else change(old) for old in olds]

    def _refill(self, chosen):
        new = chosen.copy()
        with np.errstate(all="ignore"):
            item = np.array(self.real() if new.dtype.kind == "f" else self.integer()).astype(new.dtype)
        new.reshape(-1)[self.pick((0, self.random.randrange(max(new.size, 1)))) :: self.pick((1, 3, 2**30))] = item
        return lambda old: new if old is chosen else old

    def _resize(self, chosen):
        size = self.pick(chosen.shape or (1,))
        new = self.pick((0, 0, 1, 1, 2, 3, 17, size + 1, abs(size - 1), 2 * size))
        axes = self.pick((range(-9, 0), [self.random.randrange(-max(chosen.ndim, 1), 0)]))
        return lambda x: _resized(x, [new if n == size and i in axes else n for i, n in enumerate(x.shape, -x.ndim)])

    def _rerank(self, chosen):
        axis = self.random.randint(0, chosen.ndim)
        added, stop = self.pick((((), axis + 1), ((), 99), ((1,), axis), ((2,), axis), ((1,) * 26, axis)))
        return lambda x: _resized(x, (*x.shape[:axis], *added, *x.shape[stop:])) if x.ndim == chosen.ndim else x

    def _recast(self, chosen):
        dtype = self.pick(DTYPES)
        self.wild |= dtype == "float16"
        return lambda x: x.astype(dtype) if x.dtype == chosen.dtype else x

    def offsets(self, levels, rows):
        """Mostly a sound LoD, since no other gets as far as the operators."""
        lod = []
        for _ in range(levels if levels and self.chance(0.8) else self.pick((0, 1, 2))):
            lod.insert(0, [0, *sorted(self.random.randint(0, rows) for _ in range(self.random.randrange(4))), rows])
            rows = len(lod[0]) - 1
        if lod and self.chance(0.05):
            lod[0] = self.sequence(lod[0], self.integer)
        return lod

    def damaged(self, old):
        """Bytes, with no regard for what they mean."""
        self.wild = True
        data, at, count = bytearray(old), self.random.randrange(len(old) + 1), self.pick((1, 1, 2, 4, 8, 40))
        match self.random.randrange(8):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + count]
            case 2:
                data[at:at] = data[self.random.randrange(len(old) + 1) :][:count]
            case 3:
                data[at : at + count] = self.random.randbytes(count)
            case 4 | 5:
                width = self.pick((4, 8))
                data[at - at % 4 : at - at % 4 + width] = struct.pack("<q", self.integer())[:width]
            case _:
                data[at : at + 1] = bytes(byte ^ 1 << self.random.randrange(8) for byte in data[at : at + 1])
        return bytes(data)


def _resized(array, shape):
    suits = array.shape != tuple(shape) and len(shape) <= 32 and math.prod(shape) < 10**5
    return np.resize(array, shape) if suits else array


def words_in(function):
    """The names that an operator's import function spells out, among them some that no recorded model has."""
    constants = function.__code__.co_consts
    return [word for word in constants if isinstance(word, str) and word.isidentifier()]
