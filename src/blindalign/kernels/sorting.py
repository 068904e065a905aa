"""Ordering and look-up for records of uniformly random 64-bit words."""

import numpy as np

from blindalign.kernels import kernel, step

_LONGEST_RUN = 32


def partition(records: np.ndarray, column: int, bits: int) -> tuple[np.ndarray, np.ndarray]:
    """A stable order by a column's top `bits` bits, and where each of the 2**bits groups starts and ends in it."""
    records = np.ascontiguousarray(records, np.uint64)
    if not 0 <= column < records.shape[1]:
        raise IndexError("no such column")
    order, bounds = np.empty(len(records), np.int64), np.zeros((1 << bits) + 2, np.int64)
    _counting_sort(records, column, bits, order, bounds)
    return order, bounds[:-1]


def sort_order(records: np.ndarray, column: int) -> np.ndarray:
    """The order by `column`, then by all columns from the left.

    NumPy sorts plain words several times faster than it finds an order. So each record becomes one word, with as many
    of the column's telling bits as fit above its index, and only records that tie in those bits are compared.
    """
    records = np.ascontiguousarray(records, np.uint64)
    if not 0 <= column < records.shape[1]:
        raise IndexError("no such column")
    index_bits, words = len(records).bit_length(), np.empty(len(records), np.uint64)
    _pack(records, column, index_bits, words)
    words.sort()
    order, in_long_run = words.view(np.int64), np.zeros(len(records), np.bool_)
    if _unpack(records, column, index_bits, order, in_long_run):
        # Only much-repeated keys make long runs.
        rest = order[in_long_run]
        order[in_long_run] = rest[np.lexsort((*records[rest].T[::-1], records[rest, column]))]
    return order


def sort(records: np.ndarray, column: int) -> np.ndarray:
    """The records in `sort_order`."""
    return take(records, sort_order(records, column))


def take(records: np.ndarray, order: np.ndarray) -> np.ndarray:
    """records[order], several times faster."""
    return np.take(records, order, axis=0)


def find(own: np.ndarray, sought: np.ndarray) -> np.ndarray:
    """For each pair of words in `sought`, its index in `own`, or -1. Only `own` need be random, in its first word."""
    own, sought = np.ascontiguousarray(own[:, :2]), np.ascontiguousarray(sought[:, :2])
    found = np.empty(len(sought), np.int64)
    _hash_join(own, sought, np.full(4 << len(own).bit_length(), -1, np.int32), found)
    return found


@kernel
def _counting_sort(records: np.ndarray, column: int, bits: int, order: np.ndarray, bounds: np.ndarray) -> None:
    """Fill `order` and `bounds` as `partition` gives them. `bounds` starts as 2**bits + 2 zeros."""
    # Two shifts, since one by 64 is undefined.
    one, shift = np.uint64(1), np.uint64(63 - bits)
    for i in range(len(records)):
        bounds[(records[i, column] >> one >> shift) + np.uint64(2)] += 1
    for group in range(2, len(bounds)):
        bounds[group] += bounds[group - 1]
    for i in range(len(records)):
        slot = (records[i, column] >> one >> shift) + one
        order[np.uint64(bounds[slot])] = i
        bounds[slot] += 1


@step
def _precedes(records: np.ndarray, column: int, a: int, b: int) -> bool:
    if records[a, column] != records[b, column]:
        return records[a, column] < records[b, column]
    for k in range(records.shape[1]):
        if records[a, k] != records[b, k]:
            return records[a, k] < records[b, k]
    return False


@kernel
def _pack(records: np.ndarray, column: int, index_bits: int, words: np.ndarray) -> None:
    """words[i] = the column without the top bits that all records share, and with i in its low `index_bits` bits."""
    differing, shift = np.uint64(1), np.uint64(0)
    for i in range(len(records)):
        words[i] = records[i, column]
        differing |= words[i] ^ records[0, column]
    while not differing << shift >> np.uint64(63):
        shift += np.uint64(1)
    for i in range(len(records)):
        words[i] = words[i] << shift >> np.uint64(index_bits) << np.uint64(index_bits) | np.uint64(i)


@kernel
def _unpack(records: np.ndarray, column: int, index_bits: int, order: np.ndarray, in_long_run: np.ndarray) -> bool:
    """Turn sorted words into their indices, with an insertion sort of each tie. Marks the ties too long for that."""
    start, left_some = 0, False
    while start < len(order):
        stop = start + 1
        while stop < len(order) and order[stop] >> index_bits == order[start] >> index_bits:
            stop += 1
        order[start] &= (1 << index_bits) - 1
        for i in range(start + 1, stop):
            moved, j = order[i] & (1 << index_bits) - 1, i
            if stop - start > _LONGEST_RUN:
                in_long_run[i] = in_long_run[start] = left_some = True
            else:
                while j > start and _precedes(records, column, moved, order[j - 1]):
                    order[j] = order[j - 1]
                    j -= 1
            order[j] = moved
        start = stop
    return left_some


@kernel
def _hash_join(own: np.ndarray, sought: np.ndarray, slots: np.ndarray, found: np.ndarray) -> None:
    """Linear probing in `slots`, a power of two of -1s that is more than `own` has records."""
    mask, one = np.uint64(len(slots) - 1), np.uint64(1)
    for i in range(len(own)):
        slot = own[i, 0] & mask
        while slots[slot] >= 0:
            slot = (slot + one) & mask
        slots[slot] = i
    for i in range(len(sought)):
        slot = sought[i, 0] & mask
        while slots[slot] >= 0 and (own[slots[slot], 0] != sought[i, 0] or own[slots[slot], 1] != sought[i, 1]):
            slot = (slot + one) & mask
        found[i] = slots[slot]
