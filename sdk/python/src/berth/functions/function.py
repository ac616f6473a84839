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
    from ._spec import Spec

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
        self._last_read: tuple[InvokeOptions | None, Spec] | None = None
        """A copy of the options, since the caller may change them between calls, and their spec."""
        self._code: list[Value] = []
        """The pickled function, from its first call on. The list is shared with what `options` returns."""

    def __call__(self, *_: object, **__: object) -> NoReturn:
        raise InvalidError(f"{self._name} runs on the cluster; call it as {self._name}.invoke(...)")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_code": [], "_last_read": None}

    def options(self, invoke_options: InvokeOptions) -> Function[T]:
        """Sets the options of later calls, as openYuanrong does.

        It returns a function that keeps them, whatever another thread sets next.
        """
        bound: Function[T] = object.__new__(Function)
        vars(bound).update(vars(self), _options=invoke_options)
        bound._spec()
        self._options, self._last_read = invoke_options, bound._last_read
        return bound

    def get_original_func(self) -> Callable[..., T]:
        return self._function

    def invoke(self, *args: Any, **kwargs: Any) -> Any:
        """Starts a call, and returns an `ObjectRef`, or a list of `return_nums` of them.

        An argument that is a reference becomes its value. One inside another object stays a reference.
        """
        session = _session.current()
        spec = self._spec()
        if not self._code:
            self._code.append(dump(self._function))
        results: list[ObjectRef[Any]] = [ObjectRef()] if self._returns <= 1 else several(self._returns)
        session.invoke((spec, self._code[0]), self._name, arguments(args, kwargs), results)
        return results[0] if self._returns == 1 else handed_back(results, self._returns)

    def _spec(self) -> Spec:
        options, read = self._options, self._last_read
        if read is None or read[0] != options:
            options = copy.deepcopy(options)
            read = self._last_read = options, _spec.read(options, is_pooled=True)
        return read[1]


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


def handed_back(results: list[ObjectRef[Any]], count: int) -> list[ObjectRef[Any]] | None:
    """With a count of 0 nobody can ask how the call went, so its failure is logged."""
    if count:
        return list(results)
    (ref,) = results

    def report() -> None:
        try:
            if ref._value and ref._value.failed:
                ref._value.load()
        except Exception as error:
            import logging

            logging.getLogger("berth").error("a call with return_nums=0 has failed: %s", error)

    _session.current().when_ready(ref, report)
    return None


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
