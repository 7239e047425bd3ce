"""A key-value file that survives `kill -9`, truncation and a full disk."""

import json
import os
from pathlib import Path
from typing import Any

from whichfacts.core.errors import InputError

FORMAT = 2

RECORD = "whichfacts"
"""The key of our record in a sample's metadata and store, and in a log's metadata."""


class Journal:
    """Append-only JSON Lines. A damaged line costs that entry alone; the last of a key wins.

    Inspect's own cache is not used because it neither merges requests in flight nor outlives a
    restart of vLLM on another port. Without a path, the entries are kept in memory.
    """

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.began_as_format_1 = False
        self.entries: dict[str, Any] = {}
        if path and path.exists():
            with path.open("rb") as lines:
                for line in lines:
                    self._replay(line)

    def put(self, key: str, value: Any) -> None:
        """Record `value` before returning. None forgets the key."""
        if self.path:
            # The line break comes first, to close whatever half line an earlier crash left.
            line = "\n" + json.dumps({"format": FORMAT, "key": key, "value": value})
            try:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                with self.path.open("ab") as file:
                    file.write(line.encode())
            except OSError as error:
                reason = os.strerror(error.errno) if error.errno else error
                raise JournalFull(f"Cannot write {self.path}: {reason}.") from error
        self._set(key, value)

    def _replay(self, line: bytes) -> None:
        try:
            record = json.loads(line)
            version, key, value = record["format"], record["key"], record["value"]
        except (ValueError, KeyError, TypeError):
            return
        if version not in (1, FORMAT):
            raise InputError(f"{self.path} is of format {version}. Upgrade whichfacts to read it.")
        self.began_as_format_1 |= version == 1
        self._set(key, value)

    def _set(self, key: str, value: Any) -> None:
        if value is None:
            self.entries.pop(key, None)
        else:
            self.entries[key] = value


class JournalFull(OSError):
    """The journal cannot be written, so further replies would be lost."""
