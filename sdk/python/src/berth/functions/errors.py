"""The ways in which a call of a function or a method fails."""

from __future__ import annotations

import pickle
from contextlib import suppress
from types import MemberDescriptorType
from typing import Any

from ..errors import BerthError, TimedOutError


class WorkerError(BerthError):
    """The worker could not start, died, was terminated, or can no longer be reached."""


class CancelError(BerthError):
    """The call was cancelled."""


class GetTimeoutError(TimedOutError):
    """A value was not ready in time. Its call goes on."""


class YRInvokeError(BerthError):
    """The function raised `cause`. This error is of the cause's class too, and has its attributes."""

    cause: BaseException | None
    """None if the exception could not be brought from the worker. A `cause` of the exception's own comes first."""
    _raised: BaseException | None
    traceback_str: str

    def __str__(self) -> str:
        return self.traceback_str

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.traceback_str, _pickled_forms(self._raised))

    def origin_error(self) -> YRInvokeError:
        return self


def invoke_error(cause: BaseException | None, traceback: str) -> YRInvokeError:
    if isinstance(cause, YRInvokeError):
        cause = cause._raised
    error = YRInvokeError(traceback)
    # A worker's SystemExit must not end its caller.
    if isinstance(cause, Exception) and not issubclass(YRInvokeError, type(cause)):
        with suppress(Exception):  # some classes cannot be subclassed
            error = _of_both_classes(cause)
    vars(error).setdefault("cause", cause)
    vars(error).update(_raised=cause, traceback_str=traceback)
    return error


def _of_both_classes(cause: Exception) -> YRInvokeError:
    kind = type(cause)
    # The class may be frozen, and Python's own libraries set attributes on an error that passes through them.
    members = {"__module__": "berth", "__setattr__": BaseException.__setattr__}
    both = type(f"YRInvokeError({kind.__name__})", (YRInvokeError, kind), members)
    error: YRInvokeError = _without_init(both, cause.args, vars(cause))
    # Attributes such as errno are not in the dictionary.
    for base in kind.__mro__:
        for name, member in vars(base).items():
            if isinstance(member, MemberDescriptorType) and not name.startswith("__"):
                with suppress(AttributeError):
                    setattr(error, name, getattr(cause, name))
    return error


def _without_init(kind: Any, args: tuple[Any, ...], attributes: dict[str, Any]) -> Any:
    built_in = kind
    while built_in.__module__ != "builtins":
        built_in = built_in.__base__
    error = built_in.__new__(kind, *args)
    BaseException.__setattr__(error, "args", args)
    error.__dict__.update(attributes)
    return error


def _pickled_forms(cause: BaseException | None) -> list[bytes]:
    """Pickle calls an exception's constructor with its `args`, which many take amiss. So there are other forms."""
    import cloudpickle

    if cause is None:
        return []
    kind = type(cause)
    candidates: list[object] = [cause, (kind, cause.args, vars(cause))]
    with suppress(Exception):
        candidates.append((kind, (str(cause),), {}))
    forms = []
    for form in candidates:
        with suppress(Exception):
            pickled = cloudpickle.dumps(form)
            if form is not cause or repr(pickle.loads(pickled).args) == repr(cause.args):
                forms.append(pickled)
    return forms


def _unpickle(traceback: str, forms: list[bytes]) -> YRInvokeError:
    for pickled in forms:
        with suppress(Exception):
            form = pickle.loads(pickled)
            return invoke_error(_without_init(*form) if isinstance(form, tuple) else form, traceback)
    return invoke_error(None, traceback)
