"""Measure matching in several passes: its recall and precision beside anonlink's, and its time. Linux only.

Examples:
  python benchmarks/linkage.py                       all of the following
  python benchmarks/linkage.py febrl                 FEBRL 4, beside anonlink
  python benchmarks/linkage.py people --rows 100000  simulated people with relatives and neighbours
  python benchmarks/linkage.py times --repeat 3      as multiples of the standard job
"""

import argparse
import json
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import ours
import people
import polars as pl
import printing
import results
from inputs import Inputs
from jobs import Job
from results import Measure, RunFailed
from runs import PROGRAMS, total
from supervisor import Command, supervise

PEERS = ["anonlink==0.15.3", "clkhash==0.18.3", "recordlinkage==0.16"]
THRESHOLDS = [0.8, 0.75, 0.7]
FEBRL_COMMON = 2500
EMAIL_OR_PHONE = "--key email --or-key phone:phone --region GB"
#: Seconds after which a run is taken to hang.
LIMIT = 3600


@dataclass(frozen=True)
class Linked:
    measure: Measure
    pairs: int
    true_pairs: int
    #: Each pass's entry in the first party's report.
    passes: list[dict]


def key_words(columns: int, personal: list[str] | None, born: str = "date") -> str:
    """The options for the first so many columns. With `personal`, three must agree."""
    kinds = dict(zip(people.COLUMNS[:columns], ["name", "name", born, "code", "code", "name", "name"], strict=False))
    words = [f"--key {name}:{kind}" for name, kind in kinds.items()]
    agree = ["--agree 3", *(f"--personal {name}" for name in personal)] if personal else ["--duplicates drop"]
    return " ".join(words + agree)


def link(tables: list[Path], options: str) -> Linked:
    """One run of two whole processes, judged by the column `person`."""
    folder = Path(tempfile.mkdtemp(dir=tables[0].parent))
    host, guest = (
        [str(table), *shlex.split(options), "--out", f"{role}.csv"]
        for table, role in zip(tables, ("host", "guest"), strict=True)
    )
    invite = "invites/guest.invite"
    commands = [
        Command("host", [ours.BLINDALIGN, "host", *host, "--invite-dir", "invites", "--report", "host.json"]),
        Command("guest", [ours.BLINDALIGN, "join", *guest, "--invite-file", invite], after=invite),
    ]
    measure = total(supervise(commands, folder, LIMIT, {}))
    left, right = (pl.read_csv(folder / f"{role}.csv", infer_schema=False)["person"] for role in ("host", "guest"))
    return Linked(
        measure, len(left), int((left == right).sum()), json.loads((folder / "host.json").read_text())["passes"]
    )


def quality(pairs: int, true_pairs: int, common: int) -> list[str]:
    return [f"{true_pairs / common:.3f}", f"{true_pairs / max(pairs, 1):.4f}"]


def passes_used(linked: Linked) -> str:
    weak = sum(bool(one.get("weak")) for one in linked.passes)
    return f"{len(linked.passes) - weak} of {len(linked.passes)}" if weak else str(len(linked.passes) or 1)


def install_peers(environment: Path) -> Path:
    """The Python of an environment that holds anonlink and the FEBRL tables."""
    python = environment / "bin" / "python"
    steps = [] if python.exists() else [[sys.executable, "-m", "venv", str(environment)]]
    for step in [*steps, [str(python), "-m", "pip", "install", "--quiet", *PEERS]]:
        if subprocess.run(step, stdout=sys.stderr).returncode:
            raise RunFailed("anonlink could not be installed. Name an environment with Python 3.11 as --peer-env.")
    return python


