"""The relay that fault tests and the slow-link benchmark rely on."""

import random
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from support.relay import LOOPBACK, Direction, Link, Relay


@contextmanager
def connected(link=None):
    with (
        socket.create_server((LOOPBACK, 0)) as listener,
        Relay(listener.getsockname()[1], link) as relay,
        socket.create_connection((LOOPBACK, relay.port), timeout=30) as client,
        listener.accept()[0] as server,
    ):
        server.settimeout(30)
        yield relay, client, server


def read_all(end):
    return b"".join(iter(lambda: end.recv(1 << 16), b""))


def test_bytes_and_the_close_arrive_in_order_both_ways():
    data = random.Random(0).randbytes(1_000_000)
    with connected(Link(100e6, 0.02)) as (relay, client, server), ThreadPoolExecutor() as pool:
        for source, sink, sent in [(client, server, data), (server, client, data[:1000])]:
            received = pool.submit(read_all, sink)
            source.sendall(sent)
            source.shutdown(socket.SHUT_WR)
            assert received.result() == sent
        assert (relay.link.up.carried, relay.link.down.carried) == (1_000_000, 1000)


def test_a_cut_drops_the_chunk_that_set_it_off_and_ends_both_sides():
    with connected() as (relay, client, server):
        relay.after(5, relay.cut)
        client.sendall(b"four")
        assert server.recv(10) == b"four"
        client.sendall(b"more")
        assert read_all(server) == read_all(client) == b""


def test_a_frozen_relay_passes_nothing_and_stops_taking_bytes():
    with connected() as (relay, client, server):
        relay.freeze()
        client.settimeout(0.5)
        with pytest.raises(TimeoutError):
            client.sendall(bytes(64 << 20))
        assert relay.link.carried < 9 << 20
        server.settimeout(0.05)
        with pytest.raises(TimeoutError):
            server.recv(1)
        relay.thaw()
        server.settimeout(30)
        assert server.recv(1) == b"\0"


def test_a_direction_queues_at_its_rate_and_counts_idle_time_only_between_bulk_data():
    direction = Direction(bytes_per_second=100, delay=0)
    sends = [(1, 0), (100, 10), (100, 10.5), (100, 13), (1, 50)]
    assert [direction.book(size, now) for size, now in sends] == [0.01, 11, 12, 14, 50.01]
    assert direction.fullness(bulk=100) == 0.75
    assert direction.fullness(bulk=1000) is None
