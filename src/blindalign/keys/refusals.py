"""What to tell a user about a table's keys: why a run stops, and which values count as blank.

The words give counts and row numbers, and never a key.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from blindalign.errors import InputError, spell
from blindalign.keys.columns import KeyColumn
from blindalign.keys.lookalikes import kind_needed
from blindalign.keys.survey import Question, Seen, Survey
from blindalign.options import KeyOptions
from blindalign.reports.amounts import counted

Where = Callable[[int], str]


@dataclass(frozen=True)
class Findings:
    """One whole column's survey, put into words."""

    column: KeyColumn
    survey: Survey
    options: KeyOptions
    where: Where

    @property
    def unreadable(self) -> int:
        return sum(self.survey.counts[seen] for seen, _, _ in self._faults())

    def refusals(self, sample: list[bytes]) -> Iterator[InputError]:
        """The reasons to stop. `sample` is the column's texts in the table's sample."""
        counts, kind = self.survey.counts, self.column.kind
        if not self.options.skip_invalid:
            skip = f"To treat such values as blank, add {spell('skip_invalid', True)}."
            for _, what, cure in self._faults():
                yield InputError(f"{self._subject} holds {what}.", f"{cure} {skip}")
        if counts[Seen.EITHER_FIRST] and bool(counts[Seen.DAY_FIRST]) == bool(counts[Seen.MONTH_FIRST]):
            yield self._unclear_dates()
        if kind is None and (needed := kind_needed(sample)):
            yield self._needs_kind(needed)

    def notes(self) -> Iterator[str]:
        """Sentences on the values that count as blank though they are not empty."""
        counts, blank = self.survey.counts, "Such a value counts as blank."
        if counts[Seen.MARKER]:
            yield f"{self._subject} holds {self._some(Seen.MARKER, 'marker')} for a missing value. {blank}"
        if counts[Seen.STRAY]:
            yield (
                f"{self._subject} holds {self._some(Seen.STRAY, 'stray value')}: a word or only zeros, unlike its "
                f"other keys. {blank} {_insist()}"
            )
        if self.options.skip_invalid:
            yield from (f"{self._subject} holds {what}. {blank}" for _, what, _ in self._faults())

    @property
    def _subject(self) -> str:
        return f"The key column {self.column.name!r}"

    def _some(self, seen: Seen, thing: str) -> str:
        count, places = self.survey.counts[seen], [self.where(row) for row in self.survey.examples[seen]]
        return f"{counted(count, thing)} ({listed(places, count)})"

    def _faults(self) -> Iterator[tuple[Seen, str, str]]:
        """Each sort of value that cannot be used: what is counted, what the column holds, and the cure."""
        counts, kind = self.survey.counts, self.column.rules
        as_text = f"Export the table again from its source, with this column as text. {_insist()}"
        dropped = "a spreadsheet has dropped the last digits"
        if counts[seen := Seen.INEXACT_FLOAT]:
            what = f"{self._some(seen, 'floating-point number')} too large to be exact, so digits may already be lost"
            yield seen, what, "Export or read the column again as text or as integers."
        if counts[seen := Seen.ROUNDED]:
            yield seen, f"{self._some(seen, 'number')} in a form like 9.99E+99: {dropped}", as_text
        if counts[seen := Seen.CUT] and self.survey.settled.get(Question.ALL_CUT):
            yield seen, f"{self._some(seen, 'long number')} with only zeros from the 16th digit on: {dropped}", as_text
        if counts[seen := Seen.MASKED]:
            what = f"{self._some(seen, 'masked key')} with * or X for some characters, which would match other people's"
            yield seen, what, f"Export the column again without masking. {_insist()}"
        if counts[seen := Seen.INVALID] and kind:
            cure = "Correct the table."
            if (hint := kind.hint) and getattr(self.options, hint.option) is None:
                cure = hint.sentence.format(spell(hint.option, hint.example))
            yield seen, f"{self._some(seen, 'value')} that cannot be read as {kind.holds}", cure

    def _unclear_dates(self) -> InputError:
        others = "No other date in it settles the order"
        if self.survey.counts[Seen.DAY_FIRST]:
            day, month = (self.where(self.survey.examples[seen][0]) for seen in (Seen.DAY_FIRST, Seen.MONTH_FIRST))
            others = f"It has both orders: the day first in {day}, and the month first in {month}"
        dates = self._some(Seen.EITHER_FIRST, "date")
        return InputError(
            f"{self._subject} holds {dates} whose day and month cannot be told apart. {others}.",
            f"Add {spell('date_format', '%d/%m/%Y')} or {spell('date_format', '%m/%d/%Y')}.",
        )

    def _needs_kind(self, kind: str) -> InputError:
        things = "formatted phone numbers" if kind == "phone" else "dates that are not in the form YYYY-MM-DD"
        region = f", with {spell('region')} for numbers without a country code" if kind == "phone" else ""
        return InputError(
            f"Most keys in the column {self.column.name!r} are {things}, "
            "and would miss the same ones written another way.",
            f"Every party should name the column as COLUMN:{kind}{region}; "
            "or as COLUMN:exact, to compare them as written.",
        )


def repeats_refusal(duplicate_rows: int, examples: Sequence[tuple[int, int]], where: Where) -> InputError:
    pairs = [f"{where(max(pair))} repeats {where(min(pair))}" for pair in examples[:3]]
    drop, first, last, keep = (spell("duplicates", policy) for policy in ("drop", "first", "last", "keep"))
    return InputError(
        f"The table has {counted(duplicate_rows, 'row')} with the key of an earlier row "
        f"({listed(pairs, duplicate_rows)}).",
        f"Add {drop}, so that a repeated key matches nobody, or add a key column that tells the rows apart. "
        f"If such rows are surely the same sample, {first} or {last} uses one of them. "
        f"A run that only aligns, on one key, can also write them all with {keep}.",
    )


def listed(examples: Sequence[str], count: int) -> str:
    return "; ".join(examples) + (f"; and {count - len(examples):,} more" if count > len(examples) else "")


def _insist() -> str:
    return "If these really are keys, every party names the column as COLUMN:exact."
