"""A large holder's work, done once: its key, its buckets' F values and their filters."""

import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from blindalign.crypto.derive import derive
from blindalign.engines import Engine, Ref
from blindalign.keysets.buckets import Bucket, Layout, bucket_count, fill_buckets
from blindalign.keysets.shards import KeySet
from blindalign.options import ProtocolOptions
from blindalign.progress import Progress
from blindalign.protocols.oprf import blind, schemes
from blindalign.protocols.prepared.folder import write
from blindalign.protocols.steps.filters import Filters


def prepare(
    engine: Engine,
    keys: KeySet,
    options: ProtocolOptions,
    key_terms: Mapping[str, str],
    lookups: int,
    folder: Path,
    force: bool,
    progress: Progress,
) -> None:
    """Write a prepared folder for `keys`, under a fresh secret key, with filters that serve `lookups` look-ups."""
    secret, table_hash = os.urandom(32), keys.hash(engine)
    layout = Layout.of(keys.size, bucket_count(keys.size, prepared=True))
    key, bound = schemes.new_key(options, derive(secret, "key", size=16)), layout.bound
    filters = Filters.sized(derive(secret, "filter", size=16), bound, lookups)
    buckets = fill_buckets(engine, keys, layout, lambda index: derive(secret, "dummies", index, size=16))
    progress.phase("preparing", layout.padded, "values")

    def lane(bucket: Ref[Bucket]) -> tuple[np.ndarray, np.ndarray]:
        values = blind.evaluate(engine, key, bucket, bound, progress)
        return engine.run(filters.build, values), engine.get(values)

    write(
        folder,
        force,
        protocol="rsa" if options.protocol == "rsa" else "ecdh",
        rsa_bits=options.rsa_bits,
        secret_key=key.to_bytes(),
        filter_key=filters.key,
        key_terms=dict(key_terms),
        table_hash=table_hash,
        keys=keys.size,
        bound=bound,
        lookups=lookups,
        shape=filters.shape,
        buckets=engine.each(lane, buckets, blind.buckets_at_once(engine)),
    )
