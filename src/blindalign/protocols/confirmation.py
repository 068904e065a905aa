"""The last check, which turns a false match into an error instead of a wrong file.

claimant -> checker   a keyed hash of the result
checker -> claimant   yes or no, since a hash sent back could be searched for a key
Through a coordinator, then:
    each guest -> all     a voucher for the claim, which only guests can make
"""

import hmac
import os
from collections.abc import Sequence
from itertools import product

from blindalign.crypto.derive import derive
from blindalign.errors import PeerError
from blindalign.keysets.matches import Overlap, Receipt
from blindalign.protocols.context import Run

_CLAIM_BYTES = 32
_YES, _NO = b"\1", b"\0"


def claim(run: Run, peers: Sequence[str], result: Overlap | int, key: bytes | None = None) -> None:
    """For the party that announced the result. With `key`, only those who hold it can read anything from the claim."""
    receipt = _receipt_of(result)
    # An unsound result makes a claim that nobody accepts. Stopping earlier would tell where a dummy lies.
    _put_to(run, peers, _claim_of(run, receipt, key) if receipt.sound else os.urandom(_CLAIM_BYTES))
    if not receipt.sound:
        raise _disagreement(peers)


def check(run: Run, peer: str, result: Overlap | int, key: bytes | None = None) -> None:
    receipt = _receipt_of(result)
    claimed = run.channel(peer).receive("claim", _CLAIM_BYTES).tobytes()
    agrees = hmac.compare_digest(claimed, _claim_of(run, receipt, key)) and receipt.sound
    run.channel(peer).send("verdict", _YES if agrees else _NO)
    if not agrees:
        raise _disagreement([peer])


def confirm_through_centre(run: Run, claimant: str, result: Overlap | int, key: bytes) -> None:
    """Among a coordinator's guests. Each vouches under their `key`, so that the coordinator cannot say yes for it."""
    if run.me == claimant:
        claim(run, [run.centre], result, key)
    else:
        check(run, run.centre, result, key)
    claimed, channel = _claim_of(run, _receipt_of(result), key), run.channel(run.centre)
    channel.send("voucher", derive(key, "voucher", run.me, claimed))
    for guest in run.guests:
        voucher = channel.receive("voucher", _CLAIM_BYTES).tobytes()
        if not hmac.compare_digest(voucher, derive(key, "voucher", guest, claimed)):
            raise _disagreement([guest])


def relay(run: Run, claimant: str) -> None:
    """The coordinator's side of that."""
    claimed = run.channel(claimant).receive("claim", _CLAIM_BYTES).tobytes()
    _put_to(run, [guest for guest in run.guests if guest != claimant], claimed)
    run.channel(claimant).send("verdict", _YES)
    vouchers = [run.channel(guest).receive("voucher", _CLAIM_BYTES) for guest in run.guests]
    for guest, voucher in product(run.guests, vouchers):
        run.channel(guest).send("voucher", voucher)


def _put_to(run: Run, peers: Sequence[str], claimed: bytes) -> None:
    for peer in peers:
        run.channel(peer).send("claim", claimed)
    for peer in peers:
        if run.channel(peer).receive("verdict", len(_YES)).tobytes() != _YES:
            raise _disagreement([peer])


def _receipt_of(result: Overlap | int) -> Receipt:
    return result.receipt if isinstance(result, Overlap) else Receipt(result, b"")


def _claim_of(run: Run, receipt: Receipt, key: bytes | None) -> bytes:
    return derive(key or run.session.transcript, "confirmation", receipt.count, receipt.hash)


def _disagreement(peers: Sequence[str]) -> PeerError:
    return PeerError(
        f"The result here could not be confirmed with {', '.join(peers)}, so nothing was written. By chance that "
        "happens less than once in 2^40 runs.\nCheck that every party runs an unmodified blindalign, then run again."
    )
