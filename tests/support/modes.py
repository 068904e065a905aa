"""Every kind of run, as its parties' small tables and command lines."""

import csv
import io
import json
import math
import random
import re
from dataclasses import dataclass
from pathlib import Path

TABLE, OUT, UNMATCHED, MODEL, REPORT = "table.csv", "out.csv", "unmatched.csv", "model.json", "report.json"
PREPARED, CACHE, HALF = "prepared", "cache", "half.json"
_NUMBER, _IDENTIFIER = re.compile(rb"(-?[0-9][0-9.]*(?:e[-+]?[0-9]+)?)"), re.compile(rb'"[0-9a-f-]{16,}"')
_HOLDERS = ["host", "telco", "shop"]


@dataclass(frozen=True)
class Mode:
    """The first party is the centre."""

    parties: tuple[str, ...]
    protocol: str | None
    reveal: str = "common"
    prepared: bool = False
    #: Whether a second key, `mail`, is tried after `id`.
    passes: bool = False
    #: `train` or `score`, for the jobs across different columns. Scoring needs each party's HALF in its folder.
    by_column: str | None = None

    @property
    def centre(self) -> str:
        return self.parties[0]

    @property
    def guests(self) -> tuple[str, ...]:
        return self.parties[1:]

    @property
    def holders(self) -> list[str]:
        return [name for name in self.parties if name in _HOLDERS]

    @property
    def trains(self) -> bool:
        return self.protocol is None

    def outputs(self, name: str) -> list[str]:
        if self.by_column == "score":
            return [OUT] if name == self.centre else []
        if self.trains:
            return [MODEL]
        return [OUT, UNMATCHED] if name in _HOLDERS and self.reveal != "count" else []

    def agree(self, output: bytes, other: bytes) -> bool:
        """Whether two runs' outputs are the same, but for the secret noise in training and the runs' identifiers."""
        if not self.trains or self.by_column == "score":
            return output == other
        ours, theirs = (_NUMBER.split(_IDENTIFIER.sub(b"", text)) for text in (output, other))
        numbers = zip(ours[1::2], theirs[1::2], strict=False)
        return ours[::2] == theirs[::2] and all(math.isclose(float(a), float(b), abs_tol=0.01) for a, b in numbers)

    def words(self, name: str) -> list[str]:
        """The command, to be run in the party's folder, but for a guest's invite."""
        words = ["--report", REPORT]
        if name == self.centre:
            words += ["--invite-dir", "../invites", *(f"--guest={guest}" for guest in self.guests)]
        role = "host" if name == self.centre else "join"
        if self.by_column == "score":
            return ["score", role, HALF, TABLE, "--key", "id", *(f"--out={out}" for out in self.outputs(name)), *words]
        if self.by_column:
            own = ["--label", "label", "--model", "logistic"] if name == self.centre else ["--ignore", "label"]
            return ["train", role, TABLE, "--key", "id", *own, "--out", MODEL, *words]
        if self.trains and name == self.centre:
            return ["train", "coordinate", "--model", "logistic", "--out", MODEL, *words]
        if self.trains:
            return ["train", "join", TABLE, "--label", "label", "--ignore", "id", "--out", MODEL, *words]
        words += ["--protocol", self.protocol, "--reveal", self.reveal]
        if name not in _HOLDERS:
            return ["coordinate", *words]
        if self.outputs(name):
            words += ["--out", OUT, "--unmatched", UNMATCHED]
        if self.prepared:
            words += ["--prepared", PREPARED] if name == self.centre else ["--cache", CACHE]
        if self.passes:
            words += ["--or-key", "mail"]
        return [role, TABLE, "--key", "id", *words]

    def write_tables(self, folder: Path, rows: int) -> None:
        """A folder for each party. The tables differ in size, and every pair shares keys that the third lacks."""
        # Training by column refuses fewer common rows.
        rows = max(rows, 400) if self.by_column else rows
        for name in self.parties:
            (folder / name).mkdir(parents=True)
        for name in self.holders:
            chance, lines = random.Random(name), ["id,amount,label" + ",mail" * self.passes]
            for number in chance.sample(range(2 * rows), rows + rows // 4 * _HOLDERS.index(name)):
                amount = chance.gauss(0, 1)
                # Only the second pass finds the odd ones.
                key = f"{name}{number}" if self.passes and number % 2 else f"key{number}"
                line = f"{key},{amount:.3f},{int(amount + chance.gauss(0, 1) > 0)}"
                lines.append(line + f",{number}@example.org" * self.passes)
            (folder / name / TABLE).write_text("\n".join(lines) + "\n")

    def check_result(self, folder: Path) -> None:
        """Compare a finished run with a plain set intersection, or its model with how the labels were drawn."""
        if self.by_column:
            keys = [{row[0] for row in _rows(folder / name / TABLE)} for name in self.parties]
            for name in self.parties:
                assert json.loads((folder / name / REPORT).read_text())["common"] == len(keys[0] & keys[1])
            return
        if self.trains:
            [model] = {(folder / name / MODEL).read_text() for name in self.parties}
            assert json.loads(model)["coef"][0] > 0.5
            return
        tables = {name: _rows(folder / name / TABLE) for name in self.holders}
        key = -1 if self.passes else 0
        common = set.intersection(*({row[key] for row in rows} for rows in tables.values()))
        orders = set()
        for name, rows in tables.items():
            assert json.loads((folder / name / REPORT).read_text())["common"] == len(common) > 0
            if self.outputs(name):
                aligned = [row[1:] if self.passes else row for row in _rows(folder / name / OUT)]
                assert sorted(aligned) == sorted(row for row in rows if row[key] in common)
                assert _rows(folder / name / UNMATCHED) == [row for row in rows if row[key] not in common]
                orders.add(tuple(row[key] for row in aligned))
        assert len(orders) <= 1


def _rows(path: Path) -> list[list[str]]:
    return list(csv.reader(io.StringIO(path.read_text())))[1:]


_TWO, _THREE, _COORDINATED = ("host", "telco"), ("host", "telco", "shop"), ("coordinator", "telco", "shop")
MODES = {
    "vole": Mode(_TWO, "vole"),
    "vole-three": Mode(_THREE, "vole"),
    "rsa": Mode(_TWO, "rsa"),
    "rsa-three": Mode(_THREE, "rsa"),
    "ecdh": Mode(_TWO, "ecdh"),
    "ecdh-three": Mode(_THREE, "ecdh"),
    "bloom": Mode(_COORDINATED, "bloom"),
    "pairwise": Mode(_THREE, "vole", "pairwise"),
    "count": Mode(_TWO, "ecdh", "count"),
    "bloom-count": Mode(_COORDINATED, "bloom", "count"),
    "prepared": Mode(_TWO, "ecdh", prepared=True),
    "passes": Mode(_TWO, "vole", passes=True),
    "training": Mode(_COORDINATED, None),
    "by-column": Mode(_TWO, None, by_column="train"),
    "score": Mode(_TWO, None, by_column="score"),
}
