"""The `inspect_ai` entry point. Importing this registers the tasks, solvers and scorers."""
