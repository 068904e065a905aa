"""`rsa` and `ecdh` behind one face: the holder's secret key, and what an asker needs to question it.

holder -> asker   for `rsa` only, once: the modulus, and a proof that it is safe to blind under
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from blindalign.crypto.public_key import rsa, x25519
from blindalign.options import ProtocolOptions
from blindalign.protocols.context import Pass, Run, blaming


@dataclass(frozen=True)
class RsaKey:
    """The holder's RSA key. It answers questions, and evaluates F of the holder's own digests."""

    private: rsa.PrivateKey

    @property
    def width(self) -> int:
        return self.private.public.width

    def to_bytes(self) -> bytes:
        return self.private.to_bytes()

    def answer(self, questions: np.ndarray) -> np.ndarray:
        return rsa.sign_blinded(self.private, questions)

    def evaluate(self, digests: np.ndarray) -> np.ndarray:
        return rsa.evaluate(self.private, digests)


@dataclass(frozen=True)
class RsaBlinder:
    """The asker's side: it blinds digests into questions, and finishes the answers into F values."""

    public: rsa.PublicKey

    @property
    def width(self) -> int:
        return self.public.width

    def blind(self, digests: np.ndarray, seed: bytes) -> tuple[np.ndarray, np.ndarray | None]:
        return rsa.blind(self.public, digests, seed)

    def finish(self, digests: np.ndarray, unblinders: np.ndarray, answers: np.ndarray) -> np.ndarray:
        return rsa.finish(self.public, digests, unblinders, answers)


@dataclass(frozen=True)
class CurveKey:
    """As `RsaKey`, for X25519."""

    scalar: bytes = field(repr=False)
    #: Whether F leaves out the digest, so that an asker can compute it without knowing which question was answered.
    anonymous: bool = False
    width = x25519.WIDTH

    def to_bytes(self) -> bytes:
        return self.scalar

    def answer(self, questions: np.ndarray) -> np.ndarray:
        return x25519.multiply(self.scalar, questions)

    def evaluate(self, digests: np.ndarray) -> np.ndarray:
        points = x25519.multiply(self.scalar, x25519.hash_to_curve(digests), ours=True)
        return x25519.values(points, None if self.anonymous else digests)


@dataclass(frozen=True)
class CurveBlinder:
    """As `RsaBlinder`, for X25519."""

    blinding: bytes = field(repr=False)
    unblinding: bytes = field(repr=False)
    width = x25519.WIDTH

    def blind(self, digests: np.ndarray, seed: bytes) -> tuple[np.ndarray, np.ndarray | None]:
        return x25519.multiply(self.blinding, x25519.hash_to_curve(digests), ours=True), None

    def finish(self, digests: np.ndarray | None, unblinders: None, answers: np.ndarray) -> np.ndarray:
        return x25519.values(x25519.multiply(self.unblinding, answers), digests)


Key = RsaKey | CurveKey
Blinder = RsaBlinder | CurveBlinder


def new_key(options: ProtocolOptions, seed: bytes) -> Key:
    """A fresh secret key for the chosen protocol."""
    if options.protocol == "rsa":
        return RsaKey(rsa.generate(options.rsa_bits))
    return CurveKey(x25519.secret_scalar(seed), anonymous=options.reveal == "count")


def stored_key(protocol: str, data: bytes) -> Key:
    """A prepared set's key, from its `to_bytes`."""
    return RsaKey(rsa.PrivateKey.from_bytes(data)) if protocol == "rsa" else CurveKey(data)


def introduce(run: Run, askers: Sequence[str], stored: Key | None = None) -> Callable[[Pass], Key]:
    """The holder's set-up, which gives its key for each pass. An RSA key is slow to make, so one serves them all."""
    if stored is None and run.options.protocol == "ecdh":
        return lambda pass_: new_key(run.options, pass_.seed("key"))
    key = stored or new_key(run.options, run.seed("key"))
    if isinstance(key, RsaKey):
        roots = rsa.prove(key.private, run.public_key("RSA proof", size=32))
        for asker in askers:
            run.channel(asker).send("modulus", key.private.public.to_bytes())
            run.channel(asker).send("roots", roots)
    return lambda _: key


def meet(run: Run, holder: str) -> Callable[[Pass], Blinder]:
    """The asker's set-up, which gives its blinder for each pass."""
    if run.options.protocol == "ecdh":
        return lambda pass_: CurveBlinder(*x25519.blinding_pair(pass_.seed("blinding", holder)))
    channel, bits = run.channel(holder), run.options.rsa_bits
    modulus = channel.receive("modulus", bits // 8).tobytes()
    roots = channel.receive_array("roots", (rsa.PROOF_ROOTS, bits // 8), np.uint8)
    blinder = RsaBlinder(blaming(holder, rsa.accept, modulus, bits, roots, run.public_key("RSA proof", size=32)))
    return lambda _: blinder


def backend(options: ProtocolOptions) -> str:
    """The name of the library that does the arithmetic here."""
    return rsa.backend(options.rsa_bits) if options.protocol == "rsa" else x25519.backend()
