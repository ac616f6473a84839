"""Keeps a stream of bytes whole while the tunnels that carry it come and go.

A tunnel passes through the server, and so breaks when that restarts. Each end here keeps what it has
sent until the other has acknowledged it, and on a new connection sends the rest again. The runtime
sees one unbroken socket, and runs TLS over it, so nothing at this layer needs to be trusted.

A connection opens with the stream's id and the number of bytes received, and is answered with that
number. Then each frame has that number and some data. A frame with a length of -1 ends the stream.
"""

from __future__ import annotations

import os
import queue
import selectors
import socket
import struct
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from ._gate import RESUMABLE

_OPENING = struct.Struct("<c16s?Q")
_FRAME = struct.Struct("<Qi")
_CHUNK = 256 << 10
_WINDOW = 8 << 20
_HEARTBEAT = 2.0
_SILENCE = 8.0
# With the silence, this is how long a worker outlives a program that it knows only by tunnel.
_PATIENCE = 20.0

Connection = tuple[socket.socket, int]
"""A socket, and how much of the stream its other end has."""


class _Stream:
    def __init__(self, reconnect: Callable[[int], Connection | None]) -> None:
        self.outer, self._inner = socket.socketpair()
        self._inner.setblocking(False)
        self._reconnect = reconnect
        self._received = 0
        self._undelivered = bytearray()
        self._acknowledged = 0
        self._unacknowledged = bytearray()
        threading.Thread(target=self._run, name="berth-tunnel", daemon=True).start()

    def _run(self) -> None:
        with self._inner:
            while connection := self._reconnect(self._received):
                with connection[0], suppress(OSError):
                    self._carry(*connection)
                    break
            with suppress(OSError):
                self._inner.settimeout(_SILENCE)
                self._inner.sendall(self._undelivered)
        self._reconnect(-1)

    def _carry(self, wire: socket.socket, peer_has: int) -> None:
        """Returns when the stream has ended, and raises if only the connection has."""
        if peer_has < self._acknowledged:
            raise ConnectionAbortedError("a later connection has overtaken this one")
        wire.setblocking(False)
        self._acknowledge(peer_has)
        inbox, outbox = bytearray(), bytearray(self._frame(self._unacknowledged))
        heard = spoke = time.monotonic()
        told = self._received
        while True:
            ready = self._select(wire, bool(outbox))
            now = time.monotonic()
            if ready.get(wire, 0) & selectors.EVENT_READ:
                data = wire.recv(_CHUNK)
                if not data:
                    raise ConnectionResetError
                inbox += data
                heard = now
                if not self._take_frames(inbox):
                    return
            elif now - heard > _SILENCE and len(self._undelivered) < _WINDOW:
                raise TimeoutError
            if not self._exchange_with_runtime(ready.get(self._inner, 0), outbox):
                wire.settimeout(_SILENCE)
                wire.sendall(outbox + _FRAME.pack(self._received, -1))
                return
            if self._received - told > _WINDOW // 4 or now - spoke > _HEARTBEAT:
                outbox += self._frame(b"")
                told, spoke = self._received, now
            if outbox:
                with suppress(BlockingIOError):
                    del outbox[: wire.send(outbox)]

    def _select(self, wire: socket.socket, has_output: bool) -> dict[object, int]:
        wanted = (
            (wire, len(self._undelivered) < _WINDOW, has_output),
            (self._inner, len(self._unacknowledged) < _WINDOW, bool(self._undelivered)),
        )
        with selectors.PollSelector() as selector:
            for end, reads, writes in wanted:
                if reads or writes:
                    selector.register(end, selectors.EVENT_READ * reads | selectors.EVENT_WRITE * writes)
            return {key.fileobj: events for key, events in selector.select(_HEARTBEAT)}

    def _exchange_with_runtime(self, events: int, outbox: bytearray) -> bool:
        try:
            if events & selectors.EVENT_READ:
                data = self._inner.recv(_CHUNK)
                if not data:
                    return False
                self._unacknowledged += data
                outbox += self._frame(data)
            if self._undelivered:
                del self._undelivered[: self._inner.send(self._undelivered)]
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return True

    def _frame(self, data: bytes | bytearray) -> bytes:
        return _FRAME.pack(self._received, len(data)) + data

    def _take_frames(self, inbox: bytearray) -> bool:
        while len(inbox) >= _FRAME.size:
            peer_has, length = _FRAME.unpack_from(inbox)
            if not 0 <= length <= 2 * _WINDOW:
                return False
            end = _FRAME.size + length
            if len(inbox) < end:
                break
            self._acknowledge(peer_has)
            self._undelivered += inbox[_FRAME.size : end]
            self._received += length
            del inbox[:end]
        return True

    def _acknowledge(self, peer_has: int) -> None:
        del self._unacknowledged[: peer_has - self._acknowledged]
        self._acknowledged = peer_has


def dial(connect: Callable[[], socket.socket], is_running: Callable[[], bool | None]) -> socket.socket:
    """Gives the program's end of a new stream."""
    stream_id = os.urandom(16)
    is_new = True

    def reconnect(received: int) -> Connection | None:
        nonlocal is_new
        deadline = time.monotonic() + _PATIENCE
        while received >= 0 and time.monotonic() < deadline:
            with suppress(OSError), connect() as wire:
                wire.settimeout(_SILENCE)
                wire.sendall(_OPENING.pack(RESUMABLE, stream_id, is_new, received))
                peer_has, length = _FRAME.unpack(_read(wire, _FRAME.size))
                is_new = False
                return (wire.dup(), peer_has) if length == 0 else None
            running = is_running()
            if running is False:
                break
            if running and not is_new:  # a call that holds the GIL keeps its worker from answering
                deadline = time.monotonic() + _PATIENCE
            time.sleep(0.1)
        return None

    return _Stream(reconnect).outer


class Acceptor:
    """The worker's ends of streams."""

    def __init__(self) -> None:
        self._streams: dict[bytes, queue.SimpleQueue[Connection]] = {}

    def __call__(self, wire: socket.socket) -> socket.socket | None:
        """Gives the socket of a new stream, or passes the connection to the stream that it resumes."""
        if wire.getpeername()[0].removeprefix("::ffff:") not in ("127.0.0.1", "::1"):
            raise PermissionError("a tunnel comes from the node's own agent")
        _, stream_id, is_new, peer_has = _OPENING.unpack(_read(wire, _OPENING.size))
        if stream_id in self._streams:
            self._streams[stream_id].put((wire, peer_has))
            return None
        if not is_new:
            wire.sendall(_FRAME.pack(0, -1))
            raise ConnectionRefusedError("the stream has ended")
        connections = self._streams[stream_id] = queue.SimpleQueue()
        connections.put((wire, peer_has))

        def reconnect(received: int) -> Connection | None:
            with suppress(queue.Empty):
                while received >= 0:
                    connection = connections.get(timeout=_PATIENCE)
                    with suppress(OSError):
                        connection[0].sendall(_FRAME.pack(received, 0))
                        return connection
            self._streams.pop(stream_id, None)
            return None

        return _Stream(reconnect).outer


def _read(wire: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        part = wire.recv(size - len(data))
        if not part:
            raise ConnectionResetError
        data += part
    return data
