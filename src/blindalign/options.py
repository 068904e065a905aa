"""A party's choices, under the command line's names. Light to import."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Protocol = Literal["vole", "rsa", "ecdh", "bloom"]
Reveal = Literal["common", "pairwise", "count"]
Duplicates = Literal["refuse", "first", "last", "keep", "drop"]


@dataclass(frozen=True)
class ReadOptions:
    """What a file cannot say for itself."""

    encoding: str | None = None
    separator: str | None = None
    quoting: Literal["csv", "backslash", "none"] | None = None
    sheet: str | None = None
    no_header: bool = False
    query: str | None = None


@dataclass(frozen=True)
class KeyOptions:
    """Which columns make a key, each as COLUMN[:KIND], and how they are read."""

    key: tuple[str, ...] = ()
    #: Each further key, as its columns.
    or_key: tuple[tuple[str, ...], ...] = ()
    agree: int | None = None
    personal: tuple[str, ...] = ()
    #: None where it was not given: `refuse` with one pass, and `drop` with several.
    duplicates: Duplicates | None = None
    null: tuple[str, ...] = ()
    hash: Literal["md5", "sha256"] | None = None
    skip_invalid: bool = False
    region: str | None = None
    date_format: str | None = None


@dataclass(frozen=True)
class OutputOptions:
    out: Path | None = None
    unmatched: Path | None = None
    force: bool = False


@dataclass(frozen=True)
class ProtocolOptions:
    """The terms that concern the protocol, and this party's own choices within it."""

    protocol: Protocol = "vole"
    reveal: Reveal = "common"
    rsa_bits: int = 2048
    prepared: Path | None = None
    cache: Path | None = None
    min_common: int | None = None


@dataclass(frozen=True)
class NetworkOptions:
    wait: float = 3600
    timeout: float = 60
    max_peer_keys: int | None = None
    # Given the roster and the fingerprint, says whether to go on.
    confirm: Callable[[Sequence[tuple[str, int | None]], str], bool] | None = None


@dataclass(frozen=True)
class EngineOptions:
    """Local choices that never change the result or the messages."""

    engine: Literal["local", "ray"] = "local"
    threads: int | None = None
    memory: int | None = None
    temp_dir: Path | None = None
    ray_address: str | None = None


@dataclass(frozen=True)
class Job:
    """All that one party chose for one alignment."""

    read: ReadOptions = field(default_factory=ReadOptions)
    keys: KeyOptions = field(default_factory=KeyOptions)
    outputs: OutputOptions = field(default_factory=OutputOptions)
    protocol: ProtocolOptions = field(default_factory=ProtocolOptions)
    network: NetworkOptions = field(default_factory=NetworkOptions)
    engine: EngineOptions = field(default_factory=EngineOptions)
