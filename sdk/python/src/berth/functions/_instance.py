"""An instance of a class, as a program that calls it sees it.

Each caller's calls go to its one worker in order, so one that misses a value holds up that caller's
later ones. It must hold up nobody else's, as the value may depend on them.

Only the program that created an instance has its constructor's arguments, and can recover it. Any
other finds it by the name of its job.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ._call import Call
from ._lane import Lane
from ._launch import Launch
from ._task import CONSTRUCTOR
from ._value import Value, failure
from .errors import WorkerError
from .ref import ObjectRef

if TYPE_CHECKING:
    from ._program import Program
    from ._remote import Remote
    from ._session import Arguments
    from ._spec import Spec
    from .instance import Identity

_SEND_AT_ONCE = 64
_MOST_AHEAD = 512


class Instance(Lane):
    def __init__(self, program: Program, spec: Spec, identity: Identity) -> None:
        super().__init__(program, spec, identity.class_name)
        self.identity = identity
        self.recipe: tuple[Value, Arguments] | None = None
        """The class and its constructor's arguments, for as long as this program may need them."""
        self.constructed: ObjectRef[None] = ObjectRef()
        self.is_own = False
        """This program created it."""
        self.is_wanted_by_worker = False
        self.fault: Value | None = None
        """Why it has ended for good."""
        self._queue: deque[Call] = deque()
        self._held: dict[object, deque[Call]] = {}
        """By caller, the calls from the first that misses a value."""
        self._recoveries = spec.recover_retry_times

    def launch(self) -> Launch:
        labels = [f"yr.instance:{self.title}"]
        if self.identity.name:
            labels.append(f"yr.name:{self.identity.name}")
        return Launch(self, labels, self.identity, self.is_own)

    def may_borrow(self) -> bool:
        return self.is_wanted_by_worker

    def construct(self) -> None:
        assert self.recipe
        code, arguments = self.recipe
        if not self._recoveries:
            self.recipe = None
        self.constructed = ObjectRef()
        self.constructed._listen(self._on_constructed)
        Call(self, code, CONSTRUCTOR, arguments, [self.constructed]).begin()

    def submit(self, call: Call) -> None:
        if self.fault:
            call.end([self.fault])
            return
        if call.name == CONSTRUCTOR:
            self._queue.appendleft(call)
        else:
            call.retries = self.spec.retry_times
            is_held = call.missing or call.caller in self._held
            (self._held.setdefault(call.caller, deque()) if is_held else self._queue).append(call)
        if not self.remotes:
            self.is_wanted_by_worker |= call.parent is not None
        elif len(self.remotes[0].calls) < _SEND_AT_ONCE + self.spec.concurrency:
            self.feed(self.remotes[0])

    def unblock(self, call: Call) -> None:
        held = self._held.get(call.caller)
        while held and (held[0].has_ended or not held[0].missing):
            self._queue.append(held.popleft())
        if not held:
            self._held.pop(call.caller, None)
        if self.remotes:
            self.feed(self.remotes[0])

    def requeue(self, calls: Sequence[Call]) -> None:
        self._queue.extendleft(reversed(calls))

    def feed(self, remote: Remote) -> None:
        queue = self._queue
        # A call that is tried again must not be overtaken.
        most = self.spec.concurrency + (0 if self.spec.retry_times else _MOST_AHEAD)
        # Waiting until half have ended makes for fewer and larger writes.
        if queue and len(remote.calls) <= self.spec.concurrency + _MOST_AHEAD // 2:
            self._send(remote, most)

    def send_all(self) -> bool:
        """Says whether the instance now has all that it needs from this program."""
        for remote in self.remotes:
            self._send(remote, math.inf)
        is_built = not self.is_own or self.constructed._value is not None
        is_sent = not self._queue and not self._held and all(remote.has_all_calls() for remote in self.remotes)
        return bool(self.fault) or (is_built and is_sent)

    def _send(self, remote: Remote, most: float) -> None:
        queue = self._queue
        while queue and not remote.closed and len(remote.calls) < most:
            if queue[0].has_ended:
                queue.popleft()
            elif queue[0].missing:
                return
            else:
                remote.start(queue.popleft())

    def on_launched(self, remote: Remote) -> None:
        self.feed(remote)

    def on_launch_failed(self, error: Exception) -> None:
        self.end(failure(error))

    def on_lost(self, remote: Remote, begun: list[Call], unbegun: list[Call]) -> None:
        if self.fault:
            for call in begun + unbegun:
                call.end([self.fault])
            return
        recovers = self._recoveries > 0 and self.recipe is not None
        again = [call for call in begun if recovers and (call.retries or call.name == CONSTRUCTOR)]
        lost = [call for call in begun if call not in again]
        for call in again:
            call.retries = max(call.retries - 1, 0)
        self.requeue(again + unbegun)

        def conclude(error: Exception, _: bool) -> None:
            value = failure(error)
            for call in lost:
                call.end([value])
            if not recovers or self.fault or remote.launch.was_stopped:
                self.end(value)
                return
            self._recoveries -= 1
            if self.constructed._value:
                self.construct()
            self.launch().start()

        remote.launch.ask_why_it_ended(conclude)

    def end(self, fault: Value) -> None:
        """Fails all its calls, now and later, and lets its worker go if that is this program's to do."""
        if self.fault:
            return
        self.fault = fault
        self.recipe = None
        calls, self._queue = self._queue, deque()
        while self._held:
            calls.extend(self._held.popitem()[1])
        for launch in list(self.launches):
            launch.cancel()
        for remote in list(self.remotes):
            calls.extend(remote.calls.values())
            if remote.launch.is_creator:
                remote.dismiss()
            else:
                remote.close()
        for call in calls:
            call.end([fault])

    def terminated(self) -> Value:
        return failure(WorkerError(f"this instance of {self.title} has been terminated"))

    def _on_constructed(self, ref: ObjectRef[Any]) -> None:
        if ref._value and ref._value.failed and not self.program.is_closed:
            self.end(ref._value)
