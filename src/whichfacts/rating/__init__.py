"""Blind rating: drawing a sheet from a study, and taking it back filled in."""
