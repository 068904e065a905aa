"""What a party is told once its run has succeeded."""

from collections.abc import Iterable
from pathlib import Path

from blindalign.alignment.result import overlap
from blindalign.reports import Report
from blindalign.reports.amounts import counted, duration, size

#: An overlap below this share of the smallest set suggests keys that are written differently.
TINY_SHARE = 0.01


def summary(report: Report, written: Iterable[tuple[Report, Path | None]], unmatched: Path | None = None) -> str:
    """`written` has each party's report and aligned file: this party's, or in a rehearsal everyone's."""
    lines = [f"Done: {overlap(report)}."]
    lines += [f"Wrote {counted(its.common_rows or 0, 'row')} to {out}." for its, out in written if out]
    if unmatched:
        others = (report.rows or 0) - (report.common_rows or 0)
        lines.append(f"Wrote the other {counted(others, 'row')} to {unmatched}.")
    if report.blank_keys:
        lines.append(f"{counted(report.blank_keys, 'row')} had a blank key, which never matches.")
    if report.duplicate_rows:
        lines.append(f"{counted(report.duplicate_rows, 'row')} repeated the key of another row.")
    backend = f" (with {report.backend})" if report.backend else ""
    lines.append(
        f"Protocol {report.protocol}{backend}: {duration(report.seconds)} in all, "
        f"{size(report.bytes_sent)} sent, {size(report.bytes_received)} received."
    )
    if _is_tiny(report):
        lines.append(
            "If you expected more, the keys may be written differently. Each party can run\n"
            "`blindalign inspect TABLE --key COLUMN` and compare the shapes that it shows, which hold no key."
        )
    return "\n".join(lines)


def _is_tiny(report: Report) -> bool:
    smallest = min((party["keys"] for party in report.parties if party["keys"] is not None), default=0)
    return report.common is not None and report.common <= TINY_SHARE * smallest
