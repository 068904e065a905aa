"""The `train` commands: coordinate, join and predict."""

from pathlib import Path
from typing import Any

import click

from blindalign.cli.commands import INVITE, TABLE, argument, command, flags
from blindalign.cli.invites import open_centre
from blindalign.reports import Report
from blindalign.reports.amounts import counted, duration, size
from blindalign.training import api

_NEEDS_OUT = {"out": "Say where the model goes with --out M.json."}
_GUEST_WORDS = ["train", "join", "YOUR_TABLE", "--label", "YOUR_COLUMN", "--out", "model.json"]


@command(
    flags(api.Coordinator.train),
    flags(api.Coordinator.__init__),
    needs=lambda _: _NEEDS_OUT | {"model": "Choose the model with --model logistic or --model linear."},
    examples=["train coordinate --model logistic --out model.json --guest north --guest south"],
)
def coordinate(**options: Any) -> str:
    """Choose the model, and add up the guests' masked uploads."""
    with open_centre(api.Coordinator, options, lambda: _GUEST_WORDS) as centre:
        return _summary(centre.train(**options).report, options["out"])


@command(
    TABLE,
    INVITE,
    flags(api.join),
    needs=lambda _: _NEEDS_OUT | {"label": "Name a column with --label COLUMN."},
    examples=["train join loans.csv --label default --ignore id --out model.json --invite-file north.invite"],
)
def join(**options: Any) -> str:
    """Train the coordinator's model on this party's rows. Every party needs the same columns."""
    return _summary(api.join(**options).report, options["out"])


@command(
    argument("model", "M.json"),
    TABLE,
    flags(api.predict),
    needs=lambda _: {"out": "Say where the predictions go with --out FILE."},
    examples=["train predict model.json applicants.csv --out scored.csv"],
)
def predict(**options: Any) -> str:
    """Apply a model to a table, here and without a network."""
    return f"Wrote {counted(len(api.predict(**options)), 'row')} to {options['out']}."


train = click.Group("train", [coordinate, join, predict], help="Train one model together, without sharing rows.")


def _summary(report: Report, out: Path) -> str:
    rounds, loss = counted(len(report.losses), "round"), f"{report.losses[-1]:.6g}"
    outcome = f"Done: converged after {rounds}, with a loss of {loss}."
    if not report.converged:
        outcome = (
            f"Warning: not converged after {rounds}, the limit that --rounds set. The loss is {loss}.\n"
            "To go on, run again with more --rounds, or with this model as --init."
        )
    traffic = f"sent {size(report.bytes_sent)}, received {size(report.bytes_received)}"
    return f"{outcome}\nWrote the model to {out}.\nTraining took {duration(report.seconds)}; {traffic}."
