"""`paths` and the retrieval baselines, on graphs whose evidence is planted."""

import logging
import random

import bm25s
import networkx as nx
import numpy as np
import pytest

from whichfacts import Fact, InputError, prune
from whichfacts.core.graph import Echoes, mentions, undirected
from whichfacts.core.prompts import context_tokens
from whichfacts.selectors.baselines import Candidates, bm25_scores
from whichfacts.selectors.routes import Network

FAMILY = [
    ("Ada", "profession", "botanist"),
    ("Ada", "birthplace", "Leeds"),
    ("Ada", "spouse", "Ben"),
    ("Ben", "profession", "printer"),
    ("Ben", "parent", "Cy"),
    ("Di", "parent", "Ben"),
    ("Cy", "religion", "Quaker"),
    ("Cy", "birthplace", "Cork"),
    ("Di", "religion", "Baptist"),
    ("Eve", "religion", "Quaker"),
]
DRUGS = [
    ("metformin", "lowers", "blood sugar"),
    ("warfarin", "prevents", "clotting"),
    ("salbutamol", "widens", "airways"),
]


def paths(question, triples, **settings):
    return prune(question, triples, selector="paths", **settings)


def test_a_chain_is_kept_whole_though_it_shares_no_word_with_the_question():
    kept = paths("What is the faith of the mother of Ada's husband?", FAMILY, k=3)
    assert kept == [FAMILY[2], FAMILY[4], FAMILY[6]]


@pytest.mark.parametrize("entities", [["Ben"], "ben", iter(["nobody", "Ben"])])
def test_stated_entities_stand_for_a_name_that_the_question_lacks(entities):
    assert paths("What is his job?", FAMILY, k=1, entities=entities) == [FAMILY[3]]


def test_two_constraints_meet_though_both_are_hubs():
    triples = [(f"player{n}", "position", "Striker") for n in range(150)]
    triples += [(f"player{n}", "nationality", "Ghana") for n in range(148, 300)]
    random.Random(0).shuffle(triples)
    kept = paths("Name a Striker from Ghana", triples, k=4)
    assert sorted(subject for subject, _, _ in kept) == ["player148"] * 2 + ["player149"] * 2


def test_many_entities_meet_by_the_relation_that_is_asked_for():
    people = ["Ada", "Ben", "Cy", "Di", "Eve", "Flo"]
    relations = ["visited", "painted", "sold", "cleaned", "founded", "left"]
    facts = [Fact(person, relation, "Mill") for person in people for relation in relations]
    routes, _ = Network(facts, people).search(lambda some: np.zeros(len(some)))
    assert len(routes) < 5_000  # of millions
    kept = paths("What was founded by them all?", facts, k=6, entities=people)
    assert kept == [fact for fact in facts if fact.relation == "founded"]


@pytest.mark.parametrize("selector", ["paths", "bm25", "dense", "rerank"])
@pytest.mark.parametrize("language", ["C++", "C#", "C"])
def test_a_sign_tells_names_apart(selector, language):
    designers = {"C++": "Stroustrup", "C#": "Hejlsberg", "C": "Ritchie"}
    triples = [(name, "designed by", designer) for name, designer in designers.items()]
    (kept,) = prune(f"Who designed {language}?", triples, selector=selector, k=1)
    assert kept[0] == language


@pytest.mark.parametrize("selector", ["paths", "bm25"])
@pytest.mark.parametrize(
    ("question", "items"),
    [
        ("종탑은 누가 세웠나요?", ["다리는 강 위에 있다.", "석공이 종탑을 세웠다."]),
        ("종탑에는 무엇이 있나요?", [("다리", "보유", "난간"), ("종탑", "보유", "시계")]),
        ("锂呢?", ["钠很软。", "锂很轻。"]),
        ("猫は?", [("犬", "好物", "骨"), ("猫", "好物", "魚")]),
        ("What is at -4?", [("4", "holds", "milk"), ("-4", "holds", "ice")]),
    ],
)
def test_a_name_is_found_in_any_script(selector, question, items):
    assert prune(question, items, selector=selector, k=1) == items[1:]


@pytest.mark.parametrize("seed", range(5))
def test_bm25_agrees_with_bm25s(seed):
    rng = random.Random(seed)
    asked, *texts = ([f"w{rng.randrange(9)}" for _ in range(rng.randint(1, 9))] for _ in range(12))
    index = bm25s.BM25()
    index.index(texts, show_progress=False)
    facts = [Fact.passage(" ".join(text)) for text in texts]
    scores = bm25_scores(Candidates(" ".join(asked), facts, 1, [], [], rng))
    assert scores == pytest.approx(index.get_scores(asked).tolist(), abs=1e-5)


