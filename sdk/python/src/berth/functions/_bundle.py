"""What a worker needs beyond Python: the command that starts it, this package, and cloudpickle."""

import io
import os
import sys
import sysconfig
from functools import cache
from pathlib import Path
from typing import Any

import cloudpickle

from . import _gate

_VERSION = "{}.{}".format(*sys.version_info)

_FIND_PYTHON = f"""for python in "$0" python{_VERSION} python3; do
command -v "$python" >/dev/null && exec "$python" -u -c "$BERTH_WORKER_START"
done
echo "berth: the program runs Python {_VERSION}, and this worker finds no Python; install it, or give an image" >&2
exit 127"""

# Any Python can read this much. With -c it imports from its directory first, which the program may not.
_START = f"""import os, sys
sys.path[:] = filter(None, sys.path)
found = "%d.%d" % sys.version_info[:2]
if found != "{_VERSION}":
    sys.exit("berth: the program runs Python {_VERSION}, and this worker finds only %s, at %s;"
             " install python{_VERSION}, or give an image that has it" % (found, sys.executable))
del os.environ["BERTH_WORKER_START"]
exec(compile(os.environ.pop("BERTH_WORKER_GATE"), "<berth gate>", "exec"), {{"__name__": "__berth_worker__"}})"""


def command(in_image: bool) -> list[str]:
    # On another node, the same "python3" may be of another version.
    exact = os.path.join(os.path.dirname(sys.executable), f"python{_VERSION}")
    is_same = os.path.exists(exact) and os.path.samefile(exact, sys.executable)
    own = exact if is_same else sys.executable
    return ["sh", "-c", _FIND_PYTHON, f"python{_VERSION}" if in_image else own]


@cache
def environment() -> dict[str, str]:
    return {"BERTH_WORKER_START": _START, "BERTH_WORKER_GATE": Path(_gate.__file__).read_text("utf-8")}


def search_path(working_dir: str, in_image: bool) -> list[str]:
    """Gives this program's `sys.path`, less the standard library. What is in `working_dir` is relative to it."""
    standard = {sysconfig.get_path("stdlib"), sysconfig.get_config_var("DESTSHARED")}
    own = [Path(os.path.abspath(entry)) for entry in sys.path if entry not in standard]
    shipped = [
        str(entry.relative_to(working_dir)) for entry in own if working_dir and entry.is_relative_to(working_dir)
    ]
    return [*shipped, *(["."] if working_dir else []), *([] if in_image else map(str, own))]


@cache
def description() -> dict[str, Any]:
    packages = [str(Path(os.path.abspath(__file__)).parents[1]), os.path.dirname(cloudpickle.__file__)]
    return {"packages": packages, "digest": _gate.digest(packages)}


@cache
def archive() -> bytes:
    import zipfile

    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as packed:
        for package in description()["packages"]:
            for path in _gate.sources([package]):
                packed.write(path, os.path.relpath(path, os.path.dirname(package)))
    return file.getvalue()
