"""Python's cycle collector, whose walks over Inspect's events take a seventh of a fast run."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

ALLOCATIONS_PER_COLLECTION = 50_000

_holders: set[object] = set()
_usual = gc.get_threshold()


def hold(holder: object) -> None:
    """Collect less often until every holder has let go. Collection that is off stays off."""
    global _usual
    if not _holders:
        _usual = gc.get_threshold()
        gc.set_threshold(_usual[0] and max(_usual[0], ALLOCATIONS_PER_COLLECTION))
    _holders.add(holder)


def let_go(holder: object) -> None:
    """End a `hold`. The last one leaves the process as it was."""
    if _holders == {holder}:
        gc.set_threshold(*_usual)
    _holders.discard(holder)


@contextmanager
def held() -> Iterator[None]:
    """`hold` for the length of a block, or of a decorated function."""
    holder = object()
    hold(holder)
    try:
        yield
    finally:
        let_go(holder)
