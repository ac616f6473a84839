"""Functions that run on the cluster."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, NoReturn, TypeVar, overload

from ..errors import InvalidError
from . import _session, _spec
from ._value import Value, dump, dump_arguments
from .ref import ObjectRef

if TYPE_CHECKING:
    from ..options import InvokeOptions
    from ._session import Arguments

T = TypeVar("T")

_MOST_RETURNS = 100


class Function(Generic[T]):
    """What `@invoke` makes of a function. Its code, with the globals that it uses, is taken at its first call."""

    def __init__(self, function: Callable[..., T], options: InvokeOptions | None, return_nums: int) -> None:
        check_callable(function)
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._name: str = getattr(function, "__name__", type(function).__name__)
        self._returns = check_returns(return_nums)
        self._options = options
        self._options_read: InvokeOptions | None = None
        self._spec: _spec.Spec | None = None
        self._code: Value | None = None

    def __call__(self, *_: object, **__: object) -> NoReturn:
        raise InvalidError(f"{self._name} runs on the cluster; call it as {self._name}.invoke(...)")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_code": None, "_spec": None, "_options_read": None}

    def options(self, invoke_options: InvokeOptions) -> Function[T]:
        """Sets the options of this and all later calls, as openYuanrong does, and returns the function."""
        if invoke_options != self._options_read:
            self._read(invoke_options)
        self._options = invoke_options
        return self

    def get_original_func(self) -> Callable[..., T]:
        return self._function

    def invoke(self, *args: Any, **kwargs: Any) -> Any:
        """Starts a call, and returns an `ObjectRef`, or a list of `return_nums` of them.

        An argument that is a reference becomes its value. One inside another object stays a reference.
        """
        session = _session.current()
        spec = self._spec
        if spec is None or self._options != self._options_read:
            spec = self._read(self._options)
        if self._code is None:
            self._code = dump(self._function)
        results: list[ObjectRef[Any]] = [ObjectRef()] if self._returns <= 1 else several(self._returns)
        session.invoke((spec, self._code), self._name, arguments(args, kwargs), results)
        return results[0] if self._returns == 1 else list(results) if self._returns else None

    def _read(self, options: InvokeOptions | None) -> _spec.Spec:
        """The caller may change its options between calls."""
        self._spec = spec = _spec.read(options, is_pooled=True)
        self._options_read = copy.deepcopy(options)
        return spec


@overload
def invoke(function: Callable[..., T], /) -> Function[T]: ...
@overload
def invoke(
    *, invoke_options: InvokeOptions | None = None, return_nums: int | None = None
) -> Callable[[Callable[..., T]], Function[T]]: ...
def invoke(
    function: Callable[..., T] | None = None,
    /,
    *,
    invoke_options: InvokeOptions | None = None,
    return_nums: int | None = None,
) -> Any:
    """Decorates a function, so that `f.invoke(...)` runs it on the cluster."""
    decorate = functools.partial(
        Function, options=invoke_options, return_nums=1 if return_nums is None else return_nums
    )
    return decorate if function is None else decorate(function)


def arguments(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments:
    if ObjectRef not in map(type, args) and ObjectRef not in map(type, kwargs.values()):
        return dump_arguments(args, kwargs), ()
    slots: list[tuple[int | str, Any]] = [*enumerate(args), *kwargs.items()]
    needs = [(slot, value) for slot, value in slots if type(value) is ObjectRef]
    args = tuple(None if type(value) is ObjectRef else value for value in args)
    kwargs = {name: None if type(value) is ObjectRef else value for name, value in kwargs.items()}
    return dump_arguments(args, kwargs), needs


def several(count: int) -> list[ObjectRef[Any]]:
    return [ObjectRef() for _ in range(count)]


def check_returns(count: int) -> int:
    if not isinstance(count, int) or not 0 <= count <= _MOST_RETURNS:
        raise InvalidError(f"return_nums is {count!r}; give a whole number from 0 to {_MOST_RETURNS}")
    return count


def check_callable(function: object) -> None:
    import inspect

    if isinstance(function, type) or not callable(function):
        raise InvalidError(f"@invoke takes a function, not {function!r}; for a class, write @instance")
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise InvalidError(f"{function!r} is a generator, and Berth has no streams; return a list")
