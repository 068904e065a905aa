"""Picks the protocol that the terms and this party's role call for."""

from typing import TYPE_CHECKING

from blindalign.errors import PeerError
from blindalign.keysets.matches import Overlap
from blindalign.keysets.shards import KeySet
from blindalign.options import ProtocolOptions
from blindalign.protocols import bloom as coordinated
from blindalign.protocols import pairwise, zero_sharing
from blindalign.protocols.context import Run

if TYPE_CHECKING:
    from blindalign.protocols.prepared.folder import Prepared


def determine(run: Run, keys: KeySet | None, prepared: "Prepared | None" = None) -> Overlap | int:
    """The confirmed overlap, or only its size where that is all that this party may learn. This uses up `keys`."""
    _require_fitting_roster(run)
    leads = run.session.is_centre
    run.progress.phase("matching", unit="values")
    if keys is None:
        return coordinated.coordinate(run)
    if run.options.protocol == "bloom":
        return coordinated.take_part(run, keys)
    if run.options.reveal == "count":
        from blindalign.protocols import count as counting

        return (counting.lead if leads else counting.follow)(run, keys)
    buckets = run.fill(keys)
    if len(run.guests) > 1 and run.options.reveal == "common":
        return (zero_sharing.lead if leads else zero_sharing.follow)(run, buckets)
    return pairwise.lead(run, buckets, prepared) if leads else pairwise.follow(run, buckets)


def backend(options: ProtocolOptions) -> str | None:
    """The library behind the public-key operations, where there is a choice."""
    if options.protocol not in ("rsa", "ecdh"):
        return None
    from blindalign.protocols.oprf import schemes

    return schemes.backend(options)


def _require_fitting_roster(run: Run) -> None:
    """A guest learns only from the roster how many parties there are, and what kind of centre it has."""
    protocol, reveal, several = run.options.protocol, run.options.reveal, len(run.guests) > 1
    if (
        (run.centre not in run.sizes) != (protocol == "bloom")
        or (protocol == "bloom" and not several)
        or (protocol == "ecdh" and reveal == "count" and several)
        or (run.is_prepared and (protocol not in ("rsa", "ecdh") or reveal == "count"))
        or (run.is_prepared and several and reveal == "common")
    ):
        raise PeerError(
            f"{run.centre} leads a run that does not fit the terms. Ask it to run an unmodified blindalign."
        )
