"""What training and scoring by column share: two parties alone, who align first and stop together."""

from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from blindalign.alignment import pipeline
from blindalign.alignment.rows.deliver import Positions
from blindalign.errors import Error, InputError, PeerError, spell
from blindalign.net.session import Party, Session
from blindalign.party.participant import Participant
from blindalign.party.stopping import stopping_together
from blindalign.tables.source import Source

_ONLY_TWO = "Training and scoring across different columns take exactly two parties"


def open_table(party: Participant, table: Any, wanted: list[str], *, repeats: bool = False) -> Source:
    """Make the quick checks of a table that has the key and the `wanted` columns. With `repeats` a key may repeat."""
    if party.guests is not None and len(party.guests) != 1:
        raise InputError(f"{_ONLY_TWO}, and this host admits {len(party.guests)} guests.", "Admit one.")
    if party.options.get("duplicates") == "keep" and not repeats:
        raise InputError(
            f"{spell('duplicates', 'keep')} cannot be used here, since each common key must stand for one row.",
            f"Choose {spell('duplicates', 'first')}, {spell('duplicates', 'last')} or {spell('duplicates', 'drop')}.",
        )
    # Its keys and its numbers are read in separate passes, and paired by position.
    return pipeline.open_keyed(party, table, wanted).repeatable()


def align(
    party: Participant, source: Source, job: str, offer: Mapping[str, str], agree: Callable[[Party], object]
) -> Positions:
    """Find the common rows. Before any key is used, `agree` sees the other party's offer, and may raise."""

    def on_meeting() -> None:
        with stopping_together(party.session):
            if len(party.session.parties) != 2:
                raise PeerError(f"{_ONLY_TWO}.", "Ask the host to admit one guest.")
            agree(other_party(party.session))

    return pipeline.align_first(party, source, {"job": job}, offer, on_meeting)


def other_party(session: Session) -> Party:
    return next(party for party in session.parties if party.name != session.me)


def stop(session: Session, error: Error) -> NoReturn:
    """Raise `error`, at a step where the other party raises one too."""
    with stopping_together(session):
        raise error
