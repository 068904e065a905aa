"""Runs one run's parties and says what each used. Linux only.

A child's peak memory starts at its parent's, so the parties are started by this file as a small process of its own,
never by the one that made the tables.
"""

import contextlib
import os
import select
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import msgspec
import psutil
from results import RunFailed

INVITE_POLL = 0.002
CLUSTER_POLL = 0.2


class Command(msgspec.Struct):
    name: str
    words: list[str]
    after: str | None = None  # A file that must exist first: this party's invite.
    cluster: bool = False  # It starts Ray.


class Plan(msgspec.Struct):
    commands: list[Command]
    limit: float


class Sample(msgspec.Struct):
    """What a party with a cluster had used, some seconds after it started."""

    seconds: float
    own_cpu: float
    cluster_cpu: float
    own_bytes: int  # Without the pages of Ray's object store, which the whole node shares.
    store_bytes: int  # All of the machine's shared memory, in which that store lies.


class Usage(msgspec.Struct):
    started: float
    ended: float = 0
    cpu: float = 0
    peak_bytes: int = 0
    samples: list[Sample] = []


def supervise(commands: list[Command], folder: Path, limit: float, environment: dict[str, str]) -> list[Usage]:
    """Run the commands in `folder`, which gets a log for each."""
    words = [sys.executable, __file__]
    if any(command.cluster for command in commands):
        # Ray looks up outside and cloud metadata addresses, so it gets a network that holds only loopback.
        unshare = ["unshare", "-n"] if os.geteuid() == 0 else ["unshare", "-r", "-n"]
        words = [*unshare, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *words]
    inherited = {name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"}
    plan = msgspec.json.encode(Plan(commands, limit))
    done = subprocess.run(words, input=plan, capture_output=True, cwd=folder, env=inherited | environment)
    if done.returncode:
        raise RunFailed(done.stderr.decode(errors="replace").strip())
    return msgspec.json.decode(done.stdout, type=list[Usage])


class _Party:
    def __init__(self, command: Command) -> None:
        self.command = command
        self.log = Path(f"{command.name}.log")
        self.usage = Usage(time.monotonic())
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(command.words, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self._ended = os.pidfd_open(self.process.pid)
        self._cluster: dict[psutil.Process, float] = {}

    def fileno(self) -> int:
        return self._ended

    def sample(self) -> None:
        """Ray's processes are not all waited for, so their time is read while they live."""
        driver = psutil.Process(self.process.pid)
        for child in driver.children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                self._cluster[child] = sum(child.cpu_times()[:2])
        for line in Path(f"/proc/{driver.pid}/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                self.usage.peak_bytes = int(line.split()[1]) * 1024
        seconds = time.monotonic() - self.usage.started
        memory, cpu = driver.memory_info(), sum(driver.cpu_times()[:2])
        own, store = memory.rss - memory.shared, psutil.virtual_memory().shared
        self.usage.samples.append(Sample(seconds, cpu, sum(self._cluster.values()), own, store))

    def reap(self) -> None:
        self.usage.ended = time.monotonic()
        _, status, used = os.wait4(self.process.pid, 0)
        self.process.returncode = os.waitstatus_to_exitcode(status)
        if self.command.cluster:
            self.usage.cpu = self.usage.samples[-1].own_cpu + self.usage.samples[-1].cluster_cpu
        else:
            self.usage.cpu, self.usage.peak_bytes = used.ru_utime + used.ru_stime, used.ru_maxrss * 1024

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
        for child in self._cluster:
            with contextlib.suppress(psutil.NoSuchProcess):
                child.kill()

    def last_words(self) -> str:
        return f"{self.command.name} said: {self.log.read_text(errors='replace').strip()[-1000:]}"


def _run(plan: Plan, parties: dict[str, _Party]) -> None:
    deadline = time.monotonic() + plan.limit
    while True:
        for command in plan.commands:
            if command.name not in parties and (command.after is None or os.path.exists(command.after)):
                parties[command.name] = _Party(command)
        running = [party for party in parties.values() if party.process.returncode is None]
        all_started = len(parties) == len(plan.commands)
        if all_started and not running:
            return
        if time.monotonic() > deadline:
            sys.exit("\n".join([f"no end within {plan.limit:.0f} s", *(party.last_words() for party in running)]))
        ended, _, _ = select.select(running, [], [], CLUSTER_POLL if all_started else INVITE_POLL)
        for party in running:
            if party.command.cluster and (all_started or party in ended):
                party.sample()
        for party in ended:
            party.reap()
            if party.process.returncode:
                said = [each.last_words() for each in parties.values()]
                sys.exit("\n".join([f"{party.command.name} ended with code {party.process.returncode}", *said]))


def main() -> None:
    plan = msgspec.json.decode(sys.stdin.buffer.read(), type=Plan)
    if any(command.cluster for command in plan.commands) and [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("Ray runs only in a network namespace that has nothing but loopback")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    parties: dict[str, _Party] = {}
    try:
        _run(plan, parties)
    finally:
        for party in parties.values():
            party.stop()
    sys.stdout.buffer.write(msgspec.json.encode([parties[command.name].usage for command in plan.commands]))


if __name__ == "__main__":
    main()
