"""From trials to numbers. `study.Analysis` holds them all; the words for them are in `report`."""
