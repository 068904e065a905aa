"""A report's figures as labelled text, so that the command's summary and the HTML page say the same."""

from dataclasses import dataclass
from typing import Any

from blindalign.reports.report import Report


@dataclass(frozen=True)
class Grid:
    """A small table whose first column is a name and whose others are figures."""

    headings: list[str]
    rows: list[list[str]]
    caption: str = ""


def held_out(report: Report) -> Grid:
    """How well the joint model does on rows that it was not fitted on, beside this party's model alone."""
    metrics, rows = report.metrics, []
    # By row, a guest's own model can be compared only on that guest's own rows.
    by_row = any(name in metrics for name in ("auc_own", "r2_own"))
    for name, label in (("auc", "AUC"), ("ks", "KS"), ("r2", "R²")):
        alone = metrics.get(f"{name}_alone")
        if metrics.get(name) is not None or (alone is not None and not by_row):
            scope = f"{metrics.get('holdout_rows', 0):,} held-out rows{' of all parties' * by_row}"
            rows.append([f"{label} on {scope}", _figure(metrics.get(name)), _figure(None if by_row else alone)])
        if metrics.get(f"{name}_own") is not None:
            scope = f"this party's {metrics.get('own_holdout_rows', 0):,}"
            rows.append([f"{label} on {scope}", _figure(metrics[f"{name}_own"]), _figure(alone)])
    return Grid(["Higher is better", "Together", "Alone"], rows)


def model_grids(report: Report) -> list[Grid]:
    """This party's weights or information values, and then each of a scorecard's columns with its bins."""
    shown = [
        (heading, name)
        for heading, name in (("Weight", "weight"), ("Information value", "information_value"))
        if any(column.get(name) is not None for column in report.columns)
    ]
    rows = [[column["name"], *(_figure(column.get(name), ".4g") for _, name in shown)] for column in report.columns]
    grids = [Grid(["Column", *(heading for heading, _ in shown)], rows)] if rows else []
    return grids + [_bins(column) for column in report.columns if column.get("bins")]


def matched_passes(report: Report) -> list[tuple[str, int]]:
    """Each pass that matched something: its number and columns, and its count."""
    return [
        (f"Pass {number}{': ' * bool(each['columns'])}{' + '.join(each['columns'])}", each["common"])
        for number, each in enumerate(report.passes, 1)
        if each.get("common")
    ]


def _bins(column: dict[str, Any]) -> Grid:
    rows = [
        [
            each["bin"],
            _figure(each["rows"], ",.0f"),
            _figure(each["weight_of_evidence"], ".3f"),
            _figure(each["points"], ".0f"),
        ]
        for each in column["bins"]
    ]
    return Grid(["Bin", "Rows", "Weight of evidence", "Points"], rows, column["name"])


def _figure(value: float | None, spelling: str = ".4f") -> str:
    return "" if value is None else format(value, f"z{spelling}")
