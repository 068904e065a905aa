"""One attempt to reach the host of an invite, directly or through the proxy that the environment names."""

import ipaddress
import os
import socket
import ssl
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import InvalidHandshake, InvalidProxy, InvalidProxyStatus, InvalidStatus

from blindalign.errors import Error, InputError, PeerError
from blindalign.net.address import Address
from blindalign.net.invites.identity import client_context, pin_of
from blindalign.net.invites.invite import Invite
from blindalign.net.limits import LARGEST_CENTRE_NOTICE, WIRE_VERSION, releases_differ
from blindalign.net.transport.link import NO_LOG, RELEASE_HEADER, WIRE_HEADER
from blindalign.version import __version__

_ATTEMPT_SECONDS = 20
_REFUSALS: dict[int, tuple[str, str]] = {
    HTTPStatus.FORBIDDEN: (
        "does not accept this invite: it was revoked, or this run is for other guests.",
        "Ask for a new one.",
    ),
    HTTPStatus.GONE: ("has stopped this run.", "Its operator can see why."),
}


class Unreachable(Exception):
    """The attempt failed in a way that time may cure."""


class NotListening(Unreachable):
    """The machine answered that nothing listens on the port."""


class SeatTaken(PeerError):
    """The centre has a live connection from somebody with this invite."""


class _ConnectHere(connect):
    def process_redirect(self, exc: Exception) -> Exception:
        """A guest dials the invite's address and no other."""
        return exc


async def dial(invite: Invite, centre: str) -> ClientConnection:
    """An open WebSocket to the holder of the pinned certificate. Raises Unreachable or a blindalign Error."""

    class Pinned(ClientConnection):
        async def handshake(self, *arguments: Any, **options: Any) -> None:
            certificate = self.transport.get_extra_info("ssl_object").getpeercert(binary_form=True)
            if pin_of(certificate or b"") != invite.pin:
                raise PeerError(
                    f"The server at {invite.address} has another certificate than the {centre} that made this invite, "
                    "so nothing was sent.",
                    "The invite may be from an earlier run: ask for a new one. "
                    "If a proxy inspects TLS, have this address exempted.",
                    party=centre,
                )
            await super().handshake(*arguments, **options)

    failure: Exception
    try:
        return await _ConnectHere(
            f"wss://{invite.address}/",
            ssl=client_context(),
            create_connection=Pinned,
            proxy=None if _goes_direct(Address.parse(invite.address)) else True,
            additional_headers={
                "Authorization": f"Bearer {invite.secret.hex()}",
                WIRE_HEADER: str(WIRE_VERSION),
                RELEASE_HEADER: __version__,
            },
            user_agent_header=None,
            compression=None,
            open_timeout=_ATTEMPT_SECONDS,
            ping_interval=None,
            max_size=LARGEST_CENTRE_NOTICE,
            logger=NO_LOG,
        )
    except Error:
        raise
    except Exception as error:
        failure = _explain(error, centre)
    # Raised out here so that the library's error, which may hold a proxy's password, is not its context.
    raise failure


def _goes_direct(address: Address) -> bool:
    """For loopback, and for the forms of NO_PROXY that websockets ignores: `*.example`, `10.0.0.0/8` and `::1`."""
    for entry in (os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")).lower().replace(",", " ").split():
        if entry.startswith("*") and (address.host.endswith(entry[1:]) or str(address).endswith(entry[1:])):
            return True
        with suppress(ValueError):
            if ipaddress.ip_address(address.host) in ipaddress.ip_network(entry.strip("[]"), strict=False):
                return True
        if entry == address.host:
            return True
    return address.loopback


def _explain(error: Exception, centre: str) -> Exception:
    match error:
        case InvalidStatus(response=response) if response.status_code == HTTPStatus.UPGRADE_REQUIRED:
            release, wire = (",".join(response.headers.get_all(name)) for name in (RELEASE_HEADER, WIRE_HEADER))
            return releases_differ(f"The {centre}", release, wire)
        case InvalidStatus(response=response) if response.status_code == HTTPStatus.CONFLICT:
            return SeatTaken(
                f"The {centre} has already admitted someone with this invite.",
                "Each guest needs its own. If that was not you, tell its operator at once.",
                party=centre,
            )
        case InvalidStatus(response=response):
            cause, cure = _REFUSALS.get(response.status_code, ("refused the connection.", ""))
            return PeerError(f"The {centre} {cause}", cure, party=centre)
        case InvalidProxyStatus(response=response) if response.status_code < HTTPStatus.INTERNAL_SERVER_ERROR:
            return PeerError(
                f"The proxy refused to connect to the {centre} (HTTP {response.status_code}).",
                "Check the user and password in HTTPS_PROXY, "
                "and that the proxy allows CONNECT to this address and port.",
            )
        case InvalidProxyStatus(response=response):
            return Unreachable(f"the proxy answered HTTP {response.status_code}")
        case InvalidProxy() | ImportError() | ValueError() if not isinstance(error, OSError):
            return InputError(
                "The proxy setting cannot be used.", "Set HTTPS_PROXY like http://USER:PASSWORD@HOST:PORT."
            )
        case ssl.SSLError():
            return Unreachable("what answers there does not speak TLS 1.3")
        case socket.gaierror():
            return Unreachable("no such name is known")
        case ConnectionRefusedError():
            return NotListening("connection refused")
        case OSError(errno=int(number)):
            return Unreachable(os.strerror(number).lower())
        case TimeoutError():
            return Unreachable("no answer")
        case InvalidHandshake():
            return Unreachable("no valid answer")
    return Unreachable("the connection failed")
