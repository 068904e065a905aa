"""Why a run would stop on these keys, in words that give counts and row numbers and never a key."""

from collections.abc import Callable, Iterator, Sequence

from blindalign.keys.digests import KeyColumn
from blindalign.keys.lookalikes import kind_needed
from blindalign.keys.survey import Seen, Survey
from blindalign.options import KeyOptions
from blindalign.reports.amounts import counted

Where = Callable[[int], str]


def column_refusals(
    column: KeyColumn, survey: Survey, sample: list[bytes], options: KeyOptions, where: Where
) -> Iterator[str]:
    counts, name = survey.counts, column.name
    subject = f"The key column {name!r}"

    def some(seen: Seen, thing: str) -> str:
        places = [where(position) for position in survey.examples[seen]]
        return f"{counted(counts[seen], thing)} ({listed(places, counts[seen])})"

    if counts[Seen.INEXACT_FLOAT] and not (column.kind and options.skip_invalid):
        yield (
            f"{subject} holds {some(Seen.INEXACT_FLOAT, 'floating-point number')} too large to be exact, "
            "so digits may already be lost.\nExport or read the column again as text or as integers."
        )
    if counts[Seen.ROUNDED]:
        yield (
            f"{subject} holds {some(Seen.ROUNDED, 'number')} in a form like 9.99E+99: a spreadsheet has dropped "
            "the last digits.\nExport the table again from its source, with this column as text. "
            "If these really are the keys, every party writes --key COLUMN:exact."
        )
    if counts[Seen.INVALID] and not options.skip_invalid:
        thing, cure = _unreadable(column.kind, options)
        yield (
            f"{subject} holds {some(Seen.INVALID, 'value')} that cannot be read as {thing}.\n"
            f"{cure}Correct such values, or add --skip-invalid to treat them as blank."
        )
    if counts[Seen.EITHER_FIRST] and bool(counts[Seen.DAY_FIRST]) == bool(counts[Seen.MONTH_FIRST]):
        others = "No other date in it settles the order"
        if counts[Seen.DAY_FIRST]:
            day, month = (where(survey.examples[seen][0]) for seen in (Seen.DAY_FIRST, Seen.MONTH_FIRST))
            others = f"It has both orders: the day first in {day}, and the month first in {month}"
        yield (
            f"{subject} holds {some(Seen.EITHER_FIRST, 'date')} whose day and month cannot be told apart. {others}.\n"
            "Add --date-format %d/%m/%Y or --date-format %m/%d/%Y."
        )
    if column.kind is None and (kind := kind_needed(sample)):
        things = "formatted phone numbers" if kind == "phone" else "dates that are not in the form YYYY-MM-DD"
        region = ", with --region for numbers without a country code" if kind == "phone" else ""
        yield (
            f"Most keys in the column {name!r} are {things}, and would miss the same ones written another way.\n"
            f"Every party should write --key COLUMN:{kind}{region}; or --key COLUMN:exact, to compare them as written."
        )


def repeats_refusal(duplicate_rows: int, examples: Sequence[tuple[int, int]], where: Where) -> str:
    pairs = [f"{where(max(pair))} repeats {where(min(pair))}" for pair in examples[:3]]
    return (
        f"The table has {counted(duplicate_rows, 'row')} with the key of an earlier row "
        f"({listed(pairs, duplicate_rows)}).\n"
        "Add --duplicates first or --duplicates last to use one row of each key, --duplicates keep to write them all, "
        "or another --key that tells them apart."
    )


def listed(examples: Sequence[str], count: int) -> str:
    return "; ".join(examples) + (f"; and {count - len(examples):,} more" if count > len(examples) else "")


def _unreadable(kind: str | None, options: KeyOptions) -> tuple[str, str]:
    if kind == "phone":
        cure = "" if options.region else "Numbers without a country code need --region, as in --region GB. "
        return "a phone number", cure
    if kind == "date":
        return "a date", "An unusual spelling or a two-digit year needs its --date-format, as in %d/%m/%y. "
    return "a whole number", ""
