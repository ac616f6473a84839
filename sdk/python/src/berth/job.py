"""A submitted job."""

import dataclasses
import time
import uuid
from collections.abc import Generator
from contextlib import closing

from ._channel import Channel
from ._decode import decode
from ._encode import Message, duration
from .errors import BerthError, NotReadyError, TimedOutError, UnreachableError, UnschedulableError, UntrustedError
from .replies import Endpoint, Explanation, Instance, JobStatus, Output

# A wait is a row of calls of this many seconds, so that it notices a server that has vanished.
_HOLD = 20
# What a wait allows for the reply to its last call.
_GRACE = 5


class Job:
    """One run of a job, whatever is submitted under its name later. A `Client` makes these."""

    __slots__ = ("_channel", "id", "name", "warnings")

    def __init__(self, channel: Channel, status: Message, warnings: list[str]) -> None:
        self._channel = channel
        self.id: str = status["id"]
        self.name: str = status["name"]
        self.warnings = warnings
        """What the server found odd in the submission. They are logged too."""

    def __repr__(self) -> str:
        return f"<berth.Job {self.name} ({self.id})>"

    def status(self) -> JobStatus:
        """Says how the job stands now."""
        return decode(JobStatus, self._channel.call("GetJob", {"jobId": self.id})["job"])

    def instances(self) -> list[Instance]:
        """Lists the job's live instances and its recently finished ones, with their nodes."""
        return [decode(Instance, i) for i in self._channel.pages("ListInstances", {"jobId": self.id}, "instances")]

    def wait(self, timeout: float | None = None) -> JobStatus:
        """Returns when the job has ended, outlasting restarts of the server.

        A job that ran and failed is no error: see `state` and `exit_code`. One that found
        no node raises `UnschedulableError`. After `TimedOutError` the job goes on.
        """
        return self._wait({}, timeout)

    def wait_placed(self, timeout: float | None = None) -> JobStatus:
        """Is `wait`, but also returns once no instance waits for a node."""
        return self._wait({"untilPlaced": True}, timeout)

    def wait_ready(self, timeout: float | None = None) -> JobStatus:
        """Returns once every instance is ready in the newest version.

        If that version is rolled back, even before the call, or the job ends, it raises `NotReadyError`.
        """
        return self._wait({"untilReady": True}, timeout)

    def endpoints(self) -> list[Endpoint]:
        """Lists the ready instances, by index."""
        return [decode(Endpoint, e) for e in self._channel.call("GetEndpoints", {"jobId": self.id})["endpoints"]]

    def watch_endpoints(self) -> Generator[list[Endpoint], None, None]:
        """Yields the endpoints now, and the whole list again after each change. It outlasts restarts of the server."""
        last = None
        with closing(self._channel.stream("WatchEndpoints", {"jobId": self.id}, patient=True)) as messages:
            for message in messages:
                # A stream that resumes begins with the list as it is, changed or not.
                if message != last:
                    last = message
                    yield [decode(Endpoint, e) for e in message["endpoints"]]

    def rollback(self) -> JobStatus:
        """Begins to take a service back to its previous version. `wait_ready` waits for the end of that."""
        reply = self._channel.call("Rollback", {"jobId": self.id, "requestId": uuid.uuid4().hex})
        return decode(JobStatus, reply["job"])

    def logs(
        self, *, follow: bool = False, index: int | None = None, tail: int | None = None
    ) -> Generator[Output, None, None]:
        """Yields output from its beginning; with `follow`, until the job ends.

        `tail` starts at the last so many lines of each index's latest instance.
        If the connection breaks, nothing is repeated or lost.
        """
        had: dict[str, dict[str, int]] = {}
        troubled = set()
        request = {"jobId": self.id, "follow": follow, "index": index, "tail": tail, "from": had}
        with closing(self._channel.stream("Logs", request, patient=follow)) as messages:
            for message in messages:
                output = decode(Output, message)
                if message.get("tailAt"):
                    request["tailAt"] = message["tailAt"]
                elif message.get("start") is not None:
                    had[output.instance] = {stream: int(offset) for stream, offset in message["start"].items()}
                elif output.data:
                    offsets, stream = had.setdefault(output.instance, {}), "stderr" if output.stderr else "stdout"
                    start = int(message["offset"])
                    dropped, offsets[stream] = start - offsets.get(stream, 0), start + len(output.data)
                    yield dataclasses.replace(output, dropped=dropped)
                elif output.problem and (output.instance, output.problem) not in troubled:
                    # A resumed stream tells of each problem again.
                    troubled.add((output.instance, output.problem))
                    yield output

    def output(self) -> str:
        """Waits for the job to end, and gives its standard output, instance by instance."""
        self.wait()
        pieces = sorted(self.logs(), key=lambda piece: piece.index)
        for piece in pieces:
            if piece.problem:
                raise BerthError(f"the output of {self.name}/{piece.index} cannot be had: {piece.problem}")
            if piece.dropped and not piece.stderr:
                raise BerthError(f"{self.name}/{piece.index} wrote more than its node keeps; logs() gives the rest")
        return b"".join(piece.data for piece in pieces if not piece.stderr).decode(errors="replace")

    def stop(self, *, force: bool = False) -> None:
        """Stops the job, unless it has ended; `wait` waits for that.

        Its processes get their grace period or, with `force`, SIGKILL now.
        """
        self._channel.call("Stop", {"jobId": self.id, "force": force, "requestId": uuid.uuid4().hex})

    def set_priority(self, priority: int) -> list[str]:
        """Moves the job in the queue, and restarts nothing. It returns warnings."""
        request = {"jobId": self.id, "priority": priority, "requestId": uuid.uuid4().hex}
        return list(self._channel.call("SetPriority", request)["warnings"])

    def set_max_running(self, most: int) -> None:
        """Changes how many instances may run at once; 0 is no limit. It stops none."""
        self._channel.call("SetMaxRunning", {"jobId": self.id, "maxRunning": most, "requestId": uuid.uuid4().hex})

    def retry(self) -> str:
        """Runs again the indexes that did not succeed, and returns them. `wait` then waits for the new end."""
        return str(self._channel.call("Retry", {"jobId": self.id, "requestId": uuid.uuid4().hex})["indexes"])

    def explain(self, index: int | None = None) -> Explanation:
        """Says where an instance (by default the next) is or can go, and why not elsewhere."""
        reply = self._channel.call("Explain", {"job": f"@{self.id}", "index": index})
        return decode(Explanation, reply["explanation"])

    def _wait(self, until: Message, timeout: float | None) -> JobStatus:
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        while True:
            hold = min(max(deadline - time.monotonic(), 0), _HOLD)
            request = {"jobId": self.id, "timeout": duration(hold)} | until
            try:
                reply = self._channel.call("Wait", request, hold + _GRACE)
            except (UnreachableError, TimedOutError) as error:
                if isinstance(error, UntrustedError) or time.monotonic() >= deadline:
                    raise
                continue
            status = decode(JobStatus, reply["job"])
            if reply["done"] and reply["job"]["unschedulable"]:
                raise UnschedulableError(status, decode(Explanation, reply["explanation"]))
            if reply.get("failure"):
                raise NotReadyError(status, reply["failure"], reply["failedInstance"])
            if reply["done"]:
                return status
            if "untilReady" in until:
                # So that a rollback between two calls is noticed.
                until.setdefault("version", status.version)
            if time.monotonic() >= deadline:
                state = "not ready" if "untilReady" in until else status.state
                raise TimedOutError(f"job {self.name} is still {state} after {timeout:g} s")
