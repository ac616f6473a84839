"""What a job asks for, beside its command."""

from dataclasses import dataclass, field
from os import PathLike
from typing import Literal

from .affinity import Affinity, Limit, Spread


class DefaultTimeout(int):
    """Marks the 30 seconds that nobody chose. The mark is on the value, so copies and pickles keep it."""


_DEFAULT_TIMEOUT = DefaultTimeout(30)


@dataclass(frozen=True, slots=True)
class RegistryLogin:
    """One container registry's credentials, as Docker keeps them. With none of them, it is anonymous."""

    username: str = ""
    password: str = field(default="", repr=False)
    identity_token: str = field(default="", repr=False)
    """Is traded for access, in place of a password."""
    registry_token: str = field(default="", repr=False)
    """Is sent as it is, as a bearer token."""


# With slots, setting a misspelt option is an error and not a rule silently lost.
@dataclass(slots=True, kw_only=True)
class InvokeOptions:
    """The options of a job. Times are in seconds."""

    name: str = ""
    """Unique among live jobs. The server makes one up if it is empty."""
    count: int = 1
    resources: dict[str, str | float] = field(default_factory=dict)
    """For each instance: {"cpu": 0.5, "memory": "4Gi", "gpu": 1}."""
    env: dict[str, str] = field(default_factory=dict)
    workdir: str | PathLike[str] = ""
    """Must exist on the node, or the instance fails."""
    submit_dir: str | PathLike[str] = ""
    """Where to start without a workdir; by default, the caller's directory.

    A node that lacks it uses a scratch directory.
    """
    image: str = ""
    """The container image to run in, such as "python:3.12". With an empty command, the image's own runs."""
    mounts: list[str] = field(default_factory=list)
    """Paths of the node to show inside the image, each "SRC:DST" or "SRC:DST:ro"."""
    registry_login: RegistryLogin | None = None
    """For the image's registry; unless given, what `docker login` has left for it."""
    labels: list[str] = field(default_factory=list)
    """Each is "key:value" or "key"."""

    schedule_affinities: list[Affinity] = field(default_factory=list)
    required_priority: bool = False
    """Ranks nodes by the first required rule that they match."""
    preferred_priority: bool = True
    """Does so for preferred rules."""
    preferred_anti_other_labels: bool = False
    """Fails an instance rather than miss a preference."""
    limits: list[Limit] = field(default_factory=list)
    spread: list[Spread] = field(default_factory=list)
    gang: bool = False
    """Places all instances or none."""
    together: str = ""
    """An attribute, such as "rack". It makes a gang, and puts it in one domain."""
    group: str = ""
    """The jobs of one submission that have the same group are placed all or none, and fail together."""
    ports: dict[str, int] = field(default_factory=dict)
    """The TCP ports that each instance needs, by name. 0 asks for any that is free."""
    pack: list[str] = field(default_factory=list)
    """Scopes, such as "rack", in each of which the job prefers the fewest domains."""
    tolerate: list[str] = field(default_factory=list)
    """The values of berth.dedicated that the job may run on."""
    strategy: Literal["spread", "pack", "thrifty"] | None = None
    priority: int = 0
    """Orders waiting work, higher first."""
    upload: str = ""
    """The digest that `berth upload DIR` printed. Each instance starts in a private copy of those files."""
    stdin: bool = False
    """Keeps standard input open for `berth attach`."""
    tty: bool = False
    """Is `stdin`, with a terminal for all three streams."""
    preemptible: bool = False
    """Lets the job use reserved room and go past its owner's caps.

    It is stopped and queued again when other work needs its room.
    """

    indexes: str = ""
    """Picks the indexes to run, as in "3,7,10-20"."""
    max_running: int = 0
    """The most instances that run at once; 0 is no limit."""
    retries: int = 0
    """How many more times a failed index is tried."""
    after: list[str] = field(default_factory=list)
    """Jobs that must succeed first, each a name or "@ID"."""
    after_any: list[str] = field(default_factory=list)
    """Jobs that must end first, in any way."""

    schedule_timeout: float | None = _DEFAULT_TIMEOUT
    """Fails an instance that has waited so long for a node. None or 0 is no limit.

    Until you set it, its 30 seconds stand in for `match_timeout`, and so do not run in a mere queue.
    """
    match_timeout: float | None = None
    """Is like `schedule_timeout`, but does not run while an instance waits only for room or its turn. 0 is no limit."""
    no_wait: bool = False
    """Fails an instance that cannot be placed at once."""
    time_limit: float | None = None
    stop_grace: float | None = None
    """The time from SIGTERM to SIGKILL; 10 seconds unless given."""
    restart: Literal["never", "on-failure", "always"] | None = None
    replace_after: float | None = None
    """How long a restartable instance's node may be down; 2 minutes unless given."""
    never_replace: bool = False
    """In place of `replace_after`, for work that must not run twice."""
    ready: str = ""
    """When an instance serves: "http:PORT/PATH", "tcp:PORT" or "exec:COMMAND", where PORT is a name in `ports`.

    Without it, an instance is ready once it has stayed up for 10 seconds.
    """
    ready_timeout: float | None = None
    """How long a restartable instance may fail `ready`; unless given, 10 minutes at its start and 1 minute later."""
    parallel: int = 0
    """How many instances a rollover or a drain replaces at a time; 0 means 1."""
    replace: bool = False
    """Lets this job replace a different live one of its name."""
