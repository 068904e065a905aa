import pytest
from support.memory import run_together

from blindalign.errors import PeerError
from blindalign.protocols.vouching import vouch


def vouching(digests, tap=None, subjects=None):
    def role(session):
        vouch(session, (subjects or {}).get(session.me, "model"), digests[session.me])
        session.commit()

    return run_together(dict.fromkeys(digests, role), dict.fromkeys(digests), tap=tap)


@pytest.mark.parametrize("guests", ["a", "ab", "abcd"])
def test_guests_with_one_digest_go_on(guests):
    assert set(vouching({"centre": b""} | dict.fromkeys(guests, b"same")).values()) == {None}


@pytest.mark.parametrize("odd", "abc")
def test_one_guest_with_another_digest_stops_everyone(odd):
    results = vouching({"centre": b""} | dict.fromkeys("abc", b"same") | {odd: b"other"})
    assert all(isinstance(result, PeerError) for result in results.values())
    assert any("The model from centre could not be confirmed with" in str(result) for result in results.values())


def test_a_voucher_for_one_subject_does_not_serve_for_another():
    results = vouching({"centre": b"", "a": b"same", "b": b"same"}, subjects={"a": "result"})
    assert all(isinstance(result, PeerError) for result in results.values())


def test_the_centre_cannot_hand_a_guest_its_own_voucher():
    sent = {}

    def reflect(sender, receiver, stream, kind, data):
        return sent[receiver] if sender == "centre" else sent.setdefault(sender, data)

    results = vouching({"centre": b"", "a": b"one", "b": b"other"}, reflect)
    assert all(isinstance(result, PeerError) for result in results.values())
