"""The `inspect_ai` entry point. Importing this registers the tasks, solvers and scorers."""

from whichfacts import experiments
from whichfacts.api import explanations

__all__ = ["experiments", "explanations"]
