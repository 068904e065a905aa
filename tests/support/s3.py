"""A real S3 server of the test's own, SeaweedFS on loopback, and a relay before it that can be made to misbehave."""

import http.client
import json
import os
import re
import secrets
import shutil
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote

import pytest

SECRET = "CANARY-secret-key"
_IDENTITIES = [
    {"name": "writer", "credentials": [{"accessKey": "writer", "secretKey": SECRET}], "actions": ["Admin"]},
    {"name": "reader", "credentials": [{"accessKey": "reader", "secretKey": SECRET}], "actions": ["Read", "List"]},
    # The tests look into the buckets without the library under test, and so without signing.
    {"name": "anonymous", "actions": ["Admin"]},
]
_PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]


def environment(port: int) -> dict[str, str]:
    """Keys and an endpoint are always given, so that no library asks a metadata address for them."""
    return {
        "AWS_ACCESS_KEY_ID": "writer",
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ALLOW_HTTP": "true",
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_PROXY": "127.0.0.1",
    }


@dataclass
class Bucket:
    """A bucket, or a folder in one."""

    port: int
    name: str
    prefix: str = ""

    def url(self, key: str = "") -> str:
        return f"s3://{self.name}/{self.prefix}{key}"

    def folder(self) -> "Bucket":
        """A new empty one. A bucket each would cost the server a volume each."""
        return Bucket(self.port, self.name, f"{secrets.token_hex(4)}/")

    def put(self, key: str, content: str | bytes) -> str:
        self.ask("PUT", quote(self.prefix + key), content.encode() if isinstance(content, str) else content)
        return self.url(key)

    def get(self, key: str) -> bytes:
        return self.ask("GET", quote(self.prefix + key))

    def delete(self, key: str) -> None:
        self.ask("DELETE", quote(self.prefix + key))

    def objects(self) -> list[str]:
        return self._listed(f"?list-type=2&max-keys=10000&prefix={self.prefix}")

    def unfinished_uploads(self) -> list[str]:
        return self._listed("?uploads")

    def ask(self, method: str, path: str, body: bytes | None = None) -> bytes:
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request(method, f"/{self.name}/{path}".rstrip("/").replace("/?", "?"), body)
            answer = connection.getresponse()
            content = answer.read()
        if answer.status >= 300:
            raise OSError(f"{method} {path}: {answer.status} {content[:200]!r}")
        return content

    def _listed(self, query: str) -> list[str]:
        keys = re.findall(r"<Key>(.*?)</Key>", self.ask("GET", query).decode())
        return sorted(key.removeprefix(self.prefix) for key in keys if key.startswith(self.prefix) and key[-1] != "/")


@contextmanager
def s3_server() -> Iterator[Bucket]:
    """Yields an empty bucket."""
    if not (program := shutil.which("weed")):
        pytest.skip("SeaweedFS is not installed")
    with ExitStack() as probes:
        ports = {name: probes.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for name in _PORTS}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "s3.json").write_text(json.dumps({"identities": _IDENTITIES}))
        command = [
            *(program, "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
            *("-master.peers=none", "-master.volumeSizeLimitMB=1024", "-volume.max=64", "-volume.minFreeSpace=0"),
            *("-filer", "-filer.localSocket=filer.sock", "-s3", "-s3.localSocket=s3.sock", "-s3.config=s3.json"),
            *("-s3.port.iceberg=0", *(f"-{name}={port}" for name, port in ports.items())),
        ]
        quiet, bare = subprocess.DEVNULL, {"HOME": folder, "TMPDIR": folder, "PATH": os.defpath}
        with subprocess.Popen(command, cwd=folder, env=bare, stdin=quiet, stdout=quiet, stderr=quiet) as server:
            try:
                yield _first_bucket(ports["s3.port"], server)
            finally:
                server.kill()
                # It has no option for where these go.
                for name, port in ports.items():
                    Path(f"/tmp/seaweedfs-{name.partition('.')[0]}-grpc-{port}.sock").unlink(missing_ok=True)


def _first_bucket(port: int, server: subprocess.Popen) -> Bucket:
    bucket, deadline = Bucket(port, "tables"), time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError):
            bucket.ask("PUT", "")
        with suppress(OSError):
            bucket.put("ready", b"?" * 2000)
            bucket.delete("ready")
            return bucket
        time.sleep(0.1)
    raise RuntimeError("SeaweedFS did not start")


class FaultyRelay(ThreadingHTTPServer):
    """Passes each request on, unless `fault(method, path, headers)` answers with one of these.

    A number: the relay answers with that status. "cut": it hangs up halfway through the server's answer.
    "stall": it says nothing until it is closed.
    """

    daemon_threads, block_on_close, request_queue_size = True, False, 128

    def __init__(self, target_port: int) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target_port, self.port = target_port, self.server_address[1]
        self.fault: Callable[..., int | str | None] = lambda *_: None
        #: Each request's method and path, and the bytes of its answer.
        self.seen: list[Sequence] = []
        self.closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, *_: object) -> None:
        """A client that gives up is no fault of the relay's."""

    def server_close(self) -> None:
        self.closed.set()
        self.shutdown()
        super().server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    server: FaultyRelay

    def relay(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        fault = self.server.fault(self.command, self.path, self.headers)
        self.close_connection = bool(fault)
        if fault == "stall":
            self.server.closed.wait()
            return
        if isinstance(fault, int):
            # A real store's refusal repeats the request's credentials.
            content = f"<Error><Message>{SECRET} {self.headers['authorization']}</Message></Error>".encode()
            status, headers = fault, [("Content-Length", str(len(content)))]
        else:
            with closing(http.client.HTTPConnection("127.0.0.1", self.server.target_port)) as connection:
                connection.request(self.command, self.path, body or None, dict(self.headers))
                answer = connection.getresponse()
                status, headers, content = answer.status, answer.getheaders(), answer.read()
            if answer.chunked:
                headers = [pair for pair in headers if pair[0] != "Transfer-Encoding"]
                headers.append(("Content-Length", str(len(content))))
        self.server.seen.append((self.command, self.path, len(content)))
        self.send_response_only(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content[: len(content) // 2] if fault == "cut" else content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay
