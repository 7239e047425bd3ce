"""The scorecard and the graph-blind value, on planted readers."""

from dataclasses import replace

import numpy as np
import pytest
from planted_readers import BATTERY, PRESET, READERS, battery_row, judged, planted_trials, verdicts
from scipy import stats
from simulated import simulate

from whichfacts import compare_conditions
from whichfacts.analysis.model_runs import ReportOptions
from whichfacts.analysis.replication import CLAIMS
from whichfacts.analysis.study import Analysis
from whichfacts.core.trials import ModelFacts
from whichfacts.experiments import EXPERIMENTS
from whichfacts.metrics.catalogue import trr
from whichfacts.report.result import result_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

READER = "reads two roles"


@pytest.fixture(scope="module")
def trials():
    """One study, in which any verdict could err by chance. benchmarks/replication.py has rates."""
    return planted_trials(seed=1)


def card(trials, table=None, model=READER, **changes):
    table = trials.table if table is None else table
    only = replace(trials, table=table[table.model == model], **changes)
    return {row.id: row for row in Analysis(only, ReportOptions()).scorecards[model]}


def test_each_planted_reader_gets_its_verdicts(trials):
    for name, found in verdicts(trials).items():
        assert {c: found[c] == "replicated" for c in judged(name)} == judged(name), name


def test_the_preset_leaves_only_the_claims_about_several_models_and_has_nothing_to_spare(trials):
    def not_run(rows):
        return {row.id for row in rows.values() if row.verdict == "not_run"}

    assert not_run(card(trials)) == {"model_dependent", "no_size_law"}
    for condition in (c for c in PRESET if not c.startswith("knockout")):
        assert len(not_run(card(trials, trials.table[trials.table.condition != condition]))) > 2


def test_a_difference_has_students_interval_and_a_recovery_its_ratio_of_means(trials):
    table = trials.table[trials.table.model == READER]
    scores = table.pivot_table("ktc_ref", "problem", "condition")
    gain, found = scores["full"] - scores["none"], card(trials)
    interval = stats.ttest_1samp(gain, 0).confidence_interval()
    row = found["uses_graph"]
    assert (row.value, row.low, row.high, row.n) == pytest.approx((gain.mean(), *interval, 32))
    kept = (scores["heldout:outcome"] - scores["none"]).mean() / gain.mean()
    assert found["outcome_held_out"].value == pytest.approx(kept)


def test_no_difference_must_be_shown_and_too_few_problems_decide_nothing(trials):
    table = trials.table.copy()
    knocked = table.condition.str.startswith("knockout")
    rng = np.random.default_rng(0)  # outputs of other trials: distances are noise, with a mean of 1
    table.loc[knocked & (rng.random(len(table)) < 0.5), "output"] = table.output.iloc[0]
    row = card(trials, table)["role_over_topology"]
    assert row.low < 0 < 0.05 < row.high and row.verdict == "undecided" and row.problems_needed > 32
    few = card(trials, trials.table[trials.table.problem < "p009"])
    assert {row.verdict for row in few.values()} == {"undecided", "not_run"}
    assert few["uses_graph"].problems_needed == 10


@pytest.mark.parametrize(
    ("damage", "reason"), [({"status": "error"}, "failed"), ({"truncated": True}, "cut off")]
)
def test_replies_that_cannot_be_read_decide_nothing(trials, damage, reason):
    table = trials.table.copy()
    table.loc[table.condition == "entity_only", list(damage)] = list(damage.values())
    found = card(trials, table)
    row = found["not_entities_alone"]
    assert row.verdict == "undecided" and reason in row.reason
    assert found["uses_graph"].verdict == "replicated"


def test_what_was_not_run_is_named_with_its_command_or_why_it_cannot_be(trials):
    table = trials.table.query("replicate == 1 and not condition.str.endswith('sampled')")
    table = table[table.condition != "medium"]
    skipped = {READER: ModelFacts(skipped={"full+sampled": "it takes no temperature"})}
    found = card(trials, table, models=skipped)
    preset = "whichfacts study ... --preset replication"
    assert {(found[c].reason, found[c].command) for c in ("beats_random", "compact")} == {
        ("It needs medium.", preset),
        ("It needs a second replicate of full.", preset),
    }
    row = found["above_sampling_noise"]
    assert (row.verdict, row.command) == ("not_run", "") and "no temperature" in row.reason


def test_the_papers_figure_is_that_of_the_same_model(trials):
    assert card(trials)["beats_random"].paper == 0.29
    mistral = {READER: ModelFacts(requested="vllm/mistralai/Mistral-7B-Instruct-v0.3")}
    row = card(trials, models=mistral)["beats_random"]
    assert (row.paper, row.source) == (0.008, "Table 9, Mistral-7B")


def test_a_model_that_only_repeats_the_question_gets_no_contrast_and_no_best_style():
    names = ("baseline", "controls", "density", "ontology", "topology", "structure")
    conditions = {str(c) for name in names for c in EXPERIMENTS[name].conditions(BATTERY)}
    problems = [battery_row(0, index) for index in range(12)]
    blind = {"m": lambda problem, facts, rng: problem.question}
    trials = simulate(blind, conditions, problems, replicates=1, domain=BATTERY)
    result = result_of(Analysis(trials, ReportOptions()))
    assert {contrast.p for contrast in result.contrasts} == {1}
    (found,) = (c for c in result.contrasts if (c.metric, c.b) == ("trr", "medium+random"))
    of_the_question = np.mean([trr(p.question, p.facts[:9]) for p in problems])
    assert (found.delta, found.blind) == pytest.approx((of_the_question, of_the_question))
    assert of_the_question > 0.3 and found.excess == 0
    (public,) = compare_conditions(trials.table, [("medium", "medium+random")], "trr").itertuples()
    assert (public.blind, public.p) == (found.blind, 1)
    tables = {table.paper: table for section in result.sections for table in section.tables}
    assert "Table 4" not in tables
    assert "Best" not in {column.group for column in tables["Table 1"].columns}


def test_every_reader_and_claim_is_judged_both_ways():
    for truth in (True, False):
        covered = {c for name in READERS for c, true in judged(name).items() if true == truth}
        assert covered == {claim.id for claim in CLAIMS}
