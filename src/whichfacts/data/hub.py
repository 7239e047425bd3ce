"""Datasets on the Hugging Face Hub, and folders laid out like them."""

import re
from concurrent.futures import Future
from functools import cache
from pathlib import Path
from threading import Thread
from typing import Any

from whichfacts.core.errors import InputError, unknown
from whichfacts.core.files import read_text
from whichfacts.data.formats.records import labelled
from whichfacts.data.table import InputTable

REACH_SECONDS = 6.0
_BESIDE_DATA = re.compile(r"(?i)\..*|(?:licen[cs]e|notice|source)(?:\.txt|\.md)?")
_INSTEAD = "Instead, you can use data=demo or a local file (data=rows.csv; --data in commands)."


def read_hub(
    name: str, split: str | None, revision: str | None, subset: str | None
) -> tuple[InputTable, dict[str, str]]:
    """One split of a hub dataset, and its origin with the commit that was read."""
    from huggingface_hub import constants

    # Offline mode is the user's own request for the cached copy, whose commit nobody can confirm.
    offline = constants.HF_HUB_OFFLINE
    commit = revision if offline else _commit(name, revision, constants.ENDPOINT)
    table, chosen = _table(name, split, subset, "load_dataset", revision=commit)
    return table, {"source": name, "revision": commit or "cached", **chosen}


def only_table(folder: Path) -> Path | None:
    """The file of a folder that holds one table, and beside it at most licences and credits."""
    held = [path for path in folder.iterdir() if not _BESIDE_DATA.fullmatch(path.name)]
    is_table = len(held) == 1 and held[0].is_file() and held[0].name != "README.md"
    return held[0] if is_table else None


def read_folder(
    folder: Path, split: str | None, encoding: str | None, subset: str | None
) -> tuple[InputTable, dict[str, str]]:
    """One split of a cloned dataset repository, or of what `save_to_disk` wrote."""
    card = folder / "README.md"
    settings = read_text(card).partition("\n---")[0] if card.is_file() else ""
    if re.search(r"(?m)^configs:.*(?:\n[ -].*)*://", settings):
        raise InputError(f"{card} names remote data files. Download them and give their path.")
    saved = any((folder / name).exists() for name in ("state.json", "dataset_dict.json"))
    load = "load_from_disk" if saved else "load_dataset"
    # The readers of binary files take no encoding, and JSON is UTF-8 by definition.
    options = {"encoding": encoding} if encoding and any(folder.rglob("*.[ct]sv")) else {}
    table, chosen = _table(str(folder), split, subset, load, **options)
    return table, {"source": str(folder), **chosen}


@cache
def _commit(name: str, revision: str | None, endpoint: str) -> str:
    """Ask the hub, within a deadline that also covers name lookup and the client's retries."""
    from huggingface_hub import HfApi, errors

    answer: Future[Any] = Future()

    def ask() -> None:
        try:
            api = HfApi(endpoint)
            answer.set_result(api.dataset_info(name, revision=revision, timeout=REACH_SECONDS))
        except Exception as error:
            answer.set_exception(error)

    Thread(target=ask, daemon=True).start()
    try:
        return str(answer.result(REACH_SECONDS).sha)
    except errors.RevisionNotFoundError:
        raise InputError(f"The dataset {name} has no revision {revision!r}. Check it.") from None
    except errors.RepositoryNotFoundError:
        raise InputError(
            f"{name} is no local file, and the Hugging Face Hub does not show such a dataset. "
            f"Check the name, and set HF_TOKEN if it is private. {_INSTEAD}"
        ) from None
    except Exception as error:
        raise InputError(
            f"Cannot reach the dataset {name} on the Hugging Face Hub ({_cause(error)}). {_INSTEAD}"
        ) from None


def _table(
    source: str, split: str | None, subset: str | None, load: str, **options: Any
) -> tuple[InputTable, dict[str, str]]:
    import datasets

    named = {"name": subset} if subset else {}
    try:
        loaded = getattr(datasets, load)(source, **named, **options)
    except Exception as error:  # `datasets` lets the errors of all its readers through
        if subsets := re.search(r"(?:available configs|Available): \[(.*)\]", str(error)):
            raise InputError(
                f"{source} has these subsets: {subsets[1]}. Name one of them with --subset."
            ) from None
        raise InputError(
            f"Cannot load the dataset {source} ({_cause(error)}). {_INSTEAD}"
        ) from error
    splits = loaded if isinstance(loaded, dict) else {"train": loaded}
    if split and split not in splits:
        raise InputError(f"{source}: {unknown('split', split, splits)}")
    chosen = split or next(
        (name for name in ("test", "train") if name in splits), next(iter(splits))
    )
    note = f"Read the split {chosen} of {source}. Choose from {', '.join(splits)} with `split`."
    notes = (note,) if len(splits) > 1 and not split else ()
    features = splits[chosen].features.to_dict()
    records = (labelled(record, features) for record in splits[chosen])
    table = InputTable.from_records(source, enumerate(records, 1), "row", notes)
    return table, {"split": str(chosen)} | ({"subset": subset} if subset else {})


def _cause(error: Exception) -> str:
    return str(error.__cause__ or error).partition("\n")[0][:200] or "no answer in time"
