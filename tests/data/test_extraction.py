"""Finding a question's entities, and the facts around them."""

import json
import random

import pytest

from whichfacts.cli import main
from whichfacts.core.domain import load_domain
from whichfacts.core.errors import InputError
from whichfacts.core.facts import Fact, Problem
from whichfacts.core.graph import Echoes, anchors, mentions, within_hops
from whichfacts.data.graphs.edges import GraphNotes
from whichfacts.data.graphs.extraction import Extractor, KnowledgeGraph

NAMES = ["New York", "York", "ada_of_kent", "The Who", "Ina", "C", "C++", "Zoë", "battery", "東京"]
NAMES += ["EBENEZER SCROOGE", "Москва", "A", "C#", "-4", "4", "12", "갈매기호", "고양이", "锂"]


def extract(edges, question, hops=2, max_facts=32, selector="paths"):
    graph = KnowledgeGraph([(*edge, "")[:4] for edge in edges], GraphNotes())
    extractor = Extractor(graph, load_domain("general"), hops, max_facts, selector)
    return extractor.extract(Problem("p", question, ()))


@pytest.mark.parametrize(
    ("question", "named"),
    [
        ("Who founded new york?", {"New York"}),
        ("Is York older than New York?", {"York", "New York"}),
        ("who is Ada of Kent's son ?", {"ada_of_kent"}),
        ("When did The Who split?", {"The Who"}),
        ("A man in a hat asked the who and why", set()),
        ("Who made C++?", {"C++"}),
        ("Who made C#, and who C?", {"C#", "C"}),
        ("What freezes at -4?", {"-4"}),
        ("Count 1, 2", set()),
        ("갈매기호에는 고양이가 있나요?", {"갈매기호", "고양이"}),
        ("C#是谁设计的,锂呢", {"C#", "锂"}),
        ("Does Zoe sell batteries?", {"Zoë", "battery"}),
        ("東京の人口は?", {"東京"}),
        ("Где москва?", {"Москва"}),
        ("Why is Scrooge mean?", {"EBENEZER SCROOGE"}),
        ("Who is Jane Scrooge of Yorkshire?", set()),
    ],
)
def test_extraction_conditions_and_selectors_link_the_same_entities(question, named):
    edges = [(name, "is", "thing") for name in NAMES]
    assert set(extract(edges, question).anchors) == named
    assert set(anchors(Problem("p", question, tuple(Fact(*edge) for edge in edges)))) == named
    weighed = mentions(question, NAMES, (), Echoes(question))
    assert {m.node for m in weighed if m.sureness == 1} <= named <= {m.node for m in weighed}


@pytest.mark.parametrize("seed", range(30))
def test_extraction_agrees_with_networkx_whatever_the_order_of_edges(seed):
    rng = random.Random(seed)
    edges = [
        (f"n{rng.randrange(25)}", rng.choice("pq"), f"n{rng.randrange(25)}") for _ in range(40)
    ]
    hops, starts = rng.randint(1, 3), [edges[0][0], edges[1][2]]
    question = " or ".join(starts)
    reachable = set(within_hops([Fact(*edge) for edge in edges], starts, hops))
    assert set(extract(edges, question, hops, 99).facts) == reachable
    few = extract(edges, question, hops, 5).facts
    assert len(few) == len(set(few)) <= 5
    assert set(within_hops(few, starts, hops)) == set(few) <= reachable
    assert extract(rng.sample(edges, 40), question, hops, 5).facts == few


def test_a_hub_does_not_crowd_out_the_path():
    path = [("Zed", "spouse", "Zia"), ("Zia", "born in", "Oslo")]
    crowd = [(f"man{i}", "gender", "male") for i in range(500)] + [("Zed", "gender", "male")]
    facts = extract(crowd + path, "Where was the wife of Zed born?").facts
    assert {Fact(*edge) for edge in path} <= set(facts)
    assert len(facts) <= 3 + 4  # and a few examples of the crowd


def test_the_path_between_two_hubs_is_kept():
    spokes = [(hub, "links", f"{hub}{i}") for hub in ("east", "west") for i in range(100)]
    path = [("east", "links", "zone"), ("west", "links", "zone")]
    assert {Fact(*e) for e in path} <= set(extract(spokes + path, "east to west?", 2, 6).facts)


