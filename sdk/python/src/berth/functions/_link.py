"""Carries messages and segments over one connection that has passed the gate, and never blocks.

A frame is a signed length and that many bytes of `marshal`. A negative length announces a segment.
On a Unix socket its descriptor comes with the header, and over TLS its bytes follow. Segments are
sent before the message that names them, and are taken in the same order.
"""

from __future__ import annotations

import marshal
import os
import socket
import struct
import sys
from array import array
from collections import deque
from contextlib import suppress
from selectors import EVENT_READ, EVENT_WRITE
from typing import TYPE_CHECKING, Any

from ._memory import Segment, anonymous_file

if TYPE_CHECKING:
    from ._gate import Channel
    from ._reactor import Reactor

Message = tuple[Any, ...]

_HEADER = struct.Struct("<q")
_TCP_INFO = struct.Struct("=2xBB52xI")
_MOST_SILENCE_MS = 20_000
_CHUNK = 256 << 10
_ANCILLARY = socket.CMSG_SPACE(64 * array("i").itemsize)
_RECEIVE_FLAGS = int(getattr(socket, "MSG_CMSG_CLOEXEC", 0))
_TRUNCATED = int(socket.MSG_CTRUNC)


class Link:
    """All of its methods run under the reactor's lock."""

    def __init__(self, reactor: Reactor, channel: Channel) -> None:
        self.reactor = reactor
        self.closed = False
        self.segments: deque[Segment] = deque()
        """Those that have arrived, and that no message has taken yet."""
        self._channel = channel
        self._socket = channel.socket
        self._inbox = bytearray()
        self._descriptors: deque[int] = deque()
        self._arriving: Segment | None = None
        self._bytes_to_come = 0
        self._outbox: deque[bytes | memoryview | Segment] = deque()
        self._unsent: bytes | memoryview = b""
        self._stalled = False
        self._socket.setblocking(False)
        reactor.selector.register(self._socket, EVENT_READ, self._on_events)

    def on_messages(self, messages: list[Message]) -> None:
        raise NotImplementedError

    def on_closed(self, heard_all: bool) -> None:
        """With `heard_all`, everything that the peer wrote before its end has been read."""
        raise NotImplementedError

    def on_drained(self) -> None:
        """The socket was full, and has now taken everything."""

    def is_drained(self) -> bool:
        return not (self._outbox or self._unsent)

    def is_cut_off(self) -> bool:
        """Keepalives rest while data is outstanding, and TCP then tries for a quarter of an hour.

        TCP_USER_TIMEOUT would shorten that, but would also end a worker that is only too busy to read.
        """
        if sys.platform != "linux" or self._socket.family == socket.AF_UNIX:
            return False
        info = self._socket.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO.size)
        retransmits, probes, since_last_ack = _TCP_INFO.unpack(info)
        return bool((retransmits or probes > 1) and since_last_ack > _MOST_SILENCE_MS)

    def shares_memory(self) -> bool:
        return not self._channel.tls

    def send(self, *message: Any) -> None:
        body = marshal.dumps(message)
        self._enqueue(_HEADER.pack(len(body)) + body)

    def send_segment(self, segment: Segment) -> None:
        if self._channel.tls:
            self._enqueue(_HEADER.pack(-segment.size))
            self._enqueue(segment.view())
        else:
            self._enqueue(segment)

    def close(self, heard_all: bool = False) -> None:
        if self.closed:
            return
        self.closed = True
        self.reactor.selector.unregister(self._socket)
        self._socket.close()
        self._drop_output()
        self.segments.clear()
        self._arriving = None
        while self._descriptors:
            os.close(self._descriptors.pop())
        self.on_closed(heard_all)

    def flush(self) -> None:
        if self.closed:
            return
        try:
            while self._unsent or self._outbox:
                self._write_some()
        except BlockingIOError:
            self._set_stalled(True)
            return
        except (BrokenPipeError, ConnectionResetError) as error:
            # The peer is gone. What it wrote before is still to be read, and the end after that.
            self._drop_output()
            # The kernel tells of a reset only once, so that end will look like an orderly one.
            if isinstance(error, ConnectionResetError) and self._channel.tls:
                self._channel.ends_in_order = False
        except OSError:
            # Whoever is writing does not expect to be told of the end just now.
            self._drop_output()
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
            self._channel.ends_in_order = False
        if self._stalled:
            self._set_stalled(False)
            self.reactor.post(self.on_drained)

    def _enqueue(self, item: bytes | memoryview | Segment) -> None:
        if self.closed:
            return
        if not self._outbox:
            self.reactor.unflushed.append(self.flush)
        self._outbox.append(item)

    def _drop_output(self) -> None:
        self._outbox.clear()
        self._unsent = b""

    def _set_stalled(self, stalled: bool) -> None:
        if stalled != self._stalled:
            self._stalled = stalled
            self.reactor.selector.modify(self._socket, EVENT_READ | EVENT_WRITE * stalled, self._on_events)

    def _write_some(self) -> None:
        if not self._unsent:
            first = self._outbox[0]
            if isinstance(first, Segment):
                header = _HEADER.pack(-first.size)
                sent = socket.send_fds(self._socket, [header], [first.fd])
                self._outbox.popleft()
                self._unsent = header[sent:]
                return
            chunk = self._take_chunk()
            self._unsent = self._channel.encrypt(chunk) if self._channel.tls else chunk
        sent = self._socket.send(self._unsent)
        self._unsent = memoryview(self._unsent)[sent:] if sent < len(self._unsent) else b""

    def _take_chunk(self) -> bytes:
        outbox = self._outbox
        parts: list[bytes | memoryview] = []
        room = _CHUNK
        while outbox and room:
            part = outbox[0]
            if isinstance(part, Segment):
                break
            if len(part) > room:
                part, outbox[0] = part[:room], memoryview(part)[room:]
            else:
                outbox.popleft()
            parts.append(part)
            room -= len(part)
        return b"".join(parts)

    def _on_events(self, events: int) -> None:
        if events & EVENT_WRITE:
            self.flush()
        if not events & EVENT_READ or self.closed:
            return
        try:
            if not self._read():
                self.close(heard_all=self._channel.ends_in_order)
                return
            messages = self._parse()
        except BlockingIOError:
            return
        except OSError as error:
            # A reset loses what TCP had yet to send, but nothing on a Unix socket.
            self.close(heard_all=isinstance(error, ConnectionResetError) and not self._channel.tls)
            return
        if messages:
            self.on_messages(messages)

    def _read(self) -> int:
        scratch = self.reactor.scratch
        size, ancillary, flags, _ = self._socket.recvmsg_into([scratch], _ANCILLARY, _RECEIVE_FLAGS)
        for _, _, descriptors in ancillary:
            self._descriptors.extend(array("i", descriptors))
        if flags & _TRUNCATED:
            raise OSError("this process has too many open files")
        self._inbox += self._channel.decrypt(scratch[:size]) if self._channel.tls else scratch[:size]
        return size

    def _parse(self) -> list[Message]:
        inbox = self._inbox
        messages = []
        at, end = 0, len(inbox)
        while at < end:
            if self._arriving:
                at += self._fill_segment(self._arriving, at)
                continue
            start = at + _HEADER.size
            if start > end:
                break
            (length,) = _HEADER.unpack_from(inbox, at)
            if length < 0:
                self._begin_segment(-length)
                at = start
            elif start + length <= end:
                at = start + length
                messages.append(marshal.loads(inbox[start:at]))
            else:
                break
        del inbox[:at]
        return messages

    def _begin_segment(self, size: int) -> None:
        if self._channel.tls:
            self._arriving, self._bytes_to_come = Segment(anonymous_file(), size), size
        else:
            self.segments.append(Segment(self._descriptors.popleft(), size))

    def _fill_segment(self, segment: Segment, at: int) -> int:
        with memoryview(self._inbox) as inbox:
            written = os.write(segment.fd, inbox[at : at + self._bytes_to_come])
        self._bytes_to_come -= written
        if not self._bytes_to_come:
            self.segments.append(segment)
            self._arriving = None
        return written
