"""Puts openYuanrong's options into Berth's words, for jobs and workers alike."""

import dataclasses
import re
from collections.abc import Iterable
from functools import cache

from .errors import InvalidError
from .options import Default, InvokeOptions

_DEVICE = re.compile(r"(GPU|NPU)(?:/(.*)/([^/]*))?")
_ANY_MODEL = (None, "", ".+", ".*", "*")


def given(o: InvokeOptions, names: Iterable[str]) -> list[str]:
    """Picks the options that are not at their defaults."""
    return [name for name in names if getattr(o, name) != getattr(_defaults(), name)]


def translate(o: InvokeOptions, for_worker: bool) -> tuple[InvokeOptions, list[tuple[str, str]]]:
    """Also gives the devices that must be of a certain model, as a resource and a pattern."""
    resources = dict(o.resources)
    models = []
    for name, amount, unit in (("cpu", o.cpu, "m"), ("memory", o.memory, "Mi")):
        if not isinstance(amount, int) or amount <= 0:
            raise InvalidError(f"{name} is {amount!r}; give a whole number of {'MB' if unit == 'Mi' else 'millicores'}")
        if not isinstance(amount, Default):
            _add(resources, name, f"{amount}{unit}")
        elif for_worker:
            resources.setdefault(name, f"{amount}{unit}")
    for key, count in o.custom_resources.items():
        device = _DEVICE.fullmatch(key)
        if device and device[3] not in (None, "count"):
            raise InvalidError(f"custom_resources: Berth only counts devices; write {device[1]}/{device[2]}/count")
        name = device[1].lower() if device else key
        _add(resources, name, str(count).removesuffix(".0"))
        if device and device[2] not in _ANY_MODEL:
            models.append((name, device[2]))
    if o.instance_priority and o.priority not in (0, o.instance_priority):
        raise InvalidError("priority and instance_priority are one option, and differ; give only one")
    plain = dataclasses.replace(
        o,
        resources=resources,
        env=o.env | o.env_vars,
        priority=o.priority or o.instance_priority,
        preemptible=o.preemptible or o.preempted_allowed,
        schedule_timeout=_schedule_timeout(o),
        no_wait=o.no_wait or o.schedule_timeout_ms == 0,
    )
    return plain, models


def _add(resources: dict[str, str | float], name: str, amount: str) -> None:
    if name in resources:
        raise InvalidError(f"the resource {name} is asked for twice; give it in only one option")
    resources[name] = amount


def _schedule_timeout(o: InvokeOptions) -> float | None:
    if isinstance(o.schedule_timeout_ms, Default):
        return o.schedule_timeout
    if not isinstance(o.schedule_timeout, Default):
        raise InvalidError("schedule_timeout and schedule_timeout_ms are one option; give only one")
    if not isinstance(o.schedule_timeout_ms, int | float) or o.schedule_timeout_ms < -1:
        raise InvalidError(f"schedule_timeout_ms is {o.schedule_timeout_ms!r}; give milliseconds, or -1 for no limit")
    return None if o.schedule_timeout_ms == -1 else o.schedule_timeout_ms / 1000


@cache
def _defaults() -> InvokeOptions:
    return InvokeOptions()
