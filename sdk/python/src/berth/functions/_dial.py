"""Reaches a worker: by its Unix socket if it is on this machine, else over TCP, else through a tunnel.

Its creator dials twice. The first connection claims the worker, brings it the runtime if it lacks that,
and stays open as its lifeline. The second is the link.
"""

from __future__ import annotations

import os
import socket
import sys
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from ..errors import BerthError
from . import _bundle, _gate, _resume
from ._gate import Channel, Key
from .errors import WorkerError

if TYPE_CHECKING:
    from .._encode import Message
    from ._cluster import Cluster

# All in seconds.
_KNOCK_EVERY = 0.002
_CONNECT_WITHIN = 3
_IMPORT_WITHIN = 60
_GIVE_UP_AFTER = 30

_sockets: weakref.WeakSet[socket.socket] = weakref.WeakSet()


def _close_in_child() -> None:
    """A forked child would keep the workers alive after their program."""
    for connection in list(_sockets):
        connection.close()


os.register_at_fork(after_in_child=_close_in_child)


class Dialler:
    def __init__(self, cluster: Cluster, job_id: str, name: str, key: Key, instance: Message) -> None:
        self.instance: str = instance["id"]
        self.problem = ""
        """Why the last attempt failed."""
        self._cluster = cluster
        self._job_id = job_id
        self._name = name
        self._key = key
        self._node: str = instance["node"]
        self._environment, self.is_limited = cluster.node(self._node)
        self._environment["INSTANCE_ID"] = self.instance
        self._running_since = 0.0
        self._lifeline: Channel | None = None

    def attempt(self, instance: Message, claim: dict[str, Any] | None, patience: float) -> Channel | None:
        """Returns None after about `patience` seconds if the worker does not listen yet."""
        deadline = time.monotonic() + patience
        port = instance["ports"].get("calls")
        if instance["state"] != "PLACED" and not self._running_since:
            self._running_since = time.monotonic()
        try:
            while True:
                channel = self._by_unix_socket(claim) or (
                    self._by_port(instance["address"], port, claim) if port else None
                )
                if channel:
                    return channel
                if time.monotonic() > deadline:
                    break
                time.sleep(max(_KNOCK_EVERY, patience / 20))
        except OSError as error:
            self.problem = str(error)
        if not claim and self._time_running() > _GIVE_UP_AFTER:
            raise WorkerError(f"the worker {self._name} on {self._node} cannot be reached: {self.problem}")
        time.sleep(max(deadline - time.monotonic(), 0))
        return None

    def close(self) -> None:
        if self._lifeline:
            self._lifeline.socket.close()

    def _time_running(self) -> float:
        return self._running_since and time.monotonic() - self._running_since

    def _by_unix_socket(self, claim: dict[str, Any] | None) -> Channel | None:
        if self._cluster.config.route != "auto" or sys.platform != "linux":
            return None

        def connect() -> socket.socket:
            with socket.socket(socket.AF_UNIX) as connection:
                connection.settimeout(_CONNECT_WITHIN)
                connection.connect(self._key.socket_name(self._name))
                return connection.dup()

        try:
            first = connect()
        except ConnectionRefusedError:
            return None
        return self._enter(first, connect, claim)

    def _by_port(self, address: str, port: int, claim: dict[str, Any] | None) -> Channel | None:
        cluster = self._cluster
        route = cluster.config.route

        def connect() -> socket.socket:
            connection = socket.create_connection((cluster.worker_host() or address, port), _CONNECT_WITHIN)
            _gate.tune(connection)
            return connection

        if route == "tunnel" or self._node in cluster.tunnelled:
            return self._by_tunnel(port, claim) if self._running_since else None
        try:
            first = connect()
            # It opens its Unix socket first, and may have opened both just now.
            if channel := self._by_unix_socket(claim):
                first.close()
                return channel
            return self._enter(first, connect, claim)
        except OSError as error:
            self.problem = f"{address}:{port}: {error}"
            # A refusal comes from a firewall, or more often from a worker that is still starting.
            was_refused = isinstance(error, ConnectionRefusedError)
        if route == "direct" or not self._running_since or (was_refused and self._time_running() < _CONNECT_WITHIN):
            return None
        channel = self._by_tunnel(port, claim)
        if not was_refused:
            cluster.tunnelled.add(self._node)
        return channel

    def _by_tunnel(self, port: int, claim: dict[str, Any] | None) -> Channel:
        from . import _tunnel

        def tunnel() -> socket.socket:
            return _tunnel.connect(self._cluster, self.instance, port)

        def connect() -> socket.socket:
            return _resume.dial(tunnel, self._is_running)

        if claim and not self._lifeline:
            # A lifeline would break with the server, so the link has to do.
            self._claim(tunnel(), claim | {"lifeline": False}).socket.close()
        channel = self._link(connect(), claim is not None)
        channel.ends_in_order = False
        return channel

    def _is_running(self) -> bool | None:
        """Gives None if nobody can tell just now."""
        with suppress(BerthError):
            state = self._cluster.call("GetInstance", {"instance": self.instance}, 1)["instance"]["state"]
            return None if state == "UNKNOWN" else state == "RUNNING"
        return None

    def _enter(
        self, first: socket.socket, connect: Callable[[], socket.socket], claim: dict[str, Any] | None
    ) -> Channel:
        if not claim or self._lifeline:
            return self._link(first, claim is not None)
        self._claim(first, claim)
        return self._link(connect(), True)

    def _claim(self, connection: socket.socket, claim: dict[str, Any]) -> Channel:
        with self._open(connection) as channel:
            channel.say({"job": self._name, "environment": self._environment} | claim | _bundle.description())
            if not channel.hear():
                channel.say(_bundle.archive())
        self._lifeline = channel
        return channel

    def _link(self, connection: socket.socket, is_creator: bool) -> Channel:
        with self._open(connection) as channel:
            channel.socket.settimeout(_IMPORT_WITHIN)
            channel.say({"job": self._name, "creator": is_creator})
            self._check(channel.hear())
        return channel

    @contextmanager
    def _open(self, connection: socket.socket) -> Iterator[Channel]:
        """Closes the connection only on failure."""
        _sockets.add(connection)
        try:
            # A tunnel's end is a Unix socket too, but has no name.
            is_local = connection.family == socket.AF_UNIX and bool(connection.getpeername())
            yield Channel(connection, self._key, False, tls=not is_local)
        except BaseException:
            connection.close()
            raise

    def _check(self, welcome: dict[str, Any]) -> None:
        if welcome["protocol"] != _gate.PROTOCOL:
            raise WorkerError(
                f"{self._name} was created by another version of Berth's SDK; use that, or create it anew"
            )
        if welcome["python"] != sys.version_info[:2]:
            major, minor = welcome["python"]
            raise WorkerError(f"{self._name} runs Python {major}.{minor}, and can be called only from that version")
