"""Reads HTTPS_PROXY and NO_PROXY as the CLI does. urllib's reading differs, and knows no networks."""

import base64
import http.client
import ipaddress
import re
import socket
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote_to_bytes, urlsplit

from ._address import Address, as_ip, is_loopback
from .errors import InvalidError

_HOST_AND_PORT = re.compile(r"(?:\[(.+)]|([^:]+)):(\d+)")


@dataclass(frozen=True)
class Proxy:
    """An HTTP proxy. It is asked only for tunnels, so it sees no token."""

    address: Address
    headers: dict[str, str] = field(repr=False)

    def tunnel(self, to: Address, timeout: float) -> socket.socket:
        connection = http.client.HTTPConnection(self.address.host, self.address.port, timeout)
        connection.set_tunnel(to.url_host(), to.port, dict(self.headers))
        try:
            connection.connect()
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            raise OSError(getattr(error, "strerror", None) or error) from None
        return connection.sock


def find(server: Address, environment: Mapping[str, str]) -> Proxy | None:
    def variable(name: str) -> str:
        return (environment.get(name) or environment.get(name.lower(), "")).strip()

    text = variable("HTTPS_PROXY")
    if not text or is_loopback(server.host):
        return None
    if any(_spares(entry.strip(), server) for entry in variable("NO_PROXY").lower().split(",")):
        return None
    return _parse(text)


def _spares(entry: str, server: Address) -> bool:
    if entry == "*":
        return True
    if parts := _HOST_AND_PORT.fullmatch(entry):
        if parts[3] != str(server.port):
            return False
        entry = parts[1] or parts[2]
    if ip := as_ip(server.host):
        try:
            return ip in ipaddress.ip_network(entry, strict=False)
        except ValueError:
            return False
    if entry.startswith((".", "*.")):
        return server.host.endswith(entry.removeprefix("*"))
    return bool(entry) and f".{server.host}".endswith(f".{entry}")


def _parse(text: str) -> Proxy:
    # The text is not repeated, as it may hold a password.
    unusable = InvalidError(
        "HTTPS_PROXY is not a proxy that Berth can use; write http://HOST:PORT or http://USER:PASSWORD@HOST:PORT,"
        " with signs in the password percent-encoded, or name the server in NO_PROXY"
    )
    try:
        url = urlsplit(text if "://" in text else f"http://{text}")
        port = url.port
    except ValueError:
        raise unusable from None
    if url.scheme != "http" or not url.hostname or url.path not in ("", "/") or url.query or url.fragment:
        raise unusable
    headers = {}
    if url.username is not None:
        credentials = unquote_to_bytes(f"{url.username}:{url.password or ''}")
        headers["Proxy-Authorization"] = f"Basic {base64.b64encode(credentials).decode()}"
    return Proxy(Address(False, url.hostname, port or 80, ""), headers)
