"""The last check, which turns a false match into an error instead of a wrong file.

    claimant -> checker   a keyed hash of the result
    checker -> claimant   yes or no, since a hash sent back could be searched for a key
The claimant is whoever announced the matches, so that nobody sends a hash of keys that another party picked.
"""

import hashlib
import hmac
import os
from collections.abc import Sequence

from blindalign.crypto.derive import derive
from blindalign.errors import PeerError
from blindalign.keysets.matches import Receipt
from blindalign.protocols.context import Run

_CLAIM_BYTES = 32
_YES, _NO = b"\1", b"\0"


def combined(receipts: Sequence[Receipt]) -> Receipt:
    """One receipt for several in this order. Its hash covers each one's count too."""
    listed = b"".join(receipt.count.to_bytes(8, "big") + receipt.hash for receipt in receipts)
    count, sound = sum(receipt.count for receipt in receipts), all(receipt.sound for receipt in receipts)
    return Receipt(count, hashlib.sha256(listed).digest(), sound)


def claim(run: Run, peers: Sequence[str], receipt: Receipt, key: bytes | None = None) -> None:
    """Put a result to the peers. With `key`, only those who hold it can read anything from the claim."""
    # An unsound result makes a claim that nobody accepts. Stopping earlier would tell where a dummy lies.
    _put_to(run, peers, _claim_of(run, receipt, key) if receipt.sound else os.urandom(_CLAIM_BYTES))
    if not receipt.sound:
        raise _disagreement(peers)


def check(run: Run, peer: str, receipt: Receipt, key: bytes | None = None) -> None:
    """Answer the peer's claim, and raise PeerError unless the answer is yes."""
    claimed = run.channel(peer).receive("claim", _CLAIM_BYTES).tobytes()
    agrees = hmac.compare_digest(claimed, _claim_of(run, receipt, key)) and receipt.sound
    run.channel(peer).send("verdict", _YES if agrees else _NO)
    if not agrees:
        raise _disagreement([peer])


def settle_with_centre(run: Run, receipt: Receipt) -> None:
    """Confirm a result that the host announced to every guest."""
    if run.me == run.centre:
        claim(run, run.guests, receipt)
    else:
        check(run, run.centre, receipt)


def relay(run: Run, claimant: str) -> None:
    """As the coordinator, pass one guest's claim to the others, and their verdict back."""
    claimed = run.channel(claimant).receive("claim", _CLAIM_BYTES).tobytes()
    _put_to(run, [guest for guest in run.guests if guest != claimant], claimed)
    run.channel(claimant).send("verdict", _YES)


def _put_to(run: Run, peers: Sequence[str], claimed: bytes) -> None:
    for peer in peers:
        run.channel(peer).send("claim", claimed)
    for peer in peers:
        if run.channel(peer).receive("verdict", len(_YES)).tobytes() != _YES:
            raise _disagreement([peer])


def _claim_of(run: Run, receipt: Receipt, key: bytes | None) -> bytes:
    return derive(key or run.public_key("confirmation"), "confirmation", receipt.count, receipt.hash)


def _disagreement(peers: Sequence[str]) -> PeerError:
    return PeerError(
        f"The result here could not be confirmed with {', '.join(peers)}, so nothing was written. By chance that "
        "happens less than once in 2^40 runs.",
        "Check that every party runs an unmodified blindalign, then run again.",
        party=peers[0] if len(peers) == 1 else None,
    )
