"""From trials to conclusions: `analyse` gives the one result that every format renders."""
