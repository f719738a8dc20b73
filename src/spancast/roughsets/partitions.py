"""The indiscernibility relation: which rows agree on a set of attributes, found in one pass.

Rows that agree form a block. A block's leader is its first row.
"""

import numpy as np

from spancast.arrays import BoolArray, IntArray
from spancast.compiled import kernel


class PackedRows:
    """Rows of codes packed into 64-bit words, so that a set of attributes is a mask."""

    def __init__(self, codes: IntArray, sizes: list[int]) -> None:
        """`codes` is (rows, attributes), and attribute `a` holds codes below `sizes[a]`."""
        places, widths, used = [], [], 0
        for size in sizes:
            width = max(size - 1, 1).bit_length()
            if used % 64 + width > 64:
                used += -used % 64
            places.append(used)
            widths.append(width)
            used += width
        self._word, shift = np.divmod(np.array(places, np.int64), 64)
        shifts = shift.astype(np.uint64)
        self._fields = np.array([2**width - 1 for width in widths], np.uint64) << shifts
        self._words = np.zeros((len(codes), used // 64 + 1), np.uint64)
        _pack(codes, self._word, shifts, self._words)

    def leaders(self, subset: BoolArray, rows: int | None = None) -> IntArray:
        """For each row (of the first `rows`), the first row that agrees with it on `subset`."""
        mask = np.zeros(self._words.shape[1], np.uint64)
        np.add.at(mask, self._word, self._fields * subset)
        words = self._words[:rows]
        slots = np.full(2 << len(words).bit_length(), -1, np.int32)
        leaders = np.empty(len(words), np.int64)
        _find_leaders(words, mask, slots, leaders)
        return leaders


def in_pure_block(leaders: IntArray, decision: IntArray) -> BoolArray:
    """Whether each row's block holds one decision only."""
    pure = np.ones(len(leaders), bool)
    pure[leaders[decision[leaders] != decision]] = False
    return pure[leaders]


@kernel
def _pack(codes: IntArray, word: IntArray, shifts: IntArray, words: IntArray) -> None:
    """Write each code into its row of `words`, at its attribute's word and shift."""
    for row in range(len(codes)):
        for attribute in range(len(word)):
            words[row, word[attribute]] |= np.uint64(codes[row, attribute]) << shifts[attribute]


@kernel
def _find_leaders(words: IntArray, mask: IntArray, slots: IntArray, leaders: IntArray) -> None:
    """Write into `leaders`, for each row of `words`, the first row that equals it under `mask`.

    `slots` is an empty hash table (all -1) whose size is a power of two. It uses Fibonacci hashing
    and linear probing. Keys are compared in full, so the result is exact.
    """
    last = len(slots) - 1
    for row in range(len(words)):
        key = np.uint64(0)
        for word in range(len(mask)):
            key ^= words[row, word] & mask[word]
            key = (key ^ (key >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        key = (key ^ (key >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        slot = np.int64(key >> np.uint64(32)) & last
        while True:
            if slots[slot] < 0:
                slots[slot] = row
                break
            unlike = np.uint64(0)
            for word in range(len(mask)):
                unlike |= (words[row, word] ^ words[slots[slot], word]) & mask[word]
            if not unlike:
                break
            slot = (slot + 1) & last
        leaders[row] = slots[slot]
