"""Notices keys that the parties spell differently, which would otherwise end in a small overlap and exit 0.

After a tiny overlap, and only then, the parties compare the shapes of their keys:
    guest -> centre   for each key column without a kind, the shapes that many of its keys have
    centre -> guests  every party's shapes
A mismatch in part of a column cannot be told from a real difference, so each party only looks at its own result.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated

import msgspec
import numpy as np

from blindalign.alignment.passes import Passes
from blindalign.alignment.rows.blocks import Block
from blindalign.engines import Engine
from blindalign.errors import PeerError, spell
from blindalign.keys.columns import read_cells, read_column
from blindalign.keys.digests import Recipe
from blindalign.keys.shapes import HEX_SHAPE, LEGEND, count_shapes
from blindalign.keys.survey import Answers, Survey
from blindalign.keysets.matches import bits_of, unpacked
from blindalign.net.limits import printable
from blindalign.net.session import Session
from blindalign.tables.rows import Rows

#: An overlap is tiny up to this share of the smallest table.
TINY_SHARE = 0.01
#: A shape is shown only if so many keys have it, and one in so many, since a rare one could point to a person.
LEAST_KEYS, SHOWN_ONE_IN = 20, 10
#: A shape that never matched is worth a note if one key in so many has it, and so many should have matched.
_NOTED_ONE_IN, _EXPECTED = 50, 10
_HASH_DIGITS = {"md5": 32, "sha256": 64}
_SHAPE_BYTES, _MESSAGE_BYTES = 64, 1 << 20

_Shapes = Annotated[list[Annotated[str, msgspec.Meta(max_length=_SHAPE_BYTES)]], msgspec.Meta(max_length=SHOWN_ONE_IN)]
Shown = dict[str, list[list[str]]]


class KeyShapes(msgspec.Struct):
    """For some parties, the shapes of each key column in the order of the options."""

    parties: dict[str, list[_Shapes]]

    @classmethod
    def padded(cls, shown: Shown) -> "KeyShapes":
        """Of one length whatever the shapes, since TLS does not hide a message's length."""
        return cls({party: list(map(_padded, columns)) for party, columns in shown.items()})

    def of(self, party: str) -> list[list[str]]:
        return [[shape.rstrip() for shape in some if shape.strip()] for some in self.parties.get(party, [])]


def is_tiny(session: Session, common: int) -> bool:
    """Whether shapes are to be compared. Every party comes to the same answer, since it rests on public numbers."""
    smallest = min(party.keys for party in session.parties if party.keys is not None)
    return common <= TINY_SHARE * smallest and smallest >= LEAST_KEYS


def exchange_shapes(session: Session, engine: Engine, passes: Passes | None) -> Shown:
    """Every party's shapes. A coordinator has no `passes`, and only relays."""
    shown = {session.me: _own_shapes(engine, passes)} if passes else {}
    if not session.is_centre:
        channel = session.channels[session.centre]
        channel.send_message(KeyShapes.padded(shown))
        relayed = channel.receive_message(KeyShapes, _MESSAGE_BYTES * len(session.parties))
        return {party.name: relayed.of(party.name) for party in session.parties if party.keys is not None} | shown
    for guest, channel in session.channels.items():
        shown[guest] = channel.receive_message(KeyShapes, _MESSAGE_BYTES).of(guest)
    for channel in session.channels.values():
        channel.send_message(KeyShapes.padded(shown))
    return shown


def require_alike(shown: Shown, common: int, names: Sequence[str]) -> None:
    """Stop if every party has shapes for some column, and no shape is at all of them. `names` are this party's."""
    for place, column in enumerate(zip(*shown.values(), strict=False)):
        if all(column) and not set.intersection(*map(set, column)):
            name = repr(names[place]) if place < len(names) and names[place] else str(place + 1)
            shapes = {party: [printable(shape) for shape in some] for party, some in zip(shown, column, strict=True)}
            lines = "".join(f"\n  {party}: {' or '.join(some)}" for party, some in shapes.items())
            raise PeerError(
                f"With {common:,} in common, the parties compared the shapes of their keys. They spell the key column "
                f"{name} differently, so nothing was written.{lines}\n{LEGEND}",
                f"{_cure(shapes)} If the keys are right as they are, every party names the column as COLUMN:exact.",
            )


def unmatched_shapes(engine: Engine, passes: Passes, common: int) -> Iterator[str]:
    """A note for each common shape of which no key matched, though many should have."""
    table = passes.table
    hit = passes.marks[table.sample.rows >> 3] >> (table.sample.rows & 7) & 1 == 1
    # The sample tells at no cost which columns are worth reading again. In most runs none is.
    suspects = []
    for index, shapes in enumerate(table.sample.shapes.T):
        never = Counter(shapes[(shapes != 0) & ~np.isin(shapes, shapes[hit])].tolist())
        if (most := max(never.values(), default=0)) >= 2 and most * common >= len(hit):
            suspects.append(index)
    if not suspects or common < _EXPECTED:
        return
    for index, (held, matched) in zip(suspects, _count(engine, passes, suspects, leading_zero=True), strict=True):
        for shape, count in sorted(held.items()):
            others = held.total() - count
            is_common = count >= LEAST_KEYS and count * _NOTED_ONE_IN >= held.total()
            if is_common and not matched[shape] and count * matched.total() >= _EXPECTED * others > 0:
                yield (
                    f"None of the {count:,} keys with the shape {shape} in {table.recipe.columns[index].name!r} "
                    f"matched, though {matched.total():,} of the other {others:,} did (9 is a digit, 0 a leading "
                    "zero, and A and a are letters). Another party may spell them differently, or may not have them."
                )


