"""Invited parties that break the rules of the lobby."""

import pytest
from msgspec.structs import replace
from support.network import TERMS, dialer, failure, listener, play, wait_for_ever

from blindalign.net import roster
from blindalign.net.lobby import host as host_module
from blindalign.net.transport.link import Link
from blindalign.net.transport.notices import Agreed, Commit, Done, Go, Hello, Ready, Roster, Stop, Terms, Waiting

ELSEWHERE = bytes(32)


@pytest.fixture
def forge(monkeypatch):
    """forge(type, change): the notices of that type are changed on their way out."""

    def install(notice_type, change, by=None):
        send = Link.send

        def forged(link, notice):
            send(link, change(notice) if isinstance(notice, notice_type) and by in (None, link._owner.name) else notice)

        monkeypatch.setattr(Link, "send", forged)

    return install


def three_parties(**sizes):
    host = listener("a", "b")
    lobbies = {"host": host} | {name: dialer(code) for name, code in host.invites.items()}
    return {name: play(lobby, keys=sizes.get(name, 10)) for name, lobby in lobbies.items()}


@pytest.mark.parametrize(
    "notice_type,change",
    [
        (Hello, lambda notice: Agreed(ELSEWHERE)),
        (Hello, lambda notice: Hello({"long": "x" * 100_000})),
        (Hello, lambda notice: Hello({"longer than any frame": "x" * 1_000_000})),
        (Ready, lambda notice: replace(notice, keys=2**50)),
        (Ready, lambda notice: replace(notice, keys=None)),
        (Ready, lambda notice: Hello(TERMS)),
        (Agreed, lambda notice: Agreed(ELSEWHERE)),
        (Done, lambda notice: replace(notice, transcript=ELSEWHERE)),
        (Done, lambda notice: replace(notice, read=0)),
    ],
)
def test_a_host_names_a_guest_that_breaks_the_rules(forge, notice_type, change):
    forge(notice_type, change)
    host = listener("shop")
    hosting, guest = play(host), dialer(host.invites["shop"], timeout=1)
    joining = play(guest)
    assert failure(hosting).startswith("shop sent") and failure(joining)


@pytest.mark.parametrize(
    "notice_type,change",
    [
        (Waiting, lambda notice: Waiting(["\x1b[2J"], [])),
        (Terms, lambda notice: Terms({"\x1b[2J": TERMS} | notice.stated)),
        (Terms, lambda notice: Terms(dict.fromkeys(notice.stated, {"--protocol": "rsa"}))),  # noqa: RUF024
        (
            Roster,
            lambda notice: Roster({name: replace(entry, nonce=ELSEWHERE) for name, entry in notice.ready.items()}),
        ),
        (Roster, lambda notice: Roster(notice.ready | {"ghost": notice.ready["host"]})),
        (Roster, lambda notice: Roster(notice.ready | {"host": replace(notice.ready["host"], keys=None)})),
        (Go, lambda notice: Go(ELSEWHERE)),
        (Go, lambda notice: Commit(notice.transcript)),
    ],
)
def test_a_guest_names_a_host_that_breaks_the_rules(forge, notice_type, change):
    forge(notice_type, change)
    with listener("a") as host:
        play(host)
        assert failure(play(dialer(host.invites["a"]))).startswith("host sent")


def test_a_guest_compares_the_terms_for_itself(monkeypatch):
    monkeypatch.setattr(host_module, "compare_terms", lambda stated, coordinator: None)
    with listener("a") as host:
        play(host, terms={"--protocol": "rsa"})
        assert "rsa at host; vole at a" in failure(play(dialer(host.invites["a"])))


def test_a_swapped_public_key_changes_the_fingerprint():
    ready = {name: roster.declare(1, {})[0] for name in ("host", "a", "b")}
    stated = dict.fromkeys(ready, TERMS)
    other = roster.declare(2, {"x": "y"})[0]
    rosters = [ready] + [ready | {"b": replace(ready["b"], **{f: getattr(other, f)})} for f in Ready.__struct_fields__]
    transcripts = [roster.transcript_of(stated, each, False) for each in rosters]
    transcripts.append(roster.transcript_of(stated | {"b": {}}, ready, False))
    assert len(set(map(roster.fingerprint_of, transcripts))) == 6


def test_a_public_key_of_low_order_is_refused(monkeypatch):
    declare = roster.declare

    def weak(keys, offer):
        entry, private = declare(keys, offer)
        return replace(entry, public_key=bytes(32)) if keys == 13 else entry, private

    monkeypatch.setattr(roster, "declare", weak)
    parties = three_parties(b=13)
    assert all(map(failure, parties.values())) and "b sent an invalid public key" in failure(parties["a"])


def test_a_guest_cannot_blame_another(forge):
    forge(Agreed, lambda notice: Stop(["a"], "broke"), by="b")
    parties = three_parties()
    assert failure(parties["host"]).startswith("b stopped") and failure(parties["a"]).startswith("b stopped")


def test_a_stop_cannot_put_control_codes_on_a_terminal(forge):
    forge(Go, lambda notice: Stop(["\x1b]0;x\x07\x9b\u202e\n"], "lost"))
    with listener("a") as host:
        play(host, wait_for_ever)
        assert play(dialer(host.invites["a"])).exception().cause.isprintable()
