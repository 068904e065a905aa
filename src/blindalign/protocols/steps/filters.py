"""One party's Bloom filters, one for each of its groups: their size, and the tasks that build and read them."""

from dataclasses import dataclass

import numpy as np

from blindalign.crypto import bloom
from blindalign.keysets.buckets import Bucket
from blindalign.protocols.context import Pass


@dataclass(frozen=True)
class Filters:
    """Each filter holds `capacity` values."""

    shape: bloom.Shape
    key: bytes
    capacity: int

    @classmethod
    def sized(cls, key: bytes, capacity: int, lookups: int) -> "Filters":
        """For one false match in 2^40 runs, if a run looks up this many values."""
        return cls(bloom.shape_for(capacity, lookups), key, capacity)

    @classmethod
    def of(cls, pass_: Pass, owner: str, lookups: int) -> "Filters":
        """A party's filters for a pass that looks up this many values."""
        return cls.sized(pass_.public_key("filter", owner), pass_.groups[owner].bound, lookups * pass_.passes)

    def build(self, values: np.ndarray | Bucket) -> np.ndarray:
        return bloom.build(self.shape, self.key, _values(values))

    def contains(self, received: np.ndarray, values: np.ndarray | Bucket) -> np.ndarray:
        """Which values are in a peer's filter, unless that is too full to be honest."""
        bloom.check(self.shape, self.capacity, received)
        return bloom.contains(self.shape, self.key, received, _values(values))


def _values(values: np.ndarray | Bucket) -> np.ndarray:
    return values.digests if isinstance(values, Bucket) else values
