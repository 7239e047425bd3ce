"""Reading the paths that users type, and writing results without harm to their files."""

import gzip
import hashlib
import io
import os
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import dropwhile
from pathlib import Path, PurePosixPath
from typing import Any

from whichfacts.core.errors import InputError

BUDGET_FILE = "budget.json"

SUPERSEDED = "superseded"
"""The subfolder in which a run keeps files that it has replaced. Reports pass over it."""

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
    ".json": rb'\A\{\s*"kind": "whichfacts budget"',
    ".tex": rb"\A% Needs \\usepackage\{booktabs",
    ".svg": rb'<svg [^>]*font-family="Liberation Sans, [^"]*Libertinus Serif"',
    ".pdf": rb"/Creator ?\(Typst ",
}
"""By its name or suffix, what every release has written into a file of that kind."""
_ENOUGH_BYTES = 1 << 20

MAX_BYTES = 2 * 1024**3
"""The most that is read from one file, after decompression."""
MAX_MARKUP_BYTES = 512 * 1024**2
"""The same for workbooks, GraphML and RDF, whose parsers need many times that in memory."""

# With more to choose from, short Western files are taken for other languages.
_ENCODINGS = """
    ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be
    cp1252 cp1251 cp1253 cp1255 cp1256 cp874 koi8-r cp932 euc_jis_2004 gb18030 big5hkscs cp949
"""

_FORMULA = re.compile(r"[\t\r\n']|[\s\x00-\x1f\ufeff]*[=+\-@\uff1d\uff0b\uff0d\uff20]")


def user_path(text: str | Path) -> Path:
    """`text` as an absolute path; a relative one starts from the shell's folder.

    While Inspect builds a task or solver, it works in that file's folder, which it also appends
    to `sys.path`. Only `$PWD` then remembers where the command was typed. A program that starts
    us elsewhere leaves `$PWD` stale, so at other times it counts for nothing.
    """
    path = Path(os.path.expanduser(text))  # noqa: PTH111 (Path.expanduser raises on "~name")
    if path.is_absolute():
        return path
    here = Path.cwd()
    origins = [Path(os.environ.get("PWD", here)), here.parent]
    # A script's own folder and PYTHONPATH stand before the standard library.
    appended = filter(None, dropwhile(str(Path(os.__file__).parent).__ne__, sys.path))
    places = {os.path.join(origin, entry) for entry in appended for origin in origins}  # noqa: PTH118
    moved = any(os.path.isdir(place) and here.samefile(place) for place in places)  # noqa: PTH112
    folders = [*origins, here] if moved else [here]
    found = (folder / path for folder in folders if os.path.exists(folder / path))  # noqa: PTH110
    return next(found, folders[0] / path).resolve()


def is_remote(path: str | Path) -> bool:
    """Whether `path` is a URL such as `s3://bucket/folder`."""
    return "://" in str(path) and not str(path).startswith("file://")


def safe_name(name: str) -> str:
    """`name` as one part of a path: `vllm-mistral` for `vllm/mistral`."""
    return re.sub(r"[^\w.-]+", "-", name)


