"""Time blindalign and SecretFlow from file to file, on fresh random tables, and check every result. Linux only.

Examples:
  python benchmarks/run.py                        the standard job, from 1,000 to 10 million rows
  python benchmarks/run.py keys bloom --repeat 3  a group and a job
  python benchmarks/run.py all --show             the saved results, without running anything
"""

import argparse
import sys
from pathlib import Path

import ours
import peer
import printing
import results
from jobs import JOBS, Job, select
from timing import time_job


def positive(text: str) -> int:
    if (number := int(text.replace(",", ""))) < 1:
        raise ValueError(text)
    return number


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add, home = parser.add_argument, results.DEFAULT_FOLDER
    add("names", nargs="*", metavar="JOB|GROUP", default=["standard"], help="or `all`")
    add("--list", action="store_true", help="list the jobs and their groups")
    add("--show", action="store_true", help="print these jobs' saved results")
    add("--rows", type=positive, help="the largest tables' rows; the result is saved as JOB@ROWS")
    add("--repeat", type=positive, default=1, help="run each program this often, and report the median run")
    add("--no-peer", action="store_true", help="leave SecretFlow out")
    add("--work-dir", type=Path, default=home / "work", help="where the tables live while a job runs")
    add("--peer-env", type=Path, default=home / "secretflow", help="SecretFlow's environment, made if need be")
    add("--results", type=Path, default=results.DEFAULT_FILE, help="the JSON file that each result is merged into")
    return parser


def run_jobs(jobs: list[Job], arguments: argparse.Namespace, suffix: str) -> None:
    ours.compile_bytecode()
    needs_peer = not arguments.no_peer and any(job.peer for job in jobs)
    peer_python = peer.install(arguments.peer_env.absolute()) if needs_peer else None
    arguments.work_dir.mkdir(parents=True, exist_ok=True)
    for job in jobs:
        job = job.resized(arguments.rows) if arguments.rows else job
        print(f"{job.name}: {printing.sizes(job.rows)} rows", file=sys.stderr)
        result = time_job(job, arguments.work_dir.absolute(), arguments.repeat, peer_python, suffix)
        results.merge(arguments.results, result)


def main() -> int:
    parser = make_parser()
    arguments = parser.parse_args()
    if arguments.list:
        rows = [[job.group, job.name, job.title, printing.sizes(job.rows), job.peer or ""] for job in JOBS]
        print(printing.table(["Group", "Job", "What", "Rows", "SecretFlow"], rows))
        return 0
    try:
        jobs = select(arguments.names)
    except ValueError as error:
        parser.error(str(error))
    suffix = f"@{arguments.rows}" if arguments.rows else ""
    if not arguments.show:
        run_jobs(jobs, arguments, suffix)
    known = results.load(arguments.results)
    shown = [known[job.name + suffix] for job in jobs if job.name + suffix in known]
    if not shown:
        parser.error(f"{arguments.results} has no result for these jobs")
    print(printing.render(shown, known))
    return int(any(result.failures for result in shown))


if __name__ == "__main__":
    results.exit_with(main)
