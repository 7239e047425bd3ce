"""From a path that a user typed to the text of the file, whatever its encoding."""

import gzip
import io
import os
import re
import sys
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import dropwhile
from pathlib import Path

from whichfacts.core.errors import InputError

MAX_BYTES = 2 * 1024**3
"""The most that is read from one file, after decompression."""
MAX_MARKUP_BYTES = 512 * 1024**2
"""The same for workbooks, GraphML and RDF, whose parsers need many times that in memory."""

# With more to choose from, short Western files are taken for other languages.
_ENCODINGS = """
    ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be
    cp1252 cp1251 cp1253 cp1255 cp1256 cp874 koi8-r cp932 euc_jis_2004 gb18030 big5hkscs cp949
"""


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


def suffix(path: Path) -> str:
    """The extension that tells the format: `.csv` for `Edges.CSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


@dataclass
class Source:
    """A user's file, which is read when its bytes or its text are first asked for.

    Attributes:
        encoding: As the user named it; otherwise chardet tells it.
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
            data = _joined(_blocks(path.open("rb"), path, self.limit))
            if data.startswith(b"\x1f\x8b"):
                # Measured first, so that a file past the limit is refused in little memory.
                deque(_unpacked(data, path, self.limit), maxlen=0)
                data = _joined(_unpacked(data, path, self.limit))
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
        try:
            return self._decoded()
        except MemoryError:
            raise too_large_for_memory(self.path) from None

    def _decoded(self) -> str:
        encoding = self.encoding or _encoding_of(self.data)
        try:
            text = self.data.decode(encoding)
        except UnicodeDecodeError as error:
            line = self.data.count(b"\n", 0, error.start) + 1
            raise self._not_text(line, f"the bytes there are not {encoding} text") from None
        if (nul := text.find("\0")) >= 0:
            raise self._not_text(text.count("\n", 0, nul) + 1, "a NUL byte, which no text has")
        guessed = not self.encoding and not encoding.startswith(("utf", "ascii"))
        if guessed and (sample := re.search(r"[^\x00-\x7f][^\r\n]{0,30}", text)):
            self.notes.append(
                f"{self.path} is not UTF-8 and was read as {encoding}, as in {sample[0]!r}. "
                "If that is garbled, name the right encoding with --encoding."
            )
        return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")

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

    def _not_text(self, line: int, cause: str) -> InputError:
        return InputError(
            f"{self.path}, line {line}: {cause}. The file is binary, damaged, or in another "
            "encoding. Save it as UTF-8, or name its encoding with --encoding."
        )


def _encoding_of(data: bytes) -> str:
    import chardet

    found = chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS.split(), compat_names=False
    )
    return found["encoding"] or "utf-8"


def _blocks(file: io.BufferedIOBase, path: Path, limit: int) -> Iterator[bytes]:
    """Pipes and compressed files do not say beforehand how much they hold."""
    size = 0
    with file:
        while block := file.read(1 << 22):
            size += len(block)
            check_size(path, size, limit)
            yield block


def _unpacked(packed: bytes, path: Path, limit: int) -> Iterator[bytes]:
    return _blocks(gzip.GzipFile(fileobj=io.BytesIO(packed)), path, limit)


def _joined(blocks: Iterator[bytes]) -> bytes:
    """`bytes.join` would hold the content twice."""
    content = io.BytesIO()
    content.writelines(blocks)
    return content.getvalue()


def too_large_for_memory(what: object) -> InputError:
    """The refusal of an input that is within the limits, and still does not fit."""
    return InputError(
        f"{what} holds more than fits in the memory that this process may use. Export the part "
        "that your questions are about."
    )


def check_size(path: Path, size: int, limit: int = MAX_BYTES) -> None:
    """Refuse a file that holds more than `limit` bytes."""
    if size > limit:
        raise InputError(
            f"{path} holds more than the limit of {limit / 1024**2:,.0f} MiB for its format. "
            "Export the part that your questions are about."
        )


def read_text(path: str | Path) -> str:
    """The text of the file at a path that a user typed."""
    return Source(user_path(path)).text


def unfenced(text: str) -> str:
    """`text` without the code fence that it had in a chat or a README; lines keep their numbers."""
    if not text[:100].lstrip().startswith("```"):
        return text
    return re.sub(r"\A(\s*)```.*|```\s*\Z", r"\1", text)
