"""Runs work on the right machines of a Berth cluster.

Start at `submit` or `Client` for commands, and at `init` and `invoke` for Python functions.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._default import hold, submit
    from .affinity import (
        Affinity,
        AffinityKind,
        AffinityScope,
        AffinityType,
        LabelOperator,
        Limit,
        OperatorType,
        Spread,
    )
    from .client import Client, Typed
    from .errors import (
        BadTokenError,
        BerthError,
        ConflictError,
        DeniedError,
        InvalidError,
        LimitError,
        NotFoundError,
        NotReadyError,
        TimedOutError,
        UnreachableError,
        UnschedulableError,
        UntrustedError,
    )
    from .functions.config import Config
    from .functions.errors import CancelError, GetTimeoutError, WorkerError, YRInvokeError
    from .functions.function import Function, invoke
    from .functions.instance import Creator, Handle, get_instance, instance, method
    from .functions.program import finalize, init, is_initialized
    from .functions.ref import ObjectRef
    from .functions.values import cancel, get, put, wait
    from .job import Job
    from .options import InvokeOptions, RegistryLogin
    from .replies import (
        Endpoint,
        Explanation,
        FunnelStep,
        Instance,
        JobStatus,
        Mend,
        Node,
        NodeVerdict,
        Output,
        Placement,
        Plan,
        Progress,
        Queue,
        Queued,
        Resources,
        Rollout,
        State,
        Unplaced,
        Usage,
        UsageReport,
    )

__all__ = [
    "Affinity",
    "AffinityKind",
    "AffinityScope",
    "AffinityType",
    "BadTokenError",
    "BerthError",
    "CancelError",
    "Client",
    "Config",
    "ConflictError",
    "Creator",
    "DeniedError",
    "Endpoint",
    "Explanation",
    "Function",
    "FunnelStep",
    "GetTimeoutError",
    "Handle",
    "Instance",
    "InvalidError",
    "InvokeOptions",
    "Job",
    "JobStatus",
    "LabelOperator",
    "Limit",
    "LimitError",
    "Mend",
    "Node",
    "NodeVerdict",
    "NotFoundError",
    "NotReadyError",
    "ObjectRef",
    "OperatorType",
    "Output",
    "Placement",
    "Plan",
    "Progress",
    "Queue",
    "Queued",
    "RegistryLogin",
    "Resources",
    "Rollout",
    "Spread",
    "State",
    "TimedOutError",
    "Typed",
    "Unplaced",
    "UnreachableError",
    "UnschedulableError",
    "UntrustedError",
    "Usage",
    "UsageReport",
    "WorkerError",
    "YRInvokeError",
    "cancel",
    "finalize",
    "get",
    "get_instance",
    "hold",
    "init",
    "instance",
    "invoke",
    "is_initialized",
    "method",
    "put",
    "submit",
    "wait",
]

# A worker must start quickly, and a job's submitter needs no runtime, so a module is imported at its first use.
# Any name that is not listed here is in one of the other homes.
_HOMES = {
    "_default": ("hold", "submit"),
    "client": ("Client", "Typed"),
    "functions.config": ("Config",),
    "functions.errors": ("CancelError", "GetTimeoutError", "WorkerError", "YRInvokeError"),
    "functions.function": ("Function", "invoke"),
    "functions.instance": ("Creator", "Handle", "get_instance", "instance", "method"),
    "functions.program": ("finalize", "init", "is_initialized"),
    "functions.ref": ("ObjectRef",),
    "functions.values": ("cancel", "get", "put", "wait"),
    "job": ("Job",),
    "options": ("InvokeOptions", "RegistryLogin"),
}
_OTHER_HOMES = ("errors", "affinity", "replies")
_MODULES = ("affinity", "client", "errors", "job", "options", "replies")

if not TYPE_CHECKING:  # there it would make every misspelt name valid

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return importlib.import_module(f".{name}", __name__)
        if name in __all__:
            for home in [home for home, names in _HOMES.items() if name in names] or _OTHER_HOMES:
                module = importlib.import_module(f".{home}", __name__)
                if hasattr(module, name):
                    globals()[name] = getattr(module, name)
                    return globals()[name]
        raise AttributeError(
            f"module 'berth' has no attribute {name!r}; docs/reference/functions.md lists what Berth lacks"
        )

    def __dir__() -> list[str]:
        return __all__
