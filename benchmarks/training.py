"""Time joint training against scikit-learn, and a masked round against a plain one, on fresh random inputs. Linux only.

Examples:
  python benchmarks/training.py                        a million rows of 100 features; 10 million parameters
  python benchmarks/training.py fit --rows 100,000 --model linear --format parquet
  python benchmarks/training.py round --repeat 3
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import ours
import polars as pl
import printing
from results import DEFAULT_FOLDER, Measure, RunFailed, exit_with, hardware, median
from run import positive
from runs import PROGRAMS, total
from sklearn.metrics import r2_score, roc_auc_score
from supervisor import Command, supervise

from blindalign import training

GUESTS = ["p0", "p1", "p2"]
HELD_OUT = 50_000
LIMIT = 1800
HEADINGS = ["What", "Program", "Seconds", "CPU seconds", "Peak GB a party", "Ratio", "Target"]


class Tables:
    """Correlated features over six orders of magnitude, sorted by label and cut in three, so that parties differ."""

    def __init__(self, folder: Path, arguments: argparse.Namespace) -> None:
        rng, width, self.kind = (
            np.random.default_rng(),
            arguments.features,
            "linear" if arguments.model == "linear" else "logistic",
        )
        rows = arguments.rows + HELD_OUT
        features = rng.normal(size=(rows, 5)) @ rng.normal(scale=0.4, size=(5, width))
        features += rng.normal(size=features.shape)
        scores = features @ rng.normal(size=width)
        labels = 2 * scores / scores.std() + rng.logistic(size=rows)
        labels = (labels > 0).astype(int) if self.kind == "logistic" else labels
        features += rng.normal(scale=3, size=width)
        features *= np.logspace(-2, 4, width)
        self.names = [f"x{place}" for place in range(width)]
        self._held_out = features[:HELD_OUT].copy(), labels[:HELD_OUT]
        self.paths = [folder / f"{guest}.{arguments.format}" for guest in GUESTS]
        shares = np.array_split(HELD_OUT + np.argsort(labels[HELD_OUT:], kind="stable"), len(GUESTS))
        self.own_bytes = [8 * len(share) * (width + 1) for share in shares]
        for path, share in zip(self.paths, shares, strict=True):
            frame = pl.DataFrame(features[share], self.names, orient="row").with_columns(y=labels[share])
            frame.write_csv(path, float_precision=6) if arguments.format == "csv" else frame.write_parquet(path)

    def score(self, path: Path) -> float:
        """The AUC or R² of a model's file on rows that nobody trained on."""
        model, (features, labels) = json.loads(path.read_text()), self._held_out
        if model["features"] != self.names:
            raise RunFailed(f"{path.name} has other features than the tables")
        metric = roc_auc_score if self.kind == "logistic" else r2_score
        if "columns" in model:
            return float(metric(labels, training.predict(path, pl.DataFrame(features, self.names, orient="row"))))
        return float(metric(labels, features @ model["coef"] + model["intercept"]))


def train_jointly(tables: Tables, kind: str, folder: Path) -> Measure:
    def command(name: str, *words: str, after: str | None = None) -> Command:
        return Command(name, [ours.BLINDALIGN, "train", *words, "--out", f"{name}.json"], after)

    seats = [word for guest in GUESTS for word in ("--guest", guest)]
    commands = [command("coordinator", "coordinate", "--model", kind, *seats, "--invite-dir", "invites")]
    for guest, path in zip(GUESTS, tables.paths, strict=True):
        invite = f"invites/{guest}.invite"
        commands.append(command(guest, "join", str(path), "--label", "y", "--invite-file", invite, after=invite))
    measure = total(supervise(commands, folder, LIMIT, {}))
    models = {(folder / f"{each.name}.json").read_text() for each in commands}
    model = json.loads(models.pop())
    if models or not model["converged"]:
        raise RunFailed("the parties' models differ, or did not converge")
    (folder / "coordinator.json").replace(tables.paths[0].with_name(f"{kind}.json"))
    measure.notes.append(f"{model['rounds']} rounds")
    return measure


def train_pooled(tables: Tables, folder: Path) -> Measure:
    arguments = [PROGRAMS / "pooled_training.py", tables.kind, tables.paths[0].with_name("pooled.json"), *tables.paths]
    return total(supervise([Command("scikit-learn", [sys.executable, *map(str, arguments)])], folder, LIMIT, {}))


def one_round(how: str, parameters: int, folder: Path) -> Measure:
    def command(name: str, after: str | None) -> Command:
        return Command(
            name, [sys.executable, str(PROGRAMS / "round_party.py"), name, how, str(parameters), *GUESTS], after
        )

    commands = [command("coordinator", None), *(command(guest, f"invites/{guest}.invite") for guest in GUESTS)]
    measure = total(supervise(commands, folder, LIMIT, {"OPENBLAS_NUM_THREADS": "1"}))
    rounds = [json.loads((folder / f"{each.name}.json").read_text()) for each in commands]
    return Measure(rounds[0]["seconds"], sum(each["cpu_seconds"] for each in rounds), measure.peak_bytes)


