import gc

import pytest

from whichfacts.core.garbage import collect_less_often


@pytest.mark.parametrize(("before", "after"), [(700, 50_000), (90_000, 90_000), (0, 0)])
def test_the_threshold_only_rises_and_collection_that_is_off_stays_off(before, after):
    original = gc.get_threshold()
    try:
        gc.set_threshold(before)
        collect_less_often()
        assert gc.get_threshold() == (after, *original[1:])
    finally:
        gc.set_threshold(*original)
