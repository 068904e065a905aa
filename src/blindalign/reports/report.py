"""The facts of one party's run. No field ever holds a key or a cell."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from blindalign.version import __version__

#: How every report begins, which tells it from a file that must not be replaced.
JSON_OPENING = '{\n  "generator": "blindalign report",'
HTML_OPENING = '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n<meta name="generator" content="blindalign">'


@dataclass
class Report(Mapping[str, Any]):
    """Filled in as the run goes, so a field is None where the run stopped earlier or it does not apply."""

    status: Literal["running", "ok", "failed", "interrupted"] = "running"
    error: str | None = None
    started: str | None = None
    version: str = __version__
    #: The name of the party that wrote this report.
    party: str | None = None
    protocol: str | None = None
    reveal: str | None = None
    #: The technique, in plain words.
    method: str | None = None
    terms: dict[str, str] = field(default_factory=dict)
    fingerprint: str | None = None
    parties: list[dict[str, Any]] = field(default_factory=list)
    rows: int | None = None
    blank_keys: int | None = None
    duplicate_rows: int | None = None
    common: int | None = None
    #: More than `common` only under `--duplicates keep`.
    common_rows: int | None = None
    bytes_sent: int = 0
    bytes_received: int = 0
    seconds: float = 0.0
    seconds_by_phase: dict[str, float] = field(default_factory=dict)
    backend: str | None = None
    learned: dict[str, str] = field(default_factory=dict)
    losses: list[float] = field(default_factory=list)
    converged: bool | None = None
    purpose: str | None = None
    #: Each key column's `name`, `kind` and `rule`.
    key_columns: list[dict[str, str]] = field(default_factory=list)
    #: Each one's `name`, `bytes` and `sha256`, and where it is not one file, what was `hashed`.
    inputs: list[dict[str, Any]] = field(default_factory=list)
    outputs: list[dict[str, Any]] = field(default_factory=list)
    #: With several passes, each one's `columns` and `common`.
    passes: list[dict[str, Any]] = field(default_factory=list)
    #: Sentences that this party should read, such as which values were taken as blank.
    notes: list[str] = field(default_factory=list)
    #: `holdout_rows`, and `auc`, `ks`, `auc_alone`, `roc` and `roc_alone`, or `r2` and `r2_alone`.
    metrics: dict[str, Any] = field(default_factory=dict)
    #: Each own column's `name`, and its `weight` or its `information_value` and `bins`.
    columns: list[dict[str, Any]] = field(default_factory=list)

    @property
    def distinct_keys(self) -> int | None:
        if self.rows is None:
            return None
        return self.rows - (self.blank_keys or 0) - (self.duplicate_rows or 0)

    def __getitem__(self, name: str) -> Any:
        """The same spelling as for a report loaded from JSON."""
        return vars(self)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __len__(self) -> int:
        return len(vars(self))

    def to_json(self) -> str:
        return json.dumps({"generator": "blindalign report", **asdict(self)}, indent=2) + "\n"
