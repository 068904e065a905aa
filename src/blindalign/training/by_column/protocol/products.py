"""Private products of whole columns between two parties, made of the ciphertexts of `crypto.bfv`.

Both parties make the same calls in the same order. The messages, each way:

    public key   once for each prime
    operand      a block of rows, under the sender's key
    reply        a masked sum of products, under the receiver's key
    totals       for `sums` only: the decrypted replies' slots, added up

Their number and sizes follow from the counts of rows and columns alone.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Self

import numpy as np

from blindalign.crypto import bfv
from blindalign.crypto.bfv import SLOTS
from blindalign.net.channel import Channel
from blindalign.net.transport.notices import Violation

#: Gives the integers of some vectors for a slice of the rows, in the shape (vectors, rows of the slice).
Vectors = Callable[[slice], np.ndarray]

#: Up to here one prime leaves the factors enough bits. Two cost twice the time and traffic.
MOST_ROWS_FOR_ONE_PRIME = 2**20
#: A run goes on with the two small primes, whose products are far quieter, once its replies add up to this chance
#: of showing anything. That keeps the largest run under 2^-40.
MOST_EXPOSURE_FOR_ONE_PRIME = 2.0**-41

# A party sends this many messages ahead of those that it reads. They fit the channel's window, so neither blocks.
_AHEAD = 24
# Relative costs, for choosing a layout.
_OPERAND_COST, _REPLY_COST, _PRODUCT_COST = 18, 22, 1


@dataclass(frozen=True)
class Layout:
    """How vectors lie in ciphertexts: the slots form `groups` equal runs, each with a block of one vector's rows."""

    rows: int
    vectors: int
    groups: int

    @classmethod
    @cache
    def for_shares(cls, rows: int, vectors: int) -> Self:
        """The cheapest layout where every vector is encrypted, and each block gets a reply."""
        choices = (cls(rows, vectors, groups) for groups in range(1, vectors + 1))
        return min(choices, key=lambda each: each.blocks * (each.depth * _OPERAND_COST + _REPLY_COST))

    @classmethod
    @cache
    def for_sums(cls, rows: int, vectors: int) -> Self:
        """The cheapest layout where one vector is encrypted, and multiplied by each of the others."""
        choices = (cls(rows, vectors, groups) for groups in range(1, min(vectors, 64) + 1))
        return min(
            choices,
            key=lambda each: each.blocks * (_OPERAND_COST + each.depth * _PRODUCT_COST) + each.depth * _REPLY_COST,
        )

    @property
    def span(self) -> int:
        """The rows in a block."""
        return SLOTS // self.groups

    @property
    def blocks(self) -> int:
        return -(-self.rows // self.span)

    @property
    def depth(self) -> int:
        """The plaintexts that one block of all the vectors fills."""
        return -(-self.vectors // self.groups)

    def slices(self, first: int = 0) -> list[slice]:
        end = first + self.rows
        return [slice(start, min(start + self.span, end)) for start in range(first, end, self.span)]

    def pack(self, block: np.ndarray) -> Iterator[np.ndarray]:
        """(vectors, up to span) as plaintexts of SLOTS."""
        for start in range(0, len(block), self.groups):
            part, slots = block[start : start + self.groups], np.zeros(SLOTS, np.int64)
            self.unpack(slots)[: len(part), : part.shape[1]] = part
            yield slots

    def unpack(self, slots: np.ndarray) -> np.ndarray:
        """A view of the slots as (groups, span)."""
        return slots[: self.groups * self.span].reshape(self.groups, self.span)


@dataclass(frozen=True)
class Given:
    """This party's side of sums that the other party learns."""

    layout: Layout
    #: One vector for all of the other's columns, or one for each group.
    vectors: Vectors
    #: Added to the sums.
    noise: np.ndarray | int = 0


class Columns:
    """This party's side of sums that it learns. Up to `memory` bytes of prepared factors are kept for next time."""

    def __init__(self, layout: Layout, vectors: Vectors, memory: int = 0) -> None:
        self.layout, self._vectors = layout, vectors
        self._room = memory // (bfv.FACTOR_BYTES * layout.depth)
        self._kept: dict[tuple[bfv.Multiplier, int], list[bfv.Factor]] = {}

    def factors(self, multiplier: bfv.Multiplier, rows: slice) -> Iterable[bfv.Factor]:
        if (key := (multiplier, rows.start)) in self._kept:
            return self._kept[key]
        factors = map(multiplier.factor, self.layout.pack(self._vectors(rows)))
        return self._kept.setdefault(key, list(factors)) if len(self._kept) < self._room else factors


class Products:
    """All private products of one run. `leads` is true at exactly one of the two parties."""

    def __init__(self, channel: Channel, rows: int, leads: bool) -> None:
        self._channel, self._leads, self._small = channel, leads, rows <= MOST_ROWS_FOR_ONE_PRIME
        self._fields: dict[int, Field] = {}
        #: Every sum must stay below this in size.
        self.limit = (bfv.WIDE_PRIME if self._small else math.prod(bfv.NARROW_PRIMES)) // 2

    @property
    def exposure(self) -> float:
        """A bound on the chance that the noise of any reply so far, either way, showed anything."""
        return sum(field.exposure for field in self._fields.values())

    def compute(self, sums: Callable[["Field"], np.ndarray]) -> np.ndarray:
        """Run `sums` for each prime in use, and return the signed integers that have those residues."""
        if self._small and self.exposure < MOST_EXPOSURE_FOR_ONE_PRIME:
            modulus = bfv.WIDE_PRIME
            values = self._residues(modulus, sums)
        else:
            p, q = bfv.NARROW_PRIMES
            low, high = self._residues(p, sums), self._residues(q, sums)
            modulus, values = p * q, low + p * ((high - low) % q * pow(p, -1, q) % q)
        return np.where(values > modulus // 2, values - modulus, values)

    def _residues(self, prime: int, sums: Callable[["Field"], np.ndarray]) -> np.ndarray:
        try:
            if prime not in self._fields:
                self._fields[prime] = Field(self._channel, prime, self._leads)
            return sums(self._fields[prime]) % prime
        except bfv.Damaged:
            raise Violation("a damaged key or ciphertext").error(self._channel.peer) from None


class Field:
    """Private products modulo one prime, under fresh keys. `Products.compute` hands it out."""

    def __init__(self, channel: Channel, prime: int, leads: bool) -> None:
        self.prime, self.exposure = prime, 0.0
        self._channel, self._leads = channel, leads
        self._holder = bfv.Holder(prime)
        channel.send("public key", self._holder.public_key)
        self._multiplier = bfv.Multiplier(prime, channel.receive("public key", bfv.KEY_BYTES))

    def shares(self, rows: int, count: int, vectors: Vectors) -> np.ndarray:
        """For each row, a random share of the sum over k < count of this party's vector k times the other's.

        Each party encrypts half of the rows and multiplies the other half. So both work at once, and a slow link
        is full in both directions.
        """
        halves = [
            (Layout.for_shares(size, count), first) for size, first in ((rows // 2, 0), (-(-rows // 2), rows // 2))
        ]
        (held, held_first), (other, other_first) = halves if self._leads else halves[::-1]
        self.exposure += sum(half.blocks * bfv.exposure(self.prime, half.depth) for half, _ in halves)
        share = np.empty(rows, np.int64)

        plain = (slots for block in held.slices(held_first) for slots in held.pack(vectors(block)))
        operands = self._swap("operand", map(self._holder.encrypt, plain), other.blocks * other.depth)
        replies = []
        for block in other.slices(other_first):
            total = None
            for slots, data in zip(other.pack(vectors(block)), islice(operands, other.depth), strict=True):
                operand = self._multiplier.operand(data)
                total = self._multiplier.add_product(total, operand, self._multiplier.factor(slots))
            reply, mask = self._multiplier.reply(total)
            replies.append(reply)
            share[block] = -other.unpack(mask).sum(axis=0)[: block.stop - block.start]
        next(operands, None)  # Sends whatever is left.

        for block, data in zip(held.slices(held_first), self._swap("reply", replies, held.blocks), strict=True):
            share[block] = held.unpack(self._holder.decrypt(data)).sum(axis=0)[: block.stop - block.start]
        return share % self.prime

    def sums(self, given: Given | None, columns: Columns | None) -> np.ndarray:
        """For each of this party's columns, the sum over all rows of it times the vector that the other party gives.

        The other party learns the same for its columns and `given`. Either direction may be left out, at both ends.
        Each slot stays masked: only the totals of a column's slots are put together.
        """
        nothing = Layout(0, 0, 1)
        theirs, ours = given.layout if given else nothing, columns.layout if columns else nothing
        self.exposure += sum(each.depth * bfv.exposure(self.prime, each.blocks) for each in (theirs, ours))

        def encrypted() -> Iterator[bytes]:
            for block in theirs.slices():
                assert given
                repeated = np.broadcast_to(given.vectors(block), (theirs.groups, block.stop - block.start))
                yield from map(self._holder.encrypt, theirs.pack(repeated))

        totals: list[bfv.Operand | None] = [None] * ours.depth
        for block, data in zip(ours.slices(), self._swap("operand", encrypted(), ours.blocks), strict=True):
            assert columns
            operand = self._multiplier.operand(data)
            for index, factor in enumerate(columns.factors(self._multiplier, block)):
                totals[index] = self._multiplier.add_product(totals[index], operand, factor)

        masks = []

        def replies() -> Iterator[bytes]:
            while totals:
                reply, mask = self._multiplier.reply(totals.pop(0))
                masks.append(ours.unpack(mask).sum(axis=1))
                yield reply

        opened = [
            theirs.unpack(self._holder.decrypt(data)).sum(axis=1)
            for data in self._swap("reply", replies(), theirs.depth)
        ]
        if given:
            self._channel.send("totals", (np.concatenate(opened)[: theirs.vectors] + given.noise) % self.prime)
        if not columns:
            return np.empty(0, np.int64)
        masked = self._channel.receive_array("totals", ours.vectors, np.int64)
        if ((masked < 0) | (masked >= self.prime)).any():
            raise Violation("a total that is out of range").error(self._channel.peer)
        return (masked - np.concatenate(masks)[: ours.vectors]) % self.prime

    def _swap(self, kind: str, outgoing: Iterable[bytes], incoming: int) -> Iterator[np.ndarray]:
        """Send all of `outgoing` while yielding so many messages of the same kind. Iterate it to its end."""
        size = bfv.OPERAND_BYTES if kind == "operand" else bfv.REPLY_BYTES
        for index, data in enumerate(outgoing):
            self._channel.send(kind, data)
            if index >= _AHEAD and incoming:
                incoming -= 1
                yield self._channel.receive(kind, size)
        for _ in range(incoming):
            yield self._channel.receive(kind, size)


def round_at_random(values: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Integers whose expectation is `values`, given draws that are uniform from 0 to 1."""
    return np.floor(values + draws).astype(np.int64)
