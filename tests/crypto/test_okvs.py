import numpy as np
import pytest
from support.arrays import bits, gf2_product, gf2_rank, random_words, read_only

from blindalign.crypto import aes, okvs
from blindalign.crypto.derive import derive

KEY = bytes(range(16))


def encode(key, digests, values, noise):
    return okvs.Rows(key, digests, len(noise)).encode(values, noise)


def decode(key, digests, table):
    return okvs.Rows(key, digests, len(table)).decode(table)


def matrix_slowly(digests, size):
    places = aes.encrypt(derive(KEY, "okvs start", size=16), digests)[:, 0].tolist()
    bands = bits(np.hstack([aes.encrypt(derive(KEY, "okvs band", half, size=16), digests) for half in range(2)]))
    matrix = np.zeros((len(digests), size), np.uint8)
    for row, place, band in zip(matrix, places, bands, strict=True):
        start = (place >> 24) * (size - 255) >> 40
        row[start : start + 256] = [1, *band[1:]]
    return matrix


def case(count):
    sizes = count, count, okvs.table_size(count)
    return [read_only(random_words(size, 2, seed=seed)) for seed, size in enumerate(sizes)]


@pytest.mark.parametrize("size", [256, 257, 258, 259, 1500, 9000])
def test_decoding_is_the_xor_of_the_words_that_a_row_selects(size):
    digests, table = random_words(700, 2), random_words(size, 2, seed=1)
    assert np.array_equal(bits(decode(KEY, digests, table)), gf2_product(matrix_slowly(digests, size), bits(table)))


@pytest.mark.parametrize("count", [0, 1, 2, 63, 1000, 70_000])
def test_every_key_decodes_to_its_value(count):
    digests, values, noise = case(count)
    table = encode(KEY, digests, values, noise)
    assert table.shape == noise.shape
    assert np.array_equal(decode(KEY, digests, table), values)
    assert not (decode(bytes(16), digests, table) == values).any()


def test_every_free_word_keeps_its_noise_and_no_word_shows_that_the_values_are_zero():
    digests, values, noise = case(2000)
    table = encode(KEY, digests, np.zeros_like(values), noise)
    assert (table == noise).all(axis=1).sum() == len(noise) - len(digests)
    assert abs(bits(table).mean() - 0.5) < 0.005
    assert abs(bits(decode(KEY, random_words(2000, 2, seed=9), table)).mean() - 0.5) < 0.005


def test_encoding_fails_exactly_when_the_rows_are_dependent():
    outcomes = set()
    for seed in range(30):
        digests, noise = random_words(299, 2, seed=seed), random_words(300, 2)
        solvable = gf2_rank(matrix_slowly(digests, 300)) == len(digests)
        outcomes.add(solvable)
        if solvable:
            assert np.array_equal(decode(KEY, digests, encode(KEY, digests, digests, noise)), digests)
        else:
            with pytest.raises(okvs.EncodingFailed):
                encode(KEY, digests, digests, noise)
    assert outcomes == {True, False}


def test_a_repeated_key_or_too_many_keys_fail():
    digests, values, noise = case(1000)
    with pytest.raises(okvs.EncodingFailed, match="Run it again"):
        encode(KEY, digests[[*range(999), 5]], values, noise)
    with pytest.raises(okvs.EncodingFailed):
        encode(KEY, digests, values, noise[:999])


def test_a_table_narrower_than_a_band_is_refused():
    with pytest.raises(ValueError, match="size"):
        decode(KEY, random_words(1, 2), random_words(255, 2))


def test_arrays_of_the_wrong_shape_never_reach_a_kernel():
    digests, values, noise = case(10)
    rows = okvs.Rows(KEY, digests, len(noise))
    for call, arrays in (rows.encode, (values[1:], noise)), (rows.encode, (values, noise[1:])), (rows.decode, [values]):
        with pytest.raises(ValueError, match="shape"):
            call(*arrays)
