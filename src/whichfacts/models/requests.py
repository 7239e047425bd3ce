"""A request to a model, the settings that it is sent with, and its reply or failure."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from math import inf
from typing import Any, Self

from inspect_ai.model import (
    ChatMessage,
    ChatMessageAssistant,
    ChatMessageSystem,
    ChatMessageUser,
    GenerateConfig,
    Model,
    ModelOutput,
    StopReason,
    get_model,
)
from inspect_ai.tool import Tool, ToolChoice, ToolDef

from whichfacts.core.errors import InputError
from whichfacts.core.hashing import digest
from whichfacts.core.prompts import SYSTEM_END, turns
from whichfacts.models.inspect_internals import (
    PrerequisiteError,
    active_generate_config,
    named_claude_capabilities,
    openai_reasons,
)
from whichfacts.models.journal import Journal, JournalFull
from whichfacts.models.registry import ModelSpec, resolve
from whichfacts.models.secrets import given_arguments, redact

DEFAULT_MAX_TOKENS = 256
"""Of the paper's tasks, and of a judge. A command takes its domain's."""

# These say where and how fast a model runs, not what it answers.
_OPERATIONAL = {
    *("max_retries", "timeout", "attempt_timeout", "stream_idle_timeout", "client_timeout"),
    *("max_connections", "adaptive_connections", "batch", "batch_size", "cache", "cache_prompt"),
    *("host", "port", "device", "devices", "lazy_init", "retry_delay", "api_key", "extra_headers"),
    *("tensor_parallel_size", "pipeline_parallel_size", "data_parallel_size"),
    *("gpu_memory_utilization", "distributed_executor_backend", "max_num_seqs"),
}

# vLLM fills whatever a request leaves out from the checkpoint's generation_config.json.
_VLLM_PLAIN_BODY = {"repetition_penalty": 1.0, "top_k": -1, "min_p": 0.0}
_VLLM_PLAIN = {"top_p": 1.0, "presence_penalty": 0.0, "frequency_penalty": 0.0}
_OWN_DEFAULTS = {"generation_config", "override_generation_config"}

_ADDRESS_VARIABLE = re.compile(r"_(BASE_URL|ENDPOINT|ENDPOINT_URL)$")
_OTHER_NAMES = {"GROK": "XAI", "GOOGLE": "VERTEX", "AZUREAI": "AZURE"}

_SAMPLING = frozenset({"temperature", "top_p", "top_k"})
_RESELLERS = ("bedrock", "openrouter")  # of Claude, whose older models take these there
_UNUSED: dict[str, Any] = {"api_key": "unused", "base_url": "https://unused.invalid"}
_GEMINI = re.compile(r"gemini-(\d+(?:\.\d+)?)(-flash-lite)?|gemini-.*latest")
NO_TEMPERATURE = "takes no temperature, so every reply is sampled as its service sees fit"


_SEEDS_APART = 1000  # more than any study's replicates
_NOT_SENT = {"id", "source", "model", "metadata"}

_OPENS, _CLOSES = r"<think(?:ing)?\b[^>]*>|\[THINK\]", r"</think(?:ing)?>|\[/THINK\]"
_REASONING = re.compile(rf"(?:{_OPENS}).*?(?:{_CLOSES}|\Z)", re.DOTALL)
_UNOPENED = re.compile(rf"\A.*(?:{_CLOSES})", re.DOTALL)  # a chat template wrote the opening tag
_NO_CANDIDATES = "(no content)"  # what Inspect writes when Gemini returns none

REASONS = {
    "overflow": "the prompt does not fit the model's context",
    "blocked": "the provider blocked the prompt or the reply",
    "empty": "the reply has no answer",
    "error": "the request failed",
}

RATE_LIMITED = 429

# Gemini reports a bad key as a 400, and Anthropic an empty account.
_ABOUT_THE_ACCOUNT = re.compile(r"api[ _-]?key|credit balance|billing|quota", re.IGNORECASE)


@dataclass(frozen=True)
class Decoding:
    """Everything besides the prompt that decides a reply. It can be known without the model.

    Attributes:
        server: As `server_of` gives it.
        apart: Whether the journal had another server's replies first. Only then is `server` among
            the `settings`, so that shards from several nodes merge.
    """

    model: str
    args: Mapping[str, Any]
    config: Mapping[str, Any]
    server: str = ""
    apart: bool = False

    @classmethod
    def of_spec(cls, spec: ModelSpec) -> Self:
        """The decoding that a registry entry will have."""
        try:
            config = GenerateConfig(**spec.config)
            return cls._build(spec.model, spec.base_url, spec.model_args, config)
        except ValueError as error:
            problem = " ".join(str(error).splitlines()[1:3])
            raise InputError(f"The config of model {spec.name!r} is not valid: {problem}") from None

    @classmethod
    def of_model(cls, model: Model, max_tokens: int = DEFAULT_MAX_TOKENS) -> Self:
        """The decoding of a model in a running eval, with the eval's own settings."""
        config = model.config.merge(active_generate_config())
        return cls._build(
            str(model), model.explicit_base_url, given_arguments(model), config, max_tokens
        )

    @classmethod
    def _build(
        cls,
        model: str,
        base_url: str | None,
        args: Mapping[str, Any],
        config: GenerateConfig,
        max_tokens: int = DEFAULT_MAX_TOKENS,
    ) -> Self:
        given = config.model_dump(mode="json", exclude_none=True)
        # A listed model keeps its thinking budget and limit even when named by Inspect's string.
        listed = {} if "max_tokens" in given else resolve(model).config
        defaults = {"max_tokens": max_tokens, "temperature": 0.0, "seed": 0}
        deciding = _deciding({**defaults, **listed, **given})
        return cls(model, _deciding(args), deciding, server=server_of(model, base_url, args))

    def within(self, journal: Journal) -> Self:
        """This decoding as `journal` has to key it, so that no other server's reply is found."""
        apart = journal.servers.get(self.identity, self.server) != self.server
        return replace(self, apart=apart)

    def usable(self, journal: Journal) -> dict[str, Any]:
        """The entries of `journal`, less those that were decoded otherwise under the same key."""
        if not overrides_checkpoint(self.model, self.args):
            return journal.entries
        return {k: v for k, v in journal.entries.items() if k not in journal.checkpoint_defaults}

    @property
    def identity(self) -> str:
        """Equal for one model's name and settings, whichever server has it."""
        return identity_of(self.settings)

    @cached_property
    def settings(self) -> dict[str, Any]:
        """A flat record for logs. Arguments are hashed, since they may hold anything."""
        server = {"server": self.server} if self.apart else {}
        return {"model": self.model, **self.config, "model_args": digest(self.args), **server}

    @cached_property
    def withdrawn(self) -> frozenset[str]:
        """The parameters that the service refuses or ignores for this model. None is sent.

        They stay in `settings`, so that replies which were stored under them are still found.
        """
        effort, responses = self.config.get("reasoning_effort"), self.args.get("responses_api")
        return _withdrawn(self.model, effort, responses)

    @property
    def takes_temperature(self) -> bool:
        """Whether its replies can be greedy, or sampled at a temperature of our choice."""
        return "temperature" not in self.withdrawn

    def request_config(
        self, replicate: int, temperature: float | None = None, /, **own: Any
    ) -> dict[str, Any]:
        """The generate settings of one replicate, which has its own seed. A solver's `own` win."""
        config = {**self.config, "seed": self.config["seed"] + replicate}
        if temperature is not None:
            if not self.takes_temperature:
                raise InputError(f"{self.model} {NO_TEMPERATURE}. Leave out `sampled`.")
            config["temperature"] = temperature
        config = {n: value for n, value in (config | own).items() if n not in self.withdrawn}
        if self.model.startswith("vllm/") and overrides_checkpoint(self.model, self.args):
            body = _VLLM_PLAIN_BODY | config.get("extra_body", {})
            config = {**_VLLM_PLAIN, **config, "extra_body": body}
        if self.model.startswith("hf/"):
            if config["temperature"] and self.args.get("do_sample") is False:
                raise InputError(f"{self.model} cannot sample with do_sample=false. Leave it out.")
            if not config["temperature"]:  # transformers refuses 0; the best token is the same
                config |= {"temperature": 1.0, "top_k": 1}
        return config

    def key(self, prompt: object, replicate: int, temperature: float | None = None) -> str:
        """Equal for two requests exactly when one reply serves both."""
        if isinstance(prompt, str) and prompt.count(SYSTEM_END) > 1:  # it has earlier turns
            prompt = Call(chat(prompt), replicate).content
        return digest(self.settings, prompt, replicate, temperature)


