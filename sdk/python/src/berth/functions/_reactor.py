"""Decides which thread reads the sockets.

Handing a reply from a reading thread to a waiting one costs more than all the rest of a call. So a
thread that must wait takes the *baton* if it is free, and reads until its own wait is over. Others
sleep, and are woken by whoever reads. A background thread takes the baton whenever it has lain for
a moment, so that messages move while the process is busy with other things, and gives it up once it
has woken somebody.

Handlers run under the reactor's lock, which guards the whole runtime. They never block and never
run a user's code.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # signal.getsignal is twenty times slower
import _thread
import selectors
import socket
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from types import FrameType

_MOMENT = 0.002
# The kernel takes no longer time-out.
_LONGEST = 86400.0


class Waiter:
    """One thread's wait for `left` things to happen."""

    __slots__ = ("gate", "left", "reactor")

    def __init__(self, reactor: Reactor, left: int = 1) -> None:
        self.reactor = reactor
        self.left = left
        self.gate: _thread.LockType | None = None

    def __call__(self, _: object = None) -> None:
        """Counts one thing, under the lock."""
        self.left -= 1
        if self.left == 0:
            self.reactor.wake(self)


class Reactor:
    """Is also the lock, and sends on release whatever was written under it."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.selector = selectors.DefaultSelector()
        self.unflushed: list[Callable[[], None]] = []
        self.scratch = memoryview(bytearray(256 << 10))
        """For a handler to read into."""
        self._posted: deque[Callable[[], object]] = deque()
        self._bell, self._rope = socket.socketpair()
        self._rope.setblocking(False)
        self.selector.register(self._bell, selectors.EVENT_READ, lambda _: self._bell.recv(4096))
        self._baton: object = None
        self._handling = False
        self._takings = 0
        self._sleepers = 0
        self._woke_sleeper = False
        self._parked = False
        self._unpark = threading.Event()
        self._closed = False
        threading.Thread(target=self._stand_in, name="berth-reactor", daemon=True).start()

    def __enter__(self) -> None:
        self.lock.acquire()

    def __exit__(self, *_: object) -> None:
        try:
            while self.unflushed:
                self.unflushed.pop()()
        finally:
            self.lock.release()

    def post(self, action: Callable[[], object]) -> None:
        """Has the reading thread do something. It takes no lock, so a finalizer may call it."""
        self._posted.append(action)
        self._ring()

    def wait(self, waiter: Waiter, timeout: float) -> None:
        """Returns once the waiter is done or the time is up. The caller must not hold the lock."""
        deadline = time.monotonic() + timeout
        try:
            with self.lock:
                if waiter.left <= 0:
                    return
                if self._baton is None:
                    self._baton = waiter
                    self._takings += 1
                else:
                    waiter.gate = _thread.allocate_lock()
                    waiter.gate.acquire()
                    self._sleepers += 1
            while waiter.left > 0 and timeout > 0:
                if waiter.gate:
                    _sleep(waiter.gate, min(timeout, _LONGEST))
                else:
                    self._read(min(timeout, _LONGEST))
                timeout = deadline - time.monotonic()
        finally:
            with self.lock:
                if self._baton is waiter:
                    self._baton = None
                    if self._parked or self._sleepers:
                        self._unpark.set()
                elif waiter.gate:
                    waiter.gate = None
                    self._sleepers -= 1

    def wake(self, waiter: Waiter) -> None:
        if waiter.gate:
            self._woke_sleeper = True
            waiter.gate.release()
        elif self._baton is waiter and not self._handling:
            self._ring()

    def close(self) -> None:
        self._closed = True
        self._unpark.set()
        self._ring()

    def defer_interrupts(self) -> None:
        """Keeps Ctrl-C from cutting a handler short. Notebooks put the default back before each cell."""
        is_default = _signal.getsignal(_signal.SIGINT) is _signal.default_int_handler
        if is_default and threading.current_thread() is threading.main_thread():
            _signal.signal(_signal.SIGINT, self._interrupt)

    def restore_interrupts(self) -> None:
        if _signal.getsignal(_signal.SIGINT) == self._interrupt:
            with suppress(ValueError):  # not in the main thread
                _signal.signal(_signal.SIGINT, _signal.default_int_handler)

    def _interrupt(self, _: int, frame: FrameType | None) -> None:
        moves_baton = frame and frame.f_code is Reactor.wait.__code__
        if not moves_baton and not self.lock._is_owned():  # type: ignore[attr-defined]
            raise KeyboardInterrupt
        _thread.start_new_thread(_interrupt_again, (threading.get_ident(),))

    def _ring(self) -> None:
        with suppress(OSError):  # it is ringing already, or closed
            self._rope.send(b"!")

    def _read(self, timeout: float) -> None:
        ready = self.selector.select(timeout)
        with self:
            self._handling = True
            try:
                for key, events in ready:
                    key.data(events)
                while self._posted:
                    self._posted.popleft()()
            finally:
                self._handling = False

    def _stand_in(self) -> None:
        seen = -1
        while not self._closed:
            with self.lock:
                undisturbed, seen = seen == self._takings, self._takings
                takes = self._baton is None and (undisturbed or self._sleepers > 0)
                if takes:
                    self._baton = self
                self._parked = undisturbed and not takes
                self._unpark.clear()
            if takes:
                self._read_until_needless()
            if self._unpark.wait(_LONGEST if self._parked and not self._closed else _MOMENT):
                seen = -1
        for resource in (self.selector, self._bell, self._rope):
            resource.close()

    def _read_until_needless(self) -> None:
        self._woke_sleeper = False
        while not self._woke_sleeper and not self._closed:
            try:
                self._read(_LONGEST)
            except Exception:  # without this thread, every later call would hang
                sys.excepthook(*sys.exc_info())
        with self.lock:
            self._baton = None


def _sleep(gate: _thread.LockType, timeout: float) -> None:
    """Is apart from `wait`, so that it can be interrupted."""
    gate.acquire(timeout=timeout)


def _interrupt_again(thread: int) -> None:
    time.sleep(_MOMENT / 4)
    _signal.pthread_kill(thread, _signal.SIGINT)
