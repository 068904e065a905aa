"""An alignment with every party on this machine, to try keys and settings."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated, Any, Unpack, overload

from blindalign.alignment.api import coordinate, take_part
from blindalign.alignment.offline import InspectKeywords
from blindalign.alignment.result import Result, Table
from blindalign.errors import InputError, spell
from blindalign.options import checks
from blindalign.options.declaring import Option, documented, options_of
from blindalign.options.keys import Key
from blindalign.options.protocol import MinCommonKeywords, ProtocolKeywords, RevealKeywords, RsaKeywords
from blindalign.options.tables import Place
from blindalign.party.names import NamesKeywords, options_by_table
from blindalign.party.rehearsal import Role, output_folder, play, require_tables
from blindalign.party.roles import alone
from blindalign.progress import Progress
from blindalign.protocols.catalogue import needs_coordinator
from blindalign.storage import Location, find_file, location_of, overlap
from blindalign.storage.access import has_folder
from blindalign.storage.archives import without_compression
from blindalign.storage.location import is_pattern
from blindalign.tables.formats import by_name

if TYPE_CHECKING:
    import polars as pl

_WRITTEN_AS = {".txt": ".csv", ".xlsm": ".xlsx", ".arrows": ".arrow"}


class RehearseKeywords(
    InspectKeywords, NamesKeywords, ProtocolKeywords, RevealKeywords, RsaKeywords, MinCommonKeywords, total=False
):
    out_dir: Annotated[
        Place | None,
        Option("Output", checks.location, "DIR", "Where each table's aligned rows go, under the table's name."),
    ]


@overload
def rehearse(
    tables: Sequence[Place],
    key: Key = None,
    *,
    keep: bool = True,
    progress: Progress | None = None,
    **options: Unpack[RehearseKeywords],
) -> "list[Result[pl.DataFrame]]": ...


@overload
def rehearse(
    tables: Sequence[Table],
    key: Key = None,
    *,
    keep: bool = True,
    progress: Progress | None = None,
    **options: Unpack[RehearseKeywords],
) -> list[Result[Table]]: ...


@documented
def rehearse(
    tables: Sequence[Any],
    key: Key = None,
    *,
    keep: bool = True,
    progress: Progress | None = None,
    **options: Unpack[RehearseKeywords],
) -> list[Result[Any]]:
    """Align the tables as if each were at another party, and return their results in the same order.

    `progress` and `report` follow the first table's party.
    """
    require_tables(tables)
    outs = output_paths(tables, options.get("out_dir"))
    with alone(rehearse, {"key": key, **options}, progress, *tables, *outs) as stage:
        checked = stage.options
        _refuse_clashes(tables, outs)
        roles = [
            Role(partial(take_part, table=table, keep=keep), own | ({"out": out} if out else {}), table)
            for table, out, own in zip(tables, outs, options_by_table(checked, len(tables)), strict=True)
        ]
        with output_folder(checked.get("out_dir")):
            return play(stage, roles, Role(coordinate, checked) if needs_coordinator(checked.get("protocol")) else None)


def output_paths(tables: Sequence[Any], out_dir: Any) -> list[Location | None]:
    """Where each table's aligned rows go."""
    folder = None if out_dir is None else options_of(RehearseKeywords)["out_dir"].checked("out_dir", out_dir)
    return [folder and folder / _output_name(table, number) for number, table in enumerate(tables, 1)]


def _output_name(table: Any, number: int) -> str:
    """The table's own name, in the nearest format that can be written."""
    place = location_of(table)
    if place is None:
        return f"table{number}.parquet"
    if not place.bucket:
        place = Location.of(os.path.abspath(place))
    if has_folder(place):
        return f"{place.name or f'table{number}'}.parquet"
    name = PurePath(without_compression(place.name))
    format = by_name(name.name)
    suffix = _WRITTEN_AS.get(name.suffix.lower(), name.suffix) if format and format.writer else ".csv"
    return (place.parent.name if is_pattern(place.name) and not find_file(place) else name.stem) + suffix


def _refuse_clashes(tables: Sequence[Any], outs: list[Location | None]) -> None:
    inputs = list(filter(None, map(location_of, tables)))
    seen = set()
    for out in filter(None, outs):
        if any(overlap(out, place) for place in inputs):
            raise InputError(f"{out} is one of the tables, or would lie in one.", f"Choose another {spell('out_dir')}.")
        # Some file systems ignore letter case.
        if out.name.casefold() in seen:
            raise InputError(f"Two tables would both be written to {out}.", "Give the tables different names.")
        seen.add(out.name.casefold())
