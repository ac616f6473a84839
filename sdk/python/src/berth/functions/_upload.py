"""Uploads a program's `working_dir`, less what git would ignore, as `berth upload` does."""

from __future__ import annotations

import base64
import gzip
import hashlib
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING

from pathspec import GitIgnoreSpec

from ..errors import InvalidError, LimitError

if TYPE_CHECKING:
    from .._channel import Channel
    from .._encode import Message

_MOST_BYTES = 1 << 30
_MOST_FILES = 100_000
_PIECE = 128 << 10

Ignores = list[tuple[Path, GitIgnoreSpec]]


def upload(channel: Channel, directory: str) -> str:
    """Returns the digest."""
    with tempfile.TemporaryFile() as packed:
        try:
            _pack(Path(directory), packed)
        except OSError as error:
            raise InvalidError(
                f"working_dir: {error}; give a directory whose files are readable, or listed in .gitignore"
            ) from None
        size = packed.tell()
        found = hashlib.sha256()
        for piece in _pieces(packed):
            found.update(piece)
        digest = f"sha256:{found.hexdigest()}"

        def requests() -> Iterator[Message]:
            yield {"digest": digest, "size": size}
            for piece in _pieces(packed):
                yield {"data": base64.b64encode(piece).decode()}

        channel.send("Upload", requests)
    return digest


def _pack(root: Path, to: IO[bytes]) -> None:
    paths = []
    size = 0
    for path in _walk(root, _ignores_above(root)):
        paths.append(path)
        size += path.lstat().st_size
        if size > _MOST_BYTES or len(paths) > _MOST_FILES:
            raise LimitError(f"working_dir: {root} has over 1 GiB or 100,000 files; list some in .gitignore")
    # With no times or owners, the same files give the same digest, and are stored once.
    with gzip.GzipFile("", "wb", 1, to, mtime=0) as zipped, tarfile.open(fileobj=zipped, mode="w|") as archive:
        for path in paths:
            archive.inodes.clear()  # type: ignore[attr-defined]  # an upload has no hard links
            archive.add(path, str(path.relative_to(root)), recursive=False, filter=_anonymous)


def _anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
    entry.mtime = entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return entry if entry.isfile() or entry.isdir() or entry.issym() else None


def _walk(directory: Path, ignores: Ignores) -> Iterator[Path]:
    ignores = ignores + _ignores_in(directory)
    for path in sorted(directory.iterdir()):
        is_directory = path.is_dir() and not path.is_symlink()
        is_environment = is_directory and (path / "pyvenv.cfg").exists()
        if path.name in (".git", "__pycache__") or is_environment or _is_ignored(path, is_directory, ignores):
            continue
        yield path
        if is_directory:
            yield from _walk(path, ignores)


def _is_ignored(path: Path, is_directory: bool, ignores: Ignores) -> bool:
    for base, patterns in reversed(ignores):
        verdict = patterns.check_file(f"{path.relative_to(base)}{'/' * is_directory}").include
        if verdict is not None:
            return verdict
    return False


def _ignores_above(root: Path) -> Ignores:
    top = next((directory for directory in (root, *root.parents) if (directory / ".git").exists()), root)
    above = [directory for directory in reversed(root.parents) if directory.is_relative_to(top)]
    return [found for directory in above for found in _ignores_in(directory)]


def _ignores_in(directory: Path) -> Ignores:
    file = directory / ".gitignore"
    if not file.is_file():
        return []
    return [(directory, GitIgnoreSpec.from_lines(file.read_text(errors="surrogateescape").splitlines()))]


def _pieces(file: IO[bytes]) -> Iterator[bytes]:
    file.seek(0)
    return iter(lambda: file.read(_PIECE), b"")
