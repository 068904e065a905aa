"""One party's whole run of training by column: agree, align, read, fit, evaluate and write its half."""

import warnings
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, Self

import numpy as np

from blindalign.engines.resources import available_memory
from blindalign.errors import InputError, PeerError, spell
from blindalign.keys.spec import key_names
from blindalign.net.session import Party
from blindalign.net.transport.notices import Violation
from blindalign.options import KeyOptions
from blindalign.party.participant import Participant
from blindalign.reports.amounts import counted
from blindalign.tables.source import Source
from blindalign.training.by_column import disclosure, meeting
from blindalign.training.by_column.halves import Half
from blindalign.training.by_column.protocol import guards
from blindalign.training.columns.cells import CellOptions, Cells
from blindalign.training.columns.reading import Selection, choose_columns, read_table
from blindalign.training.evaluation import held_out
from blindalign.training.models import KINDS, Kind, files
from blindalign.training.options import MOST_HOLDOUT

DEFAULT_MODEL, DEFAULT_HOLDOUT = "logistic", 0.2
MOST_ROWS = 2**24


@dataclass(frozen=True)
class Plan:
    """What the party with the label has chosen."""

    kind: Kind
    holdout: float

    @classmethod
    def agreed(cls, ours: Party, theirs: Party) -> Self:
        """From both parties' offers. Each reaches the same plan, or the same error."""
        holders = [party for party in (ours, theirs) if "label" in party.offer]
        if len(holders) != 1:
            raise PeerError(
                f"{'Both parties' if holders else 'Neither party'} gave {spell('label')}.",
                "Exactly one party, the host or the guest, holds the column to predict and names it.",
            )
        (holder,), other = holders, theirs if holders[0] is ours else ours
        chosen = {"model": DEFAULT_MODEL, "holdout": str(DEFAULT_HOLDOUT)} | holder.offer
        for name in ("model", "holdout"):
            if other.offer.get(name, chosen[name]) != chosen[name]:
                raise PeerError(
                    f"{other.name} gave another {spell(name)} than {holder.name}, which has the label and chooses it.",
                    f"Give the same at both parties, or leave it out at {other.name}.",
                )
        with suppress(KeyError, ValueError):
            if 0 <= float(chosen["holdout"]) <= MOST_HOLDOUT:
                return cls(KINDS[chosen["model"]], float(chosen["holdout"]))
        raise Violation("a model or a held-out share that is not known here").error(theirs.name)


def train(party: Participant, table: Any) -> Half:
    if not find_spec("tenseal"):
        raise InputError("Training across different columns needs the extra `train`.", "pip install '.[train]'")
    from blindalign.training.by_column.joint import Joint

    options, report = party.options, party.report
    source = meeting.open_table(party, table, [options["label"]] if "label" in options else [])
    selection = _select(party, source)
    out = party.enter(files.create(options, source.paths)) if "out" in options else None

    def plan() -> Plan:
        ours = next(each for each in party.session.parties if each.name == party.session.me)
        return Plan.agreed(ours, meeting.other_party(party.session))

    offer = {name: str(options[name]) for name in ("model", "holdout") if name in options}
    offer |= {"label": "yes"} if "label" in options else {}
    common = meeting.align(party, source, "training by column", offer, lambda _: plan()).rows
    kind, held = plan().kind, held_out(len(common), plan().holdout)
    report.terms |= {"model": kind.name, "holdout": str(plan().holdout)}
    _require_rows(party, kind, len(common), int((~held).sum()))
    disclosure.of_training(party, kind, "label" in options, bool(held.any()))

    (training, labels), (held_cells, held_labels) = _read(party, source, selection, kind, common[~held], common[held])
    memory = options.get("memory") or available_memory()
    joint = Joint(party.session, kind, training, held_cells, party.progress, report, memory)
    half = joint.follow() if labels is None else joint.lead(labels, held_labels, selection.classes)
    report.notes += disclosure.reading_the_half(half, meeting.other_party(party.session).name)
    if out:
        out.write(half.to_json())
        out.sync()
    party.commit([out] if out else [])
    if not half.part.converged:
        text = f"Training stopped before it converged, after {half.part.rounds} passes."
        warnings.warn(text, RuntimeWarning, stacklevel=1)
    return half


def _select(party: Participant, source: Source) -> Selection:
    """Every column is a feature but the label, the key's and the ignored ones."""
    options, keys = party.options, key_names(KeyOptions.of(party.options))
    label, classes = options.get("label"), options.get("classes")
    if not keys:
        raise InputError(f"Name the column to match on with {spell('key', 'COLUMN')}.")
    if label is not None and source.find(label) in map(source.find, keys):
        raise InputError(f"The {spell('label')} column cannot be part of the key.")
    if classes and (label is None or not KINDS[options.get("model", DEFAULT_MODEL)].has_classes):
        raise InputError(f"{spell('classes')} is for the party that gives {spell('label')}, and a model with classes.")
    ignored = [*keys, *options.get("ignore", ())]
    selection = choose_columns(source, label, ignored, options.get("category", ()), classes, text="category")
    if label is None and not selection.features:
        raise InputError(
            "This table has no column besides its key and the ignored ones, so it adds nothing to a model.",
            f"Give a table with columns to train on or, if this party has the column to predict, {spell('label')}.",
        )
    return selection


def _require_rows(party: Participant, kind: Kind, common: int, training: int) -> None:
    least = guards.least_labels(kind.has_classes, 1) * (2 if kind.has_classes else 1)
    if least <= training <= MOST_ROWS:
        return
    found = f"The parties have {counted(common, 'row')} in common, {training:,} of them for training"
    error = PeerError(
        f"{found}, and a {kind.name} model needs at least {least}.",
        "If you expected more, compare how the keys are written, with `blindalign inspect` at each party.",
    )
    if training > MOST_ROWS:
        error = PeerError(f"{found}, and training by column takes at most {MOST_ROWS:,}.", "Train on a sample.")
    meeting.stop(party.session, error)


def _read(
    party: Participant, source: Source, selection: Selection, kind: Kind, *parts: np.ndarray
) -> list[tuple[Cells, Any]]:
    """For each array of positions in the table, those rows' cells and labels. Other rows are not held."""
    keep = np.zeros(party.report.rows or 0, bool)
    keep[np.concatenate(parts)] = True
    options = party.options
    table = read_table(source, selection, CellOptions.of(options), None, party.progress, options.get("memory"), keep)
    if table.labels is not None and kind.has_classes:
        table.require_two_classes(
            f"Name the two classes with {spell('classes', 'NEGATIVE,POSITIVE')}, or predict a number with "
            f"{spell('model', 'linear')}."
        )
    places = np.cumsum(keep) - 1
    return [
        (table.cells.take(places[part]), None if table.labels is None else table.labels[places[part]]) for part in parts
    ]
