"""Fails work that can never start, because the workers that wait for it hold its room.

A waiting worker lends its CPU (`_lending`), but it still has its memory and devices. So a program can
come to a stop, with every call waiting and every new worker in the queue. That alone is no fault, as
other jobs may be in the way, and will end. It is a deadlock only if no queued worker would fit with
all of those gone. Then one lane's calls fail, and the workers that waited for them go on.
"""

from __future__ import annotations

import time
from collections import defaultdict
from typing import TYPE_CHECKING

from . import _lending
from ._spec import amount, amounts_as_text
from ._waiting import no_node

if TYPE_CHECKING:
    from .._encode import Message
    from ._launch import Launch
    from ._program import Program
    from ._remote import Remote

# In seconds. A worker that has just been sent its value still looks as if it waited.
_STILL_FOR = 5.0

Amounts = defaultdict[str, float]


class Deadlocks:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._cluster = program.cluster
        self._seen: object = None
        self._seen_since = 0.0

    def review(self) -> None:
        """Asks the server, so it runs outside the lock."""
        with self._program.reactor:
            seen = _, holders, queued = self._standstill()
        now = time.monotonic()
        if seen != self._seen:
            self._seen, self._seen_since = seen, now
        if not holders or not queued or now - self._seen_since < _STILL_FOR:
            return
        self._seen_since = now
        with self._program.reactor:
            lendable = {launch: _lendable(holders, launch) for launch in queued}
            nested = {call.lane for call in self._program.calls.values() if call.parent is not None}
            pools = self._program.pools.values()
            has_host = any(_lending.find_host(pool, pools) for pool in pools if pool in nested and not pool.remotes)
        if has_host or any(self._could_fit(launch, holders, lendable[launch]) for launch in queued):
            return
        victim = max(queued, key=lambda launch: launch.lane in nested)
        error = self._explain(victim, holders)
        with self._program.reactor:
            if self._standstill() == seen:
                for launch in list(victim.lane.launches):
                    launch.cancel()
                victim.lane.on_launch_failed(error)

    def _standstill(self) -> tuple[float, list[Remote], list[Launch]]:
        """Gives when a call last ended, the workers that cannot give up their room, and those that are needed.

        The lists are empty while anything runs or starts.
        """
        lanes = self._program.lanes()
        remotes = [remote for lane in lanes for remote in lane.remotes]
        queued = [launch for lane in lanes if not lane.remotes for launch in lane.launches]
        if any(remote.busy() for remote in remotes) or not all(launch.obstacle for launch in queued):
            return 0, [], []
        holders = [remote for remote in remotes if remote.blocked and remote.launch.is_creator]
        return max((remote.since for remote in remotes), default=0), holders, queued

    def _could_fit(self, launch: Launch, holders: list[Remote], lendable: Amounts) -> bool:
        status = self._cluster.call("GetJob", {"jobId": launch.job_id})["job"]
        job = status["spec"]
        if not launch.is_creator or status["cause"] not in ("NO_NODE", "CAPPED") or not self._is_possible(job):
            return True  # room is not what it lacks
        caps = self._cluster.call("GetInfo", {})["caller"].get("caps") or {}
        capped = {} if job["preemptible"] else caps.get("resources", {})

        def is_within_caps(lent: float) -> bool:
            needs = _needs(launch, holders, lent)
            return all(round(needs[name] - amount(cap), 3) <= 0 for name, cap in capped.items() if name in needs)

        nodes = sorted({remote.launch.node for remote in holders})
        if is_within_caps(0) and self._is_possible(job, _repel("LABEL_IN", nodes)):
            return True
        for node in nodes:
            needs = _needs(launch, [remote for remote in holders if remote.launch.node == node], lendable[node])
            beside = job | {"resources": amounts_as_text(needs)}
            if is_within_caps(lendable[node]) and self._is_possible(beside, _repel("LABEL_NONE_OF", [node])):
                return True
        return False

    def _is_possible(self, job: Message, *rules: Message) -> bool:
        """Says whether a job could run on the cluster if that were empty."""
        trial = {field: job[field] for field in ("resources", "tolerate", "preemptible")}
        trial["affinities"] = [*(rule for rule in job["affinities"] if rule["kind"] == "RESOURCE"), *rules]
        return bool(self._cluster.call("Explain", {"spec": trial})["explanation"]["verdict"] != "IMPOSSIBLE")

    def _explain(self, launch: Launch, holders: list[Remote]) -> Exception:
        status = self._cluster.call("GetJob", {"jobId": launch.job_id})["job"]
        explanation = self._cluster.call("Explain", {"job": f"@{launch.job_id}"})["explanation"]
        titles = ", ".join(sorted({remote.lane.title for remote in holders}))
        # The server's notes forecast a start, as it expects the workers to end.
        explanation["notes"] = [
            f"the workers of {titles} hold the room that it needs, and all of them wait for values;"
            " let them ask for less, or run fewer of them with max_instances"
        ]
        return no_node(status, explanation)


def _lendable(holders: list[Remote], borrower: Launch) -> Amounts:
    """Gives the CPUs that it could borrow on each node. They may be on offer to it just now."""
    cpus: Amounts = defaultdict(float)
    for remote in holders:
        loan = remote.launch.lent
        if _lending.may_lend(remote.launch, borrower) and not (loan and loan.borrower.remote):
            cpus[remote.launch.node] += remote.lane.spec.cpu / 1000
    return cpus


def _needs(launch: Launch, holders: list[Remote], lent: float) -> Amounts:
    """Adds what some workers hold to what a new one asks for."""
    needs: Amounts = defaultdict(float, {name: amount(text) for name, text in launch.resources.items()})
    needs["cpu"] = max(launch.lane.spec.cpu / 1000 - lent, 0)
    for remote in holders:
        for name in needs.keys() & remote.launch.resources.keys():
            needs[name] += amount(remote.launch.resources[name])
    return needs


def _repel(operator: str, nodes: list[str]) -> Message:
    return {
        "kind": "RESOURCE",
        "type": "REQUIRED_ANTI",
        "operators": [{"op": operator, "key": "NODE_ID", "values": nodes}],
    }
