"""What an alignment gives back in Python."""

from typing import TYPE_CHECKING, Any, Generic, TypeVar

from blindalign.reports import Report
from blindalign.reports.amounts import counted, share

if TYPE_CHECKING:
    import numpy as np

    from blindalign.alignment.rows.deliver import Aligned


Table = TypeVar("Table")


class Result(Generic[Table]):
    """One party's outcome. Only `report` is set under reveal="count", with keep=False and for a coordinator."""

    def __init__(self, report: Report, aligned: "Aligned | None") -> None:
        self.report = report
        self._aligned: Any = aligned

    @property
    def table(self) -> Table:
        """The aligned rows, in the type that was passed (Polars for a path)."""
        return self._aligned and self._aligned.table

    @property
    def rows(self) -> "np.ndarray":
        """The aligned rows' positions in the input, as a NumPy array."""
        return self._aligned and self._aligned.rows

    @property
    def unmatched(self) -> Table:
        """Every other row of the input."""
        return self._aligned and self._aligned.unmatched

    def __repr__(self) -> str:
        """Counts only, since a repr ends up in logs."""
        report = self.report
        names = ", ".join(party["name"] for party in report.parties)
        return f"<Result for {report.party}: {overlap(report)}; {report.protocol} among {names}>"


def overlap(report: Report) -> str:
    """The number of common keys, and its share of this party's."""
    if report.common is None:
        return "no count"
    text = f"{counted(report.common, 'key')} in common"
    own = report.distinct_keys
    return f"{text}, {share(report.common, own)} of this party's {own:,}" if own else text
