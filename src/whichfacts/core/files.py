"""Writing results so that a crash or a full disk never leaves half a file."""

import os
from pathlib import Path

import fsspec


def is_remote(path: str | Path) -> bool:
    """Whether `path` is a URL such as `s3://bucket/folder`."""
    return "://" in str(path) and not str(path).startswith("file://")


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
