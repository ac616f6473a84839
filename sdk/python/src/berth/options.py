"""What a job or a worker asks for, beside its command or its code."""

from dataclasses import dataclass, field
from os import PathLike
from typing import Any, Literal

from .affinity import Affinity, Limit, Spread


class Default(int):
    """Marks a number that nobody chose. The mark is on the value, so copies and pickles keep it."""


_ONE, _THIRTY, _FIVE_HUNDRED, _THIRTY_THOUSAND = map(Default, (1, 30, 500, 30_000))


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
    """The options of a job, a function or an instance. Times are in seconds."""

    name: str = ""
    """Unique among live jobs. The server makes one up if it is empty. For an instance, it is unique to its owner."""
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

    schedule_timeout: float | None = _THIRTY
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
    """How many instances a rollover, drain or rebalance replaces at a time; 0 means 1."""
    replace: bool = False
    """Lets this job replace a different live one of its name."""

    # openYuanrong's names for some of the above.
    cpu: int = _FIVE_HUNDRED
    """In thousandths of a core. Its default, and that of `memory`, is only for functions and instances."""
    memory: int = _FIVE_HUNDRED
    """In MiB."""
    custom_resources: dict[str, float] = field(default_factory=dict)
    """Named counts. GPUs are "GPU/MODEL/count", where MODEL is a regular expression, and ".+" is any."""
    env_vars: dict[str, str] = field(default_factory=dict)
    instance_priority: int = 0
    preempted_allowed: bool = False
    schedule_timeout_ms: int = _THIRTY_THOUSAND
    """-1 is no limit, and 0 is `no_wait`."""

    # Only for functions and instances.
    concurrency: int = _ONE
    """How many calls a worker runs at once. Unless set, it is 1,000 for a class with `async` methods."""
    retry_times: int = 0
    """How many more times a call is tried if it raises or its worker dies."""
    min_instances: int = 0
    """The workers that a function's pool keeps, from its first call on."""
    max_instances: int = 0
    """The most workers of a function's pool; 0 is no limit."""
    namespace: str = ""
    recover_retry_times: int = 0
    """How many times an instance is constructed anew if its worker dies."""
    need_order: bool = False
    """Refuses a `concurrency` above 1. Calls start in order in any case."""
    custom_extensions: dict[str, str] = field(default_factory=dict)
    """Takes "Concurrency", and "lifecycle": "detached" for a named instance that outlives its program."""
    runtime_env: dict[str, Any] = field(default_factory=dict)
    """Takes "env_vars" and "working_dir"."""