def overrides_checkpoint(model: str, args: Mapping[str, Any]) -> bool:
    """Whether the model has a checkpoint whose own sampling defaults our requests turn off."""
    if model.startswith("vllm/"):
        return not _OWN_DEFAULTS & args.keys()
    return model.startswith("hf/")


def identity_of(settings: Mapping[str, Any]) -> str:
    """`Decoding.identity`, from the `settings` that a log holds."""
    return digest({name: value for name, value in settings.items() if name != "server"})


def server_of(model: str, base_url: str | None, args: Mapping[str, Any]) -> str:
    """A digest of whatever, besides its name and arguments, chooses the model that answers.

    That is the address that the user chose, or else the options of a server that Inspect starts.
    Keys are no part of it, and nor is the port that such a server happens to get.
    """
    provider, _, name = model.upper().partition("/")
    if provider in ("VLLM", "SGLANG") and args.get("port"):
        base_url = base_url or f"http://localhost:{args['port']}/v1"
    service = name.partition("/")[0] if provider.startswith("OPENAI-API") else provider
    service = service.replace("-", "_")
    names = {service, service.partition("_")[0], _OTHER_NAMES.get(service, service)}
    variables = [
        value
        for variable, value in os.environ.items()
        if value and _ADDRESS_VARIABLE.search(variable)
        if any(f"_{word}_" in f"_{variable}" for word in (*names, "INSPECT_EVAL_MODEL"))
    ]
    addresses = [base_url] if base_url else variables
    if addresses:
        return digest(sorted({re.sub(r"//[^/]*@", "//", url).rstrip("/") for url in addresses}))
    options = os.environ.get(f"{provider}_DEFAULT_SERVER_ARGS") or "{}"
    try:
        return digest(_deciding({k.replace("-", "_"): v for k, v in json.loads(options).items()}))
    except (ValueError, AttributeError):  # not a JSON object, so the server will not get it
        return digest({})


