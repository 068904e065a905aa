"""One checked run of blindalign, each party a whole process."""

import compileall
import importlib.util
import json
import sys
import sysconfig
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from checking import check_outputs
from inputs import KEY_COLUMNS, QUERY, Inputs
from jobs import Job
from results import Measure, RunFailed
from runs import LOOPBACK, PROGRAMS, Link, Relay, empty_folder, free_port, link_note, total
from supervisor import Command, supervise

BLINDALIGN = str(Path(sysconfig.get_path("scripts")) / "blindalign")


def package_folder() -> Path:
    package = importlib.util.find_spec("blindalign")
    if package is None or package.origin is None:
        raise RunFailed("blindalign is not installed for this Python: run `pip install .` first")
    return Path(package.origin).parent


def compile_bytecode() -> None:
    """As pip does on installing, and as the peer gets. An editable install may have none."""
    compileall.compile_dir(package_folder(), quiet=2)


def run(inputs: Inputs, job: Job, host_words: Sequence[str] = (), guest_words: Sequence[str] = ()) -> Measure:
    """Align `inputs` under `job`'s settings. A guest starts once its invite is written, as in real use."""
    folder = empty_folder(inputs, "ours")
    link = Link(*job.link) if job.link else None
    with ExitStack() as stack:
        if link:
            port = free_port()
            relay = stack.enter_context(Relay(port, link))
            host_words = [*host_words, "--address", relay.address, "--listen", f"{LOOPBACK}:{port}"]
        commands = _api_commands(inputs, job, folder) if job.api else _commands(inputs, job, folder)
        for command in commands:
            command.words += guest_words if command.after else host_words
        usages = supervise(commands, folder, job.limit, job.environment)

    reports = {command.name: json.loads((folder / f"{command.name}.json").read_text()) for command in commands}
    if job.reveal != "count":
        check_outputs(inputs, [_output(job, folder, party) for party in range(len(job.rows))])
    elif any(report["common"] != job.common for report in reports.values()):
        raise RunFailed(f"a party's count is not {job.common:,}")

    centre = reports[commands[0].name]
    measure = total(usages)
    measure.traffic = centre["bytes_sent"] + centre["bytes_received"]
    measure.phases = {
        role: reports[command.name]["seconds_by_phase"]
        for role, command in zip(["centre", "guest"], commands, strict=False)
    }
    if centre["backend"]:
        measure.notes.append(f"ran on {centre['backend']}")
    if link:
        measure.notes.append(link_note(link))
    return measure


def prepare(inputs: Inputs, out: Path) -> Measure:
    job = inputs.job
    words = [BLINDALIGN, "prepare", *_table_words(inputs, job, 0), "--protocol", job.protocol, "--out", str(out)]
    return total(supervise([Command("prepare", words)], empty_folder(inputs, "ours"), job.limit, job.environment))


def _commands(inputs: Inputs, job: Job, folder: Path) -> list[Command]:
    def command(name: str, words: list[str], **more: Any) -> Command:
        terms = ["--protocol", job.protocol, "--reveal", job.reveal]
        return Command(name, [BLINDALIGN, *words, *terms, "--report", f"{name}.json"], **more)

    def files(party: int) -> list[str]:
        out = [] if job.reveal == "count" else ["--out", str(_output(job, folder, party))]
        return [*_table_words(inputs, job, party), *out]

    guests = range(0 if job.protocol == "bloom" else 1, len(job.rows))
    seats = ["--invite-dir", "invites", *(word for party in guests for word in ("--guest", f"p{party}"))]
    if job.protocol == "bloom":
        commands = [command("coordinator", ["coordinate", *seats])]
    else:
        commands = [command("p0", ["host", *files(0), *seats])]
    for party in guests:
        invite = f"invites/p{party}.invite"
        commands.append(command(f"p{party}", ["join", *files(party), "--invite-file", invite], after=invite))
    return commands


def _api_commands(inputs: Inputs, job: Job, folder: Path) -> list[Command]:
    invite = "invites/p1.invite"
    commands = []
    for party, role in enumerate(["host", "guest"]):
        arguments = [role, job.api, inputs.paths[party], _output(job, folder, party), f"p{party}.json", invite]
        words = [sys.executable, str(PROGRAMS / "api_party.py"), *map(str, arguments)]
        commands.append(Command(f"p{party}", words, after=invite if party else None))
    return commands


def _table_words(inputs: Inputs, job: Job, party: int) -> list[str]:
    path = inputs.paths[party]
    table = [f"sqlite://{path}", "--query", QUERY] if job.format == "sqlite" else [str(path)]
    return [*table, *(word for key in KEY_COLUMNS[job.keys] for word in ("--key", key)), *job.options.split()]


def _output(job: Job, folder: Path, party: int) -> Path:
    return folder / f"aligned{party}.{'csv' if job.format == 'sqlite' else job.format}"
