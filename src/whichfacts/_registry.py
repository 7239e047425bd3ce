"""The `inspect_ai` entry point. Importing this registers the tasks, solvers and scorers."""

from whichfacts import experiments
from whichfacts.runs import explain_task

__all__ = ["experiments", "explain_task"]
