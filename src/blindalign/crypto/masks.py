"""Pairwise masks that cancel in a sum, and the fixed-point numbers that they hide.

For each pair of guests, the earlier adds a mask and the later subtracts it. A mask is AES-CTR under a key derived from
the pair's key, the run, the number of the sum and the hash of all that the coordinator has announced. A coordinator
that shows two guests different models therefore gets masks that do not cancel.

Words, for counts, and narrow numbers, for parameters, are modulo 2^64. Wide ones, for statistics and losses, are whole
numbers modulo 2^256.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from statistics import NormalDist

import numpy as np

from blindalign.crypto import aes
from blindalign.crypto.derive import derive

NARROW_STEP = 2.0**-40
WIDE_BYTES = 32
#: Words in one upload message.
CHUNK = 1 << 18
#: Words masked at a time, so that the values and the mask stay in the cache.
_TILE = 1 << 15
WIDE_MODULUS = 1 << 8 * WIDE_BYTES


def narrow_limit(parties: int) -> float:
    """No sum of one value from each party overflows, if each is smaller than this."""
    return (2.0**63 - 2.0**32) * NARROW_STEP / parties


def wide_limit(parties: int) -> int:
    """The same for wide numbers."""
    return WIDE_MODULUS // 2 // parties - 1


def fits_narrow(values: np.ndarray, parties: int) -> bool:
    """Whether all values are finite, and small enough to upload with any weight up to 1."""
    limit = narrow_limit(parties)
    return not values.size or (-limit < float(values.min()) and float(values.max()) < limit)


class Masks:
    """One guest's masks for one run. Every upload takes the next number, so no mask is used twice."""

    def __init__(self, me: str, guests: Sequence[str], pair_keys: Mapping[str, bytes], transcript: bytes) -> None:
        place = guests.index(me)
        self._pairs = [(pair_keys[name], other > place) for other, name in enumerate(guests) if other != place]
        if not self._pairs:
            raise ValueError("one guest alone has no mask")
        self._transcript = transcript
        self._sums = 0
        self._heard = hashlib.sha256(b"blindalign v1 announcements")

    def observe(self, announced: bytes | np.ndarray) -> None:
        """Bind every later mask to something that the coordinator should have sent to all."""
        view = memoryview(announced)  # type: ignore[arg-type]
        self._heard.update(view.nbytes.to_bytes(8, "big"))
        self._heard.update(view)

    @property
    def heard(self) -> bytes:
        """The hash of all that has been observed."""
        return self._heard.digest()

    def words(self, values: np.ndarray) -> np.ndarray:
        """Flat whole numbers, masked, as uint64."""
        masked = values.astype(np.uint64)
        for key, adds in self._next_keys():
            (np.add if adds else np.subtract)(masked, aes.stream(key, len(masked)), out=masked)
        return masked

    def narrow(self, values: np.ndarray, weight: float) -> Iterator[np.ndarray]:
        """The flat float64 `weight * values`, masked, as uint64 chunks. They must pass `fits_narrow`.

        Secret noise of about one step hides how each was rounded. Otherwise a value that all guests share, such as a
        frozen layer's, would show their weights in the sum's last bit.
        """
        keys, secret = self._next_keys(), os.urandom(16)
        for start in range(0, len(values), CHUNK):
            chunk = np.empty(min(CHUNK, len(values) - start), np.uint64)
            for offset in range(0, len(chunk), _TILE):
                tile, first = chunk[offset : offset + _TILE], start + offset
                scaled = values[first : first + len(tile)] * (weight / NARROW_STEP)
                draws = aes.stream(secret, -(-len(tile) // 4), first // _TILE).view(np.uint16)
                scaled += _normal_quantiles().take(draws[: len(tile)], mode="wrap")
                np.rint(scaled, out=tile.view(np.int64), casting="unsafe")
                for key, adds in keys:
                    (np.add if adds else np.subtract)(tile, aes.stream(key, len(tile), first // _TILE), out=tile)
            yield chunk

    def integers(self, numbers: Sequence[int]) -> bytes:
        """Whole numbers modulo 2^256, masked, in WIDE_BYTES each."""
        for key, adds in self._next_keys():
            masks = _integers(aes.stream(key, len(numbers) * WIDE_BYTES // 8).tobytes())
            numbers = [number + (mask if adds else -mask) for number, mask in zip(numbers, masks, strict=True)]
        return b"".join((number % WIDE_MODULUS).to_bytes(WIDE_BYTES, "little") for number in numbers)

    def _next_keys(self) -> list[tuple[bytes, bool]]:
        self._sums += 1
        context = (self._transcript, self._sums, self.heard)
        return [(derive(key, "training mask", *context, size=16), adds) for key, adds in self._pairs]


def narrow_sum(uploads: Iterable[np.ndarray], out: np.ndarray) -> None:
    """Write the sum that every guest's chunk hides into the float64 `out`."""
    total = np.zeros(len(out), np.uint64)
    for upload in uploads:
        total += upload
    np.multiply(total.view(np.int64), NARROW_STEP, out=out)


def wide_sum(uploads: Iterable[bytes]) -> list[int]:
    """The sums that every guest's `integers` hides, with signs. Each share's size must be below `wide_limit`."""
    half = WIDE_MODULUS // 2
    return [(total + half) % WIDE_MODULUS - half for total in integer_sum(uploads)]


def integer_sum(uploads: Iterable[bytes]) -> list[int]:
    """The sums that every guest's `integers` hides."""
    return [sum(column) % WIDE_MODULUS for column in zip(*map(_integers, uploads), strict=True)]


@cache
def _normal_quantiles() -> np.ndarray:
    """Turns 16 random bits into a normal deviate. Drawing from this is several times as fast as any sampler."""
    upper = np.array(list(map(NormalDist().inv_cdf, (0.5 + (np.arange(2**15) + 0.5) / 2**16).tolist())))
    return np.concatenate([upper, -upper])


def _integers(data: bytes) -> list[int]:
    return [int.from_bytes(data[start : start + WIDE_BYTES], "little") for start in range(0, len(data), WIDE_BYTES)]
