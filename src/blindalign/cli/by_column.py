"""The command `train host`, and the summary of training across different columns."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from blindalign.alignment.result import overlap
from blindalign.cli.commands import NEEDS_KEY, TABLE, command, flags
from blindalign.cli.invites import open_centre
from blindalign.cli.network import guest_key_words
from blindalign.cli.summary import closing_lines, column_lines, key_lines, metric_lines, pass_lines
from blindalign.errors import flag
from blindalign.storage import Location
from blindalign.training.by_column import api
from blindalign.training.by_column.results import Trained


@command(
    TABLE,
    flags(api.Host.train),
    flags(api.Host.__init__),
    needs=lambda _: NEEDS_KEY | {"out": "Say where this party's half of the model goes with --out M.json."},
    examples=[
        "train host loans.csv --key id --label default --model scorecard --out bank.json --guest telco "
        "--address psi.bank.example:7443"
    ],
)
def host(table: str, **options: Any) -> str:
    """Train with one guest that has other columns.

    The parties align their tables on --key, and fit one model to the common rows. Exactly one of them gives --label,
    and it chooses --model (default: logistic) and --holdout. Each keeps its own half of the model, for `score`.
    """
    with open_centre(api.Host, options, partial(_guest_words, dict(options))) as centre:
        return summary(centre.train(table, **options), options["out"])


def summary(trained: Trained, out: object) -> str:
    """What a party is told once training has succeeded."""
    return "\n".join([*_model_lines(trained), *_written(out), *closing_lines(trained.report)])


def rehearsal_summary(results: Sequence[Trained], outs: Sequence[object]) -> str:
    """The label holder's summary, with the partner's columns and notes too."""
    partner, holder = sorted(results, key=lambda each: each.half.has_label)
    theirs = [
        f"{partner.report.party} has these columns:",
        *column_lines(partner.report)[1:],
        *partner.report.notes,
        "",
    ]
    written = [line for out in outs for line in _written(out)]
    return "\n".join([*_model_lines(holder), *theirs, *written, *closing_lines(holder.report)])


def aligning_words(options: Mapping[str, Any]) -> list[str]:
    """The options of a guest's command that must match the host's for the tables to be aligned."""
    terms = [word for name in ("protocol", "rsa_bits") if name in options for word in (flag(name), str(options[name]))]
    return [*guest_key_words(options), *terms]


def _guest_words(options: Mapping[str, Any]) -> list[str]:
    label = [] if "label" in options else ["--label", "YOUR_LABEL"]
    model = ["--model", options["model"]] if label and "model" in options else []
    holdout = ["--holdout", options["holdout"]] if label and "holdout" in options else []
    return ["train", "join", "YOUR_TABLE", *aligning_words(options), *label, *model, *holdout, "--out", "half.json"]


def _model_lines(trained: Trained) -> list[str]:
    report, part = trained.report, trained.half.part
    passes = f"{part.rounds} pass{'es' * (part.rounds != 1)}"
    outcome = f"converged in {passes}" if part.converged else f"did not converge in {passes}"
    return [
        f"{'Done' if part.converged else 'Warning'}: the {part.model} model {outcome}, with {overlap(report)}.",
        *pass_lines(report),
        *key_lines(report),
        *metric_lines(report),
        *column_lines(report),
        "",
    ]


def _written(out: Any) -> list[str]:
    return [f"Wrote a half of the model to {Location.of(out)}. Use it with `blindalign score`."] if out else []
