"""The stated limits of a run, and the rules for text that another party chose."""

from collections.abc import Sequence

from blindalign.errors import InputError, PeerError, interface, spell
from blindalign.version import __version__

# Raised whenever a change to any message, here or in a protocol, would confuse an earlier release.
WIRE_VERSION = 2

MOST_PARTIES = 64
MOST_KEYS = 2**32
MOST_PASSES = 256
LONGEST_NAME = 64
LARGEST_MESSAGE = 2**36
LARGEST_FRAME = 2**19
LARGEST_GUEST_NOTICE = 2**16
# The centre passes on what every guest stated.
LARGEST_CENTRE_NOTICE = MOST_PARTIES * (LARGEST_GUEST_NOTICE + 1024)

_NOT_IN_FILE_NAMES = frozenset('/\\:*?"<>|')


def is_name(name: str) -> bool:
    """Whether a party's name is safe on a terminal and as the name of a file."""
    return (
        0 < len(name.encode(errors="replace")) <= LONGEST_NAME
        and name.isprintable()
        and name == name.strip()
        and name[0] not in ".-"
        and _NOT_IN_FILE_NAMES.isdisjoint(name)
    )


def check_names(centre: str, guests: Sequence[str], coordinator: bool) -> None:
    """Refuse too few or too many guests, and names that are unsafe or alike."""
    name_each = f"Name each with {spell('guest' if interface() == 'command' else 'guests')}."
    if coordinator and len(guests) < 2:
        raise InputError("A coordinator needs two or more guests.", name_each)
    if not guests:
        raise InputError("A host needs a guest.", name_each)
    if len(guests) >= MOST_PARTIES:
        raise InputError(f"A run has at most {MOST_PARTIES} parties.", f"Give at most {MOST_PARTIES - 1} guests.")
    # Without case, since two invite files that differ only in case are one file on some systems.
    taken = set()
    for name in (centre, *guests):
        if not is_name(name):
            raise InputError(
                f"'{printable(name)}' cannot name a party.",
                f"Use up to {LONGEST_NAME} bytes of letters, digits, '-', '_' and '.', with a letter or digit first.",
            )
        if name.casefold() in taken:
            raise InputError(f"Two parties would be named '{name}'.", "Give each guest a name of its own.")
        taken.add(name.casefold())


def releases_differ(peer: str, release: str, wire: str) -> PeerError:
    """The error for a peer whose wire version is not this one."""
    return PeerError(
        f"{peer} runs blindalign {printable(release, 32)} (wire version {printable(wire, 8)}), which cannot talk to "
        f"{__version__} (wire version {WIRE_VERSION}) here.",
        "Install the same release at every party.",
    )


def printable(text: str, longest: int = 200) -> str:
    """Another party's text, cut short and without anything that a terminal would obey."""
    shown = "".join(letter if letter.isprintable() else "?" for letter in text[:longest])
    return shown + "..." if len(text) > longest else shown
