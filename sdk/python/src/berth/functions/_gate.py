"""The first code that a worker runs, and both sides of its handshake.

This file is sent as text in the job's environment, and needs only the standard library. So a node
needs nothing but Python: the program sends the rest over its first connection, if the node lacks it.

The key is a certificate with its private key, made by the program. Over TCP both sides prove it by
TLS. On a Unix socket, which can pass shared memory, each answers the other's challenge. The answers
cover the network namespace, where only one process can hold the socket's name, so they cannot be relayed.
"""

from __future__ import annotations

import hmac
import marshal
import os
import queue
import socket
import sys
import threading
import time
from collections.abc import Callable

TYPE_CHECKING = False
if TYPE_CHECKING:
    import ssl
    from typing import IO, Any

PROTOCOL = 1
RESUMABLE = b"R"
UNCLAIMED = 75
"""The exit status of a worker that its program did not dial in time."""

CLAIM_WITHIN = 12
_PATIENCE = 10
_MOST_STRANGERS = 64

_kept: list[IO[bytes]] = []


class Key:
    def __init__(self, pem: str) -> None:
        self.pem = pem
        self._contexts: dict[bool, ssl.SSLContext] = {}

    def socket_name(self, job: str) -> str:
        return "\0berth-" + self.sign(b"socket" + job.encode()).hex()[:32]

    def sign(self, text: bytes) -> bytes:
        return hmac.digest(self.pem.encode(), text, "sha256")

    def context(self, accepting: bool) -> ssl.SSLContext:
        import ssl

        if accepting not in self._contexts:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if accepting else ssl.PROTOCOL_TLS_CLIENT)
            context.check_hostname = False
            context.verify_mode = ssl.CERT_REQUIRED
            context.minimum_version = ssl.TLSVersion.TLSv1_3
            context.load_verify_locations(cadata=self.pem.partition("-----BEGIN PRIVATE")[0])
            # OpenSSL takes a key only by its path.
            with _private_file() as file:
                file.write(self.pem.encode())
                file.flush()
                context.load_cert_chain(_path(file))
            if accepting:
                context.num_tickets = 0
            self._contexts[accepting] = context
        return self._contexts[accepting]


class Channel:
    """A connection whose other end has the key. The constructor raises OSError for any other."""

    def __init__(self, connection: socket.socket, key: Key, accepting: bool, tls: bool) -> None:
        self.socket = connection
        self.tls = tls
        self.ends_in_order = True
        """Its end comes from the peer's kernel, and not from something in between."""
        self._heard = bytearray()
        connection.settimeout(_PATIENCE)
        if tls:
            self._shake_hands(key.context(accepting), accepting)
        else:
            self._challenge(key, accepting)

    def say(self, message: Any) -> None:
        body = marshal.dumps(message)
        frame = len(body).to_bytes(8, "little") + body
        self.socket.sendall(self.encrypt(frame) if self.tls else frame)

    def hear(self) -> Any:
        return marshal.loads(self._read(int.from_bytes(self._read(8), "little")))

    def encrypt(self, data: bytes) -> bytes:
        self._session.write(data)
        return self._outgoing.read()

    def decrypt(self, data: bytes | memoryview) -> bytes:
        self._incoming.write(data)
        parts = []
        try:
            # Each read takes one whole record, and OpenSSL does not read ahead.
            while self._incoming.pending and (part := self._session.read(1 << 14)):
                parts.append(part)
        except self._incomplete:
            pass
        return b"".join(parts)

    def _receive(self) -> bytes:
        data = self.socket.recv(1 << 16)
        if not data:
            raise ConnectionResetError("the other end hung up")
        return data

    def _read(self, size: int) -> bytes:
        while len(self._heard) < size:
            if not self.tls:
                self._heard += self._receive()
            else:
                # The handshake may have left the first message behind.
                self._heard += self.decrypt(b"") or self.decrypt(self._receive())
        data = bytes(self._heard[:size])
        del self._heard[:size]
        return data

    def _shake_hands(self, context: ssl.SSLContext, accepting: bool) -> None:
        import ssl

        self._incomplete = ssl.SSLWantReadError
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._session = context.wrap_bio(self._incoming, self._outgoing, accepting)
        while True:
            try:
                self._session.do_handshake()
                return
            except ssl.SSLWantReadError:
                pass
            finally:
                self.socket.sendall(self._outgoing.read())
            self._incoming.write(self._receive())

    def _challenge(self, key: Key, accepting: bool) -> None:
        with open("/proc/sys/kernel/random/boot_id", "rb") as boot:
            place = boot.read() + os.readlink(b"/proc/self/ns/net")
        own = os.urandom(32)
        self.socket.sendall(own)
        other = self._read(32)
        self.socket.sendall(key.sign(bytes([accepting]) + other + own + place))
        if not hmac.compare_digest(self._read(32), key.sign(bytes([not accepting]) + own + other + place)):
            raise PermissionError("the other end does not have the key")


