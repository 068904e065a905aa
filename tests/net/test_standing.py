import json
import stat

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.hashes import SHA256
from support.network import Watcher, dialer, failure, listener, play, succeed, until
from support.relay import free_port

from blindalign.errors import InputError
from blindalign.net.invites import standing
from blindalign.net.invites.identity import Identity
from blindalign.net.invites.invite import Invite


@pytest.fixture
def folder(tmp_path):
    standing.create(tmp_path / "standing", f"127.0.0.1:{free_port()}", ["a", "b"])
    return tmp_path / "standing"


def code(folder, guest):
    return (folder / f"{guest}.invite").read_text()


def test_the_same_invites_serve_many_runs_each_with_fresh_secrets(folder):
    runs = []
    for _ in range(2):
        watcher = Watcher()
        early = play(dialer(code(folder, "a"), progress=watcher))
        until(lambda: watcher.saw("Still trying"))  # noqa: B023
        runs.append(succeed(early, play(listener(standing=folder)), play(dialer(code(folder, "b"))))[0])
    assert runs[0].transcript != runs[1].transcript and runs[0].pair_keys != runs[1].pair_keys


def test_a_folder_of_the_first_format_is_still_served_and_written(tmp_path):
    """A scheduled run must survive an upgrade. The key is fresh, since none belongs in a repository."""
    identity, address = Identity.fresh(), f"127.0.0.1:{free_port()}"
    stored = {
        "format": 1,
        "address": address,
        "coordinator": False,
        "identity": {"certificate": identity.certificate, "key": identity.key},
        "secrets": {"a": "MDEyMzQ1Njc4OWFiY2RlZg=="},
    }
    path = tmp_path / "standing.json"
    path.touch(0o600)
    path.write_text(json.dumps(stored))
    pin = x509.load_pem_x509_certificate(identity.certificate.encode()).fingerprint(SHA256())
    succeed(play(listener(standing=tmp_path)), play(dialer(Invite("a", address, False, pin, b"0123456789abcdef").code)))
    standing.create(tmp_path, None, ["a"])
    assert json.loads(path.read_text()) == stored


def test_only_the_owner_can_read_them(folder):
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()} == {0o600}
    (folder / standing.FILE_NAME).chmod(0o640)
    with pytest.raises(InputError, match="chmod 600"):
        listener(standing=folder)


def test_a_revoked_guest_stays_out_even_when_its_name_is_invited_again(folder):
    kept, revoked = code(folder, "a"), code(folder, "b")
    standing.revoke(folder, "b")
    assert not (folder / "b.invite").exists() and list(standing.load(folder).secrets) == ["a"]
    standing.create(folder, None, ["a", "b"])
    hosting = play(listener(standing=folder))
    assert "revoked" in failure(play(dialer(revoked)))
    succeed(hosting, play(dialer(kept)), play(dialer(code(folder, "b"))))


def test_a_run_may_be_for_some_of_the_guests(folder):
    hosting = play(listener("b", standing=folder))
    assert "does not accept" in failure(play(dialer(code(folder, "a"))))
    succeed(hosting, play(dialer(code(folder, "b"))))


@pytest.mark.parametrize(
    "mistake,cure",
    [
        (lambda folder: standing.revoke(folder, "c"), "Its guests: a, b"),
        (lambda folder: standing.create(folder, "127.0.0.1:1", ["c"]), "are for 127.0.0.1"),
        (lambda folder: standing.create(folder, None, ["A"]), "name of its own"),
        (lambda folder: standing.create(folder / "new", None, ["a"]), "address="),
        (lambda folder: standing.create(folder / "new", "127.0.0.1:0", ["a"]), "port 0"),
        (lambda folder: listener("c", standing=folder), "no invite for 'c'"),
        (lambda folder: listener(standing=folder, address="127.0.0.1:1"), "listen="),
        (lambda folder: listener(standing=folder, coordinator=True), "made for a host"),
        (lambda folder: listener(standing=folder / "missing"), "blindalign invite"),
    ],
)
def test_a_mistake_names_its_cure_and_changes_nothing(folder, mistake, cure):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    with pytest.raises(InputError, match=cure):
        mistake(folder)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize(
    "change,cure",
    [
        ({"format": 2, "secrets": None}, "later release"),
        ({"secrets": {"a": "AAAA"}}, "damaged"),
        ({"identity": {"key": "x", "certificate": "y"}}, "damaged"),
        ({"address": 1}, "damaged"),
    ],
)
def test_a_damaged_or_later_folder_is_refused(folder, change, cure):
    path = folder / standing.FILE_NAME
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=cure) as refusal:
        listener(standing=folder)
    assert refusal.value.__context__ is None
