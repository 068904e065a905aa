"""The X25519 oblivious PRF: F(x) is a hash of x and k * H(x).

The asker sends r * H(x), the holder answers k * r * H(x), and the asker multiplies that by s = ±1/r.
A point is its u-coordinate in 32 little-endian bytes, in which a point and its negative look the same.
"""

from itertools import count

import numpy as np

from blindalign.crypto import aes
from blindalign.crypto.misconduct import Misconduct
from blindalign.crypto.native import fast, sodium
from blindalign.crypto.native.foreign import addresses, call_each
from blindalign.crypto.public_key import jacobi
from blindalign.crypto.public_key.elements import append, are_below, chunks, digest_bytes, hash_rows
from blindalign.crypto.public_key.modular import Residues
from blindalign.crypto.sha256 import whole_digests

WIDTH = 32
PRIME = 2**255 - 19
A = 486662  # The curve is v^2 = u^3 + A u^2 + u.
ORDER = 2**252 + 27742317777372353535851937790883648493

# Just short enough for the second hash of `hash_to_field` to take one block.
_HASH_LABEL = b"blindalign-V1-curve25519_XMD:SHA-512_ELL2_NU_"
_INVALID = "sent a value that is not a valid X25519 point"


def backend() -> str:
    """The library that multiplies on this machine."""
    return fast.NAME if _is_fast() else "libsodium"


def secret_scalar(seed: bytes) -> bytes:
    """The holder's key k."""
    return _clamped(seed, 0).to_bytes(WIDTH, "little")


def blinding_pair(seed: bytes) -> tuple[bytes, bytes]:
    """Scalars r and s with r * s = ±1 modulo the group's order. Both are clamped, as X25519 would clamp them anyway."""
    for attempt in count(1):
        r = _clamped(seed, attempt)
        eighth = pow(8 * r, -1, ORDER)
        s = 8 * max(eighth, ORDER - eighth)
        if s >> 254 == 1:
            break
    return r.to_bytes(WIDTH, "little"), s.to_bytes(WIDTH, "little")


def hash_to_curve(digests: np.ndarray) -> np.ndarray:
    """RFC 9380's encode_to_curve, but for clearing the cofactor: any clamped scalar does that."""
    points = np.empty((len(digests), WIDTH), np.uint8)
    for part in chunks(len(digests)):
        points[part] = map_to_curve(hash_to_field(digest_bytes(digests[part]), _HASH_LABEL))
    return points


def hash_to_field(messages: np.ndarray, label: bytes) -> Residues:
    """RFC 9380, section 5: one element for each row of bytes, from 48 bytes of expand_message_xmd with SHA-512."""
    label += bytes([len(label)])
    first = whole_digests(512, bytes(128), append(messages, b"\x00\x30\x00" + label))
    return Residues.of(PRIME, whole_digests(512, b"", append(first, b"\x01" + label))[:, :48])


def map_to_curve(t: Residues) -> np.ndarray:
    """Elligator 2 (RFC 9380, section 6.7.1): of u = -A / (1 + 2 t^2) and -A - u, exactly one is on the curve."""
    # No denominator is zero, since -1/2 is not a square.
    u = t.times(t).times(2, plus=1).inverses().times(-A)
    first, second = u.rows("little"), u.times(-1, plus=-A).rows("little")
    return second ^ (first ^ second) * _is_on_curve(u)[:, None]


def multiply(scalar: bytes, points: np.ndarray, *, ours: bool = False) -> np.ndarray:
    """Each point times the scalar. `ours` skips validation, for points straight from `hash_to_curve`."""
    if len(scalar) != WIDTH:
        raise ValueError("An X25519 scalar has 32 bytes.")
    if points.dtype != np.uint8 or points.shape[1:] != (WIDTH,) or not (ours or _are_on_curve(points)):
        raise Misconduct(_INVALID)
    products = fast.x25519(scalar, points) if _is_fast() else _multiply_portably(scalar, points)
    if not products.view(np.uint64).any(axis=1).all():  # Only a point of low order gives zero.
        raise Misconduct(_INVALID)
    return products


def values(points: np.ndarray, digests: np.ndarray | None) -> np.ndarray:
    """F from k * H(x) and x, or from the point alone where the asker must not know which x it belongs to."""
    if digests is None:
        return hash_rows(b"blindalign v1 ecdh count", points)
    return hash_rows(b"blindalign v1 ecdh value", np.hstack([digest_bytes(digests), points]))


def _clamped(seed: bytes, nonce: int) -> int:
    drawn = int.from_bytes(aes.stream(seed, WIDTH // 8, nonce).tobytes(), "little")
    return 1 << 254 | drawn % (1 << 254) & ~7


def _is_on_curve(u: Residues) -> np.ndarray:
    return jacobi.symbols(u.times(u.times(A, plus=u.times(u, plus=1)))) >= 0


def _are_on_curve(points: np.ndarray) -> bool:
    """Whether every point is reduced, and none lies on the twist."""
    parts = (points[part, ::-1] for part in chunks(len(points)))
    return all(are_below(part, PRIME) and _is_on_curve(Residues.of(PRIME, part)).all() for part in parts)


def _multiply_portably(scalar: bytes, points: np.ndarray) -> np.ndarray:
    """libsodium's crypto_scalarmult. A refused point gives zeros."""
    function = sodium.address_of("crypto_scalarmult")
    points, secret = np.ascontiguousarray(points), np.frombuffer(scalar, np.uint8)
    products = np.zeros(points.shape, np.uint8)
    statuses = call_each(function, len(points), addresses(products), secret.ctypes.data, addresses(points))
    products[statuses != 0] = 0
    return products


def _is_fast() -> bool:
    return fast.usable("x25519", _fast_agrees)


def _fast_agrees(_algorithm: str) -> bool:
    """Compare both paths on a full call and a partial one. The first two points have low order."""
    scalar = secret_scalar(bytes(16))
    points = np.zeros((fast.AT_ONCE + 3, WIDTH), np.uint8)
    points[:, 0] = np.arange(len(points))
    return np.array_equal(fast.x25519(scalar, points), _multiply_portably(scalar, points))
