"""Domain files, and drafting them."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from whichfacts.cli import main
from whichfacts.core.domain import BUILT_IN, load_domain
from whichfacts.core.errors import InputError
from whichfacts.data.load import DataSpec, load_corpus

BATTERY = BUILT_IN["battery"].read_text(encoding="utf-8")
GOALS = (
    "Name,Design Goal,Limits,Hints,Best\n"
    'A,Seal a crack under water,"Limits:\n1) cheap\n2) safe",'
    '"{""fillers"": {""clay"": ""swells""}}",gel\n'
    'B,Stop rust on a ship hull,"1) thin\n2) hard",{},zinc\n'
)


def test_a_file_saved_on_windows_is_the_same_domain(write):
    path = write("mine.TOML", BATTERY.replace("\n", "\r\n").encode("utf-16"))
    assert load_domain(path) == load_domain("battery")


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_domain_is_a_valid_file(name):
    assert load_domain(BUILT_IN[name]) == load_domain(name)


def test_a_built_in_domain_needs_no_pydantic():
    code = "import sys, whichfacts; whichfacts.prune('a?', [('a', 'b', 'c')], k=1, selector='bm25')"
    code += "; print({'pydantic', 'pandas', 'torch', 'inspect_ai'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_roles_and_numbers_may_be_typed_loosely(write):
    loose = BATTERY.replace('role = "outcome"', 'Role = "Outcome."').replace("= 1.3", '= "1.3"')
    assert load_domain(write("mine.toml", loose)) == load_domain("battery")


def test_what_a_file_leaves_out_comes_from_general(write):
    domain = load_domain(write("drugs.toml", '[columns]\nquestion = "ask"'))
    assert domain == replace(load_domain("general"), name="drugs", question_columns=("ask",))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("name = ", "not valid TOML"),
        ("format = 2", "of version 2, and this whichfacts reads up to 1"),
        ('promt = "x"', "Did you mean 'prompt'"),
        ('prompt = "{facts}"', "lacks {question}"),
        ('outcome_role = "cure"', r"Add \[roles.cure\]"),
        ('[roles.a]\nboost = "high"', "roles.a.boost should be a valid number.*got 'high'"),
        ("[roles.a]\nboost = nan", "boost must be a number"),
        ("[roles.a]\ncues = [1]", "roles.a.cues.1 should be a valid string; got 1"),
        ("[roles.a]\nboost = -1", "boost must be a number, 0 or more"),
        ("[columns]\nid = 3", "columns.id should be a valid list; got 3"),
        ('columns = "id"', r"\[columns\] must be a table"),
        ('roles = ["a"]', "roles should be a valid dict"),
        ('relations = "a"', "relations should be a valid list"),
        ('[[relations]]\nlabel = "a"\nkind = 2', "relations.1.kind should be a valid string"),
        ('[[relations]]\nrole = ""', "relation 1 has no label"),
        ('[[relations]]\nlabel = "a"\n[[relations]]\nlabel = "a"', "of an earlier one"),
        ('[[relations]]\nlabel = "a"\nkind = "x"\nsubject = "x"', "hangs from 'x'"),
    ],
)
def test_a_mistake_is_named(write, content, message):
    with pytest.raises(InputError, match=f"bad.toml.*{message}"):
        load_domain(write("bad.toml", content))


def test_a_domain_gives_roles_to_plain_triples(load, write):
    domain = write("d.toml", '[roles.effect]\n[[relations]]\nlabel = "treats"\nrole = "effect"')
    content = '{"question": "?", "triples": [["a", "treats", "b"], ["b", "is", "c"]]}'
    assert [f.role for f in load("p.jsonl", content, domain=domain).problems[0].facts] == [
        "effect",
        "",
    ]


def test_a_draft_loads_the_table_that_it_came_from(write, tmp_path):
    data, out = write("goals.csv", GOALS), str(tmp_path / "goals.toml")
    command = ["domain", "--data", data, "--answer", "best", "--out", out]
    assert main(command) == 0
    first = load_corpus(DataSpec(data, domain=out)).problems[0]
    assert (first.question, first.answers) == ("Seal a crack under water", ("gel",))
    assert [(fact.role, fact.object) for fact in first.facts] == [
        *[("name", "A"), ("limits", "cheap"), ("limits", "safe"), ("hints", "clay: swells")]
    ]
    assert main(command) == 2  # it would overwrite the user's edits


def test_three_unknown_columns_are_fields_and_not_a_triple(write, capsys):
    data = write("t.tsv", "Goal\tLimit\tHint\nSeal a crack under water\tcheap\tclay\n")
    assert main(["domain", "--data", data]) == 0
    assert 'question = ["Goal"]' in capsys.readouterr().out


def test_a_draft_for_a_graph_lists_its_relations_whatever_they_hold(write, capsys):
    graph = write("g.tsv", 'subject\trelation\tobject\na\tsays "\\hi"\tb\nb\t見る\tc\nc\t見る\ta\n')
    assert main(["domain", "--graph", graph]) == 0
    domain = load_domain(write("g.toml", capsys.readouterr().out))
    assert list(domain.by_label) == ["見る", 'says "\\hi"']


def test_the_example_domain_maps_its_columns(load):
    example = str(Path(__file__).parents[2] / "examples/materials-design.toml")
    table = (
        "Goal Statement,Constraints,Materials,Methods,KG Graph Data\nSeal,1) cheap,gel,pour,{}\n"
    )
    (problem,) = load("goals.csv", table, domain=example).problems
    assert ([fact.object for fact in problem.facts], problem.answers) == (["cheap"], ("gel",))
