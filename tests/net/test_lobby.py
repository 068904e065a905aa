"""From the invite to the start of a run."""

import asyncio
import logging
import os
import subprocess
import sys
import threading
import time

import pytest
from support.network import TERMS, Watcher, dialer, failure, greet, listener, play, succeed, until

from blindalign.errors import InputError
from blindalign.net.invites.invite import Invite
from blindalign.net.session import Party
from blindalign.net.transport import dialling
from blindalign.net.transport.notices import Ready


def test_everyone_sees_one_roster_in_the_hosts_order():
    watchers = [Watcher() for _ in range(3)]
    host = listener("telco", "shop", progress=watchers[0])
    parties = [
        play(host, keys=1, offer={"filter": "abc"}),
        play(dialer(host.invites["shop"], progress=watchers[1]), keys=0),
    ]
    until(lambda: watchers[0].awaited == watchers[1].awaited == ("telco",))
    sessions = succeed(*parties, play(dialer(host.invites["telco"], progress=watchers[2]), keys=2**32))
    for session, watcher in zip(sessions, watchers, strict=True):
        assert session.parties[0] == Party("host", 1, {"filter": "abc"}, host.address)
        assert [(party.name, party.keys) for party in session.parties[1:]] == [("telco", 2**32), ("shop", 0)]
        seen = [party.address and party.address.rpartition(":")[0] for party in session.parties[1:]]
        assert seen == ["127.0.0.1" if session.is_centre else None] * 2
        assert watcher.rosters == [([("host", 1), ("telco", 2**32), ("shop", 0)], sessions[0].fingerprint)]
        assert watcher.awaited == ()


def test_the_most_parties_can_meet():
    host = listener(*(f"g{i}" for i in range(63)))
    sessions = succeed(play(host), *(play(dialer(code)) for code in host.invites.values()))
    assert len({session.fingerprint for session in sessions}) == 1


def test_different_terms_stop_everyone_before_any_size_is_sent(monkeypatch):
    host, taken = listener("a", "b"), []
    take = host._take
    monkeypatch.setattr(host, "_take", lambda link, notice: (taken.append(notice), take(link, notice)))
    weaker = {"--reveal": "pairwise", "--extra": "\x1b[2J"}
    parties = [
        play(host, terms={"--reveal": "common"}),
        play(dialer(host.invites["a"]), terms=weaker),
        play(dialer(host.invites["b"]), terms={"--reveal": "common"}),
    ]
    for party in parties:
        assert "reveal: common at host, b; pairwise at a" in failure(party)
        assert "extra: not given at host, b; ?[2J at a" in failure(party)
    assert taken and not any(isinstance(notice, Ready) for notice in taken)


@pytest.mark.parametrize("kind", ["exact", "nocase"])
def test_what_a_coordinator_does_not_state_is_compared_among_its_guests(kind):
    centre = listener("a", "b", name="coordinator", coordinator=True)
    parties = [
        play(centre, keys=None),
        play(dialer(centre.invites["a"]), terms=TERMS | {"--key": "exact"}),
        play(dialer(centre.invites["b"]), terms=TERMS | {"--key": kind}),
    ]
    if kind == "exact":
        succeed(*parties)
    else:
        assert all("key: exact at a; nocase at b" in failure(party) for party in parties)


@pytest.mark.parametrize("wary", ["host", "a"])
def test_max_peer_keys_stops_everyone(wary):
    limits = {"host": None, "a": None} | {wary: 99}
    host = listener("a", "b", max_peer_keys=limits["host"])
    parties = {
        "host": play(host, keys=99),
        "a": play(dialer(host.invites["a"], max_peer_keys=limits["a"]), keys=99),
        "b": play(dialer(host.invites["b"]), keys=100),
    }
    assert all("max_peer_keys" in failure(party) for party in parties.values())
    assert failure(parties[wary]).startswith("b declares 100 keys")


@pytest.mark.parametrize(
    "passes,words", [("10", "10 rows in each of 10 passes"), ("0", "impossible"), ("²", "impossible")]
)
def test_a_coordinator_counts_rows_times_its_guests_passes(passes, words):
    centre = listener("a", "b", name="coordinator", coordinator=True, max_peer_keys=99)
    guests = [play(dialer(code), terms=TERMS | {"passes": passes}) for code in centre.invites.values()]
    assert words in failure(play(centre, keys=None)) and all(map(failure, guests))


