"""Lets a worker start in the room of others that are waiting for values.

Within one pool a waiting worker simply runs the nested call in another thread; see `Pool`. This is for
a worker of other options that finds the cluster, or its owner's cap, full. It is pinned to the
lenders' node and asks for that much less CPU, while the lenders keep theirs and are charged for it. So
the node's accounts and the owner's hold what they held, and no other job can take the room meanwhile.

In return, lender and borrower take turns: neither is sent a call while the other has one running. An
instance cannot be made to wait its turn, so its lenders stay out of service until it ends. Memory and
devices are not lent, since a process that waits still holds them.

Giving the room back to the scheduler was rejected. Another owner's job could take it, and the waiting
call would then have to run on room that it does not hold, or never finish.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._lane import Lane
    from ._launch import Launch
    from ._remote import Remote

_OFFER_AGAIN_AFTER = 2.0


@dataclass(eq=False)
class Loan:
    lenders: list[Launch]
    borrower: Launch

    def cpu(self) -> int:
        return sum(lender.lane.spec.cpu for lender in self.lenders)


def offer(borrower: Launch, lanes: Iterable[Lane], now: float) -> None:
    """Offers a queued worker the room of one node's waiting workers. It takes it if it then fits."""
    if borrower.borrowed or not borrower.is_creator or borrower.lane.spec.is_detached:
        return
    by_node: dict[str, list[Launch]] = defaultdict(list)
    for lane in lanes:
        # Two instances would both go on running.
        if lane is not borrower.lane and (lane.spec.is_pooled or borrower.lane.spec.is_pooled):
            for remote in lane.remotes:
                is_spare = remote.blocked and not remote.busy() and not remote.launch.lent
                if is_spare and remote.launch.is_creator and borrower.offered.get(remote.launch.node, 0) < now:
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