def endpoint(model: Model) -> str:
    """The address that the user chose. A server that Inspect starts, on a new port, has none."""
    if str(model).startswith("vllm/"):
        chosen = model.explicit_base_url or model.model_args.get("port")
        return str(chosen or os.environ.get("VLLM_BASE_URL", ""))
    provider = str(model).partition("/")[0].upper()
    return model.api.base_url or os.environ.get(f"{provider}_BASE_URL", "")


@cache
def _withdrawn(model: str, effort: str | None, responses_api: bool | None) -> frozenset[str]:
    provider = model.partition("/")[0]
    if provider == "anthropic":
        return _SAMPLING | {"seed"}
    if provider == "openai":
        return _withdrawn_by_openai(model, effort, responses_api)
    if provider in _RESELLERS and not named_claude_capabilities(model).sampling_params:
        return _SAMPLING
    gemini = _GEMINI.search(model)
    if gemini:  # from 3.5 Flash-Lite on, which came after 3.5 Flash
        version = float(gemini[1] or "inf")
        if version > 3.5 or (version == 3.5 and gemini[2]):
            return _SAMPLING
    return frozenset()


def _withdrawn_by_openai(model: str, effort: str | None, responses: bool | None) -> frozenset[str]:
    """Inspect's provider knows which models reason. Making one sends nothing."""
    try:
        api: Any = get_model(model, memoize=False, responses_api=responses, **_UNUSED).api
    except (PrerequisiteError, ValueError):  # `check_model` says what it lacks
        return frozenset()
    sampling = _SAMPLING if openai_reasons(api, effort) else frozenset()
    if api.responses_api:
        return sampling | {"seed"}
    if api.is_gpt_5_chat() or (api.is_azure() and api.is_gpt_5()):
        return sampling | {"temperature"}
    return sampling


def _deciding(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if name not in _OPERATIONAL}


@dataclass(frozen=True)
class Call:
    """A whole conversation, with the settings that are not the model's own.

    Attributes:
        config: What the solver set, as fields of `GenerateConfig`.
        repeat: How often the same solver run has made this very call before. One that samples
            several answers must not get the first each time.
    """

    messages: Sequence[ChatMessage]
    replicate: int = 1
    temperature: float | None = None
    tools: Sequence[Any] = ()
    tool_choice: ToolChoice | None = None
    config: Mapping[str, Any] = field(default_factory=dict)
    repeat: int = 0

    @cached_property
    def text(self) -> str:
        """The words of all messages."""
        return "\n".join(message.text for message in self.messages)

    @property
    def draw(self) -> int:
        """What the seed is raised by."""
        return self.replicate + _SEEDS_APART * self.repeat

    @property
    def needs_whole_output(self) -> bool:
        """Whether a solver may read more of the output than its text."""
        return bool(self.tools or self.config.keys() & {"logprobs", "num_choices"})

    @property
    def content(self) -> object:
        """All that is sent, for a key. What one prompt can say is that prompt's text."""
        roles = [message.role for message in self.messages]
        texts = all(isinstance(message.content, str) for message in self.messages)
        if roles in (["user"], ["system", "user"]) and texts and not (self.tools or self.config):
            return SYSTEM_END.join(message.text for message in self.messages)
        messages = [m.model_dump(exclude=_NOT_SENT, exclude_none=True) for m in self.messages]
        return messages, [*map(described, self.tools)], self.tool_choice, self.config


