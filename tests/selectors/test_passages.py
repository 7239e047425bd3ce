"""Selectors treat a passage as a fact."""

import json
from types import SimpleNamespace

import pytest

import whichfacts
from whichfacts.cli import main

ASKED = "In which town was the author of Salt Roads born?"
FIRST = {"title": "Salt Roads", "text": "Salt Roads is a novel by Ines Varga."}
SECOND = {"title": "Ines Varga", "text": "She comes from Sopron."}
OTHERS = [{"title": f"Place {n}", "text": f"The author {n} was born in a town."} for n in range(6)]


def test_paths_follows_a_name_to_a_passage_that_shares_no_word_with_the_question():
    passages = [*OTHERS, SECOND, FIRST]
    assert whichfacts.prune(ASKED, passages, selector="paths", k=2) == [SECOND, FIRST]
    assert SECOND not in whichfacts.prune(ASKED, passages, selector="bm25", k=2)


def test_prune_returns_the_callers_own_objects_within_a_budget_of_tokens():
    document = SimpleNamespace(page_content=FIRST["text"], metadata={})
    items = ["Salt Roads " * 50, ("Oslo", "is in", "Norway"), document]
    (kept,) = whichfacts.prune(ASKED, items, selector="bm25", tokens=12)
    assert kept is document
    assert whichfacts.prune(ASKED, triples=items, selector="order", k=2) == items[:2]
    with pytest.raises(whichfacts.InputError, match="no meaning for passages"):
        whichfacts.prune(ASKED, items, selector="degree", k=1)


def test_a_selector_learns_from_passages(write, tmp_path):
    """Here the right passage is the one that shares nothing with the question."""
    passages = [*(other["text"] for other in OTHERS), "Nothing else."]
    rows = [{"question": f"Which author {n}?", "passages": passages, "gold": [6]} for n in range(6)]
    out = str(tmp_path / "own.json")
    assert (
        main(["learn", "--data", write("p.json", json.dumps(rows)), "--out", out, "-k", "1"]) == 0
    )
    assert whichfacts.prune("Which author?", passages, selector=out, k=1) == passages[6:]
