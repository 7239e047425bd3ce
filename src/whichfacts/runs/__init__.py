"""Each command from start to end, as a function."""
