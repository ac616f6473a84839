"""Single attempts at a call, over the pooled connections to one server."""

import json
import os
import socket
import ssl
import struct
import threading
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

import urllib3
from urllib3 import exceptions

from . import _proxy, _trust, errors
from ._address import Address, is_loopback
from ._discover import Settings
from ._encode import Message

_CONNECT_TIMEOUT = 5
_FRAME = struct.Struct(">BI")
_LAST_FRAME = 2

_Body = bytes | Iterable[bytes]

_REFUSALS: dict[str, type[errors.BerthError]] = {
    "invalid_argument": errors.InvalidError,
    "failed_precondition": errors.ConflictError,
    "unauthenticated": errors.BadTokenError,
    "permission_denied": errors.DeniedError,
    "not_found": errors.NotFoundError,
    "resource_exhausted": errors.LimitError,
    "deadline_exceeded": errors.TimedOutError,
}


class AttemptError(Exception):
    """A failure that another attempt may mend."""


class NoConnectionError(AttemptError):
    """Nothing was sent."""


class SilenceError(AttemptError):
    """The request was sent, and the time ran out."""


class UnavailableError(AttemptError):
    """A server answered that it cannot serve just now."""


class _LoopbackConnection(urllib3.connection.HTTPConnection):
    def connect(self) -> None:
        super().connect()
        # A resolver is free to send "localhost" elsewhere.
        if self.sock and not is_loopback(self.sock.getpeername()[0]):
            self.close()
            raise errors.UntrustedError(f"{self.host} is not this machine, so the token was not sent in clear")


class _LoopbackPool(urllib3.HTTPConnectionPool):
    ConnectionCls = _LoopbackConnection


