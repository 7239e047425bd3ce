"""A key-value file that survives `kill -9`, truncation and a full disk."""

import json
import os
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from whichfacts.core import upgrade

RECORD = "whichfacts"
"""The key of our record in a sample's metadata and store, and in a log's metadata."""


class Journal:
    """Append-only JSON Lines. A damaged line costs that entry alone; the last of a key wins.

    Inspect's own cache is not used because it neither merges requests in flight nor outlives a
    restart of vLLM on another port. Without a path, the entries are kept in memory.

    Attributes:
        checkpoint_defaults: The keys of the entries that `upgrade.CHECKPOINT_DEFAULTS` marks.
        servers: For each model with its settings, the server that answered it here first.
    """

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.entries: dict[str, Any] = {}
        self.servers: dict[str, str] = {}
        self.checkpoint_defaults: set[str] = set()
        if path and path.exists():
            for record in upgrade.journal_lines(_whole_lines(path), path):
                self._replay(record)

    def put(self, key: str, value: Any) -> None:
        """Record `value` before returning. None forgets the key."""
        self._append({"key": key, "value": value})
        self._set(key, value)

    def put_server(self, model: str, server: str) -> None:
        """Record an entry of `servers`."""
        self._append({"key": model, "server": server})
        self.servers[model] = server

    def _append(self, record: dict[str, Any]) -> None:
        if self.path:
            # The line break comes first, to close whatever half line an earlier crash left.
            line = "\n" + json.dumps(upgrade.REPLIES.stamp | record)
            try:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                with self.path.open("ab") as file:
                    file.write(line.encode())
            except OSError as error:
                reason = os.strerror(error.errno) if error.errno else error
                raise JournalFull(f"Cannot write {self.path}: {reason}.") from error

    def _replay(self, record: dict[str, Any]) -> None:
        key = record["key"]
        if "server" in record:
            self.servers[key] = record["server"]
        elif "value" in record:
            self._set(key, record["value"])
            if record[upgrade.CHECKPOINT_DEFAULTS]:
                self.checkpoint_defaults.add(key)

    def _set(self, key: str, value: Any) -> None:
        self.checkpoint_defaults.discard(key)
        if value is None:
            self.entries.pop(key, None)
        else:
            self.entries[key] = value


def _whole_lines(path: Path) -> Iterator[dict[str, Any]]:
    with path.open("rb") as lines:
        for line in lines:
            try:
                record = json.loads(line)
            except ValueError:
                continue
            if isinstance(record, dict) and "key" in record:
                yield record


@dataclass
class Tally:
    """The keys of the replies that one command has used, and of those that it had to ask for."""

    used: set[str] = field(default_factory=set)
    sent: set[str] = field(default_factory=set)

    def __str__(self) -> str:
        return f"{len(self.sent)} requests sent, {len(self.used - self.sent)} stored replies reused"


counting: ContextVar[Tally | None] = ContextVar("whichfacts tally", default=None)


def tally() -> Tally:
    """That of the running command. Outside a command, one that nobody reads."""
    return counting.get() or Tally()


class JournalFull(OSError):
    """The journal cannot be written, so further replies would be lost."""
