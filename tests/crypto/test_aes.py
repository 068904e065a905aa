import numpy as np
import pytest
from support.arrays import random_words, read_only

from blindalign.crypto import aes

KEY = bytes(range(16))


def test_each_block_is_encrypted_by_itself_as_in_fips_197():
    blocks = np.frombuffer(bytes.fromhex("00112233445566778899aabbccddeeff") * 3, np.uint64).reshape(3, 2)
    assert aes.encrypt(KEY, blocks).tobytes() == bytes.fromhex("69c4e0d86a7b0430d8cdb78070b4c55a") * 3


def test_any_layout_gives_the_same_blocks_in_the_same_shape():
    records = read_only(random_words(10, 3))
    encrypted = aes.encrypt(KEY, records[::2, :2])
    assert (encrypted.shape, encrypted.dtype) == ((5, 2), np.uint64)
    assert np.array_equal(encrypted, aes.encrypt(KEY, records[:, :2].copy())[::2])
    assert aes.encrypt(KEY, records[:0, :2]).shape == (0, 2)


def test_half_a_block_is_refused():
    with pytest.raises(ValueError, match="whole number"):
        aes.encrypt(KEY, random_words(3))


@pytest.mark.parametrize("nonce", [0, 1, 2**64 - 1])
def test_a_stream_counts_in_the_low_half_with_the_nonce_in_the_high_half(nonce):
    counters = b"".join(nonce.to_bytes(8) + index.to_bytes(8) for index in range(300))
    assert aes.counter_blocks(600, nonce).tobytes() == counters
    assert np.array_equal(aes.stream(KEY, 599, nonce), aes.encrypt(KEY, np.frombuffer(counters, np.uint64))[:599])
