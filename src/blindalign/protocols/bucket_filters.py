"""The Bloom filter of one party's buckets, as the tasks that build it and look values up in it."""

from dataclasses import dataclass

import numpy as np

from blindalign.crypto import bloom
from blindalign.keysets.buckets import Bucket
from blindalign.protocols.context import Run


@dataclass(frozen=True)
class Filters:
    """One filter a bucket, each of `capacity` values."""

    shape: bloom.Shape
    key: bytes
    capacity: int

    @classmethod
    def sized(cls, key: bytes, capacity: int, lookups: int) -> "Filters":
        return cls(bloom.shape_for(capacity, lookups), key, capacity)

    @classmethod
    def of(cls, run: Run, owner: str, lookups: int) -> "Filters":
        return cls.sized(run.public_key("filter", owner), run.bounds[owner], lookups)

    def build(self, values: np.ndarray | Bucket) -> np.ndarray:
        return bloom.build(self.shape, self.key, _values(values))

    def contains(self, received: np.ndarray, values: np.ndarray | Bucket) -> np.ndarray:
        bloom.check(self.shape, self.capacity, received)
        return bloom.contains(self.shape, self.key, received, _values(values))


def _values(values: np.ndarray | Bucket) -> np.ndarray:
    return values.digests if isinstance(values, Bucket) else values
