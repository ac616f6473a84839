"""Connects to a worker's port through the server, by the stream that `berth forward` uses.

The stream goes both ways at once, so it needs HTTP/2, which the job client does not speak.
"""

from __future__ import annotations

import base64
import json
import selectors
import socket
import ssl
import struct
import threading
from contextlib import suppress
from typing import TYPE_CHECKING

import h2.connection
import h2.events
import h2.exceptions

from ..errors import BerthError

if TYPE_CHECKING:
    from .._encode import Message
    from ._cluster import Cluster

_FRAME = struct.Struct(">BI")
_LAST_FRAME = 2
_STREAM = 1
_PIECE = 128 << 10
_WINDOW = 4 << 20
_PATIENCE = 10


def connect(cluster: Cluster, instance: str, port: int) -> socket.socket:
    """Makes one attempt, and raises OSError with the server's reason."""
    try:
        cluster.call("GetInfo", {}, _PATIENCE / 5)  # it finds a server that answers
        server = cluster.channel.servers[cluster.channel.turn % len(cluster.channel.servers)]
        wire, headers = server.open_http2("Tunnel", _PATIENCE)
    except BerthError as error:
        raise ConnectionError(str(error)) from None
    tunnel = _Tunnel(wire, headers)
    try:
        tunnel.open(instance, port)
    except OSError:
        wire.close()
        raise
    outer, inner = socket.socketpair()
    threading.Thread(target=tunnel.carry, args=(inner,), name="berth-tunnel", daemon=True).start()
    return outer


class _Tunnel:
    def __init__(self, wire: socket.socket, headers: list[tuple[str, str]]) -> None:
        self._wire = wire
        self._inbox = bytearray()
        self._outbox = bytearray()
        self._http = h2.connection.H2Connection()
        self._http.initiate_connection()
        self._http.send_headers(_STREAM, headers)
        self._http.increment_flow_control_window(_WINDOW)
        self._http.increment_flow_control_window(_WINDOW, _STREAM)

    def open(self, instance: str, port: int) -> None:
        self._send({"open": {"instance": instance, "forward": {"port": port}}})
        # A worker never speaks first, so only "opened" can come.
        while not self._receive():
            pass

    def carry(self, inner: socket.socket) -> None:
        with self._wire, inner, selectors.PollSelector() as selector, suppress(OSError, h2.exceptions.H2Error):
            selector.register(self._wire, selectors.EVENT_READ)
            selector.register(inner, selectors.EVENT_READ)
            while True:
                # While the server takes no more, only it is listened to.
                ready = [self._wire] if self._outbox else [key.fileobj for key, _ in selector.select()]
                if inner in ready:
                    data = inner.recv(_PIECE)
                    if not data:
                        self._end()
                        return
                    self._send({"data": {"bytes": base64.b64encode(data).decode()}})
                for message in self._receive() if self._wire in ready else ():
                    if "eof" in message:
                        return
                    inner.sendall(base64.b64decode(message.get("data", "")))

    def _end(self) -> None:
        """To hang up at once would drop what the server has yet to pass on."""
        self._send({"eof": True})
        while not any("eof" in message for message in self._receive()):
            pass

    def _send(self, message: Message) -> None:
        body = json.dumps(message).encode()
        self._outbox += _FRAME.pack(0, len(body)) + body
        self._flush()

    def _flush(self) -> None:
        http = self._http
        while self._outbox and (room := min(http.local_flow_control_window(_STREAM), http.max_outbound_frame_size)) > 0:
            http.send_data(_STREAM, bytes(self._outbox[:room]))
            del self._outbox[:room]
        self._wire.sendall(http.data_to_send())

    def _receive(self) -> list[Message]:
        data = self._wire.recv(_PIECE)
        while isinstance(self._wire, ssl.SSLSocket) and self._wire.pending():
            data += self._wire.recv(_PIECE)
        try:
            events = self._http.receive_data(data)
            for event in events:
                if isinstance(event, h2.events.DataReceived):
                    self._inbox += event.data
                    self._http.acknowledge_received_data(event.flow_controlled_length, _STREAM)
            messages = self._take_messages()
            ends = (h2.events.StreamEnded, h2.events.StreamReset, h2.events.ConnectionTerminated)
            if not data or (not messages and any(isinstance(event, ends) for event in events)):
                raise ConnectionResetError("the server has closed the tunnel")
            self._flush()
        except (h2.exceptions.H2Error, ValueError) as error:
            raise ConnectionResetError(f"the tunnel broke: {error}") from None
        return messages

    def _take_messages(self) -> list[Message]:
        messages: list[Message] = []
        while len(self._inbox) >= _FRAME.size:
            flags, length = _FRAME.unpack_from(self._inbox)
            end = _FRAME.size + length
            if len(self._inbox) < end:
                break
            message = json.loads(self._inbox[_FRAME.size : end])
            del self._inbox[:end]
            if flags & _LAST_FRAME and not messages:
                raise ConnectionResetError(message.get("error", {}).get("message", "the tunnel has ended"))
            messages.append({"eof": True} if flags & _LAST_FRAME else message)
        return messages
