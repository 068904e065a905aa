"""SHA-256, and its longer relatives, of many short rows at once."""

import ctypes
import hashlib
from itertools import pairwise
from typing import Any

import numpy as np

from blindalign.crypto.native import openssl, sodium
from blindalign.kernels import kernel

#: The longest message that fits one block of SHA-256 with its padding.
_ONE_BLOCK = 55
_BATCH = 32
_ONE_SHOT = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_ulonglong)


def digest_rows(label: bytes, data: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The first 128 bits of SHA-256(label + data[offsets[i]:offsets[i + 1]]), as (n, 2) big-endian words.

    An empty row gives (0, 0).
    """
    data, offsets = _checked(data, offsets)
    if not openssl.is_reachable() or len(label) + np.diff(offsets).max(initial=0) > _ONE_BLOCK:
        return _digests(256, 2, label, data, offsets).byteswap(inplace=True)
    # Most keys fit one block. One call for each, in place of four, takes half the time.
    digests, blocks = np.empty((len(offsets) - 1, 2), np.uint64), np.zeros((_BATCH, 64), np.uint8)
    start, states = np.zeros(32, np.uint32), np.zeros((_BATCH, 32), np.uint32)
    blocks[:, : len(label)] = np.frombuffer(label, np.uint8)
    openssl.require(openssl.functions["SHA256_Init"](start.ctypes.data))
    ends = np.zeros(_BATCH, np.int64)
    _hash_short_rows(
        openssl.functions["SHA256_Transform"], start, len(label), data, offsets, blocks, ends, states, digests
    )
    return digests


def whole_digests(bits: int, prefix: bytes, rows: np.ndarray) -> np.ndarray:
    """SHA-256, SHA-384 or SHA-512 of the prefix and each of (n, width) rows, as (n, bits / 8) bytes."""
    offsets = np.arange(len(rows) + 1) * rows.shape[1]
    return _digests(bits, bits // 64, prefix, *_checked(rows.reshape(-1), offsets)).view(np.uint8)


def _checked(data: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    data, offsets = np.ascontiguousarray(data, np.uint8), np.ascontiguousarray(offsets, np.int64)
    if offsets.min() < 0 or offsets.max() > len(data):
        raise ValueError("offsets outside the data")
    return data, offsets


def _digests(bits: int, words: int, label: bytes, data: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    digests = np.zeros((len(offsets) - 1, words), np.uint64)
    state, result = np.zeros((2, 32), np.uint64)
    prefix = np.frombuffer(label, np.uint8)
    if openssl.is_reachable():
        begin, update, finish = [openssl.functions[f"SHA{bits}_{name}"] for name in ("Init", "Update", "Final")]
        openssl.require(_hash_rows(begin, update, finish, prefix, data, offsets, state, result, digests))
    elif bits == 256:
        message = np.concatenate([prefix, np.empty(np.diff(offsets).max(initial=0), np.uint8)])
        whole = _ONE_SHOT(sodium.address_of("crypto_hash_sha256"))
        _hash_copied_rows(whole, message, len(label), data, offsets, result, digests)
    else:
        # The longer hashes come with a public-key operation for each row, which dwarfs a call from Python.
        new, text = getattr(hashlib, f"sha{bits}"), data.tobytes()
        rows = [new(label + text[a:b]).digest() if b > a else bytes(bits // 8) for a, b in pairwise(offsets.tolist())]
        digests.reshape(-1)[:] = np.frombuffer(b"".join(rows), np.uint64)
    return digests


@kernel
def _hash_short_rows(
    transform: Any,
    start: np.ndarray,
    label_size: int,
    data: np.ndarray,
    offsets: np.ndarray,
    blocks: np.ndarray,
    ends: np.ndarray,
    states: np.ndarray,
    digests: np.ndarray,
) -> None:
    """As `digest_rows`, by OpenSSL's function for one padded block. A context begins with the hash's eight words.

    `start` is a fresh context. Each of `blocks` holds the label, and zeros after its byte `ends`.
    """
    for first in range(0, len(digests), _BATCH):
        count = min(_BATCH, len(digests) - first)
        for k in range(count):
            end = label_size + max(offsets[first + k + 1] - offsets[first + k], 0)
            for at in range(np.uint64(end - label_size)):
                blocks[k, np.uint64(label_size) + at] = data[np.uint64(offsets[first + k]) + at]
            for at in range(end, ends[k] + 1):
                blocks[k, at] = 0
            blocks[k, end], blocks[k, 62], blocks[k, 63], ends[k] = 0x80, end >> 5, end << 3 & 255, end
            for word in range(8):
                states[k, word] = start[word]
        for k in range(count):
            transform(states.ctypes.data + np.uint64(128 * k), blocks.ctypes.data + np.uint64(64 * k))
        for k in range(count):
            for word in range(2):
                value = np.uint64(states[k, 2 * word]) << np.uint64(32) | np.uint64(states[k, 2 * word + 1])
                digests[first + k, word] = value if ends[k] > label_size else np.uint64(0)


@kernel
def _hash_copied_rows(
    whole: Any,
    message: np.ndarray,
    start: int,
    data: np.ndarray,
    offsets: np.ndarray,
    result: np.ndarray,
    digests: np.ndarray,
) -> None:
    """As `_hash_rows`, by a function that takes its message in one piece. `message` holds the label up to `start`."""
    for i in range(len(digests)):
        size = offsets[i + 1] - offsets[i]
        if size > 0:
            for at in range(size):
                message[start + at] = data[offsets[i] + at]
            whole(result.ctypes.data, message.ctypes.data, start + size)
            for word in range(digests.shape[1]):
                digests[i, word] = result[word]


@kernel
def _hash_rows(
    begin: Any,
    update: Any,
    finish: Any,
    label: np.ndarray,
    data: np.ndarray,
    offsets: np.ndarray,
    state: np.ndarray,
    result: np.ndarray,
    digests: np.ndarray,
) -> int:
    """digests[i] = the first words of hash(label + row i), for each row that is not empty. Returns 0 on a failure."""
    ok = 1
    for i in range(len(digests)):
        if offsets[i + 1] > offsets[i]:
            ok &= begin(state.ctypes.data)
            ok &= update(state.ctypes.data, label.ctypes.data, len(label))
            ok &= update(state.ctypes.data, data.ctypes.data + np.uint64(offsets[i]), offsets[i + 1] - offsets[i])
            ok &= finish(result.ctypes.data, state.ctypes.data)
            for word in range(digests.shape[1]):
                digests[i, word] = result[word]
    return ok
