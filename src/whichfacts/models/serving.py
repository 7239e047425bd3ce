"""A registry entry as a running model: checked before anything loads, and always released.

A server that Inspect starts for it is private, never outlives the run, and is quoted if it fails.
"""

import asyncio
import logging
import os
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from secrets import token_hex
from types import FrameType
from typing import Any

import rich
from inspect_ai import Task, TaskSource, eval
from inspect_ai.log import EvalLog
from inspect_ai.model import GenerateConfig, Model, get_model
from rich.text import Text

from whichfacts.core.errors import InputError, tell
from whichfacts.core.hashing import digest
from whichfacts.models import spending, watchdog
from whichfacts.models.inspect_internals import (
    PUBLIC_KEY,
    SERVER_LOGGER,
    SERVER_STREAMS,
    PrerequisiteError,
    VLLMServer,
    batch_log,
    local_server,
    run_coroutine,
    running_in_notebook,
    vllm_servers,
)
from whichfacts.models.registry import LOOPBACK, ModelSpec, blockers, resolve, server_path
from whichfacts.models.requests import NO_TEMPERATURE, Decoding
from whichfacts.models.secrets import (
    hide,
    mask_header_arguments,
    redact,
    send_privately,
    without_secrets,
)

CONNECTIONS = 64  # more than a small server's slots, so that none waits while we read a reply
RETRIES = 6  # about three minutes of Inspect's back-off

EVAL_OPTIONS: dict[str, Any] = {
    "log_format": "eval",
    "log_realtime": False,  # the journal already holds each reply as it arrives
    "log_model_api": False,  # a second copy of each prompt and reply; a failed call keeps its own
    "display": "log",  # "none" still lays out a table of every task each second
    "score_display": False,
    "log_level": "critical",
}


LAST_LINES = 12

_watchdogs: dict[int, subprocess.Popen[bytes]] = {}
"""By the id of the server's process. Each holds the pipe whose closing ends that server."""
_one_launch = threading.Lock()


class Stopped(OSError):
    """A model's tasks could not finish, or gave nothing to score. What they obtained is kept."""

    def __init__(self, spec: ModelSpec, cause: str, folder: str, more: str = "") -> None:
        super().__init__(
            f"Model {spec.name!r} stopped: {redact(cause).rstrip('.')}. Every reply so far is kept "
            f"in {folder}, and the same command resumes. {more}".strip()
        )


class Spent(Stopped):
    """The limit of `--max-cost` was reached."""


class Launch(logging.Handler):
    """One server's output, which Inspect would only log at a level that nobody sees."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: deque[str] = deque(maxlen=LAST_LINES)
        self._loading = True

    def emit(self, record: logging.LogRecord) -> None:
        """Keep a line of the server's, and show it while the model loads."""
        line = redact(record.getMessage())
        if line and record.funcName in SERVER_STREAMS:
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


def check_model(spec: ModelSpec) -> None:
    """Fail now for a model that could not run later. No weights are loaded."""
    missing = blockers(spec)
    if missing:
        raise InputError(f"Model {spec.name!r} needs {missing[0]}.")
    if spec.provider != "hf" and not spec.starts_sglang:
        _open(spec)
    spec.warn()
    if not Decoding.of_spec(spec).takes_temperature:
        tell(f"note: {spec.name} {NO_TEMPERATURE}")


def run_tasks(
    tasks: list[Task] | TaskSource, spec: ModelSpec, folder: str, **options: Any
) -> list[EvalLog]:
    """Run `tasks` on the model of `spec` with their logs in `folder`, then release the model.

    Raises:
        Stopped: The server is gone or refuses everything, the disk is full, or the money `Spent`.
    """
    if _is_in_foreign_loop():
        again = partial(run_tasks, tasks, spec, folder, **options)
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(copy_context().run, again).result()
    launch = Launch()
    with serving(spec, launch) as model:
        options |= {"max_samples": model.config.max_connections, **EVAL_OPTIONS}
        logs = eval(tasks, model, log_dir=folder, **options)
        died = spec.starts_server and not getattr(model.api, "server_is_running", True)
    cause = next((log.error.message for log in logs if log.error), "")
    if cause:
        allowance = spending.in_force.get()
        if allowance and allowance.exhausted:
            raise Spent(spec, allowance.notice, folder)
        if died:
            raise Stopped(spec, "the vLLM server that it started died", folder, launch.last_words)
        raise Stopped(spec, cause, folder)
    unstarted = isinstance(tasks, list) and len(logs) < len(tasks)
    if unstarted or any(log.status == "cancelled" for log in logs):
        raise KeyboardInterrupt
    return logs


