"""The pipeline: table -> digests -> blinded forms -> common digests -> confirmation -> aligned rows."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from blindalign.alignment.acquire import acquire, index_keys
from blindalign.alignment.rows.blocks import Table
from blindalign.alignment.rows.deliver import Aligned, Outputs
from blindalign.engines import Engine, open_engine
from blindalign.kernels import announcing_compilation
from blindalign.keys.spec import key_terms
from blindalign.keysets.distinct import Distinct
from blindalign.keysets.matches import Overlap, mark_rows
from blindalign.net.lobby.base import Lobby
from blindalign.net.session import Session
from blindalign.options import Job
from blindalign.progress import Progress
from blindalign.protocols.catalogue import terms_of
from blindalign.protocols.context import Run
from blindalign.protocols.determine import backend, determine
from blindalign.protocols.learned import learned
from blindalign.reports import Report
from blindalign.tables.source import Source

if TYPE_CHECKING:
    from blindalign.protocols.prepared.folder import Prepared


def align(
    lobby: Lobby, source: Source | None, job: Job, progress: Progress, report: Report, keep: bool
) -> Aligned | None:
    """One party's whole run. A coordinator has no source. With `keep`, the aligned rows are returned too."""
    report.protocol, report.reveal = job.protocol.protocol, job.protocol.reveal
    report.terms = terms_of(job.protocol) | (key_terms(job.keys) if source else {})
    keeps_repeats = job.keys.duplicates == "keep"
    with ExitStack() as stack:
        stack.enter_context(announcing_compilation(progress.note))
        outputs = stack.enter_context(Outputs(job.outputs, source, sample_index=keeps_repeats)) if source else None
        prepared = _open_prepared(job)
        engine = stack.enter_context(open_engine(job.engine, progress))
        engine.check = lobby.check
        if outputs:
            outputs.check_reach(engine)
        progress.table_opened()
        lobby.arrive(report.terms)
        report.backend = backend(job.protocol)

        table, distinct = _read(source, job, engine, progress, report) if source else (None, None)
        keys = distinct.keys if distinct else None
        if prepared and keys:
            prepared.require_keys(keys.hash(engine))

        progress.phase("waiting")
        session = lobby.start(keys.size if keys else None, {"prepared": "yes"} if prepared else {})
        stack.callback(_record_traffic, session, report)
        report.fingerprint = session.fingerprint
        report.parties = [{"name": party.name, "keys": party.keys} for party in session.parties]
        run = Run(session, engine, job.protocol, progress)
        common = determine(run, keys, prepared)
        report.common = common if isinstance(common, int) else common.receipt.count
        report.learned = learned(run)

        aligned = None
        if isinstance(common, Overlap) and outputs and table and distinct:
            marks = mark_rows(engine, common, table.rows, distinct.repeats if keeps_repeats else [])
            report.common_rows = int(np.bitwise_count(marks).sum())
            del common
            aligned = outputs.write(engine, table, marks, progress, keep)
        progress.phase("finishing")
        session.commit()
        if outputs:
            outputs.publish()
        return aligned


def prepare(source: Source, job: Job, folder: Path, lookups: int, progress: Progress, report: Report) -> int:
    """Do a large holder's work once. Returns its number of keys."""
    from blindalign.protocols.prepared import building as preparing
    from blindalign.protocols.prepared import folder as prepared_folder

    prepared_folder.check_target(folder, job.outputs.force)
    with announcing_compilation(progress.note), open_engine(job.engine, progress) as engine:
        keys = _read(source, job, engine, progress, report)[1].keys
        preparing.prepare(engine, keys, job.protocol, key_terms(job.keys), lookups, folder, job.outputs.force, progress)
        return keys.size


def _read(source: Source, job: Job, engine: Engine, progress: Progress, report: Report) -> tuple[Table, Distinct]:
    table = acquire(source, job.keys, engine, progress)
    report.rows, report.blank_keys = table.rows, table.blank_keys
    progress.phase("indexing")
    distinct = index_keys(table, job.keys, engine)
    report.duplicate_rows = distinct.duplicate_rows
    return table, distinct


def _open_prepared(job: Job) -> "Prepared | None":
    if job.protocol.prepared is None:
        return None
    from blindalign.protocols.prepared.folder import Prepared

    prepared = Prepared.open(job.protocol.prepared)
    prepared.require_terms(job.protocol, key_terms(job.keys))
    return prepared


def _record_traffic(session: Session, report: Report) -> None:
    report.bytes_sent, report.bytes_received = session.bytes_sent, session.bytes_received
