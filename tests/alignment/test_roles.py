import asyncio
import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import polars as pl
import pytest

import blindalign


@pytest.fixture
def pool():
    with ThreadPoolExecutor(3) as pool:
        yield pool


def test_importing_the_package_loads_no_heavy_library():
    code = "import sys, blindalign; blindalign.Host, blindalign.rehearse; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "blindalign.alignment.api" in loaded
    assert not {"numpy", "numba", "polars", "click", "blindalign.training"} & set(loaded)


def test_every_public_name_resolves():
    assert all(getattr(blindalign, name) for name in blindalign.__all__)
    assert not hasattr(blindalign, "missing")


def test_each_party_gets_its_rows_in_its_own_type_inside_an_event_loop(pool):
    ours = pd.DataFrame({"id": ["k1", "k2", "k3"], "n": [1, 2, 3]}, index=[10, 20, 30])
    theirs = pl.DataFrame({"who": ["k3", "k4", "k1"]})

    async def notebook():
        with blindalign.Host(guests=["telco"], name="bank") as host:
            guest = pool.submit(blindalign.join, host.invites["telco"], theirs, key="who")
            assert host.invites["telco"] not in repr(host)
            return host.align(ours, key="id"), guest.result()

    bank, telco = asyncio.run(notebook())
    assert sorted(bank.table["id"]) == ["k1", "k3"]
    assert bank.table.equals(ours.iloc[bank.rows])
    assert telco.table["who"].to_list() == list(bank.table["id"])
    assert telco.unmatched["who"].to_list() == ["k4"]
    assert (bank.report.status, bank.report.fingerprint) == ("ok", telco.report.fingerprint)
    assert repr(bank) == "<Result for bank: 2 keys in common, 66.7% of this party's 3; vole among bank, telco>"


def test_a_coordinator_aligns_lists_of_keys(pool):
    with blindalign.Coordinator(guests=["a", "b"]) as centre:
        keys = {"a": [1, 2, 3], "b": ["3", "4"]}
        guests = [pool.submit(blindalign.join, centre.invites[name], keys[name], protocol="bloom") for name in keys]
        assert centre.coordinate().table is None
    assert [list(guest.result().rows) for guest in guests] == [[2], [0]]


def test_a_count_gives_no_rows(pool):
    with blindalign.Host(reveal="count") as host:
        guest = pool.submit(blindalign.join, host.invites["guest"], ["a", "b"], reveal="count")
        result = host.align(["b", "c"])
    assert (result.table, result.rows, result.report.common, guest.result().report.common) == (None, None, 1, 1)


def test_a_slip_can_be_put_right_with_the_same_invite_but_a_host_serves_one_run(pool, tmp_path):
    table = pl.DataFrame({"id": ["a", "b"]})
    with blindalign.Host(report=tmp_path / "r.json") as host:
        with pytest.raises(blindalign.InputError, match="memory="):
            host.align(table, key="id", memory="plenty")
        assert json.loads((tmp_path / "r.json").read_text())["status"] == "failed"
        with pytest.raises(blindalign.InputError, match=r"Pass wait= to Host"):
            host.align(table, key="id", wait=1)
        pool.submit(blindalign.join, host.invites["guest"], ["b"])
        assert host.align(table, key="id", out=tmp_path / "out.csv", keep=False).table is None
        with pytest.raises(blindalign.InputError, match="one run"):
            host.align(table, key="id")
    assert (tmp_path / "out.csv").read_text() == "id\nb\n"


def test_a_host_that_never_aligns_frees_its_port():
    with blindalign.Host() as host:
        address = ("127.0.0.1", int(host.address.rpartition(":")[2]))
        socket.create_connection(address).close()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(address)


def test_nobody_arriving_is_a_peer_error():
    with blindalign.Host(guests="telco", wait=0.2) as host, pytest.raises(blindalign.PeerError, match="telco"):
        host.align(["a"])


def test_a_prepared_host_aligns(pool, tmp_path):
    table, saved = pl.DataFrame({"id": ["a", "b", "c"]}), tmp_path / "r.json"
    assert blindalign.prepare(table, "id", protocol="ecdh", out=tmp_path / "set", lookups=10_000, report=saved) == 3
    assert json.loads(saved.read_text())["rows"] == 3
    with blindalign.Host() as host:
        guest = pool.submit(blindalign.join, host.invites["guest"], ["c", "d"], protocol="ecdh", cache=tmp_path / "c")
        assert list(host.align(table, "id", protocol="ecdh", prepared=tmp_path / "set").rows) == [2]
    assert list(guest.result().rows) == [0]


@pytest.mark.parametrize(
    ("key", "protocol", "cause"),
    [("other", "ecdh", "another table or key"), ("id:nocase", "ecdh", "kind of key"), ("id", "rsa", 'protocol="ecdh"')],
)
def test_a_prepared_set_serves_only_what_it_was_made_from(tmp_path, key, protocol, cause):
    table = pl.DataFrame({"id": ["a", "b"], "other": ["a", "c"]})
    blindalign.prepare(table, "id", protocol="ecdh", out=tmp_path / "set")
    with blindalign.Host() as host, pytest.raises(blindalign.InputError, match=f"(?si){cause}.*prepare again"):
        host.align(table, key, protocol=protocol, prepared=tmp_path / "set")


def test_confirm_sees_the_roster_and_a_no_stops_everyone(pool):
    seen = []
    with blindalign.Host(confirm=lambda *roster: seen.append(roster)) as host:
        guest = pool.submit(blindalign.join, host.invites["guest"], ["a"])
        with pytest.raises(blindalign.PeerError, match="not agreed"):
            host.align(["a", "b"])
    assert isinstance(guest.exception(), blindalign.PeerError)
    assert [list(parties) for parties, _ in seen] == [[("host", 2), ("guest", 1)]]


def test_an_interrupt_reaches_the_caller_and_is_reported(tmp_path):
    class Impatient(blindalign.Progress):
        def phase(self, name, total=None, unit=""):
            if name == "waiting":
                raise KeyboardInterrupt

    with blindalign.Host(progress=Impatient()) as host, pytest.raises(KeyboardInterrupt):
        host.align(["a"], out=tmp_path / "out.csv", report=tmp_path / "r.json")
    assert [json.loads(path.read_text())["status"] for path in tmp_path.iterdir()] == ["interrupted"]


def test_an_interrupted_host_serves_the_same_invite_again(pool):
    class Impatient(blindalign.Progress):
        interrupts = 1

        def roster(self, parties, fingerprint):
            if self.interrupts:
                self.interrupts -= 1
                raise KeyboardInterrupt

    with blindalign.Host(progress=Impatient()) as host:
        invite = host.invites["guest"]
        first = pool.submit(blindalign.join, invite, ["a", "b"])
        with pytest.raises(KeyboardInterrupt):
            host.align(["b", "c"])
        assert isinstance(first.exception(), blindalign.PeerError)
        second = pool.submit(blindalign.join, invite, ["a", "b"])
        assert (list(host.align(["b", "c"]).rows), list(second.result().rows)) == ([0], [1])
