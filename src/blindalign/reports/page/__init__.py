"""The report as one self-contained page, for a data owner or a compliance officer."""

from collections.abc import Iterable
from html import escape
from pathlib import Path
from typing import Any

from blindalign.reports.amounts import counted, duration, share, size
from blindalign.reports.figures import Grid, held_out, matched_passes, model_grids
from blindalign.reports.page.charts import bars, loss_curve, roc_curves
from blindalign.reports.page.markup import bullets, capitalised, grid, pairs, paragraph, section
from blindalign.reports.page.overview import further_learning, overview
from blindalign.reports.report import HTML_OPENING, Report

_HEAD = """
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>blindalign report</title>
"""
_REVEALED = {
    "common": "Each party's own rows for the keys that all hold",
    "pairwise": "Each party's own rows for the keys that all hold, and the host's overlap with each guest",
    "count": "Only the number of keys that all hold",
}
_TERMS = {
    "key columns": "Columns in the key",
    "key kinds": "Their kinds",
    "key rules": "Version of their rules",
    "holdout": "Share held out",
    "rounds": "Most rounds",
}
_METRICS = (
    "AUC is the chance that a positive row scores above a negative one, where 0.5 is guessing. KS is the widest gap "
    "between the share of positives found and that of negatives flagged. "
)


def render_page(report: Report) -> str:
    """What a reader must know comes first, the evidence after it, and the timings last."""
    byline = [f"Report of {report.party}" if report.party else "Report", report.started, f"blindalign {report.version}"]
    sentences = "".join(map(paragraph, overview(report)))
    body = [
        paragraph(" · ".join(filter(None, byline)), "soft"),
        f"<h1>{escape(_headline(report))}</h1>",
        sentences and f'<div id="overview">{sentences}</div>',
        paragraph(report.error, "error"),
        section("purpose", "Purpose, as this party stated it", paragraph(report.purpose)),
        section("notes", "Notes", bullets(report.notes)),
        section("metrics", "Did joining help?", _metrics(report)),
        section("rows", "This party's rows", _rows(report)),
        section("passes", "Matches by pass", _passes(report)),
        section("key", "Key columns and their rules", _key_columns(report)),
        section("inputs", "Read", _files(report.inputs)),
        section("outputs", "Written", _files(report.outputs)),
        section("parties", "Parties", pairs((party["name"], _party(report, party)) for party in report.parties)),
        section("learned", "More on who learned what", pairs(further_learning(report))),
        section("terms", "What the parties agreed", pairs(_terms(report))),
        section("fingerprint", "Fingerprint", _fingerprint(report)),
        section("columns", "The model's columns", *map(_grid, model_grids(report))),
        section("loss", "Loss by round", loss_curve(report.losses) if report.losses else ""),
        section("time", "Time and traffic", pairs(_facts(report)), _phases(report)),
        paragraph(_secrecy(report), "soft"),
    ]
    style = Path(__file__).with_name("style.css").read_text("utf-8")
    return "\n".join(
        [HTML_OPENING + _HEAD + f"<style>\n{style}</style>", "<body>", *filter(None, body), "</body>\n</html>\n"]
    )


def _headline(report: Report) -> str:
    if report.status != "ok":
        return "The run was interrupted" if report.status == "interrupted" else "The run failed"
    if report.converged is not None:
        outcome = "converged" if report.converged else "stopped without converging"
        return f"Training {outcome}" + (f" after {counted(len(report.losses), 'round')}" if report.losses else "")
    return "The run is complete" if report.common is None else f"{counted(report.common, 'key')} in common"


def _metrics(report: Report) -> str:
    figures, metrics = held_out(report), report.metrics
    if not figures.rows:
        return ""
    joint, alone = metrics.get("roc_own") or metrics.get("roc") or [], metrics.get("roc_alone") or []
    meaning = "R² is the share of the label's variance that a model explains. " if "r2" in metrics else _METRICS
    meaning += "Alone is a model of this party's own data."
    return _grid(figures) + paragraph(meaning, "soft") + (roc_curves(joint, alone) if joint or alone else "")


