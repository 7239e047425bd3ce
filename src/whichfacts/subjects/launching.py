"""A vLLM server that we have Inspect start: shown as it loads, and quoted when it fails."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psutil
from inspect_ai.model import Model

from whichfacts.core.printing import tell
from whichfacts.subjects.needs import server_path
from whichfacts.subjects.private import SERVER_LOGGER, SERVER_STREAMS
from whichfacts.subjects.secrets import redact

LAST_LINES = 12


class Launch(logging.Handler):
    """One server's output, which Inspect would only log at a level that nobody sees."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: deque[str] = deque(maxlen=LAST_LINES)
        self._loading = True

    def emit(self, record: logging.LogRecord) -> None:
        """Keep a line of the server's, and show it while the model loads."""
        if record.funcName in SERVER_STREAMS and (line := redact(record.getMessage())):
            self._lines.append(line)
            if self._loading:
                tell(f"vllm: {line}")

    @property
    def last_words(self) -> str:
        """The end of the server's output, for a message."""
        return "\n  ".join(["Its last lines:", *self._lines]) if self._lines else ""

    @contextmanager
    def running(self, start: Callable[[], Model]) -> Iterator[Model]:
        """Start the server once and wait for it, before any request could start another.

        Raises:
            OSError: It exited, or did not answer within the entry's `timeout`.
        """
        logger = logging.getLogger(SERVER_LOGGER)
        logger.setLevel(logging.DEBUG)
        logger.addHandler(self)
        try:
            yield self._started(start)
        finally:
            logger.removeHandler(self)
            logger.setLevel(logging.NOTSET)

    def _started(self, start: Callable[[], Model]) -> Model:
        path, others = os.environ.get("PATH", os.defpath), set(psutil.Process().children())
        os.environ["PATH"] = server_path()
        try:
            return start()
        except RuntimeError as error:
            cause = str(error.__cause__ or error).partition(" Try ")[0]
            if isinstance(error.__cause__, TimeoutError):
                cause += " Raise `timeout` in the args of its registry entry."
            raise OSError(f"vLLM did not start: {cause} {self.last_words}") from None
        except KeyboardInterrupt:  # Inspect leaves a server running that has not answered yet
            for server in set(psutil.Process().children()) - others:
                server.terminate()
            raise
        finally:
            os.environ["PATH"], self._loading = path, False
