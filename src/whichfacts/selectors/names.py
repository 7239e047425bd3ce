"""What a selector's name can carry: a model, as in `dense=mpnet`, or the path of a learned file."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from whichfacts.core.errors import InputError
from whichfacts.core.facts import Problem
from whichfacts.core.hashing import digest
from whichfacts.core.sources import user_path
from whichfacts.selectors.learned import read_learned

WITH_MODEL = ("paths", "dense", "rerank")


def is_learned(name: str) -> bool:
    """Whether `name` is that of a learned selector's file."""
    return name.lower().endswith(".json")


def seen_by(selector: str, problems: Sequence[Problem]) -> list[Problem]:
    """The problems that a selector learned from. What it keeps of them proves nothing."""
    if not is_learned(selector):
        return []
    return read_learned(selector).seen_among(problems)


def model_in(name: str) -> str | None:
    """The model that `name` asks for, if any. A folder's path is made absolute."""
    kind, has_model, model = name.partition("=")
    if not has_model:
        return None
    if kind not in WITH_MODEL or not model:
        raise InputError(
            f"{name!r} is not a selector. Those that take a model, as in dense=mpnet, are "
            f"{', '.join(WITH_MODEL)}."
        )
    return str(folder) if (folder := user_path(model)).is_dir() else model


def fingerprints(names: Iterable[str]) -> dict[str, str]:
    """A digest of the content of each selector that lives on disk, where a name says too little."""
    found = {}
    for name in names:
        if is_learned(name):
            found[name] = digest(read_learned(name).to_json())
        elif (model := model_in(name)) and Path(model).is_absolute():
            found[name] = _of_folder(Path(model))
    return found


@cache  # as its model is loaded once
def _of_folder(folder: Path) -> str:
    sums = []
    for path in sorted(filter(Path.is_file, folder.rglob("[!.]*"))):
        with path.open("rb") as file:
            sums.append(hashlib.file_digest(file, "sha256").hexdigest())
    return digest(sums)
