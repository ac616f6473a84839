"""What the server reports. The fields are those of the API's messages of the same names."""

from dataclasses import dataclass, field
from enum import Enum


class State(str, Enum):
    """Where a job or an instance is in its life. The last four are final."""

    PENDING = "PENDING"
    PLACED = "PLACED"
    RUNNING = "RUNNING"
    UNKNOWN = "UNKNOWN"
    SUCCEEDED = "SUCCEEDED"
    FAILED = "FAILED"
    STOPPED = "STOPPED"
    LOST = "LOST"

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class Progress:
    """Counts the indexes that have ended for good. They are listed, as "3,7,10-20", once the job has ended."""

    succeeded: int = 0
    failed: int = 0
    stopped: int = 0
    failed_indexes: str = ""
    stopped_indexes: str = ""


@dataclass(frozen=True, slots=True)
class Rollout:
    """The replacing of a job's instances, a few at a time."""

    kind: str
    """One of "ROLLOVER", "ROLLBACK", "DRAIN" and "REBALANCE"."""
    state: str
    """One of "RUNNING", "BLOCKED", "HALTED", "ROLLING_BACK", "ROLLED_BACK" and "DONE"."""
    moved: int = 0
    outdated: int = 0
    reason: str = ""
    """Why it has halted, or a version was rolled back."""


@dataclass(frozen=True, slots=True)
class JobStatus:
    """How a job stands. `waiting` and `active` count live instances without a node and with one."""

    id: str
    name: str
    owner: str
    count: int
    state: State
    reason: str
    waiting: int
    active: int
    exit_code: int | None = None
    progress: Progress = field(default_factory=Progress)
    version: int = 1
    ready: int = 0
    """The instances that serve, of any version."""
    rollout: Rollout | None = None
    """Its latest, if it has had one."""
    image_digest: str = ""
    """What its image's name meant when it was submitted, if it has an image."""


@dataclass(frozen=True, slots=True)
class Instance:
    """One copy of a job. `node` is empty while it waits."""

    id: str
    index: int
    node: str
    state: State
    reason: str
    drift: list[str]
    exit_code: int | None = None
    lost_output: int = 0
    """The bytes of output that its node has not kept. While it runs, there may be more."""
    peak_memory_bytes: int = 0
    cpu_time_nanos: int = 0
    """With `peak_memory_bytes`, what its processes used. Both are 0 until it ends, and if nothing was measured."""
    job: str = ""
    job_id: str = ""
    crashes: int = 0
    """If it is live and its index is in a crash loop, the quick ends in a row before it."""
    address: str = ""
    """Where peers reach its node."""
    ports: dict[str, int] = field(default_factory=dict)
    """By name, from just before it starts."""
    ready: bool = False
    """It serves, and so is among its job's endpoints."""
    image_digest: str = ""
    """That of its version of the job, if that has an image."""


@dataclass(frozen=True, slots=True)
class Endpoint:
    """Where a ready instance serves. While an index is being replaced, it may have two."""

    index: int
    node: str
    address: str
    ports: dict[str, int]


@dataclass(frozen=True, slots=True)
class Usage:
    """What an owner, a team or a job has held. By team, `owner` is set only for one who was in none."""

    owner: str
    team: str
    job: str
    job_id: str
    hours: dict[str, float]
    """Hours times cores for "cpu", GiB for "memory", devices for "gpu", and units for any other resource."""
    share: float
    """The fraction of all use in the period or the step, in the resource where that is largest."""
    start: str | None = None
    """The start of the row's step, in RFC 3339, if there are steps."""


@dataclass(frozen=True, slots=True)
class UsageReport:
    """Who used what from `since` to `until`, in RFC 3339. `notes` say what was rounded or is no longer kept."""

    usage: list[Usage]
    since: str
    until: str
    notes: list[str]
    step: str | None = None
    """The step after rounding, such as "86400s", if there are steps."""


@dataclass(frozen=True, slots=True)
class Output:
    """A piece of what an instance wrote. Pieces keep to neither lines nor characters."""

    instance: str
    index: int
    node: str
    stderr: bool
    data: bytes
    problem: str
    """In place of data, why this instance's output, or the rest of it, cannot be had."""
    dropped: int = 0
    """The number of bytes before `data` that the node no longer keeps."""


@dataclass(frozen=True, slots=True)
class Resources:
    """An amount in exact units."""

    cpu_millis: int = 0
    memory_bytes: int = 0
    gpu_millis: int = 0
    named: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Node:
    """A node, whose `state` is "UP" or "DOWN", with the attributes that rules see."""

    id: str
    host: str
    state: str
    external: bool
    cordoned: bool
    draining: bool
    attributes: dict[str, str]
    instances: int
    warnings: list[str]
    capacity: Resources = field(default_factory=Resources)
    used: Resources = field(default_factory=Resources)
    fault: str = ""
    """Why its agent cannot start processes now, if it cannot."""
    accounts: list[str] = field(default_factory=list)
    """If there are any, it runs commands only for admins and for tokens bound to these Unix accounts; "*" is any."""
    platform: str = ""
    """That of the images that it runs, such as "linux/amd64", or empty if it runs none."""
    no_images: str = ""
    """Why its agent cannot run images and what to install, if it cannot."""


@dataclass(frozen=True, slots=True)
class Placement:
    """An instance and the node that it would get."""

    job: str
    index: int
    node: str


@dataclass(frozen=True, slots=True)
class Unplaced:
    """An instance that would get no node."""

    job: str
    index: int
    reason: str


@dataclass(frozen=True, slots=True)
class Plan:
    """Where jobs would land."""

    placements: list[Placement]
    unplaced: list[Unplaced]
    warnings: list[str]


@dataclass(frozen=True, slots=True)
class FunnelStep:
    """One hard condition, and the nodes that it removes."""

    condition: str
    removed: int
    remaining: int
    failing: int


@dataclass(frozen=True, slots=True)
class Mend:
    """A change that is enough, where the instance then goes, and how many nodes then fit."""

    text: str
    node: str
    fits: int


@dataclass(frozen=True, slots=True)
class NodeVerdict:
    """How one node stands for the instance. The best feasible nodes have the rank 1."""

    node: str
    feasible: bool
    affinity_rank: int
    failures: list[str]


@dataclass(frozen=True, slots=True)
class Explanation:
    """Where an instance can go, and why not elsewhere."""

    job: str
    index: int
    verdict: str
    """One of "PLACED", "PLACEABLE", "WAITING" and "IMPOSSIBLE"."""
    summary: str
    node: str
    why: list[str]
    total: int
    funnel: list[FunnelStep]
    mends: list[Mend]
    notes: list[str]
    nodes: list[NodeVerdict]
    omitted: int


@dataclass(frozen=True, slots=True)
class Queued:
    """A job with waiting instances. Its reason and its times, in RFC 3339, are those of the next one."""

    job: str
    id: str
    owner: str
    position: int
    """From 1, among all owners' jobs."""
    priority: int
    waiting: int
    since: str
    reason: str
    cause: str
    reserved: list[str]
    """The nodes on which room is kept for it."""
    starts_by: str | None = None
    """A bound, if it has a reservation and all the work in its way has a time limit."""
    starts_about: str | None = None
    """An estimate, if there is one."""
    blind: bool = False
    """The estimate is little more than a default, as nothing is known of the work in its way."""


@dataclass(frozen=True, slots=True)
class Queue:
    """The waiting jobs in order, and how many more there are past the limit."""

    queue: list[Queued]
    omitted: int
