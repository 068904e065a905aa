"""Private products from BFV encryption. This is the only module that calls Microsoft SEAL.

One party holds a vector u and the other a vector v, both of SLOTS integers modulo a prime t. The `Holder` encrypts u
under its own key. The `Multiplier` multiplies by v, adds up as many such products as it likes, and replies with the
sum plus a mask. The holder decrypts that, and the multiplier keeps the mask, so each has a random share of the sum.
This is batched oblivious linear evaluation (de Castro, Juvekar and Vaikuntanathan, 2021).

SEAL never parses another party's bytes. Only coefficients and a seed travel, in a fixed size. The receiver checks
them, and puts them into a frame that its own SEAL wrote.
"""

import math
import os
import sys
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import tenseal.sealapi as seal
import zstandard

from blindalign.errors import InputError

SLOTS = 8192
#: The plain moduli. All are 1 modulo 2 * SLOTS, which gives a plaintext its slots.
WIDE_PRIME = 2**44 - 16383
NARROW_PRIMES = (2147205121, 2147352577)
#: What a `Factor` takes in memory.
FACTOR_BYTES = 3 * 8 * SLOTS

# SEAL keeps the last prime for keys. A fresh ciphertext has the first three, and a reply only the first.
_PRIME_BITS = [60, 60, 60, 38]
_SWITCHED_BITS = 120
_FRESH_DEVIATION = 3.26
_HEADER, _SEED, _CHECKSUM = 16, 64, 4
_NIBBLES = np.arange(0, 60, 4, dtype=np.uint64)

#: SEAL's own objects, in NTT form: the other party's ciphertext, and a plaintext. A factor of zero is None.
Operand = Any
Factor = Any


class Damaged(Exception):
    """Bytes that are not a key or a ciphertext of these parameters."""


def exposure(prime: int, products: int) -> float:
    """A bound on the chance that one reply, the sum of so many products, shows anything of the multiplier's factors.

    A coefficient's noise has a deviation of at most fresh * (t / 2) * sqrt(SLOTS * products). The switch to the last
    modulus rounds it away, unless it carries the coefficient over one of the edges, which lie 2^120 apart.
    """
    return SLOTS * _FRESH_DEVIATION * prime / 2 * math.sqrt(SLOTS * products) / 2**_SWITCHED_BITS


class Holder:
    """A fresh key pair, of which only `public_key` leaves this object."""

    def __init__(self, prime: int) -> None:
        self._scheme, self._saved, self._loaded = _scheme(prime), _Scratch(), _Scratch()
        keys = seal.KeyGenerator(self._scheme.context)
        self._encryptor = seal.Encryptor(self._scheme.context, keys.secret_key())
        self._decryptor = seal.Decryptor(self._scheme.context, keys.secret_key())
        self.public_key = self._scheme.key.to_wire(self._saved.save(_public_key(keys)))

    def encrypt(self, values: np.ndarray) -> bytes:
        """SLOTS integers as a ciphertext of OPERAND_BYTES."""
        seeded = self._encryptor.encrypt_symmetric(self._scheme.encode(values))
        return self._scheme.operand.to_wire(self._saved.save(seeded))

    def decrypt(self, reply: bytes | np.ndarray) -> np.ndarray:
        """The masked sum in each slot, from 0 to t - 1. Raises Damaged."""
        plain = seal.Plaintext()
        self._decryptor.decrypt(self._loaded.load(seal.Ciphertext(), self._scheme, self._scheme.reply, reply), plain)
        return np.array(self._scheme.encoder.decode_uint64(plain), np.int64)


