"""The start and the end of a program."""

from __future__ import annotations

import atexit
import os
from typing import TYPE_CHECKING

from .. import _default
from ..errors import BerthError, InvalidError
from . import _session

if TYPE_CHECKING:
    from ..client import Client
    from ._private import PrivateServer
    from .config import Config

_private: PrivateServer | None = None


def init(conf: Config | Client | None = None) -> Client:
    """Connects to the cluster that the CLI would find, and returns the client, which `submit` and `hold` then use.

    If there is none and `berth` is installed, it starts a private one, which ends with the program. In
    place of a `Config` it takes a `Client`. Called again with no argument, or in a worker, it does nothing.
    """
    from .config import Config

    active = _session.active
    if active and not active.is_program:
        return None  # type: ignore[return-value]  # a worker has imported the program's module, and has no client
    if active and conf is None:
        return _default.client()
    if active and active.is_used():
        raise BerthError("init() has been called already; call finalize() first")
    finalize()
    if conf is None or isinstance(conf, Config):
        config = _checked(conf or Config())
        client = _connect(config)
    else:
        config, client = Config(), conf
    from ..client import Client
    from ._cluster import Cluster
    from ._program import Program

    if not isinstance(client, Client):
        raise InvalidError(f"init() takes a Config or a Client, not {type(conf).__name__}")
    _default.use(client)
    _session.active = Program(Cluster(client, config))
    atexit.register(finalize)
    return client


def finalize() -> None:
    """Ends the program's workers, but for detached instances, and fails the calls that have not ended.

    It is called at exit. Jobs from `submit` go on, unless their server was a private one.
    """
    global _private
    active = _session.active
    if active is None or not active.is_program:
        return
    atexit.unregister(finalize)
    try:
        active.close()
    finally:
        _session.active = None
        if _private:
            _default.use(None)
            _private.stop()
            _private = None


def is_initialized() -> bool:
    """Says whether functions can be invoked here: in a worker, or between `init` and `finalize`."""
    return _session.active is not None


def _checked(config: Config) -> Config:
    import dataclasses
    import logging

    if config.route not in ("auto", "direct", "tunnel"):
        raise InvalidError(f'the route {config.route!r} is unknown; give "auto", "direct" or "tunnel"')
    if not config.recycle_time > 0:
        raise InvalidError(f"recycle_time is {config.recycle_time}; give a positive number of seconds")
    if config.log_level:
        logging.getLogger("berth").setLevel(config.log_level)
    if config.working_dir and not os.path.isdir(config.working_dir):
        raise InvalidError(f"working_dir: {config.working_dir} is not a directory; give one on this machine")
    return dataclasses.replace(config, working_dir=config.working_dir and os.path.abspath(config.working_dir))


def _connect(config: Config) -> Client:
    global _private
    from ._private import PrivateServer, find_server

    client = find_server(config.server_address)
    if client is None:
        _private = PrivateServer(config.num_cpus)
        client = _private.connect()
    return client


def _forget_in_child() -> None:
    global _private
    if _private:
        _private.disown()
    _private = None


os.register_at_fork(after_in_child=_forget_in_child)
