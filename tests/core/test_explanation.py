import json

import pytest

from whichfacts.core.errors import InputError
from whichfacts.core.explanation import Explanation, Finding
from whichfacts.core.facts import Fact

FINDINGS = (
    Finding(Fact("a", "b", "c"), "redundant", 0.5, 0.1, 0.9, (1,)),
    Finding(Fact.passage("d")),
)
HALF_AN_EMOJI = "\ud83d"
FOUND = Explanation(
    "p", "Why?", "text", "verified", "", (1,), True, FINDINGS, 9, 0, HALF_AN_EMOJI, "d", 8, 2
)


def test_an_explanation_is_read_as_it_was_written():
    read = Explanation.from_json(json.loads(json.dumps(FOUND.to_json())))
    assert read == FOUND
    assert [finding.fact.slot for finding in read.facts] == [0, 1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"calls": "many"}, "calls should be a valid integer"),
        ({"verdict": "fine"}, "verdict should be 'verified'"),
        ({"facts": [{"subject": "a"}]}, "facts.1.fact.relation is missing"),
        ({"facts": 3}, "not iterable"),
    ],
)
def test_a_damaged_explanation_is_refused_by_its_key(change, message):
    with pytest.raises(InputError, match=f"damaged: .*{message}"):
        Explanation.from_json(FOUND.to_json() | change)
