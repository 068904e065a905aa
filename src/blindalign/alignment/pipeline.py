"""The pipeline: table -> digests -> blinded forms -> common digests -> confirmation -> aligned rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from blindalign.alignment.acquire import acquire, index_keys
from blindalign.alignment.rows.blocks import Table
from blindalign.alignment.rows.deliver import Aligned, Outputs
from blindalign.engines import Engine
from blindalign.keys.spec import key_names, key_terms
from blindalign.keysets.distinct import Distinct
from blindalign.keysets.matches import Overlap, mark_rows
from blindalign.options import KeyOptions, OutputOptions, ProtocolOptions
from blindalign.party.participant import Participant, Worker
from blindalign.protocols.catalogue import choose, terms_of
from blindalign.protocols.context import Run
from blindalign.protocols.determine import backend, determine
from blindalign.protocols.learned import learned
from blindalign.tables.source import Source

if TYPE_CHECKING:
    from blindalign.protocols.prepared.folder import Prepared


@dataclass
class _Common:
    """A table that has been read, and a bit for each of its rows that says whether it matched."""

    table: Table
    marks: np.ndarray


def align(party: Participant, table: Any, keep: bool) -> Aligned | None:
    """The whole alignment of a party with a table. With `keep`, the aligned rows are returned too."""
    protocol, source = protocol_of(party), open_keyed(party, table)
    repeats = KeyOptions.of(party.options).duplicates == "keep"
    outputs = party.enter(Outputs(OutputOptions.of(party.options), source, sample_index=repeats))
    engine = party.open_engine()
    outputs.check_reach(engine)
    common = _match(party, engine, source, protocol)
    aligned = outputs.write(engine, common.table, common.marks, party.progress, keep) if common else None
    party.commit([target.pending for target in (outputs._unmatched, outputs._out) if target])
    return aligned


def coordinate(party: Participant) -> None:
    """The whole alignment of a coordinator."""
    _match(party, party.open_engine(), None, protocol_of(party))
    party.commit()


def align_first(
    party: Participant,
    source: Source,
    terms: Mapping[str, str],
    offer: Mapping[str, str],
    on_meeting: Callable[[], None],
) -> Aligned:
    """Arrive, meet and align as the first step of another job, which goes on in `party.session` and commits.

    `terms` are added to the alignment's and replace its "job". `offer` is shown to the others in the roster.
    `on_meeting` is called once all have met, before any key is used.
    """
    protocol, engine = protocol_of(party), party.open_engine()
    common = _match(party, engine, source, protocol, terms, offer, on_meeting)
    assert common
    aligned = Outputs(OutputOptions(), source).write(engine, common.table, common.marks, party.progress, True)
    assert aligned
    return aligned


def prepare(worker: Worker, table: Any, folder: Path, lookups: int) -> int:
    """Do a large holder's work once. Returns its number of keys."""
    from blindalign.protocols.prepared import building
    from blindalign.protocols.prepared.folder import check_target

    options, force = worker.options, worker.options.get("force", False)
    protocol = choose(options["protocol"], rsa_bits=options.get("rsa_bits"))
    source = open_keyed(worker, table)
    check_target(folder, force)
    engine = worker.open_engine()
    keys = _read(worker, engine, source)[1].keys
    building.prepare(engine, keys, protocol, key_terms(KeyOptions.of(options)), lookups, folder, force, worker.progress)
    return keys.size


def open_keyed(worker: Worker, table: Any, others: Sequence[str] = ()) -> Source:
    """Make the quick checks of a table that must have the key's columns and the `others`."""
    return worker.open_table(table, [*key_names(KeyOptions.of(worker.options)), *others])


def protocol_of(party: Participant) -> ProtocolOptions:
    """This party's protocol, refused if it does not fit. A guest knows nothing of the roster yet."""
    options, guests = party.options, party.guests
    chosen = choose(
        options.get("protocol"),
        options.get("reveal", "common"),
        parties=None if guests is None else len(guests) + (not party.lobby.coordinator),
        coordinator=None if guests is None else party.lobby.coordinator,
        has_outputs="out" in options or "unmatched" in options,
        **{name: options[name] for name in ("rsa_bits", "prepared", "cache") if name in options},
    )
    return replace(chosen, min_common=options.get("min_common"))


def _match(
    party: Participant,
    engine: Engine,
    source: Source | None,
    protocol: ProtocolOptions,
    terms: Mapping[str, str] | None = None,
    offer: Mapping[str, str] | None = None,
    on_meeting: Callable[[], None] = lambda: None,
) -> _Common | None:
    """From arriving to the confirmation. None for a coordinator, and where only a count is revealed."""
    report, rules = party.report, KeyOptions.of(party.options)
    report.protocol, report.reveal = protocol.protocol, protocol.reveal
    prepared = _open_prepared(protocol, rules)
    party.arrive(terms_of(protocol) | (key_terms(rules) if source else {}) | dict(terms or {}))
    report.backend = backend(protocol)

    table, distinct = _read(party, engine, source) if source else (None, None)
    keys = distinct.keys if distinct else None
    if prepared and keys:
        prepared.require_keys(keys.hash(engine))

    session = party.meet(keys.size if keys else None, {**(offer or {}), **({"prepared": "yes"} if prepared else {})})
    on_meeting()
    run = Run(session, engine, protocol, party.progress)
    common = determine(run, keys, prepared)
    report.common = common if isinstance(common, int) else common.receipt.count
    report.learned = learned(run)
    if not (isinstance(common, Overlap) and table and distinct):
        return None
    marks = mark_rows(engine, common, table.rows, distinct.repeats if rules.duplicates == "keep" else [])
    report.common_rows = int(np.bitwise_count(marks).sum())
    return _Common(table, marks)


def _read(worker: Worker, engine: Engine, source: Source) -> tuple[Table, Distinct]:
    report, rules = worker.report, KeyOptions.of(worker.options)
    table = acquire(source, rules, engine, worker.progress)
    report.rows, report.blank_keys = table.rows, table.blank_keys
    worker.progress.phase("indexing")
    distinct = index_keys(table, rules, engine)
    report.duplicate_rows = distinct.duplicate_rows
    return table, distinct


def _open_prepared(protocol: ProtocolOptions, rules: KeyOptions) -> "Prepared | None":
    if protocol.prepared is None:
        return None
    from blindalign.protocols.prepared.folder import Prepared

    prepared = Prepared.open(protocol.prepared)
    prepared.require_terms(protocol, key_terms(rules))
    return prepared
