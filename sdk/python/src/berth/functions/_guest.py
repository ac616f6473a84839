"""The session of code that runs in a worker. It passes all that it is asked to a program."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from ._reactor import Waiter
from ._session import Session
from .errors import WorkerError
from .ref import ObjectRef

if TYPE_CHECKING:
    from ._peer import Peer
    from ._session import Arguments, Refs
    from ._spec import Spec
    from ._task import Task
    from ._value import Value
    from .instance import Identity

running_task: ContextVar[Task | None] = ContextVar("running_task", default=None)


class Guest(Session):
    def __init__(self, running: set[Task], on_blocked: Callable[[Task, bool], None]) -> None:
        super().__init__()
        self.programs: list[Peer] = []
        """Those that are connected. A named instance may have several, or none."""
        self._running = running
        self._on_blocked = on_blocked

    def invoke(self, target: tuple[Spec, Value] | Identity, name: str, arguments: Arguments, results: Refs) -> None:
        task = running_task.get()
        with self.reactor:
            program = self._program()
            ids = _expect(program, results)
            parent = task.id if task and task.caller is program else 0
            if len(target) == 2:
                spec, code = target
                program.send("invoke", tuple(spec), program.pack(code), parent, name, *_pack(program, arguments), ids)
            else:
                program.send("invoke_method", tuple(target), parent, name, *_pack(program, arguments), ids)

    def create(self, spec: Spec, identity: Identity, code: Value, arguments: Arguments) -> Identity:
        created: Identity = self._ask(
            "create", lambda program: (tuple(spec), tuple(identity), program.pack(code), *_pack(program, arguments))
        )
        return created

    def find(self, name: str, namespace: str, timeout: float | None = None) -> Identity:
        found: Identity = self._ask("find", lambda _: (name, namespace, timeout))
        return found

    def terminate(self, identity: Identity, wait: bool) -> None:
        self._ask("terminate", lambda _: (tuple(identity), wait))

    def cancel(self, refs: Refs, force: bool, recursive: bool) -> None:
        with self.reactor:
            self._program().send("cancel", [ref.id for ref in refs], force, recursive)

    @contextmanager
    def lending(self) -> Iterator[None]:
        task = running_task.get()
        with self.reactor:
            # A thread that a call has started does not know its call, so it stands for all that run.
            tasks = [task] if task else list(self._running)
            self._count_wait(tasks, 1)
        try:
            yield
        finally:
            with self.reactor:
                self._count_wait(tasks, -1)

    def _count_wait(self, tasks: list[Task], change: int) -> None:
        for task in tasks:
            if not task.has_ended:
                was_blocked = task.waits > 0
                task.waits += change
                if was_blocked != (task.waits > 0):
                    self._on_blocked(task, not was_blocked)

    def _program(self) -> Peer:
        """Prefers the one whose call is running."""
        task = running_task.get()
        if task and not task.caller.closed:
            return task.caller
        if not self.programs:
            raise WorkerError("a detached instance can invoke only while a program is connected to it")
        return self.programs[0]

    def _ask(self, kind: str, fields: Callable[[Peer], tuple[Any, ...]]) -> Any:
        answer: ObjectRef[Any] = ObjectRef()
        waiter = Waiter(self.reactor)
        with self.reactor:
            program = self._program()
            program.send(kind, *_expect(program, [answer]), *fields(program))
            answer._listen(waiter)
        self.reactor.wait(waiter, float("inf"))
        assert answer._value
        return answer._value.load()


def _expect(program: Peer, results: Refs) -> list[str]:
    for ref in results:
        program.expect(ref)
    return [ref.id for ref in results]


def _pack(program: Peer, arguments: Arguments) -> tuple[Any, Any]:
    args, needs = arguments
    return program.pack(args), [(slot, program.export(ref)) for slot, ref in needs]
