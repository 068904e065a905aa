"""Draw the standard job's time against its rows, for blindalign and SecretFlow, from the results of run.py."""

import argparse
import sys
from pathlib import Path

import matplotlib
import results
from jobs import select
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

DEFAULT_OUT = Path(__file__).resolve().parents[1] / "docs" / "performance.svg"


def draw(standard: list[results.Result]) -> Figure:
    figure = Figure(figsize=(7, 4.4), layout="constrained")
    axes = figure.subplots()
    lines = [
        ("SecretFlow RR22, without TLS", "#d55e00", "s", [(each.rows[0], each.peer, each.ours) for each in standard]),
        ("blindalign, with TLS", "#0072b2", "o", [(each.rows[0], each.ours, each.peer) for each in standard]),
    ]
    for label, colour, marker, runs in lines:
        points = [(rows, run.seconds, other and other.seconds < run.seconds) for rows, run, other in runs if run]
        if points:
            axes.loglog([x for x, _, _ in points], [y for _, y, _ in points], color=colour, marker=marker, label=label)
        for x, y, slower in points:
            offset = (-5, 8) if slower else (5, -15)
            axes.annotate(f"{y:.1f} s", (x, y), offset, textcoords="offset points", ha="center", color=colour, size=9)
    axes.set(xlabel="Rows in each of two CSV files", ylabel="Seconds from file to file (less is better)")
    axes.set_title("; ".join(sorted({each.hardware for each in standard})), fontsize=9)
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_minor_formatter(NullFormatter())
    axes.margins(x=0.06, y=0.12)
    axes.grid(color="#e5e5e5")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper left")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=results.DEFAULT_FILE, help="the JSON file that run.py wrote")
    parser.add_argument("--out", type=Path, default=DEFAULT_OUT, help="an .svg or .png file")
    arguments = parser.parse_args()
    known = results.load(arguments.results)
    standard = [known[job.name] for job in select(["standard"]) if job.name in known and known[job.name].ours]
    if not standard:
        sys.exit(f"{arguments.results} has no standard job: run `python benchmarks/run.py standard` first.")
    # With no date and fixed ids, the same results give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "blindalign", "svg.fonttype": "none"}):
        draw(standard).savefig(arguments.out, metadata={"Date": None})


if __name__ == "__main__":
    main()
