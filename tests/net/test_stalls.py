"""Parties that stay connected and make no progress, and busy ones that must not be taken for them."""

import ctypes
import subprocess
import sys
import threading
import time

import pytest
from support.network import TERMS, dialer, failure, greet, listener, play, succeed, wait_for_ever

from blindalign.activity import waiting_outside
from blindalign.net.transport import notices
from blindalign.progress import Progress

WAIT = 2
LONGER = WAIT + 1.5


@pytest.fixture
def stall():
    released = threading.Event()
    yield lambda *_: released.wait()
    released.set()


@pytest.mark.parametrize("stuck,impatient", [("b", "host"), ("b", "a"), ("host", "a")])
def test_everyone_names_the_party_that_stalls_and_not_one_that_waits_for_it(stall, stuck, impatient):
    waits = dict.fromkeys(["host", "a", "b"], 3600) | {impatient: WAIT}
    host = listener("a", "b", wait=waits["host"])
    lobbies = {"host": host} | {name: dialer(code, wait=waits[name]) for name, code in host.invites.items()}
    # The host blocks on the channel to `a`, which only waits itself.
    parties = {name: play(lobby, stall if name == stuck else wait_for_ever) for name, lobby in lobbies.items()}
    for name in parties.keys() - {stuck}:
        assert failure(parties[name]).startswith(f"{stuck} stalled") and parties[name].exception().party == stuck


def test_a_guest_that_arrives_and_never_reads_its_table_is_given_up():
    host = listener("a", wait=WAIT)
    with dialer(host.invites["a"]) as guest:
        guest.arrive(TERMS)
        assert failure(play(host)).startswith("a stalled")


def test_parties_that_wait_for_each_other_give_up():
    host = listener("a", wait=WAIT)
    parties = [play(host, wait_for_ever), play(dialer(host.invites["a"]), wait_for_ever)]
    assert all("a, host stalled" in failure(party) for party in parties)


def for_a_while(step):
    end = time.monotonic() + LONGER
    while time.monotonic() < end:
        step()


def compute(_):
    for_a_while(int)


def read_slowly_holding_the_gil(progress):
    """As SEAL's calls do, for 3 ms at a time."""
    sleep = ctypes.PyDLL(None).usleep
    for_a_while(lambda: (sleep(3000), progress.advance()))


def query(_):
    with waiting_outside():
        time.sleep(LONGER)


def compute_in_a_child(_):
    program = "import time\nend = time.time() + float(input())\nwhile time.time() < end: pass"
    subprocess.run([sys.executable, "-c", program], input=str(LONGER), text=True, check=True)


@pytest.mark.parametrize("work", [compute, read_slowly_holding_the_gil, query, compute_in_a_child])
def test_a_busy_guest_is_waited_for_by_the_host_and_by_another_guest(work):
    progress, host = Progress(), listener("a", "b", wait=WAIT, timeout=1)
    busy = play(dialer(host.invites["b"], progress=progress), lambda session: (work(progress), greet(session)))
    succeed(play(host), play(dialer(host.invites["a"], wait=WAIT, timeout=1)), busy)


def test_an_operator_may_take_longer_than_wait_to_confirm():
    host = listener("a", wait=WAIT)
    succeed(play(host), play(dialer(host.invites["a"], confirm=lambda *_: time.sleep(LONGER) or True)))


def test_heartbeats_are_the_same_whatever_the_amount_done(monkeypatch):
    sent, encode = [], notices.encode
    monkeypatch.setattr(notices, "encode", lambda notice: sent.append(notice) or encode(notice))

    def count_rows(session):
        for rows in range(10):
            progress.advance(rows + 1)
            time.sleep(0.1)
        greet(session)

    progress, host = Progress(), listener("a")
    succeed(play(host), play(dialer(host.invites["a"], progress=progress), count_rows))
    assert {encode(notice) for notice in sent if isinstance(notice, notices.Pulse) and notice.working} == {
        encode(notices.Pulse(True, []))
    }
