"""What every experiment is made with: steps, and the Inspect task that runs a condition."""

from whichfacts.data import DEFAULT_DATA
from whichfacts.experiments.harness.build import condition_task, explains_bad_input
from whichfacts.experiments.harness.setup import Options
from whichfacts.experiments.harness.steps import step

__all__ = ["DEFAULT_DATA", "Options", "condition_task", "explains_bad_input", "step"]
