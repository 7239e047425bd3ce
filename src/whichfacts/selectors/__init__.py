"""Selectors rank a problem's facts; a budget says how far down the ranking to go."""