def tune(connection: socket.socket) -> None:
    """Sends without delay, and has the kernel give up on a peer that has been silent for 20 seconds."""
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in {"NODELAY": 1, "KEEPIDLE": 5, "KEEPINTVL": 3, "KEEPCNT": 5}.items():
        if hasattr(socket, "TCP_" + name):
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, "TCP_" + name), value)


def digest(packages: list[str]) -> str:
    """Tells whether a node has the same copy of some packages."""
    found = hmac.new(b"", digestmod="sha256")
    for path in sources(packages):
        with open(path, "rb") as file:
            found.update(file.read())
    return found.hexdigest()


def sources(packages: list[str]) -> list[str]:
    walks = (entry for package in packages for entry in os.walk(package))
    return sorted(os.path.join(folder, name) for folder, _, names in walks for name in names if name.endswith(".py"))


class Gate:
    """Listens, and passes on those who have the key with what they said first."""

    def __init__(self) -> None:
        self.key = Key(os.environ.pop("BERTH_WORKER_KEY"))
        self.job = os.environ["BERTH_JOB"]
        self.arrivals: queue.SimpleQueue[tuple[Channel, dict[str, Any]]] = queue.SimpleQueue()
        self.claims: queue.SimpleQueue[tuple[Channel, dict[str, Any]]] = queue.SimpleQueue()
        self.resume: Callable[[socket.socket], socket.socket | None] = lambda connection: connection.close()
        address = os.environ.pop("BERTH_WORKER_HOST"), int(os.environ["BERTH_PORT_CALLS"])
        both = not address[0] and socket.has_dualstack_ipv6()
        family = socket.AF_INET6 if both else socket.AF_INET
        listeners = []
        if sys.platform == "linux":
            listeners.append(socket.create_server(self.key.socket_name(self.job), family=socket.AF_UNIX))
        listeners.append(socket.create_server(address, family=family, dualstack_ipv6=both))
        for listener in listeners:
            threading.Thread(target=self._accept, args=(listener,), daemon=True).start()

    def _accept(self, listener: socket.socket) -> None:
        strangers = threading.Semaphore(_MOST_STRANGERS)
        while strangers.acquire():
            try:
                connection, _ = listener.accept()
                threading.Thread(target=self._admit, args=(connection, strangers), daemon=True).start()
            except (OSError, RuntimeError):  # the process is out of descriptors or threads
                time.sleep(0.1)
                strangers.release()

    def _admit(self, connection: socket.socket, strangers: threading.Semaphore) -> None:
        try:
            tls = connection.family != socket.AF_UNIX
            if tls:
                tune(connection)
                connection.settimeout(_PATIENCE)
                if connection.recv(1, socket.MSG_PEEK) == RESUMABLE:
                    inner = self.resume(connection)
                    if not inner:
                        return
                    connection = inner
            channel = Channel(connection, self.key, True, tls)
            hello = channel.hear()
            if hello["job"] != self.job:
                raise ConnectionRefusedError("it is for a worker that had this port before")
            (self.claims if "packages" in hello else self.arrivals).put((channel, hello))
        except OSError:
            connection.close()
        finally:
            strangers.release()


def main() -> None:
    gate = Gate()
    try:
        lifeline, claim = gate.claims.get(timeout=CLAIM_WITHIN)
    except queue.Empty:
        sys.exit(UNCLAIMED)
    os.environ.update(claim["environment"])
    paths = _find_packages(lifeline, claim["packages"], claim["digest"])
    own = sys.path[:]
    sys.path[:] = paths + own
    from berth.functions import _worker

    sys.path[:] = dict.fromkeys([*map(os.path.abspath, claim["path"]), *own, *paths])
    _worker.serve(gate, claim, lifeline.socket)


def _find_packages(program: Channel, packages: list[str], wanted: str) -> list[str]:
    try:
        is_here = digest(packages) == wanted
    except OSError:
        is_here = False
    program.say(is_here)
    if is_here:
        return [os.path.dirname(package) for package in packages]
    archive = _private_file()
    archive.write(program.hear())
    archive.flush()
    _kept.append(archive)
    return [_path(archive)]


def _private_file() -> IO[bytes]:
    if sys.platform == "linux":
        return open(os.memfd_create("berth"), "wb")
    import tempfile

    return tempfile.NamedTemporaryFile()


def _path(file: IO[bytes]) -> str:
    return file.name if isinstance(file.name, str) else f"/proc/self/fd/{file.name}"


if __name__ == "__berth_worker__":
    main()