def chat(prompt: str) -> list[ChatMessage]:
    """The messages of a prompt."""
    kinds = {
        "system": ChatMessageSystem,
        "user": ChatMessageUser,
        "assistant": ChatMessageAssistant,
    }
    return [kinds[role](content=text) for role, text in turns(prompt)]


def described(tool: Any) -> list[object]:
    """What a model is told of a tool."""
    found = ToolDef(tool) if isinstance(tool, Tool) else tool
    return [getattr(found, part, None) for part in ("name", "description", "parameters")]


@dataclass(frozen=True, slots=True)
class Reply:
    """The answer without its reasoning, why generation stopped, and what it raised, if it did.

    Attributes:
        served: The model that the provider says gave the reply.
        whole: The output as JSON, where a solver needs more than text, such as tool calls.
    """

    text: str
    stop: StopReason = "stop"
    error: str = ""
    served: str = ""
    whole: str = ""

    @classmethod
    def from_entry(cls, entry: Sequence[Any]) -> Self:
        """The reply that a journal holds. Only the text and the stop reason are always there."""
        return cls(entry[0], entry[1], "", *entry[2:])

    @property
    def entry(self) -> list[str]:
        """What a journal keeps of a reply. One with an `error` is never kept."""
        return [self.text, self.stop, self.served, *filter(None, [self.whole])]

    @classmethod
    def of(cls, output: ModelOutput, max_tokens: int | None = None) -> Self:
        """The reply in `output`. A reply of `max_tokens` tokens was cut off, whatever it says."""
        if not output.choices:
            return cls("", error=output.error or "")
        text = _UNOPENED.sub("", _REASONING.sub("", output.completion)).strip()
        stop = output.stop_reason
        used = output.usage.output_tokens if output.usage else 0
        # A count above the limit beside a stated reason is made up, or includes reasoning.
        at_limit = used == max_tokens or (stop == "unknown" and used > (max_tokens or inf))
        if at_limit and stop in ("stop", "unknown"):
            stop = "max_tokens"
        return cls("" if text == _NO_CANDIDATES else text, stop, served=output.model)

    def to_output(self) -> ModelOutput:
        """The output that `of` turns back into this reply."""
        if self.error:
            return ModelOutput(error=self.error)
        if self.whole:
            output = ModelOutput.model_validate_json(self.whole)
            for choice in output.choices[:1]:
                choice.stop_reason = self.stop
            return output
        return ModelOutput.from_content(self.served, self.text, self.stop)

    @property
    def status(self) -> str:
        """`ok`, or one of `REASONS`. The text of a failed reply is not an answer."""
        if self.error:
            return "error"
        if self.stop == "model_length":
            return "overflow"
        if self.stop == "content_filter":
            return "blocked"
        return "ok" if self.text else "empty"

    @property
    def ok(self) -> bool:
        """Whether the text can be scored."""
        return self.status == "ok"

    @property
    def reason(self) -> str:
        """Why there is no answer, in words."""
        return why_unscored(self.status, self.truncated, self.error)

    @property
    def truncated(self) -> bool:
        """Whether generation ran into the token limit."""
        return self.stop == "max_tokens"


def why_unscored(status: str, truncated: bool, error: str) -> str:
    """The cause behind a trial's status, in words."""
    if status == "empty" and truncated:
        return "reasoning took every token and left no answer; raise --max-tokens"
    return ": ".join(filter(None, (REASONS.get(status), error)))


class RequestFailed(RuntimeError):
    """A solver's request obtained no reply."""

    def __repr__(self) -> str:
        return str(self)  # a log keeps an error as its repr


class Halted(RequestFailed):
    """No further request can succeed, or no further reply can be kept."""


def is_fatal(error: Exception, *, answered_before: bool) -> bool:
    """Whether `error` concerns the set-up or the account rather than this one request."""
    status = http_status(error)
    if isinstance(error, JournalFull | Halted) or is_unreachable(error):
        return True
    if status in (401, 402, RATE_LIMITED) or _ABOUT_THE_ACCOUNT.search(error_summary(error)):
        return True
    about_the_request = status not in (None, 403, 404)
    return not (answered_before or about_the_request or _is_timeout(error))


def is_unreachable(error: Exception) -> bool:
    """Whether no connection could be made."""
    # By name, because each provider's HTTP library has classes of its own.
    names = {"APIConnectionError", "ConnectError", "ClientConnectorError"}
    return any(type(cause).__name__ in names for cause in _causes(error))


def is_transient(error: Exception) -> bool:
    """Whether the same request may well succeed a little later."""
    status = http_status(error) or 0
    return _is_timeout(error) or status in (408, RATE_LIMITED) or status >= 500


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
    words = redact(" ".join(str(cause).split()))[:500] or type(cause).__name__
    return f"a rate limit or quota holds: {words}" if http_status(error) == RATE_LIMITED else words


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
