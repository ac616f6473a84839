"""Writes options as the API's JSON. Whether they make sense is for the server to say."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from . import _docker, _synonyms
from .affinity import Affinity, AffinityScope, LabelOperator, Limit, Selector, Spread
from .errors import InvalidError
from .options import Default, InvokeOptions, RegistryLogin

Message = dict[str, Any]
Command = Sequence[str | os.PathLike[str]]

_FOR_WORKERS = (
    *("concurrency", "retry_times", "min_instances", "max_instances", "namespace", "recover_retry_times"),
    *("need_order", "custom_extensions", "runtime_env"),
)


def job(command: Command | None, o: InvokeOptions) -> Message:
    """Without a command, the job is a hold."""
    if isinstance(command, str | bytes | os.PathLike):
        raise InvalidError(
            f"the command {command!r} is not a list, and no shell will split it;"
            ' write ["python", "train.py"], or ["sh", "-c", TEXT]'
        )
    if not isinstance(o, InvokeOptions):
        raise InvalidError(f"the options are of the type {type(o).__name__}; give one InvokeOptions")
    for name in _synonyms.given(o, _FOR_WORKERS):
        raise InvalidError(f"the option {name} is for functions and instances, not for a command; leave it out")
    plain, models = _synonyms.translate(o, for_worker=False)
    for resource, _ in models:
        raise InvalidError(f"custom_resources: for a command, ask for the model in a rule on {resource}.model")
    return _job(command, plain)


def worker(o: InvokeOptions) -> tuple[Message, list[tuple[str, str]]]:
    """Gives a worker's job, which has no command yet, and the models that its devices must be of."""
    plain, models = _synonyms.translate(o, for_worker=True)
    job = _job([], plain)
    # What comes from the surroundings is left to `surround`, as a worker's are not its program's.
    if not o.submit_dir:
        job.pop("submitDir", None)
    if o.registry_login is None:
        job.pop("registryLogin", None)
    else:
        job.setdefault("registryLogin", {})
    return job, models


def surround(job: Message) -> Message:
    """Gives a worker's job this process's directory and its login for the image, unless it has its own."""
    directory = "" if "workdir" in job else _current_directory()
    login = _registry_login(InvokeOptions(image=job.get("image", "")))
    return _present(submitDir=directory, registryLogin=login) | job


def _job(command: Command | None, o: InvokeOptions) -> Message:
    for name in ("time_limit", "stop_grace", "replace_after", "ready_timeout"):
        if getattr(o, name) == 0:
            raise InvalidError(f"{name} is 0, which the server reads as unset; give None, or a time such as 0.001")
    if o.count == 0:
        # The API would read it as unset, and run one.
        raise InvalidError("count is 0; a job has at least one instance")
    message = _present(
        name=o.name,
        count=None if o.count == 1 else o.count,
        command=[os.fspath(w) if isinstance(w, os.PathLike) else w for w in command or ()],
        hold=command is None,
        env={name: _text(f"env {name}", value) for name, value in o.env.items()},
        workdir=os.fspath(o.workdir),
        submitDir=os.fspath(o.submit_dir) or ("" if command is None or o.workdir else _current_directory()),
        image=o.image,
        mounts=listed(o.mounts, str),
        registryLogin=_registry_login(o),
        resources={name: str(amount) for name, amount in o.resources.items()},
        labels=listed(o.labels, str),
        affinities=[_rule(a) for a in listed(o.schedule_affinities, Affinity)],
        requiredPriority=o.required_priority,
        preferredAntiOtherLabels=o.preferred_anti_other_labels,
        limits=[_limit(limit) for limit in listed(o.limits, Limit)],
        spread=[_spread(spread) for spread in listed(o.spread, Spread)],
        gang=o.gang,
        together=o.together,
        group=o.group,
        ports=dict(o.ports),
        pack=listed(o.pack, str),
        tolerate=listed(o.tolerate, str),
        strategy=o.strategy,
        priority=o.priority,
        preemptible=o.preemptible,
        upload=o.upload,
        indexes=o.indexes,
        maxRunning=o.max_running,
        retries=o.retries,
        after=listed(o.after, str),
        afterAny=listed(o.after_any, str),
        stdin=o.stdin,
        tty=o.tty,
        noWait=o.no_wait,
        **_timeouts(o),
        timeLimit=_time("time_limit", o.time_limit),
        stopGrace=_time("stop_grace", o.stop_grace),
        restart=o.restart,
        replaceAfter=_time("replace_after", o.replace_after),
        neverReplace=o.never_replace,
        ready=o.ready,
        readyTimeout=_time("ready_timeout", o.ready_timeout),
        parallel=o.parallel,
    )
    if not o.preferred_priority:
        message["preferredPriority"] = False
    return message


