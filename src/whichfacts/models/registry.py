"""Model names, the Inspect settings that they stand for, and what each needs to run."""

import os
import shutil
import subprocess
import sysconfig
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cache
from importlib.util import find_spec
from math import prod
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import TypeAdapter, ValidationError

from whichfacts.core import upgrade
from whichfacts.core.errors import InputError, tell, unknown
from whichfacts.core.files import read_text, user_path

ALIAS = "whichfacts/"
"""What stands before an entry's name where Inspect takes a model."""
LOOPBACK = "127.0.0.1"
BATCH_RATES = {"anthropic": 0.5, "google": 0.5, "openai": 0.5, "grok": 1.0, "together": 1.0}
"""The providers for which Inspect makes batches, and the most of its price that a model costs."""
BUILT_IN = Path(__file__).with_name("registry.toml")
LOCAL_FILE = "whichfacts-models.toml"
FILES_VARIABLE = "WHICHFACTS_MODELS"


@dataclass(frozen=True)
class ModelSpec:
    """A model as Inspect takes it, and what the analysis wants to know of it.

    Attributes:
        name: What the user called it, and its name in the results.
        model: The Inspect model string.
        size: Billions of parameters.
        args: Inspect's model arguments; for vLLM, the options of `vllm serve`.
        config: Fields of Inspect's `GenerateConfig`.
        price: US dollars per million `input` and `output` tokens.
        gated: Whether its weights need a Hugging Face token.
        warning: What a user is told whenever they run it.
    """

    name: str
    model: str
    family: str = ""
    size: int | float | None = None
    base_url: str | None = None
    args: Mapping[str, Any] = field(default_factory=dict)
    config: Mapping[str, Any] = field(default_factory=dict)
    price: Mapping[str, float] = field(default_factory=dict)
    gated: bool = False
    warning: str = ""

    def cost(self, input_tokens: int, output_tokens: int) -> float:
        """US dollars for so many tokens, for a model that has a `price`."""
        listed = (input_tokens * self.price["input"] + output_tokens * self.price["output"]) / 1e6
        return listed * (BATCH_RATES[self.provider] if self.batched else 1)

    def warn(self) -> None:
        """Show this entry's warning, if it has one."""
        if self.warning:
            tell(f"warning: {self.name}: {self.warning}")

    def configured(self, **config: object) -> Self:
        """The same model with those of `config` that are not None."""
        given = {name: value for name, value in config.items() if value is not None}
        return replace(self, config={**self.config, **given})

    @property
    def provider(self) -> str:
        """Inspect's name for what serves the model."""
        return self.model.partition("/")[0]

    @property
    def batched(self) -> bool:
        """Whether its requests go out in batches. Most providers ignore the setting."""
        return bool(self.config.get("batch")) and self.provider in BATCH_RATES

    @property
    def starts_server(self) -> bool:
        """Whether Inspect would launch vLLM, rather than attach to a running one."""
        attached = self.base_url or self.args.get("port") or os.environ.get("VLLM_BASE_URL")
        return self.provider == "vllm" and not attached

    @property
    def starts_sglang(self) -> bool:
        """Whether Inspect would launch SGLang, which it does as soon as the model is opened."""
        variables = map(os.environ.get, ("SGLANG_BASE_URL", "INSPECT_EVAL_MODEL_BASE_URL"))
        attached = self.base_url or self.args.get("port") or any(variables)
        return self.provider == "sglang" and not attached

    @property
    def model_args(self) -> dict[str, Any]:
        """`args`, with a server bound to loopback: Inspect's default is every interface."""
        chosen = '"host"' in os.environ.get(f"{self.provider.upper()}_DEFAULT_SERVER_ARGS", "")
        if self.provider in ("vllm", "sglang") and not chosen:
            return {"host": LOOPBACK, **self.args}
        return dict(self.args)


_VALIDATOR = TypeAdapter(ModelSpec)
_KEYS = [own.name for own in fields(ModelSpec) if own.name != "name"]


def load_registry() -> dict[str, ModelSpec]:
    """The built-in entries, then the user's. An entry that reuses a name changes what it sets."""
    named = [user_path(p) for p in os.environ.get(FILES_VARIABLE, "").split(os.pathsep) if p]
    local = [path for path in [user_path(LOCAL_FILE)] if path.is_file()]
    registry: dict[str, ModelSpec] = {}
    for path in (BUILT_IN, *local, *named):
        for name, entry in _read_entries(path).items():
            registry[name] = _spec(name, entry, registry.get(name), f"{path}, [models.{name}]")
    return registry


