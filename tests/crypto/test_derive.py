import pytest
from cryptography.hazmat.primitives import hashes, hmac

from blindalign.crypto.derive import derive


def test_a_key_is_the_hmac_of_the_versioned_label_and_the_parts_with_their_lengths():
    expected = hmac.HMAC(b"secret", hashes.SHA256())
    for part in (b"blindalign 1 label", b"\x00", b"12", "é".encode()):
        expected.update(len(part).to_bytes(8) + part)
    assert derive(b"secret", "label", b"\x00", 12, "é", size=16) == expected.finalize()[:16]


def test_moving_a_boundary_gives_another_key():
    cases = [("ab",), ("a", "b"), ("a", "b", ""), ("a", "", "b"), ("a", 1, 23), ("a", 12, 3)]
    assert len({derive(b"secret", *case) for case in cases}) == len(cases)


def test_a_longer_key_than_the_hash_gives_is_refused():
    with pytest.raises(ValueError, match="at most 32"):
        derive(b"secret", "label", size=33)
