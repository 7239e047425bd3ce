"""Asking a model: each distinct request once, kept on disk, whatever solver sends it."""

import logging
import os
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf
from pathlib import Path
from typing import Any, Self

import anyio
from anyio.lowlevel import RunVar
from inspect_ai.model import (
    ChatMessage,
    ChatMessageUser,
    GenerateConfig,
    Model,
    ModelOutput,
    cache_path,
    model_roles,
)
from inspect_ai.solver import TaskState
from inspect_ai.tool import ToolChoice
from inspect_ai.util import LimitExceededError, Store
from pydantic import BaseModel

from whichfacts.core.hashing import digest
from whichfacts.core.prompts import Request
from whichfacts.models import spending
from whichfacts.models.inspect_internals import active_generate_config, sample_state
from whichfacts.models.journal import RECORD, Journal, tally
from whichfacts.models.pending import Pending
from whichfacts.models.registry import BATCH_RATES, headers_for
from whichfacts.models.requests import (
    DEFAULT_MAX_TOKENS,
    NO_TEMPERATURE,
    RATE_LIMITED,
    Call,
    Decoding,
    Halted,
    Reply,
    RequestFailed,
    described,
    endpoint,
    error_summary,
    http_status,
    is_fatal,
    is_transient,
    is_unreachable,
)
from whichfacts.models.secrets import (
    REFUSALS,
    redact,
    redact_trace,
    redact_transcript,
    send_privately,
    without_secrets,
)
from whichfacts.models.serving import behind, secure
from whichfacts.models.windows import LocalWindow, ServedWindow, input_tokens

logger = logging.getLogger(__name__)

PATIENCE_VARIABLE = "WHICHFACTS_PATIENCE"
DEFAULT_PATIENCE = 600.0
"""Seconds to wait for a server that has answered before; enough for vLLM to load a model."""

FIRST_WAIT = 3.0  # seconds before a first retry, as Inspect waits
FAILURES_TO_HALT = 64
PROBES = 8
"""The requests that go out before any has been answered usably. If none is, no more are sent."""

_NO_STOP_REASON = ("hf", "nnterp", "transformer_lens")
_FEWEST_TOKENS = 16  # that every provider accepts as a limit
_UNFINISHED = "the server ended the reply for a reason other than its end or the token limit"


