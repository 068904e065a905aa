import json
import shutil
import stat
from pathlib import Path

import pytest
from support.network import Watcher, dialer, failure, listener, play, succeed, until
from support.relay import free_port

from blindalign.errors import InputError
from blindalign.net.invites import standing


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


def test_a_folder_that_release_0_1_0_wrote_is_served_and_extended(tmp_path):
    """A scheduled run must survive an upgrade. The folder was made for this test, so its key guards nothing."""
    written = Path(__file__).parent / "standing-0.1.0"
    folder = Path(shutil.copytree(written, tmp_path / "standing"))
    (folder / standing.FILE_NAME).chmod(0o600)
    standing.create(folder, None, ["insurer"])
    assert all(code(folder, guest) == code(written, guest) for guest in ("telco", "shop"))
    before, after = (json.loads((place / standing.FILE_NAME).read_text()) for place in (written, folder))
    assert after["secrets"].pop("insurer") and after == before
    place = f"127.0.0.1:{free_port()}"
    host = listener("telco", "shop", standing=folder, listen=place)
    succeed(play(host), *(play(dialer(code(written, guest), via=place)) for guest in ("telco", "shop")))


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
