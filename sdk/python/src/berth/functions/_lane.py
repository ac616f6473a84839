"""What a pool and an instance have in common: a queue of calls, and workers to run them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._call import Call
    from ._launch import Launch
    from ._program import Program
    from ._remote import Remote
    from ._spec import Spec


class Lane(ABC):
    """All of its methods run under the lock."""

    def __init__(self, program: Program, spec: Spec, title: str) -> None:
        self.program = program
        self.spec = spec
        self.title = title
        """The name of its class, or of the first function that needed it."""
        self.launches: list[Launch] = []
        self.remotes: list[Remote] = []

    @abstractmethod
    def submit(self, call: Call) -> None:
        """Takes a new call, which may still miss some values."""

    @abstractmethod
    def unblock(self, call: Call) -> None:
        """A call misses no more values, or has failed for want of one."""

    @abstractmethod
    def requeue(self, calls: Sequence[Call]) -> None:
        """Puts calls back at the front."""

    @abstractmethod
    def feed(self, remote: Remote) -> None:
        """Sends a worker what it has room for."""

    @abstractmethod
    def on_launched(self, remote: Remote) -> None: ...

    @abstractmethod
    def on_launch_failed(self, error: Exception) -> None: ...

    @abstractmethod
    def on_lost(self, remote: Remote, begun: list[Call], unbegun: list[Call]) -> None:
        """A worker's link has closed, with some calls that may have begun and some that cannot have."""

    @abstractmethod
    def may_borrow(self) -> bool:
        """Says whether a worker that waits may be waiting for this lane."""

    def queued_launch(self) -> Launch | None:
        return next((launch for launch in self.launches if launch.obstacle), None)