def test_too_many_keys_of_ones_own_are_an_input_error():
    assert isinstance(play(listener("a"), keys=2**32 + 1).exception(), InputError)


@pytest.mark.parametrize("answer", [True, False])
def test_nothing_starts_until_a_slow_operator_has_agreed(answer):
    decided, started, watcher = threading.Event(), [], Watcher()

    def role(session):
        started.append(session.me)
        return greet(session)

    host = listener("a", "b", timeout=1, wait=1)
    parties = [
        play(host, role),
        play(dialer(host.invites["a"], timeout=1, progress=watcher), role),
        play(dialer(host.invites["b"], confirm=lambda roster, fingerprint: decided.wait() and answer), role),
    ]
    until(lambda: watcher.rosters and watcher.awaited == ("b",))
    time.sleep(2 if answer else 0)
    assert not started
    decided.set()
    if answer:
        succeed(*parties)
    else:
        assert all("operator of b did not agree" in failure(party) for party in parties[:2])
        assert failure(parties[2]) and not started


def test_a_guest_that_leaves_before_the_run_may_come_back():
    watcher = Watcher()
    host = listener("a", "b", progress=watcher)
    parties = [play(host), play(dialer(host.invites["a"]))]
    with dialer(host.invites["b"]) as first_try:
        first_try.arrive(TERMS)
        until(lambda: watcher.saw("a has arrived") and watcher.saw("b has arrived"))
    succeed(*parties, play(dialer(host.invites["b"])))
    assert watcher.saw("b left")


def test_a_host_that_stops_tells_a_guest_that_is_still_reading():
    watcher = Watcher()
    with listener("a", "b", progress=watcher) as host, dialer(host.invites["a"]) as guest:
        host.arrive(TERMS)
        guest.arrive(TERMS)
        until(lambda: watcher.saw("a has arrived"))
        guest.check()
        host.close()
        with pytest.raises(Exception, match="host stopped"):
            guest.check()


@pytest.mark.parametrize("waits", [(1.5, 40), (40, 1.5)])
def test_wait_names_whoever_never_came(waits):
    host = listener("a", "shop", wait=waits[0])
    hosting = play(host)
    assert failure(play(dialer(host.invites["a"], wait=waits[1]))).startswith("shop did not arrive")
    host.close()
    assert failure(hosting)


def test_a_guest_gives_up_on_a_host_that_is_not_there():
    with listener("a") as host:
        pass
    message = failure(play(dialer(host.invites["a"], wait=0.1)))
    assert host.address in message and "refused" in message


def test_releases_that_cannot_talk_are_told_so_and_the_seat_stays_free(monkeypatch):
    watcher = Watcher()
    host = listener("a", progress=watcher)
    hosting = play(host)
    with monkeypatch.context() as later:
        later.setattr(dialling, "WIRE_VERSION", 999)
        later.setattr(dialling, "__version__", "99.0")
        assert "Install the same release" in failure(play(dialer(host.invites["a"])))
    assert watcher.saw("a runs blindalign 99.0")
    succeed(hosting, play(dialer(host.invites["a"])))


def test_a_party_can_run_inside_an_event_loop():
    async def notebook():
        with listener("a") as host:
            guest = play(dialer(host.invites["a"]))
            host.arrive(TERMS)
            greet(host.start(1))
        succeed(guest)

    asyncio.run(notebook())


def test_a_run_logs_nothing_and_leaves_no_thread_or_descriptor(caplog):
    caplog.set_level(logging.DEBUG)
    before = len(os.listdir("/dev/fd")), {thread for thread in threading.enumerate() if "blindalign" in thread.name}
    host = listener("a")
    succeed(play(host), play(dialer(host.invites["a"])))
    assert len(os.listdir("/dev/fd")) <= before[0]
    assert {thread for thread in threading.enumerate() if "blindalign" in thread.name} <= before[1]
    assert Invite.parse(host.invites["a"]).secret.hex() not in caplog.text and "websockets" not in caplog.text


def test_invites_are_ready_before_any_heavy_library_is_imported():
    program = """
import sys
from blindalign.net.lobby.host import Listener, NetworkOptions, Progress
Listener(["a"], NetworkOptions(), Progress()).close()
sys.exit(str({"numpy", "polars", "numba"} & set(sys.modules) or "") or 0)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
