"""The `train` commands. Those that train across different columns have their own parts in `by_column`."""

from collections.abc import Mapping
from typing import Any

import click

from blindalign.cli import by_column
from blindalign.cli.commands import INVITE, TABLE, TABLES, argument, command, flags
from blindalign.cli.invites import open_centre
from blindalign.cli.summary import closing_lines, column_lines, metric_lines
from blindalign.reports import Report
from blindalign.reports.amounts import counted
from blindalign.storage import Location
from blindalign.training import api, rehearsal
from blindalign.training.models import KINDS

_NEEDS_OUT = {"out": "Say where the model goes with --out M.json."}
_NEEDS_LABEL = {"label": "Name the column to predict with --label COLUMN."}
_GUEST_WORDS = ["train", "join", "YOUR_TABLE", "--label", "YOUR_COLUMN", "--out", "model.json"]


@command(
    flags(api.Coordinator.train),
    flags(api.Coordinator.__init__),
    needs=lambda _: _NEEDS_OUT | {"model": f"Choose the model with --model {'|'.join(KINDS)}."},
    examples=["train coordinate --model scorecard --holdout 0.2 --out model.json --guest north --guest south"],
)
def coordinate(**options: Any) -> str:
    """Lead guests that have the same columns.

    The coordinator holds no table. It chooses the model, and adds up the guests' masked uploads.
    """
    with open_centre(api.Coordinator, options, lambda: _GUEST_WORDS) as centre:
        return _summary(centre.train(**options).report, [options["out"]])


def _join_needs(options: Mapping[str, Any]) -> Mapping[str, str]:
    return _NEEDS_OUT if "key" in options else _NEEDS_OUT | _NEEDS_LABEL


@command(
    TABLE,
    INVITE,
    flags(api.join),
    needs=_join_needs,
    examples=[
        "train join loans.csv --label default --ignore id --category region --out m.json --invite-file north.invite",
        "train join usage.csv --key id --out telco.json --invite-file telco.invite",
    ],
)
def join(**options: Any) -> str:
    """Train as a guest, on this party's table.

    With `train coordinate`, every party has the same columns and gives --label. With `train host`, the two parties
    have different columns about the same people, and give --key.
    """
    result: Any = api.join(**options)
    return by_column.summary(result, options["out"]) if "key" in options else _summary(result.report, [options["out"]])


@command(
    TABLES,
    flags(rehearsal.rehearse),
    needs=lambda _: _NEEDS_LABEL,
    examples=[
        "train rehearse north.csv south.csv --label default --ignore id --model scorecard --holdout 0.2",
        "train rehearse loans.csv usage.csv --key id --label default --out-dir halves",
    ],
)
def rehearse(tables: tuple[str, ...], **options: Any) -> str:
    """Run every party here, to try columns and models.

    The tables have the same columns or, with --key, different ones about the same people. The default model is
    logistic. Without --out or --out-dir, only the figures are shown.
    """
    results: Any = rehearsal.rehearse(tables, **options)
    outs = rehearsal.model_paths(tables, options.get("out_dir"))
    if "key" in options:
        return by_column.rehearsal_summary(results, outs)
    first, *others = (result.report for result in results)
    theirs = [
        line
        for report in others
        if (lines := metric_lines(report) + [note for note in report.notes if note not in first.notes])
        for line in ["", f"{report.party} sees:", *filter(None, lines)]
    ]
    return _summary(first, [options.get("out"), *outs], theirs)


@command(
    argument("model", "M.json"),
    TABLE,
    flags(api.predict),
    needs=lambda _: {"out": "Say where the predictions go with --out FILE."},
    examples=["train predict model.json applicants.csv --out scored.csv"],
)
def predict(**options: Any) -> str:
    """Apply a model to a table, here and without a network."""
    return f"Wrote {counted(len(api.predict(**options)), 'row')} to {Location.of(options['out'])}."


train = click.Group(
    "train",
    [by_column.host, coordinate, join, rehearse, predict],
    help="Train one model together, without sharing rows.",
)


def _summary(report: Report, outs: list[Any], others: list[str] | None = None) -> str:
    """What a party is told after training by row. `others` is what a rehearsal's other parties would be told."""
    rounds, loss = counted(len(report.losses), "round"), f"{report.losses[-1]:.6g}"
    outcome = [f"Done: converged after {rounds}, with a loss of {loss}."]
    if not report.converged:
        outcome = [
            f"Warning: not converged after {rounds}, the limit that --rounds set. The loss is {loss}.",
            "To go on, run again with more --rounds, or with this model as --init.",
        ]
    written = [f"Wrote the model to {Location.of(out)}." for out in outs if out]
    return "\n".join(
        [*outcome, *column_lines(report), *metric_lines(report), *(others or []), "", *written, *closing_lines(report)]
    )
