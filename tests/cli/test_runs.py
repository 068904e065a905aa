"""Whole runs, each party a real process."""

import re
import shlex
import signal
import socket
import subprocess
import sys

import pytest
from support.processes import COMMAND


def test_the_printed_line_works_as_typed_and_both_are_told_the_outcome(parties):
    words = shlex.split("--key id:int --out host.out.csv --unmatched rest.csv --guest telco --name bank")
    host = parties.start("host", "host", parties.table("a", ["1", "02", "3", ""]), *words)
    host.wait_to_say("--address")
    line = re.search(r"telco: blindalign (.*)", host.said)[1]
    line = line.replace("YOUR_TABLE", parties.table("b", [2, 9]).name).replace("YOUR_COLUMN", "id")
    guest = parties.start("guest", *shlex.split(line), env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert parties.finish() == [0, 0]
    assert (host.keys, (parties.folder / "aligned.csv").read_text()) == (["02"], "id,owner\n2,b\n")
    for told in ("1 key in common, 33.3% of this party's 3", "the other 3 rows to rest.csv", "1 row had a blank key"):
        assert told in host.said
    roster = re.search(r"Parties: bank \(3 keys\), telco \(2 keys\)\nFingerprint: .+", host.said)[0]
    assert roster in guest.said
    assert "inspect" not in host.said and "\x1b" not in host.said
    imported = {line.split()[-1] for line in guest.said.splitlines() if line.startswith("import time")}
    assert "numpy" in imported and not imported & {
        "numba",
        "rich",
        "polars",
        "scipy.linalg",
        "pycparser",
        "phonenumbers",
    }


def test_a_host_whose_table_is_refused_prints_no_invite_but_writes_its_report(parties):
    words = shlex.split("--key missing --out out.csv --report host.json")
    host = parties.start("host", "host", parties.table("a", [1]), *words)
    assert host.finish() == 2
    assert "ba1-" not in host.said
    assert host.report["status"] == "failed" and host.report["error"] in host.said


def test_an_empty_count_points_to_inspect_with_the_invite_from_the_environment(parties):
    host = parties.host(parties.table("a", [1]), "--reveal", "count")
    invite = parties.invite_file("guest").read_text()
    words = [parties.table("b", [2]), "--key", "id", "--reveal", "count"]
    guest = parties.start("guest", "join", *words, env={"BLINDALIGN_INVITE": invite})
    assert parties.finish() == [0, 0]
    assert "0 keys in common" in guest.said and "blindalign inspect" in guest.said
    assert host.report["backend"] in host.said and invite.strip() not in host.said


@pytest.mark.parametrize(("answer", "wrote"), [(b"y\n", True), (b"\n", False), (b"", False)])
def test_confirm_goes_on_only_after_a_yes(parties, answer, wrote):
    host = parties.host(parties.table("a", [1]))
    guest = parties.join("guest", parties.table("b", [1]), "--confirm", stdin=subprocess.PIPE)
    guest.wait_to_say("[y/N]")
    assert "Fingerprint" in guest.said
    guest.popen.communicate(answer)
    assert [code == 0 for code in parties.finish()] == [host.out.exists(), guest.out.exists()] == [wrote, wrote]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_is_exit_130_here_and_exit_3_there(parties, number):
    host = parties.host(parties.table("a", [1]))
    guest = parties.join("guest", parties.table("b", [1]), "--confirm", stdin=subprocess.PIPE)
    guest.wait_to_say("[y/N]")
    guest.popen.send_signal(number)
    assert parties.finish() == [3, 130]
    assert (host.report["status"], guest.report["status"]) == ("failed", "interrupted")
    assert "guest" in host.report["error"] and not list(parties.folder.glob("*out*"))


def test_standing_invites_serve_a_coordinator_without_the_revoked_guest(parties):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    making = f"invite --coordinator --address {address} --guest a --guest b --guest c --invite-dir invites"
    assert parties.start("making", *making.split()).finish() == 0
    assert parties.start("revoking", "invite", "--revoke", "c", "--invite-dir", "invites").finish() == 0
    centre = parties.start("centre", "coordinate", "--standing", "invites")
    a, b = (parties.join(name, parties.table(name, [1, name]), "--protocol", "bloom") for name in "ab")
    assert parties.finish() == [0] * 5
    assert a.keys == b.keys == ["1"] and "ba1-" not in centre.said


def test_rehearse_writes_each_table_under_its_name(parties):
    tables = parties.table("a", [1, 2]), parties.table("b", [2, 3])
    run = parties.start("run", "rehearse", *tables, "--key", "id", "--out-dir", "out", "--report", "run.json")
    assert (run.finish(), run.report["common"]) == (0, 1)
    assert "Wrote 1 row to out/b.csv" in run.said and "Fingerprint" in run.said and "arrived" not in run.said
    assert [(parties.folder / "out" / table.name).read_text() for table in tables] == [
        "id,owner\n2,a\n",
        "id,owner\n2,b\n",
    ]


def test_inspect_shows_shapes_and_no_key(parties):
    run = parties.start("run", "inspect", parties.table("a", ["ab-1234", "cd-5678"]), "--key", "id")
    assert run.finish() == 0
    assert "-9999" in run.said and "1234" not in run.said


def test_closed_streams_and_a_narrow_console_do_not_stop_a_command(tmp_path):
    (tmp_path / "a.csv").write_text("客户,n\nk1,1\n", "utf-8")
    line = f"PYTHONIOENCODING=cp1252 {shlex.join(COMMAND)} inspect a.csv --key 客户 <&- 2>&-"
    ended = subprocess.run(line, shell=True, cwd=tmp_path, capture_output=True)
    assert ended.returncode == 0 and rb"\u5ba2" in ended.stdout


def test_the_demo_shows_the_true_overlap(parties):
    run = parties.start("run", "demo", "--out-dir", "sample")
    assert run.finish() == 0, run.said

    def keys(name):
        return [line.split(",")[0].lower() for line in (parties.folder / "sample" / name).read_text().split()[1:]]

    common = set(keys("bank.csv")) & set(keys("telco.csv")) & set(keys("shop.csv"))
    assert keys("bank.aligned.csv") == keys("telco.aligned.csv") == keys("shop.aligned.csv")
    assert set(keys("bank.aligned.csv")) == common and f"the {len(common):,} customers" in run.said
    scored = (parties.folder / "sample" / "scored.csv").read_text().splitlines()
    assert len(scored) == 201 and scored[1] in run.said and "AUC" in run.said


def test_an_unexpected_exception_shows_its_type_and_place_but_not_its_text():
    code = "from blindalign.cli.process import run_process; run_process(lambda: int('CANARY'))"
    ended = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert ended.returncode == 1 and "ValueError at cli/process.py" in ended.stderr
    assert "CANARY" not in ended.stderr and "Traceback" not in ended.stderr
