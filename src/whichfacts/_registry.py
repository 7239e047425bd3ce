"""The `inspect_ai` entry point. Importing this registers the tasks, solvers and scorers."""

from whichfacts.attribution import task as explain
from whichfacts.evals import scorers, solvers, tasks

__all__ = ["explain", "scorers", "solvers", "tasks"]
