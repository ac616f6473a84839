"""What a program asks of the server about its workers. All of it may block, so none is done under the lock."""

from __future__ import annotations

import datetime
import hashlib
import itertools
import json
import logging
import os
import re
import sys
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from .._address import is_loopback, parse_all
from .._encode import Message, duration, surround
from ..errors import InvalidError, NotFoundError, TimedOutError, UnreachableError, UntrustedError
from ..job import Job
from . import _bundle
from ._gate import Key
from ._waiting import LEASE
from .errors import WorkerError

if TYPE_CHECKING:
    from ..client import Client
    from ._spec import Spec
    from .config import Config
    from .instance import Identity

T = TypeVar("T")

_log = logging.getLogger("berth")

_DETECTED = re.compile(r"(host|os|cpu|memory|gpu|berth)\.|NODE_ID$")
_ENDED = ("SUCCEEDED", "FAILED", "STOPPED")
# All in seconds.
_FIRST_PATIENCE = 4
_END_WITHIN = 30
_OUTAGE = 300


class Cluster:
    def __init__(self, client: Client, config: Config) -> None:
        self.config = config
        self.channel = client._channel
        script = Path(getattr(sys.modules.get("__main__"), "__file__", None) or "python").stem
        self.program = f"{_plain(script)}-{os.urandom(3).hex()}"
        """Marks the workers of this run."""
        self.tunnelled: set[str] = set()
        """The nodes that this program has found it cannot reach."""
        self._numbers = itertools.count(1)
        self._told: set[object] = set()
        self._pinned: dict[str, str] = {}
        self._pinning = threading.Lock()
        self._known: dict[object, Any] = {}
        self._learning = threading.RLock()

    def call(self, method: str, request: Message, timeout: float | None = None) -> Message:
        """Without a time-out, it outlasts a slow restart, and a server that has gone silent while another leads."""
        deadline = time.monotonic() + _OUTAGE
        patience = _FIRST_PATIENCE
        while True:
            try:
                return self.channel.call(method, request, timeout or min(patience, self.channel.timeout))
            except (UnreachableError, TimedOutError) as error:
                is_final = isinstance(error, UntrustedError) or not self.channel.reached
                if timeout or is_final or time.monotonic() > deadline:
                    raise
            patience *= 2

    def handle(self, job_id: str) -> Job:
        return Job(self.channel, {"id": job_id, "name": ""}, [])

    def latest_instance(self, job_id: str) -> Message:
        found = self.call("ListInstances", {"jobId": job_id, "newest": True, "pageSize": 1})["instances"]
        latest: Message = found[0] if found else {"state": "PENDING"}
        return latest

    def warn(self, warnings: list[str]) -> None:
        for warning in filter(self.is_news, warnings):
            _log.warning("%s", warning)

    def is_news(self, text: object) -> bool:
        """Says yes once for each."""
        is_new = text not in self._told
        self._told.add(text)
        return is_new

    def owner(self) -> str:
        return str(self._info()["caller"]["name"])

    def key(self) -> Key:
        return self._once("key", make_key)

    def worker_host(self) -> str:
        """Workers listen only on loopback where the server does. Otherwise this is empty."""
        leader = parse_all(self._info()["leader"], "the server")[0]
        is_near = all(is_loopback(server.address.host) for server in self.channel.servers)
        return "127.0.0.1" if is_loopback(leader.host) and is_near else ""

    # Names.

    def new_name(self, title: str) -> str:
        return f"{self.program}-{_plain(title)}-{next(self._numbers)}"

    def name_of(self, name: str, namespace: str) -> tuple[str, str]:
        """Gives a named instance's job and its title. Jobs' names are unique among all owners, and these are not."""
        namespace = namespace or self.config.ns
        title = f"{namespace}-{name}" if namespace else name
        mark = hashlib.sha256(json.dumps([self.owner(), namespace, name]).encode()).hexdigest()[:10]
        return f"{_plain(title)}-{mark}", title

    def describe(self, name: str, timeout: float | None = None) -> list[Any] | None:
        """Gives the identity of the live instance whose job has this name."""
        status = self._own_job(name, timeout)
        if not status or status["state"] in _ENDED or status["cause"] == "STOPPING":
            return None
        return list(json.loads(status["spec"]["env"]["BERTH_WORKER_IDENTITY"]))

    def locate(self, name: str, title: str) -> tuple[str, Key]:
        status = self._own_job(name)
        if not status or status["state"] in _ENDED or status["cause"] == "STOPPING":
            raise WorkerError(f"this instance of {title} has ended" + (f": {status['reason']}" if status else ""))
        return status["id"], Key(status["spec"]["env"]["BERTH_WORKER_KEY"])

    def wait_until_name_is_free(self, name: str) -> None:
        with suppress(NotFoundError):
            status = self.call("GetJob", {"job": name})["job"]
            if status["state"] in _ENDED:
                return
            if not self._is_worker(status):
                raise WorkerError(f"the instance needs the job name {name}, which a job of {status['owner']} has")
            if status["cause"] == "STOPPING":
                self.handle(status["id"]).wait(_END_WITHIN)

    def stop(self, job_id: str, wait: bool, timeout: float | None = None) -> None:
        self.call("Stop", {"jobId": job_id}, timeout)
        if wait:
            self.call("Wait", {"jobId": job_id, "timeout": duration(_END_WITHIN)}, _END_WITHIN + 5)

    def stop_by_name(self, name: str, wait: bool) -> None:
        if status := self._own_job(name):
            self.stop(status["id"], wait)

    def _own_job(self, name: str, timeout: float | None = None) -> Message | None:
        with suppress(NotFoundError):
            status: Message = self.call("GetJob", {"job": name}, timeout)["job"]
            if self._is_worker(status):
                return status
        return None

    def _is_worker(self, status: Message) -> bool:
        return status["owner"] == self.owner() and "BERTH_WORKER_IDENTITY" in status["spec"]["env"]

    # Workers.

    def job(self, spec: Spec, name: str, labels: list[str], identity: Identity | None) -> Message:
        job = surround(json.loads(spec.job))
        own = {"BERTH_WORKER_KEY": self.key().pem, "BERTH_WORKER_HOST": self.worker_host()}
        if identity:
            own["BERTH_WORKER_IDENTITY"] = json.dumps(identity)
        job["name"] = name
        job["command"] = _bundle.command(spec.in_image)
        job["env"] = self.config.custom_envs | job.get("env", {}) | _bundle.environment() | own
        job["labels"] = [*job.get("labels", ()), f"yr.program:{self.program}", *labels]
        job["ports"] = job.get("ports", {}) | {"calls": 0}
        if not job.get("noWait"):
            job["scheduleTimeout"] = duration(LEASE)
        for resource, pattern in spec.models:
            job.setdefault("affinities", []).append(self._model_rule(resource, pattern))
        if directory := self._working_dir(spec):
            from ._upload import upload

            job["upload"] = self._once(directory, lambda: upload(self.channel, directory))
            job.pop("submitDir", None)
        return job

    def submit(self, job: Message) -> str:
        """Returns the job's id. All the program's workers run one build of an image, however its tag moves."""
        image = job.get("image")
        if not image or "@" in image:
            return str(self._submit(job)["id"])
        with self._pinning:
            if image not in self._pinned:
                made = self._submit(job)
                self._pinned[image] = f"{image}@{made['spec']['imageDigest']}"
                return str(made["id"])
        return self.submit(job | {"image": self._pinned[image]})

    def _submit(self, job: Message) -> Message:
        (made,) = self.call("Submit", {"jobs": [job], "requestId": uuid.uuid4().hex})["submissions"]
        self.warn(made["warnings"])
        status: Message = made["job"]
        return status

    def claim(self, spec: Spec) -> dict[str, Any]:
        """Is what a worker is told by its creator."""
        is_shipped = "upload" in json.loads(spec.job)
        return {
            "path": ["."] * is_shipped + _bundle.search_path(self._working_dir(spec), spec.in_image),
            "concurrency": spec.concurrency,
            "pooled": spec.is_pooled,
            "async": spec.is_async,
            "detached": spec.is_detached,
            "lifeline": not spec.is_detached,
        }

    def node(self, node: str) -> tuple[dict[str, str], bool]:
        """Gives the variables that tell a worker of its node, and whether that enforces memory limits."""
        found = self.call("GetNode", {"node": node})["node"]
        labels = json.dumps({name: value for name, value in found["attributes"].items() if not _DETECTED.match(name)})
        return {"NODE_ID": node, "INIT_LABELS": labels, "LABELS": labels}, found["enforced"]

    def _working_dir(self, spec: Spec) -> str:
        if "upload" in json.loads(spec.job):
            return ""
        return spec.working_dir or os.fspath(self.config.working_dir)

    def _model_rule(self, resource: str, pattern: str) -> Message:
        """Any one anti rule repels, so this holds beside the user's rules, which are ORed."""
        key = f"{resource}.model"
        nodes = self.channel.pages("ListNodes", {"selector": key}, "nodes")
        try:
            models = {model for node in nodes if re.search(pattern, model := node["attributes"][key], re.IGNORECASE)}
        except re.error as error:
            raise InvalidError(
                f"custom_resources: the model {pattern!r} is not a regular expression: {error}"
            ) from None
        other = {"op": "LABEL_NONE_OF", "key": key, "values": sorted(models) or [pattern]}
        return {"kind": "RESOURCE", "type": "REQUIRED_ANTI", "operators": [other]}

    def _info(self) -> Message:
        return self._once("info", lambda: self.call("GetInfo", {}))

    def _once(self, what: object, learn: Callable[[], T]) -> T:
        if what not in self._known:
            with self._learning:
                if what not in self._known:
                    self._known[what] = learn()
        known: T = self._known[what]
        return known


def make_key() -> Key:
    from cryptography import x509
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

    key = Ed25519PrivateKey.generate()
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "berth worker")])
    # It is trusted by its bytes alone, so no node's clock can matter.
    always = datetime.datetime(2000, 1, 1), datetime.datetime(9999, 1, 1)
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, *always).sign(key, None)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return Key((certificate.public_bytes(pem) + private).decode())


def _plain(text: str) -> str:
    """Makes text fit for a job's name."""
    return re.sub(r"[^A-Za-z0-9_]+", "-", text).strip("-_")[:40] or "python"
