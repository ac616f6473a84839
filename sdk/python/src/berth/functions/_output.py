"""Brings what workers print to their program.

It is read from the job's log, and not sent over the link. So it includes what C code and child
processes write, and a crash's last words.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from typing import TYPE_CHECKING

from ..errors import BerthError

if TYPE_CHECKING:
    from ._cluster import Cluster

_LONGEST_LINE = 1 << 16
# A node says this for every worker, and once is enough.
_SCRATCH = re.compile(rb"berth: starting in the scratch directory .*?, as (.*)\n")


def relay(cluster: Cluster, job_id: str, from_start: bool, is_over: Callable[[], bool]) -> None:
    """Prints whole lines, so that those of different workers do not mix, until the job ends."""
    partial = {False: b"", True: b""}
    job = cluster.handle(job_id)
    with suppress(BerthError), closing(job.logs(follow=True, tail=None if from_start else 0)) as pieces:
        for piece in pieces:
            if is_over():
                return
            if piece.dropped:
                _print(f"berth: {piece.dropped} bytes of a worker's output were lost\n".encode(), True)
            text = partial[piece.stderr] + piece.data
            end = len(text) if len(text) > _LONGEST_LINE else max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
            lines = text[:end]
            if piece.stderr and (note := _SCRATCH.match(lines)) and not cluster.is_news(note[1]):
                lines = lines[note.end() :]
            _print(lines, piece.stderr)
            partial[piece.stderr] = text[end:]
    for is_stderr, text in partial.items():
        _print(text and text + b"\n", is_stderr)


def last_words(cluster: Cluster, job_id: str) -> str:
    with suppress(BerthError):
        text = b"".join(piece.data for piece in cluster.handle(job_id).logs(tail=20)).decode(errors="replace").rstrip()
        return text and f"\n{text}"
    return ""


def _print(text: bytes, is_stderr: bool) -> None:
    stream = sys.stderr if is_stderr else sys.stdout
    if text and stream:
        with suppress(OSError, ValueError):  # the program has closed it
            stream.write(text.decode(errors="replace"))
            stream.flush()
