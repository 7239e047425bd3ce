"""One graph in the layouts of many programs, and what becomes of a damaged one."""

import json
import random
from pathlib import Path

import pandas as pd
import pytest

from whichfacts.core.errors import InputError
from whichfacts.data.graphs.read import read_graph
from whichfacts.data.load import DataSpec, load_corpus

EDGES = [["Ada", "tutors", "Bo"], ["Bo", "lives in", "Oslo"]]
NAMES = ["Ada", "Bo", "Oslo"]
PLAIN = {" | ".join(edge) for edge in EDGES}
HASH = "0f" * 16


def facts(path):
    graph = read_graph(Path(path))
    every = map(graph.fact, range(len(graph)))
    return {
        " | ".join(filter(None, (f.subject, f.relation, f.object, f.description))) for f in every
    }


def neo4j(name, key="name"):
    return {"identity": NAMES.index(name), "labels": ["__Entity__"], "properties": {key: name}}


def related(s, r, o):
    return {"identity": 9, "start": NAMES.index(s), "end": NAMES.index(o), "type": r}


LAYOUTS = {
    "lists": {
        "Entities": [{"entityName": name, "source_id": "c1"} for name in NAMES],
        "Relations": [{"src_id": s, "relation": r, "tgt_id": o} for s, r, o in EDGES],
    },
    "wrapped": {
        "elements": {
            "nodes": [{"data": {"id": f"n{i}", "name": name}} for i, name in enumerate(NAMES)],
            "edges": [
                {"data": {"source": f"n{NAMES.index(s)}", "target": o, "label": r}}
                for s, r, o in EDGES
            ],
        }
    },
    "keyed": {
        "nodes": {name: {"name": name, "properties": {"file_size": 3}} for name in NAMES},
        "relations": {r: {"label": r, "source_id": s, "target_id": o} for s, r, o in EDGES},
        "triplets": EDGES,
    },
    "lines": [
        *({"type": "entity", "name": name} for name in NAMES),
        *({"type": "relation", "from": s, "relationType": r, "to": o} for s, r, o in EDGES),
    ],
    "documents": [
        {"nodes": [], "relationships": [{"source": {"id": s}, "type": r, "target": {"id": o}}]}
        for s, r, o in EDGES
    ],
    "labels": {"entities": NAMES, "edges": ["tutors", "lives in"], "relations": EDGES},
    "pairs": {"graph_dict": {s: [[r, o]] for s, r, o in EDGES}},
    "chunks": {"docs": [{"passage": "So it is.", "extracted_triples": [edge]} for edge in EDGES]},
    "records": [{"a": neo4j(s), "r": related(s, r, o), "b": neo4j(o)} for s, r, o in EDGES],
    "paths": [
        {"p": {"start": neo4j(s), "end": neo4j(o), "segments": [segment]}}
        for s, r, o in EDGES
        for segment in [{"start": neo4j(s), "relationship": related(s, r, o), "end": neo4j(o)}]
    ],
    "named by id": [
        {"a": neo4j(s, "id"), "r": related(s, r, o), "b": neo4j(o, "id")} for s, r, o in EDGES
    ],
    "driver": [{"r": [{"name": s}, r, {"name": o}]} for s, r, o in EDGES],
    "own edges": {
        "entities": [{"name": s, "relations": [{"type": r, "target": o}]} for s, r, o in EDGES]
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_nesting_gives_the_same_facts(write, layout):
    assert facts(write("g.json", json.dumps(LAYOUTS[layout]))) == PLAIN


def damaged(value, rng):
    """`value` with one thing in it removed, or replaced by something of another shape."""
    if not (isinstance(value, list | dict) and value) or rng.random() < 0.1:
        return rng.choice([None, "", [], {}, [[]], [None], {"": None}])
    copy = value.copy()
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if rng.random() < 0.2:
        del copy[key]
    else:
        copy[key] = damaged(value[key], rng)
    return copy


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_damaged_file_is_refused_or_states_nothing_false(write, layout):
    true = {(s, relation, o) for s, r, o in EDGES for relation in (r, "is related to")}
    for seed in range(40):
        path = write("g.json", json.dumps(damaged(LAYOUTS[layout], random.Random(seed))))
        try:
            found = {tuple(fact.split(" | ")) for fact in facts(path)}
        except InputError as error:
            assert "g.json" in str(error)
            continue
        # A node that lost its name goes by its id.
        assert {fact for fact in found if {fact[0], fact[2]} <= set(NAMES)} <= true, seed
        assert {fact[1] for fact in found} <= {fact[1] for fact in true}, seed


def test_a_folder_of_json_stores_is_read(write, tmp_path):
    write("storage/property_graph_store.json", json.dumps(LAYOUTS["keyed"]))
    write("storage/graph_store.json", '{"graph_dict": {}}')
    assert facts(tmp_path / "storage") == PLAIN


def test_a_file_of_something_else_is_refused_with_what_it_holds(write):
    with pytest.raises(InputError, match="found: colours, sizes"):
        facts(write("g.json", '{"colours": ["red", "tan", "blue"], "sizes": [1, 2, 3]}'))


def test_tables_under_headings_are_read_with_the_properties_in_their_cells(write):
    content = (
        "# ENTITIES\nentity_name,graph_data\n"
        "Ada,\"{'entity_type': 'person', 'description': 'A tutor'}\"\n\n"
        "# RELATIONS\nsrc_entity,tgt_entity,graph_data\nAda,Bo,{'description': 'Weekly'}\n\n"
        "# RELATIONSHIPS\nrelationship_id,data\nr,\"{'src_id': 'Ada', 'tgt_id': 'Bo'}\"\n"
    )
    assert facts(write("export.csv", content)) == {"Ada | person | A tutor", "Ada | Bo | Weekly"}


def test_a_property_is_a_fact_unless_it_serves_a_program_and_doubt_is_noted(write):
    own = {"id": "Kettle", "weight": "1 kg", "color": "#ff0000", "parent": HASH, "file_path": "a"}
    path = write("g.json", json.dumps({"nodes": [own], "links": [], "events": ["sold"]}))
    assert facts(path) == {"Kettle | weight | 1 kg"}
    notes = " ".join(read_graph(Path(path)).found.notes)
    assert "color, parent" in notes and "events" in notes


def test_further_columns_of_an_edge_list_are_facts(write):
    path = write("g.csv", ",head,relation,tail,since,confidence\n0,Ada,tutors,Bo,2019,0.9\n")
    assert facts(path) == {"Ada | tutors | Bo", "Ada | since (Bo) | 2019"}


def test_lightrag_nodes_in_neo4j_go_by_their_entity_id(write):
    content = (
        "_id,_labels,entity_id,entity_type,description,_start,_end,_type\n"
        "0,:base:person,Ada,person,A tutor,,,\n1,:base:person,Bo,person,,,,\n"
        ",,,,Weekly,0,1,DIRECTED\n"
    )
    expected = {"Ada | person | A tutor", "Bo | is a | person", "Ada | Bo | Weekly"}
    assert facts(write("g.csv", content)) == expected


def graphml(*edges):
    keys = "".join(
        f'<key id="{k}" attr.name="{k}" attr.type="string"/>' for k in ("description", "source_id")
    )
    body = "".join(
        f'<edge source="{s}" target="{o}"><data key="description">{d}</data>'
        f'<data key="source_id">{chunks}</data></edge>'
        for s, o, d, chunks in edges
    )
    return f'<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{keys}<graph>{body}</graph></graphml>'


def test_a_control_character_in_graphml_is_a_space(write):
    path = write("g.graphml", graphml(("Ada", "Bo", "page\fbreak&#11;here", "")))
    assert facts(path) == {"Ada | Bo | page break here"}


def test_graphrag_tables_outrank_its_snapshot_and_give_their_chunks(write, tmp_path):
    folder = Path(write("out/graph.graphml", graphml(("ADA", "BO", "", "")))).parent
    ada = {"id": HASH, "human_readable_id": 0, "title": "ADA"}
    edge = {"source": "ADA", "target": "BO", "description": "Weekly", "text_unit_ids": ["u"]}
    tables = {
        "entities": ada | {"type": "PERSON", "description": "A tutor", "__index_level_0__": 4},
        "nodes": ada | {"degree": 1, "top_level_node_id": HASH},
        "relationships": edge | {"human_readable_id": 0},
        "text_units": {"id": "u", "text": "Ada tutors Bo weekly."},
    }
    for name, row in tables.items():
        pd.DataFrame([row]).to_parquet(folder / f"create_final_{name}.parquet")
    assert facts(folder) == {"ADA | PERSON | A tutor", "ADA | BO | Weekly"}
    (problem,) = load_corpus(
        DataSpec(write("q.txt", "Who is Ada?"), str(folder), chunks=3)
    ).problems
    assert [f.description for f in problem.facts if f.is_passage] == ["Ada tutors Bo weekly."]


def test_the_chunks_that_the_facts_owe_most_to_come_first(write):
    edges = (
        ("Ada", "Bo", "Weekly", "a&lt;SEP&gt;b"),
        ("Ada", "Cy", "Daily", "b"),
        ("X", "Y", "Far", "c"),
    )
    graph, questions = write("index/g.graphml", graphml(*edges)), write("q.txt", "Who is Ada?")
    with pytest.raises(InputError, match="no text chunks"):
        load_corpus(DataSpec(questions, graph, chunks=3))
    write("index/kv_store_text_chunks.json", json.dumps({k: {"content": k * 3} for k in "abc"}))
    (problem,) = load_corpus(DataSpec(questions, graph, chunks=3)).problems
    assert [f.description for f in problem.facts if f.is_passage] == ["bbb", "aaa"]


GOOD = json.dumps({"question": "Who is Ada?", "triples": EDGES[:1]})
BAD_ROWS = {
    "gap.csv": ("subject,relation,object\nAda,tutors,\nAda,tutors,Bo\n", "line 2"),
    "wide.csv": ("subject,relation,object\nAda,tutors,Bo\nA,b,c,d\nAda,tutors,Bo\n", "line 3"),
    "g.nt": ("<urn:Ada> <urn:tutors> <urn:Bo> .\n<urn:a b> <urn:c> <urn:d> .\n", "line 2"),
    "loose.json": (
        '{"nodes": [{"id": 1, "name": "Ada"}, {"id": 2, "name": "Bo"}], "links": ['
        '{"source": 1, "target": 2, "label": "tutors"}, {"source": 1, "target": 7}]}',
        "edge 2",
    ),
    "cut.jsonl": (f'{{"question": "Who\n{GOOD}\n', "line 1"),
    "pair.jsonl": (f'{GOOD}\n{{"question": "?", "triples": [["a", "b"]]}}\n', "line 2"),
    "long.csv": ("question,subject,relation,object\nWho?,Ada,,Cy\n,Ada,tutors,Bo\n", "line 2"),
}


@pytest.mark.parametrize("name", BAD_ROWS)
def test_a_bad_row_stops_the_run_or_is_skipped_and_named(load, name):
    content, place = BAD_ROWS[name]
    with pytest.raises(InputError, match=f"{name}, {place}.*--skip-bad-rows"):
        load(name, content)
    corpus = load(name, content, skip_bad_rows=True)
    assert {(f.subject, f.object) for p in corpus.problems for f in p.facts} == {("Ada", "Bo")}
    assert corpus.notes[0] == "Bad rows skipped: 1."
    assert f"{name}, {place}" in corpus.notes[1]


@pytest.mark.parametrize(
    ("edge", "fact"),
    [
        ({"target": "Bo", "relationship_name": "tutors"}, "Ada | tutors | Bo"),
        ({"destination": "Bo", "relationship": "tutors"}, "Ada | tutors | Bo"),
        ({"target": "Bo", "name": "TUTORS", "fact": "Weekly."}, "Ada | TUTORS | Bo | Weekly."),
    ],
)
def test_a_memory_stores_edges_are_read_and_its_records_own_fields_are_not(write, edge, fact):
    own = {"version": 3, "updated_at": 17, "ontology_valid": False}
    nodes = [{"id": "Ada", **own, "metadata": {"index_fields": ["name"]}}, {"id": "Bo", **own}]
    content = json.dumps({"nodes": nodes, "edges": [{"source": "Ada", **edge}]})
    assert facts(write("g.json", content)) == {fact}


def test_an_edge_with_an_unknown_end_names_its_fields_and_the_flag(write):
    content = json.dumps(
        {"nodes": [], "edges": [{"source": "Ada", "rel": "tutors", "pupil": "Bo"}]}
    )
    with pytest.raises(InputError, match=r"has no object.* pupil.* --field object=KEY"):
        facts(write("g.json", content))
