"""The commands that meet other parties: host, join, coordinate, and invite for standing invites."""

from typing import Any

from blindalign.cli import options as groups
from blindalign.cli.commands import command, option
from blindalign.cli.display import Display, say
from blindalign.cli.invites import hand_out, read_invite
from blindalign.cli.options import require_key
from blindalign.cli.process import limit_libraries
from blindalign.cli.summary import summary
from blindalign.errors import InputError
from blindalign.keys.spec import key_kinds
from blindalign.options import Job, ProtocolOptions
from blindalign.party import steps as party
from blindalign.settings import check_options, flag

_TERMS = groups.PROTOCOL + groups.REVEAL
_FILES = groups.FORCE + groups.REPORT
_PARTY = groups.TABLE + groups.KEYS + groups.OUTPUTS + _FILES + _TERMS + groups.RSA_BITS
_LOCAL = groups.NETWORK + groups.MAX_PEER_KEYS + groups.READING + groups.RESOURCES + groups.ENGINE


@command(
    _PARTY + groups.PREPARED + groups.HOSTING + _LOCAL,
    examples=[
        "host customers.csv --key email --out aligned.csv --guest telco --guest shop --address psi.bank.example:7443",
        "host customers.csv --key mobile:phone --region GB --reveal count",
    ],
)
def host(table: str, **options: Any) -> None:
    """Take part with a table, and admit the guests.

    TABLE is CSV or TSV (also .gz, .zst), Parquet, Arrow, JSON Lines, Excel, a folder, a glob or a database URL.
    Without --guest there is one, named guest. Without --address, only this machine can reach the host.
    """
    _serve(table, options)


@command(
    groups.HOSTING + groups.NETWORK + _TERMS + _FILES + groups.RESOURCES + groups.ENGINE,
    examples=["coordinate --guest bank --guest telco --address psi.centre.example:7443"],
)
def coordinate(**options: Any) -> None:
    """Be the centre node of --protocol bloom.

    It admits two or more guests, and holds no table.
    """
    _serve(None, options)


@command(
    _PARTY + groups.CACHE + groups.JOINING + _LOCAL,
    examples=["join subscribers.parquet --key mail --out aligned.parquet --invite-file telco.invite"],
)
def join(table: str, **options: Any) -> None:
    """Take part as a guest of a host or a coordinator.

    TABLE is CSV or TSV (also .gz, .zst), Parquet, Arrow, JSON Lines, Excel, a folder, a glob or a database URL.
    """
    invite, invite_file = options.pop("invite"), options.pop("invite_file")
    display = Display()
    with party.recorded(options, display, table, invite_file) as report:
        checked = _check(options, display, has_table=True)
        code = read_invite(invite, invite_file)
        with display:
            party.visit(code, table, checked, display, report, keep=False)
    say(summary(report, [(report, checked.get("out"))], checked.get("unmatched")))


@command(
    groups.ADDRESS,
    groups.GUESTS,
    option("Network", "invite_dir", "DIR", "The folder of standing invites, to make or to change."),
    option("Network", "revoke", "NAME", "Withdraw this guest's invite. Repeatable.", repeated=True),
    option("Network", "coordinator", None, "The invites are for `coordinate`, not `host`."),
    examples=[
        "invite --address psi.bank.example:7443 --guest telco --guest shop --invite-dir standing",
        "invite --revoke shop --invite-dir standing",
    ],
)
def invite(coordinator: bool, **options: Any) -> None:
    """Make or revoke standing invites for scheduled runs.

    `host --standing DIR` then serves them.
    """
    from blindalign.net.invites import standing

    checked = check_options(options)
    folder, guests, revoked = checked.get("invite_dir"), checked.get("guest"), checked.get("revoke", ())
    if not folder or not (guests or revoked):
        raise InputError("Give --invite-dir DIR, with --address HOST:PORT and --guest NAME, or with --revoke NAME.")
    for name in revoked:
        standing.revoke(folder, name)
        say(f"Revoked the invite of {name}.")
    if guests:
        files = standing.create(folder, checked.get("address"), list(guests), coordinator=coordinator)
        say("Send each guest its own file, once, to use with `join --invite-file FILE`:")
        say("\n".join(f"  {name}: {files[name]}" for name in guests))
        say(f"Serve them with `{'coordinate' if coordinator else 'host'} --standing {folder}`. Keep the folder secret.")


def _serve(table: str | None, options: dict[str, Any]) -> None:
    coordinator = table is None
    with Display() as display, party.recorded(options, display, table) as report:
        checked = _check(options, display, has_table=not coordinator)
        with party.listen(checked, display, coordinator=coordinator) as listener:
            job = party.centre_job(checked, listener)
            if "standing" in checked and "invite_dir" not in checked:
                display.note(f"Serving standing invites at {listener.address} for {', '.join(listener.invites)}.")
            else:
                hand_out(listener, display, guest_words(job), checked.get("invite_dir"))
            source = None if coordinator else party.open_table(table, checked)
            party.take_part(listener, source, job, display, report, keep=False)
    say(summary(report, [(report, job.outputs.out)], job.outputs.unmatched))


def _check(options: dict[str, Any], display: Display, *, has_table: bool) -> dict[str, Any]:
    checked = check_options({**options, "confirm": display.confirm if options["confirm"] else None})
    limit_libraries(checked.get("threads"))
    if has_table:
        require_key(checked)
        if "out" not in checked and checked.get("reveal") != "count":
            raise InputError("Say where the aligned rows go with --out FILE, or learn only a number: --reveal count.")
    return checked


def guest_words(job: Job) -> list[str]:
    """A guest's command, with every option that must match the centre's."""
    kinds = [f":{kind}" if kind else "" for kind in key_kinds(job.keys)]
    words = ["join", "YOUR_TABLE"]
    for number, kind in enumerate(kinds, 1):
        words += ["--key", f"YOUR_COLUMN{f'_{number}' if len(kinds) > 1 else ''}{kind}"]
    if job.protocol.reveal != "count":
        words += ["--out", "aligned.csv"]
    for name in ("protocol", "reveal", "rsa_bits"):
        if (value := getattr(job.protocol, name)) != getattr(ProtocolOptions(), name):
            words += [flag(name), str(value)]
    return words
