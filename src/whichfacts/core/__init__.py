"""Plain data and pure functions. Nothing here imports Inspect or torch, or reads a file."""
