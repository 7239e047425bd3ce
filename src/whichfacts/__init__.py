"""Find out which knowledge-graph facts a language model uses, and how many you can drop.

What this module exports is the public Python interface. Each name is imported on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from whichfacts.analysis.posthoc import compare_conditions as compare_conditions
    from whichfacts.analysis.posthoc import compare_models as compare_models
    from whichfacts.analysis.posthoc import mean_scores as mean_scores
    from whichfacts.attribution.explanation import Explanation as Explanation
    from whichfacts.attribution.pipeline import explain as explain
    from whichfacts.core.facts import Fact as Fact
    from whichfacts.core.selectors import Candidates as Candidates
    from whichfacts.data.plugins import register_selector as register_selector
    from whichfacts.data.plugins import register_verbalizer as register_verbalizer
    from whichfacts.data.pruning import prune as prune
    from whichfacts.errors import InputError as InputError
    from whichfacts.evals.logs import read_trials as read_trials
    from whichfacts.report import write_report as write_report

_HOMES = {
    "Candidates": "core.selectors",
    "Explanation": "attribution.explanation",
    "Fact": "core.facts",
    "InputError": "errors",
    "compare_conditions": "analysis.posthoc",
    "compare_models": "analysis.posthoc",
    "mean_scores": "analysis.posthoc",
    "explain": "attribution.pipeline",
    "prune": "data.pruning",
    "read_trials": "evals.logs",
    "register_selector": "data.plugins",
    "register_verbalizer": "data.plugins",
    "write_report": "report",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
