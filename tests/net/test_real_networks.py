"""A proxy, a forwarder and IPv6, all on loopback."""

import os
import shutil
import socket
import subprocess
import traceback

import pytest
from support.network import Watcher, dialer, failure, listener, play, succeed, until
from support.relay import Relay, free_port

from blindalign.errors import InputError
from blindalign.net.address import Address
from blindalign.net.invites import standing
from blindalign.net.transport import dialling

# The resolver reads this as 127.0.0.1, but a guest does not take it for loopback, and so asks the proxy.
ALIAS = "127.1"


@pytest.fixture(autouse=True)
def no_inherited_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def tinyproxy(tmp_path):
    """Its address, and its log."""
    if not shutil.which("tinyproxy"):
        pytest.skip("needs tinyproxy")
    port, log, settings = free_port(), tmp_path / "log", tmp_path / "tinyproxy.conf"
    settings.write_text(f"Port {port}\nListen 127.0.0.1\nTimeout 60\nLogLevel Connect\nBasicAuth user right\n")

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with log.open("wb") as output, subprocess.Popen(["tinyproxy", "-d", "-c", settings], stdout=output) as proxy:
        try:
            until(listening)
            yield f"127.0.0.1:{port}", log
        finally:
            proxy.kill()


def aliased_host():
    return listener("a", address=f"{ALIAS}:0", listen="127.0.0.1:0")


def test_a_guest_goes_through_https_proxy(tinyproxy, monkeypatch):
    address, log = tinyproxy
    monkeypatch.setenv("HTTPS_PROXY", f"http://user:right@{address}")
    host = aliased_host()
    succeed(play(host), play(dialer(host.invites["a"])))
    until(lambda: f"CONNECT {host.address}" in log.read_text())


def test_the_pin_holds_through_a_proxy(tinyproxy, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", f"http://user:right@{tinyproxy[0]}")
    with aliased_host() as other, aliased_host() as host:
        play(other)
        assert "another certificate" in failure(play(dialer(host.invites["a"], via=other.address)))


@pytest.mark.parametrize("setting", ["http://user:CANARY@{}", "ftp://user:CANARY@{}", "http://user:CANARY@127.0.0.1:x"])
def test_a_refusing_or_unusable_proxy_is_named_without_its_password(tinyproxy, monkeypatch, setting):
    monkeypatch.setenv("HTTPS_PROXY", setting.format(tinyproxy[0]))
    with aliased_host() as host:
        error = play(dialer(host.invites["a"])).exception()
    assert isinstance(error, InputError) == (setting != "http://user:CANARY@{}") and "HTTPS_PROXY" in str(error)
    assert "CANARY" not in "".join(traceback.format_exception(error)) and error.__context__ is None


def test_loopback_and_no_proxy_bypass_the_proxy(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("NO_PROXY", ALIAS)
    for host in (listener("a"), aliased_host()):
        succeed(play(host), play(dialer(host.invites["a"])))


@pytest.mark.parametrize(
    "entries,address,direct",
    [
        ("localhost, *.example", "psi.bank.example:7443", True),
        ("*.example:7443", "psi.example:7443", True),
        ("*.example", "psi.counterexample:7443", False),
        ("other,*", "psi.example:7443", True),
        ("other 10.0.0.0/8", "10.1.2.3:7443", True),
        ("10.0.0.0/8,fd00::/8", "11.1.2.3:7443", False),
        ("10.0.0.0/8,fd00::/8", "[fd00::5]:7443", True),
        ("[fd00::5]", "[fd00::5]:7443", True),
        ("", "psi.example:7443", False),
    ],
)
def test_no_proxy_takes_wildcards_and_ranges(monkeypatch, entries, address, direct):
    monkeypatch.setenv("NO_PROXY", entries)
    assert dialling._goes_direct(Address.parse(address)) == direct


def test_a_wildcard_in_no_proxy_bypasses_the_proxy(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("NO_PROXY", "*" + ALIAS[-2:])
    host = aliased_host()
    succeed(play(host), play(dialer(host.invites["a"])))


def test_a_host_listens_behind_a_forwarder():
    port = free_port()
    with Relay(port) as forwarder:
        host = listener("a", address=forwarder.address, listen=f"127.0.0.1:{port}")
        succeed(play(host), play(dialer(host.invites["a"])))
        assert host.address == forwarder.address and forwarder.link.carried


def test_a_guest_keeps_trying_through_a_forwarder_whose_host_is_not_up_yet(tmp_path):
    port, watcher = free_port(), Watcher()
    with Relay(port) as forwarder:
        files = standing.create(tmp_path, forwarder.address, ["a"])
        early = play(dialer(files["a"].read_text(), progress=watcher))
        until(lambda: watcher.saw("Still trying"))
        succeed(early, play(listener(standing=tmp_path, listen=f"127.0.0.1:{port}")))


@pytest.mark.parametrize("address", ["[::1]:0", "localhost:0"])
def test_other_loopback_addresses(address):
    if "::" in address:
        try:
            socket.create_server(("::1", 0), family=socket.AF_INET6).close()
        except OSError:
            pytest.skip("needs IPv6 on loopback")
    host = listener("a", address=address)
    assert host.loopback
    succeed(play(host), play(dialer(host.invites["a"])))


def test_a_public_address_is_served_on_every_interface():
    host = listener("a", address=f"{ALIAS}:0")
    assert not host.loopback and host._server.getsockname()[0] in ("::", "0.0.0.0")
    succeed(play(host), play(dialer(host.invites["a"])))
