"""The list of commands, their examples, and what becomes of a mistyped line."""

import sys
from typing import Annotated

import typer

from blindalign.cli import demo, local, network, train
from blindalign.errors import InputError
from blindalign.reports.failures import INTERRUPTED
from blindalign.version import __version__

_EXAMPLES = {
    demo.demo: ["demo", "demo --protocol rsa --out-dir sample"],
    network.host: [
        "host customers.csv --key email --out aligned.csv --guest telco --guest shop --address psi.bank.example:7443",
        "host customers.csv --key mobile:phone --region GB --reveal count",
    ],
    network.join: ["join subscribers.parquet --key mail --out aligned.parquet --invite-file telco.invite"],
    network.coordinate: ["coordinate --guest bank --guest telco --address psi.centre.example:7443"],
    local.rehearse: ["rehearse bank.csv telco.csv shop.csv --key email --out-dir aligned"],
    local.inspect: ["inspect customers.xlsx --key surname:nocase --key born:date"],
    network.invite: [
        "invite --address psi.bank.example:7443 --guest telco --guest shop --invite-dir standing",
        "invite --revoke shop --invite-dir standing",
    ],
    local.prepare: ["prepare subscribers.parquet --key msisdn --protocol ecdh --out prepared"],
}


def _examples(lines: list[str]) -> str:
    return "\n\n".join(["Examples:", *(f"blindalign {line}" for line in lines)])


app = typer.Typer(
    name="blindalign",
    epilog=_examples([_EXAMPLES[command][0] for command in (demo.demo, network.host, network.join)]),
    context_settings={"help_option_names": ["--help", "-h"]},
    pretty_exceptions_enable=False,
)
for _command, _lines in _EXAMPLES.items():
    app.command(epilog=_examples(_lines))(_command)
app.add_typer(train.app, name="train")


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"blindalign {__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find the rows that several organisations have in common, without showing each other the rest.

    Exit codes: 0 done; 2 this party's options or files; 3 another party, the network or the terms; 130 interrupted.
    """


def dispatch() -> int:
    """Run the command in `sys.argv`, and return its exit code."""
    try:
        code = typer.main.get_command(app).main(sys.argv[1:] or ["--help"], "blindalign", standalone_mode=False)
    except typer.TyperException as mistake:
        # Typer would print the words that it could not place, and those may be an invite or a password.
        context = getattr(mistake, "ctx", None)
        command = context.command_path if context else "blindalign"
        raise InputError(f"{mistake.format_message()}\nSee `{command} --help`.".lstrip()) from None
    except SystemExit as ended:
        code = ended.code
    # Typer swallows an interrupt, and returns its exit code.
    if code == INTERRUPTED:
        raise KeyboardInterrupt
    return code or 0
