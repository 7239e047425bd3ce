"""A study's folder: its lock, its journal of replies, and its logs."""

import re
import socket
import threading
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self

import fsspec
from filelock import FileLock, Timeout

from whichfacts.core.errors import InputError
from whichfacts.core.files import check_outputs, is_remote, read_bytes, write_atomic
from whichfacts.core.hashing import digest
from whichfacts.study.logs import CHECKS, SUPERSEDED, Survey, list_logs, survey
from whichfacts.subjects.asking import cache_folder

LEASE_SECONDS = 120
"""How long a lock in an object store outlives the last sign of its run."""
_RENEWAL_SECONDS = 20


@dataclass(frozen=True)
class Folder:
    """A local path or a URL. Subfolders are not part of the study."""

    location: str

    @classmethod
    def default(cls, *names: str) -> Self:
        """The folder below `logs/` with these names, made safe for a path."""
        return cls("/".join(["logs", *(re.sub(r"[^\w.-]+", "-", name) for name in names)]))

    def holding(self, names: Iterable[str]) -> list[str]:
        """The paths of those of `names` that are here."""
        filesystem, root = fsspec.url_to_fs(self.location)
        return [f"{self.location}/{name}" for name in names if filesystem.exists(f"{root}/{name}")]

    def refuse_if_holding(self, name: str, what: str) -> None:
        """Keep a study and an explanation apart, since each writes a `report.html`."""
        if self.holding([name]):
            raise InputError(f"{self.location} holds {what}. Choose another --out.")

    def check_outputs(self, names: Iterable[str], inputs: Iterable[str]) -> None:
        """Refuse a folder in which `names`, the journals or the lock would harm a user's file."""
        journal = self.journal_path
        beside = "replies.likelihood.jsonl", "replies.batches.jsonl", ".lock"
        local = journal, *map(journal.with_name, beside)
        check_outputs([*(f"{self.location}/{name}" for name in names), *local], inputs)

    def afresh(self) -> "Folder":
        """This folder if it holds no replies, or else a new one below it."""
        filesystem, root = fsspec.url_to_fs(self.location)
        logged = filesystem.exists(root) and list_logs(self.location, depth=1)
        if not logged and not self.journal_path.exists():
            return self
        number = 1
        while filesystem.exists(f"{root}/{CHECKS}/afresh-{number}"):
            number += 1
        return Folder(f"{self.location.rstrip('/')}/{CHECKS}/afresh-{number}").afresh()

    def copy_from(self, other: "Folder", names: Iterable[str]) -> None:
        """Take over the files of `other` that have these names."""
        for path in other.holding(names):
            write_atomic(f"{self.location}/{PurePosixPath(path).name}", read_bytes(path))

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
            raise self._taken() from None
        try:
            with self._leased() if is_remote(self.location) else nullcontext():
                yield
        finally:
            lock.release()

    @contextmanager
    def _leased(self) -> Iterator[None]:
        """Keep other machines out of an object store, which has no locks.

        Each machine writes an object of its own, and then looks for others. Of two that start
        together, at least one sees the other. Only the store's clock is read, so theirs may differ.
        """
        filesystem, root = fsspec.url_to_fs(self.location)
        leases = f"{root.rstrip('/')}/.locks"
        own = f"{leases}/{self._machine()}"
        ended = threading.Event()

        def renew() -> None:
            while not ended.wait(_RENEWAL_SECONDS):
                with suppress(Exception):  # whatever the network does, the next try may get through
                    filesystem.pipe_file(own, b"")

        filesystem.pipe_file(own, b"")
        renewing = threading.Thread(target=renew, daemon=True)
        renewing.start()
        try:
            filesystem.invalidate_cache()
            now = filesystem.modified(own)
            for other in set(filesystem.find(leases)) - {own}:
                with suppress(FileNotFoundError):  # it has just finished
                    if (now - filesystem.modified(other)).total_seconds() < LEASE_SECONDS:
                        raise self._taken(f" If it was killed, wait {LEASE_SECONDS} seconds.")
            yield
        finally:
            ended.set()
            renewing.join()
            with suppress(OSError):  # it lapses anyway
                filesystem.rm_file(own)

    def _machine(self) -> str:
        """The same for all runs that share the local lock, whose holder knows the rest are over."""
        token = self.journal_path.with_name("machine")
        if not token.exists():
            write_atomic(token, uuid.uuid4().hex)
        return digest(socket.gethostname(), token.read_text(encoding="ascii"))

    def _taken(self, more: str = "") -> InputError:
        return InputError(
            f"Another study is running in {self.location}. Wait for it, or give this one a "
            f"folder of its own with --out; `whichfacts report` merges folders.{more}"
        )

    def survey(self) -> Survey:
        """The logs that are here."""
        filesystem, root = fsspec.url_to_fs(self.location)
        return survey(list_logs(self.location, depth=1) if filesystem.exists(root) else ())

    def set_aside(self, paths: Iterable[str]) -> None:
        """Move files out of the results. Nothing is deleted."""
        filesystem, root = fsspec.url_to_fs(self.location)
        for path in paths:
            filesystem.makedirs(f"{root}/{SUPERSEDED}", exist_ok=True)
            name, copies = PurePosixPath(path), 1
            target = f"{root}/{SUPERSEDED}/{name.name}"
            while filesystem.exists(target):
                copies += 1
                target = f"{root}/{SUPERSEDED}/{name.stem}-{copies}{name.suffix}"
            filesystem.mv(path, target)