class Multiplier:
    """Works on the ciphertexts of the party whose public key it is given. Raises Damaged."""

    def __init__(self, prime: int, public_key: bytes | np.ndarray) -> None:
        self._scheme, self._saved, self._loaded = _scheme(prime), _Scratch(), _Scratch()
        self._evaluator = self._scheme.evaluator
        key = self._loaded.load(seal.PublicKey(), self._scheme, self._scheme.key, public_key)
        self._encryptor = seal.Encryptor(self._scheme.context, key)

    def operand(self, ciphertext: bytes | np.ndarray) -> Operand:
        operand = self._loaded.load(seal.Ciphertext(), self._scheme, self._scheme.operand, ciphertext)
        self._evaluator.transform_to_ntt_inplace(operand)
        return operand

    def factor(self, values: np.ndarray) -> Factor:
        """SLOTS integers, ready to multiply any number of operands."""
        plain = self._scheme.encode(values)
        if plain.is_zero():
            return None
        self._evaluator.transform_to_ntt_inplace(plain, self._scheme.context.first_parms_id())
        return plain

    def add_product(self, total: Operand | None, operand: Operand, factor: Factor) -> Operand | None:
        """`total` + operand * factor, in place. A sum starts as None."""
        if factor is None:  # SEAL refuses a product with zero.
            return total
        product = seal.Ciphertext()
        with _refusing_transparent():
            self._evaluator.multiply_plain(operand, factor, product)
            if total is not None:
                self._evaluator.add_inplace(total, product)
        return product if total is None else total

    def reply(self, total: Operand | None) -> tuple[bytes, np.ndarray]:
        """A ciphertext of `total` plus a fresh mask, in REPLY_BYTES, and that mask. It uses `total` up.

        Results are right without the next two steps, and the holder can then read the factors. The mask goes in as a
        public-key encryption, or the ciphertext's second half is just the holder's own times the factor. The switch
        rounds off the noise, which is the holder's own times the factor too.
        """
        mask, reply = _uniform(self._scheme.prime), seal.Ciphertext()
        with _refusing_transparent():
            self._encryptor.encrypt(self._scheme.encode(mask), reply)
            if total is not None:
                self._evaluator.transform_from_ntt_inplace(total)
                self._evaluator.add_inplace(reply, total)
            self._evaluator.mod_switch_to_inplace(reply, self._scheme.context.last_parms_id())
        return self._scheme.reply.to_wire(self._saved.save(reply)), mask


@contextmanager
def _refusing_transparent() -> Iterator[None]:
    """SEAL raises where a result would need no key to read, which only a crafted key or ciphertext brings about."""
    try:
        yield
    except RuntimeError:
        raise Damaged from None


def _public_key(keys: Any) -> Any:
    key = seal.PublicKey()
    keys.create_public_key(key)
    return key


def _uniform(prime: int) -> np.ndarray:
    """SLOTS secret numbers below the prime. Those past it are drawn again, since a remainder would be biased."""
    drawn = np.empty(0, np.uint64)
    while len(drawn) < SLOTS:
        words = np.frombuffer(os.urandom(8 * (SLOTS - len(drawn))), np.uint64) >> np.uint64(64 - prime.bit_length())
        drawn = np.concatenate([drawn, words[words < prime]])
    return drawn.astype(np.int64)


def _wire_bytes(polynomials: int, seeded: bool) -> int:
    return polynomials * SLOTS * 60 // 8 + _SEED * seeded + _CHECKSUM


KEY_BYTES, OPERAND_BYTES, REPLY_BYTES = _wire_bytes(8, False), _wire_bytes(3, True), _wire_bytes(2, False)


