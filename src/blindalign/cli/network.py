"""The commands that meet other parties: host, join, coordinate, and invite for standing invites."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from blindalign.alignment import api
from blindalign.cli.commands import INVITE, NEEDS_KEY, TABLE, command, flags
from blindalign.cli.display import Display
from blindalign.cli.invites import open_centre
from blindalign.cli.summary import summary
from blindalign.errors import flag
from blindalign.keys import spec
from blindalign.options import KeyOptions, ProtocolOptions
from blindalign.options.declaring import check_options, options_of
from blindalign.options.keys import KeyKeywords
from blindalign.party import standing
from blindalign.protocols.catalogue import choose


def _key_and_out(options: Mapping[str, Any]) -> dict[str, str]:
    out = {"out": "Say where the aligned rows go with --out FILE, or learn only a number: --reveal count."}
    return NEEDS_KEY if options.get("reveal") == "count" else NEEDS_KEY | out


@command(
    TABLE,
    flags(api.Host.__init__),
    needs=_key_and_out,
    examples=[
        "host customers.csv --key email --out aligned.csv --guest telco --guest shop --address psi.bank.example:7443",
        "host customers.csv --key email --or-key mobile:phone --region GB --out aligned.csv",
        "host customers.csv --key mobile:phone --region GB --reveal count",
    ],
)
def host(table: str, **options: Any) -> str:
    """Take part with a table, and admit the guests.

    TABLE is CSV or TSV, Parquet, Arrow, JSON Lines, Excel, a folder, a glob, a URL of an object store or a database,
    or - for standard input. Without --guest there is one, named guest. Without --address, only this machine can reach
    the host.
    """
    with open_centre(api.Host, dict(options), partial(guest_words, options)) as centre:
        report = centre.align(table, keep=False).report
    return summary(report, [(report, options.get("out"))], options.get("unmatched"))


@command(
    flags(api.Coordinator.__init__, without=["max_peer_keys"]),
    examples=["coordinate --guest bank --guest telco --address psi.centre.example:7443"],
)
def coordinate(**options: Any) -> str:
    """Be the centre node of --protocol bloom.

    It admits two or more guests, and holds no table.
    """
    with open_centre(api.Coordinator, dict(options), partial(guest_words, options, coordinator=True)) as centre:
        return summary(centre.coordinate().report, [])


@command(
    TABLE,
    INVITE,
    flags(api.join),
    needs=_key_and_out,
    examples=["join subscribers.parquet --key mail --out aligned.parquet --invite-file telco.invite"],
)
def join(**options: Any) -> str:
    """Take part as a guest of a host or a coordinator.

    TABLE is CSV or TSV, Parquet, Arrow, JSON Lines, Excel, a folder, a glob, a URL of an object store or a database,
    or - for standard input.
    """
    report = api.join(keep=False, **options).report
    return summary(report, [(report, options.get("out"))], options.get("unmatched"))


@command(
    flags(standing.invite),
    examples=[
        "invite --address psi.bank.example:7443 --guest telco --guest shop --invite-dir standing",
        "invite --revoke shop --invite-dir standing",
    ],
)
def invite(progress: Display, invite_dir: Any = None, **options: Any) -> str:
    """Make or revoke standing invites for scheduled runs.

    `host --standing DIR` then serves them.
    """
    files = standing.invite(invite_dir, **options)
    lines = [f"Revoked the invite of {name}." for name in options.get("revoke", ())]
    if files:
        server = "coordinate" if "coordinator" in options else "host"
        lines.append("Send each guest its own file, once, to use with `join --invite-file FILE`:")
        lines += [f"  {name}: {file}" for name, file in files.items()]
        lines.append(f"Serve them with `{server} --standing {invite_dir}`. Keep the folder secret.")
    return "\n".join(lines)


def guest_words(options: Mapping[str, Any], *, coordinator: bool = False) -> list[str]:
    """A guest's command, with every option that must match the centre's."""
    checked = check_options(api.HostKeywords, {name: options.get(name) for name in ("protocol", "reveal", "rsa_bits")})
    chosen = choose(checked.pop("protocol", None), coordinator=coordinator, **checked)
    words = ["join", "YOUR_TABLE", *guest_key_words(options)]
    if chosen.reveal != "count":
        words += ["--out", "aligned.csv"]
    for name in ("protocol", "reveal", "rsa_bits"):
        if (value := getattr(chosen, name)) != getattr(ProtocolOptions(), name):
            words += [flag(name), str(value)]
    return words


def guest_key_words(options: Mapping[str, Any]) -> list[str]:
    """The key options of a guest's command, with stand-ins for its columns' names."""
    keys = KeyOptions.of(check_options(KeyKeywords, {name: options.get(name) for name in options_of(KeyKeywords)}))
    return spec.guest_key_words(keys)
