"""Gives a busy pool's room back when another job waits for it.

The queue decides who deserves room, so a pool only has to let it decide: it ends a worker between two
calls, and asks for another like anybody else. It does so for a job that would then fit, if that is
ahead of the pool's own queued worker. Its owner's other work comes first in any case, since the
queue orders one owner's jobs by age, and a pool that is never satisfied would always be the oldest.
"""

from __future__ import annotations

import random
import re
import time
from bisect import bisect_left
from collections import defaultdict
from typing import TYPE_CHECKING

from ._spec import amount, amounts_as_text

if TYPE_CHECKING:
    from .._encode import Message
    from ._pool import Pool
    from ._program import Program
    from ._remote import Remote

_MOST_JOBS = 50
_MOST_TRIALS = 8
_LOOK_AGAIN_AFTER = 3
# Of its own, so that a program's seeded numbers are not disturbed.
_dice = random.SystemRandom()


class Yielding:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._cluster = program.cluster
        self._favoured = ""
        """The job that was last given way to. It stays ahead while the pools have no worker in the queue."""
        self._trials = 0
        self._declined: dict[str, float] = {}
        """When each job was found not to need this program's room. It is left alone for a while."""

    def review(self) -> None:
        """Asks the server, so it runs outside the lock."""
        with self._program.reactor:
            pools = list(self._program.pools.values())
            spare = [remote for pool in pools for remote in _spare(pool)]
            queued = {pool: launch.name for pool in pools if (launch := pool.queued_launch())}
        chosen = self._choose(spare, queued) if spare else []
        with self._program.reactor:
            for remote in (remote for pool in pools for remote in pool.remotes):
                remote.is_yielding = remote in chosen
            for pool in pools:
                if any(remote.lane is pool for remote in chosen):
                    pool.stand_back()
        self._program.hurry()

    def _choose(self, spare: list[Remote], queued: dict[Pool, str]) -> list[Remote]:
        now = time.monotonic()
        self._trials = 0
        self._declined = {job: when for job, when in self._declined.items() if now - when < _LOOK_AGAIN_AFTER}
        queue = self._cluster.call("GetQueue", {"limit": _MOST_JOBS})["queue"]
        positions = {entry["job"]: entry["position"] for entry in queue}
        places: dict[object, int] = {pool: positions.get(name, _MOST_JOBS + 1) for pool, name in queued.items()}
        for entry in queue:
            is_own = entry["owner"] == self._cluster.owner()
            if entry["cause"] != "NO_NODE" and not (is_own and entry["cause"] == "CAPPED"):
                continue
            comes_first = is_own or entry["id"] == self._favoured
            candidates = [
                remote
                for remote in spare
                if queued.get(remote.lane) != entry["job"]  # type: ignore[call-overload]
                and (comes_first or entry["position"] < places.get(remote.lane, _MOST_JOBS + 1))
            ]
            if not candidates or entry["id"] in self._declined or self._trials >= _MOST_TRIALS:
                continue
            if chosen := self._enough_for(entry, candidates):
                self._favoured = entry["id"]
                return chosen
            self._declined[entry["id"]] = now
        return []

    def _enough_for(self, entry: Message, candidates: list[Remote]) -> list[Remote]:
        self._trials += 1
        job = self._cluster.call("GetJob", {"jobId": entry["id"]})["job"]["spec"]
        # Two pools with backlogs would otherwise pass workers back and forth for ever.
        for label in job["labels"]:
            if held := re.fullmatch(r"yr\.worker:([1-9]\d*)", label):
                candidates = [remote for remote in candidates if len(remote.lane.remotes) > int(held[1]) + 1]
        candidates.sort(key=lambda remote: (not remote.is_yielding, len(remote.calls)))
        if entry["reserved"]:
            return [remote for remote in candidates if remote.launch.node in entry["reserved"]]
        if entry["cause"] == "CAPPED":
            return candidates[:1]
        if job["gang"] or job["together"] or job["group"]:
            return []  # it will have a reservation
        by_node = defaultdict(list)
        for remote in candidates:
            by_node[remote.launch.node].append(remote)
        # If the trials run out, the next look starts with other nodes, but not while some worker is on its way out.
        for node in sorted(by_node, key=lambda node: (not by_node[node][0].is_yielding, _dice.random())):
            remotes = by_node[node]
            if self._trials < _MOST_TRIALS and self._fits(job, node, remotes):
                return remotes[: self._fewest(job, node, remotes)]
        return []

    def _fewest(self, job: Message, node: str, remotes: list[Remote]) -> int:
        return bisect_left(range(len(remotes)), True, lo=1, key=lambda count: self._fits(job, node, remotes[:count]))

    def _fits(self, job: Message, node: str, without: list[Remote]) -> bool:
        """A job fits once some workers have gone if it would fit now, asking for that much less."""
        self._trials += 1
        asked = {name: amount(text) for name, text in (job["resources"] or {"cpu": "100m", "memory": "64Mi"}).items()}
        left = dict(asked)
        for remote in without:
            for name, text in remote.launch.resources.items():
                if name in left:
                    left[name] -= amount(text)
        resources = amounts_as_text(left)
        # A job that states nothing would get the default.
        resources["memory"] = f"{max(left.get('memory', 0) // 2**20, 1):.0f}Mi"
        keep = ("affinities", "limits", "spread", "tolerate", "labels", "ports", "priority", "preemptible")
        trial = {field: job[field] for field in keep}
        request = {"spec": trial | {"resources": resources}, "nodes": [node]}
        if left == asked or not self._is_feasible(request):
            return False
        # If it passes as it is, then what holds it up is not room.
        return not self._is_feasible({"spec": trial | {"resources": job["resources"]}, "nodes": [node]})

    def _is_feasible(self, request: Message) -> bool:
        return any(verdict["feasible"] for verdict in self._cluster.call("Explain", request)["explanation"]["nodes"])


def _spare(pool: Pool) -> list[Remote]:
    free = [remote for remote in pool.serving() if not remote.launch.lent and not remote.launch.borrowed]
    return free[pool.spec.min_instances :]