def febrl(folder: Path, arguments: argparse.Namespace) -> str:
    python, tables = install_peers(arguments.peer_env.absolute()), [folder / "febrl0.csv", folder / "febrl1.csv"]
    subprocess.run([python, PROGRAMS / "febrl_tables.py", *tables], check=True)
    rows = []
    for title, columns, personal in (
        ("Names, birth date and postcode, all agreeing", 4, None),
        ("With the house number, 3 agreeing", 5, ["first", "born"]),
        ("With street and suburb too", 7, ["first", "born"]),
        ("The same with every column personal", 7, people.COLUMNS),
    ):
        # FEBRL's typos make dates that do not exist, which still agree as codes.
        linked = link(tables, key_words(columns, personal, born="code"))
        settings = {"tables": list(map(str, tables)), "columns": people.COLUMNS[:columns], "thresholds": THRESHOLDS}
        found = json.loads(subprocess.check_output([python, PROGRAMS / "anonlink_pairs.py", json.dumps(settings)]))
        theirs = [" and ".join(quality(*counts, FEBRL_COMMON)) for counts in found]
        rows.append([title, passes_used(linked), *quality(linked.pairs, linked.true_pairs, FEBRL_COMMON), *theirs])
    headings = ["FEBRL 4", "Passes", "Recall", "Precision", *(f"anonlink at {level}" for level in THRESHOLDS)]
    return printing.table(headings, rows)


def simulated(folder: Path, arguments: argparse.Namespace) -> str:
    tables = [folder / "people0.csv", folder / "people1.csv"]
    common, rows = people.write_tables(tables, arguments.rows), []
    for title, options in (
        ("All 7 columns agreeing", key_words(7, None)),
        ("3 of them agreeing", key_words(7, ["first", "born"])),
    ):
        linked = link(tables, options)
        rows.append([title, passes_used(linked), *quality(linked.pairs, linked.true_pairs, common)])
    return printing.table([f"{arguments.rows:,} simulated people", "Passes", "Recall", "Precision"], rows)


def times(folder: Path, arguments: argparse.Namespace) -> str:
    seven, rows = key_words(7, ["first", "born"]), []
    for title, size, options in (
        ("E-mail or phone", arguments.rows, EMAIL_OR_PHONE),
        ("83 passes", min(arguments.rows, 5000), seven),
        ("83 passes under --memory 1GB", arguments.rows, f"{seven} --memory 1GB"),
    ):
        here = Path(tempfile.mkdtemp(dir=folder))
        tables, standard = [here / "people0.csv", here / "people1.csv"], Job("standard", "", "", (size, size))
        people.write_tables(tables, size)
        (inputs := Inputs(standard, here)).write()
        measure = results.median([link(tables, options).measure for _ in range(arguments.repeat)])
        beside = results.median([ours.run(inputs, standard) for _ in range(arguments.repeat)])
        assert measure and beside
        seconds = [f"{measure.seconds:.2f}", f"{beside.seconds:.2f}", f"{measure.seconds / beside.seconds:.1f}"]
        rows.append([title, f"{size:,}", *seconds, f"{max(measure.peak_bytes) / 1e6:.0f}"])
    return printing.table(["Job", "Rows", "Seconds", "The standard job", "Times", "Peak MB"], rows)


def main() -> int:
    parts = {"febrl": febrl, "people": simulated, "times": times}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add, home = parser.add_argument, results.DEFAULT_FOLDER
    add("names", nargs="*", metavar="|".join(parts), default=list(parts))
    add("--rows", type=int, default=1_000_000, help="the rows of each table of simulated people")
    add("--repeat", type=int, default=1, help="time each job this often, and report the median run")
    add("--work-dir", type=Path, default=home / "work", help="where the tables live meanwhile")
    add("--peer-env", type=Path, default=home / "anonlink", help="anonlink's environment, made if need be")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")
    ours.compile_bytecode()
    arguments.work_dir.mkdir(parents=True, exist_ok=True)
    print(results.hardware())
    try:
        for name in arguments.names:
            with tempfile.TemporaryDirectory(dir=arguments.work_dir.absolute()) as folder:
                print(f"\n{parts[name](Path(folder), arguments)}", flush=True)
    except RunFailed as failure:
        print(failure, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
