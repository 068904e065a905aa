"""The hashes are in test_sha256.py, and the kernel that uses AES is in vole/test_planes.py, each by both sources."""

import ctypes

import numpy as np
import pytest
from support.arrays import random_words

from blindalign.crypto import aes
from blindalign.crypto.native import openssl


def assert_encrypts_under_one_key_after_another():
    blocks, out, written = random_words(5, 2), np.empty((5, 2), np.uint64), np.zeros(1, np.int32)
    with openssl.aes_context() as context:
        for key in random_words(3, 2, seed=1):
            assert openssl.functions["EVP_EncryptInit_ex"](context, None, None, key.ctypes.data, None)
            addresses = out.ctypes.data, written.ctypes.data, blocks.ctypes.data
            assert openssl.functions["EVP_EncryptUpdate"](context, *addresses, blocks.nbytes)
            assert written[0] == blocks.nbytes
            assert np.array_equal(out, aes.encrypt(key.tobytes(), blocks))


def test_a_context_can_be_keyed_again():
    assert_encrypts_under_one_key_after_another()


def test_a_python_that_hides_the_symbols_gets_the_same_bytes(monkeypatch):
    monkeypatch.setattr(ctypes, "CDLL", lambda path: object())
    monkeypatch.setattr(openssl, "functions", openssl._load())
    assert_encrypts_under_one_key_after_another()


def test_a_failure_of_the_library_is_raised(monkeypatch):
    monkeypatch.setitem(openssl.functions, "EVP_EncryptInit_ex", lambda *_: 0)
    with pytest.raises(RuntimeError, match="OpenSSL failed"), openssl.aes_context():
        pass
