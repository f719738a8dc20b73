"""Minimal sets of attributes that meet every entry of a discernibility matrix.

An entry or a set is a row of 64-bit words, a bit for each attribute. The search is Murakami and
Uno's MMCS, with a limit on the size.
"""

import numpy as np

from spancast.arrays import BoolArray, IntArray
from spancast.compiled import kernel

_ONE = np.uint64(1)
_ALL = ~np.uint64(0)


def to_bits(flags: BoolArray) -> IntArray:
    """Rows of flags, packed into rows of 64-bit words."""
    padded = np.zeros((*flags.shape[:-1], (flags.shape[-1] // 64 + 1) * 64), bool)
    padded[..., : flags.shape[-1]] = flags
    return np.packbits(padded, axis=-1, bitorder="little").view(np.uint64)


def to_flags(bits: IntArray, count: int) -> BoolArray:
    """Rows of words as rows of `count` flags."""
    return np.unpackbits(bits.view(np.uint8), axis=-1, count=count, bitorder="little").view(bool)


def without_supersets(entries: IntArray, tried: int) -> IntArray:
    """The entries, shortest first, less those that contain one of the `tried` shortest."""
    sizes = np.bitwise_count(entries).sum(axis=1, dtype=np.uint16)
    entries = entries[np.argsort(sizes, kind="stable")]
    return entries[: _absorb(entries, tried)].copy()


def hitting_sets(entries: IntArray, size: int, most: int, steps: int) -> tuple[IntArray, int]:
    """Minimal hitting sets of at most `size` attributes: sets that share one with every entry.

    Returns up to `most` of them as rows of bits, and what is left of the budget of `steps`. Fewer
    than `most` are all that there are, unless the steps left are negative.
    """
    words = entries.shape[1]
    found = np.zeros((most, words), np.uint64)
    count, steps = _search(
        entries.copy(),
        np.zeros((size + 1, words), np.uint64),
        np.zeros((3, size + 1), np.int64),
        np.zeros((3, words), np.uint64),
        found,
        steps,
    )
    return found[:count], steps


@kernel
def _absorb(entries: IntArray, tried: int) -> int:
    """Move to the front the entries that contain none of the first `tried` kept, and count them."""
    kept = 0
    for entry in range(len(entries)):
        for shorter in range(min(kept, tried)):
            outside = np.uint64(0)
            for word in range(entries.shape[1]):
                outside |= entries[shorter, word] & ~entries[entry, word]
            if not outside:
                break
        else:
            for word in range(entries.shape[1]):
                entries[kept, word] = entries[entry, word]
            kept += 1
    return kept


@kernel
def _search(
    entries: IntArray,
    branches: IntArray,
    path: IntArray,
    sets: IntArray,
    found: IntArray,
    steps: int,
) -> tuple[int, int]:
    """MMCS's depth-first search. Returns the count of sets put in `found`, and the steps left.

    At each depth, `branches` has the attributes still to try, and `path` has the count of unmet
    entries and the attribute chosen. The unmet entries are kept at the front of `entries`.
    """
    size, words = len(branches) - 1, entries.shape[1]
    unmet, word_of, bit_of = path[0], path[1], path[2]
    chosen, allowed, scratch = sets[0], sets[1], sets[2]
    for word in range(words):
        allowed[word] = _ALL
    unmet[0] = len(entries)
    depth, count, arrived = 0, 0, True
    while depth >= 0 and count < len(found) and steps >= 0:
        if arrived and not unmet[depth]:
            for word in range(words):
                found[count, word] = chosen[word]
            count += 1
        elif arrived:
            steps -= unmet[depth] * words
            _branch(entries, unmet[depth], size - depth, allowed, scratch, branches[depth])
        arrived, word = False, 0
        while word < words and not branches[depth, word]:
            word += 1
        if word == words:
            depth -= 1
            if depth >= 0:
                chosen[word_of[depth]] &= ~np.uint64(bit_of[depth])
                allowed[word_of[depth]] |= np.uint64(bit_of[depth])
            continue
        bit = branches[depth, word] & (~branches[depth, word] + _ONE)
        branches[depth, word] &= ~bit
        steps -= 32 * words
        if depth != size - 2 or _one_more_suffices(entries, unmet[depth], word, bit, allowed):
            word_of[depth], bit_of[depth] = word, np.int64(bit)
            chosen[word] |= bit
            unmet[depth + 1] = _move_unmet_forward(entries, unmet[depth], word, bit)
            steps -= (unmet[depth] + 8 * depth) * words
            arrived = _all_needed(entries, path, depth, chosen)
        if arrived:
            depth += 1
        else:
            chosen[word] &= ~bit
            allowed[word] |= bit
    return count, steps


@kernel
def _branch(
    entries: IntArray, unmet: int, room: int, allowed: IntArray, taken: IntArray, branch: IntArray
) -> None:
    """Choose the attributes that the hitting-set search tries next, or none, to prune this node.

    Those of the shortest of the first `unmet` entries move from `allowed` to `branch`. Entries with
    no attribute in common need one each, so nothing moves if over `room` such are found. `taken` is
    scratch space.
    """
    words = len(allowed)
    for word in range(words):
        taken[word] = 0
    shortest, fewest = 0, 64 * words + 1
    for entry in range(unmet):
        length, shared = 0, np.uint64(0)
        for word in range(words):
            bits = entries[entry, word] & allowed[word]
            shared |= bits & taken[word]
            while bits:
                bits &= bits - _ONE
                length += 1
        if not shared:
            room -= 1
            if room < 0 or not length:
                return
            for word in range(words):
                taken[word] |= entries[entry, word] & allowed[word]
        if length < fewest:
            shortest, fewest = entry, length
    for word in range(words):
        branch[word] = entries[shortest, word] & allowed[word]
        allowed[word] &= ~branch[word]


@kernel
def _one_more_suffices(
    entries: IntArray, unmet: int, own: int, bit: np.uint64, allowed: IntArray
) -> bool:
    """Whether one more attribute can finish the hitting set, after `bit` of word `own`.

    Some `allowed` attribute must be in all of the first `unmet` entries that lack the chosen one.
    """
    for word in range(len(allowed)):
        common = allowed[word]
        for entry in range(unmet):
            common &= _ALL if entries[entry, own] & bit else entries[entry, word]
            if not common:
                break
        else:
            return True
    return False


@kernel
def _move_unmet_forward(entries: IntArray, unmet: int, own: int, bit: np.uint64) -> int:
    """Move the entries that lack the attribute `bit` of word `own` to the front, and count them."""
    front = np.uint64(0)
    for other in range(entries.shape[1]):
        # The word that holds the bit moves last, since it steers the moves of the others.
        word = (own + 1 + other) % entries.shape[1]
        front = np.uint64(0)
        for entry in range(unmet):
            lacks = np.uint64(not entries[entry, own] & bit)
            entries[entry, word], entries[front, word] = entries[front, word], entries[entry, word]
            front += lacks
    return int(np.int64(front))


@kernel
def _all_needed(entries: IntArray, path: IntArray, depth: int, chosen: IntArray) -> bool:
    """Whether the set is still minimal: each attribute before `depth` alone meets some entry.

    The rows of `path` hold, for each depth, the count of unmet entries and the chosen word and bit.
    """
    for earlier in range(depth):
        for entry in range(path[0, earlier + 1], path[0, earlier]):
            others = np.uint64(0)
            for word in range(len(chosen)):
                own = np.uint64(path[2, earlier] if word == path[1, earlier] else 0)
                others |= entries[entry, word] & chosen[word] & ~own
            if not others:
                break
        else:
            return False
    return True
