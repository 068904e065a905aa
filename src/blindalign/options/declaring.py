"""How an option is declared once, for Python, the command line and the program's own use.

An option is a field of a TypedDict, or a parameter of a public call, annotated with what callers may pass and with an
`Option`:

    class ReadKeywords(TypedDict, total=False):
        sheet: Annotated[str | int | None, Option("Reading", checks.name, "NAME", "The sheet of a workbook.")]

A public call takes `**options: Unpack[ReadKeywords]`, which editors and mypy understand. `documented` shows the
keywords in `help()`, `check_options` checks their values, and the command line makes its flags from `options_of`.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import Field, dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, get_args, is_typeddict

from blindalign.errors import InputError, spell
from blindalign.options.checks import Expected, OneOf

Call = TypeVar("Call", bound=Callable[..., Any])
#: The options that were given, by keyword, as their checks returned them.
Checked = Mapping[str, Any]


@dataclass(frozen=True)
class Option:
    """All that there is to say about an option, but for its name and its type."""

    #: The section of the command's help that lists it.
    heading: str
    check: Callable[[Any], Any]
    #: What stands for the value in the command's help. None for a switch, and for a choice, whose values are listed.
    placeholder: str | None
    help: str
    default: Any = None

    def checked(self, name: str, value: Any) -> Any:
        try:
            return self.check(value)
        except Expected as expected:
            raise InputError(f"{spell(name)} must be {expected}.") from None

    @property
    def choices(self) -> tuple[Any, ...]:
        return self.check.choices if isinstance(self.check, OneOf) else ()

    @property
    def description(self) -> str:
        """The help, with the default where there is one."""
        return f"{self.help} Default: {self.default}." if self.default else self.help


class Options:
    """The checked values of some keywords as attributes, with their defaults. This is what inner code is handed.

    class ReadOptions(Options, keywords=ReadKeywords): ...
    ReadOptions.of(checked).sheet
    """

    def __init_subclass__(cls, keywords: type) -> None:
        declared = options_of(keywords)
        cls.__annotations__ = dict.fromkeys(declared, Any)
        for name, option in declared.items():
            setattr(cls, name, option.default)
        dataclass(frozen=True)(cls)

    @classmethod
    def of(cls, checked: Checked) -> Self:
        """Pick this group's options from all that a call was given."""
        return cls(**{name: checked[name] for name in cls.__annotations__ if name in checked})

    if TYPE_CHECKING:
        __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

        def __init__(self, *values: Any, **named: Any) -> None: ...
        def __getattr__(self, name: str) -> Any: ...


@cache
def options_of(taker: Any) -> dict[str, Option]:
    """The options that a TypedDict of keywords or a public call declares, in order."""
    return {name: hint.__metadata__[0] for name, hint in _hints(taker) if hasattr(hint, "__metadata__")}


def check_options(taker: Any, given: Mapping[str, Any]) -> dict[str, Any]:
    """Check what a public call was given against what it declares. None means "not given", and is dropped."""
    declared, checked = options_of(taker), {}
    for name, value in given.items():
        if name not in declared:
            from difflib import get_close_matches

            cure = "".join(f"Did you mean {match}?" for match in get_close_matches(name, declared, 1))
            raise InputError(f"There is no option {name} here.", cure)
        if value is not None:
            checked[name] = declared[name].checked(name, value)
    return checked


def documented(call: Call) -> Call:
    """Decorate a public call, so that `help()` and notebooks list each of its keywords with its meaning."""
    signature, declared = inspect.signature(call), options_of(call)
    types = {name: get_args(hint)[0] for name, hint in _hints(call) if name in declared}
    parameters = {
        name: parameter.replace(annotation=types.get(name, parameter.annotation))
        for name, parameter in signature.parameters.items()
        if parameter.kind is not parameter.VAR_KEYWORD
    }
    lines = [inspect.cleandoc(call.__doc__ or ""), "", "Keywords:"]
    for name, option in declared.items():
        keyword = inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=types[name])
        parameters.setdefault(name, keyword)
        choices = f" One of {', '.join(map(repr, option.choices))}." if option.choices else ""
        lines.append(f"    {name}: {option.description}{choices}")
    call.__signature__ = signature.replace(parameters=list(parameters.values()))  # type: ignore[attr-defined]
    call.__doc__ = "\n".join(lines)
    return call


def _hints(taker: Any) -> Iterator[tuple[str, Any]]:
    """Each name with its annotation. `**options: Unpack[Keywords]` stands for the fields of Keywords."""
    for name, hint in taker.__annotations__.items():
        if name == "options" and not is_typeddict(taker):
            yield from _hints(get_args(hint)[0])
        else:
            yield name, hint
