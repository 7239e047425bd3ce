"""Gold evidence, which is read beside a problem and never changes it."""

import json

import pytest

from whichfacts.core.facts import Fact

ROW = {"question": "Why?", "triples": [["a", "r", "b"], ["a", "r", "b"], ["1", "2", "3"]]}


@pytest.mark.parametrize(
    "gold",
    [[2], 2, "2", "[2]", [["1", "2", "3"]], [[1, 2, 3]], "1 | 2 | 3 ", [{"s": 1, "p": 2, "o": 3}]],
)
def test_gold_is_triples_or_indices_into_the_triples_as_written(load, gold):
    corpus = load("p.jsonl", json.dumps(ROW | {"gold": gold}))
    assert corpus.problems[0].gold == (Fact("1", "2", "3"),)


@pytest.mark.parametrize(
    ("gold", "note"),
    [([0], None), ([], None), (None, None), ("Paris", "line 1"), ([3], "beyond"), ([-1], "line 1")],
)
def test_a_gold_column_changes_no_id_or_hash_and_stops_nothing(load, gold, note):
    without = load("without.jsonl", json.dumps(ROW))
    corpus = load("with.jsonl", json.dumps(ROW | {"gold": gold}))
    assert corpus.content_hash == without.content_hash
    assert [note in text for text in corpus.notes[1:]] == ([True] if note else [])
