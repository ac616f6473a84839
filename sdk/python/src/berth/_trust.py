"""Decides which certificates a server may show, before it is sent anything."""

import base64
import hashlib
import socket
import ssl
import sys

from ._address import Address
from ._proxy import Proxy
from .errors import InvalidError

# OpenSSL's code for the chain of a rotation, under a root that was fetched before it. A fresh look mends that.
PATH_TOO_LONG = 25


def context(
    address: Address, proxy: Proxy | None, authority: str | None, ca_file: str, timeout: float
) -> ssl.SSLContext:
    """Trusts only the authority that the token names, if the server's chain has it.

    The ssl module has no hook into verification. So a first handshake, which
    carries no data, fetches the chain, and OpenSSL verifies every later one.
    """
    for certificate in _chain(address, proxy, timeout)[1:] if authority else ():
        if _digest(certificate) == authority:
            pinned = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            # The cluster's authority signs only its servers, and any of them will do.
            pinned.check_hostname = False
            # While an authority is being replaced, the new one's certificate is signed by the old.
            pinned.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
            pinned.load_verify_locations(cadata=certificate)
            return pinned
    try:
        return ssl.create_default_context(cafile=ca_file or None)
    except OSError as error:
        raise InvalidError(f"cannot read the certificate authority {ca_file}: {error}; give a PEM file") from None


def _chain(address: Address, proxy: Proxy | None, timeout: float) -> list[bytes]:
    looking = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    looking.check_hostname, looking.verify_mode = False, ssl.CERT_NONE
    direct = address.host, address.port
    with (
        proxy.tunnel(address, timeout) if proxy else socket.create_connection(direct, timeout) as plain,
        looking.wrap_socket(plain, server_hostname=address.host) as secure,
    ):
        if sys.version_info >= (3, 13):
            return secure.get_unverified_chain()
        # The same method, there since 3.10, before it was made public.
        chain = secure._sslobj.get_unverified_chain()  # type: ignore[attr-defined]
        return [ssl.PEM_cert_to_DER_cert(certificate.public_bytes()) for certificate in chain or ()]


def _digest(certificate: bytes) -> str | None:
    # These are slow to import, and a client on loopback never needs them.
    from cryptography import x509
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

    try:
        key = x509.load_der_x509_certificate(certificate).public_key()
    except (ValueError, UnsupportedAlgorithm, x509.InvalidVersion):
        return None
    info = key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    return base64.b32encode(hashlib.sha256(info).digest()).decode().rstrip("=").lower()
