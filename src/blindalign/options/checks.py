"""Checks that turn an option's value, typed on the command line or passed in Python, into what the program uses.

A check raises `Expected` with what the value should have been. It never repeats the value, since a misplaced one could
be an invite or a password.
"""

import math
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any

from blindalign.storage.location import Location, is_url

MOST_SECONDS = 30 * 24 * 3600


class Expected(Exception):
    """Its text completes the sentence "The option must be ..."."""


class OneOf:
    """Accepts one of a few choices, in any letter case. The command's help and completion list them."""

    def __init__(self, choices: Iterable[Any]) -> None:
        self.choices = tuple(choices)

    def __call__(self, value: Any) -> Any:
        for choice in self.choices:
            if str(value).lower() == str(choice):
                return choice
        raise Expected(f"{', '.join(map(str, self.choices[:-1]))} or {self.choices[-1]}")


class Several:
    """Accepts one value or a list, and gives a tuple. On the command line the option is repeated."""

    def __init__(self, check: Callable[[Any], Any], *, ordered: bool = True) -> None:
        self._check, self._ordered = check, ordered

    def __call__(self, value: Any) -> tuple[Any, ...]:
        if self._ordered and isinstance(value, set | frozenset):
            raise Expected("a list, since the order counts")
        is_list = isinstance(value, Iterable) and not isinstance(value, str)
        return tuple(map(self._check, value if is_list else [value]))


def text(value: Any) -> str:
    if not isinstance(value, str) or not value:
        raise Expected("text, and not empty")
    return value


def name(value: Any) -> str:
    """A column or a sheet, which may be named by a number."""
    return text(str(value) if type(value) is int else value)


def path(value: Any) -> Path:
    """A file or a folder on this machine."""
    if isinstance(value, Location) and value.bucket:
        value = str(value)
    if not isinstance(value, str | os.PathLike) or not os.fspath(value) or "\0" in os.fspath(value):
        raise Expected("a path")
    if is_url(os.fspath(value)):
        raise Expected("a path on this machine, not a URL")
    return Path(os.path.expanduser(value))


def location(value: Any) -> Location:
    """A file or a folder on this machine or in a bucket."""
    if isinstance(value, Location):
        return value
    return Location.of(value if isinstance(value, str | os.PathLike) and is_url(os.fspath(value)) else path(value))


def switch(value: Any) -> bool:
    if not isinstance(value, bool):
        raise Expected("True or False")
    return value


def number(value: Any) -> float:
    """For use within other checks: NaN, which lies in no range, for what is not a number."""
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool):
            return float(value)
    return math.nan


def whole(least: int, most: int) -> Callable[[Any], int]:
    def check(value: Any) -> int:
        found = number(value)
        if not (least <= found <= most and found.is_integer()):
            raise Expected(f"a whole number from {least} to {most:,}")
        return int(found)

    return check


def seconds(value: Any) -> float:
    if not 0 < number(value) <= MOST_SECONDS:
        raise Expected(f"a number of seconds above 0 and at most {MOST_SECONDS:,}")
    return number(value)


def size(value: Any) -> int:
    """Bytes, from 500MB, 1.5G or 2GiB."""
    match = re.fullmatch(r"(\d{1,18}(?:\.\d+)?) *(?:([kmgt])(i?))?b?", str(value).strip().lower())
    if not match or not Decimal(match[1]):
        raise Expected("a size such as 800MB, 4GB or 2GiB")
    power = "kmgt".index(match[2]) + 1 if match[2] else 0
    return int(Decimal(match[1]) * (1024 if match[3] else 1000) ** power)


def decider(value: Any) -> Any:
    if not callable(value):
        raise Expected("a function of the roster and the fingerprint that returns whether to go on")
    return value
