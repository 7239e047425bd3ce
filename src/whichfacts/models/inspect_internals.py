"""All that we take from Inspect's private modules, in one place to check on an upgrade.

`serving` and `pending` also use private attributes of its vLLM provider and its batchers.
"""

from typing import Any

from inspect_ai._eval.loader import scorer_from_spec, solver_from_spec
from inspect_ai._eval.task.task import resolve_scorer_metrics
from inspect_ai._util import local_server
from inspect_ai._util._async import is_callable_coroutine, run_coroutine
from inspect_ai._util.dotenv import init_dotenv
from inspect_ai._util.error import PrerequisiteError
from inspect_ai._util.platform import running_in_notebook
from inspect_ai._util.redact import REDACTED, is_credential_name, redact_url
from inspect_ai._util.registry import is_registry_object, registry_params, registry_unqualified_name
from inspect_ai.model._generate_config import active_generate_config
from inspect_ai.model._model import active_model
from inspect_ai.model._providers._claude import named_claude_capabilities
from inspect_ai.model._providers._vllm_lora import VLLMServer
from inspect_ai.model._providers._vllm_lora import _vllm_servers as vllm_servers
from inspect_ai.model._providers.util import batch_log
from inspect_ai.model._providers.util.batch import Batch, Batcher
from inspect_ai.scorer._scorer import ScorerSpec
from inspect_ai.solver._chain import unroll
from inspect_ai.solver._task_state import sample_state

SERVER_LOGGER = "inspect_ai._util.local_server"
"""Where Inspect logs each line of a server that it starts, from these two functions."""
SERVER_STREAMS = ("log_output", "log_error")
PUBLIC_KEY = "inspectai"
"""The key that Inspect gives a server when the user names none."""

__all__ = [
    "REDACTED",
    "Batch",
    "Batcher",
    "PrerequisiteError",
    "ScorerSpec",
    "VLLMServer",
    "active_generate_config",
    "active_model",
    "batch_log",
    "init_dotenv",
    "is_callable_coroutine",
    "is_credential_name",
    "is_registry_object",
    "local_server",
    "named_claude_capabilities",
    "redact_url",
    "registry_params",
    "registry_unqualified_name",
    "resolve_scorer_metrics",
    "run_coroutine",
    "running_in_notebook",
    "sample_state",
    "scorer_from_spec",
    "solver_from_spec",
    "unroll",
    "vllm_servers",
]


def openai_reasons(provider: Any, effort: str | None) -> bool:
    """Whether a model of Inspect's OpenAI provider reasons, and so takes no sampling parameter."""
    from inspect_ai.model._openai_responses import reasons_at_effort  # imports the SDK

    return bool(provider.has_reasoning_options()) and reasons_at_effort(provider, effort)
