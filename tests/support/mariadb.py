"""A MariaDB server of the test's own, on loopback."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import pymysql
import pytest
from support.relay import free_port

PASSWORD = "CANARY-password"
_SETUP = f"""
CREATE DATABASE sales CHARACTER SET utf8mb4;
CREATE USER tester@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';
GRANT ALL ON *.* TO tester@'127.0.0.1';
"""


@contextmanager
def mariadb() -> Iterator[str]:
    """Yields the URL of an empty database."""
    if not (program := shutil.which("mariadbd", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("MariaDB is not installed")
    port, quiet = free_port(), {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with tempfile.TemporaryDirectory() as folder:
        settings = ["--no-defaults", f"--datadir={folder}/data", f"--tmpdir={folder}", "--innodb-log-file-size=8M"]
        settings += ["--skip-name-resolve", *["--user=root"] * (os.geteuid() == 0)]
        subprocess.run(["mariadb-install-db", *settings, "--skip-test-db"], check=True, **quiet)
        Path(folder, "setup.sql").write_text(_SETUP)
        settings += ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket"]
        with subprocess.Popen([program, *settings, f"--init-file={folder}/setup.sql"], **quiet) as server:
            try:
                yield _once_up(f"mysql://tester:{PASSWORD}@127.0.0.1:{port}/sales", server)
            finally:
                server.kill()


def run(url: str, *statements: str) -> tuple:
    """The rows of the last statement."""
    account = {"user": "tester", "password": PASSWORD, "database": "sales", "local_infile": True, "ssl_disabled": True}
    with closing(pymysql.connect(host="127.0.0.1", port=urlsplit(url).port, autocommit=True, **account)) as connection:
        cursor = connection.cursor()
        for statement in statements:
            cursor.execute(statement)
        return cursor.fetchall()


def _once_up(url: str, server: subprocess.Popen) -> str:
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(pymysql.OperationalError):
            run(url, "SELECT 1")
            return url
        time.sleep(0.05)
    raise RuntimeError("MariaDB did not start")
