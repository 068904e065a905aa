"""What follows a confirmed overlap: whether all parties accept it, and what this party's report says of it."""

import re
from collections.abc import Iterator, Sequence

from blindalign.alignment import mismatch
from blindalign.alignment.passes import Passes
from blindalign.engines import Engine
from blindalign.errors import PeerError, spell
from blindalign.keys.refusals import listed
from blindalign.net.session import Session
from blindalign.options import ProtocolOptions
from blindalign.party.participant import Participant
from blindalign.party.stopping import stopping_together
from blindalign.reports.amounts import counted

_MIN_COMMON = "min-common"
_SHAPES_SHOWN = (
    " As almost no keys matched, it was also shown the shapes, such as 999-9999, that many of the others' keys have."
)
_LISTED_PASSES = 12
#: A key that matches none of so many rows is worth a note.
_MANY_OFFERED = 100


def wishes(protocol: ProtocolOptions) -> dict[str, str]:
    """What this party adds to its entry in the roster. Unlike the terms, it binds the others without their asking."""
    return {_MIN_COMMON: str(protocol.min_common)} if protocol.min_common else {}


def accept(party: Participant, engine: Engine, passes: Passes | None, counts: Sequence[int]) -> None:
    """Record each pass's count, and stop every party if their keys are spelled differently or too few are common."""
    report, session = party.report, party.session
    report.common = common = sum(counts)
    recipe = passes.table.recipe if passes else None
    if len(counts) > 1:
        report.passes = [
            {"columns": recipe.names(recipe.passes[index]) if recipe else [], "common": count}
            | ({"weak": True} if passes and index + 1 in passes.weak else {})
            for index, count in enumerate(counts)
        ]
    shown = mismatch.exchange_shapes(session, engine, passes) if mismatch.is_tiny(session, common) else {}
    for name in report.learned:
        report.learned[name] += _SHAPES_SHOWN * any(any(some) for other, some in shown.items() if other != name)
    with stopping_together(session):
        mismatch.require_alike(shown, common, [recipe.columns[index].name for index in recipe.named] if recipe else [])
        _require_enough(session, common)


def notes_on(engine: Engine, passes: Passes, counts: Sequence[int]) -> Iterator[str]:
    """Sentences on matches that this party may have lost."""
    if weak := passes.weak:
        numbers = listed([str(number) for number in weak[:_LISTED_PASSES]], len(weak)).replace(";", ",")
        yield (
            f"This party sat out {len(weak)} of the {len(counts)} passes ({numbers}): so many of its rows share their "
            "value in those columns that strangers would have been paired."
        )
    recipe = passes.table.recipe
    for number, (one, offered, count) in enumerate(zip(recipe.passes, passes.offered, counts, strict=False), 1):
        if any(counts) and not count and not one.subset and offered >= _MANY_OFFERED:
            yield (
                f"Pass {number} ({' + '.join(recipe.names(one))}) matched nobody, though {offered:,} rows took part. "
                "Another party may spell those columns differently."
            )
    yield from mismatch.unmatched_shapes(engine, passes, sum(counts))


def _require_enough(session: Session, common: int) -> None:
    for party in session.parties:
        wish = party.offer.get(_MIN_COMMON, "0")
        if not re.fullmatch("[0-9]{1,16}", wish):
            cure = "Ask it to run an unmodified blindalign."
            raise PeerError(f"{party.name} asks for a least overlap that is no number.", cure, party=party.name)
        if common < int(wish):
            raise PeerError(
                f"The parties have {counted(common, 'key')} in common, fewer than the {int(wish):,} that {party.name} "
                f"asks for with {spell('min_common')}, so nothing was written.",
                "Check that every party's table is complete and that its key is the right one, then run again.",
            )
