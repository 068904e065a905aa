"""The pipeline: table -> digests -> blinded forms -> common digests -> confirmation -> aligned rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from blindalign.alignment import outcome
from blindalign.alignment.acquire import acquire, notes_of, recipe_for
from blindalign.alignment.passes import Passes, passes_for
from blindalign.alignment.rows.deliver import Aligned, Outputs, Positions, positions_in_order
from blindalign.crypto.native import openssl
from blindalign.engines import Engine
from blindalign.errors import InputError, spell
from blindalign.keys.spec import count_passes, hints_on_name, key_names, key_terms, matching_terms
from blindalign.keysets.matches import Overlap
from blindalign.options import KeyOptions, OutputOptions, ProtocolOptions
from blindalign.party.participant import Participant, Worker
from blindalign.protocols.catalogue import choose, method_of, terms_of
from blindalign.protocols.matching import Matching
from blindalign.tables.headers import MissingColumnError
from blindalign.tables.source import Source

if TYPE_CHECKING:
    from blindalign.protocols.prepared.folder import Prepared


def align(party: Participant, table: Any, keep: bool) -> Aligned | None:
    """The whole alignment of a party with a table. With `keep`, the aligned rows are returned too."""
    rules, files = KeyOptions.of(party.options), OutputOptions.of(party.options)
    protocol, source = protocol_of(party, bool(files.out or files.unmatched)), open_keyed(party, table)
    added = {"sample_index": rules.duplicates == "keep", "matched_by": count_passes(rules) > 1}
    outputs = party.enter(Outputs(files, source, hashed=party.hashed, **added))
    engine, aligned = party.open_engine(), None
    outputs.check_reach(engine)
    if passes := _match(party, engine, source, protocol):
        aligned = outputs.write(engine, passes.table, passes.marks, party.progress, keep, passes.finish())
    party.commit([target.pending for target in outputs.targets])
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
) -> Positions:
    """Arrive, meet and align as the first step of another job, which goes on in `party.session` and commits.

    `terms` are added to the alignment's and replace its "job". `offer` is shown to the others in the roster.
    `on_meeting` is called once all have met, before any key is used. The table's memory is free again on return.
    """
    protocol = protocol_of(party)
    with party.open_engine() as engine:
        passes = _match(party, engine, source, protocol, terms, offer, on_meeting)
        assert passes
        passes.finish()
        return positions_in_order(engine, passes.table, passes.marks, party.options.get("duplicates") == "keep")


def prepare(worker: Worker, table: Any, folder: Path, lookups: int) -> int:
    """Do a large holder's work once. Returns its number of keys."""
    from blindalign.protocols.prepared import building
    from blindalign.protocols.prepared.folder import check_target

    options, force, rules = worker.options, worker.options.get("force", False), KeyOptions.of(worker.options)
    if count_passes(rules) > 1:
        raise InputError(
            "A prepared set cannot serve several passes.",
            f"Prepare one key, without {spell('or_key')} and {spell('agree')}.",
        )
    protocol = choose(options["protocol"], rsa_bits=options.get("rsa_bits"))
    source = open_keyed(worker, table)
    check_target(folder, force)
    engine = worker.open_engine()
    keys = _read(worker, engine, source).next_keys()
    building.prepare(engine, keys, protocol, key_terms(rules), lookups, folder, force, worker.progress)
    return keys.size


def open_keyed(worker: Worker, table: Any, others: Sequence[str] = ()) -> Source:
    """Make the quick checks of a table that must have the key's columns and the `others`."""
    rules = KeyOptions.of(worker.options)
    try:
        source = worker.open_table(table, [*key_names(rules), *others])
        columns = recipe_for(source, rules).columns
    except MissingColumnError as error:
        if error.column in key_names(rules):
            error.cure = " ".join(filter(None, [error.cure, *hints_on_name(error.column)]))
        raise
    worker.report.key_columns = [column.described(rules) for column in columns]
    return source


def protocol_of(party: Participant, has_outputs: bool = False) -> ProtocolOptions:
    """This party's protocol, refused if it does not fit. A guest knows nothing of the roster yet."""
    options, guests = party.options, party.guests
    chosen = choose(
        options.get("protocol"),
        options.get("reveal", "common"),
        parties=None if guests is None else len(guests) + (not party.lobby.coordinator),
        coordinator=None if guests is None else party.lobby.coordinator,
        has_outputs=has_outputs,
        passes=count_passes(KeyOptions.of(options)),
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
) -> Passes | None:
    """From arriving to a result that all accept. None for a coordinator, and where only a count is revealed."""
    report, rules = party.report, KeyOptions.of(party.options)
    report.protocol, report.reveal, report.method = protocol.protocol, protocol.reveal, method_of(protocol)
    prepared = _open_prepared(protocol, rules)
    party.arrive(terms_of(protocol) | (matching_terms(rules) if source else {}) | dict(terms or {}))
    report.notes += filter(None, [openssl.slow_path_note()])

    passes = _read(party, engine, source) if source else None
    if prepared and passes:
        prepared.require_keys(passes.distinct.keys.hash(engine))

    offer = {**(offer or {}), **outcome.wishes(protocol), **({"prepared": "yes"} if prepared else {})}
    session = party.meet(passes.declared if passes else None, offer)
    on_meeting()
    matching = Matching(session, engine, protocol, party.progress, passes=session.passes, prepared=prepared)
    report.backend = matching.backend()
    for _ in range(session.passes):
        found = matching.next_pass(passes.next_keys() if passes else None)
        if passes and isinstance(found, Overlap):
            passes.record(found)
    del found
    matching.confirm()

    report.learned = matching.learned()
    outcome.accept(party, engine, passes, matching.counts)
    if not passes or protocol.reveal == "count":
        return None
    report.common_rows = int(np.bitwise_count(passes.marks).sum())
    report.notes += outcome.notes_on(engine, passes, matching.counts)
    return passes


def _read(worker: Worker, engine: Engine, source: Source) -> Passes:
    report = worker.report
    table = acquire(source, KeyOptions.of(worker.options), engine, worker.progress)
    report.rows, report.blank_keys = table.rows, table.blank_keys
    report.notes += notes_of(table)
    worker.progress.phase("indexing")
    passes = passes_for(table, engine)
    if passes.refusal:
        raise passes.refusal
    report.duplicate_rows = passes.distinct.duplicate_rows
    return passes


def _open_prepared(protocol: ProtocolOptions, rules: KeyOptions) -> "Prepared | None":
    if protocol.prepared is None:
        return None
    from blindalign.protocols.prepared.folder import Prepared

    prepared = Prepared.open(protocol.prepared)
    # Not the rules' version: the hash of the keys shows whether today's rules still give the keys that were prepared.
    prepared.require_terms(protocol, key_terms(rules))
    return prepared
