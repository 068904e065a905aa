"""The blind-RSA oblivious PRF: F(x) is a hash of x's RSABSSA-SHA384-PSSZERO-Deterministic signature (RFC 9474).

With m the PSS encoding of x, the asker sends m * r^e, the holder answers (m * r^e)^d = m^d * r, and the asker
multiplies that by 1/r. Numbers are big-endian rows as wide as the modulus. The exponent e is fixed, and never sent.
"""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property

import gmpy2
import numpy as np
from cryptography.hazmat.primitives.asymmetric.rsa import generate_private_key
from gmpy2 import mpz

from blindalign.crypto import aes
from blindalign.crypto.derive import derive
from blindalign.crypto.misconduct import Misconduct
from blindalign.crypto.native import fast, openssl, openssl_rsa
from blindalign.crypto.public_key.elements import (
    append,
    are_below,
    chunks,
    digest_bytes,
    hash_rows,
    join,
    to_numbers,
    to_rows,
)
from blindalign.crypto.public_key.modular import Residues
from blindalign.crypto.sha256 import whole_digests
from blindalign.errors import Error

EXPONENT = 65537
PROOF_ROOTS = 8  # If x -> x^e is no permutation, about one number in e has a root: 8 roots give 2^-128.

_HASH_BYTES = 48
_SPARE_BYTES = 16  # Drawn beyond the modulus's width, so that the remainder is uniform to within 2^-128.
_VALUE_LABEL = b"blindalign v1 rsa value"


@dataclass(frozen=True)
class PublicKey:
    modulus: int = field(repr=False)

    @property
    def width(self) -> int:
        return (self.modulus.bit_length() + 7) // 8

    def to_bytes(self) -> bytes:
        return self.modulus.to_bytes(self.width, "big")


