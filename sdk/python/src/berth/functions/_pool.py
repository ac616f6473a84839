"""The workers of all functions that have the same options.

A call goes to a worker with a free slot, or waits here. Calls that workers made go first, newest
first, so that a recursion is walked in depth and few of its calls are open at once.

Quick calls are sent ahead, a few milliseconds' worth at a time, so that no worker waits for a round
trip. If one turns out to be slow, those behind it are recalled.

The pool grows while its backlog would take longer than a new worker takes to start. It stops at the
first worker that has to queue, and leaves that one there to keep its place.
"""

from __future__ import annotations

import math
import time
from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING

from . import _lending
from ._call import Call
from ._lane import Lane
from ._launch import Launch
from ._value import failure

if TYPE_CHECKING:
    from ._program import Program
    from ._remote import Remote
    from ._spec import Spec

# All in seconds.
_AHEAD = 0.004
_RECALL_AFTER = 0.03
_WORTH_A_WORKER = 0.05
_COST_OF_A_CALL = 50e-6
_STUCK_AFTER = 0.3
_STAND_BACK = 1.5
_RETRY_LAUNCH_AFTER = 5

_MOST_AHEAD = 256


class Pool(Lane):
    def __init__(self, program: Program, spec: Spec, title: str) -> None:
        super().__init__(program, spec, title)
        self._grow_after = 0.0
        self._most = spec.max_instances or max(program.config.max_task_instance_num, 0) or math.inf
        self._queue: deque[Call] = deque()
        self._free: dict[Remote, None] = {}
        """Those with a free slot. The last was used last, so that the others come to be idle."""
        self._progress = time.monotonic()

    def submit(self, call: Call) -> None:
        if not call.missing:
            self.unblock(call)

    def unblock(self, call: Call) -> None:
        if call.has_ended:
            return
        if call.parent is None:
            self._queue.append(call)
        else:
            self._queue.appendleft(call)
        self._dispatch()

    def requeue(self, calls: Sequence[Call]) -> None:
        self._queue.extendleft(reversed(calls))
        self._dispatch()

    def feed(self, remote: Remote) -> None:
        if remote.closed or remote.is_dismissed:
            return
        self._free.pop(remote, None)
        slots = self.spec.concurrency
        is_leaving = remote.is_yielding or remote.launch.has_lost_lender
        if is_leaving:
            self._dismiss_if_idle(remote)
        if not _lending.may_run(remote.launch):
            return
        if not is_leaving:
            while len(remote.calls) < slots and self._next():
                self._start_next(remote)
            if len(remote.calls) < slots:
                self._free[remote] = None
        if remote.blocked:
            self._lend(remote)
        elif self._queue and not is_leaving:
            self._send_ahead(remote)

    def on_launched(self, remote: Remote) -> None:
        self.feed(remote)

    def on_launch_failed(self, error: Exception) -> None:
        self._grow_after = time.monotonic() + _RETRY_LAUNCH_AFTER
        if not self.serving() and not self.launches:
            self._fail_queue(error)

    def on_lost(self, remote: Remote, begun: list[Call], unbegun: list[Call]) -> None:
        self._free.pop(remote, None)
        again = [call for call in begun if call.retries]
        lost = [call for call in begun if not call.retries]
        for call in again:
            call.retries -= 1
        self.requeue(again + unbegun)

        def conclude(error: Exception, was_preempted: bool) -> None:
            if was_preempted:
                self.requeue(lost)
                return
            value = failure(error)
            for call in lost:
                call.end([value])

        if lost:
            remote.launch.ask_why_it_ended(conclude)

    def tick(self, now: float) -> bool:
        """Does what time alone calls for. It returns whether it must be called again soon."""
        for remote in list(self.remotes):
            is_held_up = remote.busy() > self.spec.concurrency and now - remote.since > _RECALL_AFTER
            if is_held_up and not remote.is_recalling:
                remote.is_recalling = True
                remote.send("recall")
            if remote not in self._free or remote.is_yielding or remote.launch.has_lost_lender:
                self.feed(remote)
        if self._next():
            self._unstick(now)
        else:
            self._shrink(now)
        self._grow(now)
        return bool(self._queue) or any(remote.busy() > self.spec.concurrency for remote in self.remotes)

    def may_borrow(self) -> bool:
        return self._next() is not None

    def stand_back(self, but: Launch | None = None) -> list[Launch]:
        """Leaves the queue for a moment, so that another job gets the room. It returns the workers withdrawn."""
        self._grow_after = time.monotonic() + _STAND_BACK
        queued = [launch for launch in self.launches if launch.obstacle and launch is not but]
        for launch in queued:
            launch.cancel()
        return queued

    def pass_nested_calls(self, host: Pool) -> None:
        nested = [call for call in self._queue if call.parent is not None]
        self._queue = deque(call for call in self._queue if call.parent is None)
        for call in nested:
            call.lane = host
        host.requeue(nested)

    def serving(self) -> list[Remote]:
        return [remote for remote in self.remotes if not remote.is_dismissed]

    def _next(self) -> Call | None:
        queue = self._queue
        while queue and queue[0].has_ended:  # it was cancelled
            queue.popleft()
        return queue[0] if queue else None

    def _start_next(self, remote: Remote) -> None:
        remote.start(self._queue.popleft())
        self._progress = 0.0

    def _dispatch(self) -> None:
        while self._queue and self._free:
            self.feed(self._free.popitem()[0])
        if self._queue:
            self.program.hurry()

    def _send_ahead(self, remote: Remote) -> None:
        # Waiting until half have ended makes for fewer and larger writes.
        if remote.is_recalling or remote.backlog > _AHEAD / 2 or len(remote.calls) > _MOST_AHEAD // 2:
            return
        if time.monotonic() - remote.since > _AHEAD:
            return
        share = min(len(self._queue) // len(self.remotes), _MOST_AHEAD - len(remote.calls))
        for _ in range(share):
            call = self._next()
            if not call or not call.code or not 0 < call.code.seconds < _AHEAD - remote.backlog:
                return
            self._start_next(remote)

    def _lend(self, remote: Remote) -> None:
        """Runs a nested call in the slot of one that waits, if no other worker is to be had."""
        call = self._next()
        if call and call.parent is not None and remote.busy() < self.spec.concurrency and not self._room_to_grow():
            self._start_next(remote)

    def _unstick(self, now: float) -> None:
        """The calls that wait may need any in the queue. Taking them slowly keeps the threads few."""
        waiting = [remote for remote in self.serving() if remote.blocked or _is_stranded(remote)]
        if not self._progress or self._room_to_grow() or any(remote.busy() for remote in self.remotes):
            self._progress = now
        elif waiting and now - self._progress > _STUCK_AFTER:
            self._start_next(min(waiting, key=lambda remote: remote.blocked))

    def _room_to_grow(self) -> bool:
        if any(not launch.obstacle for launch in self.launches):
            return True
        return not self.launches and len(self.serving()) < self._most and time.monotonic() >= self._grow_after

    def _grow(self, now: float) -> None:
        serving = self.serving()
        queued = [launch for launch in self.launches if launch.obstacle and not launch.borrowed]
        for launch in queued[1:]:
            launch.cancel()
        if self.queued_launch() or (now < self._grow_after and (serving or self.launches or not self._queue)):
            return
        size = len(serving) + len(self.launches)
        wanted = max(self._wanted(now, serving), self.spec.min_instances)
        # It at most doubles, since each worker that does not fit is a job to stop again.
        wanted = int(min(wanted, len(serving) + max(len(serving), 4), self._most))
        for position in range(size, wanted):
            labels = [f"yr.function:{self.title}", f"yr.worker:{position}"]
            Launch(self, labels).start()

    def _wanted(self, now: float, serving: list[Remote]) -> int:
        call = self._next()
        if not call or not call.code:
            return 0
        backlog = math.ceil(len(self._queue) / self.spec.concurrency)
        # A call that is still running says more than those that have ended.
        ages = sorted(now - remote.since for remote in serving if remote.calls)
        if not ages:
            return len(serving) + (backlog if call.code.seconds > _WORTH_A_WORKER or call.parent is not None else 1)
        age = ages[len(ages) // 2]
        seconds = max(call.code.seconds, age if age > _RECALL_AFTER else 0)
        # Past some number of workers, the program could not feed them.
        useful = min(backlog * seconds / _WORTH_A_WORKER, seconds / _COST_OF_A_CALL)
        return min(math.ceil(useful), len(serving) + backlog)

    def _shrink(self, now: float) -> None:
        serving = self.serving()
        for launch in list(self.launches):
            if launch.obstacle and len(serving) + len(self.launches) > self.spec.min_instances:
                launch.cancel()
        idle = [remote for remote in serving if not remote.calls and now - remote.since > _WORTH_A_WORKER]
        if idle and not any(launch.obstacle and not launch.lane.remotes for launch in self.program.launches):
            idle = [remote for remote in idle if now - remote.since > self.program.config.recycle_time]
        for remote in idle[: max(len(serving) - self.spec.min_instances, 0)]:
            self._dismiss_if_idle(remote)

    def _dismiss_if_idle(self, remote: Remote) -> None:
        if remote.is_idle() and not remote.launch.lent:
            self._free.pop(remote, None)
            remote.dismiss()

    def _fail_queue(self, error: Exception) -> None:
        value = failure(error)
        calls, self._queue = self._queue, deque()
        for call in calls:
            call.end([value])


def _is_stranded(remote: Remote) -> bool:
    """A borrower whose lender has died should end, but cannot while its own borrower waits for a call."""
    return remote.launch.has_lost_lender and remote.launch.lent is not None and _lending.may_run(remote.launch)