def _is_in_foreign_loop() -> bool:
    """Whether an event loop runs here that Inspect cannot share, as it does a notebook's."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return not running_in_notebook()


@contextmanager
def serving(spec: ModelSpec, launch: Launch | None = None) -> Iterator[Model]:
    """The Inspect model of `spec`. A server that it starts is stopped on the way out."""
    with ExitStack() as stack:
        stack.enter_context(_terminate_as_interrupt())
        model = _open(spec)
        stack.callback(_close, model)
        if spec.starts_server:
            stack.enter_context((launch or Launch()).running(model))
        stack.enter_context(_inspect_silenced())
        yield model


def _close(model: Model) -> None:
    # Most providers have only the async form. A connection that outlived the eval's event loop can
    # no longer be shut down in good order, and goes with its client.
    with suppress(RuntimeError):
        run_coroutine(model.api.aclose())
    with suppress(RuntimeError):
        model.api.close()  # forgets a server, even if its client could not be closed


def _open(spec: ModelSpec) -> Model:
    without_secrets([spec.base_url, spec.args, spec.config])
    decoding = Decoding.of_spec(spec)
    config: dict[str, Any] = {"max_retries": RETRIES, **spec.config}
    if "seed" not in decoding.withdrawn:
        config.setdefault("seed", 0)
    if not spec.batched:
        config = {"max_connections": CONNECTIONS, **config, "batch": None}
    if spec.provider == "anthropic":  # a write costs extra, and no prompt is sent twice to read it
        config.setdefault("cache_prompt", False)
    headers = config.pop("extra_headers", None)
    args = spec.model_args
    if spec.provider == "vllm":
        args["lazy_init"] = True  # until it is secure
    if spec.starts_sglang:
        args["api_key"] = sglang_key()
    try:
        with watched() if spec.starts_sglang else nullcontext():
            model = get_model(
                spec.model,
                config=GenerateConfig(**config),
                base_url=spec.base_url,
                memoize=False,
                **args,
            )
    except (PrerequisiteError, ValueError, OSError) as error:
        message = Text.from_markup(str(error.message)).plain if hasattr(error, "message") else error
        cause = redact(" ".join(str(message).removeprefix("ERROR:").split()))
        raise InputError(
            f"Model {spec.name!r} cannot be used: {cause} `whichfacts models` lists the names."
        ) from None
    secure(model, decoding.args)
    mask_header_arguments(model)
    send_privately(model, headers or {})
    if spec.provider == "hf":
        from whichfacts.models.batching import tune  # imports torch

        tune(vars(model.api)["model"])
    return model


class EntryProvider:
    """The provider behind `--model whichfacts/NAME`: that entry's own, with the entry's settings.

    The eval's flags override them. Our tasks ask `model` itself, as a study does.
    """

    def __init__(
        self, model_name: str, base_url: str | None, config: GenerateConfig, **args: Any
    ) -> None:
        spec = resolve(model_name).configured(**config.model_dump(exclude_none=True))
        args = {name: value for name, value in args.items() if value is not None}
        spec = replace(spec, base_url=base_url or spec.base_url, args={**spec.args, **args})
        check_model(spec)
        self.model, self.model_name = _open(spec), model_name
        self._config = GenerateConfig(**{**spec.config, "extra_headers": None})

    def __getattr__(self, name: str) -> Any:
        return getattr(self.model.api, name)

    async def generate(
        self, input: Any, tools: Any, tool_choice: Any, config: GenerateConfig
    ) -> Any:
        return await self.model.api.generate(input, tools, tool_choice, self._config.merge(config))

    def max_tokens_for_config(self, config: GenerateConfig) -> int | None:
        """Inspect fills this in before `generate` could."""
        return self._config.max_tokens or self.model.api.max_tokens_for_config(config)

    def max_connections(self) -> int:
        return self.model.config.max_connections or self.model.api.max_connections()


def behind(model: Model) -> Model:
    """The model that answers for `model`: itself, unless it is the name of a registry entry."""
    api: object = model.api
    return api.model if isinstance(api, EntryProvider) else model


class _Warnings(logging.Handler):
    """Passes on what a provider warns of, such as a parameter that it leaves out, once each."""

    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno == logging.WARNING and record.getMessage() not in self._said:
            self._said.add(record.getMessage())
            tell(f"warning: {redact(record.getMessage())}")


_WARNINGS = _Warnings()


@contextmanager
def _inspect_silenced() -> Iterator[None]:
    """Inspect prints to Rich's shared console. We report progress and failures ourselves."""
    console, logger = rich.get_console(), logging.getLogger("inspect_ai.model")
    previous, console.quiet = console.quiet, True
    logger.addHandler(_WARNINGS)
    batch_log.set_batch_status_callback(lambda status: None)  # a line every 15 seconds, for hours
    batch_log.set_batch_log_callback(lambda event: tell(redact(event)))
    try:
        yield
    finally:
        batch_log.set_batch_status_callback(None)
        batch_log.set_batch_log_callback(None)
        logger.removeHandler(_WARNINGS)
        rich.get_console().quiet = previous


@contextmanager
def _terminate_as_interrupt() -> Iterator[None]:
    """Treat SIGTERM, which a scheduler sends, as Ctrl-C, so that a started server is stopped."""

    def interrupt(number: int, frame: FrameType | None) -> None:
        handler = signal.getsignal(signal.SIGINT)  # a script's background job has it ignored
        (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, frame)

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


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
