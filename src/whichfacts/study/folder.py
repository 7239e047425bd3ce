"""A study's folder: its lock, its journal of replies, and its logs."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self

import fsspec
from filelock import FileLock, Timeout

from whichfacts.core.errors import InputError
from whichfacts.core.files import is_remote
from whichfacts.core.hashing import digest
from whichfacts.study.logs import SUPERSEDED, Survey, list_logs, survey
from whichfacts.subjects.asking import cache_folder


@dataclass(frozen=True)
class Folder:
    """A local path or a URL. Subfolders are not part of the study."""

    location: str

    @classmethod
    def default(cls, *names: str) -> Self:
        """The folder below `logs/` with these names, made safe for a path."""
        return cls("/".join(["logs", *(re.sub(r"[^\w.-]+", "-", name) for name in names)]))

    def refuse_if_holding(self, name: str, what: str) -> None:
        """Keep a study and an explanation apart, since each writes a `report.html`."""
        filesystem, root = fsspec.url_to_fs(self.location)
        if filesystem.exists(f"{root}/{name}"):
            raise InputError(f"{self.location} holds {what}. Choose another --out.")

    @property
    def journal_path(self) -> Path:
        """Beside the logs, or in the user's cache for an object store, which cannot append."""
        if is_remote(self.location):
            return cache_folder() / digest(self.location.rstrip("/")) / "replies.jsonl"
        return Path(self.location).absolute() / "replies.jsonl"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other studies out. The system releases the lock however this process ends."""
        try:
            self.journal_path.parent.mkdir(parents=True, exist_ok=True)
        except (FileExistsError, NotADirectoryError):
            raise InputError(f"{self.location} is not a folder. Choose another --out.") from None
        lock = FileLock(self.journal_path.with_name(".lock"))
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another study is running in {self.location}. Wait for it, or give this one a "
                "folder of its own with --out; `whichfacts report` merges folders."
            ) from None
        try:
            yield
        finally:
            lock.release()

    def survey(self) -> Survey:
        """The logs that are here."""
        filesystem, root = fsspec.url_to_fs(self.location)
        return survey(list_logs(self.location, depth=1) if filesystem.exists(root) else ())

    def set_aside(self, paths: Iterable[str]) -> None:
        """Move logs out of the results. Nothing is deleted."""
        filesystem, root = fsspec.url_to_fs(self.location)
        for path in paths:
            filesystem.makedirs(f"{root}/{SUPERSEDED}", exist_ok=True)
            filesystem.mv(path, f"{root}/{SUPERSEDED}/{PurePosixPath(path).name}")
