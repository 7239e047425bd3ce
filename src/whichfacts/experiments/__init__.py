"""A module for each family of experiments: conditions, their steps, tests and tasks."""

from whichfacts.core.conditions import Experiment
from whichfacts.experiments.controls import BASELINE, CONTROLS, NECESSITY, SAMPLING
from whichfacts.experiments.knockout import HELDOUT, KNOCKOUT
from whichfacts.experiments.noise import CONTRADICTION, DISTRACTORS
from whichfacts.experiments.renamed import RENAMED
from whichfacts.experiments.steps import register_condition
from whichfacts.experiments.structure import DENSITY, ONTOLOGY, STRUCTURE, TOPOLOGY
from whichfacts.experiments.topk import TOPK

__all__ = ["EXPERIMENTS", "register_condition"]

EXPERIMENTS: dict[str, Experiment] = {
    experiment.name: experiment
    for experiment in (
        BASELINE,
        DENSITY,
        ONTOLOGY,
        TOPOLOGY,
        STRUCTURE,
        CONTROLS,
        NECESSITY,
        TOPK,
        KNOCKOUT,
        CONTRADICTION,
        HELDOUT,
        SAMPLING,
        RENAMED,
        DISTRACTORS,
    )
}
