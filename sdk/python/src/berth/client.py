"""The calls to a cluster."""

import logging
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from . import _encode
from ._channel import Channel
from ._decode import decode
from ._discover import discover
from ._encode import Command, Message
from .errors import InvalidError
from .job import Job
from .options import InvokeOptions
from .replies import Explanation, Instance, JobStatus, Node, Plan, Queue, State, UsageReport

_log = logging.getLogger("berth")


@dataclass(frozen=True, slots=True)
class Typed:
    """An attribute's value with its type. A plain string takes the type that the name has."""

    value: str
    type: Literal["STRING", "NUMBER", "VERSION"]


class Client:
    """Talks to one cluster. Threads may share it, and it keeps its connections between calls.

    With no arguments it finds the server as the CLI does: from BERTH_ADDR and BERTH_TOKEN, the
    file of `berth login`, or the data directory. It connects on the first call. `addr` may list
    several servers with commas between. `timeout` bounds each call with its retries, in
    seconds, but not a wait or a followed log.
    """

    def __init__(
        self,
        addr: str | None = None,
        token: str | None = None,
        *,
        ca_file: str | os.PathLike[str] | None = None,
        data_dir: str | os.PathLike[str] | None = None,
        timeout: float = 30,
    ) -> None:
        if not 0 < timeout <= 1e9:
            raise InvalidError(f"the timeout is {timeout}; give a positive number of seconds")
        found = discover(addr or "", token or "", os.fspath(ca_file or ""), Path(data_dir) if data_dir else None)
        self._channel = Channel(found, timeout)

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Closes the connections. A later call opens another."""
        for server in self._channel.servers:
            server.close()

    def submit(self, command: Command, options: InvokeOptions | None = None, *, request_id: str = "") -> Job:
        """Submits a program and its arguments, and does not wait for a node.

        Retries never make a second job. To carry that across processes, give a `request_id`:
        for an hour, the same request with the same id gets the first answer.
        """
        return self._submit(command or [], options, request_id)

    def hold(self, options: InvokeOptions | None = None, *, request_id: str = "") -> Job:
        """Submits a job that runs nothing, and holds capacity and labels until it is stopped."""
        return self._submit(None, options, request_id)

    def job(self, name: str) -> Job:
        """Finds your own latest job of a name, or else anyone's latest. "@ID" finds the job with that id."""
        return Job(self._channel, self._channel.call("GetJob", {"job": name})["job"], [])

    def jobs(
        self, *, mine: bool = False, owner: str = "", states: Iterable[State] = (), since: float = 0
    ) -> Iterator[JobStatus]:
        """Yields jobs, oldest first. `since` leaves out those that ended more than so many seconds ago."""
        request = _filter(mine, owner, states, since)
        return (decode(JobStatus, job) for job in self._channel.pages("ListJobs", request, "jobs"))

    def instances(
        self, *, mine: bool = False, owner: str = "", states: Iterable[State] = (), since: float = 0
    ) -> Iterator[Instance]:
        """Yields the instances of all jobs, oldest first, with the filters of `jobs`."""
        request = _filter(mine, owner, states, since)
        return (decode(Instance, i) for i in self._channel.pages("ListInstances", request, "instances"))

    def stop_owner(self, owner: str, *, force: bool = False) -> list[str]:
        """Is `Job.stop` for every live job of an owner, and returns their ids. Only an admin may name another."""
        request = {"owner": owner, "force": force, "requestId": uuid.uuid4().hex}
        return list(self._channel.call("Stop", request)["jobIds"])

    def plan(self, *jobs: InvokeOptions, hold: bool = False) -> Plan:
        """Says where jobs, taken in order, would land. Only holds may go to external nodes."""
        specs = [_encode.job(None if hold else [], options) for options in jobs]
        return decode(Plan, self._channel.call("Plan", {"jobs": specs})["plan"])

    def explain(self, options: InvokeOptions, *, hold: bool = False) -> Explanation:
        """Says where a job could go, and why not elsewhere, without submitting it."""
        spec = _encode.job(None if hold else [], options)
        return decode(Explanation, self._channel.call("Explain", {"spec": spec})["explanation"])

    def queue(self, *, owner: str = "", limit: int = 0) -> Queue:
        """Lists the waiting jobs in order: everyone's or one owner's, and all or the first `limit`."""
        return decode(Queue, self._channel.call("GetQueue", {"owner": owner, "limit": limit}))

    def nodes(self, selector: str = "") -> Iterator[Node]:
        """Yields, by id, the nodes that match a selector such as "disk=ssd, cores>=16"."""
        return (decode(Node, node) for node in self._channel.pages("ListNodes", {"selector": selector}, "nodes"))

    def usage(
        self, *, since: float = 7 * 86400, by: Literal["owner", "team", "job"] = "owner", step: float = 0
    ) -> UsageReport:
        """Says who used what in the last `since` seconds. A `step`, of whole hours in seconds, splits the period."""
        request = {"since": f"{since:.9f}s", "by": by, "step": f"{step:.9f}s"}
        return decode(UsageReport, self._channel.call("GetUsage", request))

    def replace_attributes(
        self, nodes: Mapping[str, Mapping[str, str | Typed]], *, fail_on_unknown_nodes: bool = False
    ) -> list[str]:
        """Makes these the admin's attributes on each node, all or nothing. It returns warnings."""
        return self._change("replace", nodes, fail_on_unknown_nodes)

    def update_attributes(
        self, nodes: Mapping[str, Mapping[str, str | Typed]], *, fail_on_unknown_nodes: bool = False
    ) -> list[str]:
        """Adds or overwrites attributes, as in {"n1": {"disk": "ssd"}}. It returns warnings."""
        return self._change("update", nodes, fail_on_unknown_nodes)

    def remove_attributes(
        self, nodes: Mapping[str, Iterable[str]], *, fail_on_unknown_nodes: bool = False
    ) -> list[str]:
        """Removes attributes, as in {"n1": ["disk"]}; the node "*" is all that have them. It returns warnings."""
        named = {node: dict.fromkeys(_names(names), "") for node, names in nodes.items()}
        return self._change("remove", named, fail_on_unknown_nodes)

    def _submit(self, command: Command | None, options: InvokeOptions | None, request_id: str) -> Job:
        request = _encode.submission(command, options or InvokeOptions())
        (made,) = self._channel.call("Submit", request | {"requestId": request_id or uuid.uuid4().hex})["submissions"]
        return Job(self._channel, made["job"], _logged(made["warnings"]))

    def _change(self, operation: str, nodes: Mapping[str, Mapping[str, str | Typed]], strict: bool) -> list[str]:
        parts = [{"node": node, "attributes": [_attribute(*a) for a in given.items()]} for node, given in nodes.items()]
        change = {"operation": operation, "nodes": parts, "failOnUnknownNodes": strict}
        reply = self._channel.call("ChangeAttributes", {"change": change, "requestId": uuid.uuid4().hex})
        return _logged(reply["warnings"])


def _filter(mine: bool, owner: str, states: Iterable[State], since: float) -> Message:
    names = [State(state).value for state in states]
    return {"filter": {"mine": mine, "owner": owner, "states": names, "since": f"{since:.9f}s"}}


def _names(names: Iterable[str]) -> list[str]:
    """The mapping that set some attributes may remove them."""
    return _encode.listed(list(names) if isinstance(names, Mapping) else names, str)


def _attribute(name: str, value: str | Typed) -> Message:
    if isinstance(value, Typed):
        return {"name": name, "value": value.value, "type": value.type}
    if not isinstance(value, str):
        # As a number, the version 3.10 would be 3.1.
        raise InvalidError(f'{name} is {value!r}; give text, or Typed("{value}", "NUMBER")')
    return {"name": name, "value": value}


def _logged(warnings: list[str]) -> list[str]:
    for warning in warnings:
        _log.warning("%s", warning)
    return warnings
