"""The session of the process that called `init`. It owns the workers, and schedules every call."""

from __future__ import annotations

import itertools
import logging
import sys
import threading
import time
from collections import OrderedDict, deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ..errors import BerthError, ConflictError, NotFoundError
from . import _lending, _memory
from ._call import Call
from ._deadlock import Deadlocks
from ._instance import Instance
from ._pool import Pool
from ._session import Session
from ._spec import Spec
from ._value import Value, dump, failure
from ._yielding import Yielding
from .errors import CancelError, WorkerError
from .instance import Identity

if TYPE_CHECKING:
    from ._cluster import Cluster
    from ._lane import Lane
    from ._launch import Launch
    from ._session import Arguments, Refs
    from .ref import ObjectRef

# All in seconds.
_QUICK_TICK = 0.02
_SLOW_TICK = 0.25
_REVIEW_EVERY = 0.5
_CHECK_EVERY = 1
_EXIT_WITHIN = 3
_DETACH_WITHIN = 30
_LAST_OUTPUT = 0.3

_MOST_INTERNED = 256
_MOST_EMPTY_POOLS = 16


class Program(Session):
    is_program = True

    def __init__(self, cluster: Cluster) -> None:
        super().__init__()
        self.cluster = cluster
        self.config = cluster.config
        self.numbers = itertools.count(1)
        self.calls: dict[int, Call] = {}
        """Those that have not ended."""
        self.pools: dict[Spec, Pool] = {}
        self.instances: dict[str, Instance] = {}
        """By the name of their job."""
        self.launches: set[Launch] = set()
        """Those whose threads still run: they bring a worker up, pass on its output, or wait for its end."""
        self.is_closed = False
        self.is_silent = False
        """It has stopped passing on output."""
        self.review_soon = threading.Event()
        """Is set when a worker has to queue, as one of the pools may have its room."""
        self._interned: OrderedDict[bytes, Value] = OrderedDict()
        self._settling: deque[tuple[ObjectRef[Any], Value]] = deque()
        self._next_check = 0.0
        self._naming = threading.Lock()
        self._hurry = threading.Event()
        self._closing = threading.Event()
        for chore in (self._keep_time, self._give_way):
            threading.Thread(target=chore, name="berth-pools", daemon=True).start()

    # The session.

    def invoke(self, target: tuple[Spec, Value] | Identity, name: str, arguments: Arguments, results: Refs) -> None:
        self.reactor.defer_interrupts()
        with self.reactor:
            if len(target) == 2:
                self.call_function(*target, name, arguments, results, None)
            else:
                self.call_method(target, name, arguments, results, None)

    def create(
        self, spec: Spec, identity: Identity, code: Value, arguments: Arguments, parent: int | None = None
    ) -> Identity:
        if not spec.name:
            identity = identity._replace(job=self.cluster.new_name(identity.class_name))
            return self._create(spec, identity, code, arguments, parent)
        job, name = self.cluster.name_of(spec.name, spec.namespace)
        named = identity._replace(job=job, name=name)
        with self._naming:
            with suppress(NotFoundError):
                return self.find(spec.name, spec.namespace)
            self.cluster.wait_until_name_is_free(job)
            try:
                return self._create(spec, named, code, arguments, parent)
            except ConflictError:
                if not self.cluster.describe(job):
                    raise
                return self.find(spec.name, spec.namespace)  # another program was quicker

    def find(self, name: str, namespace: str, timeout: float | None = None) -> Identity:
        job, title = self.cluster.name_of(name, namespace)
        with self.reactor:
            known = self.instances.get(job)
            if known and not known.fault and known.recipe:
                return known.identity  # it may be between two workers
        found = self.cluster.describe(job, timeout)
        if not found:
            raise NotFoundError(f"you have no instance named {title}; create it with InvokeOptions(name=...)")
        with self.reactor:
            known = self.instances.get(job)
            if known and known.fault:
                del self.instances[job]
        return Identity(*found)

    def terminate(self, identity: Identity, wait: bool) -> None:
        with self.reactor:
            instance = self.instances.pop(identity.job, None)
            launches = [*instance.launches, *(remote.launch for remote in instance.remotes)] if instance else []
            idle = [launch for launch in launches if launch.is_creator and launch.remote and not launch.remote.calls]
            if instance:
                instance.end(instance.terminated())
        for launch in launches:
            # A name is free only once the server knows of the end.
            if launch not in idle or not launch.await_exit(_EXIT_WITHIN, wait or bool(identity.name)):
                launch.stop(wait)
        if not any(launch.job_id for launch in launches):
            self.cluster.stop_by_name(identity.job, wait)

    def cancel(self, refs: Refs, force: bool, recursive: bool) -> None:
        with self.reactor:
            calls = [ref._call for ref in refs if ref._call and ref._call.lane.spec.is_pooled]
            if recursive:
                doomed = {call.id for call in calls}
                for call in self.calls.values():  # a parent comes before its children
                    if call.parent in doomed:
                        doomed.add(call.id)
                        calls.append(call)
            for call in calls:
                call.end([failure(CancelError(f"the call of {call.name} was cancelled"))])
                if call.remote:
                    call.remote.cancel(call, force)

    def is_used(self) -> bool:
        return bool(self.pools or self.instances)

    def why_late(self, ref: ObjectRef[Any]) -> str:
        with self.reactor:
            call = ref._call
            while call and call.missing:
                call = next((needed._call for _, needed in call.needs if needed._call), None)
            if not call:
                return ""
            if call.remote:
                return f"; {call.name} has been sent to {call.remote.title}"
            launch = call.lane.queued_launch()
            where = f", which is in the queue: {launch.obstacle}" if launch else ""
            return f"; {call.name} waits for a worker{where}"

    def close(self) -> None:
        deadline = time.monotonic() + _DETACH_WITHIN
        while not self._hand_over() and time.monotonic() < deadline:
            time.sleep(_QUICK_TICK)
        with self.reactor:
            self.is_closed = True
            launches = list(self.launches)
            lanes = self.lanes()
            fault = self.finalized()
            for call in list(self.calls.values()):
                call.end([fault])
            for launch in [launch for lane in lanes for launch in lane.launches]:
                if launch.lane.spec.is_detached:
                    self.cluster.warn([f"the detached instance {launch.name} has not started, and is given up"])
                launch.cancel()
            remotes = [remote for lane in lanes for remote in lane.remotes]
            staying = [remote.launch for remote in remotes if remote.launch.outlives_program()]
            for remote in remotes:
                if remote.launch not in staying:
                    remote.dismiss()
        self._closing.set()
        self.review_soon.set()
        self.hurry()
        begun = time.monotonic()
        for launch in launches:
            launch.join(begun + (_LAST_OUTPUT if launch in staying else _EXIT_WITHIN) - time.monotonic())
        with self.reactor:
            self.is_silent = True
            stubborn = [remote.launch for remote in remotes if not remote.closed and remote.launch not in staying]
            for remote in remotes:
                remote.close()
        for launch in stubborn:
            launch.stop_quietly(_LAST_OUTPUT)
        self.reactor.restore_interrupts()
        super().close()

    # For lanes and workers, under the lock.

    def call_function(
        self, spec: Spec, code: Value, name: str, arguments: Arguments, results: Refs, parent: int | None
    ) -> None:
        key = spec._replace(retry_times=0) if spec.retry_times else spec
        pool = self.pools.get(key)
        if pool is None:
            pool = self.pools[key] = Pool(self, key, name)
        call = Call(pool, code, name, arguments, results)
        call.retries, call.parent = spec.retry_times, parent
        call.begin()

    def call_method(self, identity: Identity, name: str, arguments: Arguments, results: Refs, caller: object) -> None:
        instance = self.instances.get(identity.job)
        # Its name may have been given to another since.
        if instance is None or (instance.fault and not instance.is_own):
            instance = self.instances[identity.job] = Instance(self, Spec(concurrency=identity.concurrency), identity)
            instance.launch().start()
        call = Call(instance, None, name, arguments, results)
        if caller is not None:
            call.parent, call.caller = 0, caller
        call.begin()

    def settle(self, refs: Refs, values: Sequence[Value]) -> None:
        """A failure can run down a chain of any length, so this does not recurse."""
        is_outermost = not self._settling
        self._settling.extend(zip(refs, itertools.cycle(values)))
        while is_outermost and self._settling:
            ref, value = self._settling[0]
            try:
                ref._settle(value)
            finally:
                self._settling.popleft()

    def intern(self, code: Value) -> Value:
        """Gives one value for all copies of a function that workers invoke, so that it is sent and timed as one."""
        if code.segment or code.refs:
            return code
        code = self._interned[code.data] = self._interned.pop(code.data, code)
        if len(self._interned) > _MOST_INTERNED:
            self._interned.popitem(last=False)
        return code

    def answer(self, results: Refs, compute: Callable[[], object]) -> None:
        """Does something slow for a worker."""

        def run() -> None:
            try:
                value = dump(compute())
            except Exception as error:
                value = failure(error)
            with self.reactor:
                self.settle(results, [value])

        threading.Thread(target=run, name="berth-answer", daemon=True).start()

    def finalized(self) -> Value:
        return failure(WorkerError("the program has called finalize()"))

    def lanes(self) -> list[Lane]:
        return [*self.pools.values(), *self.instances.values()]

    def hurry(self) -> None:
        if not self._hurry.is_set():
            self._hurry.set()

    def _create(
        self, spec: Spec, identity: Identity, code: Value, arguments: Arguments, parent: int | None
    ) -> Identity:
        instance = Instance(self, spec, identity)
        instance.is_own = True
        instance.is_wanted_by_worker = parent is not None
        with self.reactor:
            launch = instance.launch()
        launch.submit()
        with self.reactor:
            self.instances[identity.job] = instance
            instance.recipe = code, arguments
            launch.start()
            instance.construct()
        return identity

    def _hand_over(self) -> bool:
        """Sends all that is due to the instances that will outlive the program, and says whether that is done."""
        with self.reactor:
            staying = [each for each in self.instances.values() if each.spec.is_detached or not each.is_own]
            done = [instance.send_all() for instance in staying]
        return all(done)

    def _keep_time(self) -> None:
        while not self.is_closed:
            is_pressing = True
            try:
                with self.reactor:
                    is_pressing = not self.is_closed and self._tick(time.monotonic())
                    if not is_pressing:
                        self._hurry.clear()
            except Exception:  # without this thread, every later call would hang
                sys.excepthook(*sys.exc_info())
            _memory.free_old_spares()
            if is_pressing:
                self._closing.wait(_QUICK_TICK)
            else:
                self._hurry.wait(_SLOW_TICK)

    def _tick(self, now: float) -> bool:
        is_pressing = False
        for pool in self.pools.values():
            is_pressing |= pool.tick(now)
        self._lend(now)
        if now > self._next_check:
            self._next_check = now + _CHECK_EVERY
            for remote in [remote for lane in self.lanes() for remote in lane.remotes if remote.is_past_hope(now)]:
                remote.close()
            self._forget_pools()
        return is_pressing

    def _lend(self, now: float) -> None:
        queued = [launch for launch in self.launches if launch.obstacle and launch.lane.may_borrow()]
        waiting = [lane for lane in self.lanes() if any(remote.blocked for remote in lane.remotes)] if queued else []
        if not waiting:
            return
        for launch in queued:
            _lending.offer(launch, waiting, now)
        for pool in self.pools.values():
            has_declined = any(launch.offered and not launch.borrowed for launch in pool.launches)
            if has_declined and not pool.serving() and (host := _lending.find_host(pool, self.pools.values())):
                pool.pass_nested_calls(host)

    def _forget_pools(self) -> None:
        """A program may give each call options of its own."""
        empty = [pool for pool in self.pools.values() if not (pool.remotes or pool.launches or pool.spec.min_instances)]
        if len(empty) > _MOST_EMPTY_POOLS:
            for pool in set(empty[:-1]) - {call.lane for call in self.calls.values()}:
                del self.pools[pool.spec]

    def _give_way(self) -> None:
        chores = Yielding(self), Deadlocks(self)
        pause = _REVIEW_EVERY
        while True:
            self.review_soon.wait(pause)
            self.review_soon.clear()
            if self.is_closed:
                return
            begun = time.monotonic()
            for chore in chores:
                try:
                    chore.review()
                except BerthError as error:
                    logging.getLogger("berth").debug("cannot tell who waits for this program's room: %s", error)
            # A long queue is costly to list, and many programs may be asking.
            pause = min(max(_REVIEW_EVERY, 20 * (time.monotonic() - begun)), 20 * _REVIEW_EVERY)
