"""AES under thousands of keys in turn, called from a kernel: through OpenSSL, or through the extra `fast`.

These key streams are most of `vole`'s work. Where the CPU has VAES, ipp-crypto encrypts several blocks with each
instruction and OpenSSL's ECB only one. Both give the same bytes.
"""

import contextlib
import ctypes
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from blindalign.crypto import aes
from blindalign.crypto.native import openssl
from blindalign.kernels import step

#: The function that sets a key, the one that encrypts, their context, and that context's size if it is ipp-crypto's.
Cipher = tuple[Any, Any, int, int]
_U = np.uint64


def fast_name() -> str | None:
    """The extra's name, if it is here and agrees with OpenSSL. Finding it takes longer than a small run's AES."""
    from blindalign.crypto.native import fast

    library = fast.aes_library()
    return fast.NAME if library and _checked(library) else None


@contextlib.contextmanager
def cipher(try_fast: bool) -> Iterator[Cipher]:
    """What `encrypt_under` needs, for one thread."""
    if try_fast and fast_name():
        from blindalign.crypto.native import fast

        set_key, encrypt, size = _checked(fast.aes_library())
        context = np.zeros(size, np.uint8)
        yield set_key, encrypt, context.ctypes.data, size
        return
    with openssl.aes_context() as address:
        yield openssl.functions["EVP_EncryptInit_ex"], openssl.functions["EVP_EncryptUpdate"], address, 0


@step
def encrypt_under(cipher: Cipher, key: np.uint64, blocks: np.ndarray, target: np.uint64, written: np.ndarray) -> bool:
    """Write AES-128 of each block, under the key at one address, to another. `written` is one int32 of scratch."""
    set_key, encrypt, context, context_size = cipher
    size = 8 * len(blocks)
    if context_size:
        # C lets a function ignore the last argument, which only OpenSSL's take. Zero means success here.
        return not (set_key(key, 16, context, context_size, 0) | encrypt(blocks.ctypes.data, target, size, context, 0))
    keyed = set_key(context, 0, 0, key, 0)
    return keyed & encrypt(context, target, written.ctypes.data, blocks.ctypes.data, size) == 1 and written[0] == size


@cache
def _checked(library: ctypes.CDLL) -> Any:
    """ipp-crypto's two functions and its context's size, or None if it fails a known-answer test."""
    pointer, size = ctypes.c_void_p, ctypes.c_int()
    set_key = ctypes.CFUNCTYPE(ctypes.c_int, *[pointer] * 5)(("ippsAESInit", library))
    encrypt = ctypes.CFUNCTYPE(ctypes.c_int, *[pointer] * 4, ctypes.c_int)(("ippsAESEncryptECB", library))
    library.ippsAESGetSize(ctypes.byref(size))
    key, blocks = bytes(range(16)), np.arange(248, dtype=_U)
    context, got = np.zeros(size.value, np.uint8), np.zeros_like(blocks)
    set_key(key, 16, context.ctypes.data, size.value, 0)
    encrypt(blocks.ctypes.data, got.ctypes.data, blocks.nbytes, context.ctypes.data, 0)
    return (set_key, encrypt, size.value) if np.array_equal(got, aes.encrypt(key, blocks)) else None
