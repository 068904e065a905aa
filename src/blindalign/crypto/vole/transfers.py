"""Many oblivious transfers from 128 base ones, by Ishai, Kilian, Nissim and Petrank's extension with Roy's check.

The sender gets two keys a transfer, and the receiver the one that it chose. In the base transfers their roles are
swapped, and the sender's choices are its 128-bit secret s. The receiver's one message leaves it with a word t[i] for
each transfer, and the sender with q[i] = t[i] XOR choice[i] * s. The keys are hashes of q[i] and of q[i] XOR s.
"""

import hmac

import numpy as np

from blindalign.crypto import aes
from blindalign.crypto.derive import derive
from blindalign.crypto.misconduct import Misconduct
from blindalign.crypto.sha256 import digest_rows
from blindalign.crypto.vole import linear

BASE_TRANSFERS = 128
#: Sums that the check compares, and the spare transfers that mask them. Its challenge is a hash of the message, so a
#: receiver can try many messages: hence 128.
_CHECKS = 128


def message_words(transfers: int) -> int:
    """The message has a correction for each transfer, spare ones included, then the sums of t and of choices."""
    return 2 * (transfers + _CHECKS) + 4 * _CHECKS


def random_bits(seed: bytes, count: int) -> np.ndarray:
    """Secret choices, as zeros and ones."""
    return np.unpackbits(aes.stream(seed, -(-count // 64)).view(np.uint8), count=count)


def choose(seed: bytes, context: bytes, base_keys: np.ndarray, choices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As the receiver, from (128, 2 choices, 2) base keys: the (transfers, 2) chosen keys, and the message."""
    chosen = _spread(np.append(choices, random_bits(seed, _CHECKS)))
    t, other = (_words(context, base_keys[:, side], len(chosen)) for side in range(2))
    corrections = t ^ other ^ chosen
    message = np.concatenate([corrections, *_sums(context, corrections, t, chosen)])
    return _keys(context, t), message.reshape(-1)


def offer(context: bytes, base_choices: np.ndarray, base_keys: np.ndarray, message: np.ndarray) -> np.ndarray:
    """As the sender, from its base choices and their (128, 2) keys: the (transfers, 2 choices, 2) keys.

    A receiver that chose differently in different bits of a word could learn s and every key, so that is checked.
    """
    corrections, t_sums, choice_sums = np.split(message.reshape(-1, 2), [-2 * _CHECKS, -_CHECKS])
    secret = np.packbits(base_choices, bitorder="little").view(np.uint64)
    q = _words(context, base_keys, len(corrections)) ^ corrections & secret
    expected = t_sums ^ _spread(choice_sums[:, 0] & np.uint64(1)) & secret
    if not hmac.compare_digest(_sums(context, corrections, q)[0].tobytes(), expected.tobytes()):
        raise Misconduct("failed the check of its oblivious transfers")
    return np.stack([_keys(context, q), _keys(context, q ^ secret)], axis=1)


def hash_each(label: bytes, words: np.ndarray, count: int) -> np.ndarray:
    """`count` SHA-256 hashes of each 128-bit word, cut to 128 bits, each with an index of its own: (n * count, 2)."""
    repeated = np.repeat(words.reshape(-1, 2), count, axis=0)
    rows = np.column_stack([np.arange(len(repeated), dtype=np.uint64), repeated])
    return digest_rows(label, rows.view(np.uint8).reshape(-1), np.arange(len(rows) + 1) * 24)


def _spread(bits: np.ndarray) -> np.ndarray:
    """Each bit as a word of 128 copies."""
    return np.repeat(-bits.astype(np.uint64)[:, None], 2, axis=1)


def _words(context: bytes, keys: np.ndarray, count: int) -> np.ndarray:
    """(count, 2) words, whose bits j come from key j."""
    streams = hash_each(derive(context, "OT stream", size=16), keys, -(-count // 128)).reshape(BASE_TRANSFERS, -1)
    bits = np.unpackbits(streams.view(np.uint8), axis=1, count=count)
    return np.packbits(np.ascontiguousarray(bits.T), axis=1, bitorder="little").view(np.uint64)


def _sums(context: bytes, corrections: np.ndarray, *tables: np.ndarray) -> list[np.ndarray]:
    """For each table, 128 random sums of its ordinary words, each masked by one spare word."""
    challenge = derive(context, "OT challenge", corrections.tobytes(), size=16)
    selectors = aes.stream(challenge, 2 * (len(corrections) - _CHECKS)).reshape(2, -1)
    return [
        table[-_CHECKS:] ^ np.concatenate([linear.select_sums(half, table[:-_CHECKS]) for half in selectors])
        for table in tables
    ]


def _keys(context: bytes, words: np.ndarray) -> np.ndarray:
    return hash_each(derive(context, "OT key", size=16), words[:-_CHECKS], 1)
