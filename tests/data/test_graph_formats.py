"""Each graph format gives facts that read correctly."""

import json
from pathlib import Path

import networkx as nx
import pytest

from whichfacts.core.errors import InputError
from whichfacts.data.graphs.read import read_graph
from whichfacts.data.load import DataSpec, load_corpus

PLAIN = {"Ada | knows | Bo", "Bo | lives in | Zürich", "Bo | likes | Ada"}
EDGES = [fact.split(" | ") for fact in sorted(PLAIN)]
PREFIXES = """
@prefix : <urn:x:> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
"""


def facts(path):
    graph = read_graph(Path(path))
    parts = (
        (f.subject, f.relation, f.object, f.description) for f in map(graph.fact, range(len(graph)))
    )
    return {" | ".join(filter(None, fact)) for fact in parts}


def rows(separator, *header):
    return "".join(separator.join(row) + "\n" for row in ([header] if header else []) + EDGES)


def network():
    graph, ids = nx.MultiDiGraph(), {"Ada": 1, "Bo": 2, "Zürich": 3}
    graph.add_nodes_from((id_, {"name": name}) for name, id_ in ids.items())
    graph.add_edges_from((ids[s], ids[o], {"label": r, "weight": 2.0}) for s, r, o in EDGES)
    return graph


FORMATS = {
    "kb.txt": rows("\t"),
    "bars.txt": rows("|"),
    "named.csv": "My graph\n\n" + rows(";", "Head", "Predicate", "Tail"),
    "between.csv": rows(",", "from", "verb", "to"),
    "arrays.json": json.dumps(EDGES),
    "objects.jsonl": "\n".join(json.dumps(dict(zip("spo", edge, strict=True))) for edge in EDGES),
    "links.json": json.dumps(nx.node_link_data(network(), edges="links")),
    "edges.json": json.dumps(nx.node_link_data(network(), edges="edges")),
    "graph.graphml": "\n".join(nx.generate_graphml(network())),
    "graph.ttl": PREFIXES + ":Ada :knows :Bo . :Bo :livesIn :Zürich ; :likes :Ada .",
    "graph.nt": "<urn:Ada> <urn:knows> <urn:Bo> .\n<urn:Bo> <urn:likes> <urn:Ada> .\n"
    "<urn:Bo> <urn:lives_in> <urn:Z%C3%BCrich> .\n",
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_same_facts(write, name):
    assert facts(write(name, FORMATS[name])) == PLAIN


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("parameter", ["data", "graph"])
def test_a_graph_alone_gets_sample_questions(write, name, parameter):
    corpus = load_corpus(DataSpec(**{parameter: write(name, FORMATS[name])}))
    assert corpus.problems[0].question == "What is known about Bo?"
    assert len(corpus.problems[0].facts) == 3
    assert "without questions" in corpus.notes[-1]


def test_a_file_without_a_header_loses_no_row_to_quotes_or_keywords(write):
    content = '"Weird Al\tsings\tsource\ns\ttype\to\nAl\tplays\t12"\n'
    assert facts(write("kb.tsv", content)) == {
        "Weird Al | sings | source",
        "s | type | o",
        'Al | plays | 12"',
    }


def test_an_unrecognised_header_is_flagged(write):
    graph = read_graph(Path(write("g.csv", rows(",", "Subjekt", "Prädikat", "Objekt"))))
    assert "line 1 is read as a triple" in graph.found.notes[0]


def test_a_header_is_known_by_its_relation_column(write):
    assert facts(write("g.csv", rows(",", "drug", "Relation", "target"))) == PLAIN


def test_graphrag_descriptions_are_the_content(write, tmp_path):
    edges = write(
        "g/relationships.csv", "id,source,target,description,weight\n9,ADA,BO,Ada taught Bo.,2\n"
    )
    write(
        "g/entities.csv",
        "id,human_readable_id,title,type,description,degree\nu,0,ADA,PERSON,A tutor.,1\n",
    )
    write("g/communities.csv", "id,title\n1,Community 1\n")
    (fact,) = load_corpus(DataSpec(edges)).problems[0].facts
    assert (fact.relation, fact.content) == ("", "Ada taught Bo.")
    assert facts(tmp_path / "g") == {"ADA | BO | Ada taught Bo.", "ADA | PERSON | A tutor."}


def test_lightrag_quotes_and_separators_are_removed_and_edges_keep_their_direction(write):
    content = """<graphml xmlns="http://graphml.graphdrawing.org/xmlns">
      <key id="d" for="edge" attr.name="description" attr.type="string"/>
      <key id="s" for="edge" attr.name="source_id" attr.type="string"/>
      <graph edgedefault="undirected"><node id='"ADA"'/><node id='"BO"'/>
      <edge source='"BO"' target='"ADA"'><data key="s">chunk-1</data>
      <data key="d">"Bo met Ada."&lt;SEP&gt;"Bo met Ada."&lt;SEP&gt;"They wed.</data></edge>
      </graph></graphml>"""
    assert facts(write("g.graphml", content)) == {"BO | ADA | Bo met Ada. They wed."}


FILM = {
    *("Ada | ACTED_IN | Dune", "Ada | roles (Dune) | Paul", "Ada | roles (Dune) | Leto"),
    *("Ada | is a | Person", "Ada | born | 1990", "Dune | is a | Film"),
}


def test_the_three_neo4j_exports_agree(write, tmp_path):
    apoc = (
        "_id,_labels,name,title,born,_start,_end,_type,roles\n0,:Person,Ada,,1990,,,,\n"
        '1,:Film,,Dune,,,,,\n,,,,,0,1,ACTED_IN,"[""Paul"",""Leto""]"\n'
    )
    write("admin/people.csv", "personId:ID(P),name,born:int,:LABEL\n1,Ada,1990,Person\n")
    write("admin/films.csv", "filmId:ID(F),title,:LABEL\n1,Dune,Film\n")
    roles = write(
        "admin/roles.csv", ":START_ID(P),roles:string[],:END_ID(F),:TYPE\n1,Paul;Leto,1,ACTED_IN\n"
    )
    records = [
        {
            "type": "node",
            "id": "0",
            "labels": ["Person"],
            "properties": {"name": "Ada", "born": 1990},
        },
        {"type": "node", "id": "1", "labels": ["Film"], "properties": {"title": "Dune"}},
        {
            "type": "relationship",
            "id": "0",
            "label": "ACTED_IN",
            "start": {"id": "0"},
            "end": {"id": "1"},
        }
        | {"properties": {"roles": ["Paul", "Leto"]}},
    ]
    assert facts(write("all.csv", apoc)) == FILM
    resaved = apoc.replace("_id,_labels", "Id,Labels").replace(
        "_start,_end,_type", "Start,End,Type"
    )
    assert facts(write("resaved.csv", resaved.replace(",0,1,", ",0.0,1.0,"))) == FILM
    assert facts(tmp_path / "admin") == FILM
    assert facts(write("all.json", "\n".join(map(json.dumps, records)))) == FILM
    assert load_corpus(DataSpec(str(tmp_path / "admin"))).problems[0].id == "Ada"
    with pytest.raises(InputError, match="Give the folder"):
        facts(roles)


def test_namesakes_stay_apart(write):
    content = "_id,_labels,name,_start,_end,_type\n1,,Paris,,,\n2,,Paris,,,\n,,,1,2,TWINS\n"
    assert facts(write("g.csv", content)) == {"Paris (1) | TWINS | Paris (2)"}


ONTOLOGY = """
:c_00001 a owl:Class ; skos:prefLabel "ZincAirCell"@en, "ZinkLuftZelle"@de ; skos:altLabel "ZAB" ;
  :p_00009 "breathes air"@en, "atmet Luft"@de ;
  rdfs:subClassOf :c_00002, :c_00404,
    [ a owl:Restriction ; owl:onProperty :p_00001 ; owl:someValuesFrom :c_00003 ],
    [ owl:onProperty :p_00001 ; owl:maxCardinality 2 ] .
:c_00002 rdfs:label "MetalAirCell" ; owl:equivalentClass [ owl:intersectionOf ( :c_00003
    [ owl:onProperty :p_00001 ; owl:allValuesFrom [ owl:unionOf ( :c_00003 :Iron ) ] ] ) ] .
:c_00003 rdfs:label "LiFePO4" ; :price [ :amount 3 ] .
:p_00001 a owl:ObjectProperty ; rdfs:label "hasElectrode" .
"""


def test_an_ontology_is_put_into_words(write):
    path = write("o/cells.ttl", PREFIXES + ONTOLOGY)
    assert facts(path) == {
        "Zinc Air Cell | is described as | breathes air",
        "Zinc Air Cell | is a kind of | Metal Air Cell",
        "Zinc Air Cell | has electrode | LiFePO4",
        "Zinc Air Cell | has electrode at most | 2",
        "Metal Air Cell | is a kind of | LiFePO4",
        "Metal Air Cell | has electrode only | LiFePO4 or Iron",
        "LiFePO4 | price amount | 3",
    }
    assert "left out: 1" in read_graph(Path(path)).found.notes[0]
    write("o/imported.ttl", PREFIXES + ':c_00404 rdfs:label "PrimaryCell" .')
    assert "Zinc Air Cell | is a kind of | Primary Cell" in facts(Path(path).parent)
    questions = write("q.txt", "What is a ZAB?\nAre zinc-air cells safe?\n")
    assert {p.anchors for p in load_corpus(DataSpec(questions, path)).problems} == {
        ("Zinc Air Cell",)
    }


def test_reading_a_graph_fetches_nothing(write, server):
    entity = f'<!DOCTYPE r [<!ENTITY x SYSTEM "{server.url}/x">]>'
    xml = f"""{entity}
      <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:e="urn:">
      <rdf:Description rdf:about="urn:Ada"><e:says>hi&x;</e:says></rdf:Description></rdf:RDF>"""
    imports = f"{PREFIXES} :o a owl:Ontology ; owl:imports <{server.url}/o> . :Ada :says 'hi' ."
    assert facts(write("g.rdf", xml)) == facts(write("g.ttl", imports)) == {"Ada | says | hi"}
    with pytest.raises(InputError, match="XML entities"):
        facts(write("g.graphml", f"{entity}<graphml>&x;</graphml>"))
    assert not server.requests


BAD = {
    "gap.csv": ("subject,relation,object\na,r,b\na,r,\n", "line 3: the edge has no object"),
    "header.csv": ("subject,relation,object\n", "has no edges"),
    "wide.csv": ("a,b,c,d\n1,2,3,4\n", "no subject column"),
    "order.tsv": ("".join(f"n{i}\tn{i + 1}\tnext\n" for i in range(9)), "in the last column"),
    "loose.json": ('{"nodes": [{"id": 1}], "links": [{"source": 1, "target": 2}]}', "edge 1"),
    "cut.graphml": (FORMATS["graph.graphml"][:-30], "not valid GraphML"),
    "cut.ttl": (PREFIXES + ":a :b", "not valid RDF"),
    "twins.owl": (
        PREFIXES
        + ":a :b _:n0 ."
        + "".join(f"_:n{i} :b _:n{i + 1} ; :c _:n{i + 1} . " for i in range(30)),
        "nested too deeply",
    ),
    "deep.ttl": (PREFIXES + ":a :b " + "[ :b " * 5000, "nested too deeply"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_graph_is_refused(write, name):
    content, message = BAD[name]
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        facts(write(name, content))
