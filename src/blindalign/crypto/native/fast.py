"""Eight RSA or X25519 operations at once, through Intel's ipp-crypto: the extra `fast`.

Those need a CPU with AVX-512 IFMA. Its AES, for `vole`, runs on any. BLINDALIGN_FAST=0 turns the extra off.
"""

import ctypes
import os
from collections.abc import Callable, Sequence
from functools import cache
from importlib import metadata
from typing import Any

import numpy as np

from blindalign.crypto.native.foreign import addresses, call_each
from blindalign.errors import Error

NAME = "ipp-crypto"
AT_ONCE = 8

# From crypto_mb/cpu_features.h and status.h. A status has four bits for each operation.
_ALGORITHMS = {"rsa-2048": 1, "rsa-3072": 2, "x25519": 4}
_LOW_ORDER_ANYWHERE = 0x44444444

# The wheels install outside the loader's path, so each library's own needs are loaded before it.
_LIBRARIES = [
    ("intel-cmplr-lib-rt", "libintlc.so.5"),
    ("intel-cmplr-lib-rt", "libimf.so"),
    ("intel-cmplr-lib-rt", "libsvml.so"),
    ("intel-cmplr-lib-rt", "libirng.so"),
    ("ipp-crypto", "libcrypto_mb.so"),
]


@cache
def usable(algorithm: str, agrees_with_portable: Callable[[str], bool]) -> bool:
    """Whether the library is wanted, is installed, serves this CPU, and passes the caller's known-answer test."""
    if not _is_wanted() or algorithm not in _ALGORITHMS or _library() is None:
        return False
    if not _function("mbx_get_algo_info", ctypes.c_uint64, ctypes.c_int)(_ALGORITHMS[algorithm]):
        return False
    try:
        return agrees_with_portable(algorithm)
    except Error:
        return False


def aes_library() -> ctypes.CDLL | None:
    """The part of ipp-crypto that has AES, if it is wanted and installed."""
    return _load(("ipp-crypto", "libippcp.so")) if _is_wanted() else None


def rsa_public(modulus: int, rows: np.ndarray) -> np.ndarray:
    """Each big-endian row to the power 65537."""
    return _rsa("mbx_rsa_public_mb8", "mbx_RSA_pub65537_Method", [modulus], rows.shape[1], rows)


def rsa_private(crt: Sequence[int], rows: np.ndarray) -> np.ndarray:
    """Each big-endian row's signature under (p, q, dp, dq, 1/q mod p), in constant time."""
    return _rsa("mbx_rsa_private_crt_mb8", "mbx_RSA_private_crt_Method", crt, rows.shape[1] // 2, rows)


def x25519(scalar: bytes, points: np.ndarray) -> np.ndarray:
    """Each point times the scalar. A point of low order gives zeros."""
    batches = _Batches(points)
    secret = _Shared(scalar)
    arguments = addresses(batches.targets), secret.address, addresses(batches.sources)
    return batches.run("mbx_x25519_mb8", *arguments, allowed=_LOW_ORDER_ANYWHERE)


def _rsa(name: str, method_name: str, key: Sequence[int], key_width: int, rows: np.ndarray) -> np.ndarray:
    bits = 8 * rows.shape[1]
    method = _function(method_name, ctypes.c_size_t, ctypes.c_int)(bits)
    scratch = np.zeros(_function("mbx_RSA_Method_BufSize", ctypes.c_int, ctypes.c_size_t)(method), np.uint8)
    # Messages are big-endian bytes, but a key's numbers are 64-bit words with the lowest first.
    numbers = [_Shared(number.to_bytes(key_width, "little")) for number in key]
    batches = _Batches(rows)
    rest = [*(number.address for number in numbers), bits, method, scratch.ctypes.data]
    return batches.run(name, addresses(batches.sources), addresses(batches.targets), *rest)


class _Shared:
    """Eight pointers to one value."""

    def __init__(self, value: bytes) -> None:
        self._value = np.frombuffer(value, np.uint64).copy()
        self._pointers = np.full(AT_ONCE, self._value.ctypes.data, np.int64)
        self.address = self._pointers.ctypes.data


class _Batches:
    """Rows and room for their results, as eight pointers a call. The last row also fills the spare places."""

    def __init__(self, rows: np.ndarray) -> None:
        self._rows = np.ascontiguousarray(rows)
        spare = -len(rows) % AT_ONCE
        self._results = np.zeros((len(rows) + spare, rows.shape[1]), np.uint8)
        self.sources = np.pad(addresses(self._rows), (0, spare), "edge").reshape(-1, AT_ONCE)
        self.targets = addresses(self._results).reshape(-1, AT_ONCE)

    def run(self, name: str, *arguments: int | np.ndarray, allowed: int = 0) -> np.ndarray:
        if (call_each(_address(name), len(self.sources), *arguments) & ~np.uint32(allowed)).any():
            raise Error(f"{NAME} reported a failure in {name}.", "Set BLINDALIGN_FAST=0 to run without it.")
        return self._results[: len(self._rows)]


def _address(name: str) -> int:
    return ctypes.cast(getattr(_library(), name), ctypes.c_void_p).value or 0


def _function(name: str, result: Any, *arguments: Any) -> Callable[..., int]:
    return ctypes.PYFUNCTYPE(result, *arguments)(_address(name))  # These return at once, so they keep the GIL.


def _is_wanted() -> bool:
    return os.environ.get("BLINDALIGN_FAST") != "0"


@cache
def _library() -> ctypes.CDLL | None:
    return _load(*_LIBRARIES)


@cache
def _load(*libraries: tuple[str, str]) -> ctypes.CDLL | None:
    """The last of these. None if the extra is not installed, or the system lacks a libcrypto.so.3 that it needs."""
    try:
        for package, name in libraries:
            paths = {file.name: file for file in metadata.files(package) or []}
            library = ctypes.CDLL(str(paths[name].locate()))
    except (metadata.PackageNotFoundError, KeyError, OSError):
        return None
    return library
