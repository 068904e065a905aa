"""One bucket of the linear-code OPRF (Pinkas, Rosulek, Trieu and Yanai) over subspace VOLE.

The asker encodes x -> H1(x) as a table P and gets T. The holder gets Q = T XOR M(P), for a linear map M that only it
can compute. Then F(y) = H2(y, decode(Q, y) XOR M(H1(y))), which the asker knows as H2(x, decode(T, x)) for its own x.
"""

import hmac
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from blindalign.crypto import aes, okvs
from blindalign.crypto.derive import derive
from blindalign.crypto.vole import ggm, linear, planes
from blindalign.errors import PeerError

#: Words at the table's end that no row selects. They mask the answer to the check.
EXTRA_WORDS = 64
#: 64 hashes of P, then 64 of T.
RESPONSE_SHAPE = (EXTRA_WORDS, 3)


@dataclass(frozen=True)
class Pair:
    """What one side keeps from the set-up with one peer. The asker's delta is zero."""

    context: bytes
    #: The asker's bound on the keys in a bucket.
    bound: int
    seeds: np.ndarray = field(repr=False)
    delta: np.ndarray = field(repr=False)

    @property
    def words(self) -> int:
        return -(-(okvs.table_size(self.bound) + EXTRA_WORDS) // planes.LINE_BITS) * planes.LINE_BITS

    @cached_property
    def mixer(self) -> np.ndarray:
        """The public random matrix R: for each column and output bit, which of the column's six parts go in."""
        words = aes.stream(self.key("vole mixer"), ggm.COLUMNS * 128 // 8)
        return words.view(np.uint8).reshape(ggm.COLUMNS, 128) % np.uint8(ggm.LEAVES)

    @cached_property
    def secret_map(self) -> np.ndarray:
        """The holder's M: bit j of a codeword adds the mixer's columns for the bits of delta[j]."""
        added = np.bitwise_count(self.mixer & self.delta[:, None]) & 1
        return linear.byte_tables(linear.bch_generator() @ added & 1)

    def key(self, label: str, *parts: int) -> bytes:
        return derive(self.context, label, *parts, size=16)


def ask(pair: Pair, bucket: int, digests: np.ndarray, seed: bytes) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
    """The correction planes for the holder, and the tables P and T to keep. `seed` is secret and serves one call."""
    p = aes.stream(seed, 2 * pair.words).reshape(-1, 2)
    p[:-EXTRA_WORDS] = okvs.encode(pair.key("vole rows"), digests, _h1(pair, digests), p[:-EXTRA_WORDS])
    codewords = linear.apply(linear.bch_tables(), p[:, 0])
    corrections, t = planes.expand(pair.seeds, bucket, pair.mixer, pair.delta, planes.from_words(codewords))
    return corrections, (p, planes.to_words(t))


def respond(tables: tuple[np.ndarray, np.ndarray], challenge: bytes) -> np.ndarray:
    """Only one challenge may be answered for these tables: a second answer would unmask sums of P."""
    p, t = tables
    return np.column_stack([_check_hash(challenge, p)[:, 0], _check_hash(challenge, t)])


def asker_values(pair: Pair, bucket: int, digests: np.ndarray, tables: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    return _h2(pair, bucket, digests, okvs.decode(pair.key("vole rows"), digests, tables[1][:-EXTRA_WORDS]))


def hold(pair: Pair, bucket: int, corrections: np.ndarray) -> np.ndarray:
    """The holder's table Q."""
    return planes.to_words(planes.expand(pair.seeds, bucket, pair.mixer, pair.delta, corrections)[1])


def holder_values(
    pair: Pair, bucket: int, digests: np.ndarray, q: np.ndarray, challenge: bytes, response: np.ndarray
) -> np.ndarray:
    """F of the holder's digests, if the asker's planes were codewords. Other planes would let it recover delta."""
    expected = response[:, 1:] ^ linear.apply(pair.secret_map, response[:, 0])
    if not hmac.compare_digest(_check_hash(challenge, q).tobytes(), expected.tobytes()):
        raise PeerError("Another party failed the consistency check. Ask it to run an unmodified blindalign.")
    decoded = okvs.decode(pair.key("vole rows"), digests, q[:-EXTRA_WORDS])
    return _h2(pair, bucket, digests, decoded ^ linear.apply(pair.secret_map, _h1(pair, digests)[:, 0]))


def _check_hash(challenge: bytes, table: np.ndarray) -> np.ndarray:
    selectors = aes.stream(challenge, len(table) - EXTRA_WORDS)
    return table[-EXTRA_WORDS:] ^ linear.select_sums(selectors, table[:-EXTRA_WORDS])


def _h1(pair: Pair, digests: np.ndarray) -> np.ndarray:
    """Only the first word counts."""
    return aes.encrypt(pair.key("vole H1"), digests)


def _h2(pair: Pair, bucket: int, digests: np.ndarray, decoded: np.ndarray) -> np.ndarray:
    key = pair.key("vole H2", bucket)
    inner = aes.encrypt(key, decoded)
    return aes.encrypt(key, inner ^ digests) ^ inner
