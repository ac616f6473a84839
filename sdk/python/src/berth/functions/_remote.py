"""A worker, as its program sees it: the calls that it has been sent, and what it asks in turn."""

from __future__ import annotations

import os
import time
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from . import _lending, _memory
from ._call import Call
from ._link import Message
from ._neighbours import WORTH_SHARING
from ._peer import Exported, Packed, Peer
from ._spec import Spec
from ._value import Value
from .instance import Identity
from .ref import ObjectRef

if TYPE_CHECKING:
    from ._gate import Channel
    from ._launch import Launch
    from ._session import Arguments

Needs = list[tuple[int | str, Exported]]

_CANCEL_WITHIN = 3
_CARRIED = ((0, 0),)
"""The spans of a value that only carries a segment."""


class Remote(Peer):
    def __init__(self, launch: Launch, channel: Channel) -> None:
        self.program = launch.lane.program
        super().__init__(self.program, channel, f"the worker {launch.name} on {launch.node}")
        self.launch = launch
        self.lane = launch.lane
        self.calls: dict[int, Call] = {}
        """Those that it has been sent and has not answered, in order."""
        self.blocked = 0
        """How many of them wait for values."""
        self.backlog = 0.0
        """The seconds that they are expected to take."""
        self.since = time.monotonic()
        """When it last ended a call, or began one after being idle."""
        self.is_recalling = False
        self.is_yielding = False
        """It takes no more calls, as another job needs its room."""
        self.is_dismissed = False
        self._segments_held: WeakSet[_memory.Segment] = WeakSet()
        self._doomed = 0, 0.0
        self._asked_to_confirm = self._confirmed = 0
        self._begun_at_exit: list[int] | None = None

    def busy(self) -> int:
        return len(self.calls) - self.blocked

    def start(self, call: Call) -> None:
        if not self.calls:
            self.since = time.monotonic()
        self.calls[call.id] = call
        call.remote = self
        code = None
        if call.code:
            code = self.pack_to_keep(call.code)
            call.cost = call.code.seconds
            self.backlog += call.cost
        args = self.pack(call.args)
        given = []
        for slot, ref in call.needs:
            value = ref._value
            assert value
            given.append((slot, self.pack_to_keep(value) if value.segment else self.pack(value)))
        self.send("call", call.id, code, call.name, args, given, len(call.results))

    def dismiss(self) -> None:
        """Asks it to exit, which ends its job."""
        if not self.is_dismissed:
            self.is_dismissed = True
            self.since = time.monotonic()
            self.send("exit")

    def has_all_calls(self) -> bool:
        """Says whether they would survive this process. What a network has yet to deliver would not, so it asks."""
        last = next(reversed(self.calls), 0)
        if self.shares_memory() or not last:
            return self.is_drained()
        if last != self._asked_to_confirm:
            self._asked_to_confirm = last
            self.send("confirm", last)
        return last == self._confirmed

    def is_idle(self) -> bool:
        return not self.calls and not self._fetching

    def expect(self, ref: ObjectRef[Any]) -> None:
        """Fetches at once, so that the value outlives the worker."""
        super().expect(ref)
        self.fetch(ref)

    def pack_to_share(self, value: Value) -> Packed:
        """Only offers a large segment to a far worker; see `_neighbours`."""
        segment = value.segment
        is_large = segment and segment.size >= WORTH_SHARING and value.spans is not _CARRIED
        # An offer is lost with the program, and taking one would hold up an event loop.
        if (
            not segment
            or not is_large
            or self.shares_memory()
            or self.launch.outlives_program()
            or self.lane.spec.is_async
        ):
            return self.pack(value)
        segment.name = segment.name or os.urandom(16).hex()
        carrier = Value(b"")
        carrier.segment, carrier.spans = segment, _CARRIED
        refs = [self.export(ref) for ref in value.refs]
        return {
            "spans": value.spans,
            "refs": refs,
            "failed": value.failed,
            "offer": (segment.name, segment.size),
            "carrier": self.export(ObjectRef(carrier)),
        }

    def unpack(self, packed: Packed) -> Value:
        """The kernel counts shared memory against the process that wrote it, for as long as anybody holds it.

        So past a point the program takes a copy, or a worker would be killed for results that it has returned.
        """
        value = super().unpack(packed)
        segment = value.segment
        if segment and self.launch.memory_limit and self.shares_memory():
            if segment.size + sum(held.size for held in self._segments_held) > self.launch.memory_limit / 4:
                value.segment, _ = _memory.store([segment.view()])
            else:
                self._segments_held.add(segment)
        return value

    def cancel(self, call: Call, force: bool) -> None:
        self.send("cancel", call.id, force)
        if force or len(self.calls) == 1:
            self._doomed = call.id, time.monotonic() + _CANCEL_WITHIN

    def is_past_hope(self, now: float) -> bool:
        """A call that holds the GIL keeps its worker from hearing that it is cancelled."""
        call_id, deadline = self._doomed
        return (call_id in self.calls and now > deadline) or self.is_cut_off()

    def on_messages(self, messages: list[Message]) -> None:
        super().on_messages(messages)
        self.lane.feed(self)
        if self.launch.borrowed or self.launch.lent:
            _lending.feed_partners(self)

    def on_closed(self, heard_all: bool) -> None:
        super().on_closed(heard_all)
        self.lane.remotes.remove(self)
        begun: list[Call] = []
        unbegun: list[Call] = []
        slots = self.lane.spec.concurrency
        for call in self.calls.values():
            if self._begun_at_exit is not None:
                may_have_begun = call.id in self._begun_at_exit
            else:
                may_have_begun = not heard_all or call.waited or slots > 0
                slots -= not (call.waited and self.lane.spec.is_pooled)
            call.remote, call.blocked, call.waited = None, False, False
            if not call.has_ended:
                (begun if may_have_begun else unbegun).append(call)
        self.calls.clear()
        self.blocked = 0
        _lending.end_loans(self.launch)
        self.lane.on_lost(self, begun, unbegun)
        self.launch.on_link_closed(self.is_dismissed or self._begun_at_exit is not None)

    # What the worker says of its calls.

    def on_done(self, call_id: int, seconds: float, packed: list[Packed]) -> None:
        call = self._take(call_id)
        values = [self.unpack(value) for value in packed]
        self.since = time.monotonic()
        if call.code:
            # One slow call is enough to stop the sending ahead, and it takes several quick ones to start it again.
            call.code.seconds = max(seconds, 0.7 * call.code.seconds + 0.3 * seconds, 1e-6)
        if call.retries and values[0].failed:
            call.retries -= 1
            self.lane.requeue([call])
        else:
            call.end(values)

    def on_blocked(self, call_id: int, blocked: bool) -> None:
        call = self.calls[call_id]
        call.blocked, call.waited = blocked, True
        self.blocked += 1 if blocked else -1
        self.program.hurry()

    def on_returned(self, call_ids: list[int]) -> None:
        self.is_recalling = False
        self.lane.requeue([self._take(call_id) for call_id in call_ids])

    def on_confirmed(self, call_id: int) -> None:
        self._confirmed = call_id

    def on_leaving(self, begun: list[int]) -> None:
        self.is_dismissed = True
        self._begun_at_exit = begun

    def _take(self, call_id: int) -> Call:
        call = self.calls.pop(call_id)
        call.remote, call.waited = None, False
        self.backlog = self.backlog - call.cost if self.calls else 0.0
        return call

    # What the code in the worker asks for; see `Guest`.

    def on_invoke(
        self, spec: Message, code: Packed, parent: int, name: str, args: Packed, needs: Needs, ids: list[str]
    ) -> None:
        function = self.program.intern(self.unpack(code))
        arguments = self._arguments(args, needs)
        self.program.call_function(Spec(*spec), function, name, arguments, self._results(ids), parent)

    def on_invoke_method(
        self, identity: Message, parent: int, name: str, args: Packed, needs: Needs, ids: list[str]
    ) -> None:
        # An instance is one caller, and so is each call of a function.
        caller = self.launch.name, parent if self.lane.spec.is_pooled else 0
        self.program.call_method(Identity(*identity), name, self._arguments(args, needs), self._results(ids), caller)

    def on_create(
        self, answer: str, spec: Message, identity: Message, code: Packed, args: Packed, needs: Needs
    ) -> None:
        recipe = Spec(*spec), Identity(*identity), self.unpack(code), self._arguments(args, needs)
        self.program.answer(self._results([answer]), lambda: self.program.create(*recipe, parent=0))

    def on_find(self, answer: str, name: str, namespace: str, timeout: float | None) -> None:
        self.program.answer(self._results([answer]), lambda: self.program.find(name, namespace, timeout))

    def on_terminate(self, answer: str, identity: Message, wait: bool) -> None:
        self.program.answer(self._results([answer]), lambda: self.program.terminate(Identity(*identity), wait))

    def on_cancel(self, ids: list[str], force: bool, recursive: bool) -> None:
        self.program.cancel([self.exports[ref_id] for ref_id in ids if ref_id in self.exports], force, recursive)

    def _arguments(self, args: Packed, needs: Needs) -> Arguments:
        return self.unpack(args), [(slot, self.adopt(ref)) for slot, ref in needs]

    def _results(self, ids: list[str]) -> list[ObjectRef[Any]]:
        refs: list[ObjectRef[Any]] = [ObjectRef() for _ in ids]
        for ref, ref_id in zip(refs, ids, strict=True):
            ref._id = ref_id
            self.export(ref)
        return refs
