"""Asking a model: each distinct request once, kept on disk, through a restart of its server."""

import os
import time
from collections import defaultdict
from collections.abc import Iterator
from math import inf
from pathlib import Path

import anyio
from anyio.lowlevel import RunVar
from inspect_ai.model import ChatMessage, GenerateConfig, Model, ModelOutput, cache_path
from inspect_ai.util import LimitExceededError

from whichfacts.core.hashing import digest
from whichfacts.subjects.decoding import Decoding, endpoint
from whichfacts.subjects.journal import Journal, JournalFull
from whichfacts.subjects.private import active_generate_config
from whichfacts.subjects.replies import Reply
from whichfacts.subjects.secrets import redact, redact_transcript
from whichfacts.subjects.turns import Turns

PATIENCE_VARIABLE = "WHICHFACTS_PATIENCE"
DEFAULT_PATIENCE = 600.0
"""Seconds to wait for a server that has answered before; enough for vLLM to load a model."""

FAILURES_TO_HALT = 64


class Halted(RuntimeError):
    """No further request can succeed, or no further reply can be kept."""


class Asker:
    """One model's replies during one run. Get it from `asker_for`."""

    def __init__(self, model: Model, decoding: Decoding, journal: Journal) -> None:
        self.model = model
        self.decoding = decoding
        self.journal = journal
        self._locks: defaultdict[str, anyio.Lock] = defaultdict(anyio.Lock)
        self._turns = Turns(_slots(model))
        self._errors: dict[str, Reply] = {}  # not journalled, so that a rerun tries again
        self._errors_in_a_row = 0
        self._answered = False
        self._halted = ""

    async def ask(self, prompt: str, replicate: int = 1, temperature: float | None = None) -> Reply:
        """The reply to one user message; check its `ok`. Equal requests share one reply.

        Raises:
            Halted: The server is gone or refuses everything, or the disk is full.
        """
        key = self.decoding.key(prompt, replicate, temperature)
        if key not in self.journal.entries:
            config = GenerateConfig(**self.decoding.request_config(replicate, temperature))
            async with self._locks[key]:
                if not (key in self.journal.entries or key in self._errors):
                    async with self._turns.turn(prompt):
                        if not self._halted:
                            await self._send(key, prompt, config)
            self._locks.pop(key, None)
        if key in self.journal.entries:
            return Reply(*self.journal.entries[key])
        if self._halted:
            raise Halted(self._halted)
        return self._errors[key]

    async def _send(self, key: str, prompt: str, config: GenerateConfig) -> None:
        try:
            reply = Reply.of(await self.generate(prompt, config), config.max_tokens)
            self.journal.put(key, [reply.text, reply.stop])
            self._answered, self._errors_in_a_row = True, 0
        except LimitExceededError:
            raise
        except Exception as error:
            message = redact(error_summary(error))
            self._errors[key] = Reply("", error=message)
            self._errors_in_a_row += 1
            if self._errors_in_a_row >= FAILURES_TO_HALT or self._is_fatal(error):
                self._halted = self._halted or message
        finally:
            redact_transcript()

    async def generate(
        self, prompt: str | list[ChatMessage], config: GenerateConfig
    ) -> ModelOutput:
        """One request, which is not journalled, waiting for a server that is restarting."""
        # Inspect retries 429s, 500s and time-outs, but not a local vLLM that is down.
        deadline = None
        while True:
            try:
                return await self.model.generate(prompt, config=config)
            except Exception as error:
                patience = float(os.environ.get(PATIENCE_VARIABLE, DEFAULT_PATIENCE))
                deadline = deadline or time.monotonic() + patience
                worth_waiting = self._answered and not self._halted and _is_unreachable(error)
                if not worth_waiting or time.monotonic() > deadline:
                    raise
            await anyio.sleep(1)

    def _is_fatal(self, error: Exception) -> bool:
        """Whether `error` concerns the set-up rather than this one request."""
        if isinstance(error, JournalFull) or _is_unreachable(error):
            return True
        about_the_request = http_status(error) not in (None, 401, 403, 404)
        return not (self._answered or about_the_request or _is_timeout(error))


_askers: RunVar[dict[tuple[Model, str | bool, str], Asker]] = RunVar("whichfacts askers")


def asker_for(model: Model, cache: str | bool = True) -> Asker:
    """The asker that every sample and task of the running eval shares for `model`.

    Args:
        cache: The path of a study's journal; True for the user's cache; False to keep nothing.
    """
    askers = _askers.get(None) or {}
    _askers.set(askers)
    name = (model, cache, active_generate_config().model_dump_json(exclude_none=True))
    if name not in askers:
        askers[name] = Asker(model, Decoding.of_model(model), _journal(model, cache))
    return askers[name]


def cache_folder() -> Path:
    """Where replies are kept that belong to no study's folder."""
    return cache_path().parent / "whichfacts"


def _slots(model: Model) -> float:
    """How many requests go out unsorted: all, where they are gathered into batches."""
    config = model.config.merge(active_generate_config())
    batched = config.batch or str(model).startswith("hf/")
    return inf if batched else config.max_connections or inf


def _journal(model: Model, cache: str | bool) -> Journal:
    if isinstance(cache, str):
        return Journal(Path(cache))
    if not cache or str(model).startswith("mockllm/"):
        return Journal(None)
    # Outside a study, two servers may well give one name to different models.
    journal = Journal(cache_folder() / f"{digest(str(model), endpoint(model))}.jsonl")
    journal.entries = {key: kept for key, kept in journal.entries.items() if Reply(*kept).ok}
    return journal


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _is_unreachable(error: Exception) -> bool:
    # By name, because each provider's HTTP library has classes of its own.
    names = {"APIConnectionError", "ConnectError", "ClientConnectorError"}
    return any(type(cause).__name__ in names for cause in _causes(error))


def _is_timeout(error: Exception) -> bool:
    return any("Timeout" in type(cause).__name__ for cause in _causes(error))


def http_status(error: Exception) -> int | None:
    """The HTTP status behind `error`, if there is one."""
    codes = (getattr(c, name, None) for c in _causes(error) for name in ("status_code", "code"))
    return next((code for code in codes if isinstance(code, int)), None)


def error_summary(error: Exception) -> str:
    """The provider's own words, without Inspect's wrapping, which quotes the whole request."""
    wrappers = ("RetryError", "ModelGenerateError")
    cause = next((c for c in _causes(error) if type(c).__name__ not in wrappers), error)
    return " ".join(str(cause).split())[:500] or type(cause).__name__
