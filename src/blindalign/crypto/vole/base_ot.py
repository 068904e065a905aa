"""Chou and Orlandi's oblivious transfer on Ed25519. The sender gets two keys a transfer, the receiver the one it chose.

sender -> receiver   A = a G
receiver -> sender   B = b G, or b G + A to choose the second key
keys                 H(a B) and H(a (B - A)), of which the receiver knows one: H(b A)
"""

import numpy as np
from nacl import bindings as sodium
from nacl.exceptions import CryptoError

from blindalign.crypto import aes
from blindalign.crypto.derive import derive
from blindalign.crypto.misconduct import Misconduct

POINT_BYTES = 32


def offer(seed: bytes) -> bytes:
    """The sender's point A, for all transfers. `seed` is secret, and serves one set of transfers."""
    return sodium.crypto_scalarmult_ed25519_base_noclamp(_scalars(seed, 1)[0])


def choose(seed: bytes, offered: bytes, choices: np.ndarray) -> bytes:
    """The receiver's point B for each choice of 0 or 1, end to end."""
    if not sodium.crypto_core_ed25519_is_valid_point(offered):
        raise _invalid()
    points = map(sodium.crypto_scalarmult_ed25519_base_noclamp, _scalars(seed, len(choices)))
    # Both candidates are computed, so that the time does not tell the choice.
    pairs = [(point, sodium.crypto_core_ed25519_add(point, offered)) for point in points]
    return b"".join(pair[choice] for pair, choice in zip(pairs, choices.tolist(), strict=True))


def receiver_keys(seed: bytes, context: bytes, offered: bytes, chosen: bytes) -> np.ndarray:
    """The key that the receiver chose in each transfer, as (transfers, 2) words."""
    points = _points(chosen)
    shared = [_multiply(scalar, offered) for scalar in _scalars(seed, len(points))]
    return _keys(context, offered, points, shared)


def sender_keys(seed: bytes, context: bytes, chosen: bytes) -> np.ndarray:
    """Both keys of each transfer, as (transfers, 2 choices, 2) words."""
    scalar, offered, points = _scalars(seed, 1)[0], offer(seed), _points(chosen)
    square = _multiply(scalar, offered)
    first = [_multiply(scalar, point) for point in points]
    second = [sodium.crypto_core_ed25519_sub(point, square) for point in first]
    return np.stack([_keys(context, offered, points, shared) for shared in (first, second)], axis=1)


def _scalars(seed: bytes, count: int) -> list[bytes]:
    wide = aes.stream(seed, 8 * count).reshape(count, 8)
    return [sodium.crypto_core_ed25519_scalar_reduce(words.tobytes()) for words in wide]


def _points(data: bytes) -> list[bytes]:
    return [data[at : at + POINT_BYTES] for at in range(0, len(data), POINT_BYTES)]


def _multiply(scalar: bytes, point: bytes) -> bytes:
    """libsodium refuses a point that is not canonical, has small order or lies outside the prime-order group."""
    try:
        return sodium.crypto_scalarmult_ed25519_noclamp(scalar, point)
    except CryptoError:
        raise _invalid() from None


def _keys(context: bytes, offered: bytes, points: list[bytes], shared: list[bytes]) -> np.ndarray:
    pairs = enumerate(zip(points, shared, strict=True))
    keys = b"".join(derive(secret, "base OT", context, i, offered, point, size=16) for i, (point, secret) in pairs)
    return np.frombuffer(keys, np.uint64).reshape(-1, 2)


def _invalid() -> Misconduct:
    return Misconduct("sent an invalid curve point")
