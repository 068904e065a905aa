"""Joins a Ray cluster, or starts a private one. All that departs from Ray's defaults is here."""

import logging
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import DEFAULT, patch
from urllib.parse import urlsplit

import psutil
import ray
from ray._private import ray_constants
from ray._private.node import Node
from ray._raylet import AuthenticationTokenLoader, Config  # type: ignore[attr-defined]
from ray.exceptions import AuthenticationError

from blindalign.engines.resources import plan
from blindalign.engines.spill_file import default_folder
from blindalign.errors import InputError, spell
from blindalign.options import EngineOptions
from blindalign.storage import writing

_DIAL_SECONDS = 10
_LEAST_STORE_BYTES = 100 * 10**6
_SWEEPER = """
import shutil, sys, time
sys.stdin.read()
for pause in (0, 1, 2):
    time.sleep(pause)
    for folder in sys.argv[1:]:
        shutil.rmtree(folder, ignore_errors=True)
"""


class _Connection(threading.Thread):
    """Ray allows a process one connection, so the parties of a rehearsal share it.

    It has a thread of its own, since a private cluster dies with the thread that started it, and since on the
    main thread Ray would take over SIGTERM.
    """

    def __init__(self, options: EngineOptions) -> None:
        super().__init__(name="ray", daemon=True)
        self.options, self.users = options, 0
        self.ready: Future[None] = Future()
        self.unwanted = threading.Event()

    def run(self) -> None:
        address = self.options.ray_address or os.environ.get("RAY_ADDRESS") or "local"
        try:
            with _private(self.options) if address == "local" else _joined(address):
                self.ready.set_result(None)
                self.unwanted.wait()
        except BaseException as error:
            if not self.ready.done():
                self.ready.set_exception(error)


_lock = threading.Lock()
_shared: _Connection | None = None


@contextmanager
def connected(options: EngineOptions) -> Iterator[None]:
    """A connection that the calling program made itself is used as it is, and left open."""
    global _shared
    with _lock:
        if not _shared and not ray.is_initialized():
            _shared = _Connection(options)
            _shared.start()
        if connection := _shared:
            connection.users += 1
    if not connection:
        yield
        return
    try:
        connection.ready.result()
        yield
    finally:
        with _lock:
            connection.users -= 1
            if not connection.users:
                _shared = None
                connection.unwanted.set()
                connection.join()


@contextmanager
def _private(options: EngineOptions) -> Iterator[None]:
    workers, budget = plan(options.threads, options.memory)
    with ExitStack() as stack:
        # Its sockets lie here, and their paths must be short.
        session = stack.enter_context(_folder(os.environ.get("RAY_TMPDIR", "/tmp" if os.name == "posix" else None)))
        spill = stack.enter_context(_folder(options.temp_dir or default_folder()))
        # If this process is killed, the cluster dies with it, and the sweeper removes the folders.
        sweeping = [sys.executable, "-Ic", _SWEEPER, session, spill]
        sweeper = stack.enter_context(subprocess.Popen(sweeping, stdin=subprocess.PIPE, start_new_session=True))
        stack.callback(sweeper.kill)
        stack.callback(_stop)
        environment = {
            # Despite its name, this keeps every port on loopback, and Ray from seeking a route to the internet.
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            # Or any user of this machine could run code on the cluster.
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            # Workers started ahead would lack our tasks' environment, and never be used.
            "RAY_enable_worker_prestart": "0",
            "RAY_prestart_worker_first_driver": "0",
        }
        stack.enter_context(_setting(environment))
        stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        # Even without dashboard and usage reports, the API server would query the cloud's metadata addresses.
        # The two monitors serve autoscaling and the relay of logs.
        with patch.multiple(Node, start_api_server=DEFAULT, start_monitor=DEFAULT, start_log_monitor=DEFAULT):
            failure = _init(
                "local",
                num_cpus=workers,
                num_gpus=0,
                resources={"TPU": 0},  # Finding one would also lead to a metadata query.
                object_store_memory=max(budget, _LEAST_STORE_BYTES) if options.memory else None,
                include_dashboard=False,
                # Ray opens the folders that it is given to everyone, so they lie inside ours.
                object_spilling_directory=os.path.join(spill, "spill"),
                _temp_dir=os.path.join(session, "ray"),
            )
        if failure:
            raise InputError(
                f"Ray could not start a cluster on this machine ({type(failure).__name__}).",
                f"Check that /dev/shm has room for {spell('memory')} and that RAY_TMPDIR is short, "
                f"or use {spell('engine', 'local')}.",
            )
        yield