class Client:
    """One model's replies during one run. Get it from `client_for`.

    Attributes:
        named: The eval's model, which solvers call. It is `model`, or a registry entry's alias.
    """

    def __init__(self, named: Model, journal: Journal, max_tokens: int) -> None:
        model = behind(named)
        self.named, self.model, self.journal = named, model, journal
        self.decoding = Decoding.of_model(model, max_tokens).within(journal)
        journal.entries = self.decoding.usable(journal)
        if self.decoding.identity not in journal.servers:
            journal.put_server(self.decoding.identity, self.decoding.server)
        self._provider = str(model).partition("/")[0]
        config = model.config.merge(active_generate_config())
        submits = bool(config.batch) and self._provider in BATCH_RATES
        self._pending = Pending(journal.path) if submits else None
        self._batched = submits or self._provider == "hf"
        self._retries = config.max_retries or 0
        # Requests wait here, not in Inspect, so that those not yet sent stay unsent after a halt.
        self._slots = anyio.CapacityLimiter(inf if self._batched else config.max_connections or inf)
        self._locks: defaultdict[str, anyio.Lock] = defaultdict(anyio.Lock)
        self._errors: dict[str, Reply] = {}  # not journalled, so that a rerun tries again
        self._sent = self._answered = self._errors_in_a_row = self._unusable = 0
        self.expects_overflow = False  # if so, a prompt that is too long is no cause to halt
        self._probed = anyio.Event()
        self._halted = ""
        self._served_window = ServedWindow()
        self._local_window = LocalWindow(model.api) if self._provider == "hf" else None
        if self._provider == "hf":
            vars(model.api)["model"].generation_config.repetition_penalty = 1.0
        if not self.decoding.takes_temperature:
            logger.warning(f"{model} {NO_TEMPERATURE}.")
        for role in (model, *model_roles().values()):
            for used in role if isinstance(role, list) else [role]:
                secure(behind(used))
        without_secrets([model.explicit_base_url, model.model_args, config.model_dump()])
        send_privately(model, headers_for(str(model), model.explicit_base_url))
        _withhold(model, self.decoding.withdrawn)
        redact_trace()

    def trust(self) -> None:
        """Know that the model gives usable replies, so that a run of failures is not a verdict."""
        self._probed.set()

    def key(self, call: Call) -> str:
        """Where the journal keeps the reply to `call`."""
        return self.decoding.key(call.content, call.draw, call.temperature)

    async def ask(self, prompt: str, replicate: int = 1, temperature: float | None = None) -> Reply:
        """The reply to one user message, as `reply_to` gives it."""
        return await self.reply_to(Call([ChatMessageUser(content=prompt)], replicate, temperature))

    async def reply_to(self, call: Call) -> Reply:
        """The reply to `call`; check its `ok`. Equal calls share one reply.

        Raises:
            Halted: The server is gone, refuses everything or answers nothing, or the disk is full.
        """
        key = self.key(call)
        if key not in self.journal.entries:
            config = self.decoding.request_config(call.draw, call.temperature, **call.config)
            async with self._locks[key]:
                if not (key in self.journal.entries or key in self._errors):
                    await self._send_unless_halted(key, call, GenerateConfig(**config))
            self._locks.pop(key, None)
        if key in self.journal.entries:
            tally().used.add(key)
            reply = Reply.from_entry(self.journal.entries[key])
            if reply.ok:
                self.trust()
            return reply
        if self._halted:
            raise Halted(self._halted)
        return self._errors[key]

    async def _send_unless_halted(self, key: str, call: Call, config: GenerateConfig) -> None:
        self._sent += 1
        if self._sent > PROBES and not self._batched:
            await self._probed.wait()
        reply = Reply("", error="the request was cancelled")
        try:
            async with self._slots:
                if not self._halted:
                    tally().sent.add(key)
                    reply = await self._send(key, call, config)
        finally:
            self._weigh(reply)

    async def _send(self, key: str, call: Call, config: GenerateConfig) -> Reply:
        try:
            with self._pending.asking(key) if self._pending else nullcontext():
                reply = await self._obtain(call, config)
                if not reply.error:
                    self.journal.put(key, reply.entry)
        except LimitExceededError:
            raise
        except Exception as error:
            reply = Reply("", error=error_summary(error))
            if is_fatal(error, answered_before=self._answered > 0):
                self._halt(reply.error)
        finally:
            redact_transcript()
        if reply.error:
            self._errors[key] = reply
        return reply

    async def _obtain(self, call: Call, config: GenerateConfig) -> Reply:
        """The reply, or an overflow if the model did not read the whole prompt."""
        overflow = Reply("", "model_length")
        tools: dict[str, Any] = {"tools": call.tools, "tool_choice": call.tool_choice}
        if self._local_window and not self._local_window.fits(call.messages):
            return overflow
        output = await self.generate(list(call.messages), config, **tools)
        self._answered += 1
        reply = self._read(output, call, config)
        if reply.error or reply.stop in REFUSALS or not output.usage:
            return reply
        if self._local_window:
            return overflow if output.usage.total_tokens > self._local_window.tokens else reply
        if self._batched or not endpoint(self.model):  # a maker's own service refuses, as vLLM does
            return reply
        count = partial(self._count, config=config, **tools)
        cut = await self._served_window.was_cut(call.messages, input_tokens(output), count)
        return replace(overflow, served=reply.served) if cut else reply

    async def _count(
        self, messages: list[ChatMessage], config: GenerateConfig, **tools: Any
    ) -> int:
        """The tokens that the server counts in `messages`; 0 if it refuses them."""
        if not config.reasoning_tokens:  # a limit must stay above a thinking budget
            config = config.merge(GenerateConfig(max_tokens=_FEWEST_TOKENS))
        try:
            return input_tokens(await self.generate(messages, config, **tools))
        except Exception as error:
            if http_status(error) in (400, 413, 422):
                return 0
            raise

    def _read(self, output: ModelOutput, call: Call, config: GenerateConfig) -> Reply:
        reply = Reply.of(output, config.max_tokens)
        if reply.error:
            return replace(reply, error=redact(reply.error))
        if reply.stop in REFUSALS:
            return replace(reply, text=redact(reply.text))
        if reply.stop == "unknown" and self._provider not in _NO_STOP_REASON:
            return Reply("", error=_UNFINISHED)
        return replace(reply, whole=output.model_dump_json()) if call.needs_whole_output else reply

    def _weigh(self, reply: Reply) -> None:
        """Stop once the replies show that more requests would be wasted."""
        self._errors_in_a_row = self._errors_in_a_row + 1 if reply.error else 0
        self._unusable += not reply.ok
        expected = self.expects_overflow and reply.status == "overflow"
        if reply.ok or reply.stop == "tool_calls" or expected:
            self.trust()
        elif self._errors_in_a_row >= FAILURES_TO_HALT:
            self._halt(reply.error)
        elif self._unusable >= PROBES and not self._probed.is_set():
            self._halt(f"none of its first {PROBES} replies can be scored, as {reply.reason}")

    def _halt(self, cause: str) -> None:
        self._halted = self._halted or cause
        self._probed.set()

    async def generate(
        self, messages: list[ChatMessage], config: GenerateConfig, **tools: Any
    ) -> ModelOutput:
        """One request, not journalled. It outwaits a restart, and a limit that others get past."""
        # Inspect retries 429s, 500s and time-outs, but not a local vLLM that is down.
        # Its own cache is off: a reply from there would be counted, and trusted, as a fresh one.
        send = partial(Model.generate, self.model, messages, config=config, cache=False, **tools)
        allowance = spending.in_force.get()
        if allowance:
            parts = [*messages, *map(described, tools.get("tools", ()))]
            once = partial(send, config=config.merge(GenerateConfig(max_retries=0)))
            send = partial(self._retry, partial(allowance.pay_for, once, self.model, parts, config))
        deadline = None
        while True:
            answered = self._answered
            try:
                return await send()
            except Exception as error:
                patience = float(os.environ.get(PATIENCE_VARIABLE, DEFAULT_PATIENCE))
                deadline = deadline or time.monotonic() + patience
                limited = http_status(error) == RATE_LIMITED
                down = is_unreachable(error) and not self._is_our_server()
                hopeful = self._answered > answered if limited else down and self._answered
                if not hopeful or self._halted or time.monotonic() > deadline:
                    raise
            await anyio.sleep(1)

    async def _retry(self, attempt: Callable[[], Awaitable[ModelOutput]]) -> ModelOutput:
        """Retry in Inspect's place, so that each attempt is paid for: a time-out may be billed."""
        sdk = getattr(self.model.api, "client", None)
        if hasattr(sdk, "max_retries"):
            vars(sdk)["max_retries"] = 0  # an SDK has retries of its own, which we would not see
        for number in range(self._retries):
            try:
                return await attempt()
            except Exception as error:
                if not is_transient(error):
                    raise
            await anyio.sleep(FIRST_WAIT * 2**number)
        return await attempt()

    def _is_our_server(self) -> bool:
        """Nobody else will restart a vLLM that Inspect started."""
        return self._provider == "vllm" and not endpoint(self.model)


