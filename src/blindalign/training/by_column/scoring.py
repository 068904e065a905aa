"""One party's whole run of scoring: align the rows to be scored, and add up the two parts of each common row's score.

    partner -> label holder   its part of the score of each common key, in the common order

The label holder could subtract its own part from any score, so encrypting these would hide nothing.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from blindalign.errors import InputError, PeerError, spell
from blindalign.net.session import Party
from blindalign.net.transport.notices import Violation
from blindalign.party.participant import Participant
from blindalign.tables.source import Source
from blindalign.training.by_column import disclosure, meeting
from blindalign.training.by_column.halves import Half, half_of
from blindalign.training.columns.cells import CellOptions
from blindalign.training.prediction import ScoredFile, read_scores

_SCORED_WITH = pl.Series(["alone", "both"])


def score(party: Participant, given: Any, table: Any) -> tuple[np.ndarray, np.ndarray] | None:
    """At the label holder, each row's prediction or probability, and whether the partner had the row."""
    half, options = half_of(given), party.options
    models = [half.part, half.alone] if half.alone else [half.part]
    wanted = list(dict.fromkeys(column.name for model in models for column in model.encoder.columns))
    source = meeting.open_table(party, table, wanted, repeats=half.has_label)
    if "out" in options and not half.has_label:
        raise InputError(
            "This is the half of the party without the label, which gets no scores.", f"Leave out {spell('out')}."
        )
    out = None
    if "out" in options:
        out = party.enter(ScoredFile(options["out"], source, half.part, options.get("force", False), ["scored_with"]))

    offer = {"run": half.run} | ({"label": "yes"} if half.has_label else {})
    common = meeting.align(party, source, "scoring", offer, lambda other: _require_other_half(half, other))
    disclosure.of_scoring(party, half.has_label)
    party.report.terms |= {"model": half.part.model, "training run": half.run}
    (channel,) = party.session.channels.values()
    cell_options = CellOptions(options.get("null", ()), options.get("decimal"))
    blocks = read_scores(source, models, cell_options, party.progress)

    if not half.has_label:
        # Single precision is ample for a score, and leaves out low bits that could tell the columns apart.
        own = np.concatenate([block.scores[0] for block in blocks])
        channel.send("scores", own[common.rows].astype(np.float32))
        party.commit()
        return None
    ...
