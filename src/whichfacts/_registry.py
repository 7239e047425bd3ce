"""The `inspect_ai` entry point. Importing this registers the tasks, solvers and scorers."""

from whichfacts.evals import scorers, solvers, tasks

__all__ = ["scorers", "solvers", "tasks"]
