"""The report as one self-contained page, for a data owner or a compliance officer."""

from collections.abc import Iterable
from html import escape

from blindalign.reports.amounts import counted, duration, share, size
from blindalign.reports.charts import bars, loss_curve
from blindalign.reports.report import Report

#: How every page begins, which tells it from a file that must not be replaced.
HTML_OPENING = '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n<meta name="generator" content="blindalign">'

_HEAD = """
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>blindalign report</title>
<style>
:root { color-scheme: light dark; --soft: #5b6470; --line: #dde1e6; --accent: #1f6fb2; --bad: #b3261e; }
@media (prefers-color-scheme: dark) { :root { --soft: #a4adb8; --line: #343a42; --accent: #6cb2ee; --bad: #f2938c; } }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 48rem; margin: 2.5rem auto; padding: 0 1rem; }
body { overflow-wrap: anywhere; print-color-adjust: exact; }
h1 { font-size: 1.9rem; line-height: 1.2; margin: .2rem 0 .6rem; }
h2 { font-size: 1.1rem; margin: 2rem 0 .5rem; }
section { break-inside: avoid; }
table { border-collapse: collapse; width: 100%; }
th, td { text-align: left; vertical-align: top; padding: .35rem .75rem .35rem 0; border-top: 1px solid var(--line); }
th { font-weight: 500; width: 28%; }
code { font-size: 1.1rem; }
.soft { color: var(--soft); margin: .4rem 0; font-size: .9rem; }
.error { border-left: 4px solid var(--bad); padding: .3rem 1rem; white-space: pre-wrap; }
.bars th, .bars td { border: 0; vertical-align: middle; padding-block: .2rem; }
.track { background: linear-gradient(var(--line), var(--line)) 0 50% / 100% 1px no-repeat content-box; }
.bar { height: 1rem; background: var(--accent); border-radius: 2px; }
.number { width: 26%; text-align: right; font-variant-numeric: tabular-nums; padding-right: 0; }
svg line { stroke: var(--line); } svg text { fill: var(--soft); font-size: 13px; } svg circle { fill: var(--accent); }
svg polyline { fill: none; stroke: var(--accent); stroke-width: 2.5; stroke-linejoin: round; }
</style>
"""


def render_page(report: Report) -> str:
    byline = f"Report of {report.party}" if report.party else "Report"
    body = [
        _paragraph(f"{byline} · blindalign {report.version}", "soft"),
        f"<h1>{escape(_headline(report))}</h1>",
        _paragraph(report.error, "error") if report.error else "",
        _section("rows", "This party's rows", _rows(report)),
        _section("loss", "Loss by round", loss_curve(report.losses) if report.losses else ""),
        _section("learned", "Who learned what", _pairs(report.learned.items())),
        _section("parties", "Parties", _pairs((party["name"], _declared(party["keys"])) for party in report.parties)),
        _section("terms", "Terms", _terms(report)),
        _section("fingerprint", "Fingerprint", _fingerprint(report)),
        _section("time", "Time by phase", _phases(report)),
        _section("run", "The run", _pairs(_facts(report))),
        _paragraph("This page holds no key and no cell of any table.", "soft"),
    ]
    return HTML_OPENING + _HEAD + "<body>\n" + "\n".join(filter(None, body)) + "\n</body>\n</html>\n"


def _headline(report: Report) -> str:
    if report.status != "ok":
        return "The run was interrupted" if report.status == "interrupted" else "The run failed"
    if report.converged is not None:
        outcome = "converged" if report.converged else "stopped without converging"
        return f"Training {outcome} after {counted(len(report.losses), 'round')}"
    return "The run is complete" if report.common is None else f"{counted(report.common, 'key')} in common"


def _rows(report: Report) -> str:
    if report.rows is None or report.distinct_keys is None or report.duplicate_rows is None:
        return ""
    amounts, kept_repeats = {"Distinct key": report.distinct_keys}, 0
    if report.common is not None:
        common = report.common_rows or report.common
        amounts = {"Common": common, "Unmatched": report.distinct_keys - report.common}
        kept_repeats = common - report.common
    amounts |= {"Blank key": report.blank_keys or 0, "Repeated key": report.duplicate_rows - kept_repeats}
    return bars([(label, amount, f"{amount:,} ({share(amount, report.rows)})") for label, amount in amounts.items()])


def _terms(report: Report) -> str:
    return _pairs((_capitalised(name.removeprefix("--")), value) for name, value in report.terms.items())


def _capitalised(name: str) -> str:
    return name[:1].upper() + name[1:]


def _phases(report: Report) -> str:
    phases = report.seconds_by_phase.items()
    return bars([(_capitalised(name), seconds, duration(seconds)) for name, seconds in phases])


def _fingerprint(report: Report) -> str:
    if not report.fingerprint:
        return ""
    advice = "Every party's report shows the same fingerprint, unless somebody stood in between."
    return f"<code>{escape(report.fingerprint)}</code>{_paragraph(advice, 'soft')}"


def _facts(report: Report) -> list[tuple[str, str]]:
    facts = {
        "Status": report.status,
        "Started": report.started,
        "Took": duration(report.seconds),
        "Rows read": None if report.rows is None else f"{report.rows:,}",
        "Sent": size(report.bytes_sent),
        "Received": size(report.bytes_received),
        "Backend": report.backend,
    }
    return [(name, value) for name, value in facts.items() if value]


def _declared(keys: int | None) -> str:
    return "declared no size" if keys is None else counted(keys, "key")


def _pairs(pairs: Iterable[tuple[str, str]]) -> str:
    rows = "".join(f'<tr><th scope="row">{escape(name)}</th><td>{escape(value)}</td></tr>' for name, value in pairs)
    return rows and f"<table>{rows}</table>"


def _paragraph(text: str, style: str) -> str:
    return f'<p class="{style}">{escape(text)}</p>'


def _section(name: str, title: str, content: str) -> str:
    return content and f'<section id="{name}"><h2>{escape(title)}</h2>{content}</section>'
