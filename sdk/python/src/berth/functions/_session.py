"""What the public calls need from the process that they run in, be it a program or a worker."""

from __future__ import annotations

import os
import queue
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from ..errors import BerthError, InvalidError
from . import _memory
from ._reactor import Reactor, Waiter
from .errors import GetTimeoutError

if TYPE_CHECKING:
    from ._spec import Spec
    from ._value import Value
    from .instance import Identity
    from .ref import ObjectRef

    Refs = Sequence[ObjectRef[Any]]
    Arguments = tuple[Value, Sequence[tuple[int | str, ObjectRef[Any]]]]
    """The pickled arguments, and the references whose values go in at some positions and keywords."""

_NO_LOAN = nullcontext()

active: Session | None = None


def current() -> Session:
    if active is None:
        raise BerthError("Berth is not initialized in this process; call init() first")
    return active


def seconds(timeout: float | None) -> float:
    if timeout is None or timeout == -1:
        return float("inf")
    if not timeout >= 0:
        raise InvalidError(f"the timeout is {timeout}; give a number of seconds, or -1 for no limit")
    return timeout


def _forget_in_child() -> None:
    """The session's threads are not in a forked child."""
    global active
    active = None


os.register_at_fork(after_in_child=_forget_in_child)


class Session(ABC):
    is_program = False

    def __init__(self) -> None:
        _memory.allow_many_files()
        self.reactor = Reactor()
        self.shared: WeakValueDictionary[str, ObjectRef[Any]] = WeakValueDictionary()
        """The references that other processes know, by id."""
        self._callbacks: queue.SimpleQueue[Callable[[], None] | None] | None = None

    @abstractmethod
    def invoke(self, target: tuple[Spec, Value] | Identity, name: str, arguments: Arguments, results: Refs) -> None:
        """Calls a function, given by its options and its code, or a method of an instance."""

    @abstractmethod
    def create(self, spec: Spec, identity: Identity, code: Value, arguments: Arguments) -> Identity:
        """Submits an instance's worker, and completes its identity. It does not wait for a node."""

    @abstractmethod
    def find(self, name: str, namespace: str, timeout: float | None = None) -> Identity: ...

    @abstractmethod
    def terminate(self, identity: Identity, wait: bool) -> None: ...

    @abstractmethod
    def cancel(self, refs: Refs, force: bool, recursive: bool) -> None: ...

    def lending(self) -> AbstractContextManager[None]:
        """Lends the room of the call that is running, if any, for as long as it waits."""
        return _NO_LOAN

    def is_used(self) -> bool:
        return True

    def why_late(self, ref: ObjectRef[Any]) -> str:
        return ""

    def get(self, refs: Refs, timeout: float | None, allow_partial: bool = False) -> list[Any]:
        timeout = seconds(timeout)
        if len(refs) != 1 or refs[0]._value is None:
            self.wait(refs, len(refs), timeout, until_failure=not allow_partial)
        values = [ref._value for ref in refs]
        if allow_partial:
            return [value.load() if value and not value.failed else None for value in values]
        if None not in values:
            return [value.load() for value in values]  # type: ignore[union-attr]
        for value in values:
            if value and value.failed:
                value.load()
        late = f"{values.count(None)} of {len(refs)} values were" if len(refs) > 1 else "the value was"
        raise GetTimeoutError(f"{late} not ready in {timeout:g} s{self.why_late(refs[values.index(None)])}")

    def wait(self, refs: Refs, count: int, timeout: float, until_failure: bool = False) -> None:
        """Returns once `count` of the values are here, or the time is up."""
        waiter = Waiter(self.reactor, count)

        def count_or_give_up(ref: ObjectRef[Any]) -> None:
            if ref._value and ref._value.failed:
                waiter.left = min(waiter.left, 1)
            waiter()

        listener = count_or_give_up if until_failure and count > 1 else waiter
        self.reactor.defer_interrupts()
        try:
            with self.reactor:
                for ref in refs:
                    ref._listen(listener)
                    if waiter.left <= 0:
                        return
            if waiter.left > 0 and timeout > 0:
                with self.lending():
                    self.reactor.wait(waiter, timeout)
        finally:
            if waiter.left > 0 or len(refs) > 1:
                with self.reactor.lock:
                    for ref in refs:
                        if ref._listeners:
                            ref._ignore(listener)

    def when_ready(self, ref: ObjectRef[Any], callback: Callable[[], None]) -> None:
        """Calls back in a thread apart, since a user's code must not run under the lock."""
        with self.reactor:
            if self._callbacks is None:
                self._callbacks = queue.SimpleQueue()
                threading.Thread(target=self._call_back, name="berth-futures", daemon=True).start()
            callbacks = self._callbacks
            ref._listen(lambda _: callbacks.put(callback))

    def close(self) -> None:
        self.reactor.close()
        if self._callbacks:
            self._callbacks.put(None)

    def _call_back(self) -> None:
        assert self._callbacks
        while callback := self._callbacks.get():
            callback()
            del callback  # it holds a value