def _withhold(model: Model, names: frozenset[str]) -> None:
    """Take `names` out of each request, also where the model's or the eval's config sets them."""
    if not names:
        return
    generate = model.api.generate

    async def without(input: Any, tools: Any, tool_choice: Any, config: GenerateConfig) -> Any:
        allowed = config.model_copy(update=dict.fromkeys(names))
        return await generate(input, tools, tool_choice, allowed)

    vars(model.api)["generate"] = without


_clients: RunVar[dict[tuple[object, ...], Client]] = RunVar("whichfacts clients")


def client_for(
    model: Model, cache: str | bool = True, max_tokens: int = DEFAULT_MAX_TOKENS
) -> Client:
    """The client that every sample and task of the running eval shares for `model`.

    Args:
        cache: The path of a study's journal; True for the user's cache; False to keep nothing.
        max_tokens: The limit on a reply, if neither the model nor the eval sets one.
    """
    clients = _clients.get(None) or {}
    _clients.set(clients)
    name = (model, cache, max_tokens, active_generate_config().model_dump_json(exclude_none=True))
    if name not in clients:
        clients[name] = Client(model, _journal(behind(model), cache), max_tokens)
    return clients[name]


def cache_folder() -> Path:
    """Where replies are kept that belong to no study's folder."""
    return cache_path().parent / "whichfacts"


