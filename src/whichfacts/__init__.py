"""Find out which knowledge-graph facts a language model uses, and how many you can drop.

What this module exports is the public Python interface. Each name is imported on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from whichfacts.analysis.posthoc import compare_conditions as compare_conditions
    from whichfacts.analysis.posthoc import compare_models as compare_models
    from whichfacts.analysis.posthoc import mean_scores as mean_scores
    from whichfacts.api.budgets import find_budget as find_budget
    from whichfacts.api.reports import write_report as write_report
    from whichfacts.api.studies import run_study as run_study
    from whichfacts.attribution.pipeline import explain as explain
    from whichfacts.core.errors import InputError as InputError
    from whichfacts.core.explanation import Explanation as Explanation
    from whichfacts.core.facts import Fact as Fact
    from whichfacts.core.prompts import register_verbalizer as register_verbalizer
    from whichfacts.experiments import register_condition as register_condition
    from whichfacts.selectors.candidates import Candidates as Candidates
    from whichfacts.selectors.pruning import prune as prune
    from whichfacts.selectors.ranking import register_selector as register_selector
    from whichfacts.study.logs import read_trials as read_trials

_HOMES = {
    "Candidates": "selectors.candidates",
    "Explanation": "core.explanation",
    "Fact": "core.facts",
    "InputError": "core.errors",
    "compare_conditions": "analysis.posthoc",
    "compare_models": "analysis.posthoc",
    "mean_scores": "analysis.posthoc",
    "explain": "attribution.pipeline",
    "find_budget": "api.budgets",
    "prune": "selectors.pruning",
    "read_trials": "study.logs",
    "register_condition": "experiments",
    "register_selector": "selectors.ranking",
    "register_verbalizer": "core.prompts",
    "run_study": "api.studies",
    "write_report": "api.reports",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
