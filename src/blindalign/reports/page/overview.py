"""The five plain sentences that open the page, and the rest of who learned what."""

import re
from collections.abc import Iterable
from typing import TypeVar

from blindalign.reports.amounts import listed
from blindalign.reports.report import Report

Key = TypeVar("Key")

_CONNECTION = (
    "The connection was encrypted (TLS 1.3), each guest checked the other end against the certificate named in its "
    "invite, and only holders of a secret invite were let in."
)
_ASSUMED = (
    "This assumes that every party ran the unmodified program on its true table and that the invites reached the "
    "right people; the program has had no outside audit."
)


def overview(report: Report) -> list[str]:
    """What was compared with whom, what this party and the others learned, the connection, and the assumptions."""
    if report.party is None:
        return ["This step ran on one machine, and nothing was sent to anyone."] if report.status == "ok" else []
    if report.fingerprint is None:
        return ["The parties never agreed to start, so nothing derived from a key or a row was sent."]
    return [_compared(report), _own(report), _others(report), _CONNECTION, _ASSUMED]


def further_learning(report: Report) -> list[tuple[str, str]]:
    """The sentences of `learned` that the overview leaves out, each once, beside the parties that it is true of."""
    parties: dict[str, list[str]] = {}
    for name, text in report.learned.items():
        for sentence in _sentences(text)[1:]:
            parties.setdefault(sentence, []).append(name)
    grouped = _grouped((tuple(names), sentence) for sentence, names in parties.items())
    everyone = tuple(report.learned)
    return [("Everyone" if names == everyone else ", ".join(names), " ".join(said)) for names, said in grouped.items()]


def _compared(report: Report) -> str:
    others = listed([party["name"] for party in report.parties if party["name"] != report.party])
    job = report.terms.get("job", "alignment")
    if report.rows is None:
        return f"This party, {report.party}, coordinated the {job} among {others}, and brought no table."
    table = f"the table {report.inputs[0]['name']}" if report.inputs else "its table"
    if not report.key_columns:
        return f"This party, {report.party}, used {table} for {job} together with {others}, and sent none of its rows."
    key = listed([column["name"] or "its keys" for column in report.key_columns])
    then = "" if job == "alignment" else f", and used the common rows for {job}"
    return f"This party, {report.party}, compared {key} in {table} with the data of {others}{then}."


def _own(report: Report) -> str:
    if report.party not in report.learned:
        return "The run stopped early and wrote nothing, but this party's program may have seen the result."
    return f"It {_learned(report)} {_opening(report.learned[report.party])}."


def _others(report: Report) -> str:
    openings = {name: _opening(text) for name, text in report.learned.items()}
    own = openings.pop(report.party or "", None)
    if not openings:
        return "The other parties may have seen their results too, and nothing more."
    clauses = [
        f"{'each of ' * (len(names) > 1)}{listed(names)} {_learned(report)} {'the same' if text == own else text}"
        for text, names in _grouped((text, name) for name, text in openings.items()).items()
    ]
    return f"From the other side, {'; '.join(clauses)}."


def _learned(report: Report) -> str:
    return "learned" if report.status == "ok" else "learned at most"


def _opening(text: str) -> str:
    first = _sentences(text)[0].removesuffix(".")
    return first[:1].lower() + first[1:]


def _sentences(text: str) -> list[str]:
    return re.split(r"(?<=\.) ", text)


def _grouped(items: Iterable[tuple[Key, str]]) -> dict[Key, list[str]]:
    groups: dict[Key, list[str]] = {}
    for key, item in items:
        groups.setdefault(key, []).append(item)
    return groups
