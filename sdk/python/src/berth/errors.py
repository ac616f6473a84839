"""The ways in which a call fails. An error's text is the server's message, if one answered."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .replies import Explanation, JobStatus


class BerthError(RuntimeError):
    """The base of every error of this package, and itself a failure inside the server."""


class UnreachableError(BerthError, ConnectionError):
    """No trusted server answers. A change may or may not have been made."""


class UntrustedError(UnreachableError):
    """The server could not prove who it is, and so was not sent the token."""


class TimedOutError(BerthError, TimeoutError):
    """The time ran out. A change may or may not have been made."""


class BadTokenError(BerthError):
    """The token is missing, wrong, expired or revoked."""


class DeniedError(BerthError):
    """The token's role or caps, or the job's owner, forbid it."""


class InvalidError(BerthError, ValueError):
    """The request is wrong whatever the state of the cluster."""


class NotFoundError(BerthError):
    """There is no such job or node."""


class ConflictError(BerthError):
    """The request clashes with the present state."""


class LimitError(BerthError):
    """The request is past a limit, or the store is full."""


class UnschedulableError(BerthError):
    """The job failed for want of a node. `explanation` says why, and what would mend it."""

    def __init__(self, status: JobStatus, explanation: Explanation) -> None:
        # With both in args, the error survives being pickled by a process pool.
        super().__init__(status, explanation)
        self.status = status
        self.explanation = explanation

    def __str__(self) -> str:
        return f"job {self.status.name} found no node: {self.status.reason}"


class NotReadyError(BerthError):
    """The job will not be ready in its newest version, as that was rolled back or the job has ended.

    `failed_instance` is the id of the instance at fault, as the pieces of `Job.logs` have it, or "".
    """

    def __init__(self, status: JobStatus, reason: str, failed_instance: str) -> None:
        super().__init__(status, reason, failed_instance)
        self.status = status
        self.reason = reason
        self.failed_instance = failed_instance

    def __str__(self) -> str:
        return f"job {self.status.name} did not become ready: {self.reason}"
