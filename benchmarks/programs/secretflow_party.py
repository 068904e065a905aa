"""One SecretFlow party, run by the Python of SecretFlow's own environment. Its one argument is its settings as JSON."""

import contextlib
import json
import os
import socket
import struct
import sys
import time
from pathlib import Path

from spu import psi
from spu.libspu import link

TCPI_BYTES_RECEIVED = 128  # The field's offset in Linux's struct tcp_info.


def bytes_received() -> int:
    """The payload that this process's open connections took in. SecretFlow's report has no such figure."""
    total = 0
    for descriptor in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError), socket.fromfd(int(descriptor), socket.AF_INET, socket.SOCK_STREAM) as end:
            info = end.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, TCPI_BYTES_RECEIVED + 8)
            total += struct.unpack_from("Q", info, TCPI_BYTES_RECEIVED)[0]
    return total


def protocol(name: str) -> psi.PsiProtocolConfig:
    if name.startswith("CURVE_"):
        curve = psi.EcdhParams(psi.parse_curve_type(name))
        return psi.PsiProtocolConfig(psi.PsiProtocol.PROTOCOL_ECDH, broadcast_result=True, ecdh_params=curve)
    return psi.PsiProtocolConfig(psi.parse_protocol(f"PROTOCOL_{name}"), broadcast_result=True)


def main() -> None:
    settings = json.loads(sys.argv[1])
    description = link.Desc()
    for rank, address in enumerate(settings["addresses"]):
        description.add_party(f"p{rank}", address)
    description.connect_retry_interval_ms, description.connect_retry_times = 100, 600
    description.recv_timeout_ms = description.http_timeout_ms = int(settings["limit"] * 1000)

    before = time.monotonic()
    context = link.create_brpc(description, settings["rank"])
    # KKRT_NPC greets every party again, and hangs if that overtakes the first greeting. This wait is subtracted too.
    context.barrier()
    connecting = time.monotonic() - before

    csv = psi.SourceType.SOURCE_TYPE_FILE_CSV
    source = psi.InputParams(csv, settings["table"], settings["keys"], keys_unique=True)
    config = psi.PsiExecuteConfig(protocol(settings["protocol"]), source, psi.OutputParams(csv, settings["out"]))
    psi.psi_execute(config, context)
    Path(settings["report"]).write_text(json.dumps({"connecting": connecting, "bytes_received": bytes_received()}))
    context.stop_link()


if __name__ == "__main__":
    main()
