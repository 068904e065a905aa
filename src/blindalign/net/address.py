"""Network addresses: reading HOST:PORT, and opening the port that the centre listens on."""

import errno
import ipaddress
import os
import re
import socket
from contextlib import suppress
from dataclasses import dataclass, replace

from blindalign.errors import InputError, spell
from blindalign.net.limits import printable

_ADDRESS = re.compile(r"(?:\[(?P<v6>[0-9a-f:.]+)\]|(?P<name>[^\s:/@\[\]]+)):(?P<port>[0-9]{1,5})")
_HOST_NAME = re.compile(r"[a-z0-9_][a-z0-9_.-]{0,252}")
_BACKLOG = 1024


@dataclass(frozen=True)
class Address:
    """A host's name or number, in lower-case ASCII, and a port."""

    host: str
    port: int

    @classmethod
    def parse(cls, text: str, option: str = "address") -> "Address":
        """`option` is the keyword to name if the text is refused."""
        if (match := _ADDRESS.fullmatch(text.strip().lower())) and int(match["port"]) < 2**16:
            try:
                if match["v6"]:
                    return cls(str(ipaddress.IPv6Address(match["v6"])), int(match["port"]))
                if _HOST_NAME.fullmatch(host := match["name"].encode("idna").decode()):
                    return cls(host, int(match["port"]))
            except ValueError:
                pass
        raise InputError(
            f"{spell(option, printable(text))} is not HOST:PORT.", "Write it like psi.example:7443 or [::1]:7443."
        )

    @classmethod
    def of_peer(cls, name: tuple[str, int]) -> "Address":
        """The other end of a socket. A dual-stack port shows an IPv4 caller in IPv6's notation."""
        return cls(name[0].removeprefix("::ffff:"), name[1])

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    def require_dialable(self) -> None:
        if self.host in ("0.0.0.0", "::"):
            raise InputError(
                f"Guests cannot dial {self}.", f"Give {spell('address')} the name or number that reaches this machine."
            )
        if not self.port:
            raise InputError(
                "Guests cannot dial port 0.", f"Give {spell('address')} the port that reaches this machine."
            )


def bind(address: str | None, listen: str | None) -> tuple[socket.socket, Address]:
    """The listening socket, and what guests dial. Port 0 asks the system for a free one."""
    local = None if listen is None else Address.parse(listen, "listen")
    public = Address.parse(address) if address is not None else local or Address("127.0.0.1", 0)
    if local is None and public.loopback:
        local = public
    port = (local or public).port
    try:
        if local is not None:
            family = socket.AF_INET6 if ":" in local.host else socket.AF_INET
            server = socket.create_server((local.host, port), family=family, backlog=_BACKLOG)
        else:
            both = socket.has_dualstack_ipv6()
            family = socket.AF_INET6 if both else socket.AF_INET
            server = socket.create_server(("", port), family=family, backlog=_BACKLOG, dualstack_ipv6=both)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        another = f"another in {spell('address' if listen is None else 'listen')}"
        busy = error.errno == errno.EADDRINUSE
        cure = f"{_how_to_free(port)} Or give {another}." if busy else f"Give {another}."
        raise InputError(f"Cannot listen on {local or f'port {port}'}: {cause}.", cure) from None
    public = replace(public, port=public.port or server.getsockname()[1])
    try:
        public.require_dialable()
    except InputError:
        server.close()
        raise
    server.setblocking(False)
    return server, public


def _how_to_free(port: int) -> str:
    import psutil

    # Some systems do not say which process holds a port.
    with suppress(psutil.Error):
        for entry in psutil.net_connections("tcp"):
            if entry.status == psutil.CONN_LISTEN and entry.laddr and entry.laddr.port == port and entry.pid:
                if entry.pid == os.getpid():
                    return (
                        "This program already listens there, probably with an earlier Host or Coordinator. "
                        "Use that one, call its close(), or restart the notebook's kernel."
                    )
                return f"Stop process {entry.pid} ({printable(psutil.Process(entry.pid).name())}), which listens there."
    return f"Stop the program that listens there, which `lsof -i :{port}` or `netstat -ano` names."
