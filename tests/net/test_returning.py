"""Connections that are lost before the run begins, and a port that serves again."""

import subprocess
import sys
import threading
import time

import pytest
from support.network import TERMS, Watcher, dialer, failure, greet, in_thread, listener, play, port_of, succeed, until
from support.relay import Relay

from blindalign.errors import InputError, PeerError


@pytest.mark.parametrize("fault", ["reset", "cut"])
def test_a_waiting_guest_dials_again_each_time_its_connection_ends(fault):
    watcher = Watcher()
    host = listener("a", "b", progress=watcher)
    with Relay(port_of(host)) as relay:
        parties = [play(host), play(dialer(host.invites["a"], via=relay.address))]
        for arrivals in (1, 2):
            until(lambda: watcher.notes.count("a has arrived.") == arrivals)  # noqa: B023
            getattr(relay, fault)()
        succeed(*parties, play(dialer(host.invites["b"])))


def test_a_guest_dials_again_after_silence():
    watcher = Watcher()
    host = listener("a", "b")
    with Relay(port_of(host)) as relay:
        parties = [play(host), play(dialer(host.invites["a"], via=relay.address, timeout=1, progress=watcher))]
        until(lambda: watcher.awaited == ("b",))
        relay.freeze()
        until(lambda: watcher.saw("Dialling again"))
        relay.thaw()
        until(lambda: watcher.awaited == ("b",))
        succeed(*parties, play(dialer(host.invites["b"])))


def test_a_host_does_not_begin_with_a_guest_that_has_gone_quiet():
    watcher = Watcher()
    with listener("a", timeout=2, progress=watcher) as host, Relay(port_of(host)) as relay:
        guest = play(dialer(host.invites["a"], via=relay.address, timeout=2))
        host.arrive(TERMS)
        until(lambda: not host._behind())
        relay.freeze()
        time.sleep(0.6)
        hosting = in_thread(lambda: greet(host.start(1)))
        until(lambda: watcher.saw("a left") or hosting.done())
        relay.thaw()
        succeed(hosting, guest)


def test_a_guest_that_had_declared_its_size_returns_even_after_everyones_wait_is_over():
    watcher = Watcher()
    with listener("a", "b", wait=2, progress=watcher) as host, Relay(port_of(host)) as relay:
        guests = [play(dialer(host.invites["a"], via=relay.address, wait=2)), play(dialer(host.invites["b"], wait=2))]
        host.arrive(TERMS)
        until(lambda: not host._behind())
        for step in range(25):
            if step == 22:
                relay.reset()
            watcher.advance()
            time.sleep(0.1)
        greet(host.start(1))
        succeed(*guests)
    assert watcher.notes.count("a has arrived.") == 2


@pytest.mark.parametrize("port_closes,words", [(True, "was lost"), (False, "within wait=")])
def test_a_guest_gives_up_on_a_centre_that_does_not_return(port_closes, words):
    watcher = Watcher()
    with listener("a", "b") as host, Relay(port_of(host)) as relay:
        play(host)
        wait = 3600 if port_closes else 2
        guest = play(dialer(host.invites["a"], via=relay.address, timeout=1, wait=wait, progress=watcher))
        until(lambda: watcher.awaited == ("b",))
        relay.close() if port_closes else relay.freeze()
        assert words in failure(guest) and guest.exception().party == "host"


def test_a_renewed_listener_honours_the_same_invites_and_the_earlier_run_stays_failed():
    running = threading.Event()
    with listener("a") as first:
        guest = play(dialer(first.invites["a"]), lambda session: (running.set(), greet(session)))
        first.arrive(TERMS)
        earlier = first.start(1)
        assert running.wait(40)
        second = first.renewed()
    assert "host stopped" in failure(guest)
    later, _ = succeed(play(second), play(dialer(first.invites["a"])))
    assert later.fingerprint != earlier.fingerprint
    with pytest.raises(PeerError):
        earlier.check()
    listener("a", address=first.address).close()


def test_a_busy_port_names_what_holds_it():
    with listener("a") as host, pytest.raises(InputError, match=r"earlier Host.*close\(\)"):
        listener("a", address=host.address)
    program = "import socket; s = socket.create_server(('127.0.0.1', 0)); print(s.getsockname()[1]); input()"
    with subprocess.Popen([sys.executable, "-uc", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        with pytest.raises(InputError, match=f"Stop process {other.pid} "):
            listener("a", address=f"127.0.0.1:{int(other.stdout.readline())}")
        other.communicate(b"\n")
