"""Lets a worker start in the room of others that are waiting for values.

Within one pool a waiting worker simply runs the nested call in another thread; see `Pool`. This is for
a worker of other options that finds the cluster, or its owner's cap, full. It is pinned to the
lenders' node and asks for that much less CPU, while the lenders keep theirs and are charged for it. So
the node's accounts and the owner's hold what they held, and no other job can take the room meanwhile.

In return, lender and borrower take turns: neither is sent a call while the other has one running. An
instance cannot be made to wait its turn, so its lenders stay out of service until it ends. Memory and
devices cannot be lent to another process, since one that waits still holds them; see `find_host`.

Giving the room back to the scheduler was rejected. Another owner's job could take it, and the waiting
call would then have to run on room that it does not hold, or never finish.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ._spec import amount

if TYPE_CHECKING:
    from ._lane import Lane
    from ._launch import Launch
    from ._pool import Pool
    from ._remote import Remote

_OFFER_AGAIN_AFTER = 2.0
_ALIKE = ("models", "working_dir", "concurrency")


@dataclass(eq=False)
class Loan:
    lenders: list[Launch]
    borrower: Launch

    def cpu(self) -> int:
        return sum(lender.lane.spec.cpu for lender in self.lenders)


def offer(borrower: Launch, lanes: Iterable[Lane], now: float) -> None:
    """Offers a queued worker the room of one node's waiting workers. It takes it if it then fits."""
    if borrower.borrowed:
        return
    by_node: dict[str, list[Launch]] = defaultdict(list)
    for lane in lanes:
        for remote in lane.remotes:
            is_spare = remote.blocked and not remote.busy() and not remote.launch.lent
            if is_spare and may_lend(remote.launch, borrower) and borrower.offered.get(remote.launch.node, 0) < now:
                by_node[remote.launch.node].append(remote.launch)
    if not by_node:
        return
    node = min(by_node, key=lambda node: borrower.offered.get(node, 0))
    borrower.offered[node] = now + _OFFER_AGAIN_AFTER
    loan = Loan([], borrower)
    while by_node[node] and loan.cpu() < borrower.lane.spec.cpu:
        loan.lenders.append(by_node[node].pop())
        loan.lenders[-1].lent = loan
    borrower.borrowed = loan if loan.lenders else None


def may_lend(lender: Launch, borrower: Launch) -> bool:
    if lender.lane is borrower.lane or not lender.is_creator or borrower.outlives_program():
        return False
    # Two instances would both go on running.
    return lender.lane.spec.is_pooled or borrower.lane.spec.is_pooled


def clear_the_way(borrower: Launch) -> list[Launch]:
    """Withdraws the queued workers that pools can do without, as the rest of the room may be kept for one of them."""
    rivals = []
    for pool in borrower.lane.program.pools.values():
        if pool.serving() or pool is borrower.lane:
            rivals += pool.stand_back(but=borrower)
    return rivals


def find_host(pool: Pool, pools: Collection[Pool]) -> Pool | None:
    """Is the last resort, where no loan makes room for a new worker: a waiting pool that differs only in its size.

    It must have the memory and the devices. The CPU may be that of waiting workers on several nodes,
    if nothing else runs.
    """
    wanted = json.loads(pool.spec.job)
    needs = {name: amount(text) for name, text in wanted.pop("resources").items()}
    remotes = [remote for other in pools for remote in other.remotes]
    idle_cpu = sum(amount(remote.launch.resources["cpu"]) for remote in remotes if remote.blocked)
    if not any(remote.busy() for remote in remotes) and round(idle_cpu * 1000) >= pool.spec.cpu:
        del needs["cpu"]
    for host in pools:
        if host is pool or pool.spec.max_instances or not any(remote.blocked for remote in host.remotes):
            continue
        offered = json.loads(host.spec.job)
        has = offered.pop("resources")
        is_alike = offered == wanted and all(getattr(host.spec, name) == getattr(pool.spec, name) for name in _ALIKE)
        if is_alike and all(amount(has.get(name, "0")) >= need for name, need in needs.items()):
            return host
    return None


def may_run(launch: Launch) -> bool:
    if not launch.borrowed and not launch.lent:
        return True
    if not all(_is_quiet(lender, lends=True) for lender in _lenders(launch)):
        return False
    return all(_is_quiet(borrower, lends=False) for borrower in _borrowers(launch))


def feed_partners(remote: Remote) -> None:
    for partner in [*_lenders(remote.launch), *_borrowers(remote.launch)]:
        if partner.remote:
            partner.lane.feed(partner.remote)


def end_loans(launch: Launch) -> None:
    """For a worker that has gone, or has declined its loan."""
    borrowed, launch.borrowed = launch.borrowed, None
    for lender in borrowed.lenders if borrowed else ():
        lender.lent = None
        if lender.remote:
            lender.lane.feed(lender.remote)
    if launch.lent:
        launch.lent.borrower.has_lost_lender = True


def _is_quiet(launch: Launch, lends: bool) -> bool:
    if not lends and (not launch.lane.spec.is_pooled or not launch.remote):
        return False
    return not launch.remote or not launch.remote.busy()


def _lenders(launch: Launch) -> Iterator[Launch]:
    for lender in launch.borrowed.lenders if launch.borrowed else ():
        yield lender
        yield from _lenders(lender)


def _borrowers(launch: Launch) -> Iterator[Launch]:
    while launch.lent:
        launch = launch.lent.borrower
        yield launch
