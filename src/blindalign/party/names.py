"""For rehearsals: one column may have another name in each table."""

from collections.abc import Sequence
from typing import Annotated, Any, TypedDict

from blindalign.errors import InputError, spell
from blindalign.keys.spec import parse_part
from blindalign.options import checks
from blindalign.options.checks import Several
from blindalign.options.declaring import Checked, Option


def _one_columns_names(names: Any) -> tuple[str, ...]:
    return Several(checks.name)(names.split(",") if isinstance(names, str) else names)


class NamesKeywords(TypedDict, total=False):
    names: Annotated[
        str | Sequence[str | Sequence[str]] | None,
        Option("Keys", Several(_one_columns_names), "NAME,NAME...", "What each table calls one key column, in order."),
    ]


def options_by_table(checked: Checked, tables: int) -> list[dict[str, Any]]:
    """Each table's options, with the key's columns under the names that this table has for them."""
    groups = checked.get("names", ())
    parts = [*checked.get("key", ()), *(part for key in checked.get("or_key", ()) for part in key)]
    used = {parse_part(part).name for part in parts}
    for group in groups:
        if len(group) != tables or used.isdisjoint(group):
            raise InputError(
                f"Each {spell('names')} needs one name for each of the {tables} tables, and one must be in the key.",
                f"For two tables, that is like {spell('key', 'email')} with {spell('names', 'email,mail')}.",
            )
    return [
        _renamed(checked, {name: group[index] for group in groups for name in group if name in used})
        for index in range(tables)
    ]


def _renamed(checked: Checked, names: dict[str, str]) -> dict[str, Any]:
    def rename(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(rename, value))
        name = parse_part(value).name
        return names.get(name, name) + value[len(name) :]

    return {name: rename(value) if name in ("key", "or_key", "personal") else value for name, value in checked.items()}
