"""What a run leaves behind when it ends badly."""

import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.processes import Parties

import blindalign
from blindalign.net.session import Session


@pytest.mark.parametrize("keys", [["1", "1"], []])
def test_a_host_that_refuses_its_input_leaves_no_invite(tmp_path, keys):
    with Parties(tmp_path) as parties:
        table = parties.table("a", keys) if keys else "missing.csv"
        host = parties.start("host", "host", table, "--key", "id", "--out", "out.csv", "--invite-dir", "invites")
        assert host.finish() == 2
    assert not list((tmp_path / "invites").iterdir())


def test_a_later_hosts_invite_is_not_withdrawn(tmp_path):
    with blindalign.Host(invite_dir=tmp_path) as earlier, blindalign.Host(invite_dir=tmp_path) as later:
        earlier.close()
        assert (tmp_path / "guest.invite").read_text().strip() == later.invites["guest"]


def align(**options):
    """The host's outcome and the guest's, each a result or an error."""
    with ThreadPoolExecutor() as pool, blindalign.Host() as host:
        runs = [pool.submit(host.align, ["a"], **options), pool.submit(blindalign.join, host.invites["guest"], ["a"])]
        return [run.exception() or run.result() for run in runs]


def test_a_disk_too_full_for_the_report_stops_everyone_before_the_commit(tmp_path, monkeypatch):
    def fsync(descriptor):
        if "reports" in os.readlink(f"/proc/self/fd/{descriptor}").removeprefix(str(tmp_path)):
            raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "reports").mkdir()
    monkeypatch.setattr(os, "fsync", fsync)
    outcomes = align(out=tmp_path / "out.csv", report=tmp_path / "reports/r.json")
    assert [outcome.exit_code for outcome in outcomes] == [2, 3]
    assert not (tmp_path / "out.csv").exists()


def test_a_report_that_is_lost_after_the_commit_does_not_fail_the_run(tmp_path, monkeypatch):
    commit, folder = Session.commit, tmp_path / "reports"
    folder.mkdir()
    monkeypatch.setattr(Session, "commit", lambda session: (commit(session), shutil.rmtree(folder, True)))
    host, _ = align(out=tmp_path / "out.csv", report=folder / "r.json")
    assert host.report.status == "ok" and (tmp_path / "out.csv").exists()
    assert "The report was not written" in host.report.notes[-1]
