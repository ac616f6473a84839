"""References to values."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from . import _session
from ._value import Value, found

if TYPE_CHECKING:
    import asyncio
    from concurrent.futures import Future

    from ._call import Call
    from ._peer import Peer

T = TypeVar("T")


class ObjectRef(Generic[T]):
    """A value that `put` stored or that a call will return. Pass it to `get`, `await` it, or give it as an argument.

    A process has one such object for each value, and the value is freed with the last of them.
    """

    __slots__ = ("__weakref__", "_call", "_id", "_listeners", "_source", "_value")

    def __init__(self, value: Value | None = None) -> None:
        self._value = value
        self._id = ""
        self._listeners: list[Callable[[ObjectRef[T]], object]] | None = None
        self._call: Call | None = None
        """In a program, the call that will give the value."""
        self._source: Peer | None = None
        """The peer that has the value, until it has been asked for it."""

    @property
    def id(self) -> str:
        if not self._id:
            self._id = os.urandom(12).hex()
        return self._id

    def __repr__(self) -> str:
        return f"ObjectRef({self.id})"

    def __copy__(self) -> ObjectRef[T]:
        return self

    def __deepcopy__(self, _: object) -> ObjectRef[T]:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        if found.refs is None:
            raise TypeError("an ObjectRef means nothing outside its program; pickle the value that get() gives")
        found.refs.append(self)
        return _found_at, (len(found.refs) - 1,)

    def __await__(self) -> Generator[Any, None, T]:
        import asyncio

        # The error is raised here, since asyncio would take a StopIteration for a result.
        session = _session.current()
        if self._value is None:
            with session.lending():
                yield from asyncio.wrap_future(self._future(lambda value: None)).__await__()
        return self.get(0)

    def get(self, timeout: float | None = 300) -> T:
        """Is `berth.get` of this reference."""
        value: T = _session.current().get([self], timeout)[0]
        return value

    def wait(self, timeout: float | None = None) -> None:
        """Is `get`, with no result and by default no limit."""
        self.get(timeout)

    def done(self) -> bool:
        """Says whether the value, or the call's error, is here."""
        _session.current().wait([self], 1, 0)
        return self._value is not None

    def is_exception(self) -> bool:
        """Waits for the call, and says whether it failed."""
        _session.current().wait([self], 1, float("inf"))
        return self._value is not None and self._value.failed

    def cancel(self) -> None:
        """Is `berth.cancel` of this reference."""
        _session.current().cancel([self], False, False)

    def get_future(self) -> Future[T]:
        """Gives a future of the value. Cancelling the future leaves the call alone."""
        return self._future(Value.load)

    def as_future(self) -> asyncio.Future[T]:
        """Is `get_future`, for asyncio."""
        import asyncio

        return asyncio.ensure_future(self)

    def _future(self, load: Callable[[Value], Any]) -> Future[Any]:
        from concurrent.futures import Future

        future: Future[Any] = Future()

        def resolve() -> None:
            assert self._value
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(load(self._value))
                except BaseException as error:
                    future.set_exception(error)

        _session.current().when_ready(self, resolve)
        return future

    # The rest is for the runtime, under its lock.

    def _listen(self, listener: Callable[[ObjectRef[T]], object]) -> None:
        """Tells the listener once the value is here, which may be now."""
        if self._value is not None:
            listener(self)
        elif self._listeners is not None:
            self._listeners.append(listener)
        else:
            self._listeners = [listener]
            if self._source:
                self._source.fetch(self)

    def _ignore(self, listener: Callable[[ObjectRef[T]], object]) -> None:
        if self._listeners:
            with suppress(ValueError):
                self._listeners.remove(listener)

    def _settle(self, value: Value) -> None:
        if self._value is None:
            listeners = self._listeners
            self._value = value
            self._listeners = self._call = self._source = None
            for listener in listeners or ():
                listener(self)


def _found_at(position: int) -> ObjectRef[Any]:
    assert found.refs is not None
    return found.refs[position]
