"""SHA-256 of many short rows at once."""

from typing import Any

import numpy as np

from blindalign.crypto import openssl
from blindalign.kernels import kernel


def digest_rows(label: bytes, data: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The first 128 bits of SHA-256(label + data[offsets[i]:offsets[i + 1]]), as (n, 2) big-endian words.

    An empty row gives (0, 0).
    """
    data, offsets = np.ascontiguousarray(data, np.uint8), np.ascontiguousarray(offsets, np.int64)
    if offsets[0] < 0 or offsets[-1] > len(data):
        raise ValueError("offsets outside the data")
    digests = np.zeros((len(offsets) - 1, 2), np.uint64)
    calls = [openssl.functions[f"SHA256_{name}"] for name in ("Init", "Update", "Final")]
    state, result = np.zeros((2, 16), np.uint64)
    openssl.require(_hash_rows(*calls, np.frombuffer(label, np.uint8), data, offsets, state, result, digests))
    return digests.byteswap(inplace=True)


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
    ok = 1
    for i in range(len(digests)):
        if offsets[i + 1] > offsets[i]:
            ok &= begin(state.ctypes.data)
            ok &= update(state.ctypes.data, label.ctypes.data, len(label))
            ok &= update(state.ctypes.data, data.ctypes.data + np.uint64(offsets[i]), offsets[i + 1] - offsets[i])
            ok &= finish(result.ctypes.data, state.ctypes.data)
            digests[i, 0], digests[i, 1] = result[0], result[1]
    return ok