class Server:
    def __init__(self, address: Address, settings: Settings) -> None:
        self.address = address
        self._settings = settings
        self._authority = settings.authority()
        self._proxy = _proxy.find(address, os.environ)
        self._pool: urllib3.HTTPConnectionPool | None = None
        self._lock = threading.Lock()
        self._pid = os.getpid()

    def call(self, method: str, request: Message, timeout: float) -> Message:
        with self._post(method, "application/json", _serialize(request), timeout) as response:
            return _parse(response.data)

    def stream(self, method: str, request: Message, timeout: float) -> Generator[Message, None, None]:
        """The time-out is for each message."""
        return self._exchange(method, _frame(request), timeout)

    def send(self, method: str, requests: Iterable[Message], timeout: float) -> Message:
        """Makes a call whose request is a stream."""
        (reply,) = self._exchange(method, map(_frame, requests), timeout)
        return reply

    def open_http2(self, method: str, timeout: float) -> tuple[socket.socket, list[tuple[str, str]]]:
        """Gives a connection of its own for a stream that goes both ways, and the headers to open that with."""
        to, proxy = self.address, self._proxy
        connection = proxy.tunnel(to, timeout) if proxy else socket.create_connection((to.host, to.port), timeout)
        with connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if to.tls:
                context = _trust.context(to, proxy, self._authority, self._settings.ca_file, timeout)
                context.set_alpn_protocols(["h2"])
                trusted: socket.socket = context.wrap_socket(connection, server_hostname=to.host)
            elif is_loopback(connection.getpeername()[0]):
                trusted = connection.dup()
            else:
                raise errors.UntrustedError(f"{to.host} is not this machine, so the token was not sent in clear")
        return trusted, [
            (":method", "POST"),
            (":scheme", "https" if to.tls else "http"),
            (":authority", f"{to.url_host()}:{to.port}"),
            (":path", f"{to.path}/berth.v1.BerthService/{method}"),
            ("authorization", f"Bearer {self._settings.token}"),
            ("content-type", "application/connect+json"),
        ]

    def _exchange(self, method: str, body: _Body, timeout: float) -> Generator[Message, None, None]:
        with self._post(method, "application/connect+json", body, timeout) as response:
            while len(head := response.read(_FRAME.size)) == _FRAME.size:
                flags, length = _FRAME.unpack(head)
                message = _parse(response.read(length))
                if flags & _LAST_FRAME:
                    response.drain_conn()
                    if "error" in message:
                        raise self._refusal(message["error"])
                    return
                yield message
            raise AttemptError("the stream broke off")

    def close(self) -> None:
        """Calls in progress keep their pool, which closes its connections once it is let go."""
        self._pool = None

    @contextmanager
    def _post(self, method: str, kind: str, body: _Body, timeout: float) -> Iterator[urllib3.BaseHTTPResponse]:
        try:
            response = self._connections(timeout).urlopen(
                "POST",
                f"{self.address.path}/berth.v1.BerthService/{method}",
                body,
                {"Authorization": f"Bearer {self._settings.token}", "Content-Type": kind},
                timeout=urllib3.Timeout(total=timeout, connect=_CONNECT_TIMEOUT),
                retries=False,
                redirect=False,
                preload_content=False,
            )
            try:
                if response.status != 200:
                    raise self._refusal(_parse(response.data))
                yield response
            finally:
                # A reply read to its end has given its connection back; any other loses it.
                response.close()
                response.release_conn()
        except exceptions.HTTPError as error:
            raise self._classify(error) from None

    def _connections(self, timeout: float) -> urllib3.HTTPConnectionPool:
        if self._pid != os.getpid():
            # After a fork, parent and child would read each other's replies.
            self._pid, self._pool, self._lock = os.getpid(), None, threading.Lock()
        pool = self._pool or self._new_pool(min(timeout, _CONNECT_TIMEOUT))
        with self._lock:
            self._pool = pool = self._pool or pool
        return pool

    def _new_pool(self, timeout: float) -> urllib3.HTTPConnectionPool:
        to, proxy = self.address, self._proxy
        if not to.tls:
            return _LoopbackPool(to.host, to.port, maxsize=64)
        try:
            context = _trust.context(to, proxy, self._authority, self._settings.ca_file, timeout)
        except OSError as error:
            raise self._no_connection(error.strerror or error) from None
        names: Literal[False] | None = None if context.check_hostname else False
        tls: dict[str, Any] = {"maxsize": 64, "ssl_context": context, "assert_hostname": names}
        if not proxy:
            return urllib3.HTTPSConnectionPool(to.host, to.port, **tls)
        tunnels = urllib3.ProxyManager(str(proxy.address), proxy_headers=proxy.headers, **tls)
        return tunnels.connection_from_host(to.url_host(), to.port, "https")

    def _no_connection(self, cause: object) -> NoConnectionError:
        if self._proxy:
            return NoConnectionError(f"through the proxy {self._proxy.address} (from HTTPS_PROXY): {cause}")
        return NoConnectionError(cause)

    def _classify(self, error: exceptions.HTTPError) -> Exception:
        if isinstance(error, exceptions.ReadTimeoutError):
            return SilenceError("it does not answer")
        if isinstance(error, exceptions.ConnectTimeoutError):  # urllib3 counts a refusal as one too
            return self._no_connection(getattr(error.__cause__, "strerror", None) or "timed out")
        if isinstance(error, exceptions.ProxyError):
            return self._no_connection(error.original_error)
        if isinstance(cause := error.args[0], ssl.SSLCertVerificationError):
            self.close()  # so that the next call looks at the chain afresh
            if cause.verify_code == _trust.PATH_TOO_LONG:
                return self._no_connection(cause.verify_message)
            return errors.UntrustedError(
                f"the certificate of {self.address} is not trusted, so the token was not sent: {cause.verify_message};"
                " check that the token is that cluster's, ask for a new one if its authority has been replaced,"
                " or name the server's authority in BERTH_CA_FILE"
            )
        return AttemptError(error.args[-1])

    def _refusal(self, error: Message) -> Exception:
        code, message = error.get("code"), error.get("message", "")
        if not isinstance(code, str):
            return AttemptError("its reply is not Berth's")
        if code in ("unavailable", "canceled"):
            return UnavailableError(message)
        if code == "unauthenticated":
            message += f" (the token is from {self._settings.token_from})"
        if code in _REFUSALS:
            return _REFUSALS[code](message)
        return errors.BerthError(f"the server at {self.address} failed: {message}")


def _frame(request: Message) -> bytes:
    body = _serialize(request)
    return _FRAME.pack(0, len(body)) + body


def _serialize(request: Message) -> bytes:
    try:
        return json.dumps(request, ensure_ascii=False, allow_nan=False).encode()
    except (TypeError, ValueError) as error:
        raise errors.InvalidError(f"the request cannot be sent as JSON: {error}; give text and numbers") from None


def _parse(data: bytes) -> Message:
    try:
        message: Any = json.loads(data)
    except ValueError:
        message = None
    if not isinstance(message, dict):
        raise AttemptError("its reply is not Berth's")
    return message
