"""A server for one program, where there is no other."""

from __future__ import annotations

import os
import pwd
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from .._discover import discover
from ..errors import UnreachableError

if TYPE_CHECKING:
    from ..client import Client

# The shell outlives a program that is killed, and learns of its end from the pipe.
_KEEPER = """dir=$1; shift
"$0" start --master --data-dir "$dir/data" --listen 127.0.0.1:0 "$@" </dev/null 2>"$dir/log" &
exec >/dev/null
read -r _
export BERTH_DATA_DIR="$dir/data"
"$0" stop --owner admin --force
kill $!
wait
rm -rf "$dir"
"""


def find_server(address: str) -> Client | None:
    """Gives None if nothing tells of a server, and a private one can be started.

    One that is only down is an error: its named instances would be missing, and jobs would end with the program.
    """
    try:
        discover(address, "", "", None)
    except UnreachableError:
        if shutil.which("berth") and not os.environ.get("BERTH_DATA_DIR"):
            return None
        raise
    from ..client import Client

    client = Client(address)
    # A client waits out a restart only of a server that it has reached.
    client._channel.call("GetInfo", {})
    return client


class PrivateServer:
    def __init__(self, cpus: int | None) -> None:
        self._directory = Path(tempfile.mkdtemp(prefix="berth-private-"))
        flags = ["--resources", f"cpu={cpus}"] if cpus else []
        if os.geteuid() == 0:  # it would keep the workers from root's files
            flags += ["--run-as", pwd.getpwuid(0).pw_name]
        environment = {name: value for name, value in os.environ.items() if not name.startswith("BERTH_")}
        self._keeper = subprocess.Popen(
            ["sh", "-c", _KEEPER, shutil.which("berth") or "berth", self._directory, *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment | {"XDG_CONFIG_HOME": str(self._directory)},
            start_new_session=True,
        )

    def connect(self) -> Client:
        # These take about as long as the server does to start, and would be needed next.
        import cryptography.x509  # noqa: F401

        from ..client import Client
        from . import _cluster, _program  # noqa: F401

        assert self._keeper.stdout
        if not self._keeper.stdout.readline():
            log = (self._directory / "log").read_text(errors="replace").strip()
            self.stop()
            raise UnreachableError(f"no server was found, and a private one did not start: {log}")
        data = self._directory / "data"
        print(
            "berth: no server was found, so a private one runs until this program ends."
            f" To look at it: BERTH_DATA_DIR={data} berth ps",
            file=sys.stderr,
        )
        return Client(data_dir=data)

    def disown(self) -> None:
        assert self._keeper.stdin
        self._keeper.stdin.close()

    def stop(self) -> None:
        self.disown()
        with suppress(subprocess.TimeoutExpired):
            self._keeper.wait(15)
        assert self._keeper.stdout
        self._keeper.stdout.close()
