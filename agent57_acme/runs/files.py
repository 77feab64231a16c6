"""Writes that a crash or a full disk cannot leave half done."""

import contextlib
import errno
import itertools
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from agent57_acme.errors import RunFailure


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns a failed write under `path` into an error that needs no traceback."""
    try:
        yield
    except OSError as error:
        advice = ""
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            advice = " Earlier checkpoints are intact: free some disk space and run it again."
        raise RunFailure(f"Cannot write {path}: {error.strerror or error}.{advice}") from error


def write_to_disk(path: Path, data: bytes) -> None:
    path.write_bytes(data)
    _sync(path)


def set_aside(path: Path) -> Path:
    """Renames what is damaged, so that nothing reads or deletes it. Returns the new path."""
    with writing(path):
        suffixes = (f".damaged{number or ''}" for number in itertools.count())
        names = (path.with_name(path.name + suffix) for suffix in suffixes)
        return path.rename(next(name for name in names if not name.exists()))


def write_atomically(path: Path, data: bytes) -> None:
    partial = path.with_name(f".{path.name}.partial")
    with writing(path):
        try:
            write_to_disk(partial, data)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    write_atomically(path, json.dumps(content, indent=2).encode() + b"\n")


def read_object(path: Path) -> dict[str, Any]:
    """Returns a JSON object, or nothing if the file holds none."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return {}
    return content if isinstance(content, dict) else {}


def read_rows(path: Path) -> list[dict[str, Any]]:
    """Returns the lines of a JSONL file, but for any that a kill has torn."""
    rows = []
    for line in path.read_bytes().splitlines() if path.exists() else []:
        with contextlib.suppress(ValueError):
            rows.append(json.loads(line))
    return rows


def append_line(path: Path, line: str) -> None:
    """Begins on a new line even if a kill tore the last one."""
    with writing(path), path.open("a+b") as file:
        torn = file.tell() and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n"
        file.write((f"\n{line}\n" if torn else f"{line}\n").encode())


class NumberedFolders:
    """Numbered folders, each of which appears and disappears whole."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def folders(self) -> list[Path]:
        """Returns the oldest first."""
        return sorted(self.path.glob("[0-9]" * 8))

    def next_folder(self) -> Path:
        used = [int(path.name[:8]) for path in self.path.glob("[0-9]" * 8 + "*")]
        return self.path / f"{max(used, default=0) + 1:08d}"

    @contextlib.contextmanager
    def add(self, keep: int | None) -> Iterator[Path]:
        """Yields a folder to fill. Once that is on disk, only the newest `keep`, or all, stay."""
        partial = self.path / ".partial"
        with writing(self.path):
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(parents=True)
            try:
                yield partial
                for path in (*partial.iterdir(), partial):
                    _sync(path)
                partial.rename(self.next_folder())
            finally:
                shutil.rmtree(partial, ignore_errors=True)
            _sync(self.path)
            if keep:
                self.remove(self.folders()[:-keep])

    def remove(self, folders: Iterable[Path]) -> None:
        for folder in folders:
            folder.rename(folder.with_name(f".{folder.name}.old"))
        for folder in self.path.glob(".????????.old"):
            shutil.rmtree(folder)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
