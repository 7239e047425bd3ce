"""All that we take from Inspect's private modules, in one place to check on an upgrade."""

from inspect_ai._eval.loader import scorer_from_spec, solver_from_spec
from inspect_ai._util._async import is_callable_coroutine, run_coroutine
from inspect_ai._util.dotenv import init_dotenv
from inspect_ai._util.error import PrerequisiteError
from inspect_ai._util.platform import running_in_notebook
from inspect_ai._util.registry import is_registry_object, registry_params, registry_unqualified_name
from inspect_ai.model._generate_config import active_generate_config
from inspect_ai.scorer._scorer import ScorerSpec
from inspect_ai.solver._chain import unroll
from inspect_ai.solver._task_state import sample_state

SERVER_LOGGER = "inspect_ai._util.local_server"
"""Where Inspect logs each line of a server that it starts, from these two functions."""
SERVER_STREAMS = ("log_output", "log_error")

__all__ = [
    "PrerequisiteError",
    "ScorerSpec",
    "active_generate_config",
    "init_dotenv",
    "is_callable_coroutine",
    "is_registry_object",
    "registry_params",
    "registry_unqualified_name",
    "run_coroutine",
    "running_in_notebook",
    "sample_state",
    "scorer_from_spec",
    "solver_from_spec",
    "unroll",
]
