"""Time training and scoring across different columns, from file to file, beside one epoch of SecretFlow. Linux only.

Examples:
  python benchmarks/columns.py                     every job
  python benchmarks/columns.py logistic scorecard --repeat 3
  python benchmarks/columns.py --rows 3,000        every job at a tiny size, to see that it runs
"""

import argparse
import json
import re
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import ours
import peer
import polars as pl
import printing
from inputs import Inputs
from jobs import Job
from results import DEFAULT_FOLDER, Measure, RunFailed, exit_with, hardware
from run import positive
from runs import LOOPBACK, PROGRAMS, Link, Relay, free_port, link_note, total
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from supervisor import Command, supervise
from training import figures, in_turns

LIMIT = 3600
HEADINGS = ["Job", "Rows", "Columns", "Program", "Seconds", "CPU seconds", "Peak GB a party", "KB a row", "Ratio"]
#: How far the AUC may lie below that of the pooled model, which is fitted on the held-out rows too.
SLACK = 0.01


@dataclass(frozen=True)
class Task:
    rows: int
    #: At each of the two parties.
    columns: int = 15
    model: str = "logistic"
    #: Bits a second each way, and the round trip in seconds.
    link: tuple[float, float] | None = None
    #: What it is timed beside: "peer", "logistic", "standard" or nothing.
    beside: str | None = None


TASKS = {
    "logistic": Task(100_000, beside="peer"),
    "million": Task(1_000_000, beside="peer"),
    "scorecard": Task(100_000, model="scorecard", beside="logistic"),
    "score": Task(1_000_000, beside="standard"),
    "slow-link": Task(100_000, link=(100e6, 0.020)),
    "wide": Task(100_000, columns=100, beside="peer"),
}


class Tables:
    """Two CSV files about the same people in different orders. The columns share five factors, also across parties."""

    def __init__(self, folder: Path, rows: int, columns: int) -> None:
        random, self.folder = np.random.default_rng(), Path(tempfile.mkdtemp(dir=folder))
        values = random.normal(size=(rows, 5)) @ random.normal(scale=0.2, size=(5, 2 * columns))
        values += random.normal(size=values.shape)
        scores = values @ random.normal(size=2 * columns)
        self.values, self.labels = (
            values / values.std(axis=0),
            random.logistic(size=rows) < 1.5 * scores / scores.std() - 1.5,
        )
        self.keys = 10**10 + random.permutation(rows) * 7919
        self.paths = [self.folder / "bank.csv", self.folder / "telco.csv"]
        for path, part in zip(self.paths, np.split(self.values, 2, axis=1), strict=True):
            frame = pl.DataFrame(part * 100 + 500, orient="row").insert_column(0, pl.Series("id", self.keys))
            if path.stem == "bank":
                frame.with_columns(y=self.labels.astype(int)).write_csv(path, float_precision=2)
            else:
                frame.sample(fraction=1, shuffle=True).write_csv(path, float_precision=2)

    def auc(self, scores: np.ndarray) -> float:
        return float(roc_auc_score(self.labels, scores))

    def pooled_auc(self) -> float:
        return self.auc(LogisticRegression().fit(self.values, self.labels).decision_function(self.values))


def run_pair(bank: list[str], telco: list[str], folder: Path, link: tuple[float, float] | None = None) -> Measure:
    invite, line = "invites/telco.invite", Link(*link) if link else None
    with ExitStack() as stack:
        if line:
            port = free_port()
            relay = stack.enter_context(Relay(port, line))
            bank = [*bank, "--address", relay.address, "--listen", f"{LOOPBACK}:{port}"]
        seats = ["--guest", "telco", "--invite-dir", "invites", "--report", "report.json"]
        commands = [
            Command("bank", [ours.BLINDALIGN, *bank, "--key", "id", *seats]),
            Command("telco", [ours.BLINDALIGN, *telco, "--key", "id", "--invite-file", invite], invite),
        ]
        measure = total(supervise(commands, folder, LIMIT, {}))
    report = json.loads((folder / "report.json").read_text())
    measure.traffic = report["bytes_sent"] + report["bytes_received"]
    measure.notes.append(", ".join(f"{phase} {seconds:.2f} s" for phase, seconds in report["seconds_by_phase"].items()))
    if line:
        measure.notes.append(link_note(line))
    return measure


def train(tables: Tables, task: Task, folder: Path) -> Measure:
    """The halves go beside the tables, for `score`."""
    bank, telco = ([str(path), "--out", str(path.with_suffix(".json")), "--force"] for path in tables.paths)
    measure = run_pair(
        ["train", "host", *bank, "--label", "y", "--model", task.model], ["train", "join", *telco], folder, task.link
    )
    part = json.loads(tables.paths[0].with_suffix(".json").read_text())["part"]
    if not part["converged"]:
        raise RunFailed(f"no convergence in {part['rounds']} passes")
    metrics = json.loads((folder / "report.json").read_text())["metrics"]
    measure.notes.append(
        f"{part['rounds']} passes; held-out AUC {metrics['auc']:.4f}, alone {metrics['auc_alone']:.4f}"
    )
    return measure


def score(tables: Tables, folder: Path) -> Measure:
    bank, telco = ([str(path.with_suffix(".json")), str(path)] for path in tables.paths)
    measure = run_pair(["score", "host", *bank, "--out", "scored.csv"], ["score", "join", *telco], folder)
    scored = pl.read_csv(folder / "scored.csv", columns=["id", "probability", "scored_with"])
    if (scored["id"].to_numpy() != tables.keys).any() or (scored["scored_with"] != "both").any():
        raise RunFailed("the scored rows are not the bank's, in its order, each with both parts")
    return measure


