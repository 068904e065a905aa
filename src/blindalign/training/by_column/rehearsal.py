"""Training and scoring by column with both parties on this machine, to try a job before arranging it."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

from blindalign.errors import InputError, spell
from blindalign.options import KeyOptions
from blindalign.options.declaring import documented
from blindalign.options.keys import Key
from blindalign.options.tables import Place
from blindalign.party.names import NamesKeywords, options_by_table
from blindalign.party.participant import Worker
from blindalign.party.rehearsal import Role, play
from blindalign.party.roles import alone
from blindalign.progress import Progress
from blindalign.training.by_column.api import ModelKeywords, ScoringKeywords, take_part, take_part_in_scoring
from blindalign.training.by_column.results import Scores, Trained
from blindalign.training.dealing import deal_columns, holders, open_one

if TYPE_CHECKING:
    from blindalign.training.by_column.halves import Half


class RehearseKeywords(ModelKeywords, NamesKeywords):
    pass


class RehearseScoringKeywords(ScoringKeywords, NamesKeywords):
    pass


def rehearse_with(stage: Worker, tables: Sequence[Any], outs: Sequence[Any]) -> list[Trained]:
    """Train on two tables, and write each one's half to its place in `outs` if it has one.

    The label, and each column that is ignored or a category, applies to whichever table has it. The stage's progress
    and report follow the table with the label.
    """
    from blindalign.keys.spec import key_names

    _require_two(tables, "tables")
    if "label" not in stage.options:
        raise InputError(f"Name the column to predict with {spell('label', 'COLUMN')}.")
    options = options_by_table(stage.options, 2)
    sources = [open_one(tables, index, own, key_names(KeyOptions.of(own))) for index, own in enumerate(options)]
    holder, *others = holders(sources, "label", stage.options["label"])
    if others:
        raise InputError(f"Both tables have the {spell('label')} column.", "Remove it from the partner's table.")
    for name in ("label", "classes"):
        options[1 - holder].pop(name, None)
    for name in ("ignore", "category"):
        deal_columns(sources, options, name)
    roles = [
        Role(partial(take_part, table=source), own | ({"out": out} if out else {}), table)
        for table, source, own, out in zip(tables, sources, options, outs, strict=True)
    ]
    return play(stage, roles, followed=holder)


@documented
def rehearse_scoring(
    halves: "Sequence[Half | Place]",
    tables: Sequence[Any],
    key: Key,
    *,
    progress: Progress | None = None,
    **options: Unpack[RehearseScoringKeywords],
) -> Scores:
    """Score with both halves of a model, each on its own table, and return what the party with the label would get."""
    _require_two(halves, "halves")
    _require_two(tables, "tables")
    with alone(rehearse_scoring, {"key": key, **options}, progress, *tables, *halves) as stage:
        from blindalign.training.by_column.halves import half_of
        from blindalign.training.models.files import refuse_inputs

        holder = 0 if half_of(halves[0]).has_label else 1
        owns = options_by_table(stage.options, 2)
        if out := owns[1 - holder].pop("out", None):
            refuse_inputs(out, [*tables, *halves])
        # Only the label holder may score several rows of one person.
        if owns[1 - holder].get("duplicates") == "keep":
            del owns[1 - holder]["duplicates"]
        roles = [
            Role(partial(take_part_in_scoring, half=half, table=table), own, table)
            for half, table, own in zip(halves, tables, owns, strict=True)
        ]
        return play(stage, roles, followed=holder)[holder]


def _require_two(given: Any, what: str) -> None:
    if not isinstance(given, list | tuple) or len(given) != 2:
        raise InputError(
            f"A rehearsal across different columns takes a list of exactly two {what}, one for each party."
        )