def suffix(path: Path) -> str:
    """The extension that tells the format: `.csv` for `Edges.CSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_text(path: str | Path) -> str:
    """The text of the file at a path that a user typed."""
    return Source(user_path(path)).text


@dataclass
class Source:
    """A user's file, which is read when its bytes or its text are first asked for.

    Attributes:
        encoding: As the user named it. Otherwise chardet tells it.
        limit: The most bytes that it may hold.
        notes: What a user should be told about the reading so far.
    """

    path: Path
    encoding: str | None = None
    limit: int = MAX_BYTES
    notes: list[str] = field(default_factory=list)

    @cached_property
    def data(self) -> bytes:
        """The content, unpacked if it is gzipped."""
        path = self.path
        try:
            check_size(path, path.stat().st_size, self.limit)
            data = self._read(path.open("rb"))
            if data.startswith(b"\x1f\x8b"):
                # Measured first, so that a file past the limit is refused in little memory.
                unpacked = gzip.GzipFile(fileobj=io.BytesIO(data))
                check_size(path, unpacked.seek(self.limit + 1), self.limit)
                unpacked.rewind()
                data = self._read(unpacked)
        except MemoryError:
            raise too_large_for_memory(path) from None
        except FileNotFoundError:
            raise InputError(f"{path}: no such file. Check the path.") from None
        except (OSError, EOFError, zlib.error) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"{path} cannot be read: {cause}. Give a readable file.") from None
        if data.startswith(b"version https://git-lfs"):
            raise InputError(f"{path} is a Git LFS pointer, not the data. Run `git lfs pull`.")
        return data

    @cached_property
    def text(self) -> str:
        """The content as text, with `\\n` for every line end."""
        with self.parsed_as("text", "Save it as UTF-8, or name its encoding with --encoding."):
            encoding = self.encoding or _encoding_of(self.data)
            try:
                text = self.data.decode(encoding)
            except UnicodeDecodeError as error:
                line = self.data.count(b"\n", 0, error.start) + 1
                raise ValueError(f"line {line}: the bytes there are not {encoding}") from None
            text = text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
            if "\0" in text:
                line = text.count("\n", 0, text.index("\0")) + 1
                raise ValueError(f"line {line}: a NUL byte")
        guessed = not self.encoding and not encoding.startswith(("utf", "ascii"))
        if guessed and (sample := re.search(r"[^\x00-\x7f].{0,30}", text)):
            self.notes.append(
                f"{self.path} is not UTF-8 and was read as {encoding}, as in {sample[0]!r}. "
                "If that is garbled, name the right encoding with --encoding."
            )
        return text

    @contextmanager
    def parsed_as(self, what: str, remedy: str = "Export it again.") -> Iterator[None]:
        """Blames the file for whatever a parser raises, since few have one type of error."""
        try:
            yield
        except InputError:
            raise
        except MemoryError:
            raise too_large_for_memory(self.path) from None
        except RecursionError:
            raise InputError(f"{self.path} is nested too deeply to be read. Flatten it.") from None
        except Exception as error:
            cause = " ".join(str(error).split())[:200]
            raise InputError(f"{self.path} is not {what} ({cause}). {remedy}") from None

    def _read(self, file: io.BufferedIOBase) -> bytes:
        """A block at a time, since a pipe does not say beforehand how much it holds."""
        content = io.BytesIO()
        with file:
            while content.write(file.read(1 << 22)):
                check_size(self.path, content.tell(), self.limit)
        return content.getvalue()


def _encoding_of(data: bytes) -> str:
    import chardet

    found = chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS.split(), compat_names=False
    )
    return found["encoding"] or "utf-8"  # it names none for text that starts as an MP3 does: "ID3"


def check_size(path: Path, size: int, limit: int = MAX_BYTES) -> None:
    """Refuse a file that holds more than `limit` bytes."""
    if size > limit:
        raise InputError(
            f"{path} holds more than the limit of {limit / 1024**2:,.0f} MiB for its format. "
            "Export the part that your questions are about."
        )


def too_large_for_memory(what: object) -> InputError:
    """The refusal of an input that is within the limits, and still does not fit."""
    return InputError(
        f"{what} holds more than fits in the memory that this process may use. Export the part "
        "that your questions are about."
    )


def unfenced(text: str) -> str:
    """`text` without the code fence that it had in a chat or a README; lines keep their numbers."""
    if not text[:100].lstrip().startswith("```"):
        return text
    return re.sub(r"\A(\s*)```.*|```\s*\Z", r"\1", text)


def _opened(path: str) -> tuple[Any, str]:
    import fsspec  # a service that only prunes is spared its import

    return fsspec.url_to_fs(path)  # type: ignore[no-any-return]


def read_bytes(path: str) -> bytes:
    """The content of a file of ours, at a local path or a URL."""
    filesystem, location = _opened(path)
    return bytes(filesystem.cat_file(location))


def file_digest(path: str | Path) -> str:
    """Of the content of a local file; empty if that cannot be read."""
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:20]
    except OSError:
        return ""


def write_atomic(path: str | Path, content: str | bytes) -> None:
    """Replace the file at `path`, a local path or a URL, whole or not at all."""
    data = content.encode(errors="replace") if isinstance(content, str) else content
    filesystem, location = _opened(str(path))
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


def check_outputs(paths: Iterable[str | Path], inputs: Iterable[str] = ()) -> None:
    """Refuse to go on if writing `paths` would change one of `inputs`, or a file that is not ours.

    Args:
        inputs: A command's arguments. Those that name no local file are passed over.
    """
    read = [*filter(os.path.isfile, map(os.path.expanduser, inputs))]
    for path in paths:
        filesystem, location = _opened(str(path))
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


def inert(text: str) -> str:
    """`text`, behind an apostrophe if it would run as a formula or already starts with one."""
    return f"'{text}" if _FORMULA.match(text) else text