def resolve(name: str) -> ModelSpec:
    """The settings for a registry name or an Inspect model string, listed or not."""
    registry, name = load_registry(), name.removeprefix(ALIAS)
    if name in registry:
        return registry[name]
    provider, _, model = name.partition("/")
    if not (provider and model):
        raise unknown("model", name, [*registry, "or an Inspect model as PROVIDER/NAME"])
    listed = (spec for spec in registry.values() if spec.model == name and not spec.base_url)
    return replace(next(listed, ModelSpec(name, name)), name=name)


def headers_for(model: str, base_url: str | None) -> Mapping[str, str]:
    """The headers of the entry for this model at this address, if there is just one."""
    found = [
        {**spec.args.get("default_headers", {}), **spec.config.get("extra_headers", {})}
        for spec in load_registry().values()
        if (spec.model, spec.base_url) == (model, base_url)
    ]
    given = [headers for headers in found if headers]
    return given[0] if len(given) == 1 else {}


def _read_entries(path: Path) -> dict[str, Any]:
    try:
        document = upgrade.REGISTRY.read(tomllib.loads(read_text(path)), path)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    entries = document.pop("models", {})
    if document or not isinstance(entries, dict):
        raise InputError(f"{path} may hold only `format` and tables headed [models.NAME].")
    return entries


def _spec(name: str, entry: Any, base: ModelSpec | None, place: str) -> ModelSpec:
    if not isinstance(entry, dict):
        raise InputError(f'{place} must be a table with at least model = "PROVIDER/NAME".')
    for key, value in entry.items():
        if key not in _KEYS:
            hint = " A name with a dot needs quotes." if isinstance(value, dict) else ""
            raise InputError(f"{place}: {unknown('key', key, _KEYS)}{hint}")
    base = base or ModelSpec(name, "")
    try:
        spec = _VALIDATOR.validate_python(vars(base) | entry)
    except ValidationError as failure:
        error = failure.errors()[-1]
        wanted = error["msg"].removeprefix("Input ").partition(",")[0]
        raise InputError(
            f"{place}: {error['loc'][0]} {wanted}; got {error['input']!r}. Correct it."
        ) from None
    spec = replace(spec, args={**base.args, **spec.args}, config={**base.config, **spec.config})
    if "/" not in spec.model or spec.model.startswith(ALIAS):
        raise InputError(f'{place} needs model = "PROVIDER/NAME", an Inspect model string.')
    if spec.price and spec.price.keys() != {"input", "output"}:
        raise InputError(f"{place}: price needs two numbers, input and output.")
    if {"api_key", "hf_token"} & spec.args.keys() or urlsplit(spec.base_url or "").password:
        raise InputError(f"{place} holds a key. Set it in the provider's environment variable.")
    return spec


def blockers(spec: ModelSpec) -> list[str]:
    """What is certain to stop the model from running."""
    if spec.provider == "google" and not _has_google_access(spec):
        return ["a key (set GOOGLE_API_KEY)"]
    if spec.starts_server and not (find_spec("vllm") and shutil.which("vllm", path=server_path())):
        return ["the vllm extra (pip install '.[vllm]') or a running server (set VLLM_BASE_URL)"]
    return []


def needs(spec: ModelSpec) -> list[str]:
    """The blockers, and what seems absent but may be met in another way (Ray, cached weights)."""
    found = blockers(spec)
    if spec.starts_server:
        kinds = ("tensor", "pipeline", "data")
        wanted = prod(int(spec.args.get(f"{kind}_parallel_size", 1)) for kind in kinds)
        if _count_gpus() < wanted:
            found.append(f"{wanted} {'GPUs' if wanted > 1 else 'GPU'} (found {_count_gpus()})")
        if spec.gated and not _has_hub_token():
            found.append("a key for gated weights (set HF_TOKEN)")
    return found


def server_path() -> str:
    """The `PATH` for `vllm serve`. This environment comes first, activated or not."""
    return os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])


def _has_google_access(spec: ModelSpec) -> bool:
    variables = ("GOOGLE_API_KEY", "GEMINI_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_USE_ADC")
    other_route = "/vertex/" in spec.model or spec.args.get("use_adc")
    return bool(other_route or any(map(os.environ.get, variables)))


def _has_hub_token() -> bool:
    from huggingface_hub import get_token

    return get_token() is not None


@cache
def _count_gpus() -> int:
    program = shutil.which("nvidia-smi")
    if not program:
        return 0
    listing = subprocess.run([program, "-L"], capture_output=True, text=True, check=False)
    return sum(line.startswith("GPU") for line in listing.stdout.splitlines())
