"""The table of protocols, which alone says what each can reveal and who must take part. Light to import.

A new protocol is a line in `PROTOCOLS`, and a module whose `set_up(run, prepared)` gives a `context.Matcher`.
The module may also have `backend(run)`, which names the library that it computes with. The protocol's name also
goes into `options.Protocol`, the type that editors and the command line offer.
"""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType

from blindalign.errors import InputError, interface, spell
from blindalign.options import Protocol, ProtocolOptions, Reveal


@dataclass(frozen=True)
class Entry:
    """What a protocol can do."""

    #: Its module in this package, which is imported only when it runs.
    module: str
    #: How it works, in one sentence for a report's reader.
    method: str
    reveals: tuple[Reveal, ...]
    #: Whether its centre is a coordinator, which holds no table.
    coordinated: bool = False
    #: Whether it can serve a prepared set.
    preparable: bool = False
    #: Whether it has an RSA key, whose size is one of the terms.
    has_rsa_key: bool = False

    def counts_among(self, parties: int) -> bool:
        """Without a coordinator, only two parties can count."""
        return "count" in self.reveals and (self.coordinated or parties <= 2)


_BY_ENCRYPTION = (
    "One party obtained a random-looking code for each of its own keys, and for no others, under a partner's secret "
    "and without showing the keys (an oblivious function built on AES encryption), and only such codes were compared."
)
_BY_SIGNATURES = (
    "One party signed the other's keys with RSA without seeing them (blind signatures), and only codes made from the "
    "signatures were compared."
)
_BY_CURVE = (
    "Each key was scrambled with two parties' secrets in turn, on an elliptic curve, so that equal keys could be "
    "recognised while neither party could read the other's."
)
_BY_COORDINATOR = (
    "The parties turned their keys into codes under a secret that the coordinator never had, and the coordinator "
    "compared the codes in compact summaries called Bloom filters."
)

#: The default for a run is the first that fits its centre and its reveal.
PROTOCOLS: dict[Protocol, Entry] = {
    "vole": Entry("vole", _BY_ENCRYPTION, ("common", "pairwise")),
    "rsa": Entry("rsa_ecdh", _BY_SIGNATURES, ("common", "pairwise"), preparable=True, has_rsa_key=True),
    "ecdh": Entry("rsa_ecdh", _BY_CURVE, ("common", "pairwise", "count"), preparable=True),
    "bloom": Entry("bloom", _BY_COORDINATOR, ("common", "count"), coordinated=True),
}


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
    passes: int = 1,
) -> ProtocolOptions:
    """Fill in the default protocol, and raise InputError if the choices do not fit together.

    `parties` counts those that hold a table. It and `coordinator` are None where this party cannot know them yet.
    """
    protocol = protocol or _default(reveal, bool(coordinator))
    check_fit(protocol, reveal, parties or 2, coordinator, prepared is not None, passes)
    if reveal == "count" and has_outputs:
        raise InputError(
            f"{spell('reveal', 'count')} writes no rows.",
            f"Leave out {spell('out')} and {spell('unmatched')}, or use {spell('reveal', 'common')}.",
        )
    if rsa_bits is not None and not PROTOCOLS[protocol].has_rsa_key:
        raise InputError(f"{spell('rsa_bits')} is for {_those(lambda e: e.has_rsa_key)}.", "Add that, or leave it out.")
    if cache and not PROTOCOLS[protocol].preparable:
        raise _not_preparable("cache")
    return ProtocolOptions(protocol, reveal, rsa_bits or ProtocolOptions().rsa_bits, prepared, cache)


