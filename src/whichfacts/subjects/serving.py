"""A registry entry as a running model: checked before anything loads, and always released."""

import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import anyio
import rich
from inspect_ai.log import EvalLog
from inspect_ai.model import GenerateConfig, Model, get_model
from rich.text import Text

from whichfacts.core.errors import InputError
from whichfacts.subjects.needs import blockers
from whichfacts.subjects.private import PrerequisiteError
from whichfacts.subjects.registry import ModelSpec
from whichfacts.subjects.secrets import redact

CONNECTIONS = 64  # more than a small server's slots, so that none waits while we read a reply
RETRIES = 6  # about three minutes of Inspect's back-off

EVAL_OPTIONS: dict[str, Any] = {
    "log_format": "eval",
    "log_realtime": False,  # the journal already holds each reply as it arrives
    "display": "log",  # "none" still lays out a table of every task each second
    "score_display": False,
    "log_level": "critical",
}


class Stopped(OSError):
    """A model's tasks could not finish. What they obtained is kept."""

    def __init__(self, spec: ModelSpec, logs: Sequence[EvalLog], folder: str) -> None:
        message = next((log.error.message for log in logs if log.error), "a task did not finish")
        cause = redact(message.removeprefix("Halted('").removesuffix("')").rstrip("."))
        super().__init__(
            f"Model {spec.name!r} stopped: {cause}. Every reply so far is kept in {folder}, "
            "and the same command resumes."
        )


def check_model(spec: ModelSpec) -> None:
    """Fail now for a model that could not run later. No weights are loaded."""
    if missing := blockers(spec):
        raise InputError(f"Model {spec.name!r} needs {missing[0]}.")
    if spec.provider != "hf":
        _open(spec)


@contextmanager
def serving(spec: ModelSpec) -> Iterator[Model]:
    """The Inspect model of `spec`. A server that it starts is stopped on the way out."""
    model = _open(spec)
    if spec.provider == "hf":
        from whichfacts.subjects.cpu import tune  # imports torch

        tune(vars(model.api)["model"])
    try:
        with _terminate_as_interrupt(), _inspect_silenced():
            yield model
    finally:
        # Most providers have only the async form. A connection that outlived the eval's event
        # loop can no longer be shut down in good order, and goes with its client.
        with suppress(RuntimeError):
            anyio.run(model.api.aclose)


def _open(spec: ModelSpec) -> Model:
    defaults: dict[str, Any] = {"max_retries": RETRIES, "seed": 0}
    if not spec.config.get("batch"):
        defaults["max_connections"] = CONNECTIONS
    config = GenerateConfig(**defaults | dict(spec.config))
    try:
        return get_model(
            spec.model, config=config, base_url=spec.base_url, memoize=False, **spec.model_args
        )
    except (PrerequisiteError, ValueError, OSError) as error:
        message = Text.from_markup(str(error.message)).plain if hasattr(error, "message") else error
        cause = redact(" ".join(str(message).removeprefix("ERROR:").split()))
        raise InputError(
            f"Model {spec.name!r} cannot be used: {cause} `whichfacts models` lists the names."
        ) from None


@contextmanager
def _inspect_silenced() -> Iterator[None]:
    """Inspect prints to Rich's shared console. We report progress and failures ourselves."""
    console = rich.get_console()
    previous, console.quiet = console.quiet, True
    try:
        yield
    finally:
        rich.get_console().quiet = previous


@contextmanager
def _terminate_as_interrupt() -> Iterator[None]:
    """Treat SIGTERM, which a scheduler sends, as Ctrl-C, so that a started server is stopped."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
