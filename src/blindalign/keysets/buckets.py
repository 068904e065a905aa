"""Buckets of equal, public size. Anyone can compute a guess's bucket, so a bucket's true size must never show."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Context, Decimal, localcontext
from functools import lru_cache

import numpy as np

from blindalign.crypto import aes
from blindalign.engines import Engine, Ref
from blindalign.errors import InputError
from blindalign.keysets.shards import HI, LO, ROW, KeySet, cut

#: The largest set has at most this many keys a bucket, on average.
MEAN_KEYS = 1 << 16
#: 2^-40 a run, over as many as 2^6 parties.
_OVERFLOW_BITS = 46


@dataclass(frozen=True)
class Bucket:
    """(bound, 2) digests: the real ones, ascending by LO, and then dummies. `rows` has the real ones' positions."""

    digests: np.ndarray = field(repr=False)
    rows: np.ndarray = field(repr=False)

    @property
    def nbytes(self) -> int:
        return self.digests.nbytes + self.rows.nbytes


@dataclass(frozen=True)
class Layout:
    """How a set is cut: into `count` buckets, each filled with dummies to `bound` digests."""

    count: int
    bound: int

    @classmethod
    def of(cls, keys: int, count: int, shares: int = 1) -> "Layout":
        """For a set of this public size. `shares` layouts of one party share its odds of an overflow."""
        return cls(count, bound_for(keys, count, shares))

    @property
    def padded(self) -> int:
        return self.count * self.bound


def bucket_count(largest: int, prepared: bool = False) -> int:
    """The buckets that suit a set of this size: a power of two. A prepared set is stored in a quarter as many."""
    return 1 << (max(largest - 1, 0) // (MEAN_KEYS << 2 * prepared)).bit_length()


@lru_cache(256)
def bound_for(keys: int, buckets: int, shares: int = 1) -> int:
    """The least k, by Chernoff's bound e^(k - mean) (mean / k)^k, that no bucket is likely ever to exceed."""
    if buckets == 1 or keys == 0:
        return max(keys, 1)
    # Decimal arithmetic, since every party must get the same number on any machine.
    with localcontext(Context(prec=40)):
        mean = Decimal(keys) / buckets
        needed = Decimal(shares * buckets << _OVERFLOW_BITS).ln()
        sizes = range(-(-keys // buckets), keys)
        return sizes.start + bisect_left(sizes, True, key=lambda k: k * (k / mean).ln() - k + mean >= needed)


def fill_buckets(engine: Engine, keys: KeySet, layout: Layout, seed_of: Callable[[int], bytes]) -> list[Ref[Bucket]]:
    """Every bucket filled to the bound, before any is used: a stop in mid-run would tell which had overflowed.

    This empties `keys.shards`, so that each shard is freed once its keys have moved on.
    """
    count, bound, tasks = layout.count, layout.bound, min(layout.count, len(keys.shards))
    shards_each, buckets_each = len(keys.shards) // tasks, count // tasks

    def lane(item: tuple[int, list[Ref[np.ndarray]]]) -> list[Ref[Bucket]]:
        first, shards = item
        seeds = tuple(map(seed_of, range(first, first + buckets_each)))
        *buckets, fits = engine.split_light(buckets_each + 1, _fill, shards, first, count, bound, seeds)
        if not engine.get(fits):
            raise InputError(
                "Too many of this table's keys fall into one bucket, which does not happen by chance.",
                "Check whether somebody chose keys to that end, or whether the table is a slice by hash.",
            )
        return buckets

    items = ((first, [keys.shards.pop(0) for _ in range(shards_each)]) for first in range(0, count, buckets_each))
    return [bucket for buckets in engine.each(lane, items) for bucket in buckets]


def pad(records: np.ndarray, index: int, count: int, bound: int, seed: bytes) -> Bucket:
    """Bucket `index` of `count`, from its keys' records. A whole bucket of dummies is drawn, however few are needed."""
    digests = aes.stream(seed, 2 * bound).reshape(bound, 2)
    if bits := count.bit_length() - 1:
        digests[:, LO] = digests[:, LO] >> np.uint64(bits) | np.uint64(index << 64 - bits)
    digests[: len(records), HI], digests[: len(records), LO] = records[:, HI], records[:, LO]
    return Bucket(digests, records[:, ROW].copy())


def _fill(shards: list[np.ndarray], first: int, count: int, bound: int, seeds: tuple[bytes, ...]) -> list[object]:
    parts = cut(shards[0] if len(shards) == 1 else np.concatenate(shards), first, len(seeds), count)
    if max(map(len, parts)) > bound:
        return [None] * len(seeds) + [False]
    return [*(pad(part, first + i, count, bound, seeds[i]) for i, part in enumerate(parts)), True]
