"""Storing values, and waiting for them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar, overload

from ..errors import InvalidError
from . import _session
from ._value import dump
from .ref import ObjectRef

T = TypeVar("T")

Refs = ObjectRef[Any] | Sequence[ObjectRef[Any]]


def put(obj: T) -> ObjectRef[T]:
    """Stores a copy of an object. Given to many calls, it is pickled once, and if large is sent to each worker once."""
    _session.current()
    if isinstance(obj, ObjectRef):
        raise TypeError("this is a reference already; to store the reference itself, put it in a list")
    return ObjectRef(dump(obj))


@overload
def get(obj_refs: ObjectRef[T], timeout: float | None = 300, allow_partial: bool = False) -> T: ...
@overload
def get(obj_refs: Sequence[ObjectRef[T]], timeout: float | None = 300, allow_partial: bool = False) -> list[T]: ...
def get(obj_refs: Refs, timeout: float | None = 300, allow_partial: bool = False) -> Any:
    """Waits for a value, or a list of them, for `timeout` seconds; -1 is no limit.

    It raises the error of a call that failed, or `GetTimeoutError`. With `allow_partial`, such values are None.
    """
    if isinstance(obj_refs, ObjectRef):
        return _session.current().get((obj_refs,), timeout, allow_partial)[0]
    return _session.current().get(_listed(obj_refs), timeout, allow_partial)


def wait(
    obj_refs: Refs, wait_num: int | None = None, timeout: float | None = None
) -> tuple[list[ObjectRef[Any]], list[ObjectRef[Any]]]:
    """Waits until `wait_num` calls (by default all) have ended, or for `timeout` seconds.

    It gives at most `wait_num` references that are ready, failed calls among them, and the rest. Both keep their order.
    """
    refs = _listed(obj_refs)
    count = len(refs) if wait_num is None else wait_num
    if len(set(refs)) < len(refs):
        raise InvalidError("a reference is listed twice; list each once")
    if not isinstance(count, int) or not 0 <= count <= len(refs):
        raise InvalidError(f"wait_num is {wait_num!r}; give a whole number from 0 to {len(refs)}")
    _session.current().wait(refs, count, _session.seconds(timeout))
    ready: list[ObjectRef[Any]] = []
    rest: list[ObjectRef[Any]] = []
    for ref in refs:
        (ready if ref._value is not None and len(ready) < count else rest).append(ref)
    return ready, rest


def cancel(obj_refs: Refs, allow_force: bool = False, allow_recursive: bool = False) -> None:
    """Makes calls of functions fail with `CancelError`, unless they have ended. Calls of methods go on.

    A call that has begun is stopped by ending its worker. If that is running other calls too, it
    is ended only with `allow_force`. With `allow_recursive`, the calls that it made are cancelled too.
    """
    _session.current().cancel(_listed(obj_refs), allow_force, allow_recursive)


def _listed(refs: Refs) -> Sequence[ObjectRef[Any]]:
    if isinstance(refs, ObjectRef):
        return [refs]
    if not isinstance(refs, list | tuple) or not {ObjectRef}.issuperset(map(type, refs)):
        raise TypeError(
            f"{refs!r:.80} is neither an ObjectRef nor a list of them; give what invoke() or put() returned"
        )
    return refs
