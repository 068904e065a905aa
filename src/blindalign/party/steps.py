"""The steps from options to one party's result, shared by the Python interface and the command line."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

from blindalign.alignment.result import Result
from blindalign.errors import InputError
from blindalign.keys.spec import KINDS, key_names
from blindalign.options import (
    EngineOptions,
    Job,
    KeyOptions,
    NetworkOptions,
    OutputOptions,
    ProtocolOptions,
    ReadOptions,
)
from blindalign.progress import Progress
from blindalign.protocols.catalogue import choose
from blindalign.reports import Report, recording
from blindalign.settings import check_options, names_of, pick

if TYPE_CHECKING:
    from blindalign.net.lobby.base import Lobby
    from blindalign.net.lobby.host import Listener
    from blindalign.tables.source import Source

Options = Mapping[str, Any]

TABLE_OPTIONS = names_of(ReadOptions, KeyOptions, EngineOptions)
PARTY_OPTIONS = TABLE_OPTIONS | names_of(OutputOptions, ProtocolOptions, NetworkOptions) | {"report"}
#: What somebody probably meant by this mark in the name of a column that does not exist.
_KEY_HINTS = {
    ":": f"If you meant a kind after the colon, the kinds are {', '.join(KINDS)}.",
    ",": "For a key of several columns, repeat --key.",
}


def recorded(options: Options, progress: Progress, *inputs: object) -> AbstractContextManager[Report]:
    """Record a run in the reports that `options` names. Enter it first, so that bad options are reported too."""
    files = check_options({name: options.get(name) for name in ("report", "force", "out", "unmatched")})
    protect = [*inputs, files.get("out"), files.get("unmatched")]
    return recording(files.get("report"), progress, protect, files.get("force", False))


def make_job(checked: Options, *, parties: int | None = None, coordinator: bool | None = None) -> Job:
    """A job from checked options. A guest knows neither the number of parties nor what kind of centre it has."""
    outputs = pick(OutputOptions, checked)
    protocol = choose(
        checked.get("protocol"),
        checked.get("reveal", "common"),
        parties=parties,
        coordinator=coordinator,
        has_outputs=bool(outputs.out or outputs.unmatched),
        **{name: checked[name] for name in ("rsa_bits", "prepared", "cache") if name in checked},
    )
    return Job(
        read=pick(ReadOptions, checked),
        keys=pick(KeyOptions, checked),
        outputs=outputs,
        protocol=protocol,
        network=pick(NetworkOptions, checked),
        engine=pick(EngineOptions, checked),
    )


def listen(checked: Options, progress: Progress, *, coordinator: bool) -> "Listener":
    """Open the centre's port."""
    from blindalign.net.lobby.host import Listener

    standing = checked.get("standing")
    guests = list(checked.get("guest") or ([] if standing or coordinator else ["guest"]))
    return Listener(
        guests,
        pick(NetworkOptions, checked),
        progress,
        address=checked.get("address"),
        listen=checked.get("listen"),
        standing=standing,
        name=checked.get("name", "coordinator" if coordinator else "host"),
        coordinator=coordinator,
    )


def centre_job(checked: Options, listener: "Listener") -> Job:
    parties = len(listener.invites) + (not listener.coordinator)
    return make_job(checked, parties=parties, coordinator=listener.coordinator)


def open_table(table: Any, checked: Options) -> "Source":
    """Make the quick checks of a table."""
    from blindalign.tables.opening import open_source

    names = key_names(pick(KeyOptions, checked))
    try:
        return open_source(table, pick(ReadOptions, checked), names)
    except InputError as error:
        missing = "".join(name for name in names if repr(name) in str(error))
        error.args = ("\n".join([str(error), *(hint for mark, hint in _KEY_HINTS.items() if mark in missing)]),)
        raise


def take_part(
    lobby: "Lobby", source: "Source | None", job: Job, progress: Progress, report: Report, keep: bool
) -> Result:
    """Align in a lobby that has been entered. A coordinator has no source."""
    from blindalign.alignment.pipeline import align

    report.party = lobby.name
    return Result(report, align(lobby, source, job, progress, report, keep))


def visit(invite: str, table: Any, checked: Options, progress: Progress, report: Report, keep: bool) -> Result:
    """A guest's whole run."""
    from blindalign.net.invites.invite import Invite
    from blindalign.net.lobby.guest import Dialer

    if not isinstance(invite, str):
        raise InputError("The invite must be the text that the host sent, which starts with ba1-.")
    seat = Invite.parse(invite)
    job = make_job(checked)
    source = open_table(table, checked)
    with Dialer(seat, job.network, progress) as dialer:
        return take_part(dialer, source, job, progress, report, keep)