def in_turns(programs: list[Callable[[Path], Measure]], work: Path, repeat: int) -> list[Measure]:
    """Each program's median run. In turns, so that a drift in the machine's speed falls on all alike."""
    turns = [[program(Path(tempfile.mkdtemp(dir=work))) for program in programs] for _ in range(repeat)]
    return [measure for runs in zip(*turns, strict=True) if (measure := median(list(runs)))]


def time_fit(arguments: argparse.Namespace, work: Path) -> tuple[list[list[str]], list[str]]:
    # An untimed small run compiles the kernels.
    small = Tables(work, argparse.Namespace(**vars(arguments) | {"rows": 3000}))
    in_turns([partial(train_jointly, small, small.kind)], work, 1)
    tables = Tables(work, arguments)
    programs = [partial(train_jointly, tables, tables.kind), partial(train_pooled, tables)]
    programs += [partial(train_jointly, tables, "scorecard")] * (arguments.model == "scorecard")
    joint, pooled, *scorecards = in_turns([*programs], work, arguments.repeat)
    our_score, their_score = tables.score(work / f"{tables.kind}.json"), tables.score(work / "pooled.json")
    if our_score < their_score - 0.01:
        raise RunFailed(f"the joint model scores {our_score:.4f}, and the pooled one {their_score:.4f}")
    what = f"{tables.kind}, {arguments.rows:,} × {arguments.features} from {arguments.format}"
    memory = max(peak / own for peak, own in zip(joint.peak_bytes[1:], tables.own_bytes, strict=True))
    rows = [
        [what, "blindalign", *figures(joint), f"{joint.seconds / pooled.seconds:.2f} × scikit-learn", "3"],
        ["", "Polars and scikit-learn, pooled", *figures(pooled), "", ""],
        ["a guest's peak memory", "blindalign", "", "", "", f"{memory:.2f} × its numbers as float64", "3"],
    ]
    metric = "AUC" if tables.kind == "logistic" else "R²"
    notes = [f"{joint.notes[0]}; held-out {metric} {our_score:.5f}, and scikit-learn's {their_score:.5f}"]
    for scorecard in scorecards:
        ratio = f"{scorecard.seconds / joint.seconds:.2f} × logistic"
        rows.append(["scorecard, on the same tables", "blindalign", *figures(scorecard), ratio, "2"])
        notes.append(f"scorecard: {scorecard.notes[0]}; held-out AUC {tables.score(work / 'scorecard.json'):.5f}")
    return rows, notes


def time_round(arguments: argparse.Namespace, work: Path) -> tuple[list[list[str]], list[str]]:
    size = arguments.parameters
    programs = [lambda folder: one_round("masked", size, folder), lambda folder: one_round("plain", size, folder)]
    masked, plain = in_turns(programs, work, arguments.repeat)
    rows = [
        [
            f"a round of {size:,} parameters",
            "masked",
            *figures(masked),
            f"{masked.seconds / plain.seconds:.2f} × plain",
            "2",
        ],
        ["", "plain", *figures(plain), "", ""],
    ]
    return rows, ["a round is the model's way out and back over TLS, and the mean, without any local training"]


def figures(run: Measure) -> list[str]:
    return [f"{run.seconds:.2f}", f"{run.cpu_seconds:.2f}", ", ".join(f"{peak / 1e9:.2f}" for peak in run.peak_bytes)]


def main() -> None:
    jobs = {"fit": time_fit, "round": time_round}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("job", nargs="?", choices=jobs, help="default: both")
    add("--rows", type=positive, default=1_000_000, help="of all three parties together")
    add("--features", type=positive, default=100)
    add(
        "--model",
        choices=["logistic", "linear", "scorecard"],
        default="scorecard",
        help="default: scorecard, beside logistic",
    )
    add("--format", choices=["csv", "parquet"], default="csv")
    add("--parameters", type=positive, default=10_000_000, help="of the model in the timed rounds")
    add("--repeat", type=positive, default=1, help="run each program this often, and report the median run")
    add("--work-dir", type=Path, default=DEFAULT_FOLDER / "work", help="where the tables live while a job runs")
    arguments = parser.parse_args()
    ours.compile_bytecode()
    arguments.work_dir.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="training-", dir=arguments.work_dir.absolute()) as work:
        done = [jobs[name](arguments, Path(work)) for name in ([arguments.job] if arguments.job else jobs)]
    print(f"On {hardware()}. A coordinator and three guests share these cores; the first peak is the coordinator's.\n")
    print(printing.table(HEADINGS, [row for rows, _ in done for row in rows]) + "\n")
    print("\n".join(f"- {note}" for _, notes in done for note in notes))


if __name__ == "__main__":
    exit_with(main)
