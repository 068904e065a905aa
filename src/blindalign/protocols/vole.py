"""`vole`, the default: an OPRF that needs only AES, after a few hundred curve operations."""

from blindalign.crypto.vole import key_streams
from blindalign.protocols.context import Matcher, Run
from blindalign.protocols.oprf.vole import Asker, Holder, is_large
from blindalign.protocols.steps.pairwise import Pairwise
from blindalign.protocols.steps.zero_sharing import ZeroSharing
from blindalign.protocols.two_party.vole import VolePairs


def set_up(run: Run, prepared: object) -> Matcher:
    """This party's side of the protocol, once its oblivious transfers are done."""
    if len(run.guests) > 1 and run.options.reveal == "common":
        return ZeroSharing(run, Asker, Holder)
    return Pairwise(run, VolePairs(run))


def backend(run: Run) -> str | None:
    """The extra's name, where this party uses it."""
    return key_streams.fast_name() if is_large(run) else None
