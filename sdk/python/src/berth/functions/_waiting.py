"""How long a worker may wait for a node, and the error of one that found none."""

from .._decode import decode
from .._encode import Message
from ..errors import UnschedulableError
from ..replies import Explanation, JobStatus

LEASE = 15
"""The seconds for which a queued worker outlives its program. With the wait of a started one, it is under 30."""


class NoNodeError(UnschedulableError, TimeoutError):
    def __str__(self) -> str:
        lines = [f"the worker {self.status.name} found no node: {self.explanation.summary or self.status.reason}"]
        lines += [f"  it would run if you: {mend.text}" for mend in self.explanation.mends]
        lines += [f"  note: {note}" for note in self.explanation.notes]
        return "\n".join(lines)


def no_node(status: Message, explanation: Message) -> NoNodeError:
    return NoNodeError(decode(JobStatus, status), decode(Explanation, explanation))