@dataclass(frozen=True)
class PrivateKey:
    """Two primes of equal length."""

    p: int = field(repr=False)
    q: int = field(repr=False)

    @cached_property
    def public(self) -> PublicKey:
        return PublicKey(self.p * self.q)

    @cached_property
    def crt(self) -> tuple[int, int, int, int, int]:
        p, q = self.p, self.q
        return p, q, pow(EXPONENT, -1, p - 1), pow(EXPONENT, -1, q - 1), pow(q, -1, p)

    def to_bytes(self) -> bytes:
        return b"".join(prime.to_bytes(self.public.width // 2, "big") for prime in (self.p, self.q))

    @classmethod
    def from_bytes(cls, data: bytes) -> "PrivateKey":
        half = len(data) // 2
        return cls(int.from_bytes(data[:half], "big"), int.from_bytes(data[half:], "big"))


def backend(bits: int) -> str:
    """The library that exponentiates on this machine."""
    return fast.NAME if _is_fast(bits) else openssl_rsa.NAME if openssl.is_reachable() else "gmpy2"


def generate(bits: int) -> PrivateKey:
    numbers = generate_private_key(EXPONENT, bits).private_numbers()
    return PrivateKey(numbers.p, numbers.q)


def prove(key: PrivateKey, transcript: bytes) -> np.ndarray:
    """Roots which show that x -> x^e permutes the numbers under this modulus, so that r^e hides a message."""
    return _sign(key, _challenges(key.public, transcript))


def accept(modulus: bytes, bits: int, proof: np.ndarray, transcript: bytes) -> PublicKey:
    """The holder's key, once it is known to be safe to blind under."""
    public = PublicKey(int.from_bytes(modulus, "big"))
    if public.modulus.bit_length() != bits or len(modulus) != public.width:
        raise Misconduct(f"sent an RSA key that does not have the agreed {bits} bits")
    # A small factor would make the run stop, or not, depending on the asker's keys.
    if gmpy2.gcd(public.modulus, gmpy2.primorial(EXPONENT)) != 1:
        raise Misconduct("sent an RSA modulus that has a small factor")
    _check_range(public, proof)
    if not np.array_equal(_raise_public(public, proof), _challenges(public, transcript)):
        raise Misconduct("could not prove that its RSA key is safe to blind under")
    return public


def blind(public: PublicKey, digests: np.ndarray, seed: bytes) -> tuple[np.ndarray, np.ndarray]:
    """The questions to send and the unblinders to keep. A seed serves one call only."""
    questions, unblinders = (np.empty((len(digests), public.width), np.uint8) for _ in range(2))
    drawn_width = public.width + _SPARE_BYTES
    for nonce, part in enumerate(chunks(len(digests))):
        encoded = _encode_digests(public, digests[part])
        drawn = aes.stream(seed, len(encoded) * drawn_width // 8, nonce).view(np.uint8).reshape(-1, drawn_width)
        questions[part], unblinders[part] = blind_encoded(public, encoded, drawn)
    return questions, unblinders


def sign_blinded(key: PrivateKey, questions: np.ndarray) -> np.ndarray:
    """The holder's answers to the asker's questions, each checked before it is returned."""
    _check_range(key.public, questions)
    answers = np.empty(questions.shape, np.uint8)
    for part in chunks(len(questions)):
        answers[part] = _sign(key, questions[part])
    return answers


def finish(public: PublicKey, digests: np.ndarray, unblinders: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """The asker's F values, each from a verified signature."""
    if len(answers) != len(digests):
        raise Misconduct("sent the wrong number of RSA signatures")
    _check_range(public, answers)
    values = np.empty((len(digests), 2), np.uint64)
    for part in chunks(len(digests)):
        signatures = unblind(public, _encode_digests(public, digests[part]), unblinders[part], answers[part])
        values[part] = hash_rows(_VALUE_LABEL, signatures)
    return values


def evaluate(key: PrivateKey, digests: np.ndarray) -> np.ndarray:
    """The holder's F values."""
    values = np.empty((len(digests), 2), np.uint64)
    for part in chunks(len(digests)):
        values[part] = hash_rows(_VALUE_LABEL, _sign(key, _encode_digests(key.public, digests[part])))
    return values


def encode(messages: np.ndarray, width: int) -> np.ndarray:
    """EMSA-PSS (RFC 8017, section 9.1.1) of each row of bytes, with SHA-384 and no salt: mask, hash, 0xBC."""
    hashes = whole_digests(384, bytes(8), whole_digests(384, b"", messages))
    mask_width = width - _HASH_BYTES - 1
    counters = [counter.to_bytes(4, "big") for counter in range(-(-mask_width // _HASH_BYTES))]
    masks = np.hstack([whole_digests(384, b"", append(hashes, counter)) for counter in counters])
    encoded = np.hstack([masks[:, :mask_width], append(hashes, b"\xbc")])
    encoded[:, mask_width - 1] ^= 1
    encoded[:, 0] &= 0x7F
    return encoded


def blind_encoded(public: PublicKey, encoded: np.ndarray, factors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """m * r^e and 1/r, for each encoded message m and its factor r."""
    m, r = Residues.of(public.modulus, encoded), Residues.of(public.modulus, factors)
    try:
        inverses = m.times(r).inverses()  # Of m * r, which tests both for a factor of the modulus.
    except ZeroDivisionError:
        # Such a factor would show through the blinding, and drawing again would show that it had been there.
        raise Misconduct("sent an RSA modulus that has a factor that is easy to find") from None
    return m.times_rows(_raise_public(public, r.rows())), inverses.times_rows(encoded)


def unblind(public: PublicKey, encoded: np.ndarray, unblinders: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """The signatures of the encoded messages, verified."""
    signatures = Residues.of(public.modulus, unblinders).times_rows(answers)
    if not np.array_equal(_raise_public(public, signatures), encoded):
        raise Misconduct("sent a wrong RSA signature")
    return signatures


def _encode_digests(public: PublicKey, digests: np.ndarray) -> np.ndarray:
    return encode(digest_bytes(digests), public.width)


def _challenges(public: PublicKey, transcript: bytes) -> np.ndarray:
    drawn_width = public.width + _SPARE_BYTES
    drawn = hashlib.shake_256(derive(transcript, "rsa key proof", public.to_bytes())).digest(PROOF_ROOTS * drawn_width)
    return Residues.of(public.modulus, join([drawn], drawn_width)).rows()


def _check_range(public: PublicKey, rows: np.ndarray) -> None:
    if rows.dtype != np.uint8 or rows.shape[1:] != (public.width,):
        raise Misconduct("sent RSA values of the wrong length")
    if not (rows.any(axis=1).all() and are_below(rows, public.modulus)):
        raise Misconduct("sent an RSA value that is out of range")


def _sign(key: PrivateKey, rows: np.ndarray) -> np.ndarray:
    signatures = _raise_private(key, rows)
    # One faulty half of a CRT signature would give away the key.
    if not np.array_equal(_raise_public(key.public, signatures), rows):
        raise Error(
            "An RSA signature made here failed its own check and was not sent.", "Check this machine's hardware."
        )
    return signatures


def _raise_private(key: PrivateKey, rows: np.ndarray) -> np.ndarray:
    match backend(8 * key.public.width):
        case fast.NAME:
            return fast.rsa_private(key.crt, rows)
        case openssl_rsa.NAME:
            return openssl_rsa.private(key.crt, EXPONENT, rows)
    return _raise_private_by_gmpy2(key, rows)


def _raise_public(public: PublicKey, rows: np.ndarray) -> np.ndarray:
    match backend(8 * public.width):
        case fast.NAME:
            return fast.rsa_public(public.modulus, rows)
        case openssl_rsa.NAME:
            return openssl_rsa.public(public.modulus, EXPONENT, rows)
    return _raise_public_by_gmpy2(public, rows)


def _raise_public_by_gmpy2(public: PublicKey, rows: np.ndarray) -> np.ndarray:
    return to_rows(gmpy2.powmod_base_list(to_numbers(rows), EXPONENT, public.modulus), public.width)


def _raise_private_by_gmpy2(key: PrivateKey, rows: np.ndarray) -> np.ndarray:
    p, q, dp, dq, q_inverse = map(mpz, key.crt)
    numbers = to_numbers(rows)
    with gmpy2.context(allow_release_gil=True):
        halves = [(gmpy2.powmod_sec(number, dp, p), gmpy2.powmod_sec(number, dq, q)) for number in numbers]
    # Adding 2p keeps the difference positive, so that no branch depends on which half is larger.
    return to_rows([mod_q + q * ((mod_p + 2 * p - mod_q) * q_inverse % p) for mod_p, mod_q in halves], key.public.width)


def _is_fast(bits: int) -> bool:
    return fast.usable(f"rsa-{bits}", _fast_agrees)


def _fast_agrees(algorithm: str) -> bool:
    """Compare both paths on a full call and a partial one. They compute the same even if p and q are not prime."""
    bits = int(algorithm.removeprefix("rsa-"))
    half = bits // 2
    p = int.from_bytes(hashlib.shake_256(b"self-test").digest(half // 8), "big") | 7 << half - 3 | 1
    key = PrivateKey(p, p - (1 << half - 3))
    rows = encode(np.arange(fast.AT_ONCE + 1, dtype=np.uint8)[:, None], bits // 8)
    private_agrees = np.array_equal(fast.rsa_private(key.crt, rows), _raise_private_by_gmpy2(key, rows))
    public_agrees = np.array_equal(fast.rsa_public(key.public.modulus, rows), _raise_public_by_gmpy2(key.public, rows))
    return private_agrees and public_agrees
