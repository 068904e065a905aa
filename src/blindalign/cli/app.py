"""The list of commands, and what becomes of a mistyped line."""

import os
import sys
from importlib import import_module

import click
from click.shell_completion import shell_complete

from blindalign.cli.commands import Command, argument, command
from blindalign.errors import InputError
from blindalign.version import __version__

#: Each command's module, in the order of the help. A run imports only its own.
_MODULES = {
    "demo": "demo",
    **dict.fromkeys(("host", "join", "coordinate"), "network"),
    **dict.fromkeys(("rehearse", "inspect"), "local"),
    "invite": "network",
    "prepare": "local",
    "train": "train",
    "score": "score",
    "completion": "app",
}
_EXAMPLES = """demo
host customers.csv --key email --out aligned.csv --guest telco --address psi.bank.example:7443
join subscribers.parquet --key mail --out aligned.parquet --invite-file telco.invite"""


class _Commands(click.Group):
    format_epilog = Command.format_epilog

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        return getattr(import_module(f"blindalign.cli.{_MODULES[cmd_name]}"), cmd_name)


@click.group(
    "blindalign",
    cls=_Commands,
    epilog=_EXAMPLES,
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 120},
)
@click.version_option(__version__, message="%(prog)s %(version)s")
def app() -> None:
    """Find the rows that organisations have in common, and train on them, without showing each other the rest.

    Exit codes: 0 done; 2 this party's options or files; 3 another party, the network or the terms; 130 interrupted.
    """


@command(argument("shell", "bash|zsh|fish"), examples=["completion bash >> ~/.bashrc"])
def completion(shell: str, progress: object) -> None:
    """Print the script that completes commands in a shell."""
    if shell_complete(app, {}, "blindalign", "_BLINDALIGN_COMPLETE", f"{shell}_source"):
        raise InputError("Name the shell: bash, zsh or fish.")


def dispatch() -> int:
    """Run the command in `sys.argv`, and return its exit code."""
    # Read once, when NumPy is imported. Tasks bring their own threads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        return app.main(sys.argv[1:], "blindalign", standalone_mode=False) or 0
    except click.exceptions.NoArgsIsHelpError as bare:
        click.echo(bare.format_message())
        return 0
    except click.UsageError as mistake:
        path = mistake.ctx.command_path if mistake.ctx else "blindalign"
        raise InputError(mistake.format_message(), f"See `{path} --help`.") from None
    except click.Abort:
        raise KeyboardInterrupt from None
    except SystemExit as ended:
        return int(ended.code or 0)
