"""Time a host on a private Ray cluster against the same host on the local engine, and weigh the driver. Linux only.

The guest is local in both runs. Times and CPU seconds count from the moment that the host's engine is up, and include
the cluster's stop. The driver's memory is given without and with the pages of the object store that it has touched.
Ray runs in a network namespace that has only loopback. Every result is checked.

  python benchmarks/cluster.py --rows 10000000 --rows 50000000
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import ours
import printing
import results
from checking import check_outputs
from inputs import Inputs
from jobs import Job
from run import positive
from runs import empty_folder
from supervisor import Command, Usage, supervise

HOST = Path(__file__).resolve().with_name("cluster_host.py")
HEADINGS = [
    "Rows",
    "Local s",
    "Ray s",
    "Ratio",
    "Start s",
    "Driver MB",
    "With shared pages MB",
    "Store MB",
    "Driver CPU s",
    "Cluster CPU s",
    "Driver's share",
    "Local CPU s",
]


def align(inputs: Inputs, engine: str, one_file: bool) -> tuple[list[Usage], dict[str, float]]:
    """What the host and the guest used, and the host's seconds by phase."""
    job, folder = inputs.job, empty_folder(inputs, engine)
    name = f"*.{job.format}"
    outs = [folder / f"host.{job.format}" if one_file else folder / "parts" / name, folder / f"guest.{job.format}"]
    (ours_table, their_table), invite = map(str, inputs.paths), "guest.invite"
    host = [sys.executable, str(HOST), engine, job.protocol, ours_table, str(outs[0]), invite]
    guest = ["join", their_table, "--key", "id", "--protocol", job.protocol, "--out", str(outs[1])]
    commands = [
        Command("host", host, cluster=engine == "ray"),
        Command("guest", [ours.BLINDALIGN, *guest, "--invite-file", invite], after=invite),
    ]
    usages = supervise(commands, folder, 4 * job.limit, {})
    check_outputs(inputs, outs)
    return usages, json.loads((folder / "host.json").read_text())["seconds_by_phase"]


def compare(inputs: Inputs, one_file: bool) -> list[str]:
    local, _ = align(inputs, "local", one_file)
    cluster, phases = align(inputs, "ray", one_file)
    local_seconds, ray_seconds = (max(host.ended, guest.ended) - guest.started for host, guest in (local, cluster))
    driver, start = cluster[0], phases["starting the cluster"]
    # The first sample is taken as the guest starts.
    first, last = driver.samples[0], driver.samples[-1]
    own, others = last.own_cpu - first.own_cpu, last.cluster_cpu - first.cluster_cpu
    print(", ".join(f"{name} {seconds:.1f} s" for name, seconds in phases.items()), file=sys.stderr)
    return [
        f"{inputs.job.rows[0]:,}",
        f"{local_seconds:.1f}",
        f"{ray_seconds:.1f}",
        f"{ray_seconds / local_seconds:.2f}",
        f"{start:.1f}",
        f"{max(sample.own_bytes for sample in driver.samples) / 1e6:.0f}",
        f"{driver.peak_bytes / 1e6:.0f}",
        f"{(max(sample.store_bytes for sample in driver.samples) - first.store_bytes) / 1e6:.0f}",
        f"{own:.1f}",
        f"{others:.1f}",
        f"{own / (own + others):.1%}",
        f"{local[0].cpu:.1f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--rows", type=positive, action="append", help="each party's rows; may be repeated (default: 10 million)")
    add("--protocol", choices=["vole", "rsa", "ecdh"], default="vole")
    add("--format", choices=["csv", "parquet"], default="csv")
    add("--one-file", action="store_true", help="the host writes one file, through the driver, instead of parts")
    add("--work-dir", type=Path, default=results.DEFAULT_FOLDER / "work", help="where the tables live meanwhile")
    arguments = parser.parse_args()
    ours.compile_bytecode()
    arguments.work_dir.mkdir(parents=True, exist_ok=True)
    lines = []
    for rows in arguments.rows or [10_000_000]:
        job = Job("cluster", "ray", "", (rows, rows), format=arguments.format, protocol=arguments.protocol)
        with tempfile.TemporaryDirectory(dir=arguments.work_dir.absolute()) as folder:
            inputs = Inputs(job, Path(folder))
            inputs.write()
            lines.append(compare(inputs, arguments.one_file))
    print(results.hardware(), printing.table(HEADINGS, lines), sep="\n\n")


if __name__ == "__main__":
    try:
        main()
    except results.RunFailed as failure:
        sys.exit(str(failure))
