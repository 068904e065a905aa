"""Training with every party on this machine, to try a job before arranging it."""

from collections.abc import Sequence
from functools import partial
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated, Any, Unpack, overload

from blindalign.alignment.rehearsal import output_paths
from blindalign.errors import InputError, spell
from blindalign.options import checks
from blindalign.options.declaring import Option, documented
from blindalign.options.keys import Key
from blindalign.options.resources import EngineKeywords
from blindalign.options.tables import Place, ReadKeywords
from blindalign.party.participant import Worker
from blindalign.party.rehearsal import Role, output_folder, play, require_tables
from blindalign.party.roles import alone
from blindalign.progress import Progress
from blindalign.storage import Location
from blindalign.training.api import TrainKeywords, refuse_by_column, refuse_by_row
from blindalign.training.by_column import rehearsal as by_column
from blindalign.training.by_column.results import Trained
from blindalign.training.dealing import deal_columns, open_one
from blindalign.training.options import ColumnKeywords, Label, ModelKind

if TYPE_CHECKING:
    from blindalign.training.result import Result

_DEFAULT_MODEL = "logistic"


class ByRowKeywords(TrainKeywords, ColumnKeywords, ReadKeywords, EngineKeywords, total=False):
    model: ModelKind
    out_dir: Annotated[
        Place | None, Option("Output", checks.location, "DIR", "Where each party's model goes, under its table's name.")
    ]


class RehearseKeywords(ByRowKeywords, by_column.RehearseKeywords):
    pass


@overload
def rehearse(
    tables: Sequence[Any], label: Label, *, progress: Progress | None = None, **options: Unpack[ByRowKeywords]
) -> "list[Result]": ...


@overload
def rehearse(
    tables: Sequence[Any],
    label: Label,
    *,
    key: Key,
    progress: Progress | None = None,
    **options: Unpack[RehearseKeywords],
) -> list[Trained]: ...


@documented
def rehearse(
    tables: Sequence[Any],
    label: Label,
    *,
    key: Key = None,
    progress: Progress | None = None,
    **options: Unpack[RehearseKeywords],
) -> "list[Result] | list[Trained]":
    """Train as if each table were at another party, and return their results in the same order.

    The tables have the same columns, and `progress` and `report` follow the first. With `key`, two tables have
    different columns about the same people, and they follow the one with the label. `model` is "logistic" by default.
    """
    require_tables(tables)
    outs = model_paths(tables, options.get("out_dir"))
    given = {"label": label, "key": key, **options}
    with alone(rehearse, given, progress, *tables, *outs, options.get("init")) as stage:
        from blindalign.training.models.files import refuse_inputs

        checked = stage.options
        if "key" in checked:
            refuse_by_row(checked, "init", "rounds")
            if "out" in checked:
                raise InputError(
                    "Each party keeps its own half of the model.", f"Name a folder with {spell('out_dir')}."
                )
        else:
            refuse_by_column(checked, ByRowKeywords)
        for out in filter(None, [*outs, checked.get("out")]):
            refuse_inputs(out, [*tables, checked.get("init")])
        with output_folder(checked.get("out_dir")):
            return by_column.rehearse_with(stage, tables, outs) if "key" in checked else _by_row(stage, tables, outs)


def model_paths(tables: Sequence[Any], out_dir: Any) -> list[Location | None]:
    """Where each table's model goes: under the table's name, with its number too if two names are the same."""
    aligned = output_paths(tables, out_dir)
    stems = [PurePath(place.name).stem if place else "" for place in aligned]
    if len({stem.casefold() for stem in stems}) < len(stems):
        stems = [f"{stem}-{number}" for number, stem in enumerate(stems, 1)]
    return [place and place.parent / f"{stem}.json" for place, stem in zip(aligned, stems, strict=True)]


def _by_row(stage: Worker, tables: Sequence[Any], outs: Sequence[Location | None]) -> "list[Result]":
    from blindalign.training.by_row import parties

    checked = stage.options
    if "out" in checked and "out_dir" in checked:
        raise InputError(f"Give {spell('out')} or {spell('out_dir')}, not both.")
    options = [{name: value for name, value in checked.items() if name not in ("init", "out")} for _ in tables]
    wanted = [checked["label"]] if "label" in checked else []
    sources = [open_one(tables, index, checked, wanted) for index in range(len(tables))]
    deal_columns(sources, options, "ignore")
    roles = [
        Role(partial(parties.follow, table=source), own | ({"out": out} if out else {}), table)
        for table, source, own, out in zip(
            tables, sources, options, [checked.get("out", outs[0]), *outs[1:]], strict=True
        )
    ]
    leading = {name: checked[name] for name in ("model", "init", "rounds", "holdout") if name in checked}
    return play(stage, roles, Role(parties.lead, {"model": _DEFAULT_MODEL} | leading))
