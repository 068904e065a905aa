"""The ways into a run, for every job: alone, as a guest that dials, or as the centre that listens."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any, ClassVar, Self

from blindalign.errors import InputError, spell
from blindalign.forks import refuse_unsafe_fork
from blindalign.options import NetworkOptions
from blindalign.options.declaring import Checked, check_options, options_of
from blindalign.options.network import ListeningKeywords, NetworkKeywords
from blindalign.party.participant import Participant, Worker
from blindalign.progress import Progress
from blindalign.reports.files import Recording

if TYPE_CHECKING:
    from blindalign.net.lobby.host import Listener

Given = Mapping[str, Any]


@contextmanager
def alone(call: Callable[..., Any], given: Given, progress: Progress | None, *inputs: object) -> Iterator[Worker]:
    """The Worker for a public `call` that meets nobody. No report may replace one of the `inputs`."""
    refuse_unsafe_fork()
    progress = progress or Progress()
    with (
        Recording(given, progress, inputs) as recording,
        Worker(check_options(call, given), progress, recording) as worker,
    ):
        yield worker


@contextmanager
def visiting(
    call: Callable[..., Any], invite: str, given: Given, progress: Progress | None, *inputs: object
) -> Iterator[Participant]:
    """The Participant for a public `call` that takes part as a guest. No report may replace one of the `inputs`."""
    from blindalign.net.invites.invite import Invite
    from blindalign.net.lobby.guest import Dialer

    refuse_unsafe_fork()
    progress = progress or Progress()
    with Recording(given, progress, inputs) as recording:
        checked = check_options(call, given)
        if not isinstance(invite, str):
            raise InputError("The invite must be the text that the host or coordinator sent, which starts with ba1-.")
        with (
            Dialer(Invite.parse(invite), NetworkOptions.of(checked), progress) as dialer,
            Participant(dialer, checked, progress, recording) as party,
        ):
            yield party


def listen(checked: Checked, progress: Progress, *, coordinator: bool) -> "Listener":
    """Open the centre's port. A host that names no guest has one."""
    from blindalign.net.lobby.host import Listener

    standing = checked.get("standing")
    return Listener(
        list(checked.get("guest") or ([] if standing or coordinator else ["guest"])),
        NetworkOptions.of(checked),
        progress,
        address=checked.get("address"),
        listen=checked.get("listen"),
        standing=standing,
        name=checked.get("name", "coordinator" if coordinator else "host"),
        coordinator=coordinator,
    )


class Centre:
    """The base of every host and coordinator. It listens from the moment it is made, and serves one run.

    After an interrupt, or a mistake that is found before the guests are let in, the same invites serve another try.

    A subclass declares its keywords on `__init__`, and writes each job as a method around `_serving`.
    """

    #: Whether it takes part without a table.
    _coordinator: ClassVar[bool] = False

    def __init__(self, guests: Any, address: str | None, progress: Progress | None, options: Given) -> None:
        refuse_unsafe_fork()
        given = {"guest": guests, "address": address, **options}
        self._progress = progress or Progress()
        self._ended = self._succeeded = False
        with ExitStack() as stack:
            self._options = check_options(type(self).__init__, given)
            self._listener = listen(self._options, self._progress, coordinator=self._coordinator)
            stack.callback(self.close)
            if "invite_dir" in self._options:
                self._listener.write_invites(self._options["invite_dir"])
            stack.pop_all()

    @property
    def invites(self) -> dict[str, str]:
        """Each guest's invite. It is a secret: send it to that guest alone."""
        return dict(self._listener.invites)

    @property
    def address(self) -> str:
        """What guests dial."""
        return self._listener.address

    @property
    def loopback(self) -> bool:
        """Whether only this machine can reach the address."""
        return self._listener.loopback

    def close(self) -> None:
        """Free the port. Unless a run has succeeded, the invites' files go too, since nobody will answer them."""
        self._ended = True
        self._listener.close()
        if "invite_dir" in self._options and "standing" not in self._options and not self._succeeded:
            self._withdraw_invites()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} at {self.address} for {', '.join(self.invites)}>"

    @contextmanager
    def _serving(self, call: Callable[..., Any], given: Given, *inputs: object) -> Iterator[Participant]:
        """The Participant for the method `call`. No report may replace one of the `inputs`."""
        kind = type(self).__name__
        if self._ended:
            raise InputError(f"A {kind} serves one run, and this one has ended.", f"Make a new {kind}.")
        early = {"address", *options_of(ListeningKeywords), *options_of(NetworkKeywords)}
        if late := sorted(given.keys() & early):
            raise InputError(f"Pass {spell(late[0])} to {kind}(...), which opens the port.")
        given = {name: value for name, value in given.items() if value is not None}
        with Recording({**self._options, **given}, self._progress, inputs) as recording:
            party = Participant(self._listener, self._options | check_options(call, given), self._progress, recording)
            try:
                with party:
                    yield party
                self._succeeded = True
            except KeyboardInterrupt:
                if party.has_arrived and not self._ended:
                    self._listener, party.has_arrived = self._listener.renewed(), False
                raise
            finally:
                if party.has_arrived:
                    self.close()

    def _withdraw_invites(self) -> None:
        from blindalign.net.invites.invite import invite_path

        for guest, code in self.invites.items():
            path = invite_path(self._options["invite_dir"], guest)
            with suppress(OSError):
                # A later run may have put its own invite there.
                if path.read_bytes().strip() == code.encode():
                    path.unlink()
