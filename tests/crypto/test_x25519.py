import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from support.arrays import random_words, read_only

from blindalign.crypto.public_key import elements, x25519
from blindalign.crypto.public_key.elements import split, to_numbers, to_rows
from blindalign.crypto.public_key.modular import Residues
from blindalign.errors import PeerError

P, A = 2**255 - 19, 486662
SCALAR = x25519.secret_scalar(bytes(range(16)))

# RFC 9380, appendix J.4.2: msg, u[0] and Q.x.
RFC_LABEL = b"QUUX-V01-CS02-with-curve25519_XMD:SHA-512_ELL2_NU_"
RFC_VALUES = [
    (
        b"",
        0x608D892B641F0328523802A6603427C26E55E6F27E71A91A478148D45B5093CD,
        0x51125222DA5E763D97F3C10FCC92EA6860B9CCBBD2EB1285728F566721C1E65B,
    ),
    (
        b"abc",
        0x46F5B22494BFEAA7F232CC8D054BE68561AF50230234D7D1D63D1D9ABECA8DA5,
        0x7D56D1E08CB0CCB92BAF069C18C49BB5A0DCD927EFF8DCF75CA921EF7F3E6EEB,
    ),
    (
        b"abcdef0123456789",
        0x235FE40C443766CE7E18111C33862D66C3B33267EFA50D50F9E8E5D252A40AAA,
        0x3FBE66B9C9883D79E8407150E7C2A1C8680BEE496C62FABE4619A72B3CABE90F,
    ),
]
LOW_ORDER = [
    0,
    1,
    P - 1,
    325606250916557431795983626356110631294008115727848805560023387167927233504,
    39382357235489614581723060781553021112529911719440698176882885853963445705823,
]


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(elements, "CHUNK", 9)


def random_digests(count):
    return read_only(random_words(count, 2))


def is_on_twist(u):
    return pow(u**3 + A * u**2 + u, (P - 1) // 2, P) == P - 1


@pytest.mark.parametrize(("message", "field_element", "point"), RFC_VALUES)
def test_the_hash_and_the_map_reproduce_the_rfc(message, field_element, point):
    hashed = x25519.hash_to_field(np.frombuffer(message, np.uint8)[None], RFC_LABEL)
    assert to_numbers(hashed.rows()) == [field_element]
    assert to_numbers(x25519.map_to_curve(hashed), "little") == [point]


def test_the_map_agrees_with_its_definition():
    field_elements = [0, 1, P - 1, *range(2**200, 2**200 + 50)]
    firsts = [-A * pow(1 + 2 * t * t, -1, P) % P for t in field_elements]
    expected = [(-u - A) % P if is_on_twist(u) else u for u in firsts]
    assert to_numbers(x25519.map_to_curve(Residues.of(P, to_rows(field_elements, 32))), "little") == expected


def test_no_point_lies_on_the_twist_before_or_after_blinding():
    points = x25519.hash_to_curve(random_digests(300))
    sent = x25519.multiply(x25519.blinding_pair(bytes(16))[0], points, ours=True)
    numbers = to_numbers(np.vstack([points, sent, x25519.multiply(SCALAR, sent)]), "little")
    assert len(set(numbers)) == 900
    assert not any(map(is_on_twist, numbers))


def test_multiplication_agrees_with_another_library():
    points = x25519.hash_to_curve(random_digests(40))[::2]
    key = X25519PrivateKey.from_private_bytes(SCALAR)
    expected = [key.exchange(X25519PublicKey.from_public_bytes(point)) for point in split(points)]
    assert split(x25519.multiply(SCALAR, points)) == expected


@pytest.mark.parametrize("count", [0, 1, 20])
def test_the_asker_gets_the_holders_values(count):
    digests = random_digests(count)
    points = read_only(x25519.hash_to_curve(digests))
    r, s = x25519.blinding_pair(bytes([count] * 16))
    asked = read_only(x25519.multiply(s, x25519.multiply(SCALAR, x25519.multiply(r, points))))
    held = x25519.multiply(SCALAR, points)
    for bound_to in (digests, None):
        assert x25519.values(asked, bound_to).shape == (count, 2)
        assert np.array_equal(x25519.values(asked, bound_to), x25519.values(held, bound_to))


def test_blinding_pairs_are_clamped_inverses_and_differ():
    pairs = [[int.from_bytes(half, "little") for half in x25519.blinding_pair(bytes([n] * 16))] for n in range(200)]
    assert all(r * s % x25519.ORDER in (1, x25519.ORDER - 1) for r, s in pairs)
    assert all(scalar % 8 == 0 and scalar.bit_length() == 255 for pair in pairs for scalar in pair)
    assert len({r for r, _ in pairs}) == 200


def test_a_value_depends_on_its_point_and_its_digest():
    digests = random_digests(2)
    points = x25519.hash_to_curve(digests)
    cases = [(points, digests), (points[::-1], digests), (points, None)]
    assert len(np.unique(np.vstack([x25519.values(*case) for case in cases]), axis=0)) == 6


@pytest.mark.parametrize("number", [*LOW_ORDER, P, P + 1, P + 9, 2**255 + 9, 2])
def test_a_low_order_unreduced_or_twist_point_is_refused(number):
    points = x25519.hash_to_curve(random_digests(20))
    points[13] = to_rows([number], 32, "little")
    with pytest.raises(PeerError, match="not a valid X25519 point"):
        x25519.multiply(SCALAR, points)


def test_of_random_values_exactly_those_on_the_twist_are_refused():
    rng = np.random.default_rng(1)
    numbers = [int.from_bytes(rng.bytes(32)) % P for _ in range(100)]
    x25519.multiply(SCALAR, to_rows([u for u in numbers if not is_on_twist(u)], 32, "little"))
    on_twist = list(filter(is_on_twist, numbers))
    assert 30 < len(on_twist) < 70
    for u in on_twist:
        with pytest.raises(PeerError):
            x25519.multiply(SCALAR, to_rows([9, u], 32, "little"))


@pytest.mark.parametrize("shape", [(2, 31), (2, 33), (32,)])
def test_a_point_of_the_wrong_length_is_refused(shape):
    with pytest.raises(PeerError):
        x25519.multiply(SCALAR, np.full(shape, 9, np.uint8))