def _rows(report: Report) -> str:
    if report.rows is None:
        return ""
    chart = ""
    if report.common_rows is not None:
        amounts = {"Common rows": report.common_rows, "Other rows": report.rows - report.common_rows}
        chart = bars([(label, count, f"{count:,} ({share(count, report.rows)})") for label, count in amounts.items()])
    counts = {
        "Rows read": report.rows,
        "With a blank key": report.blank_keys,
        "With a repeated key": report.duplicate_rows,
        "Distinct keys": None if report.blank_keys is None else report.distinct_keys,
        "Keys in common": report.common,
    }
    return chart + pairs((label, f"{count:,}") for label, count in counts.items() if count is not None)


def _passes(report: Report) -> str:
    matched = matched_passes(report)
    chart = bars([(label, count, f"{count:,}") for label, count in matched]) if matched else ""
    idle = len(report.passes) - len(matched)
    return chart + paragraph(f"{idle} of the {len(report.passes)} passes matched nothing." if idle else "", "soft")


def _key_columns(report: Report) -> str:
    return pairs((column["name"] or "The list of keys", column["rule"]) for column in report.key_columns)


def _files(records: Iterable[dict[str, Any]]) -> str:
    rows = []
    for record in records:
        facts = [f"{record['bytes']:,} bytes" if record.get("bytes") is not None else "", record.get("hashed", "")]
        digest = f"SHA-256<br><code>{escape(record['sha256'])}</code>" if record.get("sha256") else ""
        cell = " · ".join(filter(None, [*map(escape, facts), digest]))
        rows.append(f'<tr><th scope="row">{escape(record["name"])}</th><td>{cell}</td></tr>')
    return f'<table class="file">{"".join(rows)}</table>' if rows else ""


def _party(report: Report, party: dict[str, Any]) -> str:
    facts = [
        "this party" if party["name"] == report.party else "",
        "" if party["keys"] is None else counted(party["keys"], "row" if report.passes else "key"),
        f"at {party['address']}" if party.get("address") else "",
    ]
    return capitalised(", ".join(filter(None, facts)) or "its address was not seen from here")


def _terms(report: Report) -> list[tuple[str, str | None]]:
    """The protocol's name means nothing to most readers, so it stands only beside its explanation."""
    terms = {name.removeprefix("--"): value for name, value in report.terms.items()}
    protocol, reveal = terms.pop("protocol", None), terms.pop("reveal", "")
    method = report.method and report.method + (
        f" In the manual, the way of matching keys is called {protocol}." if protocol else ""
    )
    return [
        ("Method", method),
        ("Result of matching", _REVEALED.get(reveal)),
        *((_TERMS.get(name, capitalised(name)), value) for name, value in terms.items()),
    ]


def _fingerprint(report: Report) -> str:
    if not report.fingerprint:
        return ""
    advice = "Every party's report shows the same fingerprint, unless somebody stood in between."
    return f"<code>{escape(report.fingerprint)}</code>{paragraph(advice, 'soft')}"


def _facts(report: Report) -> list[tuple[str, str | None]]:
    traffic = f"{size(report.bytes_sent)} sent, {size(report.bytes_received)} received" if report.fingerprint else None
    return [("Traffic", traffic), ("Library used", report.backend), ("In all", duration(report.seconds))]


def _phases(report: Report) -> str:
    return bars([(capitalised(name), seconds, duration(seconds)) for name, seconds in report.seconds_by_phase.items()])


def _secrecy(report: Report) -> str:
    if report.columns:
        return "This page holds no key and no row. It does show the model's columns, with their bins and categories."
    return "This page holds no key and no cell of any table."


def _grid(figures: Grid) -> str:
    return grid(figures.headings, figures.rows, figures.caption)
