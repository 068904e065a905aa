"""What can be timed, as data."""

from dataclasses import dataclass, field, replace
from typing import Literal

Keys = Literal["digits", "email", "two-columns", "int", "date", "phone"]
Format = Literal["csv", "parquet", "xlsx", "sqlite"]
Peer = Literal["RR22", "KKRT_NPC", "CURVE_25519", "CURVE_25519_ELLIGATOR2"]
Extra = Literal["floor", "signatures", "prepared", "cold"]

K, M = 1_000, 1_000_000


@dataclass(frozen=True)
class Job:
    """The defaults are the standard job: CSV files with an 11-digit key and three numbers, half of the keys common."""

    name: str
    group: str
    title: str
    rows: tuple[int, ...] = (M, M)  # One entry a party. The first hosts, unless the protocol has a coordinator.
    overlap: float = 0.5  # The share of the smallest table that all hold.
    keys: Keys = "digits"
    columns: int = 4
    repeats: bool = False  # Every tenth row repeats a key.
    format: Format = "csv"
    options: str = ""  # For every party with a table.
    protocol: str = "vole"
    reveal: str = "common"
    api: Literal["path", "pandas", "hidden"] | None = None
    link: tuple[float, float] | None = None  # Bits a second each way, and the round trip in seconds.
    environment: dict[str, str] = field(default_factory=dict)
    peer: Peer | None = None
    extra: Extra | None = None
    beside: str | None = None  # The job whose time this one's is compared with.

    @property
    def common(self) -> int:
        return int(min(self.rows) * self.overlap)

    @property
    def limit(self) -> float:
        """Seconds after which a run, ours or the peer's, is taken to hang."""
        per_row = {"rsa": 2e-3, "ecdh": 1e-3}.get(self.protocol, 2e-5) * max(1, self.columns / 20)
        return 90 + sum(self.rows) * per_row * (2 if self.link else 1)

    def resized(self, rows: int) -> "Job":
        """The same job with its largest tables at `rows`, and no table larger."""
        return replace(self, rows=tuple(rows if n == max(self.rows) else min(n, rows) for n in self.rows))


def _variant(name: str, group: str, title: str, **differences: object) -> Job:
    """A job that differs from the standard one at a million rows, and is compared with it."""
    return replace(Job(name, group, title, beside="standard-1m"), **differences)  # type: ignore[arg-type]


_SMALL = {"rows": (100 * K,) * 2, "beside": "standard-100k"}
_LARGE = {"rows": (10 * M,) * 2, "beside": "standard-10m"}
_THREE = {"rows": (M,) * 3, "beside": "three-parties"}
_LOOKUP = {"rows": (10 * M, K), "beside": "large-host", "protocol": "ecdh"}
_NOT_FAST = {"BLINDALIGN_FAST": "0"}
#: OpenSSL is told that the processor lacks AVX-512 IFMA.
_ORDINARY = {"rows": (50 * K,) * 2, "beside": None, "environment": _NOT_FAST | {"OPENSSL_ia32cap": ":~0x200000"}}