@dataclass(frozen=True)
class _Frame:
    """SEAL's serial form of one kind of object: `head`, a polynomial for each modulus, `middle`, and maybe a seed.

    On the wire are the coefficients in 60 bits each, the seed, and a CRC-32.
    """

    head: bytes
    moduli: np.ndarray
    middle: bytes

    @classmethod
    def like(cls, saved: bytes, moduli: list[int], seeded: bool) -> "_Frame":
        # A seed comes under a header of its own, and one byte that names its generator.
        end = len(saved) - (_HEADER + 1 + _SEED) * seeded
        head = saved[: end - 8 * SLOTS * len(moduli)]
        return cls(head, np.array(moduli, np.uint64), saved[end:-_SEED] if seeded else b"")

    def to_wire(self, saved: bytes) -> bytes:
        words = np.frombuffer(saved, "<u8", SLOTS * len(self.moduli), len(self.head)).reshape(16, -1)
        # The last sixteenth of the words goes into the spare top nibbles of the others.
        packed = words[:15] | (words[15] >> _NIBBLES[:, None]) << np.uint64(60)
        body = packed.tobytes() + (saved[-_SEED:] if self.middle else b"")
        return body + zlib.crc32(body).to_bytes(_CHECKSUM, "little")

    def from_wire(self, wire: bytes | np.ndarray) -> bytes:
        data = np.frombuffer(wire, np.uint8).data
        body, checksum = data[:-_CHECKSUM], int.from_bytes(data[-_CHECKSUM:], "little")
        if len(data) != _wire_bytes(len(self.moduli), bool(self.middle)) or zlib.crc32(body) != checksum:
            raise Damaged
        packed = np.frombuffer(body, "<u8", SLOTS * len(self.moduli) * 15 // 16).reshape(15, -1)
        words = np.empty((16, packed.shape[1]), "<u8")
        np.bitwise_and(packed, np.uint64(2**60 - 1), out=words[:15])
        np.bitwise_or.reduce(packed >> np.uint64(60) << _NIBBLES[:, None], out=words[15])
        if (words.reshape(-1, SLOTS).max(axis=1) >= self.moduli).any():
            raise Damaged
        return b"".join([self.head, words.data, self.middle, body[packed.nbytes :]])


class _Scheme:
    """What depends on the plain modulus alone. It holds no secret, so runs share it."""

    def __init__(self, prime: int) -> None:
        primes = seal.CoeffModulus.Create(SLOTS, _PRIME_BITS)
        parameters = seal.EncryptionParameters(seal.SCHEME_TYPE.BFV)
        parameters.set_poly_modulus_degree(SLOTS)
        parameters.set_coeff_modulus(primes)
        parameters.set_plain_modulus(seal.Modulus(prime))
        self.prime = prime
        self.context = seal.SEALContext(parameters, True, seal.SEC_LEVEL_TYPE.TC128)
        self.encoder, self.evaluator = seal.BatchEncoder(self.context), seal.Evaluator(self.context)

        keys, file, moduli = seal.KeyGenerator(self.context), _Scratch(), [each.value() for each in primes]
        encryptor, zero, reply = seal.Encryptor(self.context, keys.secret_key()), seal.Plaintext(), seal.Ciphertext()
        encryptor.encrypt_symmetric(zero, reply)
        self.evaluator.mod_switch_to_inplace(reply, self.context.last_parms_id())
        self.key = _Frame.like(file.save(_public_key(keys)), moduli * 2, seeded=False)
        self.operand = _Frame.like(file.save(encryptor.encrypt_symmetric(zero)), moduli[:3], seeded=True)
        self.reply = _Frame.like(file.save(reply), moduli[:1] * 2, seeded=False)

    def encode(self, values: np.ndarray) -> Any:
        plain = seal.Plaintext()
        # NumPy divides by a constant several times as fast as it takes the remainder.
        self.encoder.encode((values - values // self.prime * self.prime).tolist(), plain)
        return plain


_scheme = cache(_Scheme)


@contextmanager
def _writing() -> Iterator[None]:
    """A write that fails is this machine's fault, and must not be taken for a damaged ciphertext."""
    try:
        yield
    except (OSError, RuntimeError):
        raise InputError(
            "Cannot write a temporary file for SEAL.", "Free some space in the temporary folder, or lift `ulimit -f`."
        ) from None


def _unnamed_file() -> int:
    """In memory, unless this Python was built without the call for that, as conda's are."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create("ciphertext")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


class _Scratch:
    """A file for public keys and ciphertexts, since TenSEAL saves and loads by path only. On Linux it has no name."""

    def __init__(self) -> None:
        if sys.platform == "linux":
            descriptor = _unnamed_file()
            weakref.finalize(self, os.close, descriptor)
            self._path = f"/proc/self/fd/{descriptor}"
        else:
            self._folder = tempfile.TemporaryDirectory(prefix="blindalign-")
            self._path = os.path.join(self._folder.name, "ciphertext")
            Path(self._path).touch()
        self._decompressor = zstandard.ZstdDecompressor()

    def save(self, item: Any) -> bytes:
        """The serial form without compression, under which its size would vary."""
        with _writing():
            item.save(self._path)
        with open(self._path, "rb", buffering=0) as file:
            saved = file.read()
        body = self._decompressor.decompressobj().decompress(memoryview(saved)[_HEADER:])
        # The header is five bytes of mark and version, the mode of compression, two spare bytes and the size.
        return b"".join([saved[:5], bytes(3), (_HEADER + len(body)).to_bytes(8, "little"), body])

    def load(self, item: Any, scheme: _Scheme, frame: _Frame, wire: bytes | np.ndarray) -> Any:
        # Not truncated, so that its pages stay. SEAL reads no further than its header says.
        with _writing(), open(self._path, "r+b") as file:
            file.write(frame.from_wire(wire))
        item.load(scheme.context, self._path)
        return item
