"""A server that Inspect starts for us: private, never outliving the run, and quoted."""

import logging
import os
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from secrets import token_hex
from typing import Any

from inspect_ai.model import Model

from whichfacts.core.errors import tell
from whichfacts.core.hashing import digest
from whichfacts.models import watchdog
from whichfacts.models.inspect_internals import (
    PUBLIC_KEY,
    SERVER_LOGGER,
    SERVER_STREAMS,
    VLLMServer,
    local_server,
    vllm_servers,
)
from whichfacts.models.registry import LOOPBACK, server_path
from whichfacts.models.secrets import hide, redact

LAST_LINES = 12

_watchdogs: dict[int, subprocess.Popen[bytes]] = {}
"""By the id of the server's process. Each holds the pipe whose closing ends that server."""
_one_launch = threading.Lock()


def secure(model: Model, variant: object = None) -> None:
    """Before a vLLM model's first request, give it the right server and keep that one private.

    Inspect keeps one server for a model's name, whatever its address. It starts one on every
    interface, with a key that everyone knows. Only this model object is changed.

    Args:
        variant: The arguments that tell its server from another that is started for that name.
    """
    api: Any = model.api
    if not hasattr(api, "_resolve_server") or "_start_server" in vars(api):
        return
    address = api._init_base_url or os.environ.get("VLLM_BASE_URL")
    if address or variant:
        own = vllm_servers.setdefault(digest(api.base_model, address or variant), VLLMServer())
        own.enable_lora, own.max_lora_rank = api._server.enable_lora, api._server.max_lora_rank
        api._server, api._resolved_epoch = own, -1
    api._start_server = partial(_start_privately, api, api._start_server)


def _start_privately(api: Any, start: Callable[..., Any], *args: Any) -> Any:
    api.server_args.setdefault("host", LOOPBACK)
    if api.api_key == PUBLIC_KEY and "VLLM_API_KEY" not in os.environ:
        api.api_key = api._server.api_key = token_hex(24)
    hide(api.api_key)
    with watched():
        return start(*args)


def sglang_key() -> str:
    """The key for an SGLang server that is about to start: the user's, or a random one."""
    key = os.environ.get("SGLANG_API_KEY") or token_hex(24)
    hide(key)
    return key


@contextmanager
def watched() -> Iterator[None]:
    """A server that Inspect starts within the block ends with this process, however that ends."""
    with _one_launch:
        execute = local_server.execute_shell_command
        local_server.execute_shell_command = partial(_execute_watched, execute)
        try:
            yield
        finally:
            local_server.execute_shell_command = execute


def _execute_watched(
    execute: Callable[..., subprocess.Popen[str]],
    command: list[str],
    env: dict[str, str] | None = None,
) -> subprocess.Popen[str]:
    env = {**(env or {}), "PATH": server_path()}
    if command[0] == "vllm":  # every user can read a command line, but not an environment
        flag = command.index("--api-key")
        env["VLLM_API_KEY"] = command[flag + 1]
        command = command[:flag] + command[flag + 2 :]
    server = execute(command, env)
    _watchdogs[server.pid] = subprocess.Popen(
        [sys.executable, "-P", watchdog.__file__, str(server.pid)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # out of reach of the Ctrl-C that ends the run
    )
    return server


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
    def running(self, model: Model) -> Iterator[None]:
        """Start the server of a `secure` model and wait for it. It has ended after the block.

        Raises:
            OSError: It exited, or did not answer within the entry's `timeout`.
        """
        logger, others = logging.getLogger(SERVER_LOGGER), set(_watchdogs)
        logger.setLevel(logging.DEBUG)
        logger.addHandler(self)
        try:
            self._start(model.api)
            yield
        finally:
            for server in _watchdogs.keys() - others:
                _watchdogs.pop(server).communicate()
            logger.removeHandler(self)
            logger.setLevel(logging.NOTSET)

    def _start(self, api: Any) -> None:
        try:
            api._resolve_server()
        except RuntimeError as error:
            cause = str(error.__cause__ or error).partition(" Try ")[0]
            if isinstance(error.__cause__, TimeoutError):
                cause += " Raise `timeout` in the args of its registry entry."
            raise OSError(f"vLLM did not start: {cause} {self.last_words}") from None
        finally:
            self._loading = False
