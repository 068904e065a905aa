"""Real processes on tables of marked keys. Nothing that leaves a party, or stays behind, may hold one or its digest."""

import hashlib
import sys

import pytest
from support import processes
from support.processes import Parties

from blindalign.keys.digests import LABEL

# The real command, with a copy of every frame before TLS, and with every row forced to disk.
RECORDING = """
import os
from websockets.protocol import Protocol
from blindalign.cli import main
from blindalign.engines.store import Store

wire, send = open(f"{os.getpid()}.wire", "ab", buffering=0), Protocol.send_binary
Protocol.send_binary = lambda self, data: (wire.write(data), send(self, data))
Store._admit = lambda self, held: [held]
main()
"""
COMMON = [f"MARKEDcommon{n}" for n in range(20)]
#: Held by the first two parties, so among three it is as secret as the rest.
SHARED = [f"MARKEDshared{n}" for n in range(20)]


def forms(key):
    digest = hashlib.sha256(LABEL + key.encode()).digest()[:16]
    return [digest[:8], digest[8:], digest[7::-1], digest[:7:-1], digest[:8].hex().encode()]


def run(folder, monkeypatch, count, terms, prepared=False, repeated=False):
    """The exit codes, and all that the parties sent, said and left but their tables and outputs."""
    monkeypatch.setattr(processes, "COMMAND", [sys.executable, "-c", RECORDING])
    (folder / "temp").mkdir()
    how, names = {"env": {"TMPDIR": str(folder / "temp")}}, [f"p{i}" for i in range(count)]
    own = {name: [f"MARKED{name}only{n}" for n in range(20)] for name in names}
    with Parties(folder) as parties:
        tables = [parties.table(name, COMMON + SHARED * (i < 2) + own[name]) for i, name in enumerate(names)]
        if repeated:
            parties.table(names[-1], COMMON + COMMON)
        if prepared:
            assert parties.start("prepare", "prepare", tables[0], "--key", "id", *terms, "--out", "set").finish() == 0
        if "bloom" in terms:
            parties.coordinate(*terms, guests=names, **how)
        else:
            parties.host(tables.pop(0), *terms, *["--prepared", "set"] * prepared, guests=names[1:], **how)
        for table in tables:
            more = ["--report", f"{table.stem}.html", *["--cache", "cache"] * prepared]
            parties.join(table.stem, table, *terms, *more, **how)
        codes = parties.finish()
    assert not list((folder / "temp").iterdir())
    assert len(list(folder.glob("*.wire"))) == len(codes)
    seen = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.suffix != ".csv")
    assert b"MARKED" not in seen
    assert not any(form in seen for keys in [*own.values(), SHARED] for key in keys for form in forms(key))
    return codes, seen


@pytest.mark.parametrize(
    ("count", "terms", "prepared"),
    [
        (2, "", False),
        (3, "", False),
        (3, "--protocol rsa --reveal pairwise", False),
        (2, "--protocol ecdh", True),
        (2, "--reveal count", False),
        (3, "--protocol bloom", False),
        (2, "--protocol bloom --reveal count", False),
    ],
)
def test_no_marked_key_or_secret_digest_shows(count, terms, prepared, tmp_path, monkeypatch):
    codes, seen = run(tmp_path, monkeypatch, count, terms.split(), prepared)
    assert set(codes) == {0}
    # A host of several announces the common digests, which also shows that the search can find one.
    announced = count == 3 and "bloom" not in terms
    assert [any(form in seen for form in forms(key)) for key in COMMON] == [announced] * len(COMMON)


def test_a_failed_run_shows_no_key_either(tmp_path, monkeypatch):
    codes, seen = run(tmp_path, monkeypatch, 2, ["--wait", "3"], repeated=True)
    assert codes == [3, 2]
    assert not any(form in seen for key in COMMON for form in forms(key))
