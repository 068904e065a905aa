"""The HTML report, as a real browser lays it out."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

from blindalign.reports import Report
from blindalign.reports.page import render_page

MARKUP = '<img src=x onerror="document.title=1"></td>&amp;<script>document.title=1</script>'
ALIGNED = {"status": "ok", "rows": 1000, "blank_keys": 100, "duplicate_rows": 200, "common": 300}
BIN = {"bin": "under 30", "rows": 1200, "weight_of_evidence": -0.5, "points": 14.4}
REPORTS = {
    "aligned": Report(**ALIGNED, common_rows=300, fingerprint="ab12 cd34", seconds_by_phase={"a": 1, "b": 3}),
    "kept": Report(**ALIGNED, common_rows=450),
    "inspected": Report(**ALIGNED | {"common": None}),
    "trained": Report(status="ok", losses=[0.9, 0.5, 0.4], converged=False),
    "flat": Report(status="ok", losses=[0.0], converged=True),
    "recorded": Report(
        **ALIGNED,
        party="bank",
        purpose="Fraud check",
        fingerprint="ab12",
        method="Keys were compared in scrambled form.",
        terms={"job": "alignment", "protocol": "vole", "reveal": "common"},
        parties=[{"name": name, "keys": 9, "address": f"10.0.0.{n}:7443"} for n, name in enumerate(["bank", "a", "b"])],
        key_columns=[{"name": "email", "rule": "Case does not count."}],
        inputs=[{"name": "customers.csv", "bytes": 1234, "sha256": "ab" * 32}],
        outputs=[{"name": "aligned.csv", "bytes": 99, "sha256": "cd" * 32}],
        passes=[{"columns": ["email"], "common": 225}, {"columns": ["x"], "common": 0}, {"columns": [], "common": 75}],
        learned={"bank": "Which keys. Shapes were shown.", **dict.fromkeys("ab", "How many. Shapes were shown.")},
        seconds_by_phase={"reading": 1},
    ),
    "scorecard": Report(
        status="ok",
        converged=True,
        metrics={
            "holdout_rows": 50,
            "auc": 0.75,
            "auc_alone": 0.6,
            "roc": [[0, 0], [0, 0.5], [1, 1]],
            "roc_alone": [[0, 0], [1, 1]],
        },
        columns=[{"name": "age", "information_value": 0.25, "bins": [BIN]}],
    ),
    "marked": Report(
        status="failed",
        party=MARKUP,
        error=MARKUP,
        fingerprint=MARKUP,
        backend=MARKUP,
        terms={MARKUP: MARKUP},
        learned={MARKUP: f"{MARKUP}. {MARKUP}", "other": "x"},
        parties=[{"name": MARKUP, "keys": 1, "address": MARKUP}],
        purpose=MARKUP,
        method=MARKUP,
        notes=[MARKUP],
        key_columns=[{"name": MARKUP, "rule": MARKUP}],
        inputs=[{"name": MARKUP, "bytes": 1, "sha256": MARKUP, "hashed": MARKUP}],
        passes=[{"columns": [MARKUP], "common": 1}],
        columns=[{"name": MARKUP, "weight": 1, "bins": [BIN | {"bin": MARKUP}]}],
        seconds_by_phase={MARKUP: 1},
    ),
}
# The reports forbid scripts, so a page around them measures them.
PROBE = """<script>onload = () => {
  const seen = {};
  for (const frame of document.querySelectorAll("iframe")) {
    const page = frame.contentDocument, all = (selector) => [...page.querySelectorAll(selector)];
    const width = (element) => element.getBoundingClientRect().width;
    const shares = (id) => all(`#${id} .bar`).map((bar) => width(bar) / (width(bar.parentNode) - 12));
    seen[frame.name] = {
      text: page.body.innerText, title: page.title, rows: shares("rows"), time: shares("time"),
      passes: shares("passes"), opening: all("#overview p").map((line) => line.innerText),
      sections: all("section").map((section) => section.id),
      curve: all("polyline").flatMap((line) => [...line.points].map((point) => [point.x, point.y])),
      outside: all("script, img, link, iframe, [src], [href]").length,
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    };
  }
  document.body.innerHTML = "<pre></pre>";
  document.querySelector("pre").textContent = JSON.stringify(seen);
}</script>"""


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    browser = shutil.which("chromium") or pytest.skip("Chromium is not installed")
    folder = tmp_path_factory.mktemp("pages")
    frames = (
        f'<iframe name={name} width=420 srcdoc="{html.escape(render_page(report))}"></iframe>'
        for name, report in REPORTS.items()
    )
    (folder / "probe.html").write_text("<!doctype html><meta charset=utf-8>" + PROBE + "".join(frames), "utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync dump-dom" + (" no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else "")
    command = [browser, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={folder / 'profile'}"]
    page = subprocess.run([*command, (folder / "probe.html").as_uri()], capture_output=True, text=True, timeout=120)
    return json.loads(html.unescape(re.search(r"<pre>({.*})</pre>", page.stdout, re.DOTALL)[1]))


def test_bars_are_as_long_as_their_shares(seen):
    assert seen["aligned"]["rows"] == pytest.approx([0.3, 0.7], abs=0.01)
    assert seen["aligned"]["time"] == pytest.approx([0.25, 0.75], abs=0.01)
    assert "300 keys in common" in seen["aligned"]["text"] and "ab12 cd34" in seen["aligned"]["text"]


def test_the_counts_are_those_of_the_json_also_with_kept_repeats(seen):
    assert seen["kept"]["rows"] == pytest.approx([0.45, 0.55], abs=0.01)
    for name in ("kept", "inspected"):
        assert "With a blank key\t100\nWith a repeated key\t200\nDistinct keys\t700" in seen[name]["text"]


def test_five_plain_sentences_open_the_page_and_timings_close_it(seen):
    compared, own, others, connection, assumed = seen["recorded"]["opening"]
    assert compared == "This party, bank, compared email in the table customers.csv with the data of a and b."
    assert (own, others) == ("It learned which keys.", "From the other side, each of a and b learned how many.")
    assert "encrypted" in connection and "no outside audit" in assumed
    assert seen["recorded"]["sections"][-1] == "time"


def test_the_record_names_what_an_auditor_asks_for_once(seen):
    facts = ["Fraud check", "Case does not count.", "ab" * 32, "cd" * 32, "10.0.0.2:7443", "Shapes were shown.", "vole"]
    assert [seen["recorded"]["text"].count(fact) for fact in facts] == [1] * len(facts)
    assert seen["recorded"]["passes"] == pytest.approx([0.75, 0.25], abs=0.01)


def test_a_model_is_shown_beside_the_one_alone_with_its_points(seen):
    text = seen["scorecard"]["text"]
    assert "AUC on 50 held-out rows\t0.7500\t0.6000" in text and "under 30\t1,200\t-0.500\t14" in text
    (x0, y0), (x1, y1), (_, y2), *alone = seen["scorecard"]["curve"]
    assert x0 == x1 and (y0 - y1) / (y0 - y2) == pytest.approx(0.5) and len(alone) == 2


def test_the_loss_curve_falls_with_the_loss(seen):
    (x1, y1), (x2, y2), (x3, y3) = seen["trained"]["curve"]
    assert x1 < x2 < x3 and (y2 - y1) / (y3 - y1) == pytest.approx(0.8)
    assert y1 < y3
    assert "without converging" in seen["trained"]["text"]
    assert len(seen["flat"]["curve"]) == 1


def test_names_stay_text(seen):
    assert seen["marked"]["text"].count(MARKUP) == 25
    assert seen["marked"]["title"] == "blindalign report"


def test_a_page_loads_nothing_and_fits_a_phone(seen):
    assert {(page["outside"], page["overflow"]) for page in seen.values()} == {(0, 0)}
