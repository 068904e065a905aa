"""Real processes: the guide as it is printed, and how a run ends when it must."""

import json
import signal

import polars as pl
import pytest
from support.guides import blocks, follow

GUIDE = "docs/guides/by-column.md"


@pytest.fixture
def samples(parties, monkeypatch):
    monkeypatch.chdir(parties.folder)
    exec(blocks(GUIDE, "python")[0], {})


def test_the_guide_runs_as_printed(parties, samples):
    follow(parties, GUIDE)
    bank, telco, scoring, _ = (process.said for process in parties.started)
    assert "AUC" in bank and "income" in bank and "late_bills" not in bank
    assert "prepaid" in telco and "AUC" not in telco and "income" not in telco
    assert "blindalign train join YOUR_TABLE --key YOUR_COLUMN --out half.json" in bank
    assert "blindalign score join YOUR_HALF.json YOUR_TABLE --key YOUR_COLUMN --invite-file" in scoring
    assert "<svg" in (parties.folder / "bank.html").read_text()
    scored = pl.read_csv("scored.csv")
    assert scored.columns == ["id", "income", "probability", "prediction", "scored_with"]
    assert scored["scored_with"].to_list() == ["both"] * 400 + ["alone"] * 100

    exec(blocks(GUIDE, "python")[1], names := {})
    metrics = names["bank"].report.metrics
    assert (metrics["auc_alone"], metrics["auc"]) == pytest.approx((0.63, 0.72), abs=0.01)
    assert names["scores"].values == pytest.approx(scored["probability"].to_numpy(), abs=0.08)

    for words, said in (
        ("train predict bank.json applicants.csv --out p.csv", "`blindalign score`"),
        ("score host bank.json applicants.csv --key id", "--out FILE"),
    ):
        process = parties.start("alone", *words.split())
        assert process.finish() == 2 and said in process.said
    words = "score rehearse telco.json usage.csv bank.json applicants.csv --key id --names customer,id --out again.csv"
    assert parties.start("alone", *words.split()).finish() == 0
    assert pl.read_csv("again.csv").equals(scored)


def test_a_lost_partner_ends_the_run_and_nothing_is_written(parties, samples):
    words = ["train", "host", "usage.csv", "--key", "customer", "--out", "telco.json", "--timeout", "5"]
    host = parties.centre("host", *words, guests=["bank"])
    words = ["train", "join", "loans.csv", "--key", "id", "--label", "default", "--out", "bank.json"]
    guest = parties.start("bank", *words, "--invite-file", parties.invite_file("bank"))
    host.wait_to_say("Fingerprint")
    guest.popen.send_signal(signal.SIGKILL)
    assert host.finish() == 3 and "bank" in json.loads((parties.folder / "host.json").read_text())["error"]
    assert not list(parties.folder.glob("[bt]*.json*"))