def test_descriptions_that_match_the_question_come_first():
    edges = [("Ada", "", f"n{i}", f"Ada met person {i}.") for i in range(50)]
    edges.append(("Ada", "", "zoo", "Ada fed the penguins."))
    (fact,) = extract(edges, "Did Ada like a penguin?", 1, 1).facts
    assert fact.object == "zoo"


def test_a_value_counts_when_it_is_a_name_or_all_that_matches(load, write):
    nodes = [{"id": "Ada", "type": "person", "role": "Neo"}, {"id": "Bo", "type": "person"}]
    graph = write("g.json", json.dumps({"nodes": nodes, "links": []}))
    corpus = load("q.txt", "Is Bo a person like Neo?\nName a person.\nAda?", graph=graph)
    assert [set(p.anchors) for p in corpus.problems] == [{"Bo", "Neo"}, {"person"}, {"Ada"}]
    assert {fact.subject for fact in corpus.problems[2].facts} == {"Ada"}


def test_entities_come_from_a_column_and_misses_are_named(load, write):
    graph = write("kb.tsv", "ada\tknows\tbo\nbo\tknows\tcy\n")
    table = "id,question,answer,entity\n1,Whom does she know?,bo|cy,Ada\n2,And cy?,,\n3,And Di?,,\n"
    corpus = load("q.csv", table, graph=graph, hops=1)
    assert [[f.object for f in p.facts] for p in corpus.problems] == [["bo"], ["cy"], []]
    assert corpus.problems[0].answers == ("bo", "cy")
    assert "1 of 3 questions matched nothing" in corpus.notes[-1]
    assert "3 ('And Di?')" in corpus.notes[-1]
    with pytest.raises(InputError, match=r"No question .* names such as 'ada'"):
        load("q.txt", "Who is Di?\n", graph=graph)


@pytest.mark.parametrize(
    ("name", "header"), [("q.txt", ""), ("q.txt", "question\n"), ("q.csv", "Question\n")]
)
def test_a_list_of_questions_keeps_its_commas(load, write, name, header):
    questions = ["Who is ada, really?", "And bo, then?"]
    corpus = load(name, header + "\n".join(questions), graph=write("kb.tsv", "ada\tknows\tbo\n"))
    assert [problem.question for problem in corpus.problems] == questions


def test_the_question_steers_the_walk_to_a_far_fact_among_thousands(write, capsys):
    relations = [f"link{letter}" for letter in "abcdefghijklmnopqrs"]

    def fan(node, wanted):
        return [(node, relation, f"{node}x{n}") for n, relation in enumerate([*relations, wanted])]

    first = fan("Ada", "spouse")
    second = [edge for _, _, node in first for edge in fan(node, "teacher")]
    third = [edge for _, _, node in second for edge in fan(node, "town")]
    graph = write("kb.tsv", "".join("\t".join(edge) + "\n" for edge in first + second + third))
    question = "Where is the city of the tutor of Ada's husband?"
    record = {"question": question, "gold": [first[-1], second[-1], third[-1]]}
    data = write("questions.jsonl", json.dumps(record))

    def all_evidence(*flags):
        source = "--graph", graph, "--data", data, "--hops", "3", "--max-facts", "8"
        assert main(["selectors", *source, "--selector", "order", "-k", "8", "--json", *flags]) == 0
        return json.loads(capsys.readouterr().out)["all_evidence"]

    assert all_evidence() == 1
    assert all_evidence("--extract", "order") == 0


def test_a_neighbourhood_that_fits_needs_no_model(load, write, tmp_path):
    graph, absent = write("kb.tsv", "ada\tknows\tbo\nbo\tknows\tcy\n"), tmp_path / "absent"
    corpus = load("q.txt", "Who is ada?", graph=graph, extract=f"paths={absent}")
    assert [fact.object for fact in corpus.problems[0].facts] == ["bo", "cy"]
    with pytest.raises(InputError, match="Cannot load the encoder"):
        load("q.txt", "Who is ada?", graph=graph, extract=f"paths={absent}", max_facts=1)
    with pytest.raises(InputError, match="Did you mean 'paths'"):
        load("q.txt", "Who is ada?", graph=graph, extract="path")
