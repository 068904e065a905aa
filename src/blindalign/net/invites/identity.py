"""The host's key and certificate, and TLS 1.3 on both sides. No authority vouches: the invite pins the certificate."""

import datetime
import hashlib
import os
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Identity:
    """Both in PEM."""

    certificate: str
    key: str = field(repr=False)

    @classmethod
    def fresh(cls) -> "Identity":
        from cryptography import x509
        from cryptography.hazmat.primitives import hashes
        from cryptography.hazmat.primitives.asymmetric import ec
        from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

        key = ec.generate_private_key(ec.SECP256R1())
        # Anyone who connects sees the certificate, so it names neither the program nor a party.
        name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, os.urandom(8).hex())])
        certificate = x509.CertificateBuilder(
            issuer_name=name,
            subject_name=name,
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=datetime.datetime(2000, 1, 1),
            not_valid_after=datetime.datetime(9999, 12, 31),
        ).sign(key, hashes.SHA256())
        return cls(
            certificate.public_bytes(Encoding.PEM).decode(),
            key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode(),
        )

    @property
    def pin(self) -> bytes:
        return pin_of(ssl.PEM_cert_to_DER_cert(self.certificate))

    def server_context(self) -> ssl.SSLContext:
        from cryptography.hazmat.primitives import serialization

        # `ssl` reads keys only from a path. What it reads there is useless without this one-time password.
        password = os.urandom(32).hex().encode()
        locked = serialization.load_pem_private_key(self.key.encode(), None).private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.BestAvailableEncryption(password),
        )
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = ssl.TLSVersion.TLSv1_3
        context.num_tickets = 0
        with _passing_file() as path:
            with open(path, "wb") as file:
                file.write(locked + self.certificate.encode())
            context.load_cert_chain(path, password=password)
        return context


def pin_of(certificate: bytes) -> bytes:
    """What an invite holds of a certificate, given in DER."""
    return hashlib.sha256(certificate).digest()


def client_context() -> ssl.SSLContext:
    """Accepts any certificate: the caller compares the pin before it sends anything."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context


@contextmanager
def _passing_file() -> Iterator[str]:
    """A path that lasts for the block, and on Linux never touches a disk."""
    if hasattr(os, "memfd_create"):
        with open(os.memfd_create("identity"), "rb") as file:
            yield f"/proc/self/fd/{file.fileno()}"
    else:
        with tempfile.TemporaryDirectory() as folder:
            yield os.path.join(folder, "identity")
