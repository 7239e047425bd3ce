import random
from collections import Counter
from dataclasses import replace

import pytest

from whichfacts.core.conditions import Condition
from whichfacts.core.domain import Corpus, load_domain
from whichfacts.core.errors import InputError, NotApplicable
from whichfacts.core.facts import ROOT, Fact, Problem
from whichfacts.core.prompts import line, render
from whichfacts.data.load import DataSpec, load_corpus
from whichfacts.data.problems import facts_from_fields
from whichfacts.experiments import EXPERIMENTS
from whichfacts.experiments.steps import apply
from whichfacts.runs.plan import choose
from whichfacts.selectors.select import SELECTORS

BATTERY = load_domain("battery")
PAPER = choose(BATTERY, "paper")
APPLICABLE = [c for c, name in PAPER.items() if name not in ("renamed", "distractors")]


def marked_problem(name, domain=BATTERY):
    """A row in which every field has a marker that occurs nowhere else."""
    fields = [relation for relation in BATTERY.relations if relation.kind]
    values = {r.label: [f"{name}mark{i}x {name}topic{i}x"] for i, r in enumerate(fields)}
    values["has the keyword"] = [f"{name}key{i}x {name}topic{i}x" for i in range(2, 9)]
    question = f"What about {name}topic4x?"
    return Problem(name, question, facts_from_fields(values, domain), ("secret",), (ROOT,))


CHAIN = ["failure", "intervention", "mechanism", "property", "outcome"]
CORPUS = Corpus(tuple(map(marked_problem, "abcd")), BATTERY)
PROBLEM = CORPUS.problems[0]


def shown(name, problem=PROBLEM, corpus=CORPUS):
    return apply(Condition.parse(name), problem, corpus)


def test_the_paper_preset_holds_every_experiment_and_names_round_trip():
    assert set(PAPER.values()) == set(EXPERIMENTS)
    assert all(Condition.parse(str(condition)) == condition for condition in PAPER)


@pytest.mark.parametrize("selector", SELECTORS)
@pytest.mark.parametrize("budget", ["1", "4", "8", "99", "40t"])
def test_kept_and_removed_facts_partition_the_graph_in_its_order(selector, budget):
    demo = load_corpus(DataSpec("demo"))
    for problem in demo.problems[:6]:
        kept, removed = (
            [fact.slot for fact in shown(f"{mode}:{selector}:{budget}", problem, demo).facts]
            for mode in ("keep", "remove")
        )
        assert sorted(kept + removed) == list(range(len(problem.facts)))
        assert (kept, removed) == (sorted(kept), sorted(removed))


def test_a_removed_fact_and_the_gold_answer_are_never_in_the_prompt():
    for condition in APPLICABLE:
        context = apply(condition, PROBLEM, CORPUS)
        prompt = context.prompt(BATTERY.prompt)
        objects = {fact.object for fact in context.facts}
        absent = [fact.object for fact in context.problem.facts if fact.object not in objects]
        assert not [text for text in absent if text.split()[0] in prompt], condition
        assert "secret" not in prompt


def test_prompts_do_not_depend_on_row_order():
    reordered = replace(CORPUS, problems=tuple(random.Random(1).sample(CORPUS.problems, 4)))
    assert reordered.problems != CORPUS.problems
    assert reordered.content_hash == CORPUS.content_hash
    for condition in APPLICABLE:
        prompts = {
            apply(condition, PROBLEM, c).prompt(BATTERY.prompt, 2) for c in (CORPUS, reordered)
        }
        assert len(prompts) == 1, condition


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("none", 0),
        ("full", 16),
        ("sparse", 5),
        ("medium", 9),
        ("dense", 16),
        ("targeted", 8),
        ("2hop", 13),  # all but the keywords of the mechanism, the property and the outcome
        ("full_path", 16),
        ("sparse+random", 5),
        ("knockout:peripheral:3", 15),
        ("knockout_role:failure", 14),
        ("heldout:outcome", 14),  # the outcome and its keyword
        ("heldout:outcome+keep:semantic:8", 8),
    ],
)
def test_sizes(name, size):
    assert len(shown(name).facts) == size


@pytest.mark.parametrize("style", ["full_path+sparse+t3", "2hop+sparse+t1", "2hop+dense+t3"])
def test_the_styles_that_the_paper_finds_best_have_the_whole_chain(style):
    assert set(CHAIN) <= {fact.role for fact in shown(style).facts}


def test_the_variants_are_as_long_as_the_medium_graph_as_in_table_25():
    demo = load_corpus(DataSpec("demo"))

    def length(condition):
        contexts = (apply(condition, problem, demo) for problem in demo.problems)
        return sum(len(line(fact, c.style)) for c in contexts for fact in c.facts)

    medium = length(Condition.of("medium"))
    for name in ("ontology", "topology", "controls"):
        for condition in EXPERIMENTS[name].conditions(BATTERY):
            if not condition.has("targeted"):
                assert length(condition) == pytest.approx(medium, rel=0.2), condition
    assert length(Condition.parse("medium+2hop")) == medium


