"""What a model still needs on this machine, found without loading it."""

import os
import shutil
import subprocess
import sysconfig
from functools import cache
from importlib.util import find_spec
from math import prod

from whichfacts.subjects.registry import ModelSpec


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
            found.append(f"{wanted} GPU{'s' * (wanted > 1)} (found {_count_gpus()})")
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
    if not (program := shutil.which("nvidia-smi")):
        return 0
    listing = subprocess.run([program, "-L"], capture_output=True, text=True, check=False)
    return sum(line.startswith("GPU") for line in listing.stdout.splitlines())
