"""Real Ray nodes in a network namespace that has only loopback, since Ray's defaults reach for outside addresses."""

import os
import pickle
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import psutil
import pytest
from support.processes import PATIENCE, wait_until

ADDRESS = "127.0.0.2:6379"
#: At 0, Ray's processes do not seek a route to the internet to learn their own address.
SEEKING = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"
#: The `ray` command. It needs that switch on to add a node, so it is told its address, and its children get it off.
_RAY = f"""
import os
from ray._private import services
from ray.scripts.scripts import main
services.node_ip_address_from_perspective = lambda *_: "127.0.0.1"
os.environ["{SEEKING}"] = "0"
main()
"""
#: What Ray logs when it has sought that route, which can fail before the kernel counts it.
SOUGHT = "via external connectivity"
_TESTS = Path(__file__).resolve().parents[1]


class Namespace:
    """Words that follow `enter` run inside. Closing ends every process there, all of which were started from here."""

    def __init__(self):
        if not list(metadata.distributions(name="ray")):
            pytest.skip("the extra `ray` is not installed")
        if not all(map(shutil.which, ["unshare", "nsenter", "ip"])):
            pytest.skip("unshare, nsenter or ip is missing")
        root = os.geteuid() == 0
        script = "ip link set lo up && echo up && exec cat"
        words = ["unshare", "-n" if root else "-rn", "sh", "-c", script]
        self._holder = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if self._holder.stdout.readline() != b"up\n":
            self._holder.communicate()
            pytest.skip("the system allows no network namespace")
        self._identity = os.readlink(f"/proc/{self._holder.pid}/ns/net")
        assert self._identity != os.readlink("/proc/self/ns/net")
        self.enter = ["nsenter", "-t", str(self._holder.pid), "-n", *([] if root else ["-U", "--preserve-credentials"])]
        # Short, since Ray's sockets lie in it.
        self.folder = Path(tempfile.mkdtemp(dir="/tmp"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        wait_until(lambda: not kill(self.processes()), "the namespace's processes to end")
        self._holder.communicate()
        shutil.rmtree(self.folder, ignore_errors=True)

    def processes(self):
        inside = []
        for process in psutil.process_iter():
            with suppress(OSError):
                if process.pid != self._holder.pid and os.readlink(f"/proc/{process.pid}/ns/net") == self._identity:
                    inside.append(process)
        return inside

    def logs(self):
        files = [path for path in self.folder.glob("**/session_2*/logs/**/*") if path.is_file()]
        assert files
        return "".join(path.read_text(errors="replace") for path in [*files, *self.folder.glob("*.log")])

    def unroutable(self):
        """The kernel's count of connections and packets for which it had no route."""
        net = Path(f"/proc/{self._holder.pid}/net")
        names, counts = (line.split() for line in (net / "snmp").read_text().splitlines()[:2])
        return int(counts[names.index("OutNoRoutes")])


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    return processes


def kill_node(pid):
    """As a power cut would: the node's workers and its object store go at once."""
    node = psutil.Process(pid)
    kill([node, *node.children(recursive=True)])


class Cluster:
    """A head without CPUs, worker nodes of one CPU, and a driver that runs functions of `support.cluster_jobs`."""

    def __init__(self, namespace):
        self.namespace, self.nodes, self._started = namespace, {}, 0
        #: The worker nodes see this folder as an empty one.
        self.unshared = namespace.folder / "unshared"
        self.unshared.mkdir()
        # With this file, the head does not ask the cloud's metadata service where it is.
        (namespace.folder / "ray_bootstrap_config.yaml").write_text("{}")
        self.environment = {
            "RAY_ADDRESS": ADDRESS,
            "RAY_TMPDIR": str(namespace.folder),
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            SEEKING: "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "",
            "RAY_enable_worker_prestart": "0",
            "RAY_prestart_worker_first_driver": "0",
            # A lost node is noticed in seconds.
            "RAY_health_check_initial_delay_ms": "0",
            "RAY_health_check_period_ms": "300",
            "PYTHONPATH": os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(_TESTS)])),
        }
        head = ["--head", "--port=6379", "--num-cpus=0", "--include-dashboard=false", "--no-monitor"]
        self._await(self._start("head", head, {"HOME": str(namespace.folder)}))
        self._driver = None

    def two_nodes(self):
        """The names of two live worker nodes."""
        self.nodes = {name: node for name, node in self.nodes.items() if node.poll() is None}
        # One at a time, or both may pick the same name for a socket.
        while len(self.nodes) < 2:
            self.add_node()
        return list(self.nodes)

    def add_node(self, **environment):
        return self._await(self._start_node(environment))

    def call(self, job, *args, **options):
        """What the job returns or raises. The driver stays connected, so its workers stay warm."""
        if not self._driver:
            words = [*self.namespace.enter, sys.executable, "-c", "from support.cluster_jobs import serve; serve()"]
            pipe = subprocess.PIPE
            self._driver = subprocess.Popen(words, stdin=pipe, stdout=pipe, env=os.environ | self.environment)
        pickle.dump((job, args, options), self._driver.stdin)
        self._driver.stdin.flush()
        result, error = pickle.load(self._driver.stdout)
        if error:
            raise error
        return result

    def _start_node(self, environment):
        name = f"node{self._started}"
        hiding = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', str(self.unshared)]
        environment = environment | {"NODE": name, SEEKING: "1"}
        return self._start(name, ["--address", ADDRESS, "--num-cpus=1"], environment, hiding)

    def _start(self, name, words, environment, wrapper=()):
        self._started += 1
        first_port = 10_000 + 100 * self._started
        words = [
            *("start", "--block", "--node-name", name, *words, "--object-store-memory=200000000"),
            *(f"--min-worker-port={first_port}", f"--max-worker-port={first_port + 99}"),
            f"--node-ip-address=127.0.0.{1 + self._started}",
            *("--dashboard-agent-listen-port=0", "--include-log-monitor=false", "--num-gpus=0"),
        ]
        with (self.namespace.folder / f"{name}.log").open("wb") as log:
            process = subprocess.Popen(
                [*self.namespace.enter, *wrapper, sys.executable, "-c", _RAY, *words],
                env=os.environ | self.environment | environment | {"PYTHONUNBUFFERED": "1"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        if name != "head":
            self.nodes[name] = process
        self._latest = process
        return name

    def _await(self, name):
        log, process = self.namespace.folder / f"{name}.log", self.nodes.get(name, self._latest)
        wait_until(lambda: "Ray runtime started" in log.read_text() or process.poll() is not None, name)
        assert process.poll() is None, log.read_text()
        return name

    def remove(self, name):
        node = self.nodes.pop(name)
        kill_node(node.pid)
        node.wait(PATIENCE)
