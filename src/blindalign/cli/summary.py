"""What a party is told once its run has succeeded."""

from collections.abc import Iterable
from typing import Any

from blindalign.alignment.result import overlap
from blindalign.reports import Report
from blindalign.reports.amounts import counted, duration, size
from blindalign.reports.figures import Grid, held_out, matched_passes, model_grids
from blindalign.storage import Location

#: An overlap below this share of the smallest set suggests keys that are written differently.
TINY_SHARE = 0.01
#: Longer lists are cut in the summary. The reports have them whole.
MOST_LINES = 120
MOST_PASSES = 12


def summary(report: Report, written: Iterable[tuple[Report, Any]], unmatched: Any = None) -> str:
    """An alignment's summary. `written` has each party's report and aligned file: in a rehearsal, everyone's."""
    lines = [f"Done: {overlap(report)}.", *pass_lines(report)]
    for its, out in written:
        lines += [f"Wrote {counted(its.common_rows or 0, 'row')} to {Location.of(out)}."] if out else []
        lines += [] if its is report else [f"  {note}" for note in its.notes]
    if unmatched:
        others = (report.rows or 0) - (report.common_rows or 0)
        lines.append(f"Wrote the other {counted(others, 'row')} to {Location.of(unmatched)}.")
    lines += key_lines(report) + closing_lines(report)
    if _is_tiny(report):
        lines.append(
            "If you expected more, the keys may be written differently. Each party can run\n"
            "`blindalign inspect TABLE --key COLUMN` and compare the shapes that it shows, which hold no key."
        )
    return "\n".join(lines)


def pass_lines(report: Report) -> list[str]:
    """How many keys each pass matched."""
    matched = matched_passes(report)
    lines = [f"  {label}: {count:,}" for label, count in matched[:MOST_PASSES]]
    if rest := matched[MOST_PASSES:]:
        lines.append(f"  {len(rest)} more, listed in the report: {sum(count for _, count in rest):,}")
    return lines


def key_lines(report: Report) -> list[str]:
    """The rows whose keys were blank or repeated."""
    lines = []
    if report.blank_keys:
        lines.append(f"{counted(report.blank_keys, 'row')} had a blank key, which never matches.")
    if report.duplicate_rows:
        lines.append(f"{counted(report.duplicate_rows, 'row')} had a repeated key.")
    return lines


def metric_lines(report: Report) -> list[str]:
    """A model's figures on the held-out rows, together and alone."""
    return _aligned(held_out(report))


def column_lines(report: Report) -> list[str]:
    """This party's weights and information values, and a scorecard's bins and points where they are few."""
    first, *bins = list(map(_aligned, model_grids(report))) or [[]]
    lines = [line for table in bins for line in table]
    if len(first) + len(lines) <= MOST_LINES:
        return first + lines
    return [
        *first[:MOST_LINES],
        f"The {'bins and points' if bins else 'rest'} are in the HTML report: --report FILE.html.",
    ]


def closing_lines(report: Report) -> list[str]:
    """The run's notes, its time and its traffic."""
    how = f"Protocol {report.protocol}" if report.protocol else "The run"
    backend = f" (with {report.backend})" if report.backend else ""
    traffic = f"{size(report.bytes_sent)} sent, {size(report.bytes_received)} received"
    return [*report.notes, f"{how}{backend}: {duration(report.seconds)} in all, {traffic}."]


def _aligned(grid: Grid) -> list[str]:
    if not grid.rows:
        return []
    # A category is a cell's text, which must not steer the terminal.
    rows = [[grid.caption or grid.headings[0], *grid.headings[1:]], *grid.rows]
    rows = [[cell if cell.isprintable() else repr(cell) for cell in row] for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["", *(f"  {name:<{first}}  {'  '.join(map(str.rjust, cells, widths))}".rstrip() for name, *cells in rows)]


def _is_tiny(report: Report) -> bool:
    smallest = min((party["keys"] for party in report.parties if party["keys"] is not None), default=0)
    return report.common is not None and report.common <= TINY_SHARE * smallest
