"""Passes values and references over a link, and keeps each alive for as long as the other end needs it.

A reference is *exported* with each message that holds it: the sender keeps it, and counts. The
receiver *releases* it once for each time, when it has the value, has let go of the reference, or knew
it already. It *fetches* the value only if somebody asks. Each end deals only with its neighbour,
so there is no global count to repair: when a link closes, its exports go and its imports fail.
What a worker has `put` travels with its first export, since the worker may not be there to be asked.

A function's code and large arguments are sent once, and *kept* by the receiver until the sender's
copy has been freed.

Each message names the method that takes it, without the `on_`.
"""

from __future__ import annotations

import weakref
from collections import Counter
from functools import partial
from typing import TYPE_CHECKING, Any

from ._link import Link, Message
from ._value import Value, failure
from .errors import WorkerError
from .ref import ObjectRef

if TYPE_CHECKING:
    from ._gate import Channel
    from ._session import Session

Packed = Any
"""A value as it is sent: its pickle alone, a tuple of its parts, the key of one that is kept, or a list of both.

An offer of one is a dictionary.
"""
Exported = str | tuple[str, Packed]
"""A reference as it is sent: its id, perhaps with its value."""


class Peer(Link):
    def __init__(self, session: Session, channel: Channel, title: str) -> None:
        super().__init__(session.reactor, channel)
        self.title = title
        self.exports: dict[str, ObjectRef[Any]] = {}
        self._export_counts: Counter[str] = Counter()
        self._imports: dict[str, weakref.ref[ObjectRef[Any]]] = {}
        self._fetching: dict[str, ObjectRef[Any]] = {}
        self._shared = session.shared
        self._gives_values = not session.is_program
        self._kept: dict[int, Value] = {}
        self._kept_by_peer: dict[int, weakref.ref[Value]] = {}

    def on_messages(self, messages: list[Message]) -> None:
        for kind, *fields in messages:
            if not self.closed:
                getattr(self, "on_" + kind)(*fields)

    def on_closed(self, heard_all: bool) -> None:
        imports = [ref for weak in self._imports.values() if (ref := weak())]
        self.exports, self._export_counts, self._imports, self._fetching = {}, Counter(), {}, {}
        self._kept, self._kept_by_peer = {}, {}
        for ref in imports:
            ref._settle(failure(WorkerError(f"the value is lost, as {self.title} had it and is gone")))

    def pack(self, value: Value) -> Packed:
        if value.segment is None and not value.refs and not value.failed:
            return value.data
        if value.segment:
            self.send_segment(value.segment)
        return value.data, value.spans, [self.export(ref) for ref in value.refs], value.failed

    def pack_to_share(self, value: Value) -> Packed:
        """Is for a value that other workers may be sent too."""
        return self.pack(value)

    def pack_to_keep(self, value: Value) -> Packed:
        key = id(value)
        known = self._kept_by_peer.get(key)
        if known and known() is value:
            return key
        self._kept_by_peer[key] = weakref.ref(value, lambda weak: self.reactor.post(partial(self._forget, key, weak)))
        return [key, self.pack_to_share(value)]

    def unpack(self, packed: Packed) -> Value:
        if type(packed) is bytes:
            return Value(packed)
        if type(packed) is int:
            return self._kept[packed]
        if type(packed) is list:
            value = self._kept[packed[0]] = self.unpack(packed[1])
            return value
        value = Value(packed[0])
        _, value.spans, ids, value.failed = packed
        if value.spans:
            value.segment = self.segments.popleft()
        value.refs = tuple(map(self.adopt, ids))
        return value

    def export(self, ref: ObjectRef[Any]) -> Exported:
        value = ref._value if self._gives_values and ref.id not in self._shared else None
        self._shared[ref.id] = self.exports[ref.id] = ref
        self._export_counts[ref.id] += 1
        return (ref.id, self.pack(value)) if value else ref.id

    def adopt(self, exported: Exported) -> ObjectRef[Any]:
        """Gives this process's reference for one that the peer has exported."""
        if isinstance(exported, str):
            ref_id, ref = exported, self._shared.get(exported)
        else:
            ref_id, ref = exported[0], ObjectRef(self.unpack(exported[1]))
            ref._id = ref_id
            self._shared[ref_id] = ref
        if ref is not None:
            self.send("release", ref_id)
            return ref
        ref = ObjectRef()
        ref._id = ref_id
        self.expect(ref)
        return ref

    def expect(self, ref: ObjectRef[Any]) -> None:
        """Takes a new reference as exported by the peer."""
        ref_id = ref.id
        ref._source = self
        self._shared[ref_id] = ref
        if ref_id in self._imports:  # an earlier one has just been let go
            self.send("release", ref_id)
        self._imports[ref_id] = weakref.ref(ref, lambda weak: self.reactor.post(partial(self._let_go, ref_id, weak)))

    def fetch(self, ref: ObjectRef[Any]) -> None:
        if ref.id not in self._fetching:
            self._fetching[ref.id] = ref
            self.send("fetch", ref.id)

    def on_fetch(self, ref_id: str) -> None:
        self.exports[ref_id]._listen(self._answer)

    def on_value(self, ref_id: str, packed: Packed) -> None:
        self._fetching.pop(ref_id)._settle(self.unpack(packed))
        del self._imports[ref_id]
        self.send("release", ref_id)

    def on_release(self, ref_id: str) -> None:
        self._export_counts[ref_id] -= 1
        if not self._export_counts[ref_id]:
            del self._export_counts[ref_id], self.exports[ref_id]

    def on_forget(self, key: int) -> None:
        del self._kept[key]

    def _answer(self, ref: ObjectRef[Any]) -> None:
        assert ref._value
        if not self.closed:
            self.send("value", ref.id, self.pack_to_share(ref._value))

    # By the time that these run, the key may have come to mean something else.

    def _let_go(self, ref_id: str, weak: weakref.ref[ObjectRef[Any]]) -> None:
        if self._imports.get(ref_id) is weak:
            del self._imports[ref_id]
            self.send("release", ref_id)

    def _forget(self, key: int, weak: weakref.ref[Value]) -> None:
        if self._kept_by_peer.get(key) is weak:
            del self._kept_by_peer[key]
            self.send("forget", key)
