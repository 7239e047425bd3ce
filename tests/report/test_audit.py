from dataclasses import replace
from functools import cache

import pytest
from simulated import ignores_graph, make_problem, needs_two, noisy, simulate

from whichfacts.analysis.model_runs import ReportOptions
from whichfacts.analysis.study import Analysis
from whichfacts.core.conditions import Condition
from whichfacts.core.trials import ModelFacts, Omission
from whichfacts.report.audit import audit

CONDITIONS = ("none", "full", "random", "keep:novelty:2")


def discerning(problem, facts, rng):
    """Uses its two facts only when they are the problem's own."""
    return needs_two(problem, [fact for fact in facts if fact in problem.facts], rng)


@cache
def trials(subject=discerning, conditions=CONDITIONS, problems=16, **settings):
    """Graded as by a judge: words alone are unsure of a reply that names several facts."""
    study = simulate({"m": subject}, conditions, problems, **settings)
    return replace(study, table=study.table.assign(correct=study.table.answer_match))


def notices(study, **options):
    """Under a limit that 16 problems can show."""
    return {n.code: n.message for _, n in audit(Analysis(study, ReportOptions(25, **options)))}


def edited(**columns):
    return replace(trials(), table=trials().table.assign(**columns))


def test_a_sound_study_raises_nothing():
    assert notices(trials()) == {}


@pytest.mark.parametrize(
    ("code", "make", "says"),
    [
        ("echo", lambda: trials(needs_two), "copying"),
        ("high_floor", lambda: trials(noisy(discerning, 150), problems=40), "floor"),
        ("low_power", lambda: trials(problems=11), "about 13 would"),
        ("low_power", lambda: trials(conditions=("none", "full"), problems=7), "at least 10"),
        ("no_noise_floor", lambda: trials(replicates=1), "two replicates"),
        ("no_encoder", lambda: trials(encoder=False), "lexical"),
        ("saturated_metric", lambda: edited(rfs=1.0), "score 1 on RFS,"),
        ("truncated_outputs", lambda: edited(truncated=lambda t: t.index < 5), "5 of 128"),
        ("missing_trials", lambda: replace(trials(), table=trials().table[:-3]), "3 trials"),
        (
            "failed_outputs",
            lambda: edited(status=["blocked"] * 2 + ["ok"] * 126),
            "2 of 128 replies have no score (2 blocked)",
        ),
        (
            "identical_prompts",
            lambda: trials(conditions=("full", "sparse", "keep:semantic:4", "full+sampled")),
            "evidence: keep:semantic:4 = sparse.",
        ),
    ],
)
def test_each_fault_is_named(code, make, says):
    assert says in notices(make())[code]


def test_a_subject_that_copies_neither_graph_does_not_echo():
    assert "echo" not in notices(trials(ignores_graph))


def test_a_question_that_holds_its_facts_and_answer_leaks():
    problems = [make_problem(i) for i in range(3)]
    leaky = tuple(replace(p, question=" ".join(f.object for f in p.facts[:8])) for p in problems)
    found = audit(Analysis(trials(problems=leaky), ReportOptions()))
    leaks = [notice.message[:14] for _, notice in found if notice.code == "question_leak"]
    assert leaks == ["50% of the fac", "100% of the go"]


def test_problems_that_a_condition_cannot_apply_to_are_not_missing():
    table = trials().table.query("condition != 'keep:novelty:2' or problem != 'p0000'")

    def codes(name):
        omission = Omission(Condition.parse(name), "it has no facts", frozenset({"p0000"}))
        return set(notices(replace(trials(), table=table, left_out=(omission,))))

    assert codes("keep:novelty:2") == {"inapplicable"}
    assert codes("keep:novelty:24") == {"inapplicable", "missing_trials"}


def test_the_papers_zeros_are_labelled():
    assert "paper_zeros" in notices(trials(), paper_zeros=True)


def test_conditions_skipped_for_one_cause_make_one_notice():
    skipped = tuple(Omission(Condition.of(name), "no labels") for name in ("t1", "t3"))
    found = notices(replace(trials(), skipped=skipped, notices=tuple(o.notice for o in skipped)))
    assert found == {"skipped": "t1 was skipped: no labels. Likewise t3."}


@pytest.mark.parametrize(
    ("requested", "served", "codes"),
    [
        ("openai/gpt-4o-mini", ["gpt-4o-mini-2024-07-18", ""], []),
        ("anthropic/claude-haiku-4-5", ["claude-haiku-4-5-20251001", "claude-haiku-4-5"], []),
        ("google/gemini-2.0-flash", ["models/gemini-2.0-flash-001"], []),
        ("vllm/Qwen/Qwen2.5-7B-Instruct", ["Qwen/Qwen2.5-7B-Instruct"], []),
        ("ollama/llama3", ["llama3:latest"], []),
        ("google/gemini-2.5-flash", ["gemini-2.5-flash-lite"], ["served_model_differs"]),
        ("openai/gpt-4o-2024-05-13", ["gpt-4o-2024-08-06"], ["served_model_differs"]),
        ("openai-api/local/small", ["/models/small-q4.gguf"], ["served_model_name"]),
        ("openai/gpt-4o", ["gpt-4o-2024-05-13", "gpt-4o-2024-08-06"], ["served_model_changed"]),
        ("google/old", ["old", "new"], ["served_model_changed", "served_model_differs"]),
    ],
)
def test_the_served_model_is_compared_with_the_request_and_with_itself(requested, served, codes):
    study = edited(served_model=served * (128 // len(served)))
    found = notices(replace(study, models={"m": ModelFacts(requested=requested)}))
    assert list(found) == codes
    assert all(name in message for name in served for message in found.values())


def test_failures_come_with_their_commonest_cause_and_its_remedy():
    study = edited(
        status=["error"] * 3 + ["empty"] * 2 + ["ok"] * 123,
        error=["Timed out", "API key\nnot valid.", "API key\nnot valid."] + [""] * 125,
        truncated=lambda table: table.index == 4,
    )
    assert notices(study)["failed_outputs"].endswith(
        "The commonest error (2): API key not valid. "
        "1 hit the token limit before any answer: raise --max-tokens."
    )
