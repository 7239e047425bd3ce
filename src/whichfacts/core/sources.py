"""From a path that a user typed to the text of the file, whatever its encoding."""

import codecs
import gzip
import io
import os
import re
import traceback
import zlib
from pathlib import Path

from whichfacts.core.errors import InputError

MAX_BYTES = 2 * 1024**3
"""The most that is read from one file, after decompression."""
MAX_MARKUP_BYTES = 512 * 1024**2
"""The same for workbooks, GraphML and RDF, whose parsers need many times that in memory."""

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CODE_PAGES = ["cp1252", "cp1251", "cp1253", "cp1255", "cp1256", "cp874", "koi8_r"]
_CODE_PAGES += ["cp932", "euc_jp", "gb18030", "big5", "cp949"]


def user_path(text: str | Path) -> Path:
    """`text` as an absolute path; a relative one starts from the shell's folder.

    Inspect builds a task inside the task file's folder, and only `$PWD` remembers where the
    command was typed. A program that starts us elsewhere leaves `$PWD` stale, so outside a task
    it counts for nothing.
    """
    path = Path(os.path.expanduser(text))  # noqa: PTH111 (Path.expanduser raises on "~name")
    if path.is_absolute():
        return path
    here = Path.cwd()
    shell = Path(os.environ.get("PWD", here))
    folders = [shell, here.parent, here] if _is_building_task_in(here) else [here]
    found = (folder / path for folder in folders if os.path.exists(folder / path))  # noqa: PTH110
    return next(found, folders[0] / path).resolve()


def _is_building_task_in(folder: Path) -> bool:
    """Whether Inspect is on the call stack, below a file of `folder`."""
    frames = [frame for frame, _ in traceback.walk_stack(None)]
    in_inspect = any(str(f.f_globals.get("__name__")).startswith("inspect_ai.") for f in frames)
    files = (Path(f.f_code.co_filename) for f in frames if f.f_code.co_filename.endswith(".py"))
    return in_inspect and any(file.resolve().parent == folder for file in files)


def suffix(path: Path) -> str:
    """The extension that tells the format: `.csv` for `Edges.CSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    """The content of a file, unpacked if it is gzipped."""
    try:
        check_size(path, path.stat().st_size, limit)
        data = _read_up_to(path.open("rb"), path, limit)
        if data.startswith(b"\x1f\x8b"):
            data = _read_up_to(gzip.GzipFile(fileobj=io.BytesIO(data)), path, limit)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file. Check the path.") from None
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read: {cause}. Give a readable file.") from None
    if data.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer, not the data. Run `git lfs pull`.")
    return data


def _read_up_to(file: io.BufferedIOBase, path: Path, limit: int) -> bytes:
    """Pipes and compressed files do not say beforehand how much they hold."""
    content = io.BytesIO()
    with file:
        while block := file.read(1 << 22):
            content.write(block)
            check_size(path, content.tell(), limit)
    return content.getvalue()


def check_size(path: Path, size: int, limit: int = MAX_BYTES) -> None:
    """Refuse a file that holds more than `limit` bytes."""
    if size > limit:
        raise InputError(
            f"{path} holds more than the limit of {limit / 1024**2:,.0f} MiB for its format. "
            "Export the part that your questions are about."
        )


def read_text(path: str | Path) -> str:
    """The text of a file, with `\\n` for every line end."""
    location = user_path(path)
    return decode(read_bytes(location), location)[0]


def decode(data: bytes, path: Path) -> tuple[str, tuple[str, ...]]:
    """The text in `data`, and a note if its encoding had to be guessed."""
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), None)
    encoding = encoding or _unmarked_utf16(data[:2000]) or "utf-8"
    notes: tuple[str, ...] = ()
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        if encoding != "utf-8" or not (guess := _code_page(data)):
            line = data.count(b"\n", 0, error.start) + 1
            raise InputError(
                f"{path}, line {line}: the bytes there are not {encoding} text. The file is "
                "binary, damaged, or mixes encodings. Save it as UTF-8."
            ) from None
        text = data.decode(guess)
        notes = (f"{path} is not UTF-8 and was read as {guess}. Check its accented letters.",)
    if (nul := text.find("\0")) >= 0:
        line = text.count("\n", 0, nul) + 1
        raise InputError(f"{path}, line {line}: a NUL byte, so this is not text. Save it as UTF-8.")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n"), notes


def unfenced(text: str) -> str:
    """`text` without the code fence that it had in a chat or a README; lines keep their numbers."""
    if not text[:100].lstrip().startswith("```"):
        return text
    return re.sub(r"\A(\s*)```.*|```\s*\Z", r"\1", text)


def _unmarked_utf16(head: bytes) -> str | None:
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 8 and min(even, odd) < len(head) / 50:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _code_page(data: bytes) -> str | None:
    """The legacy encoding of `data`; None for damaged UTF-8 and for what is not text."""
    sample = b"\n".join(line for line in data.split(b"\n") if not line.isascii())[:200_000]
    as_utf8 = sample.decode(errors="replace")
    broken = as_utf8.count("\ufffd")
    if b"\0" in data or len(re.findall(r"[^\x00-\x7f]", as_utf8)) >= 2 * broken:
        return None
    # Western text has a high byte here and there; other scripts have whole words of them.
    runs = re.findall(rb"[\x80-\xff]+", sample)
    if sum(map(len, runs)) < 1.5 * len(runs) and not re.search(rb"[\x81\x8d\x8f\x90\x9d]", data):
        return "cp1252"
    from charset_normalizer import from_bytes

    best = from_bytes(data, cp_isolation=_CODE_PAGES).best()
    return best.encoding if best else None
