"""Which protocols can keep which promises. Light to import."""

from pathlib import Path

from blindalign.errors import InputError
from blindalign.options import Protocol, ProtocolOptions, Reveal


def choose(
    protocol: Protocol | None,
    reveal: Reveal = "common",
    *,
    parties: int | None = None,
    coordinator: bool | None = None,
    has_outputs: bool = False,
    rsa_bits: int | None = None,
    prepared: Path | None = None,
    cache: Path | None = None,
) -> ProtocolOptions:
    """Fill in the default protocol, and refuse a combination with one that works. None means "not known here"."""
    protocol = protocol or ("bloom" if coordinator else "ecdh" if reveal == "count" else "vole")
    if coordinator and protocol != "bloom":
        raise InputError(f"A coordinator runs --protocol bloom only. For {protocol}, one party runs `blindalign host`.")
    if coordinator is False and protocol == "bloom":
        raise InputError(
            "--protocol bloom needs a centre that holds no table. Run `blindalign coordinate` there, "
            "and `blindalign join --protocol bloom` at every party."
        )
    if reveal == "pairwise" and protocol == "bloom":
        raise InputError("--reveal pairwise needs a host. Use it with --protocol vole, rsa or ecdh.")
    if reveal == "count":
        _check_count(protocol, parties, has_outputs, prepared)
    if rsa_bits is not None and protocol != "rsa":
        raise InputError("--rsa-bits is for --protocol rsa. Add that, or leave it out.")
    for flag, given in (("--prepared", prepared), ("--cache", cache)):
        if given and protocol not in ("rsa", "ecdh"):
            raise InputError(f"{flag} needs the protocol that the host prepared for: add --protocol rsa or ecdh.")
    if prepared and reveal == "common" and (parties or 2) > 2:
        raise InputError(
            "A prepared set cannot hide each guest's own overlap with the host. "
            "Use --reveal pairwise at every party, or run without --prepared."
        )
    return ProtocolOptions(protocol, reveal, rsa_bits or ProtocolOptions.rsa_bits, prepared, cache)


def terms_of(options: ProtocolOptions) -> dict[str, str]:
    terms = {"job": "alignment", "protocol": options.protocol, "reveal": options.reveal}
    return terms | {"rsa-bits": str(options.rsa_bits)} if options.protocol == "rsa" else terms


def _check_count(protocol: Protocol, parties: int | None, has_outputs: bool, prepared: Path | None) -> None:
    if has_outputs:
        raise InputError("--reveal count writes no rows. Leave out --out and --unmatched, or use --reveal common.")
    if prepared:
        raise InputError(
            "A guest could tell which of its keys are in a prepared set, so --reveal count cannot use one. "
            "Run without --prepared, or use --reveal common."
        )
    if protocol in ("vole", "rsa"):
        raise InputError(f"{protocol} shows which keys match. For --reveal count, use --protocol ecdh or bloom.")
    if protocol == "ecdh" and (parties or 2) > 2:
        raise InputError(
            "Counting among three or more parties needs a coordinator. Run `blindalign coordinate --reveal count`, "
            "and `blindalign join --protocol bloom --reveal count` at every party."
        )
