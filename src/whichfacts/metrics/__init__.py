"""What an output is scored on: `catalogue` has the metrics, and `referee` tells what is right."""

from whichfacts.metrics.catalogue import EDITS, GOLD, METRICS, PLACED, REFERENCE, SHOWN, USAGE

__all__ = ["EDITS", "GOLD", "METRICS", "PLACED", "REFERENCE", "SHOWN", "USAGE"]
