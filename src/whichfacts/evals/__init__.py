"""The Inspect layer: solvers, scorers, tasks, and reading their logs."""
