"""Turns objects into values that can be kept and sent, and back."""

from __future__ import annotations

import io
import marshal
import pickle
import threading
from collections import ChainMap
from types import CodeType
from typing import TYPE_CHECKING, Any, ClassVar

import cloudpickle

from . import _memory
from ._memory import Segment, Span

if TYPE_CHECKING:
    from ._neighbours import Offer
    from .ref import ObjectRef

LARGE = 512 << 10
"""From this many bytes, a value lies in shared memory."""

_PLAIN = frozenset({type(None), bool, int, float})


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Keeps the names of files in code, which cloudpickle drops and a traceback needs."""

    dispatch_table: ClassVar = ChainMap(
        {CodeType: lambda code: (marshal.loads, (marshal.dumps(code),))}, *cloudpickle.Pickler.dispatch_table.maps
    )


class _Found(threading.local):
    refs: list[ObjectRef[Any]] | None = None


found = _Found()
"""The references in the object that this thread is pickling or unpickling."""


class Value:
    """A pickled object. A large one has its pickle and then its buffers at `spans` of a segment.

    It keeps alive the references that are inside it.
    """

    __slots__ = ("__weakref__", "data", "failed", "function", "offer", "refs", "seconds", "segment", "spans")

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.segment: Segment | None = None
        self.offer: Offer | None = None
        """In a worker, it stands for the segment until that is needed."""
        self.spans: tuple[Span, ...] = ()
        self.refs: tuple[ObjectRef[Any], ...] = ()
        self.failed = False
        """The object is an exception to raise."""
        self.function: Any = None
        """For a function in a worker: the function, unpickled once."""
        self.seconds = 0.0
        """For a function in a program: how long its calls have lately taken, or 0 if none has ended."""

    def load(self) -> Any:
        offer = self.offer
        if offer:
            self.segment = offer.take()
            self.offer = None
        loaded = self._load_in_parts() if self.segment or self.refs else pickle.loads(self.data)
        if self.failed:
            raise loaded
        return loaded

    def _load_in_parts(self) -> Any:
        outer, found.refs = found.refs, list(self.refs)
        try:
            if self.segment is None:
                return pickle.loads(self.data)
            view = self.segment.view()
            data, *buffers = (view[start:end] for start, end in self.spans)
            return pickle.loads(data, buffers=buffers)
        finally:
            found.refs = outer


def dump(thing: object) -> Value:
    if type(thing) in _PLAIN:
        return Value(pickle.dumps(thing))
    buffers: list[memoryview] = []

    def keep_in_band(buffer: pickle.PickleBuffer) -> bool:
        raw = buffer.raw()
        if len(raw) < LARGE // 8:
            return True
        buffers.append(raw)
        return False

    file = io.BytesIO()
    refs: list[ObjectRef[Any]] = []
    outer, found.refs = found.refs, refs
    try:
        _Pickler(file, 5, keep_in_band).dump(thing)
        if buffers and sum(map(len, buffers)) < LARGE:
            # Too small to be worth a descriptor.
            file = io.BytesIO()
            buffers.clear()
            refs.clear()
            _Pickler(file, 5).dump(thing)
    finally:
        found.refs = outer
    if buffers or file.tell() >= LARGE:
        value = Value(b"")
        value.segment, value.spans = _memory.store([file.getbuffer(), *buffers])
    else:
        value = Value(file.getvalue())
    if refs:
        value.refs = tuple(refs)
    return value


def dump_arguments(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Value:
    if not kwargs and _PLAIN.issuperset(map(type, args)):
        return Value(pickle.dumps((args, kwargs)))
    return dump((args, kwargs))


def failure(error: BaseException) -> Value:
    value = dump(error)
    value.failed = True
    return value
