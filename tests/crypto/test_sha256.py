import hashlib
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from blindalign.crypto.native import openssl
from blindalign.crypto.sha256 import digest_rows, whole_digests

ROWS = [random.Random(length).randbytes(length) for length in range(140)]
DATA, OFFSETS = np.frombuffer(b"".join(ROWS), np.uint8), np.cumsum([0, *map(len, ROWS)])


@pytest.fixture(autouse=True, params=["library", "callbacks"])
def each_source_of_functions(request, monkeypatch):
    if request.param == "callbacks":
        monkeypatch.setattr(openssl, "functions", openssl.callbacks())


@pytest.mark.parametrize("label", [b"", b"label"])
def test_rows_of_every_length_agree_with_hashlib_and_an_empty_one_gives_zero(label):
    expected = [hashlib.sha256(label + row).digest()[:16] if row else bytes(16) for row in ROWS]
    assert digest_rows(label, DATA, OFFSETS).astype(">u8").tobytes() == b"".join(expected)


def test_offsets_may_cover_a_part_or_nothing():
    assert np.array_equal(digest_rows(b"", DATA, OFFSETS[5:9]), digest_rows(b"", DATA, OFFSETS)[5:8])
    assert digest_rows(b"", DATA, OFFSETS[:1]).shape == (0, 2)


@pytest.mark.parametrize("offsets", [[-1, 3], [0, len(DATA) + 1], [0, len(DATA) + 1, 3], [0, -1, 3]])
def test_offsets_outside_the_data_are_refused(offsets):
    with pytest.raises(ValueError, match="offsets"):
        digest_rows(b"", DATA, np.array(offsets))


@pytest.mark.parametrize("bits", [256, 384, 512])
def test_whole_digests_agree_with_hashlib(bits):
    rows = DATA[:1500].reshape(10, 150)[:, :130]
    expected = [hashlib.new(f"sha{bits}", b"prefix" + row.tobytes()).digest() for row in rows]
    assert [digest.tobytes() for digest in whole_digests(bits, b"prefix", rows)] == expected


def test_threads_do_not_share_a_state():
    def hashed(label):
        return digest_rows(bytes([label]), DATA, np.arange(2000)).tobytes()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(hashed, range(8))) == list(map(hashed, range(8)))


@pytest.mark.parametrize("longest", [1, 46, 47, 48])
def test_rows_on_either_side_of_one_block_match_hashlib(longest):
    random = np.random.default_rng(longest)
    rows = [random.bytes(size) for size in [longest, *random.integers(0, longest + 1, 200)]]
    offsets = np.cumsum([0, *map(len, rows)])
    found = digest_rows(b"8 bytes:", np.frombuffer(b"".join(rows), np.uint8), offsets).astype(">u8").tobytes()
    assert found == b"".join(hashlib.sha256(b"8 bytes:" + row).digest()[:16] if row else bytes(16) for row in rows)
