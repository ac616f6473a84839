"""Lets the workers on a far node share one copy of a large value.

The program only *offers* them the value's segment, under a name and with a reference that holds it.
A worker that needs it tries to bind a Unix socket of that name. The one that succeeds fetches the
reference, and then gives the descriptor to any neighbour that passes the gate, for as long as it has
the segment itself. So the kernel holds the election, and forgets a worker that dies.

A worker that gets nothing from its neighbour fetches a copy of its own.
"""

from __future__ import annotations

import os
import socket
import threading
import weakref
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from ._gate import Channel, Key
from ._memory import Segment
from ._reactor import Reactor, Waiter

if TYPE_CHECKING:
    from .ref import ObjectRef

WORTH_SHARING = 2 << 20

# A neighbour is given this many seconds, and more for a fetch at this many bytes a second.
_PATIENCE = 5
_SLOWEST = 10 << 20
_MOST_WAITING = 4096


class Offer:
    def __init__(self, reactor: Reactor, key: Key, name: str, size: int, carrier: ObjectRef[None]) -> None:
        self.carrier = carrier
        self._reactor = reactor
        self._key = key
        self._address = key.socket_name(name)
        self._size = size

    def take(self) -> Segment:
        """It blocks, so it runs outside the lock."""
        with ExitStack() as unless_served:
            try:
                listener = socket.create_server(self._address, family=socket.AF_UNIX, backlog=_MOST_WAITING)
            except OSError:
                return self._ask_neighbour() or self._fetch()
            unless_served.enter_context(listener)
            segment = self._fetch()
            weakref.finalize(segment, _stop, listener, os.getpid())
            threading.Thread(target=_serve, args=(listener, self._key, weakref.ref(segment)), daemon=True).start()
            unless_served.pop_all()
        return segment

    def _fetch(self) -> Segment:
        waiter = Waiter(self._reactor)
        with self._reactor:
            self.carrier._listen(waiter)
        self._reactor.wait(waiter, float("inf"))
        value = self.carrier._value
        assert value
        if value.failed:
            value.load()
        assert value.segment
        return value.segment

    def _ask_neighbour(self) -> Segment | None:
        with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(_PATIENCE + self._size / _SLOWEST)
            connection.connect(self._address)
            connection.recv(1, socket.MSG_PEEK)  # it speaks once it has the segment
            Channel(connection, self._key, accepting=False, tls=False).say(None)
            _, descriptors, _, _ = socket.recv_fds(connection, 1, 1)
            for descriptor in descriptors:
                os.set_inheritable(descriptor, False)
                return Segment(descriptor, self._size)
        return None


def _serve(listener: socket.socket, key: Key, weak: weakref.ref[Segment]) -> None:
    with listener, suppress(OSError):
        while True:
            connection, _ = listener.accept()
            with connection, suppress(OSError):
                # The neighbour speaks last, so that its handshake cannot swallow the descriptor.
                Channel(connection, key, accepting=True, tls=False).hear()
                _give(connection, weak())


def _give(connection: socket.socket, segment: Segment | None) -> None:
    """Is apart from `_serve`, which must not keep the segment alive."""
    if segment:
        socket.send_fds(connection, [b"!"], [segment.fd])


def _stop(listener: socket.socket, pid: int) -> None:
    """Wakes the thread that accepts. A forked child has the same socket, and leaves it alone."""
    with suppress(OSError):
        if pid == os.getpid():
            listener.shutdown(socket.SHUT_RDWR)
