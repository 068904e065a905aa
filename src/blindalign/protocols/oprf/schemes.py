"""`rsa` and `ecdh` behind one face: the holder's secret key, and what an asker needs to question it.

holder -> asker   for `rsa` only, once: the modulus, and a proof that it is safe to blind under
"""

from dataclasses import dataclass, field

import numpy as np

from blindalign.crypto.public_key import rsa, x25519
from blindalign.options import ProtocolOptions
from blindalign.protocols.context import Run, blaming


@dataclass(frozen=True)
class RsaKey:
    private: rsa.PrivateKey

    @property
    def width(self) -> int:
        return self.private.public.width

    def to_bytes(self) -> bytes:
        return self.private.to_bytes()

    def introduce(self, run: Run, asker: str) -> None:
        run.channel(asker).send("modulus", self.private.public.to_bytes())
        run.channel(asker).send("roots", rsa.prove(self.private, run.session.transcript))

    def answer(self, questions: np.ndarray) -> np.ndarray:
        return rsa.sign_blinded(self.private, questions)

    def evaluate(self, digests: np.ndarray) -> np.ndarray:
        return rsa.evaluate(self.private, digests)


@dataclass(frozen=True)
class RsaBlinder:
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
    scalar: bytes = field(repr=False)
    #: Whether F leaves out the digest, so that an asker can compute it without knowing which question was answered.
    anonymous: bool = False
    width = x25519.WIDTH

    def to_bytes(self) -> bytes:
        return self.scalar

    def introduce(self, run: Run, asker: str) -> None:
        """An asker needs to know nothing of this key."""

    def answer(self, questions: np.ndarray) -> np.ndarray:
        return x25519.multiply(self.scalar, questions)

    def evaluate(self, digests: np.ndarray) -> np.ndarray:
        points = x25519.multiply(self.scalar, x25519.hash_to_curve(digests), ours=True)
        return x25519.values(points, None if self.anonymous else digests)


@dataclass(frozen=True)
class CurveBlinder:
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
    if options.protocol == "rsa":
        return RsaKey(rsa.generate(options.rsa_bits))
    return CurveKey(x25519.secret_scalar(seed), anonymous=options.reveal == "count")


def stored_key(protocol: str, data: bytes) -> Key:
    return RsaKey(rsa.PrivateKey.from_bytes(data)) if protocol == "rsa" else CurveKey(data)


def meet(run: Run, holder: str) -> Blinder:
    """The other end of `introduce`."""
    if run.options.protocol == "ecdh":
        return CurveBlinder(*x25519.blinding_pair(run.seed("blinding", holder)))
    channel, bits = run.channel(holder), run.options.rsa_bits
    modulus = channel.receive("modulus", bits // 8).tobytes()
    roots = channel.receive_array("roots", (rsa.PROOF_ROOTS, bits // 8), np.uint8)
    return RsaBlinder(blaming(holder, rsa.accept, modulus, bits, roots, run.session.transcript))


def backend(options: ProtocolOptions) -> str:
    return rsa.backend(options.rsa_bits) if options.protocol == "rsa" else x25519.backend()