def _padded(shapes: list[str]) -> list[str]:
    return [shape.ljust(_SHAPE_BYTES) for shape in shapes + [""] * (SHOWN_ONE_IN - len(shapes))]


def _own_shapes(engine: Engine, passes: Passes) -> list[list[str]]:
    recipe = passes.table.recipe
    hashed = recipe.options.hash
    wanted = [index for index, column in enumerate(recipe.columns) if hashed or not column.kind]
    shown: dict[int, list[str]] = {}
    for index, (held, _) in zip(wanted, _count(engine, passes, wanted, leading_zero=False), strict=True):
        held = Counter({HEX_SHAPE.format(_HASH_DIGITS[hashed]): held.total()}) if hashed else held
        least = max(LEAST_KEYS, passes.distinct.keys.size / SHOWN_ONE_IN)
        # In alphabetical order, which tells nothing about their numbers.
        shown[index] = sorted(shape for shape, count in held.items() if count >= least)
    return [shown.get(index, []) for index in recipe.named]


def _count(
    engine: Engine, passes: Passes, columns: Sequence[int], leading_zero: bool
) -> list[tuple[Counter[str], Counter[str]]]:
    """For each of these columns, the shapes of the table's distinct keys, and of those that matched."""
    table, repeated = passes.table, passes.repeated_rows()

    def lane(block: Block) -> list[tuple[Counter[str], ...]]:
        bits = tuple(bits_of(marks, block.start, block.count) for marks in (repeated, passes.marks))
        args = table.recipe, table.answers, tuple(columns), leading_zero
        return engine.run(_block_shapes, block.rows, block.digests, *bits, *args)

    totals = [(Counter[str](), Counter[str]()) for _ in columns]
    for counts in engine.each(lane, table.blocks if columns else []):
        for (all_held, all_matched), (held, matched) in zip(totals, counts, strict=True):
            all_held.update(held)
            all_matched.update(matched)
    return totals


def _block_shapes(
    rows: Rows,
    digests: np.ndarray,
    repeated: np.ndarray,
    matched: np.ndarray,
    recipe: Recipe,
    answers: Sequence[Answers],
    columns: Sequence[int],
    leading_zero: bool,
) -> list[tuple[Counter[str], ...]]:
    standing = digests.any(axis=1) & ~unpacked(repeated, len(rows))
    groups = np.flatnonzero(standing), np.flatnonzero(standing & unpacked(matched, len(rows)))
    counts = []
    for index in columns:
        column, survey = recipe.columns[index], Survey(answers[index])
        texts = read_column(read_cells(rows, column, survey), column, recipe.options, survey)
        counts.append(tuple(count_shapes(texts.take(group), leading_zero) for group in groups))
    return counts


def _cure(shapes: Mapping[str, Sequence[str]]) -> str:
    """The kind that makes these shapes meet, as far as shapes can tell."""
    every = [shape for some in shapes.values() for shape in some]

    def meet_without(pattern: str) -> bool:
        plain = ({re.sub(pattern, "", shape.lower()) for shape in some} for some in shapes.values())
        return bool(set.intersection(*plain))

    hashes = [name for name, digits in _HASH_DIGITS.items() if HEX_SHAPE.format(digits) in every]
    kind = "Every party should name the column as "
    if "UUID" in every and hashes == ["md5"]:
        return f"{kind}COLUMN:code, which ignores a UUID's dashes."
    if len(hashes) == 1:
        return f"A party whose keys are not hashed yet should add {spell('hash', hashes[0])}."
    if any(shape.startswith("hex digest") for shape in every):
        return "Agree on one hash function, and hash the keys with it at every party."
    if any(re.match(r"9999[-/.]99?[-/.]99?(?!9)|99?[-/.]99?[-/.]9999(?!9)", shape) for shape in every):
        return f"{kind}COLUMN:date."
    if meet_without("^$"):
        return f"{kind}COLUMN:nocase."
    phone = f"COLUMN:phone, with {spell('region')}, for phone numbers with and without a country code"
    if meet_without("[^9ax*]"):
        return f"{kind}COLUMN:code, which ignores punctuation, or as {phone}."
    if not any(re.search("[A-Za-z]", shape) for shape in every):
        return f"{kind}COLUMN:int for numbers with and without leading zeros, or as {phone}."
    if not any("9" in shape for shape in every):
        return f"Check that the columns hold the same thing. If they are names, {kind.lower()}COLUMN:name."
    return "No kind makes these equal. Check that the columns hold the same thing, and remove any prefix."
