"""The cluster that a party starts when it is given none."""

import json
import re
import signal
import stat
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest
from support import processes
from support.cluster import SEEKING, SOUGHT, Namespace
from support.processes import Parties, wait_until

import blindalign


@pytest.fixture
def namespace():
    with Namespace() as namespace:
        yield namespace


@pytest.fixture
def parties(namespace, tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "COMMAND", [*namespace.enter, *processes.COMMAND])
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    monkeypatch.setenv("RAY_TMPDIR", str(namespace.folder))
    (tmp_path / "spill").mkdir()
    with Parties(tmp_path) as parties:
        yield parties


def start_host(parties):
    host = parties.host(parties.table("a", range(100)), "--engine", "ray", "--temp-dir", "spill", "--threads", 1)
    host.wait_to_say("aiting for guest")
    return host


def folders_of(namespace, parties):
    return [*namespace.folder.iterdir(), *(parties.folder / "spill").iterdir()]


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


def test_it_keeps_to_itself_and_leaves_nothing_behind(namespace, parties):
    host = start_host(parties)
    assert [stat.S_IMODE(folder.stat().st_mode) for folder in folders_of(namespace, parties)] == [0o700, 0o700]
    commands = [" ".join(process.cmdline()) for process in namespace.processes()]
    assert any("raylet" in words for words in commands) and not any("dashboard.py" in words for words in commands)
    sockets = subprocess.check_output([*namespace.enter, "ss", "-ltunH"], text=True).splitlines()
    assert len(sockets) > 3 and all("127.0.0.1" in line.split()[4] for line in sockets), sockets
    address = re.search(r"--gcs-address=(\S+)", " ".join(commands))[1]
    options = ["--key", "id", "--engine", "ray", "--ray-address", address]
    other = parties.start("other", "inspect", "a.csv", *options, env={"RAY_AUTH_TOKEN": "0" * 64, SEEKING: "0"})
    assert other.finish() == 2 and "refused this machine's token" in other.said
    assert SOUGHT not in namespace.logs()

    guest = parties.join("guest", parties.table("b", range(50, 150)))
    assert parties.finish() == [0, 2, 0], host.said
    assert host.keys == guest.keys and len(host.keys) == 50
    assert "starting the cluster" in host.report["seconds_by_phase"]
    assert not folders_of(namespace, parties)
    wait_until(lambda: not namespace.processes(), "Ray to end")
    assert namespace.unroutable() == 0 and SOUGHT not in host.said


@pytest.mark.parametrize(("number", "code"), [(signal.SIGTERM, 130), (signal.SIGKILL, -signal.SIGKILL)])
def test_it_ends_with_its_party(namespace, parties, number, code):
    host = start_host(parties)
    holders = [process for process in namespace.processes() if process.name() in ("raylet", "gcs_server", "ray::IDLE")]
    assert len(holders) >= 2
    host.popen.send_signal(number)
    assert host.finish() == code
    wait_until(lambda: not folders_of(namespace, parties), "the folders to go")
    # After a kill, Ray's agents take a minute to notice. They hold no data.
    wait_until(lambda: not any(map(is_running, holders)), "Ray to end")
    assert not host.out.exists()


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(blindalign.InputError, match=r"pip install '\.\[ray\]'"):
        blindalign.inspect(["a"], engine="ray")


def test_an_address_without_the_engine_is_refused():
    with pytest.raises(blindalign.InputError, match='is for engine="ray"'):
        blindalign.inspect(["a"], ray_address="127.0.0.1:6379")


def test_a_training_guest_reads_its_table_on_it(parties):
    (parties.folder / "rows.csv").write_text("x,y\n" + "".join(f"{x},{2 * x + 1}\n" for x in range(200)))
    parties.centre("hub", "train", "coordinate", "--model", "linear", "--out", "model.json", guests=["a", "b"])
    for name, engine in (("a", "ray"), ("b", "local")):
        seat = ["--invite-file", parties.invite_file(name), "--engine", engine, "--threads", 1]
        parties.start(name, "train", "join", "rows.csv", "--label", "y", "--out", f"{name}.model.json", *seat)
    assert parties.finish() == [0, 0, 0]
    assert json.loads((parties.folder / "a.model.json").read_text())["coef"] == pytest.approx([2], rel=0.01)
