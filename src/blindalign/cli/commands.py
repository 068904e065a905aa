"""How a function becomes a command: options under headings, examples in the help, and completion of values."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import click
from click.shell_completion import CompletionItem

from blindalign.settings import CHOICES, flag

Parameters = Sequence[click.Parameter]

_PATHS = {"TABLE": "file", "TABLE TABLE...": "file", "FILE": "file", "M.json": "file", "DIR": "dir"}


class _Option(click.Option):
    heading: str


class Command(click.Command):
    """Its epilog holds one example a line."""

    allow_extra_args = True

    def invoke(self, ctx: click.Context) -> Any:
        # Click would repeat the words that it could not place, and those may be an invite or a password.
        if ctx.args:
            ctx.fail("There is an extra argument. Put quotes around a glob or a name with spaces, and repeat options.")
        return super().invoke(ctx)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections = defaultdict(list)
        for parameter in self.params:
            if isinstance(parameter, _Option) and (record := parameter.get_help_record(ctx)):
                sections[parameter.heading].append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records, col_max=24)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Examples are never wrapped, so that they can be copied."""
        if self.epilog:
            formatter.write("\nExamples:\n" + "".join(f"  blindalign {line}\n" for line in self.epilog.splitlines()))


def command(*groups: Parameters, examples: Sequence[str]) -> Callable[[Callable[..., None]], Command]:
    """Make a command with these groups of parameters. The function gets each by name, as None where not given."""
    parameters = [parameter for group in groups for parameter in group]
    return lambda function: Command(
        function.__name__, callback=function, params=parameters, help=function.__doc__, epilog="\n".join(examples)
    )


def argument(name: str, metavar: str, *, repeated: bool = False) -> list[click.Parameter]:
    """A group of one argument."""
    count, complete = -1 if repeated else 1, _completion(metavar)
    return [click.Argument([name], metavar=metavar, required=True, nargs=count, shell_complete=complete)]


def option(heading: str, name: str, metavar: str | None, text: str, *, repeated: bool = False) -> list[click.Parameter]:
    """A group of one option. Without a `metavar` it is a choice, if `settings` lists its choices, or else a switch."""
    metavar = metavar or "|".join(map(str, CHOICES.get(name, ())))
    made = _Option(
        [flag(name)],
        metavar=metavar,
        help=text,
        is_flag=not metavar or None,
        multiple=repeated,
        callback=(lambda context, parameter, values: list(values) or None) if repeated else None,
        shell_complete=_completion(metavar),
    )
    made.heading = heading
    return [made]


def _completion(metavar: str) -> Callable[[click.Context, click.Parameter, str], list[CompletionItem]]:
    def complete(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
        if metavar in _PATHS:
            return [CompletionItem(typed, _PATHS[metavar])]
        return [CompletionItem(choice) for choice in metavar.split("|") if "|" in metavar and choice.startswith(typed)]

    return complete