def _stop() -> None:
    """A private cluster has nothing to save, and Ray's gentle stop would use up much of an interrupt's grace."""

    def kill_all(node: Node, **_: object) -> None:
        started = [info.process for infos in node.all_processes.values() for info in infos]
        offspring = [child for one in started if one.poll() is None for child in psutil.Process(one.pid).children(True)]
        for process in [*started, *offspring]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        for process in started:
            process.wait()

    with patch.object(Node, "kill_all_processes", kill_all):
        ray.shutdown()


@contextmanager
def _joined(address: str) -> Iterator[None]:
    if address != "auto":
        _dial(address)
    try:
        # One try already waits 40 seconds for whatever listens there.
        with patch.object(ray_constants, "NUM_REDIS_GET_RETRIES", 1):
            failure = _init(address)
        if isinstance(failure, AuthenticationError):
            raise InputError(
                "The Ray cluster refused this machine's token, or none was found.",
                "Set RAY_AUTH_MODE and RAY_AUTH_TOKEN_PATH as they are on the cluster's nodes.",
            )
        # Ray has no type of error for this.
        if "version mismatch" in str(failure).lower():
            raise InputError("The Ray cluster runs another release of Ray or Python.", "Install the same ones here.")
        if failure:
            raise InputError(
                f"Cannot join the Ray cluster at {address}.",
                "Run blindalign on one of its nodes, with its TLS settings. `ray status` should work there.",
            )
        yield
    finally:
        ray.shutdown()


def _dial(address: str) -> None:
    """Ray itself would try a wrong address for minutes."""
    try:
        place = urlsplit(f"//{address}")
        host, port = place.hostname, place.port
    except ValueError:
        host = port = None
    if not host or not port or place.netloc != address or "@" in address:
        raise InputError(
            f"{spell('ray_address')} or RAY_ADDRESS must be the head's HOST:PORT, or auto.",
            "Run blindalign on a node of the cluster: a ray:// client would have to relay every row.",
        )
    try:
        socket.create_connection((host, port), _DIAL_SECONDS).close()
    except (OSError, UnicodeError):
        raise InputError(
            f"No Ray cluster answers at {address}.",
            f"Start it with `ray start --head`, or correct {spell('ray_address')} or RAY_ADDRESS. "
            "With neither, a private cluster is started here.",
        ) from None


def _init(address: str, **settings: Any) -> Exception | None:
    # Ray remembers the authentication settings that it first saw.
    Config.initialize("")
    AuthenticationTokenLoader.instance().reset_cache()
    with (
        # The cluster would record the command line, which may hold an invite or a database's password.
        patch("ray._private.utils.get_entrypoint_name", return_value="blindalign"),
        # Under `uv run`, Ray would upload the current folder, tables and all.
        patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
        # Its notices would go to stdout, even those about a loss that it repairs.
        patch("ray._private.worker.listen_error_messages"),
    ):
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.CRITICAL, **settings)
        except Exception as error:
            return error
    return None


@contextmanager
def _setting(environment: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in environment if name in os.environ}
    os.environ.update(environment)
    try:
        yield
    finally:
        for name in environment:
            os.environ.pop(name, None)
        os.environ.update(before)


def _folder(parent: Path | str | None) -> tempfile.TemporaryDirectory[str]:
    """Only its owner can enter it."""
    with writing(Path(parent or tempfile.gettempdir())):
        return tempfile.TemporaryDirectory(
            prefix="blindalign-", dir=parent and os.path.abspath(parent), ignore_cleanup_errors=True
        )