def check_model(tables: Tables, task: Task, work: Path) -> str:
    """Score the training tables with the halves, outside the timed run, and compare with scikit-learn."""
    folder = Path(tempfile.mkdtemp(dir=work))
    score(tables, folder)
    scored = pl.read_csv(folder / "scored.csv", columns=["probability"])
    reached, pooled = tables.auc(scored.to_series().to_numpy()), tables.pooled_auc()
    if task.model == "logistic" and reached < pooled - SLACK:
        raise RunFailed(f"the joint model's AUC is {reached:.4f}, and the pooled one's {pooled:.4f}")
    return f"AUC over all rows {reached:.5f}, and that of scikit-learn's pooled logistic regression {pooled:.5f}"


def peer_epoch(tables: Tables, python: Path, folder: Path) -> Measure:
    np.save(folder / "table.npy", np.column_stack([tables.values, tables.labels]).astype(np.float32))
    program = [str(python), str(PROGRAMS / "secretflow_epoch.py"), "table.npy", "result.json"]
    measure = total(supervise([Command("peer", program)], folder, LIMIT, {"JAX_PLATFORMS": "cpu"}))
    result = json.loads((folder / "result.json").read_text())
    measure.seconds = result["seconds"]
    if sizes := re.search(r"total send bytes (\d+), recv bytes (\d+)", (folder / "peer.log").read_text()):
        measure.traffic = int(sizes[1]) + int(sizes[2])
    reached = tables.auc(tables.values @ result["weights"][:-1])
    measure.notes.append(f"SecretFlow's epoch of {result['rows']:,} rows reached an AUC of {reached:.5f}")
    return measure


def time_task(task: Task, work: Path, repeat: int, python: Path | None) -> tuple[dict[str, Measure], str]:
    """Each program's median run, ours first, and what the check of the model found."""
    tables = Tables(work, task.rows, task.columns)
    if task.beside == "standard":
        train(tables, task, Path(tempfile.mkdtemp(dir=work)))
        standard = Inputs(Job("standard", "standard", "Standard", (task.rows,) * 2), Path(tempfile.mkdtemp(dir=work)))
        standard.write()
        programs = {
            "blindalign": partial(score, tables),
            "the standard alignment": lambda _: ours.run(standard, standard.job),
        }
    else:
        programs = {"blindalign": partial(train, tables, task)}
        if task.beside == "peer" and python:
            programs["SecretFlow, one epoch"] = partial(peer_epoch, tables, python)
        if task.beside == "logistic":
            programs["`logistic`"] = partial(train, tables, replace(task, model="logistic"))
    # Ours runs last, so that its halves are those that are checked.
    measures = in_turns(list(programs.values())[::-1], work, repeat)[::-1]
    return dict(zip(programs, measures, strict=True)), check_model(tables, task, work)


def rows_of(name: str, task: Task, measures: dict[str, Measure]) -> list[list[str]]:
    job, own = [name, f"{task.rows:,}", f"{task.columns} + {task.columns}"], measures["blindalign"]
    return [
        [
            *(job if run is own else ["", "", ""]),
            program,
            *figures(run),
            f"{run.traffic / task.rows / 1000:.2f}" if run.traffic else "",
            "" if run is own else f"{run.seconds / own.seconds:.2f} × ours",
        ]
        for program, run in measures.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("jobs", nargs="*", metavar="JOB", help=f"of {', '.join(TASKS)}; default: all")
    add("--rows", type=positive, help="of each table, in place of the job's own")
    add("--repeat", type=positive, default=1, help="run each program this often, and report the median run")
    add("--no-peer", action="store_true", help="leave SecretFlow out")
    add("--work-dir", type=Path, default=DEFAULT_FOLDER / "work", help="where the tables live while a job runs")
    add(
        "--peer-env", type=Path, default=DEFAULT_FOLDER / "secretflow", help="SecretFlow's environment, made if need be"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.jobs) - TASKS.keys():
        parser.error(f"no job is named {unknown.pop()!r}")
    ours.compile_bytecode()
    python = None if arguments.no_peer else peer.install(arguments.peer_env.absolute())
    arguments.work_dir.mkdir(parents=True, exist_ok=True)
    rows, notes = [], []
    # An untimed small run comes first, and compiles the kernels.
    for name, task in [("", Task(2000, 2)), *((name, TASKS[name]) for name in arguments.jobs or TASKS)]:
        task = replace(task, rows=arguments.rows or task.rows) if name else task
        with tempfile.TemporaryDirectory(prefix="columns-", dir=arguments.work_dir.absolute()) as work:
            measures, checked = time_task(task, Path(work), arguments.repeat if name else 1, python)
        if name:
            print(f"{name}: {measures['blindalign'].seconds:.2f} s", file=sys.stderr)
            rows += rows_of(name, task, measures)
            notes += [f"- {name}: {note}" for run in measures.values() for note in run.notes] + [f"- {name}: {checked}"]
    print(f"On {hardware()}. Both parties share these cores; the first peak is the label holder's.\n")
    print(printing.table(HEADINGS, rows) + "\n")
    print("\n".join(notes))


if __name__ == "__main__":
    exit_with(main)