def submission(command: Command | None, o: InvokeOptions) -> Message:
    return _present(jobs=[job(command, o)], replace=o.replace)


def duration(seconds: float) -> str:
    """Protobuf writes 0, 3, 6 or 9 decimals."""
    text = f"{seconds:.9f}"
    while "." in text and text.endswith("000"):
        text = text[:-3].removesuffix(".")
    return text + "s"


def listed(items: Iterable[Any] | Any, kind: type) -> list[Any]:
    """Takes a bare item for a list of one. A string would otherwise be read letter by letter."""
    if isinstance(items, Mapping):
        raise InvalidError(f'{items!r} would lose its values; give a list, and write a label as "key:value"')
    several = isinstance(items, Iterable) and not isinstance(items, str | bytes)
    found = list(items) if several else [items]
    for item in found:
        if not isinstance(item, kind):
            raise InvalidError(f"{item!r} is of the type {type(item).__name__}; give {kind.__name__} in its place")
    return found


def _present(**fields: Any) -> Message:
    return {name: value for name, value in fields.items() if value}


def _current_directory() -> str:
    """Gives "" for one that is deleted or not named in UTF-8. The job then starts in a scratch directory."""
    # As in the CLI, the shell's name for it comes first: other nodes may lack what a link leads to.
    with suppress(OSError, UnicodeError):
        named = os.environ.get("PWD", "")
        if os.path.isabs(named) and os.path.samefile(named, "."):
            return os.fsencode(named).decode()
    with suppress(OSError, UnicodeError):
        return os.getcwdb().decode()
    return ""


def _registry_login(o: InvokeOptions) -> Message:
    login = o.registry_login
    if login is None:
        login = _docker.login_for(o.image) if o.image else RegistryLogin()
    if not isinstance(login, RegistryLogin):
        raise InvalidError(f"registry_login is of the type {type(login).__name__}; give a RegistryLogin")
    return _present(
        username=login.username,
        password=login.password,
        identityToken=login.identity_token,
        registryToken=login.registry_token,
    )


def _timeouts(o: InvokeOptions) -> Message:
    if o.no_wait:
        return {}
    schedule, match = o.schedule_timeout, o.match_timeout
    if isinstance(schedule, Default):
        match = schedule if match is None else match
        schedule = None
    return {"scheduleTimeout": _time("schedule_timeout", schedule), "matchTimeout": _time("match_timeout", match)}


def _text(name: str, value: str) -> str:
    if not isinstance(value, str):
        raise InvalidError(f'{name} is {value!r}; give text, such as "{value}"')
    return value


def _time(name: str, seconds: float | None) -> str | None:
    if seconds is not None and not (isinstance(seconds, int | float) and math.isfinite(seconds)):
        raise InvalidError(f"{name} is {seconds!r}; give a number of seconds, or None")
    return duration(seconds) if seconds else None


def _selector(name: str, selector: Selector) -> Message:
    if isinstance(selector, str):
        return _present(selector=selector)
    operators = [
        _present(op=o.operator_type, key=o.key, values=listed(o.values, str)) for o in listed(selector, LabelOperator)
    ]
    return _present(**{name: operators})


def _rule(a: Affinity) -> Message:
    if a.affinity_scope is not None and (a.scope or not isinstance(a.affinity_scope, AffinityScope)):
        raise InvalidError('affinity_scope takes an AffinityScope; for a wider domain, give scope="rack" in its place')
    rule = _present(kind=a.affinity_kind, type=a.affinity_type, scope=a.scope, mutual=a.mutual)
    return rule | _selector("operators", a.label_operators)


def _limit(limit: Limit) -> Message:
    message = _present(per=limit.per, min=limit.min, mutual=limit.mutual) | _selector("match", limit.match)
    return message if limit.max is None else message | {"max": limit.max}


def _spread(spread: Spread) -> Message:
    return _present(over=spread.over, maxSkew=spread.max_skew) | _selector("match", spread.match)
