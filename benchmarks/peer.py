"""SecretFlow: installed apart, and given the same files, the same cores and the same check."""

import json
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from checking import check_outputs
from inputs import KEY_COLUMNS, Inputs
from results import Measure, RunFailed
from runs import LOOPBACK, PROGRAMS, Link, Relay, empty_folder, free_port, link_note, total
from supervisor import Command, supervise

VERSION = "0.9.5"


def install(environment: Path) -> Path:
    """The Python of an environment that holds SecretFlow. pip compiles its bytecode, which saves it a second a run."""
    python = environment / "bin" / "python"
    probe = [str(python), "-c", f"import importlib.metadata as m, spu; assert m.version('spu') == '{VERSION}'"]
    # The probe also brings its libraries into the page cache.
    if python.exists() and subprocess.run(probe, capture_output=True).returncode == 0:
        return python
    print(f"Installing spu {VERSION} in {environment}", file=sys.stderr)
    steps = [
        *([] if python.exists() else [[sys.executable, "-m", "venv", str(environment)]]),
        [str(python), "-m", "pip", "install", "--quiet", "--compile", f"spu=={VERSION}"],
        probe,
    ]
    if any(subprocess.run(step, stdout=sys.stderr).returncode for step in steps):
        raise RunFailed(
            f"spu {VERSION} could not be installed. Make a virtual environment with a Python that it supports, such as"
            " 3.11, and name it with --peer-env; or pass --no-peer."
        )
    return python


def run(inputs: Inputs, python: Path) -> Measure:
    job = inputs.job
    folder = empty_folder(inputs, "peer")
    parties = range(len(job.rows))
    outputs = [folder / f"aligned{party}.csv" for party in parties]
    reports = [folder / f"p{party}.json" for party in parties]
    link = Link(*job.link) if job.link else None
    with ExitStack() as stack:
        ports = _distinct_ports(len(parties))
        own = dialled = [f"{LOOPBACK}:{port}" for port in ports]
        if link:
            # Each party listens and dials the other, so each gets a relay, and the two share one link.
            relays = [stack.enter_context(Relay(ports[party], link, backwards=party > 0)) for party in parties]
            dialled = [relay.address for relay in relays]
        commands = []
        for party in parties:
            # SecretFlow keeps facts about a table in a file beside it, which must not serve the next run.
            table = folder / inputs.paths[party].name
            table.symlink_to(inputs.paths[party])
            settings = {
                "rank": party,
                "addresses": [own[other] if other == party else dialled[other] for other in parties],
                "protocol": job.peer,
                "table": str(table),
                "keys": KEY_COLUMNS[job.keys],
                "out": str(outputs[party]),
                "report": str(reports[party]),
                "limit": job.limit,
            }
            program = [str(python), str(PROGRAMS / "secretflow_party.py"), json.dumps(settings)]
            commands.append(Command(f"p{party}", program))
        usages = supervise(commands, folder, job.limit, {"TMPDIR": str(folder)})
    _remove_traces(folder)
    check_outputs(inputs, outputs)

    said = [json.loads(report.read_text()) for report in reports]
    measure = total(usages)
    # create_brpc sleeps between its tries. Taking off the longest wait errs in the peer's favour.
    measure.seconds -= max(report["connecting"] for report in said)
    measure.traffic = sum(report["bytes_received"] for report in said)
    if link:
        measure.notes.append(link_note(link))
    return measure


def _remove_traces(folder: Path) -> None:
    """Each party leaves a trace in /tmp, whatever TMPDIR says, and names it in its log."""
    for log in folder.glob("p*.log"):
        for trace in re.findall(r"written to (/tmp/psi_[\w-]+\.trace)", log.read_text(errors="replace")):
            Path(trace).unlink(missing_ok=True)


def _distinct_ports(count: int) -> list[int]:
    ports: set[int] = set()
    while len(ports) < count:
        ports.add(free_port())
    return list(ports)
