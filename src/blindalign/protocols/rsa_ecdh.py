"""`rsa` and `ecdh`: the asker blinds its digests, and the holder applies its secret key to them."""

from blindalign.protocols.context import Matcher, Run
from blindalign.protocols.oprf import schemes
from blindalign.protocols.oprf.blind import Asker, Holder
from blindalign.protocols.prepared.folder import Prepared
from blindalign.protocols.steps.pairwise import Pairwise
from blindalign.protocols.steps.zero_sharing import ZeroSharing
from blindalign.protocols.two_party.count import Counting
from blindalign.protocols.two_party.rsa_ecdh import Guest, Host


def set_up(run: Run, prepared: Prepared | None) -> Matcher:
    """This party's side of the protocol, once any RSA key has been made and checked."""
    if run.options.reveal == "count":
        return Counting(run)
    if len(run.guests) > 1 and run.options.reveal == "common":
        return ZeroSharing(run, Asker, Holder)
    return Pairwise(run, Host(run, prepared) if run.me == run.centre else Guest(run))


def backend(run: Run) -> str:
    """The library that does this party's arithmetic."""
    return schemes.backend(run.options)
