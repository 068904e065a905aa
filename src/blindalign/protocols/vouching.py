"""Guests make sure that the centre gave all of them the same result.

    guest -> centre   for each other guest, a MAC of its result under the key that the two share
    centre -> guest   the MACs that are meant for it
The centre holds none of those keys, so it can neither forge a MAC nor search one for the result.
"""

import hmac

from blindalign.crypto.derive import derive
from blindalign.errors import PeerError
from blindalign.net.session import Session

_VOUCHER_BYTES = 32


def vouch(session: Session, subject: str, digest: bytes) -> None:
    """Raise PeerError at a guest unless every other guest has the same `digest`.

    Every party calls this at the same step, before it writes anything. The centre only relays, and its `digest` is not
    used. `subject` names what was hashed, such as "result" or "model", and serves once in a session.
    """
    if len(session.guests) < 2:
        return
    if session.is_centre:
        _relay(session)
        return
    me, channel = session.me, session.channels[session.centre]
    keys = {guest: session.pair_keys[guest] for guest in session.guests if guest != me}
    # A voucher names its maker, or the centre could hand a guest its own back.
    channel.send("vouchers", b"".join(derive(key, "voucher", subject, me, digest) for key in keys.values()))
    received = channel.receive("vouchers", len(keys) * _VOUCHER_BYTES).reshape(-1, _VOUCHER_BYTES)
    for (guest, key), voucher in zip(keys.items(), received, strict=True):
        if not hmac.compare_digest(voucher.tobytes(), derive(key, "voucher", subject, guest, digest)):
            raise PeerError(
                f"The {subject} from {session.centre} could not be confirmed with {guest}, so nothing was written.",
                f"Check that {session.centre} and {guest} run an unmodified blindalign, then run again.",
                party=session.centre,
            )


def _relay(session: Session) -> None:
    inboxes: dict[str, list[bytes]] = {guest: [] for guest in session.guests}
    for maker in session.guests:
        others = [guest for guest in session.guests if guest != maker]
        vouchers = session.channels[maker].receive("vouchers", len(others) * _VOUCHER_BYTES)
        for guest, voucher in zip(others, vouchers.reshape(-1, _VOUCHER_BYTES), strict=True):
            inboxes[guest].append(voucher.tobytes())
    for guest, inbox in inboxes.items():
        session.channels[guest].send("vouchers", b"".join(inbox))