@pytest.mark.parametrize("selector", ["paths", "bm25", "dense", "rerank"])
def test_a_choice_logs_nothing(selector, caplog):
    prune("Which inhaler?", DRUGS, selector=selector, k=1)  # which loads the models
    caplog.clear()
    with caplog.at_level(logging.DEBUG):
        prune(f"Which pill, {selector}?", [*DRUGS, "A pill is swallowed."], selector=selector, k=1)
    assert not caplog.records


def test_a_hub_does_not_crowd_out_the_next_hop():
    crowd = [(f"person{n}", "birthplace", "Leeds") for n in range(500)]
    river = ("Leeds", "river", "Aire")
    kept = paths("Which river is in the birthplace of Ada?", [*crowd, *FAMILY, river], k=2)
    assert kept == [FAMILY[1], river]


def test_a_route_goes_on_through_a_node_without_a_name():
    triples = [
        ("Ada", "people.person.education", "m.0x1"),
        ("m.0x1", "education.education.degree", "BSc"),
        ("m.0x1", "education.education.institution", "Girton"),
        ("Ada", "people.person.gender", "female"),
    ]
    assert paths("Which institution did Ada attend?", triples, k=2) == [triples[0], triples[2]]


def test_descriptions_serve_as_relations():
    edges = [
        ("MARA", "ORIN", "Mara once lent Orin a boat."),
        ("TESS", "MARA", "Tess is the sister of Mara, and three years older."),
        ("TESS", "OBOE", "Tess plays the oboe on Sundays."),
        ("TESS", "KELP LTD", "Tess is employed by Kelp Ltd as a diver."),
        ("ORIN", "BRINE CO", "Orin is employed by Brine Co."),
    ]
    facts = [Fact(source, "", target, description=text) for source, target, text in edges]
    assert paths("Who employs Mara's sister?", facts, k=2) == [facts[1], facts[3]]


@pytest.mark.parametrize("selector", ["dense", "dense=minilm", "rerank", "paths"])
def test_meaning_decides_where_the_question_names_no_node(selector):
    assert prune("Which inhaler eases asthma?", DRUGS, selector=selector, k=1) == DRUGS[2:]


def test_bm25_prefers_the_rarer_word_and_order_the_first_facts():
    triples = [("b", "looks dark", "red"), ("c", "looks dark", "red"), ("d", "placeOfBirth", "e")]
    assert prune("red births?", triples, selector="bm25", k=1) == triples[2:]
    assert prune("red births?", triples, selector="order", k=2) == triples[:2]


@pytest.mark.parametrize(
    ("question", "named"),
    [
        ("Who runs New York?", ["New York"]),
        ("Who sang in The Who?", ["The Who"]),
        ("Who was the buddha?", ["Gautama Buddha"]),
        ("Who is the one?", []),
    ],
)
def test_mentions(question, named):
    nodes = ["York", "New York", "New York Times", "The Who", "Who", "Gautama Buddha"]
    assert [mention.node for mention in mentions(question, nodes, (), Echoes(question))] == named


@pytest.mark.parametrize("seed", range(25))
def test_what_is_kept_fits_and_is_connected_to_the_entity(seed):
    rng = random.Random(seed)
    edges = nx.connected_watts_strogatz_graph(20, 4, 0.5, seed=seed).edges
    relations = "owns", "lives next door to", "likes", "is a distant cousin of"
    facts = [Fact(f"n{a}", rng.choice(relations), f"n{b}") for a, b in edges]
    question, k, tokens = "Who likes what n0 owns?", rng.randint(1, 12), rng.randint(12, 80)
    by_facts, by_tokens = paths(question, facts, k=k), paths(question, facts, tokens=tokens)
    assert len(by_facts) == k
    assert context_tokens(by_tokens) <= tokens
    for kept in map(undirected, (by_facts, by_tokens)):
        assert "n0" in kept
        assert nx.is_connected(kept)


@pytest.mark.parametrize("selector", ["paths", "bm25"])
@pytest.mark.parametrize("question", ["", "?", "the", "Ada", "艾达的配偶是谁"])
def test_odd_questions_and_facts_still_get_a_choice(selector, question):
    triples = [("Ada", "-", "Ada"), ("艾达", "配偶", "本"), ("?", "of", "!")]
    assert len(prune(question, triples, selector=selector, k=2, entities=["Ada", "?"])) == 2


@pytest.mark.parametrize("name", ["bm25=minilm", "dense="])
def test_only_a_selector_with_a_model_takes_one(name):
    with pytest.raises(InputError, match="take a model"):
        prune("Why?", DRUGS, selector=name, k=1)
