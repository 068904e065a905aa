"""One GGM tree a column: the asker knows all 64 leaves, and the holder all but the one at its secret index.

Node x of a level has the children 2x and 2x + 1. For each level the asker masks the XOR of the left children and
that of the right children with the two keys of one oblivious transfer. The holder opens the side off its path.
"""

import hashlib

import numpy as np

from blindalign.crypto import aes
from blindalign.crypto.derive import derive
from blindalign.crypto.misconduct import Misconduct
from blindalign.crypto.vole.transfers import hash_each

COLUMNS, DEPTH = 128, 6
LEAVES = 1 << DEPTH
#: Each column's masked sums and its XOR of tags, then the SHA-256 of all tags.
MESSAGE_WORDS = COLUMNS * (DEPTH * 4 + 4) + 4


def choices(delta: np.ndarray) -> np.ndarray:
    """For each column and level, the side that the path to leaf delta[column] does not take."""
    return (1 - (delta[:, None] >> np.arange(DEPTH - 1, -1, -1) & 1)).reshape(-1)


def grow(seed: bytes, context: bytes, transfer_keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The asker's (columns, leaves, 2) seeds, and the message for the holder."""
    nodes = aes.stream(seed, 2 * COLUMNS).reshape(COLUMNS, 1, 2)
    sums = transfer_keys.reshape(COLUMNS, DEPTH, 2, 2).copy()
    for level in range(DEPTH):
        nodes = _children(context, nodes)
        sums[:, level] ^= _side_sums(nodes)
    seeds, tags = _leaves(context, nodes)
    return seeds, np.concatenate([sums.reshape(-1), np.bitwise_xor.reduce(tags, axis=1).reshape(-1), _hash(tags)])


def puncture(context: bytes, delta: np.ndarray, transfer_keys: np.ndarray, message: np.ndarray) -> np.ndarray:
    """The holder's seeds, with leaf x of column j at x XOR delta[j]. So the unknown leaf is first, and holds junk."""
    sums, tag_sums, tags_hash = np.split(message, [COLUMNS * DEPTH * 4, MESSAGE_WORDS - 4])
    sums, keys = sums.reshape(COLUMNS, DEPTH, 2, 2), transfer_keys.reshape(COLUMNS, DEPTH, 2)
    column, nodes = np.arange(COLUMNS), np.zeros((COLUMNS, 1, 2), np.uint64)
    for level in range(DEPTH):
        nodes = _children(context, nodes)
        sibling = (delta >> DEPTH - 1 - level) ^ 1
        side = sibling & 1
        nodes[column, sibling] ^= _side_sums(nodes)[column, side] ^ sums[column, level, side] ^ keys[:, level]
    seeds, tags = _leaves(context, nodes)
    tags[column, delta] ^= np.bitwise_xor.reduce(tags, axis=1) ^ tag_sums.reshape(COLUMNS, 4)
    if not np.array_equal(_hash(tags), tags_hash):
        raise Misconduct("sent seed trees that are not consistent")
    return seeds[column[:, None], np.arange(LEAVES) ^ delta[:, None]]


def _side_sums(nodes: np.ndarray) -> np.ndarray:
    return np.bitwise_xor.reduce(nodes.reshape(COLUMNS, -1, 2, 2), axis=1)


def _children(context: bytes, nodes: np.ndarray) -> np.ndarray:
    return hash_each(derive(context, "GGM level", nodes.shape[1], size=16), nodes, 2).reshape(COLUMNS, -1, 2)


def _leaves(context: bytes, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    words = hash_each(derive(context, "GGM leaf", size=16), nodes, 3).reshape(COLUMNS, LEAVES, 6)
    return words[..., :2].copy(), words[..., 2:].copy()


def _hash(tags: np.ndarray) -> np.ndarray:
    return np.frombuffer(hashlib.sha256(b"blindalign 1 GGM tags" + tags.tobytes()).digest(), np.uint64)
