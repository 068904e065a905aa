"""Parties that die, freeze, are cut off or are merely slow."""

import _thread
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from support.network import (
    TERMS,
    Watcher,
    dialer,
    failure,
    greet,
    in_thread,
    listener,
    play,
    port_of,
    succeed,
    until,
    wait_for_ever,
)
from support.relay import Link, Relay

from blindalign.errors import PeerError

GUEST = """
import sys
from support.network import *
with dialer(sys.argv[1]) as guest:
    guest.arrive(TERMS)
    session = guest.start(1)
    print("running", flush=True)
    try:
        wait_for_ever(session)
    except KeyboardInterrupt:
        sys.exit(130)
"""


@pytest.mark.parametrize("fault,word", [("SIGKILL", "lost"), ("SIGSTOP", "silent"), ("SIGINT", "stopped")])
def test_everyone_learns_the_name_of_a_lost_guest(fault, word):
    host = listener("telco", "shop", timeout=2)
    others = [play(host, wait_for_ever), play(dialer(host.invites["telco"]), wait_for_ever)]
    # A job started in the background inherits an ignored SIGINT.
    program = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)" + GUEST
    command = [sys.executable, "-c", program, host.invites["shop"]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[1]) as shop:
        try:
            assert shop.stdout.readline() == b"running\n"
            shop.send_signal(getattr(signal, fault))
            assert all("shop" in failure(party) and word in failure(party) for party in others)
        finally:
            shop.kill()


@pytest.mark.parametrize("fault,word", [("cut", "lost"), ("freeze", "silent")])
def test_a_broken_link_wakes_blocked_senders_on_both_sides(fault, word):
    def swap(session):
        [channel] = session.channels.values()
        reading = in_thread(lambda: channel.receive("bulk", 50_000_000))
        try:
            channel.send("bulk", bytes(50_000_000))
        finally:
            reading.result()

    host = listener("shop", timeout=1, name="bank")
    with Relay(port_of(host)) as relay:
        relay.after(1_000_000, getattr(relay, fault))
        hosting, joining = play(host, swap), play(dialer(host.invites["shop"], via=relay.address, timeout=1), swap)
        assert "shop" in failure(hosting) and word in failure(hosting)
        assert "bank" in failure(joining) and word in failure(joining)


def test_a_busy_host_still_passes_on_the_name_of_a_lost_guest():
    released, running = threading.Event(), threading.Barrier(3)
    host = listener("telco", "shop")
    with Relay(port_of(host)) as relay:
        hosting = play(host, lambda session: (running.wait(), released.wait(), host.check()))
        telco = play(dialer(host.invites["telco"]), wait_for_ever)
        play(dialer(host.invites["shop"], via=relay.address), lambda session: (running.wait(), released.wait()))
        running.wait()
        relay.cut()
        assert "shop" in failure(telco)
        released.set()
        assert "shop" in failure(hosting)


def test_a_guest_may_come_back_before_its_dead_connection_has_timed_out():
    watcher = Watcher()
    host = listener("a", timeout=1.5, progress=watcher)
    hosting = play(host)
    with Relay(port_of(host)) as relay, dialer(host.invites["a"], via=relay.address, timeout=1) as cut_off:
        cut_off.arrive(TERMS)
        until(lambda: watcher.saw("a has arrived"))
        relay.freeze()
        time.sleep(0.2)
        succeed(hosting, play(dialer(host.invites["a"])))


def test_a_busy_party_is_not_silent_whatever_its_own_timeout():
    def busy(session):
        end = time.monotonic() + 2
        while time.monotonic() < end:
            pass
        return greet(session)

    host = listener("a", timeout=1)
    succeed(play(host), play(dialer(host.invites["a"], timeout=3600), busy))


def test_a_slow_link_is_not_silent_and_small_messages_overtake_bulk():
    link, size = Link(bits_per_second=1e6, round_trip=0.3), 4_000_000

    def sender(session):
        session.channels["a"].stream(0).send("bulk", bytes(size))
        until(lambda: link.down.carried > 250_000)
        session.channels["a"].stream(1).send("small", b"!")
        session.channels["a"].stream(1).receive("small", 1)
        return link.down.carried

    def receiver(session):
        session.channels["host"].stream(1).send("small", session.channels["host"].stream(1).receive("small", 1))

    host = listener("a", timeout=1.5)
    with Relay(port_of(host), link) as relay:
        guest = dialer(host.invites["a"], via=relay.address, timeout=1.5)
        carried, _ = succeed(play(host, sender), play(guest, receiver))
    # The relay's own buffers hold most of a megabyte, which nothing can overtake.
    assert carried < size // 2


def test_a_guest_that_is_cut_off_after_it_was_done_stops_the_commit():
    def slow_writer(session):
        until(lambda: host._seats["a"].done)
        relay.freeze()
        time.sleep(1)
        session.commit()

    host = listener("a", timeout=2)
    with Relay(port_of(host)) as relay:
        guest = dialer(host.invites["a"], via=relay.address, timeout=2)
        parties = [play(host, slow_writer), play(guest, lambda session: session.commit())]
        assert all("silent" in failure(party) for party in parties)


def test_leaving_wakes_every_blocked_thread():
    watcher = Watcher()
    with listener("a", progress=watcher) as host:
        guest = play(dialer(host.invites["a"]), wait_for_ever)
        host.arrive(TERMS)
        session = host.start(1)
        channel = session.channels["a"]
        calls = [lambda: channel.receive("x", 1), lambda: channel.stream(1).send("x", bytes(2**25)), session.commit]
        blocked = [in_thread(call) for call in calls]
        until(lambda: watcher.awaited == ("a",))
    assert all(failure(call) for call in [*blocked, guest])
    with pytest.raises(PeerError):
        channel.send("x", b"")


def test_a_notebooks_interrupt_ends_a_wait():
    watcher = Watcher()
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), listener("a", progress=watcher) as host:
            host.arrive(TERMS)
            in_thread(lambda: (until(lambda: watcher.awaited), _thread.interrupt_main()))
            host.start(1)
    finally:
        signal.signal(signal.SIGINT, handler)


def test_after_the_commit_a_closed_link_is_no_failure():
    with listener("a") as host:
        guest = play(dialer(host.invites["a"]))
        host.arrive(TERMS)
        greet(host.start(1))
        succeed(guest)
        time.sleep(0.3)
        host.check()
