"""One call, as its worker sees it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ._value import Value, dump, failure
from .errors import invoke_error

if TYPE_CHECKING:
    from ._peer import Peer

CONSTRUCTOR = "__init__"

_RUNTIME = os.path.dirname(__file__)


class Task:
    __slots__ = ("args", "caller", "code", "coroutine", "given", "has_ended", "id", "name", "returns", "waits")

    def __init__(self, caller: Peer, call: int, code: Value | None, name: str, args: Value, returns: int) -> None:
        self.caller = caller
        self.id = call
        self.code = code
        """The function or the class. A method has only its name."""
        self.name = name
        self.args = args
        self.given: Sequence[tuple[int | str, Value]] = ()
        """The values of the arguments that were references."""
        self.returns = returns
        self.waits = 0
        """How many of its threads or coroutines wait for values."""
        self.has_ended = False
        self.coroutine: object = None
        """An event loop holds its tasks only weakly."""

    def call(self, instance: object) -> Any:
        if self.code is None:
            function = getattr(instance, self.name)
        else:
            if self.code.function is None:
                self.code.function = _load(self.code)
            function = self.code.function
        args, kwargs = _load(self.args)
        if self.given:
            args = list(args)
            for slot, value in self.given:
                place: Any = args if isinstance(slot, int) else kwargs
                place[slot] = _load(value)
        return function(*args, **kwargs)

    def values(self, result: Any) -> list[Value]:
        if self.returns == 1:
            return [dump(result)]
        parts = list(result)
        if len(parts) != self.returns:
            raise ValueError(f"{self.name} returned {len(parts)} values, and its return_nums is {self.returns}")
        return [dump(part) for part in parts]

    def failure(self, error: BaseException) -> list[Value]:
        """Must not raise, whatever the error's own methods do, or the call would never end."""
        import traceback

        frames = error.__traceback__
        while frames and os.path.dirname(frames.tb_frame.f_code.co_filename) == _RUNTIME:
            frames = frames.tb_next
        heading = f"{self.name} failed on node {os.environ.get('NODE_ID')}:\n"
        try:
            text = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
            return [failure(invoke_error(error, heading + text))]
        except Exception:
            text = "".join(traceback.format_tb(frames)) + type(error).__name__
            return [failure(invoke_error(None, heading + text))]


def _load(value: Value) -> Any:
    try:
        return value.load()
    except ModuleNotFoundError as error:
        advice = "install it on the node, or send it with Config(working_dir=DIR)"
        raise ModuleNotFoundError(f"{error}; {advice}", name=error.name) from None