def test_the_full_path_leads_from_the_problem_to_each_fact():
    subjects = [fact.subject for fact in shown("full_path").facts]
    assert subjects[0] == "the problem"
    assert subjects[-1] == "the problem > the intervention > the outcome"


def test_the_other_reading_is_one_chain_thinned_by_the_ranker():
    domain = load_domain("battery-chain")
    corpus = Corpus(tuple(marked_problem(name, domain) for name in "ab"), domain)

    def roles(name):
        return [fact.role for fact in shown(name, corpus.problems[0], corpus).facts]

    assert roles("full_path") == CHAIN
    assert [len(roles(name)) for name in ("sparse", "medium", "2hop")] == [4, 8, 9]
    assert list(map(str, EXPERIMENTS["ontology"].conditions(domain))) == ["t1", "t3"]


def test_ontologies_change_labels_only():
    for name, labels in (("t1", 2), ("t3", 10)):
        facts = shown(name).facts
        assert [f.object for f in facts] == [f.object for f in PROBLEM.facts]
        assert len({f.relation for f in facts} - BATTERY.by_label.keys()) == labels


def test_random_is_one_other_problem():
    assert len(donors := {fact.object[0] for fact in shown("random").facts}) == 1
    assert donors != {"a"}


def test_shuffling_moves_every_label_with_its_subject():
    facts = shown("shuffled").facts
    assert all(new.relation != old.relation for new, old in zip(facts, PROBLEM.facts, strict=True))
    assert [f.object for f in facts] == [f.object for f in PROBLEM.facts]
    assert Counter((f.subject, f.relation) for f in facts) == Counter(
        (f.subject, f.relation) for f in PROBLEM.facts
    )


def test_shuffling_plain_triples_keeps_both_entities_in_place():
    problem = Problem("p", "?", (Fact("a", "r", "b"), Fact("c", "r", "d"), Fact("e", "s", "f")))
    facts = shown("shuffled", problem).facts
    assert [(f.subject, f.object) for f in facts] == [("a", "b"), ("c", "d"), ("e", "f")]
    assert facts[2].relation == "r"


def test_the_bridge_is_the_edge_that_most_paths_cross():
    (gone,) = set(PROBLEM.facts) - set(shown("knockout:bridge:1").facts)
    assert gone.role == "intervention"  # 8 nodes on one side, 9 on the other
    picks = {shown(f"knockout:random:{pick}").facts for pick in (1, 2, 3)}
    assert len(picks) == 3


@pytest.mark.parametrize("relevance", ["high", "low", "random"])
def test_contradiction_swaps_in_same_role_objects_in_place(relevance):
    facts = shown(f"contradiction:{relevance}:4").facts
    false = [fact for fact in facts if fact.edit == "false"]
    foreign = {(f.role, f.object) for other in CORPUS.problems[1:] for f in other.facts}
    assert len(false) == 4
    assert all((fact.role, fact.object) in foreign for fact in false)
    assert [f.relation for f in facts] == [f.relation for f in PROBLEM.facts]
    if relevance != "random":
        assert (facts[4].edit == "false") == (relevance == "high")  # the question names this one


def test_entity_only_has_no_labels_and_the_skeleton_no_entities():
    assert "the problem" not in shown("entity_only").prompt("{facts}{question}")
    skeleton = shown("relation_skeleton")
    assert "the intervention works through the mechanism: [mechanism]" in skeleton.prompt("{facts}")
    assert not any(fact.content for fact in skeleton.facts)


def test_later_replicates_reorder_all_conditions_alike():
    first, second, third = (shown("full").ordered(replicate) for replicate in (1, 2, 3))
    assert first == list(PROBLEM.facts) != second != third
    subset = shown("keep:random:8").ordered(2)
    assert subset == [fact for fact in second if fact in subset]
    assert shown("full+sampled").ordered(2) == first


def test_braces_in_data_and_templates_are_text():
    prompt = render(
        '{facts} {question} {"a": 1}',
        Problem("", "Is {facts} set?", ()),
        [Fact("x", "is", "{question}")],
    )
    assert prompt == '- x is: {question} Is {facts} set? {"a": 1}'


def test_without_facts_their_heading_goes_too():
    assert shown("none").prompt(BATTERY.prompt).startswith("Problem: ")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("shufled", "Did you mean 'shuffled'"),
        ("keep:semantic", "keep:SELECTOR:BUDGET"),
        ("keep:semantic:0", "1 or more"),
        ("keep:best:2", "Unknown selector 'best'"),
        ("knockout:edge:1", "bridge, peripheral, random"),
    ],
)
def test_bad_names(name, message):
    with pytest.raises(InputError, match=message):
        shown(name)


@pytest.mark.parametrize("name", ["t1", "2hop", "full_path", "shuffled", "heldout:outcome"])
def test_a_condition_without_meaning_says_why(name):
    problem = Problem("p", "Why?", (Fact("x", "r", "y"),))
    with pytest.raises(NotApplicable):
        shown(name, problem, Corpus((problem,), load_domain("general")))
