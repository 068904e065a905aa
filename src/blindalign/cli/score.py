"""The `score` commands: host, join and rehearse."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import click

from blindalign.alignment.result import overlap
from blindalign.cli.by_column import aligning_words
from blindalign.cli.commands import INVITE, NEEDS_KEY, TABLE, argument, command, flags
from blindalign.cli.invites import open_centre
from blindalign.cli.summary import closing_lines, key_lines, pass_lines
from blindalign.errors import InputError
from blindalign.reports.amounts import counted
from blindalign.reports.files import Recording
from blindalign.storage import Location
from blindalign.training.by_column import api, rehearsal
from blindalign.training.by_column.results import Scores

_HALF = argument("half", "M.json")
_NEEDS_OUT = {"out": "Say where the scored rows go with --out FILE."}


@command(
    _HALF,
    TABLE,
    flags(api.Host.score),
    flags(api.Host.__init__),
    needs=lambda _: NEEDS_KEY,
    examples=[
        "score host bank.json applicants.csv --key id --out scored.csv --guest telco --address psi.bank.example:7443"
    ],
)
def host(half: str, table: str, **options: Any) -> str:
    """Score with this party's half of a model, as the host.

    The party that had the label gives --out, and gets all of its rows back with their predictions.
    """
    _require_out(half, table, options)
    with open_centre(api.Host, options, partial(_guest_words, dict(options))) as centre:
        return _summary(centre.score(half, table, **options), options.get("out"))


@command(
    _HALF,
    TABLE,
    INVITE,
    flags(api.score),
    needs=lambda _: NEEDS_KEY,
    examples=["score join telco.json usage.csv --key id --invite-file telco.invite"],
)
def join(half: str, table: str, **options: Any) -> str:
    """Score with this party's half of a model, as the guest.

    The party that had the label gives --out, and gets all of its rows back with their predictions.
    """
    _require_out(half, table, options)
    return _summary(api.score(half=half, table=table, **options), options.get("out"))


@command(
    _HALF,
    TABLE,
    argument("other_half", "M.json"),
    argument("other_table", "TABLE"),
    flags(rehearsal.rehearse_scoring),
    needs=lambda _: NEEDS_KEY | _NEEDS_OUT,
    examples=["score rehearse bank.json applicants.csv telco.json usage.csv --key id --out scored.csv"],
)
def rehearse(half: str, table: str, other_half: str, other_table: str, **options: Any) -> str:
    """Run both parties here, each with its half and its table."""
    return _summary(rehearsal.rehearse_scoring([half, other_half], [table, other_table], **options), options["out"])


score = click.Group("score", [host, join, rehearse], help="Score new rows with a model trained across columns.")


def _require_out(half: str, table: str, options: Mapping[str, Any]) -> None:
    from blindalign.training.by_column.halves import Half

    with Recording(options, options["progress"], [half, table], only_failure=True):
        if "out" not in options and Half.load(half).has_label:
            raise InputError(_NEEDS_OUT["out"])


def _guest_words(options: Mapping[str, Any]) -> list[str]:
    out = [] if "out" in options else ["--out", "scored.csv"]
    return ["score", "join", "YOUR_HALF.json", "YOUR_TABLE", *aligning_words(options), *out]


def _summary(scores: Scores, out: Any) -> str:
    report = scores.report
    outcome = "Sent this party's part of the score for each of them."
    if scores.both is not None:
        both = int(scores.both.sum())
        outcome = (
            f"Wrote {counted(len(scores.both), 'row')} to {Location.of(out)}: {both:,} scored with both parties' "
            f"columns, and {len(scores.both) - both:,} with this party's alone."
        )
    lines = [f"Done: {overlap(report)}.", *pass_lines(report), outcome, *key_lines(report), *closing_lines(report)]
    return "\n".join(lines)