def _journal(model: Model, cache: str | bool) -> Journal:
    if isinstance(cache, str):
        return Journal(Path(cache))
    if not cache or str(model).startswith("mockllm/"):
        return Journal(None)
    decoded = ["plain"] if str(model).startswith(("vllm/", "hf/")) else []
    # Outside a study, two servers may well give one name to different models.
    journal = Journal(cache_folder() / f"{digest(str(model), endpoint(model), *decoded)}.jsonl")
    journal.entries = {
        key: kept for key, kept in journal.entries.items() if Reply.from_entry(kept).ok
    }
    return journal


class SampleRecord(BaseModel):
    """What a sample's store holds under `RECORD`: all that was asked for it, and the replies.

    Inspect's `StoreModel` would put each field under a key of its own, which no stored log has,
    and builds a validator at every read.

    Attributes:
        key: Of the sample's prompt in the journal; `reference_key` is that of the full graph's.
        prompt: The digest of the template; `prompt_hash` is that of the whole prompt.
        temperature: Of a sampled condition, in the place of the one in `decoding`.
        decoding: The model's settings, less those `withheld` because its service takes none.
        replies: To each call of the solver, as the journal has them.
        sent: Whether any call held the facts; None without facts, or if no call was seen.
        reference: The reply to the full graph; `rival` is the one of another replicate.
    """

    key: str
    reference_key: str
    prompt_hash: str = ""
    prompt: str
    temperature: float | None = None
    decoding: dict[str, Any]
    withheld: dict[str, Any] = {}
    replies: dict[str, list[str]] = {}
    sent: bool | None = None
    reference: Reply | None = None
    rival: Reply | None = None

    @classmethod
    def of(cls, store: Store | Mapping[str, Any]) -> Self | None:
        """The record in the store of a running or logged sample, unless no facts were shown."""
        stored = store.get(RECORD)
        return cls.model_validate(stored) if stored else None


@dataclass
class Solving:
    """One run of a solver on one prompt. After `begin`, its calls of the model come here.

    Attributes:
        record: The sample's own, to which each call adds.
        marks: Texts by which the facts can be recognised, however a solver rewords the prompt.
        is_reference: Whether `state` is a copy, which is solved even if the sample is complete.
    """

    client: Client
    state: TaskState
    request: Request
    record: SampleRecord
    marks: Sequence[str] = ()
    is_reference: bool = False
    _made: Counter[str] = field(default_factory=Counter)

    def begin(self) -> None:
        """Take the calls of this sample from now on, until its scorers start."""
        # A solver may call `get_model().generate` as well as the `generate` that it is given, and
        # a task's setup can replace neither. Both end at this one model object.
        vars(self.client.named).setdefault("generate", partial(_generate, self.client.named))
        current.set(self)

    async def reply_to(self, call: Call) -> Reply:
        """The reply to one of the solver's calls.

        Raises:
            RequestFailed: There is none, so the solver has nothing to go on from.
        """
        first = self.client.key(call)
        call = replace(call, repeat=self._made[first])
        self._made[first] += 1
        if self.marks and not self.record.sent:
            self.record.sent = any(mark in call.text for mark in self.marks)
        try:
            reply = await self.client.reply_to(call)
            if reply.error:
                raise RequestFailed(reply.error)
        except RequestFailed as failure:  # an earlier step's output is not the answer
            self.state.output = Reply("", error=str(failure)).to_output()
            raise
        self.record.replies[self.client.key(call) if call.repeat else first] = reply.entry
        return reply


current: ContextVar[Solving | None] = ContextVar("whichfacts solving", default=None)


async def _generate(
    model: Model,
    input: str | list[ChatMessage],
    tools: Any = (),
    tool_choice: ToolChoice | None = None,
    config: GenerateConfig | None = None,
    *others: Any,
    **named: Any,
) -> ModelOutput:
    """`Model.generate`, through the journal while one of our samples is being solved."""
    solving, state, config = current.get(), sample_state(), config or GenerateConfig()
    scoring = not state or (state.completed and not (solving and solving.is_reference))
    if scoring or not solving or solving.client.named is not model:
        return await Model.generate(model, input, tools, tool_choice, config, *others, **named)
    messages = [ChatMessageUser(content=input)] if isinstance(input, str) else input
    tools = tools if isinstance(tools, Sequence) else [tools]
    _, replicate, temperature = solving.request
    own = config.model_dump(exclude_none=True)
    call = Call(messages, replicate, temperature, tools, tool_choice, own)
    return (await solving.reply_to(call)).to_output()
