"""One table of the linear-code OPRF (Pinkas, Rosulek, Trieu and Yanai) over subspace VOLE.

The asker encodes x -> H1(x) as a table P and gets T. The holder gets Q = T XOR M(P), for a linear map M that only it
can compute. Then F(y) = H2(y, decode(Q, y) XOR M(H1(y))), which the asker knows as H2(x, decode(T, x)) for its own x.
"""

import hmac
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from blindalign.crypto import aes, okvs
from blindalign.crypto.derive import derive
from blindalign.crypto.misconduct import Misconduct
from blindalign.crypto.vole import ggm, linear, planes

#: Words at the table's end that no row selects. They mask the answer to the check.
EXTRA_WORDS = 64
#: 64 hashes of P, then 64 of T.
RESPONSE_SHAPE = (EXTRA_WORDS, 3)
#: P, in the second of each two words, and T, which the asker keeps until it has answered the challenge.
Tables = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Pair:
    """What one side keeps from the set-up with one peer. The asker's delta is zero."""

    context: bytes
    seeds: np.ndarray = field(repr=False)
    delta: np.ndarray = field(repr=False)
    #: Whether to take the key streams from the extra `fast`, where it is installed.
    try_fast: bool = field(default=False, repr=False)

    def expand(self, nonce: int, given: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The given planes under this table's key streams, and the (m, 2) words of the table T or Q."""
        sums, mixed = planes.expand(self.seeds, nonce, self.mixer, self.delta, given, self.try_fast)
        return sums, planes.to_words(mixed)

    @cached_property
    def mixer(self) -> np.ndarray:
        """The public random matrix R: for each column and output bit, which of the column's six parts go in."""
        words = aes.stream(derive(self.context, "vole mixer", size=16), ggm.COLUMNS * 128 // 8)
        return words.view(np.uint8).reshape(ggm.COLUMNS, 128) % np.uint8(ggm.LEAVES)

    @cached_property
    def secret_map(self) -> np.ndarray:
        """The holder's M: bit j of a codeword adds the mixer's columns for the bits of delta[j]."""
        added = np.bitwise_count(self.mixer & self.delta[:, None]) & 1
        return linear.byte_tables(linear.bch_generator() @ added & 1)


@dataclass(frozen=True)
class Slot:
    """What is public about one table. No two tables of a pair may have the same nonce."""

    context: bytes
    nonce: int
    #: How many keys the asker puts in.
    bound: int

    @property
    def words(self) -> int:
        return -(-(okvs.table_size(self.bound) + EXTRA_WORDS) // planes.LINE_BITS) * planes.LINE_BITS

    def rows(self, digests: np.ndarray) -> okvs.Rows:
        """The second word of their `hashes` is H1."""
        return okvs.Rows(derive(self.context, "vole rows", self.nonce, size=16), digests, self.words - EXTRA_WORDS)


def ask(pair: Pair, slot: Slot, digests: np.ndarray, seed: bytes) -> tuple[np.ndarray, Tables, np.ndarray]:
    """The correction planes for the holder, the tables to keep, and decode(T, x) of each digest x for `finish`.

    `seed` is secret, and serves one call.
    """
    rows, p = slot.rows(digests), aes.stream(seed, 2 * slot.words).reshape(-1, 2)
    p[:-EXTRA_WORDS] = rows.encode(rows.hashes, p[:-EXTRA_WORDS])
    corrections, t = pair.expand(slot.nonce, planes.from_words(linear.apply(linear.bch_tables(), p[:, 1])))
    return corrections, (p, t), rows.decode(t[:-EXTRA_WORDS])


def respond(tables: Tables, challenge: bytes) -> np.ndarray:
    """The asker's answer to the holder's check. Answer only one challenge: a second would unmask sums of P."""
    p, t = tables
    return np.column_stack([_check_hash(challenge, p)[:, 1], _check_hash(challenge, t)])


def hold(pair: Pair, slot: Slot, corrections: np.ndarray, challenge: bytes, response: np.ndarray) -> np.ndarray:
    """The holder's table Q, if the asker's planes were codewords. Other planes would let it recover delta."""
    q = pair.expand(slot.nonce, corrections)[1]
    expected = response[:, 1:] ^ linear.apply(pair.secret_map, response[:, 0])
    if not hmac.compare_digest(_check_hash(challenge, q).tobytes(), expected.tobytes()):
        raise Misconduct("failed the consistency check")
    return q


def holder_words(pair: Pair, slot: Slot, digests: np.ndarray, q: np.ndarray) -> np.ndarray:
    """decode(Q, y) XOR M(H1(y)) of each of the holder's digests y, for `finish`."""
    rows = slot.rows(digests)
    decoded = rows.decode(q[:-EXTRA_WORDS])
    decoded ^= linear.apply(pair.secret_map, rows.hashes[:, 1])
    return decoded


def finish(key: bytes, digests: np.ndarray, words: np.ndarray) -> np.ndarray:
    """F of each digest x from its word z: H2(x, z) = AES(AES(z) XOR x) XOR AES(z).

    `key` is public, and must serve one bucket only. An attacker's one AES call tests all values under a key at once,
    so 2^16 of them leave 112 of the 128 bits.
    """
    inner = aes.encrypt(key, words)
    inner ^= aes.encrypt(key, inner ^ digests)
    return inner


def _check_hash(challenge: bytes, table: np.ndarray) -> np.ndarray:
    selectors = aes.stream(challenge, len(table) - EXTRA_WORDS)
    return table[-EXTRA_WORDS:] ^ linear.select_sums(selectors, table[:-EXTRA_WORDS])
