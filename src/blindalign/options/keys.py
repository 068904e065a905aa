"""The options that say which columns make a key, and how their values are read."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, TypedDict, get_args

from blindalign.options import checks
from blindalign.options.checks import OneOf, Several
from blindalign.options.declaring import Option, Options
from blindalign.options.kinds import KINDS
from blindalign.options.tables import NullKeywords

Duplicates = Literal["refuse", "drop", "first", "last", "keep"]
Hash = Literal["md5", "sha256"]
Columns = str | int | Sequence[str | int]
Key = Annotated[
    Columns | None,
    Option(
        "Keys",
        Several(checks.name),
        "COLUMN[:KIND]",
        f"The column to match on, or each of several. The kinds are {', '.join(KINDS)}.",
        (),
    ),
]


def _further_key(key: Any) -> tuple[str, ...]:
    return Several(checks.name)(key.split("+") if isinstance(key, str) else key)


class KeyRuleKeywords(NullKeywords, total=False):
    """All but `key` itself, which calls also take by position."""

    or_key: Annotated[
        str | Sequence[Columns] | None,
        Option(
            "Keys",
            Several(_further_key),
            "COLUMN[+COLUMN]",
            "A further key, for rows that are still unmatched. Each column may have a :KIND.",
            (),
        ),
    ]
    agree: Annotated[
        int | None,
        Option("Keys", checks.whole(1, 1000), "N", "A row also matches when only N of the key's columns agree."),
    ]
    personal: Annotated[
        Columns | None,
        Option("Keys", Several(checks.name), "COLUMN", "A key column that tells relatives apart. One must agree.", ()),
    ]
    duplicates: Annotated[
        Duplicates | None,
        Option(
            "Keys",
            OneOf(get_args(Duplicates)),
            None,
            "What to do with a repeated key. Default: refuse, or drop with several passes.",
        ),
    ]
    hash: Annotated[
        Hash | None,
        Option("Keys", OneOf(get_args(Hash)), None, "Hash this party's key, to meet a partner who holds only hashes."),
    ]
    region: Annotated[
        str | None, Option("Keys", checks.text, "CODE", "The country of phone numbers written without one, such as GB.")
    ]
    date_format: Annotated[
        str | None, Option("Keys", checks.text, "FORMAT", "How dates are written, such as %d/%m/%Y.")
    ]
    skip_invalid: Annotated[
        bool | None, Option("Keys", checks.switch, None, "Treat a value that cannot be read as a key as blank.", False)
    ]


class _OnlyKey(TypedDict, total=False):
    key: Key


class KeyKeywords(_OnlyKey, KeyRuleKeywords, total=False):
    pass


class KeyOptions(Options, keywords=KeyKeywords):
    """Which columns make a key, each as COLUMN[:KIND], and how they are read. `or_key` has each key's columns."""
