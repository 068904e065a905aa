"""What a party is told once its run has succeeded."""

from blindalign.api.result import overlap
from blindalign.options import OutputOptions
from blindalign.reports import Report
from blindalign.reports.amounts import counted, duration, size

#: An overlap below this share of the smallest set suggests keys that are written differently.
TINY_SHARE = 0.01


def summary(report: Report, outputs: OutputOptions) -> str:
    lines = [f"Done: {overlap(report)}." if report.common is not None else "Done."]
    written = report.common_rows or report.common or 0
    if outputs.out:
        lines.append(f"Wrote {counted(written, 'row')} to {outputs.out}.")
    if outputs.unmatched:
        lines.append(f"Wrote the other {counted((report.rows or 0) - written, 'row')} to {outputs.unmatched}.")
    if report.blank_keys:
        lines.append(f"{counted(report.blank_keys, 'row')} had a blank key, which never matches.")
    if report.duplicate_rows:
        lines.append(f"{counted(report.duplicate_rows, 'row')} repeated the key of another row.")
    backend = f" on {report.backend}" if report.backend else ""
    lines.append(
        f"{report.protocol}{backend} took {duration(report.seconds)}; "
        f"sent {size(report.bytes_sent)}, received {size(report.bytes_received)}."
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
