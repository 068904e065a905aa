"""OpenSSL's C functions, so that a kernel can call SHA-2, AES and RSA millions of times without the GIL.

They come from the OpenSSL that Python's own hashlib uses, or else from the system's. Where neither can be reached,
each has a slower stand-in with identical results: AES here, SHA-2 in `sha256`, and RSA in `rsa`.
"""

import _hashlib
import contextlib
import ctypes
import sys
import threading
from collections.abc import Callable, Iterator
from ctypes import CFUNCTYPE, c_char, c_int, c_size_t, c_void_p
from functools import lru_cache
from typing import Any

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

_P = c_void_p
_SHA_BITS = 256, 384, 512
_AES = {
    "EVP_aes_128_ecb": CFUNCTYPE(_P),
    "EVP_CIPHER_CTX_new": CFUNCTYPE(_P),
    "EVP_CIPHER_CTX_free": CFUNCTYPE(None, _P),
    "EVP_EncryptInit_ex": CFUNCTYPE(c_int, _P, _P, _P, _P, _P),
    "EVP_EncryptUpdate": CFUNCTYPE(c_int, _P, _P, _P, _P, c_int),
}
_PROTOTYPES = {
    **_AES,
    **{f"SHA{bits}_Init": CFUNCTYPE(c_int, _P) for bits in _SHA_BITS},
    **{f"SHA{bits}_Update": CFUNCTYPE(c_int, _P, _P, c_size_t) for bits in _SHA_BITS},
    **{f"SHA{bits}_Final": CFUNCTYPE(c_int, _P, _P) for bits in _SHA_BITS},
    "SHA256_Transform": CFUNCTYPE(None, _P, _P),
    "BN_bin2bn": CFUNCTYPE(_P, _P, c_int, _P),
    "RSA_new": CFUNCTYPE(_P),
    "RSA_free": CFUNCTYPE(None, _P),
    "RSA_set0_key": CFUNCTYPE(c_int, _P, _P, _P, _P),
    "RSA_set0_factors": CFUNCTYPE(c_int, _P, _P, _P),
    "RSA_set0_crt_params": CFUNCTYPE(c_int, _P, _P, _P, _P),
    "RSA_private_decrypt": CFUNCTYPE(c_int, c_int, _P, _P, _P, c_int),
    "RSA_public_encrypt": CFUNCTYPE(c_int, c_int, _P, _P, _P, c_int),
}
# macOS would also look for a bare name in the working directory, where a partner's files may lie.
_SYSTEM_LIBRARIES = {
    "darwin": ["/opt/homebrew/lib/libcrypto.3.dylib", "/usr/local/lib/libcrypto.3.dylib"],
    "win32": ["libcrypto-3.dll", "libcrypto-3-x64.dll"],
}.get(sys.platform, ["libcrypto.so.3"])
#: `vole` uses the same 8,192 keys for every bucket of one peer. A keyed cipher takes about a kilobyte.
_KEPT_CIPHERS = 4 * 8192


def callbacks() -> dict[str, Any]:
    """The AES functions as calls back into Python, which has them from the package `cryptography`.

    One thread at a time holds the one context, since threads that took the GIL in turns for each key would crawl.
    """
    turn = threading.Lock()
    encrypt: Any = None

    @lru_cache(_KEPT_CIPHERS)
    def keyed(key: bytes) -> Callable[..., int]:
        return Cipher(algorithms.AES(key), modes.ECB()).encryptor().update_into

    @lru_cache(1024)
    def memory(address: int, size: int) -> memoryview:
        return memoryview((c_char * size).from_address(address)).cast("B")

    # ctypes would swallow an exception, such as a lack of memory, and return any status at all.
    def set_key(_context: int, _cipher: int, _engine: int, key: int | None, _iv: int) -> int:
        nonlocal encrypt
        encrypt = None
        try:
            encrypt = key and keyed(ctypes.string_at(key, 16))
        except BaseException:
            return 0
        return 1

    def update(_context: int, out: int, written: int, data: int, size: int) -> int:
        try:
            # The library asks for room for one more block, which it never writes when given whole blocks.
            c_int.from_address(written).value = encrypt(memory(data, size), memory(out, size + 15))
        except BaseException:
            return 0
        return 1

    python: Any = (lambda: 1), turn.acquire, (lambda _context: turn.release()), set_key, update
    return {name: prototype(function) for (name, prototype), function in zip(_AES.items(), python, strict=True)}


def _load() -> dict[str, Any]:
    for path in (getattr(_hashlib, "__file__", None), *_SYSTEM_LIBRARIES):
        with contextlib.suppress(OSError, AttributeError, TypeError):
            library = ctypes.CDLL(path)
            return {name: prototype((name, library)) for name, prototype in _PROTOTYPES.items()}
    return callbacks()


functions = _load()


def is_reachable() -> bool:
    """Whether `functions` are OpenSSL's own. If not, it holds only those for AES."""
    return "SHA256_Init" in functions


def slow_path_note() -> str | None:
    """What a run's summary should say if the stand-ins are in use."""
    if is_reachable():
        return None
    return (
        "This Python hides OpenSSL's functions, so the slower ones of libsodium, cryptography and gmpy2 were used. "
        "Install the system's OpenSSL 3 (libssl3) for full speed."
    )


@contextlib.contextmanager
def aes_context() -> Iterator[int]:
    """The address of an AES-128-ECB context, to be keyed by EVP_EncryptInit_ex. A thread holds one at a time."""
    context = functions["EVP_CIPHER_CTX_new"]()
    try:
        require(context and functions["EVP_EncryptInit_ex"](context, functions["EVP_aes_128_ecb"](), None, None, None))
        yield context
    finally:
        functions["EVP_CIPHER_CTX_free"](context)


def require(succeeded: object) -> None:
    """Raise unless a call of OpenSSL reported success."""
    if not succeeded:
        raise RuntimeError("OpenSSL failed")
