"""The `train` commands: coordinate, join and predict. Each imports `training`, and so NumPy, only when it runs."""

from pathlib import Path
from typing import Any

import click

from blindalign.cli import options as groups
from blindalign.cli.commands import argument, command, option
from blindalign.cli.display import Display, say
from blindalign.cli.invites import hand_out, read_invite
from blindalign.cli.process import limit_libraries
from blindalign.errors import InputError
from blindalign.reports import Report
from blindalign.reports.amounts import counted, duration, size
from blindalign.settings import check_options

_OUT = option("Output", "out", "M.json", "Where the model goes.") + groups.FORCE + groups.REPORT
_GUEST_WORDS = ["train", "join", "YOUR_TABLE", "--label", "YOUR_COLUMN", "--out", "model.json"]


@command(
    option("Model", "model", "logistic|linear", "The model to fit."),
    option("Model", "init", "M.json", "A base model to start from."),
    option("Model", "rounds", "N", "The most rounds to run. Default: 1000."),
    _OUT,
    groups.HOSTING,
    groups.NETWORK,
    option("Resources", "threads", "N", "The most cores to use. A coordinator needs one."),
    examples=["train coordinate --model logistic --out model.json --guest north --guest south"],
)
def coordinate(**options: Any) -> None:
    """Choose the model, and add up the guests' masked uploads."""
    limit_libraries(options["threads"])
    from blindalign.training import api as roles
    from blindalign.training import choices
    from blindalign.training.by_row.parties import Run

    model, init, rounds = (options.pop(name) for name in ("model", "init", "rounds"))
    with Display() as display, choices.recorded(options, display, init) as report:
        checked = _check(options, display)
        with roles.leading(model, init, rounds, checked) as choice, roles.listen(checked, display) as listener:
            if "standing" in checked and "invite_dir" not in checked:
                display.note(f"Serving standing invites at {listener.address} for {', '.join(listener.invites)}.")
            else:
                hand_out(listener, display, _GUEST_WORDS, checked.get("invite_dir"))
            Run(listener, display, report).lead_regression(*choice)
    say(_summary(report, checked["out"]))


@command(
    groups.TABLE,
    option("Model", "label", "COLUMN", "The column to predict. Every other one is a feature."),
    option("Model", "ignore", "COLUMN", "A column that is no feature, such as a key. Repeatable.", repeated=True),
    option("Model", "classes", "NEGATIVE,POSITIVE", "The two labels of a logistic model. Default: 0,1."),
    option("Model", "init", "M.json", "A base model to upload. Every party sees it."),
    _OUT,
    groups.JOINING,
    groups.NETWORK,
    groups.READING,
    groups.RESOURCES,
    groups.ENGINE,
    examples=["train join loans.csv --label default --ignore id --out model.json --invite-file north.invite"],
)
def join(table: str, **options: Any) -> None:
    """Train the coordinator's model on this party's rows. Every party needs the same columns."""
    limit_libraries(options["threads"])
    from blindalign.training import api as roles
    from blindalign.training import choices

    invite, invite_file = options.pop("invite"), options.pop("invite_file")
    own = {name: options.pop(name) for name in ("label", "ignore", "classes", "init")}
    display = Display()
    with choices.recorded(options, display, table, invite_file, own["init"]) as report:
        checked = _check(options, display)
        code = read_invite(invite, invite_file)
        with display:
            roles.visit(code, table, checked, display, report, **own)
    say(_summary(report, checked["out"]))


@command(
    argument("model", "M.json"),
    groups.TABLE,
    option("Output", "out", "FILE", "Where the rows and their predictions go. The format follows the extension."),
    groups.FORCE,
    groups.READING,
    examples=["train predict model.json applicants.csv --out scored.csv"],
)
def predict(
    model: str,
    table: str,
    **options: Any,
) -> None:
    """Apply a model to a table, here and without a network."""
    limit_libraries(None)
    from blindalign import training

    if options["out"] is None:
        raise InputError("Say where the predictions go with --out FILE.")
    with Display() as display:
        predictions = training.predict(model, table, progress=display, **options)
    say(f"Wrote {counted(len(predictions), 'row')} to {options['out']}.")


train = click.Group("train", [coordinate, join, predict], help="Train one model together, without sharing rows.")


def _check(options: dict[str, Any], display: Display) -> dict[str, Any]:
    checked = check_options({**options, "confirm": display.confirm if options["confirm"] else None})
    if "out" not in checked:
        raise InputError("Say where the model goes with --out M.json.")
    return checked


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