JOBS = [
    Job("standard-1k", "standard", "Standard", (K, K), peer="RR22"),
    Job("standard-100k", "standard", "Standard", (100 * K,) * 2, peer="RR22"),
    Job("standard-1m", "standard", "Standard", peer="RR22", extra="floor"),
    Job("standard-10m", "standard", "Standard", (10 * M,) * 2, peer="RR22", extra="floor"),
    _variant("base-1m", "base", "Without `fast`", environment=_NOT_FAST, peer="RR22"),
    _variant("base-10m", "base", "Without `fast`", environment=_NOT_FAST, peer="RR22", **_LARGE),
    _variant("hidden-openssl", "base", "OpenSSL's symbols hidden, without `fast`", api="hidden", environment=_NOT_FAST),
    _variant("memory-10m", "memory", "`--memory 1GB`", options="--memory 1GB", **_LARGE),
    Job("memory-100m", "memory", "`--memory 4GB`", (100 * M,) * 2, options="--memory 4GB", beside="standard-10m"),
    _variant("email", "keys", "E-mail keys", keys="email", peer="RR22"),
    _variant("two-columns", "keys", "Keys of two columns", keys="two-columns", peer="RR22"),
    _variant("int", "keys", "`int` keys, zero-padded at the host", keys="int"),
    _variant("date", "keys", "A number and a `date`, spelt two ways", keys="date"),
    _variant("phone", "keys", "`phone` keys, spelt two ways", keys="phone", options="--region CN"),
    _variant("duplicates", "keys", "`--duplicates keep`", repeats=True, options="--duplicates keep"),
    _variant("wide", "tables", "200 columns", columns=200, peer="RR22", **_SMALL),
    _variant("parquet", "tables", "Parquet in and out", format="parquet"),
    _variant("excel", "tables", "Excel in and out", format="xlsx", **_SMALL),
    _variant("sqlite", "tables", "SQLite in, CSV out", format="sqlite", **_SMALL),
    _variant("api-path", "api", "Python API, CSV paths", api="path", peer="RR22"),
    _variant("api-pandas", "api", "Python API, pandas frames from and to Parquet", api="pandas", format="parquet"),
    Job("large-host", "uneven", "Large host, small guest", (10 * M, K), peer="RR22"),
    Job("large-guest", "uneven", "Small host, large guest", (K, 10 * M), peer="RR22"),
    _variant("no-overlap", "overlap", "No key common", overlap=0, peer="RR22"),
    _variant("full-overlap", "overlap", "Every key common", overlap=1, peer="RR22"),
    _variant("three-parties", "parties", "Three parties", rows=(M,) * 3, peer="KKRT_NPC"),
    _variant("ten-parties", "parties", "Ten parties", rows=(M,) * 10, peer="KKRT_NPC"),
    _variant("pairwise", "parties", "`--reveal pairwise`", reveal="pairwise", **_THREE),
    _variant("bloom", "protocols", "`bloom`", protocol="bloom", **_THREE),
    _variant("rsa", "protocols", "`rsa`", protocol="rsa", extra="signatures", **_SMALL),
    _variant("ecdh", "protocols", "`ecdh`", protocol="ecdh", peer="CURVE_25519", **_SMALL),
    _variant("count", "protocols", "`--reveal count`", protocol="ecdh", reveal="count", **_SMALL | {"beside": "ecdh"}),
    _variant("rsa-1m", "slow", "`rsa`", protocol="rsa"),
    _variant("rsa-plain", "slow", "`rsa` without `fast` or IFMA", protocol="rsa", extra="signatures", **_ORDINARY),
    _variant("ecdh-1m", "slow", "`ecdh`", protocol="ecdh", peer="CURVE_25519"),
    _variant("ecdh-elligator", "slow", "`ecdh`", protocol="ecdh", peer="CURVE_25519_ELLIGATOR2", **_SMALL),
    _variant("prepared", "lookups", "`ecdh`, prepared and cached", extra="prepared", **_LOOKUP),
    _variant("unprepared", "lookups", "`ecdh`, not prepared", **_LOOKUP | {"beside": "prepared"}),
    _variant("slow-link", "network", "100 Mbit/s, 20 ms round trip", link=(100e6, 0.020), peer="RR22", **_LARGE),
    Job("cold-start", "start", "First run after installing", (K, K), extra="cold"),
]


def select(names: list[str]) -> list[Job]:
    """The jobs that `names` stand for, in that order."""
    chosen: dict[str, Job] = {}
    for name in names:
        found = [job for job in JOBS if name in (job.name, job.group, "all")]
        if not found:
            raise ValueError(f"no job or group is named {name!r}: see --list")
        chosen |= {job.name: job for job in found}
    return list(chosen.values())