def check_fit(
    protocol: Protocol, reveal: Reveal, parties: int, coordinator: bool | None, prepared: bool, passes: int
) -> None:
    """Raise InputError unless the protocol can give this reveal to this roster."""
    entry = PROTOCOLS[protocol]
    _check_centre(protocol, coordinator)
    if passes > 1 and (prepared or reveal != "common"):
        given = spell("prepared") if prepared else spell("reveal", reveal)
        raise InputError(
            f"Matching in several passes does not work with {given}.",
            f"Leave that out, or match on one key, without {spell('or_key')} and {spell('agree')}.",
        )
    if prepared and reveal == "count":
        raise InputError(
            f"A guest could tell which of its keys are in a prepared set, so {spell('reveal', reveal)} cannot use one.",
            f"Run without {spell('prepared')}, or use {spell('reveal', 'common')}.",
        )
    if reveal not in entry.reveals:
        able = _those(lambda e: reveal in e.reveals)
        if reveal == "count":
            raise InputError(f"{protocol} shows which keys match.", f"For {spell('reveal', reveal)}, use {able}.")
        raise InputError(f"{spell('reveal', reveal)} needs a host.", f"Use it with {able}.")
    if reveal == "count" and not entry.counts_among(parties):
        raise InputError(
            "Counting among three or more parties needs a coordinator.",
            f"Use {_those(lambda e: e.counts_among(parties))} at every party. Unless this is a rehearsal, "
            f"the centre is then {_centre(coordinated=True)}.",
        )
    if prepared and not entry.preparable:
        raise _not_preparable("prepared")
    if prepared and reveal == "common" and parties > 2:
        raise InputError(
            "A prepared set cannot hide each guest's own overlap with the host.",
            f"Use {spell('reveal', 'pairwise')} at every party, or run without {spell('prepared')}.",
        )


def check_preparable(protocol: Protocol | None) -> None:
    """Raise InputError unless a set can be prepared for this protocol."""
    if protocol is None or not PROTOCOLS[protocol].preparable:
        raise InputError(f"Preparing needs {_those(lambda e: e.preparable)}.")


def needs_coordinator(protocol: Protocol | None) -> bool:
    """Whether a rehearsal of this protocol must add a centre that holds no table."""
    return protocol is not None and PROTOCOLS[protocol].coordinated


def terms_of(options: ProtocolOptions) -> dict[str, str]:
    """What all parties must have chosen alike."""
    terms = {"job": "alignment", "protocol": options.protocol, "reveal": options.reveal}
    return terms | {"rsa-bits": str(options.rsa_bits)} if PROTOCOLS[options.protocol].has_rsa_key else terms


def method_of(options: ProtocolOptions) -> str:
    """The technique in one plain sentence, for the report."""
    return PROTOCOLS[options.protocol].method


def module_of(protocol: Protocol) -> ModuleType:
    """Import a protocol's code."""
    return import_module(f"{__package__}.{PROTOCOLS[protocol].module}")


def _default(reveal: Reveal, coordinator: bool) -> Protocol:
    names = [name for name, entry in PROTOCOLS.items() if entry.coordinated == coordinator]
    return next((name for name in names if reveal in PROTOCOLS[name].reveals), names[0])


def _check_centre(protocol: Protocol, coordinator: bool | None) -> None:
    if coordinator is None or coordinator == PROTOCOLS[protocol].coordinated:
        return
    if coordinator:
        raise InputError(
            f"A coordinator runs {_those(lambda e: e.coordinated)} only.",
            f"For {protocol}, the centre is {_centre(coordinated=False)}, at a party with a table.",
        )
    raise InputError(
        f"{spell('protocol', protocol)} needs a centre that holds no table.",
        f"Use {_centre(coordinated=True)} there, and join with {spell('protocol', protocol)} at every party.",
    )


def _not_preparable(option: str) -> InputError:
    return InputError(
        f"{spell(option)} needs the protocol that the host prepared for.", f"Add {_those(lambda e: e.preparable)}."
    )


def _those(fits: Callable[[Entry], bool]) -> str:
    """The protocols that fit, as the user would ask for each."""
    return " or ".join(spell("protocol", name) for name, entry in PROTOCOLS.items() if fits(entry))


def _centre(coordinated: bool) -> str:
    if interface() == "command":
        return "`blindalign coordinate`" if coordinated else "`blindalign host`"
    return "blindalign.Coordinator" if coordinated else "blindalign.Host"
