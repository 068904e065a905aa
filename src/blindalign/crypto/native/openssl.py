"""SHA-2 and AES as C function pointers, so that a kernel can call them millions of times without the GIL.

They come from the OpenSSL that Python's own hashlib uses. A Python that hides those symbols gets the same
functions as callbacks into hashlib and cryptography: slower, with identical bytes.
"""

import _hashlib
import contextlib
import ctypes
import hashlib
import threading
from collections.abc import Iterator
from ctypes import CFUNCTYPE, c_int, c_size_t, c_void_p, memmove, string_at
from typing import Any

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

_P = c_void_p
_SHA_BITS = 256, 384, 512
_PROTOTYPES = {
    **{f"SHA{bits}_Init": CFUNCTYPE(c_int, _P) for bits in _SHA_BITS},
    **{f"SHA{bits}_Update": CFUNCTYPE(c_int, _P, _P, c_size_t) for bits in _SHA_BITS},
    **{f"SHA{bits}_Final": CFUNCTYPE(c_int, _P, _P) for bits in _SHA_BITS},
    "EVP_aes_128_ecb": CFUNCTYPE(_P),
    "EVP_CIPHER_CTX_new": CFUNCTYPE(_P),
    "EVP_CIPHER_CTX_free": CFUNCTYPE(None, _P),
    "EVP_EncryptInit_ex": CFUNCTYPE(c_int, _P, _P, _P, _P, _P),
    "EVP_EncryptUpdate": CFUNCTYPE(c_int, _P, _P, _P, _P, c_int),
}


class _Callbacks(threading.local):
    """The functions above in Python. A thread uses one context at a time, so its state is kept here."""

    def SHA256_Init(self, _: int) -> int:
        self.hash = hashlib.sha256()
        return 1

    def SHA384_Init(self, _: int) -> int:
        self.hash = hashlib.sha384()
        return 1

    def SHA512_Init(self, _: int) -> int:
        self.hash = hashlib.sha512()
        return 1

    def SHA256_Update(self, _: int, data: int, size: int) -> int:
        self.hash.update(string_at(data, size))
        return 1

    def SHA256_Final(self, out: int, _: int) -> int:
        memmove(out, self.hash.digest(), self.hash.digest_size)
        return 1

    SHA384_Update = SHA512_Update = SHA256_Update
    SHA384_Final = SHA512_Final = SHA256_Final

    def EVP_aes_128_ecb(self) -> int:
        return 1

    def EVP_CIPHER_CTX_new(self) -> int:
        return 1

    def EVP_CIPHER_CTX_free(self, _: int) -> None:
        self.__dict__.pop("cipher", None)

    def EVP_EncryptInit_ex(self, _context: int, _cipher: int, _engine: int, key: int | None, _iv: int) -> int:
        if key:
            self.cipher = Cipher(algorithms.AES(string_at(key, 16)), modes.ECB()).encryptor()
        return 1

    def EVP_EncryptUpdate(self, _: int, out: int, written: int, data: int, size: int) -> int:
        memmove(out, self.cipher.update(string_at(data, size)), size)
        c_int.from_address(written).value = size
        return 1


def callbacks() -> dict[str, Any]:
    python = _Callbacks()
    return {name: prototype(getattr(python, name)) for name, prototype in _PROTOTYPES.items()}


def _load() -> dict[str, Any]:
    for path in (getattr(_hashlib, "__file__", None), "libcrypto.so.3", "libcrypto-3.dll"):
        with contextlib.suppress(OSError, AttributeError, TypeError):
            library = ctypes.CDLL(path)
            return {name: prototype((name, library)) for name, prototype in _PROTOTYPES.items()}
    return callbacks()


functions = _load()


@contextlib.contextmanager
def aes_context() -> Iterator[int]:
    """The address of an AES-128-ECB context, to be keyed by EVP_EncryptInit_ex."""
    context = functions["EVP_CIPHER_CTX_new"]()
    try:
        require(context and functions["EVP_EncryptInit_ex"](context, functions["EVP_aes_128_ecb"](), None, None, None))
        yield context
    finally:
        functions["EVP_CIPHER_CTX_free"](context)


def require(succeeded: object) -> None:
    if not succeeded:
        raise RuntimeError("OpenSSL failed")
