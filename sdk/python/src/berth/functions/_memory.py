"""Holds large values in anonymous files, which processes on one machine share by descriptor.

The kernel frees such a file with its last descriptor or mapping, so nothing leaks, even after
`kill -9`. Readers map it copy-on-write: they share its pages, and none can change what another sees.

Getting fresh pages from the kernel costs several times more than filling them. So the writer keeps a
file for a moment after its value has gone, and uses it again if nobody still reads it. Readers all
hold one read-only opening of the file, with a shared lock on it. The kernel drops that lock with
the last reader in any process, which is how the writer can tell.
"""

from __future__ import annotations

import fcntl
import mmap
import os
import resource
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress

Span = tuple[int, int]

_ALIGNMENT = 64
_KEEP_SPARES = 0.5
_MOST_SPARES = 4
_BYTES_PER_THREAD = 8 << 20


class Segment:
    """Some bytes that no longer change."""

    __slots__ = ("__weakref__", "fd", "name", "size", "slab")

    def __init__(self, fd: int, size: int, slab: _Slab | None = None) -> None:
        self.fd = fd
        self.size = size
        self.slab = slab
        self.name = ""
        """Is given when it is first offered to a far worker."""

    def view(self) -> memoryview:
        mapping = _Mapping(self.fd, self.size, access=mmap.ACCESS_COPY)
        mapping.segment = self
        return memoryview(mapping)

    # The defaults outlive the module at exit.
    def __del__(self, close: Callable[[int], None] = os.close) -> None:
        close(self.fd)
        if self.slab:
            self.slab.retire()


class _Mapping(mmap.mmap):
    """Keeps its segment, so that a segment lives for as long as this process has any use of its pages."""

    __slots__ = ("segment",)
    segment: Segment


class _Slab:
    """The writer's side of a segment."""

    def __init__(self, size: int) -> None:
        self.fd = -1
        self.fd = anonymous_file()
        self.size = size
        self.mapped: mmap.mmap | None = None
        self.retired = 0.0
        self.spares = _spares
        self.writer = os.getpid()
        os.ftruncate(self.fd, size)

    def retire(self, now: Callable[[], float] = time.monotonic) -> None:
        self.retired = now()
        self.spares.append(self)

    def is_unread(self) -> bool:
        try:
            fcntl.flock(self.fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        fcntl.flock(self.fd, fcntl.LOCK_UN)
        return True

    def write(self, offset: int, data: memoryview) -> None:
        if not self.retired:
            # For fresh pages this is quicker than faulting them in.
            while data:
                written = os.pwrite(self.fd, data, offset)
                offset, data = offset + written, data[written:]
            return
        if not self.mapped:
            self.mapped = mmap.mmap(self.fd, self.size, mmap.MAP_SHARED | getattr(mmap, "MAP_POPULATE", 0))
        _copy(memoryview(self.mapped)[offset : offset + len(data)], data)

    def seal(self) -> Segment:
        if sys.platform == "linux":
            reader = os.open(f"/proc/self/fd/{self.fd}", os.O_RDONLY)
            fcntl.flock(reader, fcntl.LOCK_SH)
            return Segment(reader, self.size, self)
        return Segment(os.dup(self.fd), self.size)

    def __del__(self, close: Callable[[int], None] = os.close) -> None:
        if self.fd >= 0:
            close(self.fd)


_spares: deque[_Slab] = deque(maxlen=_MOST_SPARES)


def store(parts: Sequence[memoryview]) -> tuple[Segment, tuple[Span, ...]]:
    """Copies buffers into one segment, and says where each starts and ends."""
    spans = []
    end = 0
    for part in parts:
        start = end + -end % _ALIGNMENT
        end = start + len(part)
        spans.append((start, end))
    slab = _take_spare(end) or _Slab(end)
    for (start, _), part in zip(spans, parts, strict=True):
        slab.write(start, part)
    return slab.seal(), tuple(spans)


def free_old_spares() -> None:
    with suppress(IndexError):
        while _spares[0].retired < time.monotonic() - _KEEP_SPARES:
            _spares.popleft()


def anonymous_file() -> int:
    if sys.platform == "linux":
        return os.memfd_create("berth-value")
    import tempfile

    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def allow_many_files() -> None:
    """Each large value holds a descriptor or three, and the usual soft limit is 1,024."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def _take_spare(size: int) -> _Slab | None:
    for slab in _spares.copy():
        if size <= slab.size <= size + size // 8:
            try:
                _spares.remove(slab)
            except (ValueError, IndexError):  # another thread was quicker
                continue
            # After a fork, parent and child would each take the file for theirs alone.
            if slab.writer == os.getpid() and slab.is_unread():
                return slab
    _spares.clear()  # so that they never add to the process's peak
    return None


def _copy(target: memoryview, source: memoryview) -> None:
    """One core cannot use all of the memory's bandwidth. Large buffers are mostly NumPy's, which copies in parallel."""
    numpy = sys.modules.get("numpy")
    threads = min(len(source) // _BYTES_PER_THREAD, os.cpu_count() or 1, 4)
    if numpy is None or threads < 2:
        target[:] = source
        return
    targets, sources = (numpy.array_split(numpy.frombuffer(whole, "u1"), threads) for whole in (target, source))
    own, *others = zip(targets, sources, strict=True)
    helpers = [threading.Thread(target=numpy.copyto, args=pair) for pair in others]
    for helper in helpers:
        helper.start()
    numpy.copyto(*own)
    for helper in helpers:
        helper.join()
