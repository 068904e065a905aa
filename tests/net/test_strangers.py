"""Whoever lacks an invite gets nothing from a host, and whoever lacks the certificate nothing from a guest."""

import contextlib
import random
import socket
import ssl
import struct
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from support.network import LIMIT, Watcher, dialer, failure, in_thread, listener, play, port_of, succeed, until

from blindalign.net.invites.identity import Identity, client_context
from blindalign.net.invites.invite import Invite
from blindalign.net.transport import dialling

INVITE = Invite("a", "127.0.0.1:1", False, bytes(32), bytes(range(16)))
HOST_WITH_FEW_DESCRIPTORS = """
import resource
from support.network import *
resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))
def needs_descriptors(session):
    files = [open(resource.__file__, "rb") for _ in range(700)]
    greet(session)
host = listener("a")
print(host.invites["a"], flush=True)
succeed(play(host, needs_descriptors))
"""


@pytest.fixture
def host(capfd, caplog):
    """A waiting host. Whatever the test does to it, its guest then gets in, and it has said nothing of it."""
    watcher = Watcher()
    host = listener("a", progress=watcher)
    hosting = play(host)
    yield host
    succeed(hosting, play(dialer(host.invites["a"])))
    assert watcher.notes == ["a has arrived."] and not capfd.readouterr().err and not caplog.records


def connect(host) -> socket.socket:
    return socket.create_connection(("127.0.0.1", port_of(host)), LIMIT)


def answer_to(connection: socket.socket, data: bytes) -> bytes:
    with connection, contextlib.suppress(ConnectionError, ssl.SSLError):
        connection.sendall(data)
        return connection.recv(4096)
    return b""


def test_scans_and_random_bytes_get_at_most_a_tls_alert(host):
    chance = random.Random(1)
    for _ in range(20):
        connect(host).close()
        with connect(host) as reset:
            reset.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        assert len(answer_to(connect(host), chance.randbytes(20_000))) <= 7
    assert len(answer_to(connect(host), b"GET / HTTP/1.1\r\n\r\n")) <= 7


@pytest.mark.parametrize(
    "data", [b"\xff\0\r\n\r\n", b"GET / HTTP/1.1\r\n" + b"A: b\r\n" * 5000, bytes(100_000)], ids=range(3)
)
def test_nonsense_inside_tls_gets_nothing(host, data):
    assert answer_to(client_context().wrap_socket(connect(host)), data) == b""


@pytest.mark.parametrize("headers", [b"", b"Authorization: Bearer \xe9\r\nAuthorization: x\r\n"])
def test_a_request_without_the_secret_learns_not_even_the_programs_name(host, headers):
    answer = answer_to(client_context().wrap_socket(connect(host)), b"GET / HTTP/1.1\r\n" + headers + b"\r\n")
    assert answer.startswith(b"HTTP/1.1 403") and b"blindalign" not in answer.lower() and b"Server" not in answer


def test_tls_1_2_is_refused(host):
    old = client_context()
    old.minimum_version = old.maximum_version = ssl.TLSVersion.TLSv1_2
    with pytest.raises((ssl.SSLError, ConnectionError)), connect(host) as connection:
        old.wrap_socket(connection)


def test_a_wrong_secret_takes_no_seat(host):
    guessed = replace(Invite.parse(host.invites["a"]), secret=bytes(16))
    assert "does not accept this invite" in failure(play(dialer(guessed.code)))


def test_a_used_secret_takes_no_seat_and_unseats_nobody():
    watcher = Watcher()
    host = listener("a", "b", progress=watcher)
    parties = [play(host), play(dialer(host.invites["a"]))]
    until(lambda: watcher.saw("a has arrived"))
    assert "already admitted" in failure(play(dialer(host.invites["a"])))
    succeed(*parties, play(dialer(host.invites["b"])))


def test_a_seat_goes_by_the_secret_and_not_by_the_name_claimed():
    host = listener("a", "b")
    parties = [play(host), play(dialer(host.invites["b"]))]
    assert failure(play(dialer(replace(Invite.parse(host.invites["a"]), name="b").code)))
    host.close()
    assert all(failure(party) for party in parties)


@pytest.mark.parametrize("opening", [b"", b"\x16\x03"], ids=["idle", "stalled"])
def test_a_thousand_connections_keep_no_guest_out_and_leave_descriptors_for_the_run(opening):
    resource = pytest.importorskip("resource")
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
    command, pipe = [sys.executable, "-c", HOST_WITH_FEW_DESCRIPTORS], subprocess.PIPE
    with contextlib.ExitStack() as stack:
        host = stack.enter_context(subprocess.Popen(command, stdout=pipe, stderr=pipe, cwd=Path(__file__).parents[1]))
        stack.callback(host.kill)
        invite = Invite.parse(host.stdout.readline().decode())
        for _ in range(1000):
            stack.enter_context(connect(invite)).sendall(opening)
        succeed(play(dialer(invite.code)))
        assert host.communicate(timeout=LIMIT) == (b"", b"") and host.returncode == 0


def dial_an_impostor(invite: Invite) -> tuple[bytes, str]:
    """What a server with another certificate hears from the guest, and the guest's error."""

    def impostor():
        with contextlib.suppress(OSError):
            return answer_to(Identity.fresh().server_context().wrap_socket(server.accept()[0], server_side=True), b"")
        return b""

    with socket.create_server(("127.0.0.1", 0)) as server:
        hearing = in_thread(impostor)
        with dialer(invite.code, via=f"127.0.0.1:{server.getsockname()[1]}") as guest:
            joining = play(guest)
            heard = hearing.result(LIMIT)
            if not heard:
                joining.exception(LIMIT)
        return heard, failure(joining)


def test_a_guest_sends_nothing_to_another_certificate():
    heard, error = dial_an_impostor(INVITE)
    assert heard == b"" and "another certificate" in error


def test_without_the_pin_the_impostor_would_hear_the_secret(monkeypatch):
    monkeypatch.setattr(dialling, "pin_of", lambda certificate: INVITE.pin)
    heard, _ = dial_an_impostor(INVITE)
    assert INVITE.secret.hex().encode() in heard
