"""Find out which knowledge-graph facts a language model uses, and how many you can drop.

What this module exports is the public Python interface. Each name is imported on first use.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from whichfacts.analysis.contrasts import compare_conditions as compare_conditions
    from whichfacts.analysis.contrasts import compare_models as compare_models
    from whichfacts.analysis.contrasts import mean_scores as mean_scores
    from whichfacts.attribution.procedure import explain as explain
    from whichfacts.core.errors import InputError as InputError
    from whichfacts.core.explanation import Explanation as Explanation
    from whichfacts.core.facts import Fact as Fact
    from whichfacts.core.prompts import register_verbalizer as register_verbalizer
    from whichfacts.experiments import register_condition as register_condition
    from whichfacts.experiments.samples import facts_shown as facts_shown
    from whichfacts.runs.read_logs import read_trials as read_trials
    from whichfacts.runs.report import write_report as write_report
    from whichfacts.runs.search import find_budget as find_budget
    from whichfacts.runs.study import run_study as run_study
    from whichfacts.selectors.baselines import Candidates as Candidates
    from whichfacts.selectors.pruning import prune as prune
    from whichfacts.selectors.pruning import prune_prompt as prune_prompt
    from whichfacts.selectors.select import register_selector as register_selector

_HOMES = {
    "Candidates": "selectors.baselines",
    "Explanation": "core.explanation",
    "Fact": "core.facts",
    "InputError": "core.errors",
    "compare_conditions": "analysis.contrasts",
    "compare_models": "analysis.contrasts",
    "mean_scores": "analysis.contrasts",
    "explain": "attribution.procedure",
    "facts_shown": "experiments.samples",
    "find_budget": "runs.search",
    "prune": "selectors.pruning",
    "prune_prompt": "selectors.pruning",
    "read_trials": "runs.read_logs",
    "register_condition": "experiments",
    "register_selector": "selectors.select",
    "register_verbalizer": "core.prompts",
    "run_study": "runs.study",
    "write_report": "runs.report",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if not find_spec(f"{__name__}.{_HOMES[name].partition('.')[0]}"):
        raise AttributeError(f"{name} is not part of whichfacts-prune. Install whichfacts instead.")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
