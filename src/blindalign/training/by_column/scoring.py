"""One party's whole run of scoring: align the rows to be scored, and add up the two parts of each common row's score.

    partner -> label holder   its part of the score of each common key, in the common order

The label holder could subtract its own part from any score, so encrypting these would hide nothing.
"""

from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from blindalign.alignment.rows.deliver import Positions
from blindalign.errors import InputError, PeerError, spell
from blindalign.net.session import Party
from blindalign.net.transport.notices import Violation
from blindalign.party.participant import Participant
from blindalign.storage import Location
from blindalign.tables.rows import Rows
from blindalign.tables.source import Source
from blindalign.training.by_column import disclosure, meeting
from blindalign.training.by_column.halves import Half, half_of
from blindalign.training.columns.cells import CellOptions
from blindalign.training.models import files
from blindalign.training.prediction import Scored, ScoredFile, needing_columns, read_scores, unseen_note

_SCORED_WITH = pl.Series(["alone", "both"])
# While the partner scores its table, the label holder scores this many blocks of its own, of about 4 MB each.
_MOST_BLOCKS_AHEAD, _MEMORY_FOR_A_BLOCK = 64, 32 * 2**20


def score(party: Participant, given: Any, table: Any) -> tuple[np.ndarray, np.ndarray] | None:
    """At the label holder, each row's prediction or probability, and whether the partner had the row."""
    half, options = half_of(given, party), party.options
    models = [half.part, half.alone] if half.alone else [half.part]
    with needing_columns(models) as wanted:
        source = meeting.open_table(party, table, wanted, repeats=half.has_label)
    out = _scored_file(party, half, source, given) if "out" in options else None

    offer = {"run": half.run} | ({"label": "yes"} if half.has_label else {})
    common = meeting.align(party, source, "scoring", offer, lambda other: _require_other_half(half, other))
    disclosure.of_scoring(party, half.has_label)
    party.report.terms |= {"model": half.part.model, "training run": half.run}
    blocks = _noting_unseen(party, read_scores(source, models, CellOptions.of(options), party.progress))
    result = None
    if half.has_label:
        result = _add_parts(party, half, common, blocks, out)
    else:
        _send_part(party, common, blocks)
    party.commit([out.pending] if out else [])
    return result


def _scored_file(party: Participant, half: Half, source: Source, given: Any) -> ScoredFile:
    if not half.has_label:
        raise InputError(
            "This is the half of the party without the label, which gets no scores.", f"Leave out {spell('out')}."
        )
    out, force = Location.of(party.options["out"]), party.options.get("force", False)
    files.refuse_inputs(out, [*source.paths, given])
    return party.enter(ScoredFile(out, source, half.part, force, ["scored_with"], party.hashed))


def _require_other_half(half: Half, other: Party) -> None:
    cure = "Each party needs its own half from the same run of `blindalign train`. No key was used."
    if other.offer.get("run") != half.run:
        raise PeerError(f"The half of {other.name} comes from another training run than this party's.", cure)
    if ("label" in other.offer) == half.has_label:
        raise PeerError(f"{other.name} gave the same half of the model as this party.", cure)


def _send_part(party: Participant, common: Positions, blocks: Iterator[Scored]) -> None:
    # Single precision is ample for a score, and leaves out the low bits that could tell the columns apart.
    largest = np.finfo(np.float32).max
    own = np.concatenate([np.clip(block.scores[0], -largest, largest).astype(np.float32) for block in blocks])
    (channel,) = party.session.channels.values()
    channel.send("scores", own[common.rows])


def _add_parts(
    party: Participant, half: Half, common: Positions, blocks: Iterator[Scored], out: ScoredFile | None
) -> tuple[np.ndarray, np.ndarray]:
    memory = party.options.get("memory")
    ahead = deque(
        islice(blocks, min(_MOST_BLOCKS_AHEAD, memory // _MEMORY_FOR_A_BLOCK) if memory else _MOST_BLOCKS_AHEAD)
    )
    (channel,) = party.session.channels.values()
    keys = len(common.rows) if common.sample_index is None else int(common.sample_index.max(initial=-1)) + 1
    received = channel.receive_array("scores", keys, np.float32)
    if not np.isfinite(received).all():
        raise Violation("a score that is not finite").error(channel.peer)
    scores, both = np.zeros(party.report.rows or 0), np.zeros(party.report.rows or 0, bool)
    scores[common.rows] = received if common.sample_index is None else received[common.sample_index]
    assert half.partner_factor is not None
    scores *= half.partner_factor
    both[common.rows] = True

    def completed() -> Iterator[tuple[Rows, np.ndarray, list[pl.Series]]]:
        start = 0
        while block := ahead.popleft() if ahead else next(blocks, None):
            rows, (own, alone) = slice(start, start := start + len(block.rows)), block.scores
            scores[rows] = np.where(both[rows], scores[rows] + own, alone)
            yield block.rows, scores[rows], [_SCORED_WITH.gather(both[rows].astype(np.uint32))]

    if out:
        out.write(completed())
    else:
        deque(completed(), 0)
    return half.part.kind.rules.predict(scores), both


def _noting_unseen(party: Participant, blocks: Iterator[Scored]) -> Iterator[Scored]:
    unseen = 0
    for block in blocks:
        party.session.check()
        unseen += block.unseen
        yield block
    party.report.notes += [unseen_note(unseen)] if unseen else []
