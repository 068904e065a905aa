"""The options for reaching the other parties."""

from collections.abc import Callable, Sequence
from typing import Annotated, TypedDict

from blindalign.options import checks
from blindalign.options.checks import Several
from blindalign.options.declaring import Option, Options
from blindalign.options.tables import Place

#: Gets the roster, as each party's name and number of keys, and the fingerprint. Returns whether to go on.
Confirm = Callable[[Sequence[tuple[str, int | None]], str], object]
Address = Annotated[str | None, Option("Network", checks.text, "HOST:PORT", "What guests dial.")]
Guests = Annotated[str | Sequence[str] | None, Option("Network", Several(checks.text), "NAME", "A guest to admit.", ())]


class WaitingKeywords(TypedDict, total=False):
    confirm: Annotated[
        Confirm | None,
        Option("Network", checks.decider, None, "Pause at the roster and the fingerprint until you agree."),
    ]
    wait: Annotated[
        float | None,
        Option("Network", checks.seconds, "SECONDS", "How long the others may take to arrive, or to progress.", 3600),
    ]
    timeout: Annotated[
        float | None, Option("Network", checks.seconds, "SECONDS", "How long to wait for a silent peer.", 60)
    ]


class NetworkKeywords(WaitingKeywords, total=False):
    max_peer_keys: Annotated[
        int | None,
        Option("Network", checks.whole(0, 10**15), "N", "Stop if another party declares more keys than this."),
    ]


class ListeningKeywords(TypedDict, total=False):
    guest: Guests
    listen: Annotated[
        str | None, Option("Network", checks.text, "HOST:PORT", "Where to bind, when a forwarder sits in between.")
    ]
    invite_dir: Annotated[Place | None, Option("Network", checks.path, "DIR", "Write DIR/NAME.invite for each guest.")]
    standing: Annotated[
        Place | None, Option("Network", checks.path, "DIR", "Serve the standing invites that `blindalign invite` made.")
    ]
    name: Annotated[str | None, Option("Network", checks.text, "NAME", "This party's name in the roster.")]


class NetworkOptions(Options, keywords=NetworkKeywords):
    """How patient this party is with the others, and what it accepts of them."""
