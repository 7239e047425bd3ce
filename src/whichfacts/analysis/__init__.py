"""From trials to numbers. `Evidence` holds them all; the words for them are in `report`."""
