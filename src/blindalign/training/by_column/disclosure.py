"""The report's words on training and scoring by column: the method, who learned what, and how to read a half."""

import numpy as np

from blindalign.errors import spell
from blindalign.party.participant import Participant
from blindalign.reports.amounts import counted
from blindalign.training.by_column.halves import Half
from blindalign.training.by_column.meeting import other_party
from blindalign.training.models import Kind


def of_training(party: Participant, kind: Kind, has_label: bool, evaluates: bool) -> None:
    holder, partner = _roles(party, has_label)
    shared = (
        "Both learned the other's number of columns and bins, the range of the other's part of the score, and the "
        "inner products that steer the fit, which show roughly how rare a class is. No column name, value or weight, "
        "and no row's label, score or error, was sent. Sums add up over runs."
    )
    figures = ", and how the held-out rows' scores are spread" * evaluates
    totals = "its bins' label totals with noise, and " * kind.binned
    _extend(
        party,
        "The model was then fitted under homomorphic encryption, which lets a party compute on the other's numbers "
        "without reading them; only sums over all training rows were opened.",
        {
            holder: f"The common keys, its own half of the model, sums over its own columns{figures}. {shared}",
            partner: f"The common keys, its own half of the model, and {totals}its own columns' sums with the "
            f"errors. {shared} So {partner} can guess a label as well as its own columns predict it, and knows it in a "
            "group that is all of one class. If the model gets only a few rows wrong, the sums can name those rows "
            "and their labels.",
        },
    )


def of_scoring(party: Participant, has_label: bool) -> None:
    holder, partner = _roles(party, has_label)
    _extend(
        party,
        f"For each common row, {partner} then sent its part of the score, as one number.",
        {
            holder: f"The common keys, and for each the part of its score that comes from {partner}. That part is the "
            f"value itself, scaled, if the half of {partner} has one column. With bins or categories, equal parts show "
            "which people have the same ones.",
            partner: f"The common keys, and so which of its people {holder} is scoring. It learned no score.",
        },
    )


def reading_the_half(half: Half, peer: str) -> list[str]:
    """Notes on what this party's weights or points mean, given that the other party has some too."""
    part, notes = half.part, []
    if half.has_label:
        notes = [f"{note} The columns of {peer} add points of their own." for note in part.kind.rules.notes(part)]
    elif part.kind.binned:
        notes = [f"These points add to those of {peer}. More points make the second class less likely."]
    elif not part.kind.has_classes:
        notes = [f"The weights are in standard deviations of the label, whose unit only {peer} knows."]
    if not part.converged:
        notes.append(
            "The fit stopped before it converged. That happens where columns give the label away, or where the two "
            "parties' columns nearly repeat each other."
        )
    return notes


def missing_figures(kind: Kind, labels: np.ndarray, given: list[str]) -> list[str]:
    """Why the held-out rows, which have these labels, gave fewer figures than usual, if they did."""
    from blindalign.training.by_column.protocol import evaluation

    if not len(labels) or "r2" in given or "roc" in given:
        return []
    if kind.has_classes:
        missing = "ROC curve or KS statistic" if given else "AUC"
        needed = (evaluation.LEAST_FOR_CURVE if given else evaluation.LEAST_FOR_AUC) * evaluation.ROWS_FOR_A_HARMONIC
        count = int(min(labels.sum(), len(labels) - labels.sum()))
        why = f"the rarer class has {counted(count, 'held-out row')}, and that needs {needed}"
    else:
        missing, needed, count = "R²", evaluation.LEAST_ROWS_FOR_R2, len(labels) if np.ptp(labels) else 0
        why = f"that needs {needed} held-out rows whose labels vary"
    if count >= needed:
        why = "the partner's part of the score is the same in all but a few held-out rows"
    return [
        f"There is no {missing}: {why}. The figures could otherwise be solved for the partner's part of single rows' "
        f"scores. Raise {spell('holdout')}, or train on more common rows."
    ]


def _roles(party: Participant, has_label: bool) -> tuple[str, str]:
    """The names of the label holder and of its partner."""
    me, other = party.session.me, other_party(party.session).name
    return (me, other) if has_label else (other, me)


def _extend(party: Participant, method: str, learned: dict[str, str]) -> None:
    """Add to what the alignment has put into the report."""
    report = party.report
    report.method = f"{report.method or ''} {method}".strip()
    report.learned = {name: f"{learned[name]} The alignment showed: {told}" for name, told in report.learned.items()}
