"""From trials to numbers. `Analysis` holds them all; the words for them are in `report`."""
