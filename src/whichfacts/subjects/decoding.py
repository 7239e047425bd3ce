"""The settings that a request is sent with, and the identity that they give it."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Self

from inspect_ai.model import GenerateConfig, Model, get_model

from whichfacts.core.errors import InputError
from whichfacts.core.hashing import digest
from whichfacts.subjects.journal import Journal
from whichfacts.subjects.private import (
    PrerequisiteError,
    active_generate_config,
    named_claude_capabilities,
    openai_reasons,
)
from whichfacts.subjects.registry import ModelSpec, resolve
from whichfacts.subjects.secrets import given_arguments

DEFAULT_MAX_TOKENS = 256

# These say where and how fast a model runs, not what it answers.
_OPERATIONAL = {
    *("max_retries", "timeout", "attempt_timeout", "stream_idle_timeout", "client_timeout"),
    *("max_connections", "adaptive_connections", "batch", "batch_size", "cache", "cache_prompt"),
    *("host", "port", "device", "devices", "lazy_init", "retry_delay", "api_key", "extra_headers"),
    *("tensor_parallel_size", "pipeline_parallel_size", "data_parallel_size"),
    *("gpu_memory_utilization", "distributed_executor_backend", "max_num_seqs"),
}

# vLLM fills whatever a request leaves out from the checkpoint's generation_config.json.
_VLLM_PLAIN = {"repetition_penalty": 1.0, "top_k": -1, "min_p": 0.0}
_VLLM_PENALTIES = {"presence_penalty": 0.0, "frequency_penalty": 0.0}
_OWN_DEFAULTS = {"generation_config", "override_generation_config"}

_ADDRESS_VARIABLE = re.compile(r"_(BASE_URL|ENDPOINT|ENDPOINT_URL)$")
_OTHER_NAMES = {"GROK": "XAI", "GOOGLE": "VERTEX", "AZUREAI": "AZURE"}

_SAMPLING = frozenset({"temperature", "top_p", "top_k"})
_RESELLERS = ("bedrock", "openrouter")  # of Claude, whose older models take these there
_UNUSED: dict[str, Any] = {"api_key": "unused", "base_url": "https://unused.invalid"}
_GEMINI = re.compile(r"gemini-(\d+(?:\.\d+)?)(-flash-lite)?|gemini-.*latest")
NO_TEMPERATURE = "takes no temperature, so every reply is sampled as its service sees fit"


@dataclass(frozen=True)
class Decoding:
    """Everything besides the prompt that decides a reply. It can be known without the model.

    Attributes:
        began_as: The format of the journal's oldest replies, which new ones must be like. A
            checkpoint's own sampling defaults are off since 2; its presence and frequency
            penalties since 3.
        server: As `server_of` gives it.
        apart: Whether the journal had another server's replies first. Only then is `server` among
            the `settings`, so that older keys still serve and shards from several nodes merge.
    """

    model: str
    args: Mapping[str, Any]
    config: Mapping[str, Any]
    began_as: int = 3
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
    def of_model(cls, model: Model) -> Self:
        """The decoding of a model in a running eval, with the eval's own settings."""
        config = model.config.merge(active_generate_config())
        return cls._build(str(model), model.explicit_base_url, given_arguments(model), config)

    @classmethod
    def _build(
        cls, model: str, base_url: str | None, args: Mapping[str, Any], config: GenerateConfig
    ) -> Self:
        given = config.model_dump(mode="json", exclude_none=True)
        # A listed model keeps its thinking budget and limit even when named by Inspect's string.
        listed = {} if "max_tokens" in given else resolve(model).config
        defaults = {"max_tokens": DEFAULT_MAX_TOKENS, "temperature": 0.0, "seed": 0}
        deciding = _deciding({**defaults, **listed, **given})
        return cls(model, _deciding(args), deciding, server=server_of(model, base_url, args))

    def within(self, journal: Journal) -> Self:
        """This decoding as `journal` has to key it, so that no other server's reply is found."""
        apart = journal.servers.get(self.identity, self.server) != self.server
        return replace(self, began_as=journal.began_as, apart=apart)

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
        if self.model.startswith("vllm/") and not _OWN_DEFAULTS & self.args.keys():
            if self.began_as >= 2:
                body = _VLLM_PLAIN | config.get("extra_body", {})
                config = {"top_p": 1.0, **config, "extra_body": body}
            if self.began_as >= 3:
                config = _VLLM_PENALTIES | config
        if self.model.startswith("hf/"):
            if config["temperature"] and self.args.get("do_sample") is False:
                raise InputError(f"{self.model} cannot sample with do_sample=false. Leave it out.")
            if not config["temperature"]:  # transformers refuses 0; the best token is the same
                config |= {"temperature": 1.0, "top_k": 1}
        return config

    def key(self, prompt: object, replicate: int, temperature: float | None = None) -> str:
        """Equal for two requests exactly when one reply serves both."""
        return digest(self.settings, prompt, replicate, temperature)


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
    if addresses := [base_url] if base_url else variables:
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
    if gemini := _GEMINI.search(model):  # from 3.5 Flash-Lite on, which came after 3.5 Flash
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
