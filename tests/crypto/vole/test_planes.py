import numpy as np
import pytest
from support.arrays import bits, random_words, read_only

from blindalign.crypto import aes
from blindalign.crypto.native import openssl
from blindalign.crypto.vole import key_streams, planes
from blindalign.crypto.vole.ggm import COLUMNS, DEPTH, LEAVES

SEEDS = read_only(random_words(COLUMNS, LEAVES, 2))
MIXER = (random_words(COLUMNS, 128, seed=1) % LEAVES).astype(np.uint8)
DELTA = (random_words(COLUMNS, seed=2) % LEAVES).astype(np.uint8)


def by_plane(laid_out):
    return laid_out.transpose(0, 2, 1, 3).reshape(128, -1)


def expand_slowly(bucket, given):
    sums, mixed = given.copy(), np.zeros_like(given)
    for column in range(COLUMNS):
        streams = np.stack([aes.stream(seed.tobytes(), given.shape[1], bucket) for seed in SEEDS[column]])
        sums[column] ^= np.bitwise_xor.reduce(streams)
        for bit in range(DEPTH):
            part = np.bitwise_xor.reduce(streams[np.arange(LEAVES) >> bit & 1 == 1])
            mixed[MIXER[column] >> bit & 1 == 1] ^= part ^ given[column] * (DELTA[column] >> bit & 1)
    return sums, mixed


def test_plane_j_holds_bit_j_of_every_word_and_the_words_come_back():
    words = read_only(random_words(1024, 2))
    laid_out = planes.from_words(words)
    # Within a line, word i of 512 is bit i // 8 of word i % 8.
    in_order = bits(by_plane(laid_out)).reshape(128, -1, 8, 64).transpose(0, 1, 3, 2).reshape(128, -1)
    assert np.array_equal(in_order, bits(words).T)
    assert np.array_equal(planes.to_words(laid_out), words)


@pytest.mark.parametrize(("lines", "bucket", "callbacks"), [(1, 0, False), (2, 300, False), (3, 1, True)])
def test_the_expansion_agrees_with_its_formula(lines, bucket, callbacks, monkeypatch):
    if callbacks:
        monkeypatch.setattr(openssl, "functions", openssl.callbacks())
    given = read_only(random_words(*planes.shape(512 * lines), seed=3))
    results = planes.expand(SEEDS, bucket, MIXER, DELTA, given)
    assert np.array_equal(list(map(by_plane, results)), expand_slowly(bucket, by_plane(given)))


def test_no_two_buckets_share_key_stream_at_any_shift():
    """With nothing given, the sums are key stream alone. Overlapping counters would repeat its words elsewhere."""
    nothing = np.zeros(planes.shape(2048), np.uint64)
    streams = np.stack([planes.expand(SEEDS, bucket, MIXER, DELTA, nothing)[0] for bucket in (0, 1, 2, 15, 16, 256)])
    assert len(np.unique(streams)) == streams.size


def test_arrays_of_the_wrong_shape_never_reach_the_kernel():
    given = np.zeros(planes.shape(512), np.uint64)
    for seeds, laid_out in ((SEEDS[1:], given), (SEEDS, given[:1]), (SEEDS, given[:, :, 1:])):
        with pytest.raises(ValueError, match="shapes"):
            planes.expand(seeds, 0, MIXER, DELTA, laid_out)


@pytest.mark.parametrize("lines", [1, 2, 7])
def test_the_extra_gives_the_same_planes(lines, monkeypatch):
    if not key_streams.fast_name():
        pytest.skip("the extra `fast` is not installed")
    given = random_words(*planes.shape(512 * lines), seed=3)
    expected = planes.expand(SEEDS, 1 << 40, MIXER, DELTA, given)
    monkeypatch.setattr(openssl, "aes_context", None)
    assert np.array_equal(planes.expand(SEEDS, 1 << 40, MIXER, DELTA, given, try_fast=True), expected)


def test_the_extra_can_be_turned_off(monkeypatch):
    monkeypatch.setenv("BLINDALIGN_FAST", "0")
    with key_streams.cipher(try_fast=True) as (set_key, *_):
        assert set_key is openssl.functions["EVP_EncryptInit_ex"]
