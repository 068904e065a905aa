"""What the parties settle before a run: the same terms, acceptable sizes, the transcript and the pairwise keys."""

import hashlib
import os
import re
from collections.abc import Mapping
from contextlib import suppress

import msgspec
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from blindalign.errors import InputError, PeerError, spell
from blindalign.net.limits import MOST_KEYS, MOST_PASSES, WIRE_VERSION, printable
from blindalign.net.transport.notices import Ready, Violation

Stated = Mapping[str, Mapping[str, str]]
_MOST_DIFFERENCES_SHOWN = 8


def compare_terms(stated: Stated, coordinator: bool) -> PeerError | None:
    """The differences, if any. The centre comes first; a coordinator has no say in settings that it does not state."""
    centre = next(iter(stated))
    lines = []
    for setting in dict.fromkeys(setting for terms in stated.values() for setting in terms):
        holders: dict[str | None, list[str]] = {}
        for name, terms in stated.items():
            if setting in terms or not (coordinator and name == centre):
                holders.setdefault(terms.get(setting), []).append(name)
        if len(holders) > 1:
            values = (
                f"{'not given' if value is None else printable(value)} at {', '.join(names)}"
                for value, names in holders.items()
            )
            lines.append(f"  {_spell_term(printable(setting))}: {'; '.join(values)}")
    if not lines:
        return None
    heading = "The parties' terms differ, so nothing about any key was sent."
    return PeerError("\n".join([heading, *lines[:_MOST_DIFFERENCES_SHOWN]]), "Agree on each of these, then run again.")


def _spell_term(term: str) -> str:
    """On the wire a term that is an option has its flag's name, whichever interface a party uses."""
    name, space, rest = term.partition(" ")
    return spell(name[2:].replace("-", "_")).removesuffix("=") + space + rest if name.startswith("--") else term


def declare(keys: int | None, offer: Mapping[str, str]) -> tuple[Ready, X25519PrivateKey]:
    """This party's entry in the roster, with a fresh nonce and a fresh key pair."""
    if keys is not None and keys > MOST_KEYS:
        raise InputError(f"This table has {keys:,} keys, and a run takes at most {MOST_KEYS:,}.", "Align it in parts.")
    private = X25519PrivateKey.from_private_bytes(os.urandom(32))
    size = None if keys is None else int(keys)
    return Ready(size, dict(offer), os.urandom(32), private.public_key().public_bytes_raw()), private


def agreed_terms(stated: Stated) -> dict[str, str]:
    """All parties' terms as one, once they have been compared. A coordinator learns those that it does not state."""
    for name, terms in stated.items():
        if not re.fullmatch("[1-9][0-9]{0,2}", terms.get("passes", "1")) or passes_in(terms) > MOST_PASSES:
            raise Violation("an impossible number of passes").error(name)
    return {term: value for terms in stated.values() for term, value in terms.items()}


def passes_in(terms: Mapping[str, str]) -> int:
    """How many keys of each row are compared."""
    return int(terms.get("passes", "1"))


def check_sizes(
    ready: Mapping[str, Ready], me: str, coordinator: bool, most: int | None, passes: int
) -> PeerError | None:
    """The error if another party exceeds `max_peer_keys`. Raises if one hides its size in a run that has sizes."""
    holders = list(ready)[1 if coordinator else 0 :]
    sized = any(ready[name].keys is not None for name in ([me] if me in holders else holders))
    for name, entry in ready.items():
        if name == me:
            continue
        if (entry.keys is not None) != (sized and name in holders):
            raise Violation("a set size that does not fit this kind of run").error(name)
        if most is not None and entry.keys is not None and entry.keys * passes > most:
            size = f"{entry.keys:,} keys" if passes == 1 else f"{entry.keys:,} rows in each of {passes} passes"
            return PeerError(
                f"{name} declares {size}, more than {spell('max_peer_keys', most)} allows. "
                "Nothing about any key was sent.",
                "Ask its operator why, or raise the limit.",
                party=name,
            )
    return None


def transcript_of(stated: Stated, ready: Mapping[str, Ready], coordinator: bool) -> bytes:
    """A hash of all that the parties settled. Every later message and key is tied to it."""
    parties = [(name, stated[name], entry) for name, entry in ready.items()]
    encoded = msgspec.msgpack.encode((WIRE_VERSION, coordinator, parties), order="sorted")
    return hashlib.sha256(b"blindalign transcript v1" + encoded).digest()


def fingerprint_of(transcript: bytes) -> str:
    """160 bits, in groups that can be read aloud."""
    return transcript[:20].hex("-", 2)


def pair_keys_of(ready: Mapping[str, Ready], me: str, private: X25519PrivateKey, transcript: bytes) -> dict[str, bytes]:
    """A guest's key with each other guest. The centre, which saw only public keys, has none."""
    guests = list(ready)[1:]
    if me not in guests:
        return {}
    return {name: _pair_key(private, me, name, ready[name].public_key, transcript) for name in guests if name != me}


def _pair_key(private: X25519PrivateKey, me: str, other: str, public_key: bytes, transcript: bytes) -> bytes:
    # The library refuses a point of low order, which would fix the shared secret.
    with suppress(ValueError):
        shared = private.exchange(X25519PublicKey.from_public_bytes(public_key))
        info = b"blindalign pair key v1" + "/".join(sorted((me, other))).encode()
        return HKDF(SHA256(), 32, salt=transcript, info=info).derive(shared)
    raise Violation("an invalid public key").error(other)
