"""Reads `InvokeOptions` for a function or an instance, and refuses any option that would not be honoured."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING, Any, NamedTuple

from ..errors import InvalidError

if TYPE_CHECKING:
    from ..options import InvokeOptions

_ASYNC_CONCURRENCY = 1000
_FOR_JOBS = (
    *("count", "gang", "together", "group", "stdin", "tty", "indexes", "max_running", "retries", "after", "after_any"),
    *("restart", "replace_after", "never_replace", "replace", "ready", "ready_timeout", "parallel"),
)
_FOR_FUNCTIONS = ("min_instances", "max_instances")
_FOR_INSTANCES = ("name", "namespace", "recover_retry_times", "need_order")


class Spec(NamedTuple):
    """Equal options give equal specs. All of it is plain data, so that a worker can send one."""

    job: str = "{}"
    """The worker's job in the API's JSON, less what `Cluster.job` adds."""
    cpu: int = 0
    """In thousandths."""
    models: tuple[tuple[str, str], ...] = ()
    """Each is a resource, such as "gpu", and a pattern for its model."""
    working_dir: str = ""
    in_image: bool = False
    schedule_timeout: float = 0
    concurrency: int = 1
    retry_times: int = 0
    is_pooled: bool = False
    min_instances: int = 0
    max_instances: int = 0
    name: str = ""
    namespace: str = ""
    recover_retry_times: int = 0
    is_async: bool = False
    is_detached: bool = False


def read(options: InvokeOptions | None, is_pooled: bool, is_async: bool = False) -> Spec:
    import dataclasses
    import json

    from .. import _encode, _synonyms
    from ..options import Default, InvokeOptions

    o = InvokeOptions() if options is None else options
    if not isinstance(o, InvokeOptions):
        raise InvalidError(f"the options are of the type {type(o).__name__}; give one InvokeOptions")
    kind = "a function" if is_pooled else "an instance"
    for name in _synonyms.given(o, _FOR_JOBS + (_FOR_INSTANCES if is_pooled else _FOR_FUNCTIONS)):
        raise InvalidError(f"the option {name} does not apply to {kind}; leave it out")
    extensions = _only("custom_extensions", o.custom_extensions, "Concurrency", *(() if is_pooled else ["lifecycle"]))
    runtime_env = _only("runtime_env", o.runtime_env, "env_vars", "working_dir")

    if o.upload and "working_dir" in runtime_env:
        raise InvalidError("upload and working_dir both say where a worker starts; give only one")
    if "calls" in o.ports:
        raise InvalidError('ports: a worker takes its calls on the port "calls"; give yours another name')

    concurrency = o.concurrency
    if isinstance(concurrency, Default):
        concurrency = int(extensions.get("Concurrency", _ASYNC_CONCURRENCY if is_async else 1))
    if o.need_order and concurrency > 1:
        raise InvalidError("need_order: calls that run at the same time have no order; set concurrency to 1")

    plain = dataclasses.replace(o, name="", env=runtime_env.get("env_vars", {}) | o.env)
    job, models = _encode.worker(plain)
    schedule_timeout = float(job.pop("scheduleTimeout", "0s").removesuffix("s"))
    shipped = runtime_env.get("working_dir")
    spec = Spec(
        job=json.dumps(job, sort_keys=True),
        cpu=round(amount(job["resources"]["cpu"]) * 1000),
        models=tuple(models),
        working_dir=os.path.abspath(shipped) if shipped else "",
        in_image="image" in job,
        schedule_timeout=schedule_timeout,
        concurrency=_count("concurrency", concurrency, 1, 1000),
        retry_times=_count("retry_times", o.retry_times),
        is_pooled=is_pooled,
        min_instances=_count("min_instances", o.min_instances),
        max_instances=max(_count("max_instances", o.max_instances, -1), 0),
        name=o.name or "",
        namespace=o.namespace or "",
        recover_retry_times=_count("recover_retry_times", o.recover_retry_times),
        is_async=is_async,
        is_detached="lifecycle" in extensions,
    )
    _check(spec, extensions.get("lifecycle", "detached"))
    return spec


def _check(spec: Spec, lifecycle: str) -> None:
    if lifecycle != "detached":
        raise InvalidError(f'the lifecycle {lifecycle!r} is unknown; give "detached", or leave it out')
    if 0 < spec.max_instances < spec.min_instances:
        raise InvalidError(f"min_instances is {spec.min_instances}, above max_instances; lower it")
    if not spec.name and (spec.is_detached or spec.namespace):
        raise InvalidError("an instance that is detached or has a namespace needs a name, to be found by; give one")
    if spec.is_detached and spec.recover_retry_times:
        raise InvalidError(
            "recover_retry_times: only its program can recover an instance, and a detached one outlives that;"
            " drop one of the two"
        )


def _only(option: str, given: dict[str, Any], *known: str) -> dict[str, Any]:
    for key in given:
        if key not in known:
            raise InvalidError(
                f"{option}: Berth does not honour {key!r} here, only {' and '.join(known)}; leave it out"
            )
    return given


def _count(option: str, value: int, least: int = 0, most: int = 2**31 - 1) -> int:
    if not isinstance(value, int) or not least <= value <= most:
        raise InvalidError(f"{option} is {value!r}; give a whole number from {least} to {most}")
    return int(value)


def amount(text: str) -> float:
    """Reads a resource's amount, such as "500m" or "4Gi"."""
    parts = re.fullmatch(r"(\d*\.?\d+) ?(?:(m)|([kKMGTPE])(i?))?B?", text)
    if not parts:
        raise InvalidError(f'resources: {text!r} is not an amount; write it as 0.5, "500m" or "4Gi"')
    number, thousandths, prefix, binary = parts.groups()
    power = "KMGTPE".index(prefix.upper()) + 1 if prefix else 0
    return float(float(number) * (1024 if binary else 1000) ** power / (1000 if thousandths else 1))


def amounts_as_text(amounts: dict[str, float]) -> dict[str, str]:
    """Leaves out those that are nothing."""
    return {name: f"{number:.3f}".removesuffix(".000") for name, number in amounts.items() if number >= 0.0005}
