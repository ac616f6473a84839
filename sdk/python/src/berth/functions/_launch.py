"""One worker's job, from its submission to its end.

A thread submits the job, waits for its node, dials it, hands the link to the lane, and then passes on
the job's output until that ends. A job that lapsed or lost its node before it was dialled has run
nothing of the user's, and is submitted again. One that is cancelled as it starts is still dialled, and
told to exit, since a job that is killed looks like a failure.

While the job is in the queue the thread renews its schedule time-out, which is short. So the job
keeps its place for as long as the program lives, and no longer.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from .._encode import Message, duration
from ..errors import BerthError
from . import _gate, _lending, _output
from ._dial import Dialler
from ._remote import Remote
from ._spec import amount
from ._waiting import LEASE, no_node
from .errors import WorkerError

if TYPE_CHECKING:
    from ._lane import Lane
    from .instance import Identity

_LIVE = ("PENDING", "PLACED", "RUNNING", "UNKNOWN")
_MOST_FALSE_STARTS = 3
# All in seconds.
_WARN_AFTER = 10
_REASON_WITHIN = 2
_DISMISS_WITHIN = 2


class _FalseStartError(WorkerError):
    """The job is of no use, and another may do better."""


class Launch:
    def __init__(
        self, lane: Lane, labels: list[str], identity: Identity | None = None, is_creator: bool = True
    ) -> None:
        self.lane = lane
        self.is_creator = is_creator
        """Otherwise another program submitted the job, and this one only dials it."""
        self.name = identity.job if identity else lane.program.cluster.new_name(lane.title)
        self.job_id = ""
        self.node = ""
        self.resources: dict[str, str] = {}
        self.memory_limit = 0.0
        """In bytes, if its node enforces one."""
        self.obstacle = ""
        """Why the job is in the queue, while it is."""
        self.remote: Remote | None = None
        self.was_stopped = False
        """Its job was stopped on purpose, so it must not be recovered."""
        self.borrowed: _lending.Loan | None = None
        self.lent: _lending.Loan | None = None
        self.has_lost_lender = False
        self.offered: dict[str, float] = {}
        """By node, when room there may next be offered to it."""
        self._labels = labels
        self._identity = identity
        self._program = lane.program
        self._cluster = lane.program.cluster
        self._dialler: Dialler | None = None
        self._is_cancelled = False
        self._give_up_at = 0.0
        """Once it is cancelled: when a job that has a node is stopped after all."""
        self._link_closed = threading.Event()
        self._is_in_loan = False
        """Its job was submitted to run in the room that it is offered."""
        self._begun = self._renewed = time.monotonic()
        self._asks_why = False
        self._thread = threading.Thread(target=self._run, name="berth-launch", daemon=True)

    # Under the lock.

    def start(self) -> None:
        if not self._program.is_closed:
            self.lane.launches.append(self)
            self._program.launches.add(self)
            self._thread.start()

    def cancel(self) -> None:
        self._is_cancelled = True
        self._give_up_at = time.monotonic() + _DISMISS_WITHIN
        self._withdraw()

    def outlives_program(self) -> bool:
        return not self.is_creator or self.lane.spec.is_detached

    def on_link_closed(self, has_exited: bool) -> None:
        self.remote = None
        self._link_closed.set()
        if self._dialler:
            self._dialler.close()
        # If it lives, or is queued again after a preemption, it would hold room for nothing.
        if not has_exited and not self._asks_why and not self._program.is_closed and not self.outlives_program():
            threading.Thread(target=self.stop_quietly, daemon=True).start()

    def ask_why_it_ended(self, conclude: Callable[[Exception, bool], None]) -> None:
        """Calls back, under the lock, with an error for its calls and whether it was preempted."""

        def ask() -> None:
            reason, cause = self._why_it_ended()
            # A successor needs the name. Nothing else waits for the server, which may be down.
            is_named = bool(self.lane.spec.name)
            if is_named and not self.outlives_program():
                self.stop_quietly()
            self.was_stopped = cause == "STOPPED"
            error = WorkerError(f"the worker {self.name} of {self.lane.title} on {self.node} has ended: {reason}")
            with self._program.reactor:
                conclude(error, cause == "PREEMPTED")
            if not is_named and not self.outlives_program():
                self.stop_quietly()

        self._asks_why = True
        if not self._program.is_closed:
            threading.Thread(target=ask, name="berth-launch", daemon=True).start()

    def _withdraw(self) -> None:
        self.obstacle = ""
        if self in self.lane.launches:
            self.lane.launches.remove(self)

    # Outside the lock.

    def submit(self, loan: _lending.Loan | None = None) -> None:
        job = self._job(loan)
        self._renewed = time.monotonic()
        self._is_in_loan = loan is not None
        self.job_id, self.resources = self._cluster.submit(job), job["resources"]

    def stop(self, wait: bool = False) -> None:
        if self.job_id:
            self._cluster.stop(self.job_id, wait)

    def stop_quietly(self, timeout: float | None = None) -> None:
        with suppress(BerthError):  # its leases will end it
            if self.job_id:
                self._cluster.stop(self.job_id, False, timeout)

    def await_exit(self, timeout: float, until_recorded: bool) -> bool:
        """Says whether a worker that was dismissed has ended, and if asked, whether the server knows."""
        if not self._link_closed.wait(timeout):
            return False
        request = {"jobId": self.job_id, "timeout": duration(timeout)}
        return not until_recorded or bool(self._cluster.call("Wait", request)["done"])

    def join(self, timeout: float) -> None:
        self._thread.join(max(timeout, 0))

    def _job(self, loan: _lending.Loan | None) -> Message:
        job = self._cluster.job(self.lane.spec, self.name, self._labels, self._identity)
        if loan:
            lender = loan.lenders[0].name
            job["resources"]["cpu"] = f"{max(self.lane.spec.cpu - loan.cpu(), 0)}m"
            job["labels"].append(f"yr.borrows:{lender}")
            job.setdefault("limits", []).append({"selector": f'berth.job="{lender}"', "min": 1})
            job["noWait"] = True
            del job["scheduleTimeout"]
            job.pop("matchTimeout", None)
        return job

    def _run(self) -> None:
        try:
            if not self._bring_up():
                return
            if self._cluster.config.log_to_driver:
                _output.relay(self._cluster, self.job_id, self.is_creator, lambda: self._program.is_silent)
            if not self.outlives_program():
                self._link_closed.wait()
        finally:
            with self._program.reactor:
                self._program.launches.discard(self)

    def _bring_up(self) -> bool:
        channel = error = None
        try:
            channel = self._connect()
        except Exception as caught:
            error = caught if isinstance(caught, BerthError) else WorkerError(f"a worker could not start: {caught!r}")
        with self._program.reactor:
            self._withdraw()
            if channel and not self._is_cancelled:
                self.remote = Remote(self, channel)
                self.lane.remotes.append(self.remote)
                self.lane.on_launched(self.remote)
                return True
            _lending.end_loans(self)
            if error and not self._is_cancelled:
                self.lane.on_launch_failed(error)
        if self.is_creator and not (channel and _dismiss(channel)):
            self.stop_quietly()
        if channel:
            channel.socket.close()
        if self._dialler:
            self._dialler.close()
        return False

    def _connect(self) -> _gate.Channel | None:
        false_starts = 0
        if self._identity and self.is_creator and not self.job_id:
            self._take_a_free_name()
        while self.job_id or not self._is_cancelled:
            if not self.is_creator:
                self.job_id, key = self._cluster.locate(self.name, self.lane.title)
            else:
                key = self._cluster.key()
                if not self.job_id:
                    self.submit()
            try:
                return self._follow(key)
            except _FalseStartError as error:
                false_starts += bool(str(error))
                if false_starts == _MOST_FALSE_STARTS or not self.is_creator:
                    raise WorkerError(f"the worker {self.name} of {self.lane.title} could not start: {error}") from None
            self.stop()
            with self._program.reactor:
                _lending.end_loans(self)
            self._take_a_free_name()
        return None

    def _take_a_free_name(self) -> None:
        """An earlier job may be slow to end, if its node is down."""
        self.job_id = ""
        if self._identity and self._identity.name:
            self._cluster.wait_until_name_is_free(self.name)
        else:
            self.name = self._cluster.new_name(self.lane.title)

    def _follow(self, key: _gate.Key) -> _gate.Channel | None:
        pause = 0.005
        while not self._is_cancelled or (self.is_creator and time.monotonic() < self._give_up_at):
            instance = self._cluster.latest_instance(self.job_id)
            if self._is_cancelled and instance["state"] not in ("PLACED", "RUNNING"):
                break
            if instance["state"] == "UNKNOWN" and self.is_creator:
                raise _FalseStartError(f"its node {instance['node']} is down")
            if instance["state"] not in _LIVE or instance["state"] == "PENDING":
                self._wait_in_queue(instance)
                continue
            with self._program.reactor:
                self.obstacle = ""
                if self.borrowed and not self._is_in_loan:  # it has found room of its own
                    _lending.end_loans(self)
            if not self._dialler or self._dialler.instance != instance["id"]:
                if self._dialler:
                    self._dialler.close()
                self.node = instance["node"]
                self._dialler = Dialler(self._cluster, self.job_id, self.name, key, instance)
                self.memory_limit = amount(self.resources.get("memory", "0")) if self._dialler.is_limited else 0
            claim = self._cluster.claim(self.lane.spec) if self.is_creator else None
            channel = self._dialler.attempt(instance, claim, pause)
            if channel:
                return channel
            pause = min(pause * 2, 0.5)
        return None

    def _wait_in_queue(self, instance: Message) -> None:
        waited = time.monotonic() - self._begun
        hold = duration(min(waited / 8, 1))
        reply = self._cluster.call("Wait", {"jobId": self.job_id, "untilPlaced": True, "timeout": hold})
        status = reply["job"]
        if status["state"] not in _LIVE:
            raise self._why_it_failed(reply, instance)
        if reply["done"]:
            return
        with self._program.reactor:
            if not self.obstacle and not self.lane.remotes:
                self._program.review_soon.set()
            self.obstacle = "" if self._is_cancelled else status["reason"] or "it is queued"
            self._program.hurry()
        if not self.is_creator:
            return
        if 0 < self.lane.spec.schedule_timeout < time.monotonic() - self._begun:
            raise no_node(status, self._cluster.call("Explain", {"job": f"@{self.job_id}"})["explanation"])
        if waited > _WARN_AFTER and not self.lane.remotes:
            self._cluster.warn([f"{self.lane.title} waits for a worker; see 'berth explain {self.name}'"])
        if self.borrowed:
            self._consider(self.borrowed)
        elif time.monotonic() - self._renewed > LEASE / 3:
            asked = time.monotonic()
            self._cluster.call("Renew", {"jobId": self.job_id})
            if asked - self._renewed < LEASE:
                self._renewed = asked

    def _consider(self, loan: _lending.Loan) -> None:
        # Under the same name, the plan replaces the queued job, and so its reservation is not in the way.
        plan = self._cluster.call("Plan", {"jobs": [self._job(loan)]})["plan"]
        if any(placement["job"] == self.name for placement in plan["placements"]):
            with self._program.reactor:
                rivals = _lending.clear_the_way(self)
            for launch in rivals:
                launch.stop()
            self.stop(wait=True)
            self.submit(loan)
        else:
            with self._program.reactor:
                _lending.end_loans(self)

    def _why_it_failed(self, reply: Message, instance: Message) -> BerthError:
        status = reply["job"]
        if status["unschedulable"]:
            has_lapsed = self.is_creator and time.monotonic() - self._renewed > LEASE - 1
            return _FalseStartError() if has_lapsed or self._is_in_loan else no_node(status, reply["explanation"])
        if status.get("exitCode") == _gate.UNCLAIMED:
            problem = self._dialler.problem if self._dialler else ""
            return _FalseStartError(
                f"it could not be reached on {self.node}: {problem or 'it was not dialled in time'}"
            )
        was_killed = status.get("exitCode", 0) > 128 or instance["state"] == "LOST"
        if status["state"] == "FAILED" and was_killed:
            return _FalseStartError(status["reason"])
        said = _output.last_words(self._cluster, self.job_id)
        where = f" on {instance['node']}" if instance.get("node") else ""
        reason = status["reason"] or f"exit {status.get('exitCode')}"
        return WorkerError(f"the worker {self.name} of {self.lane.title} ended{where}: {reason}{said}")

    def _why_it_ended(self) -> tuple[str, str]:
        assert self._dialler
        deadline = time.monotonic() + _REASON_WITHIN
        with suppress(BerthError):
            while time.monotonic() < deadline:
                request = {"instance": self._dialler.instance}
                instance = self._cluster.call("GetInstance", request, _REASON_WITHIN)["instance"]
                if instance["state"] not in _LIVE or instance["stopping"]:
                    return instance["reason"] or f"exit {instance.get('exitCode')}", instance["cause"]
                if instance["state"] == "UNKNOWN":
                    return "its node is down", ""
                time.sleep(0.02)
        return "its connection broke, and its node has not said why", ""


def _dismiss(channel: _gate.Channel) -> bool:
    """Tells a worker that was never used to exit, and says whether it has."""
    with suppress(OSError):
        channel.socket.settimeout(_DISMISS_WITHIN)
        channel.say(("exit",))
        return not channel.socket.recv(1)
    return False
