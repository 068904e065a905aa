"""RSA's two raw operations on whole arrays, through OpenSSL. Rows are big-endian numbers below the modulus."""

import ctypes
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from blindalign.crypto.native import openssl
from blindalign.crypto.native.foreign import addresses, call_each

NAME = "OpenSSL"
_NO_PADDING = 3


def public(modulus: int, exponent: int, rows: np.ndarray) -> np.ndarray:
    """Each row to the power of the public exponent."""
    with _key(RSA_set0_key=(modulus, exponent, None)) as key:
        return _each("RSA_public_encrypt", key, rows)


def private(crt: Sequence[int], exponent: int, rows: np.ndarray) -> np.ndarray:
    """Each row's signature under (p, q, dp, dq, 1/q mod p). OpenSSL blinds it, and works in constant time."""
    p, q, *parameters = crt
    whole = p * q, exponent, pow(exponent, -1, math.lcm(p - 1, q - 1))
    with _key(RSA_set0_key=whole, RSA_set0_factors=(p, q), RSA_set0_crt_params=parameters) as key:
        return _each("RSA_private_decrypt", key, rows)


@contextmanager
def _key(**numbers_by_setter: Sequence[int | None]) -> Iterator[int]:
    """A key for one thread. It owns the numbers that it is given, and wipes them when it is freed."""
    key = openssl.functions["RSA_new"]()
    try:
        for setter, numbers in numbers_by_setter.items():
            openssl.require(key and openssl.functions[setter](key, *(n and _number(n) for n in numbers)))
        yield key
    finally:
        openssl.functions["RSA_free"](key)


def _number(value: int) -> int:
    data = value.to_bytes(-(-value.bit_length() // 8), "big")
    return openssl.functions["BN_bin2bn"](data, len(data), None)


def _each(name: str, key: int, rows: np.ndarray) -> np.ndarray:
    rows, results, width = np.ascontiguousarray(rows), np.empty(rows.shape, np.uint8), rows.shape[1]
    function = ctypes.cast(openssl.functions[name], ctypes.c_void_p).value or 0
    lengths = call_each(function, len(rows), width, addresses(rows), addresses(results), key, _NO_PADDING)
    openssl.require((lengths == width).all())
    return results
