"""SHA-256, and its longer relatives, of many short rows at once."""

import ctypes
import hashlib
from itertools import pairwise
from typing import Any

import numpy as np

from blindalign.crypto.native import openssl, sodium
from blindalign.kernels import kernel

_ONE_SHOT = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_ulonglong)


def digest_rows(label: bytes, data: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The first 128 bits of SHA-256(label + data[offsets[i]:offsets[i + 1]]), as (n, 2) big-endian words.

    An empty row gives (0, 0).
    """
    return _digests(256, 2, label, data, offsets).byteswap(inplace=True)


def whole_digests(bits: int, prefix: bytes, rows: np.ndarray) -> np.ndarray:
    """SHA-256, SHA-384 or SHA-512 of the prefix and each of (n, width) rows, as (n, bits / 8) bytes."""
    offsets = np.arange(len(rows) + 1) * rows.shape[1]
    return _digests(bits, bits // 64, prefix, rows.reshape(-1), offsets).view(np.uint8)


def _digests(bits: int, words: int, label: bytes, data: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    data, offsets = np.ascontiguousarray(data, np.uint8), np.ascontiguousarray(offsets, np.int64)
    if offsets.min() < 0 or offsets.max() > len(data):
        raise ValueError("offsets outside the data")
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
