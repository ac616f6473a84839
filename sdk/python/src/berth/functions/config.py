"""The settings of a program."""

from dataclasses import dataclass, field
from os import PathLike
from typing import Literal


# With slots, a setting that Berth lacks is an error and not one silently lost.
@dataclass(slots=True, kw_only=True)
class Config:
    """What `init` takes."""

    server_address: str = ""
    """By default, the server is found as the CLI finds it. So is the token, always."""
    working_dir: str | PathLike[str] = ""
    """A directory to upload. Workers start in a copy of it, and import from there."""
    ns: str = ""
    """The namespace of named instances that state none."""
    custom_envs: dict[str, str] = field(default_factory=dict)
    """Variables for all workers."""
    recycle_time: float = 2
    """The seconds after which an idle worker of a pool ends."""
    max_task_instance_num: int = -1
    """The most workers of a pool that states no `max_instances`; -1 is no limit."""
    log_to_driver: bool = True
    """Prints here what workers print. It is in `berth logs` in any case."""
    log_level: str | int = ""
    """That of the logger "berth"."""
    num_cpus: int | None = None
    """The CPUs that a private server offers, if one is started."""
    route: Literal["auto", "direct", "tunnel"] = "auto"
    """How workers are reached. "direct" is always TCP, and "tunnel" is always through the server."""
