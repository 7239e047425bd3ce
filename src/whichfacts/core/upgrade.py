"""Every stored format with its version, and an older record turned into today's as it is read.

No file is rewritten, and no other module knows what an older record looks like. To change a format,
raise its version in the table at the end, extend its function, and add a folder to `tests/stored`.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from whichfacts.core.errors import InputError

Record = dict[str, Any]

CHECKPOINT_DEFAULTS = "checkpoint_defaults"
"""Marks a log or a reply whose requests left a checkpoint's own sampling defaults in force.

Today's requests turn off such defaults as a repetition penalty, under the same key in the journal.
So where a model has a checkpoint, these replies answer no request of today's.
"""


@dataclass(frozen=True)
class Format:
    """A kind of stored record.

    Attributes:
        key: Where a record has its version. One without it is of version 1.
        version: That which is written today.
        reshape: Gives a record of any version, which it is told, today's shape.
    """

    key: str
    version: int
    reshape: Callable[[Record, int], Record] = lambda record, version: record

    @property
    def stamp(self) -> Record:
        """What a new record starts with."""
        return {self.key: self.version}

    def read(self, record: Mapping[str, Any], source: object) -> Record:
        """`record` in today's shape, without its version.

        Raises:
            InputError: It is of a later release. The message calls it `source`.
        """
        fields = {name: value for name, value in record.items() if name != self.key}
        return self.reshape(fields, self.version_of(record, source))

    def version_of(self, record: Mapping[str, Any], source: object) -> int:
        """The version of a record that this release can read. Raises as `read` does."""
        found = str(record.get(self.key, 1))  # a table or a TOML file may give it as text
        if found not in map(str, range(1, self.version + 1)):
            raise InputError(
                f"{source} is of version {found[:20]}, and this whichfacts reads up to "
                f"{self.version}. Upgrade whichfacts."
            )
        return int(found)


def journal_lines(lines: Iterable[Record], source: object) -> Iterator[Record]:
    """A journal's lines in today's shape. Version 2 went on decoding as version 1 had begun."""
    began_as_first = False
    for line in lines:
        version = REPLIES.version_of(line, source)
        began_as_first |= version == 1
        yield {**line, CHECKPOINT_DEFAULTS: began_as_first and version < 3}


def sample(stored: Record, reply: Record) -> tuple[Record, Record]:
    """What our solver stored in a sample, and the sample's own reply, in today's shape.

    Version 1 of a log did not list the calls, and gave the model's own name as the one served.
    """
    if not stored or "replies" in stored:
        return stored, reply
    calls = {stored["reference_key"]: stored.get("reference"), stored["key"]: reply}
    replies = {
        key: [call["text"], call["stop"]]
        for key, call in calls.items()
        if call and not call["error"]
    }
    return {**stored, "replies": replies}, {**reply, "served": ""}


def has_older_scores(signature: Mapping[str, Any], source: object) -> bool:
    """Whether scores were made by other rules than today's, and so have to be worked out again."""
    return SCORES.version_of(signature, source) < SCORES.version


def _log(record: Record, version: int) -> Record:
    """A log of version 2 says `seeded_by_id` if its folder began with version 1."""
    began_as_first = record.pop("seeded_by_id", version == 1)
    return {**record, CHECKPOINT_DEFAULTS: began_as_first}


def _search(record: Record, version: int) -> Record:
    """Version 1 had a margin as its only limit."""
    if version == 1:
        record["limit"] = {"max_loss": None, "margin": record.pop("margin")}
        record["held_out"] = record.pop("scouts")
    return record


def _explanation(record: Record, version: int) -> Record:
    """Version 1 had no target, and version 2 no claims or sentences."""
    return {"target": [], "claims": [], "sentences": [], **record}


def _selector(record: Record, version: int) -> Record:
    """Version 1 knew the problems that it learned from by their questions alone."""
    return {**record, "rows": []} if version == 1 else record


def _registry(record: Record, version: int) -> Record:
    """An entry could say `by_name_only`, which no longer has a meaning."""
    entries = record.get("models")
    for entry in entries.values() if isinstance(entries, dict) else ():
        if isinstance(entry, dict):
            entry.pop("by_name_only", None)
    return record


LOG = Format("format", 2, _log)
SEARCH = Format("format", 2, _search)
SCORES = Format("metrics_version", 4)  # raise it when any score or grade changes
REPLIES = Format("format", 3)  # 2 added the served model to a reply, and 3 the lines of servers
RESULTS = Format("schema_version", 2)  # written for users, and never read back
EXPLANATION = Format("version", 3, _explanation)
PRUNED = Format("version", 3)  # 2 added passages and traces; 3 earlier turns and references
SELECTOR = Format("version", 2, _selector)  # raise it also when a feature changes its meaning
BUDGET = Format("version", 1)
REGISTRY = Format("format", 1, _registry)
DOMAIN = Format("format", 1)
RATINGS = Format("format", 1)  # a sheet has it at the start of each Item
