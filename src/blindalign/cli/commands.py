"""How a function becomes a command: flags made from a public call's keywords, help, completion and the display."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import click
from click.shell_completion import CompletionItem

from blindalign.cli.display import Display, say
from blindalign.cli.invites import read_invite
from blindalign.errors import InputError, flag
from blindalign.options import checks
from blindalign.options.checks import Several
from blindalign.options.declaring import Option, options_of
from blindalign.reports.files import Recording

Parameters = Sequence[click.Parameter]
#: Given the flags that were typed, names each that is missing with the words to say so.
Needs = Callable[[Mapping[str, Any]], Mapping[str, str]]

_HEADINGS = ("Model", "Keys", "Output", "Protocol", "Network", "Reading", "Resources")
_PATHS = {"TABLE": "file", "TABLE TABLE...": "file", "FILE": "file", "M.json": "file", "DIR": "dir"}


class _Flag(click.Option):
    def __init__(self, name: str, declared: Option) -> None:
        self.declared = declared
        metavar = declared.placeholder or "|".join(map(str, declared.choices))
        repeated = isinstance(declared.check, Several)
        super().__init__(
            [flag(name)],
            metavar=metavar,
            is_flag=not metavar or None,
            multiple=repeated,
            shell_complete=_completion(metavar),
        )
        self.help = declared.description + " Repeatable." * repeated


class Command(click.Command):
    """Checks the flags, calls its function under a Display, and prints the summary that the function returns."""

    allow_extra_args = True
    needs: Needs | None = None

    def invoke(self, ctx: click.Context) -> None:
        # Click would repeat the words that it could not place, and those may be an invite or a password.
        if ctx.args:
            ctx.fail("There is an extra argument. Put quotes around a glob or a name with spaces, and repeat options.")
        given = {name: value for name, value in ctx.params.items() if value not in (None, False, ())}
        display = Display()
        if "or_key" in given or "agree" in given:
            display.roster_unit = "row"
        if "confirm" in given:
            given["confirm"] = display.confirm
        with Recording(given, display, self._inputs(given), only_failure=True):
            self._check(given)
            if given.get("table") == "-" and "confirm" in given:
                raise InputError(
                    "The table is on standard input, where --confirm would read your answer.",
                    "Give the table as a named pipe, such as <(psql ...).",
                )
            if "invite_file" in ctx.params:
                given["invite"] = read_invite(given.get("invite"), given.pop("invite_file", None))
        assert self.callback
        with display:
            summary = self.callback(progress=display, **given)
        if summary:
            say(summary)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections = defaultdict(list)
        for parameter in self.params:
            if isinstance(parameter, _Flag) and (record := parameter.get_help_record(ctx)):
                sections[parameter.declared.heading].append(record)
        for heading in sorted(sections, key=_HEADINGS.index):
            with formatter.section(heading):
                formatter.write_dl(sections[heading], col_max=24)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """The epilog holds one example a line. They are never wrapped, so that they can be copied."""
        if self.epilog:
            formatter.write("\nExamples:\n" + "".join(f"  blindalign {line}\n" for line in self.epilog.splitlines()))

    def _inputs(self, given: Mapping[str, Any]) -> list[Any]:
        names = [each.name for each in self.params if isinstance(each, click.Argument)] + ["invite_file", "init"]
        values = [given[name] for name in names if name in given]
        return [each for value in values for each in (value if isinstance(value, tuple) else [value])]

    def _check(self, given: Mapping[str, Any]) -> None:
        """The public call checks the values too, but a host would have handed out its invites by then."""
        flags = {each.name: each.declared for each in self.params if isinstance(each, _Flag)}
        checked = {name: flags[name].checked(name, value) for name, value in given.items() if name in flags}
        for name, words in (self.needs(checked) if self.needs else {}).items():
            if name not in given:
                raise InputError(words)
        # Polars reads this once, on import.
        if "threads" in checked:
            os.environ["POLARS_MAX_THREADS"] = str(checked["threads"])


def command(
    *groups: Parameters, examples: Sequence[str], needs: Needs | None = None
) -> Callable[[Callable[..., str | None]], Command]:
    """Make a command with these groups of parameters. Of two with one name, the first counts.

    The function gets by name the arguments, the flags that were typed, and `progress`. With INVITE among the groups it
    also gets `invite`, however that was given. It passes them to one public call, and returns the summary.
    """
    parameters: dict[str | None, click.Parameter] = {}
    for parameter in (parameter for group in groups for parameter in group):
        parameters.setdefault(parameter.name, parameter)

    def make(function: Callable[..., str | None]) -> Command:
        made = Command(
            function.__name__,
            callback=function,
            params=list(parameters.values()),
            help=function.__doc__,
            epilog="\n".join(examples),
        )
        made.needs = needs
        return made

    return make


def argument(name: str, metavar: str, *, repeated: bool = False) -> Parameters:
    """A group of one argument."""
    count, complete = -1 if repeated else 1, _completion(metavar)
    return [click.Argument([name], metavar=metavar, required=True, nargs=count, shell_complete=complete)]


def flags(taker: Any, without: Collection[str] = ()) -> Parameters:
    """A flag for each option that a public call, or a TypedDict of keywords, declares."""
    return [_Flag(name, declared) for name, declared in options_of(taker).items() if name not in without]


def _completion(metavar: str) -> Callable[[click.Context, click.Parameter, str], list[CompletionItem]]:
    def complete(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
        if metavar in _PATHS:
            return [CompletionItem(typed, _PATHS[metavar])]
        return [CompletionItem(choice) for choice in metavar.split("|") if "|" in metavar and choice.startswith(typed)]

    return complete


TABLE = argument("table", "TABLE")
TABLES = argument("tables", "TABLE TABLE...", repeated=True)
INVITE = [
    _Flag("invite", Option("Network", str, "CODE", "The invite. Or set BLINDALIGN_INVITE, or paste it at the prompt.")),
    _Flag("invite_file", Option("Network", checks.path, "FILE", "A file that holds the invite.")),
]
#: Only a list or an array needs no key, and those come from Python.
NEEDS_KEY = {"key": "Name the column to match on with --key COLUMN."}
