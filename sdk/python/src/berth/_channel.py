"""Makes calls again and again, over a cluster's servers, until one answers or the time is up."""

import random
import time
from collections.abc import Callable, Generator, Iterable
from contextlib import closing

from . import _address
from ._discover import HOW_TO_START, Settings, read
from ._encode import Message
from ._server import AttemptError, NoConnectionError, Server, SilenceError, UnavailableError
from .errors import BerthError, TimedOutError, UnreachableError

# Of its own, so that a retry does not disturb a program's seeded numbers.
_jitter = random.SystemRandom()
_SEND_WITHIN = 3600


class Channel:
    def __init__(self, settings: Settings, timeout: float) -> None:
        self.settings = settings
        self.timeout = timeout
        self.turn = 0
        # Until a server has answered, finding none is final.
        self.reached = False
        self.aim(settings.addr)

    def aim(self, addr: str) -> None:
        self.servers = [Server(a, self.settings) for a in _address.parse_all(addr, self.settings.addr_from)]
        self.settings.addr = addr

    def call(self, method: str, request: Message, timeout: float | None = None) -> Message:
        return self._until_answered(lambda server, left: server.call(method, request, left), timeout)

    def send(self, method: str, requests: Callable[[], Iterable[Message]]) -> Message:
        """Is `call`, for a request that is a stream. Each attempt asks for the stream anew."""
        return self._until_answered(lambda server, _: server.send(method, requests(), _SEND_WITHIN), None)

    def _until_answered(self, attempt: Callable[[Server, float], Message], timeout: float | None) -> Message:
        search = _Search(self, timeout or self.timeout)
        while True:
            try:
                reply = attempt(search.server(), search.left())
            except AttemptError as error:
                search.after(error)
            else:
                self.reached = True
                return reply

    def stream(self, method: str, request: Message, patient: bool) -> Generator[Message, None, None]:
        """A broken stream sends `request` again, which the caller keeps up to date.

        One that is patient looks for its server without end, once it has had one.
        """
        search = _Search(self, self.timeout)
        while True:
            heard = 0
            try:
                with closing(search.server().stream(method, request, min(search.left(), self.timeout))) as messages:
                    for message in messages:
                        heard, self.reached = heard + 1, True
                        yield message
                return
            except AttemptError as error:
                # The first message comes at once, so alone it is no progress.
                if heard > (0 if patient else 1):
                    search = _Search(self, float("inf") if patient else self.timeout)
                search.after(error)

    def pages(self, method: str, request: Message, items: str) -> Generator[Message, None, None]:
        reply = self.call(method, request)
        yield from reply[items]
        while token := reply["nextPageToken"]:
            reply = self.call(method, request | {"pageToken": token})
            yield from reply[items]


class _Search:
    """One call's hunt for a server that answers."""

    def __init__(self, channel: Channel, timeout: float) -> None:
        self.channel = channel
        self.timeout = timeout
        self.deadline = time.monotonic() + timeout
        self.turn = channel.turn
        self.failures = 0
        # Attempts that connected, and then got no answer that made sense.
        self.garbled = 0

    def server(self) -> Server:
        servers = self.channel.servers
        return servers[self.turn % len(servers)]

    def left(self) -> float:
        return max(self.deadline - time.monotonic(), 0.001)

    def after(self, error: AttemptError) -> None:
        """Raises the error that ends the call, or returns once it is time for the next attempt."""
        channel, count, tried = self.channel, len(self.channel.servers), self.server()
        self.failures += 1
        channel.turn = self.turn = self.turn + 1
        if isinstance(error, UnavailableError):
            channel.reached = True
        elif not isinstance(error, NoConnectionError):
            self.garbled += 1
        if self.failures % count == 0 and time.monotonic() < self.deadline:
            # One garbled attempt may be a crash that hid a change, and is worth
            # waiting out. Several are some other kind of server.
            if not channel.reached and not 0 < self.garbled < 3 * count:
                raise self._unreachable(error) from None
            pause = min(0.02 * 2 ** min(self.failures // count, 8), 1)
            time.sleep(min(_jitter.uniform(pause / 2, pause), self.left()))
            moved = read(channel.settings.addr_file) if channel.settings.addr_file else ""
            if moved and moved != channel.settings.addr:
                channel.aim(moved)
        if time.monotonic() < self.deadline:
            return
        if isinstance(error, SilenceError):
            raise TimedOutError(f"the server at {tried.address} did not answer in {self.timeout:g} s") from None
        raise self._unreachable(error) from None

    def _unreachable(self, error: AttemptError) -> BerthError:
        where = ", ".join(str(server.address) for server in self.channel.servers)
        if isinstance(error, UnavailableError):
            return UnreachableError(f"the cluster at {where} cannot serve: {error}")
        source = self.channel.settings.addr_from
        return UnreachableError(f"no Berth server answers at {where} (from {source}): {error}; {HOW_TO_START}")
