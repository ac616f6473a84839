"""Classes whose objects live on the cluster."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, TypeVar, overload

from ..errors import InvalidError
from . import _session, _spec
from ._value import dump
from .errors import WorkerError
from .function import arguments, check_returns, handed_back, several
from .ref import ObjectRef

if TYPE_CHECKING:
    from ..options import InvokeOptions

F = TypeVar("F", bound=Callable[..., Any])

_GENERATOR = -1


class Identity(NamedTuple):
    """All that a handle holds. It is plain data, and is also kept in the worker's job."""

    job: str
    name: str
    class_name: str
    methods: dict[str, int]
    """With the number of values that each returns."""
    concurrency: int


class Method:
    """A method of an instance."""

    __slots__ = ("_handle", "_name", "_returns")

    def __init__(self, handle: Handle, name: str, returns: int) -> None:
        self._handle = handle
        self._name = name
        self._returns = returns

    def __call__(self, *_: object, **__: object) -> NoReturn:
        raise InvalidError(f"{self._name} runs on the cluster; call it as {self._name}.invoke(...)")

    def invoke(self, *args: Any, **kwargs: Any) -> Any:
        """Is `Function.invoke`. The calls of one caller start in the order that it made them."""
        handle = self._handle
        if not handle._is_active:
            raise WorkerError(f"this instance of {handle._identity.class_name} has been terminated")
        results: list[ObjectRef[Any]] = [ObjectRef()] if self._returns <= 1 else several(self._returns)
        _session.current().invoke(handle._identity, self._name, arguments(args, kwargs), results)
        return results[0] if self._returns == 1 else handed_back(results, self._returns)

    def options(self, invoke_options: InvokeOptions) -> Method:
        """Takes only options that are all at their defaults, since a method runs where its instance is."""
        if invoke_options != type(invoke_options)():
            raise InvalidError(f"{self._name} runs where its instance is; give the options to the class")
        return self


class Handle:
    """An instance. Call its methods as `handle.method.invoke(...)`. It can be passed to functions and instances."""

    def __init__(self, identity: Identity) -> None:
        self._identity = identity
        self._is_active = True
        # As in openYuanrong, the class's own methods come before the handle's.
        for name in identity.methods.keys() & {"terminate", "is_activate"}:
            self.__getattr__(name)

    def __repr__(self) -> str:
        return f"<instance of {self._identity.class_name} in the job {self._identity.job}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Handle, (self._identity,)

    def __getattr__(self, name: str) -> Method:
        returns = self._identity.methods.get(name)
        if returns is None:
            raise AttributeError(f"{self._identity.class_name} has no method {name!r}")
        if returns == _GENERATOR:
            raise InvalidError(f"{name} is a generator, and Berth has no streams; return a list")
        method = vars(self)[name] = Method(self, name, returns)
        return method

    @property
    def instance_id(self) -> str:
        return self._identity.job

    def terminate(self, is_sync: bool = False) -> None:
        """Ends the instance, and fails its unanswered calls. With `is_sync`, it waits until the room is free."""
        if self._is_active:
            _session.current().terminate(self._identity, is_sync)
            self._is_active = False

    def is_activate(self) -> bool:
        """Says whether `terminate` has yet to be called on this handle."""
        return self._is_active


class Creator:
    """What `@instance` makes of a class."""

    def __init__(self, kind: type, options: InvokeOptions | None) -> None:
        if not isinstance(kind, type):
            raise InvalidError(f"@instance takes a class, not {kind!r}; for a function, write @invoke")
        functools.update_wrapper(self, kind, updated=())
        self._class = kind
        self._options = options

    def __call__(self, *_: object, **__: object) -> NoReturn:
        raise InvalidError(f"{self._class.__name__} runs on the cluster; create one with .invoke(...)")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "_class":
            raise AttributeError(name)
        return getattr(self._class, name)

    def __mro_entries__(self, _: object) -> tuple[type]:
        return (self._class,)

    def options(self, invoke_options: InvokeOptions | None = None, **keywords: Any) -> Creator:
        """Gives a creator with other options, and leaves this one as it is.

        In place of `InvokeOptions` it takes `name`, `namespace`, `lifetime`, `resources` and `runtime_env`.
        """
        import dataclasses

        from ..options import InvokeOptions

        options = invoke_options or self._options or InvokeOptions()
        if "lifetime" in keywords:
            keywords["custom_extensions"] = options.custom_extensions | {"lifecycle": keywords.pop("lifetime")}
        if "resources" in keywords:
            keywords["custom_resources"] = options.custom_resources | keywords.pop("resources")
        return Creator(self._class, dataclasses.replace(options, **keywords) if keywords else options)

    def get_original_cls(self) -> type:
        return self._class

    def invoke(self, *args: Any, **kwargs: Any) -> Handle:
        """Creates an instance, or gives the one that has its name. It does not wait for a node."""
        import inspect

        session = _session.current()
        if hasattr(self._class, "__yr_shutdown__"):
            raise InvalidError("Berth does not call __yr_shutdown__; rename it, and invoke it before terminate()")
        members = {
            name: member
            for name, member in inspect.getmembers(self._class, inspect.isroutine)
            if name != "__init__" and (inspect.isfunction(member) or inspect.ismethod(member) or name[:2] != "__")
        }
        methods = {
            name: _GENERATOR
            if inspect.isgeneratorfunction(member) or inspect.isasyncgenfunction(member)
            else getattr(member, "__return_nums__", 1)
            for name, member in members.items()
        }
        spec = _spec.read(self._options, False, any(map(inspect.iscoroutinefunction, members.values())))
        identity = Identity("", "", self._class.__name__, methods, spec.concurrency)
        return Handle(session.create(spec, identity, dump(self._class), arguments(args, kwargs)))

    def get_instance(self, name: str, /, *args: Any, **kwargs: Any) -> Handle:
        """Is `invoke`, under a name."""
        return self.options(name=name).invoke(*args, **kwargs)


@overload
def instance(kind: type, /) -> Creator: ...
@overload
def instance(*, invoke_options: InvokeOptions | None = None) -> Callable[[type], Creator]: ...
def instance(kind: type | None = None, /, *, invoke_options: InvokeOptions | None = None) -> Any:
    """Decorates a class, so that `C.invoke(...)` creates an object of it on the cluster."""
    return functools.partial(Creator, options=invoke_options) if kind is None else Creator(kind, invoke_options)


@overload
def method(function: F, /) -> F: ...
@overload
def method(*, return_nums: int = 1) -> Callable[[F], F]: ...
def method(function: F | None = None, /, *, return_nums: int = 1) -> Any:
    """Decorates a method that returns several values, each under a reference of its own."""

    def decorate(function: F) -> F:
        function.__return_nums__ = check_returns(return_nums)  # type: ignore[attr-defined]
        return function

    return decorate if function is None else decorate(function)


def get_instance(name: str, namespace: str = "", timeout: float = 60) -> Handle:
    """Finds a named instance that any of your programs has created, or raises `NotFoundError`.

    `timeout` bounds the wait for the server; -1 is no limit. It does not wait for the name to appear.
    """
    if not name or not isinstance(name, str):
        raise InvalidError(f"the name is {name!r}; give the text that the instance was created with")
    return Handle(_session.current().find(name, namespace or "", 1e9 if timeout == -1 else timeout))
