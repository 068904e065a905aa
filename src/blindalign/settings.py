"""The one place that checks an option's value, whether it was typed on the command line or passed in Python.

No message repeats the value: a misplaced one could be an invite or a password.
"""

import math
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import fields
from decimal import Decimal
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar, get_args

from blindalign.errors import InputError
from blindalign.options import Duplicates, Protocol, Reveal

T = TypeVar("T")

CHOICES: dict[str, tuple[Any, ...]] = {
    "protocol": get_args(Protocol),
    "reveal": get_args(Reveal),
    "duplicates": get_args(Duplicates),
    "quoting": ("csv", "backslash", "none"),
    "hash": ("md5", "sha256"),
    "engine": ("local", "ray"),
    "rsa_bits": (2048, 3072),
}
MOST_THREADS = 1024
MOST_SECONDS = 30 * 24 * 3600


def check_options(options: Mapping[str, Any], allowed: Collection[str] | None = None) -> dict[str, Any]:
    """Each option in the type that the program uses. None means "not given", and is dropped."""
    allowed = _CHECKS.keys() if allowed is None else allowed
    checked = {}
    for name, value in options.items():
        if name not in allowed:
            close = "".join(f" Did you mean {match}?" for match in get_close_matches(name, allowed, 1))
            raise InputError(f"There is no option {name} here.{close}")
        if value is not None:
            try:
                checked[name] = _CHECKS[name](value)
            except _Expected as expected:
                raise InputError(f"{flag(name)} must be {expected}.") from None
    return checked


def pick(group: type[T], checked: Mapping[str, Any]) -> T:
    """One of the option groups, such as NetworkOptions, from checked options."""
    return group(**{name: checked[name] for name in names_of(group) if name in checked})


def names_of(*groups: Any) -> set[str]:
    return {field.name for group in groups for field in fields(group)}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


class _Expected(Exception):
    """Says what the value should have been."""


def _text(value: Any) -> str:
    if not isinstance(value, str) or not value:
        raise _Expected("text, and not empty")
    return value


def _path(value: Any) -> Path:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value) or "\0" in os.fspath(value):
        raise _Expected("a path")
    return Path(os.path.expanduser(value))


def _switch(value: Any) -> bool:
    if not isinstance(value, bool):
        raise _Expected("True or False")
    return value


def _label(value: Any) -> str:
    """A column or a sheet, which may be named by a number."""
    return _text(str(value) if type(value) is int else value)


def _several(check: Callable[[Any], T]) -> Callable[[Any], tuple[T, ...]]:
    def checked(value: Any) -> tuple[T, ...]:
        if isinstance(value, set | frozenset):
            raise _Expected("a list, since the order counts")
        return tuple(map(check, value if isinstance(value, Iterable) and not isinstance(value, str) else [value]))

    return checked


def _one_of(choices: tuple[Any, ...]) -> Callable[[Any], Any]:
    def checked(value: Any) -> Any:
        for choice in choices:
            if str(value).lower() == str(choice):
                return choice
        raise _Expected(f"{', '.join(map(str, choices[:-1]))} or {choices[-1]}")

    return checked


def _number(value: Any) -> float:
    """NaN, which lies in no range, for what is not a number."""
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool):
            return float(value)
    return math.nan


def _whole(least: int, most: int) -> Callable[[Any], int]:
    def checked(value: Any) -> int:
        number = _number(value)
        if not (least <= number <= most and number.is_integer()):
            raise _Expected(f"a whole number from {least} to {most:,}")
        return int(number)

    return checked


def _seconds(value: Any) -> float:
    if not 0 < _number(value) <= MOST_SECONDS:
        raise _Expected(f"a number of seconds above 0 and at most {MOST_SECONDS:,}")
    return _number(value)


def _size(value: Any) -> int:
    """Bytes, from 500MB, 1.5G or 2GiB."""
    match = re.fullmatch(r"(\d{1,18}(?:\.\d+)?) *(?:([kmgt])(i?))?b?", str(value).strip().lower())
    if not match or not Decimal(match[1]):
        raise _Expected("a size such as 800MB, 4GB or 2GiB")
    power = "kmgt".index(match[2]) + 1 if match[2] else 0
    return int(Decimal(match[1]) * (1024 if match[3] else 1000) ** power)


def _decider(value: Any) -> Any:
    if not callable(value):
        raise _Expected("a function of the roster and the fingerprint that returns whether to go on")
    return value


_TEXTS = ("encoding", "separator", "query", "region", "date_format", "ray_address", "address", "listen", "name")
_PATHS = ("out", "unmatched", "out_dir", "invite_dir", "standing", "prepared", "cache", "temp_dir")
_CHECKS: dict[str, Callable[[Any], Any]] = {
    **{name: _one_of(choices) for name, choices in CHOICES.items()},
    **dict.fromkeys(_TEXTS, _text),
    **dict.fromkeys(_PATHS, _path),
    **dict.fromkeys(("no_header", "skip_invalid", "force"), _switch),
    **dict.fromkeys(("wait", "timeout"), _seconds),
    **dict.fromkeys(("guest", "revoke", "null"), _several(_text)),
    "key": _several(_label),
    "or_key": _several(lambda key: tuple(key.split("+")) if isinstance(key, str) else _several(_label)(key)),
    "agree": _whole(1, 1000),
    "personal": _several(_label),
    "min_common": _whole(0, 10**15),
    "sheet": _label,
    "report": _several(_path),
    "threads": _whole(1, MOST_THREADS),
    "max_peer_keys": _whole(0, 10**15),
    "lookups": _whole(1, 10**15),
    "memory": _size,
    "confirm": _decider,
}
