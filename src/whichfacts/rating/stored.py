"""Keys and ratings, kept in `ratings/` beside the logs. A file there is never changed."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import fsspec

from whichfacts.analysis.ratings import Rating
from whichfacts.core import upgrade
from whichfacts.core.errors import InputError
from whichfacts.core.files import write_atomic
from whichfacts.core.hashing import digest
from whichfacts.rating.sheet import Sheet, SheetRow

Record = TypeVar("Record", SheetRow, Rating)


def save_key(log_dir: str, sheet: Sheet) -> str:
    """Store what each row of `sheet` is, and return where."""
    records = [{"item": item, **vars(row)} for item, row in sheet.items.items()]
    return _write(log_dir, f"key-{sheet.id}", records)


def read_keys(log_dir: str) -> dict[str, SheetRow]:
    """The rows of every sheet that was exported from `log_dir`, by their codes."""
    return dict(_read(log_dir, "key", SheetRow))


def read_ratings(*log_dirs: str) -> list[Rating]:
    """Every rating under `log_dirs`; where a rater corrected one, the latest."""
    stored = (rating for log_dir in log_dirs for _, rating in _read(log_dir, "ratings", Rating))
    return list({_cell(rating): rating for rating in stored}.values())


def save_ratings(log_dir: str, ratings: Sequence[Rating], *, correct: bool = False) -> int:
    """Store those of `ratings` that are new, and return how many they are.

    Raises:
        InputError: One differs from the same rater's earlier one, and `correct` is not set.
    """
    known = {_cell(rating): rating.value for rating in read_ratings(log_dir)}
    earlier = set(known)
    new = []
    for rating in ratings:
        cell = _cell(rating)
        if cell in known and known[cell] != rating.value and not (correct and cell in earlier):
            raise InputError(
                f"{rating.rater} has already answered {rating.question!r} differently for problem "
                f"{rating.problem}. If this is another rater, name them with --rater; if these are "
                "corrections, add --replace. Nothing was imported."
            )
        if known.get(cell) != rating.value:
            new.append(rating)
        known[cell] = rating.value
        earlier.discard(cell)
    if new:
        records = [vars(rating) for rating in new]
        numbers = (int(path.split("-")[-2]) for path in _paths(log_dir, "ratings"))
        _write(log_dir, f"ratings-{max(numbers, default=0) + 1:04}-{digest(records)[:8]}", records)
    return len(new)


def _cell(rating: Rating) -> Rating:
    return replace(rating, value="")


def _write(log_dir: str, name: str, records: Sequence[object]) -> str:
    path = f"{log_dir.rstrip('/')}/ratings/{name}.json"
    write_atomic(path, json.dumps({**upgrade.RATINGS.stamp, "records": records}, indent=1))
    return path


def _paths(log_dir: str, kind: str) -> list[str]:
    filesystem, root = fsspec.url_to_fs(log_dir)
    filesystem.invalidate_cache()
    pattern = re.compile(rf"/ratings/{kind}-(\d+-)?[0-9a-f]{{8}}\.json$")
    return sorted(filter(pattern.search, filesystem.find(root)))


def _read(log_dir: str, kind: str, record_type: type[Record]) -> Iterator[tuple[str, Record]]:
    filesystem, _ = fsspec.url_to_fs(log_dir)
    for path in _paths(log_dir, kind):
        try:
            document = upgrade.RATINGS.read(json.loads(filesystem.cat_file(path)), path)
            for record in document["records"]:
                item = record.pop("item", "")
                yield item, record_type(**record | {"conditions": tuple(record["conditions"])})
        except (
            json.JSONDecodeError,
            UnicodeError,
            LookupError,
            TypeError,
            AttributeError,
        ) as error:
            raise InputError(
                f"{path} is damaged ({error}). Move it away, and repeat the `whichfacts rate` "
                "command that made it."
            ) from error
