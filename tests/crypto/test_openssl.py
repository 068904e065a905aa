"""The hashes are in test_sha256.py, and the kernel that uses AES is in vole/test_planes.py, each by both sources."""

import ctypes
import sys

import numpy as np
import pytest
from support.arrays import random_words

from blindalign.crypto import aes, sha256
from blindalign.crypto.native import fast, openssl
from blindalign.crypto.public_key import rsa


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


def hide_the_symbols(monkeypatch):
    with monkeypatch.context() as hiding:
        hiding.setattr(ctypes, "CDLL", lambda path: object())
        monkeypatch.setattr(openssl, "functions", openssl._load())


def test_a_python_that_hides_the_symbols_gets_the_same_bytes_and_says_so(monkeypatch):
    monkeypatch.setattr(fast, "usable", lambda *_: False)
    key, digests = rsa.generate(2048), random_words(5, 2)
    values = rsa.evaluate(key, digests)
    assert (rsa.backend(2048), openssl.slow_path_note()) == ("OpenSSL", None)
    hide_the_symbols(monkeypatch)
    assert_encrypts_under_one_key_after_another()
    assert np.array_equal(rsa.evaluate(key, digests), values)
    assert rsa.backend(2048) == "gmpy2" and "libsodium" in openssl.slow_path_note()


def test_without_the_symbols_keys_are_still_hashed_with_no_python_for_each(monkeypatch):
    hide_the_symbols(monkeypatch)
    rows, calls = (b"label", np.zeros(50_000, np.uint8), np.arange(10_001) * 5), []
    sha256.digest_rows(*rows)
    sys.setprofile(lambda *_: calls.append(1))
    try:
        sha256.digest_rows(*rows)
    finally:
        sys.setprofile(None)
    assert len(calls) < 1000


def test_a_stand_in_that_fails_says_so_and_does_not_go_on_under_the_last_key(monkeypatch):
    hide_the_symbols(monkeypatch)
    (first, second, block), written = random_words(3, 2), np.zeros(1, np.int32)
    set_key, encrypt = (openssl.functions[f"EVP_Encrypt{name}"] for name in ("Init_ex", "Update"))
    with openssl.aes_context() as context:
        assert set_key(context, None, None, first.ctypes.data, None)
        monkeypatch.setattr(openssl, "Cipher", None)
        assert set_key(context, None, None, second.ctypes.data, None) == 0
        assert encrypt(context, block.ctypes.data, written.ctypes.data, first.ctypes.data, 16) == 0


def test_a_failure_of_the_library_is_raised(monkeypatch):
    monkeypatch.setitem(openssl.functions, "EVP_EncryptInit_ex", lambda *_: 0)
    with pytest.raises(RuntimeError, match="OpenSSL failed"), openssl.aes_context():
        pass
