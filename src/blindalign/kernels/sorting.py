"""Ordering and look-up for records of uniformly random 64-bit words, in linear time."""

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
    """The order by `column`, then by all columns from the left. Top bits that all records share are skipped."""
    records = np.ascontiguousarray(records, np.uint64)
    if len(records) < 2:
        return np.arange(len(records))
    words = records[:, column]
    shared_bits = min(63, 64 - int(words.min() ^ words.max()).bit_length())
    order, bounds = partition((words << np.uint64(shared_bits))[:, None], 0, len(records).bit_length() - 1)
    if _finish_short_runs(records, column, bounds, order):
        # Only much-repeated keys make long runs.
        in_long_run = np.repeat(np.diff(bounds) > _LONGEST_RUN, np.diff(bounds))
        rest = order[in_long_run]
        order[in_long_run] = rest[np.lexsort((*records[rest].T[::-1], words[rest]))]
    return order


def sort(records: np.ndarray, column: int) -> np.ndarray:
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
def _finish_short_runs(records: np.ndarray, column: int, bounds: np.ndarray, order: np.ndarray) -> bool:
    """Insertion sort within each group. Says whether any group was too long for it."""
    left_some = False
    for group in range(len(bounds) - 1):
        start, stop = bounds[group], bounds[group + 1]
        if stop - start > _LONGEST_RUN:
            left_some = True
            continue
        for i in range(start + 1, stop):
            moved, j = order[i], i
            while j > start and _precedes(records, column, moved, order[j - 1]):
                order[j] = order[j - 1]
                j -= 1
            order[j] = moved
    return left_some


@kernel
def _hash_join(own: np.ndarray, sought: np.ndarray, slots: np.ndarray, found: np.ndarray) -> None:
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
