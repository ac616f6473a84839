"""Runs the calls that come to a worker.

Calls start in the order of their arrival, `concurrency` at a time. The main thread runs the first, so
a worker with a concurrency of 1 runs everything there, and reads its next call itself. A class with
`async` methods runs on an event loop in the main thread.

A call starts only when all earlier replies to its caller have left the process. That is how a program
knows, if the worker dies, which of the calls that it had sent can have begun.
"""

from __future__ import annotations

import atexit
import fcntl
import gc
import io
import os
import socket
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from types import CoroutineType
from typing import TYPE_CHECKING, Any, NoReturn

from . import _gate, _memory, _resume, _session
from ._guest import Guest, running_task
from ._neighbours import Offer
from ._peer import Packed, Peer
from ._reactor import Waiter
from ._task import CONSTRUCTOR, Task
from ._value import Value

if TYPE_CHECKING:
    import asyncio

    from ._gate import Channel, Gate, Key
    from .ref import ObjectRef

# In seconds. It is less than a program waits for its workers to end.
_CLEAN_UP_WITHIN = 2


class Caller(Peer):
    """A program that has dialled this worker."""

    def __init__(self, worker: Worker, channel: Channel, key: Key, is_creator: bool) -> None:
        super().__init__(worker.session, channel, "the program")
        self._worker = worker
        self._key = key
        self._is_creator = is_creator

    def unpack(self, packed: Packed) -> Value:
        if type(packed) is not dict:
            return super().unpack(packed)
        value = Value(b"")
        value.spans, value.failed = packed["spans"], packed["failed"]
        value.refs = tuple(map(self.adopt, packed["refs"]))
        name, size = packed["offer"]
        value.offer = Offer(self.reactor, self._key, name, size, self.adopt(packed["carrier"]))
        return value

    def _answer(self, ref: ObjectRef[Any]) -> None:
        """Another program may ask for a value that this worker has only been offered."""
        assert ref._value
        offer = ref._value.offer
        if not offer:
            super()._answer(ref)
            return

        def pass_on(carrier: ObjectRef[None]) -> None:
            assert ref._value
            assert carrier._value
            value = carrier._value if carrier._value.failed else ref._value
            value.segment = carrier._value.segment
            if not self.closed:
                self.send("value", ref.id, self.pack(value))

        offer.carrier._listen(pass_on)

    def on_call(self, call: int, code: Packed, name: str, args: Packed, given: list[Any], returns: int) -> None:
        task = Task(self, call, None if code is None else self.unpack(code), name, self.unpack(args), returns)
        if given:
            task.given = [(slot, self.unpack(value)) for slot, value in given]
        self._worker.accept(task)

    def on_recall(self) -> None:
        self._worker.hand_back(self)

    def on_cancel(self, call: int, force: bool) -> None:
        """A call that has begun can be stopped only with its process."""
        self._worker.hand_back(self)
        running = [task.id for task in self._worker.running]
        if call in running and (force or len(running) == 1):
            self.send("leaving", running)
            self.flush()
            _exit(0)

    def on_confirm(self, call: int) -> None:
        self.send("confirmed", call)

    def on_exit(self) -> None:
        self._worker.leave()

    def on_drained(self) -> None:
        self._worker.dispatch()

    def on_closed(self, heard_all: bool) -> None:
        super().on_closed(heard_all)
        self._worker.session.programs.remove(self)
        if self._is_creator and not self._worker.outlives_creator():
            _exit(0)
        self._worker.dispatch()


class _Runner(Waiter):
    """A thread that runs calls."""

    __slots__ = ("task",)
    task: Task | None


