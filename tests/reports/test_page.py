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
REPORTS = {
    "aligned": Report(**ALIGNED, common_rows=300, fingerprint="ab12 cd34", seconds_by_phase={"a": 1, "b": 3}),
    "kept": Report(**ALIGNED, common_rows=450),
    "inspected": Report(**ALIGNED | {"common": None}),
    "trained": Report(status="ok", losses=[0.9, 0.5, 0.4], converged=False),
    "flat": Report(status="ok", losses=[0.0], converged=True),
    "marked": Report(
        status="failed",
        party=MARKUP,
        error=MARKUP,
        fingerprint=MARKUP,
        backend=MARKUP,
        terms={MARKUP: MARKUP},
        learned={MARKUP: MARKUP},
        parties=[{"name": MARKUP, "keys": 1}],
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
    assert seen["aligned"]["rows"] == pytest.approx([0.3, 0.4, 0.1, 0.2], abs=0.01)
    assert seen["aligned"]["time"] == pytest.approx([0.25, 0.75], abs=0.01)
    assert "300 keys in common" in seen["aligned"]["text"] and "ab12 cd34" in seen["aligned"]["text"]


def test_kept_repeats_are_counted_once(seen):
    assert seen["kept"]["rows"] == pytest.approx([0.45, 0.4, 0.1, 0.05], abs=0.01)


def test_rows_are_charted_without_an_overlap_too(seen):
    assert seen["inspected"]["rows"] == pytest.approx([0.7, 0.1, 0.2], abs=0.01)


def test_the_loss_curve_falls_with_the_loss(seen):
    (x1, y1), (x2, y2), (x3, y3) = seen["trained"]["curve"]
    assert x1 < x2 < x3 and (y2 - y1) / (y3 - y1) == pytest.approx(0.8)
    assert y1 < y3
    assert "without converging" in seen["trained"]["text"]
    assert len(seen["flat"]["curve"]) == 1


def test_names_stay_text(seen):
    assert seen["marked"]["text"].count(MARKUP) == 10
    assert seen["marked"]["title"] == "blindalign report"


def test_a_page_loads_nothing_and_fits_a_phone(seen):
    assert {(page["outside"], page["overflow"]) for page in seen.values()} == {(0, 0)}
