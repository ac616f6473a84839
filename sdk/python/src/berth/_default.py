"""The one client behind the package's own `submit` and `hold`."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._encode import Command
    from .client import Client
    from .job import Job
    from .options import InvokeOptions

_client: Client | None = None


def use(client: Client | None) -> None:
    global _client
    _client = client


def client() -> Client:
    from .client import Client

    global _client
    _client = _client or Client()
    return _client


def submit(command: Command, options: InvokeOptions | None = None, *, request_id: str = "") -> Job:
    """Is `Client.submit`, on the cluster of `init`, or else the one that the CLI would find."""
    return client().submit(command, options, request_id=request_id)


def hold(options: InvokeOptions | None = None, *, request_id: str = "") -> Job:
    """Is `Client.hold`, on the cluster of `init`, or else the one that the CLI would find."""
    return client().hold(options, request_id=request_id)
