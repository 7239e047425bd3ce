"""A module for each experiment: its conditions and their steps, its tests and its task."""

from importlib import import_module

from whichfacts.core.experiment import Experiment
from whichfacts.experiments.custom import register_condition

__all__ = ["EXPERIMENTS", "register_condition"]

_MODULES = (
    *("baseline", "density", "ontology", "topology", "structure", "controls", "necessity"),
    *("topk", "knockout", "contradiction", "heldout", "sampling", "renamed", "distractors"),
)
EXPERIMENTS: dict[str, Experiment] = {
    name: import_module(f"{__name__}.{name}").EXPERIMENT for name in _MODULES
}
