"""Selectors treat a passage as a fact."""

import json
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import whichfacts
from whichfacts.cli import main
from whichfacts.core.items import parse_items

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
    assert whichfacts.prune(ASKED, items, selector="order", k=2) == items[:2]
    with pytest.raises(whichfacts.InputError, match="no meaning for passages"):
        whichfacts.prune(ASKED, items, selector="degree", k=1)


@pytest.mark.parametrize(
    ("fields", "is_passage"),
    [
        ({"start": 0, "end": 39, "type": "chunk"}, True),
        ({"start": "00:01:05", "end": "00:01:09", "label": "speech"}, True),
        ({"source": "a.pdf", "start": 0, "end": 39, "description": "a novel"}, True),
        ({"from": "Ada", "to": "Ben", "subject": "Books", "type": "mail"}, True),
        ({"source": "en", "target": "fr"}, True),
        ({"from": "Ada", "to": "Ben", "relation": "knows"}, False),
        ({"start": "Ada", "end": "Ben", "type": "KNOWS"}, False),
        ({"source": "Ada", "target": "Ben", "description": "They met."}, False),
        ({"head": "Ada", "label": "knows", "tail": "Ben", "start": 0, "end": 9}, False),
    ],
)
def test_what_has_a_text_is_a_passage_unless_it_is_an_edge(load, fields, is_passage):
    record = {"text": FIRST["text"], **fields}
    (fact,) = parse_items([record]).values()
    assert (fact.description == FIRST["text"]) == fact.is_passage == is_passage
    for column in ("contexts", "facts"):
        (problem,) = load("p.jsonl", json.dumps({"question": ASKED, column: [record]})).problems
        assert problem.facts == (fact,)


def test_a_table_with_a_row_for_each_chunk_keeps_its_texts(load):
    table = "question,text,start,end,type\nWhy?,Because.,0,8,chunk\nWhy?,,8,8,chunk\n"
    assert load("p.csv", table).problems[0].facts == (whichfacts.Fact.passage("Because."),)


LOOKALIKES = ["Home | Fares | Contact", "if (day || night)", "[1]", '{"a": 1}', '["a", "b", "c"]']
BLANKS = ["", " \n", "\0", None, {"text": ""}, {"text": "", "start": 0, "end": 0, "type": "chunk"}]


def test_strings_are_triples_only_if_all_are(load):
    def kinds(items):
        return [fact.is_passage for fact in parse_items(items).values()]

    assert kinds(["a | b | c", '["a", "b", "d"]', *BLANKS]) == [False, False]
    assert kinds([*LOOKALIKES, *BLANKS]) == [True] * len(LOOKALIKES)
    row = {"question": "Why?", "contexts": LOOKALIKES + BLANKS, "gold": LOOKALIKES[:1]}
    (problem,) = load("p.jsonl", json.dumps(row)).problems
    assert [fact.description for fact in problem.facts] == LOOKALIKES
    assert problem.gold == problem.facts[:1]


@pytest.mark.parametrize("selector", ["paths", "bm25", "novelty"])
@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text(), st.lists(st.text() | st.text('|[]{}(),"1a \n') | st.sampled_from(LOOKALIKES)))
def test_no_retrieved_text_raises_or_is_lost(selector, question, texts):
    texts = [FIRST["text"], *texts]
    kept = whichfacts.prune(question, texts, selector=selector, k=len(texts))
    assert set(kept) == {text for text in texts if text.replace("\0", "").strip()}


@pytest.mark.parametrize("selector", ["dense", "rerank"])
def test_the_end_of_a_long_passage_counts(selector):
    filler = " ".join(f"Crate {n} was weighed on the quay." for n in range(75))
    passages = [f"{filler} Nothing else happened.", f"{filler} Ines Varga wrote Salt Roads."]
    assert (
        whichfacts.prune("Who wrote Salt Roads?", passages, selector=selector, k=1) == passages[1:]
    )


def test_a_selector_learns_from_passages(write, tmp_path):
    """Here the right passage is the one that shares nothing with the question."""
    passages = [*(other["text"] for other in OTHERS), "Nothing else."]
    rows = [{"question": f"Which author {n}?", "passages": passages, "gold": [6]} for n in range(6)]
    out = str(tmp_path / "own.json")
    assert (
        main(["learn", "--data", write("p.json", json.dumps(rows)), "--out", out, "-k", "1"]) == 0
    )
    assert whichfacts.prune("Which author?", passages, selector=out, k=1) == passages[6:]
