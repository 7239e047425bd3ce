"""Python's cycle collector, which by default takes a seventh of a run to walk Inspect's events."""

import gc

ALLOCATIONS_PER_COLLECTION = 50_000


def collect_less_often() -> None:
    """Raise the collector's threshold, unless it is higher already or collection is off."""
    if 0 < gc.get_threshold()[0] < ALLOCATIONS_PER_COLLECTION:
        gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
