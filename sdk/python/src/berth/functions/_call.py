"""One call, as its program sees it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ._value import Value

if TYPE_CHECKING:
    from ._lane import Lane
    from ._remote import Remote
    from ._session import Arguments, Refs
    from .ref import ObjectRef


class Call:
    """Waits for the references among its arguments, then in its lane, and then on a worker."""

    __slots__ = (
        *("args", "blocked", "caller", "code", "cost", "has_ended", "id", "lane", "missing"),
        *("name", "needs", "parent", "remote", "results", "retries", "waited"),
    )

    def __init__(self, lane: Lane, code: Value | None, name: str, arguments: Arguments, results: Refs) -> None:
        self.id = next(lane.program.numbers)
        self.lane = lane
        self.code = code
        self.name = name
        self.args, self.needs = arguments
        self.results = results
        self.missing = len(self.needs)
        """How many of the needed values have yet to come."""
        self.retries = 0
        self.parent: int | None = None
        """Is set if a worker made the call: to the id of the call that it was running, or to 0."""
        self.caller: object = None
        """For a method, the calls that have the same caller keep their order."""
        self.remote: Remote | None = None
        self.cost = 0.0
        """The seconds that it was expected to take when it was sent."""
        self.blocked = False
        self.waited = False
        """It has been blocked, so it has certainly begun."""
        self.has_ended = False

    def begin(self) -> None:
        self.lane.program.calls[self.id] = self
        for ref in self.results:
            ref._call = self
        if self.lane.program.is_closed:  # another thread is ending it
            self.end([self.lane.program.finalized()])
            return
        self.lane.submit(self)
        for _, ref in self.needs:
            ref._listen(self._on_value)

    def end(self, values: Sequence[Value]) -> None:
        """Takes a value for each result, or one failure for all."""
        if self.has_ended:
            return
        self.has_ended = True
        program = self.lane.program
        del program.calls[self.id]
        results, self.results, self.needs = self.results, (), ()
        if len(results) == 1 and not results[0]._listeners:
            results[0]._settle(values[0])
        else:
            program.settle(results, values)

    def _on_value(self, ref: ObjectRef[Any]) -> None:
        assert ref._value
        self.missing -= 1
        if ref._value.failed:
            self.end([ref._value])
        if self.has_ended or not self.missing:
            self.lane.unblock(self)
