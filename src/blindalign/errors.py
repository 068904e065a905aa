"""The failures that users are expected to meet, and the one place where they are put into words.

Raise an error with its cause and, where there is one, its cure. Neither may hold a key or a cell. To name an option in
either, call `spell`, so that the command says `--duplicates drop` where Python says `duplicates="drop"`.
"""

import json
from typing import ClassVar, Literal

Interface = Literal["python", "command"]

_interface: Interface = "python"


class Error(Exception):
    """Base of every expected failure. Its text is the cause, and on the next line the cure."""

    #: Whose problem it is: this party's, another party's or the network's, or the program's.
    fault: ClassVar[Literal["own", "peer", "program"]] = "program"
    exit_code: ClassVar[int] = 1

    def __init__(self, cause: str, cure: str = "", *, party: str | None = None) -> None:
        super().__init__(cause)
        #: What went wrong, and what to do about it, each in whole sentences.
        self.cause, self.cure = cause, cure
        #: The name of the party that the failure came from, where that is known.
        self.party = party
        #: The table that it is about, where one process plays several parties.
        self.table: str | None = None

    def __str__(self) -> str:
        cause = f"{self.table}: {self.cause}" if self.table else self.cause
        return f"{cause}\n{self.cure}" if self.cure else cause


class InputError(Error):
    """This party's own options or files are at fault."""

    fault = "own"
    exit_code = 2


class PeerError(Error):
    """Another party, the network or the terms are at fault."""

    fault = "peer"
    exit_code = 3


def spell(option: str, value: object = None) -> str:
    """An option as this process's user would type it. `option` is the Python keyword, and True stands for a switch.

    spell("memory")               --memory             memory=
    spell("duplicates", "drop")   --duplicates drop    duplicates="drop"
    spell("force", True)          --force              force=True
    """
    if _interface == "command":
        return flag(option) if value is None or value is True else f"{flag(option)} {value}"
    shown = "" if value is None else json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)
    return f"{option}={shown}"


def flag(option: str) -> str:
    """The command line's name for a Python keyword."""
    return "--" + option.replace("_", "-")


def interface() -> Interface:
    """How this process was called. A cluster's workers are told their driver's."""
    return _interface


def set_interface(name: Interface) -> None:
    """Choose how `spell` names options. Call it before importing a module that words a message when it loads."""
    global _interface
    _interface = name
