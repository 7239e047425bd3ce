"""Writing results: never over a file of the user's, and never half a file."""

import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

import fsspec

from whichfacts.core.errors import InputError

# A crash may have cut a journal anywhere, even in its first line, which starts with a line break.
_JOURNAL = rb'\{"format": \d+, "key": |\A\n?\Z|\A\n\{[^}\n]{0,21}\Z'
_OPENINGS = {
    "trials.csv": rb"\Amodel,problem,condition,replicate,status,truncated,",
    "results.json": rb'\A\{\s*"schema_version": \d+,\s*"signature": \{',
    "report.html": rb'<meta name="generator" content="whichfacts ',
    "explanations.jsonl": rb'\A\{"version": \d+, "id": ".*?", "question": ".*?", "signal": ',
    "pruned.jsonl": rb'\A\{"version": \d+, "id": ".*?", "question": ".*?", "triples": ',
    "replies.jsonl": _JOURNAL,
    "replies.likelihood.jsonl": _JOURNAL,
    "replies.batches.jsonl": _JOURNAL,
    ".lock": rb"\A\Z",
    ".tex": rb"\A% Needs \\usepackage\{booktabs",
    ".svg": rb'<svg [^>]*font-family="Liberation Sans, [^"]*Libertinus Serif"',
    ".pdf": rb"/Creator ?\(Typst ",
}
"""By its name or suffix, what every release has written into a file of that kind."""
_ENOUGH_BYTES = 1 << 20


def is_remote(path: str | Path) -> bool:
    """Whether `path` is a URL such as `s3://bucket/folder`."""
    return "://" in str(path) and not str(path).startswith("file://")


def check_outputs(paths: Iterable[str | Path], inputs: Iterable[str] = ()) -> None:
    """Refuse to go on if writing `paths` would change one of `inputs`, or a file that is not ours.

    Args:
        inputs: A command's arguments. Those that name no local file are passed over.
    """
    read = [*filter(os.path.isfile, map(os.path.expanduser, inputs))]
    for path in paths:
        filesystem, location = fsspec.url_to_fs(str(path))
        filesystem.invalidate_cache()
        if not filesystem.exists(location):
            continue
        if not is_remote(path) and any(map(Path(location).samefile, read)):
            raise InputError(f"The results would overwrite {path}, an input. Choose another --out.")
        name = PurePosixPath(location)
        opening = _OPENINGS.get(name.name) or _OPENINGS[name.suffix]
        if filesystem.isfile(location):
            with filesystem.open(location) as file:
                if re.search(opening, file.read(_ENOUGH_BYTES)):
                    continue
        raise InputError(
            f"The results would overwrite {path}, which whichfacts did not write. Move it, or "
            "choose another --out."
        )


def file_digest(path: str | Path) -> str:
    """Of the content of a local file; empty if that cannot be read."""
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:20]
    except OSError:
        return ""


def read_bytes(path: str) -> bytes:
    """The content of a file of ours, at a local path or a URL."""
    filesystem, location = fsspec.url_to_fs(path)
    return bytes(filesystem.cat_file(location))


def write_atomic(path: str | Path, content: str | bytes) -> None:
    """Replace the file at `path`, a local path or a URL, whole or not at all."""
    data = content.encode(errors="replace") if isinstance(content, str) else content
    filesystem, location = fsspec.url_to_fs(str(path))
    if is_remote(path):
        filesystem.pipe_file(location, data)  # an object store publishes an upload as a whole
        return
    target = Path(location)
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(f"Cannot write {target}: {error.strerror}. It is as it was.") from error
    finally:
        draft.unlink(missing_ok=True)