class Worker:
    def __init__(self, claim: dict[str, Any]) -> None:
        self.running: set[Task] = set()
        self.session = Guest(self.running, self._on_blocked)
        self._reactor = self.session.reactor
        self._concurrency: int = claim["concurrency"]
        self._is_pooled: bool = claim["pooled"]
        self._is_detached: bool = claim["detached"]
        self._queue: deque[Task] = deque()
        self._lent = 0
        self._object: Any = None
        self._is_open = self._is_pooled
        """It takes calls: an instance does so once it has been constructed."""
        self._main = _Runner(self._reactor)
        self._main.task = None
        self._idle = [self._main]
        self._loop: asyncio.AbstractEventLoop | None = None
        if claim["async"]:
            import asyncio

            self._loop = asyncio.new_event_loop()
            asyncio.set_event_loop(self._loop)

    def run(self) -> None:
        """Returns once the worker is to leave."""
        if self._loop:
            self._loop.run_forever()
        self._run_calls(self._main)

    def leave(self) -> None:
        """Waits for no call. If none is running, the main thread goes on to `clean_up`."""
        if self.running:
            _exit(0)
        self._is_open = False
        threading.Timer(_CLEAN_UP_WITHIN, _exit, [0]).start()
        if self._loop:
            self._loop.call_soon_threadsafe(self._loop.stop)
        self._main()

    def clean_up(self) -> None:
        """Stands in for Python's own ending, which waits for the user's threads and frees nothing that ours hold."""
        atexit._run_exitfuncs()
        if not self._is_pooled:
            self._object = None
            gc.collect()
        for thing in gc.get_objects():
            if type(thing) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
                with suppress(OSError, ValueError):  # it is closed
                    if thing.writable():
                        thing.flush()

    def outlives_creator(self) -> bool:
        return self._is_detached and (self._is_open or bool(self.running))

    def accept(self, task: Task) -> None:
        if task.name == CONSTRUCTOR:
            self._start(task)
        else:
            self._queue.append(task)
            self.dispatch()

    def hand_back(self, caller: Peer) -> None:
        """Only a pool does this, and a pool's worker has one caller."""
        caller.send("returned", [task.id for task in self._queue])
        self._queue.clear()

    def dispatch(self) -> None:
        while self._queue and self._is_open and len(self.running) - self._lent < self._concurrency:
            task = self._take_next()
            if task is None:
                return
            self._start(task)

    def _take_next(self) -> Task | None:
        """Passes over the callers that are not taking their replies, so that one cannot hold up the others."""
        stalled = set()
        for task in self._queue:
            caller = task.caller
            if caller not in stalled:
                caller.flush()
                if caller.is_drained():
                    self._queue.remove(task)
                    return task
                stalled.add(caller)
                if len(stalled) >= len(self.session.programs):
                    break
        return None

    def _start(self, task: Task) -> None:
        self.running.add(task)
        if self._loop:
            self._loop.call_soon_threadsafe(self._start_on_loop, task)
        elif self._idle:
            runner = self._idle.pop()
            runner.task = task
            runner()
        else:
            runner = _Runner(self._reactor, 0)
            runner.task = task
            threading.Thread(target=self._run_calls, args=(runner,), daemon=True).start()

    def _on_blocked(self, task: Task, blocked: bool) -> None:
        if self._is_pooled:
            self._lent += 1 if blocked else -1
            if self._queue:
                self.hand_back(task.caller)
        task.caller.send("blocked", task.id, blocked)

    def _run_calls(self, runner: _Runner) -> None:
        while True:
            if runner.task is None:
                self._reactor.wait(runner, float("inf"))
            if runner.task is None or not self._run_one(runner):
                return

    def _run_one(self, runner: _Runner) -> bool:
        """Returns whether the thread is still needed."""
        task = runner.task
        assert task
        running_task.set(task)
        started = time.perf_counter()
        try:
            result = task.call(self._object)
            if type(result) is CoroutineType:
                import asyncio

                result = asyncio.run(result)
            values = self._outcome(task, result)
        except BaseException as error:
            values = task.failure(error)
        running_task.set(None)
        with self._reactor:
            stays = runner is self._main or len(self._idle) < self._concurrency
            runner.task, runner.left = None, 1
            if stays:
                self._idle.append(runner)
            self._finish(task, values, time.perf_counter() - started)
        return stays

    def _start_on_loop(self, task: Task) -> None:
        assert self._loop
        task.coroutine = self._loop.create_task(self._run_on_loop(task))

    async def _run_on_loop(self, task: Task) -> None:
        running_task.set(task)
        try:
            result = task.call(self._object)
            values = self._outcome(task, await result if type(result) is CoroutineType else result)
        except BaseException as error:
            values = task.failure(error)
        task.coroutine = None
        with self._reactor:
            self._finish(task, values, 0.0)

    def _outcome(self, task: Task, result: object) -> list[Value]:
        if task.name != CONSTRUCTOR:
            return task.values(result)
        self._object = result
        return task.values(None)

    def _finish(self, task: Task, values: list[Value], seconds: float) -> None:
        if task.waits:  # it has left something waiting behind
            task.waits = 0
            self._on_blocked(task, False)
        task.has_ended = True
        self.running.remove(task)
        caller = task.caller
        if not caller.closed:
            caller.send("done", task.id, seconds, [caller.pack(value) for value in values])
        if task.name == CONSTRUCTOR:
            self._is_open = not values[0].failed
            if caller.closed and not self._is_open:
                _exit(1)
        self.dispatch()


def serve(gate: Gate, claim: dict[str, Any], lifeline: socket.socket) -> NoReturn:
    worker = Worker(claim)
    _session.active = worker.session
    gate.resume = _resume.Acceptor()
    claimed = threading.Event()
    if not claim["lifeline"]:
        lifeline.close()

    def welcome() -> None:
        while True:
            channel, hello = gate.arrivals.get()
            try:
                channel.say({"protocol": _gate.PROTOCOL, "python": sys.version_info[:2]})
            except OSError:
                channel.socket.close()
                continue
            if hello["creator"] and claim["lifeline"]:
                _die_with(lifeline)
            with worker.session.reactor:
                worker.session.programs.append(Caller(worker, channel, gate.key, hello["creator"]))
            if hello["creator"]:
                claimed.set()

    def tidy() -> None:
        if not claimed.wait(_gate.CLAIM_WITHIN):
            _exit(_gate.UNCLAIMED)
        while True:
            time.sleep(0.5)
            _memory.free_old_spares()

    for chore in (welcome, tidy):
        threading.Thread(target=chore, daemon=True).start()
    worker.run()
    worker.clean_up()
    _exit(0)


def _die_with(lifeline: socket.socket) -> None:
    """Nothing more comes on it but its end, and then the kernel sends SIGIO. That is fatal, whoever holds the GIL."""
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def _exit(status: int) -> NoReturn:
    """Waits for no call and no thread. The worker's streams are unbuffered."""
    os._exit(status)
