"""Reads a server's address as the CLI does."""

import ipaddress
from dataclasses import dataclass
from urllib.parse import urlsplit

from .errors import InvalidError

DEFAULT_PORT = 7420


@dataclass(frozen=True)
class Address:
    tls: bool
    host: str
    port: int
    path: str

    def __str__(self) -> str:
        return f"{'https' if self.tls else 'http'}://{self.url_host()}:{self.port}{self.path}"

    def url_host(self) -> str:
        return f"[{self.host}]" if ":" in self.host else self.host

    def place(self) -> tuple[str, int]:
        """The same for every spelling of one server."""
        return "localhost" if is_loopback(self.host) else self.host, self.port


def parse_all(text: str, source: str) -> list[Address]:
    try:
        return [_parse(one.strip()) for one in text.split(",")]
    except ValueError as error:
        raise InvalidError(f"the address from {source}: {error}") from None


def is_loopback(host: str) -> bool:
    ip = as_ip(host)
    return ip.is_loopback if ip else host == "localhost"


def as_ip(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _parse(text: str) -> Address:
    bare = "://" not in text
    unreadable = ValueError(f"{text!r} is not a server's address; write HOST:PORT or https://HOST:PORT")
    try:
        url = urlsplit(f"//[{text}]" if ":" in text and as_ip(text) else f"//{text}" if bare else text)
        port = url.port
    except ValueError:
        raise unreadable from None
    if not url.netloc or port == 0 or url.query or url.fragment or "@" in url.netloc or " " in text:
        raise unreadable
    if not bare and url.scheme not in ("http", "https"):
        raise unreadable
    host = url.hostname or "127.0.0.1"
    if (ip := as_ip(host)) and ip.is_unspecified:
        # People paste the address that the server listens on; to dial it means this host.
        host, port = "127.0.0.1", port or DEFAULT_PORT
    if url.scheme == "http" and not is_loopback(host):
        raise ValueError(f"{text} would send the token in clear across the network; write https://{url.netloc}")
    tls = not is_loopback(host) if bare else url.scheme == "https"
    return Address(tls, host, port or (DEFAULT_PORT if bare else 443 if tls else 80), url.path.rstrip("/"))
